//! The methods that show, start, stop and remove blocks.

use futures_util::future::join_all;
use troupe_proto::block::{Env, List, Remove, Rename, Resize, Restart, Show, Start, Status, Stop};
use troupe_proto::{BlockInfo, ErrorKind, Result, fail};

use super::Block;
use super::actor::Request;
use super::life::{Input, Phase};
use crate::listener::{Call, Handler};
use crate::registry::team::may_end;
use crate::server::Server;

impl Block {
    /// Removes a block whose program has ended, and spares what it left running on purpose.
    pub async fn close(&self) -> Result<()> {
        self.request(Request::Plain(Input::Close)).await
    }

    pub async fn remove(&self) -> Result<()> {
        self.request(Request::Plain(Input::Remove)).await
    }

    pub async fn stop(&self) -> Result<()> {
        self.request(Request::Plain(Input::Stop)).await
    }

    async fn until_up(&self) -> Result<BlockInfo> {
        let info =
            self.wait_for(|info| (info.status != Status::Starting).then(|| info.clone())).await?;
        if info.status == Status::Failed {
            fail!(CannotStart, "{} did not start: {}", self.id, info.reason.unwrap_or_default());
        }
        Ok(info)
    }
}

/// Reopens the shells that went with the last server, in the environment of a client that has come.
pub async fn bring_back(server: &Server, env: &Env) {
    let comes_back = |info: BlockInfo| info.shell || crate::agents::is_agent(&info.argv);
    let blocks = server.blocks.all();
    let due = blocks
        .iter()
        .filter(|block| block.record(|record| record.life.interrupted) && comes_back(block.info()));
    join_all(due.map(|block| block.request(Request::Start { env: env.clone(), key: None }))).await;
}

/// Ends every program because the server is ending, and saves the screens.
pub async fn interrupt_all(server: &Server, by_signal: bool) {
    let interrupt = async |block: std::sync::Arc<Block>| {
        let stopped = block.request(Request::Plain(Input::Interrupt { by_signal })).await;
        if let Err(error) = stopped.and(block.console.save_now().await) {
            server.events.notice(Some(block.id), error);
        }
    };
    join_all(server.blocks.all().into_iter().map(interrupt)).await;
}

impl Handler for List {
    async fn handle(self, call: &Call) -> Result<Vec<BlockInfo>> {
        Ok(call.server.runtime.list())
    }
}

impl Handler for Show {
    async fn handle(self, call: &Call) -> Result<BlockInfo> {
        Ok(call.server.blocks.find(&self.block)?.fresh_info())
    }
}

impl Handler for Start {
    async fn handle(self, call: &Call) -> Result<BlockInfo> {
        let block = call.server.blocks.find(&self.block)?;
        block.request(Request::Start { env: call.env_or(self.base_env), key: call.key }).await?;
        block.until_up().await
    }
}

impl Handler for Restart {
    async fn handle(self, call: &Call) -> Result<BlockInfo> {
        let block = call.server.blocks.find(&self.block)?;
        may_end(call, &block).await?;
        // A run that is only being spawned is as fresh as any.
        let run = block
            .record(|record| record.life.run - u64::from(record.life.phase == Phase::Spawning));
        block
            .request(Request::Restart { env: call.env_or(self.base_env), key: call.key, run })
            .await?;
        block.until_up().await
    }
}

impl Handler for Stop {
    async fn handle(self, call: &Call) -> Result<BlockInfo> {
        let block = call.server.blocks.find(&self.block)?;
        may_end(call, &block).await?;
        block.stop().await?;
        Ok(block.info())
    }
}

impl Handler for Remove {
    async fn handle(self, call: &Call) -> Result<()> {
        let remove = async {
            let block = call.server.blocks.find(&self.block)?;
            may_end(call, &block).await?;
            block.remove().await
        };
        match remove.await {
            // The server that this was first sent to has seen to it.
            Err(error) if error.kind == ErrorKind::NotFound && call.waited.is_some() => Ok(()),
            outcome => outcome,
        }
    }
}

impl Handler for Rename {
    async fn handle(self, call: &Call) -> Result<BlockInfo> {
        let blocks = &call.server.blocks;
        let block = match blocks.find(&self.block) {
            Err(error) if call.waited.is_some() => blocks.find(&self.name).map_err(|_| error)?,
            found => found?,
        };
        let stored = blocks.rename(&block, Some(self.name).filter(|name| !name.is_empty())).await;
        // Only a second copy: the name holds without it.
        let _ = block.request(Request::BackUp).await;
        stored?;
        Ok(block.info())
    }
}

impl Handler for Resize {
    async fn handle(self, call: &Call) -> Result<BlockInfo> {
        let block = call.server.blocks.find(&self.block)?;
        block.resize(self.size.checked()?);
        Ok(block.info())
    }
}
