//! Opens the database, migrates it, and sets a damaged one aside.

use std::fs;
use std::path::Path;

use rusqlite::{Connection, ErrorCode};
use troupe_proto::error::Doing;
use troupe_proto::units::Timestamp;
use troupe_proto::{Result, fail};

use super::schema::MIGRATIONS;

const FILE: &str = "troupe.db";
/// SQLite's default.
const PAGE_SIZE: u64 = 4096;

enum Unusable {
    Damaged(String),
    Newer(usize),
    Other(rusqlite::Error),
}

impl From<rusqlite::Error> for Unusable {
    fn from(error: rusqlite::Error) -> Unusable {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                Unusable::Damaged(error.to_string())
            }
            _ => Unusable::Other(error),
        }
    }
}

pub fn file(folder: &Path, programs_wait: bool) -> Result<(Connection, Option<String>)> {
    let path = folder.join(FILE);
    let shown = path.display();
    let len = |path: &Path| fs::metadata(path).ok().map(|file| file.len());
    // SQLite would take an emptied file for a new one and delete the log beside it, and would pad a
    // part of a page with zeros.
    let opened = match (len(&path), len(&folder.join(format!("{FILE}-wal")))) {
        (Some(0), Some(_)) => Err(Unusable::Damaged("it is empty".into())),
        (Some(len), _) if len % PAGE_SIZE != 0 => Err(Unusable::Damaged("it is cut short".into())),
        _ => Connection::open(&path).map_err(Unusable::from).and_then(prepare),
    };
    match opened {
        Ok(db) => Ok((db, None)),
        // As when a new binary migrated the file and then failed, and the keeper fell back to this one.
        Err(Unusable::Newer(version)) if programs_wait => {
            let told = format!(
                "{shown} is in format {version}, from a newer troupe; nothing is saved until that version serves"
            );
            Ok((memory()?, Some(told)))
        }
        Err(Unusable::Newer(version)) => {
            fail!(
                Version,
                "{shown} is in format {version}, from a newer troupe; install that version again"
            )
        }
        Err(Unusable::Damaged(cause)) => {
            let aside = folder.join(format!("damaged-{}-{FILE}", Timestamp::now().0));
            fs::rename(&path, &aside).doing(format_args!("set the damaged {shown} aside"))?;
            let _ =
                fs::rename(folder.join(format!("{FILE}-wal")), format!("{}-wal", aside.display()));
            let told = format!(
                "the database was damaged ({cause}) and is set aside as {}",
                aside.display()
            );
            Ok((file(folder, programs_wait)?.0, Some(told)))
        }
        // The programs matter more than the records.
        Err(Unusable::Other(cause)) => {
            let told = format!(
                "cannot open {shown} ({cause}); nothing is saved until `troupe server restart`"
            );
            Ok((memory()?, Some(told)))
        }
    }
}

pub fn memory() -> Result<Connection> {
    let db = Connection::open_in_memory().doing("make a database")?;
    migrate(&db, 0).doing("make a database")?;
    Ok(db)
}

fn prepare(db: Connection) -> Result<Connection, Unusable> {
    // A failed open must leave the files as they were, to be set aside.
    db.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    // An exclusive lock spares the WAL its mapped index, which would fault on a full disk. Without a
    // limit it would stay as long as the largest transaction made it.
    db.execute_batch(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL;
         PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA cache_size = -1024;
         PRAGMA journal_size_limit = 4194304;",
    )?;
    let verdict: String = db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
    if verdict != "ok" {
        return Err(Unusable::Damaged(troupe_proto::text::one_line(&verdict)));
    }
    let version = db.query_row("PRAGMA user_version", [], |row| row.get::<_, u32>(0))? as usize;
    if version > MIGRATIONS.len() {
        return Err(Unusable::Newer(version));
    }
    migrate(&db, version)?;
    Ok(db)
}

fn migrate(db: &Connection, from: usize) -> rusqlite::Result<()> {
    db.set_prepared_statement_cache_capacity(64);
    db.execute_batch("PRAGMA foreign_keys = ON")?;
    if from < MIGRATIONS.len() {
        let (steps, version) = (MIGRATIONS[from..].concat(), MIGRATIONS.len());
        db.execute_batch(&format!("BEGIN; {steps} PRAGMA user_version = {version}; COMMIT"))?;
    }
    Ok(())
}
