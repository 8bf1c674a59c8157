//! The keeper's one loop: signals, ended processes and the server's requests.

use std::ffi::OsString;
use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{WaitOptions, wait};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};

use crate::channel::{Link, Message};
use crate::protocol::{Hello, Inherited, Reply, Request, SlotRecord, VERSION};
use crate::server::{Flow, Supervisor};
use crate::slots::Slots;
use crate::{Event, Exit, sys};

/// The keeper's `main`: runs the current binary with `server_args`, again whenever it dies, and
/// returns when it has been told to stop.
///
/// Returns at once if another keeper or server holds `lock`, and fails if the first server exits
/// before it is ready. Standard input must be null, unless [`crate::Keeper::replace`] started this
/// process: it then serves the server that did so.
pub fn run(lock: &Path, server_args: &[OsString]) -> io::Result<()> {
    sys::disinherit();
    sys::restore_process_name();
    let signals = Signals::catch()?;
    let mut supervisor = Supervisor::new(server_args);
    let (lock, inherited) = match (sys::raise_fd_limit(), Link::to_parent()?) {
        (_, Some(link)) => adopt(link, &mut supervisor)?,
        (own, None) => {
            let Some(lock) = take_lock(lock)? else { return Ok(()) };
            supervisor.start_first()?;
            (lock.into(), own)
        }
    };
    let mut state = State { lock, inherited, signals, supervisor, slots: Slots::default() };
    while state.turn()? == Flow::Continue {}
    Ok(())
}

fn take_lock(path: &Path) -> io::Result<Option<File>> {
    let named = |error: io::Error| {
        io::Error::new(error.kind(), format!("cannot lock {}: {error}", path.display()))
    };
    let file = File::options()
        .write(true)
        .create(true)
        .truncate(false)
        .mode(0o600)
        .open(path)
        .map_err(named)?;
    // Clients test the lock by holding it for a moment.
    for _ in 0..25 {
        match file.try_lock() {
            Ok(()) => return Ok(Some(file)),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(2)),
            Err(TryLockError::Error(error)) => return Err(named(error)),
        }
    }
    Ok(None)
}

fn adopt(mut link: Link, supervisor: &mut Supervisor) -> io::Result<(OwnedFd, Inherited)> {
    let mut message = link.calls.receive()?;
    let Request::Adopt { server, exe, inherited } = message.decode()? else {
        return Err(ErrorKind::InvalidData.into());
    };
    let (lock, binary) = (message.take_fd()?, message.take_fd()?);
    link.calls.send(&Reply::Done, &[])?;
    supervisor.adopt(server, exe.into(), binary, link)?;
    Ok((lock, inherited))
}

struct Signals {
    wake: UnixStream,
    terminate: Arc<AtomicBool>,
}

impl Signals {
    fn catch() -> io::Result<Signals> {
        let (wake, waker) = UnixStream::pair()?;
        wake.set_nonblocking(true)?;
        let terminate = Arc::new(AtomicBool::new(false));
        for signal in [SIGTERM, SIGINT] {
            signal_hook::flag::register(signal, Arc::clone(&terminate))?;
        }
        // SIGHUP is caught and dropped, since programs would inherit ignoring it.
        for signal in [SIGTERM, SIGINT, SIGCHLD, SIGHUP] {
            signal_hook::low_level::pipe::register(signal, waker.try_clone()?)?;
        }
        Ok(Signals { wake, terminate })
    }
}

struct State {
    lock: OwnedFd,
    inherited: Inherited,
    signals: Signals,
    supervisor: Supervisor,
    slots: Slots,
}

/// Why the loop woke.
#[derive(Clone, Copy)]
enum Cause {
    Signal,
    Link,
    /// A process that is not our child ended.
    Ended(u32),
}

impl State {
    fn turn(&mut self) -> io::Result<Flow> {
        for cause in self.sleep() {
            let flow = match cause {
                Cause::Signal => self.on_signal()?,
                Cause::Ended(pid) => self.on_exit(pid, Exit::Unknown)?,
                Cause::Link => {
                    self.on_link();
                    Flow::Continue
                }
            };
            if flow == Flow::Finish {
                return Ok(flow);
            }
        }
        self.supervisor.on_time(Instant::now());
        Ok(Flow::Continue)
    }

    fn sleep(&self) -> Vec<Cause> {
        let mut sources: Vec<(Cause, BorrowedFd, PollFlags)> =
            vec![(Cause::Signal, self.signals.wake.as_fd(), PollFlags::IN)];
        if let Some(server) = &self.supervisor.server {
            if let Some(Link { calls, events }) = &server.link {
                sources.push((
                    Cause::Link,
                    calls.as_fd(),
                    if calls.has_unsent() { PollFlags::OUT } else { PollFlags::IN },
                ));
                sources.extend(
                    events.has_unsent().then(|| (Cause::Link, events.as_fd(), PollFlags::OUT)),
                );
            }
            sources.extend(
                server
                    .watch
                    .iter()
                    .map(|watch| (Cause::Ended(server.pid), watch.as_fd(), PollFlags::IN)),
            );
        }
        sources.extend(
            self.slots.watched().map(|(pid, watch)| (Cause::Ended(pid), watch, PollFlags::IN)),
        );

        let mut fds: Vec<PollFd> =
            sources.iter().map(|&(_, fd, flags)| PollFd::from_borrowed_fd(fd, flags)).collect();
        let left = self
            .supervisor
            .deadline
            .map(|deadline| deadline.saturating_duration_since(Instant::now()));
        // A failure is an interruption or a passing lack of memory. Neither is worth the programs' lives.
        let _ = poll(&mut fds, left.and_then(|left| Timespec::try_from(left).ok()).as_ref());
        sources
            .iter()
            .zip(&fds)
            .filter(|(_, fd)| !fd.revents().is_empty())
            .map(|((cause, ..), _)| *cause)
            .collect()
    }

    fn on_signal(&mut self) -> io::Result<Flow> {
        while self.signals.wake.read(&mut [0; 256]).is_ok_and(|read| read > 0) {}
        if self.signals.terminate.swap(false, Ordering::SeqCst)
            && self.supervisor.terminate() == Flow::Finish
        {
            return Ok(Flow::Finish);
        }
        while let Ok(Some((pid, status))) =
            wait(WaitOptions::NOHANG | WaitOptions::UNTRACED | WaitOptions::CONTINUED)
        {
            let pid = pid.as_raw_pid().unsigned_abs();
            match status
                .exit_status()
                .map(Exit::Code)
                .or(status.terminating_signal().map(Exit::Signal))
            {
                Some(exit) if self.on_exit(pid, exit)? == Flow::Finish => return Ok(Flow::Finish),
                Some(_) => {}
                None => {
                    let event = self.slots.set_suspended(pid, status.stopped());
                    self.announce(event);
                }
            }
        }
        Ok(Flow::Continue)
    }

    fn on_exit(&mut self, pid: u32, exit: Exit) -> io::Result<Flow> {
        if self.supervisor.server.as_ref().is_some_and(|server| server.pid == pid) {
            return self.supervisor.on_exit(exit, self.slots.any_running());
        }
        let event = self.slots.ended(pid, exit);
        self.announce(event);
        Ok(Flow::Continue)
    }

    fn announce(&mut self, event: Option<Event>) {
        if let (Some(event), Some(link)) =
            (event, self.supervisor.server.as_mut().and_then(|s| s.link.as_mut()))
        {
            // If this server is gone, the next one finds the change in the slot.
            let _ = link.events.send(&event, &[]);
        }
    }

    fn on_link(&mut self) {
        let Some(mut link) = self.supervisor.server.as_mut().and_then(|server| server.link.take())
        else {
            return;
        };
        let open = self
            .exchange(&mut link)
            .map_or_else(|error| error.kind() == ErrorKind::WouldBlock, |()| true);
        if let Some(server) = self.supervisor.server.as_mut().filter(|_| open) {
            server.link = Some(link);
        }
    }

    fn exchange(&mut self, link: &mut Link) -> io::Result<()> {
        link.events.flush()?;
        link.calls.flush()?;
        let message = link.calls.receive()?;
        self.answer(message, link)
            .or_else(|error| link.calls.send(&Reply::Failed(error.to_string()), &[]))
    }

    fn answer(&mut self, mut message: Message, link: &mut Link) -> io::Result<()> {
        match message.decode()? {
            Request::Hello => {
                let hello = Hello {
                    version: VERSION,
                    keeper: std::process::id(),
                    exe: self
                        .supervisor
                        .server
                        .as_ref()
                        .map(|server| server.exe.clone().into())
                        .unwrap_or_default(),
                    fell_back: self.supervisor.fell_back.clone(),
                    inherited: self.inherited,
                };
                return link.calls.send(&Reply::Hello(hello), &[self.lock.as_fd()]);
            }
            Request::Spawn { slot, spawn } => {
                return match self.slots.spawn(slot, &spawn, self.inherited) {
                    Ok((program, pty)) => link.calls.send(&Reply::Spawned(Ok(program)), &[pty]),
                    Err(error) => link.calls.send(&Reply::Spawned(Err(error)), &[]),
                };
            }
            Request::Slot { from } => {
                let (record, fds) = self.slots.first_from(from).unzip();
                return link.calls.send(&Reply::Slot(record), &fds.unwrap_or_default());
            }
            Request::Hold(SlotRecord { slot, note, program }) => {
                self.slots.hold(slot, note, message.take_fd()?);
                if let Some(program) = program
                    && let Some(ended) = self.slots.adopt(slot, program, message.take_fd()?)?
                {
                    link.events.send(&ended, &[])?;
                }
            }
            Request::Adopt { .. } => {
                return Err(io::Error::other("the keeper has a server already"));
            }
            Request::Ready => self.supervisor.ready(message.take_fd()?)?,
            Request::Release { slot } => self.slots.release(slot),
            Request::Remove { slot } => self.slots.remove(slot),
            Request::RestartAs { exe } => self.supervisor.restart_as(exe.into()),
            Request::Shutdown => self.supervisor.shutdown(),
        }
        link.calls.send(&Reply::Done, &[])
    }
}
