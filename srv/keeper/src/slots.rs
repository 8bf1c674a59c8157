//! What the keeper holds for each block: a note, a log, and a program with its PTY and exit status.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use crate::protocol::{Inherited, ProgramRecord, SlotRecord};
use crate::spawn::{Pty, spawn};
use crate::{Event, Exit, Spawn, SpawnError, sys};

#[derive(Default)]
pub struct Slots {
    slots: BTreeMap<u64, Held>,
    /// The slot of each program that has not ended, by pid.
    live: HashMap<u32, u64>,
    /// Programs of an earlier keeper, which send us no SIGCHLD.
    watched: HashMap<u32, OwnedFd>,
}

struct Held {
    note: Vec<u8>,
    log: OwnedFd,
    program: Option<(ProgramRecord, Pty)>,
}

impl Slots {
    pub fn hold(&mut self, slot: u64, note: Vec<u8>, log: OwnedFd) {
        let program = self.slots.remove(&slot).and_then(|held| held.program);
        self.slots.insert(slot, Held { note, log, program });
    }

    /// Takes over a program that an earlier keeper started. Returns its end, if that has already come.
    pub fn adopt(
        &mut self,
        slot: u64,
        program: ProgramRecord,
        master: OwnedFd,
    ) -> io::Result<Option<Event>> {
        let held = self.slots.get_mut(&slot).ok_or(io::ErrorKind::NotFound)?;
        // Only a parent hears that a process continues, so "suspended" would stick for good.
        held.program =
            Some((ProgramRecord { suspended: false, ..program }, Pty::from_master(master)?));
        if program.exit.is_some() {
            return Ok(None);
        }
        self.live.insert(program.pid, slot);
        match sys::watch(sys::pid(program.pid)?) {
            Ok(watch) => {
                self.watched.insert(program.pid, watch);
                Ok(None)
            }
            Err(error) if error.raw_os_error() == Some(libc::ESRCH) => {
                Ok(self.ended(program.pid, Exit::Unknown))
            }
            Err(error) => Err(error),
        }
    }

    pub fn spawn(
        &mut self,
        slot: u64,
        wanted: &Spawn,
        inherited: Inherited,
    ) -> Result<(ProgramRecord, BorrowedFd<'_>), SpawnError> {
        let held = self
            .slots
            .get_mut(&slot)
            .ok_or_else(|| SpawnError::Other("the keeper has no such block".into()))?;
        let program = match held.program.take_if(|(program, _)| program.run == wanted.run) {
            Some(same_run) => same_run,
            None if held.program.as_ref().is_some_and(|(program, _)| program.exit.is_none()) => {
                return Err(SpawnError::Other(
                    "the block's last program is still running; stop it first".into(),
                ));
            }
            None => {
                let (pid, pty) = spawn(wanted, inherited)?;
                self.live.insert(pid, slot);
                (ProgramRecord { run: wanted.run, pid, exit: None, suspended: false }, pty)
            }
        };
        let (program, pty) = held.program.insert(program);
        Ok((*program, pty.master.as_fd()))
    }

    pub fn first_from(&self, from: u64) -> Option<(SlotRecord, Vec<BorrowedFd<'_>>)> {
        let (&slot, held) = self.slots.range(from..).next()?;
        let program = held.program.as_ref();
        let record = SlotRecord {
            slot,
            note: held.note.clone(),
            program: program.map(|(program, _)| *program),
        };
        Some((
            record,
            [held.log.as_fd()]
                .into_iter()
                .chain(program.map(|(_, pty)| pty.master.as_fd()))
                .collect(),
        ))
    }

    pub fn release(&mut self, slot: u64) {
        let program = self.slots.get_mut(&slot).and_then(|held| held.program.take());
        // The pid of a program that has ended may belong to another one by now.
        if let Some((ProgramRecord { pid, exit: None, .. }, _)) = program {
            self.live.remove(&pid);
            self.watched.remove(&pid);
        }
    }

    pub fn remove(&mut self, slot: u64) {
        self.release(slot);
        self.slots.remove(&slot);
    }

    pub fn any_running(&self) -> bool {
        !self.live.is_empty()
    }

    pub fn watched(&self) -> impl Iterator<Item = (u32, BorrowedFd<'_>)> {
        self.watched.iter().map(|(&pid, watch)| (pid, watch.as_fd()))
    }

    pub fn ended(&mut self, pid: u32, exit: Exit) -> Option<Event> {
        self.watched.remove(&pid);
        let slot = self.live.remove(&pid)?;
        let program = self.program(slot)?;
        (program.exit, program.suspended) = (Some(exit), false);
        Some(Event::Exited { slot, run: program.run, exit })
    }

    pub fn set_suspended(&mut self, pid: u32, suspended: bool) -> Option<Event> {
        let slot = *self.live.get(&pid)?;
        let program = self.program(slot)?;
        program.suspended = suspended;
        Some(Event::Suspended { slot, run: program.run, suspended })
    }

    fn program(&mut self, slot: u64) -> Option<&mut ProgramRecord> {
        self.slots.get_mut(&slot)?.program.as_mut().map(|(program, _)| program)
    }
}
