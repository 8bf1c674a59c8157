//! No output makes the terminal grow without bound.

use troupe_term::{Event, plain_text};

use crate::{saved_bytes, screen, terminal};

#[test]
fn floods_level_off() {
    let mut rng = fastrand::Rng::with_seed(1);
    let letters: String = (0..1000).map(|_| rng.alphanumeric()).collect();
    for (start, unit) in [
        ("", letters.as_str()),
        ("e", "\u{301}"),
        ("", "\re\u{301}\u{302}"),
        ("\x1b]0;", "title "),
        ("\x1bP", "data"),
        ("\x1b_", "data"),
        ("\x1b[", "1;"),
        ("", "\x1b]0;title\x07\x1b[22t\x1b[>1u"),
        ("", "\x1b]99;d=0;part\x07"),
        ("", "\x1b]8;;http://example.com/#\x07x"),
        ("", "\x1b]7501;state=idle:id=#\x07"),
    ] {
        let mut terminal = terminal(80, 10, start);
        terminal.set_history_limit(100);
        let output: String =
            (0..1_500_000 / unit.len()).map(|n| unit.replace('#', &n.to_string())).collect();
        terminal.feed(output.as_bytes());
        assert!(saved_bytes(&terminal) < 400_000, "{unit:?}: {}", saved_bytes(&terminal));
        terminal.feed(b"\x1b\\\x1bcok");
        assert!(screen(&terminal).starts_with("ok|"));
    }
}

#[test]
fn a_huge_count_costs_no_more_than_a_screen() {
    let terminal = terminal(80, 10, "x\x1b[65535b\x1b[65535S\x1b[65535L\x1b[65535@\x1b[65535I");
    assert!(terminal.lines_scrolled() <= 10 && saved_bytes(&terminal) < 4000);
}

#[test]
fn a_repeat_is_cut_to_one_row_only_where_each_character_is_costly() {
    let rows = |before: &str| terminal(20, 200, &format!("{before}\x1b[100b")).cursor().row + 1;
    assert_eq!(["x", "é"].map(rows), [6, 6]);
    assert_eq!(["\x1b[4hx", "\x1b[?69h\x1b[1;2sx", "🇩"].map(rows), [2, 2, 2]);
}

#[test]
fn moves_cannot_inflate_plain_text_and_erasing_reaches_back_one_row() {
    let text = plain_text("\x1b[2000Gx\n".repeat(20_000).as_bytes());
    assert!(text.len() < 17 << 20 && text.ends_with("x\n x\n"));
    let text = plain_text(format!("{}\x08\x08\x1b[1K", "x".repeat(5000)).as_bytes());
    assert!(text.starts_with('x') && text.ends_with(" x"));
}

#[test]
fn links_work_after_thousands_have_come_and_gone() {
    let links: String = (0..20_000).map(|n| format!("\r\n\x1b]8;;http://a/{n}\x07x")).collect();
    let terminal = terminal(20, 3, &links);
    assert_eq!(terminal.row(0).links, ["http://a/19997"]);
    assert_eq!(terminal.text().lines(0..1)[0].links, ["http://a/9997"]);
}

#[test]
fn replies_and_events_that_nobody_takes_are_capped_but_keyed_marks_stay() {
    let flood = "\x1b[c\x1b]9;hi\x07\x1b]133;A\x07\x1b]52;c;aGk=\x07".repeat(50_000);
    let mut terminal = terminal(20, 3, &format!("{flood}\x1b]133;D;0;troupe=k\x07"));
    assert!(terminal.take_replies().len() < 300_000);
    let events = terminal.take_events();
    assert!(events.len() < 2000);
    std::assert_matches!(events.last(), Some(Event::Mark { key: Some(_), .. }));
}
