//! The one safe path by which a prompt reaches an agent: when it may go, and its stages.

mod inbox;
mod keyboard;

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::sleep;
use troupe_proto::Result;
use troupe_proto::agent::{AgentKind, Hold, Origin};
use troupe_proto::units::Timestamp;

use super::adapters::Adapter;
use super::features;
use super::known::Core;
use super::queue::{Prompt, Stage, literal, not_sent};
use super::screen::{self, Input};
use super::track::{Awaited, Fingerprint, Way};
use crate::blocks::Block;
use crate::server::Server;

/// A user who typed this recently may be about to type more.
const TYPING: Duration = Duration::from_secs(2);
/// How long the echo of a script's input may take to be whole, once it has begun.
const ECHO: Duration = Duration::from_millis(150);
/// How long an agent has to read a piece of a paste, and then to show the whole.
const READING: Duration = Duration::from_secs(20);

impl Core {
    /// Why a prompt cannot be typed now.
    pub fn hold(&self, block: &Block) -> Option<Hold> {
        let console = &block.console;
        let Some(live) = self.known.live.as_ref().filter(|live| {
            !live.suspended && live.process.is_some_and(|process| process.has_terminal(console))
        }) else {
            return Some(Hold::NotInForeground);
        };
        if live.loading.is_some() {
            return Some(Hold::Busy);
        }
        let input = match live.tracker.kind {
            AgentKind::Other => {
                let has_input = console.last_input().is_some_and(|at| {
                    at.elapsed() < Timestamp::now().since(live.tracker.last_turn_began())
                });
                if has_input && !console.with(|term| screen::cursor_is_at_prompt(term)) {
                    Input::Draft
                } else {
                    Input::Empty
                }
            }
            // A box that a starting CLI has not yet drawn is an earlier one's.
            _ if console.is_line_buffered() => Input::Absent,
            kind if Adapter::of(kind).is_some_and(|adapter| adapter.needs_paste_mode)
                && !console.with(|term| term.modes().bracketed_paste) =>
            {
                Input::Absent
            }
            _ => live.tracker.sight().input,
        };
        let is_echoed = |at: Instant| console.last_output() > at && at.elapsed() > ECHO;
        let is_typing = console.last_typed().is_some_and(|at| at.elapsed() < TYPING)
            || console.last_input().is_some_and(|at| at.elapsed() < TYPING && !is_echoed(at));
        live.tracker.hold(Timestamp::now()).or(match input {
            Input::Absent => Some(Hold::NoInputBox),
            Input::Draft => Some(Hold::Draft),
            Input::Empty => is_typing.then_some(Hold::UserIsTyping),
        })
    }
}

pub async fn run(server: &Arc<Server>, block: &Arc<Block>) {
    let agent = &block.agent;
    let cut_short = agent.core.lock().queue.being_typed().cloned();
    if let Some(prompt) = cut_short {
        let typist = Typist { server, block, prompt };
        typist.conclude(typist.after_crash().await);
    }
    loop {
        let (mut changes, mut output) = (agent.changed.subscribe(), block.console.subscribe());
        let prompt = agent.until(|core| core.queue.next().cloned()).await;
        let hold = agent.core.lock().hold(block);
        let typist = Typist { server, block, prompt };
        let sent = match hold {
            None => typist.by_keyboard().await,
            Some(Hold::Draft) if let Some(inbox) = typist.inbox() => typist.by_inbox(inbox).await,
            Some(hold) => {
                // A draft in a program with no adapter shows in nothing that the watcher follows.
                tokio::select! {
                    _ = changes.changed() => {}
                    _ = output.changed(), if hold != Hold::Busy => sleep(ECHO).await,
                    () = sleep(ECHO), if hold == Hold::UserIsTyping => {}
                }
                continue;
            }
        };
        typist.conclude(sent);
        tokio::task::yield_now().await;
    }
}

struct Typist<'a> {
    server: &'a Arc<Server>,
    block: &'a Arc<Block>,
    prompt: Prompt,
}

impl Typist<'_> {
    fn conclude(&self, sent: Result<()>) {
        let agent = &self.block.agent;
        if let Err(error) = sent {
            let mut core = agent.core.lock();
            core.notices.push(error.message.clone());
            core.queue.advance(self.prompt.id, Stage::Failed(error), Timestamp::now());
            core.known.live.iter_mut().for_each(|live| live.tracker.forget_expected());
        }
        drop(agent.publish(self.server, self.block));
        agent.wake();
    }

    /// Stores the prompt's next stage.
    async fn advance(&self, stage: Stage) -> Result<()> {
        self.block.agent.core.lock().queue.advance(self.prompt.id, stage, Timestamp::now());
        self.block.agent.publish(self.server, self.block).await.map_err(not_sent)
    }

    /// Looks again, so that `check` sees the terminal as it is now.
    fn afresh<T>(&self, check: impl FnOnce(&mut Core) -> T) -> T {
        let mut core = self.block.agent.core.lock();
        core.look(self.block, Timestamp::now());
        check(&mut core)
    }

    /// Starts on the prompt, which from then on cannot be withdrawn, and returns it after any
    /// preface. `None` if it is not to be sent now after all.
    async fn begin(&self) -> Result<Option<String>> {
        let (Prompt { id, new, .. }, agent) = (&self.prompt, &self.block.agent);
        features::before_prompt(self.server, self.block, new.command).await;
        if agent.core.lock().queue.next().is_none_or(|next| next.id != *id) {
            return Ok(None);
        }
        self.advance(Stage::Typing).await?;
        Ok(match features::preface(self.server, self.block, new).await {
            Some(preface) => Some(literal(&format!("{preface}\n\n{}", new.text), false)),
            // Such a prompt is there only to carry its preface.
            None if new.origin != Origin::User => {
                agent.core.lock().queue.advance(*id, Stage::Queued, Timestamp::now());
                agent.withdraw(*id);
                None
            }
            None => Some(literal(&new.text, new.command)),
        })
    }

    async fn expect(&self, print: Fingerprint, way: Way) -> Result<()> {
        let (id, origin) = (self.prompt.id, self.prompt.new.origin);
        let ours = Awaited { id, origin, print, way, at: Timestamp::now(), submitted: false };
        self.block
            .agent
            .core
            .lock()
            .known
            .live
            .iter_mut()
            .for_each(|live| live.tracker.expect(ours.clone()));
        self.advance(Stage::Entered).await
    }
}
