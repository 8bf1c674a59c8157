//! What a handler knows of the request that it serves, and of who sent it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use troupe_proto::block::{Env, own_env};
use troupe_proto::rpc::RequestKey;
use troupe_proto::units::Seconds;
use troupe_proto::{Method, Result};

use super::Peer;
use crate::blocks::Block;
use crate::procs;
use crate::server::Server;

/// Far longer than the keeper takes to answer.
const SPAWNING: Duration = Duration::from_secs(10);

/// Implemented by the params of every method in the table.
pub trait Handler: Method {
    fn handle(self, call: &Call) -> impl Future<Output = Result<Self::Reply>> + Send;

    /// About how many bytes the reply takes, for a method whose replies can be huge.
    fn weigh(_: &Self::Reply) -> usize {
        0
    }
}

pub struct Call {
    pub server: Arc<Server>,
    pub peer: Arc<Peer>,
    /// The same each time that this request is sent.
    pub key: Option<RequestKey>,
    /// Set if the request was sent before, to a server that went away.
    pub waited: Option<Duration>,
}

impl Call {
    /// The block that the caller runs in, known from its ancestry.
    pub fn block(&self) -> Option<Arc<Block>> {
        self.server.blocks.containing(self.peer.pid?)
    }

    /// As [`Call::block`], for a caller that may have connected before the keeper told us its pid.
    pub async fn settled_block(&self) -> Option<Arc<Block>> {
        let keeper = self.server.keeper.pid();
        let is_ours = || procs::ancestors(self.peer.pid?).find(|process| process.pid == keeper);
        if let found @ Some(_) = self.block() {
            return found;
        }
        is_ours()?;
        let blocks = self.server.blocks.all();
        let spawned = join_all(blocks.iter().map(|block| block.program_spawned()));
        let _ = tokio::time::timeout(SPAWNING, spawned).await;
        self.block()
    }

    /// `given`, or the environment that the calling process started with.
    pub fn env_or(&self, given: Option<Env>) -> Env {
        given
            .or_else(|| Some(procs::environ(self.peer.pid?)?.into_iter().collect()))
            .unwrap_or_else(own_env)
    }

    pub fn cwd(&self) -> Option<PathBuf> {
        procs::cwd(self.peer.pid?)
    }

    pub fn umask(&self) -> Option<u16> {
        procs::umask(self.peer.pid?)
    }

    /// `given`, taken from the caller's folder; or that folder itself.
    pub fn folder(&self, given: Option<PathBuf>) -> PathBuf {
        self.cwd()
            .unwrap_or_else(|| "/".into())
            .join(given.unwrap_or_default())
            .components()
            .collect()
    }

    /// For the requests that this one is made of, which must not share its key.
    pub fn part(&self) -> Call {
        Call { server: self.server.clone(), peer: self.peer.clone(), key: None, waited: None }
    }

    /// `None` if `timeout`, counted from when the request was first sent, ran out first.
    pub async fn within<T>(
        &self,
        timeout: Option<Seconds>,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        match timeout {
            Some(Seconds(all)) => {
                tokio::time::timeout(all.saturating_sub(self.waited.unwrap_or_default()), work)
                    .await
                    .ok()
            }
            None => Some(work.await),
        }
    }
}
