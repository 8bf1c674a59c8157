//! The `troupe` binary: the commands, and the keeper and server that they start.

mod agent;
mod ambient;
mod attach;
mod blocks;
mod events;
mod fact;
mod hook;
mod install;
mod layout;
mod mail;
mod mcp;
mod memory;
mod output;
mod patience;
mod presence;
mod project;
mod read;
mod registry;
mod remote;
mod roles;
mod server;
mod type_in;
mod wait;
mod worktree;

use std::process::ExitCode;

use clap::error::ErrorKind as Usage;
use clap::{Parser, Subcommand};
use troupe_proto::Method;
use troupe_proto::client::{Client, IfAbsent};
use troupe_proto::paths::Paths;

use crate::output::{Failure, Outcome};

/// A terminal multiplexer for people who run many coding agents and shells at once.
///
/// A block is a program in a terminal; B is a block's id or name. With no command, opens the TUI.
#[derive(Parser)]
#[command(name = "troupe", version)]
struct Cli {
    /// Act on the server of another machine, through ssh; the TUI takes several
    #[arg(long, value_name = "HOST")]
    host: Vec<String>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Open the TUI, looking at a block
    #[command(visible_alias = "a")]
    Attach(attach::Args),
    #[command(flatten)]
    Blocks(blocks::Command),
    #[command(flatten)]
    TypeIn(type_in::Command),
    #[command(flatten)]
    Read(read::Command),
    #[command(flatten)]
    Agent(agent::Command),
    #[command(flatten)]
    Hook(hook::Command),
    #[command(flatten)]
    Layout(layout::Command),
    /// Wait until blocks exit, print something, go quiet or reach a state
    Wait(wait::Args),
    /// Keep standing notes, which agents get again whenever their context is reset
    #[command(subcommand)]
    Memory(memory::Command),
    #[command(flatten)]
    Registry(registry::Command),
    /// Look at or switch the small Haiku calls that title and summarise agents
    #[command(subcommand)]
    Ambient(ambient::Command),
    /// Print a line for each agent that moved while you were not looking
    CatchUp(output::Format),
    #[command(flatten)]
    Project(project::Command),
    /// List, compare and remove git worktrees; `new --worktree` makes them
    #[command(subcommand)]
    Worktree(worktree::Command),
    /// Let this project's set-up command run in new worktrees
    Trust(worktree::Trust),
    /// Print what happens, as numbered JSON lines
    Events(events::Args),
    /// Look at, restart or stop the server
    #[command(subcommand)]
    Server(server::Command),
    /// Describe the socket's methods
    #[command(subcommand)]
    Api(Api),
    #[command(flatten)]
    Install(install::Command),
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Api {
    /// Print a JSON Schema of every method and event
    Schema,
}

fn main() -> ExitCode {
    let outcome = roles::run().unwrap_or_else(|| parse().and_then(run));
    outcome.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

fn parse() -> Outcome<Cli> {
    install::answer_shell();
    // Scripts and hooks run these all day, and building every other command would slow them.
    let frequent = parse_among(Command::Read)
        .or_else(|| parse_among(Command::Blocks))
        .or_else(|| parse_among(Command::TypeIn))
        .or_else(|| parse_among(Command::Hook));
    match frequent {
        Some(command) => Ok(Cli { host: Vec::new(), command: Some(command) }),
        None => Cli::try_parse().map_err(misuse),
    }
}

/// `None` unless the command line is a sound use of one of this group's commands.
fn parse_among<G: Subcommand>(wrap: fn(G) -> Command) -> Option<Command> {
    std::env::args_os().nth(1)?.to_str().filter(|name| G::has_subcommand(name))?;
    let matches = G::augment_subcommands(clap::Command::new("troupe")).try_get_matches().ok()?;
    G::from_arg_matches(&matches).ok().map(wrap)
}

fn misuse(error: clap::Error) -> Failure {
    match error.kind() {
        Usage::DisplayHelp
        | Usage::DisplayVersion
        | Usage::DisplayHelpOnMissingArgumentOrSubcommand => error.exit(),
        _ => {
            let text = error.to_string();
            let cause = text
                .split("\n\n")
                .filter(|part| !part.starts_with("Usage:") && !part.starts_with("For more"));
            let cause = cause.collect::<Vec<_>>().join("; ");
            let words: Vec<_> = cause.split_whitespace().skip(1).collect();
            Failure::usage(format_args!("{}; see --help", words.join(" ")))
        }
    }
}

fn run(cli: Cli) -> Outcome {
    match cli.command {
        None => attach::Args::default().run(&cli.host),
        Some(Command::Attach(args)) => args.run(&cli.host),
        Some(command) if !cli.host.is_empty() => remote::run(&cli.host, &command),
        Some(Command::Layout(command)) => command.run(),
        Some(Command::Blocks(command)) => command.run(),
        Some(Command::TypeIn(command)) => command.run(),
        Some(Command::Read(command)) => command.run(),
        Some(Command::Agent(command)) => command.run(),
        Some(Command::Hook(command)) => command.run(),
        Some(Command::Wait(args)) => args.run(),
        Some(Command::Memory(command)) => command.run(),
        Some(Command::Registry(command)) => command.run(),
        Some(Command::Ambient(command)) => command.run(),
        Some(Command::CatchUp(format)) => ambient::catch_up(format),
        Some(Command::Project(command)) => command.run(),
        Some(Command::Worktree(command)) => command.run(),
        Some(Command::Trust(args)) => args.run(),
        Some(Command::Install(command)) => command.run(),
        Some(Command::Events(args)) => args.run(),
        Some(Command::Server(command)) => command.run(),
        Some(Command::Api(Api::Schema)) => {
            output::line(format_args!("{:#}", troupe_proto::method::schema()))
        }
    }
}

/// Starts the server if need be.
fn client() -> troupe_proto::Result<Client> {
    Client::connect(&Paths::from_env()?, IfAbsent::Start)
}

fn call<M: Method>(params: &M) -> troupe_proto::Result<M::Reply> {
    client()?.call(params)
}
