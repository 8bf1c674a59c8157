//! The parts of `config.toml` that say where work happens: `[worktrees]` and `[hosts]`.

use std::path::PathBuf;

use serde::Deserialize;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Worktrees {
    /// Holds a folder for each repository. By default, worktrees go beside their repository.
    pub folder: Option<PathBuf>,
}

/// Another machine, under the name that ssh knows it by.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Host {
    /// Where `troupe` is there, if not on `PATH`.
    pub program: Option<String>,
    /// Whether a plain `troupe` shows its blocks too.
    pub sidebar: bool,
}
