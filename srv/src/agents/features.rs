//! Where other features plug in to agents.

use std::sync::Arc;

use troupe_proto::agent::Origin;

use super::adapters::Extras;
use super::{Happening, Hook};
use crate::blocks::Block;
use crate::registry::courier;
use crate::server::Server;

/// What each launch of an agent gets.
pub fn extras(server: &Server) -> Extras {
    let agents = &server.settings.get().agents;
    let mcp = || vec![server.keeper.exe().display().to_string(), "mcp".into()];
    Extras { hooks: agents.hooks.then_some(hook_commands), mcp: agents.mcp.then(mcp) }
}

/// The words after `troupe` of each command that runs on `event`.
fn hook_commands(_event: &str) -> Vec<String> {
    vec!["hook".into()]
}

/// Sees each hook of the block's own agent, after the tracker has. What it returns goes to the
/// model, for the events that can carry context. The agent waits for this.
pub async fn hook(server: &Arc<Server>, block: &Arc<Block>, hook: &Hook) -> Option<String> {
    courier::hook(server, block, hook).await
}

/// The next happening waits for this, and nothing else does.
pub async fn happened(server: &Arc<Server>, block: &Arc<Block>, happening: &Happening) {
    courier::happened(server, block, happening).await;
    crate::ambient::happened(server, block, happening);
}

/// Called when a prompt is about to be typed. What it returns goes in front, in the same message.
pub async fn preface(server: &Arc<Server>, block: &Arc<Block>, origin: Origin) -> Option<String> {
    courier::preface(server, block, origin).await
}
