//! Troupe's server: the actor tree. `docs/architecture.md` maps it.

#![cfg_attr(fuzzing, allow(unused))]

mod actor;
mod agents;
mod ambient;
mod blocks;
mod console;
mod control;
mod delivery;
mod events;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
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

pub use procs::trim_memory;
// Without it most of the crate is unreachable, and the fuzz build leaves that out.
#[cfg(not(fuzzing))]
pub use startup::serve;

/// The argument with which the `troupe` binary becomes a server.
pub const SERVER_ARG: &str = "__server";
