//! Claude Code.

use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;
use std::{fs, io};

use regex::Regex;
use serde_json::{Map, Value, json};
use troupe_proto::agent::{AgentKind, Outcome};
use troupe_proto::presence::HARMLESS_TOOLS;

use super::{
    Adapter, Args, ContextHooks, Extras, Located, Missed, Search, Syntax, children, hook_command,
    items, text_of,
};
use crate::agents::screen::{Rules, pattern};
use crate::agents::transcript::Entry;

const EVENTS: &str = "SessionStart UserPromptSubmit PreToolUse PermissionRequest PostToolUse \
    PostToolUseFailure Stop StopFailure SubagentStart SubagentStop PreCompact";

pub static ADAPTER: Adapter = Adapter {
    kind: AgentKind::Claude,
    command: "claude",
    package: "@anthropic-ai/claude-code/cli",
    app: Some("claude-code"),
    syntax: Syntax {
        valued: "--agent --agents --append-system-prompt --autocompact --debug-file --effort \
            --environment --fallback-model --input-format --json-schema --max-budget-usd --model -n \
            --name --output-format --permission-mode --permission-prompts --plugin-dir --plugin-url \
            --session-id --setting-sources --settings --system-prompt --system-prompt-snapshot \
            --append-system-prompt-file --system-prompt-file",
        variadic: "--add-dir --allowedTools --allowed-tools --betas --disallowedTools \
            --disallowed-tools --file --mcp-config --tools",
        optional: "--cloud -d --debug --from-pr --prompt-suggestions --remote-control -r --resume \
            --teleport -w --worktree",
        switches: "--allow-account-switch --allow-dangerously-skip-permissions --ax-screen-reader \
            --bare --brief --chrome --continue --dangerously-skip-permissions \
            --disable-slash-commands --exclude-dynamic-system-prompt-sections --fork-session --ide \
            --no-chrome --no-session-persistence --print --restricted --safe-mode \
            --strict-mcp-config --tmux --verbose",
        batch: "-p --print -h --help -v --version --bg --background --desktop accept-program agents \
            attach auth auto-mode doctor gateway import install logs mcp plugin plugins purge \
            respawn rm setup-token stop kill ultrareview update upgrade",
        resuming: "-c --continue -r --resume --from-pr --teleport",
        once: "--session-id --fork-session -w --worktree --tmux --file",
        prompting: "",
    },
    rules: LazyLock::new(|| Rules {
        busy_title: pattern("^[◐◑◒◓⠁-⣿]"),
        blocked_title: None,
        ready_title: Some(pattern("^✳")),
        prompt: pattern("^(│ )?[❯>!]([ \u{a0}]|$)"),
        placeholder: pattern("^Try \""),
        cursor_marks_box: false,
        pointer: &['❯', '>'],
        progress: pattern(
            r"^([·✢✳✶✻✽*⠁-⣿] [^ ].*(…|\.\.\.|esc to interrupt)| *⎿[ \u{a0}]+Running…)",
        ),
        busy_footer: Some(pattern("esc to interrupt")),
        background: Some(pattern("([0-9]+) (shell|background task|monitor)")),
    }),
    entries,
    locate,
    extend,
    resume: |session| vec!["--resume".into(), session.into()],
    loads_late: false,
    inbox: None,
    needs_paste_mode: false,
    takes_shell_commands: true,
    context: ContextHooks {
        is_capped: true,
        missed: Missed::WhenIdle,
        bare_flags: "--bare --safe-mode",
    },
    enter_gap: Duration::from_millis(180),
};

/// A plugin, since a second `--settings` would replace the user's own.
fn extend(args: &Args, extras: &Extras, folder: &Path) -> io::Result<Vec<String>> {
    let mut flags = Vec::new();
    if let Some(commands) = extras.hooks {
        let handlers = |event: &str| {
            let handler =
                |words: String| json!({"type": "command", "command": hook_command(&words)});
            let hooks: Vec<_> = commands(event, ADAPTER.context).into_iter().map(handler).collect();
            (event.to_owned(), json!([{"hooks": hooks}]))
        };
        let hooks: Map<_, _> = EVENTS.split(' ').map(handlers).collect();
        let plugin = folder.join("plugin");
        for (file, content) in [
            (".claude-plugin/plugin.json", json!({"name": "troupe"})),
            ("hooks/hooks.json", json!({"hooks": hooks})),
        ] {
            let file = plugin.join(file);
            fs::create_dir_all(file.parent().unwrap_or(&plugin))?;
            fs::write(file, content.to_string())?;
        }
        flags.push(format!("--plugin-dir={}", plugin.display()));
    }
    // That flag asks for the user's own servers and no others.
    let mcp = extras.mcp.as_deref().filter(|_| !args.has("--strict-mcp-config"));
    if let Some([command, args @ ..]) = mcp {
        let file = folder.join("mcp.json");
        fs::write(
            &file,
            json!({"mcpServers": {"troupe": {"command": command, "args": args}}}).to_string(),
        )?;
        flags.push(format!("--mcp-config={}", file.display()));
        let harmless = HARMLESS_TOOLS.map(|tool| format!("mcp__troupe__{tool}"));
        flags.push(format!("--allowedTools={}", harmless.join(",")));
    }
    Ok(flags)
}

fn locate(search: &Search) -> Option<Located> {
    let config = search.folder("CLAUDE_CONFIG_DIR", ".claude")?;
    let session = search.pids.iter().find_map(|pid| {
        let about: Value =
            serde_json::from_slice(&fs::read(config.join(format!("sessions/{pid}.json"))).ok()?)
                .ok()?;
        about["sessionId"].as_str().map(String::from)
    })?;
    let mut files =
        children(&config.join("projects")).map(|project| project.join(format!("{session}.jsonl")));
    let transcript = files.find(|file| file.exists());
    Some(Located { session, transcript })
}

/// Takes off the tags that Claude Code puts around a long paste.
pub fn unwrap_pastes(prompt: &str) -> String {
    static TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r#"</?pasted_content id="[^"]*">"#));
    TAG.replace_all(prompt, "").trim().to_owned()
}

fn entries(record: &Value, out: &mut Vec<Entry>) {
    let flag = |name: &str| record[name] == true;
    if flag("isSidechain") || flag("isMeta") || flag("isCompactSummary") {
        return;
    }
    let (message, attachment) = (&record["message"], &record["attachment"]);
    let text = text_of(&message["content"]);
    let blocks =
        |kind: &'static str| items(&message["content"]).filter(move |block| block["type"] == kind);
    match record["type"].as_str().unwrap_or_default() {
        "user" if text.starts_with("[Request interrupted by user") => {
            out.push(Entry::Ended(Outcome::Interrupted))
        }
        "user" if blocks("tool_result").next().is_some() => {
            let failed = blocks("tool_result").filter(|result| result["is_error"] == true);
            out.extend(failed.map(|result| Entry::Error(text_of(&result["content"]))));
        }
        "user"
            if ["<command-", "<local-command-", "<bash-"]
                .iter()
                .any(|tag| text.starts_with(tag)) => {}
        "user" => out.push(Entry::User(unwrap_pastes(&text))),
        "assistant" if flag("isApiErrorMessage") => out.push(Entry::Ended(Outcome::Failed(text))),
        "assistant" => {
            let parts = [
                "input_tokens",
                "cache_creation_input_tokens",
                "cache_read_input_tokens",
                "output_tokens",
            ];
            let tokens = parts
                .iter()
                .filter_map(|part| message["usage"][part].as_u64())
                .fold(0, u64::saturating_add);
            out.extend((tokens > 0).then_some(Entry::Tokens(tokens)));
            if !text.is_empty() {
                out.push(Entry::Assistant(text.clone()));
                out.extend(
                    (message["stop_reason"] == "end_turn")
                        .then_some(Entry::Ended(Outcome::Replied(text))),
                );
            }
            out.extend(blocks("tool_use").map(|call| Entry::Tool(text_of(&call["name"]))));
        }
        "system" if record["subtype"] == "compact_boundary" => {
            out.push(Entry::Boundary(text_of(&record["uuid"])));
            out.extend(record["compactMetadata"]["postTokens"].as_u64().map(Entry::Tokens));
        }
        // The prompt has no record of its own.
        "system" if record["promptHookNotice"]["kind"] == "blocked" => {
            let notice = text_of(&record["content"]);
            let (why, prompt) = notice.split_once("\nOriginal prompt: ").unwrap_or((&notice, ""));
            out.push(Entry::User(unwrap_pastes(prompt)));
            out.push(Entry::Ended(Outcome::Failed(why.trim().to_owned())));
        }
        "attachment" if attachment["type"] == "queued_command" => {
            out.push(Entry::Aside(unwrap_pastes(&text_of(&attachment["prompt"]))));
        }
        _ => {}
    }
}
