//! The `ambient.*` methods.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::timeout;
use troupe_proto::agent::AgentState;
use troupe_proto::ambient::{AmbientInfo, CatchUp, CaughtUp, Purpose, Status, Switch};
use troupe_proto::text::{clip, one_line};
use troupe_proto::{Result, fail};

use super::pool::{AmbientMsg, Request};
use super::{Notes, ask, change, is_on_for, request};
use crate::agents::Entry;
use crate::blocks::Block;
use crate::listener::{Call, Handler};
use crate::server::Server;

/// Bounds the wait for a block that is removed meanwhile.
const SETTLING: Duration = Duration::from_secs(5);

impl Handler for Status {
    async fn handle(self, call: &Call) -> Result<AmbientInfo> {
        call.server.actors.ambient.call(AmbientMsg::Status).await?
    }
}

impl Handler for Switch {
    async fn handle(self, Call { server, .. }: &Call) -> Result<()> {
        let settings = &server.settings.get().ambient;
        if self.on
            && (!settings.enabled
                || self.purpose.is_some_and(|purpose| settings.off.contains(&purpose)))
        {
            fail!(
                Refused,
                "that is switched off under [ambient] in {}; change it there",
                server.paths.config_file().display()
            );
        }
        let block = match (self.block, self.purpose) {
            (None, purpose) => {
                return server
                    .actors
                    .ambient
                    .call(|reply| AmbientMsg::Switch(purpose, self.on, reply))
                    .await?;
            }
            (Some(block), None) => server.blocks.find(&block)?,
            (Some(_), Some(_)) => fail!(InvalidParams, "name a block or a purpose, not both"),
        };
        let is_newly_on = self.on && !is_on_for(&block);
        change(&block, |notes| notes.switch = Some(self.on));
        if is_newly_on && let Some(purpose) = change(&block, Notes::include) {
            ask(server, request(&block, purpose, None));
        }
        server.store.flush().await;
        Ok(())
    }
}

impl Handler for CatchUp {
    async fn handle(self, Call { server, .. }: &Call) -> Result<Vec<CaughtUp>> {
        let mut moved = server.blocks.all();
        // The end of a turn that the caller has seen may still be on its way to the notes.
        let agents = moved.iter().filter(|block| block.info().agent.is_some());
        let _ = timeout(SETTLING, join_all(agents.map(|block| block.agent.catch_up()))).await;
        moved.retain(|block| block.record(|record| record.notes.moved));
        let generations: Vec<_> =
            moved.iter().map(|block| block.record(|record| record.notes.generation)).collect();
        let lines = join_all(moved.iter().map(|block| line(server, block))).await;
        // Only now, so that a caller who gives up misses nothing; nor what happened meanwhile.
        for (block, told) in moved.iter().zip(generations) {
            change(block, |notes| notes.moved = notes.generation != told);
        }
        Ok(lines)
    }
}

async fn line(server: &Server, block: &Arc<Block>) -> CaughtUp {
    let info = block.info();
    let latest = block.agent.last_reply().map(Entry::Assistant);
    let asked = |reply| {
        AmbientMsg::Ask(Request {
            reply: Some(reply),
            ..request(block, Purpose::CatchUp, latest.clone())
        })
    };
    let summary = match is_on_for(block) {
        true => server.actors.ambient.call(asked).await.ok().and_then(|verdict| verdict.ok()),
        false => None,
    };
    let state = match info.agent {
        Some(agent) if agent.state == AgentState::Blocked => {
            format!("blocked ({})", agent.reason.unwrap_or("at a dialog".into()))
        }
        Some(agent) => agent.state.to_string(),
        None => info.status.to_string(),
    };
    let words = match (&summary, &latest) {
        (Some(summary), _) => summary.clone(),
        (None, Some(Entry::Assistant(reply))) => {
            clip(&reply.split_whitespace().take(60).collect::<Vec<_>>().join(" "), 200)
        }
        (None, _) => info.title,
    };
    CaughtUp {
        block: block.id,
        name: info.name,
        text: one_line(&format!("{state}: {words}")),
        summarised: summary.is_some(),
    }
}
