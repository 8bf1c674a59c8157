//! A cell's style and link, packed so that comparing and copying them is cheap.

use serde::{Deserialize, Serialize};
use troupe_vt::{Attrs, Color, Rgb, Style, Underline};

use crate::parser::Csi;

const INDEXED: u32 = 1 << 24;
const RGB: u32 = 2 << 24;
const UNDERLINE_SHIFT: u16 = 8;
const UNDERLINES: [Underline; 6] = [
    Underline::None,
    Underline::Single,
    Underline::Double,
    Underline::Curly,
    Underline::Dotted,
    Underline::Dashed,
];

/// Zero is the default in every field.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pen {
    pub fg: u32,
    pub bg: u32,
    pub underline_color: u32,
    /// [`Attrs`] in the low byte, [`Underline`] in the high one.
    pub flags: u16,
    /// An id in [`crate::links::Links`].
    pub link: u16,
}

impl Pen {
    pub fn new(style: Style, link: u16) -> Pen {
        let pack = |color| match color {
            Color::Default => 0,
            Color::Indexed(n) => INDEXED | u32::from(n),
            Color::Rgb(Rgb(r, g, b)) => RGB | u32::from_be_bytes([0, r, g, b]),
        };
        Pen {
            fg: pack(style.fg),
            bg: pack(style.bg),
            underline_color: pack(style.underline_color),
            flags: u16::from(style.attrs.bits()) | (style.underline as u16) << UNDERLINE_SHIFT,
            link,
        }
    }

    pub fn style(self) -> Style {
        let unpack = |color: u32| match color.to_be_bytes() {
            [0, ..] => Color::Default,
            [1, .., n] => Color::Indexed(n),
            [_, r, g, b] => Color::Rgb(Rgb(r, g, b)),
        };
        let underline = UNDERLINES.get(usize::from(self.flags >> UNDERLINE_SHIFT));
        Style {
            fg: unpack(self.fg),
            bg: unpack(self.bg),
            underline_color: unpack(self.underline_color),
            underline: underline.copied().unwrap_or_default(),
            attrs: Attrs::from_bits_retain(self.flags as u8),
        }
    }

    /// What erased cells get: the background alone.
    pub fn eraser(self) -> Pen {
        Pen { bg: self.bg, ..Pen::default() }
    }

    pub fn is_default(self) -> bool {
        self.fg | self.bg | self.underline_color | u32::from(self.flags | self.link) == 0
    }

    #[inline]
    pub fn apply_sgr(&mut self, csi: &Csi) {
        let mut at = 0;
        while let Some(&code) = csi.params().get(at) {
            at += 1;
            let parts = csi.subparams(at);
            at += parts.len();
            match code {
                0 => *self = Pen { link: self.link, ..Pen::default() },
                1 => self.set(Attrs::BOLD),
                2 => self.set(Attrs::DIM),
                3 => self.set(Attrs::ITALIC),
                4 => self.underline(parts.first().map_or(1, |&n| if n > 5 { 1 } else { n })),
                5 | 6 => self.set(Attrs::BLINK),
                7 => self.set(Attrs::REVERSE),
                8 => self.set(Attrs::HIDDEN),
                9 => self.set(Attrs::STRIKE),
                21 => self.underline(Underline::Double as u16),
                22 => self.unset(Attrs::BOLD | Attrs::DIM),
                23 => self.unset(Attrs::ITALIC),
                24 => self.underline(0),
                25 => self.unset(Attrs::BLINK),
                27 => self.unset(Attrs::REVERSE),
                28 => self.unset(Attrs::HIDDEN),
                29 => self.unset(Attrs::STRIKE),
                30..=37 => self.fg = INDEXED | u32::from(code - 30),
                39 => self.fg = 0,
                40..=47 => self.bg = INDEXED | u32::from(code - 40),
                49 => self.bg = 0,
                53 => self.set(Attrs::OVERLINE),
                55 => self.unset(Attrs::OVERLINE),
                59 => self.underline_color = 0,
                90..=97 => self.fg = INDEXED | u32::from(code - 82),
                100..=107 => self.bg = INDEXED | u32::from(code - 92),
                38 | 48 | 58 => {
                    let color = match *parts {
                        [] => {
                            let (color, used) = extended_color(&csi.params()[at..]);
                            at += used;
                            color
                        }
                        [2, _color_space, r, g, b, ..] => extended_color(&[2, r, g, b]).0,
                        _ => extended_color(parts).0,
                    };
                    match (code, color) {
                        (_, None) => {}
                        (38, Some(color)) => self.fg = color,
                        (48, Some(color)) => self.bg = color,
                        (_, Some(color)) => self.underline_color = color,
                    }
                }
                _ => {}
            }
        }
    }

    fn set(&mut self, attrs: Attrs) {
        self.flags |= u16::from(attrs.bits());
    }

    fn unset(&mut self, attrs: Attrs) {
        self.flags &= !u16::from(attrs.bits());
    }

    fn underline(&mut self, shape: u16) {
        self.flags = self.flags & 0xff | shape << UNDERLINE_SHIFT;
    }
}

/// The colour after SGR 38, 48 or 58, and how many parameters it took.
#[inline]
fn extended_color(params: &[u16]) -> (Option<u32>, usize) {
    match *params {
        [2, r, g, b, ..] => {
            let color = RGB | u32::from(r) << 16 | u32::from(g) << 8 | u32::from(b);
            ((r | g | b < 256).then_some(color), 4)
        }
        [5, n, ..] => ((n < 256).then_some(INDEXED | u32::from(n)), 2),
        _ => (None, params.len()),
    }
}
