//! Orders of evidence, with a clock that the test winds.

use proptest::prelude::*;
use troupe_proto::agent::{Origin, Outcome};

use super::*;
use crate::agents::queue::PromptId;
use crate::agents::screen::Activity;
use crate::agents::{Entry, Hook, HookEvent};
use AgentState::{Blocked, Done, Error, Idle, Starting, Unknown, Working};

const OURS: Option<PromptId> = Some(PromptId(1));

struct Run {
    tracker: Tracker,
    now: Timestamp,
    report: Option<Report>,
    sight: Sight,
}

fn replied(text: &str) -> Outcome {
    Outcome::Replied(text.into())
}

impl Run {
    fn new() -> Run {
        let now = Timestamp(1);
        let tracker = Tracker::new(AgentKind::Claude, Beginning::Startup, now);
        Run { tracker, now, report: None, sight: Sight::default() }
    }

    fn ready() -> Run {
        let mut run = Run::new();
        run.shows(Activity::Ready);
        run
    }

    /// Looks as often as the watcher would.
    fn after(&mut self, millis: u64) -> &mut Run {
        let end = self.now + Duration::from_millis(millis);
        while self.now < end && self.tracker.is_unsettled(self.now) {
            self.now = end.min(self.now + Duration::from_millis(100));
            self.tracker.settle(self.now);
        }
        self.now = end;
        self
    }

    fn observe(&mut self) -> &mut Run {
        self.after(1);
        self.tracker.observe(self.report.clone(), self.sight.clone(), self.now);
        self
    }

    fn shows(&mut self, activity: Activity) -> &mut Run {
        self.sight = Sight { activity, input: Input::Empty, background: 0 };
        self.observe()
    }

    fn reports(&mut self, state: AgentState) -> &mut Run {
        self.report =
            Some(Report { state, message: None, serial: self.now.0, children: Vec::new() });
        self.observe()
    }

    fn hook(&mut self, event: HookEvent) -> &mut Run {
        let hook = Hook {
            event,
            session: None,
            transcript: None,
            turn: None,
            subagent: None,
            key: None,
            tool_call: None,
        };
        self.tracker.hook(&hook, self.now);
        self
    }

    fn prompted(&mut self, text: &str) -> &mut Run {
        self.hook(HookEvent::Prompt(text.into()))
    }

    fn stopped(&mut self, reply: &str) -> &mut Run {
        self.hook(HookEvent::Stop { outcome: replied(reply), again: false, background: Vec::new() })
    }

    fn records(&mut self, entries: impl Into<Vec<Entry>>) -> &mut Run {
        self.tracker.record(entries.into(), self.now);
        self
    }

    fn enter(&mut self, text: &str) -> &mut Run {
        let (print, at) = (Fingerprint::of(text), self.now);
        self.tracker.expect(Awaited {
            id: PromptId(1),
            origin: Origin::User,
            print,
            way: Way::Typed,
            at,
            submitted: false,
        });
        self
    }

    fn state(&self) -> AgentState {
        self.tracker.info(self.now).state
    }

    fn ended(&mut self) -> Vec<(Option<PromptId>, Outcome)> {
        let end = |news| match news {
            Happening::TurnEnded { prompt, outcome } => Some((prompt, outcome)),
            _ => None,
        };
        self.tracker.take_news().into_iter().filter_map(end).collect()
    }
}

fn turn(prompt: &str, reply: &str) -> [Entry; 2] {
    [Entry::User(prompt.into()), Entry::Ended(replied(reply))]
}

#[test]
fn with_no_evidence_an_agent_is_starting_and_then_unknown() {
    let mut run = Run::new();
    assert_eq!(run.after(1000).state(), Starting);
    assert_eq!(run.after(60_000).state(), Unknown);
}

#[test]
fn a_refusal_that_fires_no_hook_is_idle_within_two_seconds() {
    for dialog_was_seen in [true, false] {
        let mut run = Run::ready();
        run.prompted("go").hook(HookEvent::Asks("approve Bash".into()));
        if dialog_was_seen {
            run.shows(Activity::Dialog(None)).after(60_000);
        }
        assert_eq!(run.state(), Blocked);
        assert_eq!(run.shows(Activity::Ready).after(2000).state(), Idle);
    }
}

#[test]
fn a_dialog_that_fires_no_hook_is_blocked_at_once_or_in_a_turn_within_a_second() {
    assert_eq!(Run::ready().shows(Activity::Dialog(None)).state(), Blocked);
    let mut run = Run::ready();
    assert_eq!(run.prompted("go").shows(Activity::Dialog(None)).after(800).state(), Blocked);
}

#[test]
fn a_glimpse_of_a_menu_does_not_block_the_turn_of_an_agent_that_reports() {
    let mut run = Run::ready();
    run.reports(Done).prompted("1. one").shows(Activity::Dialog(None));
    assert_eq!(run.after(500).state(), Working);
    assert!(run.tracker.hold(run.now).is_some());
    assert_eq!(run.after(700).state(), Blocked);
}

#[test]
fn a_long_quiet_tool_call_is_working_throughout() {
    for activity in [Activity::Busy, Activity::Ready, Activity::Unclear] {
        let mut run = Run::ready();
        run.prompted("go").shows(activity);
        assert!((0..120).all(|_| run.after(1000).observe().state() == Working));
        assert_eq!(run.ended(), []);
    }
}

#[test]
fn a_turn_that_failed_never_shows_as_done() {
    let mut run = Run::ready();
    assert_eq!(run.reports(Idle).reports(Working).reports(Done).after(100).state(), Working);
    run.records([Entry::User("go".into()), Entry::Ended(Outcome::Failed("400".into()))]);
    assert_eq!(run.state(), Error);
}

#[test]
fn done_lasts_until_it_is_seen_and_comes_again() {
    let mut run = Run::ready();
    for _ in 0..2 {
        run.prompted("go").reports(Working).stopped("ok").reports(Done);
        assert_eq!(run.after(60_000).state(), Done);
        run.tracker.mark_seen();
        assert_eq!(run.state(), Idle);
    }
}

#[test]
fn a_transcript_that_lags_a_whole_turn_does_not_answer_the_next() {
    let mut run = Run::ready();
    run.prompted("again").shows(Activity::Busy).stopped("first").shows(Activity::Ready).ended();
    run.enter("again").prompted("again").records(turn("again", "first")).after(1000);
    assert_eq!(run.ended(), []);
    assert_eq!(run.stopped("second").after(1000).ended(), [(OURS, replied("second"))]);
}

#[test]
fn a_turn_that_slips_in_ahead_of_our_enter_is_not_ours() {
    let mut run = Run::ready();
    run.reports(Idle)
        .enter("ours")
        .reports(Working)
        .prompted("<task-notification>")
        .prompted("ours");
    run.stopped("theirs").records(turn("<task-notification>", "theirs"));
    run.records([Entry::User("ours".into())]).stopped("our reply").reports(Done);
    assert_eq!(run.ended(), [(None, replied("theirs")), (OURS, replied("our reply"))]);
}

#[test]
fn old_records_do_not_answer_our_prompt() {
    let mut run = Run::ready();
    run.enter("new").records(turn("old", "stale")).after(1000).records(turn("new", "fresh"));
    assert_eq!(run.after(1000).ended(), [(None, replied("stale")), (OURS, replied("fresh"))]);
}

#[test]
fn our_prompt_is_known_in_the_transcript_without_its_invisible_characters() {
    let mut run = Run::ready();
    run.enter("zero\u{200b}width \u{200e}text").records(turn("zerowidth text", "ours"));
    assert_eq!(run.after(1000).ended(), [(OURS, replied("ours"))]);
}

#[test]
fn a_stop_that_another_hook_refuses_is_not_the_end() {
    let mut run = Run::ready();
    run.enter("go").prompted("go").reports(Working).stopped("early").after(5000);
    run.hook(HookEvent::Stop { outcome: replied("final"), again: true, background: Vec::new() });
    assert_eq!(run.reports(Done).ended(), [(OURS, replied("final"))]);
}

#[test]
fn another_blocks_turn_in_a_shared_transcript_is_ignored() {
    let mut run = Run::ready();
    run.hook(HookEvent::SessionStart(Beginning::Resume)).records(turn("theirs", "x"));
    assert_eq!((run.after(5000).state(), run.ended()), (Idle, Vec::new()));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::with_cases(2000)
    })]

    /// Whatever came before, an agent that reports rest settles, and our prompt gets one verdict.
    #[test]
    fn every_history_comes_to_rest(steps in prop::collection::vec(0..15u8, 0..25)) {
        let mut run = Run::ready();
        run.enter("ours");
        for step in steps {
            match step {
                0..4 => run.reports([Idle, Working, Blocked, Done][usize::from(step)]),
                4 => run.shows(Activity::Busy),
                5 => run.shows(Activity::Ready),
                6 => run.prompted("ours"),
                7 => run.prompted("theirs"),
                8 => run.stopped("reply"),
                9 => run.hook(HookEvent::Asks(String::new())),
                10 => run.records([Entry::User("ours".into())]),
                11 => run.records([Entry::User("theirs".into())]),
                12 => run.records([Entry::Ended(Outcome::Interrupted)]),
                13 => run.records([Entry::Tool(String::new())]),
                _ => run.after(4000),
            };
        }
        run.shows(Activity::Ready).reports(Idle).after(60_000);
        let given_up = run.tracker.overdue(Duration::from_secs(1), run.now).is_some();
        let answers = run.ended().iter().filter(|(prompt, _)| *prompt == OURS).count();
        prop_assert_eq!(answers + usize::from(given_up), 1);
        prop_assert!(!run.tracker.is_unsettled(run.now) && run.tracker.hold(run.now).is_none());
    }
}

#[test]
fn an_agent_that_is_launched_with_a_prompt_is_never_idle_before_its_turn() {
    let launched = || {
        let mut run = Run::new();
        run.tracker.first_prompt_due = true;
        run.shows(Activity::Ready).shows(Activity::Busy).reports(Idle);
        run
    };
    let mut run = launched();
    assert_eq!(run.after(2000).state(), Starting);
    assert_eq!(run.prompted("first").state(), Working);
    assert_eq!(run.reports(Working).stopped("reply").reports(Done).state(), Done);
    assert_eq!(launched().after(11_000).state(), Idle);
}

#[test]
fn a_glimpse_of_a_menu_does_not_block_a_turn_that_hooks_follow() {
    let mut run = Run::ready();
    run.prompted("1. one\n2. two").shows(Activity::Dialog(None));
    assert_eq!(run.after(300).state(), Working);
    assert_eq!(run.after(500).state(), Blocked);
}
