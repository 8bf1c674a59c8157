//! The size of each worktree's diff. It is measured again only after its blocks were active, so a
//! client at rest runs no git.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use troupe_proto::client::new_key;
use troupe_proto::layout::{Layout, WorkspaceId};
use troupe_proto::rpc::RequestKey;
use troupe_proto::view::ToServer;
use troupe_proto::worktree::{Changes, Measure};

use super::link::Link;
use super::rpc;

const LEAST_PAUSE: Duration = Duration::from_secs(3);
/// A repository that is slow to measure rests this many times as long as it took.
const REST: u32 = 20;

#[derive(Default)]
pub struct Sizes(HashMap<WorkspaceId, Size>);

struct Size {
    changes: Option<Changes>,
    stale: bool,
    not_before: Instant,
    asked: Option<(RequestKey, Instant)>,
}

impl Sizes {
    pub fn of(&self, space: WorkspaceId) -> Option<Changes> {
        self.0.get(&space)?.changes
    }

    pub fn follow(&mut self, layout: &Layout) {
        let mut old = std::mem::take(&mut self.0);
        let new = || Size { changes: None, stale: true, not_before: Instant::now(), asked: None };
        let worktrees = layout.workspaces.iter().filter(|space| space.worktree_of.is_some());
        self.0.extend(worktrees.map(|space| (space.id, old.remove(&space.id).unwrap_or_else(new))));
    }

    pub fn touch(&mut self, layout: &Layout, block: troupe_proto::BlockId) {
        if !self.0.is_empty()
            && let Some(size) = layout.find(block).and_then(|(space, _)| self.0.get_mut(&space.id))
        {
            size.stale = true;
        }
    }

    /// The answers that were due went with the link.
    pub fn start_over(&mut self) {
        self.0.values_mut().for_each(|size| (size.stale, size.asked) = (true, None));
    }

    pub fn deadline(&self) -> Option<Instant> {
        // One at a time.
        let idle = self.0.values().all(|size| size.asked.is_none());
        self.0.values().filter(|size| idle && size.stale).map(|size| size.not_before).min()
    }

    pub fn ask(&mut self, layout: &Layout, link: &mut Link, now: Instant) {
        let Some(due) = self.deadline().filter(|due| *due <= now) else { return };
        let Some((id, size)) =
            self.0.iter_mut().find(|(_, size)| size.stale && size.not_before == due)
        else {
            return;
        };
        let folder = layout
            .workspaces
            .iter()
            .find(|space| space.id == *id)
            .map(|space| space.folder.clone());
        let key = new_key();
        size.stale = false;
        if let Ok(text) = rpc::request(&Measure { folder }, key) {
            link.send(ToServer::Request(text));
            size.asked = Some((key, now));
        }
    }

    /// False if the reply is somebody else's.
    pub fn answered(&mut self, text: &str) -> bool {
        let Ok((Some(key), reply)) = rpc::response(text) else { return false };
        self.0.values_mut().any(|size| {
            let Some((_, asked)) = size.asked.take_if(|(own, _)| *own == key) else { return false };
            size.changes =
                reply.as_ref().ok().and_then(|json| serde_json::from_str(json.get()).ok());
            size.not_before = Instant::now() + LEAST_PAUSE.max(asked.elapsed() * REST);
            true
        })
    }
}
