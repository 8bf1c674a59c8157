//! What the mock answers, and the directives with which a prompt chooses that.

use std::thread;
use std::time::Duration;

use serde_json::Value;

use super::Request;

/// Words from each CLI's own request for a summary.
const COMPACTION: [&str; 3] =
    ["summary of the conversation", "CONTEXT CHECKPOINT COMPACTION", "<state_snapshot>"];

/// An answer. In a turn's prompt, each directive runs to the end of its line or the next `@@`:
///
/// | Directive | The model |
/// |---|---|
/// | none | says `MOCK-OK`, or `DONE` after a tool |
/// | `@@say TEXT` | says TEXT |
/// | `@@bash COMMAND` | calls the CLI's shell tool |
/// | `@@tool NAME {json}` | calls any tool |
/// | `@@hold NAME` | waits for [`MockApi::release`](super::MockApi::release) |
/// | `@@slow SECONDS` | takes that long over its answer |
/// | `@@tokens N` | reports N input tokens; 995000 with a tool call makes Claude Code compact |
/// | `@@err CODE` | fails with that HTTP status |
#[derive(Clone, Debug)]
pub struct Reply {
    pub text: String,
    pub tool: Option<Tool>,
    pub tokens: u64,
    pub error: Option<u16>,
    pub hold: Option<String>,
    pub takes: Duration,
}

#[derive(Clone, Debug)]
pub enum Tool {
    Shell(String),
    Named(String, Value),
}

impl Reply {
    pub fn say(text: impl Into<String>) -> Reply {
        let text = text.into();
        Reply { text, tool: None, tokens: 1200, error: None, hold: None, takes: Duration::ZERO }
    }

    pub(super) fn scripted(request: &Request) -> Reply {
        if COMPACTION.iter().any(|words| request.prompt.contains(words)) {
            return Reply::say("<summary>MOCK-SUMMARY</summary>");
        }
        let mut reply = Reply::say(if request.prompt.is_empty() { "DONE" } else { "MOCK-OK" });
        // A side call may quote a prompt, directives and all.
        let script = if request.is_turn() { request.prompt.as_str() } else { "" };
        for directive in script.split("@@").skip(1).filter_map(|rest| rest.lines().next()) {
            let (name, argument) = first_word(directive);
            match name {
                "say" => reply.text = argument.to_owned(),
                "bash" => reply.tool = Some(Tool::Shell(argument.to_owned())),
                "tool" => {
                    let (name, input) = first_word(argument);
                    let input = serde_json::from_str(input).unwrap_or_default();
                    reply.tool = Some(Tool::Named(name.to_owned(), input));
                }
                "hold" => reply.hold = Some(argument.to_owned()),
                "slow" => reply.takes = Duration::from_secs(argument.parse().unwrap_or(0)),
                "tokens" => reply.tokens = argument.parse().unwrap_or(reply.tokens),
                "err" => reply.error = argument.parse().ok(),
                _ => {}
            }
        }
        reply
    }

    /// The text, a word at a time, spread over the time that the answer takes.
    pub(super) fn words(&self) -> impl Iterator<Item = &str> {
        let words = self.text.split_inclusive(' ');
        let pause = self.takes / words.clone().count().max(1) as u32;
        words.inspect(move |_| thread::sleep(pause))
    }
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(' ').unwrap_or((text, ""));
    (word, rest.trim())
}
