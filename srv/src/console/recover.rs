//! The one recovery path, for an actor's panic, a killed server, an upgrade and a reboot alike:
//! load the checkpoint, replay the log, go live.

use std::os::fd::OwnedFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use troupe_proto::Result;
use troupe_proto::error::Doing;
use troupe_proto::vt::Size;
use troupe_term::Event;

use super::{Console, Journal, Screen};
use crate::journal::{Checkpoint, CheckpointStore, Entry, Loaded, Log, Position};

/// Output is replayed in pieces of this size, and one that makes the terminal panic is left out.
const PIECE: usize = 4096;
/// After this many such pieces, all of the log's output is left out.
const MAX_BAD_PIECES: usize = 8;

/// A screen at the head of the log, and what its program has not yet been told.
struct Replayed {
    screen: Screen,
    replies: Vec<u8>,
    events: Vec<Event>,
}

impl Console {
    /// Rebuilds the terminal from the checkpoint in `folder` and from `log`, if one survived, and
    /// connects `pty`. Returns what the user must be told.
    ///
    /// It blocks the runtime, so that nothing can write to the log between the replay and going live.
    pub fn recover(
        &self,
        folder: PathBuf,
        log: Option<OwnedFd>,
        pty: Option<OwnedFd>,
    ) -> Result<Vec<String>> {
        let mut notices = Vec::new();
        let (mut store, checkpoint) = load(folder, &mut notices);
        let from =
            checkpoint.as_ref().map_or_else(Position::default, |checkpoint| checkpoint.position);
        let mut log = match log.map(Log::open) {
            Some(Ok(log)) => log,
            lost => {
                notices.extend(
                    lost.and_then(Result::err)
                        .map(|cause| format!("its latest output is lost: {cause}")),
                );
                Log::create(from).doing("make the output log")?
            }
        };
        // The last writer may have been killed in a flood, with every page in use.
        log.trim(log.tail(), true);
        let (mut size, history_limit) = {
            let inner = self.inner.lock();
            (inner.screen.term.size(), inner.history_limit)
        };
        if log.tail().marks > 0 {
            // With no checkpoint, only the PTY would know of the resizes that have left the log.
            size = pty.as_ref().and_then(size_of_pty).unwrap_or(size);
        }

        let (mut checkpoint, mut bad_pieces) = (checkpoint, Vec::new());
        let Replayed { mut screen, replies, events } = loop {
            let screen = match checkpoint.as_ref().map(restore) {
                Some(Ok(screen)) => screen,
                Some(Err(cause)) => {
                    let aside = store.set_aside();
                    notices.push(damaged(&cause, &aside));
                    checkpoint = None;
                    continue;
                }
                None => Screen::new(size, history_limit),
            };
            match replay(screen, &log, from, &bad_pieces) {
                Ok(replayed) => break replayed,
                Err(piece) => bad_pieces.push(piece),
            }
        };
        if !bad_pieces.is_empty() {
            notices.push(
                "some of its output crashed the terminal and was dropped; the program runs on"
                    .into(),
            );
        } else if notices.is_empty() && log.tail().offset > from.offset {
            notices.push(
                "some of its output could not be saved, and was lost with the last server".into(),
            );
        }
        screen.term.set_history_limit(history_limit);

        {
            let mut inner = self.inner.lock();
            let unsaved_since =
                (log.head() != log.tail() || !notices.is_empty()).then(Instant::now);
            let checkpoints = Arc::new(tokio::sync::Mutex::new(store));
            // Whether the log holds an erasure is not worth knowing: it is rare that it holds anything.
            inner.journal =
                Some(Journal { log, checkpoints, unsaved_since, scrub: unsaved_since.is_some() });
            inner.screen = screen;
            inner.generation += 1;
        }
        if pty.is_some() {
            self.connect(pty)?;
        }
        let mut inner = self.inner.lock();
        inner.react(events);
        inner.reply(replies);
        let _ = self.changed.send(());
        Ok(notices)
    }
}

fn load(folder: PathBuf, notices: &mut Vec<String>) -> (CheckpointStore, Option<Checkpoint>) {
    match CheckpointStore::open(folder) {
        (store, Loaded::Ok(checkpoint)) => (store, Some(checkpoint)),
        (store, Loaded::None) => (store, None),
        (store, Loaded::Damaged { set_aside, cause }) => {
            notices.push(damaged(&cause, &set_aside));
            (store, None)
        }
    }
}

/// A checkpoint that stopped every server from starting would leave the programs unread.
fn restore(checkpoint: &Checkpoint) -> Result<Screen, String> {
    catch_unwind(|| Screen::restore(checkpoint))
        .unwrap_or_else(|_| Err("it crashed the terminal".into()))
}

fn size_of_pty(pty: &OwnedFd) -> Option<Size> {
    let size = rustix::termios::tcgetwinsize(pty).ok()?;
    Size { cols: size.ws_col, rows: size.ws_row }.checked().ok()
}

fn damaged(cause: &str, aside: &std::path::Path) -> String {
    format!("its saved screen was damaged ({cause}) and is set aside as {}", aside.display())
}

/// Fails with the number of a piece that made the terminal panic.
fn replay(
    mut screen: Screen,
    log: &Log,
    from: Position,
    bad_pieces: &[usize],
) -> Result<Replayed, usize> {
    let (mut replies, mut events, mut number) = (Vec::new(), Vec::new(), 0);
    if bad_pieces.len() < MAX_BAD_PIECES {
        let pieces = log.replay(from).flat_map(|entry| {
            let (bytes, answered, mark) = match entry {
                Entry::Output { bytes, answered } => (bytes, answered, None),
                Entry::Mark(_) => (&[][..], true, Some(entry)),
            };
            bytes.chunks(PIECE).map(move |bytes| Entry::Output { bytes, answered }).chain(mark)
        });
        let run = AssertUnwindSafe(|| {
            for piece in pieces {
                number += 1;
                match piece {
                    _ if bad_pieces.contains(&number) => {}
                    Entry::Mark(mark) => screen.apply(mark),
                    Entry::Output { bytes, answered: true } => drop(screen.feed(bytes)),
                    Entry::Output { bytes, answered: false } => {
                        events.extend(screen.feed(bytes));
                        replies.extend(screen.term.take_replies());
                    }
                }
                screen.term.take_replies();
            }
        });
        catch_unwind(run).map_err(|_| number)?;
    }
    Ok(Replayed { screen, replies, events })
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    const POISON: &str = "<poison>";

    /// Stands in for a bug in the terminal.
    pub fn panic_on_poison(bytes: &[u8]) {
        assert!(memchr::memmem::find(bytes, POISON.as_bytes()).is_none());
    }

    #[test]
    fn output_that_crashes_the_terminal_again_is_dropped_and_the_rest_is_kept() {
        let folder = tempfile::tempdir().unwrap();
        let mut log = Log::create(Position::default()).unwrap();
        log.append(b"before ");
        log.set_answered();
        log.append(format!("{POISON:PIECE$}after").as_bytes());

        let console = Console::new(Size::DEFAULT, 100);
        let log = log.fd().try_clone_to_owned().ok();
        let notices = console.recover(folder.path().into(), log, None).unwrap();
        assert!(notices.len() == 1 && notices[0].contains("dropped"), "{notices:?}");
        assert_eq!(console.with(|term| term.row(0).text), "before after");
    }
}
