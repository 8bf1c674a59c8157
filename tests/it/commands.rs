//! The block commands, as a script uses them with no client attached.

use std::collections::BTreeSet;

use troupe_dev::*;

#[test]
fn a_new_block_has_the_callers_folder_and_environment() {
    let mut sandbox = Sandbox::new();
    sandbox.ok(&["ls"]);
    sandbox.set_env("INHERITED", "from the caller");
    sandbox.write("sub/file", "");
    let report = r#"pwd; echo "$INHERITED, $ADDED, $TROUPE_BLOCK"; stty size; exec cat"#;
    let script = format!("cd sub && troupe new --env ADDED=a=b -- sh -c '{report}'");
    assert_eq!(sandbox.sh(&script).ok(), "b1\n");
    let screen = sandbox.wait_text("b1", "40 120");
    let folder = sandbox.home().join("sub");
    assert_eq!(
        screen.trim_end(),
        format!("{}\nfrom the caller, a=b, b1\n40 120", folder.display())
    );
}

#[test]
fn ls_and_show_describe_a_block() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.json(&["ls"]), json!([]));
    sandbox.write("sub/file", "");
    let app = sandbox.app(&["--name", "web", "--cwd", "sub", "--size", "80x24"]);
    app.show("\x1b]2;a title\x07");
    let info = sandbox.wait_block("web", |info| info["title"] == "a title");
    let expected = json!({"id": "b1", "name": "web", "cwd": sandbox.home().join("sub"),
        "status": "running", "health": "healthy", "exit_code": null, "signal": null,
        "restarts": 0, "cols": 80, "rows": 24});
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(info.get(field), Some(value), "{field}");
    }
    assert_eq!(info["argv"][0], dev_bin());
    assert!(is_alive(sandbox.pid_of("web")));
    assert_eq!(sandbox.json(&["ls"]), json!([info]));
    for plain in [sandbox.ok(&["ls"]), sandbox.ok(&["show", "b1"])] {
        assert!(["b1", "web", "running"].iter().all(|word| plain.contains(word)), "{plain}");
    }
}

#[test]
fn keys_are_encoded_as_the_program_asked() {
    let sandbox = Sandbox::new();
    let app = sandbox.app(&[]);
    sandbox.ok(&["keys", "b1", "Enter", "Esc", "Tab", "Up", "C-c", "S-Enter", "M-x", "F5"]);
    app.expect("\r\x1b\t\x1b[A\x03\r\x1bx\x1b[15~");
    app.show("\x1b[?1h");
    sandbox.ok(&["keys", "b1", "Up"]);
    app.expect("\x1bOA");
    app.show("\x1b[>1u");
    sandbox.ok(&["keys", "b1", "S-Enter", "C-c"]);
    app.expect("\x1b[13;2u\x1b[99;5u");
}

#[test]
fn a_paste_is_bracketed_only_on_request_and_cannot_end_itself() {
    let sandbox = Sandbox::new();
    let app = sandbox.app(&[]);
    sandbox.ok(&["send", "b1", "one\ntwo", "--paste", "--enter"]);
    app.expect("one\rtwo\r");
    app.show("\x1b[?2004h");
    sandbox.ok(&["send", "b1", "a\x1b[201~b", "--paste", "--enter"]);
    let pasted = app.read_until("\r");
    assert!(pasted.starts_with("\x1b[200~a") && pasted.ends_with("b\x1b[201~\r"), "{pasted:?}");
    assert_eq!(pasted.matches("\x1b[201~").count(), 1, "{pasted:?}");
}

#[test]
fn read_gives_the_screens_rows_or_whole_lines_of_history() {
    let sandbox = Sandbox::new();
    let app = sandbox.app(&["--size", "10x4"]);
    app.show("first   \r\n\r\n\x1b[31mred\x1b[m");
    assert_eq!(sandbox.ok(&["read", "b1"]), "first\n\nred\n\n");
    assert!(sandbox.ok(&["read", "b1", "--ansi"]).contains("31mred"));
    app.show("\r\n0123456789abc\r\nlast");
    assert_eq!(sandbox.ok(&["read", "b1"]), "red\n0123456789\nabc\nlast\n");
    assert_eq!(sandbox.ok(&["read", "b1", "--lines", "2"]), "0123456789abc\nlast\n");
    assert_eq!(sandbox.ok(&["read", "b1", "--all"]), "first\n\nred\n0123456789abc\nlast\n");
}

#[test]
fn search_covers_the_history_of_every_block_or_of_those_named() {
    let sandbox = Sandbox::new();
    let apps = [sandbox.app(&["--size", "10x2"]), sandbox.app(&[])];
    apps[0].show("a wrapped needle-1\r\nx\r\ny\r\nz");
    apps[1].show("hay\r\nneedle-2");
    let found = sandbox.ok(&["search", r"needle-\d"]);
    let lines: Vec<_> = found.lines().collect();
    assert_eq!(lines.len(), 2, "{found}");
    assert!(lines[0].starts_with("b1") && lines[0].ends_with("a wrapped needle-1"), "{found}");
    assert_eq!(sandbox.ok(&["search", "needle", "b2"]).trim_end(), lines[1]);
    assert_eq!(sandbox.run(&["search", "thread"]).stdout, "");
}

#[test]
fn wait_exit_returns_the_programs_code_and_the_output_stays() {
    let sandbox = Sandbox::new();
    let block = sandbox.new_block(&["--", "sh", "-c", "echo last words; exit 7"]);
    assert_eq!(sandbox.run(&["wait", &block, "--exit"]).code, 7);
    assert_eq!(sandbox.ok(&["read", &block]).trim_end(), "last words");
    let info = sandbox.json(&["show", &block]);
    assert_eq!((&info["status"], &info["exit_code"]), (&json!("exited"), &json!(7)));

    let block = sandbox.new_block(&["--", "sh", "-c", "kill -9 $$"]);
    assert_eq!(sandbox.run(&["wait", &block, "--exit"]).code, 137);
    assert_eq!(sandbox.json(&["show", &block])["signal"], 9);
}

#[test]
fn wait_text_sees_the_screen_now_and_lines_that_fly_past() {
    let sandbox = Sandbox::new();
    let app = sandbox.app(&[]);
    app.show("already here\r\n");
    sandbox.ok(&["wait", "b1", "--text", "^already h.re$"]);
    assert_eq!(sandbox.run(&["wait", "b1", "--text", "later", "--timeout", "0.05"]).code, 124);

    // The line is never on the screen between two writes, whenever the wait begins.
    let mut waiting = sandbox.spawn(&["wait", "b1", "--text", "later"]);
    wait_until("the wait ends", || {
        app.show(format!("later{}", "\r\n".repeat(100)));
        !waiting.is_running()
    });
    waiting.finish().ok();
}

#[test]
fn wait_needs_every_block_unless_any_will_do() {
    let sandbox = Sandbox::new();
    let apps = [sandbox.app(&[]), sandbox.app(&[])];
    sandbox.ok(&["wait", "b1", "b2", "--quiet", "20"]);
    apps[1].exit(0);
    sandbox.ok(&["wait", "b1", "b2", "--exit", "--any"]);
    sandbox.ok(&["wait", "b2", "--state", "stopped,exited"]);
    assert_eq!(sandbox.run(&["wait", "b1", "b2", "--exit", "--timeout", "0.05"]).code, 124);
    apps[0].exit(0);
    sandbox.ok(&["wait", "b1", "b2", "--exit"]);
}

#[test]
fn a_block_is_started_restarted_stopped_and_removed_and_its_id_is_not_reused() {
    let sandbox = Sandbox::new();
    let block = sandbox.new_block(&["--no-start", "--", "cat"]);
    assert_eq!(sandbox.json(&["show", &block])["pid"], Value::Null);
    sandbox.ok(&["start", &block]);
    let first = sandbox.pid_of(&block);
    sandbox.ok(&["restart", &block]);
    let second = sandbox.pid_of(&block);
    assert!(!is_alive(first) && is_alive(second));
    sandbox.ok(&["stop", &block]);
    assert!(!is_alive(second));
    assert_eq!(sandbox.json(&["show", &block])["status"], "stopped");
    sandbox.run(&["send", &block, "x"]).assert_error(1, &block);

    sandbox.ok(&["start", &block]);
    let third = sandbox.pid_of(&block);
    sandbox.ok(&["rm", &block]);
    assert!(!is_alive(third));
    assert_eq!(sandbox.json(&["ls"]), json!([]));
    sandbox.ok(&["server", "stop"]);
    assert_eq!(sandbox.new_block(&["--", "cat"]), "b2");
}

#[test]
fn resize_tells_the_program() {
    let sandbox = Sandbox::new();
    let app = sandbox.app(&[]);
    sandbox.ok(&["resize", "b1", "100x30"]);
    wait_until("the app is told", || app.resizes() == 1);
    assert_eq!(app.size(), (100, 30));
    assert_eq!(sandbox.ok(&["read", "b1"]).lines().count(), 30);
}

#[test]
fn a_shell_at_its_prompt_is_told_of_a_resize_even_if_the_size_came_back() {
    let sandbox = Sandbox::new();
    let app = sandbox.app(&[]);
    app.show("\x1b]133;A\x07$ ");
    let mut rpc = sandbox.rpc();
    for cols in [40, 120] {
        rpc.request("block.resize", json!({"block": "b1", "size": {"cols": cols, "rows": 40}}));
    }
    wait_until("the app is told", || app.resizes() > 0 && app.size() == (120, 40));
}

#[test]
fn a_name_is_unique_and_matched_exactly() {
    let sandbox = Sandbox::new();
    sandbox.new_block(&["--name", "web", "--", "cat"]);
    sandbox.new_block(&["--", "cat"]);
    sandbox.run(&["new", "--name", "web"]).assert_error(1, "web");
    sandbox.run(&["rename", "b2", "web"]).assert_error(1, "web");
    sandbox.run(&["rename", "b2", "b1"]).assert_error(1, "b1");
    sandbox.run(&["show", "we"]).assert_error(1, "we");
    sandbox.ok(&["rename", "web", "api"]);
    sandbox.ok(&["rename", "b2", "web"]);
    assert_eq!(sandbox.json(&["show", "api"])["id"], "b1");
    assert_eq!(sandbox.json(&["show", "web"])["id"], "b2");
}

#[test]
fn events_are_numbered_and_resume_where_they_left_off() {
    let sandbox = Sandbox::new();
    let live = sandbox.spawn(&["events", "--since", "0"]);
    sandbox.new_block(&["--", "cat"]);
    let created = live.wait_json(|event| event["type"] == "block.created")["seq"].as_u64().unwrap();
    sandbox.ok(&["rm", "b1"]);
    let removed = live.wait_json(|event| event["type"] == "block.removed");
    assert_eq!(removed["block"], "b1");

    let resumed = sandbox.spawn(&["events", "--since", &created.to_string()]);
    resumed.wait_json(|event| *event == removed);
    let printed = resumed.stdout();
    let numbers = printed.lines().map(|line| line.parse::<Value>().unwrap()["seq"].clone());
    for (number, expected) in numbers.zip(created + 1..) {
        assert_eq!(number, expected, "{printed}");
    }
}

#[test]
fn server_commands_start_no_server_and_stop_ends_everything() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run(&["server", "status"]).code, 1);
    sandbox.ok(&["server", "stop"]);
    assert!(sandbox.processes().is_empty());

    sandbox.new_block(&[]);
    let status = sandbox.json(&["server", "status"]);
    assert_eq!(status["socket"], json!(sandbox.socket()));
    assert_eq!(status["version"], env!("CARGO_PKG_VERSION"));
    sandbox.ok(&["server", "stop"]);
    wait_until("no process is left", || sandbox.processes().is_empty());
}

#[test]
fn twenty_commands_racing_to_start_the_server_start_one() {
    let sandbox = Sandbox::new();
    let racers: Vec<_> = (0..20).map(|_| sandbox.spawn(&["new", "--", "cat"])).collect();
    let ids: BTreeSet<_> = racers.into_iter().map(|racer| racer.finish().ok()).collect();
    assert_eq!(ids.len(), 20);
    assert_eq!(sandbox.pids().len(), 20);
    wait_until("one keeper, one server and 20 programs are left", || {
        sandbox.processes().len() == 22
    });
}

#[test]
fn a_reader_that_closes_the_pipe_gets_no_complaint() {
    let sandbox = Sandbox::new();
    let app = sandbox.app(&[]);
    app.show("a line that is long enough to fill a pipe\r\n".repeat(5000));
    for command in ["read b1 --all", "search line"] {
        let output = sandbox.sh(&format!("troupe {command} | head -n 1"));
        assert_eq!((output.stdout.lines().count(), output.stderr.as_str()), (1, ""));
    }
}
