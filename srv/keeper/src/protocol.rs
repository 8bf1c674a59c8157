//! The messages between keeper and server.
//!
//! A keeper outlives upgrades, so it serves servers newer than itself. Variants may be appended
//! (an older keeper answers [`Reply::Failed`]); any other change needs a new [`VERSION`], and a
//! server of that version then cannot start under a running keeper.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};

use crate::{Exit, Spawn, SpawnError};

pub const VERSION: u32 = 1;

/// Each request gets one reply, and the next is sent only after it.
#[derive(Serialize, Deserialize)]
pub enum Request {
    Hello,
    /// The first request to a replacement keeper, with the lock and the server's binary.
    Adopt {
        server: u32,
        exe: OsString,
        inherited: Inherited,
    },
    /// Comes with the server's binary.
    Ready,
    /// Comes with the log, and with the PTY if a replacement keeper is to take over a program.
    Hold(SlotRecord),
    Spawn {
        slot: u64,
        spawn: Spawn,
    },
    /// Asks for the first slot numbered `from` or higher.
    Slot {
        from: u64,
    },
    Release {
        slot: u64,
    },
    Remove {
        slot: u64,
    },
    RestartAs {
        exe: OsString,
    },
    Shutdown,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    /// Comes with the lock.
    Hello(Hello),
    Done,
    Failed(String),
    /// Comes with the PTY.
    Spawned(Result<ProgramRecord, SpawnError>),
    /// Comes with the log, then the PTY if there is a program.
    Slot(Option<SlotRecord>),
}

#[derive(Serialize, Deserialize)]
pub struct Hello {
    pub version: u32,
    pub keeper: u32,
    pub exe: OsString,
    pub fell_back: Option<String>,
    pub inherited: Inherited,
}

/// What programs get from the client that started the first keeper, though keeper and server
/// change it for themselves.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Inherited {
    /// The soft limit on open files. `None` is unlimited.
    pub fd_limit: Option<u64>,
    pub umask: u16,
}

#[derive(Serialize, Deserialize)]
pub struct SlotRecord {
    pub slot: u64,
    pub note: Vec<u8>,
    pub program: Option<ProgramRecord>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ProgramRecord {
    pub run: u64,
    pub pid: u32,
    pub exit: Option<Exit>,
    pub suspended: bool,
}
