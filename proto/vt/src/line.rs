//! A line of styled text whose cell boundaries are explicit, so that no reader measures it again.

use serde::{Deserialize, Serialize};

use crate::Style;

/// How the text of a [`Run`] divides into cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shape {
    /// Each `char` is a cell of this many columns.
    Chars(u8),
    /// The whole run is one grapheme cluster of this many columns.
    Cluster(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    /// Length in bytes of [`Line::text`].
    pub len: u32,
    pub shape: Shape,
    pub style: Style,
    /// An index into [`Line::links`].
    pub link: Option<u16>,
}

/// A screen row, or a logical line of history. Trailing blanks in the default style are left out,
/// and `text` holds no control characters.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Line {
    pub text: String,
    pub runs: Vec<Run>,
    /// OSC 8 targets.
    pub links: Vec<String>,
    /// The next line continues this one: a soft wrap.
    pub wrapped: bool,
    /// A shell prompt starts here (OSC 133 A).
    pub prompt: bool,
}

/// One grapheme cluster of a [`Line`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell<'a> {
    pub text: &'a str,
    pub width: u8,
    pub style: Style,
    pub link: Option<&'a str>,
}

impl Line {
    /// The cells, left to right. A run that does not fit the text ends them.
    pub fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        let mut rest = self.text.as_str();
        self.runs
            .iter()
            .map_while(move |run| {
                let text;
                (text, rest) = rest.split_at_checked(run.len as usize)?;
                Some((run, text))
            })
            .flat_map(|(run, text)| {
                let link =
                    run.link.and_then(|i| self.links.get(usize::from(i))).map(String::as_str);
                let (Shape::Chars(width) | Shape::Cluster(width)) = run.shape;
                let each_char = matches!(run.shape, Shape::Chars(_));
                text.split_inclusive(move |_| each_char).map(move |text| Cell {
                    text,
                    width,
                    style: run.style,
                    link,
                })
            })
    }

    /// The place of `url` in [`Line::links`], to which it is added if it is new.
    pub fn link_to(&mut self, url: &str) -> u16 {
        self.links.iter().rposition(|known| known == url).unwrap_or_else(|| {
            self.links.push(url.to_owned());
            self.links.len() - 1
        }) as u16
    }

    pub fn push(&mut self, cell: Cell<'_>) {
        let link = cell.link.map(|url| self.link_to(url));
        let one_char = cell.text.chars().nth(1).is_none();
        let shape = if one_char { Shape::Chars(cell.width) } else { Shape::Cluster(cell.width) };
        let len = cell.text.len() as u32;
        self.text.push_str(cell.text);
        match self.runs.last_mut() {
            Some(last)
                if one_char && (last.shape, last.style, last.link) == (shape, cell.style, link) =>
            {
                last.len += len;
            }
            _ => self.runs.push(Run { len, shape, style: cell.style, link }),
        }
    }
}
