//! Output as fast as the subject takes it: 16 MB of each kind, into the block that is shown.

use super::prelude::*;
use crate::bench::content::{Content, Flood};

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
    measure,
};

fn measure(trial: Trial) -> Vec<f64> {
    let kinds = [Flood::Log, Flood::TrueColor, Flood::Wide, Flood::Redraws, Flood::ScrollRegion];
    let floods = kinds.map(|kind| Content::new(0).flood(kind, trial.size(16_000_000)));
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
