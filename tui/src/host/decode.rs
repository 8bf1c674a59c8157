//! The meaning of one whole sequence from the host terminal.

use troupe_proto::vt::{Button, Key, KeyAction, KeyCode, Mods, Mouse, MouseAction, Rgb};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HostEvent {
    Key(Key),
    /// ESC and a character: Alt with that key, or Esc and then the key from a quick typist.
    Escaped(char),
    Mouse(Mouse),
    Paste(Vec<u8>),
    /// A paste beyond the limit, dropped whole.
    PasteTooLarge,
    Focus(bool),
    Report(Report),
}

/// What the host says of itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    KittyKeys,
    /// It can measure grapheme clusters as we do (mode 2027), and does not yet.
    ClustersOff,
    Foreground(Rgb),
    Background(Rgb),
    Palette(u8, Rgb),
    SchemeChanged,
    /// The answer to the last of our questions, which every terminal gives.
    Attributes,
}

/// The key that a legacy terminal means by one character.
pub fn plain(c: char) -> Key {
    let ctrl = |c: u8| Key::new(KeyCode::Char(c.into()), Mods::CTRL);
    let bare = |code| Key::new(code, Mods::empty());
    match c {
        '\r' => bare(KeyCode::Enter),
        '\t' => bare(KeyCode::Tab),
        '\x1b' => bare(KeyCode::Esc),
        '\x7f' => bare(KeyCode::Backspace),
        '\0' => ctrl(b' '),
        '\x01'..='\x1a' => ctrl(c as u8 + 0x60),
        '\x1c'..='\x1f' => ctrl(c as u8 + 0x40),
        _ => bare(KeyCode::Char(c)),
    }
}

/// The key that a legacy terminal means by ESC and one character.
pub fn with_alt(c: char) -> Key {
    let key = plain(c);
    normal(Key { mods: key.mods | Mods::ALT, ..key })
}

/// Brings every protocol's spelling of a shifted character to the one that [`KeyCode::Char`] states.
fn normal(key: Key) -> Key {
    let KeyCode::Char(c) = key.code else { return key };
    if key.mods == Mods::SHIFT && c != ' ' {
        let typed = key.shifted.or_else(|| c.to_uppercase().next()).unwrap_or(c);
        Key { code: KeyCode::Char(typed), mods: Mods::empty(), shifted: None, ..key }
    } else if !key.mods.is_empty() && c.is_ascii_uppercase() {
        let code = KeyCode::Char(c.to_ascii_lowercase());
        Key { code, mods: key.mods | Mods::SHIFT, shifted: Some(c), ..key }
    } else {
        key
    }
}

struct Params<'a>(&'a str);

impl Params<'_> {
    fn all(&self, field: usize) -> impl Iterator<Item = Option<u32>> {
        self.0.split(';').nth(field).unwrap_or("").split(':').map(|n| n.parse().ok())
    }

    fn get(&self, field: usize, part: usize) -> Option<u32> {
        self.all(field).nth(part).flatten()
    }

    fn mods(&self) -> u8 {
        self.get(1, 0).unwrap_or(1).saturating_sub(1) as u8
    }

    fn key(&self, code: KeyCode) -> Key {
        let action = match self.get(1, 1) {
            Some(2) => KeyAction::Repeat,
            Some(3) => KeyAction::Release,
            _ => KeyAction::Press,
        };
        Key { action, ..Key::new(code, Mods::from_bits_truncate(self.mods())) }
    }
}

/// Decodes `ESC [ params last`. Unknown sequences give nothing, so they are never typed.
pub fn csi(params: &[u8], last: u8, out: &mut impl Extend<HostEvent>) {
    let Ok(text) = str::from_utf8(params) else { return };
    let p = Params(text.trim_start_matches(['<', '?']));
    let event = match (params.first(), last) {
        (Some(b'<'), b'M' | b'm') => (|| mouse(p.get(0, 0)?, p.get(1, 0)?, p.get(2, 0)?, last))(),
        (Some(b'?'), b'u') => Some(HostEvent::Report(Report::KittyKeys)),
        (Some(b'?'), b'c') => Some(HostEvent::Report(Report::Attributes)),
        (_, b'y') if text == "?2027;2$" => Some(HostEvent::Report(Report::ClustersOff)),
        (_, b'n') if text.starts_with("?997;") => Some(HostEvent::Report(Report::SchemeChanged)),
        (Some(b'<'..=b'?'), _) => None,
        (None, b'I' | b'O') => Some(HostEvent::Focus(last == b'I')),
        (_, b'u') => return kitty(&p, out),
        (_, b'~') => tilde(&p).map(HostEvent::Key),
        (_, b'Z') => {
            let key = p.key(KeyCode::Tab);
            Some(HostEvent::Key(Key { mods: key.mods | Mods::SHIFT, ..key }))
        }
        _ if p.get(0, 0).is_none_or(|n| n == 1) => {
            lettered(last).map(|code| HostEvent::Key(p.key(code)))
        }
        _ => None,
    };
    out.extend(event);
}

/// Decodes `ESC O last`.
pub fn ss3(last: u8) -> Option<Key> {
    match last {
        b'M' => Some(plain('\r')),
        b'j'..=b'y' => Some(plain((last - 0x40).into())),
        _ => lettered(last).map(|code| Key::new(code, Mods::empty())),
    }
}

fn lettered(last: u8) -> Option<KeyCode> {
    Some(match last {
        b'A' => KeyCode::Up,
        b'B' => KeyCode::Down,
        b'C' => KeyCode::Right,
        b'D' => KeyCode::Left,
        b'E' => KeyCode::KEYPAD_BEGIN,
        b'F' => KeyCode::End,
        b'H' => KeyCode::Home,
        b'P'..=b'S' => KeyCode::F(last - b'O'),
        _ => return None,
    })
}

fn tilde(p: &Params<'_>) -> Option<Key> {
    let code = match p.get(0, 0)? {
        1 | 7 => KeyCode::Home,
        2 => KeyCode::Insert,
        3 => KeyCode::Delete,
        4 | 8 => KeyCode::End,
        5 => KeyCode::PageUp,
        6 => KeyCode::PageDown,
        n @ 11..=15 => KeyCode::F(n as u8 - 10),
        n @ 17..=21 => KeyCode::F(n as u8 - 11),
        n @ 23..=26 => KeyCode::F(n as u8 - 12),
        27 => numbered(p.get(2, 0)?)?,
        n @ 28..=29 => KeyCode::F(n as u8 - 13),
        n @ 31..=34 => KeyCode::F(n as u8 - 14),
        _ => return None,
    };
    Some(normal(p.key(code)))
}

fn numbered(number: u32) -> Option<KeyCode> {
    // A host in kitty mode tells the keypad apart, which bindings and most programs do not.
    const KEYPAD_TEXT: &[u8; 18] = b"0123456789./*-+\r=,";
    const KEYPAD_MOVES: [KeyCode; 10] = {
        use KeyCode::*;
        [Left, Right, Up, Down, PageUp, PageDown, Home, End, Insert, Delete]
    };
    Some(match number {
        8 => KeyCode::Backspace,
        9 | 13 | 27 | 127 => plain(char::from(number as u8)).code,
        57376..=57398 => KeyCode::F((number - 57376) as u8 + 13),
        57399..=57416 => plain(KEYPAD_TEXT[number as usize - 57399].into()).code,
        57417..=57426 => KEYPAD_MOVES[number as usize - 57417],
        57344..=63743 => KeyCode::Other(number),
        _ => KeyCode::Char(char::from_u32(number).filter(|c| !c.is_control())?),
    })
}

fn kitty(p: &Params<'_>, out: &mut impl Extend<HostEvent>) {
    let chord = Mods::from_bits_truncate(p.mods()).intersects(!Mods::SHIFT);
    let code = p.get(0, 0).and_then(numbered);
    // The text is what an input method, a dead key or Caps Lock made of the key.
    if !chord && p.get(2, 0).is_some() && code != Some(KeyCode::Char(' ')) {
        let typed = p.all(2).flatten().filter_map(char::from_u32).map(plain);
        let action = p.key(KeyCode::Esc).action;
        return out.extend(typed.map(|key| HostEvent::Key(Key { action, ..key })));
    }
    let Some(mut code) = code else { return };
    // On a Cyrillic layout, say, Ctrl-C is still the key where a Latin layout has its C.
    if let (KeyCode::Char('\u{80}'..), Some(latin)) = (code, p.get(0, 2).and_then(numbered))
        && p.key(code).mods.contains(Mods::CTRL)
    {
        code = latin;
    }
    let shifted = p.get(0, 1).and_then(char::from_u32);
    out.extend([HostEvent::Key(normal(Key { shifted, ..p.key(code) }))]);
}

/// Decodes a mouse report, whose column and row count from 1. `last` is `m` for a release.
pub fn mouse(bits: u32, col: u32, row: u32, last: u8) -> Option<HostEvent> {
    use Button::*;
    let button = match bits & 0b1100_0011 {
        n @ 0..=2 => Some([Left, Middle, Right][n as usize]),
        3 => None,
        n @ 64..=67 => Some([WheelUp, WheelDown, WheelLeft, WheelRight][n as usize - 64]),
        n @ 128..=129 => Some([Back, Forward][n as usize - 128]),
        _ => return None,
    };
    let action = match (button, bits & 32 != 0) {
        (Some(button), true) => MouseAction::Drag(button),
        (None, true) => MouseAction::Move,
        (Some(button), false) if last == b'm' => MouseAction::Release(button),
        (Some(button), false) => MouseAction::Press(button),
        // The old encoding does not say which button was let go.
        (None, false) => MouseAction::Release(Left),
    };
    Some(HostEvent::Mouse(Mouse {
        action,
        mods: Mods::from_bits_truncate((bits >> 2) as u8 & 7),
        col: u16::try_from(col.saturating_sub(1)).ok()?,
        row: u16::try_from(row.saturating_sub(1)).ok()?,
    }))
}

/// Decodes the body of an OSC reply.
pub fn osc(body: &[u8]) -> Option<Report> {
    let (what, color) = str::from_utf8(body).ok()?.rsplit_once(';')?;
    let rgb = Rgb::from_hex(color.split_once(':')?.1.split('/'))?;
    match what {
        "10" => Some(Report::Foreground(rgb)),
        "11" => Some(Report::Background(rgb)),
        _ => Some(Report::Palette(what.strip_prefix("4;")?.parse().ok()?, rgb)),
    }
}
