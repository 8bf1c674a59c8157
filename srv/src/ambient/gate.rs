//! Who may run, and when: a plain state machine over keys, generations and two pools of workers.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::ops::Range;
use std::time::Instant;

/// Neither class borrows the other's workers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Interactive,
    Background,
}

pub const WORKERS: usize = 5;

impl Class {
    fn workers(self) -> Range<usize> {
        match self {
            Class::Interactive => 0..2,
            Class::Background => 2..WORKERS,
        }
    }
}

/// Names one request.
pub type Ticket = u64;

pub struct Ask<K> {
    pub ticket: Ticket,
    pub key: K,
    pub generation: u64,
    pub class: Class,
    /// When it stops waiting for a worker.
    pub until: Option<Instant>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    /// A call as new or newer is in flight.
    Stale,
    /// With the call that it displaces, which must be cancelled.
    Admitted(Option<Ticket>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Run { ticket: Ticket, worker: usize },
    GiveUp(Ticket),
}

pub struct Gate<K> {
    /// The newest call in flight for each key, and its generation.
    holders: HashMap<K, (Ticket, u64)>,
    queue: VecDeque<Ask<K>>,
    /// A cancelled call keeps its worker until it has really ended.
    running: [Option<Ticket>; WORKERS],
}

impl<K: Clone + Eq + Hash> Gate<K> {
    pub fn new() -> Gate<K> {
        Gate { holders: HashMap::new(), queue: VecDeque::new(), running: [None; WORKERS] }
    }

    pub fn admit(&mut self, ask: Ask<K>) -> Admission {
        if self.holders.get(&ask.key).is_some_and(|&(_, generation)| generation >= ask.generation) {
            return Admission::Stale;
        }
        let displaced = self
            .holders
            .insert(ask.key.clone(), (ask.ticket, ask.generation))
            .map(|(ticket, _)| ticket);
        self.queue.retain(|waiting| Some(waiting.ticket) != displaced);
        self.queue.push_back(ask);
        Admission::Admitted(displaced)
    }

    /// The next thing to do. A free worker counts for more than a wait that has run out.
    pub fn step(&mut self, now: Instant) -> Option<Step> {
        let free = |class: Class| class.workers().find(|&worker| self.running[worker].is_none());
        let runnable =
            self.queue.iter().enumerate().find_map(|(at, ask)| Some((at, free(ask.class)?)));
        if let Some((at, worker)) = runnable {
            let ticket = self.queue.remove(at)?.ticket;
            self.running[worker] = Some(ticket);
            return Some(Step::Run { ticket, worker });
        }
        let late = self.queue.iter().position(|ask| ask.until.is_some_and(|until| until <= now))?;
        self.queue.remove(late).map(|ask| Step::GiveUp(ask.ticket))
    }

    /// When [`Gate::step`] will next have something to say, if nothing else happens.
    pub fn deadline(&self) -> Option<Instant> {
        self.queue.iter().filter_map(|ask| ask.until).min()
    }

    /// Frees all that a request holds. False if it was displaced, so that its reply is out of date.
    pub fn finish(&mut self, key: &K, ticket: Ticket) -> bool {
        self.queue.retain(|ask| ask.ticket != ticket);
        self.running
            .iter_mut()
            .for_each(|running| *running = running.filter(|&running| running != ticket));
        let current = self.holders.get(key).is_some_and(|&(holder, _)| holder == ticket);
        if current {
            self.holders.remove(key);
        }
        current
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const PATIENCE: Duration = Duration::from_secs(10);

    fn ask(ticket: Ticket, key: u8, generation: u64, class: Class, now: Instant) -> Ask<u8> {
        Ask {
            ticket,
            key,
            generation,
            class,
            until: (class == Class::Interactive).then(|| now + PATIENCE),
        }
    }

    fn steps(gate: &mut Gate<u8>, now: Instant) -> Vec<Step> {
        std::iter::from_fn(|| gate.step(now)).collect()
    }

    /// Both interactive workers are busy, with tickets and keys 0 and 1.
    fn busy(now: Instant) -> Gate<u8> {
        let mut gate = Gate::new();
        for n in 0..2 {
            gate.admit(ask(n.into(), n, 1, Class::Interactive, now));
        }
        assert_eq!(steps(&mut gate, now).len(), 2);
        gate
    }

    #[test]
    fn an_equal_or_older_generation_is_stale_only_while_a_call_is_in_flight() {
        let now = Instant::now();
        let mut gate = busy(now);
        for generation in [0, 1] {
            assert_eq!(
                gate.admit(ask(7, 0, generation, Class::Interactive, now)),
                Admission::Stale
            );
        }
        assert!(!gate.finish(&0, 7));
        assert!(gate.finish(&0, 0));
        assert_eq!(gate.admit(ask(8, 0, 0, Class::Interactive, now)), Admission::Admitted(None));
    }

    #[test]
    fn a_newer_generation_cancels_a_running_call_whose_end_leaves_the_key_alone() {
        let now = Instant::now();
        let mut gate = busy(now);
        assert_eq!(gate.admit(ask(7, 0, 2, Class::Interactive, now)), Admission::Admitted(Some(0)));
        assert_eq!(steps(&mut gate, now), [], "the cancelled call still has its worker");
        assert!(!gate.finish(&0, 0));
        assert_eq!(gate.admit(ask(8, 0, 2, Class::Interactive, now)), Admission::Stale);
        assert_eq!(steps(&mut gate, now), [Step::Run { ticket: 7, worker: 0 }]);
        assert!(gate.finish(&1, 1), "another key is untouched");
    }

    #[test]
    fn cancellation_beats_a_free_worker_which_beats_the_wait_limit() {
        let now = Instant::now();
        let mut gate = busy(now);
        for (ticket, key) in [(2, 2), (3, 3), (4, 4)] {
            gate.admit(ask(ticket, key, 1, Class::Interactive, now));
        }
        assert_eq!(gate.deadline(), Some(now + PATIENCE));
        gate.finish(&0, 0);
        gate.admit(ask(5, 2, 2, Class::Interactive, now + PATIENCE));
        assert_eq!(
            steps(&mut gate, now + PATIENCE),
            [Step::Run { ticket: 3, worker: 0 }, Step::GiveUp(4)]
        );
    }

    #[test]
    fn neither_class_borrows_and_the_background_waits_for_ever() {
        let now = Instant::now();
        let mut gate = Gate::new();
        for n in 0..4 {
            gate.admit(ask(n.into(), n, 1, Class::Background, now));
        }
        assert_eq!(steps(&mut gate, now + PATIENCE * 1000).len(), 3);
        let mut gate = busy(now);
        gate.admit(ask(2, 2, 1, Class::Interactive, now));
        assert_eq!(steps(&mut gate, now), []);
    }

    /// A run may end in a reply, a time-out or a panic: to the gate each is a `finish`, at any time.
    #[test]
    fn ten_thousand_random_requests_each_end_once_and_leak_nothing() {
        const REQUESTS: u64 = 10_000;
        let mut random = fastrand::Rng::with_seed(7);
        let (mut gate, mut now) = (Gate::new(), Instant::now());
        let mut asked: Vec<(u8, Class)> = Vec::new();
        let (mut running, mut ending) = (HashMap::new(), Vec::new());
        let (mut displaced, mut ends) =
            (std::collections::HashSet::new(), vec![0; REQUESTS as usize]);
        let (mut shown, mut given_up) = (0, 0);
        while (asked.len() as u64) < REQUESTS || !running.is_empty() || !ending.is_empty() {
            now += Duration::from_millis(random.u64(..1500));
            if (asked.len() as u64) < REQUESTS && random.u8(..10) < 5 {
                let (ticket, key) = (asked.len() as u64, random.u8(..24));
                let class = if random.bool() { Class::Interactive } else { Class::Background };
                asked.push((key, class));
                match gate.admit(ask(ticket, key, ticket / 50 + random.u64(..3), class, now)) {
                    Admission::Stale => ending.push((ticket, false)),
                    Admission::Admitted(None) => {}
                    Admission::Admitted(Some(old)) => {
                        displaced.insert(old);
                        let waiting = !running.values().any(|&ticket| ticket == old);
                        if waiting && !ending.iter().any(|&(ticket, _)| ticket == old) {
                            ending.push((old, false));
                        }
                    }
                }
            }
            if random.u8(..10) < 3 {
                ending.extend(
                    running
                        .remove(&random.usize(..WORKERS))
                        .map(|ticket| (ticket, random.u8(..4) > 0)),
                );
            }
            while !ending.is_empty() && random.u8(..10) < 7 {
                let (ticket, replied) = ending.swap_remove(random.usize(..ending.len()));
                ends[ticket as usize] += 1;
                if gate.finish(&asked[ticket as usize].0, ticket) && replied {
                    assert!(!displaced.contains(&ticket), "a superseded reply was shown");
                    shown += 1;
                }
            }
            for step in steps(&mut gate, now) {
                match step {
                    Step::Run { ticket, worker } => {
                        assert!(asked[ticket as usize].1.workers().contains(&worker));
                        assert!(!displaced.contains(&ticket), "a cancelled call was started");
                        assert_eq!(running.insert(worker, ticket), None, "two calls on one worker");
                    }
                    Step::GiveUp(ticket) => {
                        given_up += 1;
                        ending.push((ticket, false));
                    }
                }
            }
        }
        assert!(ends.iter().all(|&ends| ends == 1));
        assert!(
            gate.holders.is_empty() && gate.queue.is_empty() && gate.running == [None; WORKERS]
        );
        assert!([shown, given_up, displaced.len()].iter().all(|&count| count > 100));
    }
}
