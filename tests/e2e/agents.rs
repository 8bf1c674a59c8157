//! The real Claude Code, Codex and Gemini CLI, against the mock API.

use std::time::Instant;

use troupe_dev::agent::{Agents, Cli};
use troupe_dev::{Signal, Value, json, signal};

/// Waits for a sign on the screen, and then for the state. `--nocapture` shows the time between.
#[track_caller]
fn step(agents: &Agents, block: &str, sign: &str, state: &str) {
    agents.wait_text(block, sign);
    let shown = Instant::now();
    agents.wait_state(block, state);
    println!("{:?}: {state} at most {:?} after {sign:?}", agents.cli, shown.elapsed());
}

/// Presses a key at a dialog until that has gone: for its first moments, a dialog ignores keys.
fn answer(agents: &Agents, block: &str, key: &str) {
    let mut presses = 0;
    troupe_dev::wait_until("the dialog has gone", || {
        agents.ok(&["keys", block, key]);
        presses += 1;
        let others = "idle,working,error";
        agents.run(&["wait", block, "--state", others, "--timeout", "2"]).code == 0
    });
    // A CLI that was only slow has the other presses in its input box.
    (1..presses).for_each(|_| drop(agents.ok(&["keys", block, "Backspace"])));
}

/// Takes an idle agent through every state. `deny` is the key that refuses a command.
fn goes_through_every_state(agents: &Agents, block: &str, deny: &str, refused: &str) {
    let exists = |file: &str| agents.home().join(file).exists();
    agents.ok(&["prompt", block, "@@hold turn @@say one two"]);
    agents.api.wait_prompt("hold");
    step(agents, block, "esc to", "working");
    agents.api.release("turn");
    step(agents, block, " one two\n", "done");
    assert_eq!(agents.ok(&["reply", block]), "one two\n");
    let agent = agents.wait_block(block, |info| info["agent"]["context_tokens"] == 1220);
    assert!(agent["agent"]["session_id"].is_string());

    let ask = |file: &str| {
        let asked = agents.spawn(&["prompt", block, &format!("@@bash touch {file}"), "--wait"]);
        step(agents, block, " 1. ", "blocked");
        agents.wait_reason(block, "blocked", "");
        asked.finish().assert_error(3, "dialog");
    };
    ask("approved");
    answer(agents, block, "1");
    step(agents, block, "DONE", "done");
    assert!(exists("approved"));

    ask("denied");
    answer(agents, block, deny);
    step(agents, block, refused, "idle");

    // A prompt that meets a dialog waits, and goes once the dialog has gone.
    ask("escaped");
    agents.run(&["prompt", block, "1", "--timeout", "0.5"]).assert_error(124, "dialog");
    let waiting = agents.spawn(&["prompt", block, "@@say after", "--wait"]);
    agents.wait_block(block, |info| info["agent"]["queued"] == 1);
    agents.ok(&["keys", block, "Esc"]);
    assert_eq!(waiting.finish().ok(), "after\n");
    assert!(!exists("denied") && !exists("escaped"));

    let failing = agents.spawn(&["prompt", block, "@@err 400", "--wait"]);
    step(agents, block, "mock error", "error");
    agents.wait_reason(block, "error", "400");
    failing.finish().assert_error(1, "400");

    for text in
        ["!touch ran", "/help me", "exit", r"ends in \", "1. one\n2. two", &"wrap ".repeat(150)]
    {
        assert_eq!(agents.ask(block, text), "MOCK-OK\n", "{text}");
        agents.api.wait_prompt(text.trim());
    }
    assert_eq!(agents.ask(block, "# no\u{200b} note @@say text"), "text\n");
    agents.write("notes.txt", "some notes");
    assert_eq!(agents.ask(block, "sum up @notes.txt for me@x"), "MOCK-OK\n");
    assert!(!exists("ran"));
}

/// Sends `count` prompts from 10 bytes to 100 KB, each of which must reach the model once and whole.
fn takes_prompts(agents: &Agents, block: &str, count: i32) {
    for n in 0..count {
        let size = 10f64.powf(1.0 + 4.0 * f64::from(n) / f64::from(count - 1)) as usize;
        let words =
            (0..).map(|word| format!("é{word}{}", if word % 12 == 11 { '\n' } else { ' ' }));
        let filler: String = words.take(size / 4).collect();
        let text = format!("{}@@say {n}", &filler[..filler.floor_char_boundary(size - 8)]);
        let before = agents.api.prompts().len();
        assert_eq!(agents.ask(block, &text), format!("{n}\n"));
        let arrived = agents.api.prompts().split_off(before);
        assert!(
            matches!(&arrived[..], [one] if one.contains(&text)),
            "{size} bytes: {arrived:.300?}"
        );
    }
}

fn wait_recorded(agents: &Agents, block: &str, words: &str) {
    let transcript = agents.json(&["explain", block])["transcript"].take();
    troupe_dev::wait_until("the turn is on disk", || {
        std::fs::read_to_string(transcript.as_str().unwrap()).is_ok_and(|text| text.contains(words))
    });
}

/// After `kill -9`, the model is sent the earlier conversation, and the first prompt only as that.
fn resumes(agents: &Agents, block: &str) {
    agents.ask(block, "before the crash");
    let session = agents.json(&["show", block])["agent"]["session_id"].take();
    wait_recorded(agents, block, "before the crash");
    signal(agents.json(&["show", block])["pid"].as_u64().unwrap() as u32, Signal::KILL);
    agents.wait_block(block, |info| info["restarts"] == 1);
    assert_eq!(agents.ask(block, "@@say resumed"), "resumed\n");
    assert!(agents.api.wait_prompt("resumed").text().contains("before the crash"));
    assert_eq!(agents.json(&["show", block])["agent"]["session_id"], session);
}

fn outlives_the_server(agents: &Agents, block: &str) {
    let asked = agents.spawn(&["prompt", block, "@@hold server @@say survived", "--wait"]);
    agents.api.wait_prompt("hold server");
    agents.wait_state(block, "working");
    agents.kill_server();
    assert_eq!(agents.json(&["show", block])["agent"]["state"], "working");
    agents.api.release("server");
    assert_eq!(asked.finish().ok(), "survived\n");
    agents.wait_state(block, "done");
}

fn follows_a_clear(agents: &Agents, block: &str) {
    let session = agents.json(&["show", block])["agent"]["session_id"].take();
    agents.ok(&["prompt", block, "/clear", "--command", "--wait"]);
    assert_eq!(agents.ask(block, "@@say cleared"), "cleared\n");
    assert_ne!(agents.json(&["show", block])["agent"]["session_id"], session);
}

fn heard_hooks(agents: &Agents, block: &str) -> bool {
    agents.json(&["explain", block])["hooks_heard"].as_bool().unwrap()
}

#[test]
fn claude_code_is_followed_and_resumed() {
    let agents = Agents::new(Cli::Claude);
    let own =
        r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "touch own-hook"}]}]}}"#;
    let settings = agents.write(".claude/settings.json", own);
    let block = agents.start(&[]);
    goes_through_every_state(&agents, &block, "4", "Interrupted");
    assert!(heard_hooks(&agents, &block) && agents.home().join("own-hook").exists());
    outlives_the_server(&agents, &block);
    follows_a_clear(&agents, &block);
    resumes(&agents, &block);
    assert_eq!(std::fs::read_to_string(settings).unwrap(), own);
}

#[test]
fn claude_code_is_followed_and_resumed_with_its_hooks_disabled() {
    let agents = Agents::new(Cli::Claude);
    agents.write(".claude/settings.json", r#"{"disableAllHooks": true}"#);
    let block = agents.start(&[]);
    goes_through_every_state(&agents, &block, "4", "Interrupted");
    assert!(!heard_hooks(&agents, &block));
    follows_a_clear(&agents, &block);
    resumes(&agents, &block);
}

#[test]
fn claude_code_takes_a_hundred_prompts() {
    let agents = Agents::new(Cli::Claude);
    takes_prompts(&agents, &agents.start(&[]), 100);
}

#[test]
fn claude_code_in_a_shell_shows_its_trust_dialog_pickers_and_background_work() {
    let mut agents = Agents::new(Cli::Claude);
    agents.set_env("CLAUDE_CODE_NO_FLICKER", "0");
    let untrusted = agents.root().join("tmp").display().to_string();
    let asking = agents.new_block(&["--cwd", &untrusted, "--", "claude"]);
    agents.wait_reason(&asking, "blocked", "trust");
    agents.run(&["prompt", &asking, "yes", "--timeout", "0.3"]).assert_error(124, "dialog");
    agents.ok(&["rm", &asking]);

    let block = agents.new_block(&["--size", "40x24"]);
    agents.ok(&["send", &block, "claude --permission-mode manual --allowedTools Bash", "--enter"]);
    agents.wait_state(&block, "idle");
    agents.ok(&["prompt", &block, "/model", "--command"]);
    agents.wait_state(&block, "blocked");
    agents.ok(&["keys", &block, "Esc"]);
    assert_eq!(agents.ask(&block, &"wrap ".repeat(150)), "MOCK-OK\n");

    let subagent = r#"@@tool Agent {"description": "Look", "prompt": "@\u0040hold sub", "subagent_type": "general-purpose"}"#;
    assert_eq!(agents.ask(&block, subagent), "DONE\n");
    let is_done_but_for_one = |agent: &Value| agent["state"] == "done" && agent["background"] == 1;
    agents.wait_block(&block, |info| {
        is_done_but_for_one(&info["agent"])
            && info["agent"]["subagents"][0]["description"] == "Look"
    });
    assert_eq!(agents.ask(&block, "@@say meanwhile"), "meanwhile\n");
    agents.api.release("sub");
    agents.ok(&["wait", &block, "--state", "idle", "--no-background"]);
    agents.ask(&block, r#"@@tool Bash {"command": "sleep 600", "run_in_background": true}"#);
    agents.wait_block(&block, |info| is_done_but_for_one(&info["agent"]));
    assert!(heard_hooks(&agents, &block));
}

#[test]
fn codex_is_followed_and_resumed() {
    let agents = Agents::new(Cli::Codex);
    let block = agents.start(&[]);
    goes_through_every_state(&agents, &block, "3", "interrupted");
    takes_prompts(&agents, &block, 5);
    outlives_the_server(&agents, &block);
    follows_a_clear(&agents, &block);
    resumes(&agents, &block);
}

#[test]
fn codex_needs_no_hooks_and_takes_a_prompt_past_a_draft() {
    let agents = Agents::new(Cli::Codex);
    let block = agents.new_block(&["--", "codex"]);
    agents.wait_text(&block, "Hooks need review");
    agents.run(&["prompt", &block, "2", "--timeout", "0.3"]).assert_error(124, "dialog");
    agents.ok(&["keys", &block, "Esc"]);
    assert_eq!(agents.ask(&block, "@@say typed"), "typed\n");
    agents.ok(&["send", &block, "DRAFT"]);
    agents.wait_text(&block, "› DRAFT");
    assert_eq!(agents.ask(&block, "@@say queued"), "queued\n");
    assert_eq!(agents.api.prompts(), ["@@say typed", "@@say queued"]);
    assert!(agents.ok(&["read", &block]).contains("› DRAFT") && !heard_hooks(&agents, &block));
}

#[test]
fn gemini_cli_is_followed_and_resumed() {
    let agents = Agents::new(Cli::Gemini);
    let block = agents.start(&[]);
    goes_through_every_state(&agents, &block, "3", "cancelled");
    takes_prompts(&agents, &block, 5);
    follows_a_clear(&agents, &block);
    resumes(&agents, &block);
}

#[test]
fn claude_code_tells_a_forks_turn_a_refused_prompt_and_a_shell_command() {
    let agents = Agents::new(Cli::Claude);
    let guard = json!({"type": "command", "command": "! grep -q FORBIDDEN || exit 2"});
    let settings = json!({"hooks": {"UserPromptSubmit": [{"hooks": [guard]}]}});
    agents.write(".claude/settings.json", settings.to_string());
    let first = agents.new_block(&["--", "claude", "@@say first"]);
    agents.ok(&["wait", &first, "--state", "idle"]);
    assert_eq!(agents.ok(&["reply", &first]), "first\n");
    wait_recorded(&agents, &first, "end_turn");
    agents.ok(&["rm", &first]);

    let fork = agents.new_block(&["--", "claude", "--continue", "--fork-session"]);
    assert_eq!(agents.ask(&fork, "@@say forked"), "forked\n");
    agents.ok(&["prompt", &fork, "!touch ran", "--command", "--wait"]);
    troupe_dev::wait_until("it has run", || agents.home().join("ran").exists());
    agents.run(&["prompt", &fork, "FORBIDDEN", "--wait"]).assert_error(1, "blocked by hook");
}

#[test]
fn codex_keeps_a_forked_conversation_and_leaves_a_cleared_one_before_its_hook_says_so() {
    let agents = Agents::new(Cli::Codex);
    let block = agents.start(&[]);
    agents.ask(&block, "forget this");
    agents.ok(&["prompt", &block, "/fork", "--command", "--wait"]);
    agents.ok(&["restart", &block]);
    agents.ask(&block, "forked");
    assert!(agents.api.wait_prompt("forked").text().contains("forget this"));

    let session = agents.json(&["show", &block])["agent"]["session_id"].take();
    agents.ok(&["prompt", &block, "/clear", "--command", "--wait"]);
    agents.wait_block(&block, |info| info["agent"]["session_id"] != session);
    agents.ok(&["restart", &block]);
    agents.ask(&block, "afresh");
    assert!(!agents.api.wait_prompt("afresh").text().contains("forget this"));
    agents.ok(&["prompt", &block, "!touch ran", "--command", "--wait"]);
    troupe_dev::wait_until("it has run", || agents.home().join("ran").exists());
}

#[test]
fn gemini_cli_gives_no_reply_to_a_compression() {
    let agents = Agents::new(Cli::Gemini);
    let block = agents.start(&[]);
    for earlier in ["@@say short", "@@tokens 50000"] {
        agents.ask(&block, earlier);
        assert_eq!(agents.ok(&["prompt", &block, "/compress", "--command", "--wait"]), "");
    }
    agents.run(&["prompt", &block, "!ls", "--command"]).assert_error(1, "only as a key");
}

#[test]
fn an_agent_that_is_typed_into_zsh_or_fish_gets_our_hooks() {
    let agents = Agents::new(Cli::Fake);
    agents.write(".zshrc", "");
    for shell in ["zsh", "fish"] {
        let block = agents.new_block(&["--", shell]);
        agents.ok(&["run", &block, "true"]);
        agents.ok(&["send", &block, "claude 'two words'", "--enter"]);
        agents.wait_state(&block, "done");
        assert!(heard_hooks(&agents, &block), "{shell}");
    }
    assert_eq!(agents.api.prompts(), ["two words"; 2]);
}
