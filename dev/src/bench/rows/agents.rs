//! What agents pay for our hooks, and what we pay for agents that do nothing.

use std::fs::File;

use super::prelude::*;
use crate::agent::{Agents, Cli};
use crate::procs::wake_ups;

pub const HOOK: Row = Row {
    name: "hook",
    figures: &[Figure { title: "`hook` as a process (ms)", goal: Goal::AtMost(3.0) }],
    beside: &[],
    schedule: Interleaved(3),
    measure: |trial| {
        let agents = Agents::new(Cli::Fake);
        let block = agents.start_with("no-status");
        let payload = json!({"hook_event_name": "PreToolUse", "tool_name": "Bash",
            "tool_input": {"command": "cargo test"}});
        let payload = agents.write("payload.json", payload.to_string());
        let mut hook = agents.troupe(&["hook"]);
        hook.env("TROUPE_BLOCK", &block);
        let once = |_| time_process(hook.stdin(File::open(&payload).expect("just written")), 1);
        let took = median((0..trial.size(100)).map(once));
        // A hook that failed would have been quick, and silent.
        agents.wait_state(&block, "working");
        vec![took]
    },
};

pub const IDLE: Row = Row {
    name: "idle-agents",
    figures: &[Figure { title: "Idle, 50 agents (wake-ups in 10 s)", goal: Goal::AtMost(0.0) }],
    beside: &[],
    schedule: Together,
    measure: |trial| {
        let agents = Agents::new(Cli::Fake);
        for _ in 0..trial.size(50) {
            agents.ask(&agents.start(&[]), "hello");
        }
        let status = agents.json(&["server", "status"]);
        let ours = ["pid", "keeper_pid"].map(|name| status[name].as_u64().expect("a pid") as u32);
        let count = || ours.into_iter().map(wake_ups).sum::<u64>();
        // Long enough for spare threads to retire.
        std::thread::sleep(trial.seconds(13));
        let before = count();
        std::thread::sleep(trial.seconds(10));
        vec![count().abs_diff(before) as f64]
    },
};
