//! What fifty silent blocks and an attached client cost.

use super::prelude::*;

pub const ROW: Row = Row {
    name: "idle",
    figures: &[
        Figure { title: "Idle, 50 blocks (% of a core)", goal: Goal::None },
        Figure { title: "Idle, 50 blocks (wake-ups in 10 s)", goal: Goal::AtMost(0.0) },
    ],
    beside: Subject::PEERS,
    schedule: Together,
    measure: |trial| {
        let session = Session::start(trial.subject, trial.size(50));
        // Long enough for work put off from the start to be done, and for spare threads to retire.
        std::thread::sleep(trial.seconds(13));
        let before = session.wake_ups();
        let share = session.cpu_share(trial.seconds(10));
        vec![share, session.wake_ups().abs_diff(before) as f64]
    },
};
