//! `worktree.open`: finds a branch's worktree, or makes and prepares it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use troupe_proto::block::Env;
use troupe_proto::error::Doing;
use troupe_proto::worktree::{Open, Opened};
use troupe_proto::{Result, fail};

use super::{Mark, Repository, setup};
use crate::actor::blocking;
use crate::listener::{Call, Handler};
use crate::project::ProjectFile;
use crate::server::Server;

pub struct Request<'a> {
    pub folder: &'a Path,
    pub branch: &'a str,
    pub base: Option<&'a str>,
    pub env: &'a Env,
    pub file: &'a ProjectFile,
    pub consent: Consent,
}

/// What lets the project's set-up command run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Consent {
    /// The user has trusted its text.
    Trust,
    /// The user asked for the whole file to be carried out.
    Up,
}

impl Handler for Open {
    async fn handle(self, call: &Call) -> Result<Opened> {
        let (folder, env) = (call.folder(self.folder), call.env_or(self.base_env));
        let file = setup::project_file(&folder).await?;
        let (branch, base) = (&self.branch, self.base.as_deref());
        Request { folder: &folder, branch, base, env: &env, file: &file, consent: Consent::Trust }
            .open(&call.part())
            .await
    }
}

impl Request<'_> {
    pub async fn open(&self, call: &Call) -> Result<Opened> {
        let mut repository = Repository::of(self.folder, self.env.clone())?;
        repository.git.umask = call.umask();
        let repository = Arc::new(repository);
        let top = &repository.checkout.top;
        let below = |folder: &Path| -> PathBuf {
            let folder = folder.canonicalize().unwrap_or_default();
            folder.strip_prefix(top).map(Into::into).unwrap_or_default()
        };
        let mark = Mark {
            branch: self.branch.into(),
            file: (self.consent == Consent::Up).then(|| self.file.path.clone()),
            folder: below(self.file.folder()),
            patterns: self.file.worktree.copy.clone(),
            ..Mark::default()
        };
        // A hang-up must not leave a worktree that we made without its mark.
        let made =
            repository.clone().find_or_make(call.server.clone(), mark, self.base.map(Into::into));
        let path = tokio::spawn(made).await.doing("make the worktree")??;
        let cwd = Some(path.join(below(self.folder)).components().collect::<PathBuf>())
            .filter(|cwd| cwd.is_dir());
        let mut opened = Opened {
            cwd: cwd.unwrap_or_else(|| path.clone()),
            path: path.clone(),
            untrusted_setup: None,
        };

        let _turn = call.server.turns.take(&path.join(".git")).await;
        let Some(mut mark) = Mark::read(&path) else { return Ok(opened) };
        if !mark.copied {
            mark.patterns.clone_from(&self.file.worktree.copy);
            let names = repository.git.ignored(&top.join(&mark.folder), &mark.patterns).await?;
            let (from, to) = (top.clone(), path.clone());
            mark = blocking(move || mark.copy(&from, &to, names).map(|()| mark)).await??;
        }
        if let Some(command) = self.file.worktree.setup.as_ref().filter(|_| !mark.set_up) {
            if self.consent == Consent::Up
                || setup::is_trusted(&call.server, &repository, command).await?
            {
                setup::run(call, &repository, &path, mark, command).await?;
            } else {
                opened.untrusted_setup = Some(command.clone());
            }
        }
        Ok(opened)
    }
}

impl Repository {
    async fn find_or_make(
        self: Arc<Self>,
        server: Arc<Server>,
        mark: Mark,
        base: Option<String>,
    ) -> Result<PathBuf> {
        let (top, branch) = (&self.checkout.top, mark.branch.as_str());
        let reference = format!("refs/heads/{branch}");
        let _turn = server.turns.take(&self.checkout.project).await;
        let found = self.find(branch).await?;
        // Git would read a leading dash as an option, and the other two as what is checked out.
        if branch.starts_with('-')
            || ["HEAD", "@"].contains(&branch)
            || self.git.run(top, &["check-ref-format", &reference]).await.is_err()
        {
            fail!(
                InvalidParams,
                "git allows no branch named {branch:?}; choose one with no space, leading dash, `..` or any of ~^:?*[\\"
            );
        }
        let path = match &found {
            Some(worktree) if worktree.path.is_dir() => return Ok(worktree.path.clone()),
            _ => self.free_folder(&server, branch)?,
        };
        let folder = path.display().to_string();
        let remote = format!("refs/remotes/*/{branch}");
        let known = self
            .git
            .run(top, &["for-each-ref", "--format=%(refname)", &reference, &remote])
            .await?;
        let mut args = vec!["worktree", "add", "--quiet"];
        // Git holds on to the branch of a worktree whose folder was deleted.
        args.extend(found.map(|_| "--force"));
        let remotes: Vec<_> =
            known.lines().filter(|name| name.starts_with("refs/remotes/")).collect();
        match (&base, &remotes[..]) {
            _ if known.lines().any(|name| name == reference) => {
                args.extend(["--", &folder, branch])
            }
            (Some(base), _) if base.starts_with('-') => {
                fail!(InvalidParams, "{base:?} names no commit to start from")
            }
            (Some(base), _) => args.extend(["--no-track", "-b", branch, "--", &folder, base]),
            (None, []) => args.extend(["-b", branch, "--", &folder]),
            (None, [remote]) => args.extend(["--track", "-b", branch, "--", &folder, remote]),
            (None, _) => fail!(
                Conflict,
                "several remotes have a branch {branch:?}; give one as the base, such as {}",
                remotes[0]
            ),
        }
        let added = self.git.run(top, &args).await;
        // If only a hook failed, the worktree is there all the same.
        let marked = path
            .canonicalize()
            .doing(format_args!("find {folder}"))
            .and_then(|path| mark.write(&path).map(|()| path));
        added.and(marked)
    }

    /// Beside the repository, not in it, where its tools and its ignore rules would trip over it.
    fn free_folder(&self, server: &Server, branch: &str) -> Result<PathBuf> {
        let project = &self.checkout.project;
        let name = project.file_name().unwrap_or_default().display();
        let parent = match &server.settings.get().worktrees.folder {
            Some(folder) => match folder.strip_prefix("~").ok().zip(std::env::home_dir()) {
                Some((rest, home)) => home.join(rest).join(name.to_string()),
                None => project.join(folder).join(name.to_string()),
            },
            None => project.with_file_name(format!("{name}.worktrees")),
        };
        let slug = branch.replace('/', "-");
        let names =
            std::iter::once(slug.clone()).chain((2..1000).map(|nth| format!("{slug}-{nth}")));
        match names.map(|name| parent.join(name)).find(|path| fs::symlink_metadata(path).is_err()) {
            Some(path) => Ok(path),
            None => fail!(
                Conflict,
                "every name for {slug} in {} is taken; clear it out",
                parent.display()
            ),
        }
    }
}
