//! Writes the difference between the screen we want and the one the host has.

mod color;
mod grid;
mod scroll;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::rc::Rc;

use grid::{Cell, Glyph};
pub use grid::{Grid, color};
use scroll::Scroll;
use troupe_proto::config::ColorDepth;
use troupe_proto::vt::{Cursor, Rgb, Size, Style};

pub struct Painter {
    /// The screen we want.
    pub grid: Grid,
    shown: Grid,
    pen: Pen,
    cursor: Cursor,
    /// The host's screen is in an unknown state.
    fresh: bool,
}

/// The state that the host draws with.
struct Pen {
    depth: ColorDepth,
    style: Style,
    link: Option<Rc<str>>,
    /// Column and row, when we are sure of them.
    at: Option<(usize, u16)>,
}

impl Painter {
    pub fn new(size: Size, depth: ColorDepth) -> Painter {
        Painter {
            grid: Grid::new(size),
            shown: Grid::new(size),
            pen: Pen { depth, style: Style::default(), link: None, at: None },
            cursor: Cursor::default(),
            fresh: true,
        }
    }

    pub fn depth(&self) -> ColorDepth {
        self.pen.depth
    }

    /// Starts again from an empty screen.
    pub fn reset(&mut self, size: Size, depth: ColorDepth) {
        *self = Painter { cursor: self.cursor, ..Painter::new(size, depth) };
    }

    /// Appends the bytes that bring the host up to date: none if it already is.
    pub fn paint(&mut self, cursor: Cursor, out: &mut Vec<u8>) {
        let start = out.len();
        let fresh = std::mem::take(&mut self.fresh);
        if fresh {
            out.extend_from_slice(b"\x1b[0m\x1b[2J\x1b[?25l");
            self.cursor.visible = false;
        }
        let scroll = if fresh { None } else { Scroll::find(&self.grid, &self.shown) };
        let scrolled = scroll.is_some();
        if let Some(scroll) = scroll {
            self.pen.set_style(Style::default(), out);
            scroll.carry_out(&mut self.grid, &mut self.shown, out);
            self.pen.at = None;
        }
        let mut rows = 0;
        for y in 0..self.grid.size().rows {
            if std::mem::take(&mut self.grid.touched[usize::from(y)]) {
                let before = out.len();
                self.pen.row(y, self.grid.row(y.into()), self.shown.row_mut(y), out);
                rows += usize::from(out.len() > before);
            }
        }
        self.pen.set_link(&None, out);
        // An echo goes out bare. Anything larger is one update, with the cursor out of sight.
        let framed = fresh || scrolled || rows > 1;
        if framed {
            out.splice(start..start, *b"\x1b[?2026h\x1b[?25l");
            self.cursor.visible = false;
        }
        self.place(cursor, out);
        if framed {
            out.extend_from_slice(b"\x1b[?2026l");
        }
    }

    fn place(&mut self, cursor: Cursor, out: &mut Vec<u8>) {
        let was = std::mem::replace(&mut self.cursor, cursor);
        // Input methods follow the cursor even when it is hidden.
        self.pen.go(cursor.col.into(), cursor.row, out);
        if cursor.shape != was.shape {
            let _ = write!(out, "\x1b[{} q", cursor.shape);
        }
        let _ = match cursor.color {
            color if color == was.color => Ok(()),
            Some(Rgb(r, g, b)) => write!(out, "\x1b]12;#{r:02x}{g:02x}{b:02x}\x1b\\"),
            None => write!(out, "\x1b]112\x1b\\"),
        };
        if cursor.visible != was.visible {
            out.extend_from_slice(if cursor.visible { b"\x1b[?25h" } else { b"\x1b[?25l" });
        }
    }

    /// Appends the bytes that give the host its own cursor back.
    pub fn release(&mut self, out: &mut Vec<u8>) {
        self.place(Cursor { visible: true, ..Cursor::default() }, out);
    }
}

impl Pen {
    fn row(&mut self, y: u16, want: &[Cell], shown: &mut [Cell], out: &mut Vec<u8>) {
        let blank = Cell::blank(Style::default());
        // Cells before this column may have been spoiled by a glyph that the host draws wider.
        let mut spoiled = 0;
        let mut x = 0;
        while x < want.len() {
            let cell = &want[x];
            if cell.width == 0 || (x >= spoiled && *cell == shown[x]) {
                x += 1;
                continue;
            }
            self.skip_to(x, y, want, out);
            self.set_style(cell.style, out);
            self.set_link(&cell.link, out);
            let blanks = want[x..].iter().take_while(|cell| **cell == blank).count();
            let mut end = x + usize::from(cell.width);
            if blanks > 8 {
                end = x + blanks;
                let _ = write!(out, "\x1b[{blanks}X");
            } else if let Some(widest) = doubtful_width(cell) {
                // The host may draw it narrower too, so what it would leave is erased first.
                let _ = write!(out, "{:1$}\x1b[{2}G", "", usize::from(cell.width), x + 1);
                glyph(cell, out);
                self.at = None;
                spoiled = spoiled.max(x + widest);
            } else {
                glyph(cell, out);
                self.at = (end < want.len()).then_some((end, y));
            }
            shown[x..end].clone_from_slice(&want[x..end]);
            x = end;
        }
    }

    /// Crosses a short gap by writing it again, which is shorter than a jump.
    fn skip_to(&mut self, x: usize, y: u16, row: &[Cell], out: &mut Vec<u8>) {
        let same = |cell: &Cell| {
            matches!(cell.glyph, Glyph::Char(' '..='~'))
                && (cell.width, cell.style, &cell.link) == (1, self.style, &self.link)
        };
        match self.at {
            Some((from, at))
                if at == y && from < x && x - from < 5 && row[from..x].iter().all(same) =>
            {
                row[from..x].iter().for_each(|cell| glyph(cell, out));
                self.at = Some((x, y));
            }
            _ => self.go(x, y, out),
        }
    }

    fn go(&mut self, x: usize, y: u16, out: &mut Vec<u8>) {
        if self.at.replace((x, y)) != Some((x, y)) {
            let _ = write!(out, "\x1b[{};{}H", y + 1, x + 1);
        }
    }

    fn set_style(&mut self, style: Style, out: &mut Vec<u8>) {
        if std::mem::replace(&mut self.style, style) != style {
            color::reduce(style, self.depth).write_sgr(out);
        }
    }

    fn set_link(&mut self, link: &Option<Rc<str>>, out: &mut Vec<u8>) {
        if self.link == *link {
            return;
        }
        self.link.clone_from(link);
        let Some(url) = link else { return out.extend_from_slice(b"\x1b]8;;\x1b\\") };
        // The id tells the host that the pieces of a wrapped label are one link.
        let mut id = DefaultHasher::new();
        url.hash(&mut id);
        let url = url.replace(char::is_control, "");
        let _ = write!(out, "\x1b]8;id={:x};{url}\x1b\\", id.finish() as u32);
    }
}

fn glyph(cell: &Cell, out: &mut Vec<u8>) {
    match &cell.glyph {
        Glyph::Char(c) => out.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes()),
        Glyph::Cluster(text) => out.extend_from_slice(text.as_bytes()),
    }
}

/// The most columns that a host might give this cell, if terminals disagree about it.
fn doubtful_width(cell: &Cell) -> Option<usize> {
    match (&cell.glyph, cell.width) {
        (Glyph::Char(' '..='~' | '\u{ae}'..='\u{2ff}' | '\u{370}'..='\u{482}'), 1)
        | (Glyph::Char('\u{2500}'..='\u{259f}' | '\u{2800}'..='\u{28ff}'), 1)
        | (Glyph::Char('\u{3041}'..='\u{3096}' | '\u{30a0}'..='\u{30ff}'), 2)
        | (Glyph::Char('\u{4e00}'..='\u{9fff}' | '\u{ac00}'..='\u{d7a3}'), 2) => None,
        (Glyph::Char(_), _) => Some(2),
        (Glyph::Cluster(text), _) => Some(2 * text.chars().count()),
    }
}
