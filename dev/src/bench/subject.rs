//! What is measured, and how each one is told to run programs. All keep their default settings,
//! but for 10,000 lines of history and no welcome dialog.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fmt};

use clap::ValueEnum;

use super::client::{COLS, ROWS};
use crate::{Running, Sandbox, troupe_bin};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Subject {
    Troupe,
    /// The program alone on the PTY: the kernel's own limit.
    Bare,
    Tmux,
    Zellij,
    Rmux,
}

/// Where the programs after the first go. The first is always shown, and has the focus.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Tabs,
    Splits,
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().expect("none is skipped").get_name())
    }
}

impl Subject {
    pub const OTHERS: &[Self] = &[Self::Bare, Self::Tmux, Self::Zellij, Self::Rmux];
    pub const PEERS: &[Self] = &[Self::Tmux, Self::Zellij, Self::Rmux];

    fn binary(self) -> Option<PathBuf> {
        match self {
            Self::Troupe => Some(troupe_bin().into()),
            Self::Bare => None,
            _ => env::split_paths(&env::var_os("PATH")?)
                .map(|dir| dir.join(self.to_string()))
                .find(|path| path.is_file()),
        }
    }

    pub fn is_installed(self) -> bool {
        self == Self::Bare || self.binary().is_some()
    }

    pub fn version(self) -> Option<String> {
        let sandbox = Sandbox::new();
        let version = Running::start(sandbox.command(self.binary()?).arg("-V"), "");
        Some(version.finish().ok().trim().to_owned())
    }

    /// Its command line, aimed at the sandbox's own server.
    pub fn command(self, sandbox: &Sandbox, args: &[&str]) -> Command {
        let mut command = sandbox.command(self.binary().expect("a multiplexer"));
        if let Self::Tmux | Self::Rmux = self {
            let config = sandbox.write("peer.conf", "set -g history-limit 10000\n");
            command.arg("-S").arg(sandbox.root().join("tmp/peer")).args(["-f", &config]);
        }
        command.args(args);
        command
    }

    /// Arranges for the programs to run, and returns the command of a client that shows them.
    pub fn open(self, sandbox: &Sandbox, programs: &[Vec<String>], place: Place) -> Command {
        let run = |args: &[&str], program: &[String]| {
            Running::start(self.command(sandbox, args).arg("--").args(program), "").finish().ok()
        };
        let (first, rest) = programs.split_first().expect("a program");
        let (cols, rows) = (COLS.to_string(), (ROWS - 1).to_string());
        match self {
            Self::Bare => {
                let mut command = sandbox.command(&first[0]);
                command.args(&first[1..]);
                command
            }
            Self::Troupe => {
                // Blocks that are shown get their size from the client.
                let size = format!("{cols}x{rows}");
                run(&["new"], first);
                for program in rest {
                    match place {
                        Place::Tabs => run(&["new", "--size", &size], program),
                        Place::Splits => {
                            run(&["new", "--split", "right", "--target", "b1"], program)
                        }
                    };
                }
                self.command(sandbox, &["attach", "b1"])
            }
            Self::Tmux | Self::Rmux => {
                run(&["new-session", "-d", "-x", &cols, "-y", &rows], first);
                for program in rest {
                    match place {
                        Place::Tabs => run(&["new-window", "-d"], program),
                        Place::Splits => run(&["split-window", "-d", "-h"], program),
                    };
                }
                self.command(sandbox, &["attach"])
            }
            Self::Zellij => {
                sandbox.write(
                    ".config/zellij/config.kdl",
                    "show_startup_tips false\nshow_release_notes false\n",
                );
                let layout = sandbox.write("layout.kdl", zellij_layout(programs, place));
                self.command(sandbox, &["--session", "bench", "--new-session-with-layout", &layout])
            }
        }
    }
}

/// The default layout's two bars, around our programs.
fn zellij_layout(programs: &[Vec<String>], place: Place) -> String {
    let bar = |name| format!("pane size=1 borderless=true {{ plugin location=\"{name}\"; }}\n");
    let tab = |focus: bool, panes: &str| {
        let (top, bottom) = (bar("tab-bar"), bar("status-bar"));
        format!(
            "tab focus={focus} {{\n{top}pane split_direction=\"vertical\" {{\n{panes}}}\n{bottom}}}\n"
        )
    };
    let panes = programs.iter().enumerate().map(|(index, words)| {
        let args: Vec<_> = words[1..].iter().map(|word| format!("{word:?}")).collect();
        format!("pane command={:?} focus={} {{ args {}; }}\n", words[0], index == 0, args.join(" "))
    });
    let tabs = match place {
        Place::Tabs => panes.enumerate().map(|(index, pane)| tab(index == 0, &pane)).collect(),
        Place::Splits => tab(true, &panes.collect::<String>()),
    };
    format!("layout {{\n{tabs}}}\n")
}
