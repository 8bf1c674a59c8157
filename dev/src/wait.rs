//! Waiting for a condition, with a deadline.

use std::thread;
use std::time::{Duration, Instant};

/// How long anything may take before a test fails. Generous, because only a failure waits it out.
pub const DEADLINE: Duration = Duration::from_secs(120);

/// Returns the first `Ok` from `probe`. Past the deadline it panics with the last `Err`, which
/// should say what was awaited and what was seen.
#[track_caller]
pub fn eventually<T>(mut probe: impl FnMut() -> Result<T, String>) -> T {
    let start = Instant::now();
    loop {
        let late = start.elapsed() > DEADLINE;
        match probe() {
            Ok(value) => return value,
            Err(seen) if late => panic!("gave up after {DEADLINE:?}: {seen}"),
            Err(_) => {}
        }
        let pause = start.elapsed() / 8;
        thread::sleep(pause.clamp(Duration::from_millis(1), Duration::from_millis(200)));
    }
}

/// Waits until `holds` is true.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(|| holds().ok_or_else(|| format!("waiting until {what}")));
}

/// The end of `bytes`, escaped, for a failure message.
pub(crate) fn tail(bytes: &[u8]) -> String {
    let skipped = bytes.len().saturating_sub(2000);
    format!("{} bytes, ending \"{}\"", bytes.len(), bytes[skipped..].escape_ascii())
}
