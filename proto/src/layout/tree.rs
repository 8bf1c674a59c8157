//! The geometry of a tab's split tree, which the server and every client must agree on.

use troupe_vt::Size;

use super::{Axis, Node, Side};
use crate::BlockId;

/// The share of a split's first side if it had all the room.
pub const WHOLE: u16 = 10_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rect {
    pub x: u16,
    pub y: u16,
    pub cols: u16,
    pub rows: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pane {
    pub block: BlockId,
    /// Where the block's screen goes.
    pub body: Rect,
    /// The row above the body holds its title, as it does in any split tab.
    pub titled: bool,
}

/// The line between the sides of a split: a column of its own, or the lower side's title row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Divider {
    pub axis: Axis,
    pub line: Rect,
    /// The room of both sides together.
    pub within: Rect,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Arrangement {
    pub panes: Vec<Pane>,
    /// One for each split, each before those inside it.
    pub dividers: Vec<Divider>,
}

impl Rect {
    pub fn of(size: Size) -> Rect {
        Rect { x: 0, y: 0, cols: size.cols, rows: size.rows }
    }

    pub fn size(self) -> Size {
        Size { cols: self.cols, rows: self.rows }
    }

    pub fn contains(self, col: u16, row: u16) -> bool {
        (self.x..self.x + self.cols).contains(&col) && (self.y..self.y + self.rows).contains(&row)
    }

    /// Start and length.
    fn along(self, axis: Axis) -> (u16, u16) {
        if axis == Axis::Columns { (self.x, self.cols) } else { (self.y, self.rows) }
    }

    fn with(self, axis: Axis, start: u16, length: u16) -> Rect {
        match axis {
            Axis::Columns => Rect { x: start, cols: length, ..self },
            Axis::Rows => Rect { y: start, rows: length, ..self },
        }
    }
}

impl Axis {
    fn gap(self) -> u16 {
        u16::from(self == Axis::Columns)
    }

    fn across(self) -> Axis {
        if self == Axis::Columns { Axis::Rows } else { Axis::Columns }
    }
}

impl Divider {
    /// Its column or row.
    pub fn position(&self) -> u16 {
        self.line.along(self.axis).0
    }

    /// The share that puts it at this column or row.
    pub fn share_at(&self, position: u16) -> u16 {
        let (start, length) = self.within.along(self.axis);
        let room = u32::from(length.saturating_sub(self.axis.gap()).max(1));
        let first = u32::from(position.saturating_sub(start)).min(room);
        (first * u32::from(WHOLE) / room) as u16
    }
}

impl Node {
    pub fn contains(&self, block: BlockId) -> bool {
        match self {
            Node::Block(id) => *id == block,
            Node::Split(split) => split.first.contains(block) || split.second.contains(block),
        }
    }

    /// Left to right and top to bottom.
    pub fn blocks(&self) -> Vec<BlockId> {
        match self {
            Node::Block(id) => vec![*id],
            Node::Split(split) => [split.first.blocks(), split.second.blocks()].concat(),
        }
    }

    /// The most panes that a line along `axis` passes through.
    pub fn span(&self, axis: Axis) -> u16 {
        let Node::Split(split) = self else { return 1 };
        let (first, second) = (split.first.span(axis), split.second.span(axis));
        if split.axis == axis { first + second } else { first.max(second) }
    }

    /// Two columns for a wide character, or two rows for a title and a line.
    fn least(&self, axis: Axis) -> u16 {
        self.span(axis) * (2 + axis.gap()) - axis.gap()
    }

    pub fn fits(&self, area: Size) -> bool {
        matches!(self, Node::Block(_))
            || (self.least(Axis::Columns) <= area.cols && self.least(Axis::Rows) <= area.rows)
    }

    /// In an area that the tree does not [fit](Node::fits), some panes come out empty.
    pub fn arrange(&self, area: Rect) -> Arrangement {
        let mut out = Arrangement::default();
        self.place(area, matches!(self, Node::Split(_)), &mut out);
        out
    }

    fn place(&self, area: Rect, titled: bool, out: &mut Arrangement) {
        let split = match self {
            Node::Split(split) => split,
            Node::Block(block) => {
                let title = u16::from(titled).min(area.rows);
                let body = Rect { y: area.y + title, rows: area.rows - title, ..area };
                return out.panes.push(Pane { block: *block, body, titled });
            }
        };
        let axis = split.axis;
        let (start, length) = area.along(axis);
        let room = length.saturating_sub(axis.gap());
        let whole = u32::from(WHOLE);
        let fair = ((u32::from(room) * u32::from(split.share) + whole / 2) / whole) as u16;
        let most = room.saturating_sub(split.second.least(axis));
        let first = fair.max(split.first.least(axis)).min(most);
        out.dividers.push(Divider { axis, line: area.with(axis, start + first, 1), within: area });
        split.first.place(area.with(axis, start, first), titled, out);
        split.second.place(area.with(axis, start + first + axis.gap(), room - first), titled, out);
    }
}

impl Arrangement {
    pub fn pane(&self, block: BlockId) -> Option<&Pane> {
        self.panes.iter().find(|pane| pane.block == block)
    }

    /// The blocks that touch this side of a block, top or left first.
    pub fn neighbours(&self, block: BlockId, side: Side) -> Vec<BlockId> {
        let Some(from) = self.pane(block) else { return Vec::new() };
        let (axis, across) = (side.axis(), side.axis().across());
        let end = |pane: &Pane, axis| pane.body.along(axis).0 + pane.body.along(axis).1;
        let touches = |pane: &&Pane| {
            let (before, after) = if side.is_forward() { (from, *pane) } else { (*pane, from) };
            end(before, axis) + 1 == after.body.along(axis).0
                && pane.body.along(across).0 <= end(from, across)
                && from.body.along(across).0 <= end(pane, across)
        };
        self.panes.iter().filter(touches).map(|pane| pane.block).collect()
    }

    /// The number of the innermost split along `axis` that holds a block.
    pub fn split_around(&self, block: BlockId, axis: Axis) -> Option<usize> {
        let Rect { x, y, .. } = self.pane(block)?.body;
        self.dividers.iter().rposition(|split| split.axis == axis && split.within.contains(x, y))
    }
}
