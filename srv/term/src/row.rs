//! One row of a screen. It stores only as many cells as were written, and its styles as spans, so
//! that appending text, clearing the row and moving it to history all cost little.

use std::{
    iter::repeat_n,
    ops::Range,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use serde::{Deserialize, Serialize};
use troupe_vt::Line;

use crate::{line, links::Links, pen::Pen};

// A cell is a `u32`: a character, or a place in `Row::clusters`, under these flags.
pub const WIDE: u32 = 1 << 31;
/// The right half of a wide cell.
pub const TAIL: u32 = 1 << 30;
const CLUSTER: u32 = 1 << 29;
const PAYLOAD: u32 = CLUSTER - 1;
const CLUSTER_LEN_BITS: u32 = 7;
const BLANK: u32 = b' ' as u32;

/// In bytes; the longest emoji has 35.
pub const MAX_CLUSTER: usize = 64;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Span {
    end: u32,
    pen: Pen,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Row {
    cells: Vec<u32>,
    /// They cover `cells` exactly, and none is empty.
    spans: Vec<Span>,
    clusters: String,
    /// Some cell may hold more than ASCII.
    unicode: bool,
    wrapped: bool,
    prompt: bool,
    /// Zero once changed; a reader gives it the next number.
    #[serde(skip)]
    stamp: AtomicU64,
}

/// A cell as it is read back.
pub struct Glyph<'a> {
    pub col: usize,
    pub text: &'a str,
    pub width: usize,
}

impl Row {
    pub fn len(&self) -> usize {
        self.cells.len()
    }

    pub fn wrapped(&self) -> bool {
        self.wrapped
    }

    pub fn prompt(&self) -> bool {
        self.prompt
    }

    pub fn set_wrapped(&mut self, wrapped: bool) {
        if self.wrapped != wrapped {
            self.wrapped = wrapped;
            self.touch();
        }
    }

    pub fn set_prompt(&mut self, prompt: bool) {
        self.prompt = prompt;
        self.touch();
    }

    pub fn touch(&mut self) {
        *self.stamp.get_mut() = 0;
    }

    pub fn stamp(&self, counter: &AtomicU64) -> u64 {
        if self.stamp.load(Relaxed) == 0 {
            self.stamp.store(counter.fetch_add(1, Relaxed) + 1, Relaxed);
        }
        self.stamp.load(Relaxed)
    }

    pub fn links(&self) -> impl Iterator<Item = u16> {
        self.spans.iter().map(|span| span.pen.link)
    }

    /// Makes this a new row of `cols` erased cells.
    #[inline]
    pub fn reset(&mut self, cols: usize, eraser: Pen) {
        self.cells.clear();
        self.spans.clear();
        self.clusters.clear();
        (self.unicode, self.wrapped, self.prompt) = (false, false, false);
        self.touch();
        if !eraser.is_default() {
            self.erase(0..cols, eraser);
        }
    }

    #[inline]
    pub fn write_ascii(&mut self, col: usize, text: &[u8], pen: Pen) {
        self.write(col, text.iter().map(|&byte| u32::from(byte)), pen);
    }

    #[inline]
    pub fn write_cells(&mut self, col: usize, cells: &[u32], pen: Pen) {
        self.unicode = true;
        self.write(col, cells.iter().copied(), pen);
    }

    pub fn write_glyph(&mut self, col: usize, text: &str, width: usize, pen: Pen) {
        let cell = match text.parse::<char>() {
            Ok(c) => c as u32,
            Err(_) => self.store_cluster(text),
        };
        match width {
            1 if cell < 0x80 => self.write_ascii(col, &[cell as u8], pen),
            1 => self.write_cells(col, &[cell], pen),
            _ => self.write_cells(col, &[cell | WIDE, TAIL], pen),
        }
    }

    #[inline(always)]
    fn write(&mut self, col: usize, cells: impl ExactSizeIterator<Item = u32>, pen: Pen) {
        let end = col + cells.len();
        self.touch();
        if col == self.cells.len() {
            self.cells.extend(cells);
            self.extend_spans(end, pen);
        } else {
            self.prepare(col..end, pen);
            self.cells[col..end].iter_mut().zip(cells).for_each(|(old, new)| *old = new);
        }
    }

    #[inline(always)]
    fn extend_spans(&mut self, end: usize, pen: Pen) {
        match self.spans.last_mut() {
            Some(last) if last.pen == pen => last.end = end as u32,
            _ => self.spans.push(Span { end: end as u32, pen }),
        }
    }

    /// Gives `range` its pen and makes its cells safe to overwrite.
    fn prepare(&mut self, range: Range<usize>, pen: Pen) {
        self.pad(range.start);
        self.split_wide(range.start);
        if range.end >= self.cells.len() {
            self.cut_spans(range.start);
            self.extend_spans(range.end, pen);
            self.cells.resize(range.end, BLANK);
        } else {
            self.split_wide(range.end);
            self.paint(range, pen);
        }
    }

    /// Sets the pen of cells that exist.
    fn paint(&mut self, range: Range<usize>, pen: Pen) {
        let (start, end) = (range.start as u32, range.end as u32);
        let mut first = self.span_at(range.start);
        let covering = self.spans[first];
        if covering.pen == pen && covering.end >= end {
            return;
        }
        let span_start = first.checked_sub(1).map_or(0, |before| self.spans[before].end);
        if covering.pen != pen && span_start < start {
            self.spans.insert(first, Span { end: start, pen: covering.pen });
            first += 1;
        } else if first > 0 && self.spans[first - 1].pen == pen {
            first -= 1;
        }
        let mut new = Span { end, pen };
        let mut after = first + self.spans[first..].iter().take_while(|s| s.end <= end).count();
        if let Some(next) = self.spans.get(after).filter(|next| next.pen == pen) {
            new.end = next.end;
            after += 1;
        }
        if after == first {
            self.spans.insert(first, new);
        } else {
            self.spans[first] = new;
            self.spans.drain(first + 1..after);
        }
    }

    fn span_at(&self, col: usize) -> usize {
        self.spans.partition_point(|span| span.end as usize <= col)
    }

    fn cut_spans(&mut self, len: usize) {
        let keep = len.checked_sub(1).map_or(0, |last| self.span_at(last) + 1);
        self.spans.truncate(keep);
        if let Some(last) = self.spans.last_mut() {
            last.end = len as u32;
        }
    }

    /// Blanks both halves of a wide cell that lies across the left edge of `col`.
    fn split_wide(&mut self, col: usize) {
        if col > 0 && self.cells.get(col) == Some(&TAIL) {
            self.cells[col - 1..=col].fill(BLANK);
        }
    }

    /// Stores blanks up to `len`.
    pub fn pad(&mut self, len: usize) {
        if len > self.cells.len() {
            self.cells.resize(len, BLANK);
            self.extend_spans(len, Pen::default());
        }
    }

    pub fn truncate(&mut self, len: usize) {
        if len < self.cells.len() {
            self.split_wide(len);
            self.cells.truncate(len);
            self.cut_spans(len);
            self.unicode &= len > 0;
            self.touch();
        }
    }

    pub fn erase(&mut self, range: Range<usize>, eraser: Pen) {
        if range.is_empty() {
        } else if range.end >= self.cells.len() && eraser.is_default() {
            self.truncate(range.start);
        } else {
            self.write(range.start, repeat_n(BLANK, range.len()), eraser);
        }
    }

    /// Takes cells out; those to the right move left.
    pub fn remove(&mut self, range: Range<usize>) {
        if range.end >= self.cells.len() {
            return self.truncate(range.start);
        }
        self.split_wide(range.start);
        self.split_wide(range.end);
        self.cells.drain(range.clone());
        let (start, count, mut previous) = (range.start as u32, range.len() as u32, 0);
        self.spans.retain_mut(|span| {
            span.end = span.end.min(start).max(span.end.saturating_sub(count));
            std::mem::replace(&mut previous, span.end) < span.end
        });
        self.touch();
    }

    /// Puts erased cells in; those to the right move right.
    pub fn insert(&mut self, range: Range<usize>, eraser: Pen) {
        if range.start >= self.cells.len() {
            return self.erase(range, eraser);
        }
        self.split_wide(range.start);
        self.cells.splice(range.start..range.start, repeat_n(BLANK, range.len()));
        let first = self.span_at(range.start);
        self.spans[first..].iter_mut().for_each(|span| span.end += range.len() as u32);
        self.paint(range, eraser);
        self.touch();
    }

    /// Replaces the cells in `range` with those of another row.
    pub fn copy_from(&mut self, source: &Row, range: Range<usize>) {
        self.erase(range.clone(), Pen::default());
        let mut buffer = [0; 4];
        for col in range.start..range.end.min(source.len()) {
            match source.glyph(col, &mut buffer) {
                Some(glyph) if glyph.col == col && col + glyph.width <= range.end => {
                    self.write_glyph(col, glyph.text, glyph.width, source.pen(col));
                }
                _ => {}
            }
        }
    }

    /// The cell that covers `col`.
    pub fn glyph<'a>(&'a self, col: usize, buffer: &'a mut [u8; 4]) -> Option<Glyph<'a>> {
        let col = if *self.cells.get(col)? == TAIL { col - 1 } else { col };
        let cell = self.cells[col];
        let text = match cell & CLUSTER {
            0 => character(cell).encode_utf8(buffer),
            _ => self.cluster(cell),
        };
        Some(Glyph { col, text, width: width(cell) })
    }

    /// The last character of the cell that covers `col`.
    #[inline]
    pub fn last_char(&self, col: usize) -> Option<char> {
        let cell = *self.cells.get(col)?;
        let cell = if cell == TAIL { self.cells[col - 1] } else { cell };
        if cell & CLUSTER == 0 { Some(character(cell)) } else { self.cluster(cell).chars().last() }
    }

    pub fn pen(&self, col: usize) -> Pen {
        self.spans.get(self.span_at(col)).map_or_else(Pen::default, |span| span.pen)
    }

    fn cluster(&self, cell: u32) -> &str {
        self.clusters.get(cluster_range(cell)).unwrap_or_default()
    }

    fn store_cluster(&mut self, text: &str) -> u32 {
        // Overwritten clusters stay behind until they could outweigh the live ones.
        if self.clusters.len() > 2 * MAX_CLUSTER * (self.cells.len() + 1) {
            let old = std::mem::take(&mut self.clusters);
            for cell in self.cells.iter_mut().filter(|cell| **cell & CLUSTER != 0) {
                let text = old.get(cluster_range(*cell)).unwrap_or_default();
                *cell = *cell & WIDE | append_cluster(&mut self.clusters, text);
            }
        }
        append_cluster(&mut self.clusters, text)
    }

    /// The length without trailing blanks in the default style.
    #[inline]
    pub fn trimmed_len(&self) -> usize {
        let mut len = self.cells.len();
        for (index, span) in self.spans.iter().enumerate().rev() {
            let start = index.checked_sub(1).map_or(0, |before| self.spans[before].end as usize);
            while len > start && self.cells[len - 1] == BLANK && span.pen.is_default() {
                len -= 1;
            }
            if len > start {
                break;
            }
        }
        len
    }

    /// Appends the first `len` cells to `text`, and tells `run` of each stretch that has one pen:
    /// its bytes, and its width if it is a cluster.
    #[inline]
    pub fn runs(
        &self,
        len: usize,
        text: &mut Vec<u8>,
        mut run: impl FnMut(&[u8], Option<u8>, Pen),
    ) {
        let cells = &self.cells[..len];
        let base = text.len();
        if !self.unicode {
            text.extend(cells.iter().map(|&cell| cell as u8));
        }
        let mut start = 0;
        for span in &self.spans {
            let end = len.min(span.end as usize);
            if start >= end {
                break;
            }
            if self.unicode {
                self.unicode_runs(&cells[start..end], text, |t, cluster| run(t, cluster, span.pen));
            } else {
                run(&text[base + start..base + end], None, span.pen);
            }
            start = end;
        }
    }

    #[inline]
    fn unicode_runs(
        &self,
        mut cells: &[u32],
        text: &mut Vec<u8>,
        mut run: impl FnMut(&[u8], Option<u8>),
    ) {
        loop {
            let start = text.len();
            cells = &cells[encode_chars(cells, text)..];
            if text.len() > start {
                run(&text[start..], None);
            }
            let Some((&cell, rest)) = cells.split_first() else { return };
            let cluster = self.cluster(cell).as_bytes();
            text.extend_from_slice(cluster);
            run(cluster, Some(width(cell) as u8));
            cells = rest;
        }
    }

    /// Appends the first `len` cells to `line`.
    pub fn append_to(&self, line: &mut Line, len: usize, links: &Links) {
        line.prompt |= self.prompt;
        line.wrapped = self.wrapped;
        self.runs(len, &mut Vec::with_capacity(len), |text, cluster, pen| {
            let text = str::from_utf8(text).unwrap_or_default();
            line::push_run(line, text, cluster, pen.style(), links.url(pen.link));
        });
    }

    /// Whether a row from a snapshot keeps the rules that the code above relies on.
    pub fn is_valid(&self, cols: usize) -> bool {
        let follows_wide = |col: usize| col > 0 && self.cells[col - 1] & WIDE != 0;
        let cell_is_valid = |(col, &cell): (usize, &u32)| match cell {
            _ if follows_wide(col) => cell == TAIL,
            0x20..0x7f => true,
            _ if !self.unicode || cell & TAIL != 0 => false,
            _ if cell & CLUSTER == 0 => !character(cell).is_control(),
            _ => (1..=MAX_CLUSTER).contains(&self.cluster(cell).len()),
        };
        self.cells.len() <= cols
            && self.cells.iter().enumerate().all(cell_is_valid)
            && !follows_wide(self.cells.len())
            && !self.clusters.contains(char::is_control)
            && self.spans.first().is_none_or(|first| first.end > 0)
            && self.spans.is_sorted_by(|a, b| a.end < b.end)
            && self.spans.last().map_or(0, |last| last.end as usize) == self.cells.len()
    }
}

fn character(cell: u32) -> char {
    char::from_u32(cell & PAYLOAD).unwrap_or(char::REPLACEMENT_CHARACTER)
}

fn width(cell: u32) -> usize {
    1 + usize::from(cell & WIDE != 0)
}

fn cluster_range(cell: u32) -> Range<usize> {
    let start = ((cell & PAYLOAD) >> CLUSTER_LEN_BITS) as usize;
    start..start + (cell & ((1 << CLUSTER_LEN_BITS) - 1)) as usize
}

fn append_cluster(clusters: &mut String, text: &str) -> u32 {
    let cell = CLUSTER | (clusters.len() as u32) << CLUSTER_LEN_BITS | text.len() as u32;
    clusters.push_str(text);
    cell
}

/// Appends cells as UTF-8 up to the first cluster, and returns how many that was.
#[inline]
fn encode_chars(cells: &[u32], text: &mut Vec<u8>) -> usize {
    let mut done = 0;
    while let Some(&cell) = cells.get(done) {
        if cell < 0x80 {
            text.push(cell as u8);
        } else if cell & CLUSTER != 0 {
            break;
        } else if cell != TAIL {
            // Four bytes and a cut, because a copy of varying length is a call.
            let mut bytes = [0; 4];
            let len = text.len() + character(cell).encode_utf8(&mut bytes).len();
            text.extend_from_slice(&bytes);
            text.truncate(len);
            done += usize::from(cell & WIDE != 0);
        }
        done += 1;
    }
    done.min(cells.len())
}
