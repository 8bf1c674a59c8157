//! Troupe's terminal client.
