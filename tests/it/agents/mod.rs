//! Agents, played by the stand-in for Claude Code.

mod prompts;
mod resume;
mod state;
mod tui;

use troupe_dev::agent::{Agents, Cli};
use troupe_dev::{App, Signal, signal};

/// Each mix of evidence that an agent can be followed by.
const EVIDENCE: [&str; 5] =
    ["", "no-hooks", "no-status", "no-status,no-hooks", "no-status,no-title,no-transcript"];

fn fake() -> Agents {
    let agents = Agents::new(Cli::Fake);
    agents.config("[restart]\nbackoff = 0.05\n");
    agents
}

/// Runs `test` on an idle agent for each of `quirks`, all at once.
fn for_each(quirks: &[&str], test: impl Fn(&Agents, &str) + Sync) {
    std::thread::scope(|scope| {
        for quirks in quirks {
            let run = || {
                let agents = fake();
                test(&agents, &agents.start_with(quirks));
            };
            let thread = std::thread::Builder::new().name(format!("quirks: {quirks}"));
            thread.spawn_scoped(scope, run).unwrap();
        }
    });
}

/// A shell block in which `line` has started an agent, now idle.
fn typed(agents: &Agents, line: &str) -> String {
    let block = agents.new_block(&[]);
    agents.wait_text(&block, "$");
    agents.ok(&["send", &block, line, "--enter"]);
    agents.wait_block(&block, |info| {
        info["agent"]["state"] == "idle" || info["agent"]["state"] == "done"
    });
    block
}

fn agent_pid(agents: &Agents, block: &str) -> u32 {
    agents.json(&["explain", block])["pid"].as_u64().unwrap() as u32
}

fn kill_agent(agents: &Agents, block: &str) {
    signal(agent_pid(agents, block), Signal::KILL);
}

fn wait_held(agents: &Agents, block: &str, hold: &str) {
    troupe_dev::eventually(|| match agents.json(&["queue", block]) {
        queue if queue["hold"] == hold => Ok(()),
        queue => Err(queue.to_string()),
    });
}

/// A puppet under the name `claude`, which shows only what the test has it write.
fn puppet(agents: &Agents) -> App {
    App::start(agents, |argv| {
        let script = agents.write("puppet/claude", format!("{}\n", argv.join(" ")));
        agents.new_block(&["--", "sh", &script])
    })
}

const INPUT_BOX: &str = "\x1b[H\x1b[J────────\r\n❯ \r\n────────\x1b[2;3H";

/// Waits until the block's one prompt has left the queue, and is not yet submitted.
fn wait_typing(agents: &Agents, block: &str) {
    let has_left = || agents.json(&["queue", block])["prompts"][0].is_null();
    agents.wait_block(block, |info| info["agent"]["queued"] == 1 && has_left());
    // Answered only once all that came before it is stored.
    agents.ok(&["rename", block, "typing"]);
}
