//! Keys, mouse, paste and focus, as each mode encodes them.

use troupe_term::Terminal;
use troupe_vt::{Button, Key, KeyAction, KeyCode, Mods, Mouse, MouseAction};

use crate::terminal;

fn encoded(modes: &str, encode: impl Fn(&Terminal, &mut Vec<u8>)) -> String {
    let mut out = Vec::new();
    encode(&terminal(10, 3, modes), &mut out);
    String::from_utf8(out).unwrap()
}

fn key(modes: &str, key: Key) -> String {
    encoded(modes, |terminal, out| terminal.encode_key(key, out))
}

#[test]
fn keys_follow_the_protocol_that_the_program_chose() {
    const MODES: [&str; 4] = ["", "\x1b[>4;2m", "\x1b[>1u", "\x1b[>31u"];
    for (name, expected) in [
        ("a", ["a", "a", "a", "\x1b[97;;97u"]),
        ("A", ["A", "A", "A", "\x1b[97:65;2;65u"]),
        ("中", ["中", "中", "中", "\x1b[20013;;20013u"]),
        ("Enter", ["\r", "\r", "\r", "\x1b[13u"]),
        ("S-Enter", ["\r", "\x1b[27;2;13~", "\x1b[13;2u", "\x1b[13;2u"]),
        ("Esc", ["\x1b", "\x1b", "\x1b[27u", "\x1b[27u"]),
        ("S-Tab", ["\x1b[Z", "\x1b[Z", "\x1b[9;2u", "\x1b[9;2u"]),
        ("Backspace", ["\x7f", "\x7f", "\x7f", "\x1b[127u"]),
        ("C-c", ["\x03", "\x1b[27;5;99~", "\x1b[99;5u", "\x1b[99;5u"]),
        ("C-S-a", ["\x01", "\x1b[27;6;65~", "\x1b[97;6u", "\x1b[97:65;6u"]),
        ("C-Space", ["\0", "\x1b[27;5;32~", "\x1b[32;5u", "\x1b[32;5u"]),
        ("M-x", ["\x1bx", "\x1b[27;3;120~", "\x1b[120;3u", "\x1b[120;3u"]),
        ("Up", ["\x1b[A"; 4]),
        ("C-Left", ["\x1b[1;5D"; 4]),
        ("S-Delete", ["\x1b[3;2~"; 4]),
        ("F1", ["\x1bOP", "\x1bOP", "\x1b[P", "\x1b[P"]),
        ("F3", ["\x1bOR", "\x1bOR", "\x1b[13~", "\x1b[13~"]),
        ("F12", ["\x1b[24~"; 4]),
        ("F13", ["\x1b[1;2P", "\x1b[1;2P", "\x1b[57376u", "\x1b[57376u"]),
    ] {
        assert_eq!(MODES.map(|modes| key(modes, name.parse().unwrap())), expected, "{name}");
    }
}

#[test]
fn kitty_keys_win_over_modify_other_keys() {
    let both = |name: &str| key("\x1b[>5u\x1b[>4;2m", name.parse().unwrap());
    assert_eq!(["S-Enter", "S-Space"].map(both), ["\x1b[13;2u", " "]);
}

#[test]
fn every_ctrl_letter_is_its_control_character() {
    for (letter, byte) in ('a'..='z').zip(1u8..) {
        assert_eq!(key("", Key::new(KeyCode::Char(letter), Mods::CTRL)).as_bytes(), [byte]);
    }
}

#[test]
fn cursor_keys_have_an_application_mode_and_a_modifier_alone_is_sent_only_on_request() {
    assert_eq!(key("\x1b[?1h", "Up".parse().unwrap()), "\x1bOA");
    let shift = Key::new(KeyCode::Other(57441), Mods::empty());
    assert_eq!(["", "\x1b[>1u", "\x1b[>8u"].map(|m| key(m, shift)), ["", "", "\x1b[57441u"]);
}

#[test]
fn repeats_and_releases_are_told_apart_only_on_request() {
    let event = |modes, name: &str, action| key(modes, Key { action, ..name.parse().unwrap() });
    assert_eq!(event("\x1b[>1u", "Up", KeyAction::Release), "");
    assert_eq!(event("\x1b[>1u", "Up", KeyAction::Repeat), "\x1b[A");
    assert_eq!(event("\x1b[>3u", "Up", KeyAction::Repeat), "\x1b[1;1:2A");
    assert_eq!(event("\x1b[>3u", "a", KeyAction::Release), "\x1b[97;1:3u");
    assert_eq!(event("\x1b[>3u", "Enter", KeyAction::Release), "");
}

#[test]
fn each_screen_has_its_own_kitty_flags() {
    let flags = |modes| terminal(10, 3, modes).modes().kitty_keys;
    assert_eq!(flags("\x1b[>1u\x1b[?1049h"), 0);
    assert_eq!(flags("\x1b[>1u\x1b[?1049h\x1b[>7u\x1b[?1049l"), 1);
}

#[test]
fn the_mouse_is_reported_as_far_as_asked() {
    use {Button::*, MouseAction::*};
    for (modes, action, expected) in [
        ("", Press(Left), ""),
        ("", Press(WheelUp), ""),
        ("1000", Press(Left), "\x1b[M %#"),
        ("1000", Release(Right), "\x1b[M#%#"),
        ("9", Release(Left), ""),
        ("1000;1006", Release(Right), "\x1b[<2;5;3m"),
        ("1000;1006", Drag(Left), ""),
        ("1002;1006", Drag(Left), "\x1b[<32;5;3M"),
        ("1002;1006", Move, ""),
        ("1003;1006", Move, "\x1b[<35;5;3M"),
        ("1000;1015", Press(Middle), "\x1b[33;5;3M"),
        ("1000;1005", Press(Back), "\x1b[M\u{a0}%#"),
        ("1000;1016", Press(Left), "\x1b[<0;45;50M"),
        ("1049;1", Press(WheelDown), "\x1bOB\x1bOB\x1bOB"),
        ("1049;1000;1006", Press(WheelUp), "\x1b[<64;5;3M"),
    ] {
        let mouse = Mouse { action, mods: Mods::empty(), col: 4, row: 2 };
        let sent = encoded(&format!("\x1b[?{modes}h"), |it, out| it.encode_mouse(mouse, out));
        assert_eq!(sent, expected, "{modes} {action:?}");
    }
}

#[test]
fn a_paste_cannot_end_its_own_bracket() {
    let paste = |modes, text: &str| encoded(modes, |it, out| it.encode_paste(text.as_bytes(), out));
    assert_eq!(paste("", "a\nb\r\nc"), "a\rb\rc");
    assert_eq!(paste("\x1b[?2004h", "a\n\x1c~中"), "\x1b[200~a\n\x1c~中\x1b[201~");
    assert_eq!(paste("\x1b[?2004h", "a\x1b[20\x1b[201~1~b"), "\x1b[200~ab\x1b[201~");
}

#[test]
fn focus_is_reported_only_on_request() {
    let focus = |modes| encoded(modes, |it, out| it.encode_focus(false, out));
    assert_eq!(["", "\x1b[?1004h"].map(focus), ["", "\x1b[O"]);
}
