//! Dialogs, which take the keyboard until they close. Each is generic: what it is for is the
//! closure that it runs.

mod diff;
mod field;
mod fuzzy;
pub mod help;
mod pager;
mod picker;
mod question;

pub use diff::DiffView;
pub use field::Field;
pub use pager::Pager;
pub use picker::{Choice, Picker};
pub use question::{Confirm, Prompt};
use troupe_proto::vt::{Button, Mouse, MouseAction};

use crate::app::App;
use crate::ui::Canvas;

pub type Then = Box<dyn FnOnce(&mut App)>;

pub enum Flow {
    Stay,
    Close,
    /// Closes, and then does this.
    Run(Then),
}

/// Input as a dialog gets it. Esc, Ctrl-C, Ctrl-G and a click outside have closed it already.
#[derive(Clone, Copy)]
pub enum Event<'a> {
    /// By name, as in `config.toml`: `Enter`, `C-n`, `Space`, `x`.
    Key(&'a str),
    Paste(&'a str),
    Mouse(Mouse),
}

pub trait Overlay {
    fn draw(&mut self, canvas: &mut Canvas);
    fn handle(&mut self, event: Event<'_>) -> Flow;
}

impl Event<'_> {
    pub fn cancels(self) -> bool {
        matches!(self, Event::Key("Esc" | "C-[" | "C-c" | "C-g"))
    }

    /// How many rows down a list it moves.
    pub fn step(self, page: u16) -> Option<isize> {
        match self {
            Event::Key("Down" | "C-n" | "C-j" | "Tab") => Some(1),
            Event::Key("Up" | "C-p" | "S-Tab") => Some(-1),
            Event::Key("PageDown") => Some(page as isize),
            Event::Key("PageUp") => Some(-(page as isize)),
            Event::Mouse(Mouse { action: MouseAction::Press(Button::WheelDown), .. }) => Some(1),
            Event::Mouse(Mouse { action: MouseAction::Press(Button::WheelUp), .. }) => Some(-1),
            _ => None,
        }
    }
}
