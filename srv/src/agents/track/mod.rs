//! Follows one run of one agent: a pure machine that takes evidence and the time, and gives the
//! agent's state and a list of what happened.

mod evidence;
mod state;
mod turns;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use troupe_proto::agent::{AgentKind, AgentState, Outcome, Source, Subagent};
use troupe_proto::text::{clip, one_line};
use troupe_proto::units::Timestamp;

pub use self::evidence::Report;
use self::evidence::{Evidence, Phase};
use self::turns::Turns;
pub use self::turns::{Awaited, Fingerprint, Way};
use super::Happening;
use super::hook::{Beginning, Hook, HookEvent};
use super::screen::{Input, Sight};
use super::transcript::Entry;

/// An agent that has shown nothing for this long is no longer `starting`.
const STARTUP: Duration = Duration::from_secs(5);
/// How long a turn still shows as `working` once the program is at rest, while its outcome is due.
const LINGER: Duration = Duration::from_millis(500);
/// How long a transcript may lag.
const RECORD_DELAY: Duration = Duration::from_secs(3);
const MAX_SUBAGENTS: usize = 64;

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

    pub fn observe(&mut self, report: Option<Report>, sight: Sight, now: Timestamp) {
        let serial = |report: &Option<Report>| report.as_ref().map(|report| report.serial);
        let reported =
            self.evidence.report.is_some() && serial(&report) != serial(&self.evidence.report);
        if sight.input == Input::Empty
            && sight.background == 0
            && self.evidence.sight.background > 0
        {
            self.background_by_hook = 0;
        }
        let is_idle = report.as_ref().is_some_and(|report| report.state == AgentState::Idle);
        if reported {
            self.reported_at = now;
        }
        self.evidence.observe(report, sight, now);
        // A short turn can be over before it is seen, and a command need not show as one at all.
        let unseen_turn = self.turns.awaited.as_ref().is_some_and(|ours| match ours.way {
            Way::Command => reported || self.evidence.sight.input != Input::Draft,
            _ => reported && (self.kind == AgentKind::Other || !(self.heard || is_idle)),
        });
        if unseen_turn && self.turns.open.is_none() {
            self.turns.begin(now);
        }
        self.turns.open.iter_mut().for_each(|turn| turn.stirred |= reported);
        self.settle(now);
    }

    pub fn hook(&mut self, hook: &Hook, now: Timestamp) {
        self.heard = true;
        let (own, resting) = (hook.subagent.is_none(), self.is_at_rest());
        if own && let Some(session) = &hook.session {
            let beginning = match hook.event {
                HookEvent::SessionStart(Beginning::Resume) => Beginning::Resume,
                _ => Beginning::Clear,
            };
            let witnessed = matches!(hook.event, HookEvent::SessionStart(_));
            let start = Start { beginning, noticed: now, witnessed };
            // A CLI whose hook is late may have been told to resume before it said a word.
            if self.session.is_none() && beginning == Beginning::Resume {
                self.start = start;
            }
            self.set_session(session, start);
        }
        let phase = match &hook.event {
            HookEvent::SessionStart(Beginning::Compact) => None,
            // Codex tells of its session only with the first prompt, when it is already at work.
            HookEvent::SessionStart(_) => self.turns.open.is_none().then_some(Phase::Resting),
            HookEvent::Prompt(text) if own => {
                self.turns.hook_prompt(text, hook.turn.clone(), resting, now);
                Some(Phase::Working)
            }
            HookEvent::BeforeTool { name, input } => {
                if matches!(name.as_str(), "Agent" | "Task") && self.ordered.len() < MAX_SUBAGENTS {
                    let text = |name: &str, max| input[name].as_str().map(|text| clip(text, max));
                    self.ordered.push((text("description", 200), text("prompt", 2000)));
                }
                own.then_some(Phase::Working)
            }
            HookEvent::AfterTool => own.then_some(Phase::Working),
            HookEvent::Asks(question) => Some(Phase::Blocked(Some(brief(question)))),
            HookEvent::Stop { outcome, again, background } if own => {
                let is_current =
                    self.turns.hook_end(outcome.clone(), hook.turn.as_ref(), *again, now);
                if is_current && *outcome != Outcome::Interrupted {
                    self.background_by_hook = background.len() as u32;
                    self.subagents.retain(|subagent| background.contains(&subagent.id));
                    if self.turns.open.is_none() {
                        self.note_outcome(outcome);
                    }
                }
                is_current.then_some(Phase::Resting)
            }
            HookEvent::SubagentStart { kind } => {
                self.start_subagent(hook.subagent.clone().unwrap_or_default(), kind.as_deref());
                None
            }
            HookEvent::SubagentStop => {
                self.subagents.retain(|subagent| Some(&subagent.id) != hook.subagent.as_ref());
                None
            }
            _ => None,
        };
        if let Some(phase) = phase {
            self.evidence.tell(phase, Source::Hook, now);
        }
        self.settle(now);
    }

    fn start_subagent(&mut self, id: String, kind: Option<&str>) {
        let (description, prompt) =
            if self.ordered.is_empty() { (None, None) } else { self.ordered.remove(0) };
        let subagent = Subagent {
            id: brief(&id),
            kind: kind.map(brief),
            description: description.as_deref().map(brief),
        };
        if self.subagents.len() < MAX_SUBAGENTS {
            self.subagents.push(subagent.clone());
            self.turns.news.push(Happening::SubagentStarted { subagent, prompt });
        }
    }

    /// `start` applies if this is not the run's first conversation.
    pub fn set_session(&mut self, session: &str, start: Start) {
        if self.session.replace(session.to_owned()).is_some_and(|old| old != session) {
            (self.tokens, self.result, self.start) = (None, None, start);
            self.turns.news.push(Happening::Began(start.beginning));
        }
    }

    /// Takes new entries of the transcript.
    pub fn record(&mut self, entries: Vec<Entry>, now: Timestamp) {
        for entry in entries {
            match entry {
                // Hooks would have told of it, so it is from another block on the same transcript.
                Entry::User(_) if self.heard && !self.turns.expects_record() => {}
                Entry::User(ref text) | Entry::Aside(ref text) => {
                    let resting = matches!(entry, Entry::User(_)) && self.is_at_rest();
                    if self.turns.recorded_prompt(text, resting, now) {
                        self.evidence.tell(Phase::Working, Source::Transcript, now);
                    }
                }
                Entry::Assistant(text) => {
                    self.turns
                        .recording()
                        .into_iter()
                        .for_each(|turn| turn.said = Some(text.clone()));
                }
                Entry::Tool(_) => {
                    let Some(turn) = self.turns.recording() else { continue };
                    turn.said = None;
                    if turn.end.take_if(|(_, source)| *source == Source::Transcript).is_some() {
                        self.evidence.tell(Phase::Working, Source::Transcript, now);
                    }
                }
                Entry::Ended(outcome) => {
                    let Some(turn) = self.turns.recording() else { continue };
                    if !matches!(turn.end, Some((Outcome::Replied(_), Source::Hook))) {
                        turn.end = Some((
                            outcome,
                            turn.end.as_ref().map_or(Source::Transcript, |end| end.1),
                        ));
                        self.evidence.tell(Phase::Resting, Source::Transcript, now);
                    }
                }
                Entry::Tokens(tokens) => self.tokens = Some(tokens),
                Entry::Boundary(id) => self.turns.news.push(Happening::Compacted { boundary: id }),
                Entry::Context(text) => self.turns.news.push(Happening::ContextReceived(text)),
                Entry::Error(_) => {}
            }
        }
        self.settle(now);
    }

    /// Takes the end of a resumed conversation, which is no news.
    pub fn recall(&mut self, entries: Vec<Entry>) {
        for entry in entries {
            match entry {
                Entry::Ended(Outcome::Replied(reply)) => self.reply = Some(reply),
                Entry::Tokens(tokens) => self.tokens = Some(tokens),
                _ => {}
            }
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

    pub fn take_news(&mut self) -> Vec<Happening> {
        std::mem::take(&mut self.turns.news)
    }

    fn verdict(&self, now: Timestamp) -> Option<(Phase, Source)> {
        self.evidence.verdict(!self.subagents().is_empty(), now)
    }

    /// Whether the open turn has come to rest, as opposed to not yet having shown.
    fn is_at_rest(&self) -> bool {
        self.resting_since.is_some() && self.turns.open.as_ref().is_none_or(|turn| turn.stirred)
    }

    /// Opens and closes turns as the evidence and the time require.
    pub fn settle(&mut self, now: Timestamp) {
        let phase = self.verdict(now).map(|(phase, _)| phase);
        if phase != Some(Phase::Resting) {
            self.resting_since = None;
            if phase == Some(Phase::Working)
                && self.turns.open.is_none()
                && (self.was_ready || self.kind == AgentKind::Other)
            {
                self.turns.begin(now);
            }
        } else {
            self.was_ready = true;
            self.resting_since.get_or_insert(now);
        }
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
    fn rest(&self, now: Timestamp) -> Option<Duration> {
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

    fn note_outcome(&mut self, outcome: &Outcome) {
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
        is_starting || is_awaiting || self.rest(now).is_some() || self.evidence.is_unsettled(now)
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
