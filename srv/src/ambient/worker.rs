//! A Worker actor: prepares, runs and judges one call at a time.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::oneshot;
use troupe_proto::agent::AgentKind;
use troupe_proto::ambient::{Outcome, Purpose};
use troupe_proto::event::What;
use troupe_proto::text::clip;
use troupe_proto::{Result, fail};

use super::digest::digest;
use super::pool::{Request, Slot};
use super::purposes::declaration;
use super::route::Route;
use super::{cli, ledger, screen_tail};
use crate::actor::{Actor, Address, blocking};
use crate::agents::Entry;
use crate::blocks::Block;
use crate::secrets::Secrets;
use crate::server::Server;

const PAUSE: Duration = Duration::from_secs(600);

pub struct Job {
    pub slot: Slot,
    pub cancelled: oneshot::Receiver<()>,
}

/// Until when each login that met an authentication or rate-limit error is left alone.
pub type Pauses = Arc<Mutex<HashMap<u64, Instant>>>;

pub struct Worker {
    server: Arc<Server>,
    folder: PathBuf,
    pauses: Pauses,
}

/// An outcome other than `accepted`, with its cause if the user could act on that.
struct Miss(Outcome, Option<String>);

fn because<E: ToString>(outcome: Outcome) -> impl FnOnce(E) -> Miss {
    move |cause| Miss(outcome, Some(cause.to_string()))
}

impl Actor for Worker {
    type Msg = Job;
    type Seed = (Arc<Server>, PathBuf, Pauses);

    async fn start((server, folder, pauses): Self::Seed, _: &Address<Job>) -> Result<Worker> {
        let _ = fs::remove_dir_all(&folder);
        Ok(Worker { server, folder, pauses })
    }

    async fn handle(&mut self, Job { mut slot, cancelled }: Job) {
        let claim = slot.claim();
        let result = tokio::select! {
            biased;
            _ = cancelled => Err(Miss(Outcome::Superseded, None)),
            result = self.call(&claim.request) => result,
        };
        let _ = fs::remove_dir_all(&self.folder);
        claim.verdict = result.map_err(|Miss(outcome, cause)| {
            claim.trouble = cause.map(|cause| format!("{}: {cause}", claim.request.block.id));
            outcome
        });
    }
}

impl Worker {
    async fn call(&self, request: &Request) -> Result<String, Miss> {
        let declared = declaration(request.purpose);
        let secrets = Secrets::of(&self.server.settings.get()).map_err(because(Outcome::Gated))?;
        let material =
            prepare(request, secrets.clone()).await.ok_or(Miss(Outcome::EmptyDigest, None))?;
        let route = route(&request.block).await.map_err(because(Outcome::Gated))?;
        self.reserve(&route).await.map_err(because(Outcome::Gated))?;

        let system_prompt = declared.system_prompt();
        let run = tokio::time::timeout(
            declared.time_limit,
            cli::run(&route, &self.folder, &system_prompt, &material),
        );
        let printed = run
            .await
            .map_err(|_| "the CLI did not answer in time")
            .map_err(because(Outcome::Timeout))?;
        let printed = printed.map_err(because(Outcome::CliFailed))?;
        let usage = printed.usage();
        self.server.store.send(move |db| ledger::spend(db, usage));
        if printed.blames_the_login() {
            self.pauses.lock().insert(route.login(), Instant::now() + PAUSE);
        }
        if printed.is_error {
            return Err(Miss(Outcome::CliFailed, Some(printed.trouble())));
        }

        let reply = printed.result.unwrap_or_default();
        let redacted = secrets.redact(&reply);
        let verdict = match request.purpose {
            Purpose::Suggestion if redacted.contains("[redacted]") => Err(Outcome::RejectedOther),
            _ => (declared.judge)(&redacted),
        };
        if let (Err(outcome), true) = (&verdict, declared.log_reply) {
            tracing::info!(purpose = %request.purpose, %outcome, reply = ?clip(&redacted, 200), "not accepted");
        }
        verdict.map_err(|outcome| Miss(outcome, None))
    }

    async fn reserve(&self, route: &Route) -> Result<()> {
        self.pauses.lock().retain(|_, until| *until > Instant::now());
        if self.pauses.lock().contains_key(&route.login()) {
            fail!(
                Refused,
                "paused for up to {} minutes after an authentication or rate-limit error",
                PAUSE.as_secs() / 60
            );
        }
        let cap = self.server.settings.get().ambient.daily_cap;
        match self.server.store.call(move |db| ledger::reserve(db, cap)).await? {
            None => fail!(
                Refused,
                "the daily cap of {cap} calls is reached; see ambient.daily_cap in config.toml"
            ),
            // Unlike a notice, this waits for a user who is away, and leaves the screen by itself.
            Some(true) => {
                let body = format!(
                    "Troupe titles and summarises agents with small Haiku calls on their own Claude login, \
                     {cap} a day at most. `troupe ambient off` stops that; `troupe ambient status` shows the spend."
                );
                self.server.events.emit(None, What::Notification { title: String::new(), body });
            }
            Some(false) => {}
        }
        Ok(())
    }
}

async fn prepare(request: &Request, secrets: Arc<Secrets>) -> Option<String> {
    let block = &request.block;
    let entries = match request.subagent {
        Some(_) => Vec::new(),
        None if block.info().agent.is_none_or(|agent| agent.kind == AgentKind::Other) => {
            vec![Entry::Assistant(screen_tail(block, 60))]
        }
        None => block.agent.recent_entries().await,
    };
    let summary = block
        .record(|record| record.notes.summary.clone())
        .filter(|_| request.purpose == Purpose::RunningSummary);
    let latest = request.latest.clone();
    blocking(move || digest(&entries, latest.as_ref(), summary.as_deref(), &secrets)).await.ok()?
}

async fn route(block: &Block) -> Result<Route> {
    let info = block.info();
    let (program, args, env, cwd) = match (block.agent.details(), block.env()) {
        (Some(agent), _) if agent.kind == AgentKind::Claude => {
            (agent.program, Some(agent.args), agent.env, agent.cwd)
        }
        // The user opted this block in, and it has no Claude Code of its own.
        (_, Some(env))
            if info.agent.is_none_or(|agent| agent.kind != AgentKind::Claude)
                && opted_in(block) =>
        {
            (vec!["claude".into()], None, env, Some(info.cwd))
        }
        _ => fail!(Refused, "its agent has ended"),
    };
    let Some(cwd) = cwd else { fail!(Refused, "its agent's folder is unknown") };
    blocking(move || Route::find(program, args.as_ref(), env, &cwd)).await?
}

fn opted_in(block: &Block) -> bool {
    block.record(|record| record.notes.switch == Some(true))
}
