//! Each cheap limit holds where the manual says: at it a request works, and past it that request
//! alone is refused, with the limit named.

use troupe_dev::agent::{Agents, Cli};
use troupe_dev::*;

struct Limit {
    /// The page in `docs/`, and how it states the limit.
    stated: (&'static str, &'static str),
    most: usize,
    /// What the refusal must say.
    named: &'static str,
    method: &'static str,
    params: fn(usize) -> Value,
}

fn text(bytes: usize) -> String {
    "x".repeat(bytes)
}

const LIMITS: &[Limit] = &[
    Limit {
        stated: ("trust", "| 100 characters"),
        most: 100,
        named: "100 characters",
        method: "block.rename",
        params: |n| json!({"block": "b1", "name": "語".repeat(n)}),
    },
    Limit {
        stated: ("trust", "| 100 characters"),
        most: 100,
        named: "100 characters",
        method: "tab.rename",
        params: |n| json!({"tab": "b1", "name": text(n)}),
    },
    Limit {
        stated: ("trust", "2000x1000"),
        most: 2000,
        named: "2000x1000",
        method: "block.resize",
        params: |n| json!({"block": "b1", "size": {"cols": n, "rows": 5}}),
    },
    Limit {
        stated: ("trust", "A regex | 10,000 bytes"),
        most: 10_000,
        named: "10000 bytes",
        method: "block.search",
        params: |n| json!({"regex": text(n)}),
    },
    Limit {
        stated: ("trust", "A path | 4,096 bytes"),
        most: 4096,
        named: "4096 bytes",
        method: "block.new",
        params: |n| json!({"cwd": format!("/{}", text(n - 1)), "cwd_or_above": true, "no_start": true}),
    },
    // The request around the list has four values of its own.
    Limit {
        stated: ("socket", "| 250,000"),
        most: 250_000,
        named: "250000 values",
        method: "block.search",
        params: |n| json!({"regex": "x", "blocks": vec!["b1"; n - 4]}),
    },
    Limit {
        stated: ("agents", "up to 1 MB each"),
        most: 1 << 20,
        named: "1 MB",
        method: "agent.prompt",
        params: |n| json!({"block": "b2", "text": text(n), "until": "queued"}),
    },
    Limit {
        stated: ("mail", "holds up to 64 KB"),
        most: 64 << 10,
        named: "64 KB",
        method: "mail.send",
        params: |n| json!({"to": "user", "text": text(n)}),
    },
    Limit {
        stated: ("mail", "At most 30 days"),
        most: 30 * 24 * 3600,
        named: "30 days",
        method: "mail.send",
        params: |n| json!({"to": "user", "text": "x", "lifetime": n}),
    },
    Limit {
        stated: ("trust", "| 200 characters"),
        most: 200,
        named: "200 characters",
        method: "mail.send",
        params: |n| json!({"to": "user", "text": "x", "key": text(n)}),
    },
    Limit {
        stated: ("trust", "a category 40"),
        most: 40,
        named: "40 letters",
        method: "mail.send",
        params: |n| json!({"to": "user", "text": "x", "category": text(n)}),
    },
    Limit {
        stated: ("mail", "up to 16 KB each"),
        most: 16 << 10,
        named: "16 KB",
        method: "fact.share",
        params: |n| json!({"facts": [{"key": "k", "value": text(n)}]}),
    },
    Limit {
        stated: ("mail", "newest 500 facts"),
        most: 500,
        named: "500 facts",
        method: "fact.share",
        params: |n| json!({"facts": vec![json!({"key": "k", "value": "v"}); n]}),
    },
    Limit {
        stated: ("trust", "A note's name | 200 bytes"),
        most: 200,
        named: "200 bytes",
        method: "memory.add",
        params: |n| json!({"name": text(n), "text": "x"}),
    },
];

#[track_caller]
fn assert_names(error: &Value, limit: &str) {
    assert!(error["message"].as_str().is_some_and(|it| it.contains(limit)), "{limit}: {error}");
}

fn request(id: usize, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

fn ask_batch(rpc: &mut Rpc, batch: impl IntoIterator<Item = Value>) -> Value {
    rpc.send_raw(format!("{}\n", Value::from_iter(batch))).unwrap();
    rpc.receive().unwrap()
}

#[test]
fn a_request_works_at_each_limit_and_is_refused_past_it() {
    let agents = Agents::new(Cli::Fake);
    let (app, server) = (agents.app(&[]), agents.server_pid());
    agents.start_with("deaf");
    let mut rpc = agents.rpc();
    for Limit { stated: (page, words), most, named, method, params } in LIMITS {
        let manual = std::fs::read_to_string(format!("docs/{page}.md")).unwrap();
        assert!(manual.replace('\n', " ").contains(words), "docs/{page}.md should say {words:?}");
        rpc.call(method, params(*most));
        assert_names(&rpc.try_call(method, params(most + 1)).expect_err(named), named);
    }
    agents.ok(&["send", "b1", "still here"]);
    app.expect("still here");
    assert_eq!(agents.server_pid(), server);
}

#[test]
fn empty_arguments_and_a_probe_count_towards_a_command_line() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.rpc();
    let probe = json!({"argv": ["true"], "probe": {"command": text(2 << 20)}});
    for new in [json!({"argv": vec![""; 240_000]}), probe] {
        assert_names(&rpc.try_call("block.new", new).unwrap_err(), "2 MB");
    }
    assert_eq!(rpc.call("block.list", Value::Null), json!([]));
}

#[test]
fn an_endless_input_or_file_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.sh("troupe mail send user - < /dev/zero").assert_error(1, "64 MB");
    sandbox.run(&["fact", "import", "/dev/zero"]).assert_error(1, "64 MB");
    let fresh = Sandbox::new();
    fresh.sh("ln -s /dev/zero $TROUPE_HOME/config.toml; troupe ls").assert_error(1, "1 MB");
}

#[test]
fn the_block_past_the_configured_number_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.config("limits.blocks = 2");
    (0..2).for_each(|_| drop(sandbox.new_block(&["--no-start"])));
    sandbox.run(&["new"]).assert_error(1, "2 blocks");
}

#[test]
fn a_batch_holds_10_000_requests() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.rpc();
    let lists = |count| (0..count).map(|id| request(id, "block.list", json!({})));
    assert_eq!(ask_batch(&mut rpc, lists(10_000))[9999]["result"], json!([]));
    assert_names(&ask_batch(&mut rpc, lists(10_001))["error"], "10000 requests");
}

#[test]
fn a_batch_whose_answers_pass_64_mb_has_its_other_requests_refused() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.rpc();
    rpc.call("block.new", json!({"argv": ["true", text(1 << 20)], "no_start": true}));
    let lists = (0..2000).map(|id| request(id, "block.list", json!({})));
    let answers =
        ask_batch(&mut rpc, lists.chain([request(2000, "block.remove", json!({"block": "b1"}))]));
    assert!(answers[63]["result"].is_array());
    [64, 2000].iter().for_each(|nth| assert_names(&answers[nth]["error"], "64 MB"));
    sandbox.ok(&["show", "b1"]);
}

#[test]
fn a_batch_that_waits_lets_later_requests_go_ahead() {
    let sandbox = Sandbox::new();
    let app = sandbox.app(&[]);
    let mut rpc = sandbox.rpc();
    let wait = request(8, "block.wait", json!({"blocks": ["b1"], "until": "exit"}));
    let send = request(9, "block.send", json!({"block": "b1", "text": "ahead"}));
    rpc.send_raw(format!("[{wait},{send}]\n")).unwrap();
    rpc.call("block.list", Value::Null);
    app.expect("ahead");
    app.exit(7);
    let answers = rpc.receive().unwrap();
    let answer = |id| answers.as_array().unwrap().iter().find(|it| it["id"] == id).unwrap();
    assert!(answer(9)["error"].is_null() && answer(8)["result"][0]["exit_code"] == 7, "{answers}");
}

#[test]
fn waits_and_subscriptions_share_4096_places_on_a_connection() {
    let sandbox = Sandbox::new();
    sandbox.new_block(&["--no-start"]);
    let (mut rpc, wait) = (sandbox.rpc(), json!({"blocks": ["b1"], "until": "exit"}));
    let batch = Value::from_iter((0..4095).map(|id| request(id, "block.wait", wait.clone())));
    rpc.send_raw(format!("{batch}\n")).unwrap();
    rpc.call("events.subscribe", json!({}));
    for (method, params) in [("events.subscribe", json!({})), ("block.wait", wait)] {
        assert_names(&rpc.try_call(method, params).unwrap_err(), "4096 requests");
    }
    sandbox.rpc().call("events.subscribe", json!({}));
}
