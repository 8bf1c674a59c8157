//! What is on its way to the program, in order. A program that does not read holds up nobody else.

use std::collections::VecDeque;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Instant;

use rustix::io::Errno;
use rustix::termios::{LocalModes, SpecialCodeIndex, tcgetattr};
use tokio::sync::oneshot;
use troupe_proto::rpc::RequestKey;
use troupe_proto::{ErrorKind, Result, fail};
use troupe_term::Terminal;

use super::{Console, Inner, Link};
use crate::journal::InputState;

const MAX_QUEUED: usize = 64 << 20;
/// A program that asks and asks without reading stops being answered.
const MAX_REPLIES: usize = 4096;
/// In line mode the kernel drops what does not fit in its line buffer.
const LINE_BUFFER: usize = if cfg!(target_os = "linux") { 4000 } else { 1000 };

#[derive(Default)]
pub struct InputQueue {
    items: VecDeque<Item>,
    bytes: usize,
    /// While the keyboard is reserved: what others have sent.
    held: Option<Vec<Item>>,
}

#[derive(Default)]
struct Item {
    bytes: Vec<u8>,
    written: usize,
    /// Written since the last line break.
    line: usize,
    key: Option<RequestKey>,
    done: Option<oneshot::Sender<()>>,
}

impl InputQueue {
    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub fn hold(&mut self) {
        self.held.get_or_insert_default();
    }

    pub fn abandon(&mut self) {
        *self = InputQueue::default();
    }
}

impl Item {
    /// One write, of as much as the PTY will keep.
    fn write_some(&mut self, pty: BorrowedFd) -> Result<(), Errno> {
        let mut rest = &self.bytes[self.written..];
        if self.bytes.len() > LINE_BUFFER
            && let Ok(modes) = tcgetattr(pty)
            && modes.local_modes.contains(LocalModes::ICANON)
        {
            if self.line >= LINE_BUFFER {
                // In mid-line, the end-of-file key hands the line so far to the reader and adds nothing.
                rustix::io::write(pty, &[modes.special_codes[SpecialCodeIndex::VEOF]])?;
                self.line = 0;
            }
            rest = &rest[..rest.len().min(LINE_BUFFER - self.line)];
        }
        let sent = &rest[..rustix::io::write(pty, rest)?];
        self.written += sent.len();
        self.line = memchr::memrchr2(b'\n', b'\r', sent)
            .map_or(self.line + sent.len(), |at| sent.len() - at - 1);
        Ok(())
    }
}

impl Console {
    /// Passes on what a user typed. It is dropped if there is no program, or far too much is waiting.
    pub fn type_input(&self, encode: impl FnOnce(&Terminal, &mut Vec<u8>)) {
        let now = Some(Instant::now());
        (self.inner.lock().last_typed, *super::pump::LAST_KEY.lock()) = (now, now);
        self.report_input(encode);
    }

    /// As [`Console::type_input`], for what is not typing: focus changes and pointer motion.
    pub fn report_input(&self, encode: impl FnOnce(&Terminal, &mut Vec<u8>)) {
        let _ = self.push(Item::default(), encode);
    }

    /// Queues input at once, and returns the wait for the PTY to take all of it. Input under a
    /// `key` that was seen before, by this server or the last, is not sent again.
    pub fn write<F: FnOnce(&Terminal, &mut Vec<u8>)>(
        &self,
        key: Option<RequestKey>,
        encode: F,
    ) -> impl Future<Output = Result<()>> + use<F> {
        let (done, taken) = oneshot::channel();
        let earlier = self.input_state(key);
        self.inner.lock().last_input = Some(Instant::now());
        let queued = match earlier {
            None => self.push(Item { key, done: Some(done), ..Item::default() }, encode),
            Some(_) => Ok(()),
        };
        async move {
            queued?;
            match earlier {
                Some(InputState::Done) => Ok(()),
                Some(InputState::Started) => fail!(
                    OutcomeUnknown,
                    "outcome unknown: the server went away while sending this; look at the block before sending it again"
                ),
                None => taken.await.map_err(|_| {
                    ErrorKind::NotRunning.with("the program ended before it read all of this")
                }),
            }
        }
    }

    /// Notes, where the next server will find it, that a client's inputs up to `number` are dealt with.
    pub fn set_typed(&self, client: u64, number: u64) {
        if let Some(journal) = &mut self.inner.lock().journal {
            journal.log.set_typed(client, number);
        }
    }

    /// Whether it is certain that no server has taken this input of a client's.
    pub fn missed(&self, client: u64, number: u64) -> bool {
        let inner = self.inner.lock();
        inner
            .journal
            .as_ref()
            .and_then(|journal| journal.log.typed(client))
            .is_some_and(|last| last < number)
    }

    /// How far the input of the request with this key got.
    pub fn input_state(&self, key: Option<RequestKey>) -> Option<InputState> {
        self.inner.lock().journal.as_ref()?.log.input_state(key?)
    }

    fn push(&self, mut item: Item, encode: impl FnOnce(&Terminal, &mut Vec<u8>)) -> Result<()> {
        let mut inner = self.inner.lock();
        encode(&inner.screen.term, &mut item.bytes);
        if matches!(inner.link, Link::None) {
            fail!(NotRunning, "the block has no running program; `troupe start` starts it");
        }
        if inner.input.bytes + item.bytes.len() > MAX_QUEUED {
            fail!(
                TooLarge,
                "over {} MB of input would be waiting for the program; send more once it has read that",
                MAX_QUEUED >> 20
            );
        }
        match &mut inner.input.held {
            Some(held) => held.push(item),
            None => inner.enqueue(item),
        }
        if !inner.input.is_empty() {
            self.wake_pump.notify_one();
        }
        Ok(())
    }
}

impl Inner {
    pub(super) fn reply(&mut self, bytes: Vec<u8>) {
        let room = self.input.items.len() < MAX_REPLIES && self.input.bytes < MAX_QUEUED / 2;
        if !bytes.is_empty() && room && matches!(self.link, Link::Pty(_)) {
            self.enqueue(Item { bytes, ..Item::default() });
        }
    }

    /// Input from whoever has reserved the keyboard.
    pub(super) fn jump_hold(&mut self, bytes: Vec<u8>, done: oneshot::Sender<()>) {
        if self.input.held.is_some() {
            self.enqueue(Item { bytes, done: Some(done), ..Item::default() });
        }
    }

    pub(super) fn release_hold(&mut self) {
        self.input.held.take().into_iter().flatten().for_each(|item| self.enqueue(item));
    }

    fn enqueue(&mut self, item: Item) {
        self.input.bytes += item.bytes.len();
        self.input.items.push_back(item);
        if self.input.items.len() == 1 {
            self.flush_input();
        }
    }

    /// Writes until the queue is empty or the PTY is full.
    pub(super) fn flush_input(&mut self) {
        // Whatever this input starts must find the right size.
        if self.tell_size_at.is_some() {
            self.tell_size();
        }
        while let Some(item) = self.input.items.front_mut() {
            let mut note = |key: Option<RequestKey>, state| {
                if let (Some(key), Some(journal)) = (key, &mut self.journal) {
                    journal.log.set_input_state(key, state);
                }
            };
            note(item.key, InputState::Started);
            while let Link::Pty(pty) = &self.link
                && item.written < item.bytes.len()
            {
                if item.write_some(pty.as_fd()).is_err_and(|error| error != Errno::INTR) {
                    return;
                }
            }
            note(item.key, InputState::Done);
            self.input.bytes -= item.bytes.len();
            if let Some(done) = self.input.items.pop_front().and_then(|item| item.done) {
                let _ = done.send(());
            }
        }
    }
}
