//! A command's output as plain text, with no screen to wrap or scroll it.

use troupe_vt::Size;

const WIDEST: usize = Size::MAX.cols as usize;
/// How many blanks all moves to the right may add. After that each adds one.
const MAX_PADDING: usize = 16 << 20;

/// Strips escape sequences and turns CRLF into LF. Tabs and trailing spaces stay. Within a line,
/// returning, backing up and erasing overwrite as they would on a terminal.
pub fn plain_text(raw: &[u8]) -> String {
    let mut page = Page { text: String::with_capacity(raw.len()), ..Page::default() };
    // `vte` searches all that remains at each invalid byte, which binary output would make quadratic.
    vte::Parser::new().advance(&mut page, String::from_utf8_lossy(raw).as_bytes());
    page.text.extend(page.line);
    page.text
}

#[derive(Default)]
struct Page {
    text: String,
    line: Vec<char>,
    col: usize,
    padding: usize,
}

impl Page {
    /// A move stops where the widest screen or the text does.
    fn move_to(&mut self, col: usize) {
        self.col = col.min(self.line.len().max(WIDEST));
    }

    fn put(&mut self, c: char) {
        match self.line.get_mut(self.col) {
            Some(old) => *old = c,
            None => {
                if self.padding >= MAX_PADDING {
                    self.col = self.col.min(self.line.len() + 1);
                }
                self.padding += self.col - self.line.len();
                self.line.resize(self.col, ' ');
                self.line.push(c);
            }
        }
        self.col += 1;
    }
}

impl vte::Perform for Page {
    fn print(&mut self, c: char) {
        if c != '\x7f' {
            self.put(c);
        }
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\n' => {
                self.text.extend(self.line.drain(..));
                self.text.push('\n');
                self.col = 0;
            }
            b'\r' => self.col = 0,
            b'\t' => self.put('\t'),
            0x08 => self.col = self.col.saturating_sub(1),
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &vte::Params, marks: &[u8], _: bool, action: char) {
        let first = params.iter().flatten().next().map_or(0, |&first| usize::from(first));
        match (marks, action, first) {
            ([], 'K' | 'J', 0) => self.line.truncate(self.col),
            // On any screen, what lies further back is on an earlier row.
            ([], 'K', 1) if self.col + 1 < self.line.len() => {
                self.line[self.col.saturating_sub(WIDEST)..=self.col].fill(' ');
            }
            ([], 'K', 1 | 2) => self.line.clear(),
            ([], 'C', _) => self.move_to(self.col + first.max(1)),
            ([], 'D', _) => self.move_to(self.col.saturating_sub(first.max(1))),
            ([], 'G', _) => self.move_to(first.max(1) - 1),
            _ => {}
        }
    }
}
