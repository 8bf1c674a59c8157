//! Follows one run of one agent: a pure machine that takes evidence and the time, and gives the
//! agent's state and a list of what happened.

mod evidence;
mod intake;
mod settle;
mod state;
mod turns;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use troupe_proto::agent::{AgentKind, AgentState, Subagent};
use troupe_proto::text::{clip, one_line};
use troupe_proto::units::Timestamp;

use self::evidence::Evidence;
pub use self::evidence::Report;
use self::turns::Turns;
pub use self::turns::{Awaited, Fingerprint, Way};
use super::Happening;
use super::hook::Beginning;
use super::screen::{Input, Sight};

/// An agent that has shown nothing for this long is no longer `starting`.
const STARTUP: Duration = Duration::from_secs(5);
/// How long a turn still shows as `working` once the program is at rest, while its outcome is due.
const LINGER: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tracker {
    pub kind: AgentKind,
    pub began: Timestamp,
    pub start: Start,
    evidence: Evidence,
    turns: Turns,
    /// Whether any hook has been heard.
    pub heard: bool,
    /// Whether it has been at rest, and so got past its start.
    pub was_ready: bool,
    /// Its command line holds a prompt, whose turn has not begun.
    pub first_prompt_due: bool,
    pub resting_since: Option<Timestamp>,
    /// When its status report last changed.
    reported_at: Timestamp,
    /// How the last turn ended. `done` lasts until it is seen, and `error` until the next turn.
    result: Option<(AgentState, Option<String>)>,
    seen_report: Option<u64>,
    /// The newest, until it is taken.
    pub reply: Option<String>,
    pub session: Option<String>,
    tokens: Option<u64>,
    subagents: Vec<Subagent>,
    /// The description and the prompt of each subagent that was asked for and has not started.
    ordered: Vec<(Option<String>, Option<String>)>,
    background_by_hook: u32,
}

/// How the present conversation began.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Start {
    pub beginning: Beginning,
    pub noticed: Timestamp,
    /// It was noticed as it began, and not found later.
    pub witnessed: bool,
}

/// Untrusted text as a reason.
fn brief(text: &str) -> String {
    one_line(&clip(text.trim(), 200))
}

impl Tracker {
    pub fn new(kind: AgentKind, beginning: Beginning, now: Timestamp) -> Tracker {
        let mut turns = Turns::default();
        turns.news = vec![Happening::Recognised, Happening::Began(beginning)];
        Tracker {
            kind,
            began: now,
            start: Start { beginning, noticed: now, witnessed: true },
            evidence: Evidence::default(),
            turns,
            heard: false,
            was_ready: false,
            first_prompt_due: false,
            resting_since: None,
            reported_at: Timestamp(0),
            result: None,
            seen_report: None,
            reply: None,
            session: None,
            tokens: None,
            subagents: Vec::new(),
            ordered: Vec::new(),
            background_by_hook: 0,
        }
    }

    /// Our Enter is about to be pressed.
    pub fn expect(&mut self, ours: Awaited) {
        self.turns.awaited = Some(ours);
    }

    /// The prompt that has waited `patience` for a turn in vain, which is then given up on.
    pub fn overdue(&mut self, patience: Duration, now: Timestamp) -> Option<Awaited> {
        // A box that is empty again has taken the prompt, and slow hooks may hold its turn back.
        let taken =
            |ours: &Awaited| ours.way == Way::Inbox || self.evidence.sight.input == Input::Empty;
        let since = self.resting_since.unwrap_or_default();
        let is_late = |ours: &mut Awaited| {
            now.since(ours.at.max(since)) >= patience * if taken(ours) { 4 } else { 1 }
        };
        self.turns.awaited.take_if(|ours| self.turns.open.is_none() && is_late(ours))
    }

    /// The prompt did not go in after all.
    pub fn forget_expected(&mut self) {
        self.turns.awaited = None;
    }

    pub fn last_turn_began(&self) -> Timestamp {
        self.turns.last_began
    }

    pub fn has_answered(&self) -> bool {
        self.turns.has_answered
    }

    /// A short piece of work may show only as a new report.
    pub fn has_worked(&self, span: Duration, now: Timestamp) -> bool {
        let last = self.resting_since.map_or(now, |since| since.max(self.reported_at));
        self.was_ready && now.since(last) < span
    }

    pub fn has_spoken(&self) -> bool {
        self.tokens.is_some()
    }

    /// Whether `report` is another than the last that was observed.
    pub fn is_news(&self, report: Option<&Report>) -> bool {
        report != self.evidence.report.as_ref()
    }

    /// Whether `report` is a result that the user has looked at.
    pub fn has_seen(&self, report: Option<&Report>) -> bool {
        report.is_some_and(|report| {
            Some(report.serial) == self.seen_report
                && report.state.needs_user()
                && report.state != AgentState::Blocked
        })
    }

    pub fn name_subagent(&mut self, id: &str, name: &str) {
        if let Some(subagent) = self.subagents.iter_mut().find(|subagent| subagent.id == id) {
            subagent.description = Some(name.into());
        }
    }

    pub fn mark_seen(&mut self) {
        self.result.take_if(|(state, _)| *state == AgentState::Done);
        self.seen_report = self.evidence.report.as_ref().map(|report| report.serial);
    }

    pub fn take_news(&mut self) -> Vec<Happening> {
        std::mem::take(&mut self.turns.news)
    }

    pub fn unrecorded_since(&self) -> Option<Timestamp> {
        self.turns.unrecorded_since()
    }

    pub fn sight(&self) -> &Sight {
        &self.evidence.sight
    }
}

#[cfg(test)]
mod tests;
