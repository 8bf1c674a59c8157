//! The Listener actor: accepts connections, and gives each a task of its own.

mod call;
mod connection;
mod dispatch;
mod peer;
mod socket;

use std::sync::Arc;
use std::time::Duration;

use tokio::signal::unix::{Signal, SignalKind, signal};
use troupe_proto::Result;
use troupe_proto::error::Doing;

pub use self::call::{Call, Handler};
pub use self::dispatch::answer;
pub use self::peer::Peer;
pub use self::socket::{Socket, link};
use crate::actor::{Actor, Address, Task};
use crate::server::Server;

/// Connections are not its tasks, so they outlive its crash.
pub struct Listener {
    _accepting: Task,
}

impl Actor for Listener {
    type Msg = !;
    type Seed = Arc<Server>;

    async fn start(server: Arc<Server>, me: &Address<!>) -> Result<Listener> {
        let missed = signal(SignalKind::from_raw(libc::SIGURG)).doing("watch for signals")?;
        Ok(Listener { _accepting: me.task(accept(server, missed)) })
    }

    async fn handle(&mut self, never: !) {
        never
    }
}

/// `missed` is a client's word that it cannot find the socket.
async fn accept(server: Arc<Server>, mut missed: Signal) {
    while let Some(listener) = server.socket.listener() {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => drop(tokio::spawn(connection::serve(server.clone(), stream))),
                Err(error) => {
                    // Out of descriptors, most likely: the same error would come straight back.
                    tracing::warn!(%error, "cannot accept");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            },
            _ = missed.recv() => {
                if let Err(error) = server.socket.bind_again_if_missing(&server.paths) {
                    tracing::warn!(%error);
                }
            }
        }
    }
}
