//! A chunk of history, compressed and never changed again.

use std::sync::Arc;

use super::chunk::Chunk;

/// Little-endian `u32`: lines, bytes of text, bytes of records, bytes of compressed text, [`Codec`].
const FIELDS: usize = 5;
const HEADER: usize = 4 * FIELDS;
/// A full chunk and one more row stay far below this, so a header that claims more is damaged.
const MAX_UNPACKED: usize = 16 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Codec {
    /// For the output path.
    Lz4,
    /// A third smaller, for segments that have stayed.
    Zstd,
    /// For a flood, in which segments are dropped moments after they are sealed.
    Plain,
}

impl Codec {
    fn pack(self, bytes: &[u8]) -> Vec<u8> {
        match self {
            Codec::Plain => bytes.to_vec(),
            Codec::Lz4 => lz4_flex::block::compress(bytes),
            Codec::Zstd => zstd::bulk::compress(bytes, 1).expect("level 1 takes any bytes"),
        }
    }

    fn unpack(self, packed: &[u8], len: usize) -> Option<Vec<u8>> {
        match self {
            Codec::Plain => (packed.len() == len).then(|| packed.to_vec()),
            Codec::Lz4 => lz4_flex::block::decompress(packed, len).ok(),
            Codec::Zstd => zstd::bulk::decompress(packed, len).ok(),
        }
    }
}

/// A part of a [`Snapshot`](crate::Snapshot) that later snapshots share. A terminal never gives two
/// segments the same id.
#[derive(Clone, Debug)]
pub struct Segment {
    pub id: u64,
    pub bytes: Arc<[u8]>,
}

impl Segment {
    pub(crate) fn seal(id: u64, chunk: &Chunk, codec: Codec) -> Segment {
        let [text, records] = [&chunk.text, &chunk.records].map(|bytes| codec.pack(bytes));
        let header =
            [chunk.lines(), chunk.text.len(), chunk.records.len(), text.len(), codec as usize]
                .map(|field| (field as u32).to_le_bytes());
        Segment { id, bytes: [header.as_flattened(), &text, &records].concat().into() }
    }

    fn header(&self) -> [usize; FIELDS] {
        let fields = self.bytes.as_chunks().0;
        std::array::from_fn(|index| u32::from_le_bytes(fields[index]) as usize)
    }

    pub(crate) fn is_valid(&self) -> bool {
        self.bytes.len() >= HEADER && {
            let [lines, text, records, packed_text, _] = self.header();
            (1..=text.min(super::SEGMENT_LINES)).contains(&lines)
                && packed_text <= self.bytes.len() - HEADER
                && text.max(records) <= MAX_UNPACKED
        }
    }

    pub(crate) fn codec(&self) -> Codec {
        let named = |codec: &Codec| *codec as usize == self.header()[4];
        [Codec::Lz4, Codec::Plain].into_iter().find(named).unwrap_or(Codec::Zstd)
    }

    pub(crate) fn lines(&self) -> usize {
        self.header()[0]
    }

    /// What it counts for against the history's budget: memory held, or text to read if that is more.
    pub(crate) fn weight(&self) -> usize {
        self.bytes.len().max(self.header()[1])
    }

    /// The lines without their styles. A damaged segment has none.
    pub(crate) fn text(&self) -> Vec<u8> {
        let [_, len, _, packed_len, _] = self.header();
        self.codec().unpack(&self.bytes[HEADER..][..packed_len], len).unwrap_or_default()
    }

    pub(crate) fn open(&self) -> Chunk {
        let [_, _, len, packed_text, _] = self.header();
        let records = self.codec().unpack(&self.bytes[HEADER + packed_text..], len);
        Chunk::new(self.text(), records.unwrap_or_default())
    }
}
