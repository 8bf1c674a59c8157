//! Blocks: their handles, their actors and the parent of those, and the `block.*` methods.

mod actor;
mod block;
mod create;
mod directory;
mod environment;
mod launch;
mod life;
mod lifecycle;
mod news;
mod probe;
mod read;
mod record;
mod type_in;
mod wait;
mod wait_state;

use std::sync::Arc;

use futures_util::future::join_all;
use troupe_proto::Result;
use troupe_proto::block::{Env, RestartPolicy, own_env};

use self::actor::{BlockActor, BlockMsg, Request};
pub use self::block::{Block, Signal};
pub use self::directory::{Directory, check_name};
pub use self::environment::{check_variable, harmless, use_ssh_agent};
pub use self::lifecycle::{bring_back, interrupt_all};
pub use self::record::{Record, Spec};
use crate::actor::{Actor, Address, Reply, Task};
use crate::console::SAVE_RETRY;
use crate::server::Server;

pub enum BlocksMsg {
    Add(Box<Spec>, Env, Reply<Result<Arc<Block>>>),
}

/// The parent of every Block actor.
pub struct Blocks {
    server: Arc<Server>,
    _settings: Task,
    _catching_up: Task,
}

impl Actor for Blocks {
    type Msg = BlocksMsg;
    type Seed = Arc<Server>;

    async fn start(server: Arc<Server>, me: &Address<BlocksMsg>) -> Result<Blocks> {
        let recovered = server.runtime.recover().await?;
        let blocks = Blocks {
            _settings: me.task(apply_settings(server.clone())),
            _catching_up: me.task(catch_up(server.clone())),
            server: server.clone(),
        };
        let all = server.blocks.all();
        join_all(all.iter().map(|block| blocks.spawn(block)))
            .await
            .into_iter()
            .collect::<Result<()>>()?;
        if server.recovered.set(recovered).is_ok() {
            // A service should not have to wait for somebody to attach.
            let is_service = |record: &mut Record| {
                record.life.interrupted && record.spec.restart == RestartPolicy::Always
            };
            for block in all.iter().filter(|block| block.record(is_service)) {
                drop(block.request(Request::Start { env: own_env(), key: None }));
            }
        }
        Ok(blocks)
    }

    async fn handle(&mut self, BlocksMsg::Add(spec, env, reply): BlocksMsg) {
        let _ = reply.send(self.add(*spec, env).await);
    }
}

impl Blocks {
    async fn add(&self, spec: Spec, env: Env) -> Result<Arc<Block>> {
        let block = self.server.blocks.get(self.server.runtime.provision(spec, env).await?)?;
        if let Err(error) = self.spawn(&block).await {
            let _ = self.server.blocks.erase(&block).await;
            return Err(error);
        }
        Ok(block)
    }

    async fn spawn(&self, block: &Arc<Block>) -> Result<()> {
        let parent = self.server.actors.blocks.node();
        block.actor.spawn::<BlockActor>(Some(parent), (self.server.clone(), block.clone())).await
    }
}

async fn apply_settings(server: Arc<Server>) {
    let mut settings = server.settings.subscribe();
    while settings.changed().await.is_ok() {
        let history = settings.borrow_and_update().history;
        server.blocks.all().iter().for_each(|block| block.console.set_history_limit(history));
    }
}

/// Saves every record again after writes have failed, until the disk takes them.
async fn catch_up(server: Arc<Server>) {
    let mut failure = server.store.failure();
    while failure.wait_for(Option::is_some).await.is_ok() {
        tokio::time::sleep(SAVE_RETRY).await;
        let blocks = server.blocks.all();
        let records: Vec<_> = blocks.iter().map(|block| block.record(|it| it.clone())).collect();
        server.store.make_good(move |db| records.iter().try_for_each(|record| record.save(db)));
        server.store.flush().await;
    }
}

impl Block {
    /// Asks at once. The actor goes through with it whether or not the caller waits.
    fn request(&self, request: Request) -> impl Future<Output = Result<()>> + use<> {
        let answer = self.actor.call(|reply| BlockMsg::Request(request, reply));
        async { answer.await? }
    }
}
