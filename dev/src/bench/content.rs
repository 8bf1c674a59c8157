//! Seeded output that looks like real programs': varied, so that it compresses about as theirs does.

use fastrand::Rng;
use regex::Regex;

#[derive(Clone, Copy)]
pub enum Flood {
    Log,
    TrueColor,
    Wide,
    Redraws,
    ScrollRegion,
    Compilers,
    Editors,
    Agents,
    Motion,
    DenseColor,
    SmallRegions,
}

const COMPILERS: &[&[u8]] =
    &[include_bytes!("../../recordings/cargo.raw"), include_bytes!("../../recordings/gcc.raw")];
const EDITORS: &[&[u8]] = &[
    include_bytes!("../../../srv/term/tests/recordings/vim.raw"),
    include_bytes!("../../../srv/term/tests/recordings/less.raw"),
    include_bytes!("../../../srv/term/tests/recordings/htop.raw"),
];
const AGENTS: &[&[u8]] =
    &[include_bytes!("../../recordings/claude.raw"), include_bytes!("../../recordings/codex.raw")];

/// Plays recordings over and over, less their queries, whose answers nobody would read.
fn replay(recordings: &[&[u8]], bytes: usize) -> String {
    let queries = r"\x1b\[([>?]?[0-9;]*[cnt]|>0?q|\?u|\?[0-9]+\$p|\?(1004|2031)h)|\x1b\][0-9;]+\?(\x07|\x1b\\)|\x1b[P_].*?\x1b\\";
    let all = recordings.concat();
    let all = String::from_utf8_lossy(&all);
    let all = Regex::new(queries).expect("a regex").replace_all(&all, "");
    all.repeat(bytes.div_ceil(all.len())) + "\x1b[?1049l\x1b[0m"
}

pub struct Content {
    rng: Rng,
    words: Vec<String>,
    clock: u64,
}

impl Content {
    pub fn new(seed: u64) -> Self {
        const SYLLABLES: &str = "re con ser ver ta ble in dex par se to ken ca che up lo ad net \
            work er buf fer mod ule com pile test ing fi le str eam han dle que ry ses sion ma p";
        let syllables: Vec<_> = SYLLABLES.split_whitespace().collect();
        let mut rng = Rng::with_seed(seed);
        let mut word =
            || (0..rng.usize(1..4)).map(|_| syllables[rng.usize(..syllables.len())]).collect();
        let words = (0..3000).map(|_| word()).collect();
        Self { rng, words, clock: 36_000_000 }
    }

    /// At least `bytes` of output, which leaves the terminal's modes as it found them.
    pub fn flood(&mut self, kind: Flood, bytes: usize) -> String {
        let mut text = String::with_capacity(bytes + 8192);
        if let Flood::ScrollRegion = kind {
            text += "\x1b[2;40r\x1b[40;1H";
        }
        while text.len() < bytes {
            text += &match kind {
                Flood::Log | Flood::ScrollRegion => self.log_line(false),
                Flood::TrueColor => self.true_color_line(),
                Flood::Wide => self.wide_line(),
                Flood::Redraws => self.frame(),
                Flood::Compilers => replay(COMPILERS, bytes),
                Flood::Editors => replay(EDITORS, bytes),
                Flood::Agents => replay(AGENTS, bytes),
                Flood::Motion => self.jump(),
                Flood::DenseColor => self.dense_row(),
                Flood::SmallRegions => self.small_region(),
            };
        }
        text + "\x1b[r\x1b[999;1H\n"
    }

    /// The same seed gives the same text with and without colour.
    pub fn history(&mut self, lines: usize, color: bool) -> String {
        (0..lines).map(|number| format!("{number:06} {}", self.log_line(color))).collect()
    }

    /// What an agent paints while it works: twenty rows, each erased and written again.
    pub fn frame(&mut self) -> String {
        let spinner = ['✻', '✽', '✶', '✳'][self.rng.usize(..4)];
        let mut frame = String::from("\x1b[?2026h\x1b[H");
        for _ in 0..16 {
            let (color, tool) = (self.rng.u8(16..232), self.word().to_owned());
            frame += &format!(
                "\x1b[2K\x1b[38;5;{color}m⏺\x1b[39m \x1b[1m{tool}\x1b[22m {}\n",
                self.phrase(3, 12)
            );
        }
        let (rule, tokens) = ("─".repeat(100), self.rng.u16(..));
        frame += &format!("\x1b[2K\x1b[33m{spinner} Working…\x1b[0;2m ({tokens} tokens)\n");
        frame + &format!("\x1b[2K{rule}\n\x1b[2K\x1b[0m❯\n\x1b[2K\x1b[2m{rule}\x1b[0m\x1b[?2026l")
    }

    fn log_line(&mut self, color: bool) -> String {
        const LEVELS: [(&str, u8); 5] =
            [("INFO ", 32), ("INFO ", 32), ("DEBUG", 34), ("WARN ", 33), ("ERROR", 31)];
        self.clock += self.rng.u64(..400);
        let (s, ms) = (self.clock / 1000, self.clock % 1000);
        let time = format!("{:02}:{:02}:{:02}.{ms:03}", s / 3600 % 24, s / 60 % 60, s % 60);
        let (level, code) = LEVELS[self.rng.usize(..LEVELS.len())];
        let level = if color { format!("\x1b[{code}m{level}\x1b[0m") } else { level.to_owned() };
        let module = self.phrase(2, 2).replace(' ', "::");
        let detail = match self.rng.u8(..4) {
            0 => format!(" id={:08x}", self.rng.u32(..)),
            1 => format!(" in {}ms", self.rng.u16(..5000)),
            2 => format!(
                " at src/{}.rs:{}",
                self.phrase(1, 2).replace(' ', "/"),
                self.rng.u16(1..900)
            ),
            _ => String::new(),
        };
        format!("{time} {level} {module}: {}{detail}\n", self.phrase(2, 10))
    }

    fn true_color_line(&mut self) -> String {
        let mut line = String::new();
        for _ in 0..self.rng.usize(4..16) {
            let [r, g, b, background] = self.rng.u32(..).to_le_bytes();
            let layer = if background < 40 { 48 } else { 38 };
            line += &format!("\x1b[{layer};2;{r};{g};{b}m{} ", self.word());
        }
        line + "\x1b[0m\n"
    }

    fn jump(&mut self) -> String {
        let (row, col, glyph) = (self.rng.u8(1..48), self.rng.u8(1..170), self.rng.alphanumeric());
        format!("\x1b[{row};{col}H{glyph}")
    }

    /// As a picture drawn with half blocks.
    fn dense_row(&mut self) -> String {
        let mut row = format!("\x1b[{}H", self.rng.u8(1..48));
        for _ in 0..160 {
            let [a, b, c, d, e, f, ..] = self.rng.u64(..).to_le_bytes();
            row += &format!("\x1b[38;2;{a};{b};{c};48;2;{d};{e};{f}m▀");
        }
        row + "\x1b[0m"
    }

    /// A few short lines through a region of a few rows, and one the other way.
    fn small_region(&mut self) -> String {
        let top = self.rng.u8(2..40);
        let bottom = top + self.rng.u8(1..6);
        let lines: String = (0..4).map(|_| format!("\n{}", self.phrase(1, 3))).collect();
        format!("\x1b[{top};{bottom}r\x1b[{bottom}H{lines}\x1b[{top}H\x1bM{}", self.word())
    }

    fn wide_line(&mut self) -> String {
        const SCRIPTS: [std::ops::Range<char>; 4] =
            ['一'..'嗀', '一'..'嗀', 'ぁ'..'ん', '가'..'깋'];
        const EMOJI: [&str; 8] = ["✅", "🚀", "🔥", "📦", "🎉", "🐛", "⚠\u{fe0f}", "👩\u{200d}💻"];
        let mut line = String::new();
        for _ in 0..self.rng.usize(4..12) {
            match self.rng.usize(..6) {
                4 => line += EMOJI[self.rng.usize(..EMOJI.len())],
                5 => line += self.word(),
                script => line.extend(
                    (0..self.rng.usize(2..9)).map(|_| self.rng.char(SCRIPTS[script].clone())),
                ),
            }
            line.push(' ');
        }
        line + "\n"
    }

    fn phrase(&mut self, least: usize, most: usize) -> String {
        let count = self.rng.usize(least..=most);
        (0..count).map(|_| self.word().to_owned()).collect::<Vec<_>>().join(" ")
    }

    /// By Zipf's law: a few words are common, and most are rare.
    fn word(&mut self) -> &str {
        let rank = (self.words.len() as f64).powf(self.rng.f64()) as usize;
        &self.words[rank - 1]
    }
}
