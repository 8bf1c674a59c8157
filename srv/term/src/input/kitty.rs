//! Keys in the kitty keyboard protocol.

use std::ops::RangeInclusive;

use troupe_vt::{Key, KeyAction, KeyCode, Mods};

use super::{character, function_key, only, put, typed};

const F13: u32 = 57376;
const LOCK_KEYS: RangeInclusive<u32> = 57358..=57360;
const MODIFIER_KEYS: RangeInclusive<u32> = 57441..=57454;

bitflags::bitflags! {
    #[derive(Clone, Copy)]
    pub struct Flags: u8 {
        const DISAMBIGUATE = 1;
        const EVENTS = 1 << 1;
        const ALTERNATES = 1 << 2;
        const ALL_KEYS = 1 << 3;
        const TEXT = 1 << 4;
    }
}

/// Returns false if the key keeps its legacy encoding under these flags.
pub fn encode(mut key: Key, flags: Flags, out: &mut Vec<u8>) -> bool {
    if !flags.contains(Flags::EVENTS) && key.action == KeyAction::Repeat {
        key.action = KeyAction::Press;
    }
    // The protocol names a capital by its key and Shift.
    if let KeyCode::Char(c) = key.code
        && let Some(lower) = only(c.to_lowercase()).filter(|lower| *lower != c)
    {
        (key.code, key.shifted) = (KeyCode::Char(lower), Some(c));
        key.mods |= Mods::SHIFT;
    }
    let released = key.action == KeyAction::Release;
    let text = match key.code {
        KeyCode::Char(c) if Mods::SHIFT.contains(key.mods) && !released => Some(typed(c, key)),
        _ => None,
    };
    if is_legacy(key, text.is_some(), flags) {
        return false;
    }
    let (number, last) = match key.code {
        // `CSI R` would read as a cursor report.
        KeyCode::F(3) => (13, '~'),
        KeyCode::F(n @ 13..) => (F13 + u32::from(n - 13), 'u'),
        code => match (function_key(code), character(code), code) {
            (Some(known), ..) => known,
            (_, Some(c), _) => (c.into(), 'u'),
            (.., KeyCode::Other(number)) => (number, 'u'),
            _ => return false,
        },
    };
    let text = text.filter(|_| flags.contains(Flags::ALL_KEYS | Flags::TEXT));
    let has_modifiers = !key.mods.is_empty() || key.action != KeyAction::Press;
    out.extend_from_slice(b"\x1b[");
    if number != 1 || has_modifiers || last == 'u' {
        put(out, format_args!("{number}"));
    }
    if let KeyCode::Char(c) = key.code
        && flags.contains(Flags::ALTERNATES)
        && typed(c, key) != c
    {
        put(out, format_args!(":{}", u32::from(typed(c, key))));
    }
    if has_modifiers {
        put(out, format_args!(";{}", 1 + u16::from(key.mods.bits())));
    }
    match key.action {
        KeyAction::Press => {}
        KeyAction::Repeat => out.extend_from_slice(b":2"),
        KeyAction::Release => out.extend_from_slice(b":3"),
    }
    if let Some(c) = text {
        put(out, format_args!("{};{}", if has_modifiers { "" } else { ";" }, u32::from(c)));
    }
    out.push(last as u8);
    true
}

/// The legacy encoding of a release, or of a key that it does not know, is nothing.
fn is_legacy(key: Key, is_text: bool, flags: Flags) -> bool {
    let pressed = key.action == KeyAction::Press;
    if !pressed && !flags.contains(Flags::EVENTS) {
        return true;
    }
    match key.code {
        _ if flags.contains(Flags::ALL_KEYS) => false,
        _ if is_text || pressed && !flags.contains(Flags::DISAMBIGUATE) => true,
        // These stay, so that `reset` can be typed after a program left the mode on.
        KeyCode::Enter | KeyCode::Tab | KeyCode::Backspace => key.mods.is_empty(),
        KeyCode::Other(number) => LOCK_KEYS.contains(&number) || MODIFIER_KEYS.contains(&number),
        _ => false,
    }
}
