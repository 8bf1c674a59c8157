//! The methods that read, search and erase what blocks have printed.

use std::ops::ControlFlow;

use regex::{Regex, RegexBuilder};
use troupe_proto::block::{Clear, Found, Match, Output, Read, Search};
use troupe_proto::text::clip;
use troupe_proto::{ErrorKind, Result, fail};
use troupe_term::{Terminal, Text, line_to_ansi};

use crate::actor::blocking;
use crate::listener::{Call, Handler};

const MATCHES: usize = 1_000_000;
/// Compiling a regex can take thousands of bytes for each of its own.
const MAX_REGEX: usize = 10_000;
/// Fewer lines than this take less time than the hop to another thread.
const FEW_LINES: usize = 200;

/// `^` and `$` match at each line.
pub fn regex(pattern: &str) -> Result<Regex> {
    if pattern.len() > MAX_REGEX {
        fail!(TooLarge, "a regex is at most {MAX_REGEX} bytes; look for less at a time");
    }
    RegexBuilder::new(pattern).multi_line(true).build().map_err(|error| {
        let cause = error.to_string();
        let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
        let pattern = clip(pattern, 100);
        ErrorKind::InvalidParams.with(format_args!("{pattern:?} is not a usable regex: {cause}"))
    })
}

impl Handler for Read {
    fn weigh(reply: &Output) -> usize {
        reply.text.len()
    }

    async fn handle(self, call: &Call) -> Result<Output> {
        let block = call.server.blocks.find(&self.block)?;
        let text = match self {
            Read { archive: true, .. } => block.console.with(|term| term.archive()),
            Read { all: false, lines: None, .. } => {
                return Ok(Output { text: block.console.with(|term| screen(term, self.ansi)) });
            }
            _ => call.server.runtime.logs(block.id)?,
        };
        let count = self.lines.unwrap_or(usize::MAX).min(text.len());
        let render = move || Output { text: tail(&text, count, self.ansi) };
        if count <= FEW_LINES { Ok(render()) } else { blocking(render).await }
    }
}

fn screen(term: &Terminal, ansi: bool) -> String {
    let mut out = String::new();
    for row in 0..term.size().rows {
        match ansi {
            true => line_to_ansi(&term.row(row), &mut out),
            false => out.push_str(&term.row_text(row)),
        }
        out.push('\n');
    }
    out
}

/// The empty line that the cursor waits on is not yet output.
fn printed_lines(text: &Text) -> usize {
    let last = text.len().saturating_sub(1);
    let waiting = text.lines(last..text.len()).first().is_some_and(|line| line.text.is_empty());
    if waiting { last } else { text.len() }
}

fn tail(text: &Text, count: usize, ansi: bool) -> String {
    let end = printed_lines(text);
    let (range, mut out) = (end.saturating_sub(count)..end, String::new());
    match ansi {
        true => text.write_ansi(range, &mut out),
        false => text.write_plain(range, &mut out),
    }
    out
}

impl Handler for Search {
    fn weigh(reply: &Found) -> usize {
        reply.matches.iter().map(|found| size_of::<Match>() + found.text.len()).sum()
    }

    async fn handle(self, call: &Call) -> Result<Found> {
        let (regex, limit) = (regex(&self.regex)?, self.limit.unwrap_or(MATCHES));
        let blocks = match self.blocks.is_empty() {
            true => call.server.blocks.all(),
            false => call.server.blocks.find_each(&self.blocks)?,
        };
        let texts: Vec<_> =
            blocks.iter().map(|block| (block.id, block.console.with(|term| term.text()))).collect();
        blocking(move || {
            let mut found = Found { matches: Vec::new(), truncated: false };
            for (block, text) in texts {
                let end = printed_lines(&text);
                text.search(&regex, |line, text| {
                    if line == end {
                        return ControlFlow::Break(());
                    }
                    found.truncated = found.matches.len() == limit;
                    if found.truncated {
                        return ControlFlow::Break(());
                    }
                    found.matches.push(Match { block, line: line + 1, text: text.into() });
                    ControlFlow::Continue(())
                });
            }
            found
        })
        .await
    }
}

impl Handler for Clear {
    async fn handle(self, call: &Call) -> Result<()> {
        let block = call.server.blocks.find(&self.block)?;
        call.server.events.erase_words(block.id);
        block.console.clear_history().await
    }
}
