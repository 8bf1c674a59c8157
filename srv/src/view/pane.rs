//! One block as one client has it: which rows it lacks, and when it may be sent them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;
use troupe_proto::view::{Row, ScreenUpdate};
use troupe_proto::vt::{Cursor, Modes, Size};
use troupe_term::Terminal;

use crate::blocks::Block;

const FRAME: Duration = Duration::from_millis(16);
/// Output of more than `FLOOD` bytes for each frame is too fast to read, and is shown less often.
const FLOOD_FRAME: Duration = Duration::from_millis(66);
const FLOOD: u64 = 128 << 10;
/// How many updates after a key go out with no wait: an echo can come in a few writes.
const ECHOES: u8 = 4;
/// How long a program's unfinished frame is kept from the user.
const LONGEST_FRAME: Duration = Duration::from_millis(900);

pub struct Pane {
    pub block: Arc<Block>,
    changes: watch::Receiver<()>,
    stale: bool,
    /// Nothing is sent before this, unless it may be an echo.
    rested: Instant,
    echoes: u8,
    /// When we stop waiting for the program to finish its frame.
    held: Option<Instant>,
    /// How many frames it had completed when we last stopped waiting.
    gave_up: Option<u64>,
    generation: u64,
    /// How much output there had been at the last frame.
    bytes_read: u64,
    stamps: Vec<u64>,
    sent: Option<(Size, Cursor, Modes)>,
}

impl Pane {
    pub fn new(block: Arc<Block>) -> Pane {
        Pane {
            changes: block.console.subscribe(),
            bytes_read: block.console.bytes_read(),
            block,
            stale: true,
            rested: Instant::now(),
            echoes: 0,
            held: None,
            gave_up: None,
            generation: 0,
            stamps: Vec::new(),
            sent: None,
        }
    }

    /// The user has done something to the block, and is waiting to see what comes of it.
    pub fn expect_echo(&mut self) {
        self.echoes = ECHOES;
    }

    /// When it will next have something to send, if nothing else happens.
    pub fn due(&self) -> Option<Instant> {
        if self.stale { Some(self.rested) } else { self.held }
    }

    /// Resolves on a change, unless one is waiting already: a flood wakes the view once a frame.
    pub async fn changed(&mut self) {
        if self.stale || self.changes.changed().await.is_err() {
            std::future::pending().await
        }
        self.stale = true;
    }

    pub fn update(&mut self, now: Instant) -> Option<ScreenUpdate> {
        self.stale |=
            self.changes.has_changed().unwrap_or(false) || self.held.is_some_and(|due| due <= now);
        if !self.stale || (now < self.rested && self.echoes == 0) {
            return None;
        }
        self.stale = false;
        self.changes.mark_unchanged();
        let console = self.block.console.clone();
        if std::mem::replace(&mut self.generation, console.generation()) != self.generation {
            self.stamps.clear();
        }
        let bytes_read = console.bytes_read();
        console.with(|term| {
            if term.synchronized() && self.gave_up != Some(term.frames_completed()) {
                if now < *self.held.get_or_insert(now + LONGEST_FRAME) {
                    return None;
                }
                self.gave_up = Some(term.frames_completed());
            }
            let flooding = bytes_read - std::mem::replace(&mut self.bytes_read, bytes_read) > FLOOD;
            let rest = if flooding { FLOOD_FRAME } else { FRAME };
            (self.held, self.rested, self.echoes) =
                (None, now + rest, self.echoes.saturating_sub(1));
            self.difference(term)
        })
    }

    fn difference(&mut self, term: &Terminal) -> Option<ScreenUpdate> {
        let state @ (size, cursor, modes) = (term.size(), term.cursor(), term.modes());
        let stamps: Vec<u64> = (0..size.rows).map(|row| term.row_stamp(row)).collect();
        let changed = (0..)
            .zip(&stamps)
            .filter(|(row, stamp)| self.stamps.get(usize::from(*row)) != Some(stamp));
        let describe = |(row, stamp)| match self.stamps.iter().position(|old| old == stamp) {
            Some(old) => (row, Row::From(old as u16)),
            None => (row, Row::New(term.row(row))),
        };
        let rows: Vec<_> = changed.map(describe).collect();
        self.stamps = stamps;
        let differs = self.sent.replace(state) != Some(state) || !rows.is_empty();
        differs.then_some(ScreenUpdate { block: self.block.id, size, rows, cursor, modes })
    }
}
