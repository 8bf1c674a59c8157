//! A frozen copy of history and screen, for reading away from the terminal.

use std::{
    borrow::Cow,
    ops::{ControlFlow, Range},
    sync::Arc,
};

use regex::Regex;
use troupe_vt::Line;

use super::{chunk::Chunk, segment::Segment};
use crate::line::line_to_ansi;

/// Logical lines, oldest first: soft wraps are joined, and a huge line comes in pieces that have
/// [`Line::wrapped`] set. Ranges are cut to the lines that exist.
#[derive(Clone)]
pub struct Text {
    sealed: Arc<[Segment]>,
    tail: Arc<Chunk>,
    /// Stored lines that are past the history limit.
    skip: usize,
    len: usize,
    screen_start: usize,
    first_number: u64,
}

impl Text {
    pub(super) fn new(
        sealed: Arc<[Segment]>,
        tail: Chunk,
        skip: usize,
        screen_start: usize,
        first_number: u64,
    ) -> Text {
        let len = sealed.iter().map(|segment| segment.lines).sum::<usize>() + tail.lines() - skip;
        Text { sealed, tail: Arc::new(tail), skip, len, screen_start, first_number }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The index of the line that holds the top row of the screen.
    pub fn screen_start(&self) -> usize {
        self.screen_start
    }

    /// A line's number counts those that history no longer holds, and so is the same in a later text.
    pub fn number_of(&self, index: usize) -> u64 {
        self.first_number.saturating_add(index as u64)
    }

    /// The nearest index, if the line is not in this text.
    pub fn index_of(&self, number: u64) -> usize {
        number.saturating_sub(self.first_number).min(self.len as u64) as usize
    }

    pub fn lines(&self, range: Range<usize>) -> Vec<Line> {
        let mut lines = Vec::new();
        self.each_line(range, |chunk, index| lines.push(chunk.line(index)));
        lines
    }

    /// Appends each logical line without trailing spaces, and a newline.
    pub fn write_plain(&self, range: Range<usize>, out: &mut String) {
        self.each_line(range, |chunk, index| {
            let text = str::from_utf8(chunk.raw(index).0).unwrap_or_default();
            if chunk.continues(index) {
                out.push_str(text);
            } else {
                out.extend([text.trim_end_matches(' '), "\n"]);
            }
        });
    }

    /// Appends each logical line with its styles and links, and a newline.
    pub fn write_ansi(&self, range: Range<usize>, out: &mut String) {
        self.each_line(range, |chunk, index| {
            line_to_ansi(&chunk.line(index), out);
            if !chunk.continues(index) {
                out.push('\n');
            }
        });
    }

    /// Calls `found` with the index and text of each line that matches, oldest first.
    pub fn search(&self, regex: &Regex, mut found: impl FnMut(usize, &str) -> ControlFlow<()>) {
        let sealed = self.sealed.iter().map(|segment| (Cow::from(segment.text()), segment.lines));
        let mut first = 0;
        for (text, count) in sealed.chain([(Cow::from(&self.tail.text), self.tail.lines())]) {
            let lines = str::from_utf8(&text).unwrap_or_default().split_terminator('\n');
            for (number, line) in
                (first..first + count).zip(lines).skip(self.skip.saturating_sub(first))
            {
                let line = line.trim_end_matches(' ');
                if regex.is_match(line) && found(number - self.skip, line).is_break() {
                    return;
                }
            }
            first += count;
        }
    }

    /// Opens only the segments that `range` touches.
    pub(super) fn each_line(&self, range: Range<usize>, mut each: impl FnMut(&Chunk, usize)) {
        let [mut start, mut end] = [range.start, range.end].map(|at| at.min(self.len) + self.skip);
        for segment in self.sealed.iter() {
            let lines = segment.lines;
            if start < end.min(lines) {
                let chunk = segment.open();
                (start..end.min(lines)).for_each(|index| each(&chunk, index));
            }
            (start, end) = (start.saturating_sub(lines), end.saturating_sub(lines));
        }
        (start..end).for_each(|index| each(&self.tail, index));
    }
}
