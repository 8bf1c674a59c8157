//! Many agents at work, of which one is shown.

use super::prelude::*;

pub const ROW: Row = Row {
    name: "redraw",
    figures: &[Figure {
        title: "30 blocks redrawing at 30 Hz, one shown (% of a core)",
        goal: Goal::AtMostTimes(0.5, Subject::Tmux),
    }],
    beside: Subject::PEERS,
    schedule: Interleaved(1),
    measure: |trial| {
        let blocks = trial.size(30);
        let session = Session::start(trial.subject, blocks);
        (0..blocks).for_each(|block| session.order(block, Order::RedrawForever { hertz: 30 }));
        std::thread::sleep(trial.seconds(1));
        vec![session.cpu_share(trial.seconds(4))]
    },
};
