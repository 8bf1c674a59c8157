//! The actor around [`DeliveryState`]. It stores each change before it answers, composes the text
//! that the state orders, and keeps a courier for each event that is due.

use std::collections::BTreeMap;
use std::sync::Arc;

use troupe_proto::event::What;
use troupe_proto::memory::{Notice, Part, Reason, Route};
use troupe_proto::units::Timestamp;
use troupe_proto::{BlockId, Result};

use super::state::{Ask, Cause, Claim, Contents, DeliveryState, Fetch, Ledger, Order};
use super::{records, stamp, typed};
use crate::actor::{Actor, Address, Reply, Task};
use crate::blocks::Block;
use crate::memory::{self, Heading};
use crate::server::Server;

/// Changes the state, and returns what to do once that is stored.
type Step = Box<dyn FnOnce(&mut DeliveryState, Timestamp) -> Box<dyn FnOnce() + Send> + Send>;

pub enum DeliveryMsg {
    Step(Step),
    Fetch(Arc<Block>, Carrier, Ask, Reply<Option<Part>>),
    Removed(BlockId),
}

/// Who asks for text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Carrier {
    SessionStart(Reason),
    Repair,
    Typed,
}

pub struct Delivery {
    server: Arc<Server>,
    state: DeliveryState,
    /// Each with the number of its event, and whether that is urgent.
    couriers: BTreeMap<BlockId, ((u64, bool), Task)>,
    _removals: Task,
}

impl Actor for Delivery {
    type Msg = DeliveryMsg;
    type Seed = Arc<Server>;

    async fn start(server: Arc<Server>, me: &Address<DeliveryMsg>) -> Result<Delivery> {
        let (mut events, address) = (server.events.follow(None), me.clone());
        let _removals = me.task(async move {
            loop {
                let event = events.next().await;
                if let (What::Removed, Some(block)) = (&event.what, event.block) {
                    address.send(DeliveryMsg::Removed(block));
                }
            }
        });
        let state = server.store.call(records::load).await.unwrap_or_default();
        let mut delivery =
            Delivery { server: server.clone(), state, couriers: BTreeMap::new(), _removals };
        server.blocks.all().iter().for_each(|block| delivery.dispatch(block.id));
        Ok(delivery)
    }

    async fn handle(&mut self, msg: DeliveryMsg) {
        match msg {
            DeliveryMsg::Step(step) => {
                let answer = step(&mut self.state, Timestamp::now());
                self.commit().await;
                answer();
            }
            DeliveryMsg::Fetch(block, carrier, ask, reply) => {
                let part = self.fetch(&block, carrier, ask).await;
                self.commit().await;
                let _ = reply.send(part);
            }
            DeliveryMsg::Removed(block) => {
                self.state.forget(block);
                self.dispatch(block);
            }
        }
    }
}

impl Delivery {
    /// A full disk does not stop a delivery: at worst it is repeated.
    async fn commit(&mut self) {
        let changes = self.state.take_changes();
        let blocks: Vec<_> = changes.ledgers.iter().map(|(block, _)| *block).collect();
        records::save(&self.server, changes).await;
        blocks.into_iter().for_each(|block| self.dispatch(block));
    }

    fn dispatch(&mut self, id: BlockId) {
        let due = self.state.due(id).map(|event| (event.number, event.urgent));
        if self.couriers.get(&id).map(|(errand, _)| *errand) == due {
            return;
        }
        self.couriers.remove(&id);
        let Ok(block) = self.server.blocks.get(id) else { return };
        typed::recall(&block);
        if let Some(errand @ (_, urgent)) = due {
            let courier = typed::courier(self.server.clone(), block, urgent);
            self.couriers.insert(id, (errand, self.server.actors.delivery.task(courier)));
        }
    }

    async fn fetch(&mut self, block: &Block, carrier: Carrier, ask: Ask) -> Option<Part> {
        let now = Timestamp::now();
        // The agent has gone on to a prompt or a tool, so its SessionStart is over.
        if carrier == Carrier::Repair && claim(&mut self.state, block.id, now) != Claim::Deliver {
            return None;
        }
        let route = match carrier {
            Carrier::SessionStart(_) => Route::Hook,
            Carrier::Repair => Route::Repair,
            Carrier::Typed => Route::Typed,
        };
        let request = |ledger: &mut Ledger| match carrier {
            Carrier::SessionStart(reason) => ledger.hook_part(reason, ask, now),
            Carrier::Repair | Carrier::Typed => ledger.fallback_part(route, ask, now),
        };
        let ledger = self.state.ledger(block.id);
        ledger.prune(now);
        let mut answer = request(ledger);
        if let Fetch::Compose(order) = answer {
            let contents = compose(&self.server, block, order, route).await?;
            match route {
                Route::Hook => ledger.hook_composed(contents, now),
                Route::Repair | Route::Typed => ledger.fallback_composed(contents, now),
            }
            answer = request(ledger);
        }
        match answer {
            Fetch::Part(part) => Some(part),
            Fetch::Empty | Fetch::Compose(_) => None,
        }
    }
}

async fn compose(server: &Server, block: &Block, order: Order, route: Route) -> Option<Contents> {
    let Order { reason, revision, with_summary } = order;
    let summary = block.record(|record| record.notes.summary.clone()).filter(|_| with_summary);
    let heading = Heading { stamp: stamp(block.id, revision), reason };
    let composed = memory::compose(server, block, heading, summary.as_deref()).await.ok()?;
    let is_capped = route != Route::Typed && block.agent.standing()?.hooks.is_capped;
    let parts = match composed.text {
        text if is_capped => memory::split(&text, revision),
        text if text.is_empty() => Vec::new(),
        text => vec![text],
    };
    let notice = Notice {
        reason,
        route,
        revision,
        parts: parts.len(),
        items: composed.items,
        summary: composed.summary,
    };
    Some(Contents { parts, notice })
}

/// The fallback's claim on whatever the block is due.
pub fn claim(state: &mut DeliveryState, block: BlockId, now: Timestamp) -> Claim {
    match state.due(block).map(|event| event.cause.clone()) {
        Some(Cause::Boundary(boundary)) => state.claim_boundary(block, &boundary, now),
        Some(Cause::Conversation(conversation)) => {
            state.ledger(block).claim_event(&conversation, now)
        }
        Some(Cause::Request) => state.ledger(block).claim_fallback(now),
        None => Claim::Skip,
    }
}

/// Runs `step` in the actor, and answers once its changes are stored. `None` if the actor crashed.
pub async fn with_state<T: Send + 'static>(
    server: &Server,
    step: impl FnOnce(&mut DeliveryState, Timestamp) -> T + Send + 'static,
) -> Option<T> {
    let message = |reply: Reply<T>| {
        DeliveryMsg::Step(Box::new(move |state, now| {
            let answer = step(state, now);
            Box::new(move || drop(reply.send(answer)))
        }))
    };
    server.actors.delivery.call(message).await.ok()
}

pub async fn on_ledger<T: Send + 'static>(
    server: &Server,
    block: &Block,
    step: impl FnOnce(&mut Ledger, Timestamp) -> T + Send + 'static,
) -> Option<T> {
    let block = block.id;
    with_state(server, move |state, now| {
        let ledger = state.ledger(block);
        ledger.prune(now);
        step(ledger, now)
    })
    .await
}

pub async fn fetch(
    server: &Server,
    block: &Arc<Block>,
    carrier: Carrier,
    ask: Ask,
) -> Option<Part> {
    server
        .actors
        .delivery
        .call(|reply| DeliveryMsg::Fetch(block.clone(), carrier, ask, reply))
        .await
        .ok()?
}
