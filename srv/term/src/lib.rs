//! Troupe's terminal model: screen, history, replies, key encoding and snapshots.
