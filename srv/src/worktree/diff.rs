//! `worktree.diff` and `worktree.measure`: all that was done in a checkout, committed or not.
//!
//! A client asks for these unbidden, so they leave the index alone and run no program that the
//! repository's own settings name.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tempfile::TempDir;
use tokio::io::AsyncReadExt;
use troupe_proto::error::Doing;
use troupe_proto::worktree::{Changes, Diff, Measure, Patch};
use troupe_proto::{Result, fail};

use super::{Git, Repository};
use crate::actor::blocking;
use crate::listener::{Call, Handler};
use crate::project::Checkout;
use crate::server::Server;

const MAX_PATCH: usize = 8 << 20;

impl Handler for Measure {
    async fn handle(self, call: &Call) -> Result<Changes> {
        let repository = Repository::of_caller(call, self.folder)?;
        measure(&call.server, &repository.git, &repository.checkout.top).await
    }
}

impl Handler for Diff {
    fn weigh(reply: &Patch) -> usize {
        reply.text.len()
    }

    async fn handle(self, call: &Call) -> Result<Patch> {
        let repository = Repository::of_caller(call, self.folder)?;
        let top = match self.branch {
            Some(branch) => repository.get(&branch).await?.path,
            None => repository.checkout.top,
        };
        let comparison = Comparison::new(&call.server, &repository.git, &top).await?;
        let mut command = comparison.git.command(&top, &comparison.args("--patch-with-stat"));
        let mut git = command
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .doing("run git")?;
        let mut bytes = Vec::new();
        if let Some(output) = git.stdout.take() {
            output.take(MAX_PATCH as u64).read_to_end(&mut bytes).await.doing("read the diff")?;
        }
        let truncated = bytes.len() == MAX_PATCH;
        if !truncated && !git.wait().await.doing("run git")?.success() {
            fail!(Failed, "git cannot make the diff; `git diff` in {} says why", top.display());
        }
        let text = String::from_utf8_lossy(&bytes).into_owned();
        Ok(Patch { bytes: Some(bytes).filter(|bytes| bytes != text.as_bytes()), text, truncated })
    }
}

pub async fn measure(server: &Server, git: &Git, top: &Path) -> Result<Changes> {
    let comparison = Comparison::new(server, git, top).await?;
    let mut changes = Changes::default();
    for line in comparison.git.run(top, &comparison.args("--numstat")).await?.lines() {
        // A binary file has dashes here.
        let mut counts = line.split('\t').map(|count| count.parse().unwrap_or(0));
        changes.files += 1;
        changes.added += counts.next().unwrap_or(0);
        changes.removed += counts.next().unwrap_or(0);
    }
    Ok(changes)
}

/// A git with its own copy of the index, in which new files count as added.
struct Comparison {
    git: Git,
    base: String,
    _scratch: TempDir,
}

impl Comparison {
    async fn new(server: &Server, git: &Git, top: &Path) -> Result<Comparison> {
        let Some(checkout) = Checkout::of(top).filter(|checkout| checkout.top == top) else {
            fail!(NotFound, "{} is gone; `git worktree prune` forgets it", top.display());
        };
        let mut git = git.clone();
        git.env.insert("GIT_NO_LAZY_FETCH".into(), "1".into());
        for (key, value) in [
            ("core.fsmonitor", ""),
            ("core.hooksPath", "/dev/null"),
            ("core.splitIndex", "false"),
            ("core.quotePath", "false"),
        ] {
            git.configure(key, value);
        }
        let settings =
            git.run(top, &["config", "--list", "--name-only", "--show-scope", "-z"]).await?;
        let settings: Vec<_> = settings.split('\0').collect();
        for [scope, key] in settings.as_chunks().0 {
            if key.starts_with("filter.") && ["local", "worktree"].contains(scope) {
                git.configure(key, "");
            }
        }

        let fork = if checkout.is_linked() { "main-worktree/HEAD" } else { "HEAD" };
        let base = match git.run(top, &["merge-base", "HEAD", fork]).await {
            Ok(base) => base,
            // With no commit in common, or none at all, everything is new.
            Err(_) => git.run(top, &["hash-object", "-t", "tree", "/dev/null"]).await?,
        };

        let scratch = tempfile::Builder::new()
            .prefix("diff-")
            .tempdir_in(&server.paths.state)
            .doing("make a scratch folder")?;
        let index = scratch.path().join("index");
        git.env.insert("GIT_INDEX_FILE".into(), index.display().to_string());
        blocking(move || copy_index(checkout.git_dir.join("index"), index))
            .await?
            .doing("copy git's index")?;
        // Named one by one, since `git add .` would also look into submodules, with their settings.
        let new = git.run(top, &["ls-files", "-z", "--others", "--exclude-standard"]).await?;
        let new: String = new.split_inclusive('\0').filter(|name| !name.ends_with("/\0")).collect();
        if !new.is_empty() {
            let list = scratch.path().join("new");
            tokio::fs::write(&list, new).await.doing("list the new files")?;
            let from = format!("--pathspec-from-file={}", list.display());
            // A file that has just been deleted fails this, and the rest of the diff still holds.
            let _ = git
                .run(
                    top,
                    &[
                        "--literal-pathspecs",
                        "add",
                        "--intent-to-add",
                        "--ignore-errors",
                        "--pathspec-file-nul",
                        &from,
                    ],
                )
                .await;
        }
        Ok(Comparison { git, base, _scratch: scratch })
    }

    fn args<'a>(&'a self, form: &'a str) -> [&'a str; 6] {
        ["diff-index", "--find-renames", "--ignore-submodules=dirty", form, &self.base, "--"]
    }
}

/// With its time, by which git knows which files it cannot judge by theirs.
fn copy_index(from: PathBuf, to: PathBuf) -> std::io::Result<()> {
    let Ok(about) = fs::metadata(&from) else { return Ok(()) };
    fs::copy(from, &to)?;
    File::options().write(true).open(to)?.set_modified(about.modified()?)
}
