//! Keys, pastes and the host terminal's own state.

use std::thread::sleep;
use std::time::{Duration, Instant};

use super::*;

fn kitty() -> HostOptions {
    HostOptions { kitty: true, ..sized(80, 24) }
}

#[test]
fn shift_enter_reaches_each_program_as_it_asked() {
    let Desk { host, app, sandbox: _sandbox } = Desk::on(kitty());
    for (asks, gets) in
        [("", "\r"), ("\x1b[>1u", "\x1b[13;2u"), ("\x1b[<u\x1b[>4;2m", "\x1b[27;2;13~")]
    {
        app.show(asks);
        for sent in ["\x1b[13;2u", "\x1b[27;2;13~"] {
            host.send(sent);
            app.expect(gets);
        }
    }
}

#[test]
fn esc_and_a_key_in_one_read_stay_as_they_came_unless_the_program_has_kitty_keys() {
    let desk = Desk::new();
    for (asks, gets) in [("\x1b[>4;2m", "\x1bw"), ("\x1b[>1u", "\x1b[119;3u")] {
        desk.app.show(asks);
        desk.host.send("\x1bw");
        desk.app.expect(gets);
    }
}

#[test]
fn a_program_that_wants_key_releases_gets_them_except_for_ours() {
    let desk = Desk::on(kitty());
    desk.app.show("\x1b[>11u");
    desk.host.wait(|screen| {
        screen.modes.contains(TermMode::REPORT_EVENT_TYPES | TermMode::REPORT_ALL_KEYS_AS_ESC)
    });
    desk.host.send("\x1b[98;5u\x1b[98;5:3u\x1b[114;1;114u\x1b[114;1:3u\x1b[97;1;97u\x1b[97;1:3u");
    desk.app.expect("\x1b[97u\x1b[97;1:3u");
}

#[test]
fn every_control_key_reaches_the_program_and_the_prefix_does_when_doubled() {
    let desk = Desk::new();
    let keys: Vec<u8> =
        (0..32).filter(|key| ![2, 27].contains(key)).chain(*b"\x7f\x1b[Z\x1bx\x1b[1;5A").collect();
    desk.host.send(&keys);
    desk.app.expect(&keys);
    press(&desk.host, "\x02.");
    desk.app.expect("\x02.");
}

#[test]
fn the_host_is_as_before_however_the_client_ends() {
    type End = fn(&Sandbox, &Host);
    let ends: [End; 4] = [
        |_, host| press(host, "d"),
        |_, host| host.signal(Signal::TERM),
        |_, host| host.signal(Signal::HUP),
        |sandbox, _| drop(sandbox.ok(&["server", "stop"])),
    ];
    let sandbox = Sandbox::new();
    let mut plain = Host::start(sandbox.command("true"), kitty());
    plain.wait_exit();
    let app = sandbox.app(&[]);
    app.show("\x1b[>15u\x1b[?1003h\x1b[?1006h\x1b[?2004h\x1b[?1004h\x1b[5 q\x1b[?25l\x1b[31m\x1b]2;inner\x07x");
    for end in ends {
        let mut host = attach(&sandbox, &[], kitty());
        host.wait(|screen| {
            screen.cursor_shape == CursorShape::Beam
                && screen.modes.contains(TermMode::MOUSE_MOTION)
        });
        assert!(!host.termios_is_as_before());
        end(&sandbox, &host);
        assert_eq!(host.wait_exit(), 0);
        let (after, before) = (host.screen(), plain.screen());
        assert_eq!((after.modes, after.cursor_shape), (before.modes, before.cursor_shape));
        assert_eq!((after.cursor, host.title()), ((1, 0), String::new()));
        assert_eq!(after.cells[0][0].fg, before.cells[0][0].fg);
        assert!(host.termios_is_as_before());
    }
}

#[test]
fn a_suspended_client_gives_the_host_back_and_takes_it_again() {
    let sandbox = Sandbox::new();
    let app = sandbox.app(&[]);
    app.show("before");
    let mut shell = sandbox.command("sh");
    shell.args(["-mc", "troupe; read line; fg"]);
    let host = Host::start(shell, sized(80, 24));
    host.wait_text("before");
    press(&host, "\x1a");
    host.wait(|screen| !screen.modes.contains(TermMode::ALT_SCREEN));
    wait_until("the line settings are back", || host.termios_is_as_before());
    host.send("\r");
    host.wait_text("before");
    host.send("x");
    app.expect("x");
}

#[test]
fn a_client_that_no_shell_could_continue_is_not_suspended() {
    let desk = Desk::new();
    press(&desk.host, "\x1a");
    wait_status(&desk.host, "no shell to go back to");
    desk.host.send("x");
    desk.app.expect("x");
}

#[test]
fn esc_arrives_alone_and_before_a_mouse_report() {
    let desk = Desk::new();
    desk.host.send("\x1b");
    desk.app.expect("\x1b");
    desk.host.send("\x1b\x1b[<35;10;20M.");
    desk.app.expect("\x1b.");
}

#[test]
fn a_mouse_report_split_anywhere_is_one_wheel_event() {
    let desk = Desk::on(kitty());
    desk.show("\x1b[?1000h\x1b[?1006hon");
    let report = "\x1b[<64;71;12M";
    for at in 1..report.len() {
        let read = eventually(|| {
            let began = Instant::now();
            desk.host.send(&report[..at]);
            // The gap is the input under test.
            sleep(Duration::from_millis(if at == 1 || at == 4 { 100 } else { 5 }));
            desk.host.send(format!("{}.", &report[at..]));
            let (gap, read) = (began.elapsed(), desk.app.read_until("."));
            // After a second, the client is right to give up on the rest.
            (gap.as_millis() < 900).then_some(read).ok_or(format!("the gap was {gap:?}"))
        });
        assert_eq!(read, format!("{report}."));
    }
}

#[test]
fn input_modes_hold_for_a_client_that_attaches_long_after() {
    let sandbox = Sandbox::new();
    let app = sandbox.app(&[]);
    app.write("\x1b[?2004h\x1b[?1000h\x1b[?1006h\x1b[>1u");
    app.write_repeated(format!("{}\r\n", "x".repeat(98)), 100_000);
    app.show("end");
    let host = attach(&sandbox, &[], sized(120, 30));
    let (row, col) = host.wait_text("end").find("end").unwrap();
    host.send(format!("\x1b[200~one\ntwo\x1b[201~{}", mouse(64, (row, col + 4), 'M')));
    app.expect(format!("\x1b[200~one\ntwo\x1b[201~\x1b[<64;5;{}M", row + 1));
}

#[test]
fn a_large_paste_arrives_whole_and_holds_nothing_up() {
    let desk = Desk::new();
    let other = desk.split();
    desk.app.show("\x1b[?2004h");
    desk.app.set_reading(false);
    let paste = format!("\x1b[200~{}\x1b[201~", "é中\x02d paste\n".repeat(75_000));
    desk.host.send(&paste);
    press(&desk.host, "oalive");
    other.expect("alive");
    desk.app.set_echo(true);
    desk.app.set_reading(true);
    desk.app.expect(&paste);
    press(&desk.host, "o.");
    desk.app.expect(".");
}

#[test]
fn programs_hear_of_focus_from_the_host_and_from_switching() {
    let desk = Desk::new();
    let _other = desk.split();
    desk.app.show("\x1b[?1004h");
    for (keys, report) in
        [("\x1b[O", "\x1b[O"), ("\x1b[I", "\x1b[I"), ("\x02o", "\x1b[O"), ("\x02o", "\x1b[I")]
    {
        desk.host.send(keys);
        desk.app.expect(report);
    }
}

#[test]
fn attaching_needs_a_terminal_and_a_known_block() {
    let sandbox = Sandbox::new();
    sandbox.run(&["attach"]).assert_error(1, "needs a terminal");
    let mut host = sandbox.host(&["attach", "b9"]);
    assert_eq!(host.wait_exit(), 1);
    assert!(host.screen().contains("no block \"b9\""));
}

#[test]
fn control_bracket_is_still_esc_on_a_host_that_tells_them_apart() {
    let desk = Desk::on(kitty());
    for (keys, escapes) in [("f", 1), ("[", 1), ("/x", 2)] {
        press(&desk.host, &format!("{keys}{}.", "\x1b[91;5u".repeat(escapes)));
        desk.app.expect(".");
    }
}
