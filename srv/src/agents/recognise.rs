//! Finds an agent among a terminal's processes, and checks that it still has the terminal.

use serde::{Deserialize, Serialize};

use super::adapters::Adapter;
use crate::console::Console;
use crate::procs;
use crate::shell::Dialect;

/// Enough for wrappers such as `npx`, and little work when the job is a parallel build.
const MAX_FAMILY: usize = 12;

/// A process, even after its pid is reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub pid: u32,
    started: u64,
}

impl Identity {
    pub fn of(pid: u32) -> Option<Identity> {
        procs::process(pid).map(|process| Identity { pid, started: process.started })
    }

    pub fn is_alive(self) -> bool {
        Identity::of(self.pid) == Some(self)
    }

    /// Whether it would read what is typed now. A wrapper may since have become a shell.
    pub fn has_terminal(self, console: &Console) -> bool {
        let process = procs::process(self.pid).filter(|process| process.started == self.started);
        process.is_some_and(|process| console.foreground() == Some(process.group))
            && !is_shell(self.pid)
    }
}

pub fn is_shell(pid: u32) -> bool {
    procs::argv(pid).is_some_and(|argv| Dialect::of(&argv).is_some())
}

/// The process and its nearest descendants.
pub fn family(pid: u32) -> Vec<u32> {
    let mut family = vec![pid];
    for index in 0..MAX_FAMILY {
        let Some(&parent) = family.get(index) else { break };
        family.extend(procs::children(parent).into_iter().take(MAX_FAMILY - family.len()));
    }
    family
}

/// The outermost interactive CLI in the job that `leader` leads, with its command line.
pub fn in_job(leader: u32) -> Option<(Identity, Vec<String>)> {
    let members = family(leader)
        .into_iter()
        .filter(|&pid| procs::process(pid).is_some_and(|process| process.group == leader));
    let mut clis = members.filter_map(|pid| {
        let argv = procs::argv(pid)?;
        let is_interactive = Adapter::parse(&argv)?.args.is_interactive();
        Some((pid, argv, is_interactive))
    });
    let (pid, argv, is_interactive) = clis.next()?;
    Some((Identity::of(pid).filter(|_| is_interactive)?, argv))
}

/// Whether `pid` runs under a batch run of a CLI, which inherits the block's variables from the
/// agent that started it but is no part of its conversation.
pub fn is_under_batch_run(pid: u32, agent: Option<Identity>) -> bool {
    let mut between = procs::ancestors(pid)
        .take_while(|process| Some(process.pid) != agent.map(|agent| agent.pid));
    let is_batch =
        |argv: Vec<String>| Adapter::parse(&argv).is_some_and(|cli| !cli.args.is_interactive());
    between.any(|process| procs::argv(process.pid).is_some_and(is_batch))
        && procs::ancestors(pid).any(|process| Some(process.pid) == agent.map(|agent| agent.pid))
}
