//! `worktree.remove`: removes a worktree of ours, unless that would lose work.

use std::collections::BTreeSet;
use std::path::Path;

use futures_util::future::try_join_all;
use troupe_proto::error::Doing;
use troupe_proto::text::shell_word;
use troupe_proto::worktree::Remove;
use troupe_proto::{BlockId, ErrorKind, Result, fail};

use super::{Mark, Repository, Worktree};
use crate::actor::blocking;
use crate::listener::{Call, Handler};
use crate::project::Checkout;
use crate::registry::team::may_end;
use crate::server::Server;

/// Few enough for any system's limit on a command line.
const NAMES_PER_RUN: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Removal {
    /// Only if no block is in it.
    IfUnused,
    /// With the blocks that were started in it. The caller's own may have wandered in.
    WithBlocks { force: bool, caller: Option<BlockId> },
}

impl Handler for Remove {
    async fn handle(self, call: &Call) -> Result<()> {
        let repository = Repository::of_caller(call, self.folder)?;
        let worktree = match repository.get(&self.branch).await {
            // The server that this was first sent to has seen to it.
            Err(error) if error.kind == ErrorKind::NotFound && call.waited.is_some() => {
                return Ok(());
            }
            found => found?,
        };
        for block in worktree.blocks(&call.server) {
            may_end(call, &block).await?;
        }
        let how =
            Removal::WithBlocks { force: self.force, caller: call.block().map(|block| block.id) };
        // The caller may be in one of the blocks, and its end must not cut this short.
        let server = call.server.clone();
        tokio::spawn(async move { repository.remove(&server, &worktree, how).await })
            .await
            .doing("remove the worktree")?
    }
}

impl Repository {
    pub async fn remove(&self, server: &Server, worktree: &Worktree, how: Removal) -> Result<()> {
        let path = worktree.path.display().to_string();
        let Some(mark) = &worktree.mark else {
            fail!(
                Refused,
                "Troupe did not make {path}, or its folder is gone; `git worktree remove` or `prune` sees to it"
            );
        };
        if worktree.locked {
            fail!(Refused, "{path} is locked; `git worktree unlock` frees it");
        }
        if let Some(inner) = self
            .worktrees()
            .await?
            .iter()
            .find(|other| other.path != worktree.path && worktree.holds(&other.path))
        {
            fail!(
                Refused,
                "the worktree {} is inside {path}; remove that first",
                inner.path.display()
            );
        }
        let mut blocks = worktree.blocks(server);
        let (force, caller) = match how {
            Removal::WithBlocks { force, caller } => (force, caller),
            Removal::IfUnused => {
                blocks.retain(|block| Some(block.id) == mark.setup_block);
                (false, None)
            }
        };
        let others = server.blocks.all().into_iter().filter(|other| {
            Some(other.id) != caller && blocks.iter().all(|block| block.id != other.id)
        });
        let mut live =
            others.map(|other| other.fresh_info()).filter(|other| other.status.is_live());
        if let Some(other) = live.find(|other| worktree.holds(&other.cwd)) {
            fail!(
                Refused,
                "{} is working in {path}; remove that block, or take it elsewhere",
                other.label()
            );
        }

        // Once so that a refusal stops nothing, and again for what the programs wrote as they ended.
        self.check(worktree, mark, force).await?;
        try_join_all(blocks.iter().map(|block| block.stop()).collect::<Vec<_>>()).await?;
        self.check(worktree, mark, force).await?;

        let turn = server.turns.take(&self.checkout.project).await;
        let args: &[&str] = if force {
            &["worktree", "remove", "--force", "--", &path]
        } else {
            &["worktree", "remove", "--", &path]
        };
        self.git.run(&self.checkout.project, args).await?;
        // It goes only if it is empty.
        let _ = worktree.path.parent().map(std::fs::remove_dir);
        drop(turn);
        try_join_all(blocks.iter().map(|block| block.remove()).collect::<Vec<_>>()).await.map(drop)
    }

    async fn check(&self, worktree: &Worktree, mark: &Mark, force: bool) -> Result<()> {
        let (path, shown) = (&worktree.path, worktree.path.display());
        let stray = [
            "rev-list",
            "-1",
            "--ignore-missing",
            "HEAD",
            "--not",
            "--branches",
            "--tags",
            "--remotes",
        ];
        if !self.git.run(path, &stray).await?.is_empty() {
            fail!(
                Refused,
                "{shown} has commits that are on no branch; run `git branch NAME` there first"
            );
        }
        if force {
            return Ok(());
        }
        let or_drop =
            format!("or drop it with `troupe worktree rm --force {}`", shell_word(worktree.name()));
        let status =
            ["status", "--porcelain", "-z", "--untracked-files=normal", "--ignore-submodules=none"];
        if let Some(first) =
            self.git.run(path, &status).await?.split('\0').next().and_then(|line| line.get(3..))
        {
            fail!(Refused, "{shown} has uncommitted work, such as {first}; commit it, {or_drop}");
        }
        if let Some(what) = self.unseen_work(path).await? {
            fail!(Refused, "{shown} has {what}; see to that, {or_drop}");
        }
        let folder = Some(path.join(&mark.folder)).filter(|folder| folder.is_dir());
        let mut names: BTreeSet<_> = mark.copies.keys().cloned().collect();
        if let Some(folder) = folder {
            names.extend(self.git.ignored(&folder, &mark.patterns).await?);
        }
        let (mark, path, main) = (mark.clone(), path.clone(), self.checkout.project.clone());
        match blocking(move || names.into_iter().find(|name| mark.is_edited(&path, &main, name)))
            .await?
        {
            Some(name) => fail!(
                Refused,
                "the ignored file {name} was edited in {shown}; move it out, {or_drop}"
            ),
            None => Ok(()),
        }
    }

    /// What a clean `git status` can hide.
    async fn unseen_work(&self, top: &Path) -> Result<Option<String>> {
        let kept_by_git = [
            // These may hold edits that `--autostash` put aside.
            ("rebase-merge", "an unfinished rebase"),
            ("rebase-apply", "an unfinished rebase"),
            ("MERGE_AUTOSTASH", "an unfinished merge"),
            ("modules", "submodules"),
        ];
        let git_dir = Checkout::of(top).map(|checkout| checkout.git_dir).unwrap_or_default();
        if let Some((_, what)) = kept_by_git.iter().find(|(name, _)| git_dir.join(name).exists()) {
            return Ok(Some((*what).into()));
        }
        let index = self.git.run(top, &["ls-files", "-z", "-v", "--stage"]).await?;
        let mut unwatched = Vec::new();
        for (about, name) in index.split('\0').filter_map(|entry| entry.split_once('\t')) {
            match about.split(' ').collect::<Vec<_>>()[..] {
                [_, "160000", ..] if top.join(name).join(".git").exists() => {
                    return Ok(Some("submodules".into()));
                }
                // Any other tag is for `--skip-worktree` or `--assume-unchanged`.
                [tag, "100644" | "100755", id, _] if tag != "H" && top.join(name).is_file() => {
                    unwatched.push((name, id));
                }
                _ => {}
            }
        }
        for files in unwatched.chunks(NAMES_PER_RUN) {
            let mut args = vec!["hash-object", "--"];
            args.extend(files.iter().map(|(name, _)| name));
            let ids = self.git.run(top, &args).await?;
            if let Some(((name, _), _)) =
                files.iter().zip(ids.lines()).find(|(file, id)| file.1 != *id)
            {
                return Ok(Some(format!("an edit to {name}, which git was told to overlook")));
            }
        }
        Ok(None)
    }
}
