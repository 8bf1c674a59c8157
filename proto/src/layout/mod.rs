//! Workspaces, tabs and splits, and the `layout.*`, `tab.*` and `workspace.*` methods.
//!
//! A `tab` param is a tab's id or any block in it. A `workspace` param is a workspace's id or
//! name, or any block in it. Every block is in one tab, and empty tabs and workspaces go.

mod tree;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use troupe_vt::Size;

pub use self::tree::{Arrangement, Divider, Pane, Rect, WHOLE};
use crate::{BlockId, params, replies, words};

/// More than fit on any screen.
pub const MAX_PANES: usize = 64;

replies! {
    /// Written `w1`, `w2`, … in params.
    #[derive(Copy, Eq, Hash)]
    pub struct WorkspaceId(pub u64);

    /// Written `t1`, `t2`, … in params.
    #[derive(Copy, Eq, Hash)]
    pub struct TabId(pub u64);

    #[derive(Default)]
    pub struct Layout {
        pub workspaces: Vec<Workspace>,
        /// Where the next client to attach starts. Attached clients each have their own focus.
        pub focus: Option<BlockId>,
        /// What blocks have done since anyone last saw them.
        pub unread: BTreeMap<BlockId, Unread>,
    }

    pub struct Workspace {
        pub id: WorkspaceId,
        pub name: String,
        pub folder: PathBuf,
        /// The main checkout, if `folder` is a linked git worktree.
        pub worktree_of: Option<PathBuf>,
        pub tabs: Vec<Tab>,
    }

    pub struct Tab {
        pub id: TabId,
        pub name: Option<String>,
        pub root: Node,
        /// How a client first finds this tab.
        pub focus: BlockId,
        pub zoomed: bool,
    }

    #[serde(untagged)]
    pub enum Node {
        Block(BlockId),
        Split(Box<Split>),
    }

    pub struct Split {
        pub axis: Axis,
        /// The part that `first` gets, of 10,000.
        pub share: u16,
        pub first: Node,
        pub second: Node,
    }

    #[derive(Copy, Eq)]
    pub enum Axis {
        /// Side by side.
        Columns,
        /// One above the other.
        Rows,
    }

    #[derive(Copy, Eq)]
    pub enum Side {
        Left,
        Right,
        Up,
        Down,
    }

    #[derive(Copy, Eq)]
    pub enum Preset {
        /// Keeps the splits, and evens out their sizes.
        Even,
        Columns,
        Rows,
        /// The first block on the left, and the rest stacked on the right.
        Main,
        Tiled,
    }

    #[derive(Copy, Eq, PartialOrd, Ord)]
    pub enum Unread {
        Output,
        /// A bell or a notification.
        Alert,
    }
}

words!(Side, Preset);

params! {
    #[schemars(rename = "ShowLayout")]
    pub struct Show {}

    /// Turns the client that was last used to a block.
    pub struct Focus {
        pub block: String,
        /// Whether the block fills its tab.
        #[serde(default)]
        pub zoom: bool,
    }

    /// Where a block goes. By default: a new tab, in the workspace of the block's project folder.
    #[derive(Default)]
    #[serde(default)]
    pub struct Place {
        /// Beside `target`, on this side.
        pub split: Option<Side>,
        /// Without `split`, the new tab is in this block's workspace. With it, the default is the
        /// calling block, or else the focused one.
        pub target: Option<String>,
        /// The new tab is in this workspace, which is made if need be.
        pub workspace: Option<String>,
        /// With no other place given, the workspace is that of the block's very folder, not of one above.
        pub own_workspace: bool,
    }

    pub struct Move {
        pub block: String,
        #[serde(default)]
        pub place: Place,
    }

    pub struct Swap {
        pub block: String,
        pub with: String,
    }

    /// Pushes the divider next to a block toward `side`.
    pub struct Push {
        pub block: String,
        pub side: Side,
        pub cells: u16,
        /// The room that the tab is shown in. By default, that of the client last used.
        pub area: Option<Size>,
    }

    /// Sets the share of one split, counting from 0 with each split before those inside it.
    pub struct Divide {
        pub tab: String,
        pub split: usize,
        pub share: u16,
    }

    pub struct Arrange {
        pub tab: String,
        pub preset: Preset,
    }

    /// Answers with those of these blocks that run more than a shell at its prompt.
    pub struct Busy {
        pub blocks: Vec<BlockId>,
    }

    pub struct RenameTab {
        pub tab: String,
        /// Empty to remove the name.
        pub name: String,
    }

    pub struct MoveTab {
        pub tab: String,
        /// Its place in its workspace, from 1.
        pub position: usize,
    }

    /// Removes every block of a tab.
    pub struct CloseTab {
        pub tab: String,
    }

    pub struct RenameWorkspace {
        pub workspace: String,
        pub name: String,
    }

    /// Removes every block of a workspace.
    pub struct CloseWorkspace {
        pub workspace: String,
    }
}

impl fmt::Display for WorkspaceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "w{}", self.0)
    }
}

impl fmt::Display for TabId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "t{}", self.0)
    }
}

impl Side {
    pub fn axis(self) -> Axis {
        if matches!(self, Side::Left | Side::Right) { Axis::Columns } else { Axis::Rows }
    }

    /// Whether it points away from the top left corner.
    pub fn is_forward(self) -> bool {
        matches!(self, Side::Right | Side::Down)
    }
}

impl Layout {
    pub fn tabs(&self) -> impl Iterator<Item = (&Workspace, &Tab)> {
        self.workspaces.iter().flat_map(|space| space.tabs.iter().map(move |tab| (space, tab)))
    }

    pub fn find(&self, block: BlockId) -> Option<(&Workspace, &Tab)> {
        self.tabs().find(|(_, tab)| tab.root.contains(block))
    }

    /// Every block, in the order of the sidebar.
    pub fn blocks(&self) -> Vec<BlockId> {
        self.workspaces.iter().flat_map(Workspace::blocks).collect()
    }
}

impl Workspace {
    pub fn project(&self) -> &PathBuf {
        self.worktree_of.as_ref().unwrap_or(&self.folder)
    }

    pub fn blocks(&self) -> Vec<BlockId> {
        self.tabs.iter().flat_map(|tab| tab.root.blocks()).collect()
    }
}
