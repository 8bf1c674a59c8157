//! What a tracker shows: the agent's state, and why.

use troupe_proto::agent::{AgentInfo, AgentState, Hold, Source, Subagent};
use troupe_proto::units::Timestamp;

use super::evidence::Phase;
use super::{LINGER, Report, STARTUP, Tracker, brief};

impl Tracker {
    /// Why the agent cannot take a prompt now, going by its state alone.
    pub fn hold(&self, now: Timestamp) -> Option<Hold> {
        match self.verdict(now) {
            Some((Phase::Blocked(_), _)) => Some(Hold::Dialog),
            Some((Phase::Resting, _))
                if self.turns.open.is_none()
                    && self.turns.awaited.is_none()
                    && !self.first_prompt_due =>
            {
                None
            }
            Some(_) => Some(Hold::Busy),
            None => Some(Hold::NoInputBox),
        }
    }

    pub(super) fn subagents(&self) -> &[Subagent] {
        match &self.evidence.report {
            Some(report) if self.subagents.is_empty() => &report.children,
            _ => &self.subagents,
        }
    }

    fn state(&self, now: Timestamp) -> (AgentState, Option<String>) {
        let report = self.evidence.report.as_ref();
        let reported = |state| report.filter(|report| report.state == state);
        let message = |report: &Report| report.message.as_deref().map(brief);
        match self.verdict(now).map(|(phase, _)| phase) {
            None if !self.was_ready && now.since(self.began) < STARTUP => {
                (AgentState::Starting, None)
            }
            None => (AgentState::Unknown, None),
            Some(Phase::Blocked(reason)) => (AgentState::Blocked, reason.as_deref().map(brief)),
            Some(Phase::Working) => {
                (AgentState::Working, reported(AgentState::Working).and_then(message))
            }
            Some(Phase::Resting) if self.first_prompt_due => (AgentState::Starting, None),
            Some(Phase::Resting) => {
                let is_final = self.is_at_rest()
                    && reported(AgentState::Idle).or(reported(AgentState::Error)).is_some();
                let lingers =
                    self.rest(now).is_some_and(|rest| rest < LINGER || !self.is_at_rest());
                let unseen = reported(AgentState::Done)
                    .filter(|report| Some(report.serial) != self.seen_report);
                match (&self.result, reported(AgentState::Error)) {
                    _ if lingers && !is_final => (AgentState::Working, None),
                    (_, Some(report)) if report.message.is_some() => {
                        (AgentState::Error, message(report))
                    }
                    (Some((AgentState::Error, why)), _) => (AgentState::Error, why.clone()),
                    (_, Some(_)) => (AgentState::Error, None),
                    _ if unseen.is_some() => (AgentState::Done, unseen.and_then(message)),
                    (Some(done), _) if reported(AgentState::Idle).is_none() => done.clone(),
                    _ => (AgentState::Idle, None),
                }
            }
        }
    }

    pub fn info(&self, now: Timestamp) -> AgentInfo {
        let (state, reason) = self.state(now);
        let subagents = self.subagents().to_vec();
        let outlasting = if self.turns.open.is_none() { subagents.len() as u32 } else { 0 };
        AgentInfo {
            kind: self.kind,
            state,
            reason,
            session_id: self.session.as_deref().map(brief),
            context_tokens: self.tokens,
            background: self.evidence.sight.background.max(self.background_by_hook).max(outlasting),
            subagents,
            queued: 0,
        }
    }

    pub fn explain(&self, now: Timestamp) -> (Option<Source>, Vec<troupe_proto::agent::Evidence>) {
        (self.verdict(now).map(|(_, source)| source), self.evidence.describe())
    }
}
