//! The real runtime: programs on PTYs, held by the keeper.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{OnceCell, mpsc};
use troupe_keeper::{Event, Keeper, Slot, Spawn, SpawnError};
use troupe_proto::block::Env;
use troupe_proto::error::Doing;
use troupe_proto::server::Recovered;
use troupe_proto::{BlockId, ErrorKind, KEEPER_ARG, Result};

use super::{AgentRuntime, Launch, Program};
use crate::actor::blocking;
use crate::blocks::{Block, Directory, Record};
use crate::procs;

/// How long the keeper has to report the end of a program that is known to be gone.
const REAPING: Duration = Duration::from_secs(5);
const NOTE_VERSION: u32 = 1;

pub struct PtyRuntime {
    blocks: Arc<Directory>,
    keeper: Arc<Keeper>,
    found: Mutex<Option<Found>>,
    recovered: OnceCell<Recovered>,
}

/// What `recover` starts from.
struct Found {
    notes: Vec<(BlockId, Vec<u8>)>,
    news: mpsc::UnboundedReceiver<Event>,
    keeper_is_old: bool,
}

/// Left with the keeper: the environment, which never goes to disk, and a copy of the record in
/// case the database is damaged.
#[derive(Serialize, Deserialize)]
struct Note {
    version: u32,
    record: Record,
    env: Option<Env>,
}

impl PtyRuntime {
    pub fn new(
        blocks: Arc<Directory>,
        keeper: Arc<Keeper>,
        slots: Vec<Slot>,
        news: mpsc::UnboundedReceiver<Event>,
        state: &Path,
    ) -> PtyRuntime {
        let file = state.join("keeper.id");
        let identity = format!(
            "{:?}",
            procs::process(keeper.pid()).map(|keeper| (keeper.pid, keeper.started))
        );
        let keeper_is_old = std::fs::read_to_string(&file).is_ok_and(|known| known == identity);
        if !keeper_is_old {
            let _ = std::fs::write(file, identity);
        }
        let notes = slots.into_iter().map(|slot| (BlockId(slot.slot), slot.note)).collect();
        let found = Mutex::new(Some(Found { notes, news, keeper_is_old }));
        PtyRuntime { blocks, keeper, found, recovered: OnceCell::new() }
    }

    async fn ask<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Keeper) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let keeper = self.keeper.clone();
        blocking(move || call(&keeper)).await?.doing("reach the keeper")
    }

    fn adopt(&self, Found { notes, news, keeper_is_old }: Found) -> Recovered {
        for (id, note) in &notes {
            match serde_json::from_slice::<Note>(note) {
                Ok(Note { version: NOTE_VERSION, record, env }) => {
                    self.blocks.salvage(record).set_env(env);
                }
                _ => self
                    .blocks
                    .events
                    .notice(Some(*id), "its environment is lost: the keeper's copy cannot be read"),
            }
        }
        tokio::spawn(follow(self.blocks.clone(), self.keeper.clone(), news));
        match keeper_is_old || !notes.is_empty() {
            true => Recovered::Adopted(notes.into_iter().map(|(id, _)| id).collect()),
            false => Recovered::Ephemeral,
        }
    }
}

/// All that a keeper holds of a block.
fn slot_of(block: &Block) -> Result<Slot> {
    let note = Note {
        version: NOTE_VERSION,
        record: block.record(|record| record.clone()),
        env: block.env(),
    };
    let (log, pty) = block
        .console
        .descriptors()
        .ok_or("too many open files")
        .doing("hand the block to the keeper")?;
    let program =
        block.program().zip(pty).and_then(|(Program { run, pid, exit, suspended }, pty)| {
            Some(troupe_keeper::Program { run, pid: pid?, pty, exit, suspended })
        });
    Ok(Slot {
        slot: block.id.0,
        note: serde_json::to_vec(&note).doing("encode the block")?,
        log,
        program,
    })
}

fn hold(keeper: &Keeper, slot: &Slot) -> io::Result<()> {
    keeper.hold(slot.slot, &slot.note, std::os::fd::AsFd::as_fd(&slot.log))
}

/// Merges what the keeper answered with any news of the same run that overtook the answer.
fn observe(block: &Block, held: &troupe_keeper::Program) {
    block.change_program(|program| {
        let exit = program
            .filter(|known| known.run == held.run)
            .and_then(|known| known.exit)
            .or(held.exit);
        *program =
            Some(Program { run: held.run, pid: Some(held.pid), exit, suspended: held.suspended });
    });
}

async fn follow(
    blocks: Arc<Directory>,
    keeper: Arc<Keeper>,
    mut news: mpsc::UnboundedReceiver<Event>,
) {
    while let Some(event) = news.recv().await {
        let (Event::Exited { slot, run, .. } | Event::Suspended { slot, run, .. }) = event else {
            replace(&blocks, keeper.clone()).await;
            continue;
        };
        let Ok(block) = blocks.get(BlockId(slot)) else { continue };
        block.change_program(|program| {
            // Before the block is attached, this is the first that is known of its program.
            let program = program.get_or_insert(Program { run, ..Program::default() });
            match event {
                _ if program.run != run => {}
                Event::Exited { exit, .. } => program.exit = Some(exit),
                Event::Suspended { suspended, .. } => program.suspended = suspended,
                Event::Lost => {}
            }
        });
    }
}

async fn replace(blocks: &Directory, keeper: Arc<Keeper>) {
    let all = blocks.all();
    let slots = all.iter().filter_map(|block| slot_of(block).ok()).collect();
    let replaced =
        blocking(move || keeper.replace(&[KEEPER_ARG.into()], slots).doing("replace the keeper"))
            .await;
    match replaced.flatten() {
        Ok(()) => blocks.events.notice(
            None,
            "the keeper was killed and is replaced; running programs' exit codes will be unknown",
        ),
        Err(error) => blocks
            .events
            .set_problem("keeper", Some(format!("{error}; programs will not survive this server"))),
    }
    for block in all {
        // With no keeper to hold its far end, a PTY may have been seen as closed for good.
        if let Some((_, pty @ Some(_))) = block.console.descriptors() {
            let _ = block.console.connect(pty);
        }
    }
}

#[async_trait]
impl AgentRuntime for PtyRuntime {
    fn blocks(&self) -> &Arc<Directory> {
        &self.blocks
    }

    async fn recover(&self) -> Result<Recovered> {
        let adopt = || async {
            self.found.lock().take().map_or(Recovered::Ephemeral, |found| self.adopt(found))
        };
        Ok(self.recovered.get_or_init(adopt).await.clone())
    }

    async fn attach(&self, id: BlockId) -> Result<bool> {
        let block = self.blocks.get(id)?;
        let slot = self.ask(move |keeper| keeper.slot(id.0)).await?;
        let held = slot.is_some();
        let (log, program) = slot.map_or((None, None), |slot| (Some(slot.log), slot.program));
        match &program {
            Some(program) => observe(&block, program),
            None => block.change_program(|program| *program = None),
        }
        let notices = block.console.recover(
            block.folder.join("screen"),
            log,
            program.map(|program| program.pty),
        )?;
        if !held || !notices.is_empty() {
            self.back_up(id).await?;
        }
        for notice in notices {
            self.blocks.events.notice(Some(id), format_args!("{id}: {notice}"));
        }
        Ok(held)
    }

    async fn back_up(&self, id: BlockId) -> Result<()> {
        let slot = slot_of(&*self.blocks.get(id)?)?;
        self.ask(move |keeper| hold(keeper, &slot)).await
    }

    async fn start(&self, id: BlockId, launch: Launch) -> Result<()> {
        let Launch { run, argv, cwd, env, umask } = launch;
        let block = self.blocks.get(id)?;
        block.begin_run(run)?;
        let size = block.console.with(|term| term.size());
        let argv = argv.into_iter().map(Into::into).collect();
        let env = env.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        let spawn =
            Spawn { run, argv, cwd: cwd.into(), env, umask, cols: size.cols, rows: size.rows };
        let spawned = async {
            let slot = slot_of(&block)?;
            let spawned = self
                .ask(move |keeper| hold(keeper, &slot).map(|()| keeper.spawn(id.0, &spawn)))
                .await?;
            spawned.map_err(|error| match error {
                SpawnError::Other(_) => ErrorKind::Failed.with(error),
                _ => ErrorKind::CannotStart.with(error),
            })
        };
        let program =
            spawned.await.inspect_err(|_| block.change_program(|program| *program = None))?;
        observe(&block, &program);
        block.console.connect(Some(program.pty))
    }

    async fn stop(&self, id: BlockId, grace: Duration) -> Result<Vec<u32>> {
        let block = self.blocks.get(id)?;
        let leader = block
            .program()
            .filter(|program| program.exit.is_none())
            .and_then(|program| program.pid);
        let (name, value) = block.marker();
        let survivors = procs::stop_tree(leader, &format!("{name}={value}"), grace).await;
        if leader.is_some_and(|leader| !survivors.contains(&leader)) {
            let _ = tokio::time::timeout(REAPING, block.program_ended()).await;
        }
        Ok(survivors)
    }

    async fn release(&self, id: BlockId) -> Result<()> {
        self.blocks.get(id)?.change_program(|program| *program = None);
        self.ask(move |keeper| keeper.release(id.0)).await
    }

    async fn remove(&self, id: BlockId) -> Result<()> {
        self.blocks.get(id)?.console.close_journal().await;
        self.ask(move |keeper| keeper.remove(id.0)).await
    }
}
