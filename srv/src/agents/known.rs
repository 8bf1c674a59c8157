//! What is known of a block's agent, and how that is shown, stored and brought back.

use std::collections::VecDeque;
use std::path::PathBuf;

use rusqlite::{Connection, OptionalExtension};
use serde::{Deserialize, Serialize};
use troupe_proto::agent::{AgentInfo, AgentKind, AgentState, Follow, Progress};
use troupe_proto::block::Status;
use troupe_proto::event::What;
use troupe_proto::rpc::RequestKey;
use troupe_proto::units::Timestamp;
use troupe_proto::{BlockInfo, Result, fail};

use super::adapters::Adapter;
use super::launch::Resume;
use super::queue::{Prompt, PromptId, Queue, Stage, not_sent};
use super::recognise::Identity;
use super::track::Tracker;
use super::{Agent, Beginning, Happening};
use crate::blocks::Block;
use crate::server::Server;
use crate::store::Json;

/// Features that have fallen this far behind lose the oldest happenings.
const MAX_OUTBOX: usize = 1000;

#[derive(Default)]
pub struct Core {
    pub known: Known,
    pub queue: Queue,
    loaded: bool,
    saved: Known,
    /// What the user is yet to be told.
    pub notices: Vec<String>,
    /// The job in which no agent was found, and since when it has had the terminal.
    pub plain_job: Option<(u32, Timestamp)>,
    /// The conversation is looked for, at every step, until then.
    pub search_until: Timestamp,
    /// Dropped once the watcher has read everything afresh.
    pub catching_up: Vec<tokio::sync::oneshot::Sender<()>>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Known {
    /// The block's run that `live` and `stale` belong to.
    pub run: u64,
    pub live: Option<Live>,
    /// Status records up to this one were left by a program that is gone.
    pub stale: u64,
    /// An agent has come and gone here.
    pub has_left: bool,
    pub resume: Option<Resume>,
    /// The words that we put in the last launch.
    pub added: Vec<String>,
    /// Why the conversation of the last launch begins, where its flags do not say.
    pub launched: Option<Beginning>,
    pub outbox: VecDeque<Happening>,
    pub last_hook: Option<RequestKey>,
    /// Outlives its agent.
    pub reply: Option<String>,
    prompts: u64,
    shown: Option<AgentState>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Live {
    pub tracker: Tracker,
    /// Absent for a program that reported and then ended.
    pub process: Option<Identity>,
    /// As its user gave it. Absent if the agent is known only from its reports.
    pub argv: Option<Vec<String>>,
    pub transcript: Option<Tail>,
    /// The next transcript that is found holds an earlier conversation.
    pub continues: bool,
    pub suspended: bool,
    /// Until when its conversation may still be loading. See [`Adapter::loads_late`].
    pub loading: Option<Timestamp>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Tail {
    pub path: PathBuf,
    pub offset: u64,
    /// What comes before `offset` has been read for its last reply.
    pub recalled: bool,
    /// When it was named, if it had yet to be written: a fork's begins with a copy of older turns.
    pub since: Option<Timestamp>,
}

impl Known {
    pub fn next_prompt(&mut self) -> PromptId {
        self.prompts += 1;
        PromptId(self.prompts)
    }

    pub fn transcript(&self) -> Option<(&'static Adapter, Tail)> {
        let live = self.live.as_ref()?;
        Some((Adapter::of(live.tracker.kind)?, live.transcript.clone()?))
    }
}

impl Core {
    pub fn has_had_agent(&self) -> bool {
        self.known.live.is_some() || self.known.prompts > 0 || !self.known.outbox.is_empty()
    }

    pub fn check_promptable(&self, block: &Block) -> Result<()> {
        let BlockInfo { id, status, argv, .. } = block.info();
        if status.has_ended() {
            fail!(NotRunning, "{id} is {status}; `troupe start {id}` starts it");
        }
        let is_present = self.known.live.as_ref().is_some_and(|live| live.process.is_some());
        if !is_present
            && !super::is_agent(&argv)
            && !self.known.resume.as_ref().is_some_and(Resume::is_due)
        {
            fail!(Refused, "no agent is running in {id}; `troupe send` types into any program");
        }
        Ok(())
    }

    pub fn progress(&self, id: PromptId, until: Follow) -> Result<Option<Progress>> {
        let withdrawn = || not_sent("it was cancelled");
        Ok(match (self.queue.stage(id).ok_or_else(withdrawn)?, until) {
            (_, Follow::Queued) => Some(Progress::Queued),
            (Stage::Failed(error), _) => return Err(error.clone()),
            (Stage::Queued | Stage::Typing | Stage::Pasted(_) | Stage::Entered, _) => None,
            (_, Follow::Submitted) => Some(Progress::Submitted),
            (Stage::Finished(outcome), _) => Some(Progress::Finished { outcome: outcome.clone() }),
            (Stage::Submitted, _) => {
                let info = self.known.live.as_ref().map(|live| live.tracker.info(Timestamp::now()));
                info.filter(|info| info.state == AgentState::Blocked)
                    .map(|info| Progress::Blocked { reason: info.reason })
            }
        })
    }

    /// Hands the tracker's news to the queue and to the features.
    pub fn pass_on_news(&mut self, now: Timestamp) {
        let Some(live) = &mut self.known.live else { return };
        if live.tracker.reply.is_some() {
            self.known.reply = live.tracker.reply.take();
        }
        for happening in live.tracker.take_news() {
            match &happening {
                Happening::Submitted(id) => self.queue.advance(*id, Stage::Submitted, now),
                Happening::TurnEnded { prompt: Some(id), outcome } => {
                    self.queue.advance(*id, Stage::Finished(outcome.clone()), now)
                }
                _ => {}
            }
            self.known.outbox.push_back(happening);
        }
        self.known.outbox.drain(..self.known.outbox.len().saturating_sub(MAX_OUTBOX));
    }

    pub fn info(&self, block: &BlockInfo, now: Timestamp) -> Option<AgentInfo> {
        let waiting = |kind: AgentKind, reason: Option<&str>| {
            let session_id = self.known.resume.as_ref().and_then(|resume| resume.session.clone());
            AgentInfo {
                reason: reason.map(String::from),
                session_id,
                ..Tracker::new(kind, Beginning::Resume, now).info(now)
            }
        };
        let mut info = match (&self.known.live, &self.known.resume) {
            (Some(live), _) if live.suspended => AgentInfo {
                state: AgentState::Unknown,
                reason: Some("suspended".into()),
                ..live.tracker.info(now)
            },
            (Some(live), _) => live.tracker.info(now),
            (None, Some(resume)) if resume.is_due() && !block.status.has_ended() => {
                waiting(resume.kind, Some("resuming"))
            }
            _ if block.status.has_ended() || block.status == Status::Provisioned => return None,
            _ => waiting(
                Adapter::parse(&block.argv).filter(|cli| cli.args.is_interactive())?.adapter.kind,
                (block.status == Status::Restarting).then_some("restarting"),
            ),
        };
        info.queued = self.queue.unsent() as u32;
        Some(info)
    }
}

impl Agent {
    /// Shows and stores whatever has changed in the core, and returns the wait for the commit.
    pub(super) fn publish(
        &self,
        server: &Server,
        block: &Block,
    ) -> impl Future<Output = Result<()>> + use<> {
        let (mut core, now, id) = (self.core.lock(), Timestamp::now(), block.id);
        core.pass_on_news(now);
        let info = core.info(&block.info(), now);
        let state = info.as_ref().map(|info| info.state);
        let is_news = std::mem::replace(&mut core.known.shown, state) != state;
        core.known.outbox.extend(state.filter(|_| is_news).map(Happening::State));

        // A block that has never had an agent stores nothing.
        let is_plain = core.known == Known { run: core.known.run, ..Known::default() }
            && core.saved == Known::default();
        let known = (!is_plain && core.known != core.saved).then(|| core.known.clone());
        let prompts = core.queue.take_unsaved();
        let mut stored = None;
        if known.is_some() || !prompts.is_empty() {
            core.saved = core.known.clone();
            stored = Some(server.store.call(move |db| save(db, id.0 as i64, known, prompts)));
            self.changed.send_replace(());
        }
        if is_news {
            let (kind, reason) = info.as_ref().map(|info| (info.kind, info.reason.clone())).unzip();
            server
                .events
                .emit(Some(id), What::AgentState { kind, state, reason: reason.flatten() });
        }
        core.notices
            .drain(..)
            .for_each(|text| server.events.notice(Some(id), format_args!("{id}: {text}")));
        drop(core);
        block.update(|block| block.agent = info);
        async {
            match stored {
                Some(stored) => stored.await,
                None => Ok(()),
            }
        }
    }

    /// After a crash of the actor alone, the core is still here.
    pub(super) async fn load(&self, server: &Server, block: &Block) {
        let id = block.id.0 as i64;
        if !self.core.lock().loaded {
            match server.store.call(move |db| load(db, id)).await {
                Ok((known, prompts)) => {
                    let (saved, queue) = (known.clone(), Queue::restore(prompts));
                    *self.core.lock() = Core { known, saved, queue, ..Core::default() };
                }
                Err(error) => server
                    .events
                    .notice(Some(block.id), format_args!("its agent's record is lost: {error}")),
            }
        }
        let mut core = self.core.lock();
        core.loaded = true;
        core.look(block, Timestamp::now());
        drop(core);
        drop(self.publish(server, block));
    }
}

fn save(
    db: &Connection,
    block: i64,
    known: Option<Known>,
    prompts: Vec<(PromptId, Option<Prompt>)>,
) -> rusqlite::Result<()> {
    // By way of `blocks`, so that nothing is stored of one that has just been removed.
    if let Some(known) = known {
        let sql = "REPLACE INTO agents SELECT id, ?2 FROM blocks WHERE id = ?1";
        db.prepare_cached(sql)?.execute((block, Json(known)))?;
    }
    for (PromptId(id), prompt) in prompts {
        match prompt {
            Some(prompt) => {
                let sql = "REPLACE INTO prompts SELECT id, ?2, ?3 FROM blocks WHERE id = ?1";
                db.prepare_cached(sql)?.execute((block, id as i64, Json(prompt)))?
            }
            None => db
                .prepare_cached("DELETE FROM prompts WHERE block = ? AND id = ?")?
                .execute((block, id as i64))?,
        };
    }
    Ok(())
}

fn load(db: &Connection, block: i64) -> rusqlite::Result<(Known, Vec<Prompt>)> {
    let mut known = db.prepare_cached("SELECT known FROM agents WHERE block = ?")?;
    let known = known.query_row([block], |row| row.get::<_, Json<Known>>(0)).optional()?;
    let mut prompts = db.prepare_cached("SELECT prompt FROM prompts WHERE block = ?")?;
    let prompts = prompts.query_map([block], |row| Ok(row.get::<_, Json<Prompt>>(0)?.0))?;
    Ok((known.map(|known| known.0).unwrap_or_default(), prompts.collect::<Result<_, _>>()?))
}
