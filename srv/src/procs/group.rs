//! A helper program of the server's own, with all that it starts.

use rustix::process::{Pid, Signal, kill_process_group, setpriority_pgrp};

/// Killed when this is dropped.
pub struct ProcessGroup(Option<Pid>);

impl ProcessGroup {
    pub fn led_by(leader: Option<u32>) -> ProcessGroup {
        ProcessGroup(leader.and_then(|pid| Pid::from_raw(pid.cast_signed())))
    }

    /// Puts it behind the user's own work.
    pub fn make_nice(&self) {
        if self.0.is_some() {
            let _ = setpriority_pgrp(self.0, 10);
        }
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}
