//! The Block actor: carries out what [`Life`] says must be under way.

use std::sync::Arc;

use troupe_keeper::Exit;
use troupe_proto::block::Env;
use troupe_proto::event::What;
use troupe_proto::rpc::RequestKey;
use troupe_proto::units::Timestamp;
use troupe_proto::{Error, ErrorKind, Result, fail};

use super::life::{Input, Life, Phase, Rules};
use super::{Block, environment, launch, news, probe};
use crate::actor::{Actor, Address, Reply, Task, blocking};
use crate::agents;
use crate::project::declared_env;
use crate::server::Server;

pub enum BlockMsg {
    /// Answered once the change has been made, as far as that needs no waiting on the program.
    Request(Request, Reply<Result<()>>),
    ProgramChanged,
    Probed {
        run: u64,
        passed: bool,
    },
    Due,
}

pub enum Request {
    /// `env` is used if the block has lost its own.
    Start {
        env: Env,
        key: Option<RequestKey>,
    },
    /// Shared with any other restart since `run`.
    Restart {
        env: Env,
        key: Option<RequestKey>,
        run: u64,
    },
    Plain(Input),
    /// The record was changed from outside.
    BackUp,
}

pub struct BlockActor {
    server: Arc<Server>,
    block: Arc<Block>,
    _console: Task,
    _agent: Option<Task>,
    timer: Option<Task>,
    /// With the run that it probes.
    probe: Option<(u64, Task)>,
    /// The first error met while serving the message in hand.
    trouble: Option<troupe_proto::Error>,
}

impl Actor for BlockActor {
    type Msg = BlockMsg;
    type Seed = (Arc<Server>, Arc<Block>);

    async fn start((server, block): Self::Seed, me: &Address<BlockMsg>) -> Result<BlockActor> {
        let held = server.runtime.attach(block.id).await?;
        let size = block.console.with(|term| term.size());
        block.update(|info| (info.cols, info.rows) = (size.cols, size.rows));
        block.retitle();
        let _console = me.task(news::serve(server.blocks.clone(), block.clone()));
        let mut actor = BlockActor {
            server,
            block,
            _console,
            _agent: None,
            timer: None,
            probe: None,
            trouble: None,
        };
        let found = match actor.block.program() {
            Some(program) => Some(Input::Found { run: program.run }),
            None if held => None,
            None => Some(Input::Vanished { last_seen: actor.server.blocks.last_seen }),
        };
        actor.step(found).await;
        actor._agent =
            Some(me.task(agents::serve(actor.server.clone(), actor.block.clone()).await));
        // The rest may take long, and must not hold up the server's start.
        me.send(BlockMsg::ProgramChanged);
        Ok(actor)
    }

    async fn handle(&mut self, msg: BlockMsg) {
        self.trouble = None;
        match msg {
            BlockMsg::Request(request, reply) => {
                // After a crash, the phase that was found comes first.
                self.drive(None).await;
                let outcome = self.serve(request).await;
                let _ = reply.send(outcome);
            }
            BlockMsg::Probed { run, passed } if run == self.life().run => {
                self.drive(Some(Input::Probed { passed })).await
            }
            BlockMsg::Due => self.drive(Some(Input::Due)).await,
            BlockMsg::ProgramChanged | BlockMsg::Probed { .. } => self.drive(None).await,
        }
    }
}

impl BlockActor {
    fn life(&self) -> Life {
        self.block.record(|record| record.life.clone())
    }

    async fn serve(&mut self, request: Request) -> Result<()> {
        let (life, last_request) =
            self.block.record(|record| (record.life.clone(), record.last_request));
        let (input, env, key) = match request {
            Request::BackUp => return self.server.runtime.back_up(self.block.id).await,
            Request::Plain(input) => {
                self.drive(Some(input)).await;
                return self.trouble.take().map_or(Ok(()), Err);
            }
            Request::Start { key: key @ Some(_), .. }
            | Request::Restart { key: key @ Some(_), .. }
                if key == last_request =>
            {
                return Ok(());
            }
            Request::Restart { run, .. } if run != life.run && life.status.is_live() => {
                return Ok(());
            }
            Request::Start { .. } if life.phase == Phase::Up => {
                fail!(
                    AlreadyRunning,
                    "{} is already running; `troupe restart` starts it afresh",
                    self.block.id
                )
            }
            Request::Start { env, key } => (Input::Start, env, key),
            Request::Restart { env, key, .. } => (Input::Restart, env, key),
        };
        if self.block.env().is_none() {
            let stored = self.block.record(|record| record.spec.stored_env.clone());
            let mut env = environment::inherit(&self.server, env);
            env.extend(stored);
            // Nobody waits for the answer when a service or a client brings the block back.
            let tell = |error: &Error| self.server.events.notice(Some(self.block.id), error);
            env.extend(declared_env(&self.server, self.block.id).await.inspect_err(tell)?);
            self.block.set_env(Some(env));
        }
        self.block.record(|record| record.last_request = key);
        self.drive(Some(input)).await;
        self.trouble.take().map_or(Ok(()), Err)
    }

    /// Applies `input`, and then does what each phase calls for until there is only waiting left.
    async fn drive(&mut self, mut input: Option<Input>) {
        loop {
            let stored = self.step(input).await;
            let life = self.life();
            let program = self.block.program();
            input = Some(match life.phase {
                Phase::Clearing(_) => self.clear().await,
                Phase::Spawning => self.spawn(life.run).await,
                Phase::Up | Phase::Probing { .. }
                    if program.is_none_or(|program| program.exit.is_some()) =>
                {
                    self.block.console.disconnect().await;
                    let exit = program.and_then(|program| program.exit).unwrap_or(Exit::Unknown);
                    agents::note_exit(&self.block, exit);
                    Input::Ended(exit)
                }
                Phase::Removing => return self.remove().await,
                _ => return self.rest(&life, stored).await,
            });
        }
    }

    /// Stores the new state, and only then shows it. False if it could not be stored.
    async fn step(&mut self, input: Option<Input>) -> bool {
        let config = self.server.settings.get();
        let (changed, record) = self.block.record(|record| {
            let before = record.life.clone();
            let (policy, probe_time) =
                (record.spec.restart, record.spec.probe.as_ref().map(probe::start_timeout));
            let rules =
                Rules { policy, probe_time, limits: &config.restart, jitter: fastrand::f64() };
            if let Some(input) = input {
                record.life.step(input, Timestamp::now(), &rules);
            }
            let changed = before != record.life;
            record.revision += u64::from(changed);
            (changed, record.clone())
        });
        let Ok(health) = self.server.runtime.health(self.block.id) else { return true };
        let pid = self
            .block
            .program()
            .filter(|program| program.exit.is_none())
            .and_then(|program| program.pid);
        let describe = |info: &mut troupe_proto::BlockInfo| {
            record.describe(info);
            (info.health, info.pid) = (health, pid);
        };
        let mut info = self.block.info();
        let shown = info.status;
        describe(&mut info);
        // In between, a program that is being started or stopped is neither here nor there.
        let settled =
            matches!(record.life.phase, Phase::Idle | Phase::Backoff { .. }) || pid.is_some();
        let saved = record.clone();
        let save = move |db: &rusqlite::Connection| saved.save(db);
        let stored =
            if info.status != shown || (changed && settled && health != self.block.info().health) {
                let what = What::Status {
                    status: info.status,
                    health,
                    pid,
                    exit_code: info.exit_code,
                    signal: info.signal,
                };
                self.server.blocks.announce(self.block.id, what, save).await
            } else if changed {
                self.server.store.call(save).await
            } else {
                Ok(())
            };
        if changed
            && (stored.is_err() || matches!(record.life.phase, Phase::Idle | Phase::Backoff { .. }))
        {
            // The copy made for the spawn would have a lost database run the program again.
            let _ = self.server.runtime.back_up(self.block.id).await;
        }
        self.block.update(describe);
        stored.is_ok()
    }

    async fn clear(&mut self) -> Input {
        (self.timer, self.probe) = (None, None);
        self.block.refresh_cwd();
        let stopped = self
            .server
            .runtime
            .stop(self.block.id, self.server.settings.get().restart.stop_grace.0)
            .await;
        let survivors = self.check(stopped).unwrap_or_default();
        if !survivors.is_empty() {
            let error = format_args!(
                "processes {survivors:?} of {} could not be ended; end them as their owner",
                self.block.id
            );
            self.trouble = Some(ErrorKind::Failed.with(error));
        }
        self.block.console.disconnect().await;
        let exit = self.block.program().and_then(|program| program.exit);
        self.remove_run_folder().await;
        Input::Cleared { exit, survivors }
    }

    async fn spawn(&mut self, run: u64) -> Input {
        self.timer = None;
        let launch = launch::prepare(&self.server, &self.block, run);
        match self.server.runtime.start(self.block.id, launch).await {
            Ok(()) => Input::Spawned,
            Err(error) => {
                let (reason, permanent) =
                    (error.message.clone(), error.kind == ErrorKind::CannotStart);
                self.trouble = Some(error);
                Input::SpawnFailed { reason, permanent }
            }
        }
    }

    /// Sets the timer and the probe that a phase of waiting needs.
    async fn rest(&mut self, life: &Life, stored: bool) {
        self.timer = match life.phase {
            Phase::Probing { until } | Phase::Backoff { until } => {
                Some(self.block.actor.send_after(until.since(Timestamp::now()), BlockMsg::Due))
            }
            _ => None,
        };
        if !life.status.is_live() {
            self.probe = None;
            if self.block.program().is_some() {
                self.block.console.disconnect().await;
                self.release(stored).await;
            }
        } else if self.probe.as_ref().is_none_or(|(run, _)| *run != life.run) {
            let spec = self.block.record(|record| record.spec.probe.clone());
            let probing = |spec| {
                self.block.actor.task(probe::watch(
                    self.server.clone(),
                    self.block.clone(),
                    spec,
                    life.run,
                ))
            };
            self.probe = spec.map(|spec| (life.run, probing(spec)));
        }
    }

    async fn remove_run_folder(&self) {
        let folder = self.block.run_folder();
        if folder.exists() {
            let _ = blocking(move || std::fs::remove_dir_all(folder)).await;
        }
    }

    /// Until an end is stored, the keeper remembers it.
    async fn release(&mut self, stored: bool) {
        self.remove_run_folder().await;
        if stored
            && self.server.store.failure().borrow().is_none()
            && self.block.program().is_some()
        {
            let released = self.server.runtime.release(self.block.id).await;
            self.check(released);
        }
    }

    async fn remove(&mut self) {
        let removed = self.server.runtime.remove(self.block.id).await;
        let erased = self.server.blocks.erase(&self.block).await;
        self.check(removed.and(erased));
        self.block.actor.retire();
    }

    fn check<T>(&mut self, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|error| self.trouble.get_or_insert(error)).ok()
    }
}
