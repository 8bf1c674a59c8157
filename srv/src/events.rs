//! The numbered events, and the list of what is wrong at present.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::{Connection, params};
use serde_json::value::to_raw_value;
use tokio::sync::broadcast::{self, error::RecvError};
use troupe_proto::event::{Event, NOTIFICATION, Subscribe, Subscribed, What};
use troupe_proto::rpc::Request;
use troupe_proto::units::Timestamp;
use troupe_proto::{BlockId, Result, fail};

use crate::listener::{Call, Handler};
use crate::store::{Json, Store};

const KEPT: u64 = 20_000;
const PAGE: u64 = 512;

pub struct Events {
    store: Store,
    newest: Mutex<u64>,
    live: broadcast::Sender<Arc<Event>>,
    problems: Mutex<BTreeMap<String, String>>,
}

impl Events {
    pub async fn open(store: Store) -> Result<Arc<Events>> {
        let newest = store.call(|db| {
            db.query_row("SELECT coalesce(max(seq), 0) FROM events", [], |row| row.get::<_, i64>(0))
        });
        let newest = Mutex::new(newest.await? as u64);
        let events = Arc::new(Events {
            store,
            newest,
            live: broadcast::Sender::new(256),
            problems: Mutex::default(),
        });
        let (reporter, mut failure) = (events.clone(), events.store.failure());
        tokio::spawn(async move {
            while failure.changed().await.is_ok() {
                let cause = failure.borrow_and_update().clone();
                reporter.set_problem(
                    "database",
                    cause.map(|cause| format!("{cause}; programs keep running")),
                );
            }
        });
        Ok(events)
    }

    pub fn emit(&self, block: Option<BlockId>, what: What) {
        self.emit_with(block, what, |_| Ok(()), drop);
    }

    /// Stores an event in one transaction with the `change` that it tells of.
    pub fn emit_with(
        &self,
        block: Option<BlockId>,
        what: What,
        change: impl FnOnce(&Connection) -> rusqlite::Result<()> + Send + 'static,
        then: impl FnOnce(Result<()>) + Send + 'static,
    ) {
        let mut newest = self.newest.lock();
        *newest += 1;
        let event = Arc::new(Event { seq: *newest, at: Timestamp::now(), block, what });
        let (stored, live) = (event.clone(), self.live.clone());
        let work = move |db: &Connection| {
            change(db)?;
            db.prepare_cached("INSERT INTO events VALUES (?, ?)")?
                .execute(params![stored.seq as i64, Json(&stored)])?;
            if stored.seq % PAGE == 0 {
                db.execute(
                    "DELETE FROM events WHERE seq <= ?",
                    [stored.seq.saturating_sub(KEPT) as i64],
                )?;
            }
            Ok(())
        };
        // Sent only after the commit, so that a crash cannot give a number that was seen to another event.
        self.store.submit(work, move |stored| {
            let _ = live.send(event);
            then(stored);
        });
    }

    /// Erases what a block's program said in notifications. The events stay, so that no number is missing.
    pub fn erase_words(&self, block: BlockId) {
        self.erase(block, "'notification'", "'$.title', '', '$.body', ''");
    }

    /// Erases the names that a removed block had, and the reasons for its agent's states.
    pub fn erase_details(&self, block: BlockId) {
        self.erase(block, "'block.renamed', 'agent.state'", "'$.name', NULL, '$.reason', NULL");
    }

    fn erase(&self, block: BlockId, types: &str, blanks: &str) {
        // `instr` spares parsing the events of every other block.
        let sql = format!(
            "UPDATE events SET event = json_replace(event, {blanks})
             WHERE instr(event, '\"' || ?1 || '\"') AND event ->> 'block' = ?1 AND event ->> 'type' IN ({types})"
        );
        self.store.send(move |db| db.prepare_cached(&sql)?.execute([block.to_string()]));
        self.store.scrub_soon();
    }

    /// Tells the user something once.
    pub fn notice(&self, block: Option<BlockId>, text: impl ToString) {
        self.emit(block, What::Notice { text: text.to_string() });
    }

    /// Tells the user of a new problem, and lists it in `server status` until it is set to `None`.
    pub fn set_problem(&self, topic: &str, problem: Option<String>) {
        let mut problems = self.problems.lock();
        match problem {
            Some(text) if problems.get(topic) != Some(&text) => {
                tracing::warn!(topic, "a problem was reported");
                self.notice(None, &text);
                problems.insert(topic.into(), text);
            }
            Some(_) => {}
            None => drop(problems.remove(topic)),
        }
    }

    pub fn problems(&self) -> Vec<String> {
        self.problems.lock().values().cloned().collect()
    }

    pub fn newest(&self) -> u64 {
        *self.newest.lock()
    }

    /// The events after `since`, or from now on.
    pub fn follow(&self, since: Option<u64>) -> Follower {
        let (live, newest) = (self.live.subscribe(), self.newest());
        let seen = since.unwrap_or(newest).min(newest);
        Follower { store: self.store.clone(), live, seen, behind: seen < newest, page: Vec::new() }
    }
}

/// A reader that falls behind catches up from the database, and holds up nobody.
pub struct Follower {
    store: Store,
    live: broadcast::Receiver<Arc<Event>>,
    seen: u64,
    behind: bool,
    /// Newest first.
    page: Vec<Arc<Event>>,
}

impl Follower {
    /// Safe to cancel.
    pub async fn next(&mut self) -> Arc<Event> {
        loop {
            match self.page.pop() {
                Some(event) if event.seq <= self.seen => {}
                Some(event) if event.seq > self.seen + 1 => {
                    self.seen = event.seq - 1;
                    let gap = Event { seq: self.seen, at: event.at, block: None, what: What::Gap };
                    self.page.push(event);
                    return Arc::new(gap);
                }
                Some(event) => {
                    self.seen = event.seq;
                    return event;
                }
                None if self.behind => {
                    self.page = self.stored_after(self.seen).await.unwrap_or_default();
                    self.page.reverse();
                    self.behind = self.page.len() as u64 == PAGE;
                }
                None => match self.live.recv().await {
                    Ok(event) => self.page.push(event),
                    Err(RecvError::Lagged(_)) => self.behind = true,
                    Err(RecvError::Closed) => std::future::pending().await,
                },
            }
        }
    }

    fn stored_after(&self, seq: u64) -> impl Future<Output = Result<Vec<Arc<Event>>>> + use<> {
        self.store.call(move |db| {
            db.prepare_cached("SELECT event FROM events WHERE seq > ? ORDER BY seq LIMIT ?")?
                .query_map([seq as i64, PAGE as i64], |row| {
                    row.get(0).map(|Json(event)| Arc::new(event))
                })?
                .collect()
        })
    }
}

impl Handler for Subscribe {
    async fn handle(self, call: &Call) -> Result<Subscribed> {
        let newest = call.server.events.newest();
        if let Some(since) = self.since.filter(|&since| since > newest && call.waited.is_none()) {
            fail!(InvalidParams, "there is no event {since} yet; the newest is {newest}");
        }
        let place = call.peer.place_to_wait()?;
        let mut follower = call.server.events.follow(self.since);
        let (since, out) = (follower.seen, call.peer.out.clone());
        call.peer.spawn(async move {
            let _place = place;
            while let Ok(event) = to_raw_value(&follower.next().await)
                && let Ok(line) = serde_json::to_vec(&Request::notification(NOTIFICATION, &event))
                && out.send(line).await.is_ok()
            {}
        });
        Ok(Subscribed { since })
    }
}
