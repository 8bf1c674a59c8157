//! When a turn begins and ends, and with what outcome.

use std::time::Duration;

use troupe_proto::agent::{AgentKind, AgentState, Outcome, Source};
use troupe_proto::units::Timestamp;

use super::evidence::Phase;
use super::{LINGER, STARTUP, Tracker, Way, brief};
use crate::agents::Happening;

/// How long a transcript may lag.
const RECORD_DELAY: Duration = Duration::from_secs(3);
/// How long a CLI may show its input box before it starts on the prompt that it was launched with.
const FIRST_PROMPT_DELAY: Duration = Duration::from_secs(10);

impl Tracker {
    pub(super) fn verdict(&self, now: Timestamp) -> Option<(Phase, Source)> {
        let prompted = self.turns.open.as_ref().is_some_and(|turn| turn.named);
        self.evidence.verdict(!self.subagents().is_empty(), prompted, now)
    }

    /// Whether the open turn has come to rest, as opposed to not yet having shown.
    pub(super) fn is_at_rest(&self) -> bool {
        self.resting_since.is_some() && self.turns.open.as_ref().is_none_or(|turn| turn.stirred)
    }

    /// Opens and closes turns as the evidence and the time require.
    pub fn settle(&mut self, now: Timestamp) {
        let phase = self.verdict(now).map(|(phase, _)| phase);
        if phase != Some(Phase::Resting) {
            self.resting_since = None;
            if phase == Some(Phase::Working)
                && self.turns.open.is_none()
                // A CLI that is starting can look busy.
                && !self.first_prompt_due
                && (self.was_ready || self.kind == AgentKind::Other)
            {
                self.turns.begin(now);
            }
        } else {
            self.was_ready = true;
            self.resting_since.get_or_insert(now);
        }
        let is_late = self.resting_since.is_some_and(|since| now.since(since) > FIRST_PROMPT_DELAY);
        let has_result = self
            .evidence
            .report
            .as_ref()
            .is_some_and(|report| matches!(report.state, AgentState::Done | AgentState::Error));
        self.first_prompt_due &= self.turns.open.is_none() && !has_result && !is_late;
        let stirring = self.evidence.is_stirring() || matches!(phase, Some(Phase::Blocked(_)));
        self.turns.open.iter_mut().for_each(|turn| turn.stirred |= stirring);
        if self.rest(now).is_some_and(|rest| rest >= self.patience()) {
            self.close_turn();
        }
        if self.turns.open.is_some() {
            self.result = None;
        }
    }

    /// For how long the open turn has been at rest.
    pub(super) fn rest(&self, now: Timestamp) -> Option<Duration> {
        Some(now.since(self.resting_since?.max(self.turns.open.as_ref()?.began)))
    }

    /// For how long the open turn must be at rest to be over.
    fn patience(&self) -> Duration {
        let Some(turn) = &self.turns.open else { return Duration::ZERO };
        let reported = self.evidence.report.as_ref().map(|report| report.state);
        match turn.end {
            _ if self.kind == AgentKind::Other && turn.stirred => Duration::ZERO,
            Some(_) if turn.stirred => Duration::ZERO,
            // The program's output may be behind its hooks, and would then look like another turn.
            Some(_) => LINGER / 2,
            None if turn.stirred
                && (reported == Some(AgentState::Idle) || (self.heard && !turn.named)) =>
            {
                LINGER
            }
            None => RECORD_DELAY,
        }
    }

    fn close_turn(&mut self) {
        let report =
            self.evidence.report.as_ref().map(|report| (report.state, report.message.clone()));
        let has_prompt = self.turns.open.as_ref().is_some_and(|turn| turn.named);
        self.turns.close(match report {
            Some((AgentState::Error, message)) => Outcome::Failed(message.unwrap_or_default()),
            Some((AgentState::Done, Some(message))) if self.kind == AgentKind::Other => {
                Outcome::Replied(message)
            }
            // A turn that ends well is reported as done, or by a hook.
            Some((AgentState::Idle, _)) if has_prompt => Outcome::Interrupted,
            None if has_prompt && self.heard => Outcome::Interrupted,
            _ => Outcome::Ended,
        });
        self.evidence.end_turn();
        self.ordered.clear();
        if let Some(Happening::TurnEnded { outcome, .. }) = self.turns.news.last().cloned() {
            if outcome == Outcome::Interrupted && self.background_by_hook == 0 {
                self.subagents.clear();
            }
            self.note_outcome(&outcome);
        }
    }

    pub(super) fn note_outcome(&mut self, outcome: &Outcome) {
        self.result = match outcome {
            Outcome::Failed(why) => Some((AgentState::Error, Some(brief(why)))),
            Outcome::Interrupted => None,
            Outcome::Ended if self.heard && self.evidence.report.is_some() => None,
            Outcome::Replied(_) | Outcome::Ended => Some((AgentState::Done, None)),
        };
        if let Outcome::Replied(reply) = outcome
            && !self.turns.is_for_memory
        {
            self.reply = Some(reply.clone());
        }
    }

    /// Whether time alone may change something, so that [`Tracker::settle`] is due again soon.
    pub fn is_unsettled(&self, now: Timestamp) -> bool {
        let is_starting = self.verdict(now).is_none() && now.since(self.began) <= STARTUP + LINGER;
        let is_awaiting = self.turns.awaited.is_some() && self.turns.open.is_none();
        let is_starting = is_starting || (self.first_prompt_due && self.resting_since.is_some());
        is_starting || is_awaiting || self.rest(now).is_some() || self.evidence.is_unsettled(now)
    }

    /// The program is gone.
    pub fn end(&mut self, now: Timestamp) {
        // That may be just what our command was for.
        if self.turns.awaited.as_ref().is_some_and(|ours| ours.way == Way::Command) {
            if self.turns.open.is_none() {
                self.turns.begin(now);
            }
            self.turns.close(Outcome::Ended);
        }
        self.turns.close(Outcome::Failed("the agent exited in mid-turn".into()));
        self.turns.news.push(Happening::Left);
    }
}
