//! The `agent.*` methods.

use std::sync::Arc;
use std::time::Duration;

use troupe_proto::agent::{
    self, Cancel, Explain, Explanation, Follow, HookAnswer, LastReply, ListQueue, Origin,
    PrepareLaunch, Prompt, Prompted,
};
use troupe_proto::units::Timestamp;
use troupe_proto::{Error, ErrorKind, Result, fail};

use super::queue::{Stage, not_sent};
use super::{Beginning, Hook, HookEvent, NewPrompt, PromptId, features, launch, recognise};
use crate::blocks::Block;
use crate::listener::{Call, Handler};
use crate::registry::{courier, team};

/// An agent that was typed into a shell just now has this long to be recognised.
const ARRIVAL: Duration = Duration::from_secs(2);

fn no_agent(block: &Block) -> Error {
    ErrorKind::Refused.with(format_args!(
        "no agent is running in {}; `troupe ls` shows the blocks that have one",
        block.id
    ))
}

/// Withdraws a prompt whose caller has gone.
struct Pending(Arc<Block>, PromptId);

impl Drop for Pending {
    fn drop(&mut self) {
        self.0.agent.withdraw(self.1);
    }
}

impl Handler for Prompt {
    async fn handle(self, call: &Call) -> Result<Prompted> {
        let block = call.server.blocks.find(&self.block)?;
        if team::calling_agent(call).await?.is_none() {
            courier::human_spoke(&call.server, &block).await;
        }
        let agent = &block.agent;
        let new = NewPrompt {
            text: self.text.into(),
            origin: Origin::User,
            command: self.command,
            key: call.key,
        };
        let mut pending = None;
        let work = async {
            let is_there = agent.until(|core| {
                (core.queue.find(call.key).is_some()
                    || block.info().status.has_ended()
                    || core.check_promptable(&block).is_ok())
                .then_some(())
            });
            let _ = tokio::time::timeout(ARRIVAL, is_there).await;
            let id = agent.push(&block, new)?;
            pending = (self.until != Follow::Queued).then(|| Pending(block.clone(), id));
            agent.commit(&call.server, &block, id).await?;
            Ok(Prompted { id: id.0, progress: agent.follow(id, self.until).await? })
        };
        if let Some(outcome) = call.within(self.timeout, work).await {
            return outcome;
        }
        let core = agent.core.lock();
        match pending.as_ref().and_then(|pending| core.queue.stage(pending.1)) {
            None | Some(Stage::Queued) => {
                let why = core
                    .hold(&block)
                    .map_or("others were ahead of it".into(), |hold| hold.to_string());
                fail!(Timeout, "timed out, and the prompt is withdrawn unsent: {why}")
            }
            Some(_) => fail!(
                Timeout,
                "timed out after the prompt was typed; `troupe wait {} --state idle` waits for its turn",
                block.id
            ),
        }
    }
}

impl Handler for ListQueue {
    async fn handle(self, call: &Call) -> Result<agent::Queue> {
        let block = call.server.blocks.find(&self.block)?;
        let core = block.agent.core.lock();
        let prompts = core.queue.list();
        Ok(agent::Queue { hold: core.hold(&block).filter(|_| !prompts.is_empty()), prompts })
    }
}

impl Handler for Cancel {
    async fn handle(self, call: &Call) -> Result<()> {
        let block = call.server.blocks.find(&self.block)?;
        {
            let queue = &mut block.agent.core.lock().queue;
            let waiting = queue.list().into_iter().map(|prompt| prompt.id);
            let ids: Vec<_> =
                waiting.filter(|&id| self.id.is_none_or(|wanted| wanted == id)).collect();
            if let (Some(id), [], None) = (self.id, &ids[..], call.waited) {
                fail!(
                    NotFound,
                    "no prompt {id} is waiting; `troupe queue {}` lists those that are",
                    block.id
                );
            }
            for id in ids {
                queue.advance(
                    PromptId(id),
                    Stage::Failed(not_sent("it was cancelled")),
                    Timestamp::now(),
                );
            }
        }
        block.agent.publish(&call.server, &block).await
    }
}

impl Handler for LastReply {
    async fn handle(self, call: &Call) -> Result<troupe_proto::block::Output> {
        let block = call.server.blocks.find(&self.block)?;
        match block.agent.last_reply() {
            Some(text) => Ok(troupe_proto::block::Output { text }),
            None if block.info().agent.is_none() => Err(no_agent(&block)),
            None => fail!(
                NotFound,
                "no reply of {0} is known; `troupe read {0}` shows its screen",
                block.id
            ),
        }
    }
}

impl Handler for Explain {
    async fn handle(self, call: &Call) -> Result<Explanation> {
        let (block, now) = (call.server.blocks.find(&self.block)?, Timestamp::now());
        let mut core = block.agent.core.lock();
        core.look(&block, now);
        block.agent.wake();
        let live = core.known.live.as_ref();
        let (decided_by, evidence) = live.map(|live| live.tracker.explain(now)).unwrap_or_default();
        Ok(Explanation {
            agent: core.info(&block.info(), now).ok_or_else(|| no_agent(&block))?,
            decided_by,
            evidence,
            hooks_heard: live.is_some_and(|live| live.tracker.heard),
            pid: live.and_then(|live| Some(live.process?.pid)),
            transcript: core.known.transcript().map(|(_, tail)| tail.path),
            hold: core.hold(&block),
        })
    }
}

impl Handler for agent::Hook {
    async fn handle(self, call: &Call) -> Result<HookAnswer> {
        let (block, hook) = (
            call.server.blocks.get(self.block)?,
            Hook { key: call.key, ..Hook::from(self.payload) },
        );
        let is_repeat = call.key.is_some()
            && std::mem::replace(&mut block.agent.core.lock().known.last_hook, call.key)
                == call.key;
        if !take_hook(call, &block, &hook, is_repeat) {
            return Ok(HookAnswer { context: None });
        }
        drop(block.agent.publish(&call.server, &block));
        block.agent.wake();
        Ok(HookAnswer { context: features::hook(&call.server, &block, &hook).await })
    }
}

/// For a further command of a hook, which may run ahead of the one that reports it: takes which
/// conversation it is from, and nothing else. False if it is not from the block's agent.
pub fn take_session(call: &Call, block: &Block, mut hook: Hook) -> bool {
    hook.event = HookEvent::Other;
    let is_own = take_hook(call, block, &hook, false);
    // Stored ahead of whatever the caller makes of it.
    drop(block.agent.publish(&call.server, block));
    is_own
}

/// False if the hook is not from the block's agent.
fn take_hook(call: &Call, block: &Block, hook: &Hook, is_repeat: bool) -> bool {
    let (mut core, now) = (block.agent.core.lock(), Timestamp::now());
    core.look(block, now);

    let Some(live) = core.known.live.as_mut() else { return false };
    let is_other_session = hook.session != live.tracker.session;
    if is_other_session
        && call.peer.pid.is_some_and(|pid| recognise::is_under_batch_run(pid, live.process))
    {
        return false;
    }
    if let Some(path) = hook.transcript.clone().filter(|_| hook.subagent.is_none()) {
        live.continues |= hook.event == HookEvent::SessionStart(Beginning::Resume);
        live.set_transcript(path);
    }
    if !is_repeat {
        live.tracker.hook(hook, now);
    }
    core.note_resume(&block.info());
    true
}

impl Handler for PrepareLaunch {
    async fn handle(self, call: &Call) -> Result<Option<agent::Launch>> {
        Ok(call.block().and_then(|block| launch::prepare_typed(&call.server, &block, self.what)))
    }
}
