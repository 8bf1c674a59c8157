//! What the long soak measures, and the verdict on whether that levels off.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::procs::{open_fds, private_kb};

/// What is measured: the processes, and the state folder.
pub struct Subjects {
    pub server: u32,
    pub keeper: u32,
    pub clients: [u32; 2],
    pub state: PathBuf,
}

struct Gauge {
    name: &'static str,
    read: fn(&Subjects) -> u64,
    /// How far it may rise and still be level: by this much, and this percentage besides.
    slack: (u64, u64),
}

const GAUGES: [Gauge; 12] = [
    // For some minutes after a start, holes in the heap add to it.
    Gauge { name: "server KB", read: |of| private_kb(of.server), slack: (2048, 10) },
    Gauge { name: "server fds", read: |of| open_fds(of.server) as u64, slack: (12, 0) },
    Gauge { name: "keeper KB", read: |of| private_kb(of.keeper), slack: (256, 0) },
    Gauge { name: "keeper fds", read: |of| open_fds(of.keeper) as u64, slack: (6, 0) },
    Gauge {
        name: "clients KB",
        read: |of| of.clients.map(private_kb).iter().sum(),
        slack: (1024, 0),
    },
    Gauge {
        name: "clients fds",
        read: |of| of.clients.map(open_fds).iter().sum::<usize>() as u64,
        slack: (2, 0),
    },
    // They hold what is not yet in a checkpoint, so they follow the pace of output.
    Gauge { name: "shared logs KB", read: |of| shared_logs_kb(of.keeper), slack: (16_384, 0) },
    // A screen's file is written afresh when half of it is dead.
    Gauge {
        name: "screens KB",
        read: |of| kb_under(&of.state.join("blocks"), ""),
        slack: (0, 100),
    },
    Gauge { name: "files", read: |of| entries(&of.state).len() as u64, slack: (24, 0) },
    // The events that filled it give way to longer ones.
    Gauge { name: "database KB", read: |of| kb_under(&of.state, ".db"), slack: (1024, 10) },
    // SQLite starts it again at 1,000 pages.
    Gauge { name: "WAL KB", read: |of| kb_under(&of.state, ".db-wal"), slack: (4200, 0) },
    Gauge { name: "log KB", read: |of| kb_under(&of.state, ".log"), slack: (64, 0) },
];

/// A reading of each gauge.
#[derive(Clone, Copy)]
pub struct Sample([u64; GAUGES.len()]);

impl Sample {
    pub fn of(subjects: &Subjects) -> Sample {
        Sample(GAUGES.each_ref().map(|gauge| (gauge.read)(subjects)))
    }

    /// The lower quartile of each gauge. A leak raises that, and work in hand does not.
    pub fn level(samples: &[Sample]) -> Sample {
        Sample(std::array::from_fn(|gauge| {
            let mut values: Vec<_> = samples.iter().map(|sample| sample.0[gauge]).collect();
            values.sort_unstable();
            values[values.len() / 4]
        }))
    }

    /// A line for each gauge that has risen too far since `earlier`.
    pub fn growth_since(&self, earlier: &Sample) -> Vec<String> {
        let judge = |(gauge, (before, now)): (&Gauge, (u64, u64))| {
            let most = before + gauge.slack.0 + before * gauge.slack.1 / 100;
            (now > most).then(|| format!("{} rose from {before} to {now}, over {most}", gauge.name))
        };
        GAUGES.iter().zip(earlier.0.into_iter().zip(self.0)).filter_map(judge).collect()
    }

    /// The head of a Markdown table of [`Sample::row`]s.
    pub fn heading() -> String {
        let names = GAUGES.each_ref().map(|gauge| gauge.name).join(" | ");
        format!("| Minute | {names} |\n|{}", "---|".repeat(GAUGES.len() + 1))
    }

    pub fn row(&self, minute: f64) -> String {
        let cell = |(gauge, value): (&Gauge, u64)| format!(" {value:>0$} |", gauge.name.len());
        format!("| {minute:6.1} |{}", GAUGES.iter().zip(self.0).map(cell).collect::<String>())
    }
}

/// The keeper holds each log as a file that has no name.
fn shared_logs_kb(keeper: u32) -> u64 {
    let fds = fs::read_dir(format!("/proc/{keeper}/fd")).into_iter().flatten().flatten();
    let is_log = |fd: &PathBuf| {
        fs::read_link(fd).is_ok_and(|target| target.to_string_lossy().starts_with("/memfd:"))
    };
    let logs = fds.map(|fd| fd.path()).filter(is_log);
    logs.filter_map(|log| Some(log.metadata().ok()?.blocks() / 2)).sum()
}

/// The size of the files whose names end so.
fn kb_under(folder: &Path, ending: &str) -> u64 {
    let named = entries(folder).into_iter().filter(|path| path.to_string_lossy().ends_with(ending));
    let files = named.filter_map(|path| path.symlink_metadata().ok()).filter(|it| it.is_file());
    files.map(|file| file.len()).sum::<u64>() / 1024
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let with_contents = |entry: fs::DirEntry| {
        let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
        let contents = if is_folder { entries(&entry.path()) } else { Vec::new() };
        contents.into_iter().chain([entry.path()])
    };
    fs::read_dir(folder).into_iter().flatten().flatten().flat_map(with_contents).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The verdict on two stretches of 100 samples, in which one gauge follows `value`.
    fn verdict(gauge: usize, value: impl Fn(u64) -> u64) -> Vec<String> {
        let sample =
            |time| Sample(std::array::from_fn(|it| if it == gauge { value(time) } else { 7 }));
        let level = |start| Sample::level(&(start..start + 100).map(sample).collect::<Vec<_>>());
        level(400).growth_since(&level(0))
    }

    #[test]
    fn a_steady_rise_of_any_gauge_fails_under_its_name() {
        for (index, gauge) in GAUGES.iter().enumerate() {
            let found = verdict(index, |time| 1000 + time * 50);
            assert!(matches!(&found[..], [line] if line.starts_with(gauge.name)), "{found:?}");
        }
    }

    #[test]
    fn one_descriptor_lost_in_ten_samples_fails() {
        assert_eq!(
            verdict(1, |time| 600 + time / 10),
            ["server fds rose from 602 to 642, over 614"]
        );
    }

    #[test]
    fn bursts_of_work_are_no_growth() {
        let bursts = |time| if time >= 400 && time % 2 == 0 { 90_000 } else { 40_000 + time % 7 };
        assert_eq!(verdict(0, bursts), [""; 0]);
    }
}
