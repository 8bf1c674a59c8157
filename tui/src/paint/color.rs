//! Reduces styles to what the host can show.

use troupe_proto::config::ColorDepth;
use troupe_proto::vt::{Color, Rgb, Style, Underline};

pub fn reduce(style: Style, depth: ColorDepth) -> Style {
    if depth == ColorDepth::True {
        return style;
    }
    let color = |color| match (color, depth) {
        (Color::Rgb(rgb), ColorDepth::Ansi256) => Color::Indexed(nearest_of_256(rgb)),
        (Color::Rgb(rgb), _) => Color::Indexed(nearest_of_16(rgb)),
        (Color::Indexed(n @ 16..), ColorDepth::Ansi16) => {
            Color::Indexed(nearest_of_16(Rgb::of_palette(n)))
        }
        _ => color,
    };
    Style {
        fg: color(style.fg),
        bg: color(style.bg),
        // Terminals this old misread the sequences for shaped and coloured underlines.
        underline: if style.underline == Underline::None {
            Underline::None
        } else {
            Underline::Single
        },
        underline_color: Color::Default,
        ..style
    }
}

fn nearest_of_256(Rgb(r, g, b): Rgb) -> u8 {
    let step = |v: u8| if v < 48 { 0 } else { (v.max(75) - 35) / 40 };
    let mean = ((u16::from(r) + u16::from(g) + u16::from(b)) / 3) as u8;
    let cube = 16 + 36 * step(r) + 6 * step(g) + step(b);
    let grey = 232 + (mean.saturating_sub(3) / 10).min(23);
    let distance = |Rgb(x, y, z)| {
        [(r, x), (g, y), (b, z)].iter().map(|(a, b)| u32::from(a.abs_diff(*b)).pow(2)).sum::<u32>()
    };
    if distance(Rgb::of_palette(grey)) < distance(Rgb::of_palette(cube)) { grey } else { cube }
}

/// Goes by hue, since by distance every pastel is grey and a diff loses its red and green.
fn nearest_of_16(Rgb(r, g, b): Rgb) -> u8 {
    let (low, high) = (r.min(g).min(b), r.max(g).max(b));
    if high - low < 32 {
        return [0, 8, 7, 15][usize::from(high / 64)];
    }
    let on = |v: u8| u8::from(v > low.midpoint(high));
    on(r) | on(g) << 1 | on(b) << 2 | u8::from(high > 215) << 3
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_palette_colour_reduces_to_itself() {
        for index in 16..=255 {
            assert_eq!(nearest_of_256(Rgb::of_palette(index)), index);
        }
    }

    #[test]
    fn sixteen_colours_keep_the_hue() {
        let reduced = [Rgb(255, 170, 170), Rgb(20, 90, 30), Rgb(10, 10, 10), Rgb(250, 250, 240)];
        assert_eq!(reduced.map(nearest_of_16), [9, 2, 0, 15]);
    }
}
