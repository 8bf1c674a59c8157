//! A project's set-up command: whether the user trusts it, and running it in a new worktree.

use std::path::Path;

use troupe_proto::block::New;
use troupe_proto::text::clip;
use troupe_proto::worktree::{Trust, Trusted};
use troupe_proto::{Result, fail};

use super::{Mark, Repository};
use crate::actor::blocking;
use crate::listener::{Call, Handler};
use crate::project::{self, ProjectFile};
use crate::server::Server;

/// The nearest `troupe.toml`; or the main checkout's, which may not be committed; or an empty one.
pub async fn project_file(folder: &Path) -> Result<ProjectFile> {
    let folder = folder.to_owned();
    blocking(move || {
        let found =
            ProjectFile::find(&folder).or_else(|| ProjectFile::find(&project::root(&folder)));
        found.map_or_else(|| Ok(ProjectFile::default()), ProjectFile::load)
    })
    .await?
}

pub async fn is_trusted(server: &Server, repository: &Repository, command: &str) -> Result<bool> {
    let key = [repository.checkout.project.display().to_string(), command.to_owned()];
    let sql = "SELECT 1 FROM trusted_setups WHERE project = ? AND command = ?";
    server.store.call(move |db| db.prepare_cached(sql)?.exists(key)).await
}

impl Handler for Trust {
    async fn handle(self, call: &Call) -> Result<Trusted> {
        let folder = call.folder(self.folder);
        let project =
            Repository::of(&folder, Default::default())?.checkout.project.display().to_string();
        let store = &call.server.store;
        if self.revoke {
            let sql = "DELETE FROM trusted_setups WHERE project = ?";
            store.call(move |db| db.execute(sql, [project])).await?;
            return Ok(Trusted { setup: None });
        }
        let setup = match self.setup {
            None => project_file(&folder).await?.worktree.setup,
            given => given,
        };
        let Some(setup) = setup else {
            fail!(
                NotFound,
                "{project} has no set-up command; that is `setup` under [worktree] in troupe.toml"
            );
        };
        let row = [project, setup.clone()];
        store
            .call(|db| db.execute("INSERT OR IGNORE INTO trusted_setups VALUES (?, ?)", row))
            .await?;
        Ok(Trusted { setup: Some(setup) })
    }
}

/// It runs in a block, where it can be watched and answered, and outlives the request and the server.
pub async fn run(
    call: &Call,
    repository: &Repository,
    worktree: &Path,
    mut mark: Mark,
    command: &str,
) -> Result<()> {
    let server = &call.server;
    let name = format!("set-up {}", clip(&mark.branch, 40));
    let cwd = Some(worktree.join(&mark.folder))
        .filter(|cwd| cwd.is_dir())
        .unwrap_or_else(|| worktree.to_owned());
    let argv = ["/bin/sh", "-c", command].map(String::from).to_vec();
    let main = repository.checkout.project.clone();

    let mut earlier = mark.setup_block.and_then(|id| server.blocks.get(id).ok());
    earlier = earlier.filter(|block| block.record(|record| record.spec.cwd == cwd));
    if let Some(failed) = earlier
        .take_if(|block| block.info().status.has_ended() && block.info().exit_code != Some(0))
    {
        failed.remove().await?;
    }
    let block = match earlier {
        Some(block) => block,
        None => {
            let (top, copy, from) = (worktree.to_owned(), mark.clone(), main.clone());
            let listed = repository.git.ignored(&cwd, &mark.patterns).await?;
            mark.edited = blocking(move || {
                listed.into_iter().filter(|name| copy.is_edited(&top, &from, name)).collect()
            })
            .await?;
            let new = New {
                name: Some(name).filter(|name| server.blocks.find(name).is_err()),
                argv,
                cwd: Some(cwd.clone()),
                base_env: Some(repository.env.clone()),
                env: [("TROUPE_PROJECT".into(), Some(main.display().to_string()))].into(),
                ..New::default()
            };
            let id = new.handle(call).await?.id;
            mark.setup_block = Some(id);
            mark.write(worktree)?;
            server.blocks.get(id)?
        }
    };
    if block.wait_for(|info| info.status.has_ended().then_some(info.exit_code)).await? != Some(0) {
        fail!(
            CannotStart,
            "the set-up command failed in {}; `troupe read {}` shows why, and asking again retries it",
            worktree.display(),
            block.id
        );
    }

    // What set-up did to the copies, it can do again. What the user did before that, it cannot.
    let (listed, top) = (repository.git.ignored(&cwd, &mark.patterns).await?, worktree.to_owned());
    let finish = move || {
        let edited = std::mem::take(&mut mark.edited);
        listed
            .into_iter()
            .filter(|name| !edited.contains(name))
            .for_each(|name| mark.note(&top, name));
        Mark { set_up: true, setup_block: None, ..mark }.write(&top)
    };
    blocking(finish).await??;
    block.close().await
}
