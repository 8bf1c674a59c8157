//! Gives one writer the keyboard for a moment, so that nothing lands inside its paste.

use std::os::fd::OwnedFd;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::termios::{QueueSelector, SpecialCodeIndex, tcflush, tcgetattr};
use tokio::sync::oneshot;
use troupe_proto::error::Doing;
use troupe_proto::{ErrorKind, Result};

use super::Console;

/// Other input waits until this is dropped. Answers to the program's queries do not.
pub struct Reserved<'a> {
    console: &'a Console,
    /// The program's end of the PTY, where unread input can be seen.
    slave: OwnedFd,
}

impl Console {
    pub fn reserve(&self) -> Result<Reserved<'_>> {
        let pty = self
            .pty()
            .ok_or_else(|| ErrorKind::NotRunning.with("the block has no running program"))?;
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let slave = rustix::pty::ptsname(pty.get_ref(), Vec::new())
            .and_then(|name| rustix::fs::open(name, flags, Mode::empty()));
        let slave = slave.doing("open the block's terminal")?;
        self.inner.lock().input.hold();
        Ok(Reserved { console: self, slave })
    }
}

impl Reserved<'_> {
    /// Returns once the PTY has taken all of `bytes`.
    pub async fn write(&self, bytes: &[u8]) -> Result<()> {
        let (done, taken) = oneshot::channel();
        self.console.inner.lock().jump_hold(bytes.to_vec(), done);
        self.console.wake_pump.notify_one();
        taken.await.map_err(|_| ErrorKind::NotRunning.with("the program ended"))
    }

    /// In line mode, hands the program what was written of a line, without ending the line.
    pub async fn hand_over(&self) -> Result<()> {
        let modes = tcgetattr(&self.slave).doing("read the terminal's modes")?;
        self.write(&[modes.special_codes[SpecialCodeIndex::VEOF]]).await
    }

    pub fn is_all_read(&self) -> bool {
        poll(&mut [PollFd::new(&self.slave, PollFlags::IN)], Some(&Timespec::default())) == Ok(0)
    }

    pub fn discard_unread(&self) {
        let _ = tcflush(&self.slave, QueueSelector::IFlush);
    }
}

impl Drop for Reserved<'_> {
    fn drop(&mut self) {
        self.console.inner.lock().release_hold();
        self.console.wake_pump.notify_one();
    }
}
