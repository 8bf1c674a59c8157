//! Where other features plug in to agents.

use std::sync::Arc;

use troupe_proto::agent::Origin;

use super::adapters::Extras;
use super::{Happening, Hook};
use crate::blocks::Block;
use crate::server::Server;

/// What each launch of an agent gets.
pub fn extras(server: &Server) -> Extras {
    Extras { hooks: server.settings.get().agents.hooks.then_some(hook_commands), mcp: None }
}

/// The words after `troupe` of each command that runs on `event`.
fn hook_commands(_event: &str) -> Vec<String> {
    vec!["hook".into()]
}

/// Sees each hook of the block's own agent, after the tracker has. What it returns goes to the
/// model, for the events that can carry context. The agent waits for this.
pub async fn hook(_server: &Arc<Server>, _block: &Arc<Block>, _hook: &Hook) -> Option<String> {
    None
}

/// The next happening waits for this, and nothing else does.
pub async fn happened(_server: &Arc<Server>, _block: &Arc<Block>, _happening: &Happening) {}

/// Called when a prompt is about to be typed. What it returns goes in front, in the same message.
pub async fn preface(
    _server: &Arc<Server>,
    _block: &Arc<Block>,
    _origin: Origin,
) -> Option<String> {
    None
}
