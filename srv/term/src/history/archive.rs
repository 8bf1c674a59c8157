//! History that a program erased. Agents erase it only to print most of it again, so each erased
//! batch is compared with the one before and only its new lines are kept.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};

use super::{History, Lane, Text};

/// Lines that must agree before the comparison jumps ahead in the earlier batch.
const ANCHOR: usize = 3;

#[derive(Serialize, Deserialize)]
pub struct Archive {
    pub enabled: bool,
    pub lines: History,
    /// A hash of each line of the last batch.
    previous: Vec<u64>,
}

impl Archive {
    pub fn new(limit: usize) -> Archive {
        Archive { enabled: false, lines: History::new(limit, Lane::Archive), previous: Vec::new() }
    }

    pub fn clear(&mut self) {
        self.lines.clear();
        self.previous = Vec::new();
    }

    pub fn add(&mut self, erased: &Text) {
        if erased.is_empty() {
            return;
        }
        let mut hashes = Vec::with_capacity(erased.len());
        erased.each_line(0..erased.len(), |chunk, index| hashes.push(hash(chunk.raw(index).0)));
        let mut repeated = repeated_lines(&self.previous, &hashes).into_iter();
        erased.each_line(0..erased.len(), |chunk, index| {
            if repeated.next() == Some(false) {
                self.lines.open.copy_line(chunk, index);
                self.lines.line_added();
            }
        });
        self.previous = hashes;
    }
}

/// Which lines of `new` repeat `old`. An old line accounts for one new line at most, and in order,
/// so text that really was printed twice is kept twice.
fn repeated_lines(old: &[u64], new: &[u64]) -> Vec<bool> {
    let mut anchors: Vec<_> = old.windows(ANCHOR).map(hash).zip(0..).collect();
    anchors.sort_unstable();
    let mut next = 0;
    let repeats = |at: usize| {
        let found = (old.get(next) == Some(&new[at])).then_some(next).or_else(|| {
            let wanted = hash(new.get(at..at + ANCHOR)?);
            let (found, place) = *anchors.get(anchors.partition_point(|a| *a < (wanted, next)))?;
            (found == wanted).then_some(place)
        });
        next = found.map_or(next, |place| place + 1);
        found.is_some()
    };
    (0..new.len()).map(repeats).collect()
}

fn hash<T: Hash>(items: &[T]) -> u64 {
    let mut hasher = DefaultHasher::new();
    items.hash(&mut hasher);
    hasher.finish()
}
