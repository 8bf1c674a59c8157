//! The numbered record of what happened.

use crate::agent::{AgentKind, AgentState};
use crate::block::{Health, Status};
use crate::mail::MailId;
use crate::presence::Party;
use crate::units::Timestamp;
use crate::{BlockId, params, replies};

/// The method of the notifications that carry events.
pub const NOTIFICATION: &str = "event";

replies! {
    pub struct Event {
        /// Rises by one with each event, across server restarts.
        pub seq: u64,
        pub at: Timestamp,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub block: Option<BlockId>,
        #[serde(flatten)]
        pub what: What,
    }

    #[serde(tag = "type")]
    pub enum What {
        #[serde(rename = "block.created")]
        Created,
        #[serde(rename = "block.status")]
        Status { status: Status, health: Health, pid: Option<u32>, exit_code: Option<i32>, signal: Option<i32> },
        #[serde(rename = "block.renamed")]
        Renamed { name: Option<String> },
        #[serde(rename = "block.removed")]
        Removed,
        /// `kind` and `state` are absent when the agent has gone.
        #[serde(rename = "agent.state")]
        AgentState { kind: Option<AgentKind>, state: Option<AgentState>, reason: Option<String> },
        #[serde(rename = "memory.delivered")]
        MemoryDelivered { text: String, #[serde(flatten)] notice: crate::memory::Notice },
        /// A program, or Troupe itself, asked for the user's attention.
        Notification { title: String, body: String },
        /// Troupe has something to tell the user.
        Notice { text: String },
        /// The user's unread mail has changed. With an `id`, that message is new.
        #[serde(rename = "mail.inbox")]
        Inbox { unread: u64, id: Option<MailId>, from: Option<Party> },
        #[serde(rename = "server.started")]
        ServerStarted { pid: u32 },
        /// The events up to this one are no longer kept.
        Gap,
        /// From a newer server.
        #[serde(other)]
        Unknown,
    }

    pub struct Subscribed {
        /// The stream starts after this event.
        pub since: u64,
    }
}

params! {
    /// Sends each later event on this connection, as an `event` notification.
    pub struct Subscribe {
        /// Start after this event. By default, after the newest.
        pub since: Option<u64>,
    }
}
