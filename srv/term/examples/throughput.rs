//! Times the terminal model alone: `cargo run --release -p troupe-term --example throughput [NAME]`.

use std::{fmt::Write, ops::ControlFlow, time::Instant};

use fastrand::Rng;
use troupe_term::Terminal;
use troupe_vt::Size;

const SIZE: Size = Size { cols: 200, rows: 50 };
const HISTORY: usize = 10_000;
const FLOOD: usize = 16 << 20;
/// What one read of a PTY gives.
const READ: usize = 4096;

type Generator = fn(&mut Rng, &mut String) -> std::fmt::Result;

fn word(rng: &mut Rng) -> &'static str {
    const WORDS: [&str; 16] = [
        "request",
        "handler",
        "cache",
        "miss",
        "for",
        "compiling",
        "worker",
        "finished",
        "in",
        "retry",
        "connection",
        "the",
        "index",
        "updated",
        "queue",
        "session",
    ];
    WORDS[rng.usize(..WORDS.len())]
}

fn log(rng: &mut Rng, out: &mut String) -> std::fmt::Result {
    let (second, milli, worker) = (out.len() / 9000 % 60, rng.u16(..1000), rng.u8(..16));
    write!(out, "2025-03-01T10:15:{second:02}.{milli:03}Z INFO worker-{worker}")?;
    (0..rng.u8(5..12)).try_for_each(|_| write!(out, " {}", word(rng)))?;
    write!(out, " id={:06x}\r\n", rng.u32(..1 << 24))
}

fn true_color(rng: &mut Rng, out: &mut String) -> std::fmt::Result {
    for _ in 0..14 {
        write!(out, "\x1b[38;2;{};{};{}m{} ", rng.u8(..), rng.u8(..), rng.u8(..), word(rng))?;
    }
    write!(out, "\x1b[0m\r\n")
}

fn wide(rng: &mut Rng, out: &mut String) -> std::fmt::Result {
    const WORDS: [&str; 12] = [
        "终端",
        "多路复用器",
        "日本語の",
        "テキスト",
        "한국어",
        "构建完成",
        "测试",
        "🚀",
        "✅",
        "ok",
        "⚠️",
        "👩‍💻",
    ];
    (0..24).try_for_each(|_| write!(out, "{} ", WORDS[rng.usize(..WORDS.len())]))?;
    write!(out, "\r\n")
}

fn redraw(rng: &mut Rng, out: &mut String) -> std::fmt::Result {
    write!(out, "\x1b[?2026h{}\x1b[G╭{}╮\r\n", "\x1b[2K\x1b[1A".repeat(21), "─".repeat(100))?;
    for _ in 0..20 {
        write!(out, "│ \x1b[38;5;{}m●\x1b[39m \x1b[1m{}\x1b[22m", rng.u8(..), word(rng))?;
        (0..10).try_for_each(|_| write!(out, " {}", word(rng)))?;
        write!(out, "\r\n")?;
    }
    write!(out, "\x1b[?2026l")
}

fn region(rng: &mut Rng, out: &mut String) -> std::fmt::Result {
    write!(out, "\x1b[{};45r\x1b[45;1H", rng.u8(1..3))?;
    (0..20).try_for_each(|_| log(rng, out))
}

fn flood(generate: Generator) -> Vec<u8> {
    let (mut rng, mut out) = (Rng::with_seed(1), String::new());
    while out.len() < FLOOD && generate(&mut rng, &mut out).is_ok() {}
    out.into_bytes()
}

fn fed(bytes: &[u8], history: usize) -> Terminal {
    let mut terminal = Terminal::new(SIZE, history);
    bytes.chunks(READ).for_each(|read| terminal.feed(read));
    terminal
}

/// The best of several runs, in milliseconds.
fn time<T>(mut work: impl FnMut() -> T) -> f64 {
    let once = |_| {
        let start = Instant::now();
        std::hint::black_box(work());
        start.elapsed().as_secs_f64() * 1e3
    };
    (0..15).map(once).fold(f64::MAX, f64::min)
}

fn main() -> Result<(), regex::Error> {
    let wanted = |name: &str| std::env::args().nth(1).is_none_or(|only| only == name);
    let floods: [(&str, Generator); 5] = [
        ("log", log),
        ("color", true_color),
        ("wide", wide),
        ("redraw", redraw),
        ("region", region),
    ];
    for (name, generate) in floods.into_iter().filter(|(name, _)| wanted(name)) {
        let bytes = flood(generate);
        println!("{name:8} {:5.0} MB/s", bytes.len() as f64 / 1e3 / time(|| fed(&bytes, HISTORY)));
    }
    if wanted("history") {
        let bytes = flood(log);
        let mut terminal = fed(&bytes, HISTORY);
        terminal.compact();
        let (snapshot, text) = (terminal.snapshot(), terminal.text());
        let sealed: usize =
            snapshot.segments.iter().map(|(_, blob)| blob.read().map_or(0, |it| it.len())).sum();
        println!("10,000 lines: {sealed} bytes sealed, {} in the head", snapshot.head.len());
        let regex = regex::Regex::new(r"error.*id=\w+")?;
        let search = || text.search(&regex, |_, _| ControlFlow::Continue(()));
        println!("search   {:.3} ms", time(search));
        println!("text     {:.3} ms", time(|| terminal.text()));
        println!("snapshot {:.3} ms", time(|| terminal.snapshot()));
        println!("restore  {:.3} ms", time(|| Terminal::restore(snapshot.clone())));
        let mut long = fed(&bytes, 100_000);
        let there_and_back = || [Size { cols: 80, rows: 24 }, SIZE].map(|size| long.resize(size));
        println!("resize   {:.3} ms with 100,000 lines", time(there_and_back) / 2.0);
    }
    Ok(())
}
