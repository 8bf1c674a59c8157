//! The server's life: start, serve, end.

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tracing_appender::rolling::{RollingFileAppender, Rotation};
use troupe_keeper::Keeper;
use troupe_proto::Result;
use troupe_proto::config::RuntimeKind;
use troupe_proto::error::Doing;
use troupe_proto::event::What;
use troupe_proto::paths::{Paths, private_folder};

use crate::blocks::{self, Directory};
use crate::events::Events;
use crate::listener::Socket;
use crate::root::Root;
use crate::runtime::{AgentRuntime, InMemoryAgentRuntime, PtyRuntime};
use crate::server::{Actors, Ending, Server};
use crate::settings::{self, Settings};
use crate::store::Store;
use crate::watcher::Watcher;

/// How long a restart waits for requests that are being carried out.
const RESTART_GRACE: Duration = Duration::from_secs(2);

/// Runs the server, as the keeper's child, until it is stopped or replaced.
pub fn serve(paths: Paths) -> Result<()> {
    // Programs are the keeper's children, and do not get this mask.
    let _ = crate::worktree::USER_UMASK
        .set(rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o077)));
    crate::procs::share_heap();
    private_folder(&paths.state)?;
    log_to(&paths.state);
    // One thread: a key's echo never waits for a hop, and an idle server has nothing to wake.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .thread_keep_alive(Duration::from_millis(500))
        .build()
        .doing("start the runtime")?;
    let outcome = runtime.block_on(run(paths));
    // No destructor may run: requests that are cut short must leave what a `kill -9` would, since
    // the next server carries on from that.
    std::mem::forget(runtime);
    outcome
}

async fn run(paths: Paths) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate()).doing("watch for signals")?;
    let (ending, mut endings) = mpsc::unbounded_channel();
    let server = assemble(paths, ending).await?;
    let _watching = settings::watch(&server);
    server.actors.root.spawn::<Root>(None, server.clone()).await?;
    server.keeper.ready().doing("tell the keeper")?;
    server.events.emit(None, What::ServerStarted { pid: std::process::id() });
    tracing::info!(version = troupe_proto::VERSION, "serving");

    let ending = tokio::select! {
        Some(ending) = endings.recv() => ending,
        _ = terminate.recv() => Ending::Signal,
    };
    tracing::info!(?ending, "ending");
    if ending == Ending::Restart {
        let _ = tokio::time::timeout(RESTART_GRACE, server.socket.drain()).await;
    } else {
        server.socket.close();
        blocks::interrupt_all(&server, ending == Ending::Signal).await;
        server.keeper.shutdown().doing("stop the keeper")?;
    }
    server.store.flush().await;
    Ok(())
}

async fn assemble(paths: Paths, ending: mpsc::UnboundedSender<Ending>) -> Result<Arc<Server>> {
    let (tell, news) = mpsc::unbounded_channel();
    let keeper =
        Arc::new(Keeper::inherit(move |event| _ = tell.send(event)).doing("reach the keeper")?);
    let slots = keeper.slots().doing("ask the keeper what it holds")?;
    let (settings, mistake) = Settings::load(&paths, !slots.is_empty())?;
    // Programs that the keeper holds would stall if nothing read their output.
    let dry_run = settings.get().runtime == RuntimeKind::Memory && slots.is_empty();
    let (store, damage) = if dry_run {
        (Store::in_memory()?, None)
    } else {
        Store::open(&paths.state, !slots.is_empty())?
    };
    let events = Events::open(store.clone()).await?;
    events.set_problem(settings::TOPIC, mistake);
    events.set_problem("database file", damage);

    let folder = paths.state.join(if dry_run { "dry-run" } else { "blocks" });
    let blocks = Directory::open(folder, store.clone(), events.clone(), settings.clone()).await?;
    let runtime: Box<dyn AgentRuntime> = match dry_run {
        true => Box::new(InMemoryAgentRuntime::new(blocks.clone())),
        false => {
            Box::new(PtyRuntime::new(blocks.clone(), keeper.clone(), slots, news, &paths.state))
        }
    };
    Ok(Arc::new(Server {
        socket: Socket::bind(&paths)?,
        watcher: Watcher::default(),
        turns: Default::default(),
        recovered: OnceLock::new(),
        actors: Actors::new(),
        layout: Default::default(),
        clients: Default::default(),
        paths,
        settings,
        store,
        events,
        keeper,
        runtime,
        blocks,
        ending,
    }))
}

/// A server that cannot log, as on a full disk, still serves.
fn log_to(folder: &Path) {
    let files = RollingFileAppender::builder().rotation(Rotation::DAILY).max_log_files(3);
    if let Ok(file) = files.filename_prefix("server").filename_suffix("log").build(folder) {
        tracing_subscriber::fmt()
            .with_writer(file)
            .with_target(false)
            .log_internal_errors(false)
            .init();
    }
    // A panic's message can quote what a program printed, so only its place is logged.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(at = panic.location().map(ToString::to_string), "panic")
    }));
}
