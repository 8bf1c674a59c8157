//! Putting text on the screen: wrapping, wide cells, grapheme clusters and character sets.

use serde::{Deserialize, Serialize};
use troupe_vt::Size;

use super::{Emulator, Mode};
use crate::{
    cell::Cell,
    pen::Pen,
    row::MAX_CLUSTER,
    unicode::{Class, Decoded, decode, is_boundary, is_wide_cluster},
};

/// DEC special graphics, for the bytes from `_` to `~`.
const LINE_DRAWING: [char; 32] = [
    ' ', '◆', '▒', '␉', '␌', '␍', '␊', '°', '±', '␤', '␋', '┘', '┐', '┌', '└', '┼', '⎺', '⎻', '─',
    '⎼', '⎽', '├', '┤', '┴', '┬', '│', '≤', '≥', 'π', '≠', '£', '·',
];

/// Which of G0 to G3 draw lines, and which is in use: a bit for each.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Charsets {
    drawing: u8,
    active: u8,
}

impl Default for Charsets {
    fn default() -> Charsets {
        Charsets { drawing: 0, active: 1 }
    }
}

impl Charsets {
    pub fn designate(&mut self, slot: u8, name: u8) {
        self.drawing = self.drawing & !(1 << slot) | u8::from(name == b'0') << slot;
    }

    pub fn invoke(&mut self, slot: u8) {
        self.active = 1 << slot;
    }

    fn draws_lines(self) -> bool {
        self.drawing & self.active != 0
    }
}

impl Emulator {
    /// Whether each character needs attention of its own.
    #[inline]
    fn prints_slowly(&self) -> bool {
        self.modes.contains(Mode::INSERT) || self.charsets.draws_lines()
    }

    /// The column past the last that text can reach from the cursor.
    #[inline]
    pub(super) fn right_edge(&self) -> usize {
        if self.screen.cursor.col < self.margins.end { self.margins.end } else { self.cols }
    }

    #[inline]
    fn advance_to(&mut self, col: usize, edge: usize) {
        self.screen.cursor.col = col.min(edge - 1);
        self.screen.cursor.wrap_next = col >= edge;
    }

    #[inline(always)]
    pub fn print_ascii(&mut self, text: &[u8]) {
        let (cursor, pen) = (self.screen.cursor, self.pen);
        let end = cursor.col + text.len();
        if end < self.margins.end && !cursor.wrap_next && !self.prints_slowly() {
            self.row().write_ascii(cursor.col, text, pen);
            self.screen.cursor.col = end;
            self.last_char = text.last().copied().map(char::from);
        } else {
            self.print_ascii_across_rows(text);
        }
    }

    #[inline(never)]
    fn print_ascii_across_rows(&mut self, mut text: &[u8]) {
        if self.prints_slowly() {
            return text.iter().for_each(|&byte| self.print_char(byte.into()));
        }
        self.last_char = text.last().copied().map(char::from);
        while !text.is_empty() {
            if self.screen.cursor.wrap_next && !self.wrap() {
                text = &text[text.len() - 1..];
            }
            let (col, edge, pen) = (self.screen.cursor.col, self.right_edge(), self.pen);
            let (now, later) = text.split_at(text.len().min(edge - col));
            self.row().write_ascii(col, now, pen);
            self.advance_to(col + now.len(), edge);
            text = later;
        }
    }

    /// Prints some of the text that `bytes` starts with and returns its length, which is 0 only if
    /// the first character is broken or cut short.
    pub fn print_utf8(&mut self, bytes: &[u8]) -> usize {
        let Some(Decoded { c, len, .. }) = decode(bytes) else { return 0 };
        if Class::of(c).is_simple()
            && let len @ 1.. = self.print_simple_chars(bytes)
        {
            return len;
        }
        self.print_char(c);
        len
    }

    /// Prints characters for as long as they stay on this row and join no cluster.
    #[inline]
    fn print_simple_chars(&mut self, bytes: &[u8]) -> usize {
        if self.screen.cursor.wrap_next || self.prints_slowly() || !self.follows_simple_char() {
            return 0;
        }
        let (col, edge, pen) = (self.screen.cursor.col, self.right_edge(), self.pen);
        let room = edge - col;
        if self.scratch.len() <= room {
            self.scratch.resize(room + 1, Cell::BLANK);
        }
        let cells = &mut self.scratch[..=room];
        let (mut at, mut count, mut last) = (0, 0, ' ');
        while count < room
            && let Some(Decoded { c, len, utf8 }) = decode(&bytes[at..])
        {
            let class = Class::of(c);
            let width = class.width();
            if !class.is_simple() || count + width > room {
                break;
            }
            cells[count] = Cell::character(utf8, width);
            cells[count + 1] = Cell::TAIL;
            (at, count, last) = (at + len, count + width, c);
        }
        if count > 0 {
            self.screen.grid[self.screen.cursor.row].write_cells(col, &cells[..count], pen);
            self.advance_to(col + count, edge);
            self.last_char = Some(last);
        }
        at
    }

    /// The column of the cell that a combining character would join.
    #[inline]
    fn previous_col(&self) -> Option<usize> {
        let cursor = self.screen.cursor;
        cursor.col.checked_sub(usize::from(!cursor.wrap_next))
    }

    #[inline]
    fn follows_simple_char(&self) -> bool {
        let row = &self.screen.grid[self.screen.cursor.row];
        let previous = self.previous_col().and_then(|col| row.last_char(col));
        previous.is_none_or(|c| Class::of(c).is_simple())
    }

    pub fn print_char(&mut self, c: char) {
        let c = match c {
            '_'..='~' if self.charsets.draws_lines() => LINE_DRAWING[c as usize - '_' as usize],
            _ if c.is_control() => return,
            _ => c,
        };
        let class = Class::of(c);
        let stands_alone = c.is_ascii() || class.is_simple() && self.follows_simple_char();
        if !stands_alone && self.join(c, class) || class.width() == 0 {
            return;
        }
        self.last_char = Some(c);
        let insert = self.modes.contains(Mode::INSERT);
        self.put(c.encode_utf8(&mut [0; 4]), class.width(), self.pen, insert);
    }

    /// Adds `c` to the cell before the cursor if they form one cluster.
    fn join(&mut self, c: char, class: Class) -> bool {
        let Some(col) = self.previous_col() else { return false };
        let row = &mut self.screen.grid[self.screen.cursor.row];
        if class.width() == 0 {
            row.pad(col + 1);
        }
        let mut buffer = [0; 4];
        let Some(glyph) = row.glyph(col, &mut buffer) else { return false };
        let (col, width, len) = (glyph.col, glyph.width, glyph.text.len());
        self.cluster.clear();
        self.cluster.push_str(glyph.text);
        self.cluster.push(c);
        if class.width() > 0 && is_boundary(&self.cluster, len) {
            return false;
        }
        if self.cluster.len() > MAX_CLUSTER {
            return class.width() == 0;
        }
        let pen = row.pen(col);
        let can_widen = !self.screen.cursor.wrap_next || self.modes.contains(Mode::AUTO_WRAP);
        if width == 1 && can_widen && is_wide_cluster(&self.cluster) {
            let cluster = std::mem::take(&mut self.cluster);
            (self.screen.cursor.col, self.screen.cursor.wrap_next) = (col, false);
            self.put(&cluster, 2, pen, false);
            self.cluster = cluster;
        } else {
            row.write_glyph(col, &self.cluster, width, pen);
        }
        true
    }

    fn put(&mut self, text: &str, width: usize, pen: Pen, insert: bool) {
        if self.screen.cursor.wrap_next {
            self.wrap();
        }
        let (col, edge) = (self.screen.cursor.col, self.right_edge());
        if col + width > edge {
            if !self.modes.contains(Mode::AUTO_WRAP) {
                return;
            }
            // The row ends one cell short, so that joining it to the next adds no space.
            self.row().erase(col..edge, Pen::default());
            self.row().pad(col);
            self.wrap();
        }
        if insert {
            self.insert_cells(width);
        }
        let (col, edge) = (self.screen.cursor.col, self.right_edge());
        self.row().write_glyph(col, text, width, pen);
        self.advance_to(col + width, edge);
    }

    /// Goes on in the next row, if wrapping is on.
    fn wrap(&mut self) -> bool {
        if !self.modes.contains(Mode::AUTO_WRAP) {
            return false;
        }
        let row = self.screen.cursor.row + 1;
        if self.margins.len() == self.cols && (row < self.rows || row == self.region.end) {
            self.row().set_wrapped(true);
        }
        self.screen.cursor.col = self.margins.start;
        self.index();
        true
    }

    /// REP. It stands for a stretch of one row, so more than the widest row is cut. So is more than
    /// this row where that is costly, or a few bytes could hold up every other block.
    pub(super) fn repeat(&mut self, count: usize) {
        let Some(c) = self.last_char else { return };
        let is_costly =
            self.prints_slowly() || self.margins.len() < self.cols || !Class::of(c).is_simple();
        let limit = if is_costly { self.margins.len() } else { Size::MAX.cols.into() };
        let text = c.to_string().repeat(count.min(limit));
        if c.is_ascii() {
            return self.print_ascii(text.as_bytes());
        }
        let mut rest = text.as_bytes();
        while !rest.is_empty() {
            rest = &rest[self.print_utf8(rest)..];
        }
    }
}
