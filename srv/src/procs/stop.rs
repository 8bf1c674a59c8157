//! Ends a program together with everything that it started.

use std::collections::{HashMap, HashSet};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Weak};
use std::time::Duration;

use rustix::process::{Pid, Signal};
use tokio::io::Interest;
use tokio::time::{Instant, sleep, timeout_at};

use super::{Process, platform, process, register};

/// How long a killed process may take to go, as one in an uninterruptible wait does.
const KILL_WAIT: Duration = Duration::from_secs(2);
/// How often to look at a process whose end the system cannot announce.
const POLL: Duration = Duration::from_millis(10);

/// Ends `leader`'s session, the processes whose environment holds the entry `marker` (`NAME=value`),
/// and the descendants of both: with HUP and TERM, and after `grace` with KILL. Returns as soon as
/// all are gone, or with the pids of those that could not be ended.
pub async fn stop_tree(leader: Option<u32>, marker: &str, grace: Duration) -> Vec<u32> {
    let scanner = Scanner::shared();
    let (variable, value) = marker.split_once('=').unwrap_or((marker, ""));
    let kill_at = Instant::now() + grace;
    let mut give_up_at = None;
    let mut table = scanner.scan(variable).await;
    // A leader that ended a while ago may have passed its pid to another block's program.
    let mut session =
        leader.filter(|pid| table.markers.get(pid).is_none_or(|other| other == value));
    let leader_started = session.and_then(|pid| table.started(pid));
    let mut known = HashSet::new();

    // Processes fork while they are being ended, so only an empty scan says that all are gone.
    loop {
        session = session.filter(|&pid| {
            table.started(pid).is_none_or(|started| Some(started) == leader_started)
        });
        let found = table.with_descendants(|process| {
            Some(process.session) == session
                || table.markers.get(&process.pid).is_some_and(|found| found == value)
                || known.contains(&(process.pid, process.started))
        });
        if found.is_empty() {
            return Vec::new();
        }
        let mut members: Vec<Member> = found.into_iter().filter_map(Member::pin).collect();
        let now = Instant::now();
        let mut deadline = kill_at;
        for member in &members {
            if known.insert((member.pid, member.started)) && now < kill_at {
                for signal in [Signal::HUP, Signal::TERM, Signal::CONT] {
                    member.signal(signal);
                }
            }
        }
        if now >= kill_at {
            deadline = *give_up_at.get_or_insert(now + KILL_WAIT);
            let survivors: Vec<u32> = members.iter().map(|member| member.pid).collect();
            members.retain(|member| member.signal(Signal::KILL));
            if now >= deadline || members.is_empty() && !survivors.is_empty() {
                return survivors;
            }
        }
        for member in members {
            let _ = timeout_at(deadline, member.ended()).await;
        }
        table = scanner.scan(variable).await;
    }
}

/// A process that can be signalled with no risk of hitting a later owner of its pid.
struct Member {
    pid: u32,
    started: u64,
    target: Pid,
    pinned: Option<OwnedFd>,
}

impl Member {
    fn pin(&Process { pid, started, .. }: &Process) -> Option<Member> {
        let target = Pid::from_raw(pid.try_into().ok()?)?;
        Some(Member { pid, started, target, pinned: platform::pin(target) })
            .filter(Member::is_alive)
    }

    fn is_alive(&self) -> bool {
        process(self.pid).is_some_and(|process| process.started == self.started)
    }

    /// False if it is not ours to signal.
    fn signal(&self, signal: Signal) -> bool {
        platform::signal(self.target, self.pinned.as_ref(), signal) != Err(rustix::io::Errno::PERM)
    }

    async fn ended(mut self) {
        let watch = self.pinned.take().and_then(|fd| register(fd, Interest::READABLE).ok());
        if let Some(watch) = watch
            && watch.readable().await.is_ok()
        {
            return;
        }
        while self.is_alive() {
            sleep(POLL).await;
        }
    }
}

/// Every process but those of the server's own session, which holds its keeper too.
#[derive(Default)]
struct Table {
    processes: HashMap<u32, Process>,
    children: HashMap<u32, Vec<u32>>,
    /// The marker variable's value, in the processes that have it.
    markers: HashMap<u32, String>,
}

impl Table {
    fn read(variable: &str) -> Table {
        let own_session = process(std::process::id()).map(|server| server.session);
        let prefix = format!("{variable}=");
        let mut table = Table::default();
        for process in platform::pids()
            .into_iter()
            .filter_map(process)
            .filter(|p| Some(p.session) != own_session)
        {
            let environ = platform::environ(process.pid).unwrap_or_default();
            if let Some(value) =
                environ.split(|&byte| byte == 0).find_map(|e| e.strip_prefix(prefix.as_bytes()))
            {
                table.markers.insert(process.pid, String::from_utf8_lossy(value).into_owned());
            }
            table.children.entry(process.parent).or_default().push(process.pid);
            table.processes.insert(process.pid, process);
        }
        table
    }

    fn started(&self, pid: u32) -> Option<u64> {
        self.processes.get(&pid).map(|process| process.started)
    }

    /// Oldest first, so that a parent hears before it sees its children die.
    fn with_descendants(&self, is_root: impl Fn(&Process) -> bool) -> Vec<&Process> {
        let mut pending: Vec<u32> =
            self.processes.values().filter(|p| is_root(p)).map(|p| p.pid).collect();
        let mut seen = HashSet::new();
        while let Some(pid) = pending.pop() {
            if seen.insert(pid) {
                pending.extend(self.children.get(&pid).into_iter().flatten());
            }
        }
        let mut found: Vec<&Process> =
            seen.iter().filter_map(|pid| self.processes.get(pid)).collect();
        found.sort_by_key(|process| (process.started, process.pid));
        found
    }
}

/// Lets any number of stops share each reading of the process table.
#[derive(Default)]
struct Scanner {
    last: tokio::sync::Mutex<Option<Scan>>,
}

struct Scan {
    begun: std::time::Instant,
    variable: String,
    table: Arc<Table>,
}

impl Scanner {
    /// It lives, with its last table, only while some stop is under way.
    fn shared() -> Arc<Scanner> {
        static CURRENT: parking_lot::Mutex<Weak<Scanner>> = parking_lot::Mutex::new(Weak::new());
        let mut current = CURRENT.lock();
        let scanner = current.upgrade().unwrap_or_default();
        *current = Arc::downgrade(&scanner);
        scanner
    }

    /// A table whose reading began after this call did.
    async fn scan(&self, variable: &str) -> Arc<Table> {
        let asked = std::time::Instant::now();
        let mut last = self.last.lock().await;
        if let Some(scan) =
            last.as_ref().filter(|scan| scan.begun > asked && scan.variable == variable)
        {
            return Arc::clone(&scan.table);
        }
        let (begun, name) = (std::time::Instant::now(), variable.to_owned());
        // The task fails only when the runtime is shutting down.
        let table = Arc::new(
            tokio::task::spawn_blocking(move || Table::read(&name)).await.unwrap_or_default(),
        );
        *last = Some(Scan { begun, variable: variable.into(), table: Arc::clone(&table) });
        table
    }
}
