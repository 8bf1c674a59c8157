//! The commands that make, show, start, stop and remove blocks.

use std::panic::resume_unwind;
use std::path::PathBuf;
use std::thread::JoinHandle;

use troupe_proto::BlockInfo;
use troupe_proto::block::{self, Health, Probe, RestartPolicy, own_env};
use troupe_proto::client::Client;
use troupe_proto::text::{clip, shell_word};
use troupe_proto::units::Seconds;
use troupe_proto::vt::Size;

use crate::output::{self, Format, Outcome};
use crate::{call, client};

/// Blocks that are ended together. Each takes a connection.
const AT_ONCE: usize = 64;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Start a program in a new block, and print its id
    New(Box<New>),
    /// List the blocks
    #[command(visible_alias = "list")]
    Ls(Format),
    /// Show one block
    Show {
        #[arg(value_name = "B")]
        block: String,
        #[command(flatten)]
        format: Format,
    },
    /// Start blocks that are not running, and wait until they are up
    Start(Targets),
    /// End blocks' programs and their descendants; the blocks stay
    Stop(Targets),
    /// Stop blocks and start them again
    Restart(Targets),
    /// Stop blocks, and erase them with their history
    Rm(Targets),
    /// Set a block's size
    Resize {
        #[arg(value_name = "B")]
        block: String,
        #[arg(value_name = "COLSxROWS")]
        size: Size,
    },
    /// Name a block; an empty name removes it
    Rename {
        #[arg(value_name = "B")]
        block: String,
        name: String,
    },
}

#[derive(clap::Args)]
pub struct Targets {
    #[arg(value_name = "B", required = true)]
    blocks: Vec<String>,
}

#[derive(clap::Args)]
pub struct New {
    /// A unique name, usable in place of the id
    #[arg(long)]
    name: Option<String>,
    /// The folder to start in [default: this one]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Set a variable, on top of this environment
    #[arg(long, value_name = "K=V", value_parser = assignment)]
    env: Vec<(String, String)>,
    /// Leave a variable out
    #[arg(long, value_name = "K")]
    unset: Vec<String>,
    /// [default: as the last client would show it, else 120x40]
    #[arg(long, value_name = "COLSxROWS")]
    size: Option<Size>,
    #[command(flatten)]
    place: crate::layout::Place,
    /// When to start it again after it ends
    #[arg(long, value_name = "never|on-failure|always")]
    restart: Option<RestartPolicy>,
    /// A shell command that exits 0 while the program is serving
    #[arg(long, value_name = "COMMAND")]
    probe: Option<String>,
    /// The time between probes [default: 5]
    #[arg(long, value_name = "SECS", requires = "probe")]
    probe_interval: Option<Seconds>,
    /// How long a new run has to pass its probe [default: 30]
    #[arg(long, value_name = "SECS", requires = "probe")]
    probe_start_timeout: Option<Seconds>,
    /// Start in this branch's git worktree, which is made if need be
    #[arg(long, value_name = "BRANCH", allow_hyphen_values = true)]
    worktree: Option<String>,
    /// Where a new branch starts [default: what is checked out here]
    #[arg(long, value_name = "COMMIT", requires = "worktree")]
    base: Option<String>,
    /// Make the block, and leave it for `troupe start`
    #[arg(long)]
    no_start: bool,
    /// Let mail from any agent of the project wake this one when it is idle
    #[arg(long)]
    wake: bool,
    #[command(flatten)]
    format: Format,
    /// The program and its arguments [default: $SHELL]
    #[arg(value_name = "CMD", trailing_var_arg = true)]
    argv: Vec<String>,
}

pub fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.into(), value.into()))
        .ok_or("expected NAME=VALUE")
}

impl Command {
    pub fn run(self) -> Outcome {
        match self {
            Command::New(new) => new.run(),
            Command::Ls(format) => format.report(&block::List {}, list),
            Command::Show { block, format } => {
                format.report(&block::Show { block }, |info| output::fields(&info))
            }
            Command::Start(targets) => {
                targets.each(|block| block::Start { block, base_env: Some(own_env()) })
            }
            Command::Stop(targets) => targets.together(|block| block::Stop { block }),
            Command::Restart(targets) => {
                targets.each(|block| block::Restart { block, base_env: Some(own_env()) })
            }
            Command::Rm(targets) => targets.together(|block| block::Remove { block }),
            Command::Resize { block, size } => Ok(call(&block::Resize { block, size }).map(drop)?),
            Command::Rename { block, name } => Ok(call(&block::Rename { block, name }).map(drop)?),
        }
    }
}

impl Targets {
    /// One that fails does not keep the rest from their turn.
    fn each<M: troupe_proto::Method>(self, request: impl Fn(String) -> M) -> Outcome {
        let mut client = client()?;
        let errors = self.blocks.into_iter().filter_map(|block| client.call(&request(block)).err());
        report(errors.collect())
    }

    /// For ending blocks, which then share one period of grace and each search for their processes.
    fn together<M: troupe_proto::Method>(self, request: impl Fn(String) -> M) -> Outcome {
        let mut errors = Vec::new();
        for blocks in self.blocks.chunks(AT_ONCE) {
            let clients = blocks.iter().map(|_| client()).collect::<Result<Vec<_>, _>>()?;
            let call = |(mut client, block): (Client, &String)| {
                let request = request(block.clone());
                std::thread::spawn(move || client.call(&request).err())
            };
            let calls: Vec<_> = clients.into_iter().zip(blocks).map(call).collect();
            let end =
                |call: JoinHandle<_>| call.join().unwrap_or_else(|panic| resume_unwind(panic));
            errors.extend(calls.into_iter().filter_map(end));
        }
        report(errors)
    }
}

fn report(mut errors: Vec<troupe_proto::Error>) -> Outcome {
    let last = errors.pop();
    errors.into_iter().for_each(output::warn);
    last.map_or(Ok(()), |error| Err(error.into()))
}

impl New {
    fn run(self) -> Outcome {
        let set = self.env.into_iter().map(|(name, value)| (name, Some(value)));
        let (interval, start_timeout) = (self.probe_interval, self.probe_start_timeout);
        let mut cwd = absolute_folder(self.cwd)?;
        if let Some(branch) = self.worktree {
            cwd = crate::worktree::open(cwd, branch, self.base)?;
        }
        let new = block::New {
            name: self.name,
            argv: self.argv,
            cwd: Some(cwd),
            cwd_or_above: false,
            base_env: Some(own_env()),
            env: self.unset.into_iter().map(|name| (name, None)).chain(set).collect(),
            size: self.size,
            restart: self.restart,
            probe: self.probe.map(|command| Probe { command, interval, start_timeout }),
            no_start: self.no_start,
            place: self.place.into(),
            wake: self.wake,
        };
        self.format.report(&new, |info| output::line(info.id))
    }
}

/// `given` as an absolute path, or the current folder.
pub fn absolute_folder(given: Option<PathBuf>) -> troupe_proto::Result<PathBuf> {
    let given = given.unwrap_or_else(|| ".".into());
    troupe_proto::error::Doing::doing(
        given.canonicalize(),
        format_args!("work in the folder {}", given.display()),
    )
}

fn list(blocks: Vec<BlockInfo>) -> Outcome {
    let header = ["ID", "NAME", "STATUS", "AGENT", "SIZE", "COMMAND", "TITLE"].map(String::from);
    let row = |info: &BlockInfo| {
        let command =
            info.argv.iter().map(|word| shell_word(&clip(word, 80))).collect::<Vec<_>>().join(" ");
        let name = info.name.clone().unwrap_or_else(|| "-".into());
        let agent = info.agent.as_ref().map_or("-".into(), |agent| agent.state.to_string());
        let size = format!("{}x{}", info.cols, info.rows);
        [
            info.id.to_string(),
            name,
            status(info),
            agent,
            size,
            clip(&command, 40),
            clip(&info.title, 60),
        ]
    };
    output::table((!blocks.is_empty()).then_some(header).into_iter().chain(blocks.iter().map(row)))
}

fn status(info: &BlockInfo) -> String {
    match (info.health, info.exit_code, info.signal) {
        (Health::Unhealthy, ..) => format!("{} (unhealthy)", info.status),
        (_, Some(code), _) => format!("{} ({code})", info.status),
        (.., Some(signal)) => format!("{} (signal {signal})", info.status),
        _ => info.status.to_string(),
    }
}
