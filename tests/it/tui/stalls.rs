//! Floods, stuck hosts and a server that dies, with a user at the keyboard.

use super::*;

/// A checkpoint that is being written takes memory for a moment.
#[track_caller]
fn wait_below(kb: impl Fn() -> u64, limit: u64) {
    eventually(|| match kb() {
        used if used < limit => Ok(()),
        used => Err(format!("memory grew to {used} KB, past {limit} KB")),
    });
}

#[test]
fn a_stuck_host_holds_up_nobody_and_catches_up() {
    let desk = Desk::new();
    let other = desk.sandbox.app(&[]);
    let second = attach(&desk.sandbox, &[&other.block], sized(80, 24));
    desk.host.set_reading(false);
    let memory = || private_kb(desk.sandbox.server_pid()) + private_kb(desk.host.pid());
    let mut levels = Vec::new();
    for round in 0..4 {
        let lines: String = (0..997)
            .map(|n| format!("\x1b[3{}m{}\r\n", n % 8, format!("{:x}", n + round).repeat(25)))
            .collect();
        desk.app.write_repeated(lines, 60);
        second.send("b");
        other.expect("b");
        levels.push(memory());
    }
    wait_below(memory, levels[0] + 8_000);
    desk.host.send("\x03");
    desk.app.expect("\x03");
    desk.app.show("the end");
    desk.host.set_reading(true);
    desk.host.wait_text("the end");
    assert!(desk.host.received().len() < 1 << 20, "it was sent frames that it had missed");
}

#[test]
fn typing_zooming_and_interrupting_work_beside_floods() {
    let desk = Desk::new();
    let flood = ["--", "sh", "-c", "while :; do seq 2000; sleep 0.1; done"];
    (0..3).for_each(|_| drop(desk.sandbox.new_block(&flood)));
    let visible = desk.sandbox.new_block(&["--split", "right", "--target", "app", "--", "yes"]);
    desk.app.set_echo(true);
    desk.host.wait_text("│y");
    desk.host.send("typed");
    desk.host.wait_text("typed");
    press(&desk.host, "z");
    wait_status(&desk.host, "ZOOM");
    press(&desk.host, "o\x03");
    desk.sandbox.wait_block(&visible, |info| info["signal"] == 2);
}

#[test]
fn clients_that_come_and_go_leave_nothing_in_the_server() {
    let sandbox = Sandbox::new();
    let app = sandbox.app(&[]);
    app.show(numbered(500));
    let (server, mut levels) = (sandbox.server_pid(), Vec::new());
    for _ in 0..2 {
        for _ in 0..20 {
            let host = attach(&sandbox, &[], sized(80, 24));
            press(&host, "[");
            wait_status(&host, "COPY");
        }
        levels.push(private_kb(server));
    }
    wait_below(|| private_kb(server), levels[0] + 1_500);
}

#[test]
fn a_client_carries_on_across_a_crash_and_a_restart_with_each_key_arriving_once() {
    let desk = Desk::new();
    let _other = desk.split();
    let before = desk.show("on screen");
    for key in ["a", "b"] {
        // Stopped first, so that the key is certainly unread when it dies.
        let server = desk.sandbox.server_pid();
        signal(server, Signal::STOP);
        desk.host.send(key);
        press(&desk.host, "o\x02o.\x02");
        wait_status(&desk.host, "detach");
        signal(server, Signal::KILL);
        desk.host.send("\x02");
        desk.app.expect(format!("{key}.\x02"));
    }
    desk.sandbox.ok(&["server", "restart"]);
    desk.host.send("c");
    desk.app.expect("c");
    desk.host.wait(|screen| *screen == before);
    assert_eq!(String::from_utf8_lossy(&desk.host.received()).matches("on screen").count(), 1);
}

#[test]
fn keys_are_never_typed_again_into_the_shell_that_follows_a_power_cut() {
    let sandbox = Sandbox::new();
    let host = attach(&sandbox, &[], sized(80, 24));
    host.send("echo once >> runs; wc -l runs\r");
    host.wait_text("1 runs");
    host.signal(Signal::STOP);
    let pids = [sandbox.keeper_pid(), sandbox.server_pid(), sandbox.pid_of("b1")];
    for stage in [Signal::STOP, Signal::KILL] {
        pids.iter().for_each(|pid| signal(*pid, stage));
    }
    sandbox.ok(&["start", "b1"]);
    host.signal(Signal::CONT);
    host.send("echo \"now $(wc -l < runs) line\"\r");
    host.wait_text("now 1 line");
}

#[test]
fn a_client_carries_on_when_an_actor_crashes() {
    let desk = Desk::new();
    desk.show("one ");
    for actor in ["layout", "b1"] {
        desk.sandbox.rpc().call("server.crash", json!({ "actor": actor }));
        desk.show(&format!("after-{actor} "));
    }
    press(&desk.host, "%");
    wait_equal(|| tabs(&desk.sandbox), ["b1 | b2"]);
}

#[test]
fn bells_push_out_no_clipboard_write_on_its_way_to_a_slow_host() {
    let desk = Desk::new();
    desk.host.set_reading(false);
    // The first fills all that the server sends ahead.
    for base64 in ["YWJj".repeat(350_000), "aGVsbG8=".into()] {
        desk.app.show(format!("\x1b]52;c;{base64}\x07"));
        (0..30).for_each(|_| desk.app.show("\x07"));
    }
    desk.host.set_reading(true);
    wait_until("the second is copied", || desk.host.clipboard().as_deref() == Some("hello"));
}
