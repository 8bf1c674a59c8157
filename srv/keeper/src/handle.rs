//! The server's side of the link to its keeper.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::channel::{Channel, Link, Message};
use crate::protocol::{Hello, ProgramRecord, Reply, Request, SlotRecord, VERSION};
use crate::{Event, Program, Slot, Spawn, SpawnError, sys};

/// The server's handle to its keeper. Calls block for one short exchange.
pub struct Keeper {
    calls: Mutex<Calls>,
    pid: AtomicU32,
    hello: Hello,
    /// Shared with the keeper, so that it stays locked while either of us lives.
    lock: OwnedFd,
    on_event: Arc<dyn Fn(Event) + Send + Sync>,
}

impl Keeper {
    /// Connects to the keeper that started this process. `on_event` runs on a thread of its own.
    pub fn inherit(on_event: impl Fn(Event) + Send + Sync + 'static) -> io::Result<Keeper> {
        sys::restore_process_name();
        let link = Link::to_parent()?
            .ok_or_else(|| io::Error::other("only a keeper starts a server; run `troupe`"))?;
        let mut calls = Calls(link.calls);
        let (Reply::Hello(hello), mut message) = calls.call(&Request::Hello, &[])? else {
            return Err(unexpected());
        };
        if hello.version != VERSION {
            return Err(io::Error::other(format!(
                "the running keeper speaks protocol {} and this server {VERSION}; run `troupe server stop` to upgrade",
                hello.version
            )));
        }
        let keeper = Keeper {
            calls: Mutex::new(calls),
            pid: hello.keeper.into(),
            hello,
            lock: message.take_fd()?,
            on_event: Arc::new(on_event),
        };
        keeper.listen(link.events, None)?;
        Ok(keeper)
    }

    pub fn pid(&self) -> u32 {
        self.pid.load(Ordering::Relaxed)
    }

    /// The path from which this server's binary was first started.
    pub fn exe(&self) -> PathBuf {
        self.hello.exe.clone().into()
    }

    /// Why the binary last given to [`Keeper::restart_as`] did not start, if it did not.
    pub fn fell_back(&self) -> Option<String> {
        self.hello.fell_back.clone()
    }

    /// Says that this server works: its binary becomes the one to fall back on, whatever happens
    /// to it on disk. Standard error goes to `/dev/null` from here on.
    pub fn ready(&self) -> io::Result<()> {
        sys::close_stderr()?;
        self.calls().tell(&Request::Ready, &[File::open(sys::own_binary()?)?.as_fd()])
    }

    /// Makes a slot, or replaces its note and log.
    pub fn hold(&self, slot: u64, note: &[u8], log: BorrowedFd) -> io::Result<()> {
        self.calls()
            .tell(&Request::Hold(SlotRecord { slot, note: note.to_vec(), program: None }), &[log])
    }

    /// Starts a program in a slot that is held, in place of one that has ended.
    pub fn spawn(&self, slot: u64, spawn: &Spawn) -> Result<Program, SpawnError> {
        let failed = |error: io::Error| SpawnError::Other(error.to_string());
        match self
            .calls()
            .call(&Request::Spawn { slot, spawn: spawn.clone() }, &[])
            .map_err(failed)?
        {
            (Reply::Spawned(record), mut message) => program(record?, &mut message).map_err(failed),
            _ => Err(failed(unexpected())),
        }
    }

    pub fn slots(&self) -> io::Result<Vec<Slot>> {
        let mut calls = self.calls();
        let mut slots = Vec::new();
        let mut next = Some(0);
        while let Some(from) = next
            && let Some(slot) = calls.first_slot_from(from)?
        {
            next = slot.slot.checked_add(1);
            slots.push(slot);
        }
        Ok(slots)
    }

    pub fn slot(&self, slot: u64) -> io::Result<Option<Slot>> {
        Ok(self.calls().first_slot_from(slot)?.filter(|found| found.slot == slot))
    }

    /// Forgets the slot's program and closes the keeper's copy of its PTY.
    pub fn release(&self, slot: u64) -> io::Result<()> {
        self.calls().tell(&Request::Release { slot }, &[])
    }

    /// Forgets the slot.
    pub fn remove(&self, slot: u64) -> io::Result<()> {
        self.calls().tell(&Request::Remove { slot }, &[])
    }

    /// When this server exits, `exe` takes its place; or the last good binary, if `exe` exits or
    /// takes ten seconds before it is ready.
    pub fn restart_as(&self, exe: &Path) -> io::Result<()> {
        self.calls().tell(&Request::RestartAs { exe: exe.into() }, &[])
    }

    /// Makes the keeper exit when this server does.
    pub fn shutdown(&self) -> io::Result<()> {
        self.calls().tell(&Request::Shutdown, &[])
    }

    /// After [`Event::Lost`]: starts the running binary with `keeper_args` as a new keeper, and
    /// hands it `slots`. Their programs will end with [`crate::Exit::Unknown`].
    ///
    /// That keeper cannot see this server's exit code either, so only [`Keeper::shutdown`] ends it.
    pub fn replace(&self, keeper_args: &[OsString], slots: Vec<Slot>) -> io::Result<()> {
        let mut calls = self.calls();
        let binary = sys::own_binary()?;
        let mut command = Command::new(&binary);
        let link =
            Link::to_child(command.arg0(&self.hello.exe).args(keeper_args).stderr(Stdio::null()))?;
        let child = command.spawn()?;
        // It holds the child's ends of the link, which would hide the new keeper's death.
        drop(command);
        self.pid.store(child.id(), Ordering::Relaxed);
        *calls = Calls(link.calls);
        self.listen(link.events, Some(child))?;

        let Hello { exe, inherited, .. } = &self.hello;
        let adopt =
            Request::Adopt { server: std::process::id(), exe: exe.clone(), inherited: *inherited };
        calls.tell(&adopt, &[self.lock.as_fd(), File::open(binary)?.as_fd()])?;
        // One slot that fails must not leave the others without a keeper.
        slots.into_iter().map(|slot| calls.hand_over(slot)).fold(Ok(()), Result::and)
    }

    fn calls(&self) -> MutexGuard<'_, Calls> {
        self.calls.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn listen(&self, mut events: Channel, child: Option<Child>) -> io::Result<()> {
        let on_event = Arc::clone(&self.on_event);
        let listen = move || {
            while let Ok(message) = events.receive() {
                // A newer keeper may have more to say than this server understands.
                if let Ok(event) = message.decode() {
                    on_event(event);
                }
            }
            if let Some(mut child) = child {
                let _ = child.wait();
            }
            on_event(Event::Lost);
        };
        std::thread::Builder::new().name("keeper-events".into()).spawn(listen).map(drop)
    }
}

struct Calls(Channel);

impl Calls {
    fn call(&mut self, request: &Request, fds: &[BorrowedFd]) -> io::Result<(Reply, Message)> {
        let message = self.0.send(request, fds).and_then(|()| self.0.receive()).map_err(
            |error| match error.kind() {
                ErrorKind::BrokenPipe | ErrorKind::ConnectionReset | ErrorKind::UnexpectedEof => {
                    io::Error::new(
                        ErrorKind::BrokenPipe,
                        "the keeper was killed and is being replaced; try again",
                    )
                }
                _ => error,
            },
        )?;
        match message.decode()? {
            Reply::Failed(why) => Err(io::Error::other(why)),
            reply => Ok((reply, message)),
        }
    }

    fn tell(&mut self, request: &Request, fds: &[BorrowedFd]) -> io::Result<()> {
        self.call(request, fds).map(drop)
    }

    fn first_slot_from(&mut self, from: u64) -> io::Result<Option<Slot>> {
        let (Reply::Slot(record), mut message) = self.call(&Request::Slot { from }, &[])? else {
            return Err(unexpected());
        };
        let Some(SlotRecord { slot, note, program: record }) = record else { return Ok(None) };
        let log = message.take_fd()?;
        Ok(Some(Slot {
            slot,
            note,
            log,
            program: record.map(|record| program(record, &mut message)).transpose()?,
        }))
    }

    fn hand_over(&mut self, Slot { slot, note, log, program }: Slot) -> io::Result<()> {
        let fds: Vec<_> = [log.as_fd()]
            .into_iter()
            .chain(program.iter().map(|program| program.pty.as_fd()))
            .collect();
        let program = program.as_ref().map(|&Program { run, pid, exit, suspended, .. }| {
            ProgramRecord { run, pid, exit, suspended }
        });
        self.tell(&Request::Hold(SlotRecord { slot, note, program }), &fds)
    }
}

fn program(
    ProgramRecord { run, pid, exit, suspended }: ProgramRecord,
    message: &mut Message,
) -> io::Result<Program> {
    Ok(Program { run, pid, pty: message.take_fd()?, exit, suspended })
}

fn unexpected() -> io::Error {
    io::Error::new(
        ErrorKind::InvalidData,
        "the keeper answered another question; run `troupe server stop`",
    )
}
