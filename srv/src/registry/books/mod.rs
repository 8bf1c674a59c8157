//! The registry's rules. The tables are its only state, so what was answered is what was stored.
//! Nothing here has a clock, a runtime or a process: those come in as `now` and a [`World`].

mod callers;
mod entries;
mod facts;
mod post;
mod presence;
mod reading;
mod sessions;
#[cfg(test)]
mod tests;
mod wake;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rusqlite::types::{Assign, FromSql, FromSqlResult, ValueRef};
use rusqlite::{Connection, OptionalExtension, Params, Row, ToSql};
use serde::{Deserialize, Serialize};
use troupe_proto::mail::Message;
use troupe_proto::presence::{Party, ProcessId};
use troupe_proto::rpc::RequestKey;
use troupe_proto::text::{one_line, printable};
use troupe_proto::units::Timestamp;
use troupe_proto::{BlockId, Error, fail};

pub use self::callers::Me;
pub use self::entries::LEASE;
pub use self::reading::Backlog;
pub use self::wake::{CLOSING, Due, MAX_WAKE_UPS, OPENING};
use crate::secrets::Secrets;
use crate::store::Json;

/// Far more requests than can be in flight when a server dies.
const RECEIPTS: i64 = 20_000;
const MAX_LABEL: usize = 200;

/// What the rules need to know of the rest of the machine.
pub trait World {
    /// By id or name.
    fn block(&self, block: &str) -> Option<Seat>;
    /// The live process that has this pid now.
    fn process(&self, pid: u32) -> Option<ProcessId>;
    /// Whether this process, or any in this block, has a connection open.
    fn is_connected(&self, process: Option<ProcessId>, block: Option<BlockId>) -> bool;
    /// The role of the subagent that made a tool call.
    fn subagent(&self, block: BlockId, tool_call: &str) -> Option<String>;
}

/// A block, as far as the registry cares.
#[derive(Clone, Debug)]
pub struct Seat {
    pub id: BlockId,
    pub name: Option<String>,
    pub project: PathBuf,
    pub pid: Option<u32>,
    /// The kind of the agent that it is running.
    pub agent: Option<String>,
    pub lead: Option<Party>,
    pub wake: bool,
}

/// Where a call comes from.
#[derive(Clone, Debug, Default)]
pub struct Caller {
    pub block: Option<BlockId>,
    /// The process, then its ancestors.
    pub line: Vec<ProcessId>,
    /// Of its folder. A block's own counts before this.
    pub project: PathBuf,
    /// It is `troupe mcp`, and so speaks for an agent whatever it asks.
    pub is_mcp: bool,
}

/// Whose mail and read marks; or, for a broadcast, for whom it is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Mailbox(String);

impl Mailbox {
    pub fn of(party: Party) -> Mailbox {
        Mailbox(party.to_string())
    }

    fn of_identity(identity: &str, project: &Path) -> Mailbox {
        Mailbox(format!("@{identity}@{}", project.display()))
    }

    fn of_project(project: &Path) -> Mailbox {
        Mailbox(project.display().to_string())
    }

    fn of_everyone() -> Mailbox {
        Mailbox("*".into())
    }

    pub fn block(&self) -> Option<BlockId> {
        self.0.parse().ok()
    }
}

impl ToSql for Mailbox {
    fn to_sql(&self, column: Assign) -> rusqlite::Result<()> {
        self.0.to_sql(column)
    }
}

impl FromSql for Mailbox {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        String::column_result(value).map(Mailbox)
    }
}

#[derive(Debug)]
pub enum Fault {
    /// The rules say no. They check before they write, so what was written stands.
    Refusal(Error),
    /// All that the call wrote is undone.
    Database(rusqlite::Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Fault {
        Fault::Refusal(error)
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Fault {
        Fault::Database(error)
    }
}

pub type Ruled<T> = Result<T, Fault>;

/// What the actor is to do once the changes are stored.
#[derive(Debug, Default)]
pub struct Effects {
    /// Got new mail.
    pub arrived: BTreeSet<Mailbox>,
    /// Had direct mail come, go or change its state.
    pub changed: BTreeSet<Mailbox>,
    /// The newest message for the user.
    pub for_user: Option<Message>,
}

pub struct Books<'a> {
    pub db: &'a Connection,
    pub now: Timestamp,
    pub world: &'a dyn World,
    pub secrets: &'a Secrets,
    pub request: Option<RequestKey>,
    pub effects: Effects,
}

impl Books<'_> {
    /// When something next runs out.
    pub fn due(&self) -> rusqlite::Result<Option<Timestamp>> {
        let sql = "SELECT (SELECT min(expires) FROM mail), (SELECT min(due) FROM presences)";
        let times = self.row(sql, [], |row| Ok([row.get::<_, Option<i64>>(0)?, row.get(1)?]))?;
        Ok(times.into_iter().flatten().flatten().min().map(|ms| Timestamp(ms as u64)))
    }

    /// Sees to all that has run out. It comes before anything else.
    pub fn catch_up(&mut self) -> Ruled<()> {
        if self.due()?.is_some_and(|due| due <= self.now) {
            self.expire_mail()?;
            self.expire_leases()?;
        }
        Ok(())
    }

    fn run(&self, sql: &str, params: impl Params) -> Ruled<usize> {
        Ok(self.db.prepare_cached(sql)?.execute(params)?)
    }

    fn row<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<Option<T>> {
        self.db.prepare_cached(sql)?.query_row(params, read).optional()
    }

    fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Ruled<Vec<T>> {
        Ok(self.db.prepare_cached(sql)?.query_map(params, read)?.collect::<Result<_, _>>()?)
    }

    /// Zero for no row.
    fn number(&self, sql: &str, params: impl Params) -> Ruled<i64> {
        Ok(self.row(sql, params, |row| row.get::<_, Option<i64>>(0))?.flatten().unwrap_or(0))
    }

    /// Does `work`, which gives the rows that it stored or marked, unless this request was seen before.
    fn once(
        &mut self,
        me: &Me,
        work: impl FnOnce(&mut Self) -> Ruled<Vec<i64>>,
    ) -> Ruled<Vec<i64>> {
        let Some(key) = self.request.map(|key| key as i64) else { return work(self) };
        let earlier = "SELECT ids FROM receipts WHERE key = ? AND mailbox = ?";
        if let Some(Json(ids)) = self.row(earlier, (key, &me.mailbox), |row| row.get(0))? {
            return Ok(ids);
        }
        let ids = work(self)?;
        if !ids.is_empty() {
            self.run(
                "INSERT INTO receipts VALUES (NULL, ?, ?, ?)",
                (key, &me.mailbox, Json(&ids)),
            )?;
            let newest = self.db.last_insert_rowid();
            if newest % 256 == 0 {
                self.run("DELETE FROM receipts WHERE n < ?", [newest - RECEIPTS])?;
            }
        }
        Ok(ids)
    }

    /// The rule that one of `texts` breaks, as it is or as it would be shown.
    fn broken_rule(&self, texts: &[&str]) -> Option<String> {
        let broken = texts.iter().find_map(|&text| {
            let shown = printable(text);
            let as_shown = || self.secrets.broken_by(&shown);
            self.secrets.broken_by(text).or_else(|| (shown != text).then(as_shown)?)
        });
        broken.map(str::to_owned)
    }

    fn admit(&self, what: impl std::fmt::Display, texts: &[&str]) -> Ruled<()> {
        match self.broken_rule(texts) {
            Some(rule) => fail!(
                Refused,
                "{what} breaks the secret rule {rule:?}, so nothing was stored; leave the secret out"
            ),
            None => Ok(()),
        }
    }
}

fn ms(time: Timestamp) -> i64 {
    time.0 as i64
}

fn check_label(what: &str, text: &str) -> Ruled<()> {
    if text.trim().is_empty() || text.chars().count() > MAX_LABEL || one_line(text) != text {
        fail!(InvalidParams, "{what} is 1 to {MAX_LABEL} characters, on one line");
    }
    Ok(())
}

/// A category stands unquoted in our headers.
fn category(given: Option<String>) -> Ruled<String> {
    let word = given.unwrap_or_else(|| "general".into());
    let fits = |c: char| c.is_alphanumeric() || "-_.".contains(c);
    if !(1..=40).contains(&word.chars().count()) || !word.chars().all(fits) {
        fail!(InvalidParams, "a category is one word of up to 40 letters, digits, `-`, `_` or `.`");
    }
    Ok(word)
}

/// Says yes to each size that still fits, and always to the first.
fn within(budget: usize) -> impl FnMut(usize) -> bool {
    let mut spent = None::<usize>;
    move |size| {
        let total = spent.unwrap_or(0).saturating_add(size);
        spent.replace(total).is_none() || total <= budget
    }
}
