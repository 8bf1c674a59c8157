//! Stays awake for a key's echo. Waking an idle processor takes longer than all the work of an echo,
//! and a client that sleeps pays for that twice.

use std::time::{Duration, Instant};

/// An echo from this machine is back by then.
const ECHO: Duration = Duration::from_micros(400);
/// A turn given away for this long means that the processors are busy. A sleeper is then run sooner.
const CROWDED: Duration = Duration::from_micros(700);
const REST: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Eager {
    until: Option<Instant>,
    crowded_at: Option<Instant>,
}

impl Eager {
    pub fn typed(&mut self) {
        let rested = self.crowded_at.is_none_or(|at| at.elapsed() > REST);
        self.until = rested.then(|| Instant::now() + ECHO);
    }

    pub fn answered(&mut self) {
        self.until = None;
    }

    /// Lets others run, if an echo is worth staying awake for. False if it is time to sleep.
    pub fn pause(&mut self) -> bool {
        let now = Instant::now();
        self.until.take_if(|until| *until < now);
        if self.until.is_some() {
            std::thread::yield_now();
            if now.elapsed() > CROWDED {
                self.crowded_at = Some(now);
            }
        }
        self.until.is_some()
    }
}
