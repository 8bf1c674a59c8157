//! Changing the size: the primary screen's lines are wrapped again, the alternate screen is cut.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use troupe_vt::{Line, Size};

use super::{Emulator, Mode, Position, Screen, default_tabs};
use crate::{
    grid::Grid,
    history::History,
    links::Links,
    pen::Pen,
    row::{Row, fits_a_cell},
};

/// More lines than this since a prompt are a background job's output, which nothing would redraw.
const MAX_PROMPT_LINES: usize = 5;

/// How much of its prompt a shell draws again after a resize.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Redraw {
    All,
    LastLine,
    Nothing,
}

impl Emulator {
    pub fn resize(&mut self, size: Size) {
        if size == self.size() {
            return;
        }
        let (cols, rows) = (usize::from(size.cols), usize::from(size.rows));
        let prompt_start = self.redrawn_from();
        let mut reflow = Reflow { history: &mut self.history, links: &mut self.links, cols, rows };
        match &mut self.parked {
            Some(primary) => {
                reflow.screen(primary, None);
                crop(&mut self.screen, cols, rows);
            }
            None => reflow.screen(&mut self.screen, prompt_start),
        }
        self.tabs.truncate(cols);
        self.tabs.extend(default_tabs(self.tabs.len()..cols));
        (self.cols, self.rows, self.margins, self.region) = (cols, rows, 0..cols, 0..rows);
        if self.modes.contains(Mode::REPORT_SIZE) {
            self.report_size();
        }
    }

    /// The first row that a waiting shell will draw again. The shell finds it by moving up as many
    /// rows as it drew, so from there on rows must not be wrapped again.
    pub fn redrawn_from(&self) -> Option<usize> {
        let Screen { grid, cursor, .. } = &self.screen;
        let mut line_starts = (0..=cursor.row)
            .rev()
            .filter(|&row| row == 0 || grid[row].prompt() || !grid[row - 1].wrapped());
        let prompt = line_starts.clone().take(MAX_PROMPT_LINES).find(|&row| grid[row].prompt());
        match self.prompt? {
            Redraw::All => prompt.or(line_starts.next()),
            Redraw::LastLine => line_starts.next(),
            Redraw::Nothing => None,
        }
    }
}

fn crop(screen: &mut Screen, cols: usize, height: usize) {
    let mut rows = screen.grid.take_rows();
    let excess = (screen.cursor.row + 1).saturating_sub(height);
    rows.drain(..excess);
    rows.iter_mut().for_each(|row| row.truncate(cols));
    screen.grid = Grid::new(rows, height);
    for at in [&mut screen.cursor, &mut screen.saved.cursor] {
        let row = at.row.saturating_sub(excess).min(height - 1);
        *at = Position { col: at.col.min(cols - 1), row, wrap_next: false };
    }
}

struct Reflow<'a> {
    history: &'a mut History,
    links: &'a mut Links,
    cols: usize,
    rows: usize,
}

impl Reflow<'_> {
    /// Rows from `frozen` on are cut to the new width instead of wrapped.
    fn screen(&mut self, screen: &mut Screen, frozen: Option<usize>) {
        let used = screen.used_rows();
        let mut old = screen.grid.take_rows();
        // A full screen stays full, from history. One with room keeps its top row.
        let refill = used == old.len();
        old.truncate(used);
        let kept = old.split_off(frozen.unwrap_or(used));
        let before = [screen.cursor, screen.saved.cursor];
        let mut after = before;
        let mut new = VecDeque::new();

        let head = (refill && self.history.is_mid_line()).then(|| self.history.pop()).flatten();
        let mut line = head.unwrap_or_default();
        let mut width = line.cells().map(|cell| usize::from(cell.width)).sum();
        let mut offsets = [None; 2];
        for (y, row) in old.iter().enumerate() {
            let mut len = if row.wrapped() { row.len() } else { row.trimmed_len() };
            for (offset, at) in offsets.iter_mut().zip(before).filter(|(_, at)| at.row == y) {
                *offset = Some(width + at.col + usize::from(at.wrap_next));
            }
            if before[0].row == y {
                // Spaces that were typed before the cursor are text.
                len = len.max(row.len().min(before[0].col + usize::from(before[0].wrap_next)));
            }
            row.append_to(&mut line, len, self.links);
            width += len;
            if !row.wrapped() || y + 1 == old.len() {
                let rows = self.wrap(&std::mem::take(&mut line));
                for (at, offset) in after.iter_mut().zip(std::mem::take(&mut offsets)) {
                    if let Some(offset) = offset {
                        *at = self.locate(&rows, offset);
                        at.row += new.len();
                    }
                }
                new.extend(rows);
                width = 0;
            }
        }
        if !line.text.is_empty() {
            new.extend(self.wrap(&line));
        }
        for (at, was) in after.iter_mut().zip(before).filter(|(_, was)| was.row >= old.len()) {
            let row = new.len() + was.row - old.len();
            *at = Position { col: was.col.min(self.cols - 1), row, wrap_next: false };
        }
        new.extend(kept.into_iter().map(|mut row| {
            row.truncate(self.cols);
            row
        }));

        while refill
            && new.len() < self.rows
            && let Some(line) = self.history.pop()
        {
            let rows = self.wrap(&line);
            after.iter_mut().for_each(|at| at.row += rows.len());
            rows.into_iter().rev().for_each(|row| new.push_front(row));
        }
        let excess = new.len().saturating_sub(self.rows).min(after[0].row);
        new.drain(..excess).for_each(|row| self.history.push_row(&row, self.links));
        after.iter_mut().for_each(|at| at.row = at.row.saturating_sub(excess).min(self.rows - 1));
        [screen.cursor, screen.saved.cursor] = after;
        screen.grid = Grid::new(new.into(), self.rows);
    }

    /// The rows of a line; there is at least one.
    fn wrap(&mut self, line: &Line) -> Vec<Row> {
        let (mut rows, mut row) = (Vec::new(), Row::default());
        row.set_prompt(line.prompt);
        // A damaged line of history must not spoil the screen, and so every later snapshot.
        for cell in line.cells().filter(|cell| fits_a_cell(cell.text)) {
            let width = usize::from(cell.width);
            if row.len() + width > self.cols {
                row.set_wrapped(true);
                rows.push(std::mem::take(&mut row));
            }
            let pen = Pen::new(cell.style, cell.link.map_or(0, |url| self.links.intern(url)));
            row.write_glyph(row.len(), cell.text, width, pen);
        }
        row.set_wrapped(line.wrapped);
        rows.push(row);
        rows
    }

    /// Where the cell `offset` columns into a line has come to be.
    fn locate(&self, rows: &[Row], mut offset: usize) -> Position {
        let mut row = 0;
        while row + 1 < rows.len() && offset >= rows[row].len() {
            offset -= rows[row].len();
            row += 1;
        }
        let wrap_next = offset >= self.cols && rows[row].len() == self.cols;
        Position { col: offset.min(self.cols - 1), row, wrap_next }
    }
}
