//! Finds the server, waits out its restart, or starts it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, geteuid, kill_process};

use crate::block::TREE_VARIABLE;
use crate::error::Doing;
use crate::paths::{Paths, private_folder};
use crate::{KEEPER_ARG, Result, fail};

/// Longer than the keeper gives a new binary before it falls back to the old one.
const PATIENCE: Duration = Duration::from_secs(30);

/// What to do when no server is running. One that is restarting is always waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfAbsent {
    Start,
    Fail,
}

pub fn connect(paths: &Paths, if_absent: IfAbsent) -> Result<UnixStream> {
    let began = Instant::now();
    loop {
        let error = match reach(paths) {
            Ok(stream) => return Ok(stream),
            Err(error) => error,
        };
        if error.kind() == io::ErrorKind::PermissionDenied {
            fail!(
                Refused,
                "not allowed to reach the server of {}; run troupe as the user who owns it, outside any sandbox",
                paths.state.display()
            );
        }
        if began.elapsed() > PATIENCE {
            fail!(
                Failed,
                "cannot reach the server of {}: {error}; see the log in that folder",
                paths.state.display()
            );
        }
        if is_running(paths) {
            if error.kind() == io::ErrorKind::NotFound {
                ask_to_listen_again(paths);
            }
            std::thread::sleep(
                (began.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(50)),
            );
        } else if if_absent == IfAbsent::Start {
            start(paths)?;
        } else {
            fail!(NoServer, "no server is running; `troupe` or `troupe new` starts one");
        }
    }
}

/// File modes do not keep root out, and a request may hold the caller's whole environment.
fn reach(paths: &Paths) -> io::Result<UnixStream> {
    let socket = paths.socket()?;
    if fs::metadata(&socket)?.uid() != geteuid().as_raw() {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    UnixStream::connect(socket)
}

/// Whether a keeper or a server is alive, be it serving or not.
pub fn is_running(paths: &Paths) -> bool {
    File::open(paths.lock()).is_ok_and(|lock| lock.try_lock_shared().is_err())
}

/// Returns once the keeper and the server have both ended, or others have taken their place.
pub fn wait_until_gone(paths: &Paths) {
    let began = Instant::now();
    while is_running(paths) && reach(paths).is_err() && began.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Something removed the socket. SIGURG does no harm should the pid be stale.
fn ask_to_listen_again(paths: &Paths) {
    let pid = fs::read_to_string(paths.pid_file()).ok().and_then(|pid| pid.parse::<u32>().ok());
    if let Some(pid) = pid.and_then(|pid| Pid::from_raw(pid.try_into().ok()?)) {
        let _ = kill_process(pid, Signal::URG);
    }
}

/// The keeper closes its stderr when the server is up, or writes there why it is not.
fn start(paths: &Paths) -> Result<()> {
    private_folder(&paths.state)?;
    let mut keeper = Command::new(std::env::current_exe().doing("find the troupe binary")?);
    keeper
        .arg(KEEPER_ARG)
        .current_dir("/")
        // Started from a block of another server, it must not end with that block.
        .env_remove(TREE_VARIABLE)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::piped());
    keeper.envs(paths.home.iter().map(|home| ("TROUPE_HOME", home)));
    let mut keeper = keeper.spawn().doing("start the server")?;
    let mut complaint = String::new();
    if let Some(mut stderr) = keeper.stderr.take() {
        stderr.read_to_string(&mut complaint).doing("start the server")?;
    }
    let _ = keeper.try_wait();
    match complaint.lines().next() {
        Some(cause) => {
            fail!(Failed, "the server cannot start: {}", cause.trim_start_matches("troupe: "))
        }
        None => Ok(()),
    }
}
