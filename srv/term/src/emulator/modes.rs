//! The modes that a program can switch, and the kitty keyboard stack.

use serde::{Deserialize, Serialize};
use troupe_vt::MouseMode;

use super::Emulator;

const MAX_KITTY_DEPTH: usize = 32;
const KITTY_FLAGS: u16 = 0b1_1111;

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
    pub struct Mode: u32 {
        const INSERT = 1;
        const NEWLINE = 1 << 1;
        const APP_CURSOR = 1 << 2;
        const ORIGIN = 1 << 3;
        const AUTO_WRAP = 1 << 4;
        const CURSOR_VISIBLE = 1 << 5;
        const REVERSE_WRAP = 1 << 6;
        const BACKSPACE_IS_BS = 1 << 7;
        const SIDE_MARGINS = 1 << 8;
        const MOUSE_PRESS = 1 << 9;
        const MOUSE_CLICK = 1 << 10;
        const MOUSE_DRAG = 1 << 11;
        const MOUSE_MOTION = 1 << 12;
        const MOUSE_UTF8 = 1 << 13;
        const MOUSE_SGR = 1 << 14;
        const MOUSE_URXVT = 1 << 15;
        const MOUSE_PIXELS = 1 << 16;
        const FOCUS = 1 << 17;
        const ALTERNATE_SCROLL = 1 << 18;
        const BRACKETED_PASTE = 1 << 19;
        const SYNCHRONIZED = 1 << 20;
        const REPORT_THEME = 1 << 21;
        const REPORT_SIZE = 1 << 22;
    }
}

impl Mode {
    pub const INITIAL: Mode =
        Mode::AUTO_WRAP.union(Mode::CURSOR_VISIBLE).union(Mode::ALTERNATE_SCROLL);
    const TRACKING: Mode = Mode::MOUSE_PRESS
        .union(Mode::MOUSE_CLICK)
        .union(Mode::MOUSE_DRAG)
        .union(Mode::MOUSE_MOTION);
    const ENCODING: Mode =
        Mode::MOUSE_UTF8.union(Mode::MOUSE_SGR).union(Mode::MOUSE_URXVT).union(Mode::MOUSE_PIXELS);

    pub fn ansi(number: u16) -> Option<Mode> {
        match number {
            4 => Some(Mode::INSERT),
            20 => Some(Mode::NEWLINE),
            _ => None,
        }
    }

    pub fn private(number: u16) -> Option<Mode> {
        Some(match number {
            1 => Mode::APP_CURSOR,
            6 => Mode::ORIGIN,
            7 => Mode::AUTO_WRAP,
            9 => Mode::MOUSE_PRESS,
            25 => Mode::CURSOR_VISIBLE,
            45 => Mode::REVERSE_WRAP,
            67 => Mode::BACKSPACE_IS_BS,
            69 => Mode::SIDE_MARGINS,
            1000 => Mode::MOUSE_CLICK,
            1002 => Mode::MOUSE_DRAG,
            1003 => Mode::MOUSE_MOTION,
            1004 => Mode::FOCUS,
            1005 => Mode::MOUSE_UTF8,
            1006 => Mode::MOUSE_SGR,
            1007 => Mode::ALTERNATE_SCROLL,
            1015 => Mode::MOUSE_URXVT,
            1016 => Mode::MOUSE_PIXELS,
            2004 => Mode::BRACKETED_PASTE,
            2026 => Mode::SYNCHRONIZED,
            2031 => Mode::REPORT_THEME,
            2048 => Mode::REPORT_SIZE,
            _ => return None,
        })
    }

    pub fn mouse(self) -> MouseMode {
        match self & Mode::TRACKING {
            Mode::MOUSE_MOTION => MouseMode::Motion,
            Mode::MOUSE_DRAG => MouseMode::Drag,
            Mode::MOUSE_CLICK | Mode::MOUSE_PRESS => MouseMode::Click,
            _ => MouseMode::Off,
        }
    }
}

impl Emulator {
    pub(super) fn set_private_mode(&mut self, number: u16, on: bool) {
        match (number, on) {
            (47 | 1047, true) => self.enter_alternate_screen(),
            (47 | 1047, false) => self.leave_alternate_screen(),
            (1048, true) => self.save_cursor(),
            (1048, false) => self.restore_cursor(),
            (1049, true) if self.parked.is_some() => self.clear_screen(),
            (1049, true) => {
                self.save_cursor();
                self.enter_alternate_screen();
            }
            // Programs also send this to be safe, and an old saved cursor would then overwrite text.
            (1049, false) if self.parked.is_some() => {
                self.leave_alternate_screen();
                self.restore_cursor();
            }
            _ => Mode::private(number).into_iter().for_each(|mode| self.set_mode(mode, on)),
        }
    }

    fn set_mode(&mut self, mode: Mode, on: bool) {
        match (mode, on) {
            (Mode::SYNCHRONIZED, false) if self.modes.contains(mode) => {
                self.frames_completed = self.frames_completed.wrapping_add(1);
            }
            (Mode::SIDE_MARGINS, false) => self.margins = 0..self.cols,
            (Mode::REPORT_SIZE, true) => self.report_size(),
            _ if Mode::TRACKING.contains(mode) => self.modes.remove(Mode::TRACKING),
            (_, true) if Mode::ENCODING.contains(mode) => self.modes.remove(Mode::ENCODING),
            _ => {}
        }
        self.modes.set(mode, on);
        if mode == Mode::ORIGIN {
            self.go_to(0, 0);
        }
    }

    pub(super) fn save_private_mode(&mut self, number: u16) {
        if let Some(mode) = Mode::private(number) {
            self.saved_modes.set(mode, self.modes.contains(mode));
        }
    }

    pub(super) fn restore_private_mode(&mut self, number: u16) {
        if let Some(mode) = Mode::private(number) {
            self.set_mode(mode, self.saved_modes.contains(mode));
        }
    }

    pub(super) fn push_kitty_flags(&mut self, flags: u16) {
        let stack = &mut self.screen.kitty;
        if stack.len() >= MAX_KITTY_DEPTH {
            stack.remove(0);
        }
        stack.push((flags & KITTY_FLAGS) as u8);
    }

    pub(super) fn pop_kitty_flags(&mut self, count: usize) {
        let stack = &mut self.screen.kitty;
        stack.truncate(stack.len().saturating_sub(count));
    }

    pub(super) fn change_kitty_flags(&mut self, flags: u16, how: usize) {
        let old = u16::from(self.screen.kitty_flags());
        let new = match how {
            1 => flags,
            2 => old | flags,
            3 => old & !flags,
            _ => return,
        };
        self.pop_kitty_flags(1);
        self.push_kitty_flags(new);
    }
}
