//! How long the commands that hold up an agent or a shell wait for an answer.

use std::time::Duration;

use troupe_proto::units::Seconds;

/// The `usual` time, unless `TROUPE_PATIENCE` gives another. It is no setting, because these
/// commands must be quick and silent even when the settings cannot be read.
pub fn patience(usual: Duration) -> Duration {
    let given = std::env::var("TROUPE_PATIENCE").ok().and_then(|text| text.parse().ok());
    given.map_or(usual, |Seconds(given)| given)
}
