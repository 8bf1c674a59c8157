//! Agents: their state, their prompts, and their launch and resume.
//!
//! Every block has an [`Agent`], `block.agent`, which is empty until a known CLI or a program that
//! reports by OSC 7501 runs in it. A task of the block's actor ([`serve`]) keeps it up to date.
//!
//! | To | Use |
//! |---|---|
//! | see an agent's state | `block.info().agent` |
//! | see each hook and add context to it; hear each [`Happening`]; add hook commands or an MCP server to a launch | a line in `features.rs` |
//! | send a prompt by the safe path | [`Agent::enqueue`], then [`Agent::follow`] or [`Agent::withdraw`] |
//! | read the conversation | [`Agent::recent_entries`] |
//! | learn the CLI's program, flags, environment and transcript | [`Agent::details`] |
//!
//! `adapters/` holds all that differs between CLIs. `track/` and `queue.rs` are pure machines.

mod adapters;
mod features;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod handlers;
mod hook;
mod known;
mod launch;
mod queue;
mod recognise;
mod screen;
mod standing;
mod track;
mod transcript;
mod typist;
mod watch;

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use troupe_proto::Result;
use troupe_proto::agent::{AgentKind, AgentState, Follow, Origin, Outcome, Progress, Subagent};
use troupe_proto::block::Env;
use troupe_proto::units::Timestamp;

pub use self::adapters::{Adapter, Args, ContextHooks, Missed};
pub use self::handlers::take_session;
pub use self::hook::{Beginning, Hook, HookEvent};
use self::known::Core;
pub use self::launch::{is_agent, note_exit, prepare_run};
pub use self::queue::{NewPrompt, PromptId};
pub use self::standing::Standing;
pub use self::transcript::Entry;
use crate::actor::blocking;
use crate::blocks::Block;
use crate::procs;
use crate::server::Server;

/// What features hear of an agent: in order, and again if the server dies before they are done.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Happening {
    /// An agent is now running in the block.
    Recognised,
    /// Its conversation began: at its launch, whether or not a hook says so, or on `/clear` or `/resume`.
    Began(Beginning),
    State(AgentState),
    /// Anyone's prompt went in. Memory and mail that we typed say so in `origin`.
    Prompted {
        text: String,
        origin: Origin,
    },
    /// A prompt of ours went in.
    Submitted(PromptId),
    /// With our prompt, if the turn was for one.
    TurnEnded {
        prompt: Option<PromptId>,
        outcome: Outcome,
    },
    /// The transcript shows a compaction. Blocks that share it hear the same `boundary`.
    Compacted {
        boundary: String,
    },
    SubagentStarted {
        subagent: Subagent,
        prompt: Option<String>,
    },
    Left,
}

/// The running agent of a known CLI.
pub struct Details {
    pub kind: AgentKind,
    pub pid: u32,
    /// The command, after its interpreter if it has one.
    pub program: Vec<String>,
    pub args: Args,
    /// All of it, the login included: keep it off the disk and out of the log.
    pub env: Env,
    pub cwd: Option<PathBuf>,
    pub transcript: Option<PathBuf>,
}

#[derive(Default)]
pub struct Agent {
    core: Mutex<Core>,
    /// Has the watcher look now.
    wake: Arc<Notify>,
    /// The core has changed.
    changed: tokio::sync::watch::Sender<()>,
}

impl Agent {
    /// Has the watcher look now: at a status report, or when a user turns to the block.
    pub fn wake(&self) {
        self.wake.notify_one();
    }

    pub fn name_subagent(&self, id: &str, name: &str) {
        self.core
            .lock()
            .known
            .live
            .iter_mut()
            .for_each(|live| live.tracker.name_subagent(id, name));
        self.wake();
    }

    pub fn last_reply(&self) -> Option<String> {
        self.core.lock().known.reply.clone()
    }

    /// Stores a prompt, to be sent when that is safe. A `key` that is known gives the same prompt.
    pub async fn enqueue(
        &self,
        server: &Server,
        block: &Block,
        new: NewPrompt,
    ) -> Result<PromptId> {
        let id = self.push(block, new)?;
        self.commit(server, block, id).await.map(|()| id)
    }

    fn push(&self, block: &Block, new: NewPrompt) -> Result<PromptId> {
        let mut core = self.core.lock();
        if let Some(id) = core.queue.find(new.key) {
            return Ok(id);
        }
        core.check_promptable(block)?;
        let id = core.known.next_prompt();
        core.queue.push(id, new, Timestamp::now())
    }

    async fn commit(&self, server: &Server, block: &Block, id: PromptId) -> Result<()> {
        self.publish(server, block).await.inspect_err(|_| _ = self.withdraw(id))
    }

    /// Waits until the prompt has come as far as `until`, or has failed.
    pub async fn follow(&self, id: PromptId, until: Follow) -> Result<Progress> {
        self.until(|core| core.progress(id, until).transpose()).await
    }

    /// Takes a prompt back. False if it is too late for that.
    pub fn withdraw(&self, id: PromptId) -> bool {
        let withdrawn = self.core.lock().queue.withdraw(id);
        self.wake();
        withdrawn
    }

    /// The prompts of `origin` that wait, or are being typed.
    pub fn unsent(&self, origin: Origin) -> Vec<PromptId> {
        self.core.lock().queue.unsent_of(origin)
    }

    pub fn details(&self) -> Option<Details> {
        let core = self.core.lock();
        let live = core.known.live.as_ref()?;
        let pid = live.process.filter(|process| process.is_alive())?.pid;
        let argv = live.argv.as_ref()?;
        let invocation = Adapter::parse(argv)?;
        Some(Details {
            kind: live.tracker.kind,
            pid,
            program: invocation.program.to_vec(),
            args: invocation.args,
            env: procs::environ(pid)?.into_iter().collect(),
            cwd: procs::cwd(pid),
            transcript: live.transcript.as_ref().map(|tail| tail.path.clone()),
        })
    }

    /// The end of the conversation, oldest first. Empty if there is no transcript.
    pub async fn recent_entries(&self) -> Vec<Entry> {
        let Some((adapter, tail)) = self.core.lock().known.transcript() else { return Vec::new() };
        let read = blocking(move || transcript::recent(adapter, &tail.path)).await;
        read.ok().and_then(|read| read.ok()).map(|batch| batch.entries).unwrap_or_default()
    }

    /// Waits until `pick` finds something in the core.
    async fn until<T>(&self, mut pick: impl FnMut(&mut Core) -> Option<T>) -> T {
        let mut changes = self.changed.subscribe();
        loop {
            if let Some(found) = pick(&mut self.core.lock()) {
                return found;
            }
            let _ = changes.changed().await;
        }
    }
}

/// Brings back what was stored of the block's agent, and returns the task that serves it.
pub async fn serve(server: Arc<Server>, block: Arc<Block>) -> impl Future<Output = ()> {
    block.agent.load(&server, &block).await;
    async move {
        let (server, block) = (&server, &block);
        // Boxed when needed, so that a plain block does not pay for their size.
        let for_agents = async {
            block.agent.until(|core| core.has_had_agent().then_some(())).await;
            Box::pin(async {
                tokio::join!(typist::run(server, block), tell_features(server, block))
            })
            .await
        };
        tokio::join!(watch::run(server, block), for_agents);
    }
}

async fn tell_features(server: &Arc<Server>, block: &Arc<Block>) {
    loop {
        let happening = block.agent.until(|core| core.known.outbox.front().cloned()).await;
        features::happened(server, block, &happening).await;
        block.agent.core.lock().known.outbox.pop_front();
        block.agent.wake();
    }
}
