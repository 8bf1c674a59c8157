//! Tells one turn from the next, and which of them is our prompt's.
//!
//! A turn can be heard of three times: from the agent's state, from a hook, and from the transcript,
//! which may lag a whole turn behind. Any of the three may be missing.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use troupe_proto::agent::{Origin, Outcome, Source};
use troupe_proto::units::Timestamp;

use crate::agents::Happening;
use crate::agents::queue::PromptId;

const MAX_UNRECORDED: usize = 32;

/// A prompt's first letters and digits. CLIs rewrite white space, invisible characters and quoted paths.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint(String);

impl Fingerprint {
    pub fn of(text: &str) -> Fingerprint {
        Fingerprint(text.chars().filter(|c| c.is_alphanumeric()).take(200).collect())
    }
}

/// How a prompt of ours went in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Way {
    Typed,
    /// Typed, and one of the CLI's own commands, which need not start a turn.
    Command,
    /// It may come after a prompt of the user's, so only its text identifies its turn.
    Inbox,
}

/// A prompt of ours whose turn is not yet known for sure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Awaited {
    pub id: PromptId,
    pub origin: Origin,
    pub print: Fingerprint,
    pub way: Way,
    pub at: Timestamp,
    pub submitted: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    number: u64,
    pub began: Timestamp,
    pub owner: Option<PromptId>,
    /// Its prompt has been heard.
    pub named: bool,
    /// The program's own output has shown it.
    pub stirred: bool,
    key: Option<String>,
    pub end: Option<(Outcome, Source)>,
    pub said: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Turns {
    count: u64,
    pub last_began: Timestamp,
    pub open: Option<Turn>,
    pub awaited: Option<Awaited>,
    /// Prompts that a hook told of and the transcript has yet to show, each with its turn. One
    /// that was typed in mid-turn has none so far.
    unrecorded: VecDeque<(Fingerprint, Option<u64>)>,
    /// The turn that the transcript has reached.
    recording: u64,
    closed_key: Option<String>,
    /// A turn with a prompt has ended.
    pub has_answered: bool,
    /// The newest prompt only brought memory, so its reply is of no use to anyone.
    pub is_for_memory: bool,
    #[serde(skip)]
    pub news: Vec<Happening>,
}

impl Turns {
    /// Opens a turn. One that follows our Enter is ours, until its text shows otherwise.
    pub fn begin(&mut self, now: Timestamp) {
        self.open_next(true, now);
    }

    fn open_next(&mut self, may_be_ours: bool, now: Timestamp) {
        self.close(Outcome::Ended);
        (self.count, self.last_began) = (self.count + 1, now);
        let owner = self
            .awaited
            .as_ref()
            .filter(|ours| may_be_ours && ours.way != Way::Inbox)
            .map(|ours| ours.id);
        let turn = Turn {
            number: self.count,
            began: now,
            owner,
            named: false,
            stirred: false,
            key: None,
            end: None,
            said: None,
        };
        self.open = Some(turn);
        if owner.is_some() {
            self.confirm();
        }
    }

    fn confirm(&mut self) {
        if let Some(ours) = self.awaited.as_mut().filter(|ours| !ours.submitted) {
            ours.submitted = true;
            self.news.push(Happening::Submitted(ours.id));
        }
    }

    /// Ends the open turn, with `otherwise` if nothing told how it ended.
    pub fn close(&mut self, otherwise: Outcome) {
        let Some(turn) = self.open.take() else { return };
        let outcome = match (turn.end.map_or(otherwise, |(outcome, _)| outcome), turn.said) {
            (Outcome::Ended, Some(said)) => Outcome::Replied(said),
            (outcome, _) => outcome,
        };
        self.awaited.take_if(|ours| Some(ours.id) == turn.owner);
        self.closed_key = turn.key;
        self.has_answered |= turn.named;
        self.news.push(Happening::TurnEnded { prompt: turn.owner, outcome });
    }

    /// Whether a prompt would join the open turn, and not begin the next.
    fn is_running(&self, resting: bool) -> bool {
        self.open.as_ref().is_some_and(|turn| turn.named && turn.end.is_none() && !resting)
    }

    pub fn hook_prompt(&mut self, text: &str, key: Option<String>, resting: bool, now: Timestamp) {
        let print = Fingerprint::of(text);
        self.announce(text, &print);
        let number = if self.is_running(resting) {
            if self.is_awaited(&print) {
                self.confirm();
                self.open.iter_mut().for_each(|turn| turn.owner = None);
            }
            None
        } else {
            self.name(&print, true, now);
            self.open.iter_mut().for_each(|turn| turn.key.clone_from(&key));
            Some(self.count)
        };
        if self.unrecorded.len() == MAX_UNRECORDED {
            self.unrecorded.pop_front();
        }
        self.unrecorded.push_back((print, number));
    }

    /// Returns whether this is the first news of a turn.
    pub fn recorded_prompt(&mut self, text: &str, resting: bool, now: Timestamp) -> bool {
        let print = Fingerprint::of(text);
        // Failing its own text, it is the open turn's prompt as the CLI rewrote it.
        let heard = self.unrecorded.iter().position(|(heard, _)| *heard == print).or_else(|| {
            self.unrecorded
                .iter()
                .position(|(_, number)| self.open.is_some() && *number == Some(self.count))
        });
        match heard.and_then(|index| self.unrecorded.drain(..=index).next_back()) {
            Some((_, Some(number))) => {
                self.recording = number;
                return false;
            }
            Some(_) => {}
            None => self.announce(text, &print),
        }
        if self.is_running(resting) {
            self.claim(&print);
        } else {
            // A record may be an old one, so only its text can make it ours.
            self.name(&print, false, now);
        }
        self.recording = self.count;
        true
    }

    pub fn expects_record(&self) -> bool {
        self.open.is_some() || self.awaited.is_some() || !self.unrecorded.is_empty()
    }

    fn is_awaited(&self, print: &Fingerprint) -> bool {
        self.awaited.as_ref().is_some_and(|ours| ours.print == *print)
    }

    fn announce(&mut self, text: &str, print: &Fingerprint) {
        let ours = self.awaited.as_ref().filter(|ours| ours.print == *print);
        let origin = ours.map_or(Origin::User, |ours| ours.origin);
        self.is_for_memory = origin == Origin::Memory;
        // Claude Code prompts itself when background work ends.
        if !text.starts_with("<task-notification>") {
            self.news.push(Happening::Prompted { text: text.to_owned(), origin });
        }
    }

    fn name(&mut self, print: &Fingerprint, may_be_ours: bool, now: Timestamp) {
        if self.open.as_ref().is_none_or(|turn| turn.named || turn.end.is_some()) {
            if self.is_awaited(print) {
                // The turn that is closing was taken for ours by mistake.
                self.open.iter_mut().for_each(|turn| turn.owner = None);
            }
            self.open_next(may_be_ours, now);
        }
        self.open.iter_mut().for_each(|turn| turn.named = true);
        self.claim(print);
    }

    fn claim(&mut self, print: &Fingerprint) {
        if self.is_awaited(print) {
            self.confirm();
            let owner = self.awaited.take().map(|ours| ours.id);
            self.open.iter_mut().for_each(|turn| turn.owner = owner);
        }
    }

    /// Returns whether the hook is about the present, and not a turn that has been closed.
    pub fn hook_end(
        &mut self,
        outcome: Outcome,
        key: Option<&String>,
        again: bool,
        now: Timestamp,
    ) -> bool {
        let own_key = self.open.as_ref().and_then(|turn| turn.key.as_ref());
        if key.is_some() && key == self.closed_key.as_ref() && key != own_key {
            return false;
        }
        if !again
            && self.open.as_ref().is_some_and(|turn| matches!(turn.end, Some((_, Source::Hook))))
        {
            self.begin(now);
        }
        if let Some(turn) = &mut self.open {
            // A hook that brings no reply does not undo the transcript's.
            if outcome != Outcome::Ended || turn.end.is_none() {
                turn.end = Some((outcome, Source::Hook));
            }
        }
        true
    }

    /// The open turn, if that is what the transcript is now about.
    pub fn recording(&mut self) -> Option<&mut Turn> {
        self.open.as_mut().filter(|turn| turn.number == self.recording)
    }

    /// When the open turn began, if the transcript has yet to show it.
    pub fn unrecorded_since(&self) -> Option<Timestamp> {
        let began =
            self.open.as_ref().filter(|turn| turn.number != self.recording).map(|turn| turn.began);
        self.awaited.as_ref().map(|ours| ours.at).or(began)
    }
}
