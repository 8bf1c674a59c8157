//! The real binary on private sockets, a module per topic. `troupe_dev` says how to write one.
