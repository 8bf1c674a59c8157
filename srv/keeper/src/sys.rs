//! What differs between Linux and macOS, and the calls that need `unsafe`.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use rustix::fs::Mode;
use rustix::net::RecvFlags;
use rustix::process::{Pid, Resource, Rlimit, getrlimit, setrlimit, umask};

use crate::protocol::Inherited;

pub use platform::*;

pub fn null() -> io::Result<File> {
    File::options().read(true).write(true).open("/dev/null")
}

/// Lets go of the pipe on which the starting client waits for an error.
pub fn close_stderr() -> io::Result<()> {
    Ok(rustix::stdio::dup2_stderr(null()?)?)
}

pub fn pid(raw: u32) -> io::Result<Pid> {
    i32::try_from(raw)
        .ok()
        .and_then(Pid::from_raw)
        .ok_or_else(|| io::ErrorKind::InvalidInput.into())
}

/// Drops the descriptors, ignored signals and signal mask of whatever started the keeper, which
/// every program would otherwise inherit. Must run before anything is opened.
pub fn disinherit() {
    let open: Vec<RawFd> = std::fs::read_dir("/dev/fd")
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .collect();
    // SAFETY: descriptors without close-on-exec came from our parent, so no Rust value owns them.
    // The process has one thread, and the signal set is initialised before it is used.
    unsafe {
        for fd in open.into_iter().filter(|&fd| fd > 2 && libc::fcntl(fd, libc::F_GETFD) == 0) {
            libc::close(fd);
        }
        // `Command` restores SIGPIPE in children; the keeper itself needs it ignored.
        for signal in (1..=64).filter(|&signal| signal != libc::SIGPIPE) {
            libc::signal(signal, libc::SIG_DFL);
        }
        let mut none = std::mem::zeroed();
        libc::sigemptyset(&mut none);
        libc::sigprocmask(libc::SIG_SETMASK, &none, std::ptr::null_mut());
    }
}

/// Raises the soft limit on open files as far as it goes, and returns what programs are to have.
pub fn raise_fd_limit() -> Inherited {
    let old = getrlimit(Resource::Nofile);
    let wanted = old.maximum.map_or(MAX_FD_LIMIT, |hard| hard.min(MAX_FD_LIMIT));
    if old.current.is_some_and(|soft| soft < wanted) {
        // With the old limit fewer blocks fit, and the spawn that does not fit says so.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..old });
    }
    let mask = umask(Mode::empty());
    umask(mask);
    Inherited { fd_limit: old.current, umask: mask.bits() as _ }
}

/// Makes the child lead a new session whose terminal is its standard input.
pub fn lead_session(command: &mut Command, inherited: Inherited) {
    let limit = Rlimit { current: inherited.fd_limit, ..getrlimit(Resource::Nofile) };
    // SAFETY: the closure makes only async-signal-safe system calls, and descriptor 0 is open.
    unsafe {
        command.pre_exec(move || {
            rustix::process::setsid()?;
            rustix::process::ioctl_tiocsctty(BorrowedFd::borrow_raw(0))?;
            umask(Mode::from_raw_mode(inherited.umask as _));
            Ok(setrlimit(Resource::Nofile, limit)?)
        });
    }
}

pub fn duplicate_master(master: &dyn portable_pty::MasterPty) -> io::Result<OwnedFd> {
    let raw = master.as_raw_fd().ok_or(io::ErrorKind::Unsupported)?;
    // SAFETY: `master` owns the descriptor and outlives the borrow.
    unsafe { BorrowedFd::borrow_raw(raw) }.try_clone_to_owned()
}

#[cfg(target_os = "linux")]
mod platform {
    use std::os::fd::AsRawFd;

    use super::*;

    pub const RECEIVE_FLAGS: RecvFlags = RecvFlags::CMSG_CLOEXEC;
    pub const MAX_FD_LIMIT: u64 = 1 << 20;

    pub fn received(_: &OwnedFd) {}

    /// A descriptor that becomes readable when a process that is not our child ends.
    pub fn watch(pid: Pid) -> io::Result<OwnedFd> {
        Ok(rustix::process::pidfd_open(pid, rustix::process::PidfdFlags::empty())?)
    }

    /// The running binary, even if it has been replaced on disk.
    pub fn own_binary() -> io::Result<PathBuf> {
        Ok("/proc/self/exe".into())
    }

    /// A path that executes an open binary.
    pub fn path_through(file: &File) -> Option<PathBuf> {
        Some(format!("/proc/self/fd/{}", file.as_raw_fd()).into())
    }

    /// A binary executed through `/proc` is named after the last part of that path.
    pub fn restore_process_name() {
        let _ = std::fs::write("/proc/self/comm", "troupe");
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use std::os::fd::{AsRawFd, FromRawFd};

    use super::*;

    pub const RECEIVE_FLAGS: RecvFlags = RecvFlags::empty();
    /// `OPEN_MAX`, above which `setrlimit` fails.
    pub const MAX_FD_LIMIT: u64 = 10240;

    pub fn received(fd: &OwnedFd) {
        let _ = rustix::io::fcntl_setfd(fd, rustix::io::FdFlags::CLOEXEC);
    }

    /// A descriptor that becomes readable when a process that is not our child ends.
    pub fn watch(pid: Pid) -> io::Result<OwnedFd> {
        let change = libc::kevent {
            ident: pid.as_raw_pid() as usize,
            filter: libc::EVFILT_PROC,
            flags: libc::EV_ADD,
            fflags: libc::NOTE_EXIT,
            data: 0,
            udata: std::ptr::null_mut(),
        };
        // SAFETY: the new queue is owned by nothing else, and `change` outlives the call.
        unsafe {
            let queue = match libc::kqueue() {
                -1 => return Err(io::Error::last_os_error()),
                raw => OwnedFd::from_raw_fd(raw),
            };
            match libc::kevent(
                queue.as_raw_fd(),
                &change,
                1,
                std::ptr::null_mut(),
                0,
                std::ptr::null(),
            ) {
                -1 => Err(io::Error::last_os_error()),
                _ => Ok(queue),
            }
        }
    }

    pub fn own_binary() -> io::Result<PathBuf> {
        std::env::current_exe()
    }

    /// macOS executes only by name, so a binary that was replaced on disk is gone.
    pub fn path_through(_: &File) -> Option<PathBuf> {
        None
    }

    pub fn restore_process_name() {}
}
