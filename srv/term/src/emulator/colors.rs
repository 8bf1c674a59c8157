//! The colours that programs ask about or change: the host's, under the program's own.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use troupe_vt::{Color, HostColors, Line, Rgb};

use super::{Emulator, Mode};

#[derive(Default, Serialize, Deserialize)]
pub struct Colors {
    host: HostColors,
    palette: BTreeMap<u8, Rgb>,
    pub cursor: Option<Rgb>,
}

impl Colors {
    pub fn reset(&mut self) {
        self.palette.clear();
        self.cursor = None;
    }

    /// Replaces the palette entries that the program changed, so that the host's palette stays.
    pub fn resolve(&self, line: &mut Line) {
        for style in line.runs.iter_mut().map(|run| &mut run.style) {
            for color in [&mut style.fg, &mut style.bg, &mut style.underline_color] {
                if let Color::Indexed(index) = color
                    && let Some(&rgb) = self.palette.get(index)
                {
                    *color = Color::Rgb(rgb);
                }
            }
        }
    }

    fn fg(&self) -> Rgb {
        self.host.fg.unwrap_or(Rgb::of_palette(7))
    }

    fn bg(&self) -> Rgb {
        self.host.bg.unwrap_or(Rgb::of_palette(0))
    }

    fn indexed(&self, index: u8) -> Rgb {
        let host = || self.host.palette.iter().find(|(known, _)| *known == index).map(|it| it.1);
        self.palette.get(&index).copied().or_else(host).unwrap_or(Rgb::of_palette(index))
    }
}

impl Emulator {
    pub fn set_host_colors(&mut self, host: &HostColors) {
        if self.colors.host != *host {
            self.colors.host = host.clone();
            if self.modes.contains(Mode::REPORT_THEME) {
                self.report_theme();
            }
        }
    }

    pub(super) fn report_theme(&mut self) {
        let Rgb(r, g, b) = self.colors.bg();
        let light = 299 * u32::from(r) + 587 * u32::from(g) + 114 * u32::from(b) > 127_500;
        self.out.reply(format_args!("\x1b[?997;{}n", 1 + u8::from(light)));
    }

    /// OSC 4.
    pub(super) fn palette_colors(&mut self, pairs: &str, end: &str) {
        let mut fields = pairs.split(';');
        while let (Some(Ok(index)), Some(spec)) = (fields.next().map(str::parse), fields.next()) {
            if spec == "?" {
                self.report_color(&format!("4;{index}"), self.colors.indexed(index), end);
            } else if let Some(rgb) = parse_color(spec) {
                self.colors.palette.insert(index, rgb);
                self.screen.grid.touch_all();
            }
        }
    }

    /// OSC 104.
    pub(super) fn reset_palette(&mut self, indexes: &str) {
        if indexes.is_empty() {
            self.colors.palette.clear();
        }
        for index in indexes.split(';').filter_map(|index| index.parse().ok()) {
            self.colors.palette.remove(&index);
        }
        self.screen.grid.touch_all();
    }

    /// OSC 10, 11 and 12. The default colours are the host's, which one block may not change.
    pub(super) fn dynamic_colors(&mut self, first: u16, specs: &str, end: &str) {
        for (number, spec) in (first..=12).zip(specs.split(';')) {
            let current = match number {
                10 => self.colors.fg(),
                11 => self.colors.bg(),
                _ => self.colors.cursor.unwrap_or(self.colors.fg()),
            };
            if spec == "?" {
                self.report_color(&number.to_string(), current, end);
            } else if number == 12 {
                self.colors.cursor = parse_color(spec).or(self.colors.cursor);
            }
        }
    }

    fn report_color(&mut self, which: &str, Rgb(r, g, b): Rgb, end: &str) {
        let [r, g, b] = [r, g, b].map(|channel| u16::from(channel) * 0x101);
        self.out.reply(format_args!("\x1b]{which};rgb:{r:04x}/{g:04x}/{b:04x}{end}"));
    }
}

/// Reads `rgb:R/G/B` or `#RGB`, with one to four hex digits a channel.
fn parse_color(spec: &str) -> Option<Rgb> {
    let Some(digits) = spec.strip_prefix('#') else {
        return Rgb::from_hex(spec.strip_prefix("rgb:")?.split('/'));
    };
    let (r, rest) = digits.split_at_checked(digits.len() / 3)?;
    let (g, b) = rest.split_at_checked(r.len())?;
    Rgb::from_hex([r, g, b])
}
