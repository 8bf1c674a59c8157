//! Times as they appear in requests, records and settings.

use std::str::FromStr;
use std::time::{Duration, SystemTime};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A length of time, written as a number of seconds.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "f64", into = "f64")]
pub struct Seconds(pub Duration);

#[derive(Debug, thiserror::Error)]
#[error("expected a number of seconds from 0 to {}", Seconds::MAX)]
pub struct BadSeconds;

impl Seconds {
    /// About thirty years, so that adding one to a clock never overflows.
    const MAX: f64 = 1e9;

    pub const fn new(seconds: u64) -> Seconds {
        Seconds(Duration::from_secs(seconds))
    }
}

impl TryFrom<f64> for Seconds {
    type Error = BadSeconds;

    fn try_from(seconds: f64) -> Result<Seconds, BadSeconds> {
        let usable = (0.0..=Seconds::MAX).contains(&seconds);
        usable.then(|| Seconds(Duration::from_secs_f64(seconds))).ok_or(BadSeconds)
    }
}

impl From<Seconds> for f64 {
    fn from(seconds: Seconds) -> f64 {
        seconds.0.as_secs_f64()
    }
}

impl FromStr for Seconds {
    type Err = BadSeconds;

    fn from_str(text: &str) -> Result<Seconds, BadSeconds> {
        text.parse::<f64>().map_err(|_| BadSeconds)?.try_into()
    }
}

/// Milliseconds since the Unix epoch.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
pub struct Timestamp(pub u64);

impl Timestamp {
    pub fn now() -> Timestamp {
        Timestamp(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64)
    }

    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Timestamp) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }
}

impl std::ops::Add<Duration> for Timestamp {
    type Output = Timestamp;

    fn add(self, span: Duration) -> Timestamp {
        Timestamp(self.0.saturating_add(span.as_millis().try_into().unwrap_or(u64::MAX)))
    }
}
