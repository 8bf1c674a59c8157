//! Ambient calls: small Haiku requests that title, summarise and suggest. They are best effort:
//! nothing waits on one, and a failure changes nothing.
//!
//! `notes` says when one is due, `pool` admits and counts it, and a `worker` runs it.

mod cli;
mod digest;
mod gate;
mod handlers;
mod judge;
mod ledger;
mod notes;
mod pool;
mod purposes;
mod route;
mod worker;

use std::sync::Arc;

use troupe_proto::agent::{AgentKind, AgentState, Origin, Outcome};
use troupe_proto::ambient::Purpose;

pub use self::gate::WORKERS;
pub use self::notes::Notes;
use self::pool::Request;
pub use self::pool::{Ambient, AmbientMsg, worker_addresses};
pub use self::worker::Job;
use crate::agents::{Beginning, Entry, Happening, Standing};
use crate::blocks::Block;
use crate::memory::without_delivery;
use crate::secrets::Secrets;
use crate::server::Server;

/// Text goes to Anthropic unasked only from a block that sends it there already.
fn is_on_for(block: &Block) -> bool {
    let is_claude = || block.info().agent.is_some_and(|agent| agent.kind == AgentKind::Claude);
    block.record(|record| record.notes.switch).unwrap_or_else(is_claude)
}

pub fn happened(server: &Server, block: &Arc<Block>, happening: &Happening) {
    // A CLI that is still starting may not have settled on its conversation.
    if let Some(Standing { session: Some(session), start, heard, resting_since, .. }) =
        block.agent.standing()
        && (heard || resting_since.is_some())
    {
        change(block, |notes| notes.follow(session, start.beginning == Beginning::Resume));
    }
    let watched = server.clients.lock().focused().contains(&block.id);
    let (due, latest) = match happening {
        Happening::Prompted { text, origin } => {
            let text = if *origin == Origin::Memory { "" } else { without_delivery(text).trim() };
            // The start of the first prompt may become the title.
            let Ok(secrets) = Secrets::of(&server.settings.get()) else { return };
            let text = secrets.redact(text).into_owned();
            let due = change(block, |notes| {
                notes.moved = if text.is_empty() { notes.moved } else { !watched };
                notes.prompted(if *origin == Origin::Mail { "Reading mail" } else { &text })
            });
            (Vec::from_iter(due), Some(Entry::User(text)))
        }
        // One of the CLI's own commands: a turn would have left a reply or an error in the transcript.
        Happening::TurnEnded { outcome: Outcome::Ended, .. }
            if block.agent.standing().is_some_and(|standing| standing.transcript.is_some()) =>
        {
            return;
        }
        Happening::TurnEnded { outcome, .. } => {
            let reply = if let Outcome::Replied(reply) = outcome { Some(reply) } else { None };
            let due = change(block, |notes| {
                let before = notes.generation;
                let due = notes.turn_ended(reply.map(String::as_str), watched);
                notes.moved |= !watched && notes.generation != before;
                due
            });
            (due, reply.cloned().map(Entry::Assistant))
        }
        Happening::Began(Beginning::Startup | Beginning::Clear | Beginning::FailedResume) => {
            return change(block, Notes::begin_conversation);
        }
        Happening::Left if block.info().shell => return change(block, Notes::begin_conversation),
        Happening::State(AgentState::Blocked) => {
            return change(block, |notes| notes.moved |= !watched);
        }
        Happening::SubagentStarted { subagent, prompt }
            if subagent.description.is_none() && is_on_for(block) =>
        {
            let others = block.info().agent.into_iter().flat_map(|agent| agent.subagents);
            let backlog = others.filter(|other| other.description.is_none()).count() > 2;
            let (subagent, latest) = (Some(subagent.id.clone()), prompt.clone().map(Entry::User));
            return ask(
                server,
                Request { subagent, backlog, ..request(block, Purpose::SubagentName, latest) },
            );
        }
        _ => return,
    };
    for purpose in due.into_iter().filter(|_| is_on_for(block)) {
        ask(server, request(block, purpose, latest.clone()));
    }
}

fn request(block: &Arc<Block>, purpose: Purpose, latest: Option<Entry>) -> Request {
    let generation = block.record(|record| record.notes.generation);
    Request {
        block: block.clone(),
        purpose,
        generation,
        subagent: None,
        latest,
        backlog: false,
        reply: None,
    }
}

fn ask(server: &Server, request: Request) {
    server.actors.ambient.send(AmbientMsg::Ask(request));
}

/// Puts the end of a call where users see it. False if events have overtaken it.
fn show(
    Request { block, purpose, generation, subagent, .. }: &Request,
    answer: Option<&str>,
) -> bool {
    if let (Some(subagent), Some(name)) = (subagent, answer) {
        block.agent.name_subagent(subagent, name);
    }
    change(block, |notes| notes.settle(*purpose, *generation, answer))
}

fn change<T>(block: &Block, change: impl FnOnce(&mut Notes) -> T) -> T {
    let (result, changed) = block.record(|record| {
        let before = record.notes.clone();
        (change(&mut record.notes), before != record.notes)
    });
    if changed {
        block.save();
        block.retitle();
    }
    result
}

fn screen_tail(block: &Block, lines: usize) -> String {
    let (text, mut tail) = (block.console.with(|term| term.text()), String::new());
    text.write_plain(text.len().saturating_sub(lines)..text.len(), &mut tail);
    tail
}
