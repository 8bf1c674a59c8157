//! A block's frozen text, wrapped into rows and addressed by row and column.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::Range;

use regex::Regex;
use troupe_proto::vt::Line;

/// Row 0 is the top of the frozen screen and history is negative, so that loading more moves nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pos {
    pub row: isize,
    pub col: u16,
}

pub struct Text {
    rows: VecDeque<Line>,
    /// One past the last row.
    end: isize,
    pub cols: u16,
}

impl Text {
    pub fn new(lines: Vec<Line>, cols: u16, used_rows: u16, rows: u16) -> Text {
        let blank = vec![Line::default(); rows.saturating_sub(used_rows).into()];
        let mut text = Text { rows: blank.into(), end: rows as isize, cols };
        text.prepend(lines);
        // Empty rows that the screen did not count are still part of the text.
        text.end -= text.first().max(0);
        text.rows.resize(text.rows.len() + (rows as isize - text.end) as usize, Line::default());
        text.end = rows as isize;
        text
    }

    pub fn prepend(&mut self, lines: Vec<Line>) {
        for line in lines.into_iter().rev() {
            // No cell is wider than it has bytes.
            if line.text.len() <= self.cols.into() {
                self.rows.push_front(line);
                continue;
            }
            let mut rows = Vec::new();
            let (mut row, mut col) = (Line { prompt: line.prompt, ..Line::default() }, 0);
            for cell in line.cells() {
                if col + u16::from(cell.width) > self.cols {
                    rows.push(Line { wrapped: true, ..std::mem::take(&mut row) });
                    col = 0;
                }
                row.push(cell);
                col += u16::from(cell.width);
            }
            rows.push(Line { wrapped: line.wrapped, ..row });
            rows.into_iter().rev().for_each(|row| self.rows.push_front(row));
        }
    }

    pub fn first(&self) -> isize {
        self.end - self.rows.len() as isize
    }

    pub fn last(&self) -> isize {
        self.end - 1
    }

    pub fn row(&self, row: isize) -> Option<&Line> {
        self.rows.get(usize::try_from(row - self.first()).ok()?)
    }

    /// Each cell of a row, with its columns.
    pub fn cells(&self, row: isize) -> impl Iterator<Item = (Range<u16>, &str)> {
        self.row(row).into_iter().flat_map(Line::cells).scan(0, |col, cell| {
            let start = std::mem::replace(col, *col + u16::from(cell.width));
            Some((start..*col, cell.text))
        })
    }

    /// The columns of the cell at `pos`, and its text.
    pub fn cell(&self, pos: Pos) -> (Range<u16>, &str) {
        self.cells(pos.row)
            .find(|(cols, _)| cols.contains(&pos.col))
            .unwrap_or((pos.col..pos.col + 1, " "))
    }

    pub fn width(&self, row: isize) -> u16 {
        self.cells(row).last().map_or(0, |(cols, _)| cols.end)
    }

    fn wraps(&self, row: isize) -> bool {
        row < self.last() && self.row(row).is_some_and(|line| line.wrapped)
    }

    /// The rows of the logical line that holds `row`.
    pub fn line_at(&self, row: isize) -> Range<isize> {
        let start = (self.first()..=row).rev().find(|row| !self.wraps(row - 1)).unwrap_or(row);
        start..(row..self.end).find(|row| !self.wraps(*row)).unwrap_or(row) + 1
    }

    /// The next or previous cell. A line's end counts as one blank cell, and a soft wrap as none.
    pub fn step(&self, pos: Pos, forward: bool) -> Option<Pos> {
        let end = |row| self.width(row).saturating_sub(self.wraps(row).into());
        let cols = self.cell(pos).0;
        let next = match forward {
            true if cols.end <= end(pos.row) => Pos { col: cols.end, ..pos },
            true => Pos { row: pos.row + 1, col: 0 },
            false if cols.start > 0 => Pos { col: (cols.start - 1).min(end(pos.row)), ..pos },
            false => Pos { row: pos.row - 1, col: end(pos.row - 1) },
        };
        self.row(next.row).map(|_| Pos { col: self.cell(next).0.start, ..next })
    }

    /// The text in the given columns of each row. Soft wraps are joined if `join` is set.
    pub fn extract(
        &self,
        rows: Range<isize>,
        join: bool,
        cols: impl Fn(isize) -> Range<u16>,
    ) -> String {
        let mut out = String::new();
        for row in rows.clone() {
            let wanted = cols(row);
            let inside = |cell: &Range<u16>| cell.end > wanted.start && cell.start < wanted.end;
            match self.row(row).filter(|_| wanted == (0..self.cols)) {
                Some(whole) => out.push_str(&whole.text),
                None => {
                    out.extend(self.cells(row).filter(|cell| inside(&cell.0)).map(|cell| cell.1))
                }
            }
            if !(join && self.wraps(row)) {
                out.truncate(out.trim_end_matches(' ').len());
                out.extend((row + 1 < rows.end).then_some('\n'));
            }
        }
        out
    }

    /// The first and last cell of each match in a logical line.
    pub fn matches(&self, rows: Range<isize>, regex: &Regex) -> Vec<(Pos, Pos)> {
        let mut text = Cow::Borrowed("");
        for line in rows.clone().filter_map(|row| self.row(row)) {
            // Nothing is copied for a line of one row.
            text += line.text.as_str();
        }
        if !regex.is_match(&text) {
            return Vec::new();
        }
        let cells = rows.flat_map(|row| {
            self.cells(row).map(move |(cols, text)| (Pos { row, col: cols.start }, text.len()))
        });
        let ends = cells.scan(0, |end, (pos, bytes)| {
            *end += bytes;
            Some((*end, pos))
        });
        let mut cells = ends.peekable();
        let mut at = |byte| {
            while cells.next_if(|(end, _)| *end <= byte).is_some() {}
            Some(cells.peek()?.1)
        };
        let found = regex.find_iter(&text).filter(|found| !found.is_empty());
        found.filter_map(|found| Some((at(found.start())?, at(found.end() - 1)?))).collect()
    }

    /// The start of the nearest match past `from`, going round the end if need be.
    pub fn search(&self, regex: &Regex, from: Pos, forward: bool) -> Option<Pos> {
        let home = self.line_at(from.row);
        let (mut line, mut lapped) = (home.clone(), false);
        loop {
            let starts = self.matches(line.clone(), regex).into_iter().map(|(start, _)| start);
            let mut ahead =
                starts.filter(|start| lapped || (*start != from && (*start > from) == forward));
            let found = if forward { ahead.next() } else { ahead.next_back() };
            if found.is_some() || (lapped && line == home) {
                return found;
            }
            let next = if forward { line.end } else { line.start - 1 };
            lapped |= self.row(next).is_none();
            line = self
                .line_at(self.first() + (next - self.first()).rem_euclid(self.rows.len() as isize));
        }
    }
}
