//! Writes checkpoints, which free the log and are what a reboot leaves.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;
use troupe_proto::Result;
use troupe_proto::error::Doing;
use troupe_term::{Snapshot, Terminal};

use super::capture::{Captures, FIRST_BLOB};
use super::{Console, News, Screen};
use crate::actor::blocking;
use crate::journal::{Checkpoint, Position, WriteOptions};
use crate::procs;

const QUIET: Duration = Duration::from_secs(1);
/// A block that is never quiet is saved this often.
const AT_LATEST: Duration = Duration::from_secs(15);
/// How long after a failed write, as on a full disk, the next is tried.
pub const SAVE_RETRY: Duration = Duration::from_secs(2);
const VERSION: u32 = 1;

/// Many blocks fall quiet together, and each writer is a thread with a heap of its own.
static WRITERS: Semaphore = Semaphore::const_new(2);

#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    Quiet,
    /// The log is filling: be quick.
    Flood,
}

#[derive(Serialize, Deserialize)]
struct Head<'a, C> {
    version: u32,
    terminal: &'a [u8],
    captures: C,
}

impl Screen {
    fn checkpoint(&self, position: Position) -> Result<Checkpoint> {
        let Snapshot { head, segments } = self.term.snapshot();
        let head = Head { version: VERSION, terminal: &head, captures: &self.captures };
        let blobs = segments.into_iter().chain(self.captures.blobs());
        Ok(Checkpoint {
            position,
            head: postcard::to_vec(&head).doing("encode the screen")?,
            blobs: blobs.collect(),
        })
    }

    pub(super) fn restore(checkpoint: &Checkpoint) -> Result<Screen, String> {
        let head: Head<Captures> =
            postcard::from_bytes(&checkpoint.head).map_err(|error| error.to_string())?;
        if head.version != VERSION {
            return Err(format!("it is in format {}", head.version));
        }
        let segments =
            checkpoint.blobs.iter().filter(|(id, _)| *id < FIRST_BLOB).cloned().collect();
        let term = Terminal::restore(Snapshot { head: head.terminal.to_vec(), segments });
        Ok(Screen {
            term: term.map_err(|error| error.to_string())?,
            captures: head
                .captures
                .with_blobs(&checkpoint.blobs)
                .ok_or("a part of it is missing")?,
        })
    }
}

impl Console {
    /// Sets no timer while there is nothing to save.
    pub(super) async fn keep_saved(&self) {
        loop {
            let Some((due, occasion)) = self.next_save() else {
                self.wake_saver.notified().await;
                continue;
            };
            if due > Instant::now() {
                let _ = tokio::time::timeout_at(due.into(), self.wake_saver.notified()).await;
                continue;
            }
            let _turn = if occasion == Occasion::Quiet {
                tokio::select! {
                    turn = WRITERS.acquire() => turn.ok(),
                    () = self.wake_saver.notified() => continue,
                }
            } else {
                None
            };
            let saved = self.save(occasion).await;
            if occasion == Occasion::Quiet || saved.is_err() {
                self.inner.lock().news.push(News::Saved(saved));
                self.wake_pump.notify_one();
            }
        }
    }

    fn next_save(&self) -> Option<(Instant, Occasion)> {
        let inner = self.inner.lock();
        let journal = inner.journal.as_ref()?;
        let since = journal.unsaved_since?;
        Some(match journal.log.wants_checkpoint() {
            true => (Instant::now(), Occasion::Flood),
            false => {
                ((inner.last_output.max(since) + QUIET).min(since + AT_LATEST), Occasion::Quiet)
            }
        })
    }

    /// Saves what no checkpoint has yet, as before a shutdown.
    pub async fn save_now(&self) -> Result<()> {
        self.save(Occasion::Quiet).await
    }

    /// Stops saving, once a write in progress is over.
    pub async fn close_journal(&self) {
        let journal = self.inner.lock().journal.take();
        if let Some(journal) = journal {
            drop(journal.checkpoints.lock().await);
        }
    }

    pub(super) async fn save(&self, occasion: Occasion) -> Result<()> {
        let Some(store) =
            self.inner.lock().journal.as_ref().map(|journal| journal.checkpoints.clone())
        else {
            return Ok(());
        };
        let mut store = store.lock_owned().await;
        let quiet = occasion == Occasion::Quiet;
        let (checkpoint, options, generation) = {
            let inner = &mut *self.inner.lock();
            let Some(journal) = &mut inner.journal else { return Ok(()) };
            if journal.unsaved_since.take().is_none() && journal.log.head() == journal.log.tail() {
                return Ok(());
            }
            if quiet {
                inner.screen.term.compact();
            } else {
                // A quiet save must follow, to sync this one and give the log's pages back.
                journal.unsaved_since = Some(Instant::now());
            }
            let options =
                WriteOptions { sync: quiet, scrub: quiet && std::mem::take(&mut journal.scrub) };
            (inner.screen.checkpoint(journal.log.head())?, options, inner.generation)
        };
        let position = checkpoint.position;
        let written = blocking(move || {
            let written = store.write(&checkpoint, options);
            if quiet && WRITERS.available_permits() > 0 {
                drop(checkpoint);
                procs::trim_memory();
            }
            written
        });
        let written = written.await?.doing("save the screen");

        let inner = &mut *self.inner.lock();
        if let Some(journal) = inner.journal.as_mut().filter(|_| inner.generation == generation) {
            if written.is_err() {
                journal.scrub |= options.scrub;
                journal.unsaved_since = Some(Instant::now() + SAVE_RETRY);
            }
            // Without a checkpoint the log is all that a crash would leave, so it is kept for as
            // long as it can be. But a full log would stall the program.
            if written.is_ok() || journal.log.wants_checkpoint() {
                journal.log.trim(position, quiet);
                self.wake_pump.notify_one();
            }
        }
        written
    }
}
