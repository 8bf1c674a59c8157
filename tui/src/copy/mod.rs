//! Copy mode: moving about a frozen copy of a block's text, searching it and selecting from it.
//! The block runs on meanwhile, and nothing that it prints moves the view.

mod draw;
mod keys;
mod motion;
mod text;

use std::ops::Range;

use regex::{Regex, RegexBuilder};
use troupe_proto::BlockId;
use troupe_proto::config::CopyKeys;
use troupe_proto::view::{Frozen, Page, ToServer};
use troupe_proto::vt::{Key, KeyCode};

pub use self::keys::{Command, Motion, Shape};
use self::text::{Pos, Text};
use crate::overlay::{Event, Field};

pub struct CopyMode {
    pub block: BlockId,
    /// The server has lines older than this one.
    more_before: Option<u64>,
    /// The mouse began it, and it ends by itself: at the bottom, on typing, or after a copy.
    pub passing: bool,
    keys: CopyKeys,
    text: Text,
    top: isize,
    height: isize,
    /// The first column in sight, when the pane is narrower than the text.
    left: u16,
    cursor: Pos,
    selection: Option<(Pos, Shape)>,
    count: usize,
    search: Option<Search>,
}

struct Search {
    forward: bool,
    regex: Option<Regex>,
    found: bool,
    /// While it is being typed: the text, and the cursor and top row that it started from.
    typing: Option<(Field, Pos, isize)>,
}

pub enum Outcome {
    Stay,
    Leave,
    Copy(String),
    Edit,
    /// Give it more of the history, and then this command again.
    NeedsMore(Command),
}

impl CopyMode {
    /// `corner` and `height` are those of the pane as it was shown live.
    pub fn new(frozen: Frozen, keys: CopyKeys, corner: (u16, u16), height: u16) -> CopyMode {
        let Frozen { block, size, cursor, used_rows, page } = frozen;
        let mut mode = CopyMode {
            block,
            more_before: page.more_before,
            passing: false,
            keys,
            text: Text::new(
                page.lines,
                size.cols,
                used_rows,
                used_rows.max(corner.1 + height).max(1),
            ),
            top: corner.1 as isize,
            height: height.max(1) as isize,
            left: corner.0,
            cursor: Pos { row: cursor.row as isize, col: cursor.col },
            selection: None,
            count: 0,
            search: None,
        };
        mode.scroll(0);
        mode
    }

    pub fn add(&mut self, page: Page) {
        self.text.prepend(page.lines);
        self.more_before = page.more_before;
    }

    pub fn ask_for_older(&self, far: bool) -> ToServer {
        ToServer::Older { block: self.block, before: self.more_before.unwrap_or(0), far }
    }

    /// Whether the view is near the top of what is loaded.
    pub fn runs_low(&self) -> bool {
        self.more_before.is_some() && self.top - self.text.first() < 2 * self.height
    }

    pub fn is_typing(&self) -> bool {
        self.search.as_ref().is_some_and(|search| search.typing.is_some())
    }

    /// Whether the mouse began it, and it now shows nothing that the live screen would not.
    pub fn is_spent(&self) -> bool {
        self.passing && self.top >= self.lowest_top()
    }

    /// Whether this key is for the program. Someone who only turned the wheel and then types means
    /// it as text: taken for commands, the start of it would be lost and the rest would be run.
    /// So too with the keys that edit a line.
    pub fn yields(&self, key: Key) -> bool {
        use Command::*;
        let is_text = key.mods.is_empty() && matches!(key.code, KeyCode::Char(c) if c != 'q');
        let scrolls_or_leaves = matches!(
            keys::command(self.keys, &key.to_string()),
            Some(Page(_) | Scroll(_) | Move(Motion::Rows(_)) | Copy | Cancel | Leave)
        );
        (is_text || !scrolls_or_leaves)
            && self.passing
            && self.selection.is_none()
            && !self.is_typing()
    }

    pub fn handle(&mut self, event: Event<'_>) -> Outcome {
        if self.is_typing() {
            self.type_search(event);
            return Outcome::Stay;
        }
        let Event::Key(key) = event else { return Outcome::Stay };
        if let Some(digit) = key.parse::<usize>().ok().filter(|digit| *digit > 0 || self.count > 0)
        {
            self.count = (self.count * 10 + digit).min(99_999);
            return Outcome::Stay;
        }
        keys::command(self.keys, key).map_or(Outcome::Stay, |command| self.run(command))
    }

    pub fn run(&mut self, command: Command) -> Outcome {
        let far = matches!(
            command,
            Command::Search { .. }
                | Command::Move(Motion::Top | Motion::Prompt { .. } | Motion::Paragraph { .. })
        );
        if self.more_before.is_some() && (far || self.count > 1) {
            return Outcome::NeedsMore(command);
        }
        let times = std::mem::take(&mut self.count).max(1);
        match command {
            Command::Move(motion) => drop((0..times).all(|_| self.travel(motion))),
            Command::Page(halves) => {
                let rows = times as isize * (self.height * halves / 2);
                self.cursor.row += rows;
                self.scroll(rows);
            }
            Command::Scroll(rows) => self.scroll(times as isize * rows),
            Command::Select(shape) => {
                self.selection = match self.selection {
                    _ if shape == Shape::Region => Some((self.cursor, shape)),
                    Some((_, was)) if was == shape => None,
                    was => Some((was.map_or(self.cursor, |(anchor, _)| anchor), shape)),
                };
            }
            Command::OtherEnd => {
                if let Some((anchor, shape)) = self.selection {
                    self.selection = Some((self.cursor, shape));
                    self.go(anchor, false);
                }
            }
            Command::Copy => return self.selected().map_or(Outcome::Leave, Outcome::Copy),
            Command::Search { forward } => {
                let typing = Some((Field::default(), self.cursor, self.top));
                self.search = Some(Search { forward, regex: None, found: true, typing });
            }
            Command::Again { same_way } => drop((0..times).all(|_| self.find(same_way))),
            Command::Edit => return Outcome::Edit,
            Command::Cancel if self.selection.take().is_some() => {}
            Command::Cancel | Command::Leave => return Outcome::Leave,
        }
        let scrolled = matches!(command, Command::Scroll(_) | Command::Page(_));
        if scrolled && self.is_spent() && self.selection.is_none() {
            Outcome::Leave
        } else {
            Outcome::Stay
        }
    }

    /// Returns whether the cursor moved.
    fn travel(&mut self, motion: Motion) -> bool {
        let from = self.cursor;
        let Some(mut to) = motion::apply(&self.text, from, motion, (self.top, self.height)) else {
            return false;
        };
        if self.keys == CopyKeys::Emacs
            && matches!(motion, Motion::LineEnd | Motion::WordEnd { .. })
        {
            to.col = self.text.cell(to).0.end;
        }
        self.go(to, matches!(motion, Motion::Prompt { .. }));
        self.cursor != from
    }

    fn type_search(&mut self, event: Event<'_>) {
        let Some(search) = &mut self.search else { return };
        let Some((field, cursor, top)) = &mut search.typing else { return };
        match event {
            Event::Key("Enter") => return search.typing = None,
            _ if event.cancels() => {
                (self.cursor, self.top) = (*cursor, *top);
                return self.search = None;
            }
            Event::Key(key @ ("C-s" | "C-r" | "Down" | "Up")) => {
                search.forward = matches!(key, "C-s" | "Down")
            }
            _ => {
                field.handle(event);
                search.regex = pattern(field.text());
                (self.cursor, self.top) = (*cursor, *top);
            }
        }
        self.find(true);
    }

    /// Returns whether the cursor moved.
    fn find(&mut self, same_way: bool) -> bool {
        let Some(search) = &mut self.search else { return false };
        let (forward, from) = (search.forward == same_way, self.cursor);
        let found =
            search.regex.as_ref().map(|regex| self.text.search(regex, self.cursor, forward));
        search.found = found != Some(None);
        if let Some(pos) = found.flatten() {
            self.go(pos, true);
        }
        self.cursor != from
    }

    /// A jump out of sight lands with some context around it.
    fn go(&mut self, to: Pos, jump: bool) {
        let row = to.row.clamp(self.text.first(), self.text.last());
        self.cursor = Pos { row, col: to.col.min(self.text.cols) };
        let nearest = self.top.clamp(row + 1 - self.height, row);
        self.top = if jump && nearest != self.top { row - self.height / 3 } else { nearest };
        self.scroll(0);
    }

    fn lowest_top(&self) -> isize {
        (self.text.last() + 1 - self.height).max(0)
    }

    fn scroll(&mut self, rows: isize) {
        self.top = (self.top + rows).min(self.lowest_top()).max(self.text.first());
        self.cursor.row =
            self.cursor.row.clamp(self.top, self.top + self.height - 1).min(self.text.last());
    }

    /// Puts the cursor at a place in the pane. A row outside the pane scrolls toward it.
    pub fn point(&mut self, (col, row): (u16, isize)) {
        self.go(Pos { row: self.top + row, col: self.left + col }, false);
    }

    /// Starts a selection at the cursor, or drops the one that there is.
    pub fn select(&mut self, shape: Option<Shape>) {
        self.selection = shape.map(|shape| (self.cursor, shape));
    }

    /// The selection's first and last cell.
    fn bounds(&self) -> Option<(Pos, Pos, Shape)> {
        let (anchor, shape) = self.selection?;
        let (first, last) = (anchor.min(self.cursor), anchor.max(self.cursor));
        let (left, right) = (first.col.min(last.col), first.col.max(last.col));
        Some(match shape {
            Shape::Cells | Shape::Region => (first, last, shape),
            Shape::Words => {
                (motion::word_at(&self.text, first).0, motion::word_at(&self.text, last).1, shape)
            }
            Shape::Lines => (
                Pos { row: self.text.line_at(first.row).start, col: 0 },
                Pos { row: self.text.line_at(last.row).end - 1, col: self.text.cols },
                shape,
            ),
            Shape::Rectangle => (Pos { col: left, ..first }, Pos { col: right, ..last }, shape),
        })
    }

    /// The columns of `row` that lie between two cells.
    fn between(&self, (first, last, shape): (Pos, Pos, Shape), row: isize) -> Range<u16> {
        let edge = |pos: Pos| {
            (shape == Shape::Rectangle || pos.row == row)
                .then(|| self.text.cell(Pos { row, ..pos }).0)
        };
        let end = |cols: Range<u16>| if shape == Shape::Region { cols.start } else { cols.end };
        edge(first).map_or(0, |cols| cols.start)..edge(last).map_or(self.text.cols, end)
    }

    pub fn selected(&self) -> Option<String> {
        let bounds @ (first, last, shape) = self.bounds()?;
        Some(self.text.extract(first.row..last.row + 1, shape != Shape::Rectangle, |row| {
            self.between(bounds, row)
        }))
    }
}

/// Case matters only if there is a capital. What is not a regex, or not one yet, is taken literally.
fn pattern(typed: &str) -> Option<Regex> {
    let build = |source: &str| {
        RegexBuilder::new(source).case_insensitive(!typed.contains(char::is_uppercase)).build()
    };
    build(typed).or_else(|_| build(&regex::escape(typed))).ok().filter(|_| !typed.is_empty())
}
