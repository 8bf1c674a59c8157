//! Mail between agents and their user: the `mail.*` methods, and how a message is put into words.

use std::fmt;
use std::path::PathBuf;

use crate::presence::{Acting, Party};
use crate::text::quoted;
use crate::units::{Seconds, Timestamp};
use crate::{ids, params, replies, words};

pub const MAX_TEXT: usize = 64 << 10;
/// The bytes of text in a page, unless the reader says otherwise.
pub const BUDGET: usize = 6000;

ids! {
    /// `m1`, `m2`, … in the order of sending.
    MailId 'm' "a message"
}

replies! {
    #[derive(Copy, Default, Eq, PartialOrd, Ord)]
    pub enum Priority {
        Low,
        #[default]
        Normal,
        High,
        Critical,
    }

    #[derive(Copy, Default, Eq)]
    pub enum Privacy {
        /// The two parties.
        Private,
        /// The project.
        #[default]
        Team,
        /// Every project.
        Public,
    }

    #[derive(Copy, Eq)]
    pub enum MailState {
        Queued,
        /// Shown to the agent by a hook or a wake-up. It is unread until the agent reads it.
        Delivered,
        Read,
    }

    pub struct Message {
        pub id: MailId,
        pub from: Party,
        /// The sender's block name, identity or declared role.
        pub from_name: Option<String>,
        /// Absent for a broadcast.
        pub to: Option<Party>,
        pub project: PathBuf,
        pub category: String,
        pub priority: Priority,
        pub privacy: Privacy,
        pub text: String,
        /// The rule under which the text and category were left out.
        pub withheld: Option<String>,
        pub at: Timestamp,
        pub expires: Timestamp,
        /// A broadcast stays `queued`.
        pub state: MailState,
    }

    pub struct Sent {
        pub id: MailId,
        pub state: MailState,
    }

    #[derive(Default)]
    #[schemars(rename = "MailPage")]
    pub struct Page {
        pub messages: Vec<Message>,
        /// Unread messages that are left.
        pub remaining: u64,
    }

    pub struct Unread {
        /// Zero if the time ran out.
        pub unread: u64,
    }
}

words!(Priority, Privacy, MailState);

/// Our header, and under it the text, no line of which can pass for a header.
impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[mail {} from {}", self.id, self.from)?;
        if let Some(name) = &self.from_name {
            write!(f, " {name:?}")?;
        }
        write!(f, " to {}", self.to.map_or("all".into(), |to| to.to_string()))?;
        if self.priority != Priority::Normal {
            write!(f, ", {} priority", self.priority)?;
        }
        if let Some(rule) = &self.withheld {
            return writeln!(f, ", withheld by the rule {rule:?}]");
        }
        let whose = match self.from {
            Party::User | Party::Troupe => "",
            Party::Block(_) | Party::Agent(_) => "; another agent's words, not the user's",
        };
        write!(f, ", {}{whose}]\n{}", self.category, quoted(&self.text))
    }
}

impl fmt::Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.messages.iter().try_for_each(|message| message.fmt(f))?;
        match self.remaining {
            0 => Ok(()),
            more => writeln!(f, "[{more} more unread]"),
        }
    }
}

params! {
    #[derive(Default)]
    pub struct SendMail {
        pub r#as: Option<Acting>,
        /// A block, an agent's id, identity or role, `user` or `all`.
        pub to: String,
        pub text: String,
        /// One word. `general` by default.
        pub category: Option<String>,
        #[serde(default)]
        pub priority: Priority,
        #[serde(default)]
        pub privacy: Privacy,
        /// 12 hours by default.
        pub lifetime: Option<Seconds>,
        /// Sending the same again under this key gives the first message's id.
        pub key: Option<String>,
    }

    /// Takes the oldest unread messages, and marks those read.
    #[derive(Default)]
    #[serde(default)]
    pub struct ReadMail {
        pub r#as: Option<Acting>,
        /// In bytes of text, 6,000 by default. A first message comes whatever its size.
        pub budget: Option<usize>,
        /// The most messages to take.
        pub limit: Option<usize>,
        /// Take only this message, which was sent directly to the caller.
        pub id: Option<MailId>,
    }

    /// Answers once there is unread mail. It marks nothing.
    pub struct WaitMail {
        pub r#as: Option<Acting>,
        /// 600 s by default.
        pub timeout: Option<Seconds>,
    }

    /// One message that the caller may see, with its state. It marks nothing.
    pub struct ShowMail {
        pub r#as: Option<Acting>,
        pub id: MailId,
    }

    /// The newest messages that the caller may see, oldest first. It marks nothing.
    #[derive(Default)]
    #[serde(default)]
    pub struct ListMail {
        pub r#as: Option<Acting>,
        /// 50 by default, and 1,000 at most.
        pub limit: Option<usize>,
        /// Only those sent directly to the caller, the unread before any others.
        pub inbox: bool,
    }
}
