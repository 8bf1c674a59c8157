//! The one safe path by which a prompt reaches an agent.

use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};
use troupe_proto::agent::{AgentKind, Hold, Origin};
use troupe_proto::error::Doing;
use troupe_proto::units::Timestamp;
use troupe_proto::vt::{Key, KeyCode, Mods};
use troupe_proto::{ErrorKind, Result};

use super::adapters::Adapter;
use super::memory::Core;
use super::queue::{Prompt, Stage, exited, literal, not_sent};
use super::recognise::Identity;
use super::screen::{self, Input, is_mid_frame};
use super::track::{Awaited, Fingerprint, Way};
use super::{Details, features};
use crate::blocks::Block;
use crate::console::Reserved;
use crate::server::Server;

/// A user who typed this recently may be about to type more.
const TYPING: Duration = Duration::from_secs(2);
/// How long the echo of a script's input may take to be whole, once it has begun.
const ECHO: Duration = Duration::from_millis(150);
/// For a program with no adapter. See [`Adapter::enter_gap`].
const ENTER_GAP: Duration = Duration::from_millis(200);
/// How long an agent has to read a piece of a paste, and then to show the whole.
const READING: Duration = Duration::from_secs(20);
/// No more than this lies unread in the terminal, where a shell could get it should the agent die.
const PIECE: usize = 4000;
/// What fits in one argument on every platform.
const MAX_INBOX: usize = 100_000;

impl Core {
    /// Why a prompt cannot be typed now.
    pub fn hold(&self, block: &Block) -> Option<Hold> {
        let console = &block.console;
        let Some(live) = self.memory.live.as_ref().filter(|live| {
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
            Some(Hold::Draft) if let Some((details, session)) = typist.inbox() => {
                typist.by_inbox(details, &session).await
            }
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
            core.memory.live.iter_mut().for_each(|live| live.tracker.forget_expected());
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
        let preface = if new.command {
            None
        } else {
            features::preface(self.server, self.block, new.origin).await
        };
        Ok(match preface {
            Some(preface) => Some(literal(&format!("{preface}\n\n{}", new.text), false)),
            // Such a prompt is there only to carry its preface.
            None if new.origin == Origin::Memory => {
                agent.core.lock().queue.advance(*id, Stage::Queued, Timestamp::now());
                agent.withdraw(*id);
                None
            }
            None => Some(literal(&new.text, new.command)),
        })
    }

    async fn by_keyboard(&self) -> Result<()> {
        let Some(text) = self.begin().await? else { return Ok(()) };
        let target = self.afresh(|core| {
            core.memory.live.as_ref().filter(|_| core.hold(self.block).is_none())?.process
        });
        let Some(process) = target.filter(|_| self.is_at(Stage::Typing)) else {
            return self.advance(Stage::Queued).await;
        };

        let keyboard = self.block.console.reserve().map_err(not_sent)?;
        let print = Fingerprint::of(&text);
        let typing = async {
            self.paste(&keyboard, process, &text).await?;
            self.advance(Stage::Pasted(print.clone())).await?;
            self.press_enter(&keyboard, process, print).await
        };
        typing.await.inspect_err(|_| keyboard.discard_unread())
    }

    /// Takes up a prompt that the last server was typing when it went away.
    async fn after_crash(&self) -> Result<()> {
        let console = &self.block.console;
        let process = self.afresh(|core| core.memory.live.as_ref()?.process);
        let process = process.filter(|process| process.has_terminal(console));
        let process = process.ok_or_else(exited)?;
        let keyboard = console.reserve().map_err(not_sent)?;
        match &self.prompt.stage {
            Stage::Pasted(print) if console.last_input().is_none() => {
                return self.press_enter(&keyboard, process, print.clone()).await;
            }
            // Or the agent would take the user's next keys for the rest of the paste.
            Stage::Typing if console.with(|term| term.modes().bracketed_paste) => {
                let _ = keyboard.write(b"\x1b[201~").await;
            }
            _ => {}
        }
        Err(not_sent("the server went away while typing it; part of it may be in the input box"))
    }

    fn is_at(&self, stage: Stage) -> bool {
        self.block.agent.core.lock().queue.stage(self.prompt.id) == Some(&stage)
    }

    async fn paste(&self, keyboard: &Reserved<'_>, process: Identity, text: &str) -> Result<()> {
        let console = &self.block.console;
        let is_there = || process.has_terminal(console).then_some(()).ok_or_else(exited);
        let mut bytes = Vec::new();
        // Outside a paste, a line feed is the new line that does not submit.
        console.with(|term| match term.modes().bracketed_paste {
            true => term.encode_paste(text.as_bytes(), &mut bytes),
            false => bytes.extend(text.as_bytes()),
        });
        let pieces: Vec<&[u8]> = match console.is_line_buffered() {
            true if text.contains('\n') => {
                return Err(not_sent(
                    "this program reads a line at a time, and the prompt has several",
                ));
            }
            true => vec![&bytes],
            // The first piece is no text yet, in case the agent hangs and is then killed.
            false => bytes.split_at_checked(6).map_or(vec![&bytes], |(first, rest)| {
                [first].into_iter().chain(rest.chunks(PIECE)).collect()
            }),
        };
        for piece in pieces {
            is_there()?;
            keyboard.write(piece).await.map_err(not_sent)?;
            self.wait_until("the agent is not reading its terminal", || {
                is_there().map(|()| keyboard.is_all_read())
            })
            .await?;
        }
        Ok(())
    }

    async fn press_enter(
        &self,
        keyboard: &Reserved<'_>,
        process: Identity,
        print: Fingerprint,
    ) -> Result<()> {
        let console = &self.block.console;
        let adapter = self.afresh(|core| Adapter::of(core.memory.live.as_ref()?.tracker.kind));
        let shows_draft = || {
            self.afresh(|core| {
                let live = core.memory.live.as_ref().filter(|_| process.has_terminal(console));
                let tracker = &live.ok_or_else(exited)?.tracker;
                if tracker.hold(Timestamp::now()) == Some(Hold::Dialog) {
                    return Err(not_sent("a dialog opened while it was being typed"));
                }
                Ok(adapter.is_none()
                    || (tracker.sight().input == Input::Draft && !is_mid_frame(console)))
            })
        };
        let unseen = "it never showed in the input box";
        self.wait_until(unseen, shows_draft).await?;
        sleep(adapter.map_or(ENTER_GAP, |adapter| adapter.enter_gap)).await;
        self.expect(print, if self.prompt.new.command { Way::Command } else { Way::Typed }).await?;
        // Nothing is awaited between the last check and the key.
        self.wait_until(unseen, shows_draft).await?;
        let mut enter = Vec::new();
        console.with(|term| term.encode_key(Key::new(KeyCode::Enter, Mods::empty()), &mut enter));
        keyboard.write(&enter).await.map_err(not_sent)
    }

    /// Polls: nothing tells when a program has read its terminal.
    async fn wait_until(
        &self,
        otherwise: &str,
        mut holds: impl FnMut() -> Result<bool>,
    ) -> Result<()> {
        let began = Instant::now();
        while !holds()? {
            if began.elapsed() > READING {
                return Err(not_sent(otherwise));
            }
            sleep((began.elapsed() / 4).clamp(Duration::from_millis(1), ECHO)).await;
        }
        Ok(())
    }

    async fn expect(&self, print: Fingerprint, way: Way) -> Result<()> {
        let (id, origin) = (self.prompt.id, self.prompt.new.origin);
        let ours = Awaited { id, origin, print, way, at: Timestamp::now(), submitted: false };
        self.block
            .agent
            .core
            .lock()
            .memory
            .live
            .iter_mut()
            .for_each(|live| live.tracker.expect(ours.clone()));
        self.advance(Stage::Entered).await
    }

    /// Typing is quicker, and keeps the text out of `ps`, so this is for when a draft is in the way.
    fn inbox(&self) -> Option<(Details, String)> {
        let new = &self.prompt.new;
        let session = self
            .block
            .info()
            .agent
            .filter(|agent| Adapter::of(agent.kind).is_some_and(|adapter| adapter.inbox.is_some()))?
            .session_id?;
        let details = self.block.agent.details().filter(|details| {
            details.transcript.is_some() && !details.args.has("--remote --cloud")
        })?;
        (!new.command && new.text.len() < MAX_INBOX).then_some((details, session))
    }

    async fn by_inbox(&self, details: Details, session: &str) -> Result<()> {
        let inbox = Adapter::of(details.kind).and_then(|adapter| adapter.inbox);
        let (Some(inbox), [program, script @ ..]) = (inbox, &details.program[..]) else {
            return Ok(());
        };
        let Some(text) = self.begin().await? else { return Ok(()) };
        self.expect(Fingerprint::of(&text), Way::Inbox).await?;
        let mut command = tokio::process::Command::new(program);
        command
            .args(script)
            .args(inbox(session, &text))
            .env_clear()
            .envs(&details.env)
            .current_dir(details.cwd.unwrap_or("/".into()));
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true);
        let late = |_| {
            ErrorKind::OutcomeUnknown.with("outcome unknown: the agent's own queue did not answer")
        };
        let status = timeout(READING, command.status())
            .await
            .map_err(late)?
            .doing("run the agent's own queue")
            .map_err(not_sent)?;
        status.success().then_some(()).ok_or_else(|| {
            not_sent("the agent's own queue refused it, and a draft is in the way of typing")
        })
    }
}
