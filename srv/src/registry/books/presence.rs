//! Who a caller is, and each presence's life: registered, renewed, lapsed, revived and finished.

use std::path::PathBuf;
use std::time::Duration;

use rusqlite::Params;
use serde::{Deserialize, Serialize};
use troupe_proto::presence::{
    Acting, Activity, AgentId, Answer, Party, Presence, ProcessId, Register, Roster,
};
use troupe_proto::text::{clip, one_line};
use troupe_proto::{BlockId, fail};

use super::{Books, Caller, Mailbox, Ruled, Seat, check_label, ms};
use crate::store::Json;

pub const LEASE: Duration = Duration::from_secs(120);
/// A lease is not stored again sooner than this, which spares a busy caller a write per call.
const GRAIN: Duration = Duration::from_secs(1);
const FINISHED_KEPT: i64 = 32;
const FINISHED_KEPT_FOR: Duration = Duration::from_secs(24 * 3600);
const MAX_CHILDREN: usize = 256;
const MAX_MESSAGE: usize = 500;

/// Whom a call acts as.
#[derive(Clone, Debug)]
pub struct Me {
    pub party: Party,
    pub mailbox: Mailbox,
    pub project: PathBuf,
    /// The party itself or, for a subagent, its parent.
    pub principal: Party,
    /// Absent for the user.
    pub(super) entry: Option<Entry>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Entry {
    pub presence: Presence,
    pub mailbox: Mailbox,
    /// Its status is the lease's doing, so its next call undoes it.
    pub lapsed: bool,
    /// It was revived, and has not been told.
    untold: bool,
}

impl Entry {
    fn is_finished(&self) -> bool {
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
    /// Finds out who is calling, and renews its lease.
    pub(super) fn identify(&mut self, caller: &Caller, acting: Option<&Acting>) -> Ruled<Me> {
        let entry = match acting {
            Some(Acting::Id(id)) => self.held(caller, *id)?,
            Some(Acting::Own { child, tool_call }) => {
                let own = self.own(caller, &Register::default())?;
                let by_hook = || self.world.subagent(caller.block?, tool_call.as_ref()?);
                match child.clone().or_else(by_hook) {
                    Some(role) => self.child(own, role)?,
                    None => own,
                }
            }
            None if caller.block.is_some() => self.own(caller, &Register::default())?,
            None => match self.held_by(caller.line.first().copied())? {
                Some(entry) => entry,
                None => {
                    let (party, project) = (Party::User, caller.project.clone());
                    let mailbox = Mailbox::of(party);
                    return Ok(Me { party, mailbox, project, principal: party, entry: None });
                }
            },
        };
        self.renew(entry).map(me)
    }

    /// Applies `rule` as whoever is calling.
    pub fn acting<T>(
        &mut self,
        caller: &Caller,
        acting: Option<&Acting>,
        rule: impl FnOnce(&mut Self, &Me) -> Ruled<T>,
    ) -> Ruled<Answer<T>> {
        let me = self.identify(caller, acting)?;
        let body = rule(self, &me)?;
        let revived = me.entry.is_some_and(|entry| entry.untold);
        if revived && let Some(entry) = self.entry_of(&me.mailbox)? {
            self.save(&Entry { untold: false, ..entry })?;
        }
        Ok(Answer { you: me.party, revived, body })
    }

    pub fn register(&mut self, caller: &Caller, asked: Register) -> Ruled<Answer<Presence>> {
        let labels = [&asked.kind, &asked.role, &asked.identity, &asked.host];
        for label in labels.into_iter().flatten() {
            check_label("a kind, role, identity or host", label)?;
            self.admit("the presence", &[label])?;
        }
        let mut entry = match &asked.r#as {
            None => self.own(caller, &asked)?,
            Some(Acting::Own { child: Some(role), .. }) => {
                let own = self.own(caller, &Register { pid: asked.pid, ..Register::default() })?;
                self.child(own, role.clone())?
            }
            Some(acting) => self.present(caller, Some(acting))?,
        };
        let presence = &mut entry.presence;
        if asked.identity.is_some() && asked.identity != presence.identity {
            fail!(
                Conflict,
                "{} cannot swap its identity; register from another process",
                presence.id
            );
        }
        // A child's role is what finds it again.
        if let Some(role) = asked.role.filter(|_| presence.parent.is_none())
            && !(asked.assumed && presence.declared)
        {
            (presence.role, presence.declared) = (role, !asked.assumed);
        }
        presence.kind = asked.kind.or(presence.kind.take());
        presence.host = asked.host.or(presence.host.take());
        self.change(entry, None)
    }

    pub fn set_status(
        &mut self,
        caller: &Caller,
        acting: Option<&Acting>,
        status: Activity,
        message: Option<String>,
    ) -> Ruled<Answer<Presence>> {
        self.admit("the status", &[message.as_deref().unwrap_or_default()])?;
        // Even a presence that has lost its block may finish.
        let own = caller.block.map(|block| self.entry_of(&Mailbox::of(Party::Block(block))));
        let mut entry = match (status, acting, own.transpose()?.flatten()) {
            (Activity::Finished, Some(Acting::Id(id)), _) => self.held_at_all(caller, *id)?,
            (Activity::Finished, None, Some(own)) => own,
            _ => self.present(caller, acting)?,
        };
        entry.presence.message = message.map(|message| one_line(&clip(&message, MAX_MESSAGE)));
        self.change(entry, Some(status))
    }

    pub fn who(&mut self, me: &Me, all: bool) -> Ruled<Roster> {
        self.bury_dead()?;
        let entries = self.entries("true", [])?.into_iter().map(|entry| entry.presence);
        let up_to_date = |mut presence: Presence| {
            if let Some(seat) = presence.block.and_then(|block| self.seat(block)) {
                (presence.name, presence.project) = (seat.name, seat.project);
            }
            presence
        };
        let agents = entries.map(up_to_date).filter(|other| all || other.project == me.project);
        Ok(Roster { agents: agents.collect() })
    }

    /// An agent has begun in a block.
    pub fn agent_came(&mut self, block: BlockId) -> Ruled<()> {
        let entry =
            self.own(&Caller { block: Some(block), ..Caller::default() }, &Register::default())?;
        if entry.is_finished() {
            let presence = Presence { message: None, ..entry.presence.clone() };
            self.change(Entry { presence, lapsed: false, ..entry }, None)?;
        }
        Ok(())
    }

    /// A block's agent has ended, or with `child` one of its subagents.
    pub fn agent_went(&mut self, block: BlockId, child: Option<&str>) -> Ruled<()> {
        let mut entry = self.entry_of(&Mailbox::of(Party::Block(block)))?;
        if let (Some(parent), Some(role)) = (&entry, child) {
            entry = self.children(parent)?.into_iter().find(|child| child.presence.role == role);
        }
        entry.filter(|entry| !entry.is_gone()).map_or(Ok(()), |entry| self.finish(entry, false))
    }

    /// Lets go of all that is kept for blocks that were removed.
    pub fn forget_removed_blocks(&mut self) -> Ruled<()> {
        let sql = "SELECT mailbox FROM marks WHERE mailbox GLOB 'b*'";
        let mut removed: Vec<Mailbox> = self.rows(sql, [], |row| row.get(0))?;
        removed.dedup();
        removed.retain(|mailbox| mailbox.block().is_some_and(|block| self.seat(block).is_none()));
        for mailbox in removed {
            mailbox.block().map_or(Ok(()), |block| self.agent_went(block, None))?;
            self.run("UPDATE mail SET expires = ? WHERE audience = ?", (ms(self.now), &mailbox))?;
            for table in ["marks", "wake_ups", "offers"] {
                self.run(&format!("DELETE FROM {table} WHERE mailbox = ?"), [&mailbox])?;
            }
        }
        self.catch_up()
    }

    /// The caller's own presence, registered if need be.
    pub fn own_party(&mut self, caller: &Caller) -> Ruled<Party> {
        Ok(self.own(caller, &Register::default())?.presence.party())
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

    fn children(&self, parent: &Entry) -> Ruled<Vec<Entry>> {
        self.entries("parent = ?", [parent.presence.id.0 as i64])
    }

    fn held_by(&self, process: Option<ProcessId>) -> Ruled<Option<Entry>> {
        let Some(process) = process else { return Ok(None) };
        Ok(self.entries("holder = ?", [holder(process)])?.pop())
    }

    fn present(&mut self, caller: &Caller, acting: Option<&Acting>) -> Ruled<Entry> {
        match self.identify(caller, acting)?.entry {
            Some(entry) => Ok(entry),
            None => fail!(
                NotFound,
                "outside a block you are the user, who has no presence; run `troupe presence register`, then pass --as ID"
            ),
        }
    }

    fn held_at_all(&self, caller: &Caller, id: AgentId) -> Ruled<Entry> {
        let Some(entry) = self.entry(id)? else {
            fail!(NotFound, "no agent {id}; register again");
        };
        let Presence { block, process, .. } = entry.presence;
        let by_process = process.is_some_and(|process| caller.line.contains(&process));
        if !(by_process || block.is_some() && block == caller.block) {
            fail!(
                Refused,
                "{id} is held by another connection; act as yourself or a child of yours"
            );
        }
        Ok(entry)
    }

    fn held(&mut self, caller: &Caller, id: AgentId) -> Ruled<Entry> {
        let entry = self.held_at_all(caller, id)?;
        if let Some(block) = entry.presence.block.filter(|&block| self.seat(block).is_none()) {
            fail!(Refused, "{block} was removed, so {id} can only finish");
        }
        if let Some(parent) = entry.presence.parent.map(|id| self.entry(id)).transpose()?.flatten()
            && self.renew(parent)?.is_finished()
        {
            fail!(Refused, "{id} has finished with its parent; register the parent again");
        }
        Ok(entry)
    }

    /// The presence of the caller's block or process, made if there is none.
    fn own(&mut self, caller: &Caller, asked: &Register) -> Ruled<Entry> {
        let Some(block) = caller.block else { return self.own_outside(caller, asked) };
        let Some(seat) = self.seat(block) else {
            fail!(Refused, "{block} was removed, so its agent can only finish");
        };
        let mailbox = Mailbox::of(Party::Block(block));
        let stored = self.entry_of(&mailbox)?;
        let mut entry = match stored.clone() {
            Some(entry) => entry,
            None => self.enter(Some(mailbox), seat.project.clone())?,
        };
        let presence = &mut entry.presence;
        let is_new = |pid: &u32| presence.process.is_none_or(|known| known.pid != *pid);
        if let Some(run) = seat.pid.filter(is_new).and_then(|pid| self.world.process(pid)) {
            (presence.process, presence.status, presence.finished) =
                (Some(run), Activity::Active, None);
            (presence.seen, presence.message, entry.lapsed) = (self.now, None, false);
        }
        (presence.block, presence.identity) = (Some(block), Some(block.to_string()));
        (presence.name, presence.project, presence.lead) = (seat.name, seat.project, seat.lead);
        presence.kind = seat.agent.or(presence.kind.take());
        if stored.is_none() && seat.lead.is_some() {
            presence.role = "helper".into();
        }
        if stored.as_ref() != Some(&entry) {
            self.save(&entry)?;
            self.join(&entry.mailbox, &entry.presence.project)?;
        }
        Ok(entry)
    }

    fn own_outside(&mut self, caller: &Caller, asked: &Register) -> Ruled<Entry> {
        let mut line = caller.line.iter().copied();
        let Some(process) = line.find(|process| asked.pid.is_none_or(|pid| pid == process.pid))
        else {
            fail!(Refused, "only the calling process or an ancestor of it can hold a presence");
        };
        if let Some(entry) = self.held_by(Some(process))? {
            return Ok(entry);
        }
        let project = &caller.project;
        let mailbox = asked.identity.as_ref().map(|name| Mailbox::of_identity(name, project));
        if let Some(name) = &asked.identity
            && (["user", "all", "troupe"].contains(&&**name)
                || name.parse::<BlockId>().is_ok()
                || name.parse::<AgentId>().is_ok())
        {
            fail!(InvalidParams, "the identity {name:?} is reserved; choose another");
        }
        self.bury_dead()?;
        let mut entry = match mailbox.as_ref().map(|of| self.entry_of(of)).transpose()?.flatten() {
            Some(other) if !other.is_finished() => {
                fail!(Conflict, "{} has that identity now; choose another", other.presence.id)
            }
            Some(earlier) => Entry { lapsed: false, ..earlier },
            None => self.enter(mailbox, project.clone())?,
        };
        let presence = &mut entry.presence;
        (presence.process, presence.identity) = (Some(process), asked.identity.clone());
        if presence.identity.is_some() {
            let row = (&entry.mailbox, presence.id.0 as i64);
            self.run("INSERT OR REPLACE INTO identities VALUES (?, ?)", row)?;
        }
        self.save(&entry)?;
        self.join(&entry.mailbox, project)?;
        Ok(entry)
    }

    fn child(&mut self, parent: Entry, role: String) -> Ruled<Entry> {
        check_label("a role", &role)?;
        let parent = self.renew(parent)?;
        if parent.is_finished() {
            fail!(
                Refused,
                "{} has finished, and has no children; register it again",
                parent.presence.id
            );
        }
        let children = self.children(&parent)?;
        let live = children.iter().filter(|child| !child.is_finished()).count();
        let mut child = match children.into_iter().find(|child| child.presence.role == role) {
            Some(child)
                if !child.is_gone() && child.presence.project == parent.presence.project =>
            {
                return Ok(child);
            }
            Some(child) => child,
            None if live >= MAX_CHILDREN => {
                fail!(Refused, "an agent has at most {MAX_CHILDREN} children; finish some")
            }
            None => {
                self.admit("the role", &[&role])?;
                self.enter(None, parent.presence.project.clone())?
            }
        };
        let Presence { id, joined, .. } = child.presence;
        child.presence = Presence {
            id,
            role,
            declared: true,
            identity: None,
            parent: Some(parent.presence.id),
            status: Activity::Active,
            message: None,
            joined,
            ..parent.presence
        };
        self.save(&child)?;
        self.join(&child.mailbox, &child.presence.project)?;
        Ok(child)
    }

    /// A new entry, for the caller to fill in and save.
    fn enter(&mut self, mailbox: Option<Mailbox>, project: PathBuf) -> Ruled<Entry> {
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
    fn renew(&mut self, mut entry: Entry) -> Ruled<Entry> {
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
    fn change(&mut self, entry: Entry, status: Option<Activity>) -> Ruled<Answer<Presence>> {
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

    fn finish(&mut self, entry: Entry, lapsed: bool) -> Ruled<()> {
        let children = self.children(&entry)?.into_iter().filter(|child| !child.is_gone());
        for mut entry in children.chain([entry]) {
            (entry.presence.status, entry.lapsed) = (Activity::Finished, lapsed);
            entry.presence.finished.get_or_insert(self.now);
            self.save(&entry)?;
        }
        self.forget_finished()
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

    fn save(&self, entry: &Entry) -> Ruled<()> {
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

fn me(entry: Entry) -> Me {
    let presence = &entry.presence;
    let by_parent = presence.block.map(Party::Block).or(presence.parent.map(Party::Agent));
    Me {
        party: presence.party(),
        mailbox: entry.mailbox.clone(),
        project: presence.project.clone(),
        principal: by_parent.unwrap_or(presence.party()),
        entry: Some(entry),
    }
}
