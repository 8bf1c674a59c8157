//! From starting a client to having something to look at.

use std::process::Command;
use std::time::Instant;

use super::prelude::*;
use crate::bench::client::Client;
use crate::bench::session::READY;

pub const ROW: Row = Row {
    name: "start",
    figures: &[
        Figure { title: "Cold start to a shell's first output (ms)", goal: Goal::AtMost(50.0) },
        Figure { title: "Attach to the first full frame (ms)", goal: Goal::AtMost(20.0) },
    ],
    beside: &[],
    schedule: Interleaved(5),
    measure: |trial| {
        let sandbox = Sandbox::new();
        sandbox.write(".bashrc", format!("PS1={READY}"));
        let cold = until_ready(sandbox.troupe(&[]));
        drop(sandbox);

        let mut session = Session::start(trial.subject, 1);
        session.fill_history(1000);
        // At the end of a full screen, so that it is the last of the block to be painted.
        session.print(0, &READY.to_string());
        session.detach();
        vec![cold, until_ready(session.sandbox.troupe(&["attach", "b1"]))]
    },
};

fn until_ready(command: Command) -> f64 {
    let start = Instant::now();
    millis(Client::start(command, READY).marker_seen() - start)
}
