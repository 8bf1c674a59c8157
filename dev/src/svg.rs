//! Draws a [`Screen`] as an SVG picture of a terminal window.

use std::fmt::Write;

use crate::{Cell, Color, Flags, NamedColor, Rgb, Screen, TermMode};

const WIDTH: usize = 9;
const HEIGHT: usize = 20;
const MARGIN: usize = 10;
const FONTS: &str = "ui-monospace,'SF Mono',Menlo,Consolas,'DejaVu Sans Mono',monospace";

/// A terminal's colours.
pub struct Scheme {
    pub foreground: Rgb,
    pub background: Rgb,
    pub ansi: [u32; 8],
}

impl Scheme {
    fn css(&self, color: Color) -> String {
        let level = |n: u8| [0, 95, 135, 175, 215, 255][usize::from(n % 6)];
        let Rgb { r, g, b } = match color {
            Color::Spec(rgb) => rgb,
            Color::Named(NamedColor::Background) => self.background,
            Color::Named(name) if (name as usize) < 16 => {
                return self.css(Color::Indexed(name as u8));
            }
            Color::Named(_) => self.foreground,
            Color::Indexed(n @ ..16) => return format!("#{:06x}", self.ansi[usize::from(n % 8)]),
            Color::Indexed(n @ ..232) => {
                Rgb { r: level((n - 16) / 36), g: level((n - 16) / 6), b: level(n - 16) }
            }
            Color::Indexed(n) => Rgb { r: 1, g: 1, b: 1 } * f32::from(8 + (n - 232) * 10),
        };
        format!("#{r:02x}{g:02x}{b:02x}")
    }

    /// Ink and paper.
    fn colors(&self, cell: &Cell) -> (String, String) {
        let (fg, bg) = (self.css(cell.fg), self.css(cell.bg));
        if cell.flags.contains(Flags::INVERSE) { (bg, fg) } else { (fg, bg) }
    }
}

/// Terminals draw these themselves, so that they join up whatever the font: a path from the cell's
/// top left corner, and its thickness.
fn stroke(c: char) -> Option<(&'static str, u8)> {
    Some(match c {
        '─' => ("m0 10.5h9", 1),
        '━' => ("m0 10.5h9", 2),
        '│' => ("m4.5 0v20", 1),
        '┬' => ("m0 10.5h9m-4.5 0v9.5", 1),
        '├' => ("m4.5 0v20m0-9.5h4.5", 1),
        '┤' => ("m4.5 0v20m0-9.5h-4.5", 1),
        '┼' => ("m4.5 0v20m-4.5-9.5h9", 1),
        '╭' => ("m4.5 20v-5q0-4.5 4.5-4.5", 1),
        '╮' => ("m4.5 20v-5q0-4.5-4.5-4.5", 1),
        '╰' => ("m4.5 0v6q0 4.5 4.5 4.5", 1),
        '╯' => ("m4.5 0v6q0 4.5-4.5 4.5", 1),
        '▏' => ("m.5 0v20", 1),
        '▎' => ("m1.5 0v20", 3),
        _ => return None,
    })
}

pub fn draw(screen: &Screen, scheme: &Scheme) -> Result<String, std::fmt::Error> {
    let (mut papers, mut inks) = (String::new(), String::new());
    for (row, cells) in screen.cells.iter().enumerate() {
        let (mut x, y) = (0, row * HEIGHT);
        let alike = |a: &Cell, b: &Cell| {
            (a.fg, a.bg, a.flags, stroke(a.c)) == (b.fg, b.bg, b.flags, stroke(b.c))
        };
        for run in cells.chunk_by(alike) {
            let ((ink, paper), flags, width) =
                (scheme.colors(&run[0]), run[0].flags, run.len() * WIDTH);
            if paper != scheme.css(Color::Spec(scheme.background)) {
                writeln!(
                    papers,
                    r#"<rect x="{x}" y="{y}" width="{width}" height="{HEIGHT}" fill="{paper}"/>"#
                )?;
            }
            let placed = (x..).step_by(WIDTH).zip(run).filter(|(_, cell)| cell.c > ' ');
            if let Some((path, thickness)) = stroke(run[0].c) {
                let path: String = placed.map(|(x, _)| format!("M{x} {y}{path}")).collect();
                writeln!(
                    inks,
                    r#"<path d="{path}" stroke="{ink}" stroke-width="{thickness}" fill="none"/>"#
                )?;
            } else if placed.clone().next().is_some() {
                let (places, text): (Vec<_>, String) =
                    placed.map(|(x, cell)| (x.to_string(), cell.c)).unzip();
                let (places, text) =
                    (places.join(" "), text.replace('&', "&amp;").replace('<', "&lt;"));
                let styles = [
                    (Flags::BOLD, r#" font-weight="bold""#),
                    (Flags::ITALIC, r#" font-style="italic""#),
                    (Flags::DIM, r#" opacity=".5""#),
                ];
                let style: String = styles
                    .iter()
                    .filter(|(flag, _)| flags.contains(*flag))
                    .map(|(_, style)| *style)
                    .collect();
                writeln!(
                    inks,
                    r#"<text x="{places}" y="{}" fill="{ink}"{style}>{text}</text>"#,
                    y + 15
                )?;
            }
            x += width;
        }
    }
    let [fg, bg] = [scheme.foreground, scheme.background].map(|rgb| scheme.css(Color::Spec(rgb)));
    if screen.modes.contains(TermMode::SHOW_CURSOR) {
        let (x, y) = (screen.cursor.1 * WIDTH, screen.cursor.0 * HEIGHT + 1);
        writeln!(
            inks,
            r#"<rect x="{x}" y="{y}" width="{WIDTH}" height="18" fill="{fg}" opacity=".7"/>"#
        )?;
    }
    let (width, height) =
        (screen.cells[0].len() * WIDTH + 2 * MARGIN, screen.cells.len() * HEIGHT + 2 * MARGIN);
    Ok(format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="{FONTS}" font-size="15">
<rect width="{width}" height="{height}" rx="10" fill="{bg}"/>
<g transform="translate({MARGIN} {MARGIN})">
<g shape-rendering="crispEdges">
{papers}</g>
{inks}</g>
</svg>
"#
    ))
}
