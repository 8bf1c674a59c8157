//! Ambient calls, with the real CLIs.

use troupe_dev::agent::{Agents, Cli, MockApi, Reply, Request};
use troupe_dev::{is_alive, json, wait_until};

fn answer(request: &Request) -> Option<Reply> {
    let system = request.body["system"].to_string();
    let answer = if system.contains("could carry on") {
        "Goal: SUMMARY-OF-THE-WORK"
    } else {
        "ANSWER: Mend the form"
    };
    is_ambient(request).then(|| Reply::say(answer))
}

fn is_ambient(request: &Request) -> bool {
    request.body["system"].to_string().contains("in a <conversation> tag")
}

fn claude() -> Agents {
    let agents = Agents::with_ambient(Cli::Claude);
    agents.api.answer(answer);
    agents
}

#[test]
fn claude_gets_a_title_by_a_small_bare_call_and_its_summary_back_after_a_compaction() {
    let agents = claude();
    agents.write("CLAUDE.md", "PROJECT-RULES");
    agents.write(".claude/CLAUDE.md", "USER-RULES");
    let hook = json!([{"hooks": [{"type": "command", "command": "echo fired >>~/hooks"}]}]);
    agents.write(".claude/settings.json", json!({"hooks": {"SessionStart": hook}}).to_string());
    agents.ok(&["memory", "add", "style", "STANDING-NOTE"]);
    let block = agents.start(&[]);
    let secret = format!("ghp_{}", "Ab1".repeat(12));
    agents.ask(&block, &format!("mend the form, with {secret}"));
    agents.wait_block(&block, |info| info["title"] == "Mend the form");
    agents.wait_outcome("running_summary", "accepted", 1);

    let calls: Vec<_> =
        agents.api.requests().into_iter().filter(|request| is_ambient(request)).collect();
    assert_eq!(calls.len(), 2);
    for call in calls {
        let body = call.body.to_string();
        assert!(call.body["model"].as_str().unwrap().contains("haiku") && !call.is_turn());
        assert!(body.len() < 10_000 && body.contains("mend the form"), "{body}");
        for absent in ["PROJECT-RULES", "USER-RULES", "STANDING-NOTE", &secret] {
            assert!(!body.contains(absent), "{absent} in {body}");
        }
    }
    assert_eq!(
        agents.sh("cat ~/hooks; find ~/.claude/projects -name '*.jsonl' | wc -l").ok(),
        "fired\n1\n"
    );

    agents.ok(&["prompt", &block, "/compact", "--command"]);
    agents.ask(&block, "after it");
    assert!(agents.api.wait_prompt("after it").text().contains("SUMMARY-OF-THE-WORK"));
}

#[test]
fn a_call_follows_the_blocks_gateway_or_is_not_made() {
    for (file, flag, outcome) in [
        (".claude/settings.json", false, "accepted"),
        ("flag.json", true, "accepted"),
        ("work/.claude/settings.local.json", false, "gated"),
    ] {
        let (agents, gateway) = (claude(), MockApi::start());
        gateway.answer(answer);
        agents.config("ambient.off = ['running_summary', 'title_recovery']");
        agents.write("work/README", "");
        let file =
            agents.write(file, json!({"env": {"ANTHROPIC_BASE_URL": gateway.url()}}).to_string());
        let flags = if flag { vec!["--settings", &file] } else { vec![] };
        let block = agents.new_block(&[&["--cwd", "work", "--", "claude"], &*flags].concat());
        agents.wait_state(&block, "idle");
        agents.ask(&block, "hello");
        agents.wait_outcome("title", outcome, 1);
        assert_eq!(gateway.prompts(), ["hello"], "{file}");
        assert_eq!(
            gateway.requests().iter().any(|request| is_ambient(request)),
            outcome == "accepted"
        );
        assert!(agents.api.requests().is_empty(), "{file}");
    }
}

#[test]
fn codex_and_gemini_send_nothing_by_default() {
    for cli in [Cli::Codex, Cli::Gemini] {
        let agents = Agents::with_ambient(cli);
        let block = agents.start(&[]);
        agents.ask(&block, "first words");
        agents.wait_block(&block, |info| info["title"] == "first words");
        assert!(agents.ok(&["catch-up"]).contains("MOCK-OK"));
        let status = agents.json(&["ambient", "status"]);
        assert_eq!((&status["outcomes"], &status["spend"]["calls"]), (&json!({}), &json!(0)));
    }
}

/// Here, because it must sit out the time limit.
#[test]
fn a_cli_that_hangs_times_out_and_is_killed() {
    let agents = Agents::with_ambient(Cli::Fake);
    agents.config("ambient.off = ['running_summary', 'title_recovery']");
    agents.print_mode_runs("trap '' TERM; sleep 600 & echo $! >~/child; wait");
    agents.ask(&agents.start(&[]), "one");
    agents.wait_outcome("title", "timeout", 1);
    let child = agents.sh("cat ~/child").ok().trim().parse().unwrap();
    wait_until("the CLI is gone", || !is_alive(child));
}
