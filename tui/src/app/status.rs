//! What the status line and the toast say, given the client's state.

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use super::keys::Prefix;
use super::{App, Tone};
use crate::ui::{Canvas, status, wrap};

impl App {
    pub(super) fn draw_status(&self, canvas: &mut Canvas, line: Rect) {
        let theme = self.theme;
        canvas.fill(line, theme.surface);
        let mut notes = self.notes();
        let copy = self.copy.as_ref().filter(|_| self.is_copying());
        if let Some(toast) = &self.toast {
            let color = match toast.tone {
                Tone::Plain => theme.good,
                Tone::Alert => theme.warning,
                Tone::Error => theme.bad,
            };
            if toast.text.width() < usize::from(line.width / 2) && copy.is_none() {
                notes.insert(0, format!(" {} ", toast.text).fg(color));
            } else {
                let rows = wrap(&toast.text, line.width.saturating_sub(4).min(96));
                let width = rows.iter().map(|row| row.width()).max().unwrap_or(0) as u16 + 4;
                let height = (rows.len().min(6) as u16 + 2).min(line.y);
                let inside = canvas.frame(
                    Rect::new(line.width.saturating_sub(width), 0, width, height),
                    "",
                    color,
                );
                for (row, text) in inside.rows().zip(rows) {
                    canvas.left(row, text);
                }
            }
        }
        match copy {
            _ if self.prefix == Prefix::Down => status::prefix(canvas, line, &self.keymap),
            Some(copy) => copy.status(canvas, line, &self.keymap),
            None => status::places(canvas, line, &self.server, &self.keymap, notes),
        }
    }

    /// What is unusual about this view, for the right of the status line.
    fn notes(&self) -> Vec<Span<'static>> {
        let theme = &self.theme;
        let pill = |text: &str, color| Span::styled(format!(" {text} "), theme.pill(color));
        let mut notes = Vec::new();
        if let Some(((_, tab), info)) = self.server.here().zip(self.server.focused()) {
            let room = self.frame.arrangement.pane(info.id).map(|pane| pane.body.size().clamped());
            let size = self.server.screens.get(&info.id).map(|screen| screen.size);
            if let Some(size) = size.filter(|_| size != room && info.status.is_live()) {
                let remedy = if self.options.read_only { "" } else { ", type to fit" };
                notes.push(format!(" {size}{remedy} ").fg(theme.muted));
            }
            let blocks = tab.root.blocks();
            if blocks.len() > self.frame.arrangement.panes.len() {
                let nth = blocks.iter().position(|block| *block == info.id).unwrap_or(0) + 1;
                notes.push(pill(&format!("ZOOM {nth}/{}", blocks.len()), theme.accent));
            }
        }
        let mail = self.unread_mail;
        notes.extend((mail > 0).then(|| pill(&format!("MAIL {mail}"), theme.accent)));
        notes.extend(self.needy_note());
        notes.extend(self.options.read_only.then(|| pill("READ-ONLY", theme.warning)));
        let elsewhere = self.server.link.endpoint().host.as_ref();
        notes.extend(elsewhere.map(|host| format!(" @{host} ").fg(theme.accent)));
        notes.extend(self.outage_noted.then(|| pill("RECONNECTING", theme.bad)));
        notes
    }
}
