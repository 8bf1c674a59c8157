//! Memory reaches the fake agent once for each reset, by each route.

use troupe_dev::agent::{Agents, Cli, Reply, Request};
use troupe_dev::{Signal, eventually, json, signal};

fn with_notes() -> Agents {
    let agents = Agents::new(Cli::Fake);
    agents.store_notes();
    agents
}

/// Starts the agent so that it runs tools without asking.
fn start(agents: &Agents, quirks: &str, flags: &[&str]) -> String {
    let block = agents
        .new_block(&[&["--env", &format!("FAKE_AGENT={quirks}"), "--", "claude"], flags].concat());
    agents.wait_state(&block, "idle");
    block
}

/// Starts the agent with hooks that run this shell script in place of `troupe`.
fn start_with_hook(agents: &Agents, script: &str) -> String {
    let hook = agents.script("hook", &format!("#!/bin/sh\n{script}"));
    let fake = agents.root().join("bin/claude").display().to_string();
    let wrapped = format!("export TROUPE_BIN={hook}; exec {fake} \"$@\"");
    let block = agents.new_block(&["--", "sh", &agents.write("wrapped/claude", wrapped)]);
    agents.wait_state(&block, "idle");
    block
}

#[test]
fn hooks_deliver_once_for_each_reset_and_not_for_a_resume() {
    let agents = with_notes();
    agents.assert_notes_outlast_resets(&start(&agents, "", &[]), "hook");
    assert!(agents.api.prompts().iter().all(|prompt| !prompt.contains("troupe-memory")));
}

#[test]
fn with_no_hooks_memory_goes_in_front_of_the_next_prompt() {
    let agents = with_notes();
    agents.assert_notes_outlast_resets(&start(&agents, "no-hooks", &[]), "typed");
}

#[test]
fn with_no_session_start_memory_rides_on_the_next_prompt_or_tool_result() {
    let agents = with_notes();
    agents.config("memory.typed = false");
    let block = start(&agents, "no-session-start", &[]);
    agents.turn(&block, "first").assert_notes(1);
    agents.slash(&block, "/clear");
    agents.turn(&block, "after a clear").assert_notes(1);
    agents.call_a_tool_after_the_next_compaction();
    agents.turn(&block, "@@bash echo hi @@tokens 995000").assert_notes(1);
    agents.wait_deliveries(&block, &["startup repair", "clear repair", "compact repair"]);
}

#[test]
fn a_turn_of_its_own_waits_for_a_dialog_and_a_draft_and_is_not_the_users_reply() {
    let agents = with_notes();
    let block = start(&agents, "no-hooks", &[]);
    agents.ok(&["send", &block, "half typed"]);
    agents.wait_text(&block, "half typed");
    agents.wait_block(&block, |info| info["agent"]["queued"] == 1);
    troupe_dev::wait_until("it is held", || agents.json(&["queue", &block])["hold"] == "draft");
    agents.ok(&["keys", &block, "C-c"]);
    agents.api.wait_prompt("reply with the one word OK").assert_notes(1);
    agents.wait_deliveries(&block, &["startup typed"]);

    assert_eq!(agents.ask(&block, "@@say the answer"), "the answer\n");
    agents.ok(&["send", &block, "/model", "--enter"]);
    agents.wait_text(&block, "Select");
    let deliver = agents.spawn(&["memory", "deliver", &block]);
    agents.wait_block(&block, |info| {
        info["agent"]["queued"] == 1 || info["agent"]["state"] == "blocked"
    });
    assert_eq!(agents.api.prompts().len(), 2);
    agents.ok(&["keys", &block, "Esc"]);
    deliver.finish().ok();
    agents.wait_deliveries(&block, &["startup typed", "manual typed"]);
    agents.ok(&["wait", &block, "--state", "idle"]);
    assert_eq!(agents.ok(&["reply", &block]), "the answer\n");
}

#[test]
fn nothing_is_typed_with_no_notes_under_bare_or_with_the_switch_off() {
    for (config, flags, has_notes) in
        [("", &[][..], false), ("", &["--bare"], true), ("memory.typed = false", &[], true)]
    {
        let agents = if has_notes { with_notes() } else { Agents::new(Cli::Fake) };
        agents.config(config);
        let block = start(&agents, "no-hooks", flags);
        agents.ask(&block, "one");
        agents.ask(&block, "two");
        assert_eq!(agents.api.prompts(), ["one", "two"]);
    }
}

#[test]
fn of_two_blocks_on_one_conversation_only_the_one_that_compacted_delivers() {
    for (quirks, route) in [("", "hook"), ("no-hooks", "typed")] {
        let agents = with_notes();
        let first = start(&agents, quirks, &[]);
        agents.turn(&first, "hello").assert_notes(1);
        let session = agents.json(&["show", &first])["agent"]["session_id"].take();
        let second = start(&agents, quirks, &["--resume", session.as_str().unwrap()]);

        // Without hooks, all that tells the two apart is which was at work just then.
        agents.ok(&["wait", &first, "--quiet", "1200"]);
        agents.slash(&second, "/compact");
        agents.turn(&second, "in the one that compacted").assert_notes(1);
        agents.turn(&first, "in the other").assert_notes(1);
        agents.wait_deliveries(&second, &[&format!("compact {route}")]);
        agents.wait_deliveries(&first, &[&format!("startup {route}")]);
    }
}

#[test]
fn an_agent_starts_while_the_server_hangs_and_gets_its_memory_afterwards() {
    let agents = with_notes();
    agents.sh("mkfifo go").ok();
    let block = agents.new_block(&["--unset", "TROUPE_PATIENCE"]);
    agents.ok(&["send", &block, "echo WAIT''ING; cat go; claude hello", "--enter"]);
    agents.wait_text(&block, "WAITING");
    let server = agents.server_pid();
    signal(server, Signal::STOP);
    agents.sh(": > go").ok();
    agents.api.wait_prompt("hello").assert_notes(0);
    signal(server, Signal::KILL);

    agents.wait_block(&block, |info| info["agent"]["session_id"].is_string());
    agents.turn(&block, "again").assert_notes(1);
    agents.wait_deliveries(&block, &["startup typed"]);
}

#[test]
fn a_reset_that_the_server_slept_through_is_repaired() {
    let agents = with_notes();
    let hook = r#"[ -e ~/hurry ] && TROUPE_PATIENCE=0.2; exec troupe "$@""#;
    let block = start_with_hook(&agents, hook);
    let compaction = |request: &Request| request.prompt.contains("summary of the conversation");
    agents.api.answer(move |request| {
        compaction(request).then(|| Reply { hold: Some("summary".into()), ..Reply::say("short") })
    });
    agents.ask(&block, "hello");
    let transcript = agents.json(&["explain", &block])["transcript"].take();
    agents.ok(&["prompt", &block, "/compact", "--command"]);
    agents.api.wait_request(compaction);
    let server = agents.server_pid();
    signal(server, Signal::STOP);
    let hurry = agents.write("hurry", "");
    agents.api.release("summary");
    eventually(|| match std::fs::read_to_string(transcript.as_str().unwrap()).unwrap() {
        written if written.contains("compact_boundary") => Ok(()),
        _ => Err("no boundary yet".to_owned()),
    });
    std::fs::remove_file(hurry).unwrap();
    signal(server, Signal::KILL);

    agents.turn(&block, "again").assert_notes(1);
    agents.wait_deliveries(&block, &["startup hook", "compact repair"]);
}

#[test]
fn a_crash_of_the_server_or_the_actor_neither_repeats_nor_loses_a_delivery() {
    let agents = with_notes();
    agents.config("memory.typed = false");
    let block = start(&agents, "no-session-start", &[]);
    for (turn, reset) in ["/clear", "/compact"].into_iter().enumerate() {
        agents.turn(&block, "before").assert_notes(1);
        agents.slash(&block, reset);
        match turn {
            0 => agents.kill_server(),
            _ => drop(agents.rpc().call("server.crash", json!({"actor": "delivery"}))),
        }
    }
    agents.turn(&block, "after").assert_notes(1);
    agents.kill_server();
    agents.turn(&block, "once more").assert_notes(1);
    agents.wait_deliveries(&block, &["startup repair", "clear repair", "compact repair"]);
}

#[test]
fn a_typed_delivery_is_not_repeated_when_the_server_dies_as_it_goes_in() {
    let agents = with_notes();
    let block = start(&agents, "no-hooks", &[]);
    let server = agents.server_pid();
    agents.api.answer(move |request| {
        request.prompt.ends_with("fatal").then(|| signal(server, Signal::KILL));
        None
    });
    agents.turn(&block, "fatal").assert_notes(1);
    assert_ne!(agents.server_pid(), server);
    agents.turn(&block, "again").assert_notes(1);
    agents.wait_deliveries(&block, &["startup typed"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_part_that_could_not_be_written_is_not_acknowledged_and_the_fallback_takes_over() {
    let agents = with_notes();
    let block = start_with_hook(
        &agents,
        r#"payload=$(cat)
        case "$* $payload" in 'hook --part 2 '*SessionStart*) exec > /dev/full ;; esac
        printf %s "$payload" | troupe "$@""#,
    );
    agents.ok(&["wait", &block, "--quiet", "4500"]);
    let text = agents.turn(&block, "hello").text();
    assert_eq!(
        ["1, part 1", "1, part 2", "2, part 2"]
            .map(|part| text.contains(&format!("revision {part} of"))),
        [true, false, true]
    );
    agents.wait_deliveries(&block, &["startup repair"]);
}

#[test]
fn an_edit_by_hand_is_in_the_next_delivery_whose_notice_names_what_was_left_out() {
    let agents = Agents::new(Cli::Fake);
    agents.ok(&["memory", "add", "rule", "SECRET-OLD"]);
    let block = start(&agents, "", &[]);
    agents.wait_deliveries(&block, &["startup hook"]);
    agents.write(agents.troupe_home().join("memory/rule.md"), "SECRET-NEW");
    agents.write(agents.troupe_home().join("memory/broken.md"), b"\xc3(");
    agents.slash(&block, "/clear");
    let text = agents.turn(&block, "hello").text();
    assert!(text.contains("SECRET-NEW") && !text.contains("SECRET-OLD"));

    let event = agents
        .wait_event(|event| event["type"] == "memory.delivered" && event["reason"] == "clear");
    assert_eq!(
        event["text"],
        "memory delivered after a clear (hook): 1 note; left out: broken (unreadable: not UTF-8 text)"
    );
    let log = agents.json(&["memory", "log", &block]);
    assert_eq!((&log[1]["items"], &log[1]["parts"]), (&event["items"], &1.into()));
    assert!(!format!("{log}{event}").contains("SECRET"));
}

#[test]
fn a_part_command_outside_a_block_or_with_no_server_says_nothing_and_succeeds() {
    let agents = with_notes();
    for block in ["", "TROUPE_BLOCK=b1"] {
        let output = agents.sh(&format!(
            r#"echo '{{"hook_event_name":"SessionStart"}}' | {block} troupe hook --part 1"#
        ));
        assert_eq!((output.code, &*output.stdout, &*output.stderr), (0, "", ""));
    }
    assert!(!agents.socket().exists());
}

#[test]
fn an_attached_user_is_told_in_the_status_line() {
    let agents = with_notes();
    let block = start(&agents, "", &[]);
    let host = agents.host(&["attach", &block]);
    host.wait_text("for shortcuts");
    agents.slash(&block, "/compact");
    host.wait_text("after a compaction (hook): 20 notes");
}
