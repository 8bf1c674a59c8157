//! A block's frozen text, given to copy mode a page at a time from the end.

use troupe_proto::view::{Frozen, Page};
use troupe_term::Text;

use crate::blocks::Block;

/// Lines. Every echo waits while a page is encoded, so even a long one is only part of a history.
const PAGE: usize = 400;
const LONG_PAGE: usize = 5000;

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
        let page = pages.take(usize::from(size.rows) + PAGE)();
        (pages, Frozen { block: block.id, size, cursor, used_rows, page })
    }

    /// Returns the work of reading the page, which is not for the runtime's thread.
    pub fn older(&mut self, far: bool) -> impl FnOnce() -> Page + use<> {
        self.take(if far { LONG_PAGE } else { PAGE })
    }

    fn take(&mut self, lines: usize) -> impl FnOnce() -> Page + use<> {
        let start = self.given_from.saturating_sub(lines);
        let (text, end) = (self.text.clone(), std::mem::replace(&mut self.given_from, start));
        move || Page { lines: text.lines(start..end), more: start > 0 }
    }
}
