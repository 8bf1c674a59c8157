//! All that the client knows of one server.

pub mod link;
mod nav;
mod screen;

use std::collections::{BTreeMap, HashMap};
use std::os::unix::net::UnixStream;

use troupe_proto::layout::{Layout, Tab, Workspace};
use troupe_proto::view::{Attach, Showing};
use troupe_proto::{BlockId, BlockInfo, Result};

use self::link::Link;
pub use self::nav::Nav;
pub use self::screen::Screen;
use crate::Options;

pub struct Server {
    pub link: Link,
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
        let agent = options.endpoint.env.as_ref().and_then(|env| env.get("SSH_AUTH_SOCK"));
        let attach = Attach {
            client: troupe_proto::client::new_key(),
            read_only: options.read_only,
            ssh_auth_sock: agent.map(Into::into),
            since: None,
        };
        Ok(Server {
            link: Link::open(options.endpoint.clone(), attach, waker)?,
            blocks: BTreeMap::new(),
            layout: Layout::default(),
            ready: false,
            nav: Nav::starting_at(options.block),
            screens: HashMap::new(),
            showing: None,
        })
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
