//! The keys for what ambient calls make: the suggested prompt and the catch-up.

use ratatui::style::Stylize;
use ratatui::text::Line;
use troupe_proto::ambient::{CatchUp, CaughtUp};

use super::{App, Tone};
use crate::overlay::Pager;
use crate::ui::wrap;

impl App {
    pub(super) fn take_suggestion(&mut self) {
        match self.server.focused().and_then(|info| info.ready_suggestion()) {
            Some(text) => self.paste(text.into()),
            None => self.say(Tone::Plain, "there is no suggestion now"),
        }
    }

    pub(super) fn catch_up(&mut self) {
        self.say(Tone::Plain, "catching up…");
        self.request(&CatchUp {}, |app, agents| {
            if agents.is_empty() {
                return app.say(Tone::Plain, "no agent has moved");
            }
            app.toast = None;
            app.open(Pager::new("While you were away".into(), 76, move |cols, theme| {
                let mut lines = Vec::new();
                for CaughtUp { block, name, text, .. } in &agents {
                    lines.push(Line::from(
                        name.clone().unwrap_or_else(|| block.to_string()).fg(theme.accent).bold(),
                    ));
                    lines.extend(
                        wrap(text, cols.saturating_sub(2))
                            .into_iter()
                            .map(|row| format!("  {row}").into()),
                    );
                }
                lines
            }));
        });
    }
}
