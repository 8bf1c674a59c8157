//! Mail: from a send to a waiting reader, in bulk, and reading with much of it stored.

use std::thread;

use super::prelude::*;
use crate::{Rpc, Value};

const SENDERS: usize = 50;
/// Below a mailbox's limit.
const ROUND: usize = 500;

pub const ROW: Row = Row {
    name: "mail",
    figures: &[
        Figure {
            title: "Mail sent to a waiting reader woken, median (ms)",
            goal: Goal::AtMost(5.0),
        },
        Figure { title: "Mail sent to a waiting reader woken, p99 (ms)", goal: Goal::AtMost(5.0) },
        Figure {
            title: "Keyed messages, 50 senders, stored and read (per s)",
            goal: Goal::AtLeast(5000.0),
        },
        Figure { title: "Keyed messages, one at a time (per s)", goal: Goal::None },
        Figure { title: "Reading a page of 10 messages (ms)", goal: Goal::None },
        Figure { title: "The same with 100,000 stored (times as long)", goal: Goal::AtMost(1.5) },
    ],
    beside: &[],
    schedule: Interleaved(1),
    measure: |trial| {
        let sandbox = Sandbox::new();
        let [mut sender, mut reader] = ["sender", "reader"].map(|role| Agent::join(&sandbox, role));
        let wakes: Vec<_> = (0..trial.size(500)).map(|_| wake(&mut sender, &mut reader)).collect();
        let alone = ROUND as f64 * 1000.0 / time(|| sender.send(&reader.id, ROUND));
        reader.drain();
        let together = bulk(&sandbox, trial.size(100_000));
        // In turns with an empty server, so that a slow spell of the machine hits both.
        let empty = Sandbox::new();
        let [mut from, mut to] = ["sender", "reader"].map(|role| Agent::join(&empty, role));
        let turn = |_| (page(&mut from, &mut to), page(&mut sender, &mut reader));
        let (few, many): (Vec<_>, Vec<_>) = (0..trial.size(300)).map(turn).unzip();
        let (few, many) = (median(few), median(many));
        vec![median(wakes.clone()), quantile(wakes, 0.99), together, alone, few, many / few]
    },
};

struct Agent {
    rpc: Rpc,
    id: Value,
    sent: usize,
}

impl Agent {
    fn join(sandbox: &Sandbox, role: &str) -> Agent {
        let mut rpc = sandbox.rpc();
        let id = rpc.call("presence.register", json!({"as": {"child": role}}))["id"].take();
        Agent { rpc, id, sent: 0 }
    }

    fn send(&mut self, to: &Value, count: usize) {
        for _ in 0..count {
            self.sent += 1;
            let text =
                format!("Step {} is done; the tests in the parser's folder pass again.", self.sent);
            let mail = json!({"as": self.id, "to": to, "text": text, "key": self.sent.to_string()});
            self.rpc.call("mail.send", mail);
        }
    }

    /// Returns how many it read.
    fn drain(&mut self) -> usize {
        let page = self.rpc.call("mail.read", json!({"as": self.id, "budget": 1 << 20}));
        page["messages"].as_array().expect("a page").len()
    }
}

fn wake(sender: &mut Agent, reader: &mut Agent) -> f64 {
    reader.rpc.request("mail.wait", json!({"as": reader.id}));
    // By the time that this is answered, the wait has found nothing and is asleep.
    (0..2).for_each(|_| assert_eq!(reader.drain(), 0));
    let took = time(|| {
        sender.send(&reader.id, 1);
        assert_eq!(reader.rpc.receive().expect("an answer")["result"]["unread"], 1);
    });
    reader.drain();
    took
}

fn page(sender: &mut Agent, reader: &mut Agent) -> f64 {
    sender.send(&reader.id, 10);
    time(|| assert_eq!(reader.drain(), 10))
}

/// Each sender has a reader of its own, which takes its mail after every round.
fn bulk(sandbox: &Sandbox, count: usize) -> f64 {
    let pair = |n| ["from", "to"].map(|role| Agent::join(sandbox, &format!("{role} {n}")));
    let (pairs, each) = ((0..SENDERS).map(pair).collect::<Vec<_>>(), count / SENDERS);
    let took = time(|| {
        thread::scope(|scope| {
            for [mut sender, mut reader] in pairs {
                scope.spawn(move || {
                    for done in (0..each).step_by(ROUND) {
                        let round = ROUND.min(each - done);
                        sender.send(&reader.id, round);
                        assert_eq!(reader.drain(), round);
                    }
                });
            }
        })
    });
    (each * SENDERS) as f64 * 1000.0 / took
}
