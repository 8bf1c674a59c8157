//! Character widths and grapheme boundaries, remembered in a table so that a flood pays one load.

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
