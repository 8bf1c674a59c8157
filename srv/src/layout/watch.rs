//! What blocks do that concerns the layout: they go, they end, and they do things unseen.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use troupe_proto::BlockId;
use troupe_proto::block::Status;
use troupe_proto::event::What;
use troupe_proto::layout::Unread;
use troupe_term::Terminal;

use crate::blocks::Block;
use crate::server::Server;

/// How often a hidden block that keeps redrawing the same text is looked at.
const GLANCE: Duration = Duration::from_secs(1);

fn mark(server: &Server, block: BlockId, unread: Unread) {
    let known = server.layout.borrow().layout.unread.get(&block) >= Some(&unread);
    if !known && !server.clients.lock().shown().contains(&block) {
        super::note(server, move |model| {
            let mark = model.layout.unread.entry(block).or_insert(unread);
            *mark = unread.max(*mark);
        });
    }
}

pub fn follow(server: Arc<Server>) -> impl Future<Output = ()> {
    let (mut events, mut bells) = (server.events.follow(None), server.blocks.bells());
    async move {
        loop {
            let event = tokio::select! {
                event = events.next() => event,
                bell = bells.recv() => {
                    if let Ok(block) = bell {
                        mark(&server, block, Unread::Alert);
                    }
                    continue;
                }
            };
            let Some(id) = event.block else { continue };
            match (&event.what, server.blocks.get(id)) {
                (What::Removed, _) => super::note(&server, |_| {}),
                (What::Notification { .. }, _) => mark(&server, id, Unread::Alert),
                (What::Status { status: Status::Exited, exit_code: Some(0), .. }, Ok(block))
                    if block.info().shell && server.clients.lock().shown().contains(&id) =>
                {
                    tokio::spawn(async move { block.close().await });
                }
                (What::Status { status: Status::Exited | Status::Failed, .. }, _) => {
                    mark(&server, id, Unread::Output)
                }
                _ => {}
            }
        }
    }
}

/// Marks a block unread once its text differs from what it is now. Many programs repaint when they
/// lose the focus or change size, and that is not news. Nor is what a shell prints as it starts.
pub fn look_out(server: Arc<Server>, block: Arc<Block>) -> impl Future<Output = ()> {
    let look = |term: &mut Terminal| {
        let mut text = DefaultHasher::new();
        term.lines_scrolled().hash(&mut text);
        (0..term.size().rows).for_each(|row| term.row_text(row).hash(&mut text));
        (term.size(), text.finish())
    };
    let (mut changes, mut seen) = (block.console.subscribe(), block.console.with(look));
    let info = block.info();
    let opening = info.shell && info.status != Status::Running;
    async move {
        while changes.changed().await.is_ok() {
            let (before, now) = (seen, block.console.with(look));
            let greeting = opening && block.console.last_input().is_none();
            if now.0 == before.0 && now != before && !greeting {
                return mark(&server, block.id, Unread::Output);
            }
            seen = now;
            tokio::time::sleep(GLANCE).await;
        }
    }
}
