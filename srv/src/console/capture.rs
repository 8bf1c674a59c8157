//! The raw output of commands given to `run`, between the marks that their scripts print. It is
//! kept apart from history, which is too short for some commands and has lost their tabs.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use troupe_term::{Blob, Event, MarkKind};

use super::Console;

const MAX_BYTES: usize = 64 << 20;
const MAX_CAPTURES: usize = 32;
/// Full chunks never change, so a checkpoint writes each of them once.
const CHUNK: usize = 256 << 10;
/// The terminal's segments have the ids below this.
pub const FIRST_BLOB: u64 = 1 << 62;

#[derive(Default, Serialize, Deserialize)]
pub struct Captures {
    /// Oldest first. Only the last can be open.
    list: VecDeque<Capture>,
    chunks_made: u64,
    pub(super) phase: Phase,
}

/// What a shell is doing, going by its marks.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    /// It has made none: it is starting, or never will.
    #[default]
    Unmarked,
    Waiting,
    Running,
}

#[derive(Default, Serialize, Deserialize)]
struct Capture {
    key: String,
    chunks: Vec<Chunk>,
    rest: Vec<u8>,
    overflowed: bool,
    exit_code: Option<i32>,
}

#[derive(Serialize, Deserialize)]
struct Chunk {
    id: u64,
    #[serde(skip)]
    bytes: Arc<Vec<u8>>,
}

pub struct Captured {
    /// `None` if there was more than [`Captured::LIMIT`].
    pub raw: Option<Vec<u8>>,
    pub exit_code: Option<i32>,
}

impl Captured {
    pub const LIMIT: usize = MAX_BYTES;
}

impl Captures {
    /// `events` are those that `bytes` caused.
    pub fn feed(&mut self, bytes: &[u8], events: &[Event]) {
        let mut from = 0;
        for event in events {
            let Event::Mark { at, kind, key } = event else { continue };
            self.phase =
                if matches!(kind, MarkKind::Output) { Phase::Running } else { Phase::Waiting };
            let Some(key) = key else { continue };
            self.append(bytes.get(from..*at).unwrap_or_default());
            from = *at;
            match (kind, self.list.back_mut()) {
                (MarkKind::Output, Some(open)) if open.key == *key && open.exit_code.is_none() => {
                    *open = Capture { key: key.clone(), ..Capture::default() };
                }
                (MarkKind::Output, _) => {
                    if self.list.len() == MAX_CAPTURES {
                        self.list.pop_front();
                    }
                    self.list.push_back(Capture { key: key.clone(), ..Capture::default() });
                }
                (MarkKind::Done(Some(code)), Some(open)) if open.key == *key => {
                    open.exit_code.get_or_insert(*code);
                }
                _ => {}
            }
        }
        self.append(bytes.get(from..).unwrap_or_default());
    }

    fn append(&mut self, bytes: &[u8]) {
        let Some(open) =
            self.list.back_mut().filter(|last| last.exit_code.is_none() && !last.overflowed)
        else {
            return;
        };
        open.rest.extend_from_slice(bytes);
        if open.rest.len() < CHUNK {
            return;
        }
        open.chunks.push(Chunk {
            id: FIRST_BLOB + self.chunks_made,
            bytes: Arc::new(std::mem::take(&mut open.rest)[..].into()),
        });
        self.chunks_made += 1;
        if open.chunks.len() * CHUNK > MAX_BYTES {
            (open.overflowed, open.chunks) = (true, Vec::new());
        }
        while self.blobs().count() * CHUNK > 2 * MAX_BYTES {
            self.list.pop_front();
        }
    }

    pub fn forget_finished(&mut self) {
        self.list.retain(|capture| capture.exit_code.is_none());
    }

    /// The chunks, which serializing leaves out. They stay in memory too, until they are fetched.
    pub fn blobs(&self) -> impl Iterator<Item = (u64, Blob)> {
        self.list
            .iter()
            .flat_map(|capture| &capture.chunks)
            .map(|chunk| (chunk.id, chunk.bytes.clone().into()))
    }

    /// Gives deserialized captures their chunks back. `None` if one is missing.
    pub fn with_blobs(mut self, blobs: &[(u64, Blob)]) -> Option<Captures> {
        for chunk in self.list.iter_mut().flat_map(|capture| &mut capture.chunks) {
            chunk.bytes = blobs.iter().find(|(id, _)| *id == chunk.id)?.1.read()?;
        }
        Some(self)
    }

    fn find(&self, key: &str) -> Option<&Capture> {
        self.list.iter().find(|capture| capture.key == key)
    }
}

impl Console {
    pub fn shell_phase(&self) -> Phase {
        self.inner.lock().screen.captures.phase
    }

    /// `None` until the command starts, and then whether it has ended.
    pub fn capture_ended(&self, key: &str) -> Option<bool> {
        self.inner.lock().screen.captures.find(key).map(|capture| capture.exit_code.is_some())
    }

    /// The command has put another shell in the place of the one that would have marked its end.
    pub fn end_capture_by_exec(&self, key: &str) {
        let mut inner = self.inner.lock();
        let captures = &mut inner.screen.captures;
        if let Some(open) = captures.list.back_mut().filter(|open| open.key == key) {
            open.exit_code.get_or_insert(0);
            captures.phase = Phase::Unmarked;
            self.touch(&mut inner);
        }
    }

    pub fn captured(&self, key: &str) -> Option<Captured> {
        let inner = self.inner.lock();
        let capture = inner.screen.captures.find(key)?;
        let parts: Vec<&[u8]> = capture
            .chunks
            .iter()
            .map(|chunk| chunk.bytes.as_slice())
            .chain([&*capture.rest])
            .collect();
        Some(Captured {
            raw: (!capture.overflowed).then(|| parts.concat()),
            exit_code: capture.exit_code,
        })
    }

    /// On disk too: it may hold what has since been erased from history.
    pub fn forget_capture(&self, key: &str) {
        let mut inner = self.inner.lock();
        let list = &mut inner.screen.captures.list;
        let Some(index) = list.iter().position(|capture| capture.key == key) else { return };
        list.remove(index);
        if let Some(journal) = &mut inner.journal {
            journal.scrub = true;
        }
        self.touch(&mut inner);
    }
}
