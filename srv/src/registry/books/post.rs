//! Sending mail: to whom it goes, what is refused, and what becomes of it when it expires.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;
use troupe_proto::mail::{MAX_TEXT, MailId, MailState, Message, Priority, Privacy, SendMail, Sent};
use troupe_proto::presence::{AgentId, Party};
use troupe_proto::text::clip;
use troupe_proto::{BlockId, fail};

use super::{Books, Mailbox, Me, Ruled, Seat, category, check_label, ms};
use crate::store::Json;

pub const MAX_UNREAD: u64 = 1000;
/// From one sender to one audience. Reading does not end a broadcast, so nothing else bounds them.
const MAX_BROADCASTS: i64 = 10_000;
/// Mail that was read goes early once this many messages are newer, unless it has a key.
const READ_KEPT: i64 = 20_000;
const LIFETIME: Duration = Duration::from_secs(12 * 3600);
const MAX_LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);

struct Recipient {
    /// Absent for a broadcast.
    party: Option<Party>,
    audience: Mailbox,
    /// Absent for the user, who is in every project.
    project: Option<PathBuf>,
    seat: Option<Seat>,
}

impl From<Seat> for Recipient {
    fn from(seat: Seat) -> Recipient {
        let (party, project) = (Party::Block(seat.id), Some(seat.project.clone()));
        Recipient { party: Some(party), audience: Mailbox::of(party), project, seat: Some(seat) }
    }
}

/// What is stored beside a message.
struct Envelope<'a> {
    audience: &'a Mailbox,
    sender: &'a Mailbox,
    wakes: bool,
    key: Option<String>,
    spelt: &'a str,
}

impl Books<'_> {
    pub fn send(&mut self, me: &Me, mail: SendMail) -> Ruled<Sent> {
        let id = self.once(me, |books| Ok(vec![books.post(me, mail)?]))?.pop().unwrap_or_default();
        let state = self.row("SELECT state FROM mail WHERE id = ?", [id], |row| row.get(0))?;
        let state = state.and_then(|state: String| state.parse().ok());
        Ok(Sent { id: MailId(id as u64), state: state.unwrap_or(MailState::Queued) })
    }

    fn post(&mut self, me: &Me, mail: SendMail) -> Ruled<i64> {
        let SendMail { to, text, priority, privacy, .. } = mail;
        if text.len() > MAX_TEXT {
            fail!(
                TooLarge,
                "a message is at most {} KB; put it in a file and send the path",
                MAX_TEXT >> 10
            );
        }
        if text.trim().is_empty() {
            fail!(InvalidParams, "the message is empty; give it some text");
        }
        let lifetime = mail.lifetime.map_or(LIFETIME, |lifetime| lifetime.0);
        if lifetime.is_zero() || lifetime > MAX_LIFETIME {
            fail!(InvalidParams, "a lifetime is above zero and at most 30 days");
        }
        let category = category(mail.category)?;
        mail.key.iter().try_for_each(|key| check_label("a key", key))?;
        let key = mail.key.map(|key| json!([me.mailbox, me.project, key]).to_string());

        // A repeat succeeds even if the recipient has gone or its mailbox has filled since.
        let recipient = self.recipient(me, &to, privacy);
        let sql = "SELECT id, audience, spelt, message FROM mail WHERE key = ?";
        let earlier = |row: &rusqlite::Row| row.try_into();
        if let Some(earlier) = self.row(sql, [&key], earlier)? {
            let (id, audience, spelt, Json(first)): (i64, Mailbox, String, Json<Message>) = earlier;
            let same_recipient = spelt == to || recipient.is_ok_and(|to| to.audience == audience);
            let content = (first.text, first.category, first.priority, first.privacy);
            if !same_recipient || content != (text, category, priority, privacy) {
                fail!(Conflict, "that key was used for m{id}, a different message; use a new key");
            }
            return Ok(id);
        }

        let recipient = recipient?;
        self.admit("the message", &[&text, &category])?;
        if let Some(party) = recipient.party
            && self.unread_direct(&recipient.audience)?.all >= MAX_UNREAD
        {
            fail!(
                Refused,
                "the mailbox of {party} is full, with {MAX_UNREAD} unread; send again once it has read some"
            );
        }
        let sent =
            "SELECT count(*) FROM mail WHERE audience = ? AND state != 'read' AND sender = ?";
        if recipient.party.is_none()
            && self.number(sent, (&recipient.audience, &me.mailbox))? >= MAX_BROADCASTS
        {
            fail!(
                Refused,
                "{MAX_BROADCASTS} broadcasts of yours have yet to expire; wait, and give them a shorter lifetime"
            );
        }
        let wakes = priority >= Priority::Normal
            && recipient.seat.as_ref().is_some_and(|seat| may_wake(me, seat));
        if let Some(seat) = &recipient.seat {
            // It may have no presence yet, and its marks are how its removal is noticed.
            self.join(&recipient.audience, &seat.project)?;
        }
        let presence = me.entry.as_ref().map(|entry| &entry.presence);
        let from_name = presence.and_then(|presence| {
            let role = presence.declared.then_some(&presence.role);
            let name = presence.name.as_ref().filter(|_| presence.parent.is_none());
            name.or(presence.identity.as_ref().filter(|_| presence.block.is_none()))
                .or(role)
                .cloned()
        });
        let theirs = recipient.project.filter(|_| me.party == Party::User);
        let message = Message {
            from: me.party,
            from_name,
            to: recipient.party,
            project: theirs.unwrap_or_else(|| me.project.clone()),
            category,
            priority,
            privacy,
            expires: self.now + lifetime,
            ..self.notice(text)
        };
        let audience = &recipient.audience;
        self.store(Envelope { audience, sender: &me.mailbox, wakes, key, spelt: &to }, message)
    }

    /// A message of our own, for the caller to address.
    fn notice(&self, text: String) -> Message {
        Message {
            id: MailId(0),
            from: Party::Troupe,
            from_name: None,
            to: None,
            project: PathBuf::new(),
            category: "notice".into(),
            priority: Priority::Low,
            privacy: Privacy::Private,
            text,
            withheld: None,
            at: self.now,
            expires: self.now + LIFETIME,
            state: MailState::Queued,
        }
    }

    fn store(&mut self, envelope: Envelope, message: Message) -> Ruled<i64> {
        let Envelope { audience, sender, wakes, key, spelt } = envelope;
        let (at, expires) = (ms(message.at), ms(message.expires));
        let id = 1 + self.number("SELECT seq FROM sqlite_sequence WHERE name = 'mail'", [])?;
        let message = Message { id: MailId(id as u64), ..message };
        self.run(
            "INSERT INTO mail VALUES (?, ?, ?, 'queued', ?, ?, ?, ?, ?, ?)",
            (id, audience, sender, wakes, at, expires, key, spelt, Json(&message)),
        )?;
        if id % 256 == 0 {
            let sql = "DELETE FROM mail WHERE id <= ? AND state = 'read' AND key IS NULL";
            self.run(sql, [id - READ_KEPT])?;
        }
        self.effects.arrived.insert(audience.clone());
        self.effects.changed.extend(message.to.map(|_| audience.clone()));
        if message.to == Some(Party::User) {
            self.effects.for_user = Some(message);
        }
        Ok(id)
    }

    fn recipient(&mut self, me: &Me, to: &str, privacy: Privacy) -> Ruled<Recipient> {
        let unseated = |party, audience| Recipient { party, audience, project: None, seat: None };
        let mut found = match (to, privacy) {
            ("user", _) => return Ok(unseated(Some(Party::User), Mailbox::of(Party::User))),
            ("all", Privacy::Team) => return Ok(unseated(None, Mailbox::of_project(&me.project))),
            ("all", Privacy::Public) => return Ok(unseated(None, Mailbox::of_everyone())),
            ("all", Privacy::Private) => {
                fail!(
                    InvalidParams,
                    "private mail has one recipient; name it, or make the mail `team`"
                )
            }
            _ => self.candidates(me, to)?,
        };
        let to = clip(to, 100);
        let is_near = |other: &Recipient| other.project.as_ref() == Some(&me.project);
        if found.iter().any(is_near) {
            found.retain(is_near);
        } else if !found.is_empty() && me.party != Party::User && privacy != Privacy::Public {
            fail!(Refused, "{to:?} is in another project; only public mail goes there");
        }
        if found.len() > 1 {
            let ids: Vec<_> = found.iter().filter_map(|one| Some(one.party?.to_string())).collect();
            fail!(Conflict, "{to:?} is ambiguous; name one of {}", ids.join(", "));
        }
        match found.pop() {
            Some(recipient) => Ok(recipient),
            None => {
                fail!(NotFound, "no recipient {to:?}, or it has finished; `troupe who` lists them")
            }
        }
    }

    /// All that `to` could mean, each once.
    fn candidates(&mut self, me: &Me, to: &str) -> Ruled<Vec<Recipient>> {
        let mut found: Vec<Recipient> = self.world.block(to).into_iter().map(Into::into).collect();
        if to.parse::<BlockId>().is_ok() {
            return Ok(found);
        }
        let named = Mailbox::of_identity(to, &me.project);
        let id = to.parse::<AgentId>().ok().map(|id| id.0 as i64);
        let matches = match id {
            Some(id) => self.entries("id = ?", [id])?,
            None => self.entries("entry ->> '$.presence.role' = ?", [to])?,
        };
        for entry in matches {
            self.bury_if_dead(entry.clone())?;
            let Some(entry) = self.entry(entry.presence.id)? else { continue };
            let is_durable = entry.presence.identity.is_some() && id.is_some();
            if (entry.is_gone() && !is_durable)
                || found.iter().any(|one| one.audience == entry.mailbox)
            {
                continue;
            }
            found.extend(match entry.presence.party() {
                Party::Block(block) => self.seat(block).map(Into::into),
                party => Some(Recipient {
                    party: Some(party),
                    audience: entry.mailbox,
                    project: Some(entry.presence.project),
                    seat: None,
                }),
            });
        }
        // An identity outlasts the entries that had it.
        let last = "SELECT agent FROM identities WHERE mailbox = ?";
        let last = self.row(last, [&named], |row| row.get::<_, i64>(0))?;
        if let Some(id) = last.filter(|_| found.iter().all(|one| one.audience != named)) {
            let (party, project) =
                (Some(Party::Agent(AgentId(id as u64))), Some(me.project.clone()));
            found.push(Recipient { party, audience: named, project, seat: None });
        }
        Ok(found)
    }

    /// Drops what has expired, and tells the senders of what nobody read.
    pub(super) fn expire_mail(&mut self) -> Ruled<()> {
        let sql = "SELECT sender, audience, message FROM mail WHERE expires <= ? AND state != 'read' ORDER BY expires";
        let mut unread = BTreeMap::<_, (Message, Vec<String>)>::new();
        let read = |row: &rusqlite::Row| row.try_into();
        for row in self.rows(sql, [ms(self.now)], read)? {
            let (sender, audience, Json(message)): (Mailbox, Mailbox, Json<Message>) = row;
            if message.to.is_some() {
                self.effects.changed.insert(audience.clone());
                let id = message.id.to_string();
                unread.entry((sender, audience)).or_insert((message, Vec::new())).1.push(id);
            }
        }
        self.run("DELETE FROM mail WHERE expires <= ?", [ms(self.now)])?;
        let ours = Mailbox::of(Party::Troupe);
        for ((sender, _), (Message { from, to, project, .. }, ids)) in unread {
            let is_removed = sender.block().is_some_and(|block| self.seat(block).is_none());
            if let Some(to) = to.filter(|_| sender != ours && !is_removed) {
                let text = format!("Your mail to {to} expired unread: {}.", ids.join(", "));
                let notice = Message { to: Some(from), project, ..self.notice(text) };
                let envelope = Envelope {
                    audience: &sender,
                    sender: &ours,
                    wakes: false,
                    key: None,
                    spelt: "",
                };
                self.store(envelope, notice)?;
            }
        }
        Ok(())
    }
}

fn may_wake(me: &Me, recipient: &Seat) -> bool {
    let them = Party::Block(recipient.id);
    let is_helper = me.entry.as_ref().is_some_and(|entry| entry.presence.lead == Some(them));
    let is_lead = recipient.lead == Some(me.principal);
    me.party == Party::User || (me.party != them && (recipient.wake || is_lead || is_helper))
}
