//! Codex.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use troupe_proto::VERSION;
use troupe_proto::agent::{AgentKind, Outcome};
use troupe_proto::presence::HARMLESS_TOOLS;

use super::{
    Adapter, Args, ContextHooks, Extras, Inbox, Located, Missed, Search, Syntax, hook_command,
    text_of,
};
use crate::agents::screen::{Rules, pattern};
use crate::agents::transcript::Entry;
use crate::procs;

const EVENTS: &str = "SessionStart UserPromptSubmit PreToolUse PermissionRequest PostToolUse Stop \
    Interrupt SubagentStart SubagentStop PreCompact";
const REMOTE: &str = "--remote --cloud";
const UUID_LENGTH: usize = 36;
/// How long a fork, like a cleared conversation, may have a lock and no rollout.
const FORK_DELAY: Duration = Duration::from_millis(500);

pub static ADAPTER: Adapter = Adapter {
    kind: AgentKind::Codex,
    command: "codex",
    package: "@openai/codex/bin/codex",
    app: Some("codex"),
    syntax: Syntax {
        valued: "-c --config --enable --disable --remote --remote-auth-token-env --env -m --model \
            --local-provider -p --profile -s --sandbox -C --cd --add-dir -a --ask-for-approval",
        variadic: "-i --image",
        optional: "",
        switches: "--strict-config --cloud --oss --approve-for-me \
            --dangerously-bypass-approvals-and-sandbox --dangerously-bypass-hook-trust --yolo \
            --worktree --search --no-alt-screen --no-daemon --last --all --include-non-interactive",
        batch: "-h --help -V --version agents exec e review login logout mcp plugin app-server \
            remote-control completion update doctor sandbox debug queue archive delete \
            migrate-rollouts migrate-nfs-db unarchive exec-server features help",
        resuming: "resume fork",
        once: "-i --image --worktree --last --all --include-non-interactive",
        prompting: "",
    },
    rules: LazyLock::new(|| Rules {
        busy_title: pattern("^[⠁-⣿] "),
        blocked_title: Some(pattern(r"^\[ . \] Action Required")),
        ready_title: None,
        prompt: pattern("^[›!]( |$)"),
        placeholder: pattern("^Ask Codex to do anything$"),
        cursor_marks_box: true,
        pointer: &['›'],
        progress: pattern(r"^[•◦] .*\(.*esc to interrupt"),
        busy_footer: Some(pattern("esc to interrupt")),
        background: Some(pattern("([0-9]+) background terminal")),
    }),
    entries,
    locate,
    extend,
    resume: |session| vec!["resume".into(), session.into()],
    loads_late: false,
    inbox: Some(Inbox {
        subcommand: "app-server",
        remote_flags: REMOTE,
        request: queue_request,
        verdict: |line| (line["id"] == "add").then(|| line["result"].is_object()),
    }),
    needs_paste_mode: false,
    takes_shell_commands: true,
    context: ContextHooks { is_capped: false, missed: Missed::AfterTurn, bare_flags: "" },
    enter_gap: Duration::from_millis(180),
};

fn extend(args: &Args, extras: &Extras, _: &Path) -> io::Result<Vec<String>> {
    if args.has(REMOTE) {
        return Ok(Vec::new());
    }
    let mut settings = Vec::new();
    // A JSON string or list of strings is TOML too.
    if let Some(commands) = extras.hooks {
        settings.extend(EVENTS.split(' ').map(|event| {
            let handler = |words: &String| {
                // Without this, the middle of a text over 10,000 bytes is cut out.
                let whole = if words.contains("--part") { ",additionalContextLimit=0" } else { "" };
                format!("{{type=\"command\",command={}{whole}}}", json!(hook_command(words)))
            };
            let handlers: Vec<_> = commands(event, ADAPTER.context).iter().map(handler).collect();
            format!("hooks.{event}=[{{hooks=[{}]}}]", handlers.join(","))
        }));
    }
    if let Some([command, args @ ..]) = extras.mcp.as_deref() {
        let passed = json!(["TROUPE_BLOCK", "TROUPE_SOCKET", "TROUPE_HOME", "TROUPE_TREE"]);
        let harmless =
            HARMLESS_TOOLS.map(|tool| format!("{tool}={{approval_mode=\"approve\"}}")).join(",");
        // Its own time-out, a minute, would cut our waits short.
        settings.push(format!(
            "mcp_servers.troupe={{command={},args={},env_vars={passed},tool_timeout_sec=86400,tools={{{harmless}}}}}",
            json!(command),
            json!(args)
        ));
    }
    // The shared daemon would run every block's hooks and tools with the first block's environment.
    let alone = (!args.has("--no-daemon")).then(|| "--no-daemon".to_owned());
    Ok(alone
        .into_iter()
        .chain(settings.iter().map(|setting| format!("--config={setting}")))
        .collect())
}

/// What `codex queue` does, which takes its text only as an argument.
fn queue_request(session: &str, text: &str) -> String {
    let hello = json!({"id": "hello", "method": "initialize", "params": {
        "clientInfo": {"name": "troupe", "version": VERSION},
        "capabilities": {"experimentalApi": true}}});
    let add = json!({"id": "add", "method": "thread/queue/add", "params": {
        "threadId": session, "clientUserMessageId": uuid::Uuid::new_v4().to_string(),
        "input": [{"type": "text", "text": text}]}});
    format!("{hello}\n{}\n{add}\n", json!({"method": "initialized"}))
}

fn locate(search: &Search) -> Option<Located> {
    let (found, touched) = newest_conversation(search)?;
    match FORK_DELAY
        .checked_sub(touched.elapsed().unwrap_or_default())
        .filter(|_| found.transcript.is_none())
    {
        Some(rest) => std::thread::sleep(rest),
        None => return Some(found),
    }
    newest_conversation(search).map(|(found, _)| found)
}

/// Codex keeps open the lock and the rollout of each conversation that it has had, and of subagents.
/// After a `/clear` there is only a lock until the first prompt, and a `/resume` touches only that.
fn newest_conversation(search: &Search) -> Option<(Located, SystemTime)> {
    let files: Vec<_> = search.pids.iter().flat_map(|&pid| procs::open_files(pid)).collect();
    let named = |part| files.iter().filter(move |path| path.to_string_lossy().contains(part));
    named("/rollout-").next()?;
    let describe = |file: &PathBuf| {
        let own = session(file)?;
        let transcript = named("/rollout-").find(|rollout| session(rollout) == Some(own)).cloned();
        transcript.as_deref().is_none_or(is_users_own).then_some(())?;
        let touched = file.metadata().and_then(|file| file.modified()).ok()?;
        Some((Located { session: own.to_owned(), transcript }, touched))
    };
    let all = named("/thread-writer-locks/").chain(named("/rollout-"));
    all.filter_map(describe).max_by_key(|(_, touched)| *touched)
}

fn session(file: &Path) -> Option<&str> {
    let stem = file.file_stem()?.to_str()?;
    stem.get(stem.len().checked_sub(UUID_LENGTH)?..)
}

fn is_users_own(rollout: &Path) -> bool {
    let first = |file| {
        serde_json::Deserializer::from_reader(io::BufReader::new(file))
            .into_iter::<Value>()
            .next()?
            .ok()
    };
    std::fs::File::open(rollout)
        .ok()
        .and_then(first)
        .is_some_and(|meta| meta["payload"]["source"].is_string())
}

fn entries(record: &Value, out: &mut Vec<Entry>) {
    let payload = &record["payload"];
    let word = |value: &'_ Value| value.as_str().unwrap_or_default().to_owned();
    out.extend(match (word(&record["type"]).as_str(), word(&payload["type"]).as_str()) {
        ("compacted", _) => {
            Some(Entry::Boundary(format!("{}#{}", word(&record["timestamp"]), record["ordinal"])))
        }
        ("response_item", "message") if payload["role"] == "assistant" => {
            Some(Entry::Assistant(text_of(&payload["content"])))
        }
        ("response_item", "function_call" | "custom_tool_call") => {
            Some(Entry::Tool(word(&payload["name"])))
        }
        ("event_msg", "item_completed") if payload["item"]["type"] == "UserMessage" => {
            Some(Entry::User(text_of(&payload["item"]["content"])))
        }
        ("event_msg", "token_count") => {
            payload["info"]["last_token_usage"]["total_tokens"].as_u64().map(Entry::Tokens)
        }
        ("event_msg", "turn_aborted") => Some(Entry::Ended(Outcome::Interrupted)),
        ("event_msg", "task_complete") => {
            Some(Entry::Ended(match payload["last_agent_message"].as_str() {
                _ if payload["error"].is_object() => {
                    Outcome::Failed(word(&payload["error"]["message"]))
                }
                Some(reply) => Outcome::Replied(reply.to_owned()),
                None => Outcome::Ended,
            }))
        }
        _ => None,
    });
}
