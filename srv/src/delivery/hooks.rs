//! Carries memory through hook commands: on SessionStart, and as a repair on the next prompt or
//! tool result.

use std::sync::Arc;
use std::time::Duration;

use troupe_proto::Result;
use troupe_proto::memory::{Acknowledge, FetchPart, Part};

use super::actor::{Carrier, fetch, on_ledger};
use super::note_conversation;
use super::state::Ask;
use crate::agents::{self, ContextHooks, Hook, HookEvent};
use crate::blocks::Block;
use crate::listener::{Call, Handler};
use crate::memory::PARTS;
use crate::server::Server;

const CARRYING_EVENTS: [&str; 3] = ["SessionStart", "UserPromptSubmit", "PostToolUse"];
/// How long a transcript may lag behind the compaction that it is about to show.
const BOUNDARY_LAG: Duration = Duration::from_millis(400);

/// The words after `troupe` of each command that carries memory on `event`.
pub fn commands(event: &str, hooks: ContextHooks) -> impl Iterator<Item = String> {
    let parts = if hooks.is_capped { PARTS } else { 1 };
    let carries = CARRYING_EVENTS.contains(&event);
    (1..=parts).filter(move |_| carries).map(|part| format!("hook --part {part}"))
}

impl Handler for FetchPart {
    async fn handle(self, call: &Call) -> Result<Option<Part>> {
        let (server, block, hook) =
            (&call.server, call.server.blocks.get(self.block)?, Hook::from(self.payload));
        let carrier = match hook.event {
            // A subagent's context is not the agent's.
            _ if hook.subagent.is_some() || !(1..=PARTS).contains(&self.part) => None,
            HookEvent::SessionStart(beginning) => beginning.reason().map(Carrier::SessionStart),
            HookEvent::Prompt(_) | HookEvent::AfterTool => Some(Carrier::Repair),
            _ => None,
        };
        let Some(carrier) = carrier.filter(|_| agents::take_session(call, &block, hook)) else {
            return Ok(None);
        };
        note_conversation(server, &block).await;
        if carrier == Carrier::Repair {
            let _ = tokio::time::timeout(BOUNDARY_LAG, await_boundary(server, &block)).await;
        }
        Ok(fetch(server, &block, carrier, Ask { part: self.part, key: call.key }).await)
    }
}

/// Returns once a compaction whose SessionStart was not heard has shown in the transcript.
async fn await_boundary(server: &Server, block: &Arc<Block>) {
    while on_ledger(server, block, |ledger, _| ledger.compacting && !ledger.has_compacted()).await
        == Some(true)
    {
        block.agent.catch_up().await;
    }
}

impl Handler for Acknowledge {
    async fn handle(self, call: &Call) -> Result<()> {
        let block = call.server.blocks.get(self.block)?;
        on_ledger(&call.server, &block, move |ledger, _| {
            ledger.acknowledge(self.revision, self.part)
        })
        .await;
        Ok(())
    }
}
