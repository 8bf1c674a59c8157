//! A chunk of history, compressed and never changed again.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{blob::Blob, chunk::Chunk};

/// A full chunk and one more row stay far below this, so a segment that claims more is damaged.
const MAX_UNPACKED: usize = 16 << 20;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Codec {
    /// For the output path.
    Lz4,
    /// A third smaller, for segments that have stayed.
    Zstd,
    /// For a flood, in which segments are dropped moments after they are sealed.
    Plain,
}

impl Codec {
    fn pack(self, bytes: &[u8]) -> Cow<'_, [u8]> {
        match self {
            Codec::Plain => bytes.into(),
            Codec::Lz4 => lz4_flex::block::compress(bytes).into(),
            Codec::Zstd => zstd::bulk::compress(bytes, 1).expect("level 1 takes any bytes").into(),
        }
    }

    /// Empty if `packed` is damaged.
    fn unpack(self, packed: &[u8], len: usize) -> Vec<u8> {
        let bytes = match self {
            Codec::Plain => (packed.len() == len).then(|| packed.to_vec()),
            Codec::Lz4 => lz4_flex::block::decompress(packed, len).ok(),
            Codec::Zstd => zstd::bulk::decompress(packed, len).ok(),
        };
        bytes.unwrap_or_default()
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Segment {
    /// A terminal never gives two segments the same one.
    pub id: u64,
    pub lines: usize,
    pub codec: Codec,
    /// The lengths of the text and of the records.
    unpacked: [usize; 2],
    packed: [usize; 2],
    /// The packed text, and then the packed records.
    #[serde(skip)]
    pub blob: Blob,
}

impl Segment {
    pub fn seal(id: u64, chunk: &Chunk, codec: Codec) -> Segment {
        let parts = [&chunk.text, &chunk.records];
        let packed = parts.map(|bytes| codec.pack(bytes));
        Segment {
            id,
            lines: chunk.lines(),
            codec,
            unpacked: parts.map(Vec::len),
            packed: packed.each_ref().map(|bytes| bytes.len()),
            blob: packed.concat().into(),
        }
    }

    pub fn is_valid(&self) -> bool {
        (1..=self.unpacked[0].min(super::SEGMENT_LINES)).contains(&self.lines)
            && self.unpacked.iter().chain(&self.packed).all(|len| *len <= MAX_UNPACKED)
    }

    /// What it counts for against the history's budget: bytes held, or text to read if that is more.
    pub fn weight(&self) -> usize {
        self.unpacked[0].max(self.packed.iter().sum())
    }

    /// The lines without their styles. A damaged segment has none.
    pub fn text(&self) -> Vec<u8> {
        let bytes = self.blob.read().unwrap_or_default();
        self.codec.unpack(bytes.get(..self.packed[0]).unwrap_or_default(), self.unpacked[0])
    }

    /// `None` if damage has changed the number of lines.
    pub fn intact(&self) -> Option<Chunk> {
        Some(self.open()).filter(|chunk| chunk.lines() == self.lines)
    }

    pub fn open(&self) -> Chunk {
        let bytes = self.blob.read().unwrap_or_default();
        let (text, records) = bytes.split_at_checked(self.packed[0]).unwrap_or_default();
        Chunk::new(
            self.codec.unpack(text, self.unpacked[0]),
            self.codec.unpack(records, self.unpacked[1]),
        )
    }
}
