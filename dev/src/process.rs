//! Running a command on pipes, with a deadline.

use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;
use rustix::process::Signal;
use serde_json::Value;

use crate::procs;
use crate::wait::{eventually, tail};

/// What a finished command printed and returned.
#[derive(Debug)]
pub struct Output {
    /// The exit code, or 128 plus the signal that ended it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    command: String,
}

impl Output {
    /// Standard output, given that the command succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(self.code == 0, "the command failed: {self:#?}");
        self.stdout
    }

    /// Standard output as JSON, given that the command succeeded.
    #[track_caller]
    pub fn json(self) -> Value {
        let text = self.ok();
        serde_json::from_str(&text).unwrap_or_else(|error| panic!("{error} in: {text}"))
    }

    /// Asserts the exit code, and an error of one line that contains `cause`.
    #[track_caller]
    pub fn assert_error(&self, code: i32, cause: &str) {
        assert!(
            self.code == code && self.stderr.lines().count() == 1 && self.stderr.contains(cause),
            "`{}` should exit {code} with one line about {cause:?}, but exited {} with {:?}",
            self.command,
            self.code,
            self.stderr,
        );
    }
}

/// A command in the background, killed on drop.
pub struct Running {
    child: Child,
    command: String,
    stdout: Collector,
    stderr: Collector,
}

impl Running {
    /// Starts `command` with `input` as the whole of its standard input.
    #[track_caller]
    pub fn start(command: &mut Command, input: impl Into<Vec<u8>>) -> Self {
        let words = [command.get_program()].into_iter().chain(command.get_args());
        let words: Vec<_> = words.map(|word| format!("{:.200}", word.to_string_lossy())).collect();
        let name = words.join(" ");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap_or_else(|error| panic!("{name}: {error}"));
        let (mut stdin, input) = (child.stdin.take().expect("piped"), input.into());
        thread::spawn(move || stdin.write_all(&input));
        let stdout = Collector::start(child.stdout.take().expect("piped"));
        let stderr = Collector::start(child.stderr.take().expect("piped"));
        Self { child, command: name, stdout, stderr }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        procs::signal(self.pid(), signal);
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// Standard output so far.
    pub fn stdout(&self) -> String {
        self.stdout.text()
    }

    /// Waits for a line of standard output that is JSON and `matches`.
    #[track_caller]
    pub fn wait_json(&self, matches: impl Fn(&Value) -> bool) -> Value {
        eventually(|| {
            let text = self.stdout();
            let mut values = text.lines().filter_map(|line| serde_json::from_str(line).ok());
            values.find(&matches).ok_or_else(|| self.describe("printed no such line"))
        })
    }

    /// Waits for the exit and for both pipes to close, as a shell's `$(...)` does.
    #[track_caller]
    pub fn finish(mut self) -> Output {
        let status = eventually(|| match self.child.try_wait() {
            Ok(Some(status)) if self.stdout.is_done() && self.stderr.is_done() => Ok(status),
            Ok(Some(_)) => Err(self.describe("ended, but its output is still held open")),
            _ => Err(self.describe("is still running")),
        });
        let (stdout, stderr) = (self.stdout.text(), self.stderr.text());
        Output { code: exit_code(status), stdout, stderr, command: self.command.clone() }
    }

    fn describe(&self, what: &str) -> String {
        let (stdout, stderr) = (tail(&self.stdout.bytes.lock()), tail(&self.stderr.bytes.lock()));
        format!("`{}` {what}\nstdout: {stdout}\nstderr: {stderr}", self.command)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// An exit status as a shell reports it.
pub(crate) fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0))
}

struct Collector {
    bytes: Arc<Mutex<Vec<u8>>>,
    thread: JoinHandle<()>,
}

impl Collector {
    fn start(mut pipe: impl Read + Send + 'static) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let sink = bytes.clone();
        let thread = thread::spawn(move || {
            let mut buffer = vec![0; 65536];
            while let Ok(count @ 1..) = pipe.read(&mut buffer) {
                sink.lock().extend_from_slice(&buffer[..count]);
            }
        });
        Self { bytes, thread }
    }

    fn is_done(&self) -> bool {
        self.thread.is_finished()
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock()).into_owned()
    }
}
