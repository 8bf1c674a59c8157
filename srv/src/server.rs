//! What the actors and request handlers share.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tokio::sync::mpsc;
use troupe_keeper::Keeper;
use troupe_proto::paths::Paths;
use troupe_proto::server::Recovered;

use crate::actor::Address;
use crate::ambient::{self, AmbientMsg};
use crate::blocks::{BlocksMsg, Directory};
use crate::delivery::DeliveryMsg;
use crate::events::Events;
use crate::layout;
use crate::listener::Socket;
use crate::registry::RegistryMsg;
use crate::runtime::AgentRuntime;
use crate::settings::Settings;
use crate::store::Store;
use crate::view::Clients;
use crate::watcher::Watcher;

pub struct Server {
    pub paths: Paths,
    pub settings: Settings,
    pub store: Store,
    pub events: Arc<Events>,
    pub watcher: Watcher,
    pub keeper: Arc<Keeper>,
    pub runtime: Box<dyn AgentRuntime>,
    pub recovered: OnceLock<Recovered>,
    pub blocks: Arc<Directory>,
    pub layout: layout::Published,
    pub clients: Mutex<Clients>,
    pub socket: Socket,
    pub turns: crate::worktree::Turns,
    pub actors: Actors,
    /// Asks the main loop to end this server.
    pub ending: mpsc::UnboundedSender<Ending>,
}

/// The root and its children.
pub struct Actors {
    pub root: Address<!>,
    pub blocks: Address<BlocksMsg>,
    pub layout: Address<layout::Change>,
    pub registry: Address<RegistryMsg>,
    pub ambient: Address<AmbientMsg>,
    pub workers: [Address<ambient::Job>; ambient::WORKERS],
    pub delivery: Address<DeliveryMsg>,
    pub listener: Address<!>,
}

impl Actors {
    pub fn new() -> Actors {
        Actors {
            root: Address::new("root"),
            blocks: Address::new("blocks"),
            layout: Address::new("layout"),
            registry: Address::new("registry"),
            ambient: Address::new("ambient"),
            workers: ambient::worker_addresses(),
            delivery: Address::new("delivery"),
            listener: Address::new("listener"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The keeper starts another server.
    Restart,
    /// On request: the programs and the keeper end too.
    Stop,
    /// As `Stop`, but by a signal: the machine may be going down.
    Signal,
}

impl Server {
    /// A link to the SSH agent of the client that attached last. Programs get this path, so that
    /// they never hold a stale one.
    pub fn ssh_agent_link(&self) -> PathBuf {
        self.paths.state.join("ssh-agent")
    }
}
