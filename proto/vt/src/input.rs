//! Keys and mouse events, apart from any terminal's encoding of them.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

bitflags::bitflags! {
    /// The bits are those of the kitty keyboard protocol.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
    pub struct Mods: u8 {
        const SHIFT = 1;
        const ALT = 1 << 1;
        const CTRL = 1 << 2;
        const SUPER = 1 << 3;
        const HYPER = 1 << 4;
        const META = 1 << 5;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum KeyCode {
    /// Typed text is its own character with no modifier (`A`, `%`). With another modifier held,
    /// this is the unshifted key and Shift is in the modifiers (`C-S-a`).
    Char(char),
    Enter,
    Esc,
    Tab,
    Backspace,
    Up,
    Down,
    Left,
    Right,
    Home,
    End,
    PageUp,
    PageDown,
    Insert,
    Delete,
    F(u8),
    /// Any other key, by its kitty number: media, lock and modifier keys.
    Other(u32),
}

impl KeyCode {
    /// The one key of the keypad that does not double another, and so is not given as that.
    pub const KEYPAD_BEGIN: KeyCode = KeyCode::Other(57427);
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum KeyAction {
    #[default]
    Press,
    Repeat,
    Release,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key {
    pub code: KeyCode,
    pub mods: Mods,
    pub action: KeyAction,
    /// What the key gives with Shift on the user's layout, if the host said so.
    pub shifted: Option<char>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a key; use a name such as Enter, Esc, Tab, Up, F5, C-c, M-x or S-Enter")]
pub struct BadKey(String);

const NAMES: [(&str, KeyCode); 21] = [
    ("Enter", KeyCode::Enter),
    ("Esc", KeyCode::Esc),
    ("Tab", KeyCode::Tab),
    ("Backspace", KeyCode::Backspace),
    ("Space", KeyCode::Char(' ')),
    ("Up", KeyCode::Up),
    ("Down", KeyCode::Down),
    ("Left", KeyCode::Left),
    ("Right", KeyCode::Right),
    ("Home", KeyCode::Home),
    ("End", KeyCode::End),
    ("PageUp", KeyCode::PageUp),
    ("PageDown", KeyCode::PageDown),
    ("Insert", KeyCode::Insert),
    ("Delete", KeyCode::Delete),
    // tmux's spellings.
    ("Escape", KeyCode::Esc),
    ("BSpace", KeyCode::Backspace),
    ("PPage", KeyCode::PageUp),
    ("NPage", KeyCode::PageDown),
    ("PgUp", KeyCode::PageUp),
    ("PgDn", KeyCode::PageDown),
];
const PREFIXES: [(&str, Mods); 3] = [("C-", Mods::CTRL), ("M-", Mods::ALT), ("S-", Mods::SHIFT)];

impl Key {
    pub const fn new(code: KeyCode, mods: Mods) -> Key {
        Key { code, mods, action: KeyAction::Press, shifted: None }
    }
}

impl FromStr for Key {
    type Err = BadKey;

    fn from_str(name: &str) -> Result<Key, BadKey> {
        let (mut rest, mut mods) = (name, Mods::empty());
        while let Some((after, modifier)) = PREFIXES
            .iter()
            .find_map(|(prefix, modifier)| Some((rest.strip_prefix(prefix)?, modifier)))
        {
            (rest, mods) = (after, mods | *modifier);
        }
        let function = rest.strip_prefix(['F', 'f']).and_then(|n| n.parse().ok());
        let named = NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(rest));
        let code = match (rest.parse::<char>(), named, function) {
            (Ok(c), ..) if mods.contains(Mods::CTRL) => KeyCode::Char(c.to_ascii_lowercase()),
            (Ok(c), ..) => KeyCode::Char(c),
            (_, Some((_, code)), _) => *code,
            (.., Some(n @ 1..=35)) => KeyCode::F(n),
            _ => return Err(BadKey(name.to_owned())),
        };
        Ok(Key::new(code, mods))
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for (prefix, _) in PREFIXES.iter().filter(|(_, modifier)| self.mods.contains(*modifier)) {
            f.write_str(prefix)?;
        }
        match (NAMES.iter().find(|(_, code)| *code == self.code), self.code) {
            (Some((name, _)), _) => f.write_str(name),
            (_, KeyCode::Char(c)) => write!(f, "{c}"),
            (_, KeyCode::F(n)) => write!(f, "F{n}"),
            (_, code) => write!(f, "{code:?}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Button {
    Left,
    Middle,
    Right,
    WheelUp,
    WheelDown,
    WheelLeft,
    WheelRight,
    Back,
    Forward,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MouseAction {
    Press(Button),
    Release(Button),
    Drag(Button),
    Move,
}

/// Columns and rows count from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mouse {
    pub action: MouseAction,
    pub mods: Mods,
    pub col: u16,
    pub row: u16,
}
