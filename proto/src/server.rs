//! The `server.*` methods. They work across protocol versions, since they are the remedy for a
//! mismatch: add members, and change none.

use std::path::PathBuf;

use crate::{BlockId, params, replies};

params! {
    #[schemars(rename = "ServerStatus")]
    pub struct Status {}

    pub struct Tree {}

    /// A fault drill: makes one actor panic.
    pub struct Crash {
        /// As `server.tree` names it.
        pub actor: String,
    }

    /// Replaces the server. Every program keeps running.
    #[schemars(rename = "RestartServer")]
    pub struct Restart {
        /// The binary to run. By default, the one at the present server's path.
        pub exe: Option<PathBuf>,
    }

    /// Ends every program, and then the server. The blocks stay.
    #[schemars(rename = "StopServer")]
    pub struct Stop {
        /// Needed from inside a block.
        #[serde(default)]
        pub force: bool,
    }
}

replies! {
    /// What the server found when it started.
    pub enum Recovered {
        /// The keeper outlived the last server and held these blocks.
        Adopted(Vec<BlockId>),
        /// Nothing outlived the last server.
        Ephemeral,
    }

    pub struct ServerInfo {
        pub pid: u32,
        pub keeper_pid: u32,
        pub socket: PathBuf,
        pub version: String,
        pub protocol: u32,
        pub recovered: Recovered,
        /// Why the binary given to the last `server.restart` is not the one running.
        #[serde(default)]
        pub fell_back: Option<String>,
        /// What is wrong now: a full disk, a file set aside, a mistake in the settings.
        #[serde(default)]
        pub problems: Vec<String>,
    }

    pub struct ActorNode {
        pub name: String,
        pub restarts: u32,
        /// False between a crash and the restart.
        pub alive: bool,
        pub children: Vec<ActorNode>,
    }
}
