//! Keeps one server running: which binary to start, when, and when to stop for good.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, PipeReader, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::process::{Signal, kill_process};

use crate::channel::Link;
use crate::{Exit, sys};

/// How long a new binary has to say that it is ready.
const TRIAL: Duration = Duration::from_secs(10);
/// A server that lived this long was not part of a crash loop.
const STEADY: Duration = Duration::from_secs(10);
/// Failures in a row that are answered without a pause.
const QUICK_RETRIES: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub struct Supervisor {
    args: Vec<OsString>,
    pub server: Option<Server>,
    /// The last binary that became ready.
    good: Option<Binary>,
    /// The binary to try when this server exits.
    next: Option<PathBuf>,
    pub fell_back: Option<String>,
    failures: u32,
    /// When to give up on a trial, or, with no server, to start one.
    pub deadline: Option<Instant>,
    stopping: bool,
}

pub struct Server {
    pub pid: u32,
    pub exe: PathBuf,
    /// `None` once it has hung up.
    pub link: Option<Link>,
    /// For the server that started this keeper, which sends it no SIGCHLD.
    pub watch: Option<OwnedFd>,
    started: Instant,
    ready: bool,
    /// The standard error of a binary on trial.
    trial: Option<PipeReader>,
}

struct Binary {
    path: PathBuf,
    file: File,
}

impl Binary {
    fn is_replaced(&self) -> bool {
        let identity = |file: std::fs::Metadata| (file.dev(), file.ino());
        self.path.metadata().map(identity).ok() != self.file.metadata().map(identity).ok()
    }
}

/// Whether the keeper goes on.
#[derive(PartialEq)]
pub enum Flow {
    Continue,
    Finish,
}

impl Supervisor {
    pub fn new(args: &[OsString]) -> Supervisor {
        Supervisor {
            args: args.to_vec(),
            server: None,
            good: None,
            next: None,
            fell_back: None,
            failures: 0,
            deadline: None,
            stopping: false,
        }
    }

    pub fn start_first(&mut self) -> io::Result<()> {
        let exe = std::env::current_exe()?;
        self.launch(Command::new(&exe), exe, None)
    }

    /// Takes on the server that started this keeper.
    pub fn adopt(&mut self, pid: u32, exe: PathBuf, binary: OwnedFd, link: Link) -> io::Result<()> {
        let watch = Some(sys::watch(sys::pid(pid)?)?);
        let link = Some(link.non_blocking()?);
        self.server = Some(Server {
            pid,
            exe,
            link,
            watch,
            started: Instant::now(),
            ready: false,
            trial: None,
        });
        self.ready(binary)
    }

    pub fn ready(&mut self, binary: OwnedFd) -> io::Result<()> {
        if let Some(server) = &mut self.server {
            (server.ready, server.trial, self.deadline) = (true, None, None);
            self.good = Some(Binary { path: server.exe.clone(), file: binary.into() });
        }
        sys::close_stderr()
    }

    pub fn restart_as(&mut self, exe: PathBuf) {
        self.next = Some(exe);
    }

    pub fn shutdown(&mut self) {
        self.stopping = true;
    }

    pub fn terminate(&mut self) -> Flow {
        self.stopping = true;
        self.signal(Signal::TERM);
        if self.server.is_some() { Flow::Continue } else { Flow::Finish }
    }

    pub fn on_time(&mut self, now: Instant) {
        if self.deadline.take_if(|deadline| *deadline <= now).is_none() {
            return;
        }
        if self.server.is_some() {
            return self.signal(Signal::KILL);
        }
        // A binary that keeps failing may have been replaced by one that does not.
        match self
            .good
            .as_ref()
            .filter(|good| self.failures.is_multiple_of(2) && good.is_replaced())
        {
            Some(good) => self.try_binary(good.path.clone()),
            None => self.start_good(),
        }
    }

    pub fn on_exit(&mut self, exit: Exit, programs_running: bool) -> io::Result<Flow> {
        let Some(server) = self.server.take() else { return Ok(Flow::Continue) };
        let timed_out = self.deadline.take().is_none();
        if self.stopping {
            return Ok(Flow::Finish);
        }
        if self.good.is_none() {
            return Err(io::Error::other(format!(
                "the server {} before it was ready",
                describe(exit)
            )));
        }
        if let Some(stderr) = server.trial {
            let cause =
                if timed_out { format!("was not ready after {TRIAL:?}") } else { describe(exit) };
            self.fell_back =
                Some(format!("{} {cause}{}", server.exe.display(), last_words(stderr)));
            self.start_good();
        } else if let Some(exe) = self.next.take() {
            (self.failures, self.fell_back) = (0, None);
            self.try_binary(exe);
        } else if exit == Exit::Code(0) {
            return Ok(Flow::Finish);
        } else {
            let killed = matches!(exit, Exit::Signal(libc::SIGKILL) | Exit::Unknown);
            let healthy = server.ready && (killed || server.started.elapsed() > STEADY);
            self.failures = if healthy { 0 } else { self.failures.saturating_add(1) };
            if self.failures <= QUICK_RETRIES {
                self.start_good();
            } else if programs_running || killed {
                self.pause();
            } else {
                // With nothing to protect, make way: the next client starts afresh and sees the error.
                return Ok(Flow::Finish);
            }
        }
        Ok(Flow::Continue)
    }

    fn pause(&mut self) {
        let pause = FIRST_PAUSE * (1 << self.failures.saturating_sub(QUICK_RETRIES).min(16));
        self.deadline = Some(Instant::now() + pause.min(LONGEST_PAUSE));
    }

    fn try_binary(&mut self, exe: PathBuf) {
        let started = io::pipe().and_then(|(reader, writer)| {
            rustix::io::ioctl_fionbio(&reader, true)?;
            let mut command = Command::new(&exe);
            command.stderr(writer);
            self.launch(command, exe.clone(), Some(reader))
        });
        match started {
            Ok(()) => self.deadline = Some(Instant::now() + TRIAL),
            Err(error) => {
                self.fell_back = Some(format!("{} could not be run: {error}", exe.display()));
                self.start_good();
            }
        }
    }

    fn start_good(&mut self) {
        let Some(good) = &self.good else { return };
        let mut command =
            Command::new(sys::path_through(&good.file).unwrap_or_else(|| good.path.clone()));
        command.arg0(&good.path);
        if self.launch(command, good.path.clone(), None).is_err() {
            self.failures = self.failures.saturating_add(1);
            self.pause();
        }
    }

    fn launch(
        &mut self,
        mut command: Command,
        exe: PathBuf,
        trial: Option<PipeReader>,
    ) -> io::Result<()> {
        let link = Some(Link::to_child(&mut command)?.non_blocking()?);
        let pid = command.args(&self.args).spawn()?.id();
        self.server = Some(Server {
            pid,
            exe,
            link,
            watch: None,
            started: Instant::now(),
            ready: false,
            trial,
        });
        Ok(())
    }

    fn signal(&self, signal: Signal) {
        if let Some(pid) = self.server.as_ref().and_then(|server| sys::pid(server.pid).ok()) {
            // It fails only if the server has ended, which the loop is about to learn.
            let _ = kill_process(pid, signal);
        }
    }
}

fn describe(exit: Exit) -> String {
    match exit {
        Exit::Code(code) => format!("exited with code {code}"),
        Exit::Signal(signal) => format!("was ended by signal {signal}"),
        Exit::Unknown => "ended".into(),
    }
}

/// The last line that a failed binary printed, ready to append to a sentence.
fn last_words(mut stderr: PipeReader) -> String {
    let mut bytes = Vec::new();
    // `WouldBlock` only means that a child of it still holds the pipe.
    let _ = stderr.by_ref().take(1 << 16).read_to_end(&mut bytes);
    match String::from_utf8_lossy(&bytes).trim().lines().next_back() {
        Some(line) => {
            ": ".chars().chain(line.chars().filter(|c| !c.is_control()).take(300)).collect()
        }
        None => String::new(),
    }
}
