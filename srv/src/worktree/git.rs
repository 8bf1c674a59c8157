//! Runs the user's git.

use std::path::Path;
use std::process::Stdio;
use std::sync::OnceLock;

use rustix::fs::Mode;
use tokio::process::Command;
use troupe_proto::block::Env;
use troupe_proto::error::Doing;
use troupe_proto::{Result, fail};

/// The mask that the server was started with, for when the caller's is not known. The server's own is
/// too strict for a checkout's files.
pub static USER_UMASK: OnceLock<Mode> = OnceLock::new();

/// These tie git to the caller's repository, as in a hook, whatever folder it is run in.
const PINS: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"];

#[derive(Clone)]
pub struct Git {
    pub env: Env,
    pub umask: Option<u16>,
}

impl Git {
    pub fn new(mut env: Env) -> Git {
        env.retain(|name, _| !PINS.contains(&name.as_str()));
        // Never wait for a password, nor take a lock that an agent's own git would trip over.
        env.extend(
            ["GIT_TERMINAL_PROMPT", "GIT_OPTIONAL_LOCKS"].map(|name| (name.into(), "0".into())),
        );
        Git { env, umask: None }
    }

    /// Sets an option, over whatever the repository says.
    pub fn configure(&mut self, key: &str, value: &str) {
        let count =
            self.env.get("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok()).unwrap_or(0u32);
        self.env.extend([
            (format!("GIT_CONFIG_KEY_{count}"), key.into()),
            (format!("GIT_CONFIG_VALUE_{count}"), value.into()),
            ("GIT_CONFIG_COUNT".into(), (count + 1).to_string()),
        ]);
    }

    pub fn command(&self, folder: &Path, args: &[&str]) -> Command {
        let mask = self.umask.map(Into::into).or(USER_UMASK.get().map(|mask| mask.as_raw_mode()));
        let mask = mask.unwrap_or(0o022);
        let mut command = Command::new("/bin/sh");
        command.args(["-c", r#"umask "$0" && exec git "$@""#, &format!("{mask:o}")]).args(args);
        command.current_dir(folder).env_clear().envs(&self.env).stdin(Stdio::null());
        command
    }

    /// What git prints, less a final newline.
    pub async fn run(&self, folder: &Path, args: &[&str]) -> Result<String> {
        let output = self.command(folder, args).output().await;
        let output = output.doing(format_args!("run git in {}", folder.display()))?;
        if output.status.code() == Some(127) {
            fail!(CannotStart, "git is not on PATH; install it");
        }
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            let fatal = said.lines().find_map(|line| line.strip_prefix("fatal: "));
            let cause = fatal.or(said.lines().last()).unwrap_or("it gave no reason");
            fail!(
                Failed,
                "git {} failed in {}: {cause}",
                args.first().unwrap_or(&""),
                folder.display()
            );
        }
        let text = String::from_utf8_lossy(&output.stdout);
        Ok(text.trim_suffix('\n').to_owned())
    }

    /// The ignored files that match `patterns`, which are relative to `folder`; from the top folder.
    /// A name that ends in a slash is another repository.
    pub async fn ignored(&self, folder: &Path, patterns: &[String]) -> Result<Vec<String>> {
        if patterns.is_empty() {
            return Ok(Vec::new());
        }
        let mut args = vec![
            "ls-files",
            "-z",
            "--others",
            "--ignored",
            "--exclude-standard",
            "--full-name",
            "--",
        ];
        args.extend(patterns.iter().map(String::as_str));
        let listing = self.run(folder, &args).await?;
        Ok(listing.split_terminator('\0').map(Into::into).collect())
    }
}
