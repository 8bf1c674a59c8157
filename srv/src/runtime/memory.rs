//! A runtime that spawns nothing, for dry runs of scripts and for simulating very many blocks.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use troupe_keeper::Exit;
use troupe_proto::server::Recovered;
use troupe_proto::{BlockId, Result, fail};

use super::{AgentRuntime, Launch, Program};
use crate::blocks::Directory;

const MAX_EARLY_BYTES: usize = 16 << 20;

pub struct InMemoryAgentRuntime {
    blocks: Arc<Directory>,
    /// Output for blocks that do not exist yet.
    early: Mutex<HashMap<BlockId, String>>,
}

impl InMemoryAgentRuntime {
    pub fn new(blocks: Arc<Directory>) -> InMemoryAgentRuntime {
        InMemoryAgentRuntime { blocks, early: Mutex::default() }
    }
}

#[async_trait]
impl AgentRuntime for InMemoryAgentRuntime {
    fn blocks(&self) -> &Arc<Directory> {
        &self.blocks
    }

    async fn recover(&self) -> Result<Recovered> {
        Ok(Recovered::Adopted(self.blocks.all().iter().map(|block| block.id).collect()))
    }

    async fn attach(&self, id: BlockId) -> Result<bool> {
        let block = self.blocks.get(id)?;
        if let Some(output) = self.early.lock().remove(&id) {
            block.console.print(output.as_bytes());
        }
        Ok(true)
    }

    async fn start(&self, id: BlockId, launch: Launch) -> Result<()> {
        let block = self.blocks.get(id)?;
        block.begin_run(launch.run)?;
        block.console.connect(None)
    }

    async fn stop(&self, id: BlockId, _grace: Duration) -> Result<Vec<u32>> {
        let block = self.blocks.get(id)?;
        block.change_program(|program| {
            if let Some(Program { exit, .. }) = program {
                exit.get_or_insert(Exit::Code(0));
            }
        });
        Ok(Vec::new())
    }

    async fn release(&self, id: BlockId) -> Result<()> {
        self.blocks.get(id)?.change_program(|program| *program = None);
        Ok(())
    }

    async fn remove(&self, id: BlockId) -> Result<()> {
        self.release(id).await
    }

    fn push_log(&self, id: BlockId, line: String) -> Result<()> {
        let line = line.replace('\n', "\r\n") + "\r\n";
        if let Ok(block) = self.blocks.get(id) {
            block.console.print(line.as_bytes());
            return Ok(());
        }
        let mut early = self.early.lock();
        if line.len() + early.values().map(String::len).sum::<usize>() > MAX_EARLY_BYTES {
            fail!(
                TooLarge,
                "over {} MB are waiting for blocks that do not exist; make {id} first",
                MAX_EARLY_BYTES >> 20
            );
        }
        early.entry(id).or_default().push_str(&line);
        Ok(())
    }
}
