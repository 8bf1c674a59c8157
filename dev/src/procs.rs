//! Other processes, as seen in Linux's `/proc`. Elsewhere none is found.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};

use crate::wait_until;

/// Sends a signal to a process that the test started. One that is already gone is left so.
/// After `STOP` it waits for every thread to stop, which takes until one of them has had a turn.
pub fn signal(pid: u32, signal: Signal) {
    let _ = kill_process(Pid::from_raw(pid as i32).expect("a process id"), signal);
    if signal == Signal::STOP {
        wait_until("the process has stopped", || {
            thread_states(pid).all(|state| "TZX".contains(state))
        });
    }
}

/// Whether any thread of the process is left that is not a zombie. Its files stay open until then.
pub fn is_alive(pid: u32) -> bool {
    thread_states(pid).any(|state| !"ZX".contains(state))
}

/// The process's memory, with shared pages divided among their users.
pub fn pss_kb(pid: u32) -> u64 {
    field(&read(pid, "smaps_rollup"), "Pss:")
}

/// The process's heap and stacks. Unlike [`pss_kb`], it does not change as other processes of the
/// same binary come and go.
pub fn private_kb(pid: u32) -> u64 {
    field(&read(pid, "smaps_rollup"), "Anonymous:")
}

/// How often its live threads have gone to sleep, which is how often they were woken.
pub fn wake_ups(pid: u32) -> u64 {
    thread_statuses(pid).map(|status| field(&status, "voluntary_ctxt_switches:")).sum()
}

/// The memory that the process has filled itself: heap, stacks and shared logs.
pub(crate) fn data_kb(pid: u32) -> u64 {
    let status = read(pid, "status");
    field(&status, "RssAnon:") + field(&status, "RssShmem:")
}

pub(crate) fn open_fds(pid: u32) -> usize {
    numbered(&format!("/proc/{pid}/fd")).len()
}

pub(crate) fn has_argument(pid: u32, argument: &str) -> bool {
    read(pid, "cmdline").split('\0').any(|word| word == argument)
}

/// The live processes whose environment names `root`, or whose working folder is under it.
pub(crate) fn belonging_to(root: &Path) -> Vec<u32> {
    let belongs = |pid: &u32| {
        let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        memchr::memmem::find(&environment, root.as_os_str().as_bytes()).is_some()
            || fs::read_link(format!("/proc/{pid}/cwd")).is_ok_and(|cwd| cwd.starts_with(root))
    };
    numbered("/proc").into_iter().filter(belongs).collect()
}

fn thread_states(pid: u32) -> impl Iterator<Item = char> {
    thread_statuses(pid).filter_map(|status| {
        status.lines().find_map(|line| line.strip_prefix("State:"))?.trim_start().chars().next()
    })
}

fn thread_statuses(pid: u32) -> impl Iterator<Item = String> {
    let threads = numbered(&format!("/proc/{pid}/task"));
    threads.into_iter().map(move |thread| read(pid, &format!("task/{thread}/status")))
}

fn numbered(dir: &str) -> Vec<u32> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

fn read(pid: u32, file: &str) -> String {
    fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default()
}

fn field(text: &str, name: &str) -> u64 {
    let value = text.lines().find_map(|line| line.strip_prefix(name));
    value.and_then(|value| value.split_whitespace().next()?.parse().ok()).unwrap_or(0)
}
