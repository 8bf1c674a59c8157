//! Memory reaches each real CLI once for each reset.

use troupe_dev::agent::{Agents, Cli};
use troupe_dev::tool;

fn with_notes(cli: Cli) -> Agents {
    let agents = Agents::new(cli);
    agents.store_notes();
    agents
}

#[test]
fn claude_code_gets_memory_through_its_hook() {
    let agents = with_notes(Cli::Claude);
    agents.assert_notes_outlast_resets(&agents.start(&[]), "hook");
}

#[test]
fn claude_code_with_hooks_disabled_has_memory_typed() {
    let agents = with_notes(Cli::Claude);
    agents.write(".claude/settings.json", r#"{"disableAllHooks": true}"#);
    agents.assert_notes_outlast_resets(&agents.start(&[]), "typed");
}

#[test]
fn claude_code_is_repaired_when_session_start_fails_at_a_compaction() {
    let agents = with_notes(Cli::Claude);
    let failing = r#"#!/bin/sh
        payload=$(cat)
        case $payload in *'"source":"compact"'*) exit 1 ;; esac
        printf %s "$payload" | troupe "$@""#;
    let failing = agents.script("failing-troupe", failing);
    agents.script(
        "claude",
        &format!("#!/bin/sh\nTROUPE_BIN={failing} exec {} \"$@\"", tool("claude")),
    );
    let block = agents.start(&[]);
    agents.turn(&block, "first").assert_notes(1);
    agents.slash(&block, "/compact");
    agents.turn(&block, "after a compaction").assert_notes(1);
    agents.call_a_tool_after_the_next_compaction();
    agents.turn(&block, "@@bash echo hi @@tokens 995000").assert_notes(1);
    agents.wait_deliveries(&block, &["startup hook", "compact repair", "compact repair"]);
}

#[test]
fn codex_gets_memory_once_from_its_late_hook() {
    let agents = with_notes(Cli::Codex);
    let block = agents.start(&[]);
    // Longer than another CLI's hook may be silent.
    agents.ok(&["wait", &block, "--quiet", "4500"]);
    agents.turn(&block, "first").assert_notes(1);
    for command in ["/compact", "/clear"] {
        agents.slash(&block, command);
        agents.turn(&block, "after a command").assert_notes(1);
    }
    agents.ok(&["restart", &block]);
    agents.turn(&block, "after a resume").assert_notes(1);
    agents.wait_deliveries(&block, &["startup hook", "compact hook", "clear hook"]);
}

#[test]
fn gemini_cli_has_memory_typed_at_start_and_after_each_reset() {
    let agents = with_notes(Cli::Gemini);
    let block = agents.start(&[]);
    agents.turn(&block, "first").assert_notes(1);
    for command in ["/compress", "/clear"] {
        // It keeps a compression only if that makes the context smaller.
        agents.turn(&block, "@@tokens 50000").assert_notes(1);
        agents.slash(&block, command);
        agents.turn(&block, "after a command").assert_notes(1);
    }
    agents.wait_deliveries(&block, &["startup typed", "compact typed", "clear typed"]);
}
