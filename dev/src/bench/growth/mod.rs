//! Work that is timed at its usual size and at ten times that, to see that nothing grows faster
//! than its input.

mod commands;
mod mcp;
mod tui;

use std::time::{Duration, Instant};

use super::report::number;
use super::{median, millis, usage};
use crate::Sandbox;

/// Blocks that are there besides those in use, at the usual size.
const BYSTANDERS: usize = 20;
/// Lines of history, at the usual size.
const HISTORY: usize = 10_000;

pub(super) const ALL: &[Series] = &[
    Series { name: "growth-commands", measure: commands::measure },
    Series { name: "growth-mcp", measure: mcp::measure },
    Series { name: "growth-tui", measure: tui::measure },
];

pub(super) struct Series {
    pub name: &'static str,
    measure: fn(Scale) -> Vec<Timing>,
}

#[derive(Clone, Copy)]
struct Scale {
    times: usize,
    quick: bool,
    runs: usize,
}

impl Scale {
    fn of(self, usual: usize) -> usize {
        self.times * if self.quick { usual.div_ceil(10) } else { usual }
    }
}

/// In milliseconds.
struct Timing {
    title: &'static str,
    elapsed: f64,
    /// Of the server, the keeper and any client that is attached.
    cpu: f64,
    /// Of the server's runtime thread, for which every echo must wait.
    runtime: f64,
}

struct Stopwatch {
    /// The server's is first.
    pids: Vec<u32>,
    runs: usize,
    timings: Vec<Timing>,
}

impl Stopwatch {
    /// Starts the sandbox's server, with its bystanders and a block `long` whose history is full.
    fn set_up(sandbox: &Sandbox, scale: Scale) -> Stopwatch {
        let lines = scale.of(HISTORY);
        sandbox.config(&format!("history = {lines}"));
        sandbox.write("log", super::content::Content::new(0).history(lines, true) + "the end\n");
        sandbox.new_block(&["--name", "long", "--", "sh", "-c", "cat log; exec cat"]);
        for _ in 0..scale.of(BYSTANDERS) {
            sandbox.new_block(&["--", "cat"]);
        }
        sandbox.wait_text("long", "the end");
        let status = sandbox.json(&["server", "status"]);
        let pids = ["pid", "keeper_pid"].map(|name| status[name].as_u64().expect("a pid") as u32);
        Stopwatch { pids: pids.into(), runs: scale.runs, timings: Vec::new() }
    }

    /// Takes the median of several runs. `work` gets what `prepare` made, and says when it was done.
    fn time<T>(
        &mut self,
        title: &'static str,
        mut prepare: impl FnMut(usize) -> T,
        mut work: impl FnMut(T) -> Instant,
    ) {
        let used = || {
            let all = self.pids.iter().map(|&pid| usage::cpu_time(pid)).sum::<Duration>();
            (all, usage::main_thread_time(self.pids[0]))
        };
        let run = |nth| {
            let prepared = prepare(nth);
            let (before, start) = (used(), Instant::now());
            let (end, after) = (work(prepared), used());
            [end - start, after.0 - before.0, after.1 - before.1].map(millis)
        };
        let runs: Vec<_> = (0..self.runs).map(run).collect();
        let [elapsed, cpu, runtime] = [0, 1, 2].map(|at| median(runs.iter().map(|run| run[at])));
        self.timings.push(Timing { title, elapsed, cpu, runtime });
    }
}

/// Prints one table.
pub(super) fn run(chosen: &[&Series], quick: bool, runs: usize) {
    if chosen.is_empty() {
        return;
    }
    println!(
        "| Work, at its usual size | ms | At ten times | Growth | CPU ms | Runtime thread ms |"
    );
    println!("|{}", "---|".repeat(6));
    for series in chosen {
        let start = Instant::now();
        let [usual, large] = [1, 10].map(|times| (series.measure)(Scale { times, quick, runs }));
        for (usual, large) in usual.iter().zip(large) {
            let both = |a, b| format!("{} → {}", number(a), number(b));
            println!(
                "| {} | {} | {} | {:.1} | {} | {} |",
                usual.title,
                number(usual.elapsed),
                number(large.elapsed),
                large.elapsed / usual.elapsed,
                both(usual.cpu, large.cpu),
                both(usual.runtime, large.runtime),
            );
        }
        eprintln!("{}: {:.0?}", series.name, start.elapsed());
    }
    println!();
}
