//! The messages between a test and its puppet. Both ends are always of the same build.

use std::io::{self, Read, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Each is answered with [`Report::Done`]. A message's payload travels beside it, unencoded.
#[derive(Serialize, Deserialize)]
pub enum Order {
    Write { times: usize },
    SetReading(bool),
    SetEcho(bool),
    Look,
    Exit(i32),
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    /// The payload was read from the terminal.
    Input,
    Done(Status),
}

#[derive(Serialize, Deserialize)]
pub struct Status {
    pub cols: u16,
    pub rows: u16,
    pub resizes: usize,
}

pub fn send(mut to: impl Write, message: &impl Serialize, payload: &[u8]) -> io::Result<()> {
    for part in [&serde_json::to_vec(message)?, payload] {
        to.write_all(&part.len().to_ne_bytes())?;
        to.write_all(part)?;
    }
    Ok(())
}

pub fn receive<T: DeserializeOwned>(mut from: impl Read) -> io::Result<(T, Vec<u8>)> {
    let mut part = || {
        let mut length = [0; size_of::<usize>()];
        from.read_exact(&mut length)?;
        let mut bytes = vec![0; usize::from_ne_bytes(length)];
        from.read_exact(&mut bytes).map(|()| bytes)
    };
    Ok((serde_json::from_slice(&part()?)?, part()?))
}
