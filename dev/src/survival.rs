//! The mishaps that a sandbox's server is meant to survive.

use std::path::PathBuf;

use serde_json::Value;

use crate::{Sandbox, Signal, procs, wait_until};

impl Sandbox {
    #[track_caller]
    pub fn keeper_pid(&self) -> u32 {
        self.json(&["server", "status"])["keeper_pid"].as_u64().expect("the keeper's pid") as u32
    }

    /// The pid of a block's program, which must be running.
    #[track_caller]
    pub fn pid_of(&self, block: &str) -> u32 {
        self.json(&["show", block])["pid"].as_u64().expect("a running program") as u32
    }

    /// Each block's id, status and pid.
    #[track_caller]
    pub fn pids(&self) -> Vec<[Value; 3]> {
        let blocks = self.json(&["ls"]);
        let blocks = blocks.as_array().expect("a list of blocks").iter();
        blocks.map(|block| ["id", "status", "pid"].map(|field| block[field].clone())).collect()
    }

    /// The server's own files.
    pub fn state(&self) -> PathBuf {
        self.troupe_home().join("state")
    }

    /// Waits for the first checkpoint of the block with this id, and returns its file.
    #[track_caller]
    pub fn wait_checkpoint(&self, id: &str) -> PathBuf {
        let file = self.state().join("blocks").join(id).join("screen/checkpoint");
        wait_until("the block has a checkpoint", || file.exists());
        file
    }

    /// Returns once all that the server has put in its database so far would outlive it.
    #[track_caller]
    pub fn wait_stored(&self) {
        // Writes are in order, and this one is answered when it is done.
        self.ok(&["fact", "share", "stored=yes"]);
    }

    /// `kill -9` of the server. Returns once the next one answers.
    #[track_caller]
    pub fn kill_server(&self) {
        kill(self.server_pid());
        self.server_pid();
    }

    /// `kill -9` of the keeper. Returns once there is another.
    #[track_caller]
    pub fn kill_keeper(&self) {
        let old = self.keeper_pid();
        kill(old);
        wait_until("the keeper is replaced", || self.keeper_pid() != old);
    }

    /// Crashes each actor in turn, and sees that it alone restarts.
    #[track_caller]
    pub fn crash_every_actor(&self) {
        let actors = || {
            let mut counts = Vec::new();
            restart_counts(&self.json(&["server", "tree"]), &mut counts);
            counts
        };
        let (server, mut expected) = (self.server_pid(), actors());
        assert!(expected.len() > 3, "{expected:?}");
        for index in 0..expected.len() {
            self.ok(&["server", "crash", &expected[index].0]);
            expected[index].1 += 1;
            wait_until("the actor is back", || actors()[index] == expected[index]);
            assert_eq!(actors(), expected);
        }
        assert_eq!(self.server_pid(), server);
    }

    /// Ends every process with no warning, as a power cut does.
    #[track_caller]
    pub fn cut_power(&self) {
        // Frozen first, or each would answer the other's death.
        for pid in [self.keeper_pid(), self.server_pid()] {
            procs::signal(pid, Signal::STOP);
        }
        wait_until("every process is gone", || {
            let left = self.processes();
            left.iter().copied().for_each(kill);
            left.is_empty()
        });
    }

    /// The server, even one that does not answer yet.
    pub(crate) fn server_process(&self) -> Option<u32> {
        self.processes().into_iter().find(|&pid| procs::has_argument(pid, "__server"))
    }
}

/// `kill -9`, and the wait for it to take effect.
#[track_caller]
pub(crate) fn kill(pid: u32) {
    procs::signal(pid, Signal::KILL);
    wait_until("the process is dead", || !procs::is_alive(pid));
}

fn restart_counts(node: &Value, counts: &mut Vec<(String, u64)>) {
    counts.push((
        node["name"].as_str().expect("a name").into(),
        node["restarts"].as_u64().expect("a count"),
    ));
    node["children"]
        .as_array()
        .expect("a list")
        .iter()
        .for_each(|child| restart_counts(child, counts));
}
