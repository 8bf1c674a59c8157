//! A copy of what a [`Host`](crate::Host) shows at one moment.

use std::fmt;

use alacritty_terminal::Term;
use alacritty_terminal::event::VoidListener;
use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::index::Line;
use alacritty_terminal::term::Config;
use alacritty_terminal::term::test::TermSize;
use alacritty_terminal::vte::ansi::Processor;

use crate::{Cell, CursorShape, Flags, TermMode};

/// Positions are `(row, column)`, from zero.
#[derive(Clone, PartialEq)]
pub struct Screen {
    /// By row, then column. A cell has `c`, `fg`, `bg` and `flags`.
    pub cells: Vec<Vec<Cell>>,
    pub cursor: (usize, usize),
    pub cursor_shape: CursorShape,
    pub modes: TermMode,
}

impl Screen {
    pub(crate) fn of<T>(term: &Term<T>) -> Self {
        let grid = term.grid();
        let rows = 0..grid.screen_lines() as i32;
        Self {
            cells: rows.map(|row| grid[Line(row)][..].to_vec()).collect(),
            cursor: (grid.cursor.point.line.0 as usize, grid.cursor.point.column.0),
            cursor_shape: term.cursor_style().shape,
            modes: *term.mode(),
        }
    }

    /// What a terminal of this size shows of rows with escape sequences, as `read --ansi` prints them.
    pub fn from_ansi(text: &str, cols: u16, rows: u16) -> Self {
        let size = TermSize::new(cols.into(), rows.into());
        let (mut term, mut parser) =
            (Term::new(Config::default(), &size, VoidListener), <Processor>::new());
        for (row, line) in (1..).zip(text.lines()) {
            parser.advance(&mut term, format!("\x1b[{row}H{line}").as_bytes());
        }
        Self::of(&term)
    }

    /// One row's text, without trailing spaces.
    pub fn row(&self, row: usize) -> String {
        text_of(&self.cells[row]).trim_end_matches(' ').to_owned()
    }

    pub fn rows(&self) -> Vec<String> {
        (0..self.cells.len()).map(|row| self.row(row)).collect()
    }

    pub fn text(&self) -> String {
        self.rows().join("\n")
    }

    pub fn contains(&self, text: &str) -> bool {
        self.text().contains(text)
    }

    /// Where `text` first starts, within a row.
    pub fn find(&self, text: &str) -> Option<(usize, usize)> {
        let row = self.cells.iter().position(|cells| text_of(cells).contains(text))?;
        let cells = &self.cells[row];
        let starts =
            |&col: &usize| !is_spacer(&cells[col]) && text_of(&cells[col..]).starts_with(text);
        Some((row, (0..cells.len()).find(starts)?))
    }

    /// The first cell of `text`, which must be on the screen.
    #[track_caller]
    pub fn cell_of(&self, text: &str) -> &Cell {
        let Some((row, col)) = self.find(text) else { panic!("no {text:?} on {self:?}") };
        &self.cells[row][col]
    }

    /// The address that a cell links to.
    pub fn link(&self, row: usize, col: usize) -> Option<String> {
        self.cells[row][col].hyperlink().map(|link| link.uri().to_owned())
    }
}

fn is_spacer(cell: &Cell) -> bool {
    cell.flags.intersects(Flags::WIDE_CHAR_SPACER | Flags::LEADING_WIDE_CHAR_SPACER)
}

fn text_of(cells: &[Cell]) -> String {
    let mut text = String::new();
    for cell in cells.iter().filter(|cell| !is_spacer(cell)) {
        text.push(if cell.c == '\t' { ' ' } else { cell.c });
        text.extend(cell.zerowidth().unwrap_or_default());
    }
    text
}

impl fmt::Debug for Screen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "a screen with the cursor at {:?} and {:?}:", self.cursor, self.modes)?;
        self.rows().iter().enumerate().try_for_each(|(index, row)| writeln!(f, "{index:3}|{row}"))
    }
}
