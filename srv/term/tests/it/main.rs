//! The terminal model through its public interface. This file holds what the tests share.

mod differential;
mod history;
mod input;
mod limits;
mod reports;
mod resize;
mod screen;
mod snapshot;
mod streams;

use troupe_term::{Terminal, Text};
use troupe_vt::Size;

fn size(cols: u16, rows: u16) -> Size {
    Size { cols, rows }
}

fn terminal(cols: u16, rows: u16, output: &str) -> Terminal {
    let mut terminal = Terminal::new(size(cols, rows), 10_000);
    terminal.feed(output.as_bytes());
    terminal
}

/// The rows with `|` between them.
fn screen(terminal: &Terminal) -> String {
    (0..terminal.size().rows).map(|row| terminal.row_text(row)).collect::<Vec<_>>().join("|")
}

fn plain(text: &Text) -> String {
    let mut out = String::new();
    text.write_plain(0..text.len(), &mut out);
    out
}

/// Column and row.
fn cursor(terminal: &Terminal) -> (u16, u16) {
    (terminal.cursor().col, terminal.cursor().row)
}

fn replies(terminal: &mut Terminal) -> String {
    String::from_utf8(terminal.take_replies()).unwrap()
}

/// `L1`, `L2` and so on, each followed by `end`.
fn numbered(range: std::ops::RangeInclusive<usize>, end: &str) -> String {
    range.map(|n| format!("L{n}{end}")).collect()
}

fn saved_bytes(terminal: &Terminal) -> usize {
    let snapshot = terminal.snapshot();
    snapshot.head.len()
        + snapshot.segments.iter().map(|(_, blob)| blob.read().unwrap().len()).sum::<usize>()
}
