//! The task that follows a block's output and its agent's transcript. With neither, it sleeps.

mod look;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, UNIX_EPOCH};

use tokio::time::sleep;
use troupe_proto::agent::{AgentKind, AgentState, Outcome};
use troupe_proto::units::Timestamp;

use super::adapters::Located;
use super::known::{Core, Live, Tail};
use super::queue::{Stage, not_sent};
use super::screen::Input;
use super::track::Start;
use super::{Beginning, transcript};
use crate::actor::blocking;
use crate::blocks::Block;
use crate::server::Server;
use crate::watcher::Watch;

/// The pause between output and the look at it: for an agent, for a job that may become one, and
/// for a job that will not.
const PAUSE_AGENT: Duration = Duration::from_millis(40);
const PAUSE_PLAIN: Duration = Duration::from_millis(200);
const PAUSE_SETTLED: Duration = Duration::from_secs(1);
/// The least time between looks, however often a program reports.
const BREATH: Duration = Duration::from_millis(5);
/// Between looks, while time alone may change something.
const TICK: Duration = Duration::from_millis(100);
/// From a resumed CLI's first write to its transcript until it has drawn the conversation.
const LOADED: Duration = Duration::from_millis(500);

struct Watcher<'a> {
    server: &'a Server,
    block: &'a Block,
    watched: Option<(PathBuf, Watch)>,
    /// The transcript may have grown.
    grown: Arc<AtomicBool>,
}

pub async fn run(server: &Server, block: &Block) {
    let mut watcher = Watcher { server, block, watched: None, grown: Arc::default() };
    let (mut output, agent) = (block.console.subscribe(), &block.agent);
    loop {
        output.mark_unchanged();
        let before = block.info();
        let (pause, is_unsettled) = watcher.step().await;
        let paused_output = async {
            let _ = output.changed().await;
            sleep(pause).await;
        };
        let life = block.wait_for(|info| {
            ((info.status, info.pid, info.health) != (before.status, before.pid, before.health))
                .then_some(())
        });
        tokio::select! {
            () = paused_output => {}
            () = agent.wake.notified() => sleep(BREATH).await,
            () = sleep(TICK), if is_unsettled => {}
            removed = life => if removed.is_err() {
                agent.core.lock().queue.fail(|_| Some(not_sent("its block was removed")), Timestamp::now());
                return agent.changed.send_replace(());
            }
        }
    }
}

impl Watcher<'_> {
    /// Returns the pause before the next look at output, and whether one is due without any.
    async fn step(&mut self) -> (Duration, bool) {
        let (server, block) = (self.server, self.block);
        let catching_up = std::mem::take(&mut block.agent.core.lock().catching_up);
        if !catching_up.is_empty() {
            block.agent.core.lock().search_until = Timestamp::now() + look::SEARCH;
            self.grown.store(true, Ordering::Relaxed);
        }
        if block.agent.core.lock().known.live.is_some() || self.watched.is_some() {
            // First, since a look may find the agent gone, and its last words are in there.
            Box::pin(self.read_transcript()).await;
        }
        let now = Timestamp::now();
        let mut core = block.agent.core.lock();
        // A step after `done` was shown, so that a wait for it sees it.
        let is_watched =
            core.known.live.is_some() && server.clients.lock().focused().contains(&block.id);
        if is_watched && block.info().agent.is_some_and(|agent| agent.state == AgentState::Done) {
            core.known.live.iter_mut().for_each(|live| live.tracker.mark_seen());
        }
        core.look(block, now);
        core.give_up_on_overdue(server.settings.get().agents.confirm_timeout.0, now);
        let is_resuming = core.type_resume(block, now);
        let live = core.known.live.as_ref();
        let is_unsettled = live.is_some_and(|live| {
            live.tracker.is_unsettled(now)
                || now < core.search_until
                || (live.loading.is_some() && live.tracker.was_ready)
        });
        let is_settled_job = core.plain_job.is_some_and(|(job, since)| {
            now.since(since) > look::YOUNG_JOB
                && !(block.info().shell && block.info().pid == Some(job))
        });
        let pause = match live {
            Some(_) => PAUSE_AGENT,
            None if is_settled_job => PAUSE_SETTLED,
            None => PAUSE_PLAIN,
        };
        let is_known = live.is_some_and(|live| live.tracker.kind != AgentKind::Other);
        drop(core);
        block.console.with(|term| term.set_archive(is_known));
        drop(block.agent.publish(server, block));
        let is_unseen =
            is_watched && block.info().agent.is_some_and(|agent| agent.state == AgentState::Done);
        (pause, is_unsettled || is_resuming || is_unseen)
    }

    async fn read_transcript(&mut self) {
        let agent = &self.block.agent;
        let search = agent.core.lock().search(Timestamp::now());
        if let Some((adapter, mut search)) = search {
            let others =
                self.server.blocks.all().into_iter().filter(|other| other.id != self.block.id);
            search.taken = others.filter_map(|other| other.info().agent?.session_id).collect();
            if let Ok(Some(found)) = blocking(move || (adapter.locate)(&search)).await
                && let Some(live) = agent.core.lock().known.live.as_mut()
                && (!live.tracker.heard || found.transcript.is_none() || live.transcript.is_none())
            {
                live.adopt(found);
            }
        }

        let Some((adapter, tail)) = agent.core.lock().known.transcript() else {
            self.watched = None;
            return;
        };
        if self.watched.as_ref().is_none_or(|(path, _)| *path != tail.path) {
            let (grown, wake) = (self.grown.clone(), agent.wake.clone());
            let on_change = move || {
                grown.store(true, Ordering::Relaxed);
                wake.notify_one();
            };
            // Its folder may not exist yet. Then the next step tries again.
            self.watched = self
                .server
                .watcher
                .file(&tail.path, on_change)
                .ok()
                .map(|watch| (tail.path.clone(), watch));
            self.grown.store(true, Ordering::Relaxed);
        }
        // Notifications are hints: while an outcome is due, or the agent is gone, read regardless.
        let is_due = agent.core.lock().known.live.as_ref().is_some_and(|live| {
            live.tracker.is_unsettled(Timestamp::now())
                || live.process.is_none_or(|process| !process.is_alive())
        });
        if !self.grown.swap(false, Ordering::Relaxed) && !is_due {
            return;
        }

        let from = tail.clone();
        let read = blocking(move || {
            let past =
                (!from.recalled).then(|| transcript::recent(adapter, &from.path).ok()).flatten();
            transcript::read(adapter, &from.path, from.offset, from.since)
                .map(|batch| (past, batch))
        });
        let Ok(Ok((past, batch))) = read.await else { return };
        let mut core = agent.core.lock();
        let Some(live) =
            core.known.live.as_mut().filter(|live| live.transcript.as_ref() == Some(&tail))
        else {
            return;
        };
        if batch.offset > tail.offset {
            let drawn = Timestamp::now() + LOADED;
            live.loading =
                live.loading.filter(|_| live.tracker.was_ready).map(|until| until.min(drawn));
        }
        live.transcript = Some(Tail { offset: batch.offset, recalled: true, ..tail });
        past.into_iter().for_each(|past| live.tracker.recall(past.entries));
        live.tracker.record(batch.entries, Timestamp::now());
        if batch.more {
            self.grown.store(true, Ordering::Relaxed);
            agent.wake();
        }
    }
}

impl Live {
    fn adopt(&mut self, Located { session, transcript }: Located) {
        let born = transcript.as_ref().and_then(|path| path.metadata().ok()?.created().ok());
        // A conversation is noticed a moment after it starts.
        let began = UNIX_EPOCH + Duration::from_millis(self.tracker.start.noticed.0)
            - Duration::from_secs(5);
        let is_new_session = self.tracker.session.as_ref() != Some(&session);
        let has_moved = !is_new_session && self.transcript.is_some();
        self.continues |= has_moved || (is_new_session && born.is_some_and(|born| born < began));
        self.tracker.set_session(
            &session,
            Start {
                beginning: if self.continues { Beginning::Resume } else { Beginning::Clear },
                noticed: Timestamp::now(),
                witnessed: false,
            },
        );
        match transcript {
            Some(path) => self.set_transcript(path),
            None if is_new_session => self.transcript = None,
            None => self.continues &= !has_moved,
        }
    }

    pub fn set_transcript(&mut self, path: PathBuf) {
        let continues = std::mem::take(&mut self.continues);
        if self.transcript.as_ref().is_none_or(|tail| tail.path != path) {
            let offset = if continues { path.metadata().map_or(0, |file| file.len()) } else { 0 };
            let since = (continues && offset == 0).then(Timestamp::now);
            self.transcript = Some(Tail { path, offset, recalled: !continues, since });
        }
    }
}

impl Core {
    fn give_up_on_overdue(&mut self, patience: Duration, now: Timestamp) {
        let Some(live) = &mut self.known.live else { return };
        let Some(ours) = live.tracker.overdue(patience, now) else { return };
        let error = match live.tracker.sight().input {
            Input::Draft => {
                not_sent("the agent ignored Enter, and the text is still in its input box")
            }
            _ => not_sent(
                "the agent showed no sign of taking it; look at the block before sending it again",
            ),
        };
        let stage =
            if ours.submitted { Stage::Finished(Outcome::Ended) } else { Stage::Failed(error) };
        if let Stage::Failed(error) = &stage {
            self.notices.push(error.message.clone());
        }
        self.queue.advance(ours.id, stage, now);
    }
}
