//! The test harness, stand-in programs and benchmark for Troupe.
//!
//! It drives the product from outside only: the binary, JSON on the socket, and PTYs. Helpers
//! panic with what they saw when something fails or takes longer than [`DEADLINE`], so a test
//! needs no `unwrap` and no sleep.
//!
//! | Type | Plays |
//! |---|---|
//! | [`Sandbox`] | a user's account: a private server, home and environment, all gone on drop |
//! | [`Host`] | the terminal that a client runs in |
//! | [`App`] | a raw-mode program in a block, which writes and reads as the test says |
//! | [`agent::Agents`] | a sandbox with an agent CLI, real or fake, and a mock model |
//! | [`Repo`] | a git repository |
//! | [`sshd::Machine`] | another machine, behind a real sshd |
//! | [`Rpc`] | a script on the socket |
//!
//! ```ignore
//! let sandbox = Sandbox::new();
//! let shell = sandbox.new_block(&["--size", "80x24"]);
//! assert_eq!(sandbox.ok(&["run", &shell, "echo hi"]), "hi\n");
//! sandbox.run(&["show", "b99"]).assert_error(1, "b99");
//!
//! let app = sandbox.app(&[]);
//! let host = sandbox.host(&["attach", &app.block]);
//! app.write("\x1b[?2004hready");
//! host.wait_text("ready");
//! host.send("\x1b[200~pasted\x1b[201~");
//! app.expect("\x1b[200~pasted\x1b[201~");
//! ```
//!
//! Add a module per topic to `tests/it/main.rs` and run it with
//! `cargo test --workspace --test it NAME`. Keep `--workspace`: it is what builds `troupe-dev`,
//! the binary whose subcommands are the stand-in programs (see `main.rs` and [`dev_bin`]).
//! Tests that need outside programs go in `tests/e2e/main.rs`, find them with [`tool`], and run
//! with `scripts/e2e NAME`.

pub mod agent;
pub mod app;
#[cfg(target_os = "linux")]
pub mod bench;
mod host;
pub mod picture;
mod process;
mod procs;
mod programs;
mod pty;
mod repo;
mod rpc;
mod sandbox;
mod screen;
pub mod soak;
pub mod sshd;
mod survival;
mod svg;
mod wait;

pub use alacritty_terminal::term::TermMode;
pub use alacritty_terminal::term::cell::{Cell, Flags};
pub use alacritty_terminal::vte::ansi::{Color, CursorShape, NamedColor, Rgb};
pub use app::App;
pub use host::{Host, HostOptions};
pub use process::{Output, Running};
pub use procs::{is_alive, private_kb, pss_kb, signal, wake_ups};
pub use programs::{dev_bin, tool, troupe_bin};
pub use repo::Repo;
pub use rpc::Rpc;
pub use rustix::process::Signal;
pub use sandbox::Sandbox;
pub use screen::Screen;
pub use serde_json::{Value, json};
pub use wait::{DEADLINE, eventually, wait_until};
