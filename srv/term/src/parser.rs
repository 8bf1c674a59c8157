//! Cuts a byte stream into text, controls and escape sequences.
//!
//! Text and the usual control sequences are decoded on the spot. Any other sequence is collected
//! until it ends and then given whole to `vte`, so all state between reads is here, where a
//! snapshot can reach it and where it has a cap.

use serde::{Deserialize, Serialize};

use crate::emulator::Emulator;

const BEL: u8 = 0x07;
const CAN: u8 = 0x18;
const SUB: u8 = 0x1a;
const ESC: u8 = 0x1b;
const DEL: u8 = 0x7f;

const MAX_PARAMS: usize = 32;
const MAX_SEQUENCE: usize = 256;
const MAX_STRING: usize = 64 << 10;
pub const MAX_CLIPBOARD: usize = 8 << 20;

/// A control sequence. Bytes that are absent are 0.
#[derive(Default)]
pub struct Csi {
    values: [u16; MAX_PARAMS],
    len: usize,
    /// Bit `n` is set if a colon comes before value `n`.
    colons: u64,
    pub private: u8,
    pub intermediate: u8,
    pub action: u8,
}

impl Csi {
    #[inline]
    pub fn params(&self) -> &[u16] {
        &self.values[..self.len]
    }

    /// The values from `at` on that colons tie to the one before.
    #[inline]
    pub fn subparams(&self, at: usize) -> &[u16] {
        if self.colons == 0 {
            return &[];
        }
        &self.values[at..at + (self.colons >> at).trailing_ones() as usize]
    }

    pub fn get(&self, index: usize) -> u16 {
        self.params().get(index).copied().unwrap_or(0)
    }

    /// A parameter for which 0 means 1.
    pub fn count(&self, index: usize) -> usize {
        usize::from(self.get(index).max(1))
    }

    /// Reads the sequence after `ESC [` if it is whole and has only numbers and semicolons, and
    /// returns its length.
    #[inline(always)]
    fn read_simple(&mut self, bytes: &[u8]) -> Option<usize> {
        let bytes = &bytes[..bytes.len().min(MAX_SEQUENCE - 2)];
        let first = *bytes.first()?;
        self.private = if matches!(first, b'<'..=b'?') { first } else { 0 };
        let mut at = usize::from(self.private != 0);
        for index in 0..MAX_PARAMS {
            let (mut value, digits) = leading_digits(&bytes[at..]);
            at += digits;
            let end = loop {
                let byte = *bytes.get(at)?;
                at += 1;
                if !byte.is_ascii_digit() {
                    break byte;
                }
                value = (value * 10 + u32::from(byte - b'0')).min(u16::MAX.into());
            };
            self.values[index] = value as u16;
            if end != b';' {
                (self.len, self.action) = (index + 1, end);
                return matches!(end, 0x40..DEL).then_some(at);
            }
        }
        None
    }
}

/// The value and count of up to three leading digits. It does not branch on their count, which in a
/// colour cannot be predicted.
#[inline(always)]
fn leading_digits(bytes: &[u8]) -> (u32, usize) {
    let Some(&word) = bytes.first_chunk() else { return (0, 0) };
    let values = u32::from_le_bytes(word) ^ 0x3030_3030;
    let others = (values.wrapping_add(0x7676_7676) | values) & 0x0080_8080 | 0x8000_0000;
    let count = others.trailing_zeros() / 8;
    let [hundreds, tens, ones, _] = (values << (24 - 8 * count)).to_le_bytes().map(u32::from);
    (hundreds * 100 + tens * 10 + ones, count as usize)
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum StringKind {
    Osc,
    Dcs,
    /// APC, PM and SOS.
    Ignored,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
enum State {
    #[default]
    Ground,
    Utf8,
    Escape,
    Csi,
    String(StringKind),
    /// An ESC inside a string, which a backslash completes.
    StringEnd(StringKind),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Parser {
    state: State,
    /// The unfinished character, sequence or string.
    pending: Vec<u8>,
    overflowed: bool,
}

impl Parser {
    pub fn feed(&mut self, emulator: &mut Emulator, bytes: &[u8]) {
        let mut at = 0;
        while let Some(&byte) = bytes.get(at) {
            at = match self.state {
                State::Ground => self.ground(emulator, bytes, at),
                State::Utf8 => at + self.continue_char(emulator, byte),
                State::Escape | State::Csi => {
                    self.continue_sequence(emulator, byte);
                    at + 1
                }
                State::String(kind) => self.continue_string(emulator, kind, bytes, at),
                State::StringEnd(kind) if byte == b'\\' => {
                    self.end_string(emulator, kind, "\x1b\\", at + 1);
                    at + 1
                }
                State::StringEnd(_) => {
                    self.enter(State::Escape);
                    at
                }
            };
        }
    }

    fn enter(&mut self, state: State) {
        self.pending.clear();
        self.pending.shrink_to(MAX_SEQUENCE);
        (self.state, self.overflowed) = (state, false);
    }

    fn ground(&mut self, emulator: &mut Emulator, bytes: &[u8], mut at: usize) -> usize {
        let mut csi = Csi::default();
        while let Some(&byte) = bytes.get(at) {
            let rest = &bytes[at..];
            if matches!(byte, b' '..DEL) {
                let len = ascii_len(rest);
                emulator.print_ascii(&rest[..len]);
                at += len;
            } else if byte == ESC {
                if let [_, b'[', body @ ..] = rest
                    && let Some(len) = csi.read_simple(body)
                {
                    emulator.csi(&csi);
                    at += 2 + len;
                } else {
                    self.enter(State::Escape);
                    return at + 1;
                }
            } else if byte.is_ascii() {
                emulator.control(byte);
                at += 1;
            } else {
                match emulator.print_utf8(rest) {
                    0 => {
                        self.enter(State::Utf8);
                        return at;
                    }
                    len => at += len,
                }
            }
        }
        at
    }

    /// Takes a character that is cut short or broken byte by byte. Returns 0 to see `byte` again.
    fn continue_char(&mut self, emulator: &mut Emulator, byte: u8) -> usize {
        self.pending.push(byte);
        let (c, used) = match str::from_utf8(&self.pending) {
            Ok(text) => (text.chars().next(), 1),
            Err(error) if error.error_len().is_none() => return 1,
            Err(_) => (None, usize::from(self.pending.len() == 1)),
        };
        emulator.print_char(c.unwrap_or(char::REPLACEMENT_CHARACTER));
        self.enter(State::Ground);
        used
    }

    fn continue_sequence(&mut self, emulator: &mut Emulator, byte: u8) {
        let opening = self.state == State::Escape && self.pending.is_empty();
        match byte {
            ESC => self.enter(State::Escape),
            CAN | SUB => self.enter(State::Ground),
            ..b' ' => emulator.control(byte),
            DEL.. => {}
            b']' if opening => self.enter(State::String(StringKind::Osc)),
            b'P' if opening => self.enter(State::String(StringKind::Dcs)),
            b'X' | b'^' | b'_' if opening => self.enter(State::String(StringKind::Ignored)),
            b'[' if opening => {
                self.pending.push(byte);
                self.state = State::Csi;
            }
            _ => {
                self.collect(&[byte], MAX_SEQUENCE);
                if byte >= if self.state == State::Csi { b'@' } else { b'0' } {
                    if !self.overflowed {
                        let (mut parser, mut dispatch) = (vte::Parser::new(), Dispatch(emulator));
                        parser.advance(&mut dispatch, &[ESC]);
                        parser.advance(&mut dispatch, &self.pending);
                    }
                    self.enter(State::Ground);
                }
            }
        }
    }

    fn collect(&mut self, bytes: &[u8], limit: usize) {
        let room = limit.saturating_sub(self.pending.len());
        self.overflowed |= bytes.len() > room;
        self.pending.extend_from_slice(&bytes[..bytes.len().min(room)]);
    }

    fn continue_string(
        &mut self,
        emulator: &mut Emulator,
        kind: StringKind,
        bytes: &[u8],
        at: usize,
    ) -> usize {
        let rest = &bytes[at..];
        let len = rest.iter().position(|&byte| byte < b' ').unwrap_or(rest.len());
        if kind != StringKind::Ignored {
            let clipboard = self.pending.iter().chain(rest).take(3).eq(b"52;");
            self.collect(&rest[..len], if clipboard { MAX_CLIPBOARD } else { MAX_STRING });
        }
        let next = bytes.len().min(at + len + 1);
        match rest.get(len) {
            Some(&ESC) => self.state = State::StringEnd(kind),
            Some(&BEL) if kind == StringKind::Osc => self.end_string(emulator, kind, "\x07", next),
            Some(&(CAN | SUB)) => self.enter(State::Ground),
            _ => {}
        }
        next
    }

    fn end_string(&mut self, emulator: &mut Emulator, kind: StringKind, end: &str, at: usize) {
        match (kind, self.overflowed) {
            (StringKind::Osc, false) => emulator.osc(&self.pending, end, at),
            (StringKind::Osc, true) => emulator.oversized_osc(&self.pending),
            (StringKind::Dcs, false) => emulator.dcs(&self.pending),
            _ => {}
        }
        self.enter(State::Ground);
    }
}

/// The length of the printable ASCII that `bytes` starts with, found eight bytes at a time.
#[inline(always)]
fn ascii_len(bytes: &[u8]) -> usize {
    const EACH: u64 = u64::MAX / 255;
    let (words, tail) = bytes.as_chunks();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        // A carry or borrow only starts in a byte that is a stop, so the lowest flag is exact.
        let stops = (word.wrapping_sub(EACH * 0x20) | word.wrapping_add(EACH)) & (EACH * 0x80);
        if stops != 0 {
            return index * 8 + stops.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + tail.iter().take_while(|byte| matches!(byte, b' '..DEL)).count()
}

struct Dispatch<'a>(&'a mut Emulator);

impl vte::Perform for Dispatch<'_> {
    fn csi_dispatch(&mut self, params: &vte::Params, marks: &[u8], ignore: bool, action: char) {
        let (private, intermediate) = match *marks {
            _ if ignore => return,
            [] => (0, 0),
            [private @ b'<'..=b'?'] => (private, 0),
            [private @ b'<'..=b'?', intermediate] => (private, intermediate),
            [intermediate] => (0, intermediate),
            _ => return,
        };
        let mut csi = Csi { private, intermediate, action: action as u8, ..Csi::default() };
        for (place, &value) in params.iter().flat_map(|group| group.iter().enumerate()) {
            csi.colons |= u64::from(place > 0) << csi.len;
            csi.values[csi.len] = value;
            csi.len += 1;
        }
        self.0.csi(&csi);
    }

    fn esc_dispatch(&mut self, intermediates: &[u8], ignore: bool, action: u8) {
        if !ignore {
            self.0.esc(intermediates, action);
        }
    }
}
