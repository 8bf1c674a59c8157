//! The program in a measured block. It makes the load that the benchmark asks for on a socket.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use rustix::termios::{OptionalActions, OutputModes, tcgetattr, tcsetattr};
use serde::{Deserialize, Serialize};

use super::content::{Content, Flood};
use crate::app::puppet::raw_terminal;
use crate::app::wire;

/// Each is answered with the time that it took. The endless ones are answered as they begin.
#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    /// Write the payload, then wait for the answer to a cursor query.
    Print,
    /// The same with this many lines of history, seeded by the block's index.
    History(usize),
    /// Paint [`echo_of`] each key.
    EchoForever,
    FloodForever,
    RedrawForever {
        hertz: u32,
    },
}

/// A letter that no other output has, so that it can be found without emulating a terminal.
pub(super) fn echo_of(key: u8) -> char {
    ('α'..).nth(usize::from(key % 16)).expect("a Greek letter")
}

pub fn run(socket: &Path, index: u64) -> anyhow::Result<()> {
    let mut tty = raw_terminal()?;
    // As for ordinary programs, the kernel turns each newline into CR LF, and that takes time.
    let mut termios = tcgetattr(&tty)?;
    termios.output_modes |= OutputModes::OPOST | OutputModes::ONLCR;
    tcsetattr(&tty, OptionalActions::Now, &termios)?;

    let bench = UnixStream::connect(socket)?;
    wire::send(&bench, &index, &[])?;
    let answer = |took: Duration| wire::send(&bench, &took, &[]);
    while let Ok((order, payload)) = wire::receive(&bench) {
        match order {
            Order::Print => answer(print(&mut tty, &payload)?)?,
            Order::History(lines) => {
                answer(print(&mut tty, Content::new(index).history(lines, true).as_bytes())?)?;
            }
            Order::EchoForever => {
                answer(Duration::ZERO)?;
                loop {
                    let echo = format!("\r{}", echo_of(read_byte(&mut tty)?));
                    tty.write_all(echo.as_bytes())?;
                }
            }
            Order::FloodForever => {
                let flood = Content::new(index).flood(Flood::Log, 4 << 20);
                answer(Duration::ZERO)?;
                loop {
                    tty.write_all(flood.as_bytes())?;
                }
            }
            Order::RedrawForever { hertz } => {
                let mut content = Content::new(index);
                answer(Duration::ZERO)?;
                let start = Instant::now();
                for frame in 1.. {
                    tty.write_all(content.frame().as_bytes())?;
                    thread::sleep(
                        (Duration::from_secs(frame) / hertz).saturating_sub(start.elapsed()),
                    );
                }
            }
        }
    }
    Ok(())
}

fn print(tty: &mut File, bytes: &[u8]) -> io::Result<Duration> {
    let start = Instant::now();
    tty.write_all(bytes)?;
    tty.write_all(b"\x1b[6n")?;
    while read_byte(tty)? != b'R' {}
    Ok(start.elapsed())
}

fn read_byte(tty: &mut File) -> io::Result<u8> {
    let mut byte = [0];
    tty.read_exact(&mut byte).map(|()| byte[0])
}
