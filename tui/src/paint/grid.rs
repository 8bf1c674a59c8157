//! A screenful of cells.

use std::rc::Rc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{self as rat, Modifier};
use troupe_proto::vt::{self, Attrs, Color, Line, Rgb, Size, Style, Underline};
use unicode_width::UnicodeWidthStr;

#[derive(Clone, Debug, PartialEq)]
pub enum Glyph {
    Char(char),
    Cluster(Rc<str>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cell {
    pub glyph: Glyph,
    /// 0 for a column that the wide cell before it covers.
    pub width: u8,
    pub style: Style,
    pub link: Option<Rc<str>>,
}

impl Cell {
    pub fn blank(style: Style) -> Cell {
        Cell { glyph: Glyph::Char(' '), width: 1, style, link: None }
    }
}

pub struct Grid {
    size: Size,
    cells: Vec<Cell>,
    /// For each row, whether it was written since the painter last looked.
    pub(super) touched: Vec<bool>,
}

impl Grid {
    pub fn new(size: Size) -> Grid {
        let (cols, rows) = (usize::from(size.cols), usize::from(size.rows));
        let cells = vec![Cell::blank(Style::default()); cols * rows];
        Grid { size, cells, touched: vec![true; rows] }
    }

    pub fn size(&self) -> Size {
        self.size
    }

    pub(super) fn row(&self, y: usize) -> &[Cell] {
        let cols = usize::from(self.size.cols);
        &self.cells[y * cols..][..cols]
    }

    /// Moves what is in `rows` up, or down if `by` is negative, and blanks the rows that it leaves.
    pub(super) fn shift(&mut self, rows: std::ops::Range<usize>, by: isize) {
        let cols = usize::from(self.size.cols);
        let cells = &mut self.cells[rows.start * cols..rows.end * cols];
        let (count, all) = (by.unsigned_abs() * cols, cells.len());
        let (leaving, turn) =
            if by > 0 { (0..count, count) } else { (all - count..all, all - count) };
        cells[leaving].fill(Cell::blank(Style::default()));
        cells.rotate_left(turn);
    }

    pub(super) fn row_mut(&mut self, y: u16) -> &mut [Cell] {
        let cols = usize::from(self.size.cols);
        &mut self.cells[usize::from(y) * cols..][..cols]
    }

    /// The first row of `area`, blanked, with no wide cell left half inside it.
    fn clear(&mut self, area: Rect) -> &mut [Cell] {
        let span = self.span(area);
        if span.is_empty() {
            return &mut [];
        }
        let row = self.row_mut(area.y);
        for edge in [span.start, span.end] {
            if edge > 0 && row.get(edge).is_some_and(|cell| cell.width == 0) {
                let blank = Cell::blank(row[edge - 1].style);
                row[edge - 1..=edge].fill(blank);
            }
        }
        row[span.clone()].fill(Cell::blank(Style::default()));
        &mut row[span]
    }

    /// The columns of the first row of `area` that are on the grid, which are about to be written.
    fn span(&mut self, area: Rect) -> std::ops::Range<usize> {
        let Some(touched) = self.touched.get_mut(usize::from(area.y)) else { return 0..0 };
        *touched = true;
        area.x.min(self.size.cols).into()..area.right().min(self.size.cols).into()
    }

    /// Fills the first row of `area` with `line`, less its first `skip` columns.
    pub fn put_line(&mut self, area: Rect, line: &Line, skip: u16) {
        let row = self.clear(area);
        let mut link: Option<Rc<str>> = None;
        let mut col = 0;
        for cell in line.cells() {
            if cell.link != link.as_deref() {
                link = cell.link.map(Rc::from);
            }
            match usize::checked_sub(col, skip.into()) {
                Some(x) if x >= row.len() => break,
                Some(x) => put(&mut row[x..], cell, link.clone()),
                None => {}
            }
            col += usize::from(cell.width);
        }
    }

    /// Copies `area` of what widgets drew.
    pub fn put_widgets(&mut self, buffer: &Buffer, area: Rect) {
        for line in area.intersection(buffer.area).rows() {
            let row = self.clear(line);
            let mut x = 0;
            while x < row.len() {
                let drawn = &buffer[(line.x + x as u16, line.y)];
                let text = drawn.symbol();
                let width = if text.len() == 1 { 1 } else { text.width().clamp(1, 2) };
                let cell = vt::Cell { text, width: width as u8, style: style(drawn), link: None };
                put(&mut row[x..], cell, None);
                x += width;
            }
        }
    }

    /// Pushes all that is drawn so far into the background.
    pub fn dim(&mut self) {
        self.touched.fill(true);
        for cell in self.cells.iter_mut().filter(|cell| cell.glyph != Glyph::Char(' ')) {
            cell.style.attrs = (cell.style.attrs | Attrs::DIM) - Attrs::BOLD;
        }
    }

    /// Changes the style of the cells in the first row of `area`.
    pub fn restyle(&mut self, area: Rect, style: Style) {
        let span = self.span(area);
        if !span.is_empty() {
            self.row_mut(area.y)[span].iter_mut().for_each(|cell| cell.style = style);
        }
    }
}

/// Writes a cell at the start of `row`. This is the only way in for text, so it is where control
/// characters are kept from the host.
fn put(row: &mut [Cell], cell: vt::Cell<'_>, link: Option<Rc<str>>) {
    let width = cell.width.clamp(1, 2);
    let Some([first, covered @ ..]) = row.get_mut(..width.into()) else {
        return row.fill(Cell::blank(cell.style));
    };
    let mut chars = cell.text.chars();
    let glyph = match (chars.next(), chars.next()) {
        (Some(c), None) if !c.is_control() => Glyph::Char(c),
        (Some(_), _) if !cell.text.contains(char::is_control) => Glyph::Cluster(cell.text.into()),
        _ => Glyph::Char(char::REPLACEMENT_CHARACTER),
    };
    *first = Cell { glyph, width, style: cell.style, link };
    if let [covered] = covered {
        *covered = Cell { width: 0, ..Cell::blank(Style::default()) };
    }
}

fn style(cell: &ratatui::buffer::Cell) -> Style {
    const ATTRS: [(Modifier, Attrs); 4] = [
        (Modifier::BOLD, Attrs::BOLD),
        (Modifier::DIM, Attrs::DIM),
        (Modifier::ITALIC, Attrs::ITALIC),
        (Modifier::REVERSED, Attrs::REVERSE),
    ];
    let underlined = cell.modifier.contains(Modifier::UNDERLINED);
    Style {
        fg: color(cell.fg),
        bg: color(cell.bg),
        underline: if underlined { Underline::Single } else { Underline::None },
        underline_color: Color::Default,
        attrs: ATTRS.iter().filter(|(m, _)| cell.modifier.contains(*m)).map(|(_, a)| *a).collect(),
    }
}

/// The theme names its colours by number, never by ratatui's names.
pub fn color(color: rat::Color) -> Color {
    match color {
        rat::Color::Indexed(n) => Color::Indexed(n),
        rat::Color::Rgb(r, g, b) => Color::Rgb(Rgb(r, g, b)),
        _ => Color::Default,
    }
}
