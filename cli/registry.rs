//! What the `who`, `presence`, `mail` and `fact` commands share.

use serde::Serialize;
use serde::de::DeserializeOwned;
use troupe_proto::Method;
use troupe_proto::presence::{Acting, AgentId, Answer};

use crate::output::{self, Outcome};
use crate::{call, fact, mail, presence};

pub const REVIVED: &str = "your lease had run out; you are back under the same id";

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// List the agents that work in this project
    Who(presence::WhoArgs),
    /// Declare a role or a status, or report an editor's session
    #[command(subcommand)]
    Presence(presence::Command),
    /// Send, read and wait for mail between agents and their user
    #[command(subcommand)]
    Mail(mail::Command),
    /// Share what you found out with the project's agents
    #[command(subcommand)]
    Fact(fact::Command),
    /// Serve presence, mail, facts, memory and blocks to an agent, by MCP on standard input and output
    Mcp(crate::mcp::Args),
}

impl Command {
    /// Whether it reads standard input even with no `-` on its command line.
    pub fn reads_input(&self) -> bool {
        match self {
            Command::Fact(fact::Command::Import { file, .. }) => file == "-",
            other => matches!(other, Command::Mcp(_)),
        }
    }

    pub fn run(self) -> Outcome {
        match self {
            Command::Who(args) => args.run(),
            Command::Presence(command) => command.run(),
            Command::Mail(command) => command.run(),
            Command::Fact(command) => command.run(),
            Command::Mcp(args) => args.run(),
        }
    }
}

#[derive(clap::Args, Clone, Copy)]
pub struct As {
    /// Act as this presence, which you registered [default: this block, or the user]
    #[arg(long = "as", value_name = "ID")]
    presence: Option<AgentId>,
}

impl As {
    pub fn acting(self) -> Option<Acting> {
        self.presence.map(Acting::Id)
    }
}

pub fn ask<T: Serialize + DeserializeOwned>(params: &impl Method<Reply = Answer<T>>) -> Outcome<T> {
    let answer = call(params)?;
    if answer.revived {
        output::warn(REVIVED);
    }
    Ok(answer.body)
}
