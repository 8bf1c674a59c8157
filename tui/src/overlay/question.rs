//! Questions: one answered with a line of text, and one with yes or no.

use ratatui::style::Stylize;

use super::{Event, Field, Flow, Overlay, Then};
use crate::app::App;
use crate::ui::{Canvas, row, wrap};

type Answered = Box<dyn FnOnce(&mut App, String)>;

pub struct Prompt {
    title: &'static str,
    field: Field,
    then: Option<Answered>,
}

impl Prompt {
    pub fn new(
        title: &'static str,
        text: &str,
        then: impl FnOnce(&mut App, String) + 'static,
    ) -> Prompt {
        Prompt { title, field: Field::with(text), then: Some(Box::new(then)) }
    }
}

impl Overlay for Prompt {
    fn draw(&mut self, canvas: &mut Canvas) {
        let inside = canvas.dialog(self.title, 52, 1, &[("Enter", "done"), ("Esc", "cancel")]);
        let rest = canvas.left(row(inside, 0), "❯ ".fg(canvas.theme.accent).bold());
        self.field.draw(canvas, rest);
    }

    fn handle(&mut self, event: Event<'_>) -> Flow {
        self.field.handle(event);
        let Some(then) = self.then.take_if(|_| matches!(event, Event::Key("Enter"))) else {
            return Flow::Stay;
        };
        let answer = self.field.text().trim().to_owned();
        Flow::Run(Box::new(move |app| then(app, answer)))
    }
}

pub struct Confirm {
    title: String,
    text: String,
    then: Option<Then>,
}

impl Confirm {
    pub fn new(title: String, text: String, then: impl FnOnce(&mut App) + 'static) -> Confirm {
        Confirm { title, text, then: Some(Box::new(then)) }
    }
}

impl Overlay for Confirm {
    fn draw(&mut self, canvas: &mut Canvas) {
        let cols = canvas.buffer.area.width.saturating_sub(4).min(52);
        let rows = wrap(&self.text, cols);
        let inside =
            canvas.dialog(&self.title, cols, rows.len() as u16, &[("y", "yes"), ("n", "no")]);
        for (line, text) in inside.rows().zip(rows) {
            canvas.left(line, text);
        }
    }

    fn handle(&mut self, event: Event<'_>) -> Flow {
        match event {
            Event::Key("y" | "Y") => self.then.take().map_or(Flow::Close, Flow::Run),
            Event::Key(_) => Flow::Close,
            _ => Flow::Stay,
        }
    }
}
