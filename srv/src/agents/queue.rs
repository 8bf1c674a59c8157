//! A block's prompts, from their queueing to the end of their turns. A pure machine.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use troupe_proto::agent::{Origin, Outcome, QueuedPrompt};
use troupe_proto::rpc::RequestKey;
use troupe_proto::text::{clip, one_line};
use troupe_proto::units::Timestamp;
use troupe_proto::{Error, ErrorKind, Result, fail};

use super::track::Fingerprint;

const MAX_BYTES: usize = 1 << 20;
const MAX_WAITING: usize = 1000;
const MAX_WAITING_BYTES: usize = 64 << 20;
/// An outcome is kept this long, for a caller that lost its connection to come back for it.
const KEEP_OUTCOME: Duration = Duration::from_secs(60);

/// Counts a block's prompts from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PromptId(pub u64);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NewPrompt {
    pub text: Arc<str>,
    pub origin: Origin,
    /// A leading `/` or `!` is the CLI's own command.
    pub command: bool,
    pub key: Option<RequestKey>,
}

/// Each stage is stored before it is acted on, so a crash never repeats a keystroke.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    Queued,
    Typing,
    /// All of it was read, and Enter has not been pressed.
    Pasted(Fingerprint),
    Entered,
    Submitted,
    Finished(Outcome),
    Failed(Error),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Prompt {
    pub id: PromptId,
    #[serde(flatten)]
    pub new: NewPrompt,
    pub stage: Stage,
    /// When it was queued, or came to its end.
    at: Timestamp,
}

#[derive(Default)]
pub struct Queue {
    prompts: BTreeMap<PromptId, Prompt>,
    unsaved: BTreeSet<PromptId>,
}

impl NewPrompt {
    /// One that is there to carry memory or mail in front of it.
    pub fn carrier(origin: Origin, text: &str) -> NewPrompt {
        NewPrompt { text: text.into(), origin, command: false, key: None }
    }
}

impl Stage {
    fn is_unsent(&self) -> bool {
        !self.is_over() && *self != Stage::Submitted
    }

    fn is_over(&self) -> bool {
        matches!(self, Stage::Finished(_) | Stage::Failed(_))
    }
}

impl Queue {
    pub fn restore(prompts: Vec<Prompt>) -> Queue {
        let prompts = prompts.into_iter().map(|prompt| (prompt.id, prompt)).collect();
        Queue { prompts, unsaved: BTreeSet::new() }
    }

    pub fn find(&self, key: Option<RequestKey>) -> Option<PromptId> {
        key.and(self.prompts.values().find(|prompt| prompt.new.key == key)).map(|prompt| prompt.id)
    }

    pub fn push(&mut self, id: PromptId, new: NewPrompt, now: Timestamp) -> Result<PromptId> {
        if new.text.len() > MAX_BYTES {
            fail!(
                TooLarge,
                "a prompt is at most {} MB; put the text in a file and name that",
                MAX_BYTES >> 20
            );
        }
        if new.text.trim_matches(is_blank).is_empty() {
            fail!(InvalidParams, "the prompt is empty");
        }
        let bytes: usize = self.waiting().map(|prompt| prompt.new.text.len()).sum();
        if self.unsent() >= MAX_WAITING || bytes > MAX_WAITING_BYTES {
            fail!(
                TooLarge,
                "the queue is full, at {MAX_WAITING} prompts or {} MB; `troupe queue` shows why it waits, and cancels prompts",
                MAX_WAITING_BYTES >> 20
            );
        }
        let is_old =
            |prompt: &Prompt| prompt.stage.is_over() && now.since(prompt.at) > KEEP_OUTCOME;
        self.unsaved
            .extend(self.prompts.extract_if(.., |_, prompt| is_old(prompt)).map(|(id, _)| id));
        self.prompts.insert(id, Prompt { id, new, stage: Stage::Queued, at: now });
        self.unsaved.insert(id);
        Ok(id)
    }

    /// In the order that they will be sent.
    fn waiting(&self) -> impl Iterator<Item = &Prompt> {
        self.prompts.values().filter(|prompt| prompt.stage == Stage::Queued)
    }

    pub fn next(&self) -> Option<&Prompt> {
        self.waiting().next()
    }

    pub fn being_typed(&self) -> Option<&Prompt> {
        self.prompts
            .values()
            .find(|prompt| matches!(prompt.stage, Stage::Typing | Stage::Pasted(_)))
    }

    pub fn unsent(&self) -> usize {
        self.prompts.values().filter(|prompt| prompt.stage.is_unsent()).count()
    }

    pub fn unsent_of(&self, origin: Origin) -> Vec<PromptId> {
        let is_one = |prompt: &&Prompt| prompt.stage.is_unsent() && prompt.new.origin == origin;
        self.prompts.values().filter(is_one).map(|prompt| prompt.id).collect()
    }

    pub fn stage(&self, id: PromptId) -> Option<&Stage> {
        self.prompts.get(&id).map(|prompt| &prompt.stage)
    }

    /// A prompt that is over stays as it is.
    pub fn advance(&mut self, id: PromptId, stage: Stage, now: Timestamp) {
        let Some(prompt) = self.prompts.get_mut(&id).filter(|prompt| !prompt.stage.is_over())
        else {
            return;
        };
        if !matches!(stage, Stage::Queued | Stage::Typing) {
            (prompt.new.text, prompt.at) = ("".into(), now);
        }
        prompt.stage = stage;
        self.unsaved.insert(id);
    }

    /// Fails each prompt that `why` has a reason for, and returns how many.
    pub fn fail(&mut self, why: impl Fn(&Stage) -> Option<Error>, now: Timestamp) -> usize {
        let open = self.prompts.values().filter(|prompt| !prompt.stage.is_over());
        let failed: Vec<_> =
            open.filter_map(|prompt| Some((prompt.id, why(&prompt.stage)?))).collect();
        failed.into_iter().map(|(id, error)| self.advance(id, Stage::Failed(error), now)).count()
    }

    /// Forgets its key too, so that a request that is sent again is queued again.
    pub fn withdraw(&mut self, id: PromptId) -> bool {
        let is_waiting = self.stage(id) == Some(&Stage::Queued);
        if is_waiting {
            self.prompts.remove(&id);
            self.unsaved.insert(id);
        }
        is_waiting
    }

    pub fn list(&self) -> Vec<QueuedPrompt> {
        let describe = |Prompt { id, new, at, .. }: &Prompt| QueuedPrompt {
            id: id.0,
            origin: new.origin,
            at: *at,
            bytes: new.text.len(),
            preview: one_line(&clip(new.text.trim_start(), 80)),
        };
        self.waiting().map(describe).collect()
    }

    /// The prompts that changed since the last call, with `None` for those that are gone.
    pub fn take_unsaved(&mut self) -> Vec<(PromptId, Option<Prompt>)> {
        let ids = std::mem::take(&mut self.unsaved);
        ids.into_iter().map(|id| (id, self.prompts.get(&id).cloned())).collect()
    }
}

pub fn not_sent(why: impl std::fmt::Display) -> Error {
    ErrorKind::Failed.with(format_args!("the prompt was not submitted: {why}"))
}

pub fn exited() -> Error {
    not_sent("the agent exited first")
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}'..='\u{200f}' | '\u{2060}')
}

/// `text` as it can be pasted and still be nothing but text.
pub fn literal(text: &str, command: bool) -> String {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let visible = |c: char| match c {
        '\n' | '\t' => c,
        '\r' => '\n',
        '\0'..='\x1f' => char::from_u32(0x2400 + c as u32).unwrap_or(' '),
        _ if c.is_control() => char::REPLACEMENT_CHARACTER,
        _ => c,
    };
    let mut text: String = text.trim_end().chars().map(visible).collect();
    let bare = text.trim_matches(is_blank);
    // A leading space is no guard: the CLIs trim it.
    let is_command = bare.starts_with(['/', '!'])
        || ["exit", "quit", ":q", ":q!", ":wq", ":wq!"].contains(&bare);
    if is_command && !command {
        text.insert_str(0, "Prompt: ");
    }
    // Enter would continue the line, or pick from a list of completions.
    let last_word = text.rsplit(char::is_whitespace).next().unwrap_or_default();
    let is_completed = last_word.starts_with(['$', '/', ':', '#']) || last_word.contains('@');
    if last_word.ends_with('\\') || (is_completed && !command) {
        text.push(' ');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prompt(text: &str) -> NewPrompt {
        NewPrompt { text: text.into(), origin: Origin::User, command: false, key: None }
    }

    #[test]
    fn text_never_becomes_a_command_or_a_key() {
        for (given, pasted) in [
            ("\u{feff}one\r\ntwo\r\n", "one\ntwo"),
            (" \n!rm -rf x", "Prompt:  \n!rm -rf x"),
            ("/etc is full", "Prompt: /etc is full"),
            ("exit", "Prompt: exit"),
            ("a\x1b[201~\rb\x03\u{9b}", "a␛[201~\nb␃\u{fffd}"),
            (r"see C:\", r"see C:\ "),
            ("read @src", "read @src "),
            ("write to a@b", "write to a@b "),
        ] {
            assert_eq!(literal(given, false), pasted);
        }
        assert_eq!(literal("/compact\n", true), "/compact");
    }

    #[test]
    fn prompts_go_in_order_and_only_a_waiting_one_can_be_withdrawn() {
        let (mut queue, now) = (Queue::default(), Timestamp(0));
        for id in 1..=4 {
            queue.push(PromptId(id), prompt("x"), now).unwrap();
        }
        queue.advance(PromptId(3), Stage::Typing, now);
        assert!(!queue.withdraw(PromptId(3)));
        assert!(queue.withdraw(PromptId(1)));
        assert_eq!(queue.list().iter().map(|prompt| prompt.id).collect::<Vec<_>>(), [2, 4]);
    }

    #[test]
    fn an_empty_or_huge_prompt_and_a_full_queue_are_refused() {
        let mut queue = Queue::default();
        let mut push = |id, text: &str| {
            queue.push(PromptId(id), prompt(text), Timestamp(0)).err().map(|error| error.kind)
        };
        assert_eq!(push(0, "\u{feff} \n"), Some(ErrorKind::InvalidParams));
        assert_eq!(push(0, &"x".repeat(MAX_BYTES + 1)), Some(ErrorKind::TooLarge));
        assert!((0..MAX_WAITING as u64).all(|id| push(id, "x").is_none()));
        assert_eq!(push(5000, "x"), Some(ErrorKind::TooLarge));
    }
}
