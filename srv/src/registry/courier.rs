//! Takes mail to an agent that is not asking: with its hooks, or by waking it.
//!
//! A wake-up waits in the block's prompt queue with no mail in it. The mail is put in front as it
//! is typed, so it is what is unread, and what the policy lets out, at that moment.

use std::sync::Arc;
use std::time::Duration;

use troupe_proto::agent::Origin;

use super::books::{CLOSING, Due, MAX_WAKE_UPS, OPENING};
use super::{RegistryMsg, consult};
use crate::agents::{Happening, Hook, HookEvent, NewPrompt};
use crate::blocks::Block;
use crate::server::Server;

/// A prompt that goes in this soon after a keystroke is a person's.
const TYPED: Duration = Duration::from_secs(10);

/// What to add to the answer to a hook.
pub async fn hook(server: &Server, block: &Block, hook: &Hook) -> Option<String> {
    let id = block.id;
    match (&hook.event, hook.subagent.as_deref().map(role_of)) {
        (HookEvent::BeforeTool { name, .. }, Some(role)) if name.starts_with("mcp__troupe__") => {
            let call = hook.tool_call.clone()?;
            let note =
                move |registry: &mut super::Registry| registry.world.subagent_calls(id, call, role);
            server.actors.registry.send(RegistryMsg::Work(Box::new(note)));
            None
        }
        (HookEvent::SubagentStop, Some(role)) => {
            consult(server, None, move |books| books.agent_went(id, Some(&role))).await.ok()?;
            None
        }
        (event @ (HookEvent::Prompt(_) | HookEvent::AfterTool), None) => {
            let is_wake_up = matches!(event, HookEvent::Prompt(text) if text.contains(OPENING));
            let tell = move |books: &mut super::Books| {
                if is_wake_up {
                    books.woken(id)?;
                }
                books.tell(id)
            };
            consult(server, hook.key, tell).await.ok()?
        }
        _ => None,
    }
}

fn role_of(subagent: &str) -> String {
    format!("subagent-{}", troupe_proto::text::clip(subagent, 40))
}

pub async fn happened(server: &Server, block: &Block, happening: &Happening) {
    let id = block.id;
    // A failure of the store is reported by the store.
    let _ = match happening {
        Happening::Recognised => consult(server, None, move |books| books.agent_came(id)).await,
        Happening::Left => consult(server, None, move |books| books.agent_went(id, None)).await,
        Happening::Submitted(_) => consult(server, None, move |books| books.woken(id)).await,
        Happening::Prompted { origin: Origin::User, .. }
            if block.console.last_input().is_some_and(|at| at.elapsed() < TYPED) =>
        {
            return human_spoke(server, block).await;
        }
        Happening::State(_) | Happening::TurnEnded { .. } => return ring(server, block).await,
        _ => return,
    };
}

/// Lets agents wake the block again.
pub async fn human_spoke(server: &Server, block: &Block) {
    let id = block.id;
    let _ = consult(server, None, move |books| books.human_spoke(id)).await;
}

/// The mail to type in front of a prompt.
pub async fn preface(server: &Server, block: &Block, origin: Origin) -> Option<String> {
    let id = block.id;
    consult(server, None, move |books| books.offer(id, origin == Origin::Mail)).await.ok()?
}

/// Queues a wake-up if one is due, and withdraws one that no longer is.
async fn ring(server: &Server, block: &Block) {
    let id = block.id;
    let Ok(due) = consult(server, None, move |books| books.wake_up(id)).await else { return };
    let rung = block.agent.unsent(Origin::Mail);
    let rests = block.info().agent.is_some_and(|agent| agent.state.is_resting());
    match due {
        Due::Yes if rung.is_empty() && rests => {
            let prompt = NewPrompt::carrier(Origin::Mail, CLOSING);
            // If the agent cannot take prompts, the mail waits for it to ask.
            let _ = block.agent.enqueue(server, block, prompt).await;
        }
        Due::Yes => {}
        Due::No => rung.into_iter().for_each(|prompt| _ = block.agent.withdraw(prompt)),
        Due::NoMore => server.events.notice(
            Some(id),
            format_args!(
                "agents have woken {} {MAX_WAKE_UPS} times in a row, so its mail now waits; prompt it to go on",
                block.info().label()
            ),
        ),
    }
}

/// Sees to a block whose mail has changed.
pub(super) fn mail_changed(server: &Arc<Server>, block: Arc<Block>) {
    if block.info().agent.is_some() {
        let server = server.clone();
        tokio::spawn(async move { ring(&server, &block).await });
    }
}
