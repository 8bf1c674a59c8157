//! Moves bytes between the PTY and the terminal.

use std::io::ErrorKind;
use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

use futures_util::future::OptionFuture;
use parking_lot::Mutex;
use tokio::io::unix::AsyncFd;
use tokio::time::sleep_until;

use super::save::Occasion;
use super::{Console, News};
use crate::procs;

/// How much one block reads before the others have their turn.
const TURN: usize = 16 << 10;
/// More than a PTY holds: whatever comes beyond it is from a program's surviving children.
const LAST_WORDS: usize = 256 << 10;

/// For this long after a key, the other blocks get one turn for each tick of the timer. A flood keeps
/// two processors busy, and the next key would wait for one.
const TYPING: Duration = Duration::from_millis(300);

/// When a user last typed, in any block.
pub(super) static LAST_KEY: Mutex<Option<Instant>> = Mutex::new(None);

#[derive(PartialEq)]
enum Source {
    Drained,
    MayHaveMore,
}

impl Console {
    pub(super) async fn pump(&self, report: &impl Fn(News)) {
        let mut turn_began = 0;
        loop {
            let (pty, has_room, has_input, tell_size_at, news) = {
                let mut inner = self.inner.lock();
                (
                    inner.pty(),
                    inner.has_room(),
                    !inner.input.is_empty(),
                    inner.tell_size_at,
                    std::mem::take(&mut inner.news),
                )
            };
            news.into_iter().for_each(report);
            let Some(pty) = pty else {
                self.wake_pump.notified().await;
                continue;
            };
            tokio::select! {
                () = self.wake_pump.notified() => {}
                Some(()) = OptionFuture::from(tell_size_at.map(|at| sleep_until(at.into()))) => {
                    self.inner.lock().tell_size();
                }
                Ok(()) = procs::writable(pty.as_fd()), if has_input => {
                    self.inner.lock().flush_input();
                }
                Ok(mut ready) = pty.readable(), if has_room => {
                    if self.read_a_turn(&pty) == Source::MayHaveMore {
                        tokio::task::yield_now().await;
                    } else if ready.ready().is_read_closed() {
                        // Nobody holds the far end, and it would be "readable" for ever. A new keeper
                        // connects it again.
                        self.wake_pump.notified().await;
                    } else {
                        ready.clear_ready();
                    }
                    if self.bytes_read() - turn_began >= TURN as u64 {
                        turn_began = self.bytes_read();
                        self.give_way_to_typing().await;
                    }
                }
            }
        }
    }

    async fn give_way_to_typing(&self) {
        let key = LAST_KEY.lock().filter(|at| at.elapsed() < TYPING);
        if key.is_some() && key != self.last_typed() {
            tokio::time::sleep(Duration::from_micros(100)).await;
        }
    }

    /// How much this server has read from the block's programs.
    pub fn bytes_read(&self) -> u64 {
        self.inner.lock().bytes_read
    }

    pub(super) async fn drain(&self) {
        for _ in 0..LAST_WORDS / TURN {
            if !self.inner.lock().has_room() {
                let _ = self.save(Occasion::Flood).await;
            }
            if self.pty().is_none_or(|pty| self.read_some(&pty, 0) == Source::Drained) {
                return;
            }
        }
    }

    /// A read this short has emptied the PTY, and whatever comes later wakes us again. Not asking
    /// twice saves a system call on each echo.
    fn read_a_turn(&self, pty: &AsyncFd<OwnedFd>) -> Source {
        self.read_some(pty, 512)
    }

    fn read_some(&self, pty: &AsyncFd<OwnedFd>, short: usize) -> Source {
        let mut guard = self.inner.lock();
        let inner = &mut *guard;
        let mut total = 0;
        let source = loop {
            let Some(journal) = &mut inner.journal else { break Source::Drained };
            if total >= TURN || journal.log.is_full() {
                break Source::MayHaveMore;
            }
            let (read, events) = match journal.log.read_from(pty.as_fd()) {
                Ok(bytes @ [_, ..]) => (bytes.len(), inner.screen.feed(bytes)),
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                _ => break Source::Drained,
            };
            // The end of the ring, or of its room, cuts a read short too.
            let uncut = journal.log.head().offset % 4096 != 0 && !journal.log.is_full();
            total += read;
            inner.react(events);
            if read < short && uncut {
                break Source::Drained;
            }
        };
        if total > 0 {
            inner.last_output = Instant::now();
            inner.bytes_read += total as u64;
            self.touch(inner);
        }
        source
    }
}

impl super::Inner {
    fn has_room(&self) -> bool {
        self.journal.as_ref().is_none_or(|journal| !journal.log.is_full())
    }
}
