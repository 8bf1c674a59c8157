//! `troupe server`. Only `start` starts one.

use troupe_proto::client::{Client, IfAbsent, wait_until_gone};
use troupe_proto::error::Doing;
use troupe_proto::paths::Paths;
use troupe_proto::server::{ActorNode, Crash, Restart, Status, Stop, Tree};
use troupe_proto::{ErrorKind, fail};

use crate::output::{self, Format, Outcome};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Start the server, unless it is running
    Start,
    /// Show the server's pid, socket, version and problems
    Status(Format),
    /// Show the actor tree, with restart counts
    Tree(Format),
    /// Replace the server with this binary; every program keeps running
    Restart,
    /// End every program and the server; the blocks and their history stay
    Stop {
        /// Needed from inside a block
        #[arg(long)]
        force: bool,
    },
    /// A fault drill: make one actor panic, to see it come back
    Crash { actor: String },
}

impl Command {
    pub fn run(self) -> Outcome {
        let paths = Paths::from_env()?;
        let if_absent =
            if matches!(self, Command::Start) { IfAbsent::Start } else { IfAbsent::Fail };
        let mut client = match Client::connect(&paths, if_absent) {
            Err(error)
                if error.kind == ErrorKind::NoServer && matches!(self, Command::Stop { .. }) =>
            {
                return Ok(());
            }
            client => client?,
        };
        match self {
            Command::Start => Ok(()),
            Command::Status(format) => {
                format.print(client.call(&Status {})?, |status| output::fields(&status))
            }
            Command::Tree(format) => format.print(client.call(&Tree {})?, |root| {
                let mut rows = vec![["ACTOR", "RESTARTS", ""].map(String::from)];
                flatten(&root, 0, &mut rows);
                output::table(rows)
            }),
            Command::Crash { actor } => Ok(client.call(&Crash { actor })?),
            Command::Restart => {
                client.call(&Restart {
                    exe: Some(std::env::current_exe().doing("find the troupe binary")?),
                })?;
                client.wait_for_close();
                match Client::connect(&paths, IfAbsent::Fail)?.call(&Status {})?.fell_back {
                    Some(cause) => fail!(
                        Failed,
                        "the new server did not start, and the old one is serving again: {cause}"
                    ),
                    None => Ok(()),
                }
            }
            Command::Stop { force } => {
                client.call(&Stop { force })?;
                client.wait_for_close();
                wait_until_gone(&paths);
                Ok(())
            }
        }
    }
}

fn flatten(node: &ActorNode, depth: usize, rows: &mut Vec<[String; 3]>) {
    let state = if node.alive { "" } else { "down" };
    rows.push([
        format!("{}{}", "  ".repeat(depth), node.name),
        node.restarts.to_string(),
        state.into(),
    ]);
    node.children.iter().for_each(|child| flatten(child, depth + 1, rows));
}
