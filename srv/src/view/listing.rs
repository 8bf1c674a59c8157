//! The blocks' details and the layout as one client has them, and when it may be sent more.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;
use troupe_proto::BlockId;
use troupe_proto::block::Status;
use troupe_proto::view::{Json, ToClient};

use crate::layout::Model;
use crate::server::Server;

/// The time between updates of details, which a spinner in a title changes without end.
const DETAILS_REST: Duration = Duration::from_millis(50);
/// Each update costs both ends more with more blocks, so it is followed by a millisecond's rest for
/// every this many.
const BLOCKS_PER_MS: usize = 16;

pub struct Listing {
    server: Arc<Server>,
    revisions: watch::Receiver<u64>,
    /// The revision and the blocks that the client has.
    revision: u64,
    known: HashMap<BlockId, Status>,
    details_rested: Instant,
    models: watch::Receiver<Arc<Model>>,
    /// The model whose layout the client has.
    model: Option<Arc<Model>>,
    layout_rested: Instant,
}

impl Listing {
    pub fn new(server: Arc<Server>) -> Listing {
        Listing {
            revisions: server.blocks.revisions(),
            revision: 0,
            known: HashMap::new(),
            details_rested: Instant::now(),
            models: server.layout.subscribe(),
            model: None,
            layout_rested: Instant::now(),
            server,
        }
    }

    fn details_are_stale(&self) -> bool {
        *self.revisions.borrow() != self.revision
    }

    fn layout_is_stale(&self) -> bool {
        self.model.as_ref().is_none_or(|had| !Arc::ptr_eq(had, &self.models.borrow()))
    }

    /// When it will next have something to send, if nothing else happens.
    pub fn due(&self) -> Option<Instant> {
        let details = self.details_are_stale().then_some(self.details_rested);
        details.into_iter().chain(self.layout_is_stale().then_some(self.layout_rested)).min()
    }

    /// Resolves on a change to what is not waiting to be sent already.
    pub async fn changed(&mut self) {
        let (details, layout) = (self.details_are_stale(), self.layout_is_stale());
        tokio::select! {
            Ok(()) = self.revisions.changed(), if !details => {}
            Ok(()) = self.models.changed(), if !layout => {}
            else => std::future::pending().await,
        }
    }

    /// What the client lacks and may be sent now. If the user is `waiting`, that is all of it.
    pub fn update(&mut self, now: Instant, waiting: bool) -> [Option<ToClient>; 2] {
        let layout = if waiting || now >= self.layout_rested { self.layout(now) } else { None };
        // A layout never goes ahead of its blocks.
        let due = waiting || layout.is_some() || now >= self.details_rested;
        [if due { self.details(now) } else { None }, layout]
    }

    fn least_rest(&self) -> Duration {
        Duration::from_millis((self.known.len() / BLOCKS_PER_MS) as u64)
    }

    fn details(&mut self, now: Instant) -> Option<ToClient> {
        if !self.details_are_stale() {
            return None;
        }
        let (revision, all) = (*self.revisions.borrow_and_update(), self.server.blocks.all());
        let had = std::mem::replace(&mut self.revision, revision);
        let revised = all.iter().filter(|block| block.revised() > had);
        let changed: Vec<_> = revised.map(|block| block.info()).collect();
        let gone =
            self.known.extract_if(|id, _| all.binary_search_by_key(id, |block| block.id).is_err());
        let removed = gone.map(|(id, _)| id).collect();
        // A block that is starting changes several times in a row, and none of that should lag.
        let moved = changed
            .iter()
            .filter(|info| self.known.insert(info.id, info.status) != Some(info.status));
        let rest = if moved.count() == 0 { DETAILS_REST } else { Duration::ZERO };
        self.details_rested = now + rest.max(self.least_rest());
        Some(ToClient::Blocks { changed: Json(changed), removed })
    }

    fn layout(&mut self, now: Instant) -> Option<ToClient> {
        let model = self.models.borrow_and_update().clone();
        let had = self.model.replace(model.clone());
        if had.is_some_and(|had| Arc::ptr_eq(&had, &model) || had.layout == model.layout) {
            return None;
        }
        self.layout_rested = now + self.least_rest();
        Some(ToClient::Layout(Json(model.layout.clone())))
    }
}
