//! Agents across crashes: their own, the server's and the machine's.

use super::*;

fn command_line(pid: u32) -> String {
    let ps = std::process::Command::new("ps")
        .args(["-ww", "-o", "args=", "-p", &pid.to_string()])
        .output();
    String::from_utf8(ps.unwrap().stdout).unwrap()
}

#[test]
fn a_killed_agent_resumes_with_its_flags_and_without_its_first_prompt() {
    for quirks in ["FAKE_AGENT=", "FAKE_AGENT=no-hooks"] {
        let agents = fake();
        let block = agents.new_block(&[
            "--env",
            quirks,
            "--",
            "claude",
            "--flag",
            "--model",
            "m",
            "first prompt",
        ]);
        let before = agents.wait_block(&block, |info| info["agent"]["context_tokens"].is_u64());
        agents.ok(&["prompt", &block, "@@hold never"]);
        agents.api.wait_prompt("never");
        let asked = agents.spawn(&["prompt", &block, "queued", "--wait"]);
        wait_held(&agents, &block, "busy");
        kill_agent(&agents, &block);

        assert_eq!(asked.finish().ok(), "MOCK-OK\n");
        assert_eq!(agents.api.prompts(), ["first prompt", "@@hold never", "queued"]);
        let request = agents.api.wait_prompt("queued");
        assert!(request.text().contains("first prompt") && request.body["model"] == "m");
        assert!(command_line(agent_pid(&agents, &block)).contains("--flag"));
        assert_eq!(
            agents.json(&["show", &block])["agent"]["session_id"],
            before["agent"]["session_id"]
        );
    }
}

#[test]
fn a_conversation_that_is_gone_or_damaged_is_replaced_and_the_user_is_told() {
    for damage in ["rm", "echo nonsense >"] {
        let agents = fake();
        let block = agents.start(&[]);
        agents.ask(&block, "earlier");
        agents.wait_block(&block, |info| info["agent"]["context_tokens"].is_u64());
        agents.sh(&format!("{damage} {}", agents.json(&["explain", &block])["transcript"])).ok();
        kill_agent(&agents, &block);
        agents.wait_event(|event| event["text"].to_string().contains("could not resume"));
        agents.ask(&block, "later");
        assert!(!agents.api.wait_prompt("later").text().contains("earlier"));
    }
}

#[test]
fn a_typed_agent_is_resumed_after_a_reboot_with_its_flags_variables_and_folder() {
    let agents = fake();
    agents.write("sub/file", "");
    let block =
        typed(&agents, "(cd sub && X=1 TOKEN=hush-hush claude --flag --model m 'first prompt')");
    let before = agents.wait_block(&block, |info| info["agent"]["context_tokens"].is_u64());
    agents.ok(&["server", "stop"]);
    assert_eq!(
        agents
            .sh(&format!(
                "cat $(find {} -name '*.db*') | grep -ac hush-hush",
                agents.troupe_home().display()
            ))
            .stdout,
        "0\n"
    );

    agents.ok(&["start", &block]);
    agents.ask(&block, r#"@@bash echo "X=$X in $PWD""#);
    let request =
        agents.api.wait_request(|request| request.is_turn() && request.text().contains("X=1 in /"));
    assert!(request.text().contains("/sub\n") && request.text().contains("first prompt"));
    assert_eq!(agents.api.prompts().len(), 2);
    assert!(command_line(agent_pid(&agents, &block)).contains("--flag --model m"));
    assert_eq!(
        agents.json(&["show", &block])["agent"]["session_id"],
        before["agent"]["session_id"]
    );
}

#[test]
fn a_typed_agent_that_cannot_be_resumed_starts_fresh_and_one_that_was_quit_stays_away() {
    let agents = fake();
    let (damaged, quit) = (typed(&agents, "claude hello"), typed(&agents, "claude hello"));
    agents.wait_block(&damaged, |info| info["agent"]["context_tokens"].is_u64());
    let transcript = agents.json(&["explain", &damaged])["transcript"].take();
    agents.ok(&["keys", &quit, "C-c"]);
    agents.wait_block(&quit, |info| info["agent"].is_null());
    agents.ok(&["server", "stop"]);
    agents.write(transcript.as_str().unwrap(), "nonsense");

    agents.ok(&["start", &quit]);
    assert!(agents.json(&["show", &quit])["agent"].is_null());
    agents.ok(&["start", &damaged]);
    agents.wait_event(|event| event["text"].to_string().contains("could not resume"));
    assert_eq!(agents.ask(&damaged, "@@say fresh"), "fresh\n");
}

#[test]
fn the_state_the_queue_and_a_wait_outlive_the_server() {
    for_each(&EVIDENCE, |agents, block| {
        let asked = agents.spawn(&["prompt", block, "@@hold turn @@say the reply", "--wait"]);
        agents.api.wait_prompt("hold");
        agents.ok(&["prompt", block, "queued", "--queue"]);
        agents.kill_server();
        assert_eq!(agents.json(&["show", block])["agent"]["state"], "working");

        // The turn ends while no server is there to see it.
        let server = agents.server_pid();
        signal(server, Signal::STOP);
        agents.api.release("turn");
        signal(server, Signal::KILL);
        assert_eq!(asked.finish().ok(), "the reply\n");
        agents.ok(&["wait", block, "--state", "idle"]);
        assert_eq!(agents.api.prompts(), ["@@hold turn @@say the reply", "queued"]);
    });
}

#[test]
fn an_agent_its_switches_and_its_queue_come_back_at_the_first_attach_after_a_reboot() {
    let agents = fake();
    let block = agents.start(&["--env", "X=1"]);
    agents.ok(&["prompt", &block, "@@hold never"]);
    agents.api.wait_prompt("never");
    agents.ok(&["prompt", &block, "queued", "--queue"]);
    agents.ok(&["server", "stop"]);
    let _host = agents.host(&[]);
    assert!(agents.api.wait_prompt("queued").text().contains("hold never"));
    agents.ok(&["prompt", &block, "!echo X is $X", "--command"]);
    agents.wait_text(&block, "X is 1");
}

#[test]
fn the_files_of_a_run_go_with_it() {
    let agents = fake();
    let block = agents.start(&[]);
    let plugins =
        || agents.sh(&format!("find {} -name hooks.json", agents.troupe_home().display())).ok();
    assert_eq!(plugins().lines().count(), 1);
    agents.ok(&["stop", &block]);
    troupe_dev::wait_until("the plugin is gone", || plugins().is_empty());
    assert!(!agents.home().join(".claude/settings.json").exists());
}

#[test]
fn a_prompt_is_typed_once_and_entered_once_whenever_the_server_dies() {
    let agents = fake();
    let app = puppet(&agents);
    app.write(format!("\x1b[?2004h{INPUT_BOX}"));
    let asked = agents.spawn(&["prompt", &app.block, "whole"]);
    app.expect("\x1b[200~whole\x1b[201~");
    let database =
        format!("cat $(find {} -name '*.db*') | grep -aq Pasted", agents.troupe_home().display());
    troupe_dev::wait_until("the paste is known to be whole", || agents.sh(&database).code == 0);
    agents.kill_server();
    app.write("whole");
    app.expect("\r");
    app.write(format!("{INPUT_BOX}\x1b]7501;state=working\x07"));
    asked.finish().ok();

    let deaf = agents.start_with("deaf");
    let asked = agents.spawn(&["prompt", &deaf, "cut short"]);
    wait_typing(&agents, &deaf);
    agents.kill_server();
    asked.finish().assert_error(1, "went away while typing");
}
