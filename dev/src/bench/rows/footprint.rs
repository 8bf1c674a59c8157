//! Memory, as the proportional set size of all the subject's processes, once they have settled.

use std::thread::sleep;

use super::prelude::*;
use crate::bench::content::Content;

pub const FULL: Row = Row {
    name: "footprint",
    figures: &[Figure {
        title: "Memory, 50 blocks × 10,000 lines (MB)", goal: Goal::AtMost(25.0)
    }],
    beside: Subject::PEERS,
    schedule: Together,
    measure: |trial| {
        let (blocks, lines) = (trial.size(50), trial.size(10_000));
        let session = Session::start(trial.subject, blocks);
        session.print(0, "\r\x1b[K");
        session.fill_history(lines);
        sleep(trial.seconds(3));
        let megabytes = session.pss_mb();
        if trial.subject == Subject::Troupe {
            for index in 0..blocks {
                let read = session.sandbox.ok(&["read", &format!("b{}", index + 1), "--all"]);
                let written = Content::new(index as u64).history(lines, false);
                assert!(read.trim_end() == written.trim_end(), "block {index} lost some history");
            }
        }
        vec![megabytes]
    },
};

pub const EMPTY: Row = Row {
    name: "footprint-empty",
    figures: &[Figure { title: "Memory, one empty block (MB)", goal: Goal::AtMost(8.0) }],
    beside: Subject::PEERS,
    schedule: Together,
    measure: |trial| {
        let session = Session::start(trial.subject, 1);
        sleep(trial.seconds(2));
        vec![session.pss_mb()]
    },
};
