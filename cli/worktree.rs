//! `troupe worktree`, `troupe trust`, and the worktree of `troupe new`.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use troupe_proto::block::own_env;
use troupe_proto::text::{one_line, printable};
use troupe_proto::worktree::{self, Diff, List, Open, Remove, WorktreeInfo};

use crate::blocks::absolute_folder;
use crate::call;
use crate::output::{self, Format, Outcome};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// List this repository's worktrees, with their diff sizes and blocks
    #[command(visible_alias = "list")]
    Ls(Format),
    /// Print all that was done in a worktree, committed or not
    Diff {
        /// [default: the checkout that this folder is in]
        branch: Option<String>,
        #[command(flatten)]
        format: Format,
    },
    /// Remove a worktree that Troupe made, and its blocks; the branch stays
    Rm {
        branch: String,
        /// Drop uncommitted work, and edited copies of ignored files
        #[arg(long)]
        force: bool,
    },
}

impl Command {
    pub fn run(self) -> Outcome {
        let folder = Some(absolute_folder(None)?);
        match self {
            Command::Ls(format) => format.report(&List { folder }, list),
            Command::Diff { branch, format } => format.report(&Diff { folder, branch }, |patch| {
                // A file's text must not drive the terminal, and must reach `git apply` as it is.
                match output::is_terminal() {
                    true => output::text(&printable(&patch.text))?,
                    false => output::bytes(&patch.bytes.unwrap_or(patch.text.into()))?,
                }
                match patch.truncated {
                    true => troupe_proto::fail!(
                        TooLarge,
                        "the diff is too long, and this is its start; use `git diff`"
                    ),
                    false => Ok(()),
                }
            }),
            Command::Rm { branch, force } => Ok(call(&Remove { folder, branch, force })?),
        }
    }
}

fn list(worktrees: Vec<WorktreeInfo>) -> Outcome {
    let row = |info: WorktreeInfo| {
        let blocks: Vec<_> = info.blocks.iter().map(ToString::to_string).collect();
        [
            info.branch.unwrap_or_else(|| "(detached)".into()),
            info.changes.map_or("?".into(), |changes| changes.to_string()),
            if blocks.is_empty() { "-".into() } else { blocks.join(",") },
            if info.ours { "troupe" } else { "-" }.into(),
            info.path.display().to_string(),
        ]
    };
    let header = ["BRANCH", "DIFF", "BLOCKS", "MADE BY", "FOLDER"].map(String::from);
    output::table(std::iter::once(header).chain(worktrees.into_iter().map(row)))
}

#[derive(clap::Args)]
pub struct Trust {
    /// Take the trust back
    #[arg(long)]
    revoke: bool,
}

impl Trust {
    pub fn run(self) -> Outcome {
        let trusted = call(&worktree::Trust {
            folder: Some(absolute_folder(None)?),
            setup: None,
            revoke: self.revoke,
        })?;
        match trusted.setup {
            Some(setup) => output::line(format_args!("trusted: {}", shown(&setup))),
            None => output::line("no set-up command of this project is trusted"),
        }
    }
}

/// The counterpart of `folder` in the worktree of `branch`, once that is ready.
pub fn open(folder: PathBuf, branch: String, base: Option<String>) -> Outcome<PathBuf> {
    let open = Open { folder: Some(folder), branch, base, base_env: Some(own_env()) };
    let slow = "still preparing the worktree; a set-up command shows in `troupe ls`";
    let opened = output::patiently(slow, || call(&open))?;
    match opened.untrusted_setup {
        Some(setup) if agrees(&setup) => {
            call(&worktree::Trust {
                folder: open.folder.clone(),
                setup: Some(setup),
                revoke: false,
            })?;
            output::patiently(slow, || call(&open))?;
        }
        Some(setup) => output::warn(format_args!(
            "the project's set-up command was not run; to allow it, run `troupe trust` and ask again. It is: {}",
            one_line(&setup)
        )),
        None => {}
    }
    Ok(opened.cwd)
}

/// Asks, if somebody is there to answer.
fn agrees(setup: &str) -> bool {
    let question = format!(
        "troupe.toml sets up new worktrees with:\n    {}\nRun it, now and in future? [y/N] ",
        shown(setup)
    );
    let mut answer = String::new();
    io::stdin().is_terminal()
        && io::stderr().is_terminal()
        && io::stderr().write_all(question.as_bytes()).is_ok()
        && io::stdin().read_line(&mut answer).is_ok()
        && ["y", "yes"].contains(&answer.trim().to_lowercase().as_str())
}

fn shown(setup: &str) -> String {
    let lines: Vec<_> =
        setup.lines().filter(|line| !line.trim().is_empty()).map(one_line).collect();
    lines.join("\n    ")
}
