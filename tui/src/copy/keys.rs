//! Copy mode's commands, and their vi and emacs keys.

use troupe_proto::config::CopyKeys;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Command {
    Move(Motion),
    /// Moves the view by this many halves of a page.
    Page(isize),
    Scroll(isize),
    Select(Shape),
    OtherEnd,
    Copy,
    Search {
        forward: bool,
    },
    Again {
        same_way: bool,
    },
    Edit,
    /// Drops the selection, or else leaves.
    Cancel,
    Leave,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Motion {
    Cell {
        forward: bool,
    },
    Rows(isize),
    LineStart,
    FirstWord,
    LineEnd,
    /// A big word ends only at a blank.
    NextWord {
        big: bool,
    },
    WordEnd {
        big: bool,
    },
    PreviousWord {
        big: bool,
    },
    /// This many halves down the view.
    View(isize),
    Paragraph {
        forward: bool,
    },
    Prompt {
        forward: bool,
    },
    Top,
    Bottom,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Cells,
    /// From one edge of a cell to another, as emacs selects: the last cell is left out.
    Region,
    Words,
    Lines,
    Rectangle,
}

pub fn command(keys: CopyKeys, key: &str) -> Option<Command> {
    use {Command::*, CopyKeys::*, Motion::*};
    Some(match (keys, key) {
        (_, "Left") | (Vi, "h") | (Emacs, "C-b") => Move(Cell { forward: false }),
        (_, "Right") | (Vi, "l") | (Emacs, "C-f") => Move(Cell { forward: true }),
        (_, "Up" | "C-p") | (Vi, "k") => Move(Rows(-1)),
        (_, "Down" | "C-n") | (Vi, "j") => Move(Rows(1)),
        (_, "Home") | (Vi, "0") | (Emacs, "C-a") => Move(LineStart),
        (Vi, "^") | (Emacs, "M-m") => Move(FirstWord),
        (_, "End") | (Vi, "$") | (Emacs, "C-e") => Move(LineEnd),
        (Vi, "w" | "W") => Move(NextWord { big: key == "W" }),
        (Vi, "e" | "E") | (Emacs, "M-f") => Move(WordEnd { big: key == "E" }),
        (Vi, "b" | "B") | (Emacs, "M-b") => Move(PreviousWord { big: key == "B" }),
        (Vi, "H") => Move(View(0)),
        (Vi, "M") | (Emacs, "M-r") => Move(View(1)),
        (Vi, "L") => Move(View(2)),
        (Vi, "{") | (Emacs, "M-{") => Move(Paragraph { forward: false }),
        (Vi, "}") | (Emacs, "M-}") => Move(Paragraph { forward: true }),
        (_, "[") | (Emacs, "M-p") => Move(Prompt { forward: false }),
        (_, "]") | (Emacs, "M-n") => Move(Prompt { forward: true }),
        (Vi, "g") | (Emacs, "M-<") => Move(Top),
        (Vi, "G") | (Emacs, "M->") => Move(Bottom),
        (_, "PageUp") | (Vi, "C-b") | (Emacs, "M-v") => Page(-2),
        (_, "PageDown") | (Vi, "C-f") | (Emacs, "C-v" | "Space") => Page(2),
        (Vi, "C-u") | (Emacs, "M-Up") => Page(-1),
        (Vi, "C-d") | (Emacs, "M-Down") => Page(1),
        (_, "C-Up") | (Vi, "C-y" | "K") => Scroll(-1),
        (_, "C-Down") | (Vi, "C-e" | "J") => Scroll(1),
        (Vi, "v" | "Space") => Select(Shape::Cells),
        (Emacs, "C-Space") => Select(Shape::Region),
        (Vi, "V") => Select(Shape::Lines),
        (Vi, "C-v") | (Emacs, "R") => Select(Shape::Rectangle),
        (Vi, "o") | (Emacs, "C-x") => OtherEnd,
        (_, "Enter") | (Vi, "y") | (Emacs, "M-w" | "C-w") => Copy,
        (_, "/") | (Emacs, "C-s") => Search { forward: true },
        (_, "?") | (Emacs, "C-r") => Search { forward: false },
        (_, "n" | "N") => Again { same_way: key == "n" },
        (_, "C-o") => Edit,
        (_, "Esc" | "C-[" | "C-g") => Cancel,
        (_, "q" | "C-c") | (Vi, "i") => Leave,
        _ => return None,
    })
}

pub fn hints(keys: CopyKeys) -> [(&'static str, &'static str); 6] {
    let [select, copy, search] = match keys {
        CopyKeys::Vi => ["v", "y", "? /"],
        CopyKeys::Emacs => ["C-Space", "M-w", "C-r C-s"],
    };
    [
        ("q", "leave"),
        (select, "select"),
        (copy, "copy"),
        (search, "search"),
        ("[ ]", "prompts"),
        ("C-o", "editor"),
    ]
}
