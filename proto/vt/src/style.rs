//! Colours and text attributes, and how they are written as SGR.

use std::io::Write;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Rgb(pub u8, pub u8, pub u8);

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
