//! The same output goes to us and to `alacritty_terminal`, and the screens must agree.

use alacritty_terminal::{
    Term,
    event::VoidListener,
    grid::Dimensions,
    index::{Column, Line},
    term::{Config, TermMode, cell::Flags, test::TermSize},
    vte::ansi::{self, Processor},
};
use fastrand::Rng;
use troupe_term::Terminal;
use troupe_vt::{Attrs, Color, Rgb, Style, Underline};

use crate::{
    cursor, screen,
    streams::{RECORDINGS, pick},
    terminal,
};

/// Why, the output, and our 6x3 screen. The random streams steer around these.
const INTENDED: [(&str, &str, &str); 14] = [
    ("an emoji sequence is one wide cell", "⚠\u{fe0f}\x1b[3Gx", "⚠\u{fe0f}x||"),
    ("a line feed ends a pending wrap", "abcdef\nx", "abcdef|     x|"),
    ("a tab does not wrap", "abcdef\t", "abcdef||"),
    ("an edit ends a pending wrap", "abcdef\x1b[Xx", "abcdex||"),
    ("erasing below keeps the last column like erasing right", "abcdef\x1b[J", "abcdef||"),
    ("erasing above reaches the first row", "a\r\nb\x1b[1J", "||"),
    ("inserting or deleting lines returns the cursor", "ab\x1b[Lx", "x|ab|"),
    ("deleting past the edge keeps what is left of the cursor", "abcd\x1b[3G\x1b[9P", "ab||"),
    ("moving up or down stops at the region", "\x1b[2;3r\x1b[3H\x1b[9Ax", "|x|"),
    ("relative moves ignore the origin", "\x1b[2;3r\x1b[?6h\x1b[2Gx", "| x|"),
    ("an edit leaves no half of a wide cell", "中x\x1b[2G\x1b[X", "  x||"),
    ("side margins exist", "\x1b[?69h\x1b[1;3sabcd", "abc|d|"),
    ("mode 1049 clears the alternate screen each time", "\x1b[?1049ha\x1b[?1049h", "||"),
    ("mode 47 is the alternate screen too", "a\x1b[?47h", "||"),
];

#[derive(Debug, PartialEq)]
struct Cell {
    text: String,
    style: Style,
    link: Option<String>,
}

struct Pair {
    ours: Terminal,
    theirs: Term<VoidListener>,
    parser: Processor,
}

impl Pair {
    fn new(cols: u16, rows: u16) -> Pair {
        let size = TermSize::new(cols.into(), rows.into());
        let theirs = Term::new(Config::default(), &size, VoidListener);
        Pair { ours: terminal(cols, rows, ""), theirs, parser: Processor::new() }
    }

    fn feed(&mut self, bytes: &[u8]) {
        self.ours.feed(bytes);
        self.parser.advance(&mut self.theirs, bytes);
    }

    fn difference(&self) -> Option<String> {
        let (at, mode) = (self.theirs.grid().cursor.point, self.theirs.mode());
        let their_state = (
            (at.column.0 as u16, at.line.0 as u16),
            [TermMode::SHOW_CURSOR, TermMode::ALT_SCREEN, TermMode::BRACKETED_PASTE]
                .map(|flag| mode.contains(flag)),
        );
        let modes = self.ours.modes();
        let flags = [self.ours.cursor().visible, modes.alt_screen, modes.bracketed_paste];
        if (cursor(&self.ours), flags) != their_state {
            return Some(format!(
                "ours {:?} {flags:?}, theirs {their_state:?}",
                cursor(&self.ours)
            ));
        }
        (0..self.ours.size().rows).find_map(|row| {
            let (ours, theirs) = (our_cells(&self.ours.row(row)), self.their_cells(row.into()));
            (ours != theirs).then(|| format!("row {row}:\n  ours {ours:?}\ntheirs {theirs:?}"))
        })
    }

    fn their_cells(&self, row: i32) -> Vec<Cell> {
        let row = &self.theirs.grid()[Line(row)];
        let cells = row.into_iter().filter(|cell| !cell.flags.contains(Flags::WIDE_CHAR_SPACER));
        let mut cells: Vec<_> = cells.map(their_cell).collect();
        let blank = Cell { text: " ".into(), style: Style::default(), link: None };
        while cells.pop_if(|last| *last == blank).is_some() {}
        cells
    }
}

fn our_cells(line: &troupe_vt::Line) -> Vec<Cell> {
    let cell = |cell: troupe_vt::Cell| Cell {
        text: cell.text.into(),
        style: cell.style,
        link: cell.link.map(String::from),
    };
    line.cells().map(cell).collect()
}

fn their_cell(cell: &alacritty_terminal::term::cell::Cell) -> Cell {
    let color = |color| match color {
        ansi::Color::Named(name) if (name as usize) < 16 => Color::Indexed(name as u8),
        ansi::Color::Named(_) => Color::Default,
        ansi::Color::Indexed(index) => Color::Indexed(index),
        ansi::Color::Spec(rgb) => Color::Rgb(Rgb(rgb.r, rgb.g, rgb.b)),
    };
    let attrs = [
        (Flags::BOLD, Attrs::BOLD),
        (Flags::DIM, Attrs::DIM),
        (Flags::ITALIC, Attrs::ITALIC),
        (Flags::INVERSE, Attrs::REVERSE),
        (Flags::HIDDEN, Attrs::HIDDEN),
        (Flags::STRIKEOUT, Attrs::STRIKE),
    ];
    let style = Style {
        fg: color(cell.fg),
        bg: color(cell.bg),
        underline_color: cell.underline_color().map_or(Color::Default, color),
        underline: match cell.flags & Flags::ALL_UNDERLINES {
            Flags::UNDERLINE => Underline::Single,
            Flags::DOUBLE_UNDERLINE => Underline::Double,
            Flags::UNDERCURL => Underline::Curly,
            Flags::DOTTED_UNDERLINE => Underline::Dotted,
            Flags::DASHED_UNDERLINE => Underline::Dashed,
            _ => Underline::None,
        },
        attrs: attrs.iter().filter(|(flag, _)| cell.flags.contains(*flag)).map(|it| it.1).collect(),
    };
    let first = if cell.c == '\t' { ' ' } else { cell.c };
    let text = [first].iter().chain(cell.zerowidth().unwrap_or_default()).collect();
    Cell { text, style, link: cell.hyperlink().map(|link| link.uri().into()) }
}

/// A random step that meets none of the intended differences.
fn step(rng: &mut Rng, theirs: &Term<VoidListener>, has_region: &mut bool) -> String {
    const STYLES: &str = "0 0 0 1 2 3 4 4:2 4:3 4:4 4:5 4:0 7 8 9 22 23 24 27 28 29 31 39 44 49 92 103 \
        38;5;200 48;5;17 38;2;1;2;3 48:2::4:5:6 38:2:7:8:9 58;5;3 59 1;38;2;9;9;9;4";
    let (cols, rows, at) = (theirs.columns(), theirs.screen_lines(), &theirs.grid().cursor);
    let (col, row) = (at.point.column.0, &theirs.grid()[at.point.line]);
    let has_wide = (0..cols).any(|col| row[Column(col)].flags.contains(Flags::WIDE_CHAR));
    let (settled, count) = (!at.input_needs_wrap, rng.usize(..rows + 2));
    let can_edit = settled && !has_wide;
    match rng.u8(..30) {
        ..5 => {
            (0..rng.usize(1..cols * 2)).map(|_| char::from(b"abcxq_ "[rng.usize(..7)])).collect()
        }
        5 | 6 if settled && col + 4 <= cols => pick(rng, "中 文字 é─ 🚀 o\u{308}").into(),
        7 => "\r\n".into(),
        8 => pick(rng, "\r \x08 \x1bE \x1b[?25l \x1b[?25h \x1b[?2004h \x1b(0 \x1b(B \x1bH").into(),
        9 | 10 if settled => pick(rng, "\n \t \x1bD \x1bM \x1b[I \x1b[2I \x1b[Z").into(),
        11..15 => format!("\x1b[{}m", pick(rng, STYLES)),
        15 | 16 => format!("\x1b[{count};{}H", rng.usize(..cols + 2)),
        17 => format!("\x1b[{count}{}", pick(rng, "C D G d ` a S T")),
        18 if !*has_region => format!("\x1b[{count}{}", pick(rng, "A B E F e")),
        19 => format!("\x1b[{count}{}\r", pick(rng, "L M")),
        20 | 21 if can_edit => format!("\x1b[{count}{}", pick(rng, "@ X")),
        22 if can_edit && col + count.max(1) < cols => format!("\x1b[{count}P"),
        23 if can_edit => format!("\x1b[{}", pick(rng, "K 1K 2K J")),
        24 if can_edit && at.point.line != 1 => format!("\x1b[{}", pick(rng, "1J 2J")),
        25 => {
            *has_region = rng.bool();
            let top = rng.usize(1..rows);
            let region = format!("\x1b[{top};{}r", rng.usize(top + 1..=rows));
            if *has_region { region } else { "\x1b[r".into() }
        }
        26 if can_edit && col + 3 < cols => "\x1b[4hin\x1b[4l".into(),
        27 => format!("\x1b]8;;{}\x1b\\link\x1b]8;;\x07", pick(rng, "http://a http://b;c")),
        28 => pick(rng, "\x1b7 \x1b8 z\x1b[3b \x1b[?7l \x1b[?7h \x1b[?7h").into(),
        29 if theirs.mode().contains(TermMode::ALT_SCREEN) => "\x1b[?1049l".into(),
        29 if settled => "\x1b[?1049h\x1b7".into(),
        _ => String::new(),
    }
}

#[test]
fn random_streams_give_the_same_screen_after_every_step() {
    for seed in 0..500 {
        let mut rng = Rng::with_seed(seed);
        let mut pair = Pair::new(rng.u16(5..24), rng.u16(2..7));
        let (mut steps, mut has_region) = (Vec::new(), false);
        for _ in 0..200 {
            let step = step(&mut rng, &pair.theirs, &mut has_region);
            pair.feed(step.as_bytes());
            steps.push(step);
            if let Some(difference) = pair.difference() {
                panic!("seed {seed} at {}: {difference}\n{steps:?}", pair.ours.size());
            }
        }
    }
}

#[test]
fn real_programs_give_the_same_screen_all_along() {
    for (name, recording) in RECORDINGS {
        let (mut pair, mut at) = (Pair::new(80, 24), 0);
        for read in recording.chunks(199) {
            pair.feed(read);
            at += read.len();
            assert_eq!(pair.difference(), None, "{name} at byte {at}");
        }
    }
}

#[test]
fn scrolled_rows_are_the_same_in_history() {
    let mut pair = Pair::new(80, 24);
    let mut rng = Rng::with_seed(1);
    for _ in 0..3000 {
        let style = pick(&mut rng, "0 1;31 4:3;58;5;9 38;2;1;2;3 7 9");
        let text = pick(&mut rng, "plain 中文 e\u{301} \x1b]8;;http://a\x07link\x1b]8;;\x07");
        pair.feed(format!("{text}\x1b[{style}m {text} \x1b[m{text}\r\n").as_bytes());
    }
    let text = pair.ours.text();
    assert_eq!(text.screen_start(), pair.theirs.history_size());
    for (line, row) in text.lines(0..text.len()).iter().zip(-(text.screen_start() as i32)..) {
        assert_eq!(our_cells(line), pair.their_cells(row));
    }
}

#[test]
fn each_intended_difference_is_one() {
    for (why, output, expected) in INTENDED {
        let mut pair = Pair::new(6, 3);
        pair.feed(output.as_bytes());
        assert_eq!(screen(&pair.ours), expected, "{why}");
        assert!(pair.difference().is_some(), "{why}");
    }
}
