//! Where each motion of copy mode leads.

use super::keys::Motion;
use super::text::{Pos, Text};

#[derive(PartialEq)]
enum Class {
    Blank,
    Word,
    Mark,
}

#[derive(Clone, Copy)]
enum Words {
    Small,
    Big,
    /// What a double click takes: a whole path or address, without the brackets around it.
    Clicked,
}

fn class(text: &Text, pos: Pos, words: Words) -> Class {
    let c = text.cell(pos).1.chars().next().unwrap_or(' ');
    match words {
        _ if c.is_whitespace() => Class::Blank,
        Words::Small if !c.is_alphanumeric() && c != '_' => Class::Mark,
        Words::Clicked if "\"'`()[]{}<>,;|│".contains(c) => Class::Mark,
        _ => Class::Word,
    }
}

/// The last cell, going one way, of the run of like cells that `pos` is in.
fn run_end(text: &Text, pos: Pos, forward: bool, words: Words) -> Pos {
    let kind = class(text, pos, words);
    let cells = std::iter::successors(Some(pos), |pos| text.step(*pos, forward));
    cells.take_while(|pos| class(text, *pos, words) == kind).last().unwrap_or(pos)
}

pub fn word_at(text: &Text, pos: Pos) -> (Pos, Pos) {
    match class(text, pos, Words::Clicked) {
        Class::Word => [false, true].map(|way| run_end(text, pos, way, Words::Clicked)).into(),
        _ => (pos, pos),
    }
}

/// `view` is the top row and the height.
pub fn apply(text: &Text, pos: Pos, motion: Motion, view: (isize, isize)) -> Option<Pos> {
    let words = |big| if big { Words::Big } else { Words::Small };
    // The first cell past `from` that is not blank.
    let solid = |from, forward| {
        let mut cells =
            std::iter::successors(text.step(from, forward), |pos| text.step(*pos, forward));
        cells.find(|pos| class(text, *pos, Words::Big) != Class::Blank)
    };
    let row_where = |forward, wanted: &dyn Fn(isize) -> bool| match forward {
        true => (pos.row + 1..=text.last()).find(|row| wanted(*row)),
        false => (text.first()..pos.row).rev().find(|row| wanted(*row)),
    };
    let start = |row| Pos { row, col: 0 };
    match motion {
        Motion::Cell { forward } => text.step(pos, forward),
        Motion::Rows(rows) => Some(Pos { row: pos.row + rows, ..pos }),
        Motion::LineStart => Some(start(text.line_at(pos.row).start)),
        Motion::FirstWord => {
            let row = text.line_at(pos.row).start;
            text.cells(row)
                .find(|(_, cell)| *cell != " ")
                .map(|(cols, _)| Pos { row, col: cols.start })
        }
        Motion::LineEnd => {
            let row = text.line_at(pos.row).end - 1;
            text.cells(row).last().map(|(cols, _)| Pos { row, col: cols.start })
        }
        Motion::NextWord { big } => solid(run_end(text, pos, true, words(big)), true),
        Motion::WordEnd { big } => solid(pos, true).map(|pos| run_end(text, pos, true, words(big))),
        Motion::PreviousWord { big } => {
            solid(pos, false).map(|pos| run_end(text, pos, false, words(big)))
        }
        Motion::View(halves) => Some(start(view.0 + (view.1 - 1) * halves / 2)),
        Motion::Paragraph { forward } => {
            let gap = |row| {
                text.width(row) == 0 && text.width(if forward { row - 1 } else { row + 1 }) > 0
            };
            Some(start(row_where(forward, &gap).unwrap_or(if forward {
                text.last()
            } else {
                text.first()
            })))
        }
        Motion::Prompt { forward } => {
            row_where(forward, &|row| text.row(row).is_some_and(|line| line.prompt)).map(start)
        }
        Motion::Top => Some(start(text.first())),
        Motion::Bottom => {
            Some(start((0..=text.last()).rev().find(|row| text.width(*row) > 0).unwrap_or(0)))
        }
    }
}
