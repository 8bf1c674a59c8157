//! The soak: kills the server at random moments under a mixed load, and checks that nothing is lost.

use std::collections::VecDeque;
use std::fmt::Write;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread::{self, sleep};
use std::time::Duration;

use fastrand::Rng;
use serde_json::Value;

use crate::{App, Sandbox, eventually, procs, survival};

/// The default length of history. Lines are checked before they leave it.
const HISTORY: usize = 10_000;
/// How much more memory than at the start counts as a leak.
const KEEPER_SLACK_KB: u64 = 256;
const SERVER_SLACK_KB: u64 = 2048;

#[derive(Clone, Copy, clap::Args)]
pub struct Soak {
    #[arg(long, default_value_t = 1000)]
    pub kills: usize,
    /// How many blocks print numbered lines.
    #[arg(long, default_value_t = 20)]
    pub printers: usize,
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
}

/// What was checked.
#[derive(Debug, Default)]
pub struct Tally {
    pub lines: AtomicUsize,
    pub queries: AtomicUsize,
    /// Replies are at most once, so a kill can cost one.
    pub queries_unanswered: AtomicUsize,
    pub exits: AtomicUsize,
    pub commands: AtomicUsize,
    pub inputs: AtomicUsize,
    /// Requests that were reported as "outcome unknown".
    pub unknown: AtomicUsize,
    pub events: AtomicUsize,
}

struct Load<'a> {
    sandbox: &'a Sandbox,
    over: AtomicBool,
    tally: Tally,
}

impl Soak {
    /// Panics at the first thing lost, doubled or leaked.
    pub fn run(self) -> Tally {
        let sandbox = Sandbox::new();
        let printers: Vec<App> = (0..self.printers).map(|_| sandbox.app(&[])).collect();
        let (listener, shell) = (sandbox.app(&[]), sandbox.new_block(&[]));
        sandbox.ok(&["run", &shell, "true"]);
        let (blocks, keeper) = (sandbox.pids(), sandbox.keeper_pid());
        sandbox.kill_server();
        let baseline = [keeper, sandbox.server_pid()].map(Usage::of);
        let events = sandbox.spawn(&["events", "--since", "0"]);

        let load = Load { sandbox: &sandbox, over: false.into(), tally: Tally::default() };
        let mut rng = Rng::with_seed(self.seed);
        thread::scope(|scope| {
            let (load, listener, shell) = (&load, &listener, &shell);
            for (index, app) in printers.iter().enumerate() {
                let rng = rng.fork();
                scope.spawn(move || load.print(app, index % 10 == 0, rng));
            }
            scope.spawn(move || load.churn());
            scope.spawn(move || load.type_into(listener));
            scope.spawn(move || load.run_commands(shell));
            load.kill(self.kills, rng);
        });

        assert_eq!((sandbox.pids(), sandbox.keeper_pid()), (blocks, keeper));
        let last = sandbox.new_block(&["--no-start"]);
        sandbox.ok(&["rm", &last]);
        events.wait_json(|event| event["type"] == "block.removed" && event["block"] == *last);
        for (line, seq) in events.stdout().lines().zip(1..) {
            assert_eq!(serde_json::from_str::<Value>(line).expect("an event")["seq"], seq);
            load.tally.events.store(seq, Relaxed);
        }
        drop(events);

        for app in &printers {
            sandbox.ok(&["clear", &app.block]);
        }
        baseline[0].wait_for_return(keeper, KEEPER_SLACK_KB);
        baseline[1].wait_for_return(sandbox.server_pid(), SERVER_SLACK_KB);
        assert_eq!(sandbox.json(&["server", "status"])["problems"], Value::Array(Vec::new()));
        load.tally
    }
}

/// Ends the whole soak when one of its threads ends or fails.
struct Ends<'a>(&'a AtomicBool);

impl Drop for Ends<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

impl Load<'_> {
    /// Numbers from zero, until the soak is over.
    fn rounds(&self) -> impl Iterator<Item = usize> {
        let ends = Ends(&self.over);
        (0..).take_while(move |round| {
            let Ends(over) = &ends;
            *round == 0 || !over.load(Relaxed)
        })
    }

    fn kill(&self, kills: usize, mut rng: Rng) {
        for _ in self.rounds().take(kills) {
            let pid = eventually(|| self.sandbox.server_process().ok_or("no server".into()));
            let micros = match rng.u8(..100) {
                // In the middle of its recovery.
                0..25 => rng.u64(..30_000),
                // When the checkpoints of quiet blocks are due.
                25..28 => rng.u64(1_000_000..1_200_000),
                _ => {
                    self.sandbox.ok(&["ls"]);
                    rng.u64(..100_000)
                }
            };
            sleep(Duration::from_micros(micros));
            assert!(procs::is_alive(pid), "the server died by itself");
            survival::kill(pid);
        }
    }

    /// Prints numbered lines in pieces that split escape sequences and characters, with queries and
    /// resizes between, and compares the whole history after each batch.
    fn print(&self, app: &App, floods: bool, mut rng: Rng) {
        let mut expected = VecDeque::new();
        let (mut lines, mut queries) = (0, Queries::default());
        for _ in self.rounds() {
            let mut text = String::new();
            for _ in 0..if floods { rng.usize(4000..8000) } else { rng.usize(100..1000) } {
                lines += 1;
                let filler = "é語x".repeat(rng.usize(..if floods { 40 } else { 8 }));
                // Not CR LF: a resize between the two would rightly move the cursor within the line.
                let _ = write!(text, "\x1b[3{}m{lines}\x1b[m {filler}.\x1bE", lines % 8);
                expected.push_back(format!("{lines} {filler}."));
                if rng.u8(..100) == 0 {
                    text += &queries.next();
                }
            }
            let mut rest = text.as_bytes();
            while !rest.is_empty() {
                let most = if floods { 400_000 } else { 3000 };
                let piece = rest.split_off(..rng.usize(1..most).min(rest.len()));
                app.write(piece.unwrap_or_default());
                match rng.u8(..40) {
                    0 => {
                        let size = format!("{}x{}", rng.u16(30..160), rng.u16(5..60));
                        self.sandbox.ok(&["resize", &app.block, &size]);
                    }
                    1 => sleep(Duration::from_millis(1100)),
                    _ => sleep(Duration::from_millis(rng.u64(..100))),
                }
            }
            expected.drain(..expected.len().saturating_sub(HISTORY * 9 / 10));
            self.sandbox.ok(&["wait", &app.block, "--text", &format!("^{lines} ")]);
            self.compare(&app.block, &expected);
        }
        self.sandbox.ok(&["keys", &app.block, "Enter"]);
        let answered = queries.count_replies(&app.read_until("\r"));
        self.tally.lines.fetch_add(lines, Relaxed);
        self.tally.queries.fetch_add(queries.asked, Relaxed);
        self.tally.queries_unanswered.fetch_add(queries.asked - answered, Relaxed);
    }

    fn compare(&self, block: &str, expected: &VecDeque<String>) {
        let text = eventually(|| {
            let text = self.sandbox.ok(&["read", block, "--all"]);
            let complete = text.trim_end().lines().next_back() == expected.back().map(|s| &**s);
            complete.then_some(text).ok_or(format!("{block} should end with {:?}", expected.back()))
        });
        let mut found = text.trim_end().lines().rev();
        for (index, line) in expected.iter().enumerate().rev() {
            let before = expected.get(index.wrapping_sub(1));
            assert_eq!(found.next(), Some(&**line), "in {block}, after {before:?}");
        }
    }

    /// Starts blocks that exit, and checks that each ran once and left its output and code.
    fn churn(&self) {
        let mut ran = String::new();
        for round in self.rounds() {
            let code = (round % 100) as i32;
            let script = format!(
                "echo {round} >> churned; sleep 0.0{}; echo last words; exit {code}",
                round % 10
            );
            let block = self.sandbox.new_block(&["--", "sh", "-c", &script]);
            self.sandbox.ok(&["resize", &block, "50x10"]);
            let waited = self.sandbox.run(&["wait", &block, "--exit"]);
            assert_eq!(waited.code, code, "{waited:?}");
            assert_eq!(self.sandbox.ok(&["read", &block]).trim_end(), "last words");
            self.sandbox.ok(&["rm", &block]);
            let _ = writeln!(ran, "{round}");
            self.tally.exits.fetch_add(1, Relaxed);
        }
        assert_eq!(self.sandbox.sh("cat churned").ok(), ran);
    }

    /// Input that was confirmed arrives once, and input whose outcome is unknown at most once.
    fn type_into(&self, app: &App) {
        let mut doubtful = Vec::new();
        for round in self.rounds() {
            let word = format!("<{round}>");
            if self.call(&["send", &app.block, &word]).is_none() {
                doubtful.push(word);
                continue;
            }
            let input = app.read_until(&word);
            let rest =
                doubtful.drain(..).fold(&*input, |rest, w| rest.strip_prefix(&w).unwrap_or(rest));
            assert_eq!(rest, word);
            self.tally.inputs.fetch_add(1, Relaxed);
            sleep(Duration::from_millis(10));
        }
    }

    /// Each command runs once, and returns its own output.
    fn run_commands(&self, shell: &str) {
        for round in self.rounds() {
            let command = format!("echo {round} >> ran; sleep 0.03; grep -cx {round} ran");
            if let Some(output) = self.call(&["run", shell, &command]) {
                assert_eq!(output, "1\n");
                self.tally.commands.fetch_add(1, Relaxed);
            }
        }
        assert_eq!(self.sandbox.sh("sort ran | uniq -d").ok(), "");
    }

    fn call(&self, args: &[&str]) -> Option<String> {
        let output = self.sandbox.run(args);
        if output.stderr.contains("outcome unknown") {
            self.tally.unknown.fetch_add(1, Relaxed);
            return None;
        }
        Some(output.ok())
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
