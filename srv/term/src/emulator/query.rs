//! Answers to a program's questions. None repeats text that output chose, which would be typed input.

use troupe_vt::Size;

use super::{Emulator, Mode};
use crate::parser::Csi;

/// No one cell size holds for every client, so programs that need one get this.
pub const CELL_PIXELS: Size = Size { cols: 10, rows: 20 };

/// What XTGETTCAP tells beyond the `xterm-256color` entry; `None` for a flag.
const CAPABILITIES: [(&str, Option<&str>); 9] = [
    ("TN", Some("xterm-256color")),
    ("Co", Some("256")),
    ("colors", Some("256")),
    ("RGB", Some("8")),
    ("Tc", None),
    ("Su", None),
    ("Smulx", Some("\x1b[4:%p1%dm")),
    ("Setulc", Some("\x1b[58:2::%p1%{65536}%/%d:%p1%{256}%/%{255}%&%d:%p1%{255}%&%dm")),
    ("Ms", Some("\x1b]52;%p1%s;%p2%s\x07")),
];

impl Emulator {
    pub(super) fn query(&mut self, csi: &Csi) {
        let (cols, rows) = self.addressable();
        let col = self.screen.cursor.col.saturating_sub(cols.start) + 1;
        let row = self.screen.cursor.row.saturating_sub(rows.start) + 1;
        let (width, height) = self.pixels();
        let out = &mut self.out;
        match (csi.private, csi.intermediate, csi.action, csi.get(0)) {
            (0, 0, b'c', 0) => self.report_identity(),
            (b'>', 0, b'c', 0) => out.reply(format_args!("\x1b[>1;10;0c")),
            (b'=', 0, b'c', 0) => out.reply(format_args!("\x1bP!|00000000\x1b\\")),
            (b'>', 0, b'q', 0) => {
                out.reply(format_args!("\x1bP>|troupe {}\x1b\\", env!("CARGO_PKG_VERSION")));
            }
            (0, 0, b'n', 5) => out.reply(format_args!("\x1b[0n")),
            (0, 0, b'n', 6) => out.reply(format_args!("\x1b[{row};{col}R")),
            (b'?', 0, b'n', 6) => out.reply(format_args!("\x1b[?{row};{col};1R")),
            (b'?', 0, b'n', 996) => self.report_theme(),
            (b'?', 0, b'u', _) => out.reply(format_args!("\x1b[?{}u", self.screen.kitty_flags())),
            (b'?', 0, b'm', 4) => out.reply(format_args!("\x1b[>4;{}m", self.modify_other_keys)),
            (0, 0, b't', 14) => out.reply(format_args!("\x1b[4;{height};{width}t")),
            (0, 0, b't', 16) => {
                out.reply(format_args!("\x1b[6;{};{}t", CELL_PIXELS.rows, CELL_PIXELS.cols));
            }
            (0, 0, b't', what @ (18 | 19)) => {
                out.reply(format_args!("\x1b[{};{};{}t", what - 10, self.rows, self.cols));
            }
            (0, b'$', b'p', number) => {
                let state = mode_state(Mode::ansi(number).map(|mode| self.modes.contains(mode)));
                out.reply(format_args!("\x1b[{number};{state}$y"));
            }
            (b'?', b'$', b'p', number) => {
                let state = match number {
                    47 | 1047 | 1049 => mode_state(Some(self.parked.is_some())),
                    // Grapheme clusters are always on.
                    2027 => 3,
                    _ => mode_state(Mode::private(number).map(|mode| self.modes.contains(mode))),
                };
                out.reply(format_args!("\x1b[?{number};{state}$y"));
            }
            _ => {}
        }
    }

    fn pixels(&self) -> (usize, usize) {
        (self.cols * usize::from(CELL_PIXELS.cols), self.rows * usize::from(CELL_PIXELS.rows))
    }

    /// A VT220 with colour and clipboard writes.
    pub(super) fn report_identity(&mut self) {
        self.out.reply(format_args!("\x1b[?62;22;52c"));
    }

    pub(super) fn report_size(&mut self) {
        let (width, height) = self.pixels();
        self.out.reply(format_args!("\x1b[48;{};{};{height};{width}t", self.rows, self.cols));
    }

    pub fn dcs(&mut self, body: &[u8]) {
        match body {
            [b'$', b'q', setting @ ..] => self.report_setting(setting),
            [b'+', b'q', names @ ..] => {
                names.split(|&byte| byte == b';').for_each(|name| self.report_capability(name));
            }
            _ => {}
        }
    }

    /// DECRQSS.
    fn report_setting(&mut self, setting: &[u8]) {
        let value = match setting {
            b"m" => {
                let mut sgr = Vec::new();
                self.pen.style().write_sgr(&mut sgr);
                String::from_utf8_lossy(&sgr["\x1b[".len()..]).into_owned()
            }
            b"r" => format!("{};{}r", self.region.start + 1, self.region.end),
            b"s" => format!("{};{}s", self.margins.start + 1, self.margins.end),
            b" q" => format!("{} q", self.cursor_shape),
            _ => return self.out.reply(format_args!("\x1bP0$r\x1b\\")),
        };
        self.out.reply(format_args!("\x1bP1$r{value}\x1b\\"));
    }

    /// XTGETTCAP.
    fn report_capability(&mut self, hex_name: &[u8]) {
        let asked = |name: &str| {
            hex_name.len() == 2 * name.len() && hex(name).as_bytes().eq_ignore_ascii_case(hex_name)
        };
        let answer = match CAPABILITIES.iter().find(|(name, _)| asked(name)) {
            Some((name, Some(value))) => format!("1+r{}={}", hex(name), hex(value)),
            Some((name, None)) => format!("1+r{}", hex(name)),
            None => "0+r".to_owned(),
        };
        self.out.reply(format_args!("\x1bP{answer}\x1b\\"));
    }
}

fn mode_state(set: Option<bool>) -> u8 {
    set.map_or(0, |set| if set { 1 } else { 2 })
}

fn hex(text: &str) -> String {
    text.bytes().map(|byte| format!("{byte:02X}")).collect()
}
