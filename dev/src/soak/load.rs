//! What the soaks share: the kill, and the scripts that check each exit, input, command and event.

use std::fmt::Write;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::{App, Running, Sandbox, eventually, procs, survival};

/// How a request says that a crash, or a program too slow to answer, kept it from its end.
const GAVE_UP: [&str; 5] = [
    "outcome unknown",
    "was not submitted",
    "withdrawn unsent",
    "did not begin the command",
    "not waiting at a shell prompt",
];

/// What was checked.
#[derive(Debug, Default)]
pub struct Tally {
    pub kills: AtomicUsize,
    pub lines: AtomicUsize,
    pub queries: AtomicUsize,
    /// Replies are at most once, so a kill can cost one.
    pub queries_unanswered: AtomicUsize,
    pub exits: AtomicUsize,
    pub commands: AtomicUsize,
    pub inputs: AtomicUsize,
    /// Requests that said so when they could not be seen through.
    pub gave_up: AtomicUsize,
    pub events: AtomicUsize,
    pub prompts: AtomicUsize,
    /// Compactions and clears, after each of which memory came back.
    pub resets: AtomicUsize,
    pub mail: AtomicUsize,
    pub clients: AtomicUsize,
}

pub struct Load<'a> {
    pub sandbox: &'a Sandbox,
    pub tally: Tally,
    over: AtomicBool,
}

/// Ends the whole soak when one of its threads ends or fails.
struct Ends<'a>(&'a AtomicBool);

impl Drop for Ends<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

impl<'a> Load<'a> {
    pub fn new(sandbox: &'a Sandbox) -> Load<'a> {
        Load { sandbox, tally: Tally::default(), over: false.into() }
    }

    /// Numbers from zero, until the soak is over. It is over once any of these is dropped.
    pub fn rounds(&self) -> impl Iterator<Item = usize> {
        let ends = Ends(&self.over);
        (0..).take_while(move |round| {
            let Ends(over) = &ends;
            *round == 0 || !over.load(Relaxed)
        })
    }

    pub fn kill(&self, rng: &mut Rng) {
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
        self.tally.kills.fetch_add(1, Relaxed);
    }

    pub fn resize(&self, block: &str, rng: &mut Rng) {
        self.sandbox.ok(&["resize", block, &format!("{}x{}", rng.u16(30..160), rng.u16(5..60))]);
    }

    /// Starts blocks that exit, and checks that each ran once and left its output and code.
    pub fn churn(&self, pause: Duration) {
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
            sleep(pause);
        }
        assert_eq!(self.sandbox.sh("cat churned").ok(), ran);
    }

    /// Input that was confirmed arrives once, and input whose outcome is unknown at most once.
    pub fn type_into(&self, app: &App, pause: Duration) {
        let mut doubtful = Vec::new();
        for round in self.rounds() {
            let word = format!("<{round}>");
            if self.call(&["send", &app.block, &word]).is_none() {
                doubtful.push(word);
                continue;
            }
            let input = app.read_until(&word);
            let rest = doubtful.drain(..).fold(&*input, |rest, w| rest.trim_prefix(&w));
            assert_eq!(rest, word);
            self.tally.inputs.fetch_add(1, Relaxed);
            sleep(pause);
        }
    }

    /// Each command runs once, and returns its own output.
    pub fn run_commands(&self, shell: &str, pause: Duration) {
        for round in self.rounds() {
            let command = format!("echo {round} >> ran; sleep 0.03; grep -cx {round} ran");
            if let Some(output) = self.call(&["run", shell, &command]) {
                assert_eq!(output, "1\n");
                self.tally.commands.fetch_add(1, Relaxed);
            }
            sleep(pause);
        }
        assert_eq!(self.sandbox.sh("touch ran; sort ran | uniq -d").ok(), "");
    }

    /// What the command prints, unless it gave up. Any other failure ends the soak.
    pub fn call(&self, args: &[&str]) -> Option<String> {
        let output = self.sandbox.run(args);
        if GAVE_UP.iter().any(|words| output.stderr.contains(words)) {
            eprint!("{}", output.stderr);
            self.tally.gave_up.fetch_add(1, Relaxed);
            return None;
        }
        Some(output.ok())
    }

    /// The server must know of no problem, and no part of any server may have panicked.
    pub fn finish(self) -> Tally {
        assert_eq!(self.sandbox.json(&["server", "status"])["problems"], json!([]));
        let log = self.sandbox.sh(r#"cat "$TROUPE_HOME"/state/server.*.log"#).ok();
        assert_eq!(log.lines().find(|line| line.contains("panic")), None);
        self.tally
    }
}

/// A client that follows the events from start to end.
pub struct Journal {
    pub client: Running,
    since: usize,
}

impl Journal {
    pub fn follow(sandbox: &Sandbox, since: usize) -> Journal {
        Journal { client: sandbox.spawn(&["events", "--since", &since.to_string()]), since }
    }

    /// It must have had every event, once and in order.
    pub fn check(self, load: &Load) {
        let last = load.sandbox.new_block(&["--no-start"]);
        load.sandbox.ok(&["rm", &last]);
        self.client.wait_json(|event| event["type"] == "block.removed" && event["block"] == *last);
        let text = self.client.stdout();
        // A later event may be half written.
        let whole = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        for (line, seq) in whole.zip(self.since + 1..) {
            assert_eq!(serde_json::from_str::<Value>(line).expect("an event")["seq"], seq);
            load.tally.events.fetch_add(1, Relaxed);
        }
    }
}
