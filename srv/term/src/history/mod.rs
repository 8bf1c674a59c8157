//! The lines that scrolled off the screen, kept unwrapped so that a resize need not touch them.

pub mod archive;
mod blob;
mod chunk;
mod segment;
mod text;

use std::collections::{HashMap, VecDeque};

use serde::{Deserialize, Serialize};
use troupe_vt::Line;

pub use self::{blob::Blob, text::Text};
use self::{
    chunk::Chunk,
    segment::{Codec, Segment},
};
use crate::{links::Links, row::Row};

const SEGMENT_BYTES: usize = 30 << 10;
const SEGMENT_LINES: usize = 1024;
/// A few milliseconds of work, and more than 10,000 ordinary lines.
const COMPACTED_AT_ONCE: usize = 48;
/// The budget in bytes is this much for each line of the limit.
const BYTES_PER_LINE: usize = 1024;
const MIN_BUDGET: usize = 256 << 10;
/// The run that wrote a snapshot may have sealed more segments afterwards; a restore skips their ids.
const IDS_PER_RUN: u64 = 1 << 32;

/// A terminal's two histories take turns in one space of segment ids.
#[derive(Clone, Copy)]
pub enum Lane {
    Scrollback = 0,
    Archive = 1,
}

#[derive(Serialize, Deserialize)]
pub struct History {
    limit: usize,
    /// The oldest may hold lines past the limit; readers skip those.
    sealed: VecDeque<Segment>,
    #[serde(skip)]
    sealed_lines: usize,
    #[serde(skip)]
    weight: usize,
    open: Chunk,
    next_id: u64,
    scrolled: u64,
}

impl History {
    pub fn new(limit: usize, lane: Lane) -> History {
        History {
            limit,
            sealed: VecDeque::new(),
            sealed_lines: 0,
            weight: 0,
            open: Chunk::default(),
            next_id: lane as u64,
            scrolled: 0,
        }
    }

    pub fn scrolled(&self) -> u64 {
        self.scrolled
    }

    fn stored_lines(&self) -> usize {
        self.sealed_lines + self.open.lines()
    }

    /// What serializing leaves out, by id.
    pub fn blobs(&self) -> impl Iterator<Item = (u64, Blob)> {
        self.sealed.iter().map(|segment| (segment.id, segment.blob.clone()))
    }

    pub fn set_limit(&mut self, limit: usize) {
        self.limit = limit;
        self.trim();
    }

    pub fn clear(&mut self) {
        self.end_line();
        (self.sealed, self.open) = Default::default();
        (self.sealed_lines, self.weight) = (0, 0);
    }

    #[inline]
    pub fn push_row(&mut self, row: &Row, links: &Links) {
        if self.open.push_row(row, links) {
            self.line_added();
        }
    }

    /// Whether the screen's top row continues the last line here.
    pub fn is_mid_line(&self) -> bool {
        self.open.is_mid_line()
    }

    /// The screen's top row no longer continues the last line here.
    pub fn end_line(&mut self) {
        if self.is_mid_line() {
            self.open.end_line(false);
            self.line_added();
        }
    }

    #[inline]
    fn line_added(&mut self) {
        self.scrolled = self.scrolled.wrapping_add(1);
        if self.open.bytes() >= SEGMENT_BYTES || self.open.lines() >= SEGMENT_LINES {
            self.seal();
        }
    }

    #[inline(never)]
    fn seal(&mut self) {
        // The whole history has turned over with no pause, and one pause would compact all of it.
        let is_flood = self.sealed_lines >= self.limit
            && self.sealed.len() < COMPACTED_AT_ONCE
            && self.sealed.front().is_some_and(|oldest| oldest.codec != Codec::Zstd);
        let id = self.new_id();
        self.add_segment(Segment::seal(
            id,
            &self.open,
            if is_flood { Codec::Plain } else { Codec::Lz4 },
        ));
        self.open.clear();
        self.trim();
    }

    fn new_id(&mut self) -> u64 {
        self.next_id += 2;
        self.next_id
    }

    pub fn compact(&mut self) {
        self.open.shrink();
        let loose =
            (0..self.sealed.len()).rev().filter(|&index| self.sealed[index].codec != Codec::Zstd);
        for index in loose.take(COMPACTED_AT_ONCE).collect::<Vec<_>>() {
            // A damaged one keeps its place, so that no line changes its number.
            if let Some(chunk) = self.sealed[index].intact() {
                let tight = Segment::seal(self.new_id(), &chunk, Codec::Zstd);
                self.weight = self.weight + tight.weight() - self.sealed[index].weight();
                self.sealed[index] = tight;
            }
        }
    }

    fn add_segment(&mut self, segment: Segment) {
        self.sealed_lines += segment.lines;
        self.weight += segment.weight();
        self.sealed.push_back(segment);
    }

    fn forget(&mut self, segment: &Segment) {
        self.sealed_lines -= segment.lines;
        self.weight -= segment.weight();
    }

    fn trim(&mut self) {
        let budget = self.limit.saturating_mul(BYTES_PER_LINE).max(MIN_BUDGET);
        loop {
            let (spare, heavy) =
                (self.stored_lines().saturating_sub(self.limit), self.weight > budget);
            match self.sealed.pop_front_if(|oldest| heavy || oldest.lines <= spare) {
                Some(oldest) => self.forget(&oldest),
                None => break,
            }
        }
    }

    /// Takes the newest line back, for a screen that has grown.
    pub fn pop(&mut self) -> Option<Line> {
        if self.limit == 0 {
            return None;
        }
        if self.open.bytes() == 0 {
            let newest = self.sealed.pop_back()?;
            self.forget(&newest);
            self.open = newest.intact().unwrap_or_default();
        }
        self.scrolled = self.scrolled.saturating_sub(u64::from(!self.is_mid_line()));
        self.open.pop()
    }

    /// The history, continued by any `hidden` rows, and then the screen's.
    pub fn text<'a>(
        &self,
        hidden: Option<impl Iterator<Item = &'a Row>>,
        rows: impl Iterator<Item = &'a Row>,
        links: &Links,
    ) -> Text {
        let mut tail = self.open.clone();
        let finish = |tail: &mut Chunk| {
            if tail.is_mid_line() {
                tail.end_line(false);
            }
        };
        if let Some(hidden) = hidden {
            hidden.for_each(|row| _ = tail.push_row(row, links));
            finish(&mut tail);
        }
        let skip = self.stored_lines().saturating_sub(self.limit);
        let screen_start = self.sealed_lines + tail.lines() - skip;
        for row in rows {
            tail.push_row(row, links);
        }
        finish(&mut tail);
        let first_number = self.scrolled.saturating_sub((self.stored_lines() - skip) as u64);
        Text::new(self.sealed.iter().cloned().collect(), tail, skip, screen_start, first_number)
    }

    /// Puts back what a snapshot's head leaves out; `None` if anything is missing or damaged.
    pub fn revive(&mut self, blobs: &mut HashMap<u64, Blob>) -> Option<()> {
        for mut segment in std::mem::take(&mut self.sealed) {
            segment.blob = blobs.remove(&segment.id).filter(|_| segment.is_valid())?;
            self.add_segment(segment);
        }
        let Chunk { text, records, .. } = std::mem::take(&mut self.open);
        self.open = Chunk::new(text, records);
        self.next_id = self.next_id % (1 << 61) + IDS_PER_RUN;
        Some(())
    }
}
