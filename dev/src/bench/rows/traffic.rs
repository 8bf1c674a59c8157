//! What a client writes to its terminal, which is what a slow connection must carry.

use std::thread::sleep;

use super::prelude::*;
use crate::bench::content::Content;

pub const ROW: Row = Row {
    name: "traffic",
    figures: &[
        Figure { title: "Sent to the terminal in a still second (bytes)", goal: Goal::AtMost(0.0) },
        Figure { title: "Sent to the terminal for a line scrolled (bytes)", goal: Goal::None },
    ],
    beside: Subject::OTHERS,
    schedule: Together,
    measure: |trial| {
        let session = Session::start(trial.subject, 1);
        session.fill_history(100);
        sleep(trial.seconds(2));
        let still = session.bytes_during(|| sleep(trial.seconds(1)));
        let lines = Content::new(1).history(9, true);
        let scroll = |line| {
            session.bytes_during(|| {
                session.print(0, line);
                sleep(trial.seconds(1) / 5);
            })
        };
        vec![still, median(lines.split_inclusive('\n').map(scroll))]
    },
};
