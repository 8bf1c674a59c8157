//! A block's output since its last checkpoint, in a ring that the keeper holds.
//!
//! The server may be killed between any two instructions, so two rules hold throughout. Output is
//! read straight into the ring, whose free part is all zeros: a successor finds bytes that the head
//! does not cover yet by the last one that is not zero. And data is written before the word that
//! makes it count.

use std::io;
use std::ops::Range;
use std::os::fd::{BorrowedFd, OwnedFd};

use serde::{Deserialize, Serialize};

use super::shared::{INPUTS, MARKS, RING_BYTES, Shared, Word};

/// The last byte is the version.
const FORMAT: u64 = u64::from_le_bytes(*b"trp-log\x01");
const CAPACITY: u64 = RING_BYTES as u64;
/// The most that is written before the head moves, and so how far a successor looks past it.
/// A PTY seldom gives more than half of it at once.
const MAX_STEP: u64 = 8 << 10;

/// A point in a block's life: how many bytes and marks came before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub offset: u64,
    pub marks: u64,
}

impl Position {
    /// No block lives long enough to fail this, and nothing that is added to one that passes overflows.
    pub fn is_plausible(self) -> bool {
        self.offset.max(self.marks) < 1 << 62
    }
}

/// A change to the terminal that did not come from the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Resize { cols: u16, rows: u16 },
    ClearHistory,
    NewProgram,
}

impl Mark {
    fn pack(self) -> u64 {
        match self {
            Mark::Resize { cols, rows } => 1 | u64::from(cols) << 16 | u64::from(rows) << 32,
            Mark::ClearHistory => 2,
            Mark::NewProgram => 3,
        }
    }

    fn unpack(word: u64) -> Option<Mark> {
        match word as u16 {
            1 => Some(Mark::Resize { cols: (word >> 16) as u16, rows: (word >> 32) as u16 }),
            2 => Some(Mark::ClearHistory),
            3 => Some(Mark::NewProgram),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry<'a> {
    /// `answered` says that the program has had its replies to the queries among these bytes.
    Output {
        bytes: &'a [u8],
        answered: bool,
    },
    Mark(Mark),
}

/// How far a request's input got on its way to the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputState {
    Started = 1,
    Done = 2,
}

pub struct Log {
    shared: Shared,
}

impl Log {
    /// An empty log that carries on from `start`.
    pub fn create(start: Position) -> io::Result<Log> {
        let shared = Shared::create()?;
        let header = shared.header();
        for word in [&header.head, &header.tail, &header.zeroed, &header.answered] {
            word.set(start.offset);
        }
        header.mark_head.set(start.marks);
        header.mark_tail.set(start.marks);
        header.format.set(FORMAT);
        Ok(Log { shared })
    }

    /// Takes over a log, and finishes whatever its last writer was doing.
    pub fn open(fd: OwnedFd) -> io::Result<Log> {
        let mut log = Log { shared: Shared::open(fd)? };
        let (zeroed, tail, head) = (log.shared.header().zeroed.get(), log.tail(), log.head());
        let sound = log.shared.header().format.get() == FORMAT
            && head.is_plausible()
            && (zeroed..=head.offset).contains(&tail.offset)
            && head.offset - zeroed <= CAPACITY
            && head.marks.checked_sub(tail.marks).is_some_and(|marks| marks <= MARKS as u64);
        if !sound {
            return Err(io::Error::new(
                io::ErrorKind::InvalidData,
                "the output log is damaged or of another version",
            ));
        }
        // Trailing NULs are missed, and a terminal ignores them anyway.
        let unrecorded = log.shared.peek(log.next_step())?.iter().rposition(|&byte| byte != 0);
        log.advance(unrecorded.map_or(0, |last| last + 1));
        log.zero_trimmed();
        Ok(log)
    }

    pub fn fd(&self) -> BorrowedFd<'_> {
        self.shared.fd()
    }

    pub fn head(&self) -> Position {
        let header = self.shared.header();
        Position { offset: header.head.get(), marks: header.mark_head.get() }
    }

    pub fn tail(&self) -> Position {
        let header = self.shared.header();
        Position { offset: header.tail.get(), marks: header.mark_tail.get() }
    }

    /// One `read` straight into the ring, which must not be full. Empty means end of file.
    pub fn read_from(&mut self, pty: BorrowedFd) -> io::Result<&[u8]> {
        let step = self.next_step();
        if step.is_empty() {
            return Err(io::ErrorKind::StorageFull.into());
        }
        // A page fault inside `read` can fail when SIGKILL arrives, after the kernel has taken the
        // bytes from the PTY.
        self.shared.fault_in(step.clone());
        let read = rustix::io::read(pty, &mut self.shared.ring_mut()[step.clone()])?;
        self.advance(read);
        Ok(&self.shared.ring()[step][..read])
    }

    /// Records a mark at the head. With no room left, the oldest is dropped.
    pub fn mark(&mut self, mark: Mark) {
        let (header, head) = (self.shared.header(), self.head());
        if head.marks - header.mark_tail.get() == MARKS as u64 {
            header.mark_tail.set(header.mark_tail.get() + 1);
        }
        let [offset, packed] = self.mark_at(head.marks);
        offset.set(head.offset);
        packed.set(mark.pack());
        header.mark_head.set(head.marks + 1);
    }

    /// Records that every query up to the head has been answered.
    pub fn set_answered(&mut self) {
        let header = self.shared.header();
        header.answered.set(header.head.get());
    }

    pub fn is_full(&self) -> bool {
        self.next_step().is_empty()
    }

    /// What is left is about enough to last until a checkpoint is written.
    pub fn wants_checkpoint(&self) -> bool {
        let (head, tail) = (self.head(), self.tail());
        head.offset - tail.offset >= CAPACITY / 4 * 3 || head.marks - tail.marks >= MARKS as u64 / 2
    }

    /// Everything after `from` that the log still holds, in order.
    pub fn replay(&self, from: Position) -> impl Iterator<Item = Entry<'_>> {
        let (head, answered) = (self.head(), self.shared.header().answered.get());
        let mut at = self.clamp(from);
        std::iter::from_fn(move || {
            let mut end = head.offset;
            while at.marks < head.marks {
                let [offset, packed] = self.mark_at(at.marks);
                if offset.get() > at.offset {
                    end = end.min(offset.get());
                    break;
                }
                at.marks += 1;
                if let Some(mark) = Mark::unpack(packed.get()) {
                    return Some(Entry::Mark(mark));
                }
            }
            let was_answered = at.offset < answered;
            let [range, _] = in_ring(at.offset..if was_answered { end.min(answered) } else { end });
            at.offset += range.len() as u64;
            (!range.is_empty()).then(|| Entry::Output {
                bytes: &self.shared.ring()[range],
                answered: was_answered,
            })
        })
    }

    /// Forgets what a checkpoint covers. `give_back` also frees every page with no live byte, which
    /// a flood would only fault in again.
    pub fn trim(&mut self, upto: Position, give_back: bool) {
        let upto = self.clamp(upto);
        self.shared.header().mark_tail.set(upto.marks);
        self.shared.header().tail.set(upto.offset);
        let head = self.head().offset;
        // A dead range that began in the middle of a page would leave that page behind.
        let dead = if head == upto.offset { 0..CAPACITY } else { head..upto.offset + CAPACITY };
        if give_back && in_ring(dead).into_iter().all(|range| self.shared.give_back(range)) {
            self.shared.header().zeroed.set(upto.offset);
        }
        self.zero_trimmed();
    }

    /// What became of the input of one of the last few requests.
    pub fn input_state(&self, key: u64) -> Option<InputState> {
        self.input(key).map(|[_, state]| match state.get() {
            done if done == InputState::Done as u64 => InputState::Done,
            _ => InputState::Started,
        })
    }

    pub fn set_input_state(&mut self, key: u64, state: InputState) {
        let [_, word] = self.input(key).unwrap_or_else(|| {
            let header = self.shared.header();
            let next = header.next_input.get();
            header.next_input.set(next.wrapping_add(1));
            let entry = &header.inputs[next as usize % INPUTS];
            entry[1].set(0);
            entry[0].set(key);
            entry
        });
        word.set(state as u64);
    }

    /// The number of the last input that was taken from this client, if it is known.
    pub fn typed(&self, client: u64) -> Option<u64> {
        self.typist(client).map(|[_, number]| number.get())
    }

    pub fn set_typed(&mut self, client: u64, number: u64) {
        if let Some([_, word]) = self.typist(client) {
            return word.set(number);
        }
        let header = self.shared.header();
        let next = header.next_typist.get();
        header.next_typist.set(next.wrapping_add(1));
        let entry = &header.typists[next as usize % header.typists.len()];
        entry[0].set(0);
        entry[1].set(number);
        entry[0].set(client);
    }

    fn typist(&self, client: u64) -> Option<&[Word; 2]> {
        self.shared.header().typists.iter().find(|[known, _]| known.get() == client)
    }

    fn input(&self, key: u64) -> Option<&[Word; 2]> {
        self.shared
            .header()
            .inputs
            .iter()
            .find(|[known, state]| known.get() == key && state.get() != 0)
    }

    fn mark_at(&self, index: u64) -> &[Word; 2] {
        &self.shared.header().marks[index as usize % MARKS]
    }

    fn clamp(&self, position: Position) -> Position {
        let (tail, head) = (self.tail(), self.head());
        Position {
            offset: position.offset.clamp(tail.offset, head.offset),
            marks: position.marks.clamp(tail.marks, head.marks),
        }
    }

    /// Where in the ring the next bytes go.
    fn next_step(&self) -> Range<usize> {
        let header = self.shared.header();
        let head = header.head.get();
        let [first, _] = in_ring(head..(head + MAX_STEP).min(header.zeroed.get() + CAPACITY));
        first
    }

    fn advance(&mut self, bytes: usize) {
        let head = &self.shared.header().head;
        head.set(head.get() + bytes as u64);
    }

    fn zero_trimmed(&mut self) {
        let tail = self.tail().offset;
        for range in in_ring(self.shared.header().zeroed.get()..tail) {
            self.shared.ring_mut()[range].fill(0);
        }
        self.shared.header().zeroed.set(tail);
    }
}

/// Where a range of offsets lies in the ring: up to its end, and on from its start.
fn in_ring(offsets: Range<u64>) -> [Range<usize>; 2] {
    let start = (offsets.start % CAPACITY) as usize;
    let end = start + (offsets.end - offsets.start) as usize;
    [start..end.min(RING_BYTES), 0..end.saturating_sub(RING_BYTES)]
}
