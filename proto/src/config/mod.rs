//! `config.toml`. The server and each client read the parts that concern them.

mod actions;
mod places;
mod ui;

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;

pub use self::actions::{ACTIONS, Action, ActionInfo};
pub use self::places::{Host, Worktrees};
pub use self::ui::{Chord, ColorDepth, CopyKeys, Keys, Theme, ThemeColor, Ui};
use crate::error::Doing;
use crate::units::Seconds;
use crate::{ErrorKind, Result, text};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The program for new blocks, in place of `$SHELL`.
    pub shell: Option<String>,
    /// Lines of history for each block.
    pub history: usize,
    pub runtime: RuntimeKind,
    pub limits: Limits,
    pub restart: RestartLimits,
    pub agents: Agents,
    pub memory: Memory,
    /// Regular expressions, by name, for secrets that the built-in ones miss.
    pub secrets: BTreeMap<String, String>,
    pub ambient: crate::ambient::Settings,
    pub keys: Keys,
    pub theme: Theme,
    pub ui: Ui,
    pub worktrees: Worktrees,
    pub hosts: BTreeMap<String, Host>,
}

impl Default for Config {
    fn default() -> Config {
        Config {
            shell: None,
            history: 10_000,
            runtime: RuntimeKind::Pty,
            limits: Limits::default(),
            restart: RestartLimits::default(),
            agents: Agents::default(),
            memory: Memory::default(),
            secrets: BTreeMap::new(),
            ambient: Default::default(),
            keys: Keys::default(),
            theme: Theme::default(),
            ui: Ui::default(),
            worktrees: Worktrees::default(),
            hosts: BTreeMap::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RuntimeKind {
    Pty,
    /// Spawns nothing: for dry runs.
    Memory,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub blocks: usize,
    /// The blocks that one agent and its helpers may have started.
    pub helpers: usize,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits { blocks: 10_000, helpers: 16 }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RestartLimits {
    /// This many crashes within `crash_window` are a crash loop.
    pub crashes: usize,
    pub crash_window: Seconds,
    /// Restarts in a row that may fail to get up.
    pub attempts: u32,
    /// The wait before the first attempt. It doubles for each later one.
    pub backoff: Seconds,
    /// How long a program has between TERM and KILL.
    pub stop_grace: Seconds,
}

impl Default for RestartLimits {
    fn default() -> RestartLimits {
        RestartLimits {
            crashes: 3,
            crash_window: Seconds::new(60),
            attempts: 5,
            backoff: Seconds::new(1),
            stop_grace: Seconds::new(2),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Agents {
    /// Whether each launch of an agent gets our hooks.
    pub hooks: bool,
    /// Whether each launch of Claude Code or Codex gets `troupe mcp`.
    pub mcp: bool,
    /// How long after Enter a prompt may stay in the input box before it counts as not submitted.
    pub confirm_timeout: Seconds,
}

impl Default for Agents {
    fn default() -> Agents {
        Agents { hooks: true, mcp: true, confirm_timeout: Seconds::new(8) }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Memory {
    /// Whether memory is typed into an agent whose hooks are silent.
    pub typed: bool,
}

impl Default for Memory {
    fn default() -> Memory {
        Memory { typed: true }
    }
}

impl Config {
    pub fn load(file: &Path) -> Result<Config> {
        parse_toml(file, &Config::read(file)?)
    }

    /// For a client, which must open whatever is in the file. The server reports the mistake.
    pub fn load_or(file: &Path, last_good: &Path) -> Config {
        Config::load(file).or_else(|_| Config::load(last_good)).unwrap_or_default()
    }

    /// The file's text. A missing file is an empty one.
    pub fn read(file: &Path) -> Result<String> {
        match read_toml(file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
            read => read.doing(format_args!("read {}", file.display())),
        }
    }
}

/// The parser would keep a CRLF in a multi-line string, and a shell takes its CR for part of a word.
pub fn read_toml(file: &Path) -> io::Result<String> {
    Ok(crate::bounded::read_at_most(std::fs::File::open(file)?, 1)?.replace("\r\n", "\n"))
}

/// Parses the text of `file`. A mistake is reported with its file and line.
pub fn parse_toml<T: DeserializeOwned>(file: &Path, source: &str) -> Result<T> {
    toml::from_str(source).map_err(|error| {
        let at = error.span().map_or(0, |span| span.start);
        // Text that was copied from a web page looks right, so the parser's words would not help.
        let line = source.lines().nth(line_index(source, at)).unwrap_or_default();
        let hint = match line.contains(['\u{a0}', '“', '”', '‘', '’']) {
            true => "; the line has a no-break space or a curly quote, so type it afresh",
            false => "",
        };
        mistake(file, source, at, &format!("{}{hint}", error.message()))
    })
}

fn line_index(source: &str, at: usize) -> usize {
    source.get(..at).unwrap_or_default().matches('\n').count()
}

/// The error for what is wrong at byte `at` of a file's text.
pub fn mistake(file: &Path, source: &str, at: usize, why: &str) -> crate::Error {
    let line = 1 + line_index(source, at);
    ErrorKind::InvalidParams.with(format_args!(
        "{}:{line}: {}",
        file.display(),
        text::one_line(why)
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(source: &str) -> Result<Config> {
        parse_toml(Path::new("config.toml"), source)
    }

    #[test]
    fn a_file_saved_on_windows_reads_like_a_clean_one() {
        let clean = parse("shell = \"/bin/殻\"\nhistory = 5\n").unwrap();
        assert_eq!(clean.history, 5);
        assert_eq!(parse("\u{feff}\r\nshell = \"/bin/殻\"\r\n\r\nhistory = 5").unwrap(), clean);
    }

    #[test]
    fn a_mistake_names_its_line_and_what_would_do() {
        let message = parse("history = 5\n\n[restart]\nbakoff = 1\n").unwrap_err().message;
        assert!(message.starts_with("config.toml:4: unknown field `bakoff`"), "{message}");
        assert!(message.contains("`backoff`"), "{message}");
        let message = parse("history\u{a0}= 5").unwrap_err().message;
        assert!(message.contains("no-break space"), "{message}");
    }
}
