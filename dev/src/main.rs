//! `troupe-dev`: the benchmark, the soak, and the stand-in programs that tests run in blocks.

use std::path::{Path, PathBuf};

use clap::Parser;

#[derive(Parser)]
enum Command {
    /// A raw-mode program that writes and reads as told over a socket.
    App { socket: PathBuf },
    /// Opens the TUI on a throwaway server, with stand-in agents at work.
    Demo,
    /// Prints a picture of the TUI, as SVG.
    Picture(troupe_dev::picture::Options),
    /// Measures Troupe beside other multiplexers, and prints a Markdown table.
    #[cfg(target_os = "linux")]
    Bench(troupe_dev::bench::Options),
    /// The program that the benchmark runs in blocks.
    #[cfg(target_os = "linux")]
    Load { socket: PathBuf, index: u64 },
    /// Runs a long test, which checks that nothing is lost and nothing leaks.
    #[command(subcommand)]
    Soak(troupe_dev::soak::Soak),
}

fn main() -> anyhow::Result<()> {
    if std::env::args().next().is_some_and(|name| Path::new(&name).ends_with("claude")) {
        return troupe_dev::agent::fake::run();
    }
    match Command::parse() {
        Command::Picture(options) => troupe_dev::picture::run(&options),
        Command::Demo => troupe_dev::agent::demo::run(),
        Command::App { socket } => troupe_dev::app::puppet::run(&socket),
        #[cfg(target_os = "linux")]
        Command::Bench(options) => troupe_dev::bench::run(&options),
        #[cfg(target_os = "linux")]
        Command::Load { socket, index } => troupe_dev::bench::load::run(&socket, index),
        Command::Soak(soak) => soak.run(),
    }
}
