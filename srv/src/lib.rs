//! Troupe's server: the actor tree.

mod journal;
mod procs;
