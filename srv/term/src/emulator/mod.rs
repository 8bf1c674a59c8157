//! The state that output acts on. Each module beside this one holds one family of actions.

mod colors;
mod dispatch;
mod edit;
mod modes;
mod osc;
mod print;
mod query;
mod resize;

use std::ops::Range;

use serde::{Deserialize, Serialize};
use troupe_vt::Size;

use self::{colors::Colors, osc::Reported, print::Charsets, resize::Redraw};
pub use self::{modes::Mode, query::CELL_PIXELS};
use crate::{
    cell::Cell,
    events::{Event, Outbox},
    grid::Grid,
    history::{History, Lane, archive::Archive},
    links::Links,
    pen::Pen,
    row::Row,
};

const TAB_WIDTH: usize = 8;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Position {
    pub col: usize,
    pub row: usize,
    /// The cell under the cursor was just written, and the next goes on a new row.
    pub wrap_next: bool,
}

/// What DECSC keeps.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Saved {
    cursor: Position,
    pen: Pen,
    charsets: Charsets,
    origin: bool,
}

/// What the primary and the alternate screen each have their own of.
#[derive(Serialize, Deserialize)]
pub struct Screen {
    pub grid: Grid,
    pub cursor: Position,
    saved: Saved,
    /// The stack of kitty keyboard flags.
    kitty: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub struct Emulator {
    pub cols: usize,
    pub rows: usize,
    pub screen: Screen,
    /// The primary screen, while the alternate one shows.
    pub parked: Option<Screen>,
    pub history: History,
    pub archive: Archive,
    pub links: Links,
    pen: Pen,
    charsets: Charsets,
    /// What REP repeats.
    last_char: Option<char>,
    /// The rows and the columns that scroll.
    region: Range<usize>,
    margins: Range<usize>,
    tabs: Vec<bool>,
    pub modes: Mode,
    saved_modes: Mode,
    pub modify_other_keys: u8,
    pub cursor_shape: u8,
    pub frames_completed: u64,
    /// Set from a prompt's start until its command runs.
    prompt: Option<Redraw>,
    pub colors: Colors,
    pub reported: Reported,
    #[serde(skip)]
    pub out: Outbox,
    /// Cells on their way into a row.
    #[serde(skip)]
    scratch: Vec<Cell>,
    /// A cluster that is growing.
    #[serde(skip)]
    cluster: String,
}

impl Screen {
    fn new(rows: usize, cursor: Position) -> Screen {
        let grid = Grid::new(Vec::new(), rows);
        Screen { grid, cursor, saved: Saved::default(), kitty: Vec::new() }
    }

    /// The number of rows down to the cursor or the last text, whichever is lower.
    pub fn used_rows(&self) -> usize {
        self.grid.used_rows().max(self.cursor.row + 1)
    }

    pub fn kitty_flags(&self) -> u8 {
        self.kitty.last().copied().unwrap_or(0)
    }
}

impl Emulator {
    pub fn new(size: Size, history_lines: usize) -> Emulator {
        let (cols, rows) = (usize::from(size.cols), usize::from(size.rows));
        Emulator {
            cols,
            rows,
            screen: Screen::new(rows, Position::default()),
            parked: None,
            history: History::new(history_lines, Lane::Scrollback),
            archive: Archive::new(history_lines),
            links: Links::default(),
            pen: Pen::default(),
            charsets: Charsets::default(),
            last_char: None,
            region: 0..rows,
            margins: 0..cols,
            tabs: default_tabs(0..cols).collect(),
            modes: Mode::INITIAL,
            saved_modes: Mode::INITIAL,
            modify_other_keys: 0,
            cursor_shape: 0,
            frames_completed: 0,
            prompt: None,
            colors: Colors::default(),
            reported: Reported::default(),
            out: Outbox::default(),
            scratch: Vec::new(),
            cluster: String::new(),
        }
    }

    pub fn size(&self) -> Size {
        Size { cols: self.cols as u16, rows: self.rows as u16 }
    }

    #[inline]
    fn row(&mut self) -> &mut Row {
        &mut self.screen.grid[self.screen.cursor.row]
    }

    fn screens(&self) -> impl Iterator<Item = &Screen> {
        [&self.screen].into_iter().chain(&self.parked)
    }

    fn save_cursor(&mut self) {
        self.screen.saved = Saved {
            cursor: self.screen.cursor,
            pen: Pen { link: 0, ..self.pen },
            charsets: self.charsets,
            origin: self.modes.contains(Mode::ORIGIN),
        };
    }

    fn restore_cursor(&mut self) {
        let Saved { cursor, pen, charsets, origin } = self.screen.saved;
        (self.screen.cursor, self.charsets) = (cursor, charsets);
        self.pen = Pen { link: self.pen.link, ..pen };
        self.modes.set(Mode::ORIGIN, origin);
    }

    fn enter_alternate_screen(&mut self) {
        if self.parked.is_none() {
            let alternate = Screen::new(self.rows, self.screen.cursor);
            self.parked = Some(std::mem::replace(&mut self.screen, alternate));
            self.erase_rows(0..self.rows);
        }
    }

    fn leave_alternate_screen(&mut self) {
        if let Some(primary) = self.parked.take() {
            self.screen = Screen { cursor: self.screen.cursor, ..primary };
            self.screen.grid.touch_all();
        }
    }

    /// DECSTR.
    fn soft_reset(&mut self) {
        self.modes.remove(Mode::INSERT | Mode::ORIGIN | Mode::APP_CURSOR | Mode::SIDE_MARGINS);
        self.modes.insert(Mode::CURSOR_VISIBLE | Mode::AUTO_WRAP);
        (self.region, self.margins) = (0..self.rows, 0..self.cols);
        (self.pen, self.charsets, self.screen.saved) = Default::default();
    }

    /// Undoes all that a program can have set, and leaves the text.
    fn reset_settings(&mut self) {
        if let Some(primary) = self.parked.take() {
            self.screen = primary;
        }
        self.soft_reset();
        self.set_private_mode(2026, false);
        (self.modes, self.saved_modes) = (Mode::INITIAL, Mode::INITIAL);
        (self.modify_other_keys, self.cursor_shape) = (0, 0);
        (self.prompt, self.last_char) = (None, None);
        self.tabs = default_tabs(0..self.cols).collect();
        self.screen.kitty.clear();
        self.colors.reset();
        self.screen.grid.touch_all();
        self.reset_reported();
    }

    /// RIS.
    fn full_reset(&mut self) {
        self.reset_settings();
        self.clear_screen();
        self.screen.cursor = Position::default();
    }

    pub fn reset_for_new_program(&mut self) {
        self.reset_settings();
        self.set_cwd(None);
        let used = self.screen.grid.used_rows();
        let cursor = self.screen.cursor.row;
        self.screen.cursor = Position { row: cursor.max(used.max(1) - 1), ..Position::default() };
        if cursor < used {
            self.row().set_wrapped(false);
            self.index();
        }
        self.unwrap_above(self.screen.cursor.row);
    }

    /// ED 3.
    fn erase_history(&mut self) {
        if self.archive.enabled {
            self.archive.add(&self.history.text(Some([].iter()), [].iter(), &self.links));
        }
        self.history.clear();
        self.out.emit(Event::HistoryErased);
    }

    /// Whether a state from a snapshot keeps the rules that indexing relies on.
    pub fn is_valid(&self) -> bool {
        let (cols, rows) = (self.cols, self.rows);
        let inside = |at: Position| at.col < cols && at.row < rows;
        let size = self.size().clamped();
        (usize::from(size.cols), usize::from(size.rows)) == (cols, rows)
            && self.screens().all(|screen| {
                screen.grid.is_valid(cols, rows)
                    && inside(screen.cursor)
                    && inside(screen.saved.cursor)
            })
            && !self.region.is_empty()
            && self.region.end <= rows
            && self.margins.len() >= 2
            && self.margins.end <= cols
            && self.tabs.len() == cols
    }
}

fn default_tabs(cols: Range<usize>) -> impl Iterator<Item = bool> {
    cols.map(|col| col % TAB_WIDTH == 0)
}
