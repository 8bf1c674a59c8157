//! The user's mail: its count, the list, and a message with a line for the answer.

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use troupe_proto::config::Action;
use troupe_proto::mail::{ListMail, MailState, Message, Priority, ReadMail, SendMail};
use troupe_proto::presence::Party;
use troupe_proto::text::{clip, one_line};

use super::{App, Tone};
use crate::overlay::{Choice, Event, Field, Flow, Overlay, Picker};
use crate::ui::{Canvas, age, block, row, wrap};

const LISTED: usize = 200;
const COLS: u16 = 76;

impl App {
    pub(super) fn count_mail(&mut self) {
        let count = ListMail { r#as: None, limit: Some(0), inbox: true };
        self.request(&count, |app, page| app.unread_mail = page.body.remaining);
    }

    pub(super) fn mail_came(&mut self, from: Party) {
        let keys = self.keymap.hint(Action::Inbox).map(|keys| format!("; {keys} opens it"));
        let text = format!("mail from {}", self.sender(from, None));
        self.notify("troupe", &text);
        self.say(Tone::Alert, text + &keys.unwrap_or_default());
    }

    fn sender(&self, from: Party, name: Option<&str>) -> String {
        match (from, name) {
            (_, Some(name)) => format!("{name} ({from})"),
            (Party::Block(id), _) if let Some(info) = self.server.blocks.get(&id) => {
                block::full_name(info)
            }
            _ => from.to_string(),
        }
    }

    pub(super) fn inbox(&mut self) {
        self.ask(&ListMail { r#as: None, limit: Some(LISTED), inbox: true }, |app, page| {
            let choice = |message: Message| Choice {
                mark: match (message.state, message.priority) {
                    (MailState::Read, _) => " ".into(),
                    (_, Priority::High | Priority::Critical) => "!".fg(app.theme.bad),
                    _ => "●".fg(app.theme.accent),
                },
                name: clip(&app.sender(message.from, message.from_name.as_deref()), 24),
                detail: one_line(&clip(&text_of(&message), 200)),
                aside: age(message.at),
                then: Box::new(move |app| app.open_letter(message)),
            };
            match page.body.messages.into_iter().rev().map(choice).collect::<Vec<_>>() {
                none if none.is_empty() => app.say(Tone::Plain, "no mail"),
                choices => app.open(Picker::new("Inbox", choices)),
            }
        });
    }

    fn open_letter(&mut self, message: Message) {
        if !self.options.read_only {
            self.tell(&ReadMail { id: Some(message.id), ..ReadMail::default() });
        }
        let sender = self.sender(message.from, message.from_name.as_deref());
        let can_answer = !self.options.read_only && message.from != Party::Troupe;
        self.open(Letter {
            title: format!("From {}, {}", clip(&sender, 40), message.category),
            text: text_of(&message).replace('\t', "    "),
            answer: can_answer.then(|| (message.from, Field::default())),
            top: 0,
            page: 1,
        });
    }
}

fn text_of(message: &Message) -> String {
    match &message.withheld {
        Some(rule) => format!("(withheld by the rule {rule:?})"),
        None => message.text.clone(),
    }
}

#[derive(Clone)]
struct Letter {
    title: String,
    text: String,
    answer: Option<(Party, Field)>,
    top: usize,
    page: u16,
}

impl Overlay for Letter {
    fn draw(&mut self, canvas: &mut Canvas) {
        let (screen, theme) = (canvas.buffer.area, canvas.theme);
        let cols = COLS.min(screen.width.saturating_sub(4));
        let rows = wrap(&self.text, cols);
        let below = if self.answer.is_some() { 2 } else { 0 };
        let is_answered =
            self.answer.as_ref().is_some_and(|(_, field)| !field.text().trim().is_empty());
        let footer = [
            ("↑↓", "scroll"),
            ("Enter", if is_answered { "send" } else { "back" }),
            ("Esc", "close"),
        ];
        let height = rows.len().min(screen.height.into()) as u16 + below;
        let inside = canvas.dialog(&self.title, cols, height, &footer);
        self.page = inside.height.saturating_sub(below);
        self.top = self.top.min(rows.len().saturating_sub(self.page.into()));
        let body = Rect { height: self.page, ..inside };
        for (line, text) in body.rows().zip(rows.into_iter().skip(self.top)) {
            canvas.left(line, text);
        }
        if let Some((_, field)) = &self.answer {
            canvas.left(row(inside, self.page), "─".repeat(inside.width.into()).fg(theme.border));
            let rest = canvas.left(row(inside, self.page + 1), "Answer ❯ ".fg(theme.accent).bold());
            field.draw(canvas, rest);
        }
    }

    fn handle(&mut self, event: Event<'_>) -> Flow {
        match (event.step(self.page), event, &mut self.answer) {
            (Some(step), ..) => self.top = self.top.saturating_add_signed(step),
            (_, Event::Key("Enter"), Some((to, field))) if !field.text().trim().is_empty() => {
                let mail = SendMail {
                    to: to.to_string(),
                    text: field.text().into(),
                    ..SendMail::default()
                };
                let letter = self.clone();
                return Flow::Run(Box::new(move |app| {
                    // It stays until the answer is stored, so that a refusal costs no typing.
                    app.open(letter);
                    let sent = format!("sent to {}", mail.to);
                    app.ask(&mail, |app, _| {
                        app.overlay = None;
                        app.say(Tone::Plain, sent);
                    });
                }));
            }
            (_, Event::Key("Enter"), _) => return Flow::Run(Box::new(App::inbox)),
            (.., Some((_, field))) => field.handle(event),
            _ => {}
        }
        Flow::Stay
    }
}
