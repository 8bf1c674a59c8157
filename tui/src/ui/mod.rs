//! Troupe's own parts of the screen, drawn with ratatui. Blocks' contents do not pass through here.

pub mod block;
pub mod panes;
pub mod sidebar;
pub mod status;

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear, Widget};
use troupe_proto::BlockId;
use troupe_proto::config::Action;
use troupe_proto::layout::{self, WorkspaceId};
use troupe_proto::text::one_line;
use troupe_proto::units::Timestamp;
use troupe_proto::vt::Size;

use crate::theme::Theme;

/// What a click means.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    Block(BlockId),
    Fold(WorkspaceId),
    /// Another machine, by its place in the sidebar, and perhaps a block there.
    Elsewhere(usize, Option<BlockId>),
    Action(Action),
}

pub struct Canvas {
    pub buffer: Buffer,
    pub theme: Theme,
    /// Later ones are on top.
    pub targets: Vec<(Rect, Target)>,
    /// The parts that cover blocks.
    pub raised: Vec<Rect>,
    /// Where the user is typing, if not in a block.
    pub cursor: Option<Position>,
}

pub fn rect(area: layout::Rect) -> Rect {
    Rect::new(area.x, area.y, area.cols, area.rows)
}

/// Row `n` of `area`: empty if there is none.
pub fn row(area: Rect, n: u16) -> Rect {
    Rect { y: area.y.saturating_add(n), height: u16::from(n < area.height), ..area }
}

impl Canvas {
    pub fn new(size: Size, theme: Theme) -> Canvas {
        let buffer = Buffer::empty(Rect::new(0, 0, size.cols, size.rows));
        Canvas { buffer, theme, targets: Vec::new(), raised: Vec::new(), cursor: None }
    }

    /// Writes one line at the left of `area`, ending in an ellipsis if it is cut. Returns what is
    /// left of the area.
    pub fn left<'a>(&mut self, area: Rect, line: impl Into<Line<'a>>) -> Rect {
        let (area, line) = (area.intersection(self.buffer.area), inert(line.into()));
        if area.is_empty() {
            return area;
        }
        let cut = line.width() > area.width.into();
        let (mut end, _) = self.buffer.set_line(area.x, area.y, &line, area.width - u16::from(cut));
        if cut {
            self.buffer[(end, area.y)].set_char('…').set_fg(self.theme.muted);
            end += 1;
        }
        Rect { x: end, width: area.right() - end, ..area }
    }

    /// The same at the right.
    pub fn right<'a>(&mut self, area: Rect, line: impl Into<Line<'a>>) -> Rect {
        let line = inert(line.into());
        let width = line.width().min(area.width.into()) as u16;
        self.left(Rect { x: area.right() - width, width, ..area }, line);
        Rect { width: area.width - width, ..area }
    }

    /// Like [`Canvas::left`], and a click on the text means `target`.
    pub fn button<'a>(&mut self, area: Rect, line: impl Into<Line<'a>>, target: Target) -> Rect {
        let rest = self.left(area, line);
        self.targets.push((Rect { width: area.width.saturating_sub(rest.width), ..area }, target));
        rest
    }

    pub fn fill(&mut self, area: Rect, style: Style) {
        self.buffer.set_style(area, style);
    }

    /// Clears an area that covers blocks.
    pub fn raise(&mut self, area: Rect) {
        let area = area.intersection(self.buffer.area);
        Clear.render(area, &mut self.buffer);
        self.fill(area, self.theme.surface);
        self.raised.push(area);
    }

    /// Draws a box that covers blocks, and returns its inside.
    pub fn frame(&mut self, area: Rect, title: &str, color: Color) -> Rect {
        self.raise(area);
        let border = Block::bordered().border_type(BorderType::Rounded).border_style(color);
        border.render(area, &mut self.buffer);
        if !title.is_empty() {
            self.left(row(area.inner(Margin::new(2, 0)), 0), format!(" {title} ").fg(color).bold());
        }
        area.inner(Margin::new(2, 1))
    }

    /// A box with this much room inside if the screen allows, a little above the middle.
    pub fn dialog(&mut self, title: &str, cols: u16, rows: u16, footer: &[(&str, &str)]) -> Rect {
        let screen = Rect { height: self.buffer.area.height.saturating_sub(1), ..self.buffer.area };
        let width = cols.saturating_add(4).min(screen.width);
        let height = rows.saturating_add(2).min(screen.height);
        let area =
            Rect::new((screen.width - width) / 2, (screen.height - height) / 3, width, height);
        let inside = self.frame(area, title, self.theme.accent);
        let hints: Vec<_> = footer.iter().flat_map(|(key, what)| self.hint(key, what)).collect();
        self.right(row(area.inner(Margin::new(2, 0)), height.saturating_sub(1)), hints);
        inside
    }

    /// A key, and what it does.
    pub fn hint(&self, key: &str, what: &str) -> [Span<'static>; 2] {
        [format!(" {key}").fg(self.theme.text).bold(), format!(" {what} ").fg(self.theme.muted)]
    }
}

/// How long ago, in four columns or fewer.
pub fn age(at: Timestamp) -> String {
    match Timestamp::now().since(at).as_secs() / 60 {
        0 => "now".to_owned(),
        minutes @ 1..120 => format!("{minutes}m"),
        minutes @ 120..2880 => format!("{}h", minutes / 60),
        minutes => format!("{}d", minutes / 1440),
    }
}

/// Titles, names and paths come from anywhere.
fn inert(mut line: Line<'_>) -> Line<'_> {
    for span in &mut line.spans {
        span.content = one_line(&span.content).into();
    }
    line
}

/// Breaks text into rows of at most `cols` columns, at spaces where it can.
pub fn wrap(text: &str, cols: u16) -> Vec<String> {
    use unicode_segmentation::UnicodeSegmentation;
    use unicode_width::UnicodeWidthStr;
    let cols = usize::from(cols.max(2));
    let mut rows = Vec::new();
    for line in text.lines() {
        let mut row = String::new();
        for word in one_line(line).split_inclusive(' ') {
            let long = word.trim_end().width() > cols;
            for piece in if long { word.graphemes(true).collect() } else { vec![word] } {
                if row.width() + piece.trim_end().width() > cols {
                    rows.push(std::mem::take(&mut row).trim_end().to_owned());
                }
                row.push_str(piece);
            }
        }
        rows.push(row.trim_end().to_owned());
    }
    rows
}
