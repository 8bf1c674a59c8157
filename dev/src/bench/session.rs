//! One subject, running load programs, with a client attached.

use std::collections::BTreeMap;
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::{Duration, Instant};
use std::{fs, thread};

use super::client::Client;
use super::load::{Order, echo_of};
use super::subject::{Place, Subject};
use super::{millis, usage};
use crate::app::wire;
use crate::{Sandbox, dev_bin, eventually, pss_kb, wake_ups};

/// Painted by the first block, to show that the client is up.
pub const READY: char = 'Ω';

/// A subject that still has orders open this long after its start "did not finish".
const BUDGET: Duration = Duration::from_secs(30);

/// Under Troupe, load program 0 is block `b1`, and so on.
pub struct Session {
    client: Option<Client>,
    loads: Vec<UnixStream>,
    subject: Subject,
    deadline: Instant,
    pub sandbox: Sandbox,
}

impl Session {
    pub fn start(subject: Subject, blocks: usize) -> Self {
        Self::start_in(Sandbox::new(), subject, blocks, Place::Tabs)
    }

    pub fn start_in(sandbox: Sandbox, subject: Subject, blocks: usize, place: Place) -> Self {
        let deadline = Instant::now() + BUDGET;
        let socket = sandbox.root().join("load").display().to_string();
        let listener = UnixListener::bind(&socket).expect("a socket for the load programs");
        listener.set_nonblocking(true).expect("a non-blocking socket");
        let program =
            |index: usize| vec![dev_bin(), "load".into(), socket.clone(), index.to_string()];
        let programs: Vec<_> = (0..blocks).map(program).collect();
        let client = Client::start(subject.open(&sandbox, &programs, place), READY);
        let mut loads = BTreeMap::<usize, _>::new();
        while loads.len() < blocks {
            let (load, _) = eventually(|| {
                assert!(Instant::now() < deadline, "only {} programs started", loads.len());
                listener.accept().map_err(|error| error.to_string())
            });
            loads.insert(wire::receive(&load).expect("the program's index").0, load);
        }
        let loads = loads.into_values().collect();
        let session = Self { client: Some(client), loads, subject, deadline, sandbox };
        session.print(0, &READY.to_string());
        session.client().marker_seen();
        session
    }

    fn client(&self) -> &Client {
        self.client.as_ref().expect("an attached client")
    }

    pub fn detach(&mut self) {
        self.client = None;
    }

    /// The time from the first byte until the subject answers a query sent after the last.
    pub fn print(&self, block: usize, text: &str) -> Duration {
        self.send(block, &Order::Print, text.as_bytes())
    }

    pub fn order(&self, block: usize, order: Order) {
        self.send(block, &order, &[]);
    }

    fn send(&self, block: usize, order: &Order, payload: &[u8]) -> Duration {
        let load = &self.loads[block];
        let left = self.deadline.saturating_duration_since(Instant::now());
        load.set_read_timeout(Some(left)).expect("time left");
        wire::send(load, order, payload).expect("a live load program");
        wire::receive(load).expect("an answer in time").0
    }

    pub fn fill_history(&self, lines: usize) {
        (0..self.loads.len()).for_each(|block| self.order(block, Order::History(lines)));
    }

    /// Types keys at block 0, which must be echoing, and returns each one's delay in milliseconds.
    /// The uneven pauses keep the keys from falling into step with a frame timer.
    pub fn type_keys(&self, count: usize) -> Vec<f64> {
        let mut rng = fastrand::Rng::with_seed(1);
        let keys = (b'a'..=b'p').cycle().take(count.next_multiple_of(16));
        keys.map(|key| {
            thread::sleep(Duration::from_micros(rng.u64(2000..6000)));
            millis(self.client().round_trip(key, echo_of(key)))
        })
        .collect()
    }

    /// The subject's own processes: client, server and any other, but not the programs in it.
    /// With no multiplexer, the one that reads the PTY is this one.
    fn processes(&self) -> Vec<u32> {
        if self.subject == Subject::Bare {
            return vec![std::process::id()];
        }
        let is_subject = |pid: &u32| {
            let exe = fs::read_link(format!("/proc/{pid}/exe")).unwrap_or_default();
            let name = exe.file_name().unwrap_or_default().to_string_lossy();
            name.starts_with(&self.subject.to_string()) && name != "troupe-dev"
        };
        let processes: Vec<_> = self.sandbox.processes().into_iter().filter(is_subject).collect();
        assert!(processes.len() >= 2, "found no client and server to measure");
        processes
    }

    /// The processor time that the subject uses while `work` runs.
    pub fn cpu_during(&self, work: impl FnOnce()) -> Duration {
        let processes = self.processes();
        let used = || processes.iter().map(|&pid| usage::cpu_time(pid)).sum::<Duration>();
        let before = used();
        work();
        used() - before
    }

    /// How many bytes the client writes to its terminal while `work` runs.
    pub fn bytes_during(&self, work: impl FnOnce()) -> f64 {
        let before = self.client().received();
        work();
        (self.client().received() - before) as f64
    }

    /// The subject's share of one core over the next `span`, in per cent.
    pub fn cpu_share(&self, span: Duration) -> f64 {
        100.0 * self.cpu_during(|| thread::sleep(span)).div_duration_f64(span)
    }

    pub fn wake_ups(&self) -> u64 {
        self.processes().into_iter().map(wake_ups).sum()
    }

    pub fn pss_mb(&self) -> f64 {
        self.processes().into_iter().map(pss_kb).sum::<u64>() as f64 * 1024.0 / 1e6
    }
}
