//! `troupe-dev`: the stand-in programs that tests run in blocks.

use std::path::PathBuf;

use clap::Parser;

#[derive(Parser)]
enum Command {
    /// A raw-mode program that writes and reads as told over a socket.
    App { socket: PathBuf },
    /// Kills the server at random moments under load, and checks that nothing is lost.
    Soak(troupe_dev::soak::Soak),
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::App { socket } => troupe_dev::app::puppet::run(&socket),
        Command::Soak(soak) => {
            println!("{} kills: {:#?}", soak.kills, soak.run());
            Ok(())
        }
    }
}
