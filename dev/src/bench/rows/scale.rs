//! A thousand blocks, started one after another by a script on the socket.

use super::prelude::*;

pub const ROW: Row = Row {
    name: "scale",
    figures: &[
        Figure { title: "1,000 blocks: start (s)", goal: Goal::AtMost(3.0) },
        Figure { title: "1,000 blocks: `ls` (ms)", goal: Goal::AtMost(20.0) },
        // Unchanged, give or take what two runs of the same thing differ by.
        Figure { title: "1,000 blocks: key echo (× that with one)", goal: Goal::AtMost(1.2) },
    ],
    beside: &[],
    schedule: Interleaved(1),
    measure: |trial| {
        let session = Session::start(trial.subject, 1);
        session.order(0, Order::EchoForever);
        let echo = || median(session.type_keys(trial.size(300)));
        let alone = echo();
        let mut rpc = session.sandbox.rpc();
        let new = json!({"argv": ["cat"], "cwd": session.sandbox.home(), "base_env": {"PATH": "/usr/bin:/bin"}});
        let start = time(|| {
            for _ in 0..trial.size(1000) {
                rpc.call("block.new", new.clone());
            }
        });
        std::thread::sleep(trial.seconds(2));
        let list = time_process(&mut session.sandbox.troupe(&["ls"]), 9);
        vec![start / 1000.0, list, echo() / alone]
    },
};
