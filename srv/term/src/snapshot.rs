//! Saving a terminal's whole state, and loading it.

use crate::{
    Terminal,
    emulator::Emulator,
    history::{Blob, History},
    parser::Parser,
};

/// The head's first byte. It covers the segments too.
const VERSION: u8 = 1;

/// Replies and events that were not taken yet are no part of it.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub head: Vec<u8>,
    /// Sealed history, in any order. Later snapshots share these, under the same ids.
    pub segments: Vec<(u64, Blob)>,
}

#[derive(Debug, thiserror::Error)]
pub enum SnapshotError {
    #[error("the saved screen has format {0}, and this version reads format {VERSION}")]
    Version(u8),
    #[error("the saved screen is damaged")]
    Damaged,
}

impl Terminal {
    /// Valid after any byte of output. Sealed history is shared, not copied.
    pub fn snapshot(&self) -> Snapshot {
        let histories = [&self.emulator.history, &self.emulator.archive.lines];
        let mut head = vec![VERSION];
        postcard::to_extend(&(&self.parser, &self.emulator), &mut head)
            .expect("plain data always serializes into a Vec");
        let segments = histories.into_iter().flat_map(History::blobs).collect();
        Snapshot { head, segments }
    }

    /// Checks all that it relies on, and leaves history compressed.
    pub fn restore(snapshot: Snapshot) -> Result<Terminal, SnapshotError> {
        match snapshot.head.split_first() {
            Some((&VERSION, head)) => load(head, snapshot.segments).ok_or(SnapshotError::Damaged),
            Some((&other, _)) => Err(SnapshotError::Version(other)),
            None => Err(SnapshotError::Damaged),
        }
    }
}

fn load(head: &[u8], segments: Vec<(u64, Blob)>) -> Option<Terminal> {
    let (parser, mut emulator): (Parser, Emulator) = postcard::from_bytes(head).ok()?;
    let mut segments = segments.into_iter().collect();
    emulator.history.revive(&mut segments)?;
    emulator.archive.lines.revive(&mut segments)?;
    (emulator.links.revive() && emulator.is_valid()).then(|| Terminal::assemble(parser, emulator))
}
