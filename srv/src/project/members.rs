//! The record of which blocks came from which `troupe.toml`, and of what it said then.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use rusqlite::OptionalExtension;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use troupe_proto::block::Env;
use troupe_proto::project::{Step, StepOutcome};
use troupe_proto::{BlockId, ErrorKind, Result};

use super::file::{Declared, ProjectFile};
use crate::actor::blocking;
use crate::blocks::Block;
use crate::server::Server;
use crate::store::Json;

pub struct Member {
    pub block: Arc<Block>,
    pub entry: Entry,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    /// As in the file. The block's own name may differ.
    pub name: String,
    /// A checksum of each setting, since a value may be a secret.
    sums: BTreeMap<String, u32>,
    pub prompted: bool,
}

impl Entry {
    pub fn of(file: &ProjectFile, block: &Declared) -> Entry {
        let settings = [
            ("command", json!(block.command.0)),
            ("cwd", json!(block.cwd)),
            ("worktree", json!(block.worktree)),
            ("env", json!(file.env_of(block))),
            ("restart", json!(block.restart)),
            ("probe", json!(block.probe())),
        ];
        let sums = settings.map(|(name, value)| (name.into(), sum(&value)));
        Entry { name: block.name.get_ref().clone(), sums: sums.into(), prompted: false }
    }

    fn has_env(&self, env: &Env) -> bool {
        self.sums.get("env") == Some(&sum(&json!(env)))
    }

    pub fn set_env(&mut self, env: &Env) {
        self.sums.insert("env".into(), sum(&json!(env)));
    }

    /// The names of the settings that are not the same.
    pub fn differences(&self, other: &Entry) -> Vec<&str> {
        let changed = self.sums.iter().filter(|(name, sum)| other.sums.get(*name) != Some(sum));
        changed.map(|(name, _)| name.as_str()).collect()
    }
}

impl Member {
    /// Oldest first.
    pub async fn all(server: &Server, file: &Path) -> Result<Vec<Member>> {
        let file = file.display().to_string();
        let rows = server.store.call(move |db| {
            db.prepare_cached(
                "SELECT block, entry FROM project_blocks WHERE file = ? ORDER BY block",
            )?
            .query_map([file], |row| Ok((row.get(0)?, row.get(1)?)))?
            .collect::<rusqlite::Result<Vec<(i64, Json<Entry>)>>>()
        });
        let member = |(id, Json(entry))| {
            Some(Member { block: server.blocks.get(BlockId(id as u64)).ok()?, entry })
        };
        Ok(rows.await?.into_iter().filter_map(member).collect())
    }

    pub async fn save(&self, server: &Server, file: &Path) -> Result<()> {
        let row = (self.block.id.0 as i64, file.display().to_string(), Json(self.entry.clone()));
        let sql = "INSERT OR REPLACE INTO project_blocks VALUES (?, ?, ?)";
        server.store.call(move |db| db.execute(sql, row).map(drop)).await
    }

    pub fn step(&self, outcome: StepOutcome, detail: Option<String>) -> Step {
        Step { name: self.block.info().label(), block: Some(self.block.id), outcome, detail }
    }

    pub async fn remove(&self) -> Step {
        match self.block.remove().await {
            Ok(()) => self.step(StepOutcome::Removed, None),
            Err(error) => self.step(StepOutcome::Failed, Some(error.message)),
        }
    }
}

/// The variables that a block's `troupe.toml` gave it. They are never stored, so after a reboot they
/// come from the file again. If that says something else by now, only `up` may take it as wanted.
pub async fn declared_env(server: &Server, block: BlockId) -> Result<Env> {
    let sql = "SELECT file, entry FROM project_blocks WHERE block = ?";
    let row = server.store.call(move |db| {
        db.query_row(sql, [block.0 as i64], |row| Ok((row.get(0)?, row.get(1)?))).optional()
    });
    let row: Option<(String, Json<Entry>)> = row.await?;
    let had_some = |(_, Json(entry)): &(_, Json<Entry>)| !entry.has_env(&Env::new());
    let Some((path, Json(entry))) = row.filter(had_some) else { return Ok(Env::new()) };
    let changed = ErrorKind::CannotStart.with(format_args!(
        "{block} was not started, since {path} no longer has its variables; `troupe up` gives it the present ones"
    ));
    let file = blocking(|| ProjectFile::load(path.into())).await?.map_err(|_| changed.clone())?;
    let declared = file.blocks.iter().find(|declared| *declared.name.get_ref() == entry.name);
    declared.map(|declared| file.env_of(declared)).filter(|env| entry.has_env(env)).ok_or(changed)
}

fn sum(setting: &Value) -> u32 {
    crc32fast::hash(setting.to_string().as_bytes())
}
