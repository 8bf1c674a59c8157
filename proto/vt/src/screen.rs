//! A screen's size, cursor and the modes that a client must mirror on its host terminal.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Rgb;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Size {
    pub cols: u16,
    pub rows: u16,
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a usable size; give COLSxROWS from {min} to {max}", min = Size::MIN, max = Size::MAX)]
pub struct BadSize(String);

impl Size {
    /// Two columns, so that a wide character fits.
    pub const MIN: Size = Size { cols: 2, rows: 1 };
    pub const MAX: Size = Size { cols: 2000, rows: 1000 };
    pub const DEFAULT: Size = Size { cols: 120, rows: 40 };

    /// The nearest size within the limits.
    pub fn clamped(self) -> Size {
        Size {
            cols: self.cols.clamp(Self::MIN.cols, Self::MAX.cols),
            rows: self.rows.clamp(Self::MIN.rows, Self::MAX.rows),
        }
    }

    pub fn checked(self) -> Result<Size, BadSize> {
        if self == self.clamped() { Ok(self) } else { Err(BadSize(self.to_string())) }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.cols, self.rows)
    }
}

impl FromStr for Size {
    type Err = BadSize;

    fn from_str(text: &str) -> Result<Size, BadSize> {
        let parse = |(cols, rows): (&str, &str)| {
            Some(Size { cols: cols.parse().ok()?, rows: rows.parse().ok()? })
        };
        text.split_once('x').and_then(parse).ok_or_else(|| BadSize(text.to_owned()))?.checked()
    }
}

/// Columns and rows count from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    pub col: u16,
    pub row: u16,
    pub visible: bool,
    /// The DECSCUSR number; 0 is the host's default.
    pub shape: u8,
    pub color: Option<Rgb>,
}

/// Which mouse events a program asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum MouseMode {
    #[default]
    Off,
    Click,
    Drag,
    Motion,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Modes {
    pub alt_screen: bool,
    pub bracketed_paste: bool,
    pub mouse: MouseMode,
    /// The kitty keyboard flags in force.
    pub kitty_keys: u8,
}

/// What the user's own terminal reported, for answering programs that ask.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostColors {
    pub fg: Option<Rgb>,
    pub bg: Option<Rgb>,
    /// The palette entries that are known.
    pub palette: Vec<(u8, Rgb)>,
}
