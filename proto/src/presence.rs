//! Who is working where: the `presence.*` and `session.*` methods, and what all of the registry's share.

use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::units::Timestamp;
use crate::{BlockId, ids, params, replies, words};

/// The tools of `troupe mcp` that run and type nothing, and so need no permission.
pub const HARMLESS_TOOLS: [&str; 6] = ["presence", "send", "read", "wait", "facts", "memory"];

ids! {
    /// `a1`, `a2`, … Never reused.
    AgentId 'a' "an agent"
}

/// A sender or recipient, in the spelling that reaches it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Party {
    User,
    /// The registry itself, in its notices.
    Troupe,
    #[serde(untagged)]
    Block(BlockId),
    #[serde(untagged)]
    Agent(AgentId),
}

impl fmt::Display for Party {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

replies! {
    /// An answer of the registry.
    #[schemars(rename = "Answer{T}")]
    pub struct Answer<T> {
        /// Whom the caller acted as.
        pub you: Party,
        /// Its lease had run out, and this call brought it back. Said once.
        pub revived: bool,
        #[serde(flatten)]
        pub body: T,
    }

    #[derive(Copy, Eq)]
    pub enum Activity {
        Active,
        Idle,
        Finished,
    }

    /// A pid alone names nothing for long: pids are reused.
    #[derive(Copy, Eq)]
    pub struct ProcessId {
        pub pid: u32,
        /// Good only for comparing.
        pub started: u64,
    }

    pub struct Presence {
        pub id: AgentId,
        /// Such as `claude` or `codex`.
        pub kind: Option<String>,
        pub role: String,
        /// The role is its own word, and not a guess.
        pub declared: bool,
        pub project: PathBuf,
        pub block: Option<BlockId>,
        /// The block's name.
        pub name: Option<String>,
        pub process: Option<ProcessId>,
        /// What its mail waits under while it is away. For a block, the block's id.
        pub identity: Option<String>,
        /// Of a subagent: the agent that started it.
        pub parent: Option<AgentId>,
        /// Of a helper: the agent that started its block.
        pub lead: Option<Party>,
        /// The MCP client, by its own account.
        pub host: Option<String>,
        pub status: Activity,
        pub message: Option<String>,
        pub joined: Timestamp,
        /// Its last call, to the second.
        pub seen: Timestamp,
        pub finished: Option<Timestamp>,
    }

    pub struct Roster {
        pub agents: Vec<Presence>,
    }

    pub struct Session {
        pub source: String,
        pub workspace: PathBuf,
        pub id: String,
        pub expires: Timestamp,
    }

    pub struct Sessions {
        /// False if nobody ever reported a session of this project.
        pub reported: bool,
        pub open: Vec<Session>,
    }
}

words!(Activity, SessionEvent);

impl Presence {
    pub fn party(&self) -> Party {
        self.block.filter(|_| self.parent.is_none()).map_or(Party::Agent(self.id), Party::Block)
    }
}

params! {
    /// Whom to act as. Without it: the calling block, else the presence that the calling process
    /// registered, else the user.
    #[serde(untagged, expecting = "an agent id, or an object with `child` or `tool_call`")]
    pub enum Acting {
        /// A presence that the caller's block, process or an ancestor of it holds.
        Id(AgentId),
        /// The caller's own presence, registered if need be, or a child of it.
        Own {
            /// The child's role.
            child: Option<String>,
            /// The CLI's id of the tool call being served. If a subagent made it, its child is meant.
            tool_call: Option<String>,
        },
    }

    /// Lists the presences of the caller's project.
    #[derive(Default)]
    #[serde(default)]
    pub struct Who {
        pub r#as: Option<Acting>,
        /// Of every project.
        pub all: bool,
    }

    /// Registers the caller, or changes what is known of it.
    #[derive(Default)]
    #[serde(default)]
    pub struct Register {
        pub r#as: Option<Acting>,
        pub kind: Option<String>,
        pub role: Option<String>,
        /// The role is a guess, which yields to a declared one.
        pub assumed: bool,
        pub identity: Option<String>,
        pub host: Option<String>,
        /// Outside a block: the ancestor of the caller that is to hold the presence.
        pub pid: Option<u32>,
    }

    pub struct SetStatus {
        pub r#as: Option<Acting>,
        pub status: Activity,
        pub message: Option<String>,
    }

    #[derive(Copy, PartialEq, Eq)]
    pub enum SessionEvent {
        Open,
        Heartbeat,
        Close,
    }

    /// Tells of a session in an editor or the like.
    pub struct ReportSession {
        pub event: SessionEvent,
        pub source: String,
        /// Absolute.
        pub workspace: PathBuf,
        pub id: String,
    }

    /// The sessions of a folder's project.
    pub struct ListSessions {
        pub workspace: PathBuf,
    }
}
