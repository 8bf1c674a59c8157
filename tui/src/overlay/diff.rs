//! A checkout's diff, over the whole screen.

use ratatui::style::Style;
use ratatui::text::Span;
use troupe_proto::worktree::Patch;

use super::{Event, Flow, Overlay};
use crate::ui::Canvas;

const FILE: &str = "diff --git ";
const SIDEWAYS: usize = 20;

pub struct DiffView {
    title: String,
    lines: Vec<String>,
    top: usize,
    left: usize,
    page: u16,
}

impl DiffView {
    pub fn new(title: String, patch: &Patch) -> DiffView {
        let mut lines: Vec<_> = patch.text.lines().map(|line| line.replace('\t', "    ")).collect();
        lines.extend(patch.truncated.then(|| "The rest is too long to show here.".into()));
        DiffView { title, lines, top: 0, left: 0, page: 1 }
    }
}

impl Overlay for DiffView {
    fn draw(&mut self, canvas: &mut Canvas) {
        let theme = canvas.theme;
        let footer = [("↑↓←→", "scroll"), ("n p", "file"), ("Esc", "close")];
        let inside = canvas.dialog(&self.title, u16::MAX, u16::MAX, &footer);
        self.page = inside.height;
        self.top = self.top.min(self.lines.len().saturating_sub(1));
        for (row, line) in inside.rows().zip(&self.lines[self.top..]) {
            let starts = |starts: &[&str]| starts.iter().any(|start| line.starts_with(start));
            let style = match () {
                () if starts(&[FILE]) => Style::new().fg(theme.accent).bold(),
                () if starts(&["@@", "index ", "--- a/", "+++ b/", "--- /dev/", "+++ /dev/"]) => {
                    theme.muted.into()
                }
                () if starts(&["+"]) => theme.good.into(),
                () if starts(&["-"]) => theme.bad.into(),
                () => Style::new(),
            };
            // Twice the width leaves room for combining marks.
            let shown: String =
                line.chars().skip(self.left).take(2 * usize::from(row.width)).collect();
            canvas.left(row, Span::styled(shown, style));
        }
    }

    fn handle(&mut self, event: Event<'_>) -> Flow {
        let is_file = |at: &usize| self.lines[*at].starts_with(FILE);
        let (last_page, page) =
            (self.lines.len().saturating_sub(self.page.into()), self.page as isize);
        let by = |step| self.top.saturating_add_signed(step).min(last_page.max(self.top));
        self.top = match event {
            Event::Key("q" | "Enter") => return Flow::Close,
            Event::Key("n") => (self.top + 1..self.lines.len()).find(is_file).unwrap_or(self.top),
            Event::Key("p") => (0..self.top).rfind(is_file).unwrap_or(0),
            Event::Key("g" | "Home") => 0,
            Event::Key("G" | "End") => last_page,
            Event::Key("j") => by(1),
            Event::Key("k") => by(-1),
            Event::Key("Space") => by(page),
            Event::Key("b") => by(-page),
            _ => by(event.step(self.page).unwrap_or(0)),
        };
        match event {
            Event::Key("Right" | "l") => self.left += SIDEWAYS,
            Event::Key("Left" | "h") => self.left = self.left.saturating_sub(SIDEWAYS),
            _ => {}
        }
        Flow::Stay
    }
}
