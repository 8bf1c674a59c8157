//! Troupe's terminal client. It knows the server only through `troupe_proto`.
//!
//! `host` is the user's terminal and `server` is the other end. `app` decides what input means and
//! what is on the screen, drawing with `ui`, `overlay` and `copy`, and `paint` sends the difference.

#![cfg_attr(fuzzing, allow(unused))]

mod app;
mod copy;
mod eager;
mod event_loop;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod host;
mod keymap;
mod overlay;
mod paint;
mod server;
mod theme;
mod ui;

use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;

// Without it most of the crate is unreachable, and the fuzz build leaves that out.
#[cfg(not(fuzzing))]
pub use event_loop::run;
use troupe_proto::block::Env;
use troupe_proto::client::IfAbsent;
use troupe_proto::{BlockId, Result};

pub struct Options {
    pub endpoint: Endpoint,
    /// More machines for the sidebar, which are connected to in the background.
    pub others: Vec<Endpoint>,
    /// The block to look at first.
    pub block: Option<BlockId>,
    pub read_only: bool,
    pub config_file: PathBuf,
    /// Used while `config_file` has a mistake.
    pub last_good_config: PathBuf,
    /// Called once, to give back what only start-up needed.
    pub trim_memory: fn(),
}

/// How to reach a server, and what to tell it of this machine.
#[derive(Clone)]
pub struct Endpoint {
    /// Absent for this machine.
    pub host: Option<String>,
    pub connect: Arc<dyn Fn(IfAbsent) -> Result<UnixStream> + Send + Sync>,
    /// What new blocks inherit.
    pub env: Option<Env>,
    /// Where the first block starts.
    pub cwd: Option<PathBuf>,
}
