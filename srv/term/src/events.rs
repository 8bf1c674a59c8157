//! What output asks of the world outside the screen: events, and replies to the program.

use std::{fmt, io::Write};

use crate::parser::MAX_CLIPBOARD;

const MAX_EVENTS: usize = 256;
const MAX_REPLIES: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MarkKind {
    Prompt,
    Input,
    Output,
    /// With the exit code, if the shell gave one.
    Done(Option<i32>),
}

/// An event without fields is reported once, however often it happened since events were last taken.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    Bell,
    Title,
    Cwd,
    Status,
    Progress,
    HistoryErased,
    Clipboard {
        selection: String,
        base64: String,
    },
    /// A clipboard write was too large.
    ClipboardRefused,
    Notification {
        title: String,
        body: String,
    },
    /// A Troupe client has started in this terminal, and gives its id.
    Client(u64),
    /// An OSC 133 mark.
    Mark {
        /// The index just past the sequence in the bytes that were being fed.
        at: usize,
        kind: MarkKind,
        /// The `troupe=` option. A mark that has one is never dropped.
        key: Option<String>,
    },
}

#[derive(Default)]
pub struct Outbox {
    pub replies: Vec<u8>,
    events: Vec<Event>,
    /// The events without fields that are in `events`.
    signalled: Vec<Event>,
    /// Counted apart, so that a flood of one kind does not crowd out another.
    marks: usize,
    notifications: usize,
    clipboard_bytes: usize,
}

impl Outbox {
    /// Queues a reply whole or, if the program reads none of them, not at all.
    pub fn reply(&mut self, reply: fmt::Arguments<'_>) {
        if self.replies.len() < MAX_REPLIES {
            // Writing to a `Vec` cannot fail.
            let _ = self.replies.write_fmt(reply);
        }
    }

    pub fn emit(&mut self, event: Event) {
        let admit = |count: &mut usize| {
            *count += 1;
            *count <= MAX_EVENTS
        };
        let keep = match &event {
            Event::Mark { key, .. } => key.is_some() || admit(&mut self.marks),
            Event::Notification { .. } | Event::Client(_) => admit(&mut self.notifications),
            Event::Clipboard { base64, .. } => {
                let weight = base64.len().max(MAX_CLIPBOARD / MAX_EVENTS);
                self.clipboard_bytes += weight;
                if self.clipboard_bytes > 2 * MAX_CLIPBOARD {
                    // The newest write is the one that a clipboard would end up holding.
                    self.events.retain(|event| !matches!(event, Event::Clipboard { .. }));
                    self.clipboard_bytes = weight;
                }
                true
            }
            _ if self.signalled.contains(&event) => false,
            _ => {
                self.signalled.push(event.clone());
                true
            }
        };
        if keep {
            self.events.push(event);
        }
    }

    pub fn take_events(&mut self) -> Vec<Event> {
        self.signalled.clear();
        (self.marks, self.notifications, self.clipboard_bytes) = (0, 0, 0);
        std::mem::take(&mut self.events)
    }
}
