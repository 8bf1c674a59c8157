//! A chunk of history, compressed and never changed again.

use std::sync::Arc;

use lz4_flex::block;

use super::chunk::Chunk;

/// Four little-endian `u32`: lines, bytes of text, bytes of records, bytes of compressed text.
const HEADER: usize = 16;
/// No LZ4 block expands more than this, so a header that claims more is damaged.
const MAX_RATIO: usize = 256;

/// A part of a [`Snapshot`](crate::Snapshot) that later snapshots share. A terminal never gives two
/// segments the same id.
#[derive(Clone, Debug)]
pub struct Segment {
    pub id: u64,
    pub bytes: Arc<[u8]>,
}

impl Segment {
    pub(crate) fn seal(id: u64, chunk: &Chunk) -> Segment {
        let (text, records) = (block::compress(&chunk.text), block::compress(&chunk.records));
        let header = [chunk.lines(), chunk.text.len(), chunk.records.len(), text.len()]
            .map(|field| (field as u32).to_le_bytes());
        Segment { id, bytes: [header.as_flattened(), &text, &records].concat().into() }
    }

    fn header(&self) -> [usize; 4] {
        let fields = self.bytes.as_chunks().0;
        std::array::from_fn(|index| u32::from_le_bytes(fields[index]) as usize)
    }

    pub(crate) fn is_valid(&self) -> bool {
        self.bytes.len() >= HEADER && {
            let [lines, text, records, packed_text] = self.header();
            (1..=text.min(super::SEGMENT_LINES)).contains(&lines)
                && packed_text <= self.bytes.len() - HEADER
                && text.max(records) / MAX_RATIO <= self.bytes.len()
        }
    }

    pub(crate) fn lines(&self) -> usize {
        self.header()[0]
    }

    /// What it counts for against the history's budget: memory held, or text to read if that is more.
    pub(crate) fn weight(&self) -> usize {
        self.bytes.len().max(self.header()[1])
    }

    /// A damaged segment opens empty.
    pub(crate) fn open(&self) -> Chunk {
        let [_, text, records, packed_text] = self.header();
        let (packed_text, packed_records) = self.bytes[HEADER..].split_at(packed_text);
        match (block::decompress(packed_text, text), block::decompress(packed_records, records)) {
            (Ok(text), Ok(records)) => Chunk::new(text, records),
            _ => Chunk::default(),
        }
    }
}
