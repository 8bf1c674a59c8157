//! Mouse events in each of xterm's encodings.

use troupe_vt::{Button, KeyCode, Mods, Mouse, MouseAction, MouseMode};

use super::put;
use crate::emulator::{CELL_PIXELS, Mode};

pub const ROWS_PER_NOTCH: usize = 3;
const NO_BUTTON: u32 = 3;
const MOVED: u32 = 32;
/// The oldest encodings add this to each number to make it printable.
const OFFSET: u32 = 32;

/// The key that the wheel stands for in a full-screen program that does not track the mouse.
pub fn as_arrow(mouse: Mouse, modes: Mode) -> Option<KeyCode> {
    match mouse.action {
        _ if modes.mouse() != MouseMode::Off || !modes.contains(Mode::ALTERNATE_SCROLL) => None,
        MouseAction::Press(Button::WheelUp) => Some(KeyCode::Up),
        MouseAction::Press(Button::WheelDown) => Some(KeyCode::Down),
        _ => None,
    }
}

pub fn encode(mouse: Mouse, modes: Mode, out: &mut Vec<u8>) {
    let presses_only = modes.contains(Mode::MOUSE_PRESS);
    let sgr = modes.intersects(Mode::MOUSE_SGR | Mode::MOUSE_PIXELS);
    let (needs, mut code) = match mouse.action {
        MouseAction::Press(button) => (MouseMode::Click, number(button)),
        MouseAction::Release(button) if presses_only || (64..68).contains(&number(button)) => {
            return;
        }
        MouseAction::Release(button) if sgr => (MouseMode::Click, number(button)),
        MouseAction::Release(_) => (MouseMode::Click, NO_BUTTON),
        MouseAction::Drag(button) => (MouseMode::Drag, MOVED + number(button)),
        MouseAction::Move => (MouseMode::Motion, MOVED + NO_BUTTON),
    };
    if modes.mouse() < needs {
        return;
    }
    if !presses_only {
        code += u32::from((mouse.mods & (Mods::SHIFT | Mods::ALT | Mods::CTRL)).bits()) << 2;
    }
    let place = |cell: u16, pixels: u16| match modes.contains(Mode::MOUSE_PIXELS) {
        true => u32::from(cell) * u32::from(pixels) + u32::from(pixels / 2),
        false => u32::from(cell) + 1,
    };
    let (x, y) = (place(mouse.col, CELL_PIXELS.cols), place(mouse.row, CELL_PIXELS.rows));
    let values = [code, x, y].map(|value| value + OFFSET);
    if sgr {
        let last = if matches!(mouse.action, MouseAction::Release(_)) { 'm' } else { 'M' };
        put(out, format_args!("\x1b[<{code};{x};{y}{last}"));
    } else if modes.contains(Mode::MOUSE_URXVT) {
        put(out, format_args!("\x1b[{};{x};{y}M", code + OFFSET));
    } else if modes.contains(Mode::MOUSE_UTF8) {
        if let [Some(code), Some(x), Some(y)] = values.map(char::from_u32) {
            put(out, format_args!("\x1b[M{code}{x}{y}"));
        }
    } else if let [Ok(code), Ok(x), Ok(y)] = values.map(u8::try_from) {
        out.extend_from_slice(&[0x1b, b'[', b'M', code, x, y]);
    }
}

fn number(button: Button) -> u32 {
    match button {
        Button::Left => 0,
        Button::Middle => 1,
        Button::Right => 2,
        Button::WheelUp => 64,
        Button::WheelDown => 65,
        Button::WheelLeft => 66,
        Button::WheelRight => 67,
        Button::Back => 128,
        Button::Forward => 129,
    }
}
