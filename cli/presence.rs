//! `troupe who` and `troupe presence`.

use std::path::PathBuf;

use troupe_proto::presence::{
    Acting, Activity, ListSessions, Presence, Register, ReportSession, SessionEvent, Sessions,
    SetStatus, Who,
};

use crate::blocks::absolute_folder;
use crate::output::{self, Format, Outcome};
use crate::registry::{As, ask};

#[derive(clap::Args)]
pub struct WhoArgs {
    /// Of every project
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    me: As,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Register this block, or outside one the calling script, and print its id
    Register {
        /// What you do here, such as reviewer. Mail can be sent to it
        #[arg(long)]
        role: Option<String>,
        /// The role is a guess, which yields to a declared one
        #[arg(long, requires = "role")]
        assumed: bool,
        /// Register a child of yours with this role, with read marks of its own
        #[arg(long, value_name = "ROLE", conflicts_with_all = ["role", "identity"])]
        child: Option<String>,
        /// The type of agent
        #[arg(long)]
        kind: Option<String>,
        /// Outside a block: a name under which mail waits while you are away
        #[arg(long, value_name = "NAME")]
        identity: Option<String>,
        /// Outside a block: the ancestor process that holds the presence [default: the parent]
        #[arg(long)]
        pid: Option<u32>,
        #[command(flatten)]
        format: Format,
    },
    /// Say what you are doing
    Status {
        #[arg(value_name = "active|idle|finished")]
        status: Activity,
        message: Option<String>,
        #[command(flatten)]
        me: As,
    },
    /// Say that you have finished; your children finish too
    Finish {
        message: Option<String>,
        #[command(flatten)]
        me: As,
    },
    /// Report an editor's session, or with no arguments list those that are open
    Session {
        #[arg(value_name = "open|heartbeat|close", requires_all = ["source", "id"])]
        event: Option<SessionEvent>,
        /// Who reports it, such as vscode
        source: Option<String>,
        id: Option<String>,
        /// [default: this folder]
        #[arg(long, value_name = "DIR")]
        workspace: Option<PathBuf>,
        #[command(flatten)]
        format: Format,
    },
}

impl WhoArgs {
    pub fn run(self) -> Outcome {
        let agents = ask(&Who { r#as: self.me.acting(), all: self.all })?.agents;
        self.format.print(agents, |agents| {
            let project = if self.all { "PROJECT" } else { "" };
            let header =
                ["ID", "BLOCK", "TYPE", "ROLE", "STATUS", "MESSAGE", project].map(String::from);
            let rows = agents.iter().map(|agent| row(agent, self.all));
            output::table((!agents.is_empty()).then_some(header).into_iter().chain(rows))
        })
    }
}

fn row(agent: &Presence, with_project: bool) -> [String; 7] {
    let or_dash = |text: Option<String>| text.unwrap_or_else(|| "-".into());
    let role = match agent.parent {
        Some(parent) => format!("{} (of {parent})", agent.role),
        None => agent.role.clone(),
    };
    [
        agent.id.to_string(),
        or_dash(agent.name.clone().or(agent.block.map(|block| block.to_string()))),
        or_dash(agent.kind.clone()),
        role,
        agent.status.to_string(),
        or_dash(agent.message.clone()),
        if with_project { agent.project.display().to_string() } else { String::new() },
    ]
}

impl Command {
    pub fn run(self) -> Outcome {
        match self {
            Command::Register { role, assumed, child, kind, identity, pid, format } => {
                let pid = pid.or(Some(std::os::unix::process::parent_id()));
                let r#as = child.map(|role| Acting::Own { child: Some(role), tool_call: None });
                let register = Register { r#as, kind, role, assumed, identity, host: None, pid };
                format.print(ask(&register)?, |presence| output::line(presence.id))
            }
            Command::Status { status, message, me } => {
                ask(&SetStatus { r#as: me.acting(), status, message }).map(drop)
            }
            Command::Finish { message, me } => {
                ask(&SetStatus { r#as: me.acting(), status: Activity::Finished, message }).map(drop)
            }
            Command::Session { event, source, id, workspace, format } => {
                let workspace = absolute_folder(workspace)?;
                match event.zip(source.zip(id)) {
                    Some((event, (source, id))) => {
                        format.report(&ReportSession { event, source, workspace, id }, |_| Ok(()))
                    }
                    None => format.report(&ListSessions { workspace }, sessions),
                }
            }
        }
    }
}

fn sessions(Sessions { reported, open }: Sessions) -> Outcome {
    match (reported, open.is_empty()) {
        (false, _) => output::line("no session was ever reported"),
        (true, true) => output::line("no session is open"),
        (true, false) => output::table(
            open.into_iter().map(|it| [it.source, it.id, it.workspace.display().to_string()]),
        ),
    }
}
