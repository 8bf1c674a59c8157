//! The agents that need their user: counting them, going to them and telling of them.

use ratatui::text::Span;
use troupe_proto::agent::{AgentInfo, AgentState};
use troupe_proto::config::Action;
use troupe_proto::units::Timestamp;
use troupe_proto::{BlockId, BlockInfo};

use super::{App, Tone};
use crate::server::Server;
use crate::ui::block;

/// One that is done, with another prompt on its way, has not finished.
fn need(block: &BlockInfo) -> Option<&AgentInfo> {
    let goes_on = |agent: &AgentInfo| agent.state == AgentState::Done && agent.queued > 0;
    block.agent.as_ref().filter(|agent| agent.state.needs_user() && !goes_on(agent))
}

impl App {
    /// Each with its machine. Those at a dialog first, and otherwise as in the sidebar.
    fn needy(&self) -> Vec<((usize, BlockId), AgentState)> {
        let mut needy = Vec::new();
        for server in Server::in_order(&self.server, &self.others) {
            let state = |id| Some(((server.order, id), need(server.blocks.get(&id)?)?.state));
            let within_reach = server.link.trouble().is_none();
            needy.extend(
                server.layout.blocks().into_iter().filter(|_| within_reach).filter_map(state),
            );
        }
        needy.sort_by_key(|(_, state)| *state != AgentState::Blocked);
        needy
    }

    pub(super) fn next_needy(&mut self) {
        let (needy, here) =
            (self.needy(), self.server.nav.focus().map(|id| (self.server.order, id)));
        let after = needy.iter().position(|(at, _)| Some(*at) == here).map_or(0, |at| at + 1);
        match needy.get(after).or(needy.first()) {
            Some(&((order, block), _)) if order == self.server.order => self.visit(block),
            Some(&((order, block), _)) => self.turn_to(order, Some(block)),
            None => {}
        }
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

    /// Takes in changed blocks, of another machine or else of the one shown, and tells of each agent
    /// out of sight that has just come to need its user.
    pub(super) fn update_blocks(
        &mut self,
        other: Option<usize>,
        changed: Vec<BlockInfo>,
        removed: &[BlockId],
    ) {
        let server = other.map_or(&mut self.server, |nth| &mut self.others[nth]);
        let place = other.map(|_| format!(" on {}", server.name())).unwrap_or_default();
        let news: Vec<_> = changed
            .iter()
            .filter_map(|info| Some((block::full_name(info) + &place, news(server, info)?)))
            .collect();
        server.update(changed, removed);
        for (from, (tone, text)) in news {
            self.notify(&from, &text);
            self.say_from(Timestamp::now(), tone, format!("{from} {text}"));
        }
    }
}

fn news(server: &Server, now: &BlockInfo) -> Option<(Tone, String)> {
    let (before, agent) = (server.blocks.get(&now.id)?, need(now)?);
    let showing = server.showing.as_ref().filter(|showing| showing.active);
    let is_watched =
        showing.is_some_and(|showing| showing.panes.iter().any(|(id, _)| *id == now.id));
    if is_watched || need(before).is_some_and(|before| before.state == agent.state) {
        return None;
    }
    let (tone, what) = match agent.state {
        AgentState::Blocked => (Tone::Alert, "needs you"),
        AgentState::Error => (Tone::Error, "failed"),
        _ => (Tone::Plain, "finished"),
    };
    Some((tone, agent.reason.as_ref().map_or(what.into(), |reason| format!("{what}: {reason}"))))
}
