//! What the database keeps of deliveries: the state, and each block's log.

use rusqlite::Connection;
use troupe_proto::event::What;
use troupe_proto::memory::{Log, Logged};
use troupe_proto::units::Timestamp;
use troupe_proto::{BlockId, Result};

use super::state::{Changes, DeliveryState};
use crate::listener::{Call, Handler};
use crate::server::Server;
use crate::store::Json;

const LOG_KEPT: u32 = 100;

/// A row that cannot be read is left out, which costs a delivery's repeat at most.
pub fn load(db: &Connection) -> rusqlite::Result<DeliveryState> {
    let mut ledgers = db.prepare("SELECT block, ledger FROM delivery_ledgers")?;
    let ledgers = ledgers.query_map([], |row| {
        Ok((BlockId(row.get::<_, i64>(0)? as u64), row.get::<_, Json<_>>(1)?.0))
    })?;
    let boundaries = db.query_row("SELECT boundaries FROM delivery_boundaries", [], |row| {
        row.get::<_, Json<_>>(0)
    });
    Ok(DeliveryState::restore(
        ledgers.flatten().collect(),
        boundaries.map(|all| all.0).unwrap_or_default(),
    ))
}

/// A notice is stored in one transaction with the change that made it, so a crash neither repeats
/// nor loses it.
pub async fn save(server: &Server, Changes { ledgers, boundaries, notice }: Changes) {
    if ledgers.is_empty() && boundaries.is_none() {
        return;
    }
    let logged = notice.clone();
    // By way of `blocks`, so that nothing is stored of one that has just been removed.
    let change = move |db: &Connection| {
        for (block, ledger) in ledgers {
            let sql = "REPLACE INTO delivery_ledgers SELECT id, ?2 FROM blocks WHERE id = ?1";
            db.prepare_cached(sql)?.execute((block.0 as i64, Json(ledger)))?;
        }
        if let Some(boundaries) = boundaries {
            db.execute("REPLACE INTO delivery_boundaries VALUES (1, ?)", [Json(boundaries)])?;
        }
        if let Some((BlockId(block), notice)) = logged {
            let (block, entry) = (block as i64, Json(Logged { at: Timestamp::now(), notice }));
            db.execute(
                "INSERT INTO delivery_log (block, entry) SELECT id, ?2 FROM blocks WHERE id = ?1",
                (block, entry),
            )?;
            let trim = "DELETE FROM delivery_log WHERE id IN
                (SELECT id FROM delivery_log WHERE block = ? ORDER BY id DESC LIMIT -1 OFFSET ?)";
            db.execute(trim, (block, LOG_KEPT))?;
        }
        Ok(())
    };
    match notice {
        Some((block, notice)) => {
            let what = What::MemoryDelivered { text: notice.to_string(), notice };
            server.events.emit_with(Some(block), what, change, drop);
        }
        None => server.store.send(change),
    }
    server.store.flush().await;
}

impl Handler for Log {
    async fn handle(self, call: &Call) -> Result<Vec<Logged>> {
        let block = call.server.blocks.find(&self.block)?.id.0 as i64;
        let entries = call.server.store.call(move |db| {
            let mut entries =
                db.prepare_cached("SELECT entry FROM delivery_log WHERE block = ? ORDER BY id")?;
            entries.query_map([block], |row| Ok(row.get::<_, Json<Logged>>(0)?.0))?.collect()
        });
        entries.await
    }
}
