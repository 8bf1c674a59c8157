//! A list to choose from by typing part of an entry.

use std::cmp::Reverse;

use ratatui::layout::{Margin, Rect};
use ratatui::style::Stylize;
use ratatui::text::Span;
use troupe_proto::vt::{Button, Mouse, MouseAction};

use super::{Event, Field, Flow, Overlay, Then, fuzzy};
use crate::ui::{Canvas, row};

pub struct Choice {
    pub mark: Span<'static>,
    pub name: String,
    pub detail: String,
    /// Shown at the right.
    pub aside: String,
    pub then: Then,
}

pub struct Picker {
    title: &'static str,
    choices: Vec<Choice>,
    query: Field,
    /// Indexes of `choices`, best first.
    matches: Vec<usize>,
    chosen: usize,
    top: usize,
    list: Rect,
}

impl Picker {
    pub fn new(title: &'static str, choices: Vec<Choice>) -> Picker {
        let matches = (0..choices.len()).collect();
        Picker {
            title,
            choices,
            query: Field::default(),
            matches,
            chosen: 0,
            top: 0,
            list: Rect::ZERO,
        }
    }

    fn filter(&mut self) {
        let score = |(index, Choice { name, detail, aside, .. }): (usize, &Choice)| {
            let text = format!("{name} {aside} {detail}");
            Some((Reverse(fuzzy::score(self.query.text(), &text)?), index))
        };
        let mut scored: Vec<_> = self.choices.iter().enumerate().filter_map(score).collect();
        scored.sort_unstable();
        (self.matches, self.chosen) = (scored.into_iter().map(|(_, index)| index).collect(), 0);
    }

    fn choose(&mut self, nth: usize) -> Flow {
        self.matches
            .get(nth)
            .map_or(Flow::Stay, |index| Flow::Run(self.choices.swap_remove(*index).then))
    }
}

impl Overlay for Picker {
    fn draw(&mut self, canvas: &mut Canvas) {
        let theme = canvas.theme;
        let rows = 2 + self.choices.len().clamp(1, 14) as u16;
        let inside = canvas.dialog(
            self.title,
            68,
            rows,
            &[("↑↓", "move"), ("Enter", "go"), ("Esc", "close")],
        );
        let rest = canvas.left(row(inside, 0), "❯ ".fg(theme.accent).bold());
        self.query.draw(canvas, rest);
        canvas.left(row(inside, 1), "─".repeat(inside.width.into()).fg(theme.border));
        self.list = Rect { y: inside.y + 2, height: inside.height.saturating_sub(2), ..inside };
        if self.matches.is_empty() {
            canvas.left(row(self.list, 0), "Nothing matches".fg(theme.muted));
        }
        self.top = self
            .top
            .max((self.chosen + 1).saturating_sub(self.list.height.into()))
            .min(self.chosen);
        for (line, nth) in self.list.rows().zip(self.top..self.matches.len()) {
            let choice = &self.choices[self.matches[nth]];
            if nth == self.chosen {
                let whole = line.outer(Margin::new(1, 0));
                canvas.fill(whole, theme.chosen);
                canvas.left(whole, "▎".fg(theme.accent));
            }
            let rest =
                canvas.left(line, vec![choice.mark.clone(), format!(" {}", choice.name).into()]);
            let rest = canvas.right(rest, format!(" {}", choice.aside).fg(theme.muted));
            canvas.left(rest, format!("  {}", choice.detail).trim_end().fg(theme.muted));
        }
    }

    fn handle(&mut self, event: Event<'_>) -> Flow {
        if let Some(step) = event.step(self.list.height) {
            let last = self.matches.len().saturating_sub(1);
            self.chosen = self.chosen.saturating_add_signed(step).min(last);
            return Flow::Stay;
        }
        match event {
            Event::Key("Enter") => self.choose(self.chosen),
            Event::Mouse(Mouse { action: MouseAction::Press(Button::Left), col, row, .. })
                if self.list.contains((col, row).into()) =>
            {
                self.choose(self.top + usize::from(row - self.list.y))
            }
            Event::Mouse(_) => Flow::Stay,
            _ => {
                self.query.handle(event);
                self.filter();
                Flow::Stay
            }
        }
    }
}
