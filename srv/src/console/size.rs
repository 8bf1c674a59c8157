//! Resizing the terminal, and telling its program.

use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use rustix::process::{Signal, kill_process_group};
use rustix::termios::{Winsize, tcgetpgrp, tcgetwinsize, tcsetwinsize};
use troupe_proto::vt::Size;

use super::{Console, Inner, Link};
use crate::journal::Mark;

/// A prompt that is drawn for one width and arrives at another leaves a copy behind. So while a
/// window is dragged, a waiting shell is told only once the size has held for this long.
const SETTLE: Duration = Duration::from_millis(60);

impl Console {
    pub(crate) fn resize(&self, size: Size) {
        if self.with(|term| term.size()) == size {
            return;
        }
        self.mark(Mark::Resize { cols: size.cols, rows: size.rows });
        let mut inner = self.inner.lock();
        if inner.screen.term.redraws_prompt() {
            inner.tell_size_at = Some(Instant::now() + SETTLE);
            self.wake_pump.notify_one();
        } else {
            inner.tell_size();
        }
    }
}

impl Inner {
    pub(super) fn tell_size(&mut self) {
        let was_held = self.tell_size_at.take().is_some();
        let Size { cols, rows } = self.screen.term.size();
        let Link::Pty(pty) = &self.link else { return };
        let size = Winsize { ws_row: rows, ws_col: cols, ws_xpixel: 0, ws_ypixel: 0 };
        if was_held && tcgetwinsize(pty.as_fd()) == Ok(size) {
            // The kernel signals only a change, but the prompt was cut on the way there and back.
            let _ =
                tcgetpgrp(pty.as_fd()).and_then(|group| kill_process_group(group, Signal::WINCH));
        } else {
            let _ = tcsetwinsize(pty.as_fd(), size);
        }
    }
}
