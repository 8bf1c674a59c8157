//! Troupe's terminal model: screen, history, replies, key encoding and snapshots. It does no I/O
//! and reads no clock, so the same bytes and calls always give the same state.

mod cell;
mod emulator;
mod events;
mod grid;
mod history;
mod input;
mod line;
mod links;
mod parser;
mod pen;
mod plain;
mod row;
mod snapshot;
mod status;
mod unicode;

use std::sync::atomic::AtomicU64;

use troupe_vt::{Cursor, HostColors, Line, Modes, Size};

use crate::{
    emulator::{Emulator, Mode},
    parser::Parser,
};
pub use crate::{
    events::{Event, MarkKind},
    history::{Blob, Text},
    line::line_to_ansi,
    plain::plain_text,
    snapshot::{Snapshot, SnapshotError},
    status::{Progress, StatusKind, StatusRecord, StatusState},
};

pub struct Terminal {
    parser: Parser,
    emulator: Emulator,
    /// The last stamp given to a row.
    stamps: AtomicU64,
}

impl Terminal {
    /// A size outside the limits becomes the nearest within them, here and in [`Self::resize`].
    pub fn new(size: Size, history_lines: usize) -> Self {
        Self::assemble(Parser::default(), Emulator::new(size.clamped(), history_lines))
    }

    fn assemble(parser: Parser, emulator: Emulator) -> Self {
        Terminal { parser, emulator, stamps: AtomicU64::new(0) }
    }

    /// Applies a program's output. How it is cut into calls makes no difference.
    pub fn feed(&mut self, bytes: &[u8]) {
        self.parser.feed(&mut self.emulator, bytes);
    }

    /// Answers to the program's queries, in the order that it asked.
    pub fn take_replies(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.emulator.out.replies)
    }

    pub fn take_events(&mut self) -> Vec<Event> {
        self.emulator.out.take_events()
    }

    pub fn size(&self) -> Size {
        self.emulator.size()
    }

    /// Wraps the screen's lines again, at a cost that does not depend on the length of history. The
    /// rows of a prompt that the shell will redraw are cut instead, so that one prompt remains.
    /// May queue a reply.
    pub fn resize(&mut self, size: Size) {
        self.emulator.resize(size.clamped());
    }

    /// Whether a shell is waiting at a prompt that it draws again when its size changes.
    pub fn redraws_prompt(&self) -> bool {
        self.emulator.redrawn_from().is_some()
    }

    pub fn set_history_limit(&mut self, lines: usize) {
        self.emulator.history.set_limit(lines);
        self.emulator.archive.lines.set_limit(lines);
    }

    /// Sets what colour queries are answered with. May queue a reply.
    pub fn set_host_colors(&mut self, colors: &HostColors) {
        self.emulator.set_host_colors(colors);
    }

    /// Whether history that the program erases goes to [`Self::archive`].
    pub fn set_archive(&mut self, on: bool) {
        self.emulator.archive.enabled = on;
    }

    /// Forgets the history and the archive.
    pub fn clear_history(&mut self) {
        self.emulator.history.clear();
        self.emulator.archive.clear();
    }

    /// Gives back memory and changes nothing that can be seen. It takes a few milliseconds at most
    /// and replaces segments, so the time for it is when output has paused, before a snapshot.
    pub fn compact(&mut self) {
        self.emulator.history.compact();
        self.emulator.archive.lines.compact();
        self.emulator.screen.grid.shrink();
    }

    /// Undoes all that the last program set, keeps its text, and moves to a fresh line below it.
    pub fn reset_for_new_program(&mut self) {
        self.parser = Parser::default();
        self.emulator.reset_for_new_program();
    }

    pub fn title(&self) -> &str {
        &self.emulator.reported.title
    }

    /// The folder that the program last named with OSC 7.
    pub fn cwd(&self) -> Option<&str> {
        self.emulator.reported.cwd.as_deref()
    }

    /// OSC 7501 records, one for each id, the most recently changed last.
    pub fn status(&self) -> &[StatusRecord] {
        &self.emulator.reported.status
    }

    pub fn progress(&self) -> Option<Progress> {
        self.emulator.reported.progress
    }

    pub fn cursor(&self) -> Cursor {
        let emulator = &self.emulator;
        Cursor {
            col: emulator.screen.cursor.col as u16,
            row: emulator.screen.cursor.row as u16,
            visible: emulator.modes.contains(Mode::CURSOR_VISIBLE),
            shape: emulator.cursor_shape,
            color: emulator.colors.cursor,
        }
    }

    pub fn modes(&self) -> Modes {
        let emulator = &self.emulator;
        Modes {
            alt_screen: emulator.parked.is_some(),
            bracketed_paste: emulator.modes.contains(Mode::BRACKETED_PASTE),
            mouse: emulator.modes.mouse(),
            kitty_keys: emulator.screen.kitty_flags(),
        }
    }

    /// Whether the program is in the middle of a frame (mode 2026). Its output is applied anyway.
    pub fn synchronized(&self) -> bool {
        self.emulator.modes.contains(Mode::SYNCHRONIZED)
    }

    pub fn frames_completed(&self) -> u64 {
        self.emulator.frames_completed
    }

    /// Rows of this terminal with equal stamps have equal content, and a row keeps its stamp when
    /// it scrolls. A row below the screen is blank and has stamp 0, which no other row has.
    pub fn row_stamp(&self, row: u16) -> u64 {
        self.emulator.screen.grid.get(row.into()).map_or(0, |row| row.stamp(&self.stamps))
    }

    pub fn row(&self, row: u16) -> Line {
        let mut line = Line::default();
        if let Some(row) = self.emulator.screen.grid.get(row.into()) {
            row.append_to(&mut line, row.trimmed_len(), &self.emulator.links);
            self.emulator.colors.resolve(&mut line);
        }
        line
    }

    /// Without trailing spaces.
    pub fn row_text(&self, row: u16) -> String {
        let mut text = Vec::new();
        if let Some(row) = self.emulator.screen.grid.get(row.into()) {
            row.runs(row.len(), &mut text, |_, _, _| {});
        }
        text.truncate(text.trim_ascii_end().len());
        String::from_utf8(text).unwrap_or_default()
    }

    /// How many of the screen's rows [`Self::text`] ends with.
    pub fn used_rows(&self) -> u16 {
        self.emulator.screen.used_rows() as u16
    }

    /// The history, any screen that the alternate one hides, and the screen that shows, without the
    /// blank rows below the cursor.
    pub fn text(&self) -> Text {
        let Emulator { history, screen, parked, links, .. } = &self.emulator;
        let hidden = parked.as_ref().map(|parked| parked.grid.iter().take(parked.grid.used_rows()));
        history.text(hidden, screen.grid.iter().take(screen.used_rows()), links)
    }

    /// The history that the program erased while the archive was on.
    pub fn archive(&self) -> Text {
        self.emulator.archive.lines.text(Some([].iter()), [].iter(), &self.emulator.links)
    }

    /// The number of logical lines above the screen, counting those that history no longer holds.
    /// So a line keeps its number; the count falls only when a resize brings lines back.
    pub fn lines_scrolled(&self) -> u64 {
        self.emulator.history.scrolled()
    }
}
