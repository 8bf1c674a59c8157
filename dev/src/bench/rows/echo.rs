//! From a key written to the client's terminal to its echo being painted there.

use super::prelude::*;
use crate::bench::subject::Place;

pub const ROW: Row = Row {
    name: "echo",
    figures: &[Figure {
        title: "Key echo, median (ms)",
        goal: Goal::AtMostTimes(1.0, Subject::Tmux),
    }],
    beside: Subject::OTHERS,
    schedule: Interleaved(5),
    measure: |trial| {
        let session = Session::start(trial.subject, 1);
        session.order(0, Order::EchoForever);
        vec![median(session.type_keys(trial.size(120)))]
    },
};

pub const BESIDE_FLOOD: Row = Row {
    name: "echo-flood",
    figures: &[Figure {
        title: "Key echo beside a flooding split, p99 (ms)",
        goal: Goal::AtMostTimes(0.5, Subject::Tmux),
    }],
    beside: Subject::PEERS,
    schedule: Interleaved(5),
    measure: |trial| {
        let session = Session::start_in(Sandbox::new(), trial.subject, 2, Place::Splits);
        session.order(0, Order::EchoForever);
        session.order(1, Order::FloodForever);
        // A subject that takes tens of milliseconds a key gets fewer keys.
        let start = std::time::Instant::now();
        let mut delays = Vec::new();
        while start.elapsed() < trial.seconds(2) {
            delays.extend(session.type_keys(16));
        }
        vec![quantile(delays, 0.99)]
    },
};
