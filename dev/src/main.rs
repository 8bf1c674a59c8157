//! `troupe-dev`: the stand-in programs that tests run in blocks.

use std::path::PathBuf;

use clap::Parser;

#[derive(Parser)]
enum Command {
    /// A raw-mode program that writes and reads as told over a socket.
    App { socket: PathBuf },
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::App { socket } => troupe_dev::app::puppet::run(&socket),
    }
}
