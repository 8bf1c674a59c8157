//! Troupe's server: the actor tree.
