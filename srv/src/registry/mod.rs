//! The Registry actor: presence, mail and facts.
//!
//! It runs the rules in [`books`] on the store's thread, in the order asked and without waiting,
//! so that many callers share one commit. It answers each once that commit is done.

mod books;
pub mod courier;
mod methods;
mod surroundings;
pub mod team;

use std::sync::Arc;

use tokio::sync::broadcast;
use troupe_proto::Result;
use troupe_proto::event::What;
use troupe_proto::presence::Party;
use troupe_proto::rpc::RequestKey;
use troupe_proto::units::Timestamp;

pub use self::books::Caller;
use self::books::{Backlog, Books, Effects, Fault, Mailbox, Ruled};
pub use self::surroundings::Surroundings;
use crate::actor::{Actor, Address, Task};
use crate::secrets::Secrets;
use crate::server::Server;

pub enum RegistryMsg {
    /// Something is to be done with the actor's state.
    Work(Box<dyn FnOnce(&mut Registry) + Send>),
    /// A lease or a message may have run out.
    Alarm,
    BlockRemoved,
}

pub struct Registry {
    server: Arc<Server>,
    world: Arc<Surroundings>,
    /// Each audience that gets mail, for those who wait.
    arrivals: broadcast::Sender<Mailbox>,
    alarm: Option<(Timestamp, Task)>,
    _events: Task,
}

/// What a committed call leaves for the actor.
struct Aftermath {
    effects: Effects,
    backlogs: Vec<(Mailbox, Backlog)>,
    due: Option<Timestamp>,
}

impl Actor for Registry {
    type Msg = RegistryMsg;
    type Seed = Arc<Surroundings>;

    async fn start(world: Arc<Surroundings>, me: &Address<RegistryMsg>) -> Result<Registry> {
        let server = world.server.clone();
        let (mut events, address) = (server.events.follow(None), me.clone());
        let follow = me.task(async move {
            loop {
                let event = events.next().await;
                if matches!(event.what, What::Removed | What::Gap) {
                    address.send(RegistryMsg::BlockRemoved);
                }
            }
        });
        let arrivals = broadcast::Sender::new(256);
        let registry = Registry { server, world, arrivals, alarm: None, _events: follow };
        registry.note(|books| books.forget_removed_blocks().and_then(|()| books.recount()));
        Ok(registry)
    }

    async fn handle(&mut self, msg: RegistryMsg) {
        match msg {
            RegistryMsg::Work(work) => work(self),
            RegistryMsg::Alarm => {
                self.alarm = None;
                self.note(|_| Ok(()));
            }
            RegistryMsg::BlockRemoved => self.note(|books| books.forget_removed_blocks()),
        }
    }
}

/// Applies `rule` to the books, and gives its outcome once that is stored.
async fn consult<T: Send + 'static>(
    server: &Server,
    request: Option<RequestKey>,
    rule: impl FnOnce(&mut Books) -> Ruled<T> + Send + 'static,
) -> Result<T> {
    let asked = server.actors.registry.call(|reply| {
        RegistryMsg::Work(Box::new(move |registry| {
            registry.submit(request, rule, move |outcome| drop(reply.send(outcome)));
        }))
    });
    asked.await?
}

impl Registry {
    fn note(&self, rule: impl FnOnce(&mut Books) -> Ruled<()> + Send + 'static) {
        self.submit(None, rule, drop);
    }

    fn submit<T: Send + 'static>(
        &self,
        request: Option<RequestKey>,
        rule: impl FnOnce(&mut Books) -> Ruled<T> + Send + 'static,
        answer: impl FnOnce(Result<T>) + Send + 'static,
    ) {
        let secrets = match Secrets::of(&self.server.settings.get()) {
            Ok(secrets) => secrets,
            Err(error) => return answer(Err(error)),
        };
        let (world, me) = (self.world.clone(), self.server.actors.registry.clone());
        let work = move |db: &rusqlite::Connection| {
            let (now, effects) = (Timestamp::now(), Effects::default());
            apply(Books { db, now, world: &*world, secrets: &secrets, request, effects }, rule)
        };
        self.server.store.submit(work, move |stored| {
            me.send(RegistryMsg::Work(Box::new(move |registry| {
                answer(stored.and_then(|(outcome, aftermath)| {
                    registry.see_to(aftermath);
                    outcome
                }));
            })));
        });
    }

    fn see_to(&mut self, Aftermath { mut effects, backlogs, due }: Aftermath) {
        for audience in effects.arrived {
            let _ = self.arrivals.send(audience);
        }
        for (mailbox, backlog) in backlogs {
            match mailbox.block().map(|block| self.server.blocks.get(block)) {
                Some(Ok(block)) => {
                    block.update(|info| info.mail = backlog.queued);
                    courier::mail_changed(&self.server, block);
                }
                Some(Err(_)) => {}
                None => {
                    let new = effects.for_user.take();
                    let (id, from) = new.map(|new| (new.id, new.from)).unzip();
                    self.server.events.emit(None, What::Inbox { unread: backlog.all, id, from });
                }
            }
        }
        if let Some(due) = due.filter(|due| self.alarm.as_ref().is_none_or(|(set, _)| due < set)) {
            let me = &self.server.actors.registry;
            self.alarm =
                Some((due, me.send_after(due.since(Timestamp::now()), RegistryMsg::Alarm)));
        }
    }
}

fn apply<T>(
    mut books: Books,
    rule: impl FnOnce(&mut Books) -> Ruled<T>,
) -> rusqlite::Result<(Result<T>, Aftermath)> {
    let outcome = match books.catch_up().and_then(|()| rule(&mut books)) {
        Ok(value) => Ok(value),
        Err(Fault::Refusal(error)) => Err(error),
        Err(Fault::Database(error)) => return Err(error),
    };
    let user = Mailbox::of(Party::User);
    let shown = books.effects.changed.iter().filter(|of| of.block().is_some() || **of == user);
    let backlogs = shown.map(|of| Ok((of.clone(), books.unread_direct(of)?)));
    let (backlogs, due) = (backlogs.collect::<rusqlite::Result<_>>()?, books.due()?);
    Ok((outcome, Aftermath { effects: books.effects, backlogs, due }))
}
