//! The program behind an [`App`](super::App): it obeys the test and reports what it reads.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::{process, thread};

use parking_lot::{Condvar, Mutex};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::termios::{OptionalActions, tcgetattr, tcgetwinsize, tcsetattr};

use super::wire::{self, Order, Report, Status};

struct Settings {
    reading: bool,
    echo: bool,
}

struct Puppet {
    tty: File,
    to_test: Mutex<UnixStream>,
    settings: Mutex<Settings>,
    changed: Condvar,
}

/// Standard input, as an unbuffered file that reads and writes, switched to raw mode.
pub(crate) fn raw_terminal() -> io::Result<File> {
    let tty = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut termios = tcgetattr(&tty)?;
    termios.make_raw();
    tcsetattr(&tty, OptionalActions::Now, &termios)?;
    Ok(tty)
}

/// Runs until told to exit, or until the test drops its end.
pub fn run(socket: &Path) -> anyhow::Result<()> {
    let tty = raw_terminal()?;
    let (signals, on_signal) = UnixStream::pair()?;
    signals.set_nonblocking(true)?;
    signal_hook::low_level::pipe::register(signal_hook::consts::SIGWINCH, on_signal)?;
    let from_test = UnixStream::connect(socket)?;
    let puppet: &Puppet = Box::leak(Box::new(Puppet {
        tty,
        to_test: Mutex::new(from_test.try_clone()?),
        settings: Mutex::new(Settings { reading: true, echo: false }),
        changed: Condvar::new(),
    }));
    thread::spawn(|| puppet.report_input());

    let mut resizes = 0;
    while let Ok((order, payload)) = wire::receive(&from_test) {
        match order {
            Order::Write { times } => {
                (0..times).try_for_each(|_| (&puppet.tty).write_all(&payload))?
            }
            Order::SetReading(reading) => puppet.settings.lock().reading = reading,
            Order::SetEcho(echo) => puppet.settings.lock().echo = echo,
            Order::Look => {}
            Order::Exit(code) => process::exit(code),
        }
        puppet.changed.notify_all();
        resizes += (&signals).read(&mut [0; 4096]).unwrap_or(0);
        let size = tcgetwinsize(&puppet.tty)?;
        let status = Status { cols: size.ws_col, rows: size.ws_row, resizes };
        wire::send(&*puppet.to_test.lock(), &Report::Done(status), &[])?;
    }
    Ok(())
}

impl Puppet {
    fn report_input(&self) -> io::Result<()> {
        let mut buffer = [0; 4096];
        loop {
            // Waiting here and not in `read` lets an order to stop reading take hold at once.
            if poll(&mut [PollFd::new(&self.tty, PollFlags::IN)], None).is_err() {
                continue;
            }
            let mut settings = self.settings.lock();
            self.changed.wait_while(&mut settings, |settings| !settings.reading);
            let count @ 1.. = (&self.tty).read(&mut buffer)? else { return Ok(()) };
            if settings.echo {
                (&self.tty).write_all(&buffer[..count])?;
            }
            wire::send(&*self.to_test.lock(), &Report::Input, &buffer[..count])?;
        }
    }
}
