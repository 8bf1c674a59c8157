//! Replacing the binary under running programs.

use troupe_dev::{Sandbox, Value, json, troupe_bin};

/// Puts a fresh copy of the binary first on `PATH`, as a package manager does.
fn install(sandbox: &Sandbox) {
    sandbox.sh(&format!("cp {} ../bin/new && mv ../bin/new ../bin/troupe", troupe_bin())).ok();
}

#[test]
fn a_hundred_blocks_keep_their_pids_titles_and_every_line() {
    let sandbox = Sandbox::new();
    install(&sandbox);
    sandbox.sh("troupe ls").ok();
    let mut rpc = sandbox.rpc();
    let script = r"printf '\033]2;job %s\007' $0; seq 1500; exec sleep 600";
    let blocks: Vec<Value> = (0..100)
        .map(|n| {
            rpc.call("block.new", json!({"argv": ["sh", "-c", script, n.to_string()]}))["id"].take()
        })
        .collect();
    rpc.call("block.wait", json!({"blocks": blocks, "until": {"text": "^1500$"}}));
    let count = "n=0; until [ -e enough ]; do n=$((n+1)); echo $n; sleep 0.01; done; echo end; exec sleep 600";
    let counter = sandbox.new_block(&["--", "sh", "-c", count]);
    let everything = || {
        let mut rpc = sandbox.rpc();
        let read = |block| rpc.call("block.read", json!({"block": block, "all": true}));
        (sandbox.json(&["ls"]), blocks.iter().map(read).collect::<Vec<_>>())
    };
    let before = everything();

    install(&sandbox);
    sandbox.sh("troupe server restart").ok();
    let running = std::fs::read_link(format!("/proc/{}/exe", sandbox.server_pid())).unwrap();
    assert_eq!(running, sandbox.root().join("bin/troupe"));
    assert!(everything() == before);
    sandbox.write("enough", "");
    sandbox.wait_text(&counter, "end");
    let counted = sandbox.ok(&["read", &counter, "--all"]);
    for (line, n) in counted.lines().take_while(|line| *line != "end").zip(1..) {
        assert_eq!(line, n.to_string());
    }
}

#[test]
fn a_binary_that_cannot_start_leaves_the_old_one_serving() {
    let sandbox = Sandbox::new();
    install(&sandbox);
    let shell = sandbox.sh("troupe new").ok().trim().to_owned();
    let before = sandbox.pids();
    sandbox.sh("rm ../bin/troupe").ok();
    sandbox.script("troupe", "#!/bin/sh\necho missing libfoo >&2; exit 127\n");

    let mut rpc = sandbox.rpc();
    rpc.call("server.restart", json!({}));
    assert_eq!(rpc.receive(), None);
    let status = sandbox.json(&["server", "status"]);
    assert!(
        status["fell_back"].as_str().unwrap().ends_with("code 127: missing libfoo"),
        "{status}"
    );
    sandbox.kill_server();
    assert_eq!(sandbox.pids(), before);
    assert_eq!(sandbox.ok(&["run", &shell, "echo fine"]), "fine\n");

    sandbox.ok(&["server", "restart"]);
    assert_eq!(sandbox.json(&["server", "status"])["fell_back"], Value::Null);
}

#[test]
fn a_client_of_another_protocol_is_told_both_versions_and_can_still_restart_the_server() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.rpc();
    let ours = rpc.call("server.status", Value::Null)["protocol"].as_u64().unwrap();
    let mut ask = |method: &str, protocol: u64| {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "protocol": protocol});
        rpc.send_raw(format!("{request}\n")).unwrap();
        rpc.receive().unwrap()["error"].take()
    };
    for theirs in [ours - 1, ours + 1] {
        let message = ask("block.list", theirs)["message"].to_string();
        for part in
            [&format!("protocol {theirs}"), &format!("protocol {ours}"), "troupe server restart"]
        {
            assert!(message.contains(part), "{message}");
        }
    }
    assert_eq!(ask("server.restart", ours + 1), Value::Null);
}
