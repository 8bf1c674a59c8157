//! What programs print, as the host gets it.

use super::*;

fn count(host: &Host, bytes: &str) -> usize {
    String::from_utf8_lossy(&host.received()).matches(bytes).count()
}

#[test]
fn the_border_stays_put_on_a_host_that_measures_emoji_differently() {
    let desk = Desk::new();
    let _other = desk.split();
    let family = "👨\u{200d}👩\u{200d}👧";
    let rows = ["⚠\u{fe0f}", "👩\u{200d}💻", "中", family]
        .map(|wide| format!("{wide}a{}{wide}", "-".repeat(35)));
    desk.app.show(format!("{}\r\nend", rows.join("\r\n")));
    let screen = desk.host.wait_text("end");
    for row in &screen.cells[1..5] {
        assert_eq!((row[2].c, row[40].c, row[41].c, row[43].c), ('a', '│', ' ', ' '), "{screen:?}");
    }
}

#[test]
fn combining_marks_reach_the_host_and_the_clipboard() {
    let desk = Desk::new();
    let words = ["e\u{301}", "\u{1112}\u{1161}\u{11ab}", "\u{c26}\u{c4d}\u{c2f}"];
    words.join(" ").bytes().for_each(|byte| desk.app.write([byte]));
    words.iter().for_each(|word| desk.host.wait_received(word));
    press(&desk.host, "[Vy");
    wait_clipboard(&desk.host, &words.join(" "));
}

#[test]
fn an_open_frame_is_held_until_it_ends_or_runs_out_of_time() {
    let desk = Desk::new();
    desk.show("first");
    let began = std::time::Instant::now();
    desk.app.show("\x1b[?2026h\x1b[2J\x1b[HUNFINISHED");
    desk.app.show("\x1b[2J\x1b[H2222\x1b[?2026l");
    // On a machine that stalled for the whole limit, showing it was right.
    let stalled = began.elapsed().as_millis() >= 900;
    desk.host.wait_text("2222");
    assert!(count(&desk.host, "UNFINISHED") == 0 || stalled);
    desk.app.write("\x1b[?2026h never closed");
    desk.host.wait_text("never closed");
}

#[test]
fn colour_queries_get_the_hosts_colours_in_order_attached_or_not() {
    let Desk { mut host, app, sandbox } = Desk::new();
    let ask = |app: &App| {
        app.write("\x1b[H\x1b]10;?\x07\x1b]11;?\x07\x1b[6n");
        app.read_until("R")
    };
    let dark = "\x1b]10;rgb:dddd/dddd/dddd\x07\x1b]11;rgb:1111/1111/1111\x07\x1b[1;1R";
    wait_equal(|| ask(&app), dark);
    host.set_colors(Rgb { r: 0, g: 0, b: 0 }, Rgb { r: 255, g: 255, b: 255 });
    host.send("\x1b[?997;2n");
    let light = "\x1b]10;rgb:0000/0000/0000\x07\x1b]11;rgb:ffff/ffff/ffff\x07\x1b[1;1R";
    wait_equal(|| ask(&app), light);
    press(&host, "d");
    host.wait_exit();
    assert_eq!(ask(&app), light);
    sandbox.wait_stored();
    sandbox.kill_server();
    assert_eq!(ask(&sandbox.app(&[])), light);
    assert_eq!(app.pending(), b"");
}

#[test]
fn clipboard_writes_reach_the_host_or_are_refused_in_sight() {
    let desk = Desk::new();
    for (end, base64, text) in [("\x07", "aGVsbG8=", "hello"), ("\x1b\\", "aG93ZHk=", "howdy")] {
        desk.app.write(format!("\x1b]52;c;{base64}{end}"));
        wait_clipboard(&desk.host, text);
        desk.app.write(format!("\x1b]52;c;{}{end}", "YWJj".repeat(350_000)));
        wait_until("a megabyte is copied", || desk.host.clipboard() == Some("abc".repeat(350_000)));
    }
    desk.app.write(format!("\x1b]52;c;{}\x07", "YWJj".repeat(6 << 20)));
    desk.host.wait_text("clipboard limit");
}

#[test]
fn a_link_covers_its_label_and_nothing_else() {
    let desk = Desk::new();
    let _other = desk.split();
    let url = "https://example.com/x";
    desk.app.show(format!(
        "{}<\x1b]8;;{url}\x1b\\{}\x1b]8;;\x1b\\>\r\n\r\n\r\nend",
        numbered(30),
        "Z".repeat(60)
    ));
    let check = |host: &Host| {
        host.wait(|screen| {
            let cells = || {
                (0..).zip(&screen.cells).flat_map(|(row, cells)| {
                    (0..).zip(cells).map(move |(col, cell)| (row, col, cell.c))
                })
            };
            cells().filter(|(.., c)| *c == 'Z').count() == 60
                && cells().all(|(row, col, c)| {
                    screen.link(row, col).as_deref() == (c == 'Z').then_some(url)
                })
        });
    };
    check(&desk.host);
    desk.host.resize(90, 20);
    wait_size(&desk.app, (45, 18));
    check(&desk.host);
    check(&attach(&desk.sandbox, &[], sized(90, 20)));
}

#[test]
fn notifications_name_their_block_and_wait_for_a_client() {
    const THREE: &str = "\x1b]9;hi\x07\x1b]777;notify;T;B\x07\x1b]9;4;1;50\x07\x1b]99;;last\x1b\\";
    let Desk { mut host, app: _app, sandbox } = Desk::new();
    let hidden = sandbox.app(&["--name", "hidden"]);
    let check = |host: &mut Host| {
        host.wait_received("\x1b]9;hidden: last\x07");
        wait_status(host, "2 hidden ◆");
        press(host, "~");
        let screen = host.wait_text("Notifications");
        assert!(
            ["hi", "T: B", "last"]
                .iter()
                .all(|text| screen.contains(&format!("now  hidden: {text}"))),
            "{screen:?}"
        );
        host.send("q\x02d");
        host.wait_exit();
        assert_eq!(count(host, "\x1b]9;"), 3);
    };
    hidden.write(THREE);
    check(&mut host);
    hidden.show(THREE);
    sandbox.ok(&["server", "restart"]);
    check(&mut attach(&sandbox, &["app"], sized(80, 24)));
}

#[test]
fn the_bell_and_the_cursors_shape_and_colour_are_passed_on() {
    let desk = Desk::new();
    let bells = count(&desk.host, "\x07");
    desk.app.write("ab\x07\x1b[4 q\x1b]12;#ff8000\x07");
    desk.host
        .wait(|screen| screen.cursor == (0, 2) && screen.cursor_shape == CursorShape::Underline);
    desk.host.wait_received("\x1b]12;#ff8000");
    wait_equal(|| count(&desk.host, "\x07"), bells + 1);
}

#[test]
fn colours_are_reduced_to_what_the_host_has() {
    let sandbox = Sandbox::new();
    let app = sandbox.app(&[]);
    app.show("\x1b[38;2;255;0;0;4:3mred");
    let red = Rgb { r: 255, g: 0, b: 0 };
    for (name, value, color, underline) in [
        ("COLORTERM", "truecolor", Color::Spec(red), Flags::UNDERCURL),
        ("TERM", "xterm-256color", Color::Indexed(196), Flags::UNDERLINE),
        ("TERM", "linux", Color::Named(NamedColor::BrightRed), Flags::UNDERLINE),
    ] {
        let mut command = sandbox.troupe(&[]);
        command.env(name, value);
        let screen = Host::start(command, sized(80, 24)).wait_text("red");
        assert_eq!((screen.cell_of("red").fg, screen.cell_of("red").flags), (color, underline));
    }
}

#[test]
fn an_echo_is_only_its_character_and_a_still_screen_sends_nothing() {
    let desk = Desk::new();
    desk.app.set_echo(true);
    desk.host.send("ab");
    desk.show("");
    desk.host.wait_text("ab");
    desk.host.send("c");
    desk.host.wait_text("abc");
    let before = desk.host.received().len();
    desk.app.show("\rabc\x1b[?25l\x1b[?25h");
    desk.sandbox.ok(&["ls"]);
    desk.host.send("d");
    desk.host.wait_text("abcd");
    assert_eq!(desk.host.received()[before..], *b"d");
}

#[test]
fn rows_that_scroll_beside_the_sidebar_are_not_sent_again() {
    let desk = Desk::on(sized(120, 24));
    let word = |letter: char| letter.to_string().repeat(40);
    desk.show(&('a'..='w').map(word).collect::<Vec<_>>().join("\r\n"));
    let sent = count(&desk.host, "mmmm");
    for (scroll, first) in [("\r\n", 'b'), ("\x1b[H\x1bM\x1bM", 'X')] {
        desk.app.write(format!("{scroll}{}", word('X')));
        let screen = desk.host.wait(|screen| screen.row(0).ends_with(&word(first)));
        assert!(screen.row(0).contains("home") && screen.row(1).contains("app"), "{screen:?}");
    }
    assert_eq!(count(&desk.host, "mmmm"), sent);
}
