//! Gemini CLI. It takes extra settings only from files that root owns, so it gets no hooks from us.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use serde_json::Value;
use troupe_proto::agent::{AgentKind, Outcome};

use super::{
    Adapter, Args, ContextHooks, Extras, Located, Missed, Search, Syntax, children, items, text_of,
};
use crate::agents::screen::{Rules, pattern};
use crate::agents::transcript::Entry;

/// What it has the model say to the summary. Nothing else in a chat file marks a compression.
const AFTER_COMPRESSION: &str = "Got it. Thanks for the additional context!";

pub static ADAPTER: Adapter = Adapter {
    kind: AgentKind::Gemini,
    command: "gemini",
    package: "@google/gemini-cli/bundle/gemini",
    app: None,
    syntax: Syntax {
        valued: "-m --model -p --prompt -i --prompt-interactive --approval-mode --policy \
            --admin-policy --allowed-mcp-server-names --allowed-tools -e --extensions \
            --session-file --session-id --delete-session --include-directories -o --output-format",
        variadic: "",
        optional: "-r --resume -w --worktree",
        switches: "--debug --skip-trust --sandbox --yolo --screen-reader --raw-output \
            --accept-raw-output-risk",
        batch: "-p --prompt -h --help -v --version --acp --experimental-acp -l --list-extensions \
            --list-models --list-sessions --delete-session mcp extensions extension skills skill \
            hooks hook gemma models",
        resuming: "-r --resume --session-file",
        once: "-i --prompt-interactive --session-id -w --worktree",
        prompting: "-i --prompt-interactive",
    },
    rules: LazyLock::new(|| Rules {
        busy_title: pattern("^[✦⏲]"),
        blocked_title: Some(pattern("^✋")),
        ready_title: Some(pattern("^◇")),
        prompt: pattern("^│? [>*]( |$)"),
        placeholder: pattern("^Type your message"),
        cursor_marks_box: false,
        pointer: &['●'],
        progress: pattern(r"^ *[⠁-⣿] .*\(esc to cancel"),
        busy_footer: None,
        background: None,
    }),
    entries,
    locate,
    extend,
    resume: |session| vec!["--resume".into(), session.into()],
    loads_late: true,
    inbox: None,
    needs_paste_mode: true,
    takes_shell_commands: false,
    context: ContextHooks { is_capped: false, missed: Missed::Always, bare_flags: "" },
    enter_gap: Duration::from_millis(300),
};

/// Names the conversation, so that its chat file can be told from those of other blocks.
fn extend(args: &Args, _: &Extras, _: &Path) -> io::Result<Vec<String>> {
    let is_named = args.resumes() || args.has("--session-id");
    Ok((!is_named).then(|| format!("--session-id={}", uuid::Uuid::new_v4())).into_iter().collect())
}

/// After a `/clear` nothing names the new conversation. It is the one that the next turn went to.
fn locate(search: &Search) -> Option<Located> {
    let projects = search.folder("GEMINI_CLI_HOME", "")?.join(".gemini/tmp");
    let chats = || children(&projects).flat_map(|project| children(&project.join("chats")));
    let modified = |chat: &Path| chat.metadata().and_then(|file| file.modified()).ok();
    let named = search.session.as_deref().or(search.args.values("--session-id -r --resume").last());
    let ending = named.and_then(|session| session.get(..8)).map(|start| format!("-{start}.jsonl"));
    let is_named = |chat: &Path| {
        ending.as_deref().is_some_and(|ending| chat.to_string_lossy().ends_with(ending))
    };
    // A resume leaves a stub under the same name.
    let size = |chat: &PathBuf| chat.metadata().map_or(0, |file| file.len());
    let own = chats().filter(|chat| is_named(chat)).max_by_key(size);
    let Some(since) =
        search.unrecorded_since.filter(|&since| own.as_deref().and_then(modified) < Some(since))
    else {
        return open(&own?);
    };
    let is_ours = |chat: &Path| {
        let root = chat
            .parent()
            .and_then(|chats| std::fs::read_to_string(chats.with_file_name(".project_root")).ok());
        root.is_some_and(|root| Some(Path::new(root.trim())) == search.cwd.as_deref())
    };
    let changed =
        chats().filter(|chat| modified(chat) >= Some(since) && !is_named(chat) && is_ours(chat));
    let mut free = changed
        .filter_map(|chat| open(&chat))
        .filter(|found| !search.taken.contains(&found.session));
    free.next().filter(|_| free.next().is_none())
}

fn open(chat: &Path) -> Option<Located> {
    let first = BufReader::new(File::open(chat).ok()?).lines().next()?.ok()?;
    let header: Value = serde_json::from_str(&first).ok()?;
    let session = header["sessionId"].as_str().filter(|_| header["kind"] != "subagent")?.to_owned();
    Some(Located { session, transcript: Some(chat.to_owned()) })
}

/// A message is written again each time that its tool calls change. Nothing marks a turn's end, so
/// any text is the reply until a tool call follows it.
fn entries(record: &Value, out: &mut Vec<Entry>) {
    // A prompt that names a file has that file in its `content`.
    let text = text_of(record.get("displayContent").unwrap_or(&record["content"]));
    match record["type"].as_str().unwrap_or_default() {
        "user" if !text.is_empty() && !text.starts_with("<session_context>") => {
            out.push(Entry::User(text))
        }
        "gemini" if text == AFTER_COMPRESSION => out.push(Entry::Boundary(text_of(&record["id"]))),
        "gemini" if record["toolCalls"].is_array() => {
            let calls = items(&record["toolCalls"]).filter(|call| call["status"] != "cancelled");
            out.extend(calls.map(|call| Entry::Tool(text_of(&call["name"]))));
        }
        // A reply has plain text. In parts, it is an old one that a compression kept.
        "gemini" if record["content"].is_array() => {}
        "gemini" => {
            out.extend(record["tokens"]["total"].as_u64().map(Entry::Tokens));
            if !text.is_empty() {
                out.extend([Entry::Assistant(text.clone()), Entry::Ended(Outcome::Replied(text))]);
            }
        }
        "error" => out.push(Entry::Ended(Outcome::Failed(text))),
        "info" if text == "Request cancelled." => out.push(Entry::Ended(Outcome::Interrupted)),
        // This follows a compression, whose summary looks like a prompt.
        "info" if text.is_empty() => out.push(Entry::Ended(Outcome::Ended)),
        _ => {}
    }
}
