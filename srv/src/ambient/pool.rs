//! The Ambient actor: the one path that every request takes, and the one place where it is counted.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use tokio::sync::oneshot;
use troupe_proto::ambient::{AmbientInfo, Outcome, Purpose};
use troupe_proto::{BlockId, Result};

use super::gate::{Admission, Ask, Class, Gate, Step, Ticket, WORKERS};
use super::judge::Verdict;
use super::purposes::declaration;
use super::worker::{Job, Pauses, Worker};
use super::{is_on_for, ledger, show};
use crate::actor::{Actor, Address, Reply, Task};
use crate::agents::Entry;
use crate::blocks::Block;
use crate::server::Server;

/// Counts across incarnations, since a call can outlive the one that admitted it.
static TICKETS: AtomicU64 = AtomicU64::new(0);

pub enum AmbientMsg {
    Ask(Request),
    Finished(Claim),
    Due,
    Switch(Option<Purpose>, bool, Reply<Result<()>>),
    Status(Reply<Result<AmbientInfo>>),
}

pub struct Request {
    pub block: Arc<Block>,
    pub purpose: Purpose,
    pub generation: u64,
    /// Whose name is wanted. `latest` is then all the material.
    pub subagent: Option<String>,
    /// What the transcript may not have yet.
    pub latest: Option<Entry>,
    /// Puts a request of an interactive purpose in the background.
    pub backlog: bool,
    pub reply: Option<Reply<Verdict>>,
}

type Key = (BlockId, Option<String>, Purpose);

/// An admitted request, and how far it has come.
pub struct Claim {
    ticket: Ticket,
    pub request: Request,
    pub verdict: Verdict,
    pub trouble: Option<String>,
    asked: Instant,
    started: Option<Instant>,
}

/// Holds a request's key and worker. However it is dropped, by a panic too, the claim goes back to
/// be counted and they are freed.
pub struct Slot {
    claim: Option<Claim>,
    pool: Address<AmbientMsg>,
}

impl Slot {
    pub fn claim(&mut self) -> &mut Claim {
        self.claim.as_mut().expect("taken only on drop")
    }

    fn end(mut self, outcome: Outcome) {
        self.claim().verdict = Err(outcome);
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if let Some(claim) = self.claim.take() {
            self.pool.send(AmbientMsg::Finished(claim));
        }
    }
}

impl Request {
    fn key(&self) -> Key {
        (self.block.id, self.subagent.clone(), self.purpose)
    }
}

pub struct Ambient {
    server: Arc<Server>,
    gate: Gate<Key>,
    waiting: HashMap<Ticket, Slot>,
    /// Dropping one of these cancels its call.
    running: HashMap<Ticket, oneshot::Sender<()>>,
    /// By command. `None` stands for every purpose.
    off: BTreeSet<Option<Purpose>>,
    last_trouble: Option<String>,
    _timer: Option<Task>,
}

pub fn worker_addresses() -> [Address<Job>; WORKERS] {
    std::array::from_fn(|n| Address::new(format!("worker-{}", n + 1)))
}

impl Actor for Ambient {
    type Msg = AmbientMsg;
    type Seed = Arc<Server>;

    async fn start(server: Arc<Server>, me: &Address<AmbientMsg>) -> Result<Ambient> {
        let pauses = Pauses::default();
        for (n, worker) in server.actors.workers.iter().enumerate() {
            let folder = server.paths.state.join(format!("ambient-{n}"));
            worker
                .spawn::<Worker>(Some(me.node()), (server.clone(), folder, pauses.clone()))
                .await?;
        }
        // Switches that cannot be read might be off.
        let off = server.store.call(ledger::switched_off).await.unwrap_or_else(|_| [None].into());
        let (waiting, running) = (HashMap::new(), HashMap::new());
        Ok(Ambient {
            server,
            gate: Gate::new(),
            waiting,
            running,
            off,
            last_trouble: None,
            _timer: None,
        })
    }

    async fn handle(&mut self, msg: AmbientMsg) {
        match msg {
            AmbientMsg::Ask(request) => self.admit(request),
            AmbientMsg::Finished(claim) => self.record(claim),
            AmbientMsg::Due => {}
            AmbientMsg::Switch(purpose, on, reply) => {
                _ = if on { self.off.remove(&purpose) } else { self.off.insert(purpose) };
                _ = reply.send(
                    self.server
                        .store
                        .call(move |db| ledger::switch(db, purpose, on))
                        .await
                        .map(drop),
                );
            }
            AmbientMsg::Status(reply) => {
                let (settings, trouble) = (self.server.settings.get(), self.last_trouble.clone());
                let (enabled, cap) = (
                    settings.ambient.enabled && !self.off.contains(&None),
                    settings.ambient.daily_cap,
                );
                self.server.store.submit(
                    move |db| ledger::report(db, enabled, cap, trouble),
                    |info| _ = reply.send(info),
                );
            }
        }
        self.dispatch();
    }
}

impl Ambient {
    fn allows(&self, Request { block, purpose, .. }: &Request) -> bool {
        let settings = &self.server.settings.get().ambient;
        let by_command = self.off.contains(&None) || self.off.contains(&Some(*purpose));
        settings.enabled && !settings.off.contains(purpose) && !by_command && is_on_for(block)
    }

    fn admit(&mut self, request: Request) {
        let (ticket, now) = (TICKETS.fetch_add(1, Ordering::Relaxed), Instant::now());
        let declared = declaration(request.purpose);
        let class = if request.backlog { Class::Background } else { declared.class };
        let until = declared.patience.map(|patience| now + patience);
        let ask = Ask { ticket, key: request.key(), generation: request.generation, class, until };
        let allowed = self.allows(&request);
        let claim = Claim {
            ticket,
            request,
            verdict: Err(Outcome::NotRun),
            trouble: None,
            asked: now,
            started: None,
        };
        let slot = Slot { claim: Some(claim), pool: self.server.actors.ambient.clone() };
        if !allowed {
            return slot.end(Outcome::Gated);
        }
        let Admission::Admitted(displaced) = self.gate.admit(ask) else {
            return slot.end(Outcome::Superseded);
        };
        self.waiting.insert(ticket, slot);
        if let Some(displaced) = displaced {
            self.running.remove(&displaced);
            self.waiting
                .remove(&displaced)
                .into_iter()
                .for_each(|slot| slot.end(Outcome::Superseded));
        }
    }

    fn dispatch(&mut self) {
        let now = Instant::now();
        while let Some(step) = self.gate.step(now) {
            let (Step::Run { ticket, .. } | Step::GiveUp(ticket)) = step;
            let Some(mut slot) = self.waiting.remove(&ticket) else { continue };
            match step {
                Step::GiveUp(_) => slot.end(Outcome::NotRun),
                Step::Run { .. } if !self.allows(&slot.claim().request) => slot.end(Outcome::Gated),
                Step::Run { worker, .. } => {
                    // What stands if the worker panics.
                    (slot.claim().verdict, slot.claim().started) =
                        (Err(Outcome::CliFailed), Some(now));
                    let (keep, cancelled) = oneshot::channel();
                    self.running.insert(ticket, keep);
                    self.server.actors.workers[worker].send(Job { slot, cancelled });
                }
            }
        }
        let wake = |at: Instant| self.server.actors.ambient.send_after(at - now, AmbientMsg::Due);
        self._timer = self.gate.deadline().map(wake);
    }

    fn record(&mut self, Claim { ticket, request, mut verdict, trouble, asked, started }: Claim) {
        self.running.remove(&ticket);
        let current = self.gate.finish(&request.key(), ticket);
        let overtaken = match &verdict {
            Err(Outcome::Superseded) => true,
            Ok(_) if !current => true,
            verdict => !show(&request, verdict.as_deref().ok()) && verdict.is_ok(),
        };
        if overtaken {
            verdict = Err(Outcome::Superseded);
        }
        self.last_trouble = trouble.or(self.last_trouble.take());
        let (purpose, outcome) = (
            request.purpose,
            verdict.as_ref().map_or_else(|outcome| *outcome, |_| Outcome::Accepted),
        );
        let ran = started.map(|started| started.elapsed()).unwrap_or_default();
        let queued = asked.elapsed().saturating_sub(ran);
        self.server.store.send(move |db| ledger::count(db, purpose, outcome, queued, ran));
        if let Some(reply) = request.reply {
            _ = reply.send(verdict);
        }
    }
}
