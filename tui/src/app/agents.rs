//! The agents that need their user: counting them, going to them and telling of them.

use ratatui::text::Span;
use troupe_proto::agent::{AgentInfo, AgentState};
use troupe_proto::config::Action;
use troupe_proto::units::Timestamp;
use troupe_proto::{BlockId, BlockInfo};

use super::{App, Tone};
use crate::ui::block;

/// One that is done, with another prompt on its way, has not finished.
fn need(block: &BlockInfo) -> Option<&AgentInfo> {
    let goes_on = |agent: &AgentInfo| agent.state == AgentState::Done && agent.queued > 0;
    block.agent.as_ref().filter(|agent| agent.state.needs_user() && !goes_on(agent))
}

impl App {
    /// Those at a dialog first, and otherwise as in the sidebar.
    fn needy(&self) -> Vec<(BlockId, AgentState)> {
        let state = |id| Some((id, need(self.server.blocks.get(&id)?)?.state));
        let mut needy: Vec<_> = self.server.layout.blocks().into_iter().filter_map(state).collect();
        needy.sort_by_key(|(_, state)| *state != AgentState::Blocked);
        needy
    }

    pub(super) fn next_needy(&self, focus: BlockId) -> Option<BlockId> {
        let needy = self.needy();
        let after = needy.iter().position(|(id, _)| *id == focus).map_or(0, |at| at + 1);
        needy.get(after).or(needy.first()).map(|(id, _)| *id)
    }

    pub(super) fn needy_note(&self) -> Option<Span<'static>> {
        let needy = self.needy();
        let color = match needy.first()? {
            (_, AgentState::Blocked) => self.theme.warning,
            _ => self.theme.good,
        };
        let verb = if needy.len() == 1 { "needs" } else { "need" };
        let keys = self.keymap.hint(Action::NextAgent).map(|keys| format!("· {keys} "));
        let text = format!(" {} {verb} you {}", needy.len(), keys.unwrap_or_default());
        Some(Span::styled(text, self.theme.pill(color)))
    }

    /// Tells of an agent, out of sight, that has just come to need its user.
    pub(super) fn announce_agent(&mut self, now: &BlockInfo) {
        let (Some(before), Some(agent)) = (self.server.blocks.get(&now.id), need(now)) else {
            return;
        };
        let showing = self.server.showing.as_ref().filter(|showing| showing.active);
        let is_watched =
            showing.is_some_and(|showing| showing.panes.iter().any(|(id, _)| *id == now.id));
        if is_watched || need(before).is_some_and(|before| before.state == agent.state) {
            return;
        }
        let (tone, what) = match agent.state {
            AgentState::Blocked => (Tone::Alert, "needs you"),
            AgentState::Error => (Tone::Error, "failed"),
            _ => (Tone::Plain, "finished"),
        };
        let text = agent.reason.as_ref().map_or(what.into(), |reason| format!("{what}: {reason}"));
        let from = block::full_name(now);
        self.notify(&from, &text);
        self.say_from(Timestamp::now(), tone, format!("{from} {text}"));
    }
}
