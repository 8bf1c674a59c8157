//! What agent CLIs and shells run: `hook`, `launch` and `resume`. None of them starts a server.

use std::os::unix::process::CommandExt;
use std::sync::mpsc;
use std::time::Duration;
use std::{env, io, process, thread};

use serde_json::json;
use troupe_proto::agent::{Hook, HookPayload, Launch, PrepareLaunch, Wanted};
use troupe_proto::client::{Client, IfAbsent};
use troupe_proto::memory::{Acknowledge, FetchPart, Part};
use troupe_proto::paths::Paths;
use troupe_proto::{ErrorKind, Method, Result};

use crate::output::{self, Failure, Outcome};
use crate::patience::patience;

/// An agent waits for its hooks, so one gives up even if the server is only slow to come back.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Pass an agent's hook event, from standard input, to the server
    Hook {
        /// Instead, answer it with this part of the agent's memory, if that is due
        #[arg(long, value_name = "N")]
        part: Option<usize>,
    },
    /// Run an agent with our hooks; shells call this for `claude`, `codex` and `gemini`
    #[command(hide = true)]
    Launch {
        #[arg(required = true, last = true)]
        argv: Vec<String>,
    },
    /// Run the agent that this shell had before it was interrupted
    #[command(hide = true)]
    Resume {
        /// Start it afresh, if its resume has just failed
        #[arg(long)]
        fresh: bool,
    },
}

impl Command {
    pub fn run(self) -> Outcome {
        let prepare = |what| ask(&PrepareLaunch { what });
        match self {
            Command::Hook { part } => {
                hook(part);
                Ok(())
            }
            Command::Launch { argv } => {
                // With a server that is down or hangs, the agent starts without hooks.
                let ((answer, answered), what) = (mpsc::channel(), Wanted::Typed(argv.clone()));
                thread::spawn(move || answer.send(prepare(what).ok().flatten()));
                let prepared = answered.recv_timeout(patience(PATIENCE)).ok().flatten();
                exec(prepared.unwrap_or(Launch { argv, env: Default::default(), cwd: None }))
            }
            Command::Resume { fresh } => {
                match prepare(if fresh { Wanted::Fresh } else { Wanted::Resume })? {
                    Some(launch) => exec(launch),
                    None => Failure::unless_zero(1),
                }
            }
        }
    }
}

fn ask<M: Method>(params: &M) -> Result<M::Reply> {
    Client::connect(&Paths::from_env()?, IfAbsent::Fail)?.call(params)
}

/// Never fails and never complains: either would get in the agent's way.
fn hook(part: Option<usize>) -> Option<()> {
    let block = env::var("TROUPE_BLOCK").ok()?.parse().ok()?;
    thread::spawn(|| {
        thread::sleep(patience(PATIENCE));
        process::exit(0)
    });
    let payload: HookPayload = serde_json::from_str(&io::read_to_string(io::stdin()).ok()?).ok()?;
    let event = payload.hook_event_name.clone();
    let pass_on = |context: String| {
        output::json(
            &json!({"hookSpecificOutput": {"hookEventName": event, "additionalContext": context}}),
        )
        .ok()
    };
    let Some(part) = part else { return pass_on(ask(&Hook { block, payload }).ok()?.context?) };
    let Part { revision, text } = ask(&FetchPart { block, payload, part }).ok()??;
    // Only what has been flushed is acknowledged. The rest is sent again.
    pass_on(text)?;
    ask(&Acknowledge { block, revision, part }).ok()
}

fn exec(Launch { argv, env, cwd }: Launch) -> Outcome {
    let [program, args @ ..] = &argv[..] else { return Ok(()) };
    let mut command = process::Command::new(program);
    if let Some(cwd) = cwd {
        command.env("PWD", &cwd).current_dir(cwd);
    }
    let cause = command.args(args).envs(env).exec();
    Err(ErrorKind::CannotStart.with(format_args!("cannot run {program}: {cause}")).into())
}
