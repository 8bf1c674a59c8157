//! The colours of Troupe's own parts. By default they are mixed from the host terminal's, so they
//! suit any scheme, dark or light.

use ratatui::style::{Color, Style};
use troupe_proto::config::{self, ColorDepth, ThemeColor};
use troupe_proto::vt::{self, HostColors, Rgb};

#[derive(Clone, Copy, PartialEq)]
pub struct Theme {
    pub accent: Color,
    pub text: Color,
    pub muted: Color,
    pub border: Color,
    pub good: Color,
    pub warning: Color,
    pub bad: Color,
    /// For the sidebar, the status line and dialogs.
    pub surface: Style,
    /// For the chosen row of a list.
    pub chosen: Style,
}

impl Theme {
    pub fn new(set: &config::Theme, host: &HostColors, depth: ColorDepth) -> Theme {
        let known = host.fg.zip(host.bg).filter(|_| depth != ColorDepth::Ansi16);
        let mix = |percent: u16| {
            let (Rgb(r, g, b), Rgb(x, y, z)) = known?;
            let part =
                |fg, bg| ((u16::from(fg) * percent + u16::from(bg) * (100 - percent)) / 100) as u8;
            Some(Color::Rgb(part(r, x), part(g, y), part(b, z)))
        };
        let light =
            host.bg.map(|Rgb(r, g, b)| 2 * u16::from(r) + 5 * u16::from(g) + u16::from(b) > 1024);
        // A scheme's own blue and yellow are often unreadable on its background.
        let hue = |ansi, on_dark: u32, on_light: u32| match light.filter(|_| known.is_some()) {
            Some(light) => Color::from_u32(if light { on_light } else { on_dark }),
            None => Color::Indexed(ansi),
        };
        let pick = |set: Option<ThemeColor>, default| match set {
            Some(ThemeColor(vt::Color::Rgb(Rgb(r, g, b)))) => Color::Rgb(r, g, b),
            Some(ThemeColor(vt::Color::Indexed(n))) => Color::Indexed(n),
            Some(ThemeColor(vt::Color::Default)) => Color::Reset,
            None => default,
        };
        let grey = Color::Indexed(if depth == ColorDepth::Ansi16 { 8 } else { 244 });
        let text = pick(set.text, Color::Reset);
        let chosen = mix(16).filter(|_| set.surface.is_none());
        Theme {
            accent: pick(set.accent, hue(6, 0x7aa2f7, 0x2f5fd0)),
            text,
            muted: pick(set.muted, mix(62).unwrap_or(grey)),
            border: pick(set.border, mix(28).unwrap_or(grey)),
            good: pick(set.good, hue(2, 0x8fce7a, 0x2b7a35)),
            warning: pick(set.warning, hue(3, 0xe5b567, 0x9a6200)),
            bad: pick(set.bad, hue(1, 0xf47a8a, 0xc42b3f)),
            surface: Style::new().fg(text).bg(pick(set.surface, mix(6).unwrap_or(Color::Reset))),
            chosen: chosen.map_or(Style::new().bold(), |color| Style::new().bg(color)),
        }
    }

    /// Reversed, so that its text is the host's background whatever that is.
    pub fn pill(&self, color: Color) -> Style {
        Style::new().fg(color).bg(Color::Reset).reversed().bold()
    }
}
