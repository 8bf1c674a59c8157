//! Leads and their helpers: an agent may start only so many blocks, and end only its own.

use troupe_proto::presence::Party;
use troupe_proto::{Result, fail};

use super::consult;
use super::surroundings::{caller, descends_from_agent, detached_from};
use crate::agents::Details;
use crate::blocks::{Block, Directory};
use crate::listener::Call;

/// The agent that is calling. `None` for a person or a script.
pub async fn calling_agent(call: &Call) -> Result<Option<Party>> {
    let caller = caller(call).await;
    match caller.block {
        Some(id) => {
            // A person who has put the agent in the background is at the shell, not under it.
            let is_above = |agent: Details| caller.line.iter().any(|it| it.pid == agent.pid);
            let runs_agent = call.server.blocks.get(id).is_ok_and(|block| {
                block.info().agent.is_some() && block.agent.details().is_none_or(is_above)
            });
            let is_its_job = || match call.block() {
                Some(_) => caller.line.first().is_some_and(descends_from_agent),
                None => detached_from(&call.server, &caller.line).is_some(),
            };
            Ok((runs_agent || caller.is_mcp || is_its_job()).then_some(Party::Block(id)))
        }
        None if caller.is_mcp => {
            consult(&call.server, None, move |books| books.own_party(&caller)).await.map(Some)
        }
        None => Ok(None),
    }
}

/// Refuses an agent that would end a block that it did not start.
pub async fn may_end(call: &Call, block: &Block) -> Result<()> {
    match calling_agent(call).await? {
        Some(agent) if block.info().lead != Some(agent) => {
            fail!(Refused, "{agent} did not start {}, so it may not end it; ask the user", block.id)
        }
        _ => Ok(()),
    }
}

/// Refuses one more helper for a team that has `limit`. Helpers of helpers count for the first lead.
pub fn has_room(blocks: &Directory, lead: Party, limit: usize) -> Result<()> {
    let lead_of = |party: &Party| match party {
        Party::Block(id) => blocks.get(*id).ok()?.record(|record| record.spec.lead),
        _ => None,
    };
    // A lead is older than its helper, so the chain ends.
    let top = |party| std::iter::successors(Some(party), lead_of).last();
    let (all, team) = (blocks.all(), top(lead));
    let leads = all.iter().filter_map(|block| lead_of(&Party::Block(block.id)));
    if leads.filter(|&other| top(other) == team).count() >= limit {
        fail!(
            Refused,
            "this team has started {limit} blocks already; remove some, or ask the user to raise limits.helpers in config.toml"
        );
    }
    Ok(())
}
