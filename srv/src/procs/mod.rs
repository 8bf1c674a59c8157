//! Other processes: what they are, and ending a whole tree of them. The server's platform module.

mod group;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "macos.rs")]
mod platform;
mod stop;

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

pub use group::ProcessGroup;
pub use platform::{children, cwd, is_busy, open_files, process, share_heap, trim_memory, umask};
pub use stop::stop_tree;

/// A live process. `pid` and `started` together name it even after the pid is reused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Process {
    pub pid: u32,
    pub parent: u32,
    pub group: u32,
    pub session: u32,
    /// In a unit of the platform's own: good only for comparing.
    pub started: u64,
    pub name: String,
}

pub fn argv(pid: u32) -> Option<Vec<String>> {
    platform::argv(pid).map(|bytes| strings(&bytes)).filter(|argv| !argv.is_empty())
}

/// The environment that the process was started with.
pub fn environ(pid: u32) -> Option<Vec<(String, String)>> {
    let entries = strings(&platform::environ(pid)?);
    Some(
        entries
            .iter()
            .filter_map(|entry| entry.split_once('='))
            .map(|(k, v)| (k.into(), v.into()))
            .collect(),
    )
}

/// The process itself, then its parent, and so on.
pub fn ancestors(pid: u32) -> impl Iterator<Item = Process> {
    // A parent younger than its child is a stranger that got the pid.
    std::iter::successors(process(pid), |child| {
        process(child.parent)
            .filter(|parent| parent.pid != child.pid && parent.started <= child.started)
    })
}

/// The processes that have a child. It reads every process, so it is not for the runtime's thread.
pub fn parents() -> std::collections::HashSet<u32> {
    platform::pids().into_iter().filter_map(process).map(|child| child.parent).collect()
}

/// The process group in the foreground of a PTY, which is the pid of its leader.
pub fn foreground(pty: BorrowedFd) -> Option<u32> {
    rustix::termios::tcgetpgrp(pty).ok().map(|group| group.as_raw_pid().unsigned_abs())
}

/// Hands a descriptor to the runtime, to be woken when it is ready.
#[allow(unsafe_code)]
pub fn register(fd: OwnedFd, interest: Interest) -> io::Result<AsyncFd<OwnedFd>> {
    // SAFETY: an `OwnedFd` stays open and keeps its number for as long as the `AsyncFd` owns it.
    Ok(unsafe { AsyncFd::register_with_interest(fd, interest) }?)
}

/// Waits for room to write. A descriptor that is always registered for this wakes the server each time
/// that its peer reads, which is twice for every key typed.
pub async fn writable(fd: BorrowedFd<'_>) -> io::Result<()> {
    register(fd.try_clone_to_owned()?, Interest::WRITABLE)?.writable().await.map(drop)
}

fn strings(nul_terminated: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(nul_terminated).split_terminator('\0').map(String::from).collect()
}

#[cfg(test)]
mod tests;
