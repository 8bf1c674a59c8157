//! A stretch of logical lines: their text in one piece, each line ended by a newline, and beside it
//! a stream of records that holds everything else.

use serde::{Deserialize, Serialize};
use troupe_vt::{Line, Style};

use crate::{line, links::Links, pen::Pen, row::Row};

/// A longer line goes on in a new piece, so that no reader or reflow handles more at once.
const MAX_PIECE: usize = 16 << 10;

// Records. Text after a line's last run is in the default style.
const END: u8 = 0;
const END_PIECE: u8 = 1;
const PROMPT: u8 = 2;
/// Then a 16-bit length and the target of the linked runs that follow.
const URL: u8 = 3;
/// Then a length of one byte, or 255 and four bytes, and the fields that the tag's low bits name.
const RUN: u8 = 0x80;
const FG: u8 = 1;
const BG: u8 = 1 << 1;
const UNDERLINE_COLOR: u8 = 1 << 2;
const FLAGS: u8 = 1 << 3;
const LINKED: u8 = 1 << 4;
const CLUSTER_WIDTH_SHIFT: u8 = 5;

#[derive(Clone, Copy, Default)]
struct Offsets {
    text: u32,
    records: u32,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Chunk {
    pub text: Vec<u8>,
    pub records: Vec<u8>,
    /// Where each finished line ends. What follows the last is a line that is still being added to.
    #[serde(skip)]
    ends: Vec<Offsets>,
}

enum Record<'a> {
    End { wrapped: bool },
    Prompt,
    Url(&'a [u8]),
    Run { len: usize, cluster: Option<u8>, pen: Pen },
}

impl Chunk {
    pub fn new(text: Vec<u8>, records: Vec<u8>) -> Chunk {
        let mut rest = records.as_slice();
        let mut ends = Vec::new();
        for newline in memchr::memchr_iter(b'\n', &text) {
            while !matches!(read_record(&mut rest), None | Some(Record::End { .. })) {}
            let records = (records.len() - rest.len()) as u32;
            ends.push(Offsets { text: newline as u32 + 1, records });
        }
        Chunk { text, records, ends }
    }

    /// The number of finished lines.
    pub fn lines(&self) -> usize {
        self.ends.len()
    }

    pub fn bytes(&self) -> usize {
        self.text.len() + self.records.len()
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.records.clear();
        self.ends.clear();
    }

    pub fn shrink(&mut self) {
        self.text.shrink_to_fit();
        self.records.shrink_to_fit();
        self.ends.shrink_to_fit();
    }

    fn start(&self, line: usize) -> Offsets {
        line.checked_sub(1).map_or_else(Offsets::default, |before| self.ends[before])
    }

    fn unfinished_bytes(&self) -> usize {
        let start = self.start(self.lines());
        self.bytes() - (start.text + start.records) as usize
    }

    pub fn is_mid_line(&self) -> bool {
        self.unfinished_bytes() > 0
    }

    /// Returns whether that finished a line.
    #[inline]
    pub fn push_row(&mut self, row: &Row, links: &Links) -> bool {
        let Chunk { text, records, .. } = self;
        if row.prompt() {
            records.push(PROMPT);
        }
        let len = if row.wrapped() { row.len() } else { row.trimmed_len() };
        let (mut plain, mut link) = (0, 0);
        row.runs(len, text, |text, cluster, pen| {
            if cluster.is_none() && pen.is_default() {
                return plain += text.len();
            }
            write_plain_run(records, std::mem::take(&mut plain));
            if pen.link != 0 && std::mem::replace(&mut link, pen.link) != pen.link {
                let url = links.url(link).unwrap_or_default();
                records.push(URL);
                records.extend_from_slice(&(url.len() as u16).to_le_bytes());
                records.extend_from_slice(url.as_bytes());
            }
            write_run(records, text.len(), cluster, pen);
        });
        if row.wrapped() {
            write_plain_run(records, plain);
            if self.unfinished_bytes() < MAX_PIECE {
                return false;
            }
        }
        self.end_line(row.wrapped());
        true
    }

    #[inline]
    pub fn end_line(&mut self, wrapped: bool) {
        self.text.push(b'\n');
        self.records.push(if wrapped { END_PIECE } else { END });
        self.mark_end();
    }

    #[inline]
    fn mark_end(&mut self) {
        self.ends
            .push(Offsets { text: self.text.len() as u32, records: self.records.len() as u32 });
    }

    pub fn copy_line(&mut self, source: &Chunk, index: usize) {
        let (text, records) = source.raw(index);
        self.text.extend_from_slice(text);
        self.text.push(b'\n');
        self.records.extend_from_slice(records);
        self.mark_end();
    }

    /// Takes off the last line, finished or not.
    pub fn pop(&mut self) -> Option<Line> {
        if self.is_mid_line() {
            self.end_line(true);
        }
        let last = self.lines().checked_sub(1)?;
        let (line, start) = (self.line(last), self.start(last));
        self.text.truncate(start.text as usize);
        self.records.truncate(start.records as usize);
        self.ends.pop();
        Some(line)
    }

    /// A line's text and records; nothing past the end, where a damaged segment leads.
    pub fn raw(&self, index: usize) -> (&[u8], &[u8]) {
        let Some(end) = self.ends.get(index) else { return (&[], &[END]) };
        let start = self.start(index);
        (
            &self.text[start.text as usize..end.text as usize - 1],
            &self.records[start.records as usize..end.records as usize],
        )
    }

    /// Whether the next line is another piece of this one.
    pub fn continues(&self, index: usize) -> bool {
        self.raw(index).1.last() == Some(&END_PIECE)
    }

    pub fn line(&self, index: usize) -> Line {
        let (text, mut records) = self.raw(index);
        let mut text = str::from_utf8(text).unwrap_or_default();
        let (mut line, mut url) = (Line::default(), "");
        while let Some(record) = read_record(&mut records) {
            match record {
                Record::End { wrapped } => line.wrapped = wrapped,
                Record::Prompt => line.prompt = true,
                Record::Url(bytes) => url = str::from_utf8(bytes).unwrap_or_default(),
                Record::Run { len, cluster, pen } => {
                    let Some((run, rest)) = text.split_at_checked(len) else { break };
                    let link = (pen.link != 0).then_some(url);
                    line::push_run(&mut line, run, cluster, pen.style(), link);
                    text = rest;
                }
            }
        }
        line::push_run(&mut line, text, None, Style::default(), None);
        if !line.wrapped {
            line::trim(&mut line);
        }
        line
    }
}

#[inline]
fn write_plain_run(records: &mut Vec<u8>, len: usize) {
    if len > 0 {
        write_run(records, len, None, Pen::default());
    }
}

#[inline(always)]
fn write_run(records: &mut Vec<u8>, len: usize, cluster: Option<u8>, pen: Pen) {
    let has = |present: bool, bit: u8| if present { bit } else { 0 };
    let tag = RUN
        | has(pen.fg != 0, FG)
        | has(pen.bg != 0, BG)
        | has(pen.underline_color != 0, UNDERLINE_COLOR)
        | has(pen.flags != 0, FLAGS)
        | has(pen.link != 0, LINKED)
        | cluster.unwrap_or(0) << CLUSTER_WIDTH_SHIFT;
    records.extend_from_slice(&[tag, len.min(255) as u8]);
    if len >= 255 {
        records.extend_from_slice(&(len as u32).to_le_bytes());
    }
    for color in [pen.fg, pen.bg, pen.underline_color] {
        if color != 0 {
            records.extend_from_slice(&color.to_le_bytes());
        }
    }
    if pen.flags != 0 {
        records.extend_from_slice(&pen.flags.to_le_bytes());
    }
}

#[inline]
fn read_record<'a>(rest: &mut &'a [u8]) -> Option<Record<'a>> {
    fn field<const N: usize>(rest: &mut &[u8], present: bool) -> Option<[u8; N]> {
        if present { rest.split_off(..N)?.try_into().ok() } else { Some([0; N]) }
    }
    Some(match *rest.split_off_first()? {
        END => Record::End { wrapped: false },
        END_PIECE => Record::End { wrapped: true },
        PROMPT => Record::Prompt,
        URL => {
            let len = u16::from_le_bytes(field(rest, true)?);
            Record::Url(rest.split_off(..usize::from(len))?)
        }
        tag => {
            let len = match *rest.split_off_first()? {
                255 => u32::from_le_bytes(field(rest, true)?) as usize,
                len => usize::from(len),
            };
            let pen = Pen {
                fg: u32::from_le_bytes(field(rest, tag & FG != 0)?),
                bg: u32::from_le_bytes(field(rest, tag & BG != 0)?),
                underline_color: u32::from_le_bytes(field(rest, tag & UNDERLINE_COLOR != 0)?),
                flags: u16::from_le_bytes(field(rest, tag & FLAGS != 0)?),
                link: u16::from(tag & LINKED != 0),
            };
            let width = (tag >> CLUSTER_WIDTH_SHIFT & 3).min(2);
            Record::Run { len, cluster: (width > 0).then_some(width), pen }
        }
    })
}
