//! Moving the cursor, scrolling, erasing, inserting and deleting.

use std::ops::Range;

use super::{Emulator, Mode, Position};
use crate::pen::Pen;

impl Emulator {
    /// The columns and rows that absolute positions count in.
    pub(super) fn addressable(&self) -> (Range<usize>, Range<usize>) {
        if self.modes.contains(Mode::ORIGIN) {
            (self.margins.clone(), self.region.clone())
        } else {
            (0..self.cols, 0..self.rows)
        }
    }

    pub(super) fn go_to(&mut self, col: usize, row: usize) {
        self.go_to_col(col);
        self.go_to_row(row);
    }

    pub(super) fn go_to_col(&mut self, col: usize) {
        let cols = self.addressable().0;
        self.set_col((cols.start + col).min(cols.end - 1));
    }

    pub(super) fn go_to_row(&mut self, row: usize) {
        let rows = self.addressable().1;
        self.set_row((rows.start + row).min(rows.end - 1));
    }

    #[inline]
    fn set_col(&mut self, col: usize) {
        (self.screen.cursor.col, self.screen.cursor.wrap_next) = (col, false);
    }

    fn set_row(&mut self, row: usize) {
        (self.screen.cursor.row, self.screen.cursor.wrap_next) = (row, false);
    }

    #[inline]
    fn left_edge(&self) -> usize {
        if self.screen.cursor.col >= self.margins.start { self.margins.start } else { 0 }
    }

    pub(super) fn move_up(&mut self, count: usize) {
        let row = self.screen.cursor.row;
        let top = if row >= self.region.start { self.region.start } else { 0 };
        self.set_row(row.saturating_sub(count).max(top));
    }

    pub(super) fn move_down(&mut self, count: usize) {
        let row = self.screen.cursor.row;
        let end = if row < self.region.end { self.region.end } else { self.rows };
        self.set_row((row + count).min(end - 1));
    }

    pub(super) fn move_left(&mut self, count: usize) {
        self.set_col(self.screen.cursor.col.saturating_sub(count).max(self.left_edge()));
    }

    pub(super) fn move_right(&mut self, count: usize) {
        self.set_col((self.screen.cursor.col + count).min(self.right_edge() - 1));
    }

    pub(super) fn backspace(&mut self) {
        let Position { col, row, wrap_next } = self.screen.cursor;
        if !self.modes.contains(Mode::REVERSE_WRAP | Mode::AUTO_WRAP) {
            self.move_left(1);
        } else if col == 0 && row > 0 && self.screen.grid[row - 1].wrapped() {
            self.screen.cursor = Position { col: self.cols - 1, row: row - 1, wrap_next: false };
        } else {
            self.move_left(usize::from(!wrap_next));
        }
    }

    #[inline]
    pub(super) fn carriage_return(&mut self) {
        self.set_col(self.left_edge());
    }

    pub(super) fn tab_forward(&mut self, count: usize) {
        let last = self.right_edge() - 1;
        let mut stops = (self.screen.cursor.col + 1..last).filter(|&col| self.tabs[col]);
        self.screen.cursor.col = stops.nth(count - 1).unwrap_or(last);
    }

    pub(super) fn tab_back(&mut self, count: usize) {
        let first = self.left_edge();
        let mut stops = (first..self.screen.cursor.col).rev().filter(|&col| self.tabs[col]);
        let col = stops.nth(count - 1).unwrap_or(first);
        self.set_col(col);
    }

    fn is_within_margins(&self) -> bool {
        self.margins.contains(&self.screen.cursor.col)
    }

    #[inline]
    pub(super) fn index(&mut self) {
        self.screen.cursor.wrap_next = false;
        let next = self.screen.cursor.row + 1;
        if next != self.region.end {
            self.screen.cursor.row = next.min(self.rows - 1);
        } else if self.is_within_margins() {
            self.scroll_up(1);
        }
    }

    pub(super) fn reverse_index(&mut self) {
        if self.screen.cursor.row != self.region.start {
            self.move_up(1);
        } else if self.is_within_margins() {
            self.screen.cursor.wrap_next = false;
            self.shift_down(self.region.clone(), 1);
        }
    }

    /// Rows that leave the top of the primary screen go to history, whatever the region's bottom.
    #[inline]
    pub(super) fn scroll_up(&mut self, count: usize) {
        let count = count.min(self.region.len());
        if self.region.start == 0 && self.parked.is_none() && self.margins.len() == self.cols {
            for row in 0..count {
                let row = &mut self.screen.grid[row];
                self.history.push_row(row, &self.links);
                row.reset(self.cols, self.pen.eraser());
            }
            self.screen.grid.rotate_up(self.region.clone(), count);
        } else {
            self.shift_up(self.region.clone(), count);
        }
    }

    fn shift_up(&mut self, rows: Range<usize>, count: usize) {
        let count = count.min(rows.len());
        if self.margins.len() == self.cols {
            self.unwrap_above(rows.start);
            self.screen.grid.rotate_up(rows.clone(), count);
        } else {
            for to in rows.start..rows.end - count {
                self.screen.grid.copy_cells(to + count, to, self.margins.clone());
            }
        }
        self.erase_within_margins(rows.end - count..rows.end);
    }

    pub(super) fn shift_down(&mut self, rows: Range<usize>, count: usize) {
        let count = count.min(rows.len());
        if self.margins.len() == self.cols {
            self.unwrap_above(rows.start);
            self.screen.grid.rotate_up(rows.clone(), rows.len() - count);
            self.unwrap_above(rows.end);
        } else {
            for to in (rows.start + count..rows.end).rev() {
                self.screen.grid.copy_cells(to - count, to, self.margins.clone());
            }
        }
        self.erase_within_margins(rows.start..rows.start + count);
    }

    /// `row` no longer continues the line above it.
    pub(super) fn unwrap_above(&mut self, row: usize) {
        match row.checked_sub(1) {
            Some(above) => self.screen.grid[above].set_wrapped(false),
            None if self.parked.is_none() => self.history.end_line(),
            None => {}
        }
    }

    fn erase_within_margins(&mut self, rows: Range<usize>) {
        if self.margins.len() == self.cols {
            return self.erase_rows(rows);
        }
        for row in rows {
            self.screen.grid[row].erase(self.margins.clone(), self.pen.eraser());
        }
    }

    pub(super) fn erase_rows(&mut self, rows: Range<usize>) {
        for row in rows {
            self.screen.grid[row].reset(self.cols, self.pen.eraser());
        }
    }

    /// IL and DL.
    pub(super) fn edit_lines(&mut self, count: usize, insert: bool) {
        let row = self.screen.cursor.row;
        if self.region.contains(&row) && self.is_within_margins() {
            let shift = if insert { Self::shift_down } else { Self::shift_up };
            shift(self, row..self.region.end, count);
            self.carriage_return();
        }
    }

    /// The cells at the cursor and those at the right margin that ICH and DCH exchange.
    fn shifted_cells(&mut self, count: usize) -> Option<(Range<usize>, Range<usize>)> {
        let (col, end) = (self.screen.cursor.col, self.margins.end);
        self.screen.cursor.wrap_next = false;
        let count = count.min(end.saturating_sub(col));
        self.is_within_margins().then(|| (col..col + count, end - count..end))
    }

    pub(super) fn insert_cells(&mut self, count: usize) {
        if let Some((at_cursor, at_margin)) = self.shifted_cells(count) {
            let eraser = self.pen.eraser();
            self.row().remove(at_margin);
            self.row().insert(at_cursor, eraser);
        }
    }

    pub(super) fn delete_cells(&mut self, count: usize) {
        if let Some((at_cursor, at_margin)) = self.shifted_cells(count) {
            let eraser = self.pen.eraser();
            self.row().remove(at_cursor);
            self.row().insert(at_margin, eraser);
            self.row().set_wrapped(false);
        }
    }

    /// Erases in the cursor's row.
    pub(super) fn erase_cells(&mut self, cols: Range<usize>) {
        let (width, eraser) = (self.cols, self.pen.eraser());
        self.screen.cursor.wrap_next = false;
        self.row().erase(cols.start..cols.end.min(width), eraser);
        if cols.end >= width {
            self.row().set_wrapped(false);
        }
    }

    pub(super) fn erase_in_line(&mut self, which: u16) {
        let Position { col, row, wrap_next } = self.screen.cursor;
        match which {
            // Programs end coloured text with this, and mean to keep a character in the last column.
            0 if wrap_next => {}
            0 => self.erase_cells(col..self.cols),
            1 => self.erase_cells(0..col + 1),
            2 => {
                self.erase_cells(0..self.cols);
                self.unwrap_above(row);
            }
            _ => {}
        }
    }

    pub(super) fn erase_in_display(&mut self, which: u16) {
        let Position { col, row, .. } = self.screen.cursor;
        match which {
            0 => {
                self.erase_in_line(0);
                self.row().set_wrapped(false);
                self.erase_rows(row + 1..self.rows);
                if (col, row) == (0, 0) {
                    self.unwrap_above(0);
                }
            }
            1 => {
                self.erase_in_line(1);
                self.erase_rows(0..row);
                self.unwrap_above(0);
            }
            2 => self.clear_screen(),
            3 => self.erase_history(),
            _ => {}
        }
    }

    /// What the primary screen showed stays in history.
    pub(super) fn clear_screen(&mut self) {
        if self.parked.is_none() {
            for row in 0..self.screen.grid.used_rows() {
                self.history.push_row(&self.screen.grid[row], &self.links);
            }
        }
        self.unwrap_above(0);
        self.erase_rows(0..self.rows);
        self.screen.cursor.wrap_next = false;
    }

    /// DECALN.
    pub(super) fn fill_with_e(&mut self) {
        (self.region, self.margins) = (0..self.rows, 0..self.cols);
        self.screen.cursor = Position::default();
        self.erase_rows(0..self.rows);
        let text = vec![b'E'; self.cols];
        (0..self.rows).for_each(|row| self.screen.grid[row].write_ascii(0, &text, Pen::default()));
    }
}
