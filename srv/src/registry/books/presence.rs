//! What agents and blocks tell of their presence, and the roster that it makes.

use troupe_proto::presence::{Acting, Activity, Answer, Party, Presence, Register, Roster};
use troupe_proto::text::{clip, one_line};
use troupe_proto::{BlockId, fail};

use super::entries::Entry;
use super::{Books, Caller, Mailbox, Me, Ruled, check_label, ms};

const MAX_MESSAGE: usize = 500;

impl Books<'_> {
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
}
