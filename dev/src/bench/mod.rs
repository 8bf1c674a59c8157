//! The benchmark: every speed goal, measured from outside, beside other multiplexers.
//!
//! To add a row, write a file in `rows/` and list its `ROW` in `rows/mod.rs`.

mod client;
mod content;
mod growth;
pub mod load;
mod report;
mod rows;
mod session;
mod subject;
mod usage;

use std::thread;
use std::time::{Duration, Instant};

use anyhow::ensure;
use clap::builder::PossibleValuesParser;

use self::report::{Figure, Measured};
use self::subject::Subject;

#[derive(clap::Args)]
pub struct Options {
    /// The rows to measure. All of them by default.
    #[arg(value_parser = PossibleValuesParser::new(names()))]
    rows: Vec<String>,
    /// What to measure beside Troupe. By default, all that is on PATH.
    #[arg(long, value_delimiter = ',')]
    beside: Option<Vec<Subject>>,
    /// How many runs each median is taken from, in place of the row's own number.
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    runs: Option<u16>,
    /// One run at a tenth of each size, to check the benchmark itself.
    #[arg(long)]
    quick: bool,
}

impl Options {
    fn runs(&self, usual: u16) -> u16 {
        self.runs.unwrap_or(if self.quick { 1 } else { usual })
    }
}

fn names() -> impl Iterator<Item = &'static str> {
    rows::ALL.iter().map(|row| row.name).chain(growth::ALL.iter().map(|series| series.name))
}

/// One experiment, which gives one or more figures.
struct Row {
    name: &'static str,
    figures: &'static [Figure],
    beside: &'static [Subject],
    schedule: Schedule,
    /// Returns a value for each figure, or panics if the subject cannot do the work.
    measure: fn(Trial) -> Vec<f64>,
}

#[derive(Clone, Copy)]
enum Schedule {
    /// The subjects take turns, this many times, so that a slow spell of the machine hits them all.
    Interleaved(u16),
    /// Once, all at the same time: for figures that do not depend on the machine's load.
    Together,
}

/// One run of a row on one subject.
#[derive(Clone, Copy)]
struct Trial {
    subject: Subject,
    quick: bool,
}

impl Trial {
    fn size(self, full: usize) -> usize {
        if self.quick { full.div_ceil(10) } else { full }
    }

    fn seconds(self, full: usize) -> Duration {
        Duration::from_millis(self.size(full * 1000) as u64)
    }
}

/// Prints the results as Markdown. It fails if Troupe could not do a row, not if it was slow.
pub fn run(options: &Options) -> anyhow::Result<()> {
    let wanted =
        |subject: &Subject| options.beside.as_ref().is_none_or(|all| all.contains(subject));
    let others = Subject::OTHERS.iter().copied().filter(wanted).filter(|s| s.is_installed());
    let subjects: Vec<_> = [Subject::Troupe].into_iter().chain(others).collect();
    let chosen = |name| options.rows.is_empty() || options.rows.iter().any(|row| row == name);
    let rows = rows::ALL.iter().filter(|row| chosen(row.name));
    let results: Vec<_> = rows.map(|row| measure(row, &subjects, options)).collect();
    report::print(&results, &subjects);
    let series: Vec<_> = growth::ALL.iter().filter(|series| chosen(series.name)).collect();
    growth::run(&series, options.quick, options.runs(3).into());
    report::print_conditions(&subjects, options.quick);
    ensure!(results.iter().all(Measured::troupe_finished), "Troupe did not finish every row");
    Ok(())
}

fn measure(row: &'static Row, subjects: &[Subject], options: &Options) -> Measured {
    let start = Instant::now();
    let takes_part = |s: &&Subject| **s == Subject::Troupe || row.beside.contains(s);
    let subjects: Vec<_> = subjects.iter().filter(takes_part).copied().collect();
    // On a thread of its own, a trial that panics costs only its own figures.
    let begin = |subject| {
        let trial = Trial { subject, quick: options.quick };
        let thread = thread::Builder::new().name(format!("{} on {subject}", row.name));
        thread.spawn(move || (row.measure)(trial)).expect("a thread")
    };
    let mut measured = Measured::new(row);
    match row.schedule {
        Schedule::Together => {
            let trials: Vec<_> =
                subjects.iter().map(|&subject| (subject, begin(subject))).collect();
            for (subject, trial) in trials {
                measured.add(subject, trial.join().ok());
            }
        }
        Schedule::Interleaved(runs) => {
            for _ in 0..options.runs(runs) {
                for &subject in &subjects {
                    if !measured.failed(subject) {
                        measured.add(subject, begin(subject).join().ok());
                    }
                }
            }
        }
    }
    eprintln!("{}: {:.0?}", row.name, start.elapsed());
    measured
}

fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

/// How many milliseconds `work` takes.
fn time<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    work();
    millis(start.elapsed())
}

/// The value that `share` of the samples are below.
fn quantile(samples: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut samples: Vec<_> = samples.into_iter().collect();
    samples.sort_by(f64::total_cmp);
    samples[((samples.len() - 1) as f64 * share).round() as usize]
}

fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    quantile(samples, 0.5)
}

/// The median time of a command that must succeed, from its start to its exit, in milliseconds.
fn time_process(command: &mut std::process::Command, times: usize) -> f64 {
    median((0..times).map(|_| {
        time(|| {
            let output = command.output().expect("a command that starts");
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        })
    }))
}
