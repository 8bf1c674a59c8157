//! Serves a block's console, and passes on what its program has to say.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use troupe_proto::event::What;
use troupe_term::{Event, MarkKind};

use super::{Block, Signal};
use crate::console::News;
use crate::events::Events;

/// A program gets this many stored events in each `PERIOD`, so that it cannot drown the others.
const ALLOWANCE: u32 = 10;
const PERIOD: Duration = Duration::from_secs(5);

pub async fn serve(events: Arc<Events>, block: Arc<Block>) {
    let spent = Mutex::new((Instant::now(), 0));
    let emit = |what| {
        let (since, count) = &mut *spent.lock();
        if since.elapsed() > PERIOD {
            (*since, *count) = (Instant::now(), 0);
        }
        if *count < ALLOWANCE {
            *count += 1;
            events.emit(Some(block.id), what);
        }
    };
    let report = |news| match news {
        News::Saved(saved) => {
            block.refresh_cwd();
            let problem =
                saved.err().map(|error| format!("{}: {error}; it keeps running", block.id));
            events.set_problem(&block.id.to_string(), problem);
        }
        News::Terminal(Event::Title) => {
            let title = block.console.with(|term| term.title().to_owned());
            block.update(|info| info.title = title);
        }
        News::Terminal(Event::Cwd | Event::Mark { kind: MarkKind::Prompt, .. }) => {
            block.refresh_cwd()
        }
        News::Terminal(Event::Status) => block.agent.wake(),
        News::Terminal(Event::Bell) => block.signal(Signal::Bell),
        News::Terminal(Event::Clipboard { selection, base64 }) => {
            block.signal(Signal::Clipboard { selection, base64: base64.into() });
        }
        News::Terminal(Event::ClipboardRefused) => {
            emit(What::Notice {
                text: format!("{} tried to copy more than the clipboard limit", block.id),
            });
        }
        News::Terminal(Event::Notification { title, body }) => {
            emit(What::Notification { title, body })
        }
        News::Terminal(_) => {}
    };
    block.console.serve(report).await;
}
