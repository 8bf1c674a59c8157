//! Floods, stuck readers and churn neither stall the server nor make it grow.
#![cfg(target_os = "linux")]

use troupe_dev::*;

fn open_files(pid: u32) -> usize {
    std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count()
}

/// Runs `round` once to warm up, then `rounds` more times, which must add less than `limit_kb`.
#[track_caller]
fn assert_levels_off(server: u32, rounds: usize, limit_kb: u64, mut round: impl FnMut()) {
    let used = || private_kb(server);
    round();
    let warm = used();
    (0..rounds).for_each(|_| round());
    eventually(|| match used() {
        now if now < warm + limit_kb => Ok(()),
        now => Err(format!("the server grew from {warm} kB to {now} kB")),
    });
}

#[test]
fn one_endless_line_stays_within_the_history_budget() {
    let sandbox = Sandbox::new();
    let app = sandbox.app(&[]);
    let random = |n: u64| format!("{:016x}", n.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let megabyte: String = (0..1 << 16).map(random).collect();
    assert_levels_off(sandbox.server_pid(), 3, 25_000, || {
        app.write_repeated(&megabyte, 20);
        sandbox.ok(&["ls"]);
    });
    app.show("\r\nthe end");
    assert_eq!(sandbox.ok(&["read", "b1", "--lines", "1"]), "the end\n");
}

#[test]
fn spinners_and_titles_leave_nothing_behind() {
    let sandbox = Sandbox::new();
    let app = sandbox.app(&[]);
    let mut frames = (0..).map(|n| format!("\r\x1b[K⠋ {n}\x1b]2;step {n}\x07"));
    assert_levels_off(sandbox.server_pid(), 3, 3000, || {
        app.show(frames.by_ref().take(50_000).collect::<String>());
    });
    sandbox.wait_block("b1", |info| info["title"] == "step 199999");
}

#[test]
fn opening_and_closing_blocks_leaks_no_memory_and_no_file() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.rpc();
    let mut churn = |blocks| {
        for _ in 0..blocks {
            let new = json!({"argv": ["cat"], "cwd": sandbox.home(), "base_env": {"PATH": "/usr/bin:/bin"}});
            let block = rpc.call("block.new", new)["id"].take();
            rpc.call("block.remove", json!({"block": block}));
        }
    };
    churn(1);
    let processes = [sandbox.server_pid(), sandbox.keeper_pid()];
    let files = || processes.map(open_files).iter().sum::<usize>();
    let before = files();
    assert_levels_off(processes[0], 3, 3000, || churn(20));
    wait_until("the files are closed", || files() <= before + 4);
}

#[test]
fn a_stuck_subscriber_holds_nobody_up_and_catches_up_later() {
    let sandbox = Sandbox::new();
    let app = sandbox.app(&[]);
    let (mut stuck, mut other) = (sandbox.rpc(), sandbox.rpc());
    let mut seq = stuck.call("events.subscribe", json!({}))["since"].as_u64().unwrap();
    // Well over what the socket's buffers hold.
    for number in 0..2000 {
        other.call("block.rename", json!({"block": "b1", "name": format!("name-{number}")}));
    }
    app.show("output is still taken");
    sandbox.ok(&["rename", "b1", "last"]);
    loop {
        let event = stuck.receive().unwrap()["params"].take();
        assert!(event["seq"] == seq + 1 || event["type"] == "gap", "{event} after {seq}");
        seq = event["seq"].as_u64().unwrap();
        if event["name"] == "last" {
            break;
        }
    }
}

#[test]
fn a_script_that_never_reads_its_replies_holds_nobody_up() {
    let sandbox = Sandbox::new();
    let app = sandbox.app(&[]);
    app.show("0123456789".repeat(10_000));
    let mut stuck = sandbox.rpc();
    let request =
        r#"{"jsonrpc":"2.0","id":1,"method":"block.read","params":{"block":"b1","all":true}}"#;
    assert_levels_off(sandbox.server_pid(), 2, 10_000, || {
        stuck.send_raw(format!("{request}\n").repeat(200)).unwrap();
        sandbox.ok(&["send", "b1", "x"]);
        app.expect("x");
    });
}

#[test]
fn scripts_that_vanish_while_they_wait_leave_no_connection_behind() {
    let sandbox = Sandbox::new();
    let app = sandbox.app(&[]);
    app.set_reading(false);
    let server = sandbox.server_pid();
    let before = open_files(server);
    let request =
        |method, params| json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    let send = request("block.send", json!({"block": "b1", "text": "x".repeat(100_000)}));
    let batch = json!([request("block.wait", json!({"blocks": ["b1"], "until": "exit"}))]);
    for line in [&send, &batch].repeat(20) {
        let mut script = sandbox.rpc();
        script.call("server.status", Value::Null);
        script.send_raw(format!("{line}\n")).unwrap();
    }
    wait_until("the connections are closed", || open_files(server) <= before + 4);
    app.set_reading(true);
    app.expect("x".repeat(20 * 100_000));
}

#[test]
fn flooding_blocks_starve_neither_typing_nor_an_interrupt() {
    let sandbox = Sandbox::new();
    let app = sandbox.app(&[]);
    let floods: Vec<_> =
        (0..3).map(|_| sandbox.new_block(&["--", "yes", "a noisy line"])).collect();
    floods.iter().for_each(|block| drop(sandbox.wait_text(block, "a noisy line")));
    sandbox.ok(&["send", &app.block, "typed"]);
    app.expect("typed");
    for block in &floods {
        sandbox.ok(&["keys", block, "C-c"]);
        assert_eq!(sandbox.run(&["wait", block, "--exit"]).code, 130);
    }
}

#[test]
fn a_server_with_silent_blocks_stops_waking() {
    let sandbox = Sandbox::new();
    (0..5).for_each(|_| drop(sandbox.new_block(&["--", "sh", "-c", "echo hi; exec cat"])));
    let processes = [sandbox.server_pid(), sandbox.keeper_pid()];
    wait_until("two seconds pass without a wake-up", || {
        let before = processes.map(wake_ups);
        std::thread::sleep(std::time::Duration::from_secs(2));
        processes.map(wake_ups) == before
    });
}
