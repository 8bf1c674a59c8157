//! `troupe up` and `troupe down`.

use std::path::PathBuf;

use troupe_proto::block::own_env;
use troupe_proto::error::Doing;
use troupe_proto::project::{Down, Step, StepOutcome, Up};
use troupe_proto::{Result, fail};

use crate::call;
use crate::output::{self, Format, Outcome};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Start what troupe.toml lists and is not running, and report what differs
    Up {
        /// [default: the nearest troupe.toml]
        file: Option<PathBuf>,
        /// Also replace running blocks that differ from the file, and remove those that it no longer lists
        #[arg(long)]
        replace: bool,
        #[command(flatten)]
        format: Format,
    },
    /// Remove the blocks and worktrees that `up` made; branches and uncommitted work stay
    Down {
        /// [default: the nearest troupe.toml]
        file: Option<PathBuf>,
        /// Remove only the blocks
        #[arg(long)]
        keep_worktrees: bool,
        #[command(flatten)]
        format: Format,
    },
}

impl Command {
    pub fn run(self) -> Outcome {
        let (steps, format) = match self {
            Command::Up { file, replace, format } => {
                let up = Up { file: absolute(file)?, replace, base_env: Some(own_env()) };
                let slow = "waiting for set-up commands, jobs and probes; `troupe ls` shows them";
                (output::patiently(slow, || call(&up))?, format)
            }
            Command::Down { file, keep_worktrees, format } => {
                (call(&Down { file: absolute(file)?, keep_worktrees })?, format)
            }
        };
        format.print(&steps, |steps| output::table(steps.iter().map(row)))?;
        match steps
            .iter()
            .find(|step| matches!(step.outcome, StepOutcome::Failed | StepOutcome::Kept))
        {
            Some(Step { name, detail, .. }) => {
                fail!(Failed, "{name}: {}", detail.as_deref().unwrap_or_default())
            }
            None => Ok(()),
        }
    }
}

fn absolute(file: Option<PathBuf>) -> Result<Option<PathBuf>> {
    std::path::absolute(file.unwrap_or_else(|| ".".into())).map(Some).doing("find this folder")
}

fn row(step: &Step) -> [String; 4] {
    let id = step.block.map_or("-".into(), |id| id.to_string());
    [step.outcome.to_string(), id, step.name.clone(), step.detail.clone().unwrap_or_default()]
}
