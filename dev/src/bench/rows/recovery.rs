//! From `kill -9` of the server until its successor has shown every block's screen as it was.

use std::os::unix::net::UnixStream;

use super::prelude::*;
use crate::{Rpc, Signal, is_alive, signal, wait_until};

pub const ROW: Row = Row {
    name: "recovery",
    figures: &[Figure {
        title: "`kill -9` to serving again, 100 blocks with full history (ms)",
        goal: Goal::AtMost(300.0),
    }],
    beside: &[],
    schedule: Interleaved(1),
    measure: |trial| {
        let blocks = trial.size(100);
        let session = Session::start(trial.subject, blocks);
        session.fill_history(trial.size(10_000));
        let socket = session.sandbox.socket();
        let screens = || {
            let mut rpc = Rpc::connect(&socket);
            let read = |number| rpc.call("block.read", json!({"block": format!("b{number}")}));
            (1..=blocks).map(read).collect::<Vec<_>>()
        };
        let before = screens();
        let kills = (0..3).map(|_| {
            // A keeper may hold back a server that dies as soon as it has started.
            std::thread::sleep(trial.seconds(2));
            let server = session.sandbox.server_pid();
            time(|| {
                signal(server, Signal::KILL);
                wait_until("a new server listens", || {
                    !is_alive(server) && UnixStream::connect(&socket).is_ok()
                });
                assert!(screens() == before, "a screen changed");
            })
        });
        vec![median(kills)]
    },
};
