//! What state an agent is in, by each kind of evidence.

use troupe_dev::json;

use super::*;

#[test]
fn an_agent_is_followed_through_a_turn_a_dialog_an_interruption_and_an_error() {
    for_each(&EVIDENCE, |agents, block| {
        agents.ok(&["prompt", block, "@@hold turn @@say hello"]);
        assert_eq!(agents.json(&["show", block])["agent"]["state"], "working");
        agents.api.release("turn");
        agents.wait_state(block, "done");
        assert_eq!(agents.ok(&["reply", block]), "hello\n");

        for (key, after) in [("1", "done"), ("2", "idle"), ("Esc", "idle")] {
            agents.ok(&["prompt", block, "@@bash true"]);
            agents.wait_reason(block, "blocked", "");
            agents.wait_text(block, "1. Yes");
            agents.ok(&["keys", block, key]);
            agents.wait_state(block, after);
        }

        agents.run(&["prompt", block, "@@err 400", "--wait"]).assert_error(1, "mock error 400");
        agents.wait_reason(block, "error", "400");
    });
}

#[test]
fn the_session_the_context_size_and_the_evidence_are_shown() {
    for_each(&["", "no-hooks"], |agents, block| {
        agents.ask(block, "@@tokens 5000");
        let first = agents.wait_block(block, |info| info["agent"]["context_tokens"] == 5020);
        assert_eq!(first["agent"]["kind"], "claude");
        let explained = agents.json(&["explain", block]);
        let session = first["agent"]["session_id"].as_str().unwrap();
        assert!(explained["transcript"].as_str().unwrap().contains(session));
        assert!(agents.ok(&["explain", block]).contains("status (decides)"));
        assert!(agents.ok(&["ls"]).contains("done"));

        agents.ok(&["prompt", block, "/clear", "--command"]);
        agents.wait_block(block, |info| info["agent"]["session_id"] != session);
        assert_eq!(agents.ask(block, "@@say afresh"), "afresh\n");
    });
}

#[test]
fn a_typed_agent_gets_our_hooks_and_leaves_no_state_behind() {
    let agents = fake();
    let block = typed(&agents, "FAKE_AGENT=no-status,no-transcript claude");
    assert_eq!(agents.ask(&block, "@@say only a hook says this"), "only a hook says this\n");
    agents.ok(&["prompt", &block, "/exit", "--command"]);
    agents.wait_block(&block, |info| info["agent"].is_null());
    agents.run(&["prompt", &block, "echo oops"]).assert_error(1, "no agent");
    assert_eq!(agents.ok(&["reply", &block]), "only a hook says this\n");
}

#[test]
fn an_agent_under_a_wrapper_is_recognised() {
    let agents = fake();
    let block = agents.new_block(&["--", "sh", "-c", "FAKE_AGENT=no-status claude; sleep 100"]);
    assert_eq!(agents.wait_state(&block, "idle")["kind"], "claude");
    assert_eq!(agents.ask(&block, "@@say hi"), "hi\n");
}

#[test]
fn background_work_is_apart_from_the_turn() {
    for_each(&["", "no-status,no-hooks"], |agents, block| {
        agents.sh("mkfifo gate").ok();
        let call = r#"@@tool Bash {"command": "cat gate", "run_in_background": true}"#;
        agents.run(&["prompt", block, call, "--wait"]).assert_error(3, "dialog");
        agents.ok(&["keys", block, "1"]);
        agents.ok(&["wait", block, "--state", "idle"]);
        assert_eq!(agents.json(&["show", block])["agent"]["background"], 1);

        let all_work = ["wait", block, "--state", "idle", "--no-background"];
        agents.run(&[&all_work[..], &["--timeout", "0.2"]].concat()).assert_error(124, "timed out");
        agents.sh(": > gate").ok();
        agents.ok(&all_work);
    });
}

#[test]
fn a_subagent_is_listed_while_it_runs() {
    let agents = fake();
    let block = agents.start(&[]);
    let call = r#"@@tool Agent {"description": "Look around", "prompt": "@\u0040hold sub"}"#;
    agents.ok(&["prompt", &block, call]);
    agents.wait_block(&block, |info| info["agent"]["subagents"][0]["description"] == "Look around");
    agents.host(&["attach", &block]).wait_text("└ Look around");
    agents.api.release("sub");
    agents.ok(&["wait", &block, "--state", "idle"]);
    assert_eq!(agents.json(&["show", &block])["agent"]["subagents"], json!([]));
}

#[test]
fn a_wait_is_for_any_or_all_and_fails_when_its_agent_is_gone() {
    let agents = fake();
    let [one, two] = ["one", "two"].map(|name| {
        let block = agents.start(&[]);
        agents.ok(&["prompt", &block, &format!("@@hold {name}")]);
        block
    });
    let mut all = agents.spawn(&["wait", &one, &two, "--state", "idle,blocked"]);
    agents.api.release("two");
    assert_eq!(agents.ok(&["wait", &one, &two, "--any", "--state", "done"]), format!("{two}\n"));
    assert!(all.is_running());
    agents.api.release("one");
    all.finish().ok();

    let never = agents.spawn(&["wait", &one, "--state", "blocked"]);
    agents.ok(&["stop", &one]);
    never.finish().assert_error(1, "no agent");
    agents.run(&["wait", &two, "--state", "idel"]).assert_error(1, "no state");
}

fn hook(agents: &Agents, block: &str, event: &str) {
    let payload =
        json!({"hook_event_name": event, "session_id": "s", "prompt": "go", "tool_name": "Bash"});
    // Not `troupe hook`, which would give up on a slow server.
    agents.rpc().call("agent.hook", json!({"block": block, "payload": payload}));
}

const MENU: &str = "\x1b[H\x1b[J Allow it?\r\n ❯ 1. Allow\r\n   2. Deny";

#[test]
fn with_no_evidence_the_state_is_unknown() {
    let agents = fake();
    let app = puppet(&agents);
    app.write("some words\r\n");
    agents.wait_state(&app.block, "unknown");
    agents.run(&["prompt", &app.block, "hi", "--timeout", "0.1"]).assert_error(124, "no input box");
}

#[test]
fn the_screen_corrects_a_hook_that_has_gone_stale() {
    let agents = fake();
    let app = puppet(&agents);
    hook(&agents, &app.block, "UserPromptSubmit");
    agents.wait_state(&app.block, "working");
    app.write(MENU);
    assert_eq!(agents.wait_state(&app.block, "blocked")["reason"], "Allow it?");
    hook(&agents, &app.block, "PermissionRequest");
    app.write(INPUT_BOX);
    agents.wait_state(&app.block, "idle");
}

#[test]
fn any_program_that_reports_has_a_state_and_takes_prompts() {
    let agents = fake();
    let app = agents.app(&[]);
    assert!(agents.json(&["show", &app.block])["agent"].is_null());
    app.write("\x1b]7501;state=blocked:kind=question:msg=V2hpY2g/\x07");
    let agent = agents.wait_state(&app.block, "blocked");
    assert_eq!((&agent["kind"], &agent["reason"]), (&json!("other"), &json!("Which?")));

    let asked = agents.spawn(&["prompt", &app.block, "go on", "--wait"]);
    wait_held(&agents, &app.block, "dialog");
    app.write("\x1b]7501;state=idle\x07> ");
    app.expect("go on\r");
    app.write("\x1b]7501;state=working\x07\x1b]7501;state=done:msg=ZmluZQ==\x07");
    assert_eq!(asked.finish().ok(), "fine\n");
    agents.wait_event(|event| event["type"] == "agent.state" && event["state"] == "done");

    app.write("\x1b]7501;state=clear\x07");
    agents.wait_block(&app.block, |info| info["agent"].is_null());
}

#[test]
fn a_report_that_outlives_its_program_lets_no_prompt_into_the_shell() {
    let agents = fake();
    let block = agents.new_block(&[]);
    agents.ok(&["run", &block, r"sh -c 'printf \\033]7501\;state=done\\007'"]);
    agents.wait_state(&block, "done");
    agents.run(&["prompt", &block, "touch oops"]).assert_error(1, "no agent");
}

#[test]
fn a_hook_is_silent_outside_a_block_without_a_server_and_on_nonsense() {
    let agents = fake();
    for script in [
        "echo '{}' | troupe hook",
        "echo '{}' | TROUPE_BLOCK=b1 troupe hook",
        "echo '[' | TROUPE_BLOCK=b1 troupe hook",
    ] {
        let output = agents.sh(script);
        assert_eq!((output.code, &*output.stdout, &*output.stderr), (0, "", ""));
    }
    assert!(agents.processes().is_empty(), "a hook started a server");
}
