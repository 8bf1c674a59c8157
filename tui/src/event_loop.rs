//! The client's one loop: waits on the host, the server and signals, and has no timer at rest.

use std::io::Read;
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH};
use troupe_proto::error::Doing;
use troupe_proto::{ErrorKind, Result};

use crate::Options;
use crate::app::App;
use crate::eager::Eager;
use crate::host::Host;
use crate::server::Server;

const START_UP: Duration = Duration::from_secs(1);

/// Attaches, and returns why the client ended. By then the host terminal is as it was found.
pub fn run(options: Options) -> Result<String> {
    // A panic's own message goes to the alternate screen, and is gone with it.
    catch_unwind(AssertUnwindSafe(|| attach(options))).unwrap_or_else(|panic| {
        let literal = panic.downcast_ref::<&str>().copied();
        let cause =
            literal.or(panic.downcast_ref::<String>().map(String::as_str)).unwrap_or_default();
        Err(ErrorKind::Failed.with(format_args!(
            "the client crashed ({cause}); every program is still running, so attach again"
        )))
    })
}

fn attach(options: Options) -> Result<String> {
    let (mut woken, waker) = UnixStream::pair().doing("make a pipe")?;
    let flag = |signals: &[i32]| -> std::io::Result<Arc<AtomicBool>> {
        let raised = Arc::new(AtomicBool::new(false));
        for &signal in signals {
            signal_hook::flag::register(signal, raised.clone())?;
            signal_hook::low_level::pipe::register(signal, waker.try_clone()?)?;
        }
        Ok(raised)
    };
    let size = Host::measure()?;
    let server = Server::attach(&options, waker.try_clone().doing("make a pipe")?)?;
    let ended = flag(&[SIGTERM, SIGHUP, SIGINT, SIGQUIT]).doing("catch signals")?;
    let resized = flag(&[SIGWINCH, SIGCONT]).doing("catch signals")?;
    let stopped = flag(&[SIGTSTP]).doing("catch signals")?;
    let others = Server::others(&options, &waker).doing("make a pipe")?;
    let (trim_memory, mut trim_at) = (options.trim_memory, Some(Instant::now() + START_UP));
    let mut app = App::new(options, Host::take(size)?, server, others);
    app.resize();

    let mut eager = Eager::default();
    loop {
        app.settle(Instant::now());
        if let Some(ending) = app.ending.take() {
            return ending;
        }
        if trim_at.take_if(|due| *due <= Instant::now()).is_some() {
            trim_memory();
        }
        let deadline = app.deadline().into_iter().chain(trim_at).min();
        let [signalled, typed, told] = wait(&app, &woken, deadline, &mut eager)?;
        if signalled {
            let _ = woken.read(&mut [0; 64]);
            if ended.load(Ordering::Relaxed) {
                return Ok("detached by a signal".into());
            }
            if stopped.swap(false, Ordering::Relaxed) {
                app.suspend();
            }
            if resized.swap(false, Ordering::Relaxed) {
                app.resize();
            }
        }
        if typed && !app.host.read() {
            return Ok("detached: the terminal went away".into());
        }
        if typed {
            eager.typed();
        } else if told {
            eager.answered();
        }
        if told || signalled {
            app.receive();
        }
    }
}

/// Whether the waker, the host and any server have something to read.
fn wait(
    app: &App,
    woken: &UnixStream,
    deadline: Option<Instant>,
    eager: &mut Eager,
) -> Result<[bool; 3]> {
    let flags = |read, write| {
        let mut flags = PollFlags::empty();
        flags.set(PollFlags::IN, read);
        flags.set(PollFlags::OUT, write);
        flags
    };
    let link = &app.server.link;
    let (input, output) = (rustix::stdio::stdin(), rustix::stdio::stdout());
    let mut fds =
        vec![PollFd::new(woken, PollFlags::IN), PollFd::new(&input, flags(!link.is_full(), false))];
    let links = app.others.iter().map(|other| &other.link).chain([link]);
    fds.extend(
        links.filter_map(|link| Some(PollFd::new(link.stream()?, flags(true, link.is_behind())))),
    );
    let count = fds.len();
    fds.extend(app.host.is_behind().then(|| PollFd::new(&output, PollFlags::OUT)));
    let left = deadline.map(|due| due.saturating_duration_since(Instant::now()));
    let timeout = left.and_then(|left| Timespec::try_from(left).ok());
    let mut polled = Ok(0);
    while polled == Ok(0) && eager.pause() {
        polled = poll(&mut fds, Some(&Timespec::default()));
    }
    if polled == Ok(0) {
        polled = poll(&mut fds, timeout.as_ref());
    }
    match polled {
        Ok(_) | Err(rustix::io::Errno::INTR) => {}
        Err(error) => return Err(ErrorKind::Failed.with(format_args!("cannot poll: {error}"))),
    }
    let ready = |fd: &PollFd| fd.revents().intersects(!PollFlags::OUT);
    Ok([ready(&fds[0]), ready(&fds[1]), fds[2..count].iter().any(ready)])
}
