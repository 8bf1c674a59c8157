//! The layout's rules, with no runtime, clock or disk.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use troupe_proto::layout::{
    Layout, MAX_PANES, Node, Preset, Rect, Side, Tab, TabId, WHOLE, Workspace, WorkspaceId,
};
use troupe_proto::text::{clip, one_line};
use troupe_proto::vt::{HostColors, Size};
use troupe_proto::{BlockId, ErrorKind, Result, fail};

use super::tree;

const MAX_NAME: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Model {
    pub layout: Layout,
    /// The room for a tab in the client that was last used, and its terminal's colours.
    pub area: Option<Size>,
    pub colors: HostColors,
    /// Blocks whose size nobody has chosen yet, with the size that they were given meanwhile.
    pub guessed: BTreeMap<BlockId, Size>,
    /// The last event that a user was shown.
    pub told: u64,
    last_tab: u64,
    last_workspace: u64,
}

/// Where a block is to go.
#[derive(Clone, Debug)]
pub enum Spot {
    Beside(BlockId, Side),
    /// A new tab in this block's workspace.
    Near(BlockId),
    /// A new tab in the workspace that has this id or name, or else in a new one for the folder.
    Named(String, PathBuf),
    /// A new tab in the folder's workspace. A plain folder is content with one further up.
    Project {
        folder: PathBuf,
        /// The main checkout, if the folder is a checkout. One that is to stand alone names itself.
        repository: Option<PathBuf>,
    },
}

fn gone(block: BlockId) -> troupe_proto::Error {
    ErrorKind::NotFound.with(format_args!("{block} was removed"))
}

fn checked(name: String) -> Result<String> {
    if name.trim().is_empty() || name.chars().count() > MAX_NAME || one_line(&name) != name {
        fail!(InvalidParams, "a name is 1 to {MAX_NAME} characters, with no control character");
    }
    Ok(name)
}

impl Model {
    pub fn area(&self) -> Size {
        self.area.unwrap_or(Size::DEFAULT)
    }

    /// A block's size as the last client would show it.
    pub fn size_of(&self, block: BlockId) -> Option<Size> {
        let arrangement = self.layout.find(block)?.1.root.arrange(Rect::of(self.area()));
        Some(arrangement.pane(block)?.body.size().clamped())
    }

    /// The blocks whose room has changed since `old`, with their new sizes.
    pub fn resized_since(&self, old: &Model) -> Vec<(BlockId, Size)> {
        let before: HashMap<_, _> = old.layout.tabs().map(|(_, tab)| (tab.id, &tab.root)).collect();
        let changed = self.layout.tabs().filter(|(_, tab)| before.get(&tab.id) != Some(&&tab.root));
        let panes = changed.flat_map(|(_, tab)| tab.root.arrange(Rect::of(self.area())).panes);
        let sizes = panes.map(|pane| (pane.block, pane.body.size().clamped()));
        sizes.filter(|(block, size)| old.size_of(*block).is_some_and(|was| was != *size)).collect()
    }

    pub fn tab_mut(&mut self, block: BlockId) -> Result<&mut Tab> {
        let mut tabs = self.layout.workspaces.iter_mut().flat_map(|space| &mut space.tabs);
        tabs.find(|tab| tab.root.contains(block)).ok_or_else(|| gone(block))
    }

    fn workspace_index(&self, block: BlockId) -> Result<usize> {
        let holds = |space: &Workspace| space.tabs.iter().any(|tab| tab.root.contains(block));
        self.layout.workspaces.iter().position(holds).ok_or_else(|| gone(block))
    }

    /// By id, or else by name.
    pub fn named(&self, workspace: &str) -> Option<usize> {
        let all = &self.layout.workspaces;
        let by_id = all.iter().position(|space| space.id.to_string() == workspace);
        by_id.or_else(|| all.iter().position(|space| space.name == workspace))
    }

    /// Puts a block somewhere, taking it from wherever it was.
    pub fn place(&mut self, block: BlockId, spot: &Spot) -> Result<()> {
        let spaces = &self.layout.workspaces;
        let index = match spot {
            Spot::Beside(target, side) => return self.split(block, *target, *side),
            Spot::Near(target) => self.workspace_index(*target)?,
            Spot::Named(name, folder) => match self.named(name) {
                Some(index) => index,
                None => self.add_workspace(checked(name.clone())?, folder.clone(), None),
            },
            Spot::Project { folder, repository } => {
                let suits = |space: &Workspace| {
                    space.folder == *folder
                        || (repository.is_none() && folder.starts_with(&space.folder))
                };
                let suitable = (0..spaces.len()).rev().filter(|index| suits(&spaces[*index]));
                match suitable.max_by_key(|index| spaces[*index].folder.as_os_str().len()) {
                    Some(index) => index,
                    None => self.add_workspace(
                        self.free_name(folder),
                        folder.clone(),
                        repository.clone().filter(|main| main != folder),
                    ),
                }
            }
        };
        let alone = |tab: &Tab| tab.root == Node::Block(block);
        if !self.layout.workspaces[index].tabs.iter().any(alone) {
            self.lift(&|other| other != block);
            self.last_tab += 1;
            let tab = Tab {
                id: TabId(self.last_tab),
                name: None,
                root: Node::Block(block),
                focus: block,
                zoomed: false,
            };
            self.layout.workspaces[index].tabs.push(tab);
        }
        self.layout.workspaces.retain(|space| !space.tabs.is_empty());
        Ok(())
    }

    fn split(&mut self, block: BlockId, target: BlockId, side: Side) -> Result<()> {
        if block == target {
            fail!(InvalidParams, "{block} cannot go beside itself; name another target");
        }
        self.lift(&|other| other != block);
        self.layout.workspaces.retain(|space| !space.tabs.is_empty());
        let (area, tab) = (self.area(), self.tab_mut(target)?);
        tree::split(tree::leaf(&mut tab.root, target).ok_or_else(|| gone(target))?, side, block);
        if tab.root.blocks().len() > MAX_PANES {
            fail!(Refused, "there is no room in a tab for over {MAX_PANES} panes; use a new tab");
        } else if !tab.root.fits(area) {
            fail!(Refused, "there is no room to split {target} in {area}; use a new tab");
        }
        Ok(())
    }

    /// A repository's workspaces stand together, with the main checkout first.
    fn add_workspace(
        &mut self,
        name: String,
        folder: PathBuf,
        worktree_of: Option<PathBuf>,
    ) -> usize {
        self.last_workspace += 1;
        let id = WorkspaceId(self.last_workspace);
        let spaces = &mut self.layout.workspaces;
        let index = match &worktree_of {
            Some(main) => spaces.iter().rposition(|space| space.project() == main).map(|at| at + 1),
            None => spaces.iter().position(|space| space.worktree_of.as_ref() == Some(&folder)),
        };
        let index = index.unwrap_or(spaces.len());
        spaces.insert(index, Workspace { id, name, folder, worktree_of, tabs: Vec::new() });
        index
    }

    fn free_name(&self, folder: &std::path::Path) -> String {
        let base = folder.file_name().unwrap_or(folder.as_os_str()).to_string_lossy();
        let base = clip(&one_line(&base), MAX_NAME - 10);
        let mut names = [base.clone()].into_iter().chain((2..).map(|n| format!("{base} {n}")));
        names.find(|name| self.named(name).is_none()).unwrap_or_default()
    }

    /// Takes blocks out of their tabs. Workspaces stay, even if empty.
    fn lift(&mut self, keep: &impl Fn(BlockId) -> bool) {
        for space in &mut self.layout.workspaces {
            space.tabs.retain_mut(|tab| {
                let left = tree::retain(&mut tab.root, keep);
                if left && !keep(tab.focus) {
                    (tab.focus, tab.zoomed) = (tab.root.blocks()[0], false);
                }
                left
            });
        }
    }

    /// Forgets the blocks that no longer exist.
    pub fn prune(&mut self, exists: impl Fn(BlockId) -> bool) {
        self.lift(&exists);
        self.layout.workspaces.retain(|space| !space.tabs.is_empty());
        self.layout.focus.take_if(|block| !exists(*block));
        self.layout.unread.retain(|block, _| exists(*block));
        self.guessed.retain(|block, _| exists(*block));
    }

    /// Notes where the next client is to start.
    pub fn remember(&mut self, block: BlockId, zoomed: bool) -> Result<()> {
        let tab = self.tab_mut(block)?;
        (tab.focus, tab.zoomed) = (block, zoomed && matches!(tab.root, Node::Split(_)));
        self.layout.focus = Some(block);
        Ok(())
    }

    pub fn swap(&mut self, a: BlockId, b: BlockId) -> Result<()> {
        // No block has the id 0, so it can hold a place.
        for (old, new) in [(a, BlockId(0)), (b, a), (BlockId(0), b)].into_iter().filter(|_| a != b)
        {
            let tab = self.tab_mut(old)?;
            *tree::leaf(&mut tab.root, old).ok_or_else(|| gone(old))? = Node::Block(new);
        }
        for block in [a, b] {
            let tab = self.tab_mut(block)?;
            if !tab.root.contains(tab.focus) {
                tab.focus = block;
            }
        }
        Ok(())
    }

    pub fn push(&mut self, block: BlockId, side: Side, cells: u16, area: Size) -> Result<()> {
        let arrangement = self.tab_mut(block)?.root.arrange(Rect::of(area));
        let Some(split) = arrangement.split_around(block, side.axis()) else { return Ok(()) };
        let divider = arrangement.dividers[split];
        let from = divider.position();
        let to =
            if side.is_forward() { from.saturating_add(cells) } else { from.saturating_sub(cells) };
        self.divide(block, split, divider.share_at(to))
    }

    pub fn divide(&mut self, block: BlockId, mut split: usize, share: u16) -> Result<()> {
        match tree::nth_split(&mut self.tab_mut(block)?.root, &mut split) {
            Some(split) if share <= WHOLE => split.share = share,
            Some(_) => fail!(InvalidParams, "a share is 0 to {WHOLE}"),
            None => {
                fail!(NotFound, "the tab has no such split; `troupe layout show --json` lists them")
            }
        }
        Ok(())
    }

    pub fn arrange(&mut self, block: BlockId, preset: Preset) -> Result<()> {
        tree::arrange(&mut self.tab_mut(block)?.root, preset);
        Ok(())
    }

    pub fn rename_tab(&mut self, block: BlockId, name: String) -> Result<()> {
        self.tab_mut(block)?.name =
            Some(name).filter(|name| !name.is_empty()).map(checked).transpose()?;
        Ok(())
    }

    /// `position` counts from 1, and past the end means last.
    pub fn move_tab(&mut self, block: BlockId, position: usize) -> Result<()> {
        let Some(to) = position.checked_sub(1) else {
            fail!(InvalidParams, "positions count from 1")
        };
        let index = self.workspace_index(block)?;
        let tabs = &mut self.layout.workspaces[index].tabs;
        let moved: Vec<_> = tabs.extract_if(.., |tab| tab.root.contains(block)).collect();
        let to = to.min(tabs.len());
        tabs.splice(to..to, moved);
        Ok(())
    }

    pub fn rename_workspace(&mut self, block: BlockId, name: String) -> Result<()> {
        let index = self.workspace_index(block)?;
        if self.named(&name).is_some_and(|other| other != index) {
            fail!(Conflict, "another workspace is called {name:?}; choose another name");
        }
        self.layout.workspaces[index].name = checked(name)?;
        Ok(())
    }
}

#[cfg(test)]
#[path = "model_tests.rs"]
mod tests;
