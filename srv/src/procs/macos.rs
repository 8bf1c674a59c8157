//! Processes on macOS, through libproc and sysctl.
#![allow(unsafe_code)]

use std::ffi::{OsString, c_char, c_int};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use rustix::process::{Pid, Signal};

use super::Process;

/// `None` if there is no such process, or it is a zombie.
pub fn process(pid: u32) -> Option<Process> {
    // SAFETY: this flavour fills a `proc_bsdinfo`, which is plain data.
    let info: libc::proc_bsdinfo = unsafe { pid_info(pid, libc::PROC_PIDTBSDINFO) }?;
    let session = rustix::process::getsid(Some(Pid::from_raw(pid.try_into().ok()?)?)).ok()?;
    (info.pbi_status != libc::SZOMB).then(|| Process {
        pid,
        parent: info.pbi_ppid,
        group: info.pbi_pgid,
        session: session.as_raw_pid().unsigned_abs(),
        started: info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec,
        name: until_nul(&info.pbi_comm).to_string_lossy().into_owned(),
    })
}

/// Only threads have that state here.
pub fn is_busy(_: u32) -> bool {
    false
}

pub fn cwd(pid: u32) -> Option<PathBuf> {
    // SAFETY: this flavour fills a `proc_vnodepathinfo`, which is plain data.
    let info: libc::proc_vnodepathinfo = unsafe { pid_info(pid, libc::PROC_PIDVNODEPATHINFO) }?;
    Some(until_nul(info.pvi_cdir.vip_path.as_flattened()).into())
}

/// The system does not tell another process's.
pub fn umask(_: u32) -> Option<u16> {
    None
}

pub fn children(pid: u32) -> Vec<u32> {
    let mut pids = vec![0u32; 64];
    // SAFETY: the buffer is as long as the call is told.
    let count = unsafe {
        libc::proc_listchildpids(
            pid as c_int,
            pids.as_mut_ptr().cast(),
            size_of_val(&*pids) as c_int,
        )
    };
    pids.truncate(count.try_into().unwrap_or(0));
    pids
}

/// Not known here, so a Codex without hooks has no transcript.
pub fn open_files(_: u32) -> Vec<PathBuf> {
    Vec::new()
}

/// The system's allocator needs no tuning.
pub fn share_heap() {}

/// The system's allocator returns freed memory by itself.
pub fn trim_memory() {}

pub(super) fn argv(pid: u32) -> Option<Vec<u8>> {
    argv_and_environ(pid).map(|(argv, _)| argv)
}

pub(super) fn environ(pid: u32) -> Option<Vec<u8>> {
    argv_and_environ(pid).map(|(_, environ)| environ)
}

pub(super) fn pids() -> Vec<u32> {
    // No pid exceeds 99,999.
    let mut pids = vec![0u32; 100_000];
    // SAFETY: the buffer is as long as the call is told.
    let count =
        unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), size_of_val(&*pids) as c_int) };
    pids.truncate(count.try_into().unwrap_or(0));
    pids
}

/// There are no pidfds.
pub(super) fn pin(_: Pid) -> Option<OwnedFd> {
    None
}

pub(super) fn signal(pid: Pid, _: Option<&OwnedFd>, signal: Signal) -> rustix::io::Result<()> {
    rustix::process::kill_process(pid, signal)
}

/// The kernel gives argc, the binary's path, padding, the arguments and then the environment.
fn argv_and_environ(pid: u32) -> Option<(Vec<u8>, Vec<u8>)> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid.try_into().ok()?];
    let mut bytes = vec![0u8; 1 << 20];
    let mut len = bytes.len();
    // SAFETY: the name has three parts, and the buffer is as long as the call is told.
    if unsafe {
        libc::sysctl(
            name.as_mut_ptr(),
            3,
            bytes.as_mut_ptr().cast(),
            &mut len,
            std::ptr::null_mut(),
            0,
        )
    } != 0
    {
        return None;
    }
    let (argc, rest) = bytes[..len].split_first_chunk()?;
    let mut strings =
        rest.split_inclusive(|&byte| byte == 0).skip(1).skip_while(|string| *string == [0]);
    let argv =
        strings.by_ref().take(u32::from_ne_bytes(*argc) as usize).flatten().copied().collect();
    Some((argv, strings.take_while(|string| *string != [0]).flatten().copied().collect()))
}

/// # Safety
/// `T` must be the plain struct that `flavour` fills.
unsafe fn pid_info<T>(pid: u32, flavour: c_int) -> Option<T> {
    let mut info = std::mem::MaybeUninit::<T>::zeroed();
    let size = size_of::<T>() as c_int;
    // SAFETY: the buffer is as long as the call is told, and any bits are a valid `T`.
    unsafe {
        (libc::proc_pidinfo(pid.try_into().ok()?, flavour, 0, info.as_mut_ptr().cast(), size)
            == size)
            .then(|| info.assume_init())
    }
}

fn until_nul(chars: &[c_char]) -> OsString {
    OsString::from_vec(chars.iter().take_while(|&&c| c != 0).map(|&c| c as u8).collect())
}
