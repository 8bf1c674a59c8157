//! The client's copy of a block's screen.

use troupe_proto::view::{Row, ScreenUpdate};
use troupe_proto::vt::{Cursor, Line, Modes, Size};

pub struct Screen {
    pub size: Size,
    pub rows: Vec<Line>,
    pub cursor: Cursor,
    pub modes: Modes,
    /// For each row, whether it has changed since it was drawn.
    pub stale: Vec<bool>,
}

impl Default for Screen {
    fn default() -> Screen {
        let (cursor, modes) = Default::default();
        Screen { size: Size::MIN, rows: Vec::new(), cursor, modes, stale: Vec::new() }
    }
}

impl Screen {
    pub fn apply(&mut self, update: ScreenUpdate) {
        let resolve = |(y, row)| match row {
            Row::New(line) => (y, line),
            Row::From(old) => (y, self.rows.get(usize::from(old)).cloned().unwrap_or_default()),
        };
        let changed: Vec<(u16, Line)> = update.rows.into_iter().map(resolve).collect();
        (self.size, self.cursor, self.modes) = (update.size.clamped(), update.cursor, update.modes);
        self.cursor.col = self.cursor.col.min(self.size.cols - 1);
        self.cursor.row = self.cursor.row.min(self.size.rows - 1);
        self.rows.resize_with(self.size.rows.into(), Line::default);
        self.stale.resize(self.size.rows.into(), true);
        for (y, line) in changed.into_iter().filter(|(y, _)| *y < self.size.rows) {
            (self.rows[usize::from(y)], self.stale[usize::from(y)]) = (line, true);
        }
    }

    /// The column and row to put in the corner of a pane that may be too small: the cursor stays
    /// in sight, and then as much as can of what is below it.
    pub fn corner(&self, room: Size) -> (u16, u16) {
        if self.size.cols <= room.cols && self.size.rows <= room.rows {
            return (0, 0);
        }
        let Cursor { col, row, visible, .. } = self.cursor;
        let last = self.rows.iter().rposition(|line| !line.text.is_empty()).unwrap_or(0) as u16;
        if !visible {
            return (0, (last + 1).saturating_sub(room.rows));
        }
        (
            (col + 1).saturating_sub(room.cols),
            (last.max(row) + 1).saturating_sub(room.rows).min(row),
        )
    }
}
