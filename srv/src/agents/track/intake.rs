//! What a tracker makes of each piece of evidence: a look at the terminal, a hook, a transcript's entries.

use troupe_proto::agent::{AgentKind, AgentState, Outcome, Source, Subagent};
use troupe_proto::text::clip;
use troupe_proto::units::Timestamp;

use super::evidence::Phase;
use super::{Report, Start, Tracker, Way, brief};
use crate::agents::screen::{Input, Sight};
use crate::agents::{Beginning, Entry, Happening, Hook, HookEvent};

const MAX_SUBAGENTS: usize = 64;

impl Tracker {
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
}
