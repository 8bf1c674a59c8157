//! Which variables a block inherits, and which of them may go to disk.

use std::path::Path;

use troupe_proto::block::Env;
use troupe_proto::{Result, VERSION, fail};

use crate::listener::link;
use crate::server::Server;

/// These say "you are inside me", of a terminal, a multiplexer or an agent, and are untrue in a
/// block. Claude Code, for one, saves no transcript when it believes that it is a child session.
/// A final `*` matches any ending.
const MARKERS: &[&str] = &[
    troupe_proto::agent::AGENT_VARIABLE,
    "ALACRITTY_*",
    "CLAUDECODE",
    "CLAUDE_CODE_CHILD_SESSION",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_EXECPATH",
    "CLAUDE_CODE_MESSAGING_*",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_SSE_PORT",
    "CLAUDE_ENV_FILE",
    "CLAUDE_PID",
    "CLAUDE_PROJECT_DIR",
    "CODEX_SANDBOX*",
    "CODEX_THREAD_ID",
    "COLUMNS",
    "GEMINI_CLI",
    "GHOSTTY_*",
    "ITERM_*",
    "KITTY_*",
    "KONSOLE_*",
    "LC_TERMINAL*",
    "LINES",
    "STY",
    "TERMCAP",
    "TERM_SESSION_ID",
    "TMUX",
    "TMUX_PANE",
    "TROUPE_RUN",
    "VTE_VERSION",
    "WEZTERM_*",
    "WINDOWID",
    "WT_SESSION",
    "ZELLIJ",
    "ZELLIJ_PANE_ID",
    "ZELLIJ_SESSION_NAME",
];

/// Known to hold no secret, and needed for a program to find its own files again.
const HARMLESS: &[&str] = &[
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GEMINI_CLI_HOME",
    "HOME",
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
    "PATH",
    "TZ",
    "VIRTUAL_ENV",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "ZDOTDIR",
];

fn is_listed(list: &[&str], name: &str) -> bool {
    list.iter().any(|entry| {
        entry.strip_suffix('*').map_or(*entry == name, |start| name.starts_with(start))
    })
}

pub fn check_variable(name: &str) -> Result<()> {
    if name.is_empty() || name.contains('=') {
        fail!(InvalidParams, "{name:?} is not a variable's name");
    }
    Ok(())
}

/// A caller's environment, made true of a block.
pub fn inherit(server: &Server, mut env: Env) -> Env {
    env.retain(|name, _| !is_listed(MARKERS, name));
    let terminal = [
        ("TERM", "xterm-256color"),
        ("COLORTERM", "truecolor"),
        ("TERM_PROGRAM", "troupe"),
        ("TERM_PROGRAM_VERSION", VERSION),
    ];
    env.extend(terminal.map(|(name, value)| (name.into(), value.into())));
    if let Some(agent) = env.get_mut("SSH_AUTH_SOCK") {
        let shared = server.ssh_agent_link();
        if !shared.exists() {
            let _ = use_ssh_agent(server, Path::new(agent));
        }
        // A caller with some other agent means that one.
        if std::fs::read_link(&shared).is_ok_and(|target| target == Path::new(agent)) {
            *agent = shared.display().to_string();
        }
    }
    env
}

/// Leads every block's `SSH_AUTH_SOCK` to `agent`.
pub fn use_ssh_agent(server: &Server, agent: &Path) -> Result<()> {
    let shared = server.ssh_agent_link();
    if agent == shared || !agent.is_absolute() { Ok(()) } else { link(&shared, agent) }
}

pub fn harmless(env: &Env) -> Env {
    env.iter()
        .filter(|(name, _)| is_listed(HARMLESS, name))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}
