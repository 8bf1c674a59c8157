//! Where other features plug in to agents.

use std::sync::Arc;

use super::adapters::{ContextHooks, Extras};
use super::{Happening, Hook, NewPrompt};
use crate::blocks::Block;
use crate::delivery;
use crate::registry::courier;
use crate::server::Server;

/// What each launch of an agent gets.
pub fn extras(server: &Server) -> Extras {
    let agents = &server.settings.get().agents;
    let mcp = || vec![server.keeper.exe().display().to_string(), "mcp".into()];
    Extras { hooks: agents.hooks.then_some(hook_commands), mcp: agents.mcp.then(mcp) }
}

/// The words after `troupe` of each command that runs on `event`.
fn hook_commands(event: &str, context: ContextHooks) -> Vec<String> {
    ["hook".into()].into_iter().chain(delivery::hook_commands(event, context)).collect()
}

/// Sees each hook of the block's own agent, after the tracker has. What it returns goes to the
/// model, for the events that can carry context. The agent waits for this.
pub async fn hook(server: &Arc<Server>, block: &Arc<Block>, hook: &Hook) -> Option<String> {
    delivery::hooked(server, block, hook).await;
    courier::hook(server, block, hook).await
}

/// The next happening waits for this, and nothing else does.
pub async fn happened(server: &Arc<Server>, block: &Arc<Block>, happening: &Happening) {
    delivery::happened(server, block, happening).await;
    courier::happened(server, block, happening).await;
    crate::ambient::happened(server, block, happening);
}

/// Called when a prompt is next and the way is clear. It stays in the queue until this returns.
pub async fn before_prompt(server: &Arc<Server>, block: &Arc<Block>, is_command: bool) {
    delivery::before_prompt(server, block, is_command).await;
}

/// Called when a prompt is about to be typed. What it returns goes in front, in the same message.
pub async fn preface(server: &Arc<Server>, block: &Arc<Block>, new: &NewPrompt) -> Option<String> {
    // Mail is asked even for a command, or it would take that for its last wake-up going in.
    let mail = courier::preface(server, block, new.origin).await;
    let memory = if new.command { None } else { delivery::preface(server, block).await };
    memory.into_iter().chain(mail).reduce(|memory, mail| format!("{memory}\n\n{mail}"))
}

/// Called when a prompt that was given its preface goes back to the queue, with nothing typed.
pub async fn put_back(server: &Arc<Server>, block: &Arc<Block>) {
    delivery::put_back(server, block).await;
}
