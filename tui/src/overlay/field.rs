//! One line of text being typed, with readline's keys.

use ratatui::layout::Rect;
use troupe_proto::text::{clip, one_line};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::Event;
use crate::ui::Canvas;

const MAX_CHARS: usize = 1000;

#[derive(Clone, Default)]
pub struct Field {
    text: String,
    /// The cursor, in bytes.
    at: usize,
}

impl Field {
    pub fn with(text: &str) -> Field {
        let text = one_line(text);
        Field { at: text.len(), text }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn handle(&mut self, event: Event<'_>) {
        let (before, after) = self.text.split_at(self.at);
        let back = self.at - before.graphemes(true).next_back().map_or(0, str::len);
        let forward = self.at + after.graphemes(true).next().map_or(0, str::len);
        let word = before.trim_end_matches([' ', '/']).rfind([' ', '/']).map_or(0, |at| at + 1);
        let (at, end) = (self.at, self.text.len());
        let (range, typed) = match event {
            Event::Key("Left" | "C-b") => (back..back, ""),
            Event::Key("Right" | "C-f") => (forward..forward, ""),
            Event::Key("Home" | "C-a") => (0..0, ""),
            Event::Key("End" | "C-e") => (end..end, ""),
            Event::Key("Backspace" | "C-h") => (back..at, ""),
            Event::Key("Delete" | "C-d") => (at..forward, ""),
            Event::Key("C-w" | "M-Backspace") => (word..at, ""),
            Event::Key("C-u") => (0..at, ""),
            Event::Key("C-k") => (at..end, ""),
            Event::Key("Space" | "S-Space") => (at..at, " "),
            Event::Key(text) if text.chars().count() == 1 => (at..at, text),
            Event::Paste(text) => (at..at, text.trim()),
            _ => return,
        };
        let room = MAX_CHARS.saturating_sub(self.text.chars().count());
        let typed = if room == 0 { String::new() } else { one_line(&clip(typed, room)) };
        self.at = range.start + typed.len();
        self.text.replace_range(range, &typed);
    }

    pub fn draw(&self, canvas: &mut Canvas, area: Rect) {
        let before = &self.text[..self.at];
        let starts = before.grapheme_indices(true).map(|(start, _)| start).rev();
        let start =
            starts.take_while(|start| before[*start..].width() + 1 < area.width.into()).last();
        let start = start.unwrap_or(self.at);
        canvas.left(area, &self.text[start..]);
        canvas.cursor = Some((area.x + before[start..].width() as u16, area.y).into());
    }
}
