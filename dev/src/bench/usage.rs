//! What a process has used of the processor.
#![allow(unsafe_code)]

use std::time::Duration;

use crate::procs::{field, numbered, read};

/// Processor time so far, ended threads included. `/proc` has this only in ticks of 10 ms.
pub fn cpu_time(pid: u32) -> Duration {
    let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: each call writes only through its pointer, to a live value of the right type.
    let read = unsafe {
        libc::clock_getcpuclockid(pid as i32, &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0
    };
    assert!(read, "process {pid} ended while it was being measured");
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// How often its live threads have gone to sleep, which is how often they were woken.
pub fn wake_ups(pid: u32) -> u64 {
    let threads = numbered(&format!("/proc/{pid}/task"));
    let status = threads.iter().map(|thread| read(pid, &format!("task/{thread}/status")));
    status.map(|status| field(&status, "voluntary_ctxt_switches:")).sum()
}
