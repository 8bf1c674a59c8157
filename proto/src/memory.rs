//! Standing notes, their deliveries, and the `memory.*` methods.

use std::fmt;
use std::path::PathBuf;

use crate::agent::HookPayload;
use crate::text::clip;
use crate::units::Timestamp;
use crate::{BlockId, params, replies, words};

replies! {
    /// Narrowest first.
    #[derive(Copy, Eq, PartialOrd, Ord, Default)]
    pub enum Scope {
        Block,
        Project,
        #[default]
        Global,
    }

    #[derive(Copy, Eq, PartialOrd, Ord)]
    pub enum Author {
        User,
        /// The agent in the block whose note it is.
        Agent,
    }

    /// One file of memory, without its text.
    #[derive(Eq)]
    pub struct Item {
        pub name: String,
        pub scope: Scope,
        pub author: Author,
        pub path: PathBuf,
        pub bytes: u64,
        /// An estimate.
        pub tokens: u64,
        /// Whether a delivery has room for it, and can read it.
        pub fitted: bool,
        /// Why it is left out.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub problem: Option<String>,
    }

    /// Why a delivery is due.
    #[derive(Copy, Eq, PartialOrd, Ord)]
    pub enum Reason {
        Startup,
        Clear,
        Compact,
        /// `memory deliver`.
        Manual,
    }

    #[derive(Copy, Eq)]
    pub enum Route {
        Hook,
        Repair,
        Typed,
    }

    /// The record of one delivery.
    #[derive(Eq)]
    pub struct Notice {
        pub reason: Reason,
        pub route: Route,
        pub revision: u64,
        pub parts: usize,
        pub items: Vec<Item>,
        /// Whether the running summary went with it.
        pub summary: bool,
    }

    pub struct Logged {
        pub at: Timestamp,
        #[serde(flatten)]
        pub notice: Notice,
    }

    /// What one hook command passes on to its CLI.
    pub struct Part {
        pub revision: u64,
        pub text: String,
    }

    pub struct Added {
        pub path: PathBuf,
        /// Where the text that this replaced is kept.
        pub previous: Option<PathBuf>,
    }

    pub struct Note {
        pub path: PathBuf,
        pub text: String,
    }
}

words!(Scope, Author, Reason, Route);

impl Notice {
    /// Whether no note was left out.
    pub fn is_whole(&self) -> bool {
        self.items.iter().all(|item| item.fitted)
    }
}

/// One line for the user.
impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (sent, left): (Vec<_>, Vec<_>) = self.items.iter().partition(|item| item.fitted);
        let occasion = match self.reason {
            Reason::Startup => "at start",
            Reason::Clear => "after a clear",
            Reason::Compact => "after a compaction",
            Reason::Manual => "on request",
        };
        let plural = if sent.len() == 1 { "" } else { "s" };
        let summary = if self.summary { " and the summary" } else { "" };
        write!(
            f,
            "memory delivered {occasion} ({}): {} note{plural}{summary}",
            self.route,
            sent.len()
        )?;
        for (index, item) in left.iter().take(3).enumerate() {
            let lead = if index == 0 { "; left out: " } else { ", " };
            write!(
                f,
                "{lead}{} ({})",
                clip(&item.name, 40),
                item.problem.as_deref().unwrap_or_default()
            )?;
        }
        match left.len().saturating_sub(3) {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}

params! {
    /// Stores a note for the calling block alone, labelled as its agent's own.
    pub struct KeepOwn {
        pub name: String,
        /// Empty to remove the note.
        pub text: String,
    }

    /// Whose memory is meant: a block's, with its project's, or else the project's of a folder.
    #[derive(Default)]
    #[serde(default)]
    pub struct Place {
        /// By default, the block that the caller runs in, if `cwd` is absent too.
        pub block: Option<String>,
        /// By default, the block's folder, or the caller's.
        pub cwd: Option<PathBuf>,
    }

    /// Stores a note, in place of one of the same name and scope.
    pub struct Add {
        pub name: String,
        pub text: String,
        #[serde(default)]
        pub scope: Scope,
        #[serde(default)]
        pub place: Place,
    }

    /// The notes that a delivery would hold or leave out, in its order.
    pub struct List {
        #[serde(default)]
        pub place: Place,
    }

    /// Without a scope, the widest note of that name.
    pub struct Show {
        pub name: String,
        pub scope: Option<Scope>,
        #[serde(default)]
        pub place: Place,
    }

    /// Where a note is or would be, with its folder made, for an editor.
    pub struct Locate {
        pub name: String,
        pub scope: Option<Scope>,
        #[serde(default)]
        pub place: Place,
    }

    pub struct Remove {
        pub name: String,
        pub scope: Option<Scope>,
        #[serde(default)]
        pub place: Place,
    }

    /// The text of a delivery at start. Empty if there is nothing to send.
    pub struct Preview {
        #[serde(default)]
        pub place: Place,
    }

    /// A block's last deliveries, oldest first.
    pub struct Log {
        pub block: String,
    }

    /// Sends a block's agent its memory, as soon as that is safe. Answers null if it has to wait.
    pub struct Deliver {
        pub block: String,
    }

    /// The part of a delivery that one hook command is to pass on, if any.
    pub struct FetchPart {
        pub block: BlockId,
        pub payload: HookPayload,
        /// From 1.
        pub part: usize,
    }

    /// The command has passed its part on.
    pub struct Acknowledge {
        pub block: BlockId,
        pub revision: u64,
        pub part: usize,
    }
}
