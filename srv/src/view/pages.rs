//! A block's frozen text, given to copy mode a page at a time from the end.

use troupe_proto::view::{Frozen, Page};
use troupe_term::Text;

use crate::blocks::Block;

/// Lines. Every echo waits while a page is encoded, so even a long one is only part of a history.
const PAGE: usize = 400;
const LONG_PAGE: usize = 5000;

#[derive(Clone)]
pub struct Pages(Text);

impl Pages {
    pub fn freeze(block: &Block) -> (Pages, Frozen) {
        let (text, size, cursor, used_rows) =
            block.console.with(|term| (term.text(), term.size(), term.cursor(), term.used_rows()));
        let pages = Pages(text);
        let page = pages.ending_at(pages.0.len(), usize::from(size.rows) + PAGE);
        (pages, Frozen { block: block.id, size, cursor, used_rows, page })
    }

    /// It may read from the disk, and so is not for the runtime's thread.
    pub fn before(&self, line: u64, far: bool) -> Page {
        self.ending_at(self.0.index_of(line), if far { LONG_PAGE } else { PAGE })
    }

    fn ending_at(&self, end: usize, lines: usize) -> Page {
        let start = end.saturating_sub(lines);
        let more_before = (start > 0).then(|| self.0.number_of(start));
        Page { lines: self.0.lines(start..end), more_before }
    }
}
