//! One composed delivery on its way: which parts were handed out, and which have arrived.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use troupe_proto::memory::{Notice, Part};
use troupe_proto::rpc::RequestKey;
use troupe_proto::units::Timestamp;

/// How long a part may go unacknowledged before it counts as lost.
pub const PATIENCE: Duration = Duration::from_secs(4);

/// One hook command's request.
#[derive(Clone, Copy, Debug)]
pub struct Ask {
    /// From 1.
    pub part: usize,
    /// The same if the command asks again after a server's restart.
    pub key: Option<RequestKey>,
}

/// A delivery as composed. It has no parts if there is nothing to send.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contents {
    pub parts: Vec<String>,
    /// What to tell the user once it has arrived.
    pub notice: Notice,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parcel {
    pub at: Timestamp,
    /// Dropped on arrival.
    contents: Option<Arc<Contents>>,
    asked: BTreeMap<usize, (Option<RequestKey>, Timestamp)>,
    acknowledged: BTreeSet<usize>,
}

/// Whether two moments are close. A clock that jumps either way ends a wait, and never extends it.
pub fn within(span: Duration, a: Timestamp, b: Timestamp) -> bool {
    a.since(b).max(b.since(a)) < span
}

impl Parcel {
    pub fn new(contents: Contents, now: Timestamp) -> Parcel {
        let contents = (!contents.parts.is_empty()).then(|| Arc::new(contents));
        Parcel { at: now, contents, asked: BTreeMap::new(), acknowledged: BTreeSet::new() }
    }

    /// `None` once nothing is left to arrive.
    pub fn notice(&self) -> Option<&Notice> {
        Some(&self.contents.as_ref()?.notice)
    }

    /// Whether another command has asked for this part.
    pub fn was_asked(&self, ask: Ask) -> bool {
        self.asked.get(&ask.part).is_some_and(|(key, _)| key.is_none() || *key != ask.key)
    }

    /// Whether this part has yet to go out, or went out and was lost.
    pub fn is_wanting(&self, ask: Ask, now: Timestamp) -> bool {
        let is_under_way = self.was_asked(ask) && within(PATIENCE, self.asked[&ask.part].1, now);
        let exists =
            self.contents.as_ref().is_some_and(|contents| ask.part <= contents.parts.len());
        exists && !is_under_way && !self.acknowledged.contains(&ask.part)
    }

    pub fn hand_out(&mut self, ask: Ask, now: Timestamp) -> Option<Part> {
        self.asked.insert(ask.part, (ask.key, now));
        let contents = self.contents.as_ref()?;
        let text = contents.parts.get(ask.part.checked_sub(1)?)?.clone();
        Some(Part { revision: contents.notice.revision, text })
    }

    /// Returns the notice, once, when the last part has arrived.
    pub fn acknowledge(&mut self, revision: u64, part: usize) -> Option<Notice> {
        let contents =
            self.contents.as_ref().filter(|contents| contents.notice.revision == revision)?;
        self.acknowledged.extend((1..=contents.parts.len()).contains(&part).then_some(part));
        let is_whole = self.acknowledged.len() == contents.parts.len();
        Some(self.contents.take_if(|_| is_whole)?.notice.clone())
    }
}
