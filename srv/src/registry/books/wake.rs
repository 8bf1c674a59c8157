//! Mail for an agent that is not asking: what a hook or a wake-up shows it, and how often it is woken.

use std::fmt::Write;

use troupe_proto::BlockId;
use troupe_proto::mail::{BUDGET, Message};
use troupe_proto::presence::Party;
use troupe_proto::text::unmention;

use super::reading::{Depth, Stored};
use super::{Books, Caller, Mailbox, Me, Ruled, within};
use crate::store::Json;

pub const MAX_WAKE_UPS: i64 = 10;
/// Of one text, before it is quoted. Quoting can triple it, and a hook passes 10,000 bytes.
const MAX_SHOWN: usize = 2500;
const MAX_MESSAGES: usize = 20;
pub const OPENING: &str = "Troupe has mail for you. Lines in square brackets are Troupe's; those after `>` are the sender's.";
pub const CLOSING: &str = "[Answer mail with the troupe `send` tool or `troupe mail send`. `read` gives whole texts and marks them read.]";

/// Whether an idle agent is to be woken.
#[derive(Debug, PartialEq)]
pub enum Due {
    No,
    /// It would be, but agents have woken it too often. Said once.
    NoMore,
    Yes,
}

impl Books<'_> {
    /// What to add to a hook's answer. It counts as delivered.
    pub fn tell(&mut self, block: BlockId) -> Ruled<Option<String>> {
        let me = self.in_block(block)?;
        let ids = self.once(&me, |books| {
            let mut fits = within(BUDGET);
            let page =
                books.oldest(&me, Depth::Shown, MAX_MESSAGES, |it| fits(books.shown(it).len()))?;
            books.mark(&me, &page, Depth::Shown)
        })?;
        Ok(self.letter(&self.by_ids(&ids)?).map(|letter| format!("{letter}\n{CLOSING}")))
    }

    pub fn wake_up(&mut self, block: BlockId) -> Ruled<Due> {
        let mailbox = Mailbox::of(Party::Block(block));
        let count = self.wake_ups(&mailbox)?;
        if !self.waking(&mailbox, count < MAX_WAKE_UPS, 1)?.is_empty() {
            return Ok(Due::Yes);
        }
        if count == MAX_WAKE_UPS && !self.waking(&mailbox, true, 1)?.is_empty() {
            self.count_wake_up(&mailbox)?;
            return Ok(Due::NoMore);
        }
        Ok(Due::No)
    }

    /// The mail for a prompt that is about to be typed, if that is a wake-up. Nothing counts until
    /// [`Books::woken`], since the typing may yet fail.
    pub fn offer(&mut self, block: BlockId, is_wake_up: bool) -> Ruled<Option<String>> {
        let mailbox = Mailbox::of(Party::Block(block));
        if !is_wake_up {
            return self.take_offer(&mailbox).map(|_| None);
        }
        let mut fits = within(BUDGET);
        let page = self.waking(&mailbox, self.wake_ups(&mailbox)? < MAX_WAKE_UPS, MAX_MESSAGES)?;
        let page: Vec<_> =
            page.into_iter().take_while(|it| fits(self.shown(&it.message).len())).collect();
        let ids: Vec<_> = page.iter().map(|it| it.message.id.0).collect();
        self.run("INSERT OR REPLACE INTO offers VALUES (?, ?)", (mailbox, Json(ids)))?;
        Ok(self.letter(&page))
    }

    /// The last prompt that was typed has gone in.
    pub fn woken(&mut self, block: BlockId) -> Ruled<()> {
        let Some(ids) = self.take_offer(&Mailbox::of(Party::Block(block)))? else { return Ok(()) };
        let (me, page) = (self.in_block(block)?, self.by_ids(&ids)?);
        self.mark(&me, &page, Depth::Shown)?;
        match page.iter().any(|it| it.message.from == Party::User) {
            true => self.human_spoke(block),
            false => self.count_wake_up(&me.mailbox),
        }
    }

    pub fn human_spoke(&mut self, block: BlockId) -> Ruled<()> {
        let mailbox = Mailbox::of(Party::Block(block));
        self.run("DELETE FROM wake_ups WHERE mailbox = ?", [mailbox]).map(drop)
    }

    fn take_offer(&self, mailbox: &Mailbox) -> Ruled<Option<Vec<i64>>> {
        let sql = "DELETE FROM offers WHERE mailbox = ? RETURNING ids";
        Ok(self.rows(sql, [mailbox], |row| row.get(0).map(|Json(ids)| ids))?.pop())
    }

    fn waking(&self, mailbox: &Mailbox, by_agents: bool, limit: usize) -> Ruled<Vec<Stored>> {
        // The first test of `state` is what lets SQLite use the index.
        let sql = "audience = ? AND state != 'read' AND state = 'queued' AND wakes
            AND (? OR sender = 'user') ORDER BY id LIMIT ?";
        self.stored(sql, (mailbox, by_agents, limit as i64))
    }

    fn wake_ups(&self, mailbox: &Mailbox) -> Ruled<i64> {
        self.number("SELECT count FROM wake_ups WHERE mailbox = ?", [mailbox])
    }

    fn count_wake_up(&self, mailbox: &Mailbox) -> Ruled<()> {
        let sql = "INSERT INTO wake_ups VALUES (?, 1) ON CONFLICT DO UPDATE SET count = count + 1";
        self.run(sql, [mailbox]).map(drop)
    }

    fn in_block(&mut self, block: BlockId) -> Ruled<Me> {
        self.identify(&Caller { block: Some(block), ..Caller::default() }, None)
    }

    fn shown(&self, message: &Message) -> String {
        let mut message = self.screened(message.clone());
        let left_out = message.text.split_off(message.text.floor_char_boundary(MAX_SHOWN)).len();
        let mut shown = unmention(&message.to_string());
        if left_out > 0 {
            let _ = writeln!(shown, "[and {left_out} more bytes]");
        }
        shown
    }

    fn letter(&self, page: &[Stored]) -> Option<String> {
        let messages: String = page.iter().map(|it| self.shown(&it.message)).collect();
        (!page.is_empty()).then(|| format!("{OPENING}\n{}", messages.trim_end()))
    }
}
