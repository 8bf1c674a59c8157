//! Copy mode on the screen: its text with the matches and the selection, and its status line.

use std::ops::Range;

use ratatui::layout::{Position, Rect};
use ratatui::style::Stylize;
use troupe_proto::config::Action;
use troupe_proto::vt::{Attrs, Line, Style};

use super::{CopyMode, Pos, Search, Shape, keys};
use crate::keymap::Keymap;
use crate::paint::{self, Grid};
use crate::theme::Theme;
use crate::ui::{Canvas, status};

impl CopyMode {
    /// Returns where its cursor is.
    pub fn draw(&mut self, grid: &mut Grid, area: Rect, theme: &Theme) -> Position {
        self.height = area.height.max(1) as isize;
        self.go(self.cursor, false);
        let col = self.cursor.col.min(self.text.cols - 1);
        self.left = self.left.max((col + 1).saturating_sub(area.width)).min(col);
        for (line, row) in area.rows().zip(self.top..) {
            grid.put_line(line, self.text.row(row).unwrap_or(&Line::default()), self.left);
        }
        let mut mark = |bounds @ (first, last, _): (Pos, Pos, Shape), color| {
            let marked =
                Style { fg: paint::color(color), attrs: Attrs::REVERSE, ..Style::default() };
            for row in first.row.max(self.top)..=last.row.min(self.top + self.height - 1) {
                let Range { start, end } = self.between(bounds, row);
                let (x, right) = (start.saturating_sub(self.left), end.saturating_sub(self.left));
                let cells = Rect::new(
                    area.x + x,
                    area.y + (row - self.top) as u16,
                    right.saturating_sub(x),
                    1,
                );
                grid.restyle(cells.intersection(area), marked);
            }
        };
        if let Some(Search { regex: Some(regex), .. }) = &self.search {
            let mut row = self.top;
            while row < self.top + self.height {
                let line = self.text.line_at(row);
                row = line.end;
                for (first, last) in self.text.matches(line, regex) {
                    mark(
                        (first, last, Shape::Cells),
                        if first == self.cursor { theme.good } else { theme.warning },
                    );
                }
            }
        }
        if let Some(bounds) = self.bounds() {
            mark(bounds, theme.accent);
        }
        Position::new(area.x + col - self.left, area.y + (self.cursor.row - self.top) as u16)
    }

    pub fn status(&self, canvas: &mut Canvas, area: Rect, keymap: &Keymap) {
        let theme = canvas.theme;
        let more = if self.more_before.is_some() { "+" } else { "" };
        let place = format!(" {} of {}{more} ", -self.top.min(0), -self.text.first());
        let mut rest = canvas.right(area, place.fg(theme.muted));
        if self.search.as_ref().is_some_and(|search| !search.found) {
            rest = canvas.right(rest, " no match ".fg(theme.bad));
        }
        match &self.search {
            Some(Search { typing: Some((field, ..)), forward, .. }) => {
                rest = status::mode(canvas, rest, "SEARCH", theme.good, &[]);
                rest = canvas.left(rest, if *forward { " ↓ " } else { " ↑ " }.fg(theme.muted));
                field.draw(canvas, rest);
            }
            _ if self.passing => {
                let enter = keymap.hint(Action::CopyMode);
                let mut hints = vec![("q", "leave")];
                hints.extend(enter.as_deref().map(|keys| (keys, "select and search")));
                status::mode(canvas, rest, "SCROLL", theme.good, &hints);
            }
            _ => drop(status::mode(canvas, rest, "COPY", theme.good, &keys::hints(self.keys))),
        }
    }
}
