//! The terminal that a measured client runs in. Unlike a `Host` it emulates nothing, so that it
//! is never the bottleneck: it drains, answers a few queries and looks out for a marker.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use memchr::memmem::Finder;
use parking_lot::Mutex;

use crate::pty::Pty;

pub const COLS: u16 = 200;
pub const ROWS: u16 = 50;

/// A marker that takes longer than this to appear has been lost.
const PATIENCE: Duration = Duration::from_secs(20);

const ANSWERS: [(&str, &str); 2] = [("\x1b[6n", "\x1b[1;1R"), ("\x1b[c", "\x1b[?62;22c")];

/// No query or marker is longer than this.
const OVERLAP: usize = 4;

pub struct Client {
    child: Child,
    master: Arc<File>,
    marker: Arc<Mutex<Option<char>>>,
    seen: mpsc::Receiver<Instant>,
    received: Arc<AtomicUsize>,
}

impl Client {
    /// Starts `command`, already looking out for `marker`.
    pub fn start(command: Command, marker: char) -> Self {
        let pty = Pty::open(COLS, ROWS).expect("a PTY");
        let child = pty.spawn(command).expect("a client that starts");
        let (master, marker) = (Arc::new(pty.master), Arc::new(Mutex::new(Some(marker))));
        let (on_seen, seen) = mpsc::channel();
        let received = Arc::new(AtomicUsize::new(0));
        let shared = (master.clone(), marker.clone(), received.clone());
        thread::spawn(move || drain(&shared.0, &shared.1, &on_seen, &shared.2));
        Self { child, master, marker, seen, received }
    }

    /// How many bytes the client has written.
    pub fn received(&self) -> usize {
        self.received.load(Ordering::Relaxed)
    }

    /// When the marker arrived.
    pub fn marker_seen(&self) -> Instant {
        self.seen.recv_timeout(PATIENCE).expect("the marker on the client's screen")
    }

    /// The time from typing `key` to `marker` being painted.
    pub fn round_trip(&self, key: u8, marker: char) -> Duration {
        *self.marker.lock() = Some(marker);
        let start = Instant::now();
        (&*self.master).write_all(&[key]).expect("an open PTY");
        self.marker_seen() - start
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn drain(
    mut master: &File,
    marker: &Mutex<Option<char>>,
    on_seen: &mpsc::Sender<Instant>,
    received: &AtomicUsize,
) {
    let queries = ANSWERS.map(|(query, answer)| (Finder::new(query), answer));
    let mut buffer = vec![0; 1 << 16];
    while let Ok(count @ 1..) = master.read(&mut buffer[OVERLAP..]) {
        let now = Instant::now();
        received.fetch_add(count, Ordering::Relaxed);
        // What was just read, and enough before it to find a needle that straddles two reads.
        let window = |needle: &[u8]| &buffer[OVERLAP + 1 - needle.len()..OVERLAP + count];
        for (query, answer) in &queries {
            for _ in query.find_iter(window(query.needle())) {
                let _ = master.write_all(answer.as_bytes());
            }
        }
        let arrived = |marker: &mut char| {
            let needle = marker.to_string();
            memchr::memmem::find(window(needle.as_bytes()), needle.as_bytes()).is_some()
        };
        if marker.lock().take_if(arrived).is_some() {
            let _ = on_seen.send(now);
        }
        buffer.copy_within(count..count + OVERLAP, 0);
    }
}
