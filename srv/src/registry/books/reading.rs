//! Reading mail. Direct mail has a state of its own; of broadcasts each reader keeps a mark.

use std::path::Path;
use std::time::Duration;

use rusqlite::{Params, Row};
use troupe_proto::fail;
use troupe_proto::mail::{BUDGET, ListMail, MailId, MailState, Message, Page, Privacy, ReadMail};
use troupe_proto::presence::Party;

use super::{Books, Mailbox, Me, Ruled, ms, within};
use crate::store::Json;

/// How far back a newcomer sees broadcasts.
const LOOK_BACK: Duration = Duration::from_secs(600);
const MAX_BUDGET: usize = 4 << 20;
const MAX_PAGE: usize = 1000;

/// How far a reader takes mail.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Depth {
    Shown,
    Read,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backlog {
    pub all: u64,
    /// Not even shown to its reader.
    pub queued: u64,
}

pub(super) struct Stored {
    pub message: Message,
    pub audience: Mailbox,
    pub sender: Mailbox,
}

impl Me {
    /// All that its mail can be addressed to: itself first.
    pub fn audiences(&self) -> [Mailbox; 3] {
        [self.mailbox.clone(), Mailbox::of_project(&self.project), Mailbox::of_everyone()]
    }
}

impl Books<'_> {
    /// Sets a reader's marks, if it has none for this project.
    pub(super) fn join(&self, mailbox: &Mailbox, project: &Path) -> Ruled<()> {
        let known = "SELECT 1 FROM marks WHERE mailbox = ? AND audience = ?";
        if self.number(known, (mailbox, Mailbox::of_project(project)))? == 1 {
            return Ok(());
        }
        let since = ms(self.now) - LOOK_BACK.as_millis() as i64;
        for audience in [Mailbox::of_project(project), Mailbox::of_everyone()] {
            let sql = "SELECT id FROM mail WHERE audience = ? AND state != 'read' AND at < ? ORDER BY id DESC";
            let mark = self.number(sql, (&audience, since))?;
            self.run(
                "INSERT OR IGNORE INTO marks VALUES (?1, ?2, ?3, ?3, 0)",
                (mailbox, audience, mark),
            )?;
        }
        Ok(())
    }

    pub fn read(&mut self, me: &Me, asked: &ReadMail) -> Ruled<Page> {
        let ids = self.once(me, |books| {
            let page = match asked.id {
                Some(id) => books.stored("id = ? AND audience = ?", (id.0 as i64, &me.mailbox))?,
                None => {
                    let mut fits = within(asked.budget.unwrap_or(BUDGET).min(MAX_BUDGET));
                    let limit = asked.limit.unwrap_or(MAX_PAGE).clamp(1, MAX_PAGE);
                    books.oldest(me, Depth::Read, limit, |message| fits(message.text.len()))?
                }
            };
            if let (Some(id), []) = (asked.id, &page[..]) {
                fail!(NotFound, "{id} is not in your mailbox; it may have expired");
            }
            books.mark(me, &page, Depth::Read)
        })?;
        let page = self.by_ids(&ids)?;
        let messages = page.into_iter().map(|stored| self.screened(stored.message)).collect();
        Ok(Page { messages, remaining: self.unread(me)? })
    }

    pub fn unread(&self, me: &Me) -> Ruled<u64> {
        let sql = "SELECT count(*) FROM mail WHERE audience = ? AND state != 'read' AND id > ? AND sender != ?";
        let mut count = self.unread_direct(&me.mailbox)?.all;
        for (audience, mark) in self.marks(me, Depth::Read)? {
            count += self.number(sql, (audience, mark, &me.mailbox))? as u64;
        }
        Ok(count)
    }

    pub fn unread_direct(&self, mailbox: &Mailbox) -> rusqlite::Result<Backlog> {
        let sql = "SELECT count(*), count(*) FILTER (WHERE state = 'queued') FROM mail
            WHERE audience = ? AND state != 'read'";
        let (all, queued): (i64, i64) =
            self.row(sql, [mailbox], |row| row.try_into())?.unwrap_or_default();
        Ok(Backlog { all: all as u64, queued: queued as u64 })
    }

    /// Notes every mailbox that has unread mail as changed, for an actor that knows nothing yet.
    pub fn recount(&mut self) -> Ruled<()> {
        let sql = "SELECT DISTINCT audience FROM mail WHERE audience GLOB 'b*' AND state != 'read'";
        let mailboxes: Vec<Mailbox> = self.rows(sql, [], |row| row.get(0))?;
        self.effects.changed.extend(mailboxes);
        Ok(())
    }

    pub fn show(&self, me: &Me, id: MailId) -> Ruled<Message> {
        match self.stored("id = ?", [id.0 as i64])?.pop().filter(|stored| may_see(me, stored, true))
        {
            Some(stored) => Ok(self.screened(stored.message)),
            None => fail!(NotFound, "no message {id} that you may see; it may have expired"),
        }
    }

    pub fn list(&self, me: &Me, asked: &ListMail) -> Ruled<Page> {
        let limit = asked.limit.unwrap_or(50).min(MAX_PAGE);
        let mut page = if asked.inbox {
            let newest = |state, limit: usize| {
                let sql = format!("audience = ? AND state {state} ORDER BY id DESC LIMIT ?");
                self.stored(&sql, (&me.mailbox, limit as i64))
            };
            let mut page = newest("!= 'read'", limit)?;
            page.extend(newest("= 'read'", limit - page.len())?);
            page
        } else {
            let mut newest = self.db.prepare_cached(&select("true ORDER BY id DESC"))?;
            let visible =
                |stored: &Result<_, _>| stored.as_ref().map_or(true, |it| may_see(me, it, false));
            newest.query_map([], stored)?.filter(visible).take(limit).collect::<Result<_, _>>()?
        };
        page.sort_by_key(|stored| stored.message.id);
        let messages = page.into_iter().map(|stored| self.screened(stored.message)).collect();
        let remaining =
            if asked.inbox { self.unread_direct(&me.mailbox)?.all } else { self.unread(me)? };
        Ok(Page { messages, remaining })
    }

    /// The oldest messages that have not got to `depth`, for as long as they fit.
    pub(super) fn oldest(
        &self,
        me: &Me,
        depth: Depth,
        limit: usize,
        mut fits: impl FnMut(&Message) -> bool,
    ) -> Ruled<Vec<Stored>> {
        let direct = "SELECT id FROM mail WHERE audience = ? AND state != 'read' AND (? OR state = 'queued') ORDER BY id LIMIT ?";
        let broadcast = "SELECT id FROM mail WHERE audience = ? AND state != 'read' AND id > ? AND sender != ? ORDER BY id LIMIT ?";
        let (id, most) = (|row: &Row| row.get::<_, i64>(0), limit as i64);
        let mut ids = self.rows(direct, (&me.mailbox, depth == Depth::Read, most), id)?;
        for (audience, mark) in self.marks(me, depth)? {
            ids.extend(self.rows(broadcast, (audience, mark, &me.mailbox, most), id)?);
        }
        ids.sort_unstable();
        let mut page = Vec::new();
        for id in ids.into_iter().take(limit) {
            match self.stored("id = ?", [id])?.pop() {
                Some(stored) if fits(&stored.message) => page.push(stored),
                _ => break,
            }
        }
        Ok(page)
    }

    /// Returns their ids.
    pub(super) fn mark(&mut self, me: &Me, page: &[Stored], depth: Depth) -> Ruled<Vec<i64>> {
        let direct =
            "UPDATE mail SET state = iif(?, 'read', 'delivered') WHERE id = ? AND state != 'read'";
        let broadcast = "UPDATE marks SET read = iif(?1, ?2, read), shown = max(shown, ?2)
            WHERE audience = ?3 AND mailbox = ?4";
        let mark = |Stored { message, audience, .. }: &Stored| {
            let (is_read, id) = (depth == Depth::Read, message.id.0 as i64);
            if message.to.is_some() {
                self.effects.changed.insert(audience.clone());
                self.run(direct, (is_read, id))?;
            } else {
                self.run(broadcast, (is_read, id, audience, &me.mailbox))?;
            }
            Ok(id)
        };
        page.iter().map(mark).collect()
    }

    pub(super) fn by_ids(&self, ids: &[i64]) -> Ruled<Vec<Stored>> {
        self.stored("id IN (SELECT value FROM json_each(?)) ORDER BY id", [Json(ids)])
    }

    fn marks(&self, me: &Me, depth: Depth) -> Ruled<Vec<(Mailbox, i64)>> {
        self.join(&me.mailbox, &me.project)?;
        let [mailbox, project, everyone] = me.audiences();
        let sql = "SELECT audience, iif(?, read, shown) FROM marks WHERE mailbox = ? AND audience IN (?, ?)";
        self.rows(sql, (depth == Depth::Read, mailbox, project, everyone), |row| row.try_into())
    }

    pub(super) fn stored(&self, condition: &str, params: impl Params) -> Ruled<Vec<Stored>> {
        self.rows(&select(condition), params, stored)
    }

    /// The message as the policy of today lets it out.
    pub(super) fn screened(&self, message: Message) -> Message {
        match self.broken_rule(&[&message.text, &message.category]) {
            None => message,
            withheld => {
                Message { text: String::new(), category: String::new(), withheld, ..message }
            }
        }
    }
}

fn select(condition: &str) -> String {
    format!("SELECT state, audience, sender, message FROM mail WHERE {condition}")
}

fn stored(row: &Row) -> rusqlite::Result<Stored> {
    let (state, audience, sender, Json(message)): (String, _, _, _) = row.try_into()?;
    let state = state.parse().unwrap_or(MailState::Queued);
    Ok(Stored { message: Message { state, ..message }, audience, sender })
}

/// The user belongs to every project, but a listing keeps to the one at hand.
fn may_see(me: &Me, stored: &Stored, by_id: bool) -> bool {
    let is_party = stored.sender == me.mailbox || stored.audience == me.mailbox;
    is_party
        || match stored.message.privacy {
            Privacy::Private => false,
            Privacy::Team => {
                stored.message.project == me.project || (by_id && me.party == Party::User)
            }
            Privacy::Public => true,
        }
}
