//! Starts one program on a new PTY.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use portable_pty::{PtySize, native_pty_system};
use rustix::fs::{Access, Mode, OFlags, access};
use rustix::termios::{InputModes, OptionalActions, tcgetattr, tcsetattr};

use crate::protocol::Inherited;
use crate::{Spawn, SpawnError, sys};

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

pub struct Pty {
    pub master: OwnedFd,
    /// Held because macOS discards unread output when the last slave closes.
    slave: OwnedFd,
}

impl Pty {
    fn open(cols: u16, rows: u16) -> io::Result<Pty> {
        let size = PtySize { rows, cols, pixel_width: 0, pixel_height: 0 };
        let pair = native_pty_system().openpty(size).map_err(io::Error::other)?;
        let pty = Pty::from_master(sys::duplicate_master(&*pair.master)?)?;
        rustix::io::ioctl_fionbio(&pty.master, true)?;
        let mut modes = tcgetattr(&pty.slave)?;
        modes.input_modes |= InputModes::IUTF8;
        tcsetattr(&pty.slave, OptionalActions::Now, &modes)?;
        Ok(pty)
    }

    pub fn from_master(master: OwnedFd) -> io::Result<Pty> {
        let name = rustix::pty::ptsname(&master, Vec::new())?;
        let slave =
            rustix::fs::open(name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;
        Ok(Pty { master, slave })
    }
}

/// Returns the pid once the program has been executed. The keeper's loop reaps it.
pub fn spawn(spawn: &Spawn, inherited: Inherited) -> Result<(u32, Pty), SpawnError> {
    let cwd = Path::new(&spawn.cwd);
    if !cwd.is_dir() || access(cwd, Access::EXEC_OK).is_err() {
        return Err(SpawnError::NoCwd(cwd.display().to_string()));
    }
    let (name, args) =
        spawn.argv.split_first().ok_or_else(|| SpawnError::Other("the command is empty".into()))?;
    let path = spawn
        .env
        .iter()
        .rfind(|(key, _)| key == "PATH")
        .map_or(DEFAULT_PATH.as_ref(), |(_, path)| &**path);
    let program = find(name, path, cwd)?;
    let pty = Pty::open(spawn.cols, spawn.rows).map_err(|error| {
        SpawnError::Other(format!(
            "cannot open a terminal ({error}); remove blocks or raise the system's limit"
        ))
    })?;

    let mut command = Command::new(&program);
    command
        .arg0(name)
        .args(args)
        .current_dir(cwd)
        .env_clear()
        .envs(spawn.env.iter().map(|(key, value)| (key, value)));
    let umask = spawn.umask.unwrap_or(inherited.umask);
    sys::lead_session(&mut command, Inherited { umask, ..inherited });
    let mut start = || {
        command
            .stdin(pty.slave.try_clone()?)
            .stdout(pty.slave.try_clone()?)
            .stderr(pty.slave.try_clone()?)
            .spawn()
    };
    match start() {
        Ok(child) => Ok((child.id(), pty)),
        // The file itself was there a moment ago: what is missing is its interpreter.
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => {
            Err(SpawnError::NotExecutable(program.display().to_string()))
        }
        Err(error) => {
            Err(SpawnError::Other(format!("cannot start {}: {error}", program.display())))
        }
    }
}

/// Looks a program up as a shell in `cwd` would.
fn find(name: &OsStr, path: &OsStr, cwd: &Path) -> Result<PathBuf, SpawnError> {
    let mut found: Vec<PathBuf> = Vec::new();
    if name.as_bytes().contains(&b'/') {
        found.extend(Some(cwd.join(name)).filter(|file| file.exists()));
    } else {
        found.extend(
            std::env::split_paths(path)
                .map(|dir| cwd.join(dir).join(name))
                .filter(|file| file.is_file()),
        );
    }
    match (found.iter().find(|file| access(*file, Access::EXEC_OK).is_ok()), found.first()) {
        (Some(program), _) => Ok(program.clone()),
        (None, Some(file)) => Err(SpawnError::NotExecutable(file.display().to_string())),
        (None, None) => Err(SpawnError::NoProgram(name.display().to_string())),
    }
}
