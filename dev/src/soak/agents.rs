//! Fake agents at work: they take prompts, lose their context and mail each other.

use std::collections::HashSet;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;

use super::load::Load;
use crate::agent::{Agents, Request};

const NOTE: &str = "A standing note, which must outlast every reset.";
/// A hook that times out on a busy machine leaves memory to a later turn.
const TURNS_FOR_MEMORY: usize = 5;
const READ_MAIL: &str = "troupe mail read --budget 1000000 >> mail-received-$TROUPE_BLOCK";

pub struct Team<'a> {
    agents: &'a Agents,
    pub blocks: Vec<String>,
}

impl Team<'_> {
    pub fn start(agents: &Agents, count: usize) -> Team<'_> {
        agents.ok(&["memory", "add", "standing", NOTE]);
        let start = |_| {
            let block = agents.new_block(&["--wake", "--", "claude"]);
            agents.wait_state(&block, "idle");
            block
        };
        Team { agents, blocks: (0..count).map(start).collect() }
    }

    /// Keeps one agent busy, with pauses of up to `pause`.
    pub fn work(&self, load: &Load, block: &str, pause: Duration, mut rng: Rng) {
        for round in load.rounds() {
            sleep(pause.mul_f64(rng.f64()));
            let tag = format!("{block}-{round}");
            let ask = |task: &str| self.ask(load, block, &tag, task);
            let was_reset = match rng.u8(..10) {
                0 => self.prompt(load, block, &["/clear", "--command"]).is_some(),
                1 => self.prompt(load, block, &["/compact", "--command"]).is_some(),
                2 => ask("@@tokens 995000 @@bash true").is_some(),
                3 => {
                    ask(r#"@@tool Agent {"prompt": "Look around."}"#);
                    false
                }
                _ => {
                    let to = &self.blocks[rng.usize(..self.blocks.len())];
                    let send = format!("troupe mail send {to} mail-{tag} && echo mail-{tag}");
                    let share = format!("troupe fact share {block}={round}");
                    ask(&format!("@@bash {send} >> mail-sent; {READ_MAIL}; {share}"));
                    false
                }
            };
            if was_reset {
                self.await_memory(load, block, &tag);
            }
        }
    }

    fn await_memory(&self, load: &Load, block: &str, tag: &str) {
        let remembers = |turn| {
            let tag = format!("{tag}-{turn}");
            let Some(reply) = self.ask(load, block, &tag, &format!("@@say {tag}")) else {
                return false;
            };
            assert_eq!(reply.trim_end(), tag, "the reply of another turn");
            let request = self.agents.api.wait_request(|request| tag_of(request) == Some(&tag));
            request.text().contains(NOTE)
        };
        assert!((0..TURNS_FOR_MEMORY).any(remembers), "{block} lost its memory at {tag}");
        load.tally.resets.fetch_add(1, Relaxed);
    }

    fn ask(&self, load: &Load, block: &str, tag: &str, task: &str) -> Option<String> {
        self.prompt(load, block, &[&format!("Task <{tag}> {task}"), "--wait"])
    }

    fn prompt(&self, load: &Load, block: &str, args: &[&str]) -> Option<String> {
        // A wake-up that a crash cut short is a draft too, and no prompt of ours fails to say so.
        let reply = load.call(&[&["prompt", block, "--timeout", "90"], args].concat());
        if reply.is_some() {
            load.tally.prompts.fetch_add(1, Relaxed);
        } else {
            // As a user would: what a crash left in the input box holds up the queue.
            load.call(&["send", block, &"\x7f".repeat(1000)]);
        }
        reply
    }

    /// No prompt may have run twice, and each message that was sent must have been read once.
    pub fn finish(&self, load: &Load) {
        let task = format!("@@bash {READ_MAIL}");
        for block in &self.blocks {
            let read = |nth| self.ask(load, block, &format!("{block}-end-{nth}"), &task);
            (0..3).find_map(read).expect("an agent that takes a prompt");
        }
        let (requests, mut seen) = (self.agents.api.requests(), HashSet::new());
        for tag in requests.iter().filter_map(|request| tag_of(request)) {
            assert!(seen.insert(tag), "the prompt {tag} ran twice");
        }
        let sent = self.agents.sh("touch mail-sent; grep ^mail- mail-sent | sort").ok();
        let received = self.agents.sh("sed -n 's/^> //p' mail-received-* | sort").ok();
        assert_eq!(sent, received);
        load.tally.mail.store(sent.lines().count(), Relaxed);
    }
}

fn tag_of(request: &Request) -> Option<&str> {
    let (_, rest) = request.prompt.split_once("Task <").filter(|_| request.is_turn())?;
    rest.split('>').next()
}
