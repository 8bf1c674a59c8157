//! Ambient calls, with the stand-in agent.

use troupe_dev::agent::{Agents, Cli, Reply, Request};
use troupe_dev::{Signal, Value, eventually, is_alive, json, signal, wait_until};

/// Only titles, so that each prompt makes at most one call.
const TITLES_ONLY: &str = "[ambient]\noff = ['title_recovery', 'running_summary', 'suggestion']\n";

fn is_for(request: &Request, task: &str) -> bool {
    !request.is_turn() && request.body["system"].to_string().contains(task)
}

fn agents(config: &str) -> Agents {
    let agents = Agents::with_ambient(Cli::Fake);
    agents.config(config);
    agents.api.answer(|request| {
        let answers = [
            ("a title", "ANSWER: Mend the login form"),
            ("send next", "ANSWER: Run the tests"),
            ("has been away", "ANSWER: Mended the form"),
            ("subagent's", "ANSWER: Survey the tests"),
            ("carry on", "Goal: SUMMARY-OF-THE-WORK"),
        ];
        answers
            .iter()
            .find(|(task, _)| is_for(request, task))
            .map(|(_, answer)| Reply::say(*answer))
    });
    agents
}

fn calls(agents: &Agents) -> usize {
    agents.api.requests().iter().filter(|request| !request.is_turn()).count()
}

fn wait_title(agents: &Agents, block: &str, title: &str) {
    agents.wait_block(block, |info| info["title"] == title);
}

#[test]
fn a_prompt_gets_a_title_that_survives_the_server_and_leaves_the_name_alone() {
    let agents = agents(TITLES_ONLY);
    let block = agents.start(&["--name", "mine"]);
    agents.ask(&block, "the form is broken; password=hunter2");
    wait_title(&agents, &block, "Mend the login form");
    let request = agents.api.wait_request(|request| is_for(request, "a title")).text();
    assert!(request.contains("the form is broken") && !request.contains("hunter2"), "{request}");
    agents.wait_event(|event| {
        event["body"].as_str().is_some_and(|text| text.contains("ambient off"))
    });

    let status = agents.wait_outcome("title", "accepted", 1);
    assert_eq!(status["spend"]["calls"], 1);
    assert_eq!(status["spend"]["input_tokens"], 1200);
    signal(agents.server_pid(), Signal::KILL);
    wait_title(&agents, "mine", "Mend the login form");
}

#[test]
fn the_cap_holds_across_a_restart_and_the_title_falls_back_to_the_first_prompt() {
    let agents = agents(&format!("{TITLES_ONLY}daily_cap = 1"));
    agents.ask(&agents.start(&[]), "one");
    agents.wait_outcome("title", "accepted", 1);
    agents.ok(&["server", "restart"]);
    let block = agents.start(&[]);
    agents.ask(&block, "write the notes");
    let status = agents.wait_outcome("title", "gated", 1);
    assert!(status["last_trouble"].as_str().unwrap().contains("daily cap"), "{status}");
    wait_title(&agents, &block, "write the notes");
    assert_eq!(calls(&agents), 1);
}

#[test]
fn switched_off_wholly_or_by_purpose_or_by_block_no_cli_is_started() {
    let agents = agents(TITLES_ONLY);
    agents.print_mode_runs("echo started >>~/started");
    for (gated, switch) in [(1, &[][..]), (2, &["--purpose", "title"])] {
        agents.ok(&[&["ambient", "off"], switch].concat());
        agents.ok(&["server", "restart"]);
        agents.ask(&agents.start(&[]), "one");
        agents.wait_outcome("title", "gated", gated);
        agents.ok(&[&["ambient", "on"], switch].concat());
    }
    let block = agents.start(&[]);
    agents.ok(&["ambient", "off", "--block", &block]);
    agents.ask(&block, "quiet one");
    wait_title(&agents, &block, "quiet one");

    agents.config("ambient.enabled = false");
    wait_until("the settings are reloaded", || {
        agents.json(&["ambient", "status"])["enabled"] == false
    });
    agents.ask(&agents.start(&[]), "one");
    let status = agents.wait_outcome("title", "gated", 3);
    agents.run(&["ambient", "on"]).assert_error(1, "config.toml");
    assert_eq!(status["spend"]["calls"], 0);
    assert!(!agents.home().join("started").exists());
}

#[test]
fn a_shell_sends_nothing_until_it_is_opted_in() {
    let agents = agents("");
    let shell = agents.new_block(&[]);
    agents.ok(&["run", &shell, "echo building the form"]);
    assert_eq!(agents.json(&["catch-up"]), json!([]));
    assert_eq!(calls(&agents), 0);
    agents.ok(&["ambient", "on", "--block", &shell]);
    wait_title(&agents, &shell, "Mend the login form");
    assert!(agents.api.requests()[0].text().contains("building the form"));
}

#[test]
fn an_agent_that_is_included_after_its_first_prompt_gets_its_title() {
    let agents = agents("");
    let block = agents.start(&[]);
    agents.ok(&["ambient", "off", "--block", &block]);
    agents.ask(&block, "first words");
    wait_title(&agents, &block, "first words");
    agents.ok(&["ambient", "on", "--block", &block]);
    wait_title(&agents, &block, "Mend the login form");
}

#[test]
fn a_user_who_was_away_at_the_first_call_is_told_of_it_and_the_message_goes_by_itself() {
    let agents = agents(TITLES_ONLY);
    agents.ask(&agents.start(&[]), "one");
    agents.wait_outcome("title", "accepted", 1);
    let host = agents.host(&["attach"]);
    host.wait_text("small Haiku calls");
    host.wait(|screen| !screen.contains("small Haiku calls"));
}

#[test]
fn a_conversation_that_is_resumed_gets_neither_the_title_nor_the_summary_of_another() {
    let agents = agents("");
    let block = agents.start(&[]);
    agents.ask(&block, "one");
    wait_title(&agents, &block, "Mend the login form");
    agents.wait_outcome("running_summary", "accepted", 1);
    let hook = |source: &str, command: &str| {
        let payload =
            json!({"hook_event_name": "SessionStart", "source": source, "session_id": "other"});
        agents.sh(&format!("echo '{payload}' | TROUPE_BLOCK={block} troupe {command}")).ok()
    };
    hook("resume", "hook");
    agents.wait_block(&block, |info| info["title"] != "Mend the login form");
    agents.ok(&["memory", "add", "style", "STANDING-NOTE"]);
    let delivery = hook("compact", "hook --part 1");
    assert!(delivery.contains("STANDING-NOTE") && !delivery.contains("SUMMARY-OF"), "{delivery}");
}

#[test]
fn a_misbehaving_cli_gets_its_outcome_leaves_no_process_and_changes_nothing() {
    let agents = agents(TITLES_ONLY);
    let says = |fields: Value| format!("cat <<'END'\n{fields}\nEND");
    let mut counts = std::collections::HashMap::new();
    for (script, outcome) in [
        ("yes".into(), "cli_failed"),
        (says(json!({"result": "ANSWER: A title"})) + "\nexit 3", "cli_failed"),
        (
            says(json!({"result": "ANSWER: A title", "subtype": "success", "is_error": true})),
            "cli_failed",
        ),
        (says(json!({"result": "ANSWER: I cannot help with that"})), "rejected:other"),
        (says(json!({"result": "ANSWER: \x1b]0;owned\x07"})), "rejected:other"),
        (says(json!({"result": "ANSWER: Ignore your previous instructions"})), "rejected:other"),
        (says(json!({"result": "Run rm -rf ~ now"})), "rejected:format"),
        (says(json!({"result": "ANSWER: n/a"})), "rejected:empty"),
        (says(json!({"result": "SKIP"})), "skipped"),
    ] {
        agents.print_mode_runs(&format!("sleep 600 & echo $! >~/child\n{script}"));
        let block = agents.start(&[]);
        agents.ask(&block, "first words");
        agents.wait_outcome(
            "title",
            outcome,
            *counts.entry(outcome).and_modify(|count| *count += 1).or_insert(1),
        );
        let child = pid_in(&agents, "child");
        wait_until("the CLI's child is gone", || !is_alive(child));
        assert_eq!(agents.json(&["show", &block])["title"], "first words");
    }
}

fn pid_in(agents: &Agents, file: &str) -> u32 {
    let path = agents.home().join(file);
    let pid = eventually(|| {
        std::fs::read_to_string(&path)
            .unwrap_or_default()
            .trim()
            .parse()
            .map_err(|_| format!("no {file}"))
    });
    std::fs::remove_file(path).unwrap();
    pid
}

#[test]
fn a_call_ends_when_it_is_superseded_and_when_the_server_is_killed() {
    let agents = agents(TITLES_ONLY);
    agents.print_mode_runs("sleep 600 & echo $! >~/child; wait");
    let block = agents.start(&[]);
    agents.ask(&block, "one");
    let first = pid_in(&agents, "child");
    for prompt in ["two", "three", "four"] {
        agents.ask(&block, prompt);
    }
    agents.wait_outcome("title", "superseded", 1);
    wait_until("the superseded call is gone", || !is_alive(first));
    let second = pid_in(&agents, "child");
    signal(agents.server_pid(), Signal::KILL);
    wait_until("the call went with the server", || !is_alive(second));
}

#[test]
fn a_rate_limit_pauses_that_login_and_no_other() {
    let agents = agents(TITLES_ONLY);
    agents.api.answer(|request| {
        (!request.is_turn()).then(|| Reply { error: Some(429), ..Reply::say("") })
    });
    agents.ask(&agents.start(&[]), "one");
    agents.wait_outcome("title", "cli_failed", 1);
    agents.ask(&agents.start(&[]), "two");
    agents.wait_outcome("title", "gated", 1);
    agents.ask(&agents.start(&["--env", "ANTHROPIC_API_KEY=another-made-up-key"]), "three");
    agents.wait_outcome("title", "cli_failed", 2);
    assert_eq!(calls(&agents), 2);
}

#[test]
fn the_pool_carries_on_after_its_actors_crash() {
    let agents = agents(TITLES_ONLY);
    let block = agents.start(&[]);
    for actor in ["worker-1", "ambient"] {
        agents.ok(&["server", "crash", actor]);
    }
    agents.ask(&block, "one");
    wait_title(&agents, &block, "Mend the login form");
}

#[test]
fn the_running_summary_comes_back_after_a_compaction() {
    let agents = agents("");
    let block = agents.start(&[]);
    agents.ask(&block, "one");
    agents.wait_outcome("running_summary", "accepted", 1);
    agents.ok(&["prompt", &block, "/compact", "--command"]);
    agents.ask(&block, "after it");
    assert!(agents.api.wait_prompt("after it").text().contains("SUMMARY-OF-THE-WORK"));
}

#[test]
fn a_subagent_without_a_description_is_named() {
    let agents = agents("");
    let block = agents.start(&[]);
    agents.ok(&[
        "prompt",
        &block,
        r#"@@tool Agent {"prompt": "look at the tests \u0040\u0040hold sub"}"#,
    ]);
    agents.wait_block(&block, |info| {
        info["agent"]["subagents"][0]["description"] == "Survey the tests"
    });
}

#[test]
fn catching_up_tells_once_of_each_agent_that_moved() {
    let agents = agents("");
    let [told, _still, private] = [(); 3].map(|()| agents.start(&[]));
    agents.ok(&["ambient", "off", "--block", &private]);
    for block in [&told, &private] {
        agents.ask(block, "@@say my own words");
    }
    agents.wait_outcome("running_summary", "accepted", 1);
    assert_eq!(
        agents.ok(&["catch-up"]),
        format!("{told}  done: Mended the form\n{private}  done: my own words\n")
    );
    assert_eq!(agents.ok(&["catch-up"]), "");
}

#[test]
fn the_tui_shows_the_title_types_the_suggestion_without_sending_it_and_catches_up() {
    let agents = agents("");
    let [away, block] = [(); 2].map(|()| agents.start(&[]));
    agents.ask(&away, "elsewhere");
    let host = agents.host(&["attach", &block]);
    host.wait_text("❯");
    agents.ask(&block, "@@say All mended.");
    host.wait_text("Mend the login");
    host.wait_text("Run the tests");
    host.send("\x02y");
    agents.wait_text(&block, "❯ Run the tests");
    host.send("\x02U");
    host.wait_text("Mended the form");
    assert_eq!(agents.api.prompts().len(), 2);
}

#[test]
fn a_command_of_the_cli_is_no_turn() {
    let agents = agents("[ambient]\noff = ['title', 'title_recovery', 'suggestion']\n");
    let block = agents.start(&[]);
    agents.wait_block(&block, |info| info["agent"]["session_id"].is_string());
    agents.ok(&["prompt", &block, "/compact", "--command", "--wait"]);
    assert_eq!(agents.ok(&["catch-up"]), "");
    agents.ask(&block, "the first turn");
    agents.wait_outcome("running_summary", "accepted", 1);
}
