//! The rules of a block's life, as a plain state machine.
//!
//! Its [`Phase`] says what must be under way, and is stored before the actor acts on it. So an actor
//! that starts after a crash needs no history: it carries on with the phase that it finds.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use troupe_keeper::Exit;
use troupe_proto::block::{RestartPolicy, Status};
use troupe_proto::config::RestartLimits;
use troupe_proto::units::Timestamp;

/// At a shutdown, programs are signalled up to this long before the server is.
const SHUTDOWN_WINDOW: Duration = Duration::from_secs(5);
const MAX_BACKOFF: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Life {
    pub status: Status,
    pub phase: Phase,
    /// How many times a program has been started, or tried.
    pub run: u64,
    pub restarts: u32,
    pub exit: Option<Exit>,
    pub reason: Option<String>,
    /// Up, and not failing its probe.
    pub serving: bool,
    /// Its program went with the server, and nobody has asked for it since.
    pub interrupted: bool,
    /// It has been up since it was last started on request.
    been_up: bool,
    crashes: Vec<Timestamp>,
    failed_attempts: u32,
    /// When it ended by itself, if a shutdown may have been the cause.
    ended_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Phase {
    Idle,
    /// Ending what is left of the last run.
    Clearing(Next),
    Spawning,
    Probing {
        until: Timestamp,
    },
    Up,
    Backoff {
        until: Timestamp,
    },
    Removing,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Next {
    Start,
    Restart,
    Backoff { until: Timestamp },
    Rest(Status),
    Remove,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    Start,
    Restart,
    Stop,
    Remove,
    /// Removes a block whose program has ended, and spares what it left running on purpose.
    Close,
    /// The server is stopping: on request, or by a signal.
    Interrupt {
        by_signal: bool,
    },
    /// The program went with the last server, which was last known to be alive at this time.
    Vanished {
        last_seen: Timestamp,
    },
    /// The runtime holds this run, which may never have been stored.
    Found {
        run: u64,
    },
    Cleared {
        exit: Option<Exit>,
        survivors: Vec<u32>,
    },
    Spawned,
    SpawnFailed {
        reason: String,
        permanent: bool,
    },
    Probed {
        passed: bool,
    },
    Ended(Exit),
    /// The phase's time is up.
    Due,
}

pub struct Rules<'a> {
    pub policy: RestartPolicy,
    /// How long a run has to pass its probe, if it has one.
    pub probe_time: Option<Duration>,
    pub limits: &'a RestartLimits,
    /// From 0 to 1: spreads the retries of blocks that failed together.
    pub jitter: f64,
}

/// An end by INT, TERM or HUP was meant by somebody, also when a wrapper reports it as 128 + n.
fn is_failure(exit: Exit) -> bool {
    let meant = |signal| [libc::SIGINT, libc::SIGTERM, libc::SIGHUP].contains(&signal);
    match exit {
        Exit::Code(0) | Exit::Unknown => false,
        Exit::Code(code) => !meant(code - 128),
        Exit::Signal(signal) => !meant(signal),
    }
}

impl Life {
    pub fn new() -> Life {
        Life {
            status: Status::Provisioned,
            phase: Phase::Idle,
            run: 0,
            restarts: 0,
            exit: None,
            reason: None,
            serving: false,
            interrupted: false,
            been_up: false,
            crashes: Vec::new(),
            failed_attempts: 0,
            ended_at: None,
        }
    }

    /// An input that does not fit the phase is stale, and changes nothing.
    pub fn step(&mut self, input: Input, now: Timestamp, rules: &Rules) {
        use Phase::*;
        match (self.phase, input) {
            (Removing, _) => {}
            (Clearing(next), Input::Cleared { exit, survivors }) => {
                self.cleared(next, exit, &survivors)
            }
            (Clearing(Next::Remove), _) => {}
            (_, Input::Remove) => self.phase = Clearing(Next::Remove),
            (Idle, Input::Close) => self.phase = Removing,

            (Idle | Backoff { .. }, Input::Start) => self.on_request(Next::Start),
            (_, Input::Restart) => self.on_request(Next::Restart),
            (Idle, Input::Stop) => {
                (self.interrupted, self.ended_at) = (false, None);
                self.phase = Clearing(Next::Rest(self.status));
            }
            (_, Input::Stop) => self.stop(None),

            (Idle, Input::Interrupt { by_signal: true }) => self.suspect_shutdown(now),
            (Idle, Input::Interrupt { by_signal: false }) => self.ended_at = None,
            (Idle, Input::Vanished { last_seen }) => self.suspect_shutdown(last_seen),
            (Clearing(Next::Rest(_)), Input::Interrupt { .. } | Input::Vanished { .. }) => {}
            (_, Input::Interrupt { .. } | Input::Vanished { .. }) => {
                self.stop(Some("the server stopped"));
                self.interrupted = true;
            }
            (Spawning, Input::Found { run }) if run == self.run => {
                self.step(Input::Spawned, now, rules)
            }
            (_, Input::Found { run }) if run > self.run => {
                (self.run, self.exit, self.reason) = (run, None, None);
                self.get_up();
            }

            (Spawning, Input::Spawned) => {
                self.interrupted = false;
                match rules.probe_time {
                    Some(time) => {
                        (self.status, self.phase) =
                            (Status::Starting, Probing { until: now + time })
                    }
                    None => self.get_up(),
                }
            }
            (Spawning, Input::SpawnFailed { reason, permanent: true }) => self.give_up(reason),
            (Spawning, Input::SpawnFailed { reason, .. }) => {
                self.attempt_failed(reason, now, rules)
            }
            (Probing { .. }, Input::Probed { passed: true }) => self.get_up(),
            (Up, Input::Probed { passed }) => self.serving = passed,
            (Probing { until }, Input::Due) if now >= until => {
                self.attempt_failed("it did not pass its probe in time".into(), now, rules);
            }
            (Backoff { until }, Input::Due) if now >= until => self.spawn(true),
            (Probing { .. }, Input::Ended(exit))
                if is_failure(exit) || rules.policy == RestartPolicy::Always =>
            {
                self.exit = Some(exit);
                self.attempt_failed("it ended before it passed its probe".into(), now, rules);
            }
            (Probing { .. } | Up, Input::Ended(exit)) => self.ended(exit, now, rules),
            _ => {}
        }
    }

    fn on_request(&mut self, next: Next) {
        (self.been_up, self.failed_attempts, self.reason, self.ended_at) = (false, 0, None, None);
        self.crashes.clear();
        if self.run == 0 {
            return self.spawn(false);
        }
        self.status = if next == Next::Restart { Status::Restarting } else { Status::Starting };
        self.phase = Phase::Clearing(next);
    }

    fn stop(&mut self, reason: Option<&str>) {
        (self.reason, self.phase) =
            (reason.map(Into::into), Phase::Clearing(Next::Rest(Status::Stopped)));
    }

    fn cleared(&mut self, next: Next, exit: Option<Exit>, survivors: &[u32]) {
        (self.exit, self.serving) = (exit.or(self.exit), false);
        match next {
            _ if !survivors.is_empty() => {
                (self.status, self.phase) = (Status::Failed, Phase::Idle);
                self.reason = Some(format!("processes {survivors:?} could not be ended"));
            }
            Next::Start | Next::Restart => self.spawn(next == Next::Restart),
            Next::Backoff { until } => self.phase = Phase::Backoff { until },
            Next::Rest(status) => (self.status, self.phase) = (status, Phase::Idle),
            Next::Remove => self.phase = Phase::Removing,
        }
    }

    fn spawn(&mut self, is_restart: bool) {
        self.restarts += u32::from(is_restart);
        self.run += 1;
        (self.status, self.phase, self.exit, self.reason) =
            (Status::Starting, Phase::Spawning, None, None);
    }

    fn get_up(&mut self) {
        (self.status, self.phase) = (Status::Running, Phase::Up);
        (self.serving, self.been_up, self.failed_attempts) = (true, true, 0);
    }

    fn ended(&mut self, exit: Exit, now: Timestamp, rules: &Rules) {
        (self.exit, self.serving) = (Some(exit), false);
        let window = rules.limits.crash_window.0;
        if is_failure(exit) {
            self.crashes.retain(|&at| now.since(at) < window);
            self.crashes.push(now);
        }
        match (rules.policy, is_failure(exit)) {
            (RestartPolicy::Never, _) | (RestartPolicy::OnFailure, false) => {
                (self.status, self.phase) = (Status::Exited, Phase::Idle);
                self.ended_at = (exit != Exit::Code(0)).then_some(now);
                self.reason =
                    (exit == Exit::Unknown).then(|| "its exit code went with the keeper".into());
            }
            (_, true) if self.crashes.len() >= rules.limits.crashes => {
                self.give_up(format!(
                    "crash loop: {} crashes within {window:?}",
                    self.crashes.len()
                ));
            }
            _ => self.retry(now, rules),
        }
    }

    fn attempt_failed(&mut self, reason: String, now: Timestamp, rules: &Rules) {
        self.failed_attempts += 1;
        if !self.been_up {
            self.give_up(reason);
        } else if self.failed_attempts >= rules.limits.attempts {
            self.give_up(format!("gave up after {} attempts: {reason}", self.failed_attempts));
        } else {
            self.reason = Some(reason);
            self.retry(now, rules);
        }
    }

    fn retry(&mut self, now: Timestamp, rules: &Rules) {
        let wait = rules
            .limits
            .backoff
            .0
            .saturating_mul(2u32.saturating_pow(self.failed_attempts))
            .min(MAX_BACKOFF);
        let until = now + wait.mul_f64(1.0 + rules.jitter / 10.0);
        (self.status, self.phase) = (Status::Restarting, Phase::Clearing(Next::Backoff { until }));
    }

    fn give_up(&mut self, reason: String) {
        (self.reason, self.phase) = (Some(reason), Phase::Clearing(Next::Rest(Status::Failed)));
    }

    fn suspect_shutdown(&mut self, at: Timestamp) {
        self.interrupted |=
            self.ended_at.take().is_some_and(|ended| at.since(ended) < SHUTDOWN_WINDOW);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A life whose programs start and stop at once.
    struct Played {
        life: Life,
        now: Timestamp,
        policy: RestartPolicy,
        probe_time: Option<Duration>,
    }

    impl Played {
        fn started(policy: RestartPolicy, probe_time: Option<Duration>) -> Played {
            let mut played = Played { life: Life::new(), now: Timestamp(0), policy, probe_time };
            played.step(Input::Start);
            played
        }

        fn step(&mut self, mut input: Input) -> Status {
            let limits = RestartLimits::default();
            let rules = Rules {
                policy: self.policy,
                probe_time: self.probe_time,
                limits: &limits,
                jitter: 0.0,
            };
            loop {
                self.life.step(input, self.now, &rules);
                input = match self.life.phase {
                    Phase::Clearing(_) => Input::Cleared { exit: None, survivors: Vec::new() },
                    Phase::Spawning => Input::Spawned,
                    _ => return self.life.status,
                };
            }
        }

        /// Returns the seconds that it waited.
        fn sit_out_backoff(&mut self) -> u64 {
            let Phase::Backoff { until } = self.life.phase else {
                panic!("not backing off: {:?}", self.life)
            };
            let waited = until.since(std::mem::replace(&mut self.now, until));
            self.step(Input::Due);
            waited.as_secs()
        }
    }

    const CRASH: Input = Input::Ended(Exit::Code(1));
    const PROBED: Option<Duration> = Some(Duration::from_secs(30));

    #[test]
    fn an_end_that_somebody_meant_is_not_a_failure() {
        for exit in
            [Exit::Code(0), Exit::Signal(libc::SIGINT), Exit::Signal(libc::SIGHUP), Exit::Code(143)]
        {
            assert_eq!(
                Played::started(RestartPolicy::OnFailure, None).step(Input::Ended(exit)),
                Status::Exited
            );
            assert_eq!(
                Played::started(RestartPolicy::Always, None).step(Input::Ended(exit)),
                Status::Restarting
            );
        }
        assert_eq!(Played::started(RestartPolicy::Never, None).step(CRASH), Status::Exited);
    }

    #[test]
    fn three_crashes_in_a_minute_are_a_loop_and_slower_ones_are_not() {
        for (gap, third) in [(20, Status::Failed), (40, Status::Restarting)] {
            let mut block = Played::started(RestartPolicy::Always, None);
            for _ in 0..2 {
                block.step(CRASH);
                assert_eq!(block.sit_out_backoff(), 1);
                block.now = block.now + Duration::from_secs(gap);
            }
            assert_eq!(block.step(CRASH), third);
            assert_eq!(block.life.restarts, 2);
        }
    }

    #[test]
    fn an_outage_gets_five_attempts_with_doubling_waits() {
        let mut block = Played::started(RestartPolicy::OnFailure, PROBED);
        block.step(Input::Probed { passed: true });
        let mut waits = Vec::new();
        while block.step(CRASH) == Status::Restarting {
            waits.push(block.sit_out_backoff());
        }
        assert_eq!((waits, block.life.status), (vec![1, 2, 4, 8, 16], Status::Failed));
    }

    #[test]
    fn a_block_that_never_got_up_is_not_retried() {
        assert_eq!(Played::started(RestartPolicy::Always, PROBED).step(CRASH), Status::Failed);
    }

    #[test]
    fn stop_interrupts_a_backoff() {
        let mut block = Played::started(RestartPolicy::Always, None);
        block.step(CRASH);
        assert_eq!(block.step(Input::Stop), Status::Stopped);
        block.now = Timestamp(10_000);
        assert_eq!(block.step(Input::Due), Status::Stopped);
    }

    #[test]
    fn a_program_that_died_just_before_the_server_counts_as_interrupted() {
        for (later, interrupted) in [(300, true), (60_000, false)] {
            let mut block = Played::started(RestartPolicy::Never, None);
            block.step(CRASH);
            block.now = Timestamp(later);
            block.step(Input::Interrupt { by_signal: true });
            assert_eq!(block.life.interrupted, interrupted);
        }
    }
}
