//! The safe path by which prompts reach an agent.

use super::*;

#[test]
fn a_hundred_prompts_each_arrive_once_and_whole_however_the_agent_reads() {
    let kinds = [
        "burst",
        "burst,no-paste-mode",
        "burst,slow-reader",
        "burst,slow-reader,no-paste-mode",
        "burst,no-hooks,no-status",
    ];
    for_each(&[kinds, kinds].concat(), |agents, block| {
        let prompts: Vec<_> = (0..10)
            .map(|n| format!("{}prompt 第{n}", "a line of café text\n".repeat(n % 2 * 1200)))
            .collect();
        for prompt in &prompts {
            agents.run_with_input(&["prompt", block, "-", "--queue"], &**prompt).ok();
        }
        agents.ok(&["wait", block, "--state", "idle"]);
        assert!(agents.api.prompts() == prompts, "got {:.40?}", agents.api.prompts());
    });
}

#[test]
fn a_wait_follows_its_own_turn_and_no_other() {
    for_each(&EVIDENCE, |agents, block| {
        agents.ok(&["send", block, "@@hold first @@say the user's", "--enter"]);
        agents.wait_state(block, "working");
        let asked = agents.spawn(&["prompt", block, "@@say ours", "--wait"]);
        wait_held(agents, block, "busy");
        agents.api.release("first");
        assert_eq!(asked.finish().ok(), "ours\n");

        let count = std::sync::atomic::AtomicU32::new(0);
        let next = move || count.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        agents
            .api
            .answer(move |_| Some(troupe_dev::agent::Reply::say(format!("{}\x1b[2J", next()))));
        for turn in 0..3 {
            assert_eq!(agents.ask(block, "the same again"), format!("{turn}[2J\n"));
        }
    });
}

#[test]
fn an_enter_that_is_ignored_is_reported_and_not_pressed_again() {
    let agents = fake();
    agents.config("[agents]\nconfirm_timeout = 0.3\n");
    let block = agents.start_with("ignore-enter");
    agents.run(&["prompt", &block, "hello", "--wait"]).assert_error(1, "not submitted");

    let app = agents.app(&[]);
    app.write("\x1b]7501;state=idle\x07");
    agents.wait_state(&app.block, "idle");
    agents.run(&["prompt", &app.block, "hello"]).assert_error(1, "not submitted");
    agents.ok(&["send", &app.block, "END"]);
    app.expect("hello\rEND");
}

#[test]
fn a_draft_survives_and_the_prompt_goes_alone_afterwards() {
    for_each(&["", "no-status,no-hooks"], |agents, block| {
        agents.ok(&["send", block, "DRAFT"]);
        agents.wait_text(block, "DRAFT");
        let asked = agents.spawn(&["prompt", block, "TASK"]);
        wait_held(agents, block, "draft");
        agents.ok(&["keys", block, "Enter"]);
        asked.finish().ok();
        agents.api.wait_prompt("TASK");
        assert_eq!(agents.api.prompts(), ["DRAFT", "TASK"]);
    });
}

#[test]
fn a_prompt_approves_no_dialog_and_picks_from_no_picker() {
    for_each(&EVIDENCE, |agents, block| {
        for opener in ["@@bash touch approved", "/model"] {
            agents.ok(&["prompt", block, opener, "--command"]);
            agents.wait_text(block, "esc to cancel");
            let asked = agents.spawn(&["prompt", block, "1", "--wait"]);
            wait_held(agents, block, "dialog");
            agents.ok(&["keys", block, "Esc"]);
            assert_eq!(asked.finish().ok(), "MOCK-OK\n");
        }
        assert!(!agents.home().join("approved").exists());
        assert!(!agents.ok(&["read", block]).contains("Saved model"));
    });
}

#[test]
fn a_dialog_that_opens_during_the_paste_gets_no_enter() {
    let agents = fake();
    let block = agents.start_with("dialog-on-paste");
    agents.run(&["prompt", &block, "hello"]).assert_error(1, "a dialog opened");
    agents.ok(&["keys", &block, "Esc"]);
    assert!(!agents.wait_text(&block, "? for shortcuts").contains("Saved model"));
}

#[test]
fn text_is_never_a_command_unless_asked() {
    let agents = fake();
    let block = agents.start(&[]);
    for text in ["!touch ran", " /exit", "exit", r"ends in \"] {
        assert_eq!(agents.ask(&block, text), "MOCK-OK\n");
        agents.api.wait_prompt(text);
    }
    assert!(!agents.home().join("ran").exists());
    agents.ok(&["prompt", &block, "!touch ran", "--command", "--wait"]);
    assert!(agents.home().join("ran").exists());
    agents.run(&["prompt", &block, " "]).assert_error(1, "empty");
}

#[test]
fn a_time_out_an_interrupt_and_a_cancel_each_withdraw_a_prompt() {
    let agents = fake();
    let block = agents.start(&[]);
    agents.ok(&["prompt", &block, "@@hold turn"]);
    agents.run(&["prompt", &block, "late", "--timeout", "0.1"]).assert_error(124, "withdrawn");

    let interrupted = agents.spawn(&["prompt", &block, "interrupted", "--wait"]);
    wait_held(&agents, &block, "busy");
    // Not INT, which is inherited as ignored if the tests run in the background.
    interrupted.signal(Signal::TERM);
    agents.wait_block(&block, |info| info["agent"]["queued"] == 0);

    let cancelled = agents.ok(&["prompt", &block, "cancelled", "--queue"]);
    agents.ok(&["prompt", &block, "kept", "--queue"]);
    agents.ok(&["queue", &block, "--cancel", cancelled.trim()]);
    agents.run(&["queue", &block, "--cancel", "99"]).assert_error(1, "no prompt 99");
    assert!(agents.ok(&["queue", &block]).contains("kept"));
    agents.api.release("turn");
    agents.ok(&["wait", &block, "--state", "idle"]);
    assert_eq!(agents.api.prompts(), ["@@hold turn", "kept"]);
}

#[test]
fn a_prompt_for_an_agent_that_exits_never_reaches_its_shell() {
    let agents = fake();
    let killed = typed(&agents, "claude");
    agents.ok(&["prompt", &killed, "@@hold never"]);
    let asked = agents.spawn(&["prompt", &killed, "touch leaked"]);
    wait_held(&agents, &killed, "busy");
    kill_agent(&agents, &killed);
    asked.finish().assert_error(1, "exited first");

    let dying = typed(&agents, "FAKE_AGENT=die-on-paste claude");
    agents.run(&["prompt", &dying, "touch leaked"]).assert_error(1, "exited first");

    let hung = typed(&agents, "FAKE_AGENT=deaf claude");
    let asked = agents.spawn(&["prompt", &hung, "touch leaked\ntouch leaked"]);
    wait_typing(&agents, &hung);
    kill_agent(&agents, &hung);
    asked.finish().assert_error(1, "exited first");

    for block in [killed, dying, hung] {
        agents.ok(&["send", &block, "\x1b[201~\recho $((6*7)).\r"]);
        assert!(!agents.wait_text(&block, "42.").contains("leaked"));
    }
}

#[test]
fn what_an_agent_dies_without_reading_is_not_run_by_its_shell() {
    // The server is stopped meanwhile, so that the shell reads before anything can be taken back.
    let script = r#"
import os, select, signal, sys, tty
pastes = sys.argv[2] == "pastes"
if pastes:
    tty.setraw(0)
os.write(1, b"\x1b[?2004h" * pastes + b"\x1b]7501;state=idle\x07")
if pastes:
    os.read(0, 6)
select.select([0], [], [])
os.kill(int(sys.argv[1]), signal.SIGSTOP)
os.kill(os.getpid(), signal.SIGKILL)
"#;
    for (reads, text) in [("pastes", "touch leaked\ntouch leaked\n#"), ("lines", "touch leaked")] {
        let agents = fake();
        agents.write("agent.py", script);
        let block = agents.new_block(&[]);
        let server = agents.json(&["server", "status"])["pid"].as_u64().unwrap() as u32;
        agents.ok(&["run", &block, "true"]);
        let line = format!("python3 agent.py {server} {reads}; : > back");
        agents.ok(&["send", &block, &line, "--enter"]);
        agents.wait_state(&block, "idle");
        let asked = agents.spawn(&["prompt", &block, text]);
        troupe_dev::wait_until("the shell is back", || agents.home().join("back").exists());
        signal(server, Signal::CONT);
        asked.finish().assert_error(1, "exited first");
        agents.ok(&["send", &block, "echo $((6*7))", "--enter"]);
        agents.wait_text(&block, "42\n");
        assert!(!agents.sh("ls").ok().contains("leaked"), "{reads}");
    }
}

#[test]
fn an_agent_under_a_shell_gets_a_prompt_whole_whether_it_reads_pastes_or_lines() {
    let agents = fake();
    let text = format!("{}end", "a line of café text\n\n".repeat(50));
    agents.ask(&typed(&agents, "claude"), &text);
    agents.api.wait_prompt(&text);

    let script = r#"
print("\x1b]7501;state=idle\x07", end="", flush=True)
open("got", "w").write(input())
print("\x1b]7501;state=working\x07", flush=True)
input()
"#;
    agents.write("agent.py", script);
    let (block, line) = (typed(&agents, "python3 agent.py"), "word ".repeat(2000) + "end");
    agents.ok(&["prompt", &block, &line]);
    assert_eq!(agents.sh("cat got").ok(), line);
}

#[test]
fn a_prompt_waits_while_its_agent_is_suspended() {
    let agents = fake();
    let block = typed(&agents, "claude");
    agents.ok(&["keys", &block, "C-z"]);
    agents.wait_reason(&block, "unknown", "suspended");
    let asked = agents.spawn(&["prompt", &block, "@@say back", "--wait"]);
    wait_held(&agents, &block, "not_in_foreground");
    agents.ok(&["send", &block, "fg", "--enter"]);
    assert_eq!(asked.finish().ok(), "back\n");
}
