//! The `server.*` methods.

use troupe_proto::error::Doing;
use troupe_proto::server::{ActorNode, Crash, Recovered, Restart, ServerInfo, Status, Stop, Tree};
use troupe_proto::{ErrorKind, PROTOCOL, Result, VERSION, fail};

use crate::listener::{Call, Handler};
use crate::server::Ending;

impl Handler for Status {
    async fn handle(self, Call { server, .. }: &Call) -> Result<ServerInfo> {
        Ok(ServerInfo {
            pid: std::process::id(),
            keeper_pid: server.keeper.pid(),
            socket: server.socket.path(),
            version: VERSION.into(),
            protocol: PROTOCOL,
            recovered: server.recovered.get().cloned().unwrap_or(Recovered::Ephemeral),
            fell_back: server.keeper.fell_back(),
            problems: server.events.problems(),
        })
    }
}

impl Handler for Tree {
    async fn handle(self, call: &Call) -> Result<ActorNode> {
        Ok(call.server.actors.root.node().describe())
    }
}

impl Handler for Crash {
    async fn handle(self, call: &Call) -> Result<()> {
        let missing = || {
            ErrorKind::NotFound
                .with(format_args!("no actor {:?}; see `troupe server tree`", self.actor))
        };
        call.server.actors.root.node().find(&self.actor).ok_or_else(missing)?.crash();
        Ok(())
    }
}

impl Handler for Restart {
    async fn handle(self, Call { server, .. }: &Call) -> Result<()> {
        let exe = self.exe.unwrap_or_else(|| server.keeper.exe());
        server.keeper.restart_as(&exe).doing("ask the keeper for a restart")?;
        let _ = server.ending.send(Ending::Restart);
        Ok(())
    }
}

impl Handler for Stop {
    async fn handle(self, call: &Call) -> Result<()> {
        if let Some(block) = call.block().filter(|_| !self.force) {
            let live =
                call.server.runtime.list().iter().filter(|block| block.status.is_live()).count();
            fail!(
                Refused,
                "this would stop the server that {} runs in, and its {live} live block(s); add --force if you mean it",
                block.id
            );
        }
        let _ = call.server.ending.send(Ending::Stop);
        Ok(())
    }
}
