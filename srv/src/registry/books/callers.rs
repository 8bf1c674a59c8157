//! Who a caller is: the user, its block's or its process's presence, or a child of that.

use std::path::PathBuf;

use troupe_proto::presence::{Acting, Activity, AgentId, Answer, Party, Presence, Register};
use troupe_proto::{BlockId, fail};

use super::entries::Entry;
use super::{Books, Caller, Mailbox, Ruled, check_label};

const MAX_CHILDREN: usize = 256;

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

    /// The caller's own presence, registered if need be.
    pub fn own_party(&mut self, caller: &Caller) -> Ruled<Party> {
        Ok(self.own(caller, &Register::default())?.presence.party())
    }

    pub(super) fn present(&mut self, caller: &Caller, acting: Option<&Acting>) -> Ruled<Entry> {
        match self.identify(caller, acting)?.entry {
            Some(entry) => Ok(entry),
            None => fail!(
                NotFound,
                "outside a block you are the user, who has no presence; run `troupe presence register`, then pass --as ID"
            ),
        }
    }

    pub(super) fn held_at_all(&self, caller: &Caller, id: AgentId) -> Ruled<Entry> {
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
    pub(super) fn own(&mut self, caller: &Caller, asked: &Register) -> Ruled<Entry> {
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

    pub(super) fn child(&mut self, parent: Entry, role: String) -> Ruled<Entry> {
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
