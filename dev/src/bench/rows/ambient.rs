//! A hundred agents finishing a turn at once, each of which wants a title and a summary.

use super::prelude::*;
use crate::agent::{Cli, MockApi, Reply};
use crate::wait_until;

pub const ROW: Row = Row {
    name: "ambient",
    figures: &[
        Figure {
            title: "100 agents finish at once: ambient calls at a time",
            goal: Goal::AtMost(5.0),
        },
        Figure {
            title: "Key echo meanwhile, as a multiple of the echo before",
            goal: Goal::AtMost(1.5),
        },
    ],
    beside: &[],
    schedule: Interleaved(1),
    measure,
};

fn measure(trial: Trial) -> Vec<f64> {
    let (mut sandbox, api) = (Sandbox::new(), MockApi::start());
    Cli::Fake.install(&mut sandbox, &api);
    let takes = std::time::Duration::from_millis(200);
    api.answer(move |request| (!request.is_turn()).then(|| Reply { takes, ..Reply::say("SKIP") }));
    let session =
        Session::start_in(sandbox, trial.subject, 1, crate::bench::subject::Place::Splits);
    session.order(0, Order::EchoForever);
    let sandbox = &session.sandbox;
    let agents: Vec<_> =
        (0..trial.size(100)).map(|_| sandbox.new_block(&["--", "claude"])).collect();
    let before = median(session.type_keys(120));
    for agent in &agents {
        sandbox.ok(&["prompt", agent, "@@hold all", "--queue"]);
    }
    wait_until("every agent is in its turn", || api.prompts().len() == agents.len());

    api.release("all");
    let (mut delays, mut most) = (Vec::new(), 0);
    for _ in 0..trial.size(40) {
        delays.extend(session.type_keys(8));
        let is_call = |&pid: &u32| {
            let read =
                |file| std::fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
            read("cmdline").starts_with("claude\0-p\0")
        };
        most = most.max(sandbox.processes().into_iter().filter(is_call).count());
    }
    assert!(most > 0, "no ambient call was seen");
    vec![most as f64, median(delays) / before]
}
