//! Where an agent's context stands: when it began, and how text can get into it.

use std::path::PathBuf;
use std::time::Duration;

use tokio::sync::oneshot;
use troupe_proto::units::Timestamp;

use super::Agent;
use super::adapters::{Adapter, ContextHooks};
use super::track::Start;
use crate::blocks::Block;

pub struct Standing {
    pub hooks: ContextHooks,
    /// Its user launched it with nothing added to its context.
    pub is_bare: bool,
    pub start: Start,
    pub session: Option<String>,
    pub transcript: Option<PathBuf>,
    /// Whether any hook has been heard from this run.
    pub heard: bool,
    /// Whether this run has been through a prompt's turn.
    pub has_answered: bool,
    pub resting_since: Option<Timestamp>,
}

impl Agent {
    /// `None` unless a known CLI is running.
    pub fn standing(&self) -> Option<Standing> {
        let core = self.core.lock();
        let live = core.known.live.as_ref()?;
        let (tracker, hooks) = (&live.tracker, Adapter::of(live.tracker.kind)?.context);
        let cli = live.argv.as_deref().and_then(Adapter::parse);
        Some(Standing {
            hooks,
            is_bare: cli.is_some_and(|cli| cli.args.has(hooks.bare_flags)),
            start: tracker.start,
            session: tracker.session.clone(),
            transcript: live.transcript.as_ref().map(|tail| tail.path.clone()),
            heard: tracker.heard,
            has_answered: tracker.has_answered(),
            resting_since: tracker.resting_since,
        })
    }

    /// Whether it is at work, or was at some time in the last `span`.
    pub fn has_worked(&self, block: &Block, span: Duration) -> bool {
        let (mut core, now) = (self.core.lock(), Timestamp::now());
        core.look(block, now);
        self.wake();
        core.known.live.as_ref().is_some_and(|live| live.tracker.has_worked(span, now))
    }

    /// Returns once the conversation's files have been read afresh, and the features have heard
    /// all that happened. So it must not be awaited while hearing a happening.
    pub async fn catch_up(&self) {
        let (waiter, done) = oneshot::channel();
        self.core.lock().catching_up.push(waiter);
        self.wake();
        let _ = done.await;
        self.until(|core| core.known.outbox.is_empty().then_some(())).await;
    }
}
