//! A text to read, scrolled if it is long.

use ratatui::text::Line;

use super::{Event, Flow, Overlay};
use crate::theme::Theme;
use crate::ui::Canvas;

type Rows = Box<dyn Fn(u16, &Theme) -> Vec<Line<'static>>>;

pub struct Pager {
    title: String,
    cols: u16,
    rows: Rows,
    top: usize,
    page: u16,
}

impl Pager {
    /// `rows` lays the text out for a width of at most `cols`.
    pub fn new(
        title: String,
        cols: u16,
        rows: impl Fn(u16, &Theme) -> Vec<Line<'static>> + 'static,
    ) -> Pager {
        Pager { title, cols, rows: Box::new(rows), top: 0, page: 1 }
    }
}

impl Overlay for Pager {
    fn draw(&mut self, canvas: &mut Canvas) {
        let screen = canvas.buffer.area;
        let cols = self.cols.min(screen.width.saturating_sub(4));
        let rows = (self.rows)(cols, &canvas.theme);
        let height = rows.len().min(screen.height.into()) as u16;
        let footer = [("↑↓", "scroll"), ("Esc", "close")];
        let fits = height + 3 <= screen.height;
        let inside = canvas.dialog(&self.title, cols, height, &footer[usize::from(fits)..]);
        self.page = inside.height;
        self.top = self.top.min(rows.len().saturating_sub(self.page.into()));
        for (line, text) in inside.rows().zip(rows.into_iter().skip(self.top)) {
            canvas.left(line, text);
        }
    }

    fn handle(&mut self, event: Event<'_>) -> Flow {
        let step = match event {
            Event::Key("q" | "?" | "Enter") => return Flow::Close,
            Event::Key("j") => 1,
            Event::Key("k") => -1,
            Event::Key("Space") => self.page as isize,
            _ => event.step(self.page).unwrap_or(0),
        };
        self.top = self.top.saturating_add_signed(step);
        Flow::Stay
    }
}
