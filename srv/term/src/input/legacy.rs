//! Keys as xterm sends them, with modifyOtherKeys.

use troupe_vt::{Key, KeyAction, KeyCode, Mods};

use super::{character, function_key, put, typed};
use crate::emulator::Mode;

pub fn encode(mut key: Key, modes: Mode, other_keys: u8, out: &mut Vec<u8>) {
    if key.action == KeyAction::Release {
        return;
    }
    // The terminfo entry has F13 and up as the first twelve with Shift, then with Ctrl.
    if let KeyCode::F(n @ 13..) = key.code {
        key.code = KeyCode::F((n - 1) % 12 + 1);
        key.mods |= if n <= 24 { Mods::SHIFT } else { Mods::CTRL };
    }
    let meta = key.mods.intersects(Mods::SUPER | Mods::HYPER | Mods::META);
    let modifiers = 1 + (key.mods.bits() & 7) + 8 * u8::from(meta);
    if let Some((number, last)) = function_key(key.code) {
        let ss3 = matches!(key.code, KeyCode::F(_)) || modes.contains(Mode::APP_CURSOR);
        match (modifiers, last) {
            (1, '~') => put(out, format_args!("\x1b[{number}~")),
            (1, _) => put(out, format_args!("\x1b{}{last}", if ss3 { 'O' } else { '[' })),
            _ => put(out, format_args!("\x1b[{number};{modifiers}{last}")),
        }
    } else if let Some(c) = character(key.code) {
        let c = typed(c, key);
        if is_other_key(key, c, other_keys) {
            put(out, format_args!("\x1b[27;{modifiers};{}~", u32::from(c)));
        } else {
            encode_character(key, c, modes, out);
        }
    }
}

/// Level 1 spells out the chords that would lose a modifier, and level 2 all that are not text.
fn is_other_key(key: Key, c: char, level: u8) -> bool {
    let shift_only = key.mods == Mods::SHIFT;
    match (level, key.code) {
        (0, _) => false,
        _ if key.mods.is_empty() => false,
        (_, KeyCode::Tab) if shift_only => false,
        (1, KeyCode::Char(_)) => key.mods.contains(Mods::CTRL) && control(c).is_none(),
        (1, KeyCode::Enter | KeyCode::Tab) => key.mods != Mods::ALT,
        (1, _) => false,
        (_, KeyCode::Char(_)) => !shift_only || c == ' ',
        _ => true,
    }
}

fn encode_character(key: Key, c: char, modes: Mode, out: &mut Vec<u8>) {
    // A shortcut that the host did not take must not type its letter.
    if key.mods.intersects(Mods::SUPER | Mods::HYPER) && matches!(key.code, KeyCode::Char(_)) {
        return;
    }
    if key.mods.intersects(Mods::ALT | Mods::META) {
        out.push(0x1b);
    }
    let ctrl = key.mods.contains(Mods::CTRL);
    match key.code {
        KeyCode::Tab if key.mods.contains(Mods::SHIFT) => out.extend_from_slice(b"\x1b[Z"),
        KeyCode::Enter if modes.contains(Mode::NEWLINE) => out.extend_from_slice(b"\r\n"),
        KeyCode::Backspace if ctrl != modes.contains(Mode::BACKSPACE_IS_BS) => out.push(0x08),
        _ => match control(c).filter(|_| ctrl) {
            Some(byte) => out.push(byte),
            None => out.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes()),
        },
    }
}

/// What `c` gives with Ctrl.
fn control(c: char) -> Option<u8> {
    match c {
        '@'..='~' if c != '~' => Some(c as u8 & 0x1f),
        ' ' | '2' => Some(0),
        '3'..='7' => Some(c as u8 - b'3' + 0x1b),
        '~' => Some(0x1e),
        '/' | '-' => Some(0x1f),
        '8' | '?' => Some(0x7f),
        _ => None,
    }
}
