//! Reflow.

use troupe_term::Terminal;

use crate::{cursor, numbered, plain, replies, screen, size, terminal};

fn under_cursor(terminal: &Terminal) -> String {
    let (col, row) = cursor(terminal);
    let (line, mut end) = (terminal.row(row), 0);
    let cell = line.cells().find(|cell| {
        end += u16::from(cell.width);
        end > col
    });
    cell.unwrap().text.into()
}

#[test]
fn text_and_cursor_survive_every_size() {
    let line =
        |n| format!("{n:03} {}\r\n", if n % 3 == 0 { "中文 x" } else { "words " }.repeat(24));
    let output: String = (0..500).map(line).collect();
    let mut terminal = terminal(120, 24, &format!("{output}{}@end\x1b[4D", "文".repeat(50)));
    let before = plain(&terminal.text());
    assert_eq!(before.lines().count(), 501);
    for (cols, rows) in [(80, 24), (200, 24), (41, 24), (80, 5), (7, 3), (300, 400), (80, 24)] {
        terminal.resize(size(cols, rows));
        assert_eq!(plain(&terminal.text()), before, "{cols}x{rows}");
        assert_eq!(under_cursor(&terminal), "@");
        assert_eq!(terminal.lines_scrolled(), terminal.text().screen_start() as u64);
    }
}

#[test]
fn a_full_screen_grows_into_history_and_a_cleared_one_does_not() {
    let mut terminal = terminal(6, 2, &numbered(1..=4, "\r\n"));
    terminal.resize(size(6, 4));
    assert_eq!(screen(&terminal), "L2|L3|L4|");
    terminal.feed(b"\x1b[H\x1b[2J$ ");
    terminal.resize(size(8, 5));
    assert_eq!((screen(&terminal).as_str(), cursor(&terminal)), ("$||||", (2, 0)));
}

#[test]
fn output_goes_on_where_it_stopped() {
    for cols in 2..12 {
        let mut terminal = terminal(6, 3, "abcde ");
        terminal.resize(size(cols, 3));
        terminal.feed(b"next");
        assert_eq!(plain(&terminal.text()), "abcde next\n", "{cols}");
    }
}

#[test]
fn the_alternate_screen_is_cut_and_the_primary_reflows_behind_it() {
    let mut terminal = terminal(8, 3, "abcdefg\x1b[?1049h\x1b[Hvwx中z");
    terminal.resize(size(4, 3));
    assert_eq!(screen(&terminal), "vwx||");
    terminal.feed(b"\x1b[?1049lh");
    assert_eq!(screen(&terminal), "abcd|efgh|");
}

#[test]
fn a_prompt_that_is_redrawn_after_each_resize_shows_once() {
    let prompt = |cols: u16| format!("{}\r\n$ ", "=".repeat(cols.into()));
    let earlier = numbered(1..=30, " some earlier output\r\n");
    let mut terminal = terminal(40, 10, &format!("{earlier}\x1b]133;A\x07{}", prompt(40)));
    for cols in (0..20).map(|step| 10 + step * 17 % 50) {
        terminal.resize(size(cols, 10));
        terminal.feed(format!("\r\x1b[A\x1b[J{}", prompt(cols)).as_bytes());
        let expected = format!("{earlier}{}\n", prompt(cols).trim_end()).replace('\r', "");
        assert_eq!(plain(&terminal.text()), expected);
    }
}

#[test]
fn what_the_shell_will_not_redraw_is_reflowed() {
    for (marks, expected) in [
        ("A", "firs|$ ty||"),
        ("A;redraw=last", "firs|t|$ ty|"),
        ("A;redraw=0", "firs|t|$ ty|ped"),
        ("A\x07\x1b]133;C", "firs|t|$ ty|ped"),
    ] {
        let mut terminal = terminal(10, 4, &format!("\x1b]133;{marks}\x07first\r\n$ typed"));
        terminal.resize(size(4, 4));
        assert_eq!(screen(&terminal), expected, "{marks:?}");
    }
}

#[test]
fn a_background_job_that_prints_at_a_prompt_loses_nothing() {
    let mut terminal =
        terminal(20, 12, &format!("\x1b]133;A\x07$ {}", numbered(1..=8, " logged\r\n")));
    let before = plain(&terminal.text());
    terminal.resize(size(5, 12));
    assert_eq!(plain(&terminal.text()), before);
}

#[test]
fn a_link_stays_on_its_label_through_history_and_reflow() {
    let label = "\x1b]8;;https://example.com/x\x1b\\a label that wraps\x1b]8;;\x1b\\";
    let mut terminal = terminal(10, 3, &format!("see {label} here\r\n{}", numbered(1..=5, "\r\n")));
    terminal.resize(size(7, 20));
    let rows: Vec<_> = (0..20).map(|row| terminal.row(row)).collect();
    let linked = |cell: &troupe_vt::Cell| cell.link == Some("https://example.com/x");
    let cells = rows.iter().flat_map(|row| row.cells()).filter(linked);
    assert_eq!(cells.map(|cell| cell.text).collect::<String>(), "a label that wraps");
}

#[test]
fn a_program_can_ask_to_be_told_its_size() {
    let mut terminal = terminal(10, 3, "\x1b[?2048h");
    terminal.resize(size(20, 4));
    assert_eq!(replies(&mut terminal), "\x1b[48;3;10;60;100t\x1b[48;4;20;80;200t");
}
