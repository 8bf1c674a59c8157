//! This client's own place in the layout: its focus, its zoom and where it has been.

use std::collections::{HashMap, HashSet};

use troupe_proto::BlockId;
use troupe_proto::layout::{Layout, Node, Tab, TabId, Workspace, WorkspaceId};

#[derive(Default)]
pub struct Nav {
    /// The blocks that it has focused, the present one last.
    trail: Vec<BlockId>,
    place: Option<(WorkspaceId, TabId)>,
    zoomed: HashMap<TabId, bool>,
}

impl Nav {
    pub fn starting_at(block: Option<BlockId>) -> Nav {
        Nav { trail: block.into_iter().collect(), ..Nav::default() }
    }

    pub fn focus(&self) -> Option<BlockId> {
        self.trail.last().copied()
    }

    /// Latest first, starting with the focus.
    pub fn recent(&self) -> impl Iterator<Item = BlockId> {
        self.trail.iter().rev().copied()
    }

    pub fn go(&mut self, layout: &Layout, block: BlockId) {
        let Some((space, tab)) = layout.find(block) else { return };
        self.trail.retain(|known| *known != block);
        self.trail.push(block);
        self.place = Some((space.id, tab.id));
        // From now on another client's zoom is not ours.
        *self.zoomed.entry(tab.id).or_insert(tab.zoomed) &= matches!(tab.root, Node::Split(_));
    }

    pub fn is_zoomed(&self, tab: &Tab) -> bool {
        matches!(tab.root, Node::Split(_)) && *self.zoomed.get(&tab.id).unwrap_or(&tab.zoomed)
    }

    /// Of the tab that has the focus.
    pub fn zoom(&mut self, zoomed: bool) {
        self.zoomed.extend(self.place.map(|(_, tab)| (tab, zoomed)));
    }

    /// The block to focus on entering a tab.
    pub fn in_tab(&self, tab: &Tab) -> BlockId {
        self.recent().find(|block| tab.root.contains(*block)).unwrap_or(tab.focus)
    }

    pub fn in_workspace(&self, space: &Workspace) -> Option<BlockId> {
        let blocks = space.blocks();
        self.recent().find(|block| blocks.contains(block)).or(Some(space.tabs.first()?.focus))
    }

    /// Follows a change of layout. If the focused block is gone, the focus stays as near as it can.
    pub fn reconcile(&mut self, layout: &Layout) {
        let placed: HashSet<_> = layout.blocks().into_iter().collect();
        let kept = self.focus().filter(|block| placed.contains(block));
        self.trail.retain(|block| placed.contains(block));
        let (space, tab) = self.place.unzip();
        let same_tab = layout.tabs().find(|(_, known)| Some(known.id) == tab);
        let same_space = layout.workspaces.iter().find(|known| Some(known.id) == space);
        let next = kept
            .or_else(|| Some(self.in_tab(same_tab?.1)))
            .or_else(|| self.in_workspace(same_space?))
            .or(self.focus())
            .or(layout.focus)
            .or_else(|| Some(layout.tabs().next()?.1.focus));
        if let Some(next) = next {
            self.go(layout, next);
        }
        if kept.is_none() && same_tab.is_some() {
            self.zoom(false);
        }
    }
}
