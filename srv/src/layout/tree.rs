//! Edits to one tab's split tree.

use troupe_proto::BlockId;
use troupe_proto::layout::{Axis, Node, Preset, Side, Split, WHOLE};

fn join(axis: Axis, first: Node, second: Node) -> Node {
    Node::Split(Box::new(Split { axis, share: WHOLE / 2, first, second }))
}

pub fn leaf(node: &mut Node, block: BlockId) -> Option<&mut Node> {
    match node {
        Node::Block(id) if *id == block => Some(node),
        Node::Block(_) => None,
        Node::Split(split) => {
            leaf(&mut split.first, block).or_else(|| leaf(&mut split.second, block))
        }
    }
}

/// Gives `block` half of `node`'s room.
pub fn split(node: &mut Node, side: Side, block: BlockId) {
    let (old, new) = (node.clone(), Node::Block(block));
    *node =
        if side.is_forward() { join(side.axis(), old, new) } else { join(side.axis(), new, old) };
}

/// Drops the blocks that fail `keep`, and gives their room to their siblings. False if none is left.
pub fn retain(node: &mut Node, keep: &impl Fn(BlockId) -> bool) -> bool {
    let split = match node {
        Node::Block(id) => return keep(*id),
        Node::Split(split) => split,
    };
    match (retain(&mut split.first, keep), retain(&mut split.second, keep)) {
        (true, true) => {}
        (true, false) => *node = split.first.clone(),
        (false, true) => *node = split.second.clone(),
        (false, false) => return false,
    }
    true
}

/// The split with this number, counting each before those inside it.
pub fn nth_split<'a>(node: &'a mut Node, n: &mut usize) -> Option<&'a mut Split> {
    let Node::Split(split) = node else { return None };
    let Some(fewer) = n.checked_sub(1) else { return Some(split) };
    *n = fewer;
    nth_split(&mut split.first, n).or_else(|| nth_split(&mut split.second, n))
}

fn even(node: &mut Node) {
    let Node::Split(split) = node else { return };
    let [first, second] =
        [&split.first, &split.second].map(|side| u32::from(side.span(split.axis)));
    split.share = (u32::from(WHOLE) * first / (first + second)) as u16;
    even(&mut split.first);
    even(&mut split.second);
}

pub fn arrange(root: &mut Node, preset: Preset) {
    let leaves: Vec<Node> = root.blocks().into_iter().map(Node::Block).collect();
    let line = |axis, nodes: &[Node]| {
        nodes.iter().cloned().rev().reduce(|rest, node| join(axis, node, rest))
    };
    let arranged = match preset {
        Preset::Even => None,
        Preset::Columns => line(Axis::Columns, &leaves),
        Preset::Rows => line(Axis::Rows, &leaves),
        Preset::Main => {
            line(Axis::Rows, &leaves[1..]).map(|rest| join(Axis::Columns, leaves[0].clone(), rest))
        }
        Preset::Tiled => {
            let across = (leaves.len() - 1).isqrt() + 1;
            let rows: Vec<_> =
                leaves.chunks(across).filter_map(|row| line(Axis::Columns, row)).collect();
            line(Axis::Rows, &rows)
        }
    };
    if let Some(arranged) = arranged {
        *root = arranged;
    }
    even(root);
}
