//! The `project.*` methods, which act on a `troupe.toml`.
//!
//! A `file` param is the file, or a folder at or below the one that holds it. By default it is the
//! caller's folder.

use std::path::PathBuf;

use crate::block::Env;
use crate::{BlockId, params, replies, words};

replies! {
    /// What became of one block or worktree.
    pub struct Step {
        /// A block's name, or `worktree` and a branch.
        pub name: String,
        pub block: Option<BlockId>,
        pub outcome: StepOutcome,
        pub detail: Option<String>,
    }

    #[derive(Copy, Eq)]
    pub enum StepOutcome {
        Started,
        /// A job ran to its end.
        Finished,
        Unchanged,
        /// It is running, and not as the file now says.
        Differs,
        Replaced,
        /// It came from this file, which no longer lists it.
        Unlisted,
        Removed,
        /// It could not be removed without loss.
        Kept,
        Failed,
    }
}

words!(StepOutcome);

params! {
    /// Makes and starts what the file lists and the server lacks, and answers once all of it is up.
    pub struct Up {
        pub file: Option<PathBuf>,
        /// Also replaces running blocks that differ from the file, and removes unlisted ones.
        #[serde(default)]
        pub replace: bool,
        /// The environment to inherit. The caller's by default.
        pub base_env: Option<Env>,
    }

    /// Removes the blocks and worktrees that `project.up` made from the file. Branches stay.
    pub struct Down {
        pub file: Option<PathBuf>,
        #[serde(default)]
        pub keep_worktrees: bool,
    }
}
