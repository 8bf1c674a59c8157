//! The `layout.*`, `tab.*` and `workspace.*` methods.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::join_all;
use troupe_proto::layout::{
    Arrange, Busy, CloseTab, CloseWorkspace, Divide, Focus, Layout, Move, MoveTab, Push, RenameTab,
    RenameWorkspace, Show, Swap,
};
use troupe_proto::{BlockId, BlockInfo, ErrorKind, Result};

use super::{Model, place, settled};
use crate::actor::blocking;
use crate::blocks::Block;
use crate::listener::{Call, Handler};
use crate::procs;
use crate::registry::team::may_end;
use crate::shell::Dialect;

/// Makes a change, and answers once it would survive a crash.
async fn commit(
    call: &Call,
    edit: impl FnOnce(&mut Model) -> Result<()> + Send + 'static,
) -> Result<()> {
    super::change(&call.server, edit).await?;
    call.server.store.flush().await;
    Ok(())
}

fn block(call: &Call, block: &str) -> Result<BlockId> {
    Ok(call.server.blocks.find(block)?.id)
}

fn unknown(what: &str, name: &str) -> troupe_proto::Error {
    ErrorKind::NotFound.with(format_args!("no {what} {name:?}; `troupe layout show` lists them"))
}

/// A block of the tab, by which the model knows it.
fn tab(call: &Call, tab: &str) -> Result<BlockId> {
    let by_id = call
        .server
        .layout
        .borrow()
        .layout
        .tabs()
        .find(|(_, known)| known.id.to_string() == tab)
        .map(|(_, tab)| tab.focus);
    by_id.or(block(call, tab).ok()).ok_or_else(|| unknown("tab", tab))
}

/// A block of the workspace.
fn workspace(call: &Call, workspace: &str) -> Result<BlockId> {
    let model = call.server.layout.borrow().clone();
    let named =
        model.named(workspace).and_then(|index| model.layout.workspaces[index].blocks().pop());
    named.or(block(call, workspace).ok()).ok_or_else(|| unknown("workspace", workspace))
}

/// Removes the blocks that `pick` finds.
async fn remove(call: &Call, pick: impl FnOnce(&Layout) -> Option<Vec<BlockId>>) -> Result<()> {
    let ids = pick(&call.server.layout.borrow().layout).unwrap_or_default();
    let blocks: Vec<_> = ids.into_iter().filter_map(|id| call.server.blocks.get(id).ok()).collect();
    for block in &blocks {
        may_end(call, block).await?;
    }
    join_all(blocks.iter().map(|block| block.remove())).await.into_iter().collect()
}

impl Handler for Show {
    async fn handle(self, call: &Call) -> Result<Layout> {
        Ok(settled(&call.server).await?.layout.clone())
    }
}

impl Handler for Focus {
    async fn handle(self, call: &Call) -> Result<()> {
        let block = block(call, &self.block)?;
        commit(call, move |model| model.remember(block, self.zoom)).await?;
        crate::view::steer(&call.server, block, self.zoom);
        Ok(())
    }
}

impl Handler for Move {
    async fn handle(self, call: &Call) -> Result<()> {
        let info = call.server.blocks.find(&self.block)?.fresh_info();
        let spot = place::resolve(&self.place, &info.cwd, call)?;
        commit(call, move |model| model.place(info.id, &spot)).await
    }
}

impl Handler for Swap {
    async fn handle(self, call: &Call) -> Result<()> {
        let (a, b) = (block(call, &self.block)?, block(call, &self.with)?);
        commit(call, move |model| model.swap(a, b)).await
    }
}

impl Handler for Push {
    async fn handle(self, call: &Call) -> Result<()> {
        let block = block(call, &self.block)?;
        commit(call, move |model| {
            model.push(block, self.side, self.cells, self.area.unwrap_or(model.area()).clamped())
        })
        .await
    }
}

impl Handler for Divide {
    async fn handle(self, call: &Call) -> Result<()> {
        let block = tab(call, &self.tab)?;
        commit(call, move |model| model.divide(block, self.split, self.share)).await
    }
}

impl Handler for Arrange {
    async fn handle(self, call: &Call) -> Result<()> {
        let block = tab(call, &self.tab)?;
        commit(call, move |model| model.arrange(block, self.preset)).await
    }
}

impl Handler for Busy {
    async fn handle(self, call: &Call) -> Result<Vec<BlockId>> {
        let parents = blocking(procs::parents).await?;
        let ids = BTreeSet::from_iter(self.blocks);
        let blocks = ids.into_iter().filter_map(|id| call.server.blocks.get(id).ok());
        // It has no job, and `exec` has not made it something else.
        let waits = |info: &BlockInfo, pid| {
            let program = |argv: &[String]| Dialect::of(argv.get(..1)?);
            !parents.contains(&pid)
                && procs::argv(pid).is_some_and(|argv| program(&argv) == program(&info.argv))
        };
        let is_busy = |block: &Arc<Block>| {
            let info = block.info();
            // A shell with a line editor has it on at its prompt, and off while a builtin runs.
            let edits = Dialect::of(&info.argv) != Some(Dialect::Posix);
            let idle = info.shell
                && info.pid.is_some_and(|pid| waits(&info, pid))
                && (!edits || block.console.has_line_editor());
            info.status.is_live() && !idle
        };
        Ok(blocks.filter(is_busy).map(|block| block.id).collect())
    }
}

impl Handler for RenameTab {
    async fn handle(self, call: &Call) -> Result<()> {
        let block = tab(call, &self.tab)?;
        commit(call, move |model| model.rename_tab(block, self.name)).await
    }
}

impl Handler for MoveTab {
    async fn handle(self, call: &Call) -> Result<()> {
        let block = tab(call, &self.tab)?;
        commit(call, move |model| model.move_tab(block, self.position)).await
    }
}

impl Handler for CloseTab {
    async fn handle(self, call: &Call) -> Result<()> {
        let block = tab(call, &self.tab)?;
        remove(call, |layout| Some(layout.find(block)?.1.root.blocks())).await
    }
}

impl Handler for RenameWorkspace {
    async fn handle(self, call: &Call) -> Result<()> {
        let block = workspace(call, &self.workspace)?;
        commit(call, move |model| model.rename_workspace(block, self.name)).await
    }
}

impl Handler for CloseWorkspace {
    async fn handle(self, call: &Call) -> Result<()> {
        let block = workspace(call, &self.workspace)?;
        remove(call, |layout| Some(layout.find(block)?.0.blocks())).await
    }
}
