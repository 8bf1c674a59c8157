//! SQLite, on a thread of its own. Jobs run in the order given, each all or nothing, and those that
//! arrive together share one commit.

mod open;
mod schema;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, ToSql};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::{oneshot, watch};
use troupe_proto::error::Doing;
use troupe_proto::{ErrorKind, Result};

const MAX_BATCH: usize = 512;
/// A scrub waits for the disk, so erasures within this time share one.
const SCRUB_DELAY: Duration = Duration::from_millis(500);

/// Does the work, and returns whether it succeeded and what to do once the commit is settled.
type Job = Box<dyn FnOnce(&Connection) -> (Result<()>, Finish) + Send>;
type Finish = Box<dyn FnOnce(&Connection, Result<()>)>;

#[derive(Clone)]
pub struct Store {
    jobs: mpsc::Sender<Job>,
    failure: watch::Sender<Option<String>>,
    scrub_due: Arc<AtomicBool>,
}

impl Store {
    /// Also returns what the user must be told, if the file could not be used as it was.
    /// `programs_wait` says that a server must start, if need be with no file at all.
    pub fn open(folder: &Path, programs_wait: bool) -> Result<(Store, Option<String>)> {
        let (db, damage) = open::file(folder, programs_wait)?;
        Ok((Store::serve(db)?, damage))
    }

    pub fn in_memory() -> Result<Store> {
        Store::serve(open::memory()?)
    }

    fn serve(db: Connection) -> Result<Store> {
        let (jobs, queue) = mpsc::channel::<Job>();
        let failure = watch::Sender::new(None);
        let report = failure.clone();
        let work = move || {
            while let Ok(first) = queue.recv() {
                let batch = [first].into_iter().chain(queue.try_iter().take(MAX_BATCH));
                if let Some(cause) = run_batch(&db, batch) {
                    report.send_if_modified(|old| old.replace(cause).is_none());
                }
            }
        };
        std::thread::Builder::new()
            .name("store".into())
            .spawn(work)
            .doing("start the database thread")?;
        Ok(Store { jobs, failure, scrub_due: Arc::default() })
    }

    /// Queues `work` at once, and returns the wait for its commit.
    pub fn call<T, F>(&self, work: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    {
        let (reply, answer) = oneshot::channel();
        self.submit(work, move |outcome| drop(reply.send(outcome)));
        async { answer.await.doing("use the database")? }
    }

    /// Queues `work`, for a caller that does not wait. A failure shows in [`Store::failure`].
    pub fn send<T: 'static>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) {
        self.submit(work, drop);
    }

    /// Queues `work`. `then` runs on the store's thread, after the commit, in the order of queueing.
    pub fn submit<T: 'static>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
        then: impl FnOnce(Result<T>) + Send + 'static,
    ) {
        let _ = self.jobs.send(Box::new(move |db| {
            let done = match catch_unwind(AssertUnwindSafe(|| work(db))) {
                Ok(done) => done.doing("use the database"),
                Err(_) => {
                    Err(ErrorKind::Failed.with("a database job panicked; see the server's log"))
                }
            };
            (
                done.as_ref().map(drop).map_err(Clone::clone),
                Box::new(|_, committed| then(committed.and(done))),
            )
        }));
    }

    /// Has what is deleted by now leave the write-ahead log too, which keeps old copies of pages.
    pub fn scrub_soon(&self) {
        if !self.scrub_due.swap(true, Ordering::Relaxed) {
            let store = self.clone();
            tokio::spawn(async move {
                tokio::time::sleep(SCRUB_DELAY).await;
                store.flush().await;
            });
        }
    }

    /// Returns once everything queued so far is settled, and any scrub is done.
    pub async fn flush(&self) {
        if self.scrub_due.swap(false, Ordering::Relaxed) {
            // After the commit, since it cannot be done within a transaction.
            let scrub = |db: &Connection, _: Result<()>| {
                let _ = db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
            };
            let _ = self.jobs.send(Box::new(move |_| (Ok(()), Box::new(scrub))));
        }
        let _ = self.call(|_| Ok(())).await;
    }

    /// Why a write failed, until [`Store::make_good`] has succeeded.
    pub fn failure(&self) -> watch::Receiver<Option<String>> {
        self.failure.subscribe()
    }

    /// Queues `work` that writes again what failures have left unsaved.
    pub fn make_good(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<()> + Send + 'static,
    ) {
        let failure = self.failure.clone();
        self.submit(work, move |outcome| {
            failure.send_if_modified(|old| old.take_if(|_| outcome.is_ok()).is_some());
        });
    }
}

/// Returns the first failure.
fn run_batch(db: &Connection, jobs: impl Iterator<Item = Job>) -> Option<String> {
    let exec = |sql| {
        db.prepare_cached(sql)
            .and_then(|mut sql| sql.execute([]))
            .map(drop)
            .doing("save to the database")
    };
    let (mut finishes, mut failure) = (Vec::new(), None);
    let mut committed = exec("BEGIN");
    for job in jobs {
        let _ = exec("SAVEPOINT job");
        let (done, finish) = job(db);
        finishes.push(finish);
        if let Err(error) = done {
            failure.get_or_insert(error.clone());
            // A full disk can roll back the whole transaction.
            if db.is_autocommit() {
                committed = Err(error);
                break;
            }
            let _ = exec("ROLLBACK TO job");
        }
        let _ = exec("RELEASE job");
    }
    let committed = committed.and_then(|()| exec("COMMIT"));
    if !db.is_autocommit() {
        let _ = exec("ROLLBACK");
    }
    for finish in finishes {
        finish(db, committed.clone());
    }
    failure.or(committed.err()).map(|error| error.message)
}

/// A value kept in a column as JSON.
pub struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, column: Assign) -> rusqlite::Result<()> {
        let text = serde_json::to_string(&self.0);
        text.map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?
            .into_sql(column)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Json).map_err(FromSqlError::other)
    }
}
