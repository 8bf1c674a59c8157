//! Git worktrees, and the `worktree.*` methods. A `folder` param is any folder of the repository,
//! and the caller's by default.

use std::path::PathBuf;

use crate::block::Env;
use crate::{BlockId, params, replies};

replies! {
    pub struct Opened {
        /// The top folder of the worktree.
        pub path: PathBuf,
        /// The counterpart there of the folder that was given.
        pub cwd: PathBuf,
        /// The project's set-up command, if it is due and was left out for want of trust.
        pub untrusted_setup: Option<String>,
    }

    pub struct WorktreeInfo {
        pub path: PathBuf,
        pub branch: Option<String>,
        /// Troupe made it, and so may remove it.
        pub ours: bool,
        /// The blocks that were started in it.
        pub blocks: Vec<BlockId>,
        /// Absent if its folder is gone, or git cannot tell.
        pub changes: Option<Changes>,
    }

    /// How a worktree differs from where it left the main checkout's branch, committed or not.
    #[derive(Copy, Default, Eq)]
    pub struct Changes {
        pub files: u64,
        pub added: u64,
        pub removed: u64,
    }

    pub struct Patch {
        pub text: String,
        /// The diff as git gave it, if that is not UTF-8 and so `text` is only a likeness.
        pub bytes: Option<Vec<u8>>,
        /// It was over the limit, and this is its start.
        pub truncated: bool,
    }

    pub struct Trusted {
        /// The command that is trusted now. Absent after a `revoke`.
        pub setup: Option<String>,
    }
}

impl std::fmt::Display for Changes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "+{} -{}", self.added, self.removed)
    }
}

params! {
    /// Finds the worktree of a branch, or makes it, and the branch too if need be. Answers once
    /// the project's set-up command has passed there.
    #[schemars(rename = "OpenWorktree")]
    pub struct Open {
        pub folder: Option<PathBuf>,
        pub branch: String,
        /// Where a new branch starts. By default, at what `folder` has checked out.
        pub base: Option<String>,
        /// For git and the set-up command. The caller's by default.
        pub base_env: Option<Env>,
    }

    #[schemars(rename = "ListWorktrees")]
    pub struct List {
        pub folder: Option<PathBuf>,
    }

    /// Removes a worktree that Troupe made, and the blocks started in it. The branch stays.
    #[schemars(rename = "RemoveWorktree")]
    pub struct Remove {
        pub folder: Option<PathBuf>,
        pub branch: String,
        /// Drops uncommitted work, and edited copies of ignored files.
        #[serde(default)]
        pub force: bool,
    }

    /// The size of the diff of the checkout that `folder` is in.
    pub struct Measure {
        pub folder: Option<PathBuf>,
    }

    /// The diff of the worktree of `branch`, or else of the checkout that `folder` is in.
    pub struct Diff {
        pub folder: Option<PathBuf>,
        pub branch: Option<String>,
    }

    /// Lets the project's set-up command run in new worktrees, for as long as its text is the same.
    pub struct Trust {
        pub folder: Option<PathBuf>,
        /// The text that the user agreed to. By default, what the file says now.
        pub setup: Option<String>,
        /// Takes the trust back.
        #[serde(default)]
        pub revoke: bool,
    }
}
