//! The rows of a screen. Scrolling reorders their numbers and moves no cells.

use std::ops::{Index, IndexMut, Range};

use serde::{Deserialize, Serialize};

use crate::row::Row;

#[derive(Serialize, Deserialize)]
pub struct Grid {
    rows: Vec<Row>,
    order: Vec<u16>,
}

impl Grid {
    /// Cuts `rows` to `height`, or adds blank ones.
    pub fn new(mut rows: Vec<Row>, height: usize) -> Grid {
        rows.resize_with(height, Row::default);
        rows.shrink_to_fit();
        Grid { rows, order: (0..height as u16).collect() }
    }

    pub fn take_rows(&mut self) -> Vec<Row> {
        self.order.iter().map(|&slot| std::mem::take(&mut self.rows[usize::from(slot)])).collect()
    }

    pub fn get(&self, row: usize) -> Option<&Row> {
        self.order.get(row).map(|&slot| &self.rows[usize::from(slot)])
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Row> + ExactSizeIterator {
        self.order.iter().map(|&slot| &self.rows[usize::from(slot)])
    }

    /// The number of rows down to the last that shows anything.
    pub fn used_rows(&self) -> usize {
        self.iter().rposition(|row| row.trimmed_len() > 0).map_or(0, |last| last + 1)
    }

    pub fn shrink(&mut self) {
        self.rows.iter_mut().for_each(Row::shrink);
    }

    pub fn touch_all(&mut self) {
        self.rows.iter_mut().for_each(Row::touch);
    }

    /// The top `count` rows of `range` become its last.
    #[inline]
    pub fn rotate_up(&mut self, range: Range<usize>, count: usize) {
        let order = &mut self.order[range];
        if count == 1 {
            let first = order[0];
            order.copy_within(1.., 0);
            order[order.len() - 1] = first;
        } else {
            order.rotate_left(count);
        }
    }

    pub fn copy_cells(&mut self, from: usize, to: usize, cols: Range<usize>) {
        let slots = [from, to].map(|row| usize::from(self.order[row]));
        if let Ok([from, to]) = self.rows.get_disjoint_mut(slots) {
            to.copy_from(from, cols);
        }
    }

    pub fn is_valid(&self, cols: usize, height: usize) -> bool {
        let mut slots = self.order.clone();
        slots.sort_unstable();
        self.rows.len() == height
            && slots.into_iter().eq(0..height as u16)
            && self.rows.iter().all(|row| row.is_valid(cols))
    }
}

impl Index<usize> for Grid {
    type Output = Row;

    #[inline]
    fn index(&self, row: usize) -> &Row {
        &self.rows[usize::from(self.order[row])]
    }
}

impl IndexMut<usize> for Grid {
    #[inline]
    fn index_mut(&mut self, row: usize) -> &mut Row {
        &mut self.rows[usize::from(self.order[row])]
    }
}
