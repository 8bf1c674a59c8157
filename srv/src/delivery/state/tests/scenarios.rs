//! Orders of events, one to a test. Each runs twice: the second time, the server is killed after
//! every step.

use Claim::{Deliver, Foreign, Pending, Skip};
use Reason::{Clear, Compact, Startup};
use Route::{Hook, Repair, Typed};

use super::*;

fn scenario(parts: usize, steps: impl Fn(&mut Rig)) {
    for fragile in [false, true] {
        steps(&mut Rig { fragile, ..Rig::new(parts) });
    }
}

fn rejoin(parts: &[String]) -> String {
    parts.iter().map(|part| part.split_once('\n').unwrap().1).collect()
}

/// As Claude Code does it: both hooks, and then the boundary.
fn compact(rig: &mut Rig, id: &str, hook_works: bool) -> Vec<String> {
    rig.on(A, |ledger, _| ledger.note_compacting());
    let texts = if hook_works { rig.session_start(A, Compact) } else { Vec::new() };
    rig.boundary(A, id);
    texts
}

#[test]
fn of_eight_commands_one_carries_a_small_memory_and_there_is_one_notice() {
    scenario(1, |rig| {
        rig.begin(A, Some(Startup), "s");
        assert_eq!(rig.session_start(A, Startup).len(), 1);
        assert_eq!(rig.routes(), [Hook]);
    });
}

#[test]
fn with_nothing_to_send_there_is_no_text_no_notice_and_no_fallback() {
    scenario(0, |rig| {
        let fresh = rig.begin(A, Some(Startup), "s");
        assert!(rig.session_start(A, Startup).is_empty());
        assert_eq!((rig.claim(A, &fresh), rig.routes()), (Skip, vec![]));
    });
}

#[test]
fn a_long_line_and_a_run_of_emoji_arrive_within_the_cap_and_rejoin_exactly() {
    for memory in ["x".repeat(20_000), "🎭".repeat(12_000)] {
        scenario(0, |rig| {
            rig.memory.clone_from(&memory);
            let parts = rig.session_start(A, Startup);
            assert!(parts.iter().all(|part| part.encode_utf16().count() <= 9000));
            assert_eq!(rejoin(&parts), memory);
        });
    }
}

#[test]
fn all_parts_come_from_the_first_composition() {
    scenario(2, |rig| {
        let first = rig.hook(A, Startup, 1).unwrap();
        let before = std::mem::replace(&mut rig.memory, "changed".repeat(2000));
        let second = rig.hook(A, Startup, 2).unwrap();
        assert_eq!(rejoin(&[first.text, second.text]), before);
    });
}

#[test]
fn a_command_that_asks_again_after_a_restart_gets_the_same_part() {
    scenario(2, |rig| {
        let ask = rig.ask(1);
        let first = rig.hook_as(A, Startup, ask);
        rig.restart();
        assert_eq!(rig.hook_as(A, Startup, ask), first);
    });
}

#[test]
fn the_last_missing_acknowledgement_makes_the_one_notice() {
    scenario(3, |rig| {
        let revision = rig.hook(A, Startup, 1).unwrap().revision;
        let notices = [3, 1, 1, 9, 2, 2].map(|part| {
            rig.acknowledge(A, revision, part);
            rig.notices.len()
        });
        assert_eq!(notices, [0, 0, 0, 0, 1, 1]);
    });
}

#[test]
fn a_completed_hook_is_skipped_however_late_the_claim() {
    for delay in [5, 94, 3600] {
        scenario(1, |rig| {
            let fresh = rig.begin(A, Some(Startup), "s");
            rig.session_start(A, Startup);
            rig.pass(delay);
            assert_eq!(rig.claim(A, &fresh), Skip);

            rig.session_start(A, Compact);
            rig.pass(delay);
            rig.on(A, |_, _| ());
            rig.boundary(A, "one");
            assert_eq!(rig.claim_boundary(A, "one"), Skip);
        });
    }
}

#[test]
fn a_hook_that_asks_after_the_claim_gets_nothing_even_once_the_fallback_is_done() {
    scenario(2, |rig| {
        let fresh = rig.begin(A, Some(Startup), "s");
        assert_eq!(rig.claim(A, &fresh), Deliver);
        assert!(rig.session_start(A, Startup).is_empty());
        assert_eq!(rig.repair(A).len(), 2);
        assert!(rig.session_start(A, Startup).is_empty());
        assert_eq!(rig.routes(), [Repair]);
    });
}

#[test]
fn a_claim_that_lands_while_the_hook_composes_wins() {
    scenario(1, |rig| {
        let (fresh, ask) = (rig.begin(A, Some(Startup), "s"), rig.ask(1));
        let Fetch::Compose(order) = rig.on(A, |ledger, now| ledger.hook_part(Startup, ask, now))
        else {
            panic!()
        };
        assert_eq!(rig.claim(A, &fresh), Deliver);
        let contents = rig.compose(A, order, Hook);
        rig.on(A, |ledger, now| ledger.hook_composed(contents, now));
        assert_eq!(rig.hook_as(A, Startup, ask), None);
    });
}

#[test]
fn a_claim_waits_for_an_open_hook() {
    scenario(1, |rig| {
        let fresh = rig.begin(A, Some(Clear), "s");
        let revision = rig.hook(A, Clear, 1).unwrap().revision;
        assert_eq!(rig.claim(A, &fresh), Pending);
        rig.pass(1);
        rig.acknowledge(A, revision, 1);
        assert_eq!((rig.claim(A, &fresh), rig.routes()), (Skip, vec![Hook]));
    });
}

#[test]
fn the_fallback_takes_over_an_open_hook_at_four_seconds_and_a_late_acknowledgement_changes_nothing()
{
    for acknowledges_late in [false, true] {
        scenario(1, |rig| {
            let revision = rig.hook(A, Compact, 1).unwrap().revision;
            rig.boundary(A, "one");
            rig.pass(3);
            assert_eq!(rig.claim_boundary(A, "one"), Pending);
            rig.pass(1);
            assert_eq!(rig.claim_boundary(A, "one"), Deliver);
            if acknowledges_late {
                rig.acknowledge(A, revision, 1);
            }
            assert_eq!((rig.repair(A).len(), rig.routes()), (1, vec![Repair]));
        });
    }
}

#[test]
fn a_hook_may_be_ten_seconds_ahead_of_a_fresh_conversation_or_sixty_of_an_undated_one() {
    for (ahead, dated, claim) in
        [(9, true, Skip), (11, true, Deliver), (59, false, Skip), (61, false, Deliver)]
    {
        scenario(1, |rig| {
            rig.session_start(A, Startup);
            rig.pass(ahead);
            let fresh = Conversation {
                reason: Some(Startup),
                replaces_lost: false,
                noticed: rig.now,
                dated,
                session: None,
            };
            rig.on(A, |ledger, _| ledger.note_conversation(fresh.clone()));
            assert_eq!(rig.claim(A, &fresh), claim);
        });
    }
}

#[test]
fn one_hook_delivery_does_not_serve_two_clears_in_quick_succession() {
    scenario(1, |rig| {
        rig.session_start(A, Clear);
        let first = rig.begin(A, Some(Clear), "one");
        assert_eq!(rig.claim(A, &first), Skip);
        let second = rig.begin(A, Some(Clear), "two");
        assert_eq!(rig.claim(A, &second), Deliver);
    });
}

#[test]
fn anothers_boundary_or_an_unknown_one_is_foreign_and_its_owner_can_still_claim() {
    scenario(1, |rig| {
        rig.boundary(A, "one");
        rig.boundary(B, "one");
        assert_eq!([rig.claim_boundary(B, "one"), rig.claim_boundary(A, "unknown")], [Foreign; 2]);
        assert_eq!(rig.claim_boundary(A, "one"), Deliver);
        assert_eq!(rig.fallback(B, Typed, 1), None);
    });
}

#[test]
fn a_boundary_goes_to_the_block_with_the_best_evidence_or_else_to_each() {
    // For A: whether its hooks told of the start and of the end. Then who was working.
    for (started, ended, working, claims) in [
        (true, true, [false, true], [Pending, Foreign]),
        (true, false, [true, true], [Deliver, Foreign]),
        (false, false, [false, true], [Foreign, Deliver]),
        (true, false, [false, true], [Deliver, Deliver]),
        (false, false, [true, true], [Deliver, Deliver]),
    ] {
        scenario(1, |rig| {
            started.then(|| rig.on(A, |ledger, _| ledger.note_compacting()));
            ended.then(|| rig.hook(A, Compact, 1));
            let suspects = [(A, working[0]), (B, working[1])]
                .map(|(block, was_working)| Suspect { block, was_working });
            rig.step(|state, now| state.record_boundary(B, "one", &suspects, now));
            assert_eq!([rig.claim_boundary(A, "one"), rig.claim_boundary(B, "one")], claims);
        });
    }
}

#[test]
fn the_last_256_boundaries_are_kept_and_an_older_one_that_is_due_stays_due() {
    let mut rig = Rig::new(1);
    rig.boundary(B, "waiting");
    (0..257).for_each(|number| rig.boundary(A, &number.to_string()));
    assert_eq!([rig.claim_boundary(A, "0"), rig.claim_boundary(A, "1")], [Foreign, Skip]);
    assert_eq!(rig.claim_boundary(B, "waiting"), Deliver);
}

#[test]
fn of_two_compactions_the_one_that_the_hook_missed_gets_fresh_text() {
    scenario(1, |rig| {
        compact(rig, "one", true);
        assert_eq!(rig.claim_boundary(A, "one"), Skip);
        rig.pass(3);
        rig.memory = "fresh".into();
        rig.boundary(A, "two");
        assert_eq!(rig.claim_boundary(A, "two"), Deliver);
        assert_eq!(rejoin(&rig.repair(A)), "fresh");
    });
}

#[test]
fn a_hook_that_follows_its_boundary_serves_that_one_and_not_the_next() {
    scenario(1, |rig| {
        compact(rig, "one", false);
        rig.pass(600);
        assert_eq!(rig.session_start(A, Compact).len(), 1);
        assert_eq!(rig.claim_boundary(A, "one"), Skip);
        rig.boundary(A, "two");
        assert_eq!(rig.claim_boundary(A, "two"), Deliver);
    });
}

#[test]
fn after_a_fallback_the_hook_serves_the_next_event() {
    scenario(1, |rig| {
        compact(rig, "one", false);
        assert_eq!((rig.claim_boundary(A, "one"), rig.repair(A).len()), (Deliver, 1));
        rig.pass(20);
        assert_eq!(compact(rig, "two", true).len(), 1);
        assert_eq!((rig.claim_boundary(A, "two"), rig.routes()), (Skip, vec![Repair, Hook]));
    });
}

#[test]
fn a_text_that_is_put_off_goes_out_again_and_uses_up_no_try() {
    scenario(1, |rig| {
        let fresh = rig.begin(A, Some(Startup), "s");
        rig.claim(A, &fresh);
        for _ in 0..5 {
            assert!(rig.fallback(A, Typed, 1).is_some());
            rig.on(A, |ledger, _| ledger.typing_put_off());
        }
        assert_eq!(rig.state.due(A).map(|event| (event.typing(), event.failures)), Some((None, 0)));
    });
}

#[test]
fn a_typed_text_goes_out_once_for_its_own_block_and_again_only_if_it_failed() {
    scenario(1, |rig| {
        let fresh = rig.begin(A, Some(Startup), "s");
        rig.claim(A, &fresh);
        let first = rig.fallback(A, Typed, 1).unwrap().revision;
        rig.pass(3600);
        assert_eq!([rig.fallback(A, Typed, 1), rig.fallback(A, Repair, 1)], [None, None]);
        rig.on(A, |ledger, _| ledger.typing_failed(first));
        let second = rig.fallback(A, Typed, 1).unwrap().revision;
        rig.acknowledge(A, first, 1);
        rig.acknowledge(B, second, 1);
        assert_eq!(rig.routes(), []);
        rig.acknowledge(A, second, 1);
        rig.acknowledge(A, second, 1);
        assert_eq!((rig.claim(A, &fresh), rig.routes()), (Skip, vec![Typed]));
    });
}

#[test]
fn a_repair_sends_again_only_the_part_that_was_lost() {
    scenario(3, |rig| {
        rig.boundary(A, "one");
        rig.claim_boundary(A, "one");
        let lost = rig.fallback(A, Repair, 2).unwrap().text;
        assert_eq!(rig.repair(A).len(), 2);
        rig.pass(4);
        assert_eq!((rig.repair(A), rig.routes()), (vec![lost], vec![Repair]));
    });
}

#[test]
fn a_resume_is_no_event_and_keeps_only_what_its_own_conversation_lacked() {
    for (resumed, claim) in [("same", Deliver), ("other", Skip)] {
        scenario(1, |rig| {
            rig.begin(A, None, "same");
            assert_eq!(rig.state.due(A), None);
            rig.boundary(A, "one");
            rig.begin(A, None, resumed);
            assert_eq!(rig.claim_boundary(A, "one"), claim);
        });
    }
}

#[test]
fn the_summary_goes_with_a_compaction_and_a_failed_resume_only() {
    scenario(1, |rig| {
        let fresh = rig.begin(A, Some(Startup), "s");
        rig.session_start(A, Startup);
        compact(rig, "one", true);
        let noticed = fresh.noticed + PATIENCE;
        rig.on(A, |ledger, _| {
            ledger.note_conversation(Conversation { replaces_lost: true, noticed, ..fresh })
        });
        rig.session_start(A, Startup);
        assert_eq!(
            rig.notices.iter().map(|(_, notice)| notice.summary).collect::<Vec<_>>(),
            [false, true, true]
        );
    });
}

#[test]
fn a_hook_delivery_lasts_five_minutes() {
    scenario(1, |rig| {
        let revision = rig.hook(A, Startup, 1).unwrap().revision;
        rig.pass(300);
        rig.acknowledge(A, revision, 1);
        assert_eq!(rig.routes(), []);
    });
}
