//! Where the socket, the state and the user's files are.
//!
//! The state folder identifies a server. Its `socket` link names wherever the socket is, and the
//! socket's folder has a `state` link back, so either leads to the other.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, io};

use rustix::process::geteuid;

use crate::error::Doing;
use crate::{Result, fail};

const SOCKET_NAME: &str = "troupe.sock";
/// No system call takes a longer path.
pub const MAX_PATH: usize = 4096;

#[derive(Clone, Debug)]
pub struct Paths {
    /// `TROUPE_HOME`, if it is set.
    pub home: Option<PathBuf>,
    pub state: PathBuf,
    /// Holds `config.toml` and `memory/`.
    pub config: PathBuf,
}

fn var(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The XDG specification has relative paths ignored.
fn xdg(name: &str) -> Option<PathBuf> {
    var(name).filter(|path| path.is_absolute())
}

impl Paths {
    pub fn from_env() -> Result<Paths> {
        let paths = Paths::named_by_env()?;
        paths.home.iter().chain([&paths.state]).try_for_each(|folder| refuse_shared(folder))?;
        Ok(paths)
    }

    fn named_by_env() -> Result<Paths> {
        if let Some(home) = var("TROUPE_HOME") {
            let home = std::path::absolute(home).doing("find TROUPE_HOME")?;
            return Ok(Paths { state: home.join("state"), config: home.clone(), home: Some(home) });
        }
        let folder =
            |name, default| match xdg(name).or_else(|| Some(env::home_dir()?.join(default))) {
                Some(base) => Ok(base.join("troupe")),
                None => Err(crate::ErrorKind::Failed
                    .with("there is no home folder; set HOME or TROUPE_HOME")),
            };
        let enclosing = var("TROUPE_SOCKET")
            .and_then(|socket| fs::read_link(socket.with_file_name("state")).ok());
        let state = enclosing.map_or_else(|| folder("XDG_STATE_HOME", ".local/state"), Ok)?;
        Ok(Paths { home: None, state, config: folder("XDG_CONFIG_HOME", ".config")? })
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    /// A copy of `config.toml` from when it last had no mistake.
    pub fn last_good_config(&self) -> PathBuf {
        self.state.join("last-good-config.toml")
    }

    /// Locked for as long as the keeper or the server lives.
    pub fn lock(&self) -> PathBuf {
        self.state.join("lock")
    }

    pub fn pid_file(&self) -> PathBuf {
        self.state.join("server.pid")
    }

    pub fn socket_link(&self) -> PathBuf {
        self.state.join("socket")
    }

    /// The socket of the latest server.
    pub fn socket(&self) -> io::Result<PathBuf> {
        fs::read_link(self.socket_link())
    }

    /// Where a server may put its socket, best first. The runtime folder goes away at logout.
    pub fn socket_places(&self) -> Vec<PathBuf> {
        let folders = match &self.home {
            Some(home) => vec![home.join("run")],
            None => {
                // Servers with different state folders can share one runtime folder.
                let state = fs::metadata(&self.state).map_or(0, |state| state.ino());
                // `su` and `sudo` can pass on another user's.
                let is_ours =
                    |about: fs::Metadata| about.is_dir() && about.uid() == geteuid().as_raw();
                let runtime = xdg("XDG_RUNTIME_DIR").filter(|it| it.metadata().is_ok_and(is_ours));
                let runtime = runtime.map(|folder| folder.join(format!("troupe-{state:x}")));
                runtime.into_iter().chain([self.state.join("run")]).collect()
            }
        };
        folders.into_iter().map(|folder| folder.join(SOCKET_NAME)).collect()
    }
}

/// Whoever can write to the folder, or owns a link to it, could plant settings or a socket there.
fn refuse_shared(folder: &Path) -> Result<()> {
    let is_shared = |about: &fs::Metadata| {
        ![0, geteuid().as_raw()].contains(&about.uid())
            || about.is_dir() && about.mode() & 0o002 != 0
    };
    let Ok(found) = folder.symlink_metadata() else { return Ok(()) };
    if is_shared(&found) || found.is_symlink() && folder.metadata().is_ok_and(|it| is_shared(&it)) {
        fail!(
            Refused,
            "{} is another user's, or open to all; set TROUPE_HOME to a folder that only you can write to",
            folder.display()
        );
    }
    Ok(())
}

/// Makes `folder` if need be, and sees that it is ours and closed to others.
pub fn private_folder(folder: &Path) -> Result<()> {
    let shown = folder.display();
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)
        .doing(format_args!("make {shown}"))?;
    let found = fs::metadata(folder).doing(format_args!("read {shown}"))?;
    if found.uid() != geteuid().as_raw() {
        fail!(Refused, "{shown} belongs to another user; set TROUPE_HOME to a folder of your own");
    }
    if found.mode() & 0o077 != 0 {
        fs::set_permissions(folder, PermissionsExt::from_mode(0o700))
            .doing(format_args!("protect {shown}"))?;
    }
    Ok(())
}
