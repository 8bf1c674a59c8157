//! One block's events, and who delivers the newest: its SessionStart hook or the fallback.
//!
//! Only the newest event matters, since a reset wipes out whatever was sent before it. A hook
//! delivery serves one event at most, whatever the clock does: it is bound to that event when it is
//! composed or, if the event is not known yet, when that is noted.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use troupe_proto::memory::{Notice, Part, Reason, Route};
use troupe_proto::rpc::RequestKey;
use troupe_proto::units::Timestamp;

use super::parcel::{Ask, Contents, PATIENCE, Parcel, within};

/// How much older than a fresh conversation its hook delivery may be.
const HEAD_START: Duration = Duration::from_secs(10);
/// The same, when all that is known is when the conversation was noticed.
const LOOK_BACK: Duration = Duration::from_secs(60);
const HOOK_LIFETIME: Duration = Duration::from_secs(300);

/// The answer to the fallback's claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    Deliver,
    Skip,
    Pending,
    Foreign,
}

/// The answer to a request for text.
#[derive(Clone, Debug, PartialEq)]
pub enum Fetch {
    Part(Part),
    Empty,
    /// Compose this, hand it over, and ask again.
    Compose(Order),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Order {
    pub reason: Reason,
    pub revision: u64,
    pub with_summary: bool,
}

/// The conversation that a block's agent is in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    /// `None` for one that was resumed or forked, which is no event.
    pub reason: Option<Reason>,
    /// It stands in for one that could not be resumed.
    pub replaces_lost: bool,
    pub noticed: Timestamp,
    /// Whether it began when it was noticed, and not at some time before.
    pub dated: bool,
    pub session: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Cause {
    Conversation(Conversation),
    Boundary(String),
    Request,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub number: u64,
    pub reason: Reason,
    pub cause: Cause,
    /// The user asked for it now.
    pub urgent: bool,
    /// How often typing it has failed.
    pub failures: u32,
    stage: Stage,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Stage {
    Due,
    /// By the fallback, which composes its text when a carrier is at hand.
    Claimed(Option<Parcel>),
    Delivered {
        by_fallback: bool,
    },
}

/// What the commands of one SessionStart read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Round {
    reason: Reason,
    /// `None` while it is ahead of its event.
    event: Option<u64>,
    parcel: Parcel,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Completed {
    revision: u64,
    composed: Timestamp,
    /// It has served its event, and no later one can count on it.
    spent: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    revision: u64,
    conversation: Option<Conversation>,
    /// The newest boundary that the block has seen, be it its own or not.
    pub(super) seen_boundary: Option<String>,
    /// A hook has told of a compaction whose boundary is yet to come.
    pub compacting: bool,
    last_request: Option<RequestKey>,
    event: Option<Event>,
    round: Option<Round>,
    completed: BTreeMap<Reason, Completed>,
    #[serde(skip)]
    pub(super) notice: Option<Notice>,
}

fn is_fresh(reason: Reason) -> bool {
    matches!(reason, Reason::Startup | Reason::Clear)
}

impl Event {
    fn is_delivered(&self) -> bool {
        matches!(self.stage, Stage::Delivered { .. })
    }

    /// The revision that is being typed, or was when the server died.
    pub fn typing(&self) -> Option<u64> {
        let Stage::Claimed(Some(parcel)) = &self.stage else { return None };
        parcel.notice().filter(|notice| notice.route == Route::Typed).map(|notice| notice.revision)
    }
}

impl Ledger {
    /// The newest event, unless it is delivered.
    pub fn due(&self) -> Option<&Event> {
        self.event.as_ref().filter(|event| !event.is_delivered())
    }

    fn open_event(&mut self, reason: Reason, cause: Cause) {
        let number = self.event.as_ref().map_or(0, |event| event.number) + 1;
        let earliest = |composed: Timestamp| match &cause {
            Cause::Conversation(Conversation { noticed, dated, .. }) => {
                noticed.since(composed) <= if *dated { HEAD_START } else { LOOK_BACK }
            }
            // One from before the previous boundary was spent there.
            Cause::Boundary(_) | Cause::Request => true,
        };
        let is_served =
            self.completed.get(&reason).is_some_and(|done| !done.spent && earliest(done.composed));
        // A request resets nothing, so a hook delivery that is ahead of its event stays good.
        if cause != Cause::Request {
            self.round.take_if(|round| {
                round.event.is_some() || round.reason != reason || !earliest(round.parcel.at)
            });
            self.round.iter_mut().for_each(|round| round.event = Some(number));
            self.spend_completed();
            self.compacting = false;
        }
        let stage = if is_served { Stage::Delivered { by_fallback: false } } else { Stage::Due };
        self.event = Some(Event { number, reason, cause, urgent: false, failures: 0, stage });
    }

    fn spend_completed(&mut self) {
        self.completed.values_mut().for_each(|done| done.spent = true);
    }

    /// May be told the same again, at any time.
    pub fn note_conversation(&mut self, mut new: Conversation) {
        let old = self.conversation.take();
        let is_known =
            old.as_ref().is_some_and(|old| (old.noticed, old.reason) == (new.noticed, new.reason));
        match new.reason {
            Some(reason) if !is_known => self.open_event(reason, Cause::Conversation(new.clone())),
            Some(_) => {}
            None => {
                // What was due is still due only if this is the conversation that lacked it.
                let before = old.and_then(|old| old.session);
                new.session = new.session.or(before.clone());
                if new.session != before || (before.is_none() && !is_known) {
                    self.give_up();
                }
            }
        }
        self.conversation = Some(new);
    }

    /// A hook says that a compaction begins. From here on a compaction's hook is that one's.
    pub fn note_compacting(&mut self) {
        (self.compacting, self.round) = (true, None);
        self.spend_completed();
    }

    /// Whether the hook that follows a compaction has run, and its boundary is yet to come.
    pub fn has_compacted(&self) -> bool {
        let is_open = self
            .round
            .as_ref()
            .is_some_and(|round| round.reason == Reason::Compact && round.event.is_none());
        is_open || self.completed.get(&Reason::Compact).is_some_and(|done| !done.spent)
    }

    pub(super) fn note_boundary(&mut self, boundary: &str) {
        self.open_event(Reason::Compact, Cause::Boundary(boundary.into()));
    }

    /// The user asks for a delivery. One that is due anyway will do.
    pub fn note_request(&mut self, key: Option<RequestKey>) {
        if key.is_some() && std::mem::replace(&mut self.last_request, key) == key {
            return;
        }
        if self.due().is_none() {
            self.open_event(Reason::Manual, Cause::Request);
        }
        self.event.iter_mut().for_each(|event| (event.urgent, event.failures) = (true, 0));
    }

    /// Settles the event with nothing sent.
    pub fn give_up(&mut self) {
        let due = self.event.iter_mut().filter(|event| !event.is_delivered());
        due.for_each(|event| event.stage = Stage::Delivered { by_fallback: false });
    }

    /// The known event that a SessionStart is about.
    fn event_of_hook(&self, reason: Reason) -> Option<&Event> {
        self.event.as_ref().filter(|event| match event.stage {
            _ if reason == Reason::Compact && self.compacting => false,
            // A CLI whose hook is late names only the last of several fresh conversations.
            Stage::Due => event.reason == reason || (is_fresh(event.reason) && is_fresh(reason)),
            Stage::Claimed(_) | Stage::Delivered { by_fallback: true } => event.reason == reason,
            Stage::Delivered { by_fallback: false } => false,
        })
    }

    fn is_the_fallbacks(&self, reason: Reason) -> bool {
        self.event_of_hook(reason).is_some_and(|event| event.stage != Stage::Due)
    }

    fn order(&self, reason: Reason) -> Fetch {
        let replaces_lost =
            self.conversation.as_ref().is_some_and(|conversation| conversation.replaces_lost);
        let with_summary =
            reason == Reason::Compact || (reason == Reason::Startup && replaces_lost);
        Fetch::Compose(Order { reason, revision: self.revision + 1, with_summary })
    }

    /// A SessionStart command asks for its part. A part that is asked for twice shows another
    /// SessionStart.
    pub fn hook_part(&mut self, reason: Reason, ask: Ask, now: Timestamp) -> Fetch {
        if self.is_the_fallbacks(reason) {
            return Fetch::Empty;
        }
        match &mut self.round {
            Some(round) if round.reason == reason && !round.parcel.was_asked(ask) => {
                round.parcel.hand_out(ask, now).map_or(Fetch::Empty, Fetch::Part)
            }
            _ => self.order(reason),
        }
    }

    /// Takes what [`Ledger::hook_part`] ordered, unless the fallback has claimed the event meanwhile.
    pub fn hook_composed(&mut self, contents: Contents, now: Timestamp) {
        let Notice { reason, revision, .. } = contents.notice;
        self.revision = self.revision.max(revision);
        if self.is_the_fallbacks(reason) {
            return;
        }
        let (event, parcel) =
            (self.event_of_hook(reason).map(|event| event.number), Parcel::new(contents, now));
        let is_empty = parcel.notice().is_none();
        self.round = Some(Round { reason, event, parcel });
        if is_empty {
            self.note_completed(revision);
        }
    }

    /// The round is complete. If it is ahead of its event, the reset that it follows has also ended
    /// the need for whatever was due.
    fn note_completed(&mut self, revision: u64) {
        let Some(Round { reason, event, parcel }) = &self.round else { return };
        let (served, done) =
            (*event, Completed { revision, composed: parcel.at, spent: event.is_some() });
        if self.completed.get(reason).is_none_or(|newest| newest.revision < revision) {
            self.completed.insert(*reason, done);
        }
        if self.due().is_some_and(|due| served.is_none_or(|served| served == due.number)) {
            self.give_up();
        }
    }

    /// A part has reached the CLI, by any route.
    pub fn acknowledge(&mut self, revision: u64, part: usize) {
        if let Some(notice) =
            self.round.as_mut().and_then(|round| round.parcel.acknowledge(revision, part))
        {
            self.notice = Some(notice);
            self.note_completed(revision);
        } else if let Some(event) = &mut self.event
            && let Stage::Claimed(Some(parcel)) = &mut event.stage
            && let Some(notice) = parcel.acknowledge(revision, part)
        {
            self.notice = Some(notice);
            event.stage = Stage::Delivered { by_fallback: true };
        }
    }

    /// Claims a fresh conversation.
    pub fn claim_event(&mut self, conversation: &Conversation, now: Timestamp) -> Claim {
        match self.due().map(|event| &event.cause) {
            Some(Cause::Conversation(due)) if due.noticed == conversation.noticed => {
                self.claim_fallback(now)
            }
            _ => Claim::Skip,
        }
    }

    /// Claims the newest event. To ask again before it is delivered is to be told `Deliver` again.
    pub fn claim_fallback(&mut self, now: Timestamp) -> Claim {
        let Some(event) = self.event.as_mut().filter(|event| !event.is_delivered()) else {
            return Claim::Skip;
        };
        if event.stage == Stage::Due {
            let is_its = |round: &Round| round.event == Some(event.number);
            if self
                .round
                .as_ref()
                .is_some_and(|round| is_its(round) && within(PATIENCE, round.parcel.at, now))
            {
                return Claim::Pending;
            }
            self.round.take_if(|round| is_its(round));
            event.stage = Stage::Claimed(None);
        }
        Claim::Deliver
    }

    /// A carrier of the fallback asks for a part. A text that is typed is one part, and goes out once.
    pub fn fallback_part(&mut self, route: Route, ask: Ask, now: Timestamp) -> Fetch {
        let Some(Event { reason, stage: Stage::Claimed(parcel), .. }) = &mut self.event else {
            return Fetch::Empty;
        };
        let reason = *reason;
        let Some(parcel) = parcel else { return self.order(reason) };
        let is_wanting = match (parcel.notice().map(|notice| notice.route), route) {
            (Some(Route::Typed), Route::Typed) => !parcel.was_asked(ask),
            (Some(Route::Typed), _) => false,
            (_, Route::Typed) => return self.order(reason),
            _ => parcel.is_wanting(ask, now),
        };
        is_wanting.then(|| parcel.hand_out(ask, now)).flatten().map_or(Fetch::Empty, Fetch::Part)
    }

    /// Takes what [`Ledger::fallback_part`] ordered.
    pub fn fallback_composed(&mut self, contents: Contents, now: Timestamp) {
        self.revision = self.revision.max(contents.notice.revision);
        if let Some(Event { stage: stage @ Stage::Claimed(_), .. }) = &mut self.event {
            let parcel = Parcel::new(contents, now);
            *stage = match parcel.notice() {
                Some(_) => Stage::Claimed(Some(parcel)),
                None => Stage::Delivered { by_fallback: false },
            };
        }
    }

    /// A typed text did not arrive. The claim stands, and the next try gets a fresh text.
    pub fn typing_failed(&mut self, revision: u64) {
        if let Some(event) = self.event.as_mut().filter(|event| event.typing() == Some(revision)) {
            (event.stage, event.failures) = (Stage::Claimed(None), event.failures + 1);
        }
    }

    /// A text was handed out, and none of it typed. The claim stands, and no try is used up.
    pub fn typing_put_off(&mut self) {
        if let Some(event) = self.event.as_mut().filter(|event| event.typing().is_some()) {
            event.stage = Stage::Claimed(None);
        }
    }

    pub fn prune(&mut self, now: Timestamp) {
        self.round.take_if(|round| !within(HOOK_LIFETIME, round.parcel.at, now));
    }
}
