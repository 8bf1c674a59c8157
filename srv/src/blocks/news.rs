//! Serves a block's console, and passes on what its program has to say.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use troupe_proto::event::What;
use troupe_term::{Event, MarkKind};

use super::{Block, Directory, Signal};
use crate::console::News;

/// A program gets this many stored events in each `PERIOD`, so that it cannot drown the others.
const ALLOWANCE: u32 = 10;
const PERIOD: Duration = Duration::from_secs(5);

pub async fn serve(directory: Arc<Directory>, block: Arc<Block>) {
    let events = &directory.events;
    let locate = || {
        block.refresh_cwd();
        block.refresh_job();
        // Other blocks may be in the same checkout.
        if block.refresh_branch() {
            directory.all().iter().for_each(|other| _ = other.refresh_branch());
        }
    };
    block.refresh_job();
    block.refresh_branch();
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
            locate();
            let problem =
                saved.err().map(|error| format!("{}: {error}; it keeps running", block.id));
            events.set_problem(&block.id.to_string(), problem);
        }
        News::Terminal(Event::Title) => block.retitle(),
        News::Terminal(Event::Status) => block.agent.wake(),
        News::Terminal(Event::Cwd | Event::Mark { kind: MarkKind::Prompt, .. }) => locate(),
        News::Terminal(Event::Client(client)) => block.signal(Signal::Holds { client }),
        News::Terminal(Event::Bell) => _ = directory.bells.send(block.id),
        News::Terminal(Event::Clipboard { base64, .. }) => {
            block.signal(Signal::Clipboard { base64: base64.into() });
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
