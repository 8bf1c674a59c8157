//! The parts of `config.toml` that a client reads: `[keys]`, `[theme]` and `[ui]`.

use std::collections::HashMap;

use serde::Deserialize;
use troupe_vt::{BadKey, Color, Key, KeyCode, Mods, Rgb};

use super::Action;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Keys {
    pub prefix: Chord,
    /// Keys after the prefix, on top of the defaults.
    pub bind: HashMap<Chord, Action>,
    /// Keys that need no prefix, and so never reach a program.
    pub direct: HashMap<Chord, Action>,
    /// By default emacs if that is the user's editor, else vi.
    pub copy: Option<CopyKeys>,
}

/// A key as a binding sees it: the same however it was spelt or reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct Chord(pub Key);

impl Default for Chord {
    fn default() -> Chord {
        Chord(Key::new(KeyCode::Char('b'), Mods::CTRL))
    }
}

impl From<Key> for Chord {
    fn from(key: Key) -> Chord {
        Chord(match key.code {
            KeyCode::Char(c)
                if key.mods.contains(Mods::SHIFT) && !key.mods.contains(Mods::CTRL) =>
            {
                let typed = key.shifted.unwrap_or(c.to_ascii_uppercase());
                Key::new(KeyCode::Char(typed), key.mods - Mods::SHIFT)
            }
            code => Key::new(code, key.mods),
        })
    }
}

impl TryFrom<String> for Chord {
    type Error = BadKey;

    fn try_from(name: String) -> Result<Chord, BadKey> {
        name.parse::<Key>().map(Chord::from)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CopyKeys {
    Vi,
    Emacs,
}

/// A colour that is not set comes from the host terminal's own.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Theme {
    pub accent: Option<ThemeColor>,
    /// Behind the sidebar, the status line and dialogs.
    pub surface: Option<ThemeColor>,
    pub text: Option<ThemeColor>,
    pub muted: Option<ThemeColor>,
    pub border: Option<ThemeColor>,
    pub good: Option<ThemeColor>,
    pub warning: Option<ThemeColor>,
    pub bad: Option<ThemeColor>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct ThemeColor(pub Color);

impl TryFrom<toml::Value> for ThemeColor {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<ThemeColor, String> {
        const NAMES: [&str; 8] =
            ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"];
        let named = |text: &str| match text.strip_prefix('#') {
            Some(hex) if hex.len() == 6 => {
                let [_, r, g, b] = u32::from_str_radix(hex, 16).ok()?.to_be_bytes();
                Some(Color::Rgb(Rgb(r, g, b)))
            }
            _ if text == "default" => Some(Color::Default),
            _ => NAMES.iter().position(|name| *name == text).map(|n| Color::Indexed(n as u8)),
        };
        let numbered = value.as_integer().and_then(|n| n.try_into().ok()).map(Color::Indexed);
        numbered.or_else(|| named(value.as_str()?)).map(ThemeColor).ok_or_else(|| {
            format!(
                "{value} is not a colour; use \"#rrggbb\", 0 to 255, or a name such as \"blue\""
            )
        })
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ui {
    /// Whether the sidebar starts open. By default, it does on a wide screen.
    pub sidebar: Option<bool>,
    pub sidebar_width: u16,
    pub mouse: bool,
    /// Whether programs' notifications go on to the host terminal.
    pub notify: bool,
    /// By default, what the host terminal says of itself.
    pub colors: Option<ColorDepth>,
}

impl Default for Ui {
    fn default() -> Ui {
        Ui { sidebar: None, sidebar_width: 28, mouse: true, notify: true, colors: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "toml::Value")]
pub enum ColorDepth {
    Ansi16,
    Ansi256,
    True,
}

impl TryFrom<toml::Value> for ColorDepth {
    type Error = String;

    /// With quotes or without.
    fn try_from(value: toml::Value) -> Result<ColorDepth, String> {
        match &*value.as_str().map_or_else(|| value.to_string(), Into::into) {
            "16" => Ok(ColorDepth::Ansi16),
            "256" => Ok(ColorDepth::Ansi256),
            "true" => Ok(ColorDepth::True),
            _ => Err(format!("{value} is not a colour depth; use 16, 256 or true")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_colour_depth_needs_no_quotes() {
        let depth = |value| toml::from_str::<Ui>(&format!("colors = {value}")).map(|ui| ui.colors);
        assert_eq!(depth("256"), Ok(Some(ColorDepth::Ansi256)));
        assert_eq!(depth("true"), depth("'true'"));
        assert!(depth("8").is_err_and(|error| error.message().contains("16, 256 or true")));
    }
}
