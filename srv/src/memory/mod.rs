//! Standing notes: their files, the text that they make, and the methods that manage them.
//! `delivery` decides when that text goes to an agent.

mod compose;
mod files;
mod parts;

use std::path::PathBuf;

use troupe_proto::memory::{
    Add, Added, Author, Item, List, Locate, Note, Place, Preview, Reason, Remove, Scope, Show,
};
use troupe_proto::{Result, fail};

pub use self::compose::{ACKNOWLEDGE, Composition, Heading, without_delivery};
use self::files::Shelves;
pub use self::parts::{PARTS, split};
use crate::actor::blocking;
use crate::blocks::Block;
use crate::listener::{Call, Handler};
use crate::server::Server;

/// An agent's notes come ahead of its user's wider ones, and must not crowd them out.
const AGENT_BYTES: u64 = 12_000;
const AGENT_NOTES: usize = 30;

fn shelves_of(server: &Server, block: &Block) -> Shelves {
    Shelves::new(&server.paths, block.fresh_info().cwd, Some(&block.folder))
}

fn shelves_at(call: &Call, place: Place) -> Result<Shelves> {
    let block = match &place.block {
        Some(block) => Some(call.server.blocks.find(block)?),
        None => call.block().filter(|_| place.cwd.is_none()),
    };
    let named = block.as_ref().filter(|_| place.block.is_some());
    let cwd = place.cwd.or_else(|| Some(named?.fresh_info().cwd)).or_else(|| call.cwd());
    let Some(cwd) = cwd.filter(|cwd| cwd.is_absolute()) else {
        fail!(InvalidParams, "the project is not known; give place.cwd as an absolute path");
    };
    Ok(Shelves::new(&call.server.paths, cwd, block.as_ref().map(|block| block.folder.as_path())))
}

/// Reads a block's memory as it is on disk now.
pub async fn compose(
    server: &Server,
    block: &Block,
    heading: Heading,
    summary: Option<&str>,
) -> Result<Composition> {
    let (shelves, summary) = (shelves_of(server, block), summary.map(String::from));
    blocking(move || compose::compose(shelves.list(), &heading, summary.as_deref())).await
}

/// What a delivery to the block would hold or leave out.
pub async fn items(server: &Server, block: &Block) -> Result<Vec<Item>> {
    Ok(preview(shelves_of(server, block)).await?.items)
}

async fn preview(shelves: Shelves) -> Result<Composition> {
    let heading = Heading { stamp: "preview".into(), reason: Reason::Startup };
    blocking(move || compose::compose(shelves.list(), &heading, None)).await
}

/// Stores a note that a block's agent wrote, or with no text removes it. It reaches that block
/// alone, labelled as the agent's own, and never replaces a note of the user's.
async fn keep_agents_note(
    server: &Server,
    block: &Block,
    name: String,
    text: String,
) -> Result<()> {
    let shelves = shelves_of(server, block);
    blocking(move || {
        let own = shelves.shelf(Scope::Block, Author::Agent).into_iter();
        let (same, others): (Vec<_>, Vec<_>) = own.partition(|note| note.name == files::bare(&name));
        if text.trim().is_empty() {
            return same.iter().try_for_each(|note| note.remove());
        }
        let bytes = others.iter().map(|note| note.bytes()).sum::<u64>() + text.len() as u64;
        if others.len() >= AGENT_NOTES || bytes > AGENT_BYTES {
            fail!(TooLarge, "an agent keeps at most {AGENT_NOTES} notes and {AGENT_BYTES} bytes; shorten or remove some");
        }
        shelves.write(&name, Scope::Block, Author::Agent, &text).map(drop)
    })
    .await?
}

impl Handler for troupe_proto::memory::KeepOwn {
    async fn handle(self, call: &Call) -> Result<()> {
        let Some(block) = call.settled_block().await else {
            fail!(Refused, "only an agent in a block has memory of its own; share a fact instead");
        };
        keep_agents_note(&call.server, &block, self.name, self.text).await
    }
}

impl Handler for Add {
    async fn handle(self, call: &Call) -> Result<Added> {
        let Add { name, text, scope, place } = self;
        let shelves = shelves_at(call, place)?;
        blocking(move || {
            if text.trim().is_empty() {
                fail!(InvalidParams, "the note is empty; `troupe memory rm` removes one");
            } else if !compose::could_fit(&name, scope, &text) {
                fail!(
                    TooLarge,
                    "the note is too large for any delivery; keep it under 60,000 characters"
                );
            }
            shelves.write(&name, scope, Author::User, &text)
        })
        .await?
    }
}

impl Handler for List {
    async fn handle(self, call: &Call) -> Result<Vec<Item>> {
        Ok(preview(shelves_at(call, self.place)?).await?.items)
    }
}

impl Handler for Preview {
    async fn handle(self, call: &Call) -> Result<String> {
        Ok(preview(shelves_at(call, self.place)?).await?.text)
    }
}

impl Handler for Show {
    async fn handle(self, call: &Call) -> Result<Note> {
        let shelves = shelves_at(call, self.place)?;
        blocking(move || {
            let note = shelves.find(&self.name, self.scope)?;
            match note.read() {
                Ok(text) => Ok(Note { path: note.path, text }),
                Err(problem) => {
                    fail!(Failed, "{} is {problem}; edit or remove it", note.path.display())
                }
            }
        })
        .await?
    }
}

impl Handler for Locate {
    async fn handle(self, call: &Call) -> Result<PathBuf> {
        let shelves = shelves_at(call, self.place)?;
        blocking(move || match shelves.find(&self.name, self.scope) {
            Ok(note) => Ok(note.path),
            Err(_) => shelves.prepare(&self.name, self.scope.unwrap_or_default(), Author::User),
        })
        .await?
    }
}

impl Handler for Remove {
    async fn handle(self, call: &Call) -> Result<()> {
        let shelves = shelves_at(call, self.place)?;
        blocking(move || shelves.find(&self.name, self.scope)?.remove()).await?
    }
}
