//! What reaches history and the archive, and reading it back.

use std::ops::ControlFlow;

use regex::Regex;
use troupe_term::Event;

use crate::{numbered, plain, saved_bytes, screen, terminal};

#[test]
fn a_region_at_the_top_scrolls_into_history() {
    let long = "-".repeat(30);
    for (newline, tail) in [("\r\n", ""), ("\x1b[S\r", ""), ("\r\n", long.as_str())] {
        let lines: String = (1..=100).map(|n| format!("{newline}L{n}{tail}")).collect();
        let terminal = terminal(20, 12, &format!("\x1b[11Hstays\x1b[1;10r\x1b[10;1H{lines}"));
        let expected = numbered(1..=100, &format!("{tail}\n")) + "stays\n";
        assert_eq!(plain(&terminal.text()).trim_start(), expected);
        assert_eq!(terminal.row_text(10), "stays");
    }
}

#[test]
fn a_lower_region_and_the_alternate_screen_add_no_history() {
    for setup in ["\x1b[2;10r\x1b[10H", "\x1b[?1049h"] {
        let terminal = terminal(20, 12, &format!("{setup}{}", numbered(1..=100, "\r\n")));
        assert_eq!((terminal.text().screen_start(), terminal.lines_scrolled()), (0, 0));
    }
}

#[test]
fn clearing_the_screen_keeps_its_text_in_history() {
    let terminal = terminal(6, 3, "one\r\ntwo\x1b[H\x1b[2Jnew");
    assert_eq!(screen(&terminal), "new||");
    assert_eq!(plain(&terminal.text()), "one\ntwo\nnew\n");
}

#[test]
fn erased_history_is_archived_once_and_only_on_request() {
    for archived in [true, false] {
        let mut terminal = terminal(20, 10, &numbered(1..=300, "\r\n"));
        terminal.set_archive(archived);
        let redraw = format!("\x1b[r\x1b[H\x1b[2J\x1b[3J{}", numbered(201..=300, "\r\n"));
        terminal.feed(redraw.repeat(40).as_bytes());
        assert_eq!(plain(&terminal.text()), numbered(201..=300, "\n") + "\n");
        assert_eq!(terminal.take_events(), [Event::HistoryErased]);
        let expected = if archived { numbered(1..=300, "\n") } else { String::new() };
        assert_eq!(plain(&terminal.archive()), expected);
        terminal.clear_history();
        assert_eq!((terminal.archive().len(), terminal.text().screen_start()), (0, 0));
    }
}

#[test]
fn the_archive_keeps_new_lines_that_look_like_old_ones() {
    let mut terminal = terminal(20, 4, "");
    terminal.set_archive(true);
    for turns in 1..=5 {
        terminal
            .feed(format!("{}\x1b[H\x1b[2J\x1b[3J", "a\r\nb\r\nc\r\n".repeat(turns)).as_bytes());
    }
    assert_eq!(plain(&terminal.archive()), "a\nb\nc\n".repeat(5));
}

#[test]
fn history_holds_exactly_its_limit() {
    let mut terminal = terminal(20, 3, &numbered(1..=25_000, "\r\n"));
    assert_eq!(terminal.lines_scrolled(), 24_998);
    assert_eq!(plain(&terminal.text()), numbered(14_999..=25_000, "\n") + "\n");
    terminal.set_history_limit(2);
    assert_eq!(plain(&terminal.text()), numbered(24_997..=25_000, "\n") + "\n");
    assert!(terminal.snapshot().segments.is_empty());
}

#[test]
fn a_line_is_whole_across_the_top_of_the_screen() {
    let mut terminal = terminal(4, 2, "one\r\nabc defghij");
    assert_eq!(screen(&terminal), "defg|hij");
    let text = terminal.text();
    assert_eq!((plain(&text).as_str(), text.screen_start()), ("one\nabc defghij\n", 1));
    terminal.feed(b"\x1b[?1049h\x1b[Halt");
    assert_eq!(plain(&terminal.text()), "one\nabc defghij\nalt\n");
    assert_eq!(plain(&text), "one\nabc defghij\n");
}

#[test]
fn a_huge_line_comes_in_pieces_and_reads_as_one() {
    let huge = "0123456789".repeat(10_000);
    let text = terminal(80, 5, &huge).text();
    let lines = text.lines(0..text.len());
    assert!(lines.len() > 1 && lines[0].wrapped && lines.iter().all(|it| it.text.len() < 20_000));
    assert_eq!(plain(&text), huge + "\n");
}

#[test]
fn search_gives_line_numbers_and_stops_when_told() {
    let mut terminal = terminal(20, 3, &numbered(1..=5000, " \r\n"));
    terminal.set_history_limit(4000);
    let text = terminal.text();
    let mut found = Vec::new();
    text.search(&Regex::new("^L.?998$").unwrap(), |number, line| {
        found.push(format!("{number} {line}"));
        if found.len() < 2 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    assert_eq!(found, ["999 L1998", "1999 L2998"]);
    let mut ansi = String::new();
    text.write_ansi(25..27, &mut ansi);
    assert_eq!(ansi, "L1024\nL1025\n");
}

#[test]
fn compacting_saves_memory_and_changes_no_line() {
    let mut rng = fastrand::Rng::with_seed(1);
    let words: Vec<String> = (0..200).map(|_| (0..9).map(|_| rng.lowercase()).collect()).collect();
    let line =
        |n: usize| format!("\x1b[3{}m{} {}\r\n", n % 8, words[rng.usize(..200)], words[n % 200]);
    let mut terminal = terminal(40, 3, &(0..5000).map(line).collect::<String>());
    let (before, bytes) = (terminal.text(), saved_bytes(&terminal));
    terminal.compact();
    assert!(saved_bytes(&terminal) < bytes);
    assert_eq!(terminal.text().lines(0..usize::MAX), before.lines(0..usize::MAX));
}
