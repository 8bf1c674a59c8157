//! Runs Claude Code once in print mode, so that nothing of it outlives the call or the server.

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Stdio;

use serde::Deserialize;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use troupe_proto::Result;
use troupe_proto::ambient::Usage;
use troupe_proto::error::Doing;
use troupe_proto::fail;

use super::route::Route;
use crate::procs::ProcessGroup;

const MAX_OUTPUT: u64 = 256 << 10;

/// No hook, tool, project file, MCP server or saved conversation. `--bare` would also drop the login.
const FLAGS: &[&str] = &[
    "-p",
    "--model",
    "haiku",
    "--effort",
    "low",
    "--output-format",
    "json",
    "--tools",
    "",
    "--safe-mode",
    "--strict-mcp-config",
    "--disable-slash-commands",
    "--no-session-persistence",
];

/// Runs its arguments beside a watcher, which kills their process group once the far end of standard
/// error closes. The server holds that end, so this works when the server is killed too.
const TETHER: &str = r#"(read -r _ <&2; kill -s KILL 0) >/dev/null & exec "$@" 2>/dev/null"#;

/// What the CLI prints. Its `subtype` says "success" even for an error.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Printed {
    pub result: Option<String>,
    pub is_error: bool,
    api_error_status: Option<u16>,
    total_cost_usd: f64,
    usage: Tokens,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Tokens {
    input_tokens: u64,
    cache_creation_input_tokens: u64,
    cache_read_input_tokens: u64,
    output_tokens: u64,
}

impl Printed {
    pub fn usage(&self) -> Usage {
        let Tokens {
            input_tokens,
            cache_creation_input_tokens,
            cache_read_input_tokens,
            output_tokens,
        } = self.usage;
        let input_tokens = input_tokens
            .saturating_add(cache_creation_input_tokens)
            .saturating_add(cache_read_input_tokens);
        Usage { calls: 0, input_tokens, output_tokens, cost_usd: self.total_cost_usd.max(0.0) }
    }

    /// Whether every call under this login would fail for a while.
    pub fn blames_the_login(&self) -> bool {
        let logged_out = self.result.as_deref().is_some_and(|said| said.contains("Not logged in"));
        self.is_error && (logged_out || matches!(self.api_error_status, Some(401 | 403 | 429)))
    }

    pub fn trouble(&self) -> String {
        match self.api_error_status {
            Some(status) => format!("the API answered {status}"),
            None => "the CLI reported an error".into(),
        }
    }
}

/// `folder` is the call's own. Dropping the future kills the CLI.
pub async fn run(
    route: &Route,
    folder: &Path,
    system_prompt: &str,
    prompt: &str,
) -> Result<Printed> {
    let (_tether, far_end) = UnixStream::pair().doing("start the CLI")?;
    let cwd = folder.join("empty");
    std::fs::create_dir_all(&cwd).doing("make the call's folder")?;
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", TETHER, "sh"])
        .args(&route.program)
        .args(FLAGS)
        .args(["--system-prompt", system_prompt]);
    command.args(&route.flags);
    if let Some(settings) = &route.settings {
        // In a file, since it may hold a key, and any user can read a command line.
        let file = folder.join("settings.json");
        std::fs::write(&file, settings).doing("write the call's settings")?;
        command.arg("--settings").arg(file);
    }
    command
        .env_clear()
        .envs(&route.env)
        .env("CLAUDE_CODE_MAX_RETRIES", "0")
        .current_dir(cwd)
        .process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(OwnedFd::from(far_end));
    let mut child = command.spawn().doing("start the CLI")?;
    drop(command);
    let group = ProcessGroup::led_by(child.id());
    group.make_nice();

    let (stdin, stdout) = (child.stdin.take(), child.stdout.take());
    let write = async {
        if let Some(mut stdin) = stdin {
            let _ = stdin.write_all(prompt.as_bytes()).await;
        }
        Ok(())
    };
    let read = async {
        let mut output = Vec::new();
        if let Some(stdout) = stdout {
            stdout
                .take(MAX_OUTPUT)
                .read_to_end(&mut output)
                .await
                .doing("read the CLI's output")?;
        }
        if output.len() as u64 == MAX_OUTPUT {
            fail!(TooLarge, "the CLI printed over {} KB", MAX_OUTPUT >> 10);
        }
        Ok(output)
    };
    let end = async {
        let status = child.wait().await.doing("wait for the CLI");
        // What it left behind would keep its output open.
        drop(group);
        status
    };
    let ((), output, status) = tokio::try_join!(write, read, end)?;
    match serde_json::from_slice::<Printed>(&output) {
        Ok(printed) => Ok(Printed {
            is_error: printed.is_error || !status.success() || printed.result.is_none(),
            ..printed
        }),
        Err(_) => fail!(Failed, "the CLI gave no result ({status})"),
    }
}
