//! A block as the rest of the server sees it. The handle outlives crashes of the block's actor.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use tokio::sync::{broadcast, watch};
use troupe_proto::block::{Env, Health, TREE_VARIABLE};
use troupe_proto::vt::Size;
use troupe_proto::{BlockId, BlockInfo, ErrorKind, Result, fail};

use super::actor::BlockMsg;
use super::directory::Directory;
use super::record::Record;
use crate::actor::Address;
use crate::agents::Agent;
use crate::console::Console;
use crate::procs;
use crate::project::Checkout;
use crate::runtime::Program;
use crate::store::Store;

/// What a program says to whoever is attached now. It is not kept.
#[derive(Clone, Debug)]
pub enum Signal {
    Clipboard {
        base64: Arc<str>,
    },
    /// This client is running in the block.
    Holds {
        client: u64,
    },
    /// Not from the program: a script wants the user to look at it.
    Focus {
        zoom: bool,
    },
}

pub struct Block {
    pub id: BlockId,
    pub console: Arc<Console>,
    pub agent: Agent,
    /// All of the block's files are under this, and go with it.
    pub folder: PathBuf,
    pub(super) actor: Address<BlockMsg>,
    /// Commands given to `run` take turns.
    pub run_turn: tokio::sync::Mutex<()>,
    record: Mutex<Record>,
    /// Absent after a reboot, until a client brings the block back.
    env: Mutex<Option<Env>>,
    program: watch::Sender<Option<Program>>,
    /// With whether the block is removed.
    info: watch::Sender<(BlockInfo, bool)>,
    revised: AtomicU64,
    revision: watch::Sender<u64>,
    signals: broadcast::Sender<(BlockId, Signal)>,
    store: Store,
}

impl Block {
    pub(super) fn new(record: Record, directory: &Directory) -> Block {
        let Record { id, spec, last_cwd, .. } = &record;
        let mut info = BlockInfo {
            id: *id,
            name: spec.name.clone(),
            argv: spec.argv.clone(),
            cwd: last_cwd.clone(),
            pid: None,
            status: record.life.status,
            health: Health::Provisioned,
            reason: None,
            exit_code: None,
            signal: None,
            restart: spec.restart,
            restarts: 0,
            shell: crate::shell::Dialect::of(&spec.argv).is_some(),
            cols: spec.size.cols,
            rows: spec.size.rows,
            title: String::new(),
            suggestion: None,
            agent: None,
            branch: None,
            job: None,
            lead: spec.lead,
            wake: spec.wake,
            mail: 0,
        };
        record.describe(&mut info);
        Block {
            id: *id,
            console: Arc::new(Console::new(spec.size, directory.settings.get().history)),
            agent: Agent::default(),
            folder: directory.folder.join(id.to_string()),
            actor: Address::new(id.to_string()),
            run_turn: tokio::sync::Mutex::new(()),
            record: Mutex::new(record),
            env: Mutex::default(),
            program: watch::Sender::new(None),
            info: watch::Sender::new((info, false)),
            revised: AtomicU64::new(0),
            revision: directory.revision.clone(),
            signals: directory.signals.clone(),
            store: directory.store.clone(),
        }
    }

    pub fn info(&self) -> BlockInfo {
        self.info.borrow().0.clone()
    }

    /// As [`Block::info`], after a look at what changes without notice.
    pub fn fresh_info(&self) -> BlockInfo {
        self.refresh_cwd();
        self.info()
    }

    /// Changes what clients see, and tells them if that made a difference.
    pub fn update(&self, change: impl FnOnce(&mut BlockInfo)) {
        let changed = self.info.send_if_modified(|(info, _)| {
            let before = info.clone();
            change(info);
            before != *info
        });
        if changed {
            self.revise();
        }
    }

    /// Shows the title and suggestion that follow from the program's own title and the notes.
    pub fn retitle(&self) {
        let own = self.console.with(|term| term.title().to_owned());
        let agent = self.info.borrow().0.agent.as_ref().map(|agent| agent.kind);
        let shown = self.record(|Record { notes, .. }| {
            (notes.title(&own, agent).into(), notes.suggestion.clone())
        });
        self.update(|info| (info.title, info.suggestion) = shown);
    }

    /// Waits until `pick` finds something in the block's details. Fails if the block is removed first.
    pub async fn wait_for<T>(&self, mut pick: impl FnMut(&BlockInfo) -> Option<T>) -> Result<T> {
        let mut picked = None;
        let done = |(info, removed): &(BlockInfo, bool)| {
            picked = pick(info);
            picked.is_some() || *removed
        };
        let _ = self.info.subscribe().wait_for(done).await;
        picked.ok_or_else(|| ErrorKind::NotFound.with(format_args!("{} was removed", self.id)))
    }

    /// The directory's revision at which the block's details last changed.
    pub fn revised(&self) -> u64 {
        self.revised.load(Ordering::Relaxed)
    }

    pub(super) fn revise(&self) {
        self.revision.send_modify(|revision| {
            *revision += 1;
            self.revised.store(*revision, Ordering::Relaxed);
        });
    }

    pub(super) fn set_removed(&self) {
        self.info.send_modify(|(_, removed)| *removed = true);
        self.revise();
    }

    /// Reads or changes the record. A change lasts once it is saved.
    pub fn record<T>(&self, with: impl FnOnce(&mut Record) -> T) -> T {
        with(&mut self.record.lock())
    }

    /// Queues the record's saving.
    pub fn save(&self) {
        let record = self.record.lock().clone();
        if !self.info.borrow().1 {
            self.store.send(move |db| record.save(db));
        }
    }

    pub fn env(&self) -> Option<Env> {
        self.env.lock().clone()
    }

    pub fn set_env(&self, env: Option<Env>) {
        *self.env.lock() = env;
    }

    /// The variable that marks the block's descendants.
    pub fn marker(&self) -> (&'static str, String) {
        (TREE_VARIABLE, format!("{:x}", self.record.lock().marker))
    }

    /// For files that live exactly as long as one run. Made by whoever needs it.
    pub fn run_folder(&self) -> PathBuf {
        self.folder.join("run")
    }

    pub fn resize(&self, size: Size) {
        self.console.resize(size);
        self.update(|info| (info.cols, info.rows) = (size.cols, size.rows));
    }

    pub fn program(&self) -> Option<Program> {
        *self.program.borrow()
    }

    pub fn change_program(&self, change: impl FnOnce(&mut Option<Program>)) {
        self.program.send_modify(change);
        self.actor.send(BlockMsg::ProgramChanged);
    }

    /// Notes a run before it is spawned, so that news of it that comes early has a place.
    pub fn begin_run(&self, run: u64) -> Result<()> {
        match self.program() {
            Some(program) if program.run == run => {}
            Some(program) if program.exit.is_none() => {
                fail!(AlreadyRunning, "{} is already running", self.id)
            }
            _ => {
                if run > 1 {
                    self.console.expect_new_program();
                }
                self.program.send_replace(Some(Program { run, ..Program::default() }));
            }
        }
        Ok(())
    }

    /// Returns at once, unless the keeper has yet to answer a spawn.
    pub async fn program_spawned(&self) {
        let is_known =
            |it: &Option<Program>| it.is_none_or(|it| it.pid.is_some() || it.exit.is_some());
        let _ = self.program.subscribe().wait_for(is_known).await;
    }

    pub async fn program_ended(&self) {
        let _ = self
            .program
            .subscribe()
            .wait_for(|program| program.is_none_or(|program| program.exit.is_some()))
            .await;
    }

    pub fn signal(&self, signal: Signal) {
        let _ = self.signals.send((self.id, signal));
    }

    pub(super) fn refresh_job(&self) {
        let own = self.program().and_then(|program| program.pid);
        let leader = self.console.foreground().filter(|leader| Some(*leader) != own);
        // The first command of a pipeline may have ended.
        let member = |group| {
            let mut children = procs::children(own?).into_iter().filter_map(procs::process);
            children.find(|child| child.group == group)
        };
        let job = leader.and_then(|leader| procs::process(leader).or_else(|| member(leader)));
        let job = job.map(|process| process.name);
        self.update(|info| info.job = job.filter(|_| info.shell));
    }

    /// Returns whether it was on another branch until now.
    pub(super) fn refresh_branch(&self) -> bool {
        let cwd = self.record(|record| record.last_cwd.clone());
        let branch = Checkout::of(&cwd).and_then(|checkout| checkout.branch());
        let mut switched = false;
        self.update(|info| {
            switched = info.branch.is_some() && info.branch != branch;
            info.branch = branch;
        });
        switched
    }

    pub(super) fn refresh_cwd(&self) {
        let pid =
            self.program().filter(|program| program.exit.is_none()).and_then(|program| program.pid);
        // JSON cannot carry a path that is not UTF-8, and Linux makes one up for a deleted folder.
        let is_usable = |cwd: &PathBuf| cwd.to_str().is_some() && cwd.is_dir();
        let Some(cwd) = pid.and_then(procs::cwd).filter(is_usable) else {
            return;
        };
        if self.record(|record| std::mem::replace(&mut record.last_cwd, cwd.clone())) != cwd {
            self.update(|info| info.cwd = cwd);
            self.save();
        }
    }
}
