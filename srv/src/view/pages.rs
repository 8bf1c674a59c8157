//! A block's frozen text, given to copy mode a page at a time from the end.

use troupe_proto::view::{Frozen, Page};
use troupe_term::Text;

use crate::blocks::Block;

/// Lines. More than any screen has rows.
const PAGE: usize = 1200;

pub struct Pages {
    text: Text,
    /// The lines before this one have not been given.
    given_from: usize,
}

impl Pages {
    pub fn freeze(block: &Block) -> (Pages, Frozen) {
        let (text, size, cursor, used_rows) =
            block.console.with(|term| (term.text(), term.size(), term.cursor(), term.used_rows()));
        let mut pages = Pages { given_from: text.len(), text };
        let page = pages.older(false)();
        (pages, Frozen { block: block.id, size, cursor, used_rows, page })
    }

    /// Returns the work of reading the page, which for a long history is not for the runtime's thread.
    pub fn older(&mut self, all: bool) -> impl FnOnce() -> Page + use<> {
        let start = if all { 0 } else { self.given_from.saturating_sub(PAGE) };
        let (text, end) = (self.text.clone(), std::mem::replace(&mut self.given_from, start));
        move || Page { lines: text.lines(start..end), more: start > 0 }
    }
}
