//! Asks the user's terminal what it can do.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};

use crate::patience::patience;

/// Kitty keys, synchronized output, the background colour, and last the one that all terminals answer.
const QUERIES: &[u8] = b"\x1b[?u\x1b[?2026$p\x1b]11;?\x1b\\\x1b[c";
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Features {
    pub kitty_keys: bool,
    pub synchronized_output: bool,
    pub tells_colors: bool,
}

/// `None` if there is no terminal, or it does not answer.
pub fn ask() -> Option<Features> {
    let (input, mut output) = (io::stdin(), io::stderr());
    let before = tcgetattr(&input).ok().filter(|_| output.is_terminal())?;
    let mut raw = before.clone();
    raw.make_raw();
    tcsetattr(&input, OptionalActions::Now, &raw).ok()?;
    let replies = output.write_all(QUERIES).ok().and_then(|()| read_replies(&input));
    let _ = tcsetattr(&input, OptionalActions::Flush, &before);
    let replies = replies?;
    Some(Features {
        kitty_keys: has_reply(&replies, 'u'),
        synchronized_output: ["\x1b[?2026;1$y", "\x1b[?2026;2$y"]
            .iter()
            .any(|reply| replies.contains(reply)),
        tells_colors: replies.contains("\x1b]11;rgb"),
    })
}

fn read_replies(input: &io::Stdin) -> Option<String> {
    let (began, mut replies, mut buffer) = (Instant::now(), String::new(), [0; 256]);
    while !has_reply(&replies, 'c') {
        let left = Timespec::try_from(patience(PATIENCE).checked_sub(began.elapsed())?).ok()?;
        poll(&mut [PollFd::new(input, PollFlags::IN)], Some(&left))
            .ok()
            .filter(|ready| *ready > 0)?;
        let count = rustix::io::read(input, &mut buffer).ok()?;
        replies.push_str(&String::from_utf8_lossy(&buffer[..count]));
    }
    Some(replies)
}

/// Whether there is a `CSI ? numbers` that ends in `last`.
fn has_reply(replies: &str, last: char) -> bool {
    replies.split("\x1b[?").skip(1).any(|reply| {
        reply.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').starts_with(last)
    })
}
