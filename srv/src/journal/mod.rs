//! What lets a block's screen outlive the server: a checkpoint on disk, and a log in shared memory
//! of everything since. Knows nothing of what either holds.

mod checkpoint;
mod log;
mod shared;

pub use checkpoint::{Checkpoint, CheckpointStore, Loaded, WriteOptions};
pub use log::{Entry, InputState, Log, Mark, Position};

#[cfg(test)]
mod tests;
