//! The one way in which the control plane reaches programs.

mod memory;
mod pty;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use troupe_keeper::Exit;
use troupe_proto::block::{Env, Health, Status};
use troupe_proto::server::Recovered;
use troupe_proto::{BlockId, BlockInfo, Result, fail};
use troupe_term::Text;

pub use self::memory::InMemoryAgentRuntime;
pub use self::pty::PtyRuntime;
use crate::blocks::{Directory, Spec};

/// One run of a block's program, as its runtime last saw it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Program {
    pub run: u64,
    /// Absent while it is being spawned, and for a simulated program.
    pub pid: Option<u32>,
    pub exit: Option<Exit>,
    /// Stopped by a signal.
    pub suspended: bool,
}

/// Everything that a run is started with.
pub struct Launch {
    pub run: u64,
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    pub env: Env,
    pub umask: Option<u16>,
}

/// Each operation on an id that was never provisioned fails with `NotFound`. A runtime keeps
/// `Block::program` up to date, and connects the block's console to the program.
#[async_trait]
pub trait AgentRuntime: Send + Sync {
    fn blocks(&self) -> &Arc<Directory>;

    /// Finds what outlived the last server. Called once, before serving, and safe to call again.
    async fn recover(&self) -> Result<Recovered>;

    /// Records a block without starting it. A name in use is refused.
    async fn provision(&self, spec: Spec, env: Env) -> Result<BlockId> {
        self.blocks().add(spec, env).await
    }

    /// Readies a block for a new incarnation of its actor. False if the backend held nothing of it,
    /// as after a reboot.
    async fn attach(&self, id: BlockId) -> Result<bool>;

    /// Leaves a copy of the block's record with a backend that outlives the server, in case the
    /// database is damaged or cannot be written.
    async fn back_up(&self, _id: BlockId) -> Result<()> {
        Ok(())
    }

    /// Asking again for the same run is harmless; another run of a live block is `AlreadyRunning`.
    /// `CannotStart` means that trying again would not help.
    async fn start(&self, id: BlockId, launch: Launch) -> Result<()>;

    /// Ends the program and its descendants, if there are any, and returns the pids that survived.
    async fn stop(&self, id: BlockId, grace: Duration) -> Result<Vec<u32>>;

    /// Forgets a program that has ended, once its end is stored.
    async fn release(&self, id: BlockId) -> Result<()>;

    /// Forgets a block whose program has ended.
    async fn remove(&self, id: BlockId) -> Result<()>;

    fn health(&self, id: BlockId) -> Result<Health> {
        let block = self.blocks().get(id)?;
        let (status, serving) = block.record(|record| (record.life.status, record.life.serving));
        Ok(match block.program().filter(|program| program.exit.is_none()) {
            Some(program) if serving && !program.suspended => Health::Healthy,
            Some(_) => Health::Unhealthy,
            None if status == Status::Provisioned => Health::Provisioned,
            None => Health::Stopped,
        })
    }

    fn list(&self) -> Vec<BlockInfo> {
        self.blocks().all().iter().map(|block| block.fresh_info()).collect()
    }

    /// All that the block has printed and still keeps, oldest first.
    fn logs(&self, id: BlockId) -> Result<Text> {
        Ok(self.blocks().get(id)?.console.with(|term| term.text()))
    }

    fn push_log(&self, _id: BlockId, _line: String) -> Result<()> {
        fail!(
            Unsupported,
            "only programs print in this server; block.push_log needs runtime = \"memory\""
        )
    }
}
