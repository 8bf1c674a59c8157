//! The experiments, in the order of the report.

mod agents;
mod ambient;
mod commands;
mod echo;
mod flood;
mod footprint;
mod history;
mod idle;
mod mail;
mod memory;
mod recovery;
mod redraw;
mod requests;
mod scale;
mod start;
mod traffic;

/// What every row's file needs.
mod prelude {
    pub(super) use crate::bench::Schedule::{Interleaved, Together};
    pub(super) use crate::bench::load::Order;
    pub(super) use crate::bench::report::{Figure, Goal};
    pub(super) use crate::bench::session::Session;
    pub(super) use crate::bench::{
        Row, Subject, Trial, median, millis, quantile, time, time_process,
    };
    pub(super) use crate::{Sandbox, json};
}

pub(super) const ALL: &[super::Row] = &[
    flood::ROW,
    flood::UNTUNED,
    echo::ROW,
    echo::BESIDE_FLOOD,
    redraw::ROW,
    traffic::ROW,
    footprint::FULL,
    footprint::EMPTY,
    commands::ROW,
    idle::ROW,
    agents::HOOK,
    agents::IDLE,
    start::ROW,
    requests::ROW,
    recovery::ROW,
    history::SEARCH,
    history::RESIZE,
    memory::ROW,
    scale::ROW,
    mail::ROW,
    ambient::ROW,
];
