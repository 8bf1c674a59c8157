//! What a process has used of the processor.
#![allow(unsafe_code)]

use std::time::Duration;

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

/// The same for its first thread alone.
pub fn main_thread_time(pid: u32) -> Duration {
    let figures = std::fs::read_to_string(format!("/proc/{pid}/schedstat")).unwrap_or_default();
    let nanos = figures.split(' ').next().and_then(|nanos| nanos.parse().ok());
    Duration::from_nanos(nanos.expect("the scheduler's figures for a live process"))
}
