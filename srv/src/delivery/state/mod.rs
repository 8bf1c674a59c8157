//! DeliveryState: who delivers each event. A pure machine that is given the time, and whose changes
//! must be stored before anyone acts on its answers.
//!
//! This file has what blocks share, the boundaries. The rest is in each block's [`Ledger`].

mod ledger;
mod parcel;

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};
use troupe_proto::BlockId;
use troupe_proto::memory::Notice;
use troupe_proto::units::Timestamp;

pub use self::ledger::{Cause, Claim, Conversation, Event, Fetch, Ledger, Order};
pub use self::parcel::{Ask, Contents, PATIENCE};

const BOUNDARIES_KEPT: usize = 256;

/// A compaction, as a transcript shows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Boundary {
    id: String,
    /// Several, if nothing told them apart.
    owners: Vec<BlockId>,
    at: Timestamp,
}

/// A live block on the transcript that shows a boundary.
#[derive(Clone, Copy, Debug)]
pub struct Suspect {
    pub block: BlockId,
    pub was_working: bool,
}

#[derive(Default)]
pub struct DeliveryState {
    ledgers: BTreeMap<BlockId, Ledger>,
    boundaries: VecDeque<Boundary>,
    /// The ledgers that were handed out since the last changes were taken, as they were then.
    touched: BTreeMap<BlockId, Ledger>,
    has_new_boundary: bool,
}

/// What to store, all or nothing.
#[derive(Default)]
pub struct Changes {
    pub ledgers: Vec<(BlockId, Ledger)>,
    pub boundaries: Option<VecDeque<Boundary>>,
    /// A step completes one delivery at most.
    pub notice: Option<(BlockId, Notice)>,
}

impl DeliveryState {
    pub fn restore(
        ledgers: BTreeMap<BlockId, Ledger>,
        boundaries: VecDeque<Boundary>,
    ) -> DeliveryState {
        DeliveryState { ledgers, boundaries, ..DeliveryState::default() }
    }

    pub fn due(&self, block: BlockId) -> Option<&Event> {
        self.ledgers.get(&block)?.due()
    }

    pub fn ledger(&mut self, block: BlockId) -> &mut Ledger {
        let ledger = self.ledgers.entry(block).or_default();
        self.touched.entry(block).or_insert_with(|| ledger.clone());
        ledger
    }

    pub fn forget(&mut self, block: BlockId) {
        self.ledgers.remove(&block);
        self.touched.remove(&block);
    }

    /// Takes a boundary that `reader` has seen, and makes it an event of whoever compacted. The
    /// first attribution stands.
    pub fn record_boundary(
        &mut self,
        reader: BlockId,
        id: &str,
        suspects: &[Suspect],
        now: Timestamp,
    ) {
        let seen = self.ledger(reader).seen_boundary.replace(id.into());
        if seen.as_deref() == Some(id) || self.boundaries.iter().any(|known| known.id == id) {
            return;
        }
        // A compaction that a hook announced may have been cancelled, so that alone proves little.
        let evidence = |suspect: &Suspect| match self.ledgers.get(&suspect.block) {
            Some(ledger) if ledger.has_compacted() => 3,
            ledger => {
                u8::from(ledger.is_some_and(|ledger| ledger.compacting))
                    + u8::from(suspect.was_working)
            }
        };
        let best = suspects.iter().map(evidence).max();
        let owners: Vec<_> = suspects
            .iter()
            .filter(|suspect| Some(evidence(suspect)) == best)
            .map(|suspect| suspect.block)
            .collect();
        owners.iter().for_each(|&owner| self.ledger(owner).note_boundary(id));
        if self.boundaries.len() == BOUNDARIES_KEPT {
            self.boundaries.pop_front();
        }
        self.boundaries.push_back(Boundary { id: id.into(), owners, at: now });
        self.has_new_boundary = true;
    }

    /// Claims a compaction. One that a later reset has replaced needs nothing.
    pub fn claim_boundary(&mut self, block: BlockId, id: &str, now: Timestamp) -> Claim {
        // A block's own event outlasts the list, for an agent that is left alone for long.
        if self
            .due(block)
            .is_some_and(|event| matches!(&event.cause, Cause::Boundary(due) if due == id))
        {
            return self.ledger(block).claim_fallback(now);
        }
        let is_own =
            self.boundaries.iter().any(|known| known.id == id && known.owners.contains(&block));
        if is_own { Claim::Skip } else { Claim::Foreign }
    }

    pub fn take_changes(&mut self) -> Changes {
        let boundaries =
            std::mem::take(&mut self.has_new_boundary).then(|| self.boundaries.clone());
        let mut changes = Changes { boundaries, ..Changes::default() };
        for (block, before) in std::mem::take(&mut self.touched) {
            let Some(ledger) = self.ledgers.get_mut(&block) else { continue };
            changes.notice = ledger.notice.take().map(|notice| (block, notice)).or(changes.notice);
            changes.ledgers.extend((*ledger != before).then(|| (block, ledger.clone())));
        }
        changes
    }
}

#[cfg(test)]
mod tests;
