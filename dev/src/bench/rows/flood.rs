//! Output as fast as the subject takes it, into the block that is shown.

use super::prelude::*;
use crate::bench::content::Content;
use crate::bench::content::Flood::{self, *};

const NEAR_BARE: Goal = Goal::AtLeastTimes(0.9, Subject::Bare);

pub const ROW: Row = Row {
    name: "flood",
    figures: &[
        Figure { title: "Flood, plain log (MB/s)", goal: NEAR_BARE },
        Figure { title: "Flood, true colour (MB/s)", goal: NEAR_BARE },
        Figure { title: "Flood, CJK and emoji (MB/s)", goal: NEAR_BARE },
        Figure { title: "Flood, agent-style redraws (MB/s)", goal: NEAR_BARE },
        Figure { title: "Flood, scroll region (MB/s)", goal: NEAR_BARE },
        Figure { title: "CPU per MB flooded (ms)", goal: Goal::AtMostTimes(0.2, Subject::Tmux) },
    ],
    beside: Subject::OTHERS,
    // The kernel alone varies by a third between runs.
    schedule: Interleaved(7),
    measure: |trial| {
        let kinds = [Log, TrueColor, Wide, Redraws, ScrollRegion];
        measure(trial, &kinds, 16_000_000)
    },
};

/// Output that the terminal was not tuned to.
pub const UNTUNED: Row = Row {
    name: "flood-untuned",
    figures: &[
        Figure { title: "Flood, recorded compilers (MB/s)", goal: Goal::None },
        Figure { title: "Flood, recorded vim, less and htop (MB/s)", goal: Goal::None },
        Figure { title: "Flood, recorded agents (MB/s)", goal: Goal::None },
        Figure { title: "Flood, random cursor motion (MB/s)", goal: Goal::None },
        Figure { title: "Flood, two colours for each cell (MB/s)", goal: Goal::None },
        Figure { title: "Flood, small scroll regions (MB/s)", goal: Goal::None },
        Figure { title: "CPU per MB of those six (ms)", goal: Goal::None },
    ],
    beside: Subject::OTHERS,
    schedule: Interleaved(3),
    measure: |trial| {
        let kinds = [Compilers, Editors, Agents, Motion, DenseColor, SmallRegions];
        measure(trial, &kinds, 4_000_000)
    },
};

fn measure(trial: Trial, kinds: &[Flood], bytes: usize) -> Vec<f64> {
    let floods: Vec<_> =
        kinds.iter().map(|&kind| Content::new(0).flood(kind, trial.size(bytes))).collect();
    let megabytes = |flood: &String| flood.len() as f64 / 1e6;
    let session = Session::start(trial.subject, 1);
    let mut figures = Vec::new();
    let cpu = session.cpu_during(|| {
        figures.extend(
            floods.iter().map(|flood| megabytes(flood) / session.print(0, flood).as_secs_f64()),
        );
    });
    figures.push(millis(cpu) / floods.iter().map(megabytes).sum::<f64>());
    figures
}
