//! A cell of a row in 32 bits: a character as UTF-8, or the place of a cluster in the row's store.
//! History is UTF-8 too, so a row goes there without a branch for each character.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::unicode::{decode, utf8_len};

// These take the two fixed bits of a character's fourth byte.
const WIDE: u32 = 1 << 31;
const CLUSTER: u32 = 1 << 30;
const PAYLOAD: u32 = CLUSTER - 1;
const FOURTH_BYTE: u32 = 0x80 << 24;
const CLUSTER_LEN_BITS: u32 = 7;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cell(u32);

impl Cell {
    pub const BLANK: Cell = Cell::ascii(b' ');
    /// The right half of a wide cell. No character starts with this byte.
    pub const TAIL: Cell = Cell(0x80);

    pub const fn ascii(byte: u8) -> Cell {
        Cell(byte as u32)
    }

    /// From a character's bytes, the first lowest.
    pub fn character(utf8: u32, width: usize) -> Cell {
        Cell(utf8 & PAYLOAD | (u32::from(width > 1) * WIDE))
    }

    pub fn cluster(place: Range<usize>, width: usize) -> Cell {
        let place = (place.start as u32) << CLUSTER_LEN_BITS | place.len() as u32;
        Cell(CLUSTER | Cell::character(place, width).0)
    }

    pub fn width(self) -> usize {
        1 + usize::from(self.0 & WIDE != 0)
    }

    pub fn is_ascii(self) -> bool {
        self.0 < 0x80
    }

    /// For a cell that is known to be ASCII.
    pub fn byte(self) -> u8 {
        self.0 as u8
    }

    pub fn cluster_place(self) -> Option<Range<usize>> {
        let start = ((self.0 & PAYLOAD) >> CLUSTER_LEN_BITS) as usize;
        let len = (self.0 % (1 << CLUSTER_LEN_BITS)) as usize;
        (self.0 & CLUSTER != 0).then_some(start..start + len)
    }

    /// For a cell that is no cluster: bytes, and how many of them count. A tail has none.
    #[inline]
    pub fn utf8(self) -> ([u8; 4], usize) {
        ((self.0 & PAYLOAD | FOURTH_BYTE).to_le_bytes(), utf8_len(self.byte()))
    }

    /// For a cell that is no cluster.
    #[inline]
    pub fn to_char(self) -> Option<char> {
        decode(&self.utf8().0).map(|decoded| decoded.c)
    }
}
