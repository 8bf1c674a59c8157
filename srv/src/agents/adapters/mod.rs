//! All that differs between agent CLIs. Adding one is a file here and a line in `ALL`.

mod args;
mod claude;
mod codex;
mod gemini;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use serde_json::Value;
use troupe_proto::agent::AgentKind;
use troupe_proto::block::Env;

pub use self::args::{Args, Syntax};
pub use self::claude::unwrap_pastes;
use super::screen::Rules;
use super::transcript::Entry;

static ALL: [&Adapter; 3] = [&claude::ADAPTER, &codex::ADAPTER, &gemini::ADAPTER];

pub struct Adapter {
    pub kind: AgentKind,
    /// The command's name.
    pub command: &'static str,
    /// Part of the path of its script or binary, where that has another name.
    package: &'static str,
    /// What it calls itself in status reports.
    app: Option<&'static str>,
    pub syntax: Syntax,
    pub rules: LazyLock<Rules>,
    /// Appends what one record of its transcript says.
    pub entries: fn(&Value, &mut Vec<Entry>),
    /// Finds the conversation without the help of hooks. It blocks.
    pub locate: fn(&Search) -> Option<Located>,
    /// Flags that add `Extras` to one launch. Files for them go in the folder.
    pub extend: fn(&Args, &Extras, &Path) -> io::Result<Vec<String>>,
    /// The words, ahead of all flags, that resume a conversation.
    pub resume: fn(&str) -> Vec<String>,
    /// On a resume it shows its input box early, and loses what is submitted before it has written
    /// to its transcript again.
    pub loads_late: bool,
    pub inbox: Option<Inbox>,
    /// How long after text an Enter still counts as part of it, with a margin.
    pub enter_gap: Duration,
    /// It draws its box before it asks for bracketed paste, and loses the end of a long text that
    /// is typed without.
    pub needs_paste_mode: bool,
    /// A paste that starts with `!` puts it in shell mode, as that key does.
    pub takes_shell_commands: bool,
    pub context: ContextHooks,
}

/// A subcommand that hands a running conversation a prompt with no typing. The text goes to its
/// standard input, since any user can read a command line.
pub struct Inbox {
    pub subcommand: &'static str,
    /// Flags with which the conversation is on another machine, out of its reach.
    pub remote_flags: &'static str,
    /// What to write, given the conversation and the text.
    pub request: fn(&str, &str) -> String,
    /// Whether the prompt was taken, if this line of its output tells.
    pub verdict: fn(&Value) -> Option<bool>,
}

/// How its hooks bring text to the model.
#[derive(Clone, Copy)]
pub struct ContextHooks {
    /// Each command may bring only so much.
    pub is_capped: bool,
    pub missed: Missed,
    /// Flags with which its user asks for nothing to be added.
    pub bare_flags: &'static str,
}

/// When a SessionStart hook that has not been heard counts as missed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Missed {
    /// It runs at once, so a few seconds at rest settle it.
    WhenIdle,
    /// It runs only with the next prompt.
    AfterTurn,
    Always,
}

/// The words after `troupe`, for each hook command of an event.
type HookCommands = fn(&str, ContextHooks) -> Vec<String>;

/// What we add to a launch.
pub struct Extras {
    /// No hooks if it is `None`.
    pub hooks: Option<HookCommands>,
    /// The command line of an MCP server.
    pub mcp: Option<Vec<String>>,
}

pub struct Search {
    /// The CLI's process and its descendants.
    pub pids: Vec<u32>,
    pub env: Env,
    pub cwd: Option<PathBuf>,
    pub args: Args,
    pub session: Option<String>,
    /// When a turn began that the known transcript has not shown.
    pub unrecorded_since: Option<SystemTime>,
    /// The conversations of other blocks.
    pub taken: Vec<String>,
}

pub struct Located {
    pub session: String,
    pub transcript: Option<PathBuf>,
}

/// An agent CLI's command line, taken apart.
pub struct Invocation<'a> {
    pub adapter: &'static Adapter,
    /// The command, after any `env` and interpreter.
    pub program: &'a [String],
    pub args: Args,
}

impl Adapter {
    pub fn of(kind: AgentKind) -> Option<&'static Adapter> {
        ALL.into_iter().find(|adapter| adapter.kind == kind)
    }

    /// By the `app` of its status reports.
    pub fn reporting_as(app: &str) -> Option<&'static Adapter> {
        ALL.into_iter().find(|adapter| adapter.app == Some(app))
    }

    pub fn commands() -> impl Iterator<Item = &'static str> {
        ALL.into_iter().map(|adapter| adapter.command)
    }

    /// `None` unless `argv` runs a known CLI, interactively or not.
    pub fn parse(argv: &[String]) -> Option<Invocation<'_>> {
        let name = |word: &str| word.rsplit('/').next().unwrap_or_default().to_owned();
        let settings = match name(argv.first()?).as_str() {
            "env" => 1 + argv[1..].iter().take_while(|word| word.contains('=')).count(),
            _ => 0,
        };
        let interpreter = name(argv.get(settings)?);
        let interpreter = interpreter.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let script = match interpreter {
            "node" | "bun" | "python" | "sh" | "bash" | "dash" | "zsh" => {
                let is_option = |word: &&String| word.starts_with('-') && !word.ends_with('c');
                settings + 1 + argv[settings + 1..].iter().take_while(is_option).count()
            }
            _ => settings,
        };
        let (program, words) = argv.split_at_checked(script + 1)?;
        let path = &program[script];
        let adapter = ALL.into_iter().find(|adapter| {
            name(path) == adapter.command
                || (path.contains(adapter.package) && !path.contains(char::is_whitespace))
        })?;
        Some(Invocation { adapter, program, args: Args::parse(&adapter.syntax, words) })
    }
}

impl Search {
    /// The folder that `variable` names, or else `default` in the CLI's home.
    fn folder(&self, variable: &str, default: &str) -> Option<PathBuf> {
        let home = || Some(Path::new(self.env.get("HOME")?).join(default));
        self.env.get(variable).filter(|path| !path.is_empty()).map(PathBuf::from).or_else(home)
    }
}

/// The same words for every block and every install, as Codex asks again whenever they change.
fn hook_command(words: &str) -> String {
    format!("\"$TROUPE_BIN\" {words}")
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A string, or the texts of a list of parts.
fn text_of(content: &Value) -> String {
    let parts = items(content).filter_map(|part| part["text"].as_str().or(part.as_str()));
    content.as_str().into_iter().chain(parts).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests;
