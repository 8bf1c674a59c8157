//! A damaged snapshot is refused, or gives a terminal that works.

#![no_main]

use std::sync::LazyLock;

use troupe_term::{Snapshot, Terminal};
use troupe_vt::Size;

const OUTPUT: &str = "\x1b[1;31ma中e\u{301}\x1b]8;;http://a\x07👩\u{200d}💻 and more\x1b]8;;\x07\r\n\
    \x1b]133;A\x07\x1b]7501;state=idle\x07\x1b[>1u\x1b7\t\x1b[2@\x1b[P\x1bM\x1b[?1049hx\x1b[6n\x1b[3";

static SOUND: LazyLock<Snapshot> = LazyLock::new(|| {
    let mut terminal = Terminal::new(Size { cols: 12, rows: 5 }, 5000);
    terminal.feed(("line\r\n".repeat(1028) + OUTPUT).as_bytes());
    terminal.snapshot()
});

// Each three bytes name a place in the snapshot and its new value; the same bytes are then output.
libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut snapshot = SOUND.clone();
    let mut bytes = [&snapshot.head[..], &snapshot.segments[0].1.read().unwrap()].concat();
    for &[high, low, value] in data.as_chunks().0.iter().take(8) {
        if let Some(byte) = bytes.get_mut(usize::from(u16::from_be_bytes([high & 7, low]))) {
            *byte = value;
        }
    }
    snapshot.segments[0].1 = bytes.split_off(snapshot.head.len()).into();
    snapshot.head = bytes;
    if let Ok(mut terminal) = Terminal::restore(snapshot) {
        terminal.feed(data);
        terminal.feed(OUTPUT.as_bytes());
        terminal.compact();
        terminal.resize(Size { cols: 5, rows: 30 });
        terminal.reset_for_new_program();
        terminal.text().write_ansi(1000..usize::MAX, &mut String::new());
    }
});
