//! Decoding characters, and their widths and grapheme boundaries, which a table remembers so that a
//! flood pays one load for each.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use unicode_segmentation::GraphemeCursor;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

const WIDTH: u8 = 3;
const SIMPLE: u8 = 1 << 2;
const KNOWN: u8 = 1 << 3;

/// Filled on first use. Pages that no text touches are never made resident.
static TABLE: [AtomicU8; 0x11_0000] = [const { AtomicU8::new(0) }; 0x11_0000];

#[derive(Clone, Copy)]
pub struct Class(u8);

impl Class {
    #[inline]
    pub fn of(c: char) -> Class {
        match TABLE[c as usize].load(Relaxed) {
            0 => Class::measure(c),
            bits => Class(bits),
        }
    }

    #[cold]
    fn measure(c: char) -> Class {
        let width = c.width().unwrap_or(0).min(2) as u8;
        let apart = |a: char, b: char| is_boundary(&String::from_iter([a, b]), a.len_utf8());
        let simple = width > 0 && apart('a', c) && apart(c, 'a') && apart(c, c);
        let bits = KNOWN | width | if simple { SIMPLE } else { 0 };
        TABLE[c as usize].store(bits, Relaxed);
        Class(bits)
    }

    pub fn width(self) -> usize {
        usize::from(self.0 & WIDTH)
    }

    /// Two simple characters never form one cluster.
    pub fn is_simple(self) -> bool {
        self.0 & SIMPLE != 0
    }
}

pub struct Decoded {
    pub c: char,
    pub len: usize,
    /// Its bytes, the first lowest.
    pub utf8: u32,
}

/// The length of the character that starts with `first`; 0 if none does.
#[inline(always)]
pub fn utf8_len(first: u8) -> usize {
    const BY_HIGH_NIBBLE: u64 = 0x4322_0000_1111_1111;
    (BY_HIGH_NIBBLE >> (first >> 4 << 2)) as usize & 7
}

/// The first character, if it is whole and well formed.
#[inline(always)]
pub fn decode(bytes: &[u8]) -> Option<Decoded> {
    let low = |byte: u8| u32::from(byte & 0x3f);
    let (code, least, len, utf8) = match *bytes {
        [a @ ..0x80, ..] => (a.into(), 0, 1, [a, 0, 0, 0]),
        [a @ 0xe0..0xf0, b @ 0x80..0xc0, c @ 0x80..0xc0, ..] => {
            (u32::from(a & 0xf) << 12 | low(b) << 6 | low(c), 0x800, 3, [a, b, c, 0])
        }
        [a @ 0xc0..0xe0, b @ 0x80..0xc0, ..] => {
            (u32::from(a & 0x1f) << 6 | low(b), 0x80, 2, [a, b, 0, 0])
        }
        [a @ 0xf0..0xf8, b @ 0x80..0xc0, c @ 0x80..0xc0, d @ 0x80..0xc0, ..] => (
            u32::from(a & 7) << 18 | low(b) << 12 | low(c) << 6 | low(d),
            0x1_0000,
            4,
            [a, b, c, d],
        ),
        _ => return None,
    };
    let c = char::from_u32(code).filter(|_| code >= least)?;
    Some(Decoded { c, len, utf8: u32::from_le_bytes(utf8) })
}

pub fn is_boundary(text: &str, at: usize) -> bool {
    GraphemeCursor::new(at, text.len(), true).is_boundary(text, 0).unwrap_or(true)
}

pub fn is_wide_cluster(cluster: &str) -> bool {
    cluster.width() > 1
}

/// `text` without control characters, cut to `limit` bytes.
pub fn printable(text: &[u8], limit: usize) -> String {
    let mut text = String::from_utf8_lossy(text).into_owned();
    if text.contains(char::is_control) {
        text = text.replace(['\n', '\t'], " ").replace(char::is_control, "");
    }
    text.truncate(text.floor_char_boundary(limit));
    text
}
