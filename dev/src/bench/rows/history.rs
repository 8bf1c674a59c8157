//! Work that could grow with the amount of history.

use super::prelude::*;
use crate::bench::subject::Place;

pub const SEARCH: Row = Row {
    name: "search",
    figures: &[Figure {
        title: "`search` over 50 blocks × 10,000 lines (ms)",
        goal: Goal::AtMost(100.0),
    }],
    beside: &[],
    schedule: Interleaved(1),
    measure: |trial| {
        let session = Session::start(trial.subject, trial.size(50));
        session.fill_history(trial.size(10_000));
        vec![time_process(&mut session.sandbox.troupe(&["search", r"ERROR .* id=f\d"]), 7)]
    },
};

pub const RESIZE: Row = Row {
    name: "resize",
    figures: &[Figure {
        title: "Resize with 100,000 lines of history, and read the screen (ms)",
        goal: Goal::AtMost(5.0),
    }],
    beside: &[],
    schedule: Interleaved(1),
    measure: |trial| {
        let sandbox = Sandbox::new();
        sandbox.config("history = 100000");
        let mut session = Session::start_in(sandbox, trial.subject, 1, Place::Tabs);
        session.fill_history(trial.size(100_000));
        session.detach();
        let mut rpc = session.sandbox.rpc();
        let resizes = [80, 200, 41, 160, 60, 120, 97].map(|cols| {
            time(|| {
                rpc.call(
                    "block.resize",
                    json!({"block": "b1", "size": {"cols": cols, "rows": 50}}),
                );
                rpc.call("block.read", json!({"block": "b1"}))
            })
        });
        vec![median(resizes)]
    },
};
