//! `project.down`. It goes by what `up` recorded, so it works whatever has become of the file.

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::join_all;
use troupe_proto::Result;
use troupe_proto::block::Env;
use troupe_proto::error::Doing;
use troupe_proto::project::{Down, Step, StepOutcome};

use super::ProjectFile;
use super::members::Member;
use crate::actor::blocking;
use crate::listener::{Call, Handler};
use crate::registry::team::may_end;
use crate::server::Server;
use crate::worktree::{Removal, Repository};

impl Handler for Down {
    async fn handle(self, call: &Call) -> Result<Vec<Step>> {
        let start = call.folder(self.file);
        let file = blocking(|| ProjectFile::place(start)).await?;
        for member in Member::all(&call.server, &file).await? {
            may_end(call, &member.block).await?;
        }
        // The caller may be in one of the blocks, and its end must not cut this short.
        let work = take_down(call.server.clone(), file, call.env_or(None), self.keep_worktrees);
        tokio::spawn(work).await.doing("take the project down")?
    }
}

async fn take_down(
    server: Arc<Server>,
    file: PathBuf,
    env: Env,
    keep_worktrees: bool,
) -> Result<Vec<Step>> {
    let members = Member::all(&server, &file).await?;
    if members.is_empty() && !file.exists() {
        ProjectFile::load(file.clone())?;
    }
    // Not in turn with `up`, which may be waiting for a block that only this can end.
    let mut steps = join_all(members.iter().map(Member::remove).collect::<Vec<_>>()).await;
    let repository = Repository::of(file.parent().unwrap_or(&file), env).ok();
    let Some(repository) = repository.filter(|_| !keep_worktrees) else { return Ok(steps) };
    for worktree in repository.worktrees().await? {
        if worktree.mark.as_ref().is_some_and(|mark| mark.file.as_ref() == Some(&file)) {
            let name = format!("worktree {}", worktree.name());
            let (outcome, detail) =
                match repository.remove(&server, &worktree, Removal::IfUnused).await {
                    Ok(()) => (StepOutcome::Removed, Some("its branch stays".into())),
                    Err(error) => (StepOutcome::Kept, Some(error.message)),
                };
            steps.push(Step { name, block: None, outcome, detail });
        }
    }
    Ok(steps)
}
