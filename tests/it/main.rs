//! The real binary on private sockets, a module per topic. `troupe_dev` says how to write one.

mod agents;
mod ambient;
mod bad_input;
mod commands;
mod damage;
mod delivery;
mod history;
mod inbox;
mod install;
mod large_input;
mod lifetime;
mod load;
mod mail;
mod manual;
mod mcp;
mod memory;
mod projects;
mod run;
mod runtime;
mod supervision;
mod survival;
mod tui;
mod unicode;
mod upgrade;
mod wake;
mod worktrees;
