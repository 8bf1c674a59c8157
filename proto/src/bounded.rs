//! Reads text from a source that may be huge or endless.

use std::io::{self, Read};

/// For standard input, and a file that a command is given.
pub const INPUT_MB: u64 = 64;

/// Fails, naming the limit, as soon as there is more than `megabytes`.
pub fn read_at_most(source: impl Read, megabytes: u64) -> io::Result<String> {
    let mut limited = source.take((megabytes << 20) + 1);
    let text = io::read_to_string(&mut limited);
    match limited.limit() {
        0 => Err(io::Error::other(format!("it is over the limit of {megabytes} MB"))),
        _ => text,
    }
}
