//! The Layout actor: applies changes to the model one at a time, stores it and shows it to clients.

mod methods;
mod model;
mod place;
mod tree;
mod watch;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rusqlite::OptionalExtension;
use troupe_proto::{BlockId, Result};

pub use self::model::Model;
pub use self::place::Placing;
use crate::actor::{Actor, Address, Reply, Task};
use crate::server::Server;
use crate::store::Json;

/// The model as it stands, for anyone to read. It outlives a crash of the actor.
pub type Published = tokio::sync::watch::Sender<Arc<Model>>;

type Edit = Box<dyn FnOnce(&mut Model) -> Result<()> + Send>;

pub struct Change(Edit, Reply<Result<()>>);

/// Asks at once, and returns the wait for the outcome. An edit that fails leaves no trace.
pub fn change<F>(server: &Server, edit: F) -> impl Future<Output = Result<()>> + use<F>
where
    F: FnOnce(&mut Model) -> Result<()> + Send + 'static,
{
    let outcome = server.actors.layout.call(|reply| Change(Box::new(edit), reply));
    async { outcome.await? }
}

/// For an edit that cannot fail, and that nobody waits for.
pub fn note(server: &Server, edit: impl FnOnce(&mut Model) + Send + 'static) {
    drop(change(server, |model| {
        edit(model);
        Ok(())
    }));
}

/// The model, once it has caught up with all that has happened.
pub async fn settled(server: &Server) -> Result<Arc<Model>> {
    change(server, |_| Ok(())).await?;
    Ok(server.layout.borrow().clone())
}

pub struct LayoutActor {
    server: Arc<Server>,
    me: Address<Change>,
    /// A save is queued, and will take whatever the model is by then.
    saving: Arc<AtomicBool>,
    /// For each block that is out of sight and not yet unread.
    lookouts: HashMap<BlockId, Task>,
    _following: Task,
}

impl Actor for LayoutActor {
    type Msg = Change;
    type Seed = Arc<Server>;

    async fn start(server: Arc<Server>, me: &Address<Change>) -> Result<LayoutActor> {
        if **server.layout.borrow() == Model::default() {
            let read = |db: &rusqlite::Connection| {
                db.query_row("SELECT model FROM layout", [], |row| Ok(row.get::<_, Json<Model>>(0)))
                    .optional()
            };
            match server.store.call(read).await? {
                Some(Ok(Json(model))) => drop(server.layout.send_replace(Arc::new(model))),
                Some(Err(cause)) => server.events.notice(
                    None,
                    format_args!("the layout cannot be read, so each block has a tab: {cause}"),
                ),
                None => {}
            }
        }
        let mut actor = LayoutActor {
            _following: me.task(watch::follow(server.clone())),
            me: me.clone(),
            saving: Arc::default(),
            lookouts: HashMap::new(),
            server: server.clone(),
        };
        // A crash may have come between making a block and placing it.
        actor.apply(|model| {
            let placed: std::collections::HashSet<_> = model.layout.blocks().into_iter().collect();
            for block in server.blocks.all() {
                block.console.set_host_colors(&model.colors);
                if !placed.contains(&block.id) {
                    model.place(block.id, &place::project_of(&block.info().cwd))?;
                }
            }
            Ok(())
        })?;
        Ok(actor)
    }

    async fn handle(&mut self, Change(edit, reply): Change) {
        let _ = reply.send(self.apply(edit));
    }
}

impl LayoutActor {
    fn apply(&mut self, edit: impl FnOnce(&mut Model) -> Result<()>) -> Result<()> {
        let server = self.server.clone();
        let old = server.layout.borrow().clone();
        let mut model = Model::clone(&old);
        model.prune(|block| server.blocks.get(block).is_ok());
        edit(&mut model)?;
        let shown = server.clients.lock().shown();
        model.layout.unread.retain(|block, _| !shown.contains(block));

        // A block that is in sight is sized by the clients that see it.
        for (id, size) in
            model.resized_since(&old).into_iter().filter(|(id, _)| !shown.contains(id))
        {
            server.blocks.get(id)?.resize(size);
            model.guessed.entry(id).and_modify(|guess| *guess = size);
        }
        if model.colors != old.colors {
            server
                .blocks
                .all()
                .iter()
                .for_each(|block| block.console.set_host_colors(&model.colors));
        }
        let unseen = model
            .layout
            .blocks()
            .into_iter()
            .filter(|id| !shown.contains(id) && !model.layout.unread.contains_key(id));
        let mut lookouts = std::mem::take(&mut self.lookouts);
        let lookout = |id| {
            let fresh =
                || Some(self.me.task(watch::look_out(server.clone(), server.blocks.get(id).ok()?)));
            Some((id, lookouts.remove(&id).or_else(fresh)?))
        };
        self.lookouts = unseen.filter_map(lookout).collect();

        if model != *old {
            server.layout.send_replace(Arc::new(model));
            self.save();
        }
        Ok(())
    }

    fn save(&self) {
        if self.saving.swap(true, Ordering::SeqCst) {
            return;
        }
        let (saving, latest) = (self.saving.clone(), self.server.layout.subscribe());
        self.server.store.send(move |db| {
            saving.store(false, Ordering::SeqCst);
            let model = latest.borrow().clone();
            db.prepare_cached("REPLACE INTO layout VALUES (1, ?)")?.execute([Json(model)])
        });
    }
}
