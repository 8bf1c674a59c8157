//! The real binary with real outside programs, a module per topic. Run with `scripts/e2e`.

mod agents;
mod ambient;
mod completions;
mod delivery;
mod full_disk;
mod fullscreen;
mod mail;
mod project;
mod remote;
mod shells;
mod survival;
mod working_day;
