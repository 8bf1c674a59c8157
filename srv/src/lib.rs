//! Troupe's server: the actor tree. `docs/architecture.md` maps it.

mod actor;
mod agents;
mod ambient;
mod blocks;
mod console;
mod control;
mod delivery;
mod events;
mod journal;
mod layout;
mod listener;
mod memory;
mod procs;
mod project;
mod registry;
mod root;
mod runtime;
mod secrets;
mod server;
mod settings;
mod shell;
mod startup;
mod store;
mod view;
mod watcher;
mod worktree;

pub use startup::serve;

/// The argument with which the `troupe` binary becomes a server.
pub const SERVER_ARG: &str = "__server";
