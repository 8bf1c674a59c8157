//! Clients that come, stall and vanish.

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use super::load::Load;
use crate::{Host, HostOptions, Signal};

const NEXT_TAB: &str = "\x02n";
const DETACH: &str = "\x02d";

/// A TUI on `block`, which must be a printer, once it shows that block's text.
pub fn attach(load: &Load, block: &str, rng: &mut Rng) -> Host {
    let size = HostOptions { cols: rng.u16(80..200), rows: rng.u16(24..60), ..Default::default() };
    let host = Host::start(load.sandbox.troupe(&["attach", block]), size);
    host.wait_received("語");
    load.tally.clients.fetch_add(1, Relaxed);
    host
}

/// Has a TUI that stays for the whole soak go from tab to tab.
pub fn browse(load: &Load, host: &Host) {
    for _ in load.rounds() {
        host.send(NEXT_TAB);
        sleep(Duration::from_millis(700));
    }
}

/// Attaches one TUI after another, and ends each in some way.
pub fn visit(load: &Load, printers: &[String], mut rng: Rng) {
    for _ in load.rounds() {
        let mut host = attach(load, &printers[rng.usize(..printers.len())], &mut rng);
        host.resize(rng.u16(80..200), rng.u16(24..60));
        match rng.u8(..3) {
            0 => host.set_reading(false),
            1 => host.signal(Signal::STOP),
            _ => host.send(NEXT_TAB),
        }
        sleep(Duration::from_millis(rng.u64(..6000)));
        host.set_reading(true);
        match rng.u8(..3) {
            0 => host.signal(Signal::KILL),
            1 => host.hang_up(),
            _ => {
                host.signal(Signal::CONT);
                host.send(DETACH);
                assert_eq!(host.wait_exit(), 0, "a TUI could not detach");
            }
        }
    }
}

/// Scripts that ask for much or wait for ever, read nothing, and go without a word.
pub fn abandon(load: &Load, printers: &[String], mut rng: Rng) {
    for _ in load.rounds() {
        let block = &printers[rng.usize(..printers.len())];
        let request = |method, params: Value| {
            json!({"jsonrpc": "2.0", "id": 1, "key": fastrand::u32(..),
                "method": method, "params": params})
        };
        let wait = request("block.wait", json!({"blocks": [block], "until": {"text": "never"}}));
        let read = request("block.read", json!({"block": block, "all": true}));
        let text = match rng.u8(..6) {
            0 => format!("{}\n", request("events.subscribe", json!({"since": 0}))),
            1 => format!("{}\n", request("mail.wait", json!({}))),
            2 => format!("{wait}\n"),
            3 => format!("[{wait}]\n"),
            4 => format!("{read}\n").repeat(20),
            _ => read.to_string(),
        };
        // The server may just have been killed.
        let mut stream = UnixStream::connect(load.sandbox.socket()).ok();
        if stream.as_mut().is_some_and(|stream| stream.write_all(text.as_bytes()).is_ok()) {
            load.tally.clients.fetch_add(1, Relaxed);
        }
        sleep(Duration::from_millis(rng.u64(..1500)));
    }
}
