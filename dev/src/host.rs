//! A fake host terminal: it holds a client's PTY, shows what it paints and answers its queries.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use alacritty_terminal::event::{Event, EventListener, WindowSize};
use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::term::test::TermSize;
use alacritty_terminal::term::{Config, Term};
use alacritty_terminal::vte::ansi::Processor;
use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::termios::{tcgetattr, tcsetwinsize};

use crate::process::exit_code;
use crate::pty::{Pty, winsize};
use crate::wait::{eventually, tail};
use crate::{NamedColor, Rgb, Screen, Signal, procs};

#[derive(Clone, Copy)]
pub struct HostOptions {
    pub cols: u16,
    pub rows: u16,
    /// Whether it knows the kitty keyboard protocol.
    pub kitty: bool,
    pub foreground: Rgb,
    pub background: Rgb,
}

impl Default for HostOptions {
    fn default() -> Self {
        let foreground = Rgb { r: 0xdd, g: 0xdd, b: 0xdd };
        let background = Rgb { r: 0x11, g: 0x11, b: 0x11 };
        Self { cols: 120, rows: 40, kitty: false, foreground, background }
    }
}

/// A terminal with one command in it, which is killed on drop.
pub struct Host {
    child: Child,
    state: Arc<Mutex<State>>,
    slave: OwnedFd,
    first_termios: String,
    /// A byte on this makes the I/O thread look at the state again.
    waker: UnixStream,
    thread: Option<JoinHandle<()>>,
}

impl Host {
    /// Runs a command from [`Sandbox::troupe`](crate::Sandbox::troupe) or `Sandbox::command`.
    #[track_caller]
    pub fn start(command: Command, options: HostOptions) -> Self {
        let pty = Pty::open(options.cols, options.rows).expect("a PTY");
        let first_termios = termios(&pty.slave);
        let child = pty.spawn(command).expect("a command that starts");
        rustix::io::ioctl_fionbio(&pty.master, true).expect("a non-blocking PTY");
        let (sender, events) = mpsc::channel();
        let config = Config { kitty_keyboard: options.kitty, ..Config::default() };
        let size = TermSize::new(options.cols.into(), options.rows.into());
        let state = Arc::new(Mutex::new(State {
            master: Some(Arc::new(pty.master)),
            term: Term::new(config, &size, Listener(sender)),
            parser: Processor::new(),
            events,
            options,
            reading: true,
            unsent: VecDeque::new(),
            received: Vec::new(),
            last_received: Instant::now(),
            title: String::new(),
            clipboard: None,
        }));
        let (waker, woken) = UnixStream::pair().expect("a socket pair");
        let shared = state.clone();
        let thread = Some(thread::spawn(move || serve(&shared, woken)));
        Self { child, state, slave: pty.slave, first_termios, waker, thread }
    }

    /// Types bytes. It never blocks: what the client does not take yet is queued.
    pub fn send(&self, bytes: impl AsRef<[u8]>) {
        self.change(|state| {
            state.unsent.extend(bytes.as_ref());
            state.write();
        });
    }

    pub fn resize(&self, cols: u16, rows: u16) {
        self.change(|state| {
            state.term.resize(TermSize::new(cols.into(), rows.into()));
            tcsetwinsize(&self.slave, winsize(cols, rows)).expect("an open PTY");
        });
    }

    /// Stops or resumes taking the client's output, like a stalled connection.
    pub fn set_reading(&self, reading: bool) {
        self.change(|state| state.reading = reading);
    }

    /// Changes the colours that later queries are answered with.
    pub fn set_colors(&self, foreground: Rgb, background: Rgb) {
        self.change(|state| {
            state.options = HostOptions { foreground, background, ..state.options }
        });
    }

    pub fn screen(&self) -> Screen {
        Screen::of(&self.state.lock().term)
    }

    /// Waits until the screen satisfies `holds`, and returns that screen.
    #[track_caller]
    pub fn wait(&self, holds: impl Fn(&Screen) -> bool) -> Screen {
        eventually(|| match self.screen() {
            screen if holds(&screen) => Ok(screen),
            screen => Err(format!("the host shows {screen:?}")),
        })
    }

    #[track_caller]
    pub fn wait_text(&self, text: &str) -> Screen {
        self.wait(|screen| screen.contains(text))
    }

    /// Every byte that the client has written.
    pub fn received(&self) -> Vec<u8> {
        self.state.lock().received.clone()
    }

    /// When the latest of them came.
    pub fn last_received(&self) -> Instant {
        self.state.lock().last_received
    }

    /// Waits until the client has written these bytes.
    #[track_caller]
    pub fn wait_received(&self, bytes: impl AsRef<[u8]>) {
        eventually(|| {
            let received = &self.state.lock().received;
            let found = memchr::memmem::find(received, bytes.as_ref());
            found.ok_or_else(|| format!("the host received {}", tail(received)))
        });
    }

    pub fn title(&self) -> String {
        self.state.lock().title.clone()
    }

    /// The last text stored with OSC 52.
    pub fn clipboard(&self) -> Option<String> {
        self.state.lock().clipboard.clone()
    }

    /// Whether the line settings (echo, raw mode and so on) are those that the command found.
    pub fn termios_is_as_before(&self) -> bool {
        termios(&self.slave) == self.first_termios
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        procs::signal(self.pid(), signal);
    }

    /// Closes the terminal, as closing its window does.
    pub fn hang_up(&mut self) {
        self.change(|state| state.master = None);
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }

    /// Waits for the command to end and for its last output. Returns its code, or 128 + signal.
    #[track_caller]
    pub fn wait_exit(&mut self) -> i32 {
        let status = eventually(|| match self.child.try_wait() {
            Ok(Some(status)) => Ok(status),
            _ => Err(format!("the command still runs, on {:?}", self.screen())),
        });
        while self.state.lock().read() {}
        exit_code(status)
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock());
        let _ = (&self.waker).write(&[0]);
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = self.child.kill();
        self.hang_up();
        let _ = self.child.wait();
    }
}

fn termios(tty: &OwnedFd) -> String {
    format!("{:?}", tcgetattr(tty).expect("an open PTY"))
}

struct Listener(mpsc::Sender<Event>);

impl EventListener for Listener {
    fn send_event(&self, event: Event) {
        let _ = self.0.send(event);
    }
}

struct State {
    /// `None` after a hang-up.
    master: Option<Arc<File>>,
    term: Term<Listener>,
    parser: Processor,
    events: mpsc::Receiver<Event>,
    options: HostOptions,
    reading: bool,
    unsent: VecDeque<u8>,
    received: Vec<u8>,
    last_received: Instant,
    title: String,
    clipboard: Option<String>,
}

impl State {
    /// Takes one piece of the client's output. Returns whether there was any.
    fn read(&mut self) -> bool {
        let Some(mut master) = self.master.as_deref() else { return false };
        let mut buffer = [0; 16384];
        let Ok(count @ 1..) = master.read(&mut buffer) else { return false };
        self.last_received = Instant::now();
        self.received.extend_from_slice(&buffer[..count]);
        self.parser.advance(&mut self.term, &buffer[..count]);
        while let Ok(event) = self.events.try_recv() {
            self.handle(event);
        }
        true
    }

    fn write(&mut self) {
        let Some(mut master) = self.master.as_deref() else { return };
        while let Ok(count @ 1..) = master.write(self.unsent.make_contiguous()) {
            self.unsent.drain(..count);
        }
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::PtyWrite(reply) => self.unsent.extend(reply.bytes()),
            Event::ColorRequest(index, reply) => {
                self.unsent.extend(reply(self.color(index)).bytes())
            }
            Event::TextAreaSizeRequest(reply) => {
                let (num_lines, num_cols) =
                    (self.term.screen_lines() as u16, self.term.columns() as u16);
                let size = WindowSize { num_lines, num_cols, cell_width: 8, cell_height: 16 };
                self.unsent.extend(reply(size).bytes());
            }
            Event::Title(title) => self.title = title,
            Event::ResetTitle => self.title.clear(),
            Event::ClipboardStore(_, text) => self.clipboard = Some(text),
            _ => {}
        }
    }

    /// Palette entry N is the grey `(N, N, N)`, so that a test can tell which was asked for.
    fn color(&self, index: usize) -> Rgb {
        match u8::try_from(index) {
            Ok(grey) => Rgb { r: grey, g: grey, b: grey },
            Err(_) if index == NamedColor::Background as usize => self.options.background,
            Err(_) => self.options.foreground,
        }
    }
}

fn serve(state: &Mutex<State>, mut woken: UnixStream) {
    loop {
        let mut wanted = PollFlags::empty();
        let master = {
            let mut state = state.lock();
            if state.reading {
                state.read();
            }
            state.write();
            wanted.set(PollFlags::IN, state.reading);
            wanted.set(PollFlags::OUT, !state.unsent.is_empty());
            state.master.clone()
        };
        let Some(master) = master else { return };
        let mut fds = [PollFd::new(&woken, PollFlags::IN), PollFd::new(&master, wanted)];
        if poll(&mut fds, None).is_ok() && !fds[0].revents().is_empty() {
            let _ = woken.read(&mut [0; 256]);
        }
    }
}
