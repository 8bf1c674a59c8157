//! Reads an agent's title and screen by the rules of its adapter.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use troupe_proto::vt::Attrs;
use troupe_term::Terminal;

use crate::console::Console;

/// Patterns for what one CLI draws.
pub struct Rules {
    pub busy_title: Regex,
    pub blocked_title: Option<Regex>,
    pub ready_title: Option<Regex>,
    /// The start of the input box's first row, up to where the text begins.
    pub prompt: Regex,
    /// What an empty box may show. Dim text counts too.
    pub placeholder: Regex,
    /// The cursor is visible in the input box, and nowhere else.
    pub cursor_marks_box: bool,
    /// The mark on a menu's selected choice.
    pub pointer: &'static [char],
    /// A row just above the box while a turn runs.
    pub progress: Regex,
    /// A row under the box while a turn runs.
    pub busy_footer: Option<Regex>,
    /// A row under the box that counts background work, in its first group.
    pub background: Option<Regex>,
}

pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the rules are constants")
}

static CHOICE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^([0-9]+[.)] |(Yes|No|Allow|Deny)(,| |$))"));
static DIALOG_HINT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"([Ee]sc (to )?(cancel|close|exit|(go )?back|skip|dismiss)|[Ee]nter (to )?(confirm|select|continue|return)|r retry +f fork)([^,]|$)",
    )
});

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sight {
    pub activity: Activity,
    pub input: Input,
    pub background: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Activity {
    /// With its question, if one was found.
    Dialog(Option<String>),
    Busy,
    Ready,
    #[default]
    Unclear,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Input {
    Empty,
    Draft,
    #[default]
    Absent,
}

/// Prose above the input box is never taken for a dialog: a dialog replaces the box or lies under it.
pub fn look(rules: &Rules, term: &Terminal) -> Sight {
    let rows: Vec<String> = (0..term.size().rows).map(|row| term.row_text(row)).collect();
    let screen = Screen { rules, term, rows: &rows, cursor: term.cursor().row.into() };
    let found = screen.framed_box().or_else(|| screen.bare_box()).or_else(|| screen.scrolled_box());
    let title =
        |rule: &Option<Regex>| rule.as_ref().is_some_and(|rule| rule.is_match(term.title()));
    let below =
        found.as_ref().map_or(0, |found| if found.closed { found.last + 1 } else { found.first });
    if let Some(row) = screen.dialog(below).or(title(&rules.blocked_title).then_some(rows.len())) {
        return Sight { activity: Activity::Dialog(screen.question(row)), ..Sight::default() };
    }

    let (first, last) =
        found.as_ref().map_or((screen.cursor, screen.cursor), |found| (found.first, found.last));
    let above = || rows[..first].iter().rev().filter(|row| !row.is_empty()).take(8);
    let footer = || rows[last + 1..].iter();
    let busy = rules.busy_title.is_match(term.title())
        || above().any(|row| rules.progress.is_match(row))
        || rules.busy_footer.iter().any(|rule| footer().any(|row| rule.is_match(row)));
    let counts = |rule: &Regex| -> u32 {
        let counts = footer()
            .flat_map(|row| rule.captures_iter(row))
            .filter_map(|found| found[1].parse().ok());
        counts.max().unwrap_or(0)
    };
    let input = found.map_or(Input::Absent, |found| screen.input(&found));
    let activity = match input {
        _ if busy => Activity::Busy,
        Input::Absent if !title(&rules.ready_title) => Activity::Unclear,
        _ => Activity::Ready,
    };
    Sight { activity, input, background: rules.background.as_ref().map_or(0, counts) }
}

/// The rows of the input box's text.
struct InputBox {
    first: usize,
    last: usize,
    /// It has the focus for sure, so nothing in it is a menu.
    closed: bool,
}

struct Screen<'a> {
    rules: &'a Rules,
    term: &'a Terminal,
    rows: &'a [String],
    cursor: usize,
}

fn is_frame(row: &str) -> bool {
    let row = row.trim_start().trim_start_matches(['╭', '╰']);
    ["───", "▄▄▄", "▀▀▀"].iter().any(|line| row.starts_with(line))
}

fn unboxed(row: &str) -> &str {
    row.trim_matches(['│', ' ', '\u{a0}'])
}

impl Screen<'_> {
    /// A box that the cursor has left well behind is an earlier program's.
    fn framed_box(&self) -> Option<InputBox> {
        let opens = |&row: &usize| {
            is_frame(&self.rows[row - 1]) && self.rules.prompt.is_match(&self.rows[row])
        };
        let first = (1..=self.cursor).rev().find(opens)?;
        let end = (first..self.rows.len()).find(|&row| is_frame(&self.rows[row]))?;
        let closed = self.cursor < end && !self.rows[first].starts_with('│');
        (self.cursor <= end + 2).then_some(InputBox { first, last: end - 1, closed })
    }

    fn bare_box(&self) -> Option<InputBox> {
        let mut upwards =
            (0..=self.cursor).rev().take(30).take_while(|&row| !is_frame(&self.rows[row]));
        let first = upwards.find(|&row| self.rules.prompt.is_match(&self.rows[row]))?;
        Some(InputBox { first, last: self.cursor, closed: self.is_marked() })
    }

    /// A draft so long that its first row is out of view.
    fn scrolled_box(&self) -> Option<InputBox> {
        let has_floor = self.rows.get(self.cursor + 1).is_some_and(|row| is_frame(row));
        let text = || (0..=self.cursor).rev().take_while(|&row| !is_frame(&self.rows[row]));
        let is_indented =
            |row: usize| self.rows[row].is_empty() || self.rows[row].starts_with("  ");
        let first = text().last()?;
        let is_cut = match first.checked_sub(1) {
            None => has_floor,
            // In a short pane the floor is out of view too.
            Some(above) => {
                self.rows[above].contains('↑') && (has_floor || self.cursor + 1 == self.rows.len())
            }
        };
        let is_draft = self.is_marked() || (is_cut && text().all(is_indented));
        (is_draft && self.rows[self.cursor].starts_with("  ")).then_some(InputBox {
            first: self.cursor,
            last: self.cursor,
            closed: true,
        })
    }

    fn is_marked(&self) -> bool {
        self.rules.cursor_marks_box
            && self.term.cursor().visible
            && self.term.modes().bracketed_paste
    }

    fn input(&self, found: &InputBox) -> Input {
        let line = self.term.row(found.first as u16);
        let start = self.rules.prompt.find(&line.text).map_or(0, |prompt| prompt.end());
        let text = unboxed(&line.text[start..]);
        let mut offset = 0;
        let mut cells = line.cells().filter(|cell| {
            offset += cell.text.len();
            offset > start && !unboxed(cell.text).is_empty()
        });
        // A CLI that draws its own cursor does so on the placeholder's first letter.
        let first_is_faint = cells
            .next()
            .is_none_or(|cell| cell.style.attrs.intersects(Attrs::DIM | Attrs::REVERSE));
        let rest: Vec<_> = cells.collect();
        let is_dim = first_is_faint
            && !rest.is_empty()
            && rest.iter().all(|cell| cell.style.attrs.contains(Attrs::DIM));
        let column = line.text[..start].chars().count() + 1;
        let cursor_at_start = self.cursor > found.last
            || (self.cursor == found.first && usize::from(self.term.cursor().col) <= column);
        let is_empty = match text {
            "" => self.rows[found.first + 1..=found.last].iter().all(|row| unboxed(row).is_empty()),
            _ => is_dim || self.rules.placeholder.is_match(text),
        };
        // What is typed into a box in shell mode would be run.
        let is_shell_mode = line.text[..start].contains('!');
        if is_empty && cursor_at_start && !is_shell_mode { Input::Empty } else { Input::Draft }
    }

    /// The row, from `first` on, of a menu's selected choice or of a dialog's last line.
    fn dialog(&self, first: usize) -> Option<usize> {
        let is_choice = |row: &String| CHOICE.is_match(unboxed(row));
        let is_selected = |&row: &usize| {
            let choice = unboxed(&self.rows[row]).strip_prefix(self.rules.pointer);
            let mut around = self.rows.iter().take(row + 7).skip(row.saturating_sub(6));
            choice.is_some_and(|choice| CHOICE.is_match(choice.trim_start()))
                && around.any(is_choice)
        };
        let live = || (first..self.rows.len()).rev();
        let mut last_lines = live().filter(|&row| !unboxed(&self.rows[row]).is_empty()).take(2);
        // A draft may use the same words, but it ends at the cursor.
        let is_hint = |&row: &usize| {
            let in_draft =
                row <= self.cursor && self.bare_box().is_some_and(|found| row >= found.first);
            !in_draft && DIALOG_HINT.is_match(&self.rows[row])
        };
        live().find(is_selected).or_else(|| last_lines.find(is_hint))
    }

    fn question(&self, before: usize) -> Option<String> {
        let above =
            self.rows[..before].iter().rev().map(|row| unboxed(row)).filter(|row| !row.is_empty());
        above.take(20).find(|row| row.ends_with('?')).map(String::from)
    }
}

/// Whether the screen is half drawn. A frame that is never closed does not count for long.
pub fn is_mid_frame(console: &Console) -> bool {
    console.with(|term| term.synchronized()) && console.last_output().elapsed().as_millis() < 500
}

/// For a program with no adapter: whether the cursor follows nothing, or only a prompt sign.
pub fn cursor_is_at_prompt(term: &Terminal) -> bool {
    let (cursor, mut column) = (term.cursor(), 0);
    let line = term.row(cursor.row);
    let before = line.cells().take_while(|cell| {
        column += u16::from(cell.width);
        column <= cursor.col
    });
    let last = before.filter(|cell| !cell.text.trim().is_empty()).last();
    last.is_none_or(|cell| ">❯›»$│┃".contains(cell.text))
}

#[cfg(test)]
mod tests;
