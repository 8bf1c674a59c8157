//! Random interleavings, checked against a model of what each agent has in its context.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const PARTS: usize = 2;
const BLOCKS: u64 = 3;

#[derive(Clone, Copy, Debug)]
enum Step {
    /// `announced`: by a hook, ahead of a compaction. `hook_first`: the hook may run before the
    /// server learns of the event.
    Reset {
        reason: Reason,
        announced: bool,
        hook_first: bool,
    },
    /// The server learns of a reset that it had not.
    Learn,
    /// The block reads the newest boundary, whoever wrote it, and claims it.
    ClaimNewestBoundary,
    Hook(usize),
    /// One of the commands that hold a part passes it on, or dies.
    Finish {
        which: usize,
        dies: bool,
    },
    Claim,
    Repair(usize),
    Type {
        fails: bool,
    },
    Jump(i64),
    Restart,
}

fn step() -> impl Strategy<Value = Step> {
    let reason = prop::sample::select(
        &[Reason::Startup, Reason::Clear, Reason::Compact, Reason::Compact][..],
    );
    prop_oneof![
        2 => (reason, any::<[bool; 2]>()).prop_map(|(reason, [announced, hook_first])| Step::Reset { reason, announced, hook_first }),
        2 => Just(Step::Learn),
        1 => Just(Step::ClaimNewestBoundary),
        6 => (1..=PARTS + 1).prop_map(Step::Hook),
        6 => (0..4usize, prop::bool::weighted(0.15)).prop_map(|(which, dies)| Step::Finish { which, dies }),
        1 => Just(Step::Claim),
        2 => (1..=PARTS).prop_map(Step::Repair),
        1 => any::<bool>().prop_map(|fails| Step::Type { fails }),
        2 => prop::sample::select(&[1, 3, 5, 11, 400, -2, -30, -86_400, 86_400][..]).prop_map(Step::Jump),
        1 => Just(Step::Restart),
    ]
}

/// An agent, since its last reset.
#[derive(Default)]
struct Agent {
    reason: Option<Reason>,
    is_unknown_to_server: bool,
    hook_commands_run: BTreeSet<usize>,
    /// Commands that hold a part: its revision and number.
    in_flight: Vec<(u64, usize)>,
    context: BTreeSet<(u64, usize)>,
    /// Later revisions were composed for this event.
    revision_before: u64,
    boundaries: Vec<String>,
}

#[derive(Default)]
struct World {
    rig: Rig,
    agents: BTreeMap<BlockId, Agent>,
    boundaries: Vec<String>,
}

impl World {
    fn agent(&mut self, block: BlockId) -> &mut Agent {
        self.agents.entry(block).or_default()
    }

    /// Of the block's newest event.
    fn notices(&mut self, block: BlockId) -> usize {
        let before = self.agent(block).revision_before;
        self.rig
            .notices
            .iter()
            .filter(|(of, notice)| *of == block && notice.revision > before)
            .count()
    }

    fn take(&mut self, block: BlockId, step: Step) {
        // The fallback runs in the server, which brings itself up to date first.
        if matches!(
            step,
            Step::Reset { .. } | Step::Learn | Step::Claim | Step::Repair(_) | Step::Type { .. }
        ) {
            self.learn(block);
        }
        match step {
            Step::Reset { reason, announced, hook_first } => {
                // A CLI waits for its hook commands, or kills them, before it goes on.
                let revision_before = self.rig.revisions.get(&block).copied().unwrap_or(0);
                let boundaries = std::mem::take(&mut self.agent(block).boundaries);
                *self.agent(block) = Agent {
                    reason: Some(reason),
                    is_unknown_to_server: true,
                    revision_before,
                    boundaries,
                    ..Agent::default()
                };
                if reason == Reason::Compact && announced {
                    self.rig.on(block, |ledger, _| ledger.note_compacting());
                } else if !hook_first {
                    self.learn(block);
                }
            }
            Step::Learn => {}
            Step::ClaimNewestBoundary => {
                let Some(id) = self.boundaries.last().cloned() else { return };
                let is_own = self.agent(block).boundaries.contains(&id);
                if !is_own {
                    let before = self.rig.state.due(block).cloned();
                    self.rig.boundary(block, &id);
                    assert_eq!(self.rig.state.due(block), before.as_ref());
                }
                assert_eq!(self.rig.claim_boundary(block, &id) == Claim::Foreign, !is_own);
            }
            Step::Hook(number) => {
                if let Some(reason) = self.agent(block).reason
                    && self.agent(block).hook_commands_run.insert(number)
                    && let Some(part) = self.rig.hook(block, reason, number)
                {
                    self.agent(block).in_flight.push((part.revision, number));
                }
            }
            Step::Finish { which, dies } => {
                let in_flight = &mut self.agent(block).in_flight;
                let Some(index) = which.checked_rem(in_flight.len()) else { return };
                let (revision, number) = in_flight.remove(index);
                if !dies {
                    self.agent(block).context.insert((revision, number));
                    self.rig.acknowledge(block, revision, number);
                }
            }
            Step::Claim => drop(self.claim(block)),
            Step::Repair(number) => {
                self.claim(block);
                let part = self.rig.fallback(block, Route::Repair, number);
                self.agent(block).in_flight.extend(part.map(|part| (part.revision, number)));
            }
            Step::Type { fails } => {
                self.claim(block);
                let Some(Part { revision, .. }) = self.rig.fallback(block, Route::Typed, 1) else {
                    return;
                };
                if fails {
                    self.rig.on(block, |ledger, _| ledger.typing_failed(revision));
                } else {
                    self.agent(block).context.extend((1..=PARTS).map(|number| (revision, number)));
                    self.rig.acknowledge(block, revision, 1);
                }
            }
            Step::Jump(seconds) => self.rig.pass(seconds),
            Step::Restart => self.rig.restart(),
        }
    }

    fn learn(&mut self, block: BlockId) {
        match (
            std::mem::take(&mut self.agent(block).is_unknown_to_server),
            self.agent(block).reason,
        ) {
            (true, Some(Reason::Compact)) => {
                let id = self.boundaries.len().to_string();
                self.rig.boundary(block, &id);
                self.agent(block).boundaries.push(id.clone());
                self.boundaries.push(id);
            }
            (true, reason) => drop(self.rig.begin(block, reason, "session")),
            (false, _) => {}
        }
    }

    fn claim(&mut self, block: BlockId) -> Claim {
        self.rig.on(block, |ledger, now| ledger.claim_fallback(now))
    }

    /// With the fallback given its chance, the agent has the whole of one revision.
    fn check_delivered(&mut self, block: BlockId) {
        self.rig.pass(4);
        self.take(block, Step::Type { fails: false });
        if self.claim(block) != Claim::Skip {
            // The clock had been set back by less than the patience.
            self.rig.pass(8);
            self.take(block, Step::Type { fails: false });
        }
        assert_eq!(self.claim(block), Claim::Skip);
        let Agent { reason, context, .. } = &*self.agent(block);
        let is_whole = |&(revision, _): &(u64, usize)| {
            (1..=PARTS).all(|number| context.contains(&(revision, number)))
        };
        assert_eq!(context.iter().any(is_whole), reason.is_some(), "{block} has {context:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_event_is_delivered_with_one_notice_and_never_by_a_foreign_block(
        steps in prop::collection::vec((1..=BLOCKS, step(), prop::bool::weighted(0.5)), 0..150),
    ) {
        let mut world = World { rig: Rig::new(PARTS), ..World::default() };
        for (block, step, lingers) in steps {
            let block = BlockId(block);
            // Otherwise the event is replaced before the fallback has had its chance.
            if lingers && matches!(step, Step::Reset { .. }) {
                world.check_delivered(block);
            }
            world.take(block, step);
            prop_assert!(world.notices(block) <= 1);
        }
        for block in (1..=BLOCKS).map(BlockId) {
            world.check_delivered(block);
            let events = usize::from(world.agent(block).reason.is_some());
            prop_assert_eq!(world.notices(block), events);
        }
    }
}
