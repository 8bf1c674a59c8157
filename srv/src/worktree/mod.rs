//! Git worktrees, and the `worktree.*` methods. All of it goes through the user's own git.

mod diff;
mod git;
mod mark;
mod open;
mod remove;
mod setup;
mod turns;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use troupe_proto::block::Env;
use troupe_proto::worktree::{List, WorktreeInfo};
use troupe_proto::{ErrorKind, Result, fail};

use self::git::Git;
pub use self::git::USER_UMASK;
use self::mark::Mark;
pub use self::open::{Consent, Request};
pub use self::remove::Removal;
pub use self::turns::Turns;
use crate::blocks::Block;
use crate::listener::{Call, Handler};
use crate::project::Checkout;
use crate::server::Server;

/// A repository, as seen from one of its checkouts.
pub struct Repository {
    checkout: Checkout,
    env: Env,
    git: Git,
}

pub struct Worktree {
    pub path: PathBuf,
    pub branch: Option<String>,
    /// Present if we made it.
    pub mark: Option<Mark>,
    locked: bool,
}

impl Repository {
    pub fn of(folder: &Path, env: Env) -> Result<Repository> {
        match Checkout::of(folder) {
            Some(checkout) => Ok(Repository { checkout, git: Git::new(env.clone()), env }),
            None => {
                fail!(NotFound, "{} is not in a git repository; run this in one", folder.display())
            }
        }
    }

    /// The one that `folder`, or else the caller, is in.
    fn of_caller(call: &Call, folder: Option<PathBuf>) -> Result<Repository> {
        Repository::of(&call.folder(folder), call.env_or(None))
    }

    /// The main checkout first.
    pub async fn worktrees(&self) -> Result<Vec<Worktree>> {
        let listing =
            self.git.run(&self.checkout.top, &["worktree", "list", "--porcelain", "-z"]).await?;
        let worktree = |record: &str| {
            let field = |name| record.split('\0').find_map(|line| line.strip_prefix(name));
            let path = PathBuf::from(field("worktree ").filter(|_| field("bare").is_none())?);
            // In a submodule, git gives its own folder as the main checkout.
            let path = if path == self.checkout.git_dir { self.checkout.top.clone() } else { path };
            let branch = field("branch refs/heads/").map(Into::into);
            Some(Worktree {
                mark: Mark::read(&path),
                locked: field("locked").is_some(),
                path,
                branch,
            })
        };
        Ok(listing.split("\0\0").filter_map(worktree).collect())
    }

    async fn find(&self, branch: &str) -> Result<Option<Worktree>> {
        let named =
            self.worktrees().await?.into_iter().filter(|worktree| worktree.name() == branch);
        // Git goes on listing a worktree whose folder was deleted.
        Ok(named.max_by_key(|worktree| worktree.path.is_dir()))
    }

    async fn get(&self, branch: &str) -> Result<Worktree> {
        let missing = || {
            ErrorKind::NotFound.with(format_args!(
                "no worktree has the branch {branch:?}; `troupe worktree ls` lists them"
            ))
        };
        self.find(branch).await?.ok_or_else(missing)
    }
}

impl Worktree {
    /// Its branch; or, while it has none checked out, the one that it was made for.
    pub fn name(&self) -> &str {
        self.branch
            .as_deref()
            .or(self.mark.as_ref().map(|mark| mark.branch.as_str()))
            .unwrap_or_default()
    }

    /// The blocks that were started in it.
    fn blocks(&self, server: &Server) -> Vec<Arc<Block>> {
        let mut blocks = server.blocks.all();
        blocks.retain(|block| self.holds(&block.record(|record| record.spec.cwd.clone())));
        blocks
    }

    fn holds(&self, folder: &Path) -> bool {
        folder.canonicalize().is_ok_and(|folder| folder.starts_with(&self.path))
    }
}

impl Handler for List {
    async fn handle(self, call: &Call) -> Result<Vec<WorktreeInfo>> {
        let repository = Repository::of_caller(call, self.folder)?;
        let describe = async |worktree: Worktree| WorktreeInfo {
            changes: diff::measure(&call.server, &repository.git, &worktree.path).await.ok(),
            blocks: worktree.blocks(&call.server).iter().map(|block| block.id).collect(),
            ours: worktree.mark.is_some(),
            branch: worktree.branch,
            path: worktree.path,
        };
        let all: Vec<_> = repository.worktrees().await?.into_iter().map(describe).collect();
        Ok(stream::iter(all).buffered(4).collect().await)
    }
}
