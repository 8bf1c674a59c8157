//! Every block, by id and by name. Connections read it directly, with no actor in between.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use dashmap::{DashMap, Entry};
use tokio::sync::{broadcast, oneshot, watch};
use troupe_proto::block::Env;
use troupe_proto::error::Doing;
use troupe_proto::event::{Event, What};
use troupe_proto::text::one_line;
use troupe_proto::units::Timestamp;
use troupe_proto::{BlockId, ErrorKind, Result, fail};

use super::life::Life;
use super::{Block, Record, Signal, Spec};
use crate::actor::blocking;
use crate::events::Events;
use crate::procs;
use crate::settings::Settings;
use crate::store::{Json, Store};

const MAX_NAME: usize = 100;

pub struct Directory {
    pub(super) folder: PathBuf,
    pub(super) store: Store,
    pub(super) settings: Settings,
    pub events: Arc<Events>,
    /// The last sign of life of the server before this one.
    pub(super) last_seen: Timestamp,
    pub(super) revision: watch::Sender<u64>,
    pub(super) signals: broadcast::Sender<(BlockId, Signal)>,
    /// Apart from the signals, which a flood of bells would push out.
    pub(super) bells: broadcast::Sender<BlockId>,
    by_id: DashMap<BlockId, Arc<Block>>,
    by_name: DashMap<String, BlockId>,
    highest_id: AtomicU64,
}

impl Directory {
    pub async fn open(
        folder: PathBuf,
        store: Store,
        events: Arc<Events>,
        settings: Settings,
    ) -> Result<Arc<Directory>> {
        let stored = store.call(|db| {
            let mut records = db.prepare("SELECT id, record FROM blocks")?;
            let records = records
                .query_map([], |row| Ok((row.get::<_, i64>(0)?, row.get::<_, Json<Record>>(1))))?;
            let highest = "SELECT seq FROM sqlite_sequence WHERE name = 'blocks'";
            let last = "SELECT event FROM events ORDER BY seq DESC LIMIT 1";
            Ok((
                records.collect::<rusqlite::Result<Vec<_>>>()?,
                db.query_row(highest, [], |row| row.get::<_, i64>(0)).unwrap_or(0),
                db.query_row(last, [], |row| row.get::<_, Json<Event>>(0))
                    .map(|event| event.0.at)
                    .unwrap_or_default(),
            ))
        });
        let (records, highest, last_seen) = stored.await?;
        // Should the database have been lost, a new block must still not inherit an old one's files.
        let folders = std::fs::read_dir(&folder).into_iter().flatten().flatten();
        let on_disk =
            folders.filter_map(|entry| entry.file_name().to_str()?.parse::<BlockId>().ok()).max();
        let directory = Directory {
            highest_id: AtomicU64::new(on_disk.map_or(0, |id| id.0).max(highest as u64)),
            revision: watch::Sender::new(0),
            signals: broadcast::Sender::new(16),
            bells: broadcast::Sender::new(16),
            by_id: DashMap::new(),
            by_name: DashMap::new(),
            folder,
            store,
            settings,
            events,
            last_seen,
        };
        for (id, record) in records {
            match record {
                Ok(Json(record)) => drop(directory.insert(record)),
                Err(cause) => directory
                    .events
                    .notice(None, format_args!("the record of b{id} cannot be read: {cause}")),
            }
        }
        Ok(Arc::new(directory))
    }

    pub fn get(&self, id: BlockId) -> Result<Arc<Block>> {
        self.by_id.get(&id).map(|block| block.clone()).ok_or_else(|| unknown(&id.to_string()))
    }

    /// By id or name.
    pub fn find(&self, block: &str) -> Result<Arc<Block>> {
        let id = block.parse().ok().or_else(|| self.by_name.get(block).map(|id| *id));
        self.get(id.ok_or_else(|| unknown(block))?)
    }

    /// In the order named, and each once however often it is named.
    pub fn find_each(&self, blocks: &[String]) -> Result<Vec<Arc<Block>>> {
        let mut seen = HashSet::new();
        let found = blocks.iter().map(|block| self.find(block));
        found.filter(|found| found.as_ref().map_or(true, |block| seen.insert(block.id))).collect()
    }

    /// In the order of their ids.
    pub fn all(&self) -> Vec<Arc<Block>> {
        let mut blocks: Vec<_> = self.by_id.iter().map(|block| block.clone()).collect();
        blocks.sort_unstable_by_key(|block| block.id);
        blocks
    }

    /// The block that a process runs in: by ancestry, or for an orphan by its session.
    pub fn containing(&self, pid: u32) -> Option<Arc<Block>> {
        let line: Vec<u32> =
            procs::ancestors(pid).flat_map(|process| [process.pid, process.session]).collect();
        let leads = |block: &Block| {
            block
                .program()
                .is_some_and(|p| p.exit.is_none() && p.pid.is_some_and(|pid| line.contains(&pid)))
        };
        self.by_id.iter().find(|block| leads(block)).map(|block| block.clone())
    }

    /// A number that rises whenever a block comes, goes or changes. See [`Block::revised`].
    pub fn revisions(&self) -> watch::Receiver<u64> {
        self.revision.subscribe()
    }

    pub fn signals(&self) -> broadcast::Receiver<(BlockId, Signal)> {
        self.signals.subscribe()
    }

    pub fn bells(&self) -> broadcast::Receiver<BlockId> {
        self.bells.subscribe()
    }

    pub async fn add(&self, spec: Spec, env: Env) -> Result<BlockId> {
        let limit = self.settings.get().limits.blocks;
        if self.by_id.len() >= limit {
            fail!(
                Refused,
                "there are {limit} blocks already; remove some, or raise limits.blocks in config.toml"
            );
        }
        if let Some(lead) = spec.lead {
            crate::registry::team::has_room(self, lead, self.settings.get().limits.helpers)?;
        }
        let id = BlockId(self.highest_id.load(Ordering::Relaxed) + 1);
        if let Some(name) = &spec.name {
            self.claim(name, id)?;
        }
        let (marker, last_cwd) = (troupe_proto::client::new_key(), spec.cwd.clone());
        let record = Record {
            id,
            spec,
            marker,
            last_cwd,
            last_request: None,
            life: Life::new(),
            notes: Default::default(),
            revision: 0,
        };
        self.insert(record.clone()).set_env(Some(env));
        // With a full disk the keeper's copy of the record must do.
        let _ = self.announce(id, What::Created, move |db| record.save(db)).await;
        Ok(id)
    }

    /// Takes in the keeper's copy of a record, unless the database had one as new.
    pub fn salvage(&self, record: Record) -> Arc<Block> {
        if let Ok(stored) = self.get(record.id)
            && stored.record(|stored| stored.revision) >= record.revision
        {
            return stored;
        }
        self.by_name
            .retain(|name, owner| *owner != record.id && Some(name) != record.spec.name.as_ref());
        let block = self.insert(record);
        block.save();
        let told =
            "the database lacked the latest changes; blocks are restored from the keeper's copy";
        self.events.set_problem("salvage", Some(told.into()));
        block
    }

    pub async fn rename(&self, block: &Block, name: Option<String>) -> Result<()> {
        if let Some(name) = &name {
            self.claim(name, block.id)?;
        }
        let (old, record) = block.record(|record| {
            record.revision += 1;
            (std::mem::replace(&mut record.spec.name, name.clone()), record.clone())
        });
        if let Some(old) = old.filter(|old| Some(old) != name.as_ref()) {
            self.by_name.remove(&old);
        }
        block.update(|info| info.name.clone_from(&name));
        self.announce(block.id, What::Renamed { name }, move |db| record.save(db)).await
    }

    /// Erases a block's files and record.
    pub(super) async fn erase(&self, block: &Block) -> Result<()> {
        let (id, folder) = (block.id, block.folder.clone());
        let files =
            blocking(
                move || if folder.exists() { std::fs::remove_dir_all(folder) } else { Ok(()) },
            )
            .await?;
        self.by_id.remove(&id);
        self.by_name.retain(|_, owner| *owner != id);
        block.set_removed();
        self.events.set_problem(&id.to_string(), None);
        self.events.erase_details(id);
        self.events.erase_words(id);
        let delete = move |db: &rusqlite::Connection| {
            db.execute("DELETE FROM blocks WHERE id = ?", [id.0 as i64]).map(drop)
        };
        self.announce(id, What::Removed, delete)
            .await
            .and(files.doing(format_args!("erase the files of {id}")))
    }

    /// Stores a change together with its event.
    pub(super) async fn announce(
        &self,
        id: BlockId,
        what: What,
        change: impl FnOnce(&rusqlite::Connection) -> rusqlite::Result<()> + Send + 'static,
    ) -> Result<()> {
        let (reply, stored) = oneshot::channel();
        self.events.emit_with(Some(id), what, change, move |outcome| drop(reply.send(outcome)));
        stored.await.doing("save the block")?
    }

    fn insert(&self, record: Record) -> Arc<Block> {
        self.highest_id.fetch_max(record.id.0, Ordering::Relaxed);
        if let Some(name) = &record.spec.name {
            self.by_name.entry(name.clone()).or_insert(record.id);
        }
        let block = Arc::new(Block::new(record, self));
        self.by_id.insert(block.id, block.clone());
        block.revise();
        block
    }

    fn claim(&self, name: &str, id: BlockId) -> Result<()> {
        check_name(name)?;
        match self.by_name.entry(name.into()) {
            Entry::Occupied(owner) if *owner.get() != id => {
                fail!(
                    Conflict,
                    "the name {name:?} is taken by {}; choose another, or remove that block",
                    owner.get()
                )
            }
            entry => drop(entry.insert(id)),
        }
        Ok(())
    }
}

pub fn check_name(name: &str) -> Result<()> {
    if name.trim().is_empty() || name.chars().count() > MAX_NAME || one_line(name) != name {
        fail!(InvalidParams, "a name is 1 to {MAX_NAME} characters, with no control character");
    }
    if name.parse::<BlockId>().is_ok() || ["user", "all"].contains(&name) {
        fail!(InvalidParams, "the name {name:?} is reserved; choose another");
    }
    Ok(())
}

fn unknown(block: &str) -> troupe_proto::Error {
    ErrorKind::NotFound.with(format_args!("no block {block:?}; `troupe ls` lists them"))
}
