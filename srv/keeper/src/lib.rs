//! The process that holds every program and PTY while Troupe's server comes and goes.
//!
//! [`run`] is the keeper itself, and [`Keeper`] is the server's handle to it.

mod channel;
mod handle;
mod protocol;
mod serve;
mod server;
mod slots;
mod spawn;
mod sys;

use std::ffi::OsString;
use std::os::fd::OwnedFd;

use serde::{Deserialize, Serialize};

pub use handle::Keeper;
pub use serve::run;

/// A program to start. `argv[0]` is looked up with this environment's `PATH`, from this `cwd`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spawn {
    /// Names this run: asking for it again returns the program already started.
    pub run: u64,
    pub argv: Vec<OsString>,
    /// Serde refuses a `PathBuf` that is not UTF-8.
    pub cwd: OsString,
    pub env: Vec<(OsString, OsString)>,
    /// By default, that of whoever started the first keeper.
    pub umask: Option<u16>,
    pub cols: u16,
    pub rows: u16,
}

/// What the keeper holds for one block.
#[derive(Debug)]
pub struct Slot {
    pub slot: u64,
    /// The server's own record, which the keeper never reads.
    pub note: Vec<u8>,
    /// The block's output log.
    pub log: OwnedFd,
    pub program: Option<Program>,
}

/// A program, running or ended.
#[derive(Debug)]
pub struct Program {
    pub run: u64,
    pub pid: u32,
    /// The master side, non-blocking. The keeper holds the slave open, so the program's end shows
    /// as [`Event::Exited`] and not as end of file; reads fail with `EIO` only while there is no keeper.
    pub pty: OwnedFd,
    pub exit: Option<Exit>,
    /// Stopped by a signal.
    pub suspended: bool,
}

/// How a program ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    /// The keeper that started it was killed, and only a parent learns the status.
    Unknown,
}

/// News from the keeper. [`Keeper::slots`] may already show the same change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Event {
    Exited {
        slot: u64,
        run: u64,
        exit: Exit,
    },
    Suspended {
        slot: u64,
        run: u64,
        suspended: bool,
    },
    /// The keeper died. Every call fails until [`Keeper::replace`].
    Lost,
}

/// Why a program did not start.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum SpawnError {
    #[error("no such program: {0}; check its name and PATH")]
    NoProgram(String),
    #[error("cannot enter the folder {0}; check that it exists and is yours to use")]
    NoCwd(String),
    #[error("cannot execute {0}; check its permissions and its #! line")]
    NotExecutable(String),
    #[error("{0}")]
    Other(String),
}
