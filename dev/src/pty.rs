//! Starting a command on a PTY of its own.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use rustix::termios::Winsize;

pub(crate) struct Pty {
    pub master: File,
    /// Held so that the settings can be read, and the last output is kept, after the command ends.
    pub slave: OwnedFd,
}

impl Pty {
    pub fn open(cols: u16, rows: u16) -> io::Result<Self> {
        let pty = rustix_openpty::openpty(None, Some(&winsize(cols, rows)))?;
        Ok(Self { master: pty.controller.into(), slave: pty.user })
    }

    /// Starts `command` as the leader of a session that this terminal controls.
    pub fn spawn(&self, mut command: Command) -> io::Result<Child> {
        let slave = || self.slave.try_clone();
        command.stdin(slave()?).stdout(slave()?).stderr(slave()?);
        // SAFETY: between fork and exec this makes three system calls, and none allocates or locks.
        unsafe {
            command.pre_exec(|| {
                // Under `nohup`, it would be inherited as ignored.
                libc::signal(libc::SIGHUP, libc::SIG_DFL);
                rustix::process::setsid()?;
                Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
            });
        }
        command.spawn()
    }
}

pub(crate) fn winsize(cols: u16, rows: u16) -> Winsize {
    Winsize { ws_col: cols, ws_row: rows, ws_xpixel: 0, ws_ypixel: 0 }
}
