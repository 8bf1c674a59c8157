//! `project.up`: makes the worktrees, then the blocks in the file's order, and starts each when
//! those that it comes after are ready.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::watch;
use troupe_proto::agent::{Follow, Prompt};
use troupe_proto::block::{Env, Health, New, Start, Status};
use troupe_proto::layout::Place;
use troupe_proto::project::{Step, StepOutcome, Up};
use troupe_proto::{BlockId, Result, fail};

use super::file::{Declared, ProjectFile};
use super::members::{Entry, Member};
use crate::actor::blocking;
use crate::listener::{Call, Handler};
use crate::registry::team::may_end;
use crate::worktree::{Consent, Request};

/// How long a program has to show that it is an agent, if it is to get a first prompt.
const AGENT_PATIENCE: Duration = Duration::from_secs(20);

impl Handler for Up {
    async fn handle(self, call: &Call) -> Result<Vec<Step>> {
        let start = call.folder(self.file);
        let file = blocking(|| ProjectFile::load(ProjectFile::place(start))).await??;
        if file.blocks.is_empty() {
            fail!(
                InvalidParams,
                "{} lists no block; add a [[block]] with a name",
                file.path.display()
            );
        }
        let _turn = call.server.turns.take(&file.path).await;
        let run =
            Run { call: call.part(), env: call.env_or(self.base_env), file, replace: self.replace };
        run.all().await
    }
}

struct Run {
    call: Call,
    env: Env,
    file: ProjectFile,
    replace: bool,
}

/// A block that exists, and what `up` has done about it so far.
struct Placed {
    member: Member,
    outcome: StepOutcome,
    detail: Option<String>,
}

impl Run {
    async fn all(&self) -> Result<Vec<Step>> {
        let declared = &self.file.blocks;
        let members = Member::all(&self.call.server, &self.file.path).await?;
        let mut old: HashMap<_, _> =
            members.into_iter().map(|member| (member.entry.name.clone(), member)).collect();
        let folders = self.folders(&old).await;

        let mut ids = HashMap::new();
        let mut placed = Vec::new();
        let mut previous = None;
        for block in declared {
            let name = block.name.get_ref();
            let target = match &block.target {
                Some(target) => ids.get(target.get_ref()).copied(),
                None => previous.filter(|_| block.split.is_some()),
            };
            let outcome = self.place(block, old.remove(name), &folders, target).await;
            previous = outcome.as_ref().ok().map(|placed| placed.member.block.id);
            ids.extend(previous.map(|id| (name, id)));
            placed.push(outcome);
        }

        let mut unlisted = Vec::new();
        for member in old.into_values() {
            let may_go = self.replace && !self.is_caller(&member);
            unlisted.push(match may_go && may_end(&self.call, &member.block).await.is_ok() {
                true => member.remove().await,
                false => member
                    .step(StepOutcome::Unlisted, Some("`troupe up --replace` removes it".into())),
            });
        }
        unlisted.sort_by_key(|step| step.block);

        let ready: Readiness =
            declared.iter().map(|block| (block.name.get_ref(), watch::Sender::new(None))).collect();
        let steps = declared.iter().zip(placed).map(async |(block, placed)| {
            let name = block.name.get_ref();
            let step = match placed {
                Ok(mut placed) => match self.start(block, &mut placed, &ready).await {
                    Ok(()) => placed.member.step(placed.outcome, placed.detail),
                    Err(error) => placed.member.step(StepOutcome::Failed, Some(error.message)),
                },
                Err(error) => Step {
                    name: name.clone(),
                    block: None,
                    outcome: StepOutcome::Failed,
                    detail: Some(error.message),
                },
            };
            ready[name].send_replace(Some(step.outcome != StepOutcome::Failed));
            step
        });
        Ok(join_all(steps.collect::<Vec<_>>()).await.into_iter().chain(unlisted).collect())
    }

    /// To end that block would end this run halfway.
    fn is_caller(&self, member: &Member) -> bool {
        self.call.block().is_some_and(|own| own.id == member.block.id)
    }

    /// The counterpart of the file's folder in each worktree that is needed. They are set up side by side.
    async fn folders(&self, old: &HashMap<String, Member>) -> Folders {
        // Such a block keeps its worktree, whatever branch that is on by now.
        let is_settled = |block: &Declared| {
            old.get(block.name.get_ref()).is_some_and(|member| {
                Entry::of(&self.file, block).differences(&member.entry).is_empty()
                    && member.block.record(|record| record.spec.cwd.is_dir())
            })
        };
        let mut wanted = HashMap::new();
        for block in self.file.blocks.iter().filter(|block| !is_settled(block)) {
            wanted.entry(block.worktree.clone()).or_insert(block.base.as_deref());
        }
        let folders = wanted.into_iter().map(async |(branch, base)| {
            let folder = self.file.folder();
            let found = match &branch {
                None => Ok(folder.to_owned()),
                Some(branch) => {
                    let request = Request {
                        folder,
                        branch,
                        base,
                        env: &self.env,
                        file: &self.file,
                        consent: Consent::Up,
                    };
                    request.open(&self.call).await.map(|opened| opened.cwd)
                }
            };
            (branch, found)
        });
        join_all(folders.collect::<Vec<_>>()).await.into_iter().collect()
    }

    /// Keeps the block that is there, or makes one that is yet to be started.
    async fn place(
        &self,
        block: &Declared,
        old: Option<Member>,
        folders: &Folders,
        target: Option<BlockId>,
    ) -> Result<Placed> {
        let (server, entry) = (&self.call.server, Entry::of(&self.file, block));
        let (mut outcome, mut detail) = (StepOutcome::Started, None);
        let cwd = || folders[&block.worktree].clone().map(|folder| folder.join(&block.cwd));
        if let Some(mut member) = old {
            let was_interrupted = member.block.record(|record| record.life.interrupted);
            if was_interrupted && member.block.env().is_none() {
                // Its variables went with the last server.
                member.entry.set_env(&self.file.env_of(block));
                member.save(server, &self.file.path).await?;
            }
            let changed = entry.differences(&member.entry).join(", ");
            let status = member.block.info().status;
            if changed.is_empty() {
                return Ok(Placed { member, outcome: StepOutcome::Unchanged, detail });
            }
            let is_live = was_interrupted || !(status.has_ended() || status == Status::Provisioned);
            if (is_live && !self.replace) || self.is_caller(&member) {
                let from = if self.replace { " in another block" } else { "" };
                let detail =
                    Some(format!("in {changed}; `troupe up --replace`{from} starts it afresh"));
                return Ok(Placed { member, outcome: StepOutcome::Differs, detail });
            }
            if !cwd()?.is_dir() {
                fail!(CannotStart, "left as it is, since there is no folder {}", cwd()?.display());
            }
            may_end(&self.call, &member.block).await?;
            member.block.remove().await?;
            (outcome, detail) = (StepOutcome::Replaced, Some(format!("with a new {changed}")));
        }
        let new = New {
            name: Some(self.free_name(&entry.name)),
            argv: block.command.0.clone(),
            cwd: Some(cwd()?),
            base_env: Some(self.env.clone()),
            env: self
                .file
                .env_of(block)
                .into_iter()
                .map(|(name, value)| (name, Some(value)))
                .collect(),
            restart: block.restart,
            probe: block.probe(),
            no_start: true,
            place: Place {
                split: target.and(block.split),
                target: target.map(|id| id.to_string()),
                ..Place::default()
            },
            ..New::default()
        };
        let member = Member { block: server.blocks.get(new.handle(&self.call).await?.id)?, entry };
        member.save(server, &self.file.path).await?;
        Ok(Placed { member, outcome, detail })
    }

    /// Names are unique on a server, and two projects may both have a `web`.
    fn free_name(&self, name: &str) -> String {
        match (self.call.server.blocks.find(name), self.file.folder().file_name()) {
            (Ok(_), Some(project)) => format!("{}/{name}", project.display()),
            _ => name.to_owned(),
        }
    }

    async fn start(
        &self,
        block: &Declared,
        placed: &mut Placed,
        ready: &Readiness<'_>,
    ) -> Result<()> {
        let handle = placed.member.block.clone();
        let (id, info) = (handle.id, handle.info());
        if block.job && info.status == Status::Exited && info.exit_code == Some(0) {
            return Ok(());
        }
        if info.status.has_ended() || info.status == Status::Provisioned {
            for name in block.after.iter().map(|name| name.get_ref()) {
                let mut verdict = ready[name].subscribe();
                if !verdict
                    .wait_for(Option::is_some)
                    .await
                    .is_ok_and(|passed| *passed == Some(true))
                {
                    fail!(CannotStart, "not started, since {name} failed");
                }
            }
            Start { block: id.to_string(), base_env: Some(self.env.clone()) }
                .handle(&self.call)
                .await?;
            if placed.outcome == StepOutcome::Unchanged {
                placed.outcome = StepOutcome::Started;
            }
        }

        let awaited = block.job || block.probe().is_some();
        let info = handle.wait_for(|info| {
            let settled = !awaited
                || info.status.has_ended()
                || (!block.job && info.status == Status::Running);
            settled.then(|| info.clone())
        });
        let info = info.await?;
        let ended_well = info.status == Status::Exited && info.shell_code() == Some(0);
        if info.status.has_ended() && (!ended_well || (awaited && !block.job)) {
            let code = info.shell_code().filter(|_| info.status != Status::Stopped);
            let how = info.reason.clone().or(code.map(|code| format!("exit code {code}")));
            fail!(
                CannotStart,
                "it ended ({}); `troupe read {id}` shows its output",
                how.unwrap_or(info.status.to_string())
            );
        }
        if awaited && info.health == Health::Unhealthy {
            fail!(CannotStart, "it is running, and failing its probe");
        }
        if block.job {
            placed.outcome = StepOutcome::Finished;
        }
        match &block.prompt {
            Some(text) if !placed.member.entry.prompted => {
                self.first_prompt(&mut placed.member, text).await
            }
            _ => Ok(()),
        }
    }

    async fn first_prompt(&self, member: &mut Member, text: &str) -> Result<()> {
        let is_agent = member
            .block
            .wait_for(|info| (info.agent.is_some() || info.status.has_ended()).then_some(()));
        // If it is none by then, the prompt's own error says so.
        let _ = tokio::time::timeout(AGENT_PATIENCE, is_agent).await;
        let block = member.block.id.to_string();
        let prompt = Prompt {
            block,
            text: text.into(),
            until: Follow::Queued,
            command: false,
            timeout: None,
        };
        prompt.handle(&self.call).await.map_err(|error| {
            error.kind.with(format_args!("cannot give it its `prompt`: {error}"))
        })?;
        member.entry.prompted = true;
        member.save(&self.call.server, &self.file.path).await
    }
}

/// For each block's name: whether it came up, once that is known.
type Readiness<'a> = HashMap<&'a String, watch::Sender<Option<bool>>>;
/// For each branch, and for `None` outside any worktree.
type Folders = HashMap<Option<String>, Result<PathBuf>>;
