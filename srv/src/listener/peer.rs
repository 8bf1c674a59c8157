//! The far end of a connection, and the work that lasts as long as it does.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OnceCell, OwnedSemaphorePermit, Semaphore, mpsc, watch};
use tokio::task::JoinSet;
use troupe_proto::view::Attach;
use troupe_proto::{ErrorKind, Result};

use crate::registry::Caller;

const MAX_WAITING: usize = 4096;

pub struct Peer {
    pub pid: Option<u32>,
    /// JSON messages for it, without their newlines. A slow reader makes senders wait.
    pub out: mpsc::Sender<Vec<u8>>,
    /// Set once the connection is to become a client's view.
    pub attach: Mutex<Option<Attach>>,
    /// Who it is to the registry, once that has been asked.
    pub caller: OnceCell<Arc<Caller>>,
    tasks: Mutex<JoinSet<()>>,
    places: Arc<Semaphore>,
    gone: watch::Sender<bool>,
}

impl Peer {
    pub(super) fn new(pid: Option<u32>) -> (Arc<Peer>, mpsc::Receiver<Vec<u8>>) {
        let (out, outgoing) = mpsc::channel(16);
        let (caller, attach, tasks, gone) = Default::default();
        let places = Arc::new(Semaphore::new(MAX_WAITING));
        (Arc::new(Peer { pid, out, attach, caller, tasks, places, gone }), outgoing)
    }

    /// Held by each request that waits, and by each subscription.
    pub fn place_to_wait(&self) -> Result<OwnedSemaphorePermit> {
        self.places.clone().try_acquire_owned().map_err(|_| {
            ErrorKind::TooLarge.with(format_args!(
                "{MAX_WAITING} requests are already waiting on this connection; open another"
            ))
        })
    }

    /// Runs `work` until it is done or the peer hangs up.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        let mut tasks = self.tasks.lock();
        while tasks.try_join_next().is_some() {}
        tasks.spawn(work);
    }

    pub(super) fn is_idle(&self) -> bool {
        let mut tasks = self.tasks.lock();
        while tasks.try_join_next().is_some() {}
        tasks.is_empty()
    }

    /// Resolves when no task is left.
    pub(super) async fn idle(&self) {
        while std::future::poll_fn(|cx| self.tasks.lock().poll_join_next(cx)).await.is_some() {}
    }

    /// Resolves once it has hung up.
    pub async fn gone(&self) {
        let _ = self.gone.subscribe().wait_for(|gone| *gone).await;
    }

    pub(super) fn hang_up(&self) {
        self.gone.send_replace(true);
        self.tasks.lock().abort_all();
    }
}
