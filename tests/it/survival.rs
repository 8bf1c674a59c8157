//! Programs, screens and requests across a killed client, actor, server or keeper.

use troupe_dev::soak::Kills;
use troupe_dev::{App, Host, Running, Sandbox, Signal, Value, is_alive, json, signal, wait_until};

/// History, colours, a title, a scroll region, the alternate screen and input modes.
fn app_with_state(sandbox: &Sandbox) -> App {
    let app = sandbox.app(&["--name", "rich", "--size", "60x10"]);
    app.show(
        (1..=500).map(|n| format!("\x1b[3{}mline {n} 語\x1b[m\r\n", n % 8)).collect::<String>(),
    );
    sandbox.ok(&["resize", "rich", "50x12"]);
    app.show(
        "\x1b]2;the title\x07\x1b[?1049h\x1b[?2004h\x1b[?1h\x1b[2;9r\x1b[5;7H\x1b[1mfull screen",
    );
    app
}

fn looks(sandbox: &Sandbox, block: &str) -> (Value, String) {
    (sandbox.json(&["show", block]), sandbox.ok(&["read", block, "--all", "--ansi"]))
}

/// Everything about a block is the same after `mishap`, even an escape sequence that it cut in two.
fn assert_survives(mishap: impl Fn(&Sandbox)) {
    let sandbox = Sandbox::new();
    let app = app_with_state(&sandbox);
    let before = looks(&sandbox, "rich");
    app.write("\x1b[6");
    mishap(&sandbox);
    assert_eq!(looks(&sandbox, "rich"), before);

    app.write("n");
    app.expect("\x1b[5;18R");
    sandbox.ok(&["keys", "rich", "Up"]);
    sandbox.ok(&["send", "rich", "--paste", "text"]);
    app.expect("\x1bOA\x1b[200~text\x1b[201~");
    app.show("\x1b[?1049l");
    let history: String = (1..=500).map(|n| format!("line {n} 語\n")).collect();
    assert_eq!(sandbox.ok(&["read", "rich", "--all"]).trim_end(), history.trim_end());
}

#[test]
fn a_block_is_exactly_as_it_was_after_kill_9_of_the_server() {
    assert_survives(Sandbox::kill_server);
}

#[test]
fn a_block_is_exactly_as_it_was_when_it_comes_from_a_checkpoint() {
    assert_survives(|sandbox| {
        sandbox.wait_checkpoint("b1");
        sandbox.kill_server();
    });
}

#[test]
fn a_block_is_exactly_as_it_was_after_server_restart() {
    assert_survives(|sandbox| {
        let old = sandbox.server_pid();
        sandbox.ok(&["server", "restart"]);
        assert_ne!(sandbox.server_pid(), old);
    });
}

#[test]
fn a_block_is_exactly_as_it_was_after_a_panic_in_any_actor() {
    assert_survives(Sandbox::crash_every_actor);
}

#[test]
fn a_block_is_exactly_as_it_was_after_the_keeper_and_then_the_server_are_killed() {
    assert_survives(|sandbox| {
        sandbox.kill_keeper();
        sandbox.kill_server();
    });
}

#[test]
fn a_block_is_exactly_as_it_was_after_its_client_detaches_is_killed_or_is_hung_up_on() {
    let partings: [fn(&mut Host); 3] =
        [|host| host.send("\x02d"), |host| host.signal(Signal::KILL), Host::hang_up];
    let sandbox = Sandbox::new();
    let _app = app_with_state(&sandbox);
    for part in partings {
        let mut host = sandbox.host(&["attach", "rich"]);
        host.wait_text("full screen");
        let before = looks(&sandbox, "rich");
        part(&mut host);
        host.wait_exit();
        assert_eq!(looks(&sandbox, "rich"), before);
    }
}

#[test]
fn an_attached_user_keeps_the_layout_and_a_half_typed_line_through_every_mishap() {
    let sandbox = Sandbox::new();
    let host = sandbox.host(&[]);
    host.wait_text("$");
    host.send("\x02%");
    host.wait(|screen| screen.text().matches('$').count() == 2);
    let mishaps: [fn(&Sandbox); 4] = [
        Sandbox::kill_server,
        |sandbox| drop(sandbox.ok(&["server", "restart"])),
        Sandbox::crash_every_actor,
        Sandbox::kill_keeper,
    ];
    let mut typed = String::from("echo ");
    host.send(&typed);
    let place = host.wait_text("$ echo").find("echo");
    for (mishap, letter) in mishaps.into_iter().zip(["a", "b", "c", "d"]) {
        mishap(&sandbox);
        host.send(letter);
        typed += letter;
        // A notice of the mishap may come after the letter, and covers the line until the next key.
        wait_until("the line is in its place", || {
            host.send("\x05");
            host.screen().find(&typed) == place
        });
    }
    assert_eq!(sandbox.ok(&["read", "b2"]).trim_end(), "$ echo abcd");
}

#[test]
fn a_shells_silent_job_is_still_named_by_the_next_server() {
    let sandbox = Sandbox::new();
    let block = sandbox.new_block(&[]);
    sandbox.ok(&["run", &block, "true"]);
    sandbox.ok(&[
        "send",
        &block,
        "true | sh -c 'cat; echo asking; read answer </dev/tty'",
        "--enter",
    ]);
    sandbox.wait_block(&block, |info| info["job"] == "sh");
    sandbox.kill_server();
    sandbox.wait_block(&block, |info| info["job"] == "sh");
}

#[test]
fn a_job_that_ends_while_there_is_no_server_keeps_its_output_and_code() {
    let sandbox = Sandbox::new();
    let (stays, ends) = (sandbox.app(&[]), sandbox.app(&[]));
    let (server, pid) = (sandbox.server_pid(), sandbox.pid_of(&ends.block));
    signal(server, Signal::STOP);
    stays.write("meanwhile");
    ends.write("last words");
    ends.exit(7);
    wait_until("the job has ended", || !is_alive(pid));
    signal(server, Signal::KILL);

    assert_eq!(sandbox.run(&["wait", &ends.block, "--exit"]).code, 7);
    assert_eq!(sandbox.ok(&["read", &ends.block]).trim_end(), "last words");
    sandbox.wait_text(&stays.block, "meanwhile");
    assert_eq!(sandbox.json(&["server", "status"])["recovered"], json!({"adopted": ["b1", "b2"]}));
}

#[test]
fn after_the_keeper_is_killed_only_the_exit_codes_of_its_programs_are_unknown() {
    let sandbox = Sandbox::new();
    let app = sandbox.app(&[]);
    sandbox.kill_keeper();
    app.write("last words");
    app.exit(7);
    let info = sandbox.wait_block(&app.block, |info| info["status"] == "exited");
    assert_eq!(info["exit_code"], Value::Null);
    assert!(info["reason"].as_str().unwrap().contains("keeper"));
    assert_eq!(sandbox.ok(&["read", &app.block]).trim_end(), "last words");

    let later = sandbox.new_block(&["--", "sh", "-c", "exit 8"]);
    assert_eq!(sandbox.run(&["wait", &later, "--exit"]).code, 8);
    sandbox.ok(&["server", "stop"]);
    wait_until("nothing is left", || sandbox.processes().is_empty());
}

#[test]
fn programs_get_their_callers_umask_and_the_users_file_limit_under_any_keeper() {
    let sandbox = Sandbox::new();
    sandbox.sh("umask 027; ulimit -Sn 300; troupe ls").ok();
    for _ in 0..2 {
        let new = sandbox.sh("umask 007; troupe new -- sh -c 'echo $(umask) $(ulimit -n)'");
        let umask = if cfg!(target_os = "linux") { "0007" } else { "0027" };
        sandbox.wait_text(new.stdout.trim(), &format!("{umask} 300"));
        sandbox.kill_keeper();
    }
}

#[test]
fn wait_run_and_events_carry_on_across_restarts() {
    let sandbox = Sandbox::new();
    let (app, shell) = (sandbox.app(&[]), sandbox.new_block(&[]));
    let events = sandbox.spawn(&["events", "--since", "0"]);
    let text = sandbox.spawn(&["wait", &app.block, "--text", "needle"]);
    let exit = sandbox.spawn(&["wait", &app.block, "--exit"]);
    let run = sandbox.spawn(&[
        "run",
        &shell,
        "echo once | tee -a ran; read answer; echo $answer; (exit 3)",
    ]);
    sandbox.wait_text(&shell, "\nonce\n");
    sandbox.kill_server();
    sandbox.ok(&["server", "restart"]);

    app.write("needle");
    app.exit(9);
    sandbox.ok(&["send", &shell, "yes", "--enter"]);
    text.finish().ok();
    assert_eq!(exit.finish().code, 9);
    let run = run.finish();
    assert_eq!((run.code, &*run.stdout), (3, "once\nyes\nyes\n"), "{run:?}");
    assert_eq!(sandbox.sh("cat ran").ok(), "once\n");
    events.wait_json(|event| event["exit_code"] == 9);
    for (line, seq) in events.stdout().lines().zip(1..) {
        assert_eq!(line.parse::<Value>().unwrap()["seq"], seq);
    }
}

#[test]
fn a_request_sent_again_to_the_next_server_is_not_carried_out_twice() {
    let sandbox = Sandbox::new();
    let app = sandbox.app(&[]);
    let service = sandbox.new_block(&["--", "sleep", "600"]);
    let requests = [
        ("block.new", json!({"argv": ["sleep", "600"], "name": "only"})),
        ("block.send", json!({"block": app.block, "text": "once"})),
        ("block.restart", json!({"block": service})),
    ];
    let send_all = |waited: Value| {
        let mut rpc = sandbox.rpc();
        for ((method, params), key) in requests.iter().zip(1..) {
            let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params, "key": key, "waited": waited});
            rpc.send_raw(format!("{request}\n")).unwrap();
            assert_eq!(rpc.receive().unwrap()["error"], Value::Null);
        }
        sandbox.pids()
    };
    let first = send_all(Value::Null);
    sandbox.kill_server();
    assert_eq!(send_all(json!(0.1)), first);
    assert_eq!(send_all(Value::Null), first);
    sandbox.ok(&["send", &app.block, "."]);
    app.expect("once.");
}

#[test]
fn input_that_a_crash_cut_short_is_reported_and_not_repeated() {
    let sandbox = Sandbox::new();
    let block = sandbox.new_block(&[
        "--",
        "sh",
        "-c",
        "stty raw -echo; echo ready; head -c 1 >/dev/null; echo begun; sleep 600",
    ]);
    sandbox.wait_text(&block, "ready");
    let send = Running::start(&mut sandbox.troupe(&["send", &block, "-"]), vec![b'x'; 1 << 20]);
    sandbox.wait_text(&block, "begun");
    sandbox.kill_server();
    send.finish().assert_error(1, "outcome unknown");
}

#[test]
fn a_stop_that_a_crash_cut_short_is_finished() {
    let sandbox = Sandbox::new();
    sandbox.config("[restart]\nstop_grace = 600");
    let script = "trap 'echo asked' HUP TERM; echo ready; until [ -e go ]; do sleep 0.02; done";
    let block = sandbox.new_block(&["--restart", "always", "--", "sh", "-c", script]);
    sandbox.wait_text(&block, "ready");
    let stop = sandbox.spawn(&["stop", &block]);
    sandbox.wait_text(&block, "asked");
    drop(stop);
    sandbox.kill_server();
    sandbox.write("go", "");
    assert_eq!(sandbox.wait_block(&block, |info| info["status"] == "stopped")["restarts"], 0);
}

#[test]
fn a_short_soak_loses_nothing() {
    let tally = Kills { kills: 25, printers: 3, seed: 1 }.run();
    assert!(tally.queries_unanswered.into_inner() <= 25 && tally.queries.into_inner() > 25);
}
