//! Where the programs that tests run are.

use std::env;
use std::path::PathBuf;

/// The folder that cargo puts binaries in: ours, or the nearest above a test's.
pub(crate) fn build_dir() -> PathBuf {
    let exe = env::current_exe().expect("the path of this program");
    let dir = exe.ancestors().find(|dir| dir.join("troupe-dev").is_file());
    dir.expect("troupe-dev is not built: pass --workspace to cargo").to_owned()
}

/// The `troupe` binary under test.
pub fn troupe_bin() -> String {
    build_dir().join("troupe").display().to_string()
}

/// The binary whose subcommands are the stand-in programs.
pub fn dev_bin() -> String {
    build_dir().join("troupe-dev").display().to_string()
}

/// A pinned outside program, such as `vim` or `claude`. Inside a sandbox they are also on `PATH`.
#[track_caller]
pub fn tool(name: &str) -> String {
    let found = tool_dirs().iter().map(|dir| dir.join(name)).find(|path| path.is_file());
    let Some(path) = found else { panic!("no pinned {name}: run this test with scripts/e2e") };
    path.display().to_string()
}

/// The folders of the outside programs. `scripts/e2e` names them only once it has left the network.
pub(crate) fn tool_dirs() -> Vec<PathBuf> {
    env::var_os("TROUPE_E2E_PATH").map(|dirs| env::split_paths(&dirs).collect()).unwrap_or_default()
}
