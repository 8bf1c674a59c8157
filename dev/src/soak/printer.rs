//! A block that prints numbered lines and queries, and knows what its history must hold.

use std::fmt::Write;
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;

use super::load::Load;
use crate::{App, Sandbox, eventually};

/// The default length of history.
pub const HISTORY: usize = 10_000;
/// How many of the newest lines are certainly still there.
pub const CHECKED: usize = HISTORY * 9 / 10;

pub struct Printer {
    app: App,
    /// Its lines are long.
    pub floods: bool,
    rng: Rng,
    seed: u64,
    lines: usize,
    queries: Queries,
}

impl Printer {
    pub fn start(sandbox: &Sandbox, floods: bool, mut rng: Rng) -> Printer {
        let (app, seed) = (sandbox.app(&[]), rng.u64(..));
        Printer { app, floods, rng, seed, lines: 0, queries: Queries::default() }
    }

    pub fn block(&self) -> &str {
        &self.app.block
    }

    /// What follows a line's number.
    fn filler(&self, line: usize) -> String {
        let most = if self.floods { 40 } else { 8 };
        "é語x".repeat(Rng::with_seed(self.seed ^ line as u64).usize(..most))
    }

    /// The next `count` lines, with queries between, for [`Printer::write`].
    pub fn next_lines(&mut self, count: usize) -> String {
        let mut text = String::new();
        for _ in 0..count {
            self.lines += 1;
            let (line, filler) = (self.lines, self.filler(self.lines));
            // Not CR LF: a resize between the two would rightly move the cursor within the line.
            let _ = write!(text, "\x1b[3{}m{line}\x1b[m {filler}.\x1bE", line % 8);
            if self.rng.u8(..100) == 0 {
                text += &self.queries.next();
            }
        }
        text
    }

    /// Output of another kind, which leaves no line behind. No link or title comes twice.
    pub fn interlude(&mut self) -> String {
        let (kind, rng) = (self.rng.u8(..8), &mut self.rng);
        let frame = |_| {
            let (n, row, col) = (rng.u32(..), rng.u8(1..40), rng.u8(1..100));
            let [red, green, blue, _] = n.to_le_bytes();
            match kind {
                0 => format!("\x1b[{row};{col}H\x1b[48;2;{red};{green};{blue}m語👩‍🚀\x1b[m"),
                1 => format!("\x1b[2;{row}r\x1b[{row}H{n} 語\n\x1bM\x1b[L\x1b[r"),
                2 => format!("\x1b[?2026h\x1b[H\x1b[J{n} 語\x1b[{row}H─────\x1b[?2026l"),
                3 => format!("\x1b]8;;https://example.com/{n}\x07語 {n}\x1b]8;;\x07\r\n"),
                4 if red < 4 => format!("\x1b]9;step {n} is done\x07\x07"),
                5 if red < 4 => "\x1b]52;c;Y29waWVk\x07".into(),
                _ => format!("\r\x1b[K⠋ {n}\x1b]2;step {n}\x07"),
            }
        };
        let frames: String = (0..200).map(frame).collect();
        if kind < 4 { format!("\x1b[?1049h{frames}\x1b[?1049l") } else { frames + "\r\x1b[K" }
    }

    /// Writes in pieces of under `most` bytes, which split escape sequences and characters.
    pub fn write(&mut self, text: &str, most: usize, mut after_each: impl FnMut()) {
        let mut rest = text.as_bytes();
        while !rest.is_empty() {
            let piece = rest.split_off(..self.rng.usize(1..most).min(rest.len()));
            self.app.write(piece.unwrap_or_default());
            after_each();
        }
    }

    /// The block must end with the last `count` lines that were written.
    pub fn compare(&self, load: &Load, count: usize) {
        let (block, line) = (self.block(), |line| format!("{line} {}.", self.filler(line)));
        load.sandbox.ok(&["wait", block, "--text", &format!("^{} ", self.lines)]);
        let text = eventually(|| {
            let text = load.sandbox.ok(&["read", block, "--lines", &count.to_string()]);
            let complete = text.trim_end().lines().next_back() == Some(&line(self.lines));
            complete.then_some(text).ok_or(format!("{block} should end with line {}", self.lines))
        });
        let mut found = text.trim_end().lines().rev();
        for number in (1..=self.lines).rev().take(count) {
            assert_eq!(found.next(), Some(&*line(number)), "in {block}");
        }
    }

    /// Checks all that the program was sent, and counts.
    pub fn finish(&self, load: &Load) {
        load.sandbox.ok(&["keys", self.block(), "Enter"]);
        let answered = self.queries.count_replies(&self.app.read_until("\r"));
        load.tally.lines.fetch_add(self.lines, Relaxed);
        load.tally.queries.fetch_add(self.queries.asked, Relaxed);
        load.tally.queries_unanswered.fetch_add(self.queries.asked - answered, Relaxed);
    }
}

/// Asks about modes that do not exist, so that each reply names its query.
#[derive(Default)]
struct Queries {
    asked: usize,
}

impl Queries {
    fn mode(query: usize) -> usize {
        10_000 + query % 50_000
    }

    fn next(&mut self) -> String {
        self.asked += 1;
        format!("\x1b[?{}$p", Self::mode(self.asked))
    }

    /// The input must be replies alone, in order and none twice, and then Enter.
    fn count_replies(&self, mut input: &str) -> usize {
        let replied = |query: &usize| {
            let reply = format!("\x1b[?{};0$y", Self::mode(*query));
            input.strip_prefix(&reply).inspect(|rest| input = rest).is_some()
        };
        let count = (1..=self.asked).filter(replied).count();
        assert!(input == "\r", "junk was typed: {:?}", &input[..input.len().min(200)]);
        count
    }
}
