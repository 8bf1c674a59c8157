//! A program's output, and the changes to its terminal that come between.

use std::collections::HashMap;

use troupe_proto::vt::{Line, Size};
use troupe_term::{Terminal, Text, plain_text};

use crate::journal::Mark;

pub const SIZE: Size = Size { cols: 12, rows: 5 };
pub const HISTORY: usize = 50;

/// Any output gives the same terminal whether it comes whole, or in pieces with a reload between.
pub fn output(input: &[u8]) {
    let [mut whole, mut cut] = [(); 2].map(|()| Terminal::new(SIZE, HISTORY));
    let mut stamped = HashMap::new();
    for (mark, output) in steps(input) {
        for terminal in [&mut whole, &mut cut] {
            terminal.set_archive(true);
            apply(mark, terminal);
        }
        whole.feed(output);
        let (first, second) = output.split_at(output.len() / 2);
        cut.feed(first);
        let mut replies = cut.take_replies();
        cut.compact();
        cut = reloaded(&cut);
        second.chunks(1).for_each(|byte| cut.feed(byte));
        replies.extend(cut.take_replies());

        assert_eq!(replies, whole.take_replies());
        assert!(!replies.contains(&b'\r') && !replies.contains(&b'\n'), "a reply presses Enter");
        for (row, line) in (0..).zip(sound_rows(&whole)) {
            assert_eq!(*stamped.entry(whole.row_stamp(row)).or_insert(line.clone()), line);
        }
    }
    assert_eq!(observe(&whole), observe(&cut));
    assert_reflow_keeps_text(reloaded(&whole), input.len() as u16 % 16);

    let text = plain_text(input);
    assert!(!text.contains(|c: char| c.is_control() && !matches!(c, '\n' | '\t')), "{text:?}");
}

/// No UTF-8 has the byte 0xff, so it is free to mean that the next byte names a mark.
pub fn steps(input: &[u8]) -> impl Iterator<Item = (Mark, &[u8])> {
    input.split(|&byte| byte == 0xff).filter_map(<[u8]>::split_first).map(|(&which, output)| {
        let mark = match which {
            0 => Mark::NewProgram,
            1 => Mark::ClearHistory,
            _ => Mark::Resize { cols: (which & 31).into(), rows: (which >> 5).into() },
        };
        (mark, output)
    })
}

pub fn apply(mark: Mark, terminal: &mut Terminal) {
    match mark {
        Mark::NewProgram => terminal.reset_for_new_program(),
        Mark::ClearHistory => terminal.clear_history(),
        Mark::Resize { cols, rows } => terminal.resize(Size { cols, rows }),
    }
}

/// Loading checks every rule of the terminal's state.
pub fn reloaded(terminal: &Terminal) -> Terminal {
    Terminal::restore(terminal.snapshot()).unwrap()
}

/// The rows, each of which fits the screen and holds nothing that a host would act on.
pub fn sound_rows(terminal: &Terminal) -> Vec<Line> {
    let rows: Vec<_> = (0..terminal.size().rows).map(|row| terminal.row(row)).collect();
    for line in &rows {
        let width: u16 = line.cells().map(|cell| u16::from(cell.width)).sum();
        assert!(width <= terminal.size().cols, "{line:?}");
        assert!(!(line.links.concat() + &line.text).contains(char::is_control), "{line:?}");
    }
    rows
}

/// All that can be seen of a terminal.
pub fn observe(terminal: &Terminal) -> impl PartialEq + std::fmt::Debug + use<> {
    let lines = |text: Text| text.lines(0..text.len());
    (
        (sound_rows(terminal), lines(terminal.text()), lines(terminal.archive())),
        (terminal.cursor(), terminal.modes(), terminal.lines_scrolled()),
        (terminal.title().to_owned(), terminal.cwd().map(str::to_owned)),
        (terminal.status().to_vec(), terminal.progress(), terminal.frames_completed()),
    )
}

fn assert_reflow_keeps_text(mut terminal: Terminal, cols: u16) {
    // These two are cut, not wrapped.
    if terminal.modes().alt_screen || terminal.redraws_prompt() {
        return;
    }
    let plain = |terminal: &Terminal| {
        let mut text = String::new();
        terminal.text().write_plain(0..usize::MAX, &mut text);
        text.trim_end().to_owned()
    };
    let before = plain(&terminal);
    // High enough for all that can lie below the cursor.
    terminal.resize(Size { cols, rows: 31 * 7 });
    // Lines that were past the limit of history may come back.
    let after = plain(&terminal);
    assert!(after.ends_with(&before), "{before:?} became {after:?}");
}
