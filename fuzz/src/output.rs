//! Any output, with resizes, gives the same text whether or not it is cut and reloaded midway.

#![no_main]

use troupe_term::{Terminal, plain_text};
use troupe_vt::Size;

/// No UTF-8 has this byte, so it is free to mean "resize to what the next byte says".
const RESIZE: u8 = 0xff;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [mut whole, mut cut] = [(); 2].map(|()| Terminal::new(Size { cols: 12, rows: 5 }, 50));
    for step in data.split(|&byte| byte == RESIZE) {
        let Some((&size, output)) = step.split_first() else { continue };
        for terminal in [&mut whole, &mut cut] {
            terminal.set_archive(true);
            terminal.resize(Size { cols: (size & 31).into(), rows: (size >> 5).into() });
        }
        whole.feed(output);
        let (first, second) = output.split_at(output.len() / 2);
        cut.feed(first);
        cut = Terminal::restore(cut.snapshot()).unwrap();
        second.chunks(1).for_each(|byte| cut.feed(byte));
    }
    assert_eq!(whole.text().lines(0..usize::MAX), cut.text().lines(0..usize::MAX));
    assert_eq!(whole.cursor(), cut.cursor());
    plain_text(data);
});
