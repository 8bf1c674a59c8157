//! Puts an agent's memory back, once, whenever its context is reset.
//!
//! `state/` decides who delivers each event, and `actor.rs` stores that before anyone acts on it.
//! `hooks.rs` carries text through hook commands (the routes `hook` and `repair`), and `typed.rs`
//! through the keyboard. This file tells the state what agents do.

mod actor;
mod hooks;
mod records;
mod state;
mod typed;

use std::sync::Arc;
use std::time::Duration;

use troupe_proto::agent::AgentState;
use troupe_proto::event::What;
use troupe_proto::memory::{Deliver, Notice, Reason};
use troupe_proto::{BlockId, Result, fail};

pub use self::actor::{Delivery, DeliveryMsg};
use self::actor::{on_ledger, with_state};
pub use self::hooks::commands as hook_commands;
use self::state::{Conversation, Suspect};
pub use self::typed::{before_prompt, preface, put_back};
use crate::agents::{Beginning, Happening, Hook, HookEvent, Standing};
use crate::blocks::Block;
use crate::listener::{Call, Handler};
use crate::memory;
use crate::server::Server;

/// A boundary is read a moment after the compaction that ended the agent's work.
const JUST_NOW: Duration = Duration::from_secs(1);
/// How long `memory deliver` waits for an idle agent to take its memory.
const REQUEST_WAIT: Duration = Duration::from_secs(10);

/// What tells one delivery from every other, also in a transcript that blocks share.
fn stamp(block: BlockId, revision: u64) -> String {
    format!("block=\"{block}\" revision=\"{revision}\"")
}

pub async fn happened(server: &Arc<Server>, block: &Arc<Block>, happening: &Happening) {
    match happening {
        // A conversation's id is often learnt only after it began.
        Happening::Began(_) | Happening::State(AgentState::Idle | AgentState::Done) => {
            note_conversation(server, block).await;
        }
        Happening::Compacted { boundary } => {
            let (reader, id, suspects) = (block.id, boundary.clone(), suspects(server, block));
            with_state(server, move |state, now| {
                state.record_boundary(reader, &id, &suspects, now)
            })
            .await;
        }
        Happening::Submitted(_) => typed::confirm(server, block, None).await,
        Happening::Prompted { text, .. } => typed::confirm(server, block, Some(text)).await,
        _ => {}
    }
}

/// Sees each hook of a block's own agent.
pub async fn hooked(server: &Server, block: &Block, hook: &Hook) {
    match hook.event {
        _ if hook.subagent.is_some() => None,
        HookEvent::BeforeCompaction => {
            on_ledger(server, block, |ledger, _| ledger.note_compacting()).await
        }
        // If a compaction was announced and has left no boundary by now, it was cancelled.
        HookEvent::Stop { .. } => {
            on_ledger(server, block, |ledger, _| ledger.compacting = false).await
        }
        _ => None,
    };
}

/// Brings the block's ledger up to date with the conversation that its agent is in.
async fn note_conversation(server: &Server, block: &Arc<Block>) {
    let of = block.clone();
    // Read inside the actor, so that an older view never follows a newer one.
    on_ledger(server, block, move |ledger, _| {
        let Some(Standing { start, session, .. }) = of.agent.standing() else { return };
        ledger.note_conversation(Conversation {
            reason: start.beginning.reason(),
            replaces_lost: start.beginning == Beginning::FailedResume,
            noticed: start.noticed,
            dated: start.witnessed,
            session,
        });
    })
    .await;
}

impl Beginning {
    fn reason(self) -> Option<Reason> {
        match self {
            Beginning::Startup | Beginning::FailedResume => Some(Reason::Startup),
            Beginning::Clear => Some(Reason::Clear),
            Beginning::Compact => Some(Reason::Compact),
            Beginning::Resume => None,
        }
    }
}

/// The live blocks on the reader's transcript. The reader is one even if its agent has just left.
fn suspects(server: &Server, reader: &Block) -> Vec<Suspect> {
    let transcript = |block: &Block| block.agent.standing()?.transcript;
    let read = transcript(reader);
    let shares =
        |block: &Arc<Block>| block.id == reader.id || (read.is_some() && transcript(block) == read);
    let suspect = |block: Arc<Block>| Suspect {
        block: block.id,
        was_working: block.agent.has_worked(&block, JUST_NOW),
    };
    server.blocks.all().into_iter().filter(shares).map(suspect).collect()
}

impl Handler for Deliver {
    async fn handle(self, call: &Call) -> Result<Option<Notice>> {
        let (server, block, key) = (&call.server, call.server.blocks.find(&self.block)?, call.key);
        if block.agent.standing().is_none() {
            fail!(
                Refused,
                "no Claude Code, Codex or Gemini CLI is running in {}; `troupe ls` shows the agents",
                block.id
            );
        } else if memory::items(server, &block).await?.is_empty() {
            fail!(NotFound, "no note applies to {}; `troupe memory add` stores one", block.id);
        }
        let mut events = server.events.follow(None);
        note_conversation(server, &block).await;
        on_ledger(server, &block, move |ledger, _| ledger.note_request(key)).await;
        let delivered = async {
            loop {
                let event = events.next().await;
                if let (What::MemoryDelivered { notice, .. }, true) =
                    (&event.what, event.block == Some(block.id))
                {
                    return notice.clone();
                }
            }
        };
        let wait = if typed::is_free(&block.info()) { REQUEST_WAIT } else { Duration::ZERO };
        Ok(tokio::time::timeout(wait, delivered).await.ok())
    }
}
