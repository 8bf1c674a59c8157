//! Input as the program asked to receive it.

mod kitty;
mod legacy;
mod mouse;

use std::{fmt, io::Write};

use troupe_vt::{Key, KeyCode, Mods, Mouse};

use crate::{Terminal, emulator::Mode};

const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";

impl Terminal {
    pub fn encode_key(&self, key: Key, out: &mut Vec<u8>) {
        let emulator = &self.emulator;
        let flags = kitty::Flags::from_bits_retain(emulator.screen.kitty_flags());
        if !kitty::encode(key, flags, out) {
            // Programs ask for both protocols and expect the newer to win.
            let other_keys = if flags.is_empty() { emulator.modify_other_keys } else { 0 };
            legacy::encode(key, emulator.modes, other_keys, out);
        }
    }

    /// Writes nothing unless the program asked for this event, or the wheel stands for arrow keys.
    pub fn encode_mouse(&self, mouse: Mouse, out: &mut Vec<u8>) {
        let modes = self.emulator.modes;
        match mouse::as_arrow(mouse, modes).filter(|_| self.emulator.parked.is_some()) {
            Some(arrow) => (0..mouse::ROWS_PER_NOTCH).for_each(|_| {
                self.encode_key(Key::new(arrow, Mods::empty()), out);
            }),
            None => mouse::encode(mouse, modes, out),
        }
    }

    /// In brackets the text is unchanged but for any end marker in it. Without them, line ends
    /// become the Enter key.
    pub fn encode_paste(&self, text: &[u8], out: &mut Vec<u8>) {
        if !self.emulator.modes.contains(Mode::BRACKETED_PASTE) {
            for line in text.split_inclusive(|&byte| byte == b'\n') {
                match line {
                    [text @ .., b'\r', b'\n'] | [text @ .., b'\n'] => {
                        out.extend_from_slice(text);
                        out.push(b'\r');
                    }
                    _ => out.extend_from_slice(line),
                }
            }
            return;
        }
        out.extend_from_slice(PASTE_START);
        let start = out.len();
        // Checking what was written also catches a marker that removing another one brings together.
        for piece in text.split_inclusive(|&byte| byte == b'~') {
            out.extend_from_slice(piece);
            if out[start..].ends_with(PASTE_END) {
                out.truncate(out.len() - PASTE_END.len());
            }
        }
        out.extend_from_slice(PASTE_END);
    }

    pub fn encode_focus(&self, focused: bool, out: &mut Vec<u8>) {
        if self.emulator.modes.contains(Mode::FOCUS) {
            out.extend_from_slice(if focused { b"\x1b[I" } else { b"\x1b[O" });
        }
    }
}

fn put(out: &mut Vec<u8>, text: fmt::Arguments<'_>) {
    // Writing to a `Vec` cannot fail.
    let _ = out.write_fmt(text);
}

/// The number and final byte that xterm and kitty share for a cursor, editing or function key.
fn function_key(code: KeyCode) -> Option<(u32, char)> {
    const F5_TO_F12: [u32; 8] = [15, 17, 18, 19, 20, 21, 23, 24];
    Some(match code {
        KeyCode::Up => (1, 'A'),
        KeyCode::Down => (1, 'B'),
        KeyCode::Right => (1, 'C'),
        KeyCode::Left => (1, 'D'),
        KeyCode::Home => (1, 'H'),
        KeyCode::End => (1, 'F'),
        KeyCode::KEYPAD_BEGIN => (1, 'E'),
        KeyCode::Insert => (2, '~'),
        KeyCode::Delete => (3, '~'),
        KeyCode::PageUp => (5, '~'),
        KeyCode::PageDown => (6, '~'),
        KeyCode::F(n @ 1..=4) => (1, char::from(b'O' + n)),
        KeyCode::F(n @ 5..=12) => (F5_TO_F12[usize::from(n - 5)], '~'),
        _ => return None,
    })
}

/// The character of a key that has one, control characters included.
fn character(code: KeyCode) -> Option<char> {
    match code {
        KeyCode::Char(c) => Some(c),
        KeyCode::Enter => Some('\r'),
        KeyCode::Tab => Some('\t'),
        KeyCode::Esc => Some('\x1b'),
        KeyCode::Backspace => Some('\x7f'),
        _ => None,
    }
}

/// What the key `c` types, given Shift.
fn typed(c: char, key: Key) -> char {
    if !key.mods.contains(Mods::SHIFT) {
        return c;
    }
    key.shifted.or_else(|| only(c.to_uppercase())).unwrap_or(c)
}

fn only(mut chars: impl Iterator<Item = char>) -> Option<char> {
    chars.next().filter(|_| chars.next().is_none())
}
