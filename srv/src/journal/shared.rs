//! The shared memory under a log: one page of words, then the ring's bytes.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering, compiler_fence};

use memmap2::MmapRaw;

/// A flood pays for a checkpoint each time round. Pages are only held while they are in use.
pub const RING_BYTES: usize = 8 << 20;
pub const MARKS: usize = 128;
pub const INPUTS: usize = 64;
const SMALLEST_PAGE: usize = 4096;
const HEADER_BYTES: usize = SMALLEST_PAGE;

/// A number that is written whole and in program order, so a killed writer leaves a prefix of its steps.
#[repr(transparent)]
pub struct Word(AtomicU64);

impl Word {
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Acquire)
    }

    pub fn set(&self, value: u64) {
        self.0.store(value, Ordering::Release);
        compiler_fence(Ordering::SeqCst);
    }
}

/// Offsets count bytes, and marks, since the block began. `zeroed <= tail <= head`.
#[repr(C)]
pub struct Header {
    pub format: Word,
    pub head: Word,
    pub tail: Word,
    /// Trimmed bytes before this are zero again.
    pub zeroed: Word,
    pub answered: Word,
    pub mark_head: Word,
    pub mark_tail: Word,
    pub next_input: Word,
    /// Each is an offset and a packed mark.
    pub marks: [[Word; 2]; MARKS],
    /// Each is a key and its state.
    pub inputs: [[Word; 2]; INPUTS],
    pub next_typist: Word,
    /// A client, and the number of the last input that was taken from it.
    pub typists: [[Word; 2]; 8],
}

const _: () = assert!(size_of::<Header>() <= HEADER_BYTES);

/// Only one `Shared` of a file may be in use at a time. The keeper holds the file but never maps it.
pub struct Shared {
    file: File,
    map: MmapRaw,
}

impl Shared {
    pub fn create() -> io::Result<Shared> {
        let file = anonymous_file()?;
        file.set_len((HEADER_BYTES + RING_BYTES) as u64)?;
        Shared::open(file.into())
    }

    pub fn open(fd: OwnedFd) -> io::Result<Shared> {
        let file = File::from(fd);
        let map = MmapRaw::map_raw(&file)?;
        if map.len() != HEADER_BYTES + RING_BYTES {
            return Err(io::Error::new(
                io::ErrorKind::InvalidData,
                "the output log has the wrong size",
            ));
        }
        Ok(Shared { file, map })
    }

    pub fn fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }

    pub fn header(&self) -> &Header {
        // SAFETY: the mapping is page-aligned and holds a header, whose atomics accept any bits.
        unsafe { &*self.map.as_ptr().cast() }
    }

    pub fn ring(&self) -> &[u8] {
        // SAFETY: `open` checked the length, and the ring is written only through `&mut self`.
        unsafe { std::slice::from_raw_parts(self.map.as_ptr().add(HEADER_BYTES), RING_BYTES) }
    }

    pub fn ring_mut(&mut self) -> &mut [u8] {
        // SAFETY: as for `ring`, and `&mut self` excludes every other view of it.
        unsafe {
            std::slice::from_raw_parts_mut(self.map.as_mut_ptr().add(HEADER_BYTES), RING_BYTES)
        }
    }

    /// Makes the pages under a part of the ring, which must be all zeros, present and writable.
    pub fn fault_in(&mut self, range: Range<usize>) {
        let ring = self.ring_mut();
        for index in range.clone().step_by(SMALLEST_PAGE).chain(range.last()) {
            // SAFETY: the pointer comes from a live mutable reference.
            unsafe { std::ptr::write_volatile(&mut ring[index], 0) };
        }
    }

    /// Copies part of the ring. Looking through the mapping would allocate its empty pages.
    pub fn peek(&self, range: Range<usize>) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; range.len()];
        self.file.read_exact_at(&mut bytes, (HEADER_BYTES + range.start) as u64)?;
        Ok(bytes)
    }

    /// Zeroes part of the ring by freeing its pages. Returns false where that cannot be done.
    pub fn give_back(&mut self, range: Range<usize>) -> bool {
        range.is_empty()
            || punch_hole(&self.file, (HEADER_BYTES + range.start) as u64, range.len() as u64)
    }
}

#[cfg(target_os = "linux")]
fn anonymous_file() -> io::Result<File> {
    Ok(rustix::fs::memfd_create("troupe-log", rustix::fs::MemfdFlags::CLOEXEC)?.into())
}

#[cfg(target_os = "linux")]
fn punch_hole(file: &File, offset: u64, len: u64) -> bool {
    use rustix::fs::{FallocateFlags, fallocate};
    fallocate(file, FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE, offset, len).is_ok()
}

#[cfg(not(target_os = "linux"))]
fn anonymous_file() -> io::Result<File> {
    tempfile::tempfile()
}

#[cfg(not(target_os = "linux"))]
fn punch_hole(_: &File, _: u64, _: u64) -> bool {
    false
}
