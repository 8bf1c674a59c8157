//! What output does to the screen, where the differential test does not reach.

use troupe_term::{line_to_ansi, plain_text};
use troupe_vt::{Color, Modes, Rgb};

use crate::{cursor, plain, replies, screen, terminal};

#[test]
fn emoji_and_cjk_take_two_columns() {
    for text in ["⚠\u{fe0f}", "👩\u{200d}💻", "中", "🇩🇪", "👍🏽", "1\u{fe0f}\u{20e3}"]
    {
        let mut terminal = terminal(10, 1, &format!("{text}\x1b[6n"));
        assert_eq!(replies(&mut terminal), "\x1b[1;3R", "{text}");
        let line = terminal.row(0);
        assert_eq!(
            line.cells().map(|cell| (cell.text, cell.width)).collect::<Vec<_>>(),
            [(text, 2)]
        );
    }
    assert_eq!(terminal(10, 1, "🇩🇪🇫🇷").row(0).cells().count(), 2);
}

#[test]
fn clusters_keep_every_code_point_when_written_a_byte_at_a_time() {
    for text in ["e\u{301}", "\u{1112}\u{1161}\u{11ab}", "\u{c26}\u{c4d}\u{c2f}"] {
        let mut terminal = terminal(10, 1, "");
        text.bytes().for_each(|byte| terminal.feed(&[byte]));
        assert_eq!(terminal.row(0).cells().map(|cell| cell.text).collect::<Vec<_>>(), [text]);
        terminal.feed(b"\r\n");
        assert_eq!(plain(&terminal.text()), format!("{text}\n\n"));
    }
}

#[test]
fn a_wide_cell_that_does_not_fit_wraps_whole() {
    for wide in ["中", "⚠\u{fe0f}"] {
        let terminal = terminal(4, 2, &format!("abc{wide}d"));
        assert_eq!(screen(&terminal), format!("abc|{wide}d"));
        assert_eq!(plain(&terminal.text()), format!("abc{wide}d\n"));
    }
}

#[test]
fn broken_utf8_shows_as_replacement_characters() {
    let mut terminal = terminal(20, 1, "");
    terminal.feed(b"a\xffb\xe4\xb8c\xc0\x80\xe4\x1b[1md");
    assert_eq!(screen(&terminal), "a�b�c���d");
}

#[test]
fn sequences_give_these_screens() {
    const FILLED: &str = "abcdef\r\nghijkl\r\nmnopqr\x1b[?69h\x1b[2;4s";
    for (before, output, expected) in [
        (FILLED, "\x1b[S", "ahijef|gnopkl|m   qr"),
        (FILLED, "\x1b[2;2H\x1b[L", "abcdef|g   kl|mhijqr"),
        (FILLED, "\x1b[2G\x1b[P", "acd ef|ghijkl|mnopqr"),
        (FILLED, "\x1b[2G\x1b[@", "a bcef|ghijkl|mnopqr"),
        ("", "\x1b#8", "EEEEEE|EEEEEE|EEEEEE"),
        ("", "\x1b)0a\x0elqk\x0fb", "a┌─┐b||"),
        ("", "\x1b[?45habcdefg\x08\x08x", "abcdex|g|"),
        ("", "\x1b[3g\x1b[3G\x1bH\ra\tb\tc", "a b  c||"),
        ("", "\x1b[20ha\nb", "a|b|"),
        ("", "a\x1b_Gi=1,a=q;AAAA\x1b\\b\x1bPq#0!9~\x1b\\c\x1b]1337;x\x07d", "abcd||"),
        ("", "a\x1b[3\x18b\x1b]0;t\x1ac\x1b[1\n;31md", "abc|   d|"),
        ("a\r\n", "\x1b[?1049lb", "a|b|"),
        ("\x1b[2;3r\x1b[?6h\x1b(0", "\x1b[!p\x1b[Hq", "q||"),
    ] {
        assert_eq!(screen(&terminal(6, 3, &format!("{before}{output}"))), expected, "{output:?}");
    }
}

#[test]
fn scrolling_between_margins_moves_styles_and_clusters_and_no_half_of_a_wide_cell() {
    let below = "中\x1b[31me\u{301}\x1b[1m👩\u{200d}💻\x1b[mx文";
    let scrolled = terminal(8, 2, &format!("a\u{302}bcdefgh{below}\x1b[?69h\x1b[2;7s\x1b[S"));
    let expected = "a\u{302} \x1b[31me\u{301}\x1b[1m👩\u{200d}💻\x1b[mx hx";
    assert_eq!(scrolled.row(0), terminal(8, 2, expected).row(0));
    assert_eq!(scrolled.row_text(1), "");
}

#[test]
fn frames_are_counted_as_they_close() {
    let mut terminal = terminal(6, 1, "\x1b[?2026l\x1b[?2026$p\x1b[?2026hx");
    assert_eq!(replies(&mut terminal), "\x1b[?2026;2$y");
    assert_eq!((terminal.synchronized(), terminal.frames_completed()), (true, 0));
    terminal.feed(b"\x1b[?2026l");
    assert_eq!((terminal.synchronized(), terminal.frames_completed()), (false, 1));
}

#[test]
fn a_row_keeps_its_stamp_until_it_changes() {
    let mut terminal = terminal(6, 3, "a\r\nb\r\nc");
    let before = [0, 1, 2].map(|row| terminal.row_stamp(row));
    terminal.feed(b"\r\nd");
    assert_eq!([0, 1].map(|row| terminal.row_stamp(row)), before[1..]);
    assert!(!before.contains(&terminal.row_stamp(2)));
}

#[test]
fn a_palette_change_shows_as_true_color() {
    let mut terminal = terminal(6, 1, "\x1b[31mx\x1b]4;1;rgb:12/34/56\x07");
    assert_eq!(terminal.row(0).runs[0].style.fg, Color::Rgb(Rgb(0x12, 0x34, 0x56)));
    terminal.feed(b"\x1b]104\x07");
    assert_eq!(terminal.row(0).runs[0].style.fg, Color::Indexed(1));
}

#[test]
fn a_line_written_as_ansi_reads_back_the_same() {
    let output = "a\x1b[1;4:3;38;2;1;2;3mb\x1b]8;;http://a\x07中\x1b[44m ";
    let (line, mut ansi) = (terminal(20, 1, output).row(0), String::new());
    line_to_ansi(&line, &mut ansi);
    let again = terminal(20, 1, &format!("{ansi}   "));
    assert_eq!(again.row(0), line);
}

#[test]
fn a_new_program_starts_below_the_old_text_with_nothing_set() {
    let output = "one\r\ntwo\x1b[H\x1b]0;t\x07\x1b]7501;state=working\x07\x1b[>1u\x1b[?2004;1003;1049h\
        \x1b[31mfull\x1b]0;unfinished";
    let mut terminal = terminal(6, 4, output);
    terminal.reset_for_new_program();
    terminal.reset_for_new_program();
    terminal.feed(b"new");
    assert_eq!((screen(&terminal).as_str(), cursor(&terminal)), ("one|two|new|", (3, 2)));
    assert_eq!((terminal.modes(), terminal.title()), (Modes::default(), ""));
    assert!(terminal.status().is_empty());
    assert_eq!(terminal.row(2).runs[0].style.fg, Color::Default);
}

#[test]
fn plain_text_is_what_a_command_printed() {
    for (raw, expected) in [
        ("hi\r\n", "hi\n"),
        ("a\tb  \r\n\r\nno newline", "a\tb  \n\nno newline"),
        ("\x1b[1;31mred\x1b[m\x1b[K\x1b]0;title\x07\r\n", "red\n"),
        ("10%\r100%\r\n", "100%\n"),
        ("working\rok\r\n", "okrking\n"),
        ("working\r\x1b[Kok\r\r\n", "ok\n"),
        ("working\x1b[2K\x1b[Gok", "ok"),
        ("_\x08a中\x1b[2Cb", "a中  b"),
    ] {
        assert_eq!(plain_text(raw.as_bytes()), expected);
    }
    assert_eq!(plain_text(b"a\xffb"), "a�b");
}
