//! The long soak: every kind of work at once, under which memory, descriptors and disk must level off.
//!
//! A kill resets the server's memory, and would hide a leak. So the kills come in two spells, and
//! what is judged is the long calm between them and a short one at the end.

use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::json;

use super::agents::Team;
use super::clients;
use super::gauges::{Sample, Subjects};
use super::load::{Journal, Load};
use super::printer::{CHECKED, HISTORY, Printer};
use crate::agent::{Agents, Cli};
use crate::{Sandbox, procs};

/// The product's time-outs are not on trial, since the machine may be busy.
const CONFIG: &str = "agents.confirm_timeout = 40\nambient.daily_cap = 1000000\n";
/// The server keeps about this many events, read messages and receipts.
const ROWS_KEPT: usize = 21_000;
const PRINTING_THREADS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
enum Stretch {
    Kills,
    Calm,
    /// Calm, and the level that later ones are held to.
    Reference,
    /// Calm, and no higher than the reference.
    Judged,
}

/// Each takes a tenth of the time.
const PLAN: [Stretch; 10] = {
    use Stretch::*;
    [Kills, Calm, Calm, Reference, Calm, Calm, Judged, Judged, Kills, Judged]
};

#[derive(Clone, Copy, clap::Args)]
pub struct Mixed {
    /// How long to run, once every history and table is full.
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    minutes: u32,
    /// How many blocks there are throughout. One in 16 is an agent.
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u16).range(16..))]
    blocks: u16,
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

impl Mixed {
    /// Panics at the first thing lost or doubled, and fails at the end if anything grew.
    pub fn run(self) -> anyhow::Result<()> {
        let (agents, mut rng) = (Agents::with_ambient(Cli::Fake), Rng::with_seed(self.seed));
        let (sandbox, count): (&Sandbox, usize) = (&agents, self.blocks.into());
        sandbox.config(CONFIG);
        let load = Load::new(sandbox);
        let journal = Journal::follow(sandbox, fill_tables(sandbox));
        let team = Team::start(&agents, count / 16);
        let (listener, shell) = (sandbox.app(&[]), sandbox.new_block(&[]));
        let start = |index| full_printer(&load, index % 10 == 0, rng.fork());
        let mut printers: Vec<_> = (0..count - team.blocks.len() - 2).map(start).collect();
        let ids: Vec<_> = printers.iter().map(|printer| printer.block().to_owned()).collect();
        let resident = clients::attach(&load, &ids[0], &mut rng);
        let (blocks, keeper) = (sandbox.pids(), sandbox.keeper_pid());
        let clients = [resident.pid(), journal.client.pid()];

        let growth = thread::scope(|scope| {
            let (load, team, ids) = (&load, &team, &ids);
            for share in printers.chunks_mut(ids.len().div_ceil(PRINTING_THREADS)) {
                let rng = rng.fork();
                scope.spawn(move || print(load, share, rng));
            }
            for block in &team.blocks {
                let rng = rng.fork();
                scope.spawn(move || team.work(load, block, Duration::from_secs(20), rng));
            }
            for client in [clients::visit, clients::visit, clients::abandon, clients::abandon] {
                let rng = rng.fork();
                scope.spawn(move || client(load, ids, rng));
            }
            let pause = Duration::from_millis(500);
            let (listener, shell) = (&listener, &shell);
            scope.spawn(|| clients::browse(load, &resident));
            scope.spawn(move || load.churn(pause));
            scope.spawn(move || load.type_into(listener, pause));
            scope.spawn(move || load.run_commands(shell, pause));
            self.follow_plan(load, keeper, clients, rng)
        });

        assert!(clients.into_iter().all(procs::is_alive), "a client ended by itself");
        assert_eq!((sandbox.pids(), sandbox.keeper_pid()), (blocks, keeper));
        team.finish(&load);
        journal.check(&load);
        println!("{:#?}", load.finish());
        anyhow::ensure!(growth.is_empty(), "not everything levels off:\n{}", growth.join("\n"));
        println!("Nothing was lost, and everything levelled off.");
        Ok(())
    }

    /// Prints a row for each calm stretch, and returns what grew.
    fn follow_plan(self, load: &Load, keeper: u32, clients: [u32; 2], mut rng: Rng) -> Vec<String> {
        let length = Duration::from_secs(60) * self.minutes / PLAN.len() as u32;
        let (began, mut rounds) = (Instant::now(), load.rounds());
        let (mut server, mut reference, mut growth) = (None, None, Vec::new());
        println!("{}", Sample::heading());
        for stretch in PLAN {
            let end = Instant::now() + length;
            let ticks = rounds.by_ref().take_while(|_| Instant::now() < end);
            if stretch == Stretch::Kills {
                server = None;
                for _ in ticks {
                    load.kill(&mut rng);
                    sleep(Duration::from_millis(rng.u64(..6000)) * u32::from(rng.u8(..4) > 0));
                }
                continue;
            }
            let server = *server.get_or_insert_with(|| load.sandbox.server_pid());
            let subjects = Subjects { server, keeper, clients, state: load.sandbox.state() };
            let take = |_| {
                sleep(Duration::from_secs(1));
                Sample::of(&subjects)
            };
            let samples: Vec<_> = ticks.map(take).collect();
            assert!(procs::is_alive(server), "the server died by itself");
            assert!(!samples.is_empty(), "a part of the load has failed");
            let (level, minute) = (Sample::level(&samples), began.elapsed().as_secs_f64() / 60.0);
            println!("{}", level.row(minute));
            match (stretch, &reference) {
                (Stretch::Reference, _) => reference = Some(level),
                (Stretch::Judged, Some(reference)) => {
                    let found = level.growth_since(reference).into_iter();
                    growth.extend(found.map(|line| format!("by minute {minute:.1}, {line}")));
                }
                _ => {}
            }
        }
        growth
    }
}

/// Fills the tables that keep their newest rows, which would otherwise grow for hours and pass for
/// a leak. Returns the number of the newest event.
fn fill_tables(sandbox: &Sandbox) -> usize {
    let mut rpc = sandbox.rpc();
    for key in 1..=ROWS_KEPT {
        let mail = json!({"jsonrpc": "2.0", "key": key, "method": "mail.send",
            "params": {"to": "user", "text": "Mail of about the usual length."}});
        rpc.send_raw(format!("{mail}\n")).expect("an open connection");
        if key % 500 == 0 {
            let page = rpc.call("mail.read", json!({"budget": 1 << 20}));
            assert_eq!(page["messages"].as_array().map(Vec::len), Some(500));
        }
    }
    rpc.call("events.subscribe", json!({}))["since"].as_u64().expect("a number") as usize
}

fn full_printer(load: &Load, floods: bool, rng: Rng) -> Printer {
    let mut printer = Printer::start(load.sandbox, floods, rng);
    for _ in 0..2 {
        let text = printer.next_lines(HISTORY * 6 / 10);
        printer.write(&text, 400_000, || {});
        printer.compare(load, HISTORY * 6 / 10);
    }
    printer
}

/// Has one printer after another print, and compares each batch with what its block then holds.
fn print(load: &Load, printers: &mut [Printer], mut rng: Rng) {
    for _ in load.rounds() {
        let printer = &mut printers[rng.usize(..printers.len())];
        let (block, count) = (printer.block().to_owned(), rng.usize(100..3000));
        let text = printer.interlude() + &printer.next_lines(count);
        printer.write(&text, 30_000, || match rng.u8(..100) {
            0 => load.resize(&block, &mut rng),
            _ => sleep(Duration::from_millis(rng.u64(..80))),
        });
        // With the end of the last batch, to see that the interlude left nothing between them.
        printer.compare(load, if rng.u8(..20) == 0 { CHECKED } else { count + 100 });
    }
    for printer in printers {
        printer.compare(load, CHECKED);
        printer.finish(load);
    }
}
