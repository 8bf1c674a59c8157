//! Finds rows that have only moved, so that the host can scroll them and need not be sent them again.

use std::io::Write;
use std::ops::Range;

use troupe_proto::vt::Style;

use super::grid::{Cell, Grid};

/// A scroll costs about as many bytes as this many cells.
const PRICE: usize = 40;

/// Moves whole rows, since few hosts have side margins. What lies beside a block is then mended.
pub struct Scroll {
    rows: Range<usize>,
    /// Upward, if it is positive.
    by: isize,
}

/// How many cells differ, counting no further than `enough`.
fn distance(a: &[Cell], b: &[Cell], enough: usize) -> usize {
    a.iter().zip(b).filter(|(a, b)| a != b).take(enough).count()
}

impl Scroll {
    /// One that brings `shown` nearer to `want` by more than it costs.
    pub fn find(want: &Grid, shown: &Grid) -> Option<Scroll> {
        if want.touched.iter().filter(|touched| **touched).count() < 3 {
            return None;
        }
        let differing = |(y, touched): (usize, &bool)| {
            if *touched { distance(want.row(y), shown.row(y), usize::MAX) } else { 0 }
        };
        let costs: Vec<usize> = want.touched.iter().enumerate().map(differing).collect();
        let is_changed = |cost: &usize| *cost > 0;
        let rows = costs.iter().position(is_changed)?..costs.iter().rposition(is_changed)? + 1;
        let blank = vec![Cell::blank(Style::default()); want.row(0).len()];
        let mut best = (costs.iter().sum::<usize>().checked_sub(PRICE)?, None);
        // The rows that come in are at one end, so each half has a row looked for.
        let middle = rows.start.midpoint(rows.end);
        for half in [rows.start..middle, middle..rows.end] {
            let Some(probe) = half.max_by_key(|y| costs[*y]) else { continue };
            let (mut least, mut from) = (costs[probe].div_ceil(2), None);
            for y in rows.clone() {
                let distance = distance(want.row(probe), shown.row(y), least);
                if distance < least {
                    (least, from) = (distance, Some(y));
                }
            }
            let Some(by) = from.map(|from| from as isize - probe as isize) else { continue };
            let cost = rows.clone().try_fold(0, |cost, y| {
                let from = y.checked_add_signed(by).filter(|from| rows.contains(from));
                let moved = from.map_or(&blank[..], |from| shown.row(from));
                Some(cost + distance(want.row(y), moved, best.0)).filter(|cost| *cost < best.0)
            });
            if let Some(cost) = cost {
                best = (cost, Some(Scroll { rows: rows.clone(), by }));
            }
        }
        best.1
    }

    /// Has the host do it, which takes the default style and leaves its cursor anywhere.
    pub fn carry_out(self, want: &mut Grid, shown: &mut Grid, out: &mut Vec<u8>) {
        let (top, bottom) = (self.rows.start + 1, self.rows.end);
        let (edge, step) = if self.by > 0 { (bottom, "\n") } else { (top, "\x1bM") };
        let steps = step.repeat(self.by.unsigned_abs());
        let _ = write!(out, "\x1b[{top};{bottom}r\x1b[{edge}H{steps}\x1b[r");
        want.touched[self.rows.clone()].fill(true);
        shown.shift(self.rows, self.by);
    }
}
