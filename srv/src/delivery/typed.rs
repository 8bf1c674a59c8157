//! Carries memory through the keyboard, for an agent whose hooks are silent.
//!
//! The text always goes in front of a prompt, by the safe path. If no prompt comes, the courier
//! queues one that asks only for an acknowledgement.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};
use troupe_proto::agent::Origin;
use troupe_proto::memory::Author;
use troupe_proto::units::Timestamp;
use troupe_proto::{BlockInfo, Result};

use super::actor::{Carrier, claim, fetch, on_ledger, with_state};
use super::state::{Ask, Claim, Event, PATIENCE};
use super::{note_conversation, stamp};
use crate::agents::{Entry, Missed, NewPrompt, Standing};
use crate::blocks::Block;
use crate::memory;
use crate::server::Server;

/// After this many, memory would only keep the user's own prompts from getting through.
const TRIES: u32 = 3;
/// Between looks at a hook that may yet come.
const GLANCE: Duration = Duration::from_millis(100);

/// Whether an event is the keyboard's.
#[derive(PartialEq, Eq)]
enum Turn {
    Now,
    /// Unless a hook comes in the next seconds.
    Soon,
    No,
}

async fn due(server: &Server, block: &Block) -> Option<Event> {
    let block = block.id;
    with_state(server, move |state, _| state.due(block).cloned()).await?
}

/// Whether the agent is between turns, with no prompt waiting.
pub fn is_free(info: &BlockInfo) -> bool {
    info.agent.as_ref().is_some_and(|agent| agent.state.is_resting() && agent.queued == 0)
}

fn turn(server: &Server, standing: &Standing, event: &Event) -> Turn {
    let is_allowed = server.settings.get().memory.typed && !standing.is_bare;
    let has_rested =
        standing.resting_since.is_some_and(|since| Timestamp::now().since(since) >= PATIENCE);
    match standing.hooks.missed {
        _ if event.urgent => Turn::Now,
        _ if !is_allowed => Turn::No,
        Missed::Always => Turn::Now,
        _ if standing.heard => Turn::No,
        // A whole turn without a hook leaves no doubt.
        _ if standing.has_answered => Turn::Now,
        Missed::AfterTurn => Turn::No,
        Missed::WhenIdle if has_rested => Turn::Now,
        Missed::WhenIdle => Turn::Soon,
    }
}

/// Claims what is due for the keyboard. `Pending` means that a hook may still bring it.
async fn claim_typing(server: &Server, block: &Block) -> Claim {
    let Some((event, standing)) = due(server, block).await.zip(block.agent.standing()) else {
        return Claim::Skip;
    };
    let (turn, id) = (turn(server, &standing, &event), block.id);
    if turn == Turn::No {
        return Claim::Skip;
    }
    // A turn costs tokens, which a summary or the agent's own notes do not justify.
    let items = memory::items(server, block).await.unwrap_or_default();
    let is_worth_it = event.urgent || items.iter().any(|item| item.author == Author::User);
    let step = with_state(server, move |state, now| match turn {
        _ if state.due(id).map(|due| due.number) != Some(event.number) => Claim::Pending,
        Turn::Soon if is_worth_it => Claim::Pending,
        Turn::Now if is_worth_it => claim(state, id, now),
        Turn::Now => {
            state.ledger(id).give_up();
            Claim::Skip
        }
        _ => Claim::Skip,
    });
    step.await.unwrap_or(Claim::Pending)
}

/// Lives as long as its event is due, and offers the agent a turn for it.
pub async fn courier(server: Arc<Server>, block: Arc<Block>, urgent: bool) {
    let errand = async {
        let mut offers = 0;
        while offers < TRIES {
            block.wait_for(|info| is_free(info).then_some(())).await?;
            let stirs = || block.wait_for(|info| (!is_free(info)).then_some(()));
            if (!urgent || offers > 0) && timeout(PATIENCE, stirs()).await.is_ok() {
                continue;
            }
            match claim_typing(&server, &block).await {
                Claim::Deliver => {
                    let prompt = NewPrompt::carrier(Origin::Memory, memory::ACKNOWLEDGE);
                    let _ = block.agent.enqueue(&server, &block, prompt).await;
                    offers += 1;
                }
                Claim::Pending => sleep(GLANCE).await,
                Claim::Skip | Claim::Foreign => stirs().await?,
            }
        }
        Result::<()>::Ok(())
    };
    // It fails only when the block is removed.
    let _ = errand.await;
}

/// Takes back a turn that was offered and has not begun.
pub fn recall(block: &Block) {
    block
        .agent
        .unsent(Origin::Memory)
        .into_iter()
        .for_each(|prompt| _ = block.agent.withdraw(prompt));
}

/// Holds a prompt back while it is open whether memory must go in front of it.
pub async fn before_prompt(server: &Server, block: &Arc<Block>, is_command: bool) {
    let Some(standing) = block.agent.standing() else { return };
    if !standing.heard || standing.hooks.missed == Missed::Always {
        // With no hook to tell of a reset, one may be on disk and not yet read.
        block.agent.catch_up().await;
    }
    note_conversation(server, block).await;
    settle(server, block).await;
    let is_resting =
        || block.agent.standing().is_some_and(|standing| standing.resting_since.is_some());
    while !is_command && is_resting() && claim_typing(server, block).await == Claim::Pending {
        sleep(GLANCE).await;
    }
}

/// The memory that goes in front of the prompt that is being typed, if the keyboard has its claim.
pub async fn preface(server: &Server, block: &Arc<Block>) -> Option<String> {
    if claim_typing(server, block).await != Claim::Deliver {
        return None;
    }
    Some(fetch(server, block, Carrier::Typed, Ask { part: 1, key: None }).await?.text)
}

/// The last preface was not typed after all, which is no failure.
pub async fn put_back(server: &Server, block: &Block) {
    on_ledger(server, block, |ledger, _| ledger.typing_put_off()).await;
}

/// A prompt went in: the one that we typed last, or else one with this text.
pub async fn confirm(server: &Server, block: &Block, text: Option<&str>) {
    let Some(revision) = due(server, block).await.and_then(|event| event.typing()) else { return };
    if text.is_none_or(|text| text.contains(&stamp(block.id, revision))) {
        on_ledger(server, block, move |ledger, _| ledger.acknowledge(revision, 1)).await;
    }
}

/// Decides, by the transcript, what became of a text whose arrival nothing has confirmed.
async fn settle(server: &Server, block: &Block) {
    let Some((revision, failures)) =
        due(server, block).await.and_then(|event| Some((event.typing()?, event.failures)))
    else {
        return;
    };
    block.agent.catch_up().await;
    let stamp = stamp(block.id, revision);
    let holds_it = |entry: &Entry| matches!(entry, Entry::User(text) | Entry::Aside(text) if text.contains(&stamp));
    let has_arrived = block.agent.recent_entries().await.iter().any(holds_it);
    let gave_up = on_ledger(server, block, move |ledger, _| {
        let is_last = !has_arrived
            && failures + 1 >= TRIES
            && ledger.due().and_then(Event::typing) == Some(revision);
        match has_arrived {
            true => ledger.acknowledge(revision, 1),
            false if is_last => ledger.give_up(),
            false => ledger.typing_failed(revision),
        }
        is_last
    });
    if gave_up.await == Some(true) {
        let id = block.id;
        server.events.notice(
            Some(id),
            format_args!(
                "{id}: its memory could not be typed; `troupe memory deliver {id}` tries again"
            ),
        );
    }
}
