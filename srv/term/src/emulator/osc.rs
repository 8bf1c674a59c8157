//! Operating system commands: titles, folders, links, the clipboard, notifications and shell marks.

use serde::{Deserialize, Serialize};

use super::{Emulator, resize::Redraw};
use crate::{
    events::{Event, MarkKind},
    row::Row,
    status::{self, Progress, StatusRecord, StatusState},
    unicode::printable,
};

const MAX_TITLE: usize = 1024;
const MAX_TITLE_STACK: usize = 16;
const MAX_TEXT: usize = 4096;

/// What the program has said about itself.
#[derive(Default, Serialize, Deserialize)]
pub struct Reported {
    pub title: String,
    titles: Vec<String>,
    pub cwd: Option<String>,
    pub status: Vec<StatusRecord>,
    status_seq: u64,
    pub progress: Option<Progress>,
    draft: Draft,
}

/// An OSC 99 notification, which may come in several parts.
#[derive(Default, Serialize, Deserialize)]
struct Draft {
    id: String,
    title: String,
    body: String,
}

impl Emulator {
    /// `end` is the terminator, which a reply mirrors, and `at` the index past it.
    pub fn osc(&mut self, body: &[u8], end: &str, at: usize) {
        let body = String::from_utf8_lossy(body);
        let (number, rest) = split(&body);
        let Ok(number) = number.parse() else { return };
        match number {
            0 | 2 => self.set_title(printable(rest.as_bytes(), MAX_TITLE)),
            4 => self.palette_colors(rest, end),
            7 => folder(rest).into_iter().for_each(|path| self.set_cwd(Some(path))),
            8 => self.set_link(split(rest).1),
            9 => match split(rest) {
                ("4", report) => self.set_progress(Progress::parse(report)),
                // ConEmu's other commands.
                (command, _) if matches!(command.parse(), Ok(1..=12u8)) => {}
                _ => self.notify("", rest),
            },
            10..=12 => self.dynamic_colors(number, rest, end),
            52 => self.write_clipboard(rest),
            99 => self.kitty_notification(rest),
            104 => self.reset_palette(rest),
            112 => self.colors.cursor = None,
            133 => self.shell_mark(rest, at),
            777 => {
                if let Some((title, body)) = rest.strip_prefix("notify;").map(split) {
                    self.notify(title, body);
                }
            }
            7501 if rest.starts_with('?') => self.out.reply(format_args!("\x1b]7501;?\x1b\\")),
            7501 => self.report_status(rest),
            7690 => rest.parse().into_iter().for_each(|id| self.out.emit(Event::Client(id))),
            _ => {}
        }
    }

    /// A command that was too long to keep; `start` is how it began.
    pub fn oversized_osc(&mut self, start: &[u8]) {
        if start.starts_with(b"52;") {
            self.out.emit(Event::ClipboardRefused);
        } else if start.starts_with(b"8;") {
            self.pen.link = 0;
        }
    }

    pub(super) fn reset_reported(&mut self) {
        self.set_title(String::new());
        self.set_progress(None);
        self.retain_status(|_| false);
        (self.reported.titles, self.reported.draft) = Default::default();
    }

    fn set_title(&mut self, title: String) {
        if self.reported.title != title {
            self.reported.title = title;
            self.out.emit(Event::Title);
        }
    }

    pub(super) fn push_title(&mut self) {
        let Reported { title, titles, .. } = &mut self.reported;
        if titles.len() >= MAX_TITLE_STACK {
            titles.remove(0);
        }
        titles.push(title.clone());
    }

    pub(super) fn pop_title(&mut self) {
        if let Some(title) = self.reported.titles.pop() {
            self.set_title(title);
        }
    }

    pub(super) fn set_cwd(&mut self, cwd: Option<String>) {
        if self.reported.cwd != cwd {
            self.reported.cwd = cwd;
            self.out.emit(Event::Cwd);
        }
    }

    fn set_progress(&mut self, progress: Option<Progress>) {
        if std::mem::replace(&mut self.reported.progress, progress) != progress {
            self.out.emit(Event::Progress);
        }
    }

    fn report_status(&mut self, report: &str) {
        let seq = self.reported.status_seq.saturating_add(1);
        if status::apply_report(&mut self.reported.status, report, seq) == Some(true) {
            self.reported.status_seq = seq;
            self.out.emit(Event::Status);
        }
    }

    fn retain_status(&mut self, keep: impl Fn(StatusState) -> bool) {
        let count = self.reported.status.len();
        self.reported.status.retain(|record| keep(record.state));
        if self.reported.status.len() != count {
            self.out.emit(Event::Status);
        }
    }

    fn set_link(&mut self, url: &str) {
        if self.links.wants_sweep() {
            let rows = self.screens().flat_map(|screen| screen.grid.iter());
            let used: Vec<u16> = rows.flat_map(Row::links).filter(|&id| id != 0).collect();
            self.links.sweep(used.into_iter());
        }
        self.pen.link = self.links.intern(url);
    }

    /// A read (`?`) is not base64, so it is dropped with anything else that is not.
    fn write_clipboard(&mut self, request: &str) {
        let Some((selection, base64)) = request.split_once(';') else { return };
        if base64.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte)) {
            let selection = "cpqs01234567".chars().filter(|c| selection.contains(*c)).collect();
            self.out.emit(Event::Clipboard { selection, base64: base64.to_owned() });
        }
    }

    fn notify(&mut self, title: &str, body: &str) {
        let title = printable(title.as_bytes(), MAX_TITLE);
        let body = printable(body.as_bytes(), MAX_TEXT);
        if !(title.is_empty() && body.is_empty()) {
            self.out.emit(Event::Notification { title, body });
        }
    }

    fn kitty_notification(&mut self, request: &str) {
        let (options, payload) = split(request);
        let option = |name| options.split(':').find_map(|option| option.strip_prefix(name));
        let draft = &mut self.reported.draft;
        let id = option("i=").unwrap_or_default();
        if draft.id != id {
            *draft = Draft { id: id.to_owned(), ..Draft::default() };
        }
        let part = match option("p=") {
            None | Some("title") => Some(&mut draft.title),
            Some("body") => Some(&mut draft.body),
            Some("icon" | "buttons") => None,
            Some(_) => return,
        };
        if let Some(part) = part.filter(|part| part.len() < MAX_TEXT) {
            match option("e=") {
                Some("1") => part.extend(status::decode_text(payload)),
                _ => part.push_str(payload),
            }
        }
        if option("d=") != Some("0") {
            let Draft { title, body, .. } = std::mem::take(draft);
            self.notify(&title, &body);
        }
    }

    /// OSC 133.
    fn shell_mark(&mut self, mark: &str, at: usize) {
        let (letter, options) = split(mark);
        let option = |name| options.split(';').find_map(|option| option.strip_prefix(name));
        let kind = match letter {
            "A" => MarkKind::Prompt,
            "B" => MarkKind::Input,
            "C" => MarkKind::Output,
            "D" => MarkKind::Done(split(options).0.parse().ok()),
            _ => return,
        };
        match kind {
            // A continuation or right-hand prompt starts no new command.
            MarkKind::Prompt if option("k=").is_some_and(|kind| kind != "i") => {}
            MarkKind::Prompt => {
                self.row().set_prompt(true);
                // A shell with a mark of its own beside ours names `redraw` in only one of them.
                self.prompt = Some(match option("redraw=") {
                    Some("0") => Redraw::Nothing,
                    Some("last") => Redraw::LastLine,
                    Some(_) => Redraw::All,
                    None => self.prompt.unwrap_or(Redraw::All),
                });
                self.retain_status(|state| {
                    !matches!(state, StatusState::Working | StatusState::Blocked)
                });
            }
            MarkKind::Input => {}
            MarkKind::Output | MarkKind::Done(_) => self.prompt = None,
        }
        let key = option("troupe=").filter(|key| !key.is_empty()).map(str::to_owned);
        self.out.emit(Event::Mark { at, kind, key });
    }
}

/// The text before and after the first semicolon.
fn split(text: &str) -> (&str, &str) {
    text.split_once(';').unwrap_or((text, ""))
}

/// The path in an OSC 7 URL.
fn folder(url: &str) -> Option<String> {
    let (scheme, rest) = url.split_once("://")?;
    let path = &rest[rest.find('/')?..];
    let path = match scheme {
        "file" => percent_encoding::percent_decode_str(path).decode_utf8().ok()?,
        "kitty-shell-cwd" => path.into(),
        _ => return None,
    };
    (path.len() <= MAX_TEXT && !path.contains(char::is_control)).then(|| path.into_owned())
}
