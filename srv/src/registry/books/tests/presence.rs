use troupe_proto::presence::Activity::{self, Active, Finished, Idle};
use troupe_proto::presence::{ReportSession, SessionEvent};

use super::*;

fn role(role: &str, assumed: bool) -> Register {
    Register { role: Some(role.into()), assumed, ..Register::default() }
}

fn identity(name: &str) -> Register {
    Register { identity: Some(name.into()), ..Register::default() }
}

impl Office {
    fn statuses(&self) -> Vec<Activity> {
        self.roster().iter().map(|presence| presence.status).collect()
    }

    fn set(&self, who: &Who, status: Activity) -> Result<Presence> {
        let set = |books: &mut Books| books.set_status(&who.0, who.1.as_ref(), status, None);
        self.books(set).map(|answer| answer.body)
    }

    fn is_told_of_revival(&self, who: &Who) -> bool {
        self.acting(who, |_, _| Ok(())).unwrap().revived
    }
}

#[test]
fn a_block_and_its_connection_are_one_presence_however_often_they_register() {
    let mut office = Office::new();
    let block = office.block("/app");
    office.books(|books| books.agent_came(BlockId(1))).unwrap();
    let connection = Who(Caller { block: block.0.block, ..office.process(70).0 }, None);
    assert_eq!([office.join(&connection), office.join(&block)], [AgentId(1); 2]);
    assert_eq!(office.roster().len(), 1);
}

#[test]
fn an_assumed_role_never_overwrites_a_declared_one() {
    let mut office = Office::new();
    let agent = office.process(70);
    let after = |asked| office.register(&agent, asked).map(|it| (it.role, it.declared)).unwrap();
    assert_eq!(after(role("guess", true)), ("guess".into(), false));
    assert_eq!(after(role("reviewer", false)), ("reviewer".into(), true));
    assert_eq!(after(role("guess", true)), ("reviewer".into(), true));
}

#[test]
fn a_presence_cannot_swap_its_identity_or_take_a_live_one() {
    let mut office = Office::new();
    let (block, one, other) = (office.block("/app"), office.process(70), office.process(71));
    office.register(&one, identity("ci")).unwrap();
    refusal(office.register(&one, identity("docs")), ErrorKind::Conflict);
    refusal(office.register(&block, identity("docs")), ErrorKind::Conflict);
    refusal(office.register(&other, identity("ci")), ErrorKind::Conflict);
    refusal(office.register(&other, identity("b1")), ErrorKind::InvalidParams);
}

#[test]
fn mail_waits_under_an_identity_for_its_next_process() {
    let mut office = Office::new();
    let first = office.process(70);
    office.register(&first, identity("ci")).unwrap();
    office.machine.processes.clear();
    office.send(&user(), "ci", "while you were away");
    // Long enough ago that its entry is forgotten.
    for pid in 100..140 {
        let other = office.process(pid);
        office.join(&other);
        office.set(&other, Finished).unwrap();
    }
    office.send(&user(), "ci", "and later");
    let second = office.process(71);
    office.register(&second, identity("ci")).unwrap();
    assert_eq!(office.read(&second), ["while you were away", "and later"]);
}

#[test]
fn once_its_block_is_removed_a_presence_can_only_finish() {
    let mut office = Office::new();
    let block = office.block("/app");
    let id = office.join(&block);
    office.machine.blocks.clear();
    for who in [block.clone(), block.as_id(id)] {
        refusal(office.register(&who, Register::default()), ErrorKind::Refused);
        refusal(office.try_send(&who, mail("user", "hello")), ErrorKind::Refused);
        refusal(office.set(&who, Active), ErrorKind::Refused);
        assert_eq!(office.set(&who, Finished).unwrap().status, Finished);
    }
}

#[test]
fn a_subagent_does_not_consume_its_parents_mail() {
    let mut office = Office::new();
    let parent = office.block("/app");
    let by_hook = Acting::Own { child: None, tool_call: Some("by scout".into()) };
    office.send(&user(), "b1", "direct");
    office.send(&user(), "all", "broadcast");
    assert_eq!(office.read(&parent.child("tester")), ["broadcast"]);
    assert_eq!(office.read(&Who(parent.0.clone(), Some(by_hook))), ["broadcast"]);
    assert_eq!(office.read(&parent), ["direct", "broadcast"]);
}

#[test]
fn the_same_parent_and_role_give_the_same_child() {
    let mut office = Office::new();
    let (one, other) = (office.block("/app"), office.process(70));
    let child = office.join(&one.child("tester"));
    assert_eq!(office.join(&one.child("tester")), child);
    assert_ne!(office.join(&one.child("scout")), child);
    assert_ne!(office.join(&other.child("tester")), child);
}

#[test]
fn a_caller_acts_only_as_ids_that_it_holds() {
    let mut office = Office::new();
    let (block, process, stranger) =
        (office.block("/app"), office.process(70), office.block("/app"));
    for holder in [block, process] {
        for id in [office.join(&holder), office.join(&holder.child("tester"))] {
            office.send(&holder.as_id(id), "user", "mine");
            refusal(
                office.try_send(&stranger.as_id(id), mail("user", "forged")),
                ErrorKind::Refused,
            );
            refusal(office.set(&user().as_id(id), Finished), ErrorKind::Refused);
        }
    }
}

#[test]
fn children_finish_with_their_parent() {
    let mut office = Office::new();
    let parent = office.block("/app");
    let child = office.join(&parent.child("tester"));
    office.set(&parent, Finished).unwrap();
    assert_eq!(office.statuses(), [Finished, Finished]);
    refusal(office.set(&parent.as_id(child), Active), ErrorKind::Refused);
    office.read(&parent);
    assert_eq!(office.statuses(), [Finished, Finished]);
    office.join(&parent);
    assert_eq!(office.statuses(), [Active, Finished]);
}

#[test]
fn every_call_renews_the_lease_and_only_a_live_connection_outlasts_it() {
    let mut office = Office::new();
    let agents = [70, 71, 72].map(|pid| office.process(pid));
    agents.iter().for_each(|agent| _ = office.join(agent));
    office.machine.connected.push(71);
    office.pass(119);
    assert_eq!(office.statuses(), [Active; 3]);
    office.read(&agents[0]);
    office.pass(1);
    assert_eq!(office.statuses(), [Active, Idle, Finished]);
}

#[test]
fn a_lapsed_presence_is_revived_under_its_id_and_told_once() {
    let mut office = Office::new();
    let agent = office.process(70);
    let id = office.join(&agent);
    office.pass(500);
    office.send(&user(), &id.to_string(), "still there?");
    // A refusal has no room for the news, which keeps.
    refusal(office.try_send(&agent, mail("nobody", "hello")), ErrorKind::NotFound);
    assert_eq!(
        [office.is_told_of_revival(&agent), office.is_told_of_revival(&agent)],
        [true, false]
    );
    assert_eq!((office.join(&agent), office.statuses()), (id, vec![Active]));
    assert_eq!(office.read(&agent), ["still there?"]);
}

#[test]
fn a_dead_process_is_finished_at_once_and_its_pid_gives_a_stranger_nothing() {
    let mut office = Office::new();
    let first = office.process(70);
    let id = office.join(&first);
    office.send(&user(), &id.to_string(), "for the first");
    let second = office.process(70);
    refusal(office.try_send(&user(), mail(&id.to_string(), "late")), ErrorKind::NotFound);
    assert_ne!(office.join(&second), id);
    assert_eq!(office.statuses(), [Finished, Active]);
    assert_eq!(office.read(&second), NONE);
    refusal(office.set(&second.as_id(id), Active), ErrorKind::Refused);
}

#[test]
fn the_newest_32_finished_entries_are_kept_for_a_day() {
    let mut office = Office::new();
    for pid in 1..=40 {
        let agent = office.process(pid);
        office.join(&agent);
        office.set(&agent, Finished).unwrap();
    }
    let ids: Vec<_> = office.roster().iter().map(|presence| presence.id.0).collect();
    assert_eq!(ids, Vec::from_iter(9..=40));
    office.pass(24 * 3600 - 1);
    assert_eq!(office.roster().len(), 32);
    office.pass(1);
    assert_eq!(office.roster(), []);
}

#[test]
fn no_open_session_differs_from_none_ever_reported() {
    let mut office = Office::new();
    let report = |office: &Office, event, id: &str| {
        let report = ReportSession {
            event,
            source: "editor".into(),
            workspace: "/app/src".into(),
            id: id.into(),
        };
        office.books(|books| books.report_session("/app".as_ref(), &report)).unwrap();
    };
    let seen = |office: &Office, project: &str| {
        let sessions = office.books(|books| books.sessions(project.as_ref())).unwrap();
        (sessions.reported, sessions.open.into_iter().map(|it| it.id).collect::<String>())
    };
    assert_eq!(seen(&office, "/app"), (false, "".into()));
    ["a", "b", "c"].iter().for_each(|id| report(&office, SessionEvent::Open, id));
    office.pass(179);
    report(&office, SessionEvent::Heartbeat, "a");
    report(&office, SessionEvent::Close, "b");
    assert_eq!(seen(&office, "/app"), (true, "ac".into()));
    office.pass(1);
    assert_eq!(seen(&office, "/app"), (true, "a".into()));
    office.pass(180);
    assert_eq!(
        [seen(&office, "/app"), seen(&office, "/site")],
        [(true, "".into()), (false, "".into())]
    );
}
