//! What the fuzz targets in `fuzz/` do with an input. Tests run each on its seeds, so none can rot.

use std::collections::VecDeque;
use std::sync::LazyLock;
use std::time::Instant;

use ratatui::layout::Rect;
use regex::Regex;
use troupe_proto::config::ColorDepth;
use troupe_proto::view::{self, ToClient};
use troupe_proto::vt::{Cursor, Key, KeyCode, Mods, Size};

use crate::host::{Framer, HostEvent};
use crate::paint::Painter;
use crate::server::Screen;

/// The host's bytes give the same events however the reads split them, and after any bytes and
/// pauses the keyboard comes back. The byte 0xff, which no UTF-8 has, is a pause.
pub fn host(input: &[u8]) {
    let now = Instant::now();
    let events = |read: usize| {
        let (mut framer, mut out) = (Framer::default(), VecDeque::new());
        for burst in input.split(|&byte| byte == 0xff).chain([&b"x"[..]]) {
            burst.chunks(read).for_each(|bytes| framer.feed(bytes, now, &mut out));
            if framer.deadline().is_some() {
                framer.expire(now, &mut out);
            }
            assert_eq!(framer.deadline(), None);
        }
        out
    };
    let whole = events(usize::MAX);
    assert_eq!(whole.back(), Some(&HostEvent::Key(Key::new(KeyCode::Char('x'), Mods::empty()))));
    assert_eq!(events(1), whole);
    assert_eq!(events(input.len() % 7 + 2), whole);
}

/// Frames from a server, each after a byte that is its length. Whatever screens they hold, the host
/// is sent text and the painter's own sequences, and nothing else.
pub fn screens(mut input: &[u8]) {
    const ROOM: Size = Size { cols: 30, rows: 4 };
    static OURS: LazyLock<Regex> = LazyLock::new(|| {
        let csi = r"\x1b\[(\?25[hl]|\?2026[hl]|2J|[0-9;:]+[mHGX]|[0-9]+ q)";
        let scroll = r"\x1b\[[0-9;]+r\x1b\[[0-9]+H(\n|\x1bM)+\x1b\[r";
        let osc = r"\x1b\](8;|12;|112)\P{Cc}*\x1b\\";
        Regex::new(&format!(r"^(\P{{Cc}}|{csi}|{scroll}|{osc})*$")).unwrap()
    });
    let (mut screen, mut painter) = (Screen::default(), Painter::new(ROOM, ColorDepth::Ansi256));
    while let Some(&len) = input.split_off_first() {
        let body = input.split_off(..input.len().min(len.into())).unwrap_or_default();
        let frame = [&(body.len() as u32).to_le_bytes(), body].concat();
        let Ok(Some(ToClient::Screen(update))) = view::decode(&mut &frame[..], usize::MAX) else {
            continue;
        };
        screen.apply(update);
        let (left, top) = screen.corner(ROOM);
        for (y, line) in (0..ROOM.rows).zip(screen.rows.iter().skip(top.into())) {
            painter.grid.put_line(Rect::new(0, y, ROOM.cols, 1), line, left);
        }
        let mut out = Vec::new();
        painter.paint(Cursor { col: 0, row: 0, ..screen.cursor }, &mut out);
        assert!(OURS.is_match(str::from_utf8(&out).unwrap()), "{}", out.escape_ascii());
    }
}

#[test]
fn every_target_passes_on_its_seeds() {
    for (name, target) in [("host", host as fn(&[u8])), ("screens", screens)] {
        let seeds = format!("{}/../fuzz/seeds/{name}", env!("CARGO_MANIFEST_DIR"));
        for seed in std::fs::read_dir(seeds).unwrap() {
            target(&std::fs::read(seed.unwrap().path()).unwrap());
        }
    }
}
