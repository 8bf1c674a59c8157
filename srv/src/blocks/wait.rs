//! `block.wait`. Every condition is woken by a change, and none is polled.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::{select_ok, try_join_all};
use regex::Regex;
use rusqlite::OptionalExtension;
use troupe_proto::block::{Until, Wait, Waited};
use troupe_proto::{ErrorKind, Result, fail};
use troupe_term::Text;

use super::Block;
use super::read::regex;
use super::wait_state::StateWanted;
use crate::listener::{Call, Handler};
use crate::store::Store;

enum Condition {
    Exit,
    Text(Regex),
    Quiet(Duration),
    State(StateWanted),
}

impl Handler for Wait {
    async fn handle(self, call: &Call) -> Result<Vec<Waited>> {
        let blocks = call.server.blocks.find_each(&self.blocks)?;
        if blocks.is_empty() {
            fail!(InvalidParams, "name at least one block to wait for");
        }
        let condition = match self.until {
            Until::Exit => Condition::Exit,
            Until::Text(pattern) => Condition::Text(regex(&pattern)?),
            Until::Quiet(time) => Condition::Quiet(time.0),
            Until::State(words) => {
                Condition::State(StateWanted::parse(&words, self.no_background)?)
            }
        };
        let waits = blocks.iter().map(|block| wait(call, block, &condition).boxed());
        let met = async {
            match self.any {
                true => select_ok(waits).await.map(|(first, _)| vec![first]),
                false => try_join_all(waits).await,
            }
        };
        let late = || {
            Err(ErrorKind::Timeout
                .with(format_args!("timed out waiting for {}", self.blocks.join(", "))))
        };
        call.within(self.timeout, met).await.unwrap_or_else(late)
    }
}

async fn wait(call: &Call, block: &Arc<Block>, condition: &Condition) -> Result<Waited> {
    let mut waited = Waited { block: block.id, exit_code: None, line: None };
    match condition {
        Condition::Exit => {
            waited.exit_code =
                block.wait_for(|info| info.status.has_ended().then(|| info.shell_code())).await?
        }
        Condition::State(wanted) => wanted.wait(block).await?,
        Condition::Text(regex) => waited.line = Some(text(call, block, regex).await?),
        Condition::Quiet(time) => {
            // Counted from now at the earliest: the output that the caller expects may not have begun.
            let mut since = Instant::now();
            loop {
                tokio::select! {
                    () = tokio::time::sleep_until((since + *time).into()) => {}
                    removed = block.wait_for(|_| None::<()>) => removed?,
                }
                if block.console.last_output() <= since {
                    break;
                }
                since = block.console.last_output();
            }
        }
    }
    Ok(waited)
}

async fn text(call: &Call, block: &Arc<Block>, regex: &Regex) -> Result<String> {
    let mut changes = block.console.subscribe();
    let top_line = |text: &Text| text.number_of(text.screen_start());
    let mut seen = top_line(&block.console.with(|term| term.text()));
    let bookmark = call.key.map(|key| Bookmark {
        store: call.server.store.clone(),
        at: (key as i64, block.id.0 as i64),
    });
    if let Some(bookmark) = &bookmark {
        seen = bookmark.place(seen, call.waited.is_some()).await;
    }
    loop {
        // Read first: an ended program's last output is in by then.
        let ended = block.info().status.has_ended();
        let text = block.console.with(|term| term.text());
        let unseen = text.index_of(std::mem::replace(&mut seen, top_line(&text)));
        let mut lines = String::new();
        text.write_plain(unseen.min(text.screen_start())..text.len(), &mut lines);
        if let Some(line) = matching_line(regex, &lines, block) {
            return Ok(line);
        }
        if ended {
            fail!(
                NotRunning,
                "{} ended without printing a match for {:?}",
                block.id,
                regex.as_str()
            );
        }
        tokio::select! {
            _ = changes.changed() => {}
            ended = block.wait_for(|info| info.status.has_ended().then_some(())) => ended?,
        }
    }
}

fn matching_line(regex: &Regex, lines: &str, block: &Block) -> Option<String> {
    if let Some(found) = regex.find(lines) {
        let start = lines[..found.start()].rfind('\n').map_or(0, |newline| newline + 1);
        return Some(lines[start..].lines().next().unwrap_or_default().to_owned());
    }
    // Lines lose their trailing spaces, but a prompt such as "$ " is waited for with its own.
    let at_cursor = block.console.with(|term| {
        let row = term.row(term.cursor().row);
        let width: usize = row.cells().map(|cell| usize::from(cell.width)).sum();
        row.text + &" ".repeat(usize::from(term.cursor().col).saturating_sub(width))
    });
    regex.is_match(&at_cursor).then_some(at_cursor)
}

/// Where a wait began, so that after a server restart it misses nothing that scrolled past meanwhile.
struct Bookmark {
    store: Store,
    /// The request's key and the block.
    at: (i64, i64),
}

impl Bookmark {
    /// Returns the line to look from.
    async fn place(&self, line: u64, resumed: bool) -> u64 {
        let (key, block) = self.at;
        self.store.send(move |db| {
            let sql = "INSERT OR IGNORE INTO waits SELECT ?1, id, ?3 FROM blocks WHERE id = ?2";
            db.prepare_cached(sql)?.execute([key, block, line as i64])
        });
        if !resumed {
            return line;
        }
        let sql = "SELECT line FROM waits WHERE key = ? AND block = ?";
        let first = self
            .store
            .call(move |db| db.query_row(sql, [key, block], |row| row.get::<_, i64>(0)).optional());
        first.await.ok().flatten().map_or(line, |first| first as u64)
    }
}

impl Drop for Bookmark {
    fn drop(&mut self) {
        let at = self.at;
        self.store.send(move |db| {
            db.prepare_cached("DELETE FROM waits WHERE key = ? AND block = ?")?.execute(at)
        });
    }
}
