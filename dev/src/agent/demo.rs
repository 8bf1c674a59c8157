//! `troupe-dev demo`: the TUI on a throwaway server, with stand-in agents at work.

use super::{Agents, Cli};

const TASKS: [(&str, &str); 4] = [
    ("tests", "Fix the tests. @@slow 40 @@say All tests pass."),
    ("deploy", "Ship it. @@bash echo shipped"),
    ("docs", "Update the manual. @@slow 8 @@say The manual is up to date."),
    ("review", "Review the branch. @@slow 3 @@err 529"),
];

/// Everything that it made is gone once the user detaches.
pub fn run() -> anyhow::Result<()> {
    let mut agents = Agents::new(Cli::Fake);
    for name in ["TERM", "COLORTERM", "TERM_PROGRAM"] {
        std::env::var_os(name).into_iter().for_each(|value| agents.set_env(name, value));
    }
    agents.new_block(&["--name", "shell"]);
    for (name, prompt) in TASKS {
        agents.start(&["--name", name]);
        agents.ok(&["prompt", name, prompt, "--queue"]);
    }
    agents.troupe(&["attach", "shell"]).status()?;
    Ok(())
}
