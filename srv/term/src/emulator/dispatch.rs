//! Which control, escape sequence or control sequence does what.

use std::ops::Range;

use super::{Emulator, Mode};
use crate::{events::Event, parser::Csi};

impl Emulator {
    #[inline(always)]
    pub fn control(&mut self, byte: u8) {
        match byte {
            b'\r' => self.carriage_return(),
            b'\n' | 0x0b | 0x0c => self.line_feed(),
            b'\t' => self.tab_forward(1),
            0x07 => self.out.emit(Event::Bell),
            0x08 => self.backspace(),
            0x0e => self.charsets.invoke(1),
            0x0f => self.charsets.invoke(0),
            _ => {}
        }
    }

    #[inline(never)]
    fn line_feed(&mut self) {
        self.index();
        if self.modes.contains(Mode::NEWLINE) {
            self.carriage_return();
        }
    }

    pub fn esc(&mut self, intermediates: &[u8], action: u8) {
        match (intermediates, action) {
            ([], b'7') => self.save_cursor(),
            ([], b'8') => self.restore_cursor(),
            ([], b'D') => self.index(),
            ([], b'E') => {
                self.index();
                self.carriage_return();
            }
            ([], b'H') => self.tabs[self.screen.cursor.col] = true,
            ([], b'M') => self.reverse_index(),
            ([], b'Z') => self.report_identity(),
            ([], b'c') => self.full_reset(),
            ([], b'n') => self.charsets.invoke(2),
            ([], b'o') => self.charsets.invoke(3),
            ([b'#'], b'8') => self.fill_with_e(),
            ([slot @ b'('..=b'+'], name) => self.charsets.designate(slot - b'(', name),
            _ => {}
        }
    }

    #[inline(always)]
    pub fn csi(&mut self, csi: &Csi) {
        match (csi.private, csi.intermediate, csi.action) {
            (0, 0, b'm') => self.pen.apply_sgr(csi),
            (0, 0, _) => self.plain_csi(csi),
            _ => self.marked_csi(csi),
        }
    }

    fn plain_csi(&mut self, csi: &Csi) {
        let (first, count, col) = (csi.get(0), csi.count(0), self.screen.cursor.col);
        match csi.action {
            b'@' => self.insert_cells(count),
            b'A' => self.move_up(count),
            b'B' | b'e' => self.move_down(count),
            b'C' | b'a' => self.move_right(count),
            b'D' => self.move_left(count),
            b'E' => {
                self.move_down(count);
                self.carriage_return();
            }
            b'F' => {
                self.move_up(count);
                self.carriage_return();
            }
            b'G' | b'`' => self.go_to_col(count - 1),
            b'H' | b'f' => self.go_to(csi.count(1) - 1, count - 1),
            b'I' => self.tab_forward(count),
            b'J' => self.erase_in_display(first),
            b'K' => self.erase_in_line(first),
            b'L' => self.edit_lines(count, true),
            b'M' => self.edit_lines(count, false),
            b'P' => self.delete_cells(count),
            b'S' => self.scroll_up(count),
            b'T' if csi.params().len() == 1 => self.shift_down(self.region.clone(), count),
            b'X' => self.erase_cells(col..col + count),
            b'Z' => self.tab_back(count),
            b'b' => self.repeat(count),
            b'd' => self.go_to_row(count - 1),
            b'g' if first == 0 => self.tabs[col] = false,
            b'g' if first == 3 => self.tabs.fill(false),
            b'h' | b'l' => {
                for mode in csi.params().iter().filter_map(|&number| Mode::ansi(number)) {
                    self.modes.set(mode, csi.action == b'h');
                }
            }
            b'r' => {
                if let Some(region) = bounds(csi, self.rows) {
                    self.region = region;
                    self.go_to(0, 0);
                }
            }
            b's' if self.modes.contains(Mode::SIDE_MARGINS) => {
                if let Some(margins) = bounds(csi, self.cols) {
                    self.margins = margins;
                    self.go_to(0, 0);
                }
            }
            b's' => self.save_cursor(),
            b't' if first == 22 && csi.get(1) != 1 => self.push_title(),
            b't' if first == 23 && csi.get(1) != 1 => self.pop_title(),
            b'u' => self.restore_cursor(),
            _ => self.query(csi),
        }
    }

    /// A sequence with a private marker or an intermediate byte.
    fn marked_csi(&mut self, csi: &Csi) {
        let (first, numbers) = (csi.get(0), csi.params().iter().copied());
        match (csi.private, csi.intermediate, csi.action) {
            (b'?', 0, b'h') => numbers.for_each(|number| self.set_private_mode(number, true)),
            (b'?', 0, b'l') => numbers.for_each(|number| self.set_private_mode(number, false)),
            (b'?', 0, b's') => numbers.for_each(|number| self.save_private_mode(number)),
            (b'?', 0, b'r') => numbers.for_each(|number| self.restore_private_mode(number)),
            (b'?', 0, b'J') => self.erase_in_display(first),
            (b'?', 0, b'K') => self.erase_in_line(first),
            (b'>', 0, b'm') if matches!(first, 0 | 4) => {
                self.modify_other_keys = if first == 4 { csi.get(1).min(2) as u8 } else { 0 };
            }
            (b'>', 0, b'n') if first == 4 => self.modify_other_keys = 0,
            (b'>', 0, b'u') => self.push_kitty_flags(first),
            (b'<', 0, b'u') => self.pop_kitty_flags(csi.count(0)),
            (b'=', 0, b'u') => self.change_kitty_flags(first, csi.count(1)),
            (0, b' ', b'q') if first <= 6 => self.cursor_shape = first as u8,
            (0, b'!', b'p') => self.soft_reset(),
            _ => self.query(csi),
        }
    }
}

/// The range that DECSTBM or DECSLRM names, if it spans two cells or more.
fn bounds(csi: &Csi, size: usize) -> Option<Range<usize>> {
    let end = if csi.get(1) == 0 { size } else { csi.count(1).min(size) };
    (csi.count(0) < end).then(|| csi.count(0) - 1..end)
}
