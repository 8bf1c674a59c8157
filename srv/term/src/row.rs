//! One row of a screen. It stores only as many cells as were written, and its styles as spans, so
//! that appending text, clearing the row and moving it to history all cost little.

use std::{
    iter::repeat_n,
    ops::Range,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use serde::{Deserialize, Serialize};
use troupe_vt::Line;

use crate::{cell::Cell, line, links::Links, pen::Pen, unicode::decode};

/// In bytes; the longest emoji has 35.
pub const MAX_CLUSTER: usize = 64;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Span {
    end: u32,
    pen: Pen,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Row {
    cells: Vec<Cell>,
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

    pub fn shrink(&mut self) {
        self.cells.shrink_to_fit();
        self.spans.shrink_to_fit();
        self.clusters.shrink_to_fit();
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
        self.write(col, text.iter().map(|&byte| Cell::ascii(byte)), pen);
    }

    #[inline]
    pub fn write_cells(&mut self, col: usize, cells: &[Cell], pen: Pen) {
        self.unicode = true;
        self.write(col, cells.iter().copied(), pen);
    }

    pub fn write_glyph(&mut self, col: usize, text: &str, width: usize, pen: Pen) {
        let cell = match decode(text.as_bytes()) {
            Some(first) if first.len == text.len() => Cell::character(first.utf8, width),
            _ => self.store_cluster(text, width),
        };
        self.unicode |= !cell.is_ascii();
        self.write(col, [cell, Cell::TAIL][..width].iter().copied(), pen);
    }

    #[inline(always)]
    fn write(&mut self, col: usize, cells: impl ExactSizeIterator<Item = Cell>, pen: Pen) {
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
            self.cells.resize(range.end, Cell::BLANK);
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
        if col > 0 && self.cells.get(col) == Some(&Cell::TAIL) {
            self.cells[col - 1..=col].fill(Cell::BLANK);
        }
    }

    /// Stores blanks up to `len`.
    pub fn pad(&mut self, len: usize) {
        if len > self.cells.len() {
            self.cells.resize(len, Cell::BLANK);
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
            self.write(range.start, repeat_n(Cell::BLANK, range.len()), eraser);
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
        self.cells.splice(range.start..range.start, repeat_n(Cell::BLANK, range.len()));
        let first = self.span_at(range.start);
        self.spans[first..].iter_mut().for_each(|span| span.end += range.len() as u32);
        self.paint(range, eraser);
        self.touch();
    }

    /// Replaces the cells in `range` with those of another row.
    pub fn copy_from(&mut self, source: &Row, range: Range<usize>) {
        self.erase(range.clone(), Pen::default());
        // A wide cell that lies across an edge is left out.
        let is_tail = |col: usize| usize::from(source.cells.get(col) == Some(&Cell::TAIL));
        let start = range.start + is_tail(range.start);
        let end = source.len().min(range.end - is_tail(range.end));
        let mut col = start;
        for span in &source.spans[source.span_at(start)..] {
            let stop = end.min(span.end as usize);
            if stop <= col {
                break;
            }
            self.write(col, source.cells[col..stop].iter().copied(), span.pen);
            col = stop;
        }
        self.unicode |= source.unicode;
        if !source.clusters.is_empty() {
            for col in start..end {
                if let Some(text) = source.cluster(source.cells[col]) {
                    self.cells[col] = self.store_cluster(text, source.cells[col].width());
                }
            }
        }
    }

    /// The cell that covers `col`.
    pub fn glyph<'a>(&'a self, col: usize, buffer: &'a mut [u8; 4]) -> Option<Glyph<'a>> {
        let col = if *self.cells.get(col)? == Cell::TAIL { col - 1 } else { col };
        let cell = self.cells[col];
        let text = match self.cluster(cell) {
            Some(cluster) => cluster,
            None => cell.to_char()?.encode_utf8(buffer),
        };
        Some(Glyph { col, text, width: cell.width() })
    }

    /// The last character of the cell that covers `col`.
    #[inline]
    pub fn last_char(&self, col: usize) -> Option<char> {
        match *self.cells.get(col)? {
            cell if cell.is_ascii() => Some(cell.byte().into()),
            _ => self.glyph(col, &mut [0; 4])?.text.chars().next_back(),
        }
    }

    pub fn pen(&self, col: usize) -> Pen {
        self.spans.get(self.span_at(col)).map_or_else(Pen::default, |span| span.pen)
    }

    fn cluster(&self, cell: Cell) -> Option<&str> {
        cell.cluster_place().map(|place| self.clusters.get(place).unwrap_or_default())
    }

    fn store_cluster(&mut self, text: &str, width: usize) -> Cell {
        // Overwritten clusters stay behind until they could outweigh the live ones.
        if self.clusters.len() > 2 * MAX_CLUSTER * (self.cells.len() + 1) {
            let old = std::mem::take(&mut self.clusters);
            for cell in &mut self.cells {
                if let Some(text) = cell.cluster_place().and_then(|place| old.get(place)) {
                    *cell = append_cluster(&mut self.clusters, text, cell.width());
                }
            }
        }
        append_cluster(&mut self.clusters, text, width)
    }

    /// The length without trailing blanks in the default style.
    #[inline]
    pub fn trimmed_len(&self) -> usize {
        let mut len = self.cells.len();
        for (index, span) in self.spans.iter().enumerate().rev() {
            let start = index.checked_sub(1).map_or(0, |before| self.spans[before].end as usize);
            while len > start && self.cells[len - 1] == Cell::BLANK && span.pen.is_default() {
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
        let mut at = text.len();
        if self.unicode {
            // Room to write four bytes for every cell, whatever its length.
            text.resize(at + 4 * len, 0);
        } else {
            text.extend(cells.iter().map(|cell| cell.byte()));
        }
        let mut col = 0;
        for span in &self.spans {
            let (end, mut start) = (len.min(span.end as usize), at);
            if !self.unicode {
                (at, col) = (at + end - col, end);
            }
            while col < end {
                let (cells_done, bytes) = encode_chars(&cells[col..end], &mut text[at..]);
                (col, at) = (col + cells_done, at + bytes);
                let Some(&cell) = cells[..end].get(col) else { break };
                if start < at {
                    run(&text[start..at], None, span.pen);
                }
                let cluster = self.cluster(cell).unwrap_or_default().as_bytes();
                text.resize(text.len() + cluster.len(), 0);
                text[at..at + cluster.len()].copy_from_slice(cluster);
                run(cluster, Some(cell.width() as u8), span.pen);
                (col, at) = (col + 1, at + cluster.len());
                start = at;
            }
            if start < at {
                run(&text[start..at], None, span.pen);
            }
        }
        text.truncate(at);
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
        let follows_wide = |col: usize| col > 0 && self.cells[col - 1].width() > 1;
        let cell_is_valid = |(col, &cell): (usize, &Cell)| match self.cluster(cell) {
            _ if !self.unicode && !cell.is_ascii() => false,
            _ if follows_wide(col) => cell == Cell::TAIL,
            Some(cluster) => fits_a_cell(cluster),
            None => cell.to_char().is_some_and(|c| !c.is_control()),
        };
        self.cells.len() <= cols
            && self.cells.iter().enumerate().all(cell_is_valid)
            && !follows_wide(self.cells.len())
            && self.spans.first().is_none_or(|first| first.end > 0)
            && self.spans.is_sorted_by(|a, b| a.end < b.end)
            && self.spans.last().map_or(0, |last| last.end as usize) == self.cells.len()
    }
}

pub fn fits_a_cell(text: &str) -> bool {
    (1..=MAX_CLUSTER).contains(&text.len()) && !text.contains(char::is_control)
}

fn append_cluster(clusters: &mut String, text: &str, width: usize) -> Cell {
    let start = clusters.len();
    clusters.push_str(text);
    Cell::cluster(start..clusters.len(), width)
}

/// Writes cells as UTF-8 up to the first cluster, and returns how many cells and bytes that was.
#[inline]
fn encode_chars(cells: &[Cell], out: &mut [u8]) -> (usize, usize) {
    let (mut count, mut at) = (0, 0);
    for cell in cells.iter().take_while(|cell| cell.cluster_place().is_none()) {
        let (bytes, len) = cell.utf8();
        out[at..at + 4].copy_from_slice(&bytes);
        (count, at) = (count + 1, at + len);
    }
    (count, at)
}
