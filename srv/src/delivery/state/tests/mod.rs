//! Drives the machine as its actor does, with a clock and a disk of the test's own.

mod interleavings;
mod scenarios;

use troupe_proto::memory::{Part, Reason, Route};

use super::*;
use crate::memory;

const A: BlockId = BlockId(1);
const B: BlockId = BlockId(2);

#[derive(Default)]
struct Rig {
    state: DeliveryState,
    now: Timestamp,
    /// What composing gives.
    memory: String,
    keys: u64,
    /// The newest of each block.
    revisions: BTreeMap<BlockId, u64>,
    /// Whether the server is killed after every step.
    fragile: bool,
    ledgers: BTreeMap<BlockId, String>,
    boundaries: Option<String>,
    notices: Vec<(BlockId, Notice)>,
}

impl Rig {
    /// With enough memory for this many parts.
    fn new(parts: usize) -> Rig {
        Rig { now: Timestamp(1 << 40), memory: "m".repeat(parts * 8000), ..Rig::default() }
    }

    fn pass(&mut self, seconds: i64) {
        self.now.0 = self.now.0.saturating_add_signed(seconds * 1000);
    }

    /// Runs one step and stores what it changed.
    fn step<T>(&mut self, step: impl FnOnce(&mut DeliveryState, Timestamp) -> T) -> T {
        let answer = step(&mut self.state, self.now);
        let changes = self.state.take_changes();
        for (block, ledger) in changes.ledgers {
            self.ledgers.insert(block, serde_json::to_string(&ledger).unwrap());
        }
        self.boundaries = changes
            .boundaries
            .map(|all| serde_json::to_string(&all).unwrap())
            .or(self.boundaries.take());
        self.notices.extend(changes.notice);
        if self.fragile {
            self.restart();
        }
        answer
    }

    fn on<T>(&mut self, block: BlockId, step: impl FnOnce(&mut Ledger, Timestamp) -> T) -> T {
        self.step(|state, now| {
            state.ledger(block).prune(now);
            step(state.ledger(block), now)
        })
    }

    fn restart(&mut self) {
        let ledgers =
            self.ledgers.iter().map(|(block, json)| (*block, serde_json::from_str(json).unwrap()));
        let boundaries = self.boundaries.as_ref().map(|json| serde_json::from_str(json).unwrap());
        self.state = DeliveryState::restore(ledgers.collect(), boundaries.unwrap_or_default());
    }

    fn begin(&mut self, block: BlockId, reason: Option<Reason>, session: &str) -> Conversation {
        self.now.0 += 1;
        let (noticed, session) = (self.now, Some(session.into()));
        let conversation =
            Conversation { reason, replaces_lost: false, noticed, dated: true, session };
        self.on(block, |ledger, _| ledger.note_conversation(conversation.clone()));
        conversation
    }

    fn boundary(&mut self, block: BlockId, id: &str) {
        self.step(|state, now| {
            state.record_boundary(block, id, &[Suspect { block, was_working: true }], now)
        });
    }

    fn claim_boundary(&mut self, block: BlockId, id: &str) -> Claim {
        self.step(|state, now| state.claim_boundary(block, id, now))
    }

    fn claim(&mut self, block: BlockId, conversation: &Conversation) -> Claim {
        self.on(block, |ledger, now| ledger.claim_event(conversation, now))
    }

    fn ask(&mut self, part: usize) -> Ask {
        self.keys += 1;
        Ask { part, key: Some(self.keys) }
    }

    fn compose(&mut self, block: BlockId, order: Order, route: Route) -> Contents {
        let Order { reason, revision, with_summary } = order;
        self.revisions.insert(block, revision);
        let parts = if route == Route::Typed {
            vec![self.memory.clone()]
        } else {
            memory::split(&self.memory, revision)
        };
        let notice = Notice {
            reason,
            route,
            revision,
            parts: parts.len(),
            items: Vec::new(),
            summary: with_summary,
        };
        Contents { parts, notice }
    }

    fn hook_as(&mut self, block: BlockId, reason: Reason, ask: Ask) -> Option<Part> {
        loop {
            match self.on(block, |ledger, now| ledger.hook_part(reason, ask, now)) {
                Fetch::Part(part) => return Some(part),
                Fetch::Empty => return None,
                Fetch::Compose(order) => {
                    let contents = self.compose(block, order, Route::Hook);
                    self.on(block, |ledger, now| ledger.hook_composed(contents, now));
                }
            }
        }
    }

    fn hook(&mut self, block: BlockId, reason: Reason, part: usize) -> Option<Part> {
        let ask = self.ask(part);
        self.hook_as(block, reason, ask)
    }

    fn fallback(&mut self, block: BlockId, route: Route, part: usize) -> Option<Part> {
        let ask = self.ask(part);
        loop {
            match self.on(block, |ledger, now| ledger.fallback_part(route, ask, now)) {
                Fetch::Part(part) => return Some(part),
                Fetch::Empty => return None,
                Fetch::Compose(order) => {
                    let contents = self.compose(block, order, route);
                    self.on(block, |ledger, now| ledger.fallback_composed(contents, now));
                }
            }
        }
    }

    fn acknowledge(&mut self, block: BlockId, revision: u64, part: usize) {
        self.on(block, |ledger, _| ledger.acknowledge(revision, part));
    }

    /// Runs all eight commands of one hook, and returns the texts that they passed on.
    fn commands(
        &mut self,
        block: BlockId,
        mut fetch: impl FnMut(&mut Rig, usize) -> Option<Part>,
    ) -> Vec<String> {
        let command = |number| {
            let part = fetch(self, number)?;
            self.acknowledge(block, part.revision, number);
            Some(part.text)
        };
        (1..=memory::PARTS).filter_map(command).collect()
    }

    fn session_start(&mut self, block: BlockId, reason: Reason) -> Vec<String> {
        self.commands(block, |rig, part| rig.hook(block, reason, part))
    }

    fn repair(&mut self, block: BlockId) -> Vec<String> {
        self.commands(block, |rig, part| rig.fallback(block, Route::Repair, part))
    }

    fn routes(&self) -> Vec<Route> {
        self.notices.iter().map(|(_, notice)| notice.route).collect()
    }
}
