//! The soak of many kills: the server dies at random moments under load, and nothing may be lost.

use std::thread::{self, sleep};
use std::time::Duration;

use fastrand::Rng;

use super::load::{Journal, Load, Tally};
use super::printer::{CHECKED, Printer};
use crate::{Sandbox, eventually, procs};

/// How much more memory than at the start counts as a leak.
const KEEPER_SLACK_KB: u64 = 256;
const SERVER_SLACK_KB: u64 = 2048;

#[derive(Clone, Copy, clap::Args)]
pub struct Kills {
    #[arg(long, default_value_t = 1000)]
    pub kills: usize,
    /// How many blocks print numbered lines.
    #[arg(long, default_value_t = 20)]
    pub printers: usize,
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
}

impl Kills {
    /// Panics at the first thing lost, doubled or leaked.
    pub fn run(self) -> Tally {
        let (sandbox, mut rng) = (Sandbox::new(), Rng::with_seed(self.seed));
        let start = |index| Printer::start(&sandbox, index % 10 == 0, rng.fork());
        let mut printers: Vec<_> = (0..self.printers).map(start).collect();
        let (listener, shell) = (sandbox.app(&[]), sandbox.new_block(&[]));
        sandbox.ok(&["run", &shell, "true"]);
        let (blocks, keeper) = (sandbox.pids(), sandbox.keeper_pid());
        sandbox.kill_server();
        let baseline = [keeper, sandbox.server_pid()].map(Usage::of);
        let journal = Journal::follow(&sandbox, 0);

        let load = Load::new(&sandbox);
        thread::scope(|scope| {
            let load = &load;
            for printer in &mut printers {
                let rng = rng.fork();
                scope.spawn(move || print(load, printer, rng));
            }
            scope.spawn(|| load.churn(Duration::ZERO));
            scope.spawn(|| load.type_into(&listener, Duration::from_millis(10)));
            scope.spawn(|| load.run_commands(&shell, Duration::ZERO));
            load.rounds().take(self.kills).for_each(|_| load.kill(&mut rng));
        });

        assert_eq!((sandbox.pids(), sandbox.keeper_pid()), (blocks, keeper));
        journal.check(&load);
        // Saved history holds a descriptor for each block.
        for block in printers.iter().map(Printer::block).chain([shell.as_str()]) {
            sandbox.ok(&["clear", block]);
        }
        baseline[0].wait_for_return(keeper, KEEPER_SLACK_KB);
        baseline[1].wait_for_return(sandbox.server_pid(), SERVER_SLACK_KB);
        load.finish()
    }
}

/// Prints in small pieces with resizes between, and compares the whole history after each batch.
fn print(load: &Load, printer: &mut Printer, mut rng: Rng) {
    let block = printer.block().to_owned();
    let (lines, piece) = if printer.floods { (4000..8000, 400_000) } else { (100..1000, 3000) };
    for _ in load.rounds() {
        let text = printer.next_lines(rng.usize(lines.clone()));
        printer.write(&text, piece, || match rng.u8(..40) {
            0 => load.resize(&block, &mut rng),
            1 => sleep(Duration::from_millis(1100)),
            _ => sleep(Duration::from_millis(rng.u64(..100))),
        });
        printer.compare(load, CHECKED);
    }
    printer.finish(load);
}

#[derive(Clone, Copy, Debug)]
struct Usage {
    fds: usize,
    memory_kb: u64,
}

impl Usage {
    fn of(pid: u32) -> Usage {
        Usage { fds: procs::open_fds(pid), memory_kb: procs::data_kb(pid) }
    }

    fn wait_for_return(self, pid: u32, slack_kb: u64) {
        eventually(|| match Usage::of(pid) {
            now if now.fds <= self.fds && now.memory_kb <= self.memory_kb + slack_kb => Ok(()),
            now => Err(format!("process {pid} went from {self:?} to {now:?}")),
        });
        eprintln!("process {pid} went from {self:?} to {:?}", Usage::of(pid));
    }
}
