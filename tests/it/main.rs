//! The real binary on private sockets, a module per topic. `troupe_dev` says how to write one.

mod bad_input;
mod commands;
mod history;
mod large_input;
mod load;
mod run;
mod unicode;
