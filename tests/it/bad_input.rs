//! A bad request gets a clear error, and fails alone.

use troupe_dev::*;

/// A server with one block, to see that neither is harmed.
struct Bystander {
    app: App,
    server: u32,
    sandbox: Sandbox,
}

impl Bystander {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        Self { app: sandbox.app(&[]), server: sandbox.server_pid(), sandbox }
    }

    #[track_caller]
    fn assert_unharmed(&self) {
        self.sandbox.ok(&["send", &self.app.block, "still here"]);
        self.app.expect("still here");
        assert_eq!(self.app.size(), (120, 40));
        assert_eq!(self.sandbox.server_pid(), self.server);
        assert_eq!(self.sandbox.pids().len(), 1, "a refused block was kept");
    }
}

#[test]
fn every_command_fails_on_an_unknown_block() {
    let test = Bystander::new();
    let commands = [
        "show B",
        "send B text",
        "keys B Enter",
        "read B",
        "search x B",
        "start B",
        "stop B",
        "restart B",
        "rm B",
        "resize B 80x24",
        "rename B name",
        "clear B",
        "wait B --text x",
        "wait b1 B --quiet 1",
    ];
    for unknown in ["b99", "nobody"] {
        let run = |command: &str| {
            test.sandbox.run(&command.replace('B', unknown).split(' ').collect::<Vec<_>>())
        };
        commands.iter().for_each(|command| run(command).assert_error(1, unknown));
        run("run B true").assert_error(125, unknown);
        run("wait B --exit").assert_error(125, unknown);
    }
    test.assert_unharmed();
}

#[test]
fn a_program_or_folder_that_cannot_be_used_is_named() {
    let test = Bystander::new();
    let file = test.sandbox.write("plain-file", "not a program");
    let run = |args: &[&str]| test.sandbox.run(args);
    run(&["new", "--", "no-such-program"]).assert_error(1, "no-such-program");
    run(&["new", "--", &file]).assert_error(1, "plain-file");
    run(&["new", "--cwd", "no-such-folder"]).assert_error(1, "no-such-folder");
    run(&["new", "--cwd", &file]).assert_error(1, "plain-file");
    test.assert_unharmed();
}

#[test]
fn an_unusable_size_is_refused_with_the_limits() {
    let test = Bystander::new();
    let mut rpc = test.sandbox.rpc();
    for side in [0, 60_000] {
        let size = format!("{side}x{side}");
        test.sandbox.run(&["new", "--size", &size]).assert_error(2, "2000x1000");
        test.sandbox.run(&["resize", "b1", &size]).assert_error(2, "2000x1000");
        let size = json!({"cols": side, "rows": side});
        let calls = [
            ("block.new", json!({"size": size})),
            ("block.resize", json!({"block": "b1", "size": size})),
        ];
        for (method, params) in calls {
            let error = rpc.try_call(method, params).unwrap_err();
            assert!(error["message"].as_str().unwrap().contains("2000x1000"), "{error}");
        }
    }
    test.assert_unharmed();
}

#[test]
fn a_bad_argument_is_named_and_nothing_is_half_done() {
    let test = Bystander::new();
    let cases: [(&[&str], &str); 7] = [
        (&["keys", "b1", "Enter", "NoSuchKey"], "NoSuchKey"),
        (&["search", "(unclosed"], "unclosed"),
        (&["wait", "b1", "--text", "(unclosed"], "unclosed"),
        (&["wait", "b1", "--state", "sleepy"], "sleepy"),
        (&["wait", "b1", "--exit", "--timeout", "soon"], "soon"),
        (&["new", "--env", "=value"], "variable"),
        (&["new", "--name", "two\nlines"], "name"),
    ];
    for (args, cause) in cases {
        let output = test.sandbox.run(args);
        assert!([1, 2].contains(&output.code), "{output:?}");
        output.assert_error(output.code, cause);
    }
    test.assert_unharmed();
}

#[test]
fn a_malformed_request_gets_its_error_and_the_connection_goes_on() {
    let test = Bystander::new();
    let mut rpc = test.sandbox.rpc();
    let call = |rest: &str| format!(r#"{{"jsonrpc":"2.0","id":1,{rest}}}"#).into_bytes();
    let nested = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    let cases = [
        (b"not json".to_vec(), -32700),
        (b"{\"jsonrpc\":\"2.0\",\"id\":1,".to_vec(), -32700),
        (b"\xff\xfe\x00".to_vec(), -32700),
        (b"42".to_vec(), -32600),
        (b"[]".to_vec(), -32600),
        (call(r#""method":7"#), -32600),
        (call(r#""method":"block.fly""#), -32601),
        (call(r#""method":"block.show""#), -32602),
        (call(r#""method":"block.show","params":{"block":7}"#), -32602),
        (call(r#""method":"block.new","params":{"misspelt":true}"#), -32602),
        (call(&format!(r#""method":"block.show","params":{nested}"#)), -32602),
    ];
    for (line, code) in cases {
        rpc.send_raw([&line[..], b"\n"].concat()).unwrap();
        let reply = rpc.receive().unwrap();
        assert_eq!(reply["error"]["code"], code, "{:.80}: {reply}", String::from_utf8_lossy(&line));
    }
    let error = rpc.try_call("block.new", json!({"argv": ["echo", "a\0b"]})).unwrap_err();
    assert!(error["message"].is_string());
    assert_eq!(rpc.call("block.list", Value::Null)[0]["id"], "b1");
    test.assert_unharmed();
}

#[test]
fn an_oversized_request_is_refused_without_being_kept() {
    let test = Bystander::new();
    let mut rpc = test.sandbox.rpc();
    rpc.send_raw(
        r#"{"jsonrpc":"2.0","id":0,"method":"block.send","params":{"block":"b1","text":""#,
    )
    .unwrap();
    let megabyte = vec![b'x'; 1 << 20];
    (0..150).for_each(|_| rpc.send_raw(&megabyte).unwrap());
    assert!(private_kb(test.server) < 100_000);
    rpc.send_raw("\"}}\n").unwrap();
    assert_eq!(rpc.receive().unwrap()["error"]["data"]["kind"], "too_large");
    assert_eq!(rpc.call("block.list", Value::Null)[0]["id"], "b1");
    test.assert_unharmed();
}

#[test]
fn a_wait_for_quiet_fails_if_its_block_is_removed() {
    let sandbox = Sandbox::new();
    let block = sandbox.new_block(&[]);
    let mut rpc = sandbox.rpc();
    let wait = rpc.request("block.wait", json!({"blocks": [block], "until": {"quiet": 600}}));
    rpc.request("block.remove", json!({"block": block}));
    let answer = std::iter::from_fn(|| rpc.receive()).find(|answer| answer["id"] == wait).unwrap();
    assert_eq!(answer["error"]["data"]["kind"], "not_found");
}

#[test]
fn a_socket_of_another_users_is_sent_nothing() {
    let sandbox = Sandbox::new();
    // Only root can give a file away, and for anybody else the root folder is another user's.
    let plant = r#"mkdir -p "$TROUPE_HOME/state"; : > theirs
        if chown 65534 theirs; then to=$PWD/theirs; else to=/; fi
        ln -s "$to" "$TROUPE_HOME/state/socket""#;
    sandbox.sh(plant);
    sandbox.run(&["ls"]).assert_error(1, "the user who owns it");
}
