//! All that the client knows of one server.

pub mod link;
mod nav;
pub mod rpc;
mod screen;
mod sizes;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::os::unix::net::UnixStream;
use std::time::Instant;

use troupe_proto::event::Event;
use troupe_proto::layout::{Layout, Tab, Workspace};
use troupe_proto::view::{Attach, Showing};
use troupe_proto::{BlockId, BlockInfo, Result};

use self::link::Link;
pub use self::nav::Nav;
pub use self::screen::Screen;
use self::sizes::Sizes;
use crate::{Endpoint, Options};

pub struct Server {
    pub link: Link,
    /// Its place in the sidebar.
    pub order: usize,
    pub sizes: Sizes,
    pub blocks: BTreeMap<BlockId, BlockInfo>,
    pub layout: Layout,
    /// The first layout has come.
    pub ready: bool,
    pub nav: Nav,
    /// Of the blocks that are shown.
    pub screens: HashMap<BlockId, Screen>,
    /// What it was last told that we show.
    pub showing: Option<Showing>,
}

impl Server {
    pub fn attach(options: &Options, waker: UnixStream) -> Result<Server> {
        let link =
            Link::open(options.endpoint.clone(), introduction(options, &options.endpoint), waker)?;
        Ok(Server::new(link, 0, options.block))
    }

    /// The other machines, each on its way to being connected.
    pub fn others(options: &Options, waker: &UnixStream) -> std::io::Result<Vec<Server>> {
        let dial = |(nth, endpoint): (usize, &Endpoint)| {
            let mut link =
                Link::down(endpoint.clone(), introduction(options, endpoint), waker.try_clone()?);
            link.try_again();
            Ok(Server::new(link, nth + 1, None))
        };
        options.others.iter().enumerate().map(dial).collect()
    }

    fn new(link: Link, order: usize, block: Option<BlockId>) -> Server {
        Server {
            link,
            order,
            sizes: Sizes::default(),
            blocks: BTreeMap::new(),
            layout: Layout::default(),
            ready: false,
            nav: Nav::starting_at(block),
            screens: HashMap::new(),
            showing: None,
        }
    }

    pub fn in_order<'a>(shown: &'a Server, others: &'a [Server]) -> Vec<&'a Server> {
        let mut all: Vec<_> = others.iter().chain([shown]).collect();
        all.sort_by_key(|server| server.order);
        all
    }

    /// Its machine's.
    pub fn name(&self) -> &str {
        self.link.endpoint().host.as_deref().unwrap_or("local")
    }

    /// The block that an event is about, as the user knows it.
    pub fn source(&self, event: &Event) -> Option<String> {
        event
            .block
            .map(|id| self.blocks.get(&id).map_or(id.to_string(), crate::ui::block::full_name))
    }

    pub fn update(&mut self, changed: Vec<BlockInfo>, removed: &[BlockId]) {
        changed.iter().for_each(|info| self.sizes.touch(&self.layout, info.id));
        self.blocks.extend(changed.into_iter().map(|info| (info.id, info)));
        removed.iter().for_each(|id| drop(self.blocks.remove(id)));
    }

    pub fn set_layout(&mut self, layout: Layout) {
        self.nav.reconcile(&layout);
        self.sizes.follow(&layout);
        layout
            .unread
            .keys()
            .filter(|id| !self.layout.unread.contains_key(id))
            .for_each(|id| self.sizes.touch(&layout, *id));
        // Blocks may have gone while the link was down.
        let placed: HashSet<_> = layout.blocks().into_iter().collect();
        self.layout
            .blocks()
            .iter()
            .filter(|id| !placed.contains(id))
            .for_each(|id| drop(self.blocks.remove(id)));
        (self.layout, self.ready) = (layout, true);
    }

    pub fn reconnected(&mut self) {
        self.showing = None;
        self.sizes.start_over();
    }

    /// Sends what is due. `keeping_up` says that the host has taken all that it was given.
    pub fn flush(&mut self, keeping_up: bool, now: Instant) {
        self.sizes.ask(&self.layout, &mut self.link, now);
        if keeping_up {
            self.link.acknowledge();
        }
        self.link.flush();
    }

    pub fn focused(&self) -> Option<&BlockInfo> {
        self.blocks.get(&self.nav.focus()?)
    }

    /// Where the focus is.
    pub fn here(&self) -> Option<(&Workspace, &Tab)> {
        self.layout.find(self.nav.focus()?)
    }

    pub fn go(&mut self, block: BlockId) {
        self.nav.go(&self.layout, block);
    }
}

fn introduction(options: &Options, endpoint: &Endpoint) -> Attach {
    let agent = endpoint.env.as_ref().and_then(|env| env.get("SSH_AUTH_SOCK"));
    Attach {
        client: troupe_proto::client::new_key(),
        read_only: options.read_only,
        ssh_auth_sock: agent.map(Into::into),
        since: None,
    }
}
