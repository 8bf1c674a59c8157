//! Troupe's wire types, framing, settings and client connection. Nothing here knows an actor.

pub mod agent;
pub mod ambient;
pub mod block;
pub mod bounded;
pub mod client;
pub mod config;
pub mod error;
pub mod event;
pub mod fact;
pub mod layout;
pub mod mail;
pub mod memory;
pub mod method;
pub mod paths;
pub mod presence;
pub mod project;
pub mod rpc;
pub mod server;
pub mod text;
pub mod units;
pub mod view;
pub mod worktree;

pub use block::{BlockId, BlockInfo};
pub use error::{Error, ErrorKind, Result};
pub use method::Method;
pub use troupe_vt as vt;

/// Raised when a client and a server from either side of a change would misread each other.
pub const PROTOCOL: u32 = 1;
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The argument with which the `troupe` binary becomes a keeper.
pub const KEEPER_ARG: &str = "__keeper";
