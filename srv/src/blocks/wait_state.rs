//! `block.wait` for a block's status or its agent's state.

use troupe_proto::agent::{AgentInfo, AgentState};
use troupe_proto::block::Status;
use troupe_proto::{BlockInfo, ErrorKind, Result, fail};

use super::Block;

pub struct StateWanted {
    statuses: Vec<Status>,
    states: Vec<AgentState>,
    no_background: bool,
}

impl StateWanted {
    pub fn parse(words: &[String], no_background: bool) -> Result<StateWanted> {
        let mut wanted = StateWanted { statuses: Vec::new(), states: Vec::new(), no_background };
        for word in words {
            // Any word parses as a state, so that a client can read a newer server's.
            let state = word.parse().ok().filter(|state: &AgentState| state.to_string() == *word);
            let status = word.parse::<Status>().ok();
            if state.is_none() && status.is_none() {
                fail!(
                    InvalidParams,
                    "no state {word:?}; an agent is starting, idle, working, blocked, done, error or unknown, and a block provisioned, starting, running, restarting, exited, stopped or failed"
                );
            }
            wanted.states.extend(state);
            wanted.statuses.extend(status);
        }
        Ok(wanted)
    }

    /// An agent between two queued prompts is not yet at rest.
    fn is_met_by(&self, agent: &AgentInfo) -> bool {
        let is_between = agent.queued > 0 && agent.state.satisfies(AgentState::Idle);
        let is_held = is_between || (self.no_background && agent.background > 0);
        !is_held && self.states.iter().any(|&wanted| agent.state.satisfies(wanted))
    }

    /// Fails once the block is given up on, or only an agent could meet it and the agent has gone.
    pub async fn wait(&self, block: &Block) -> Result<()> {
        let mut had_agent = false;
        let settle = |info: &BlockInfo| {
            if self.statuses.contains(&info.status)
                || info.agent.as_ref().is_some_and(|agent| self.is_met_by(agent))
            {
                return Some(Ok(()));
            }
            if info.status == Status::Failed {
                let (id, why) = (info.id, info.reason.as_deref().unwrap_or("it was given up on"));
                let failed = format_args!("{id} has failed: {why}; see `troupe read {id}`");
                return Some(Err(ErrorKind::NotRunning.with(failed)));
            }
            had_agent |= info.agent.is_some();
            let is_gone = info.agent.is_none() && (info.status.has_ended() || had_agent);
            let gone = || {
                ErrorKind::NotRunning
                    .with(format_args!("{0} has no agent any more; see `troupe read {0}`", info.id))
            };
            (is_gone && self.statuses.is_empty()).then(|| Err(gone()))
        };
        block.wait_for(settle).await?
    }
}
