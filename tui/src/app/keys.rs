//! Where each key and paste goes: to a dialog, a binding, copy mode or the focused block.

use std::time::{Duration, Instant};

use troupe_proto::config::Chord;
use troupe_proto::view::{Input, MAX_PASTE};
use troupe_proto::vt::{Key, KeyAction, KeyCode};

use super::{App, Tone};
use crate::host::{HostEvent, Report, with_alt};
use crate::overlay::{Event, Flow};

/// How soon a repeating key must come again to need no prefix.
const REPEAT: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq)]
pub enum Prefix {
    Up,
    Down,
    /// Until then, the chord that was just used works again by itself, as do its fellows.
    Repeating(Instant),
    /// Something was closed with no question. Until then a `y` is the answer that tmux taught, and
    /// must not reach the next block, where it could approve an agent's dialog.
    Closed(Instant),
}

impl App {
    pub(super) fn handle(&mut self, event: HostEvent, now: Instant) {
        match event {
            HostEvent::Key(key) => self.key(key, Input::Key(key), now),
            HostEvent::Escaped(c) => self.key(with_alt(c), Input::Escaped(with_alt(c), c), now),
            HostEvent::Mouse(mouse) => self.mouse(mouse, now),
            HostEvent::Paste(bytes) => self.paste(bytes),
            HostEvent::PasteTooLarge => {
                let limit = MAX_PASTE >> 20;
                self.say(
                    Tone::Error,
                    format!("nothing was pasted: the limit is {limit} MB; use a file"),
                );
            }
            HostEvent::Focus(active) => (self.active, self.dirty) = (active, true),
            HostEvent::Report(Report::Attributes) => {
                self.send_colors();
                self.restyle();
            }
            HostEvent::Report(_) => {}
        }
    }

    fn key(&mut self, key: Key, input: Input, now: Instant) {
        // Shift may be let go first, so a release can name the other case.
        let code = match key.code {
            KeyCode::Char(c) => KeyCode::Char(c.to_ascii_lowercase()),
            code => code,
        };
        let taken =
            self.taken.iter().position(|taken| *taken == code).map(|at| self.taken.swap_remove(at));
        if key.action == KeyAction::Release || matches!(key.code, KeyCode::Other(_)) {
            if taken.is_none() && self.overlay.is_none() && !self.is_copying() {
                self.forward(input);
            }
        } else if self.take_key(key, now) {
            self.taken.push(code);
            self.dirty = true;
        } else {
            self.forward(input);
        }
    }

    /// Whether the key was ours.
    fn take_key(&mut self, key: Key, now: Instant) -> bool {
        self.dirty |= self.toast.take_if(|toast| toast.tone != Tone::Alert).is_some();
        let chord = Chord::from(key);
        if self.overlay.is_some() {
            self.in_overlay(Event::Key(&chord.0.to_string()));
            return true;
        }
        let is_prefix = chord == self.keymap.prefix;
        let prefix = std::mem::replace(&mut self.prefix, Prefix::Up);
        self.dirty |= prefix == Prefix::Down;
        let action = match prefix {
            // Doubled, the prefix is an ordinary key.
            Prefix::Down if is_prefix => None,
            Prefix::Down => match self.keymap.after_prefix(chord) {
                None => return true,
                action => action,
            },
            _ if is_prefix => {
                self.prefix = Prefix::Down;
                return true;
            }
            Prefix::Closed(until) if now < until && chord.0.to_string() == "y" => return true,
            // Letters never repeat: they may be the start of what the user types next.
            Prefix::Repeating(until) if now < until && !key.mods.is_empty() => self
                .keymap
                .after_prefix(chord)
                .filter(|action| action.repeats())
                .or(self.keymap.direct(chord)),
            _ => self.keymap.direct(chord),
        };
        match action {
            Some(action) => {
                if action.repeats() {
                    self.prefix = Prefix::Repeating(now + REPEAT);
                }
                self.act(action);
            }
            None if self.is_copying()
                && self.copy.as_ref().is_some_and(|copy| copy.yields(chord.0)) =>
            {
                self.leave_copy_mode();
                return false;
            }
            None if self.is_copying() => {
                self.in_copy_mode(|copy| copy.handle(Event::Key(&chord.0.to_string())))
            }
            None => return false,
        }
        true
    }

    pub(super) fn paste(&mut self, bytes: Vec<u8>) {
        self.dirty |= std::mem::replace(&mut self.prefix, Prefix::Up) == Prefix::Down;
        let searching =
            self.is_copying() && self.copy.as_ref().is_some_and(|copy| copy.is_typing());
        if self.overlay.is_some() {
            self.in_overlay(Event::Paste(&String::from_utf8_lossy(&bytes)));
        } else if searching {
            self.in_copy_mode(|copy| copy.handle(Event::Paste(&String::from_utf8_lossy(&bytes))));
        } else {
            if self.is_copying() {
                self.leave_copy_mode();
            }
            self.forward(Input::Paste(bytes));
        }
    }

    pub(super) fn in_overlay(&mut self, event: Event<'_>) {
        let Some(overlay) = &mut self.overlay else { return };
        self.dirty = true;
        let flow = if event.cancels() { Flow::Close } else { overlay.handle(event) };
        if !matches!(flow, Flow::Stay) {
            self.overlay = None;
        }
        if let Flow::Run(then) = flow {
            then(self);
        }
    }

    fn forward(&mut self, input: Input) {
        if let Some(block) = self.server.nav.focus().filter(|_| !self.options.read_only) {
            self.server.link.input(block, input);
        }
    }
}
