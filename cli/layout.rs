//! The commands that show and change workspaces, tabs and splits.

use troupe_proto::layout::{self, Axis, Node, Preset, Side};

use crate::call;
use crate::output::{self, Format, Outcome};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Show the layout, and focus, move, swap and resize blocks in it
    #[command(subcommand)]
    Layout(Layout),
    /// Rename, move or close a tab; TAB is its id or a block in it
    #[command(subcommand)]
    Tab(Tab),
    /// Rename or close a workspace; WORKSPACE is its id, its name or a block in it
    #[command(subcommand)]
    Workspace(Workspace),
}

#[derive(clap::Args)]
pub struct Place {
    /// Put it beside the target [default: in a tab of its own]
    #[arg(long, value_name = "right|down|left|up")]
    split: Option<Side>,
    /// The block to split, or whose workspace to join [default: this block, else the focused one]
    #[arg(long, value_name = "B")]
    target: Option<String>,
    /// The workspace for its tab, made if need be [default: that of its project folder]
    #[arg(long, value_name = "NAME", conflicts_with_all = ["split", "target"])]
    workspace: Option<String>,
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Layout {
    /// List the workspaces, their tabs and how each is split
    Show(Format),
    /// Turn the client that was used last to a block
    Focus {
        #[arg(value_name = "B")]
        block: String,
        /// Have it fill its tab
        #[arg(long)]
        zoom: bool,
    },
    /// Move a block beside another, or to a tab of its own
    Move {
        #[arg(value_name = "B")]
        block: String,
        #[command(flatten)]
        place: Place,
    },
    /// Exchange the places of two blocks
    Swap {
        #[arg(value_name = "B")]
        block: String,
        #[arg(value_name = "OTHER")]
        with: String,
    },
    /// Move the border next to a block
    Push {
        #[arg(value_name = "B")]
        block: String,
        #[arg(value_name = "left|right|up|down")]
        side: Side,
        cells: u16,
    },
    /// Even out a tab's splits, or lay them out afresh
    Arrange {
        tab: String,
        #[arg(value_name = "even|columns|rows|main|tiled", default_value = "even")]
        preset: Preset,
    },
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Tab {
    /// Name a tab; an empty name removes it
    Rename { tab: String, name: String },
    /// Give a tab another number in its workspace
    Move { tab: String, position: usize },
    /// Remove every block of a tab
    Close { tab: String },
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Workspace {
    /// Name a workspace
    Rename { workspace: String, name: String },
    /// Remove every block of a workspace
    Close { workspace: String },
}

impl From<Place> for layout::Place {
    fn from(Place { split, target, workspace }: Place) -> layout::Place {
        layout::Place { split, target, workspace, own_workspace: false }
    }
}

impl Command {
    pub fn run(self) -> Outcome {
        Ok(match self {
            Command::Layout(Layout::Show(format)) => return format.report(&layout::Show {}, list),
            Command::Layout(Layout::Focus { block, zoom }) => call(&layout::Focus { block, zoom }),
            Command::Layout(Layout::Move { block, place }) => {
                call(&layout::Move { block, place: place.into() })
            }
            Command::Layout(Layout::Swap { block, with }) => call(&layout::Swap { block, with }),
            Command::Layout(Layout::Push { block, side, cells }) => {
                call(&layout::Push { block, side, cells, area: None })
            }
            Command::Layout(Layout::Arrange { tab, preset }) => {
                call(&layout::Arrange { tab, preset })
            }
            Command::Tab(Tab::Rename { tab, name }) => call(&layout::RenameTab { tab, name }),
            Command::Tab(Tab::Move { tab, position }) => call(&layout::MoveTab { tab, position }),
            Command::Tab(Tab::Close { tab }) => call(&layout::CloseTab { tab }),
            Command::Workspace(Workspace::Rename { workspace, name }) => {
                call(&layout::RenameWorkspace { workspace, name })
            }
            Command::Workspace(Workspace::Close { workspace }) => {
                call(&layout::CloseWorkspace { workspace })
            }
        }?)
    }
}

fn list(layout: layout::Layout) -> Outcome {
    let heading = ["WORKSPACE", "NAME", "TAB", "NAME", "BLOCKS"].map(String::from);
    let rows = layout.tabs().map(|(space, tab)| {
        let name = tab.name.clone().unwrap_or_default();
        [
            space.id.to_string(),
            space.name.clone(),
            tab.id.to_string(),
            name,
            splits(&tab.root, None),
        ]
    });
    output::table([heading].into_iter().chain(rows))
}

/// Such as `b1 | (b2 / b3)`: a bar between columns, and a slash between rows.
fn splits(node: &Node, outer: Option<Axis>) -> String {
    let split = match node {
        Node::Block(id) => return id.to_string(),
        Node::Split(split) => split,
    };
    let sides = [&split.first, &split.second].map(|side| splits(side, Some(split.axis)));
    let text = sides.join(if split.axis == Axis::Columns { " | " } else { " / " });
    if outer.is_some_and(|outer| outer != split.axis) { format!("({text})") } else { text }
}
