//! A raw-mode program for a block: the test says what it writes, and sees what it reads.

pub mod puppet;
pub(crate) mod wire;

use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;

use parking_lot::Mutex;

use self::wire::{Order, Report, Status};
use crate::wait::{eventually, tail};
use crate::{DEADLINE, Sandbox, dev_bin};

/// The test's end. The program exits when this is dropped. Raw mode means that it must write
/// `\r\n` for a new line, and that Ctrl-C is only a byte to it.
pub struct App {
    /// The id of the block that it runs in.
    pub block: String,
    socket: UnixStream,
    done: Mutex<mpsc::Receiver<Status>>,
    /// What it has read and the test has not yet taken.
    input: Arc<Mutex<Vec<u8>>>,
}

impl App {
    /// `launch` gets the program's words, has them run and returns the block's id.
    /// [`Sandbox::app`] is the usual way.
    #[track_caller]
    pub fn start(sandbox: &Sandbox, launch: impl FnOnce(&[&str]) -> String) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let path = sandbox.root().join(format!("app{}", COUNT.fetch_add(1, Ordering::Relaxed)));
        let listener = UnixListener::bind(&path).expect("a socket for the app");
        listener.set_nonblocking(true).expect("a non-blocking socket");
        let block = launch(&[&dev_bin(), "app", &path.display().to_string()]);
        let (socket, _) =
            eventually(|| listener.accept().map_err(|_| format!("no app in {block}")));
        socket.set_nonblocking(false).expect("a blocking socket");

        let input = Arc::new(Mutex::new(Vec::new()));
        let (on_done, done) = mpsc::channel();
        let (reports, sink) = (socket.try_clone().expect("a second handle"), input.clone());
        thread::spawn(move || {
            while let Ok((report, payload)) = wire::receive(&reports) {
                match report {
                    Report::Input => sink.lock().extend_from_slice(&payload),
                    Report::Done(status) => drop(on_done.send(status)),
                }
            }
        });
        Self { block, socket, done: Mutex::new(done), input }
    }

    /// Returns once the bytes are in the PTY, which may be before the terminal has them.
    #[track_caller]
    pub fn write(&self, bytes: impl AsRef<[u8]>) {
        self.write_repeated(bytes, 1);
    }

    #[track_caller]
    pub fn write_repeated(&self, bytes: impl AsRef<[u8]>, times: usize) {
        self.order(Order::Write { times }, bytes.as_ref());
    }

    /// Writes, then waits until the terminal has taken it all in, by a status query whose
    /// answer is left out of the input. The bytes must not end inside an escape sequence.
    #[track_caller]
    pub fn show(&self, bytes: impl AsRef<[u8]>) {
        const ANSWER: &[u8] = b"\x1b[0n";
        self.write([bytes.as_ref(), b"\x1b[5n"].concat());
        self.wait_input(|input| {
            let at = memchr::memmem::find(input, ANSWER)?;
            input.drain(at..at + ANSWER.len());
            Some(())
        });
    }

    /// Takes the input up to and including the next `end`, waiting for it.
    #[track_caller]
    pub fn read_until(&self, end: impl AsRef<[u8]>) -> String {
        let end = end.as_ref();
        self.wait_input(|input| {
            let length = memchr::memmem::find(input, end)? + end.len();
            Some(String::from_utf8_lossy(input.drain(..length).as_slice()).into_owned())
        })
    }

    /// Asserts that the next input is exactly `bytes`, and takes it. To prove that something
    /// did not arrive, send a marker after it and expect the marker.
    #[track_caller]
    pub fn expect(&self, bytes: impl AsRef<[u8]>) {
        let wanted = bytes.as_ref();
        let read: Vec<u8> = self.wait_input(|input| {
            let settled = input.len() >= wanted.len() || !wanted.starts_with(input);
            settled.then(|| input.drain(..wanted.len().min(input.len())).collect())
        });
        assert!(read == wanted, "the app read {}\ninstead of {}", tail(&read), tail(wanted));
    }

    /// The input not yet taken.
    pub fn pending(&self) -> Vec<u8> {
        self.input.lock().clone()
    }

    /// Stops or resumes reading the terminal.
    #[track_caller]
    pub fn set_reading(&self, reading: bool) {
        self.order(Order::SetReading(reading), &[]);
    }

    /// Whether it writes back what it reads.
    #[track_caller]
    pub fn set_echo(&self, echo: bool) {
        self.order(Order::SetEcho(echo), &[]);
    }

    /// Its terminal's columns and rows.
    #[track_caller]
    pub fn size(&self) -> (u16, u16) {
        let status = self.order(Order::Look, &[]);
        (status.cols, status.rows)
    }

    /// How many SIGWINCHs it has had.
    #[track_caller]
    pub fn resizes(&self) -> usize {
        self.order(Order::Look, &[]).resizes
    }

    #[track_caller]
    pub fn exit(&self, code: i32) {
        wire::send(&self.socket, &Order::Exit(code), &[]).expect("a live app");
    }

    #[track_caller]
    fn order(&self, order: Order, payload: &[u8]) -> Status {
        let done = self.done.lock();
        wire::send(&self.socket, &order, payload).expect("a live app");
        done.recv_timeout(DEADLINE).expect("an app that is neither stuck nor dead")
    }

    #[track_caller]
    fn wait_input<T>(&self, mut take: impl FnMut(&mut Vec<u8>) -> Option<T>) -> T {
        eventually(|| {
            let mut input = self.input.lock();
            take(&mut input).ok_or_else(|| format!("the app has read {}", tail(&input)))
        })
    }
}

impl Drop for App {
    fn drop(&mut self) {
        let _ = self.socket.shutdown(Shutdown::Both);
    }
}
