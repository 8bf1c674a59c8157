//! Each presence's stored entry, and its life: entered, renewed, lapsed, revived and finished.

use std::path::PathBuf;
use std::time::Duration;

use rusqlite::Params;
use serde::{Deserialize, Serialize};
use troupe_proto::BlockId;
use troupe_proto::presence::{Activity, AgentId, Answer, Party, Presence, ProcessId};

use super::{Books, Mailbox, Ruled, Seat, ms};
use crate::store::Json;

pub const LEASE: Duration = Duration::from_secs(120);
/// A lease is not stored again sooner than this, which spares a busy caller a write per call.
const GRAIN: Duration = Duration::from_secs(1);
const FINISHED_KEPT: i64 = 32;
const FINISHED_KEPT_FOR: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Entry {
    pub presence: Presence,
    pub mailbox: Mailbox,
    /// Its status is the lease's doing, so its next call undoes it.
    pub lapsed: bool,
    /// It was revived, and has not been told.
    pub untold: bool,
}

impl Entry {
    pub fn is_finished(&self) -> bool {
        self.presence.status == Activity::Finished
    }

    /// Finished, and not merely out of touch.
    pub fn is_gone(&self) -> bool {
        self.is_finished() && !self.lapsed
    }
}

fn holder(process: ProcessId) -> String {
    format!("{}:{}", process.pid, process.started)
}

impl Books<'_> {
    /// A new entry, for the caller to fill in and save.
    pub(super) fn enter(&mut self, mailbox: Option<Mailbox>, project: PathBuf) -> Ruled<Entry> {
        self.run("INSERT INTO presences DEFAULT VALUES", [])?;
        let id = AgentId(self.db.last_insert_rowid() as u64);
        let presence = Presence {
            id,
            kind: None,
            role: "agent".into(),
            declared: false,
            project,
            block: None,
            name: None,
            process: None,
            identity: None,
            parent: None,
            lead: None,
            host: None,
            status: Activity::Active,
            message: None,
            joined: self.now,
            seen: self.now,
            finished: None,
        };
        let mailbox = mailbox.unwrap_or_else(|| Mailbox::of(Party::Agent(id)));
        Ok(Entry { presence, mailbox, lapsed: false, untold: false })
    }

    /// One that finished by its own word stays so until it registers or sets a status.
    pub(super) fn renew(&mut self, mut entry: Entry) -> Ruled<Entry> {
        if entry.lapsed {
            (entry.untold, entry.lapsed) = (entry.untold || entry.is_finished(), false);
            (entry.presence.status, entry.presence.finished) = (Activity::Active, None);
        } else if entry.is_finished() || self.now.since(entry.presence.seen) < GRAIN {
            return Ok(entry);
        }
        entry.presence.seen = self.now;
        self.save(&entry)?;
        Ok(entry)
    }

    /// Stores what a presence says of itself. With no `status`, one that had finished is active again.
    pub(super) fn change(
        &mut self,
        entry: Entry,
        status: Option<Activity>,
    ) -> Ruled<Answer<Presence>> {
        let mut entry = self.renew(entry)?;
        let revived = std::mem::take(&mut entry.untold);
        let status = status.or(entry.is_finished().then_some(Activity::Active));
        let presence = &mut entry.presence;
        (presence.status, presence.seen) = (status.unwrap_or(presence.status), self.now);
        presence.finished = (presence.status == Activity::Finished).then_some(self.now);
        match entry.is_finished() {
            true => self.finish(entry.clone(), false)?,
            false => self.save(&entry)?,
        }
        Ok(Answer { you: entry.presence.party(), revived, body: entry.presence })
    }

    pub(super) fn finish(&mut self, entry: Entry, lapsed: bool) -> Ruled<()> {
        let children = self.children(&entry)?.into_iter().filter(|child| !child.is_gone());
        for mut entry in children.chain([entry]) {
            (entry.presence.status, entry.lapsed) = (Activity::Finished, lapsed);
            entry.presence.finished.get_or_insert(self.now);
            self.save(&entry)?;
        }
        self.forget_finished()
    }

    pub(super) fn expire_leases(&mut self) -> Ruled<()> {
        self.bury_dead()?;
        for due in self.entries("due <= ? AND finished IS NULL", [ms(self.now)])? {
            // Its parent may just have taken it along.
            let Some(mut entry) = self.entry(due.presence.id)?.filter(|entry| !entry.is_finished())
            else {
                continue;
            };
            let Presence { process, block, .. } = entry.presence;
            let runs_agent = block.and_then(|block| self.seat(block)?.agent).is_some();
            if runs_agent || self.world.is_connected(process, block) {
                (entry.presence.status, entry.lapsed) = (Activity::Idle, true);
                self.save(&entry)?;
            } else {
                self.finish(entry, true)?;
            }
        }
        self.forget_finished()
    }

    /// Finishes each presence whose process has ended.
    pub(super) fn bury_dead(&mut self) -> Ruled<()> {
        self.entries("parent IS NULL", [])?
            .into_iter()
            .try_for_each(|entry| self.bury_if_dead(entry))
    }

    pub(super) fn bury_if_dead(&mut self, entry: Entry) -> Ruled<()> {
        let is_dead = !entry.is_gone()
            && match (entry.presence.block, entry.presence.process) {
                (Some(block), _) => self.seat(block).is_none_or(|seat| seat.pid.is_none()),
                (None, process) => {
                    process.is_none_or(|process| self.world.process(process.pid) != Some(process))
                }
            };
        if is_dead { self.finish(entry, false) } else { Ok(()) }
    }

    fn forget_finished(&mut self) -> Ruled<()> {
        let sql = "DELETE FROM presences WHERE finished IS NOT NULL AND (due <= ? OR id NOT IN
            (SELECT id FROM presences WHERE finished IS NOT NULL ORDER BY finished DESC, id DESC LIMIT ?))
            RETURNING id";
        for id in self.rows(sql, (ms(self.now), FINISHED_KEPT), |row| row.get::<_, i64>(0))? {
            let mailbox = Mailbox::of(Party::Agent(AgentId(id as u64)));
            self.run("DELETE FROM marks WHERE mailbox = ?", [mailbox])?;
        }
        Ok(())
    }

    pub(super) fn seat(&self, block: BlockId) -> Option<Seat> {
        self.world.block(&block.to_string())
    }

    pub(super) fn entries(&self, condition: &str, params: impl Params) -> Ruled<Vec<Entry>> {
        let sql = format!("SELECT entry FROM presences WHERE {condition} ORDER BY id");
        self.rows(&sql, params, |row| row.get(0).map(|Json(entry)| entry))
    }

    pub(super) fn entry(&self, id: AgentId) -> Ruled<Option<Entry>> {
        Ok(self.entries("id = ?", [id.0 as i64])?.pop())
    }

    pub(super) fn entry_of(&self, mailbox: &Mailbox) -> Ruled<Option<Entry>> {
        Ok(self.entries("mailbox = ?", [mailbox])?.pop())
    }

    pub(super) fn children(&self, parent: &Entry) -> Ruled<Vec<Entry>> {
        self.entries("parent = ?", [parent.presence.id.0 as i64])
    }

    pub(super) fn held_by(&self, process: Option<ProcessId>) -> Ruled<Option<Entry>> {
        let Some(process) = process else { return Ok(None) };
        Ok(self.entries("holder = ?", [holder(process)])?.pop())
    }

    pub(super) fn save(&self, entry: &Entry) -> Ruled<()> {
        let Presence { id, process, block, parent, seen, finished, .. } = entry.presence;
        let holder = process.filter(|_| block.is_none() && parent.is_none()).map(holder);
        let lease = (!entry.lapsed).then_some(seen + LEASE);
        let due = finished.map(|at| at + FINISHED_KEPT_FOR).or(lease);
        let parent = parent.map(|parent| parent.0 as i64);
        let row = (
            id.0 as i64,
            &entry.mailbox,
            holder,
            parent,
            finished.map(ms),
            due.map(ms),
            Json(entry),
        );
        self.run("INSERT OR REPLACE INTO presences VALUES (?, ?, ?, ?, ?, ?, ?)", row).map(drop)
    }
}
