//! Colours and text attributes, and how they are written as SGR.

use std::io::Write;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Rgb(pub u8, pub u8, pub u8);

impl Rgb {
    /// An entry of xterm's palette. Themes change only the first sixteen.
    pub fn of_palette(index: u8) -> Rgb {
        const BASIC: [u32; 16] = [
            0x000000, 0xcd0000, 0x00cd00, 0xcdcd00, 0x0000ee, 0xcd00cd, 0x00cdcd, 0xe5e5e5,
            0x7f7f7f, 0xff0000, 0x00ff00, 0xffff00, 0x5c5cff, 0xff00ff, 0x00ffff, 0xffffff,
        ];
        const CUBE: [u8; 6] = [0, 95, 135, 175, 215, 255];
        let [_, r, g, b] = match index {
            ..16 => BASIC[usize::from(index)].to_be_bytes(),
            16..232 => [1, 36, 6, 1].map(|place| CUBE[usize::from((index - 16) / place % 6)]),
            _ => [8 + 10 * (index - 232); 4],
        };
        Rgb(r, g, b)
    }

    /// From the first three channels, each of one to four hex digits.
    pub fn from_hex<'a>(channels: impl IntoIterator<Item = &'a str>) -> Option<Rgb> {
        let mut channels = channels.into_iter().map(|digits| {
            let value = u32::from_str_radix(digits, 16).ok().filter(|_| digits.len() <= 4)?;
            Some((value * 255 / ((1 << (4 * digits.len())) - 1)) as u8)
        });
        Some(Rgb(channels.next()??, channels.next()??, channels.next()??))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Color {
    #[default]
    Default,
    Indexed(u8),
    Rgb(Rgb),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Underline {
    #[default]
    None,
    Single,
    Double,
    Curly,
    Dotted,
    Dashed,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
    pub struct Attrs: u8 {
        const BOLD = 1;
        const DIM = 1 << 1;
        const ITALIC = 1 << 2;
        const BLINK = 1 << 3;
        const REVERSE = 1 << 4;
        const HIDDEN = 1 << 5;
        const STRIKE = 1 << 6;
        const OVERLINE = 1 << 7;
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Style {
    pub fg: Color,
    pub bg: Color,
    pub underline_color: Color,
    pub underline: Underline,
    pub attrs: Attrs,
}

impl Style {
    /// Appends one SGR sequence that sets exactly this style, whatever was set before.
    pub fn write_sgr(&self, out: &mut Vec<u8>) {
        const CODES: [&str; 8] = [";1", ";2", ";3", ";5", ";7", ";8", ";9", ";53"];
        out.extend_from_slice(b"\x1b[0");
        for attr in self.attrs {
            out.extend_from_slice(CODES[attr.bits().trailing_zeros() as usize].as_bytes());
        }
        // Writing to a `Vec` cannot fail.
        let _ = match self.underline {
            Underline::None => Ok(()),
            Underline::Single => write!(out, ";4"),
            shape => write!(out, ";4:{}", shape as u8),
        };
        for (color, base) in [(self.fg, 30), (self.bg, 40), (self.underline_color, 50)] {
            let _ = match color {
                Color::Default => Ok(()),
                Color::Indexed(n @ 0..8) if base < 50 => write!(out, ";{}", base + n),
                Color::Indexed(n @ 8..16) if base < 50 => write!(out, ";{}", base + 52 + n),
                Color::Indexed(n) => write!(out, ";{};5;{n}", base + 8),
                Color::Rgb(Rgb(r, g, b)) => write!(out, ";{};2;{r};{g};{b}", base + 8),
            };
        }
        out.push(b'm');
    }
}
