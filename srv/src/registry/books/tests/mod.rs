//! The rules, against a made-up machine and clock.

mod facts;
mod mail;
mod presence;
mod wake;

use std::collections::BTreeMap;
use std::time::Duration;

use troupe_proto::config::Config;
use troupe_proto::mail::{MailId, Page, ReadMail, SendMail};
use troupe_proto::presence::{Acting, AgentId, Answer, Presence, Register};
use troupe_proto::{ErrorKind, Result};

use super::*;

#[derive(Default)]
struct Machine {
    blocks: BTreeMap<u64, Seat>,
    /// Each live pid's start time.
    processes: BTreeMap<u32, u64>,
    connected: Vec<u32>,
}

impl World for Machine {
    fn block(&self, block: &str) -> Option<Seat> {
        let is_it =
            |seat: &&Seat| seat.id.to_string() == block || seat.name.as_deref() == Some(block);
        self.blocks.values().find(is_it).cloned()
    }

    fn process(&self, pid: u32) -> Option<ProcessId> {
        Some(ProcessId { pid, started: *self.processes.get(&pid)? })
    }

    fn is_connected(&self, process: Option<ProcessId>, _: Option<BlockId>) -> bool {
        process.is_some_and(|process| self.connected.contains(&process.pid))
    }

    fn subagent(&self, _: BlockId, tool_call: &str) -> Option<String> {
        tool_call.strip_prefix("by ").map(String::from)
    }
}

/// A caller, and whom it acts as.
#[derive(Clone)]
struct Who(Caller, Option<Acting>);

impl Who {
    fn child(&self, role: &str) -> Who {
        Who(self.0.clone(), Some(Acting::Own { child: Some(role.into()), tool_call: None }))
    }

    fn as_id(&self, id: AgentId) -> Who {
        Who(self.0.clone(), Some(Acting::Id(id)))
    }
}

fn user() -> Who {
    Who(Caller { project: "/app".into(), ..Caller::default() }, None)
}

fn mail(to: &str, text: &str) -> SendMail {
    SendMail { to: to.into(), text: text.into(), ..SendMail::default() }
}

#[track_caller]
fn refusal<T: std::fmt::Debug>(outcome: Result<T>, kind: ErrorKind) -> String {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind, kind, "{error}");
    error.message
}

struct Office {
    db: Connection,
    now: Timestamp,
    machine: Machine,
    config: Config,
    request: Option<RequestKey>,
}

impl Office {
    fn new() -> Office {
        let db = Connection::open_in_memory().unwrap();
        db.execute_batch(include_str!("../../../store/v1.sql")).unwrap();
        db.set_prepared_statement_cache_capacity(64);
        let (machine, config) = Default::default();
        Office { db, now: Timestamp(1 << 40), machine, config, request: None }
    }

    /// A new block, b1 at first, whose program has the same number as its pid.
    fn block(&mut self, project: &str) -> Who {
        let number = self.machine.blocks.keys().next_back().unwrap_or(&0) + 1;
        let (id, pid) = (BlockId(number), number as u32);
        let (name, agent, lead, wake) = Default::default();
        let seat = Seat { id, name, project: project.into(), pid: Some(pid), agent, lead, wake };
        self.machine.blocks.insert(number, seat);
        Who(Caller { block: Some(id), ..self.process(pid).0 }, None)
    }

    fn seat(&mut self, number: u64) -> &mut Seat {
        self.machine.blocks.get_mut(&number).unwrap()
    }

    /// A process outside any block, which takes `pid` over if another had it.
    fn process(&mut self, pid: u32) -> Who {
        let started = self.machine.processes.entry(pid).or_default();
        *started += 1;
        Who(Caller { line: vec![ProcessId { pid, started: *started }], ..user().0 }, None)
    }

    fn pass(&mut self, seconds: u64) {
        self.now = self.now + Duration::from_secs(seconds);
        self.books(|_| Ok(())).unwrap();
    }

    fn books<T>(&self, rule: impl FnOnce(&mut Books) -> Ruled<T>) -> Result<T> {
        let Office { db, now, machine: world, config, request } = self;
        let (secrets, effects) = (&*Secrets::of(config).unwrap(), Effects::default());
        let books = Books { db, now: *now, world, secrets, request: *request, effects };
        crate::registry::apply(books, rule).unwrap().0
    }

    fn acting<T>(
        &self,
        who: &Who,
        rule: impl FnOnce(&mut Books, &Me) -> Ruled<T>,
    ) -> Result<Answer<T>> {
        self.books(|books| books.acting(&who.0, who.1.as_ref(), rule))
    }

    fn register(&self, who: &Who, asked: Register) -> Result<Presence> {
        let asked = Register { r#as: who.1.clone(), ..asked };
        self.books(|books| books.register(&who.0, asked)).map(|answer| answer.body)
    }

    fn join(&self, who: &Who) -> AgentId {
        self.register(who, Register::default()).unwrap().id
    }

    fn roster(&self) -> Vec<Presence> {
        self.acting(&user(), |books, me| books.who(me, false)).unwrap().body.agents
    }

    fn try_send(&self, who: &Who, mail: SendMail) -> Result<MailId> {
        self.acting(who, |books, me| books.send(me, mail)).map(|sent| sent.body.id)
    }

    #[track_caller]
    fn send(&self, who: &Who, to: &str, text: &str) -> MailId {
        self.try_send(who, mail(to, text)).unwrap()
    }

    fn page(&self, who: &Who) -> Page {
        self.acting(who, |books, me| books.read(me, &ReadMail::default())).unwrap().body
    }

    fn read(&self, who: &Who) -> Vec<String> {
        self.page(who).messages.into_iter().map(|message| message.text).collect()
    }

    fn state(&self, who: &Who, id: MailId) -> Result<String> {
        self.acting(who, |books, me| books.show(me, id)).map(|it| it.body.state.to_string())
    }
}

const NONE: [&str; 0] = [];
