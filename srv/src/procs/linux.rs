//! Processes on Linux, through `/proc` and pidfds.
#![allow(unsafe_code)]

use std::fs::{self, File};
use std::io::Read;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use rustix::process::{Pid, PidfdFlags, Signal};

use super::Process;

/// `None` if there is no such process, or it is a zombie.
pub fn process(pid: u32) -> Option<Process> {
    let mut buffer = [0; 1024];
    let len = File::open(format!("/proc/{pid}/stat")).ok()?.read(&mut buffer).ok()?;
    let stat = String::from_utf8_lossy(&buffer[..len]);
    // The name may itself hold spaces and brackets.
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    let fields: Vec<&str> = rest.split(' ').take(20).collect();
    let [state, parent, group, session, .., threads, _, started] =
        <[&str; 20]>::try_from(fields).ok()?;
    // A process whose first thread has ended shows as a zombie while its other threads run.
    if state == "X" || state == "Z" && threads == "1" {
        return None;
    }
    Some(Process {
        pid,
        parent: parent.parse().ok()?,
        group: group.parse().ok()?,
        session: session.parse().ok()?,
        started: started.parse().ok()?,
        name: name.into(),
    })
}

/// Whether its first thread has work in hand, and so is not waiting for any.
pub fn is_busy(pid: u32) -> bool {
    let stat = fs::read(format!("/proc/{pid}/stat")).unwrap_or_default();
    let stat = String::from_utf8_lossy_owned(stat);
    stat.rsplit_once(") ").is_some_and(|(_, state)| state.starts_with(['R', 'D']))
}

pub fn cwd(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/cwd")).ok()
}

pub fn umask(pid: u32) -> Option<u16> {
    // The first line is its name, which need not be UTF-8.
    let status = fs::read(format!("/proc/{pid}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    u16::from_str_radix(status.lines().find_map(|line| line.strip_prefix("Umask:\t"))?, 8).ok()
}

/// Those that its first thread started.
pub fn children(pid: u32) -> Vec<u32> {
    let list = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap_or_default();
    list.split_whitespace().filter_map(|child| child.parse().ok()).collect()
}

pub fn open_files(pid: u32) -> Vec<PathBuf> {
    let links = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    links.filter_map(|link| fs::read_link(link.path()).ok()).collect()
}

/// Has every thread use one heap. glibc would give each its own, whose free end `trim_memory` cannot
/// reach. To be called before any thread is started.
pub fn share_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: no other thread is allocating yet.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

/// Hands back freed heap, which glibc otherwise keeps, and unmaps the code that seldom runs. The kernel
/// maps up to a megabyte around each instruction ever run; what is needed again comes from the page cache.
pub fn trim_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: `malloc_trim` has no preconditions and takes the allocator's own locks.
    unsafe {
        libc::malloc_trim(0);
    }
    unsafe extern "C" {
        /// `cli/build.rs` puts the code that usually runs before this.
        static _start: u8;
        static etext: u8;
    }
    const LARGEST_PAGE: usize = 64 << 10;
    let start = (&raw const _start).map_addr(|at| at.next_multiple_of(LARGEST_PAGE));
    let len = (&raw const etext).addr().saturating_sub(start.addr());
    // SAFETY: there is only code between these, so each page is the same when it is faulted in again.
    unsafe { libc::madvise(start.cast_mut().cast(), len, libc::MADV_DONTNEED) };
}

pub(super) fn argv(pid: u32) -> Option<Vec<u8>> {
    fs::read(format!("/proc/{pid}/cmdline")).ok()
}

pub(super) fn environ(pid: u32) -> Option<Vec<u8>> {
    fs::read(format!("/proc/{pid}/environ")).ok()
}

pub(super) fn pids() -> Vec<u32> {
    fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .collect()
}

/// A descriptor that names one process for good, and becomes readable when it ends.
pub(super) fn pin(pid: Pid) -> Option<OwnedFd> {
    rustix::process::pidfd_open(pid, PidfdFlags::empty()).ok()
}

pub(super) fn signal(pid: Pid, pinned: Option<&OwnedFd>, signal: Signal) -> rustix::io::Result<()> {
    match pinned {
        Some(pidfd) => rustix::process::pidfd_send_signal(pidfd, signal),
        None => rustix::process::kill_process(pid, signal),
    }
}
