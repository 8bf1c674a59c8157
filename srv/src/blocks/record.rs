//! What is stored of a block.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use troupe_keeper::Exit;
use troupe_proto::block::{Env, Probe, RestartPolicy};
use troupe_proto::presence::Party;
use troupe_proto::rpc::RequestKey;
use troupe_proto::vt::Size;
use troupe_proto::{BlockId, BlockInfo};

use super::life::Life;
use crate::ambient::Notes;
use crate::store::Json;

/// What a block was asked to be.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spec {
    pub name: Option<String>,
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    /// The few variables that may go to disk.
    pub stored_env: Env,
    /// The caller's, where the system tells it.
    pub umask: Option<u16>,
    /// At first. The terminal keeps its own size from then on.
    pub size: Size,
    pub restart: RestartPolicy,
    pub probe: Option<Probe>,
    pub lead: Option<Party>,
    pub wake: bool,
    /// The request that made it.
    pub key: Option<RequestKey>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub id: BlockId,
    pub spec: Spec,
    /// Random, and in the environment of all its descendants, by which a stop finds them.
    pub marker: u64,
    pub last_cwd: PathBuf,
    /// The last start or restart that was carried out.
    pub last_request: Option<RequestKey>,
    pub life: Life,
    pub notes: Notes,
    /// Rises with each change of life or name, to tell the newer of two copies.
    pub revision: u64,
}

impl Record {
    pub fn save(&self, db: &rusqlite::Connection) -> rusqlite::Result<()> {
        let sql = "INSERT INTO blocks VALUES (?1, ?2) ON CONFLICT DO UPDATE SET record = ?2";
        db.prepare_cached(sql)?.execute((self.id.0 as i64, Json(self))).map(drop)
    }

    /// Copies the life's state into `info`.
    pub fn describe(&self, info: &mut BlockInfo) {
        let Life { status, restarts, exit, ref reason, .. } = self.life;
        (info.status, info.restarts, info.reason) = (status, restarts, reason.clone());
        (info.exit_code, info.signal) = match exit {
            Some(Exit::Code(code)) => (Some(code), None),
            Some(Exit::Signal(signal)) => (None, Some(signal)),
            Some(Exit::Unknown) | None => (None, None),
        };
    }
}
