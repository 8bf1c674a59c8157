use troupe_proto::mail::{ListMail, MAX_TEXT, Privacy};
use troupe_proto::units::Seconds;

use super::*;

fn keyed(to: &str, text: &str) -> SendMail {
    SendMail { key: Some("k".into()), lifetime: Some(Seconds::new(60)), ..mail(to, text) }
}

fn with(privacy: Privacy, to: &str, text: &str) -> SendMail {
    SendMail { privacy, ..mail(to, text) }
}

#[test]
fn an_unknown_or_ambiguous_recipient_is_refused() {
    let mut office = Office::new();
    let reviewer = Register { role: Some("reviewer".into()), ..Register::default() };
    let (one, other) = (office.block("/app"), office.block("/app"));
    for to in ["b9", "a9", "reviewer", "", "troupe"] {
        refusal(office.try_send(&user(), mail(to, "hello")), ErrorKind::NotFound);
    }
    office.register(&one, reviewer.clone()).unwrap();
    office.send(&user(), "reviewer", "by role");
    office.register(&other, reviewer).unwrap();
    let message = refusal(office.try_send(&user(), mail("reviewer", "hello")), ErrorKind::Conflict);
    assert!(message.contains("b1, b2"), "{message}");
    assert_eq!((office.read(&one), office.read(&other)), (vec!["by role".into()], vec![]));
}

#[test]
fn text_is_at_most_64_kb_and_a_category_one_word() {
    let office = Office::new();
    office.send(&user(), "user", &"x".repeat(MAX_TEXT));
    refusal(office.try_send(&user(), mail("user", &"x".repeat(MAX_TEXT + 1))), ErrorKind::TooLarge);
    let forged = SendMail { category: Some("x]\n[mail".into()), ..mail("user", "hello") };
    refusal(office.try_send(&user(), forged), ErrorKind::InvalidParams);
}

#[test]
fn a_full_mailbox_refuses_and_evicts_nothing() {
    let mut office = Office::new();
    let reader = office.block("/app");
    let first = office.try_send(&user(), keyed("b1", "0")).unwrap();
    (1..1000).for_each(|n| _ = office.send(&user(), "b1", &n.to_string()));
    refusal(office.try_send(&user(), mail("b1", "one too many")), ErrorKind::Refused);
    assert_eq!(office.try_send(&user(), keyed("b1", "0")), Ok(first));
    assert_eq!(office.read(&reader), (0..1000).map(|n| n.to_string()).collect::<Vec<_>>());
    office.send(&user(), "b1", "room again");
}

#[test]
fn a_sender_has_at_most_10_000_broadcasts_and_others_still_send_theirs() {
    let mut office = Office::new();
    let (chatty, other) = (office.block("/app"), office.block("/app"));
    office.send(&chatty, "all", "first");
    let copies = "WITH RECURSIVE ids (n) AS (SELECT 2 UNION SELECT n + 1 FROM ids WHERE n < 9999)
        INSERT INTO mail SELECT n, audience, sender, state, wakes, at, expires, key, spelt, message
        FROM ids, mail";
    office.db.execute(copies, []).unwrap();
    office.send(&chatty, "all", "last");
    refusal(office.try_send(&chatty, mail("all", "one too many")), ErrorKind::Refused);
    office.send(&chatty, "b2", "direct");
    office.send(&other, "all", "another's");
}

#[test]
fn only_mail_that_was_read_and_has_no_key_makes_way_for_20_000_newer_messages() {
    let office = Office::new();
    let read = office.send(&user(), "user", "read");
    let with_key = office.try_send(&user(), keyed("user", "read too")).unwrap();
    office.read(&user());
    let [unread, broadcast] = ["user", "all"].map(|to| office.send(&user(), to, "unread"));
    office.db.execute("UPDATE sqlite_sequence SET seq = 20479 WHERE name = 'mail'", []).unwrap();
    office.send(&user(), "user", "newest");
    let is_kept = |id| office.state(&user(), id).is_ok();
    assert_eq!([read, with_key, unread, broadcast].map(is_kept), [false, true, true, true]);
}

#[test]
fn a_sender_is_told_of_direct_mail_that_expired_unread() {
    let mut office = Office::new();
    let (sender, reader) = (office.block("/app"), office.block("/app"));
    office.send(&sender, "b2", "read in time");
    office.read(&reader);
    office.send(&sender, "all", "broadcast");
    let missed = office.send(&sender, "b2", "missed");
    office.pass(12 * 3600 - 1);
    assert_eq!(office.read(&sender), NONE);
    office.pass(1);
    assert_eq!(office.read(&sender), [format!("Your mail to b2 expired unread: {missed}.")]);
    assert_eq!(office.read(&reader), NONE);
}

#[test]
fn a_removed_blocks_unread_mail_goes_back_and_what_it_sent_stays() {
    let mut office = Office::new();
    let (lead, helper) = (office.block("/app"), office.block("/app"));
    office.send(&helper, "b1", "result");
    office.send(&lead, "b2", "more work");
    office.machine.blocks.remove(&2);
    office.books(|books| books.forget_removed_blocks()).unwrap();
    assert_eq!(office.read(&lead), ["result", "Your mail to b2 expired unread: m2."]);
}

#[test]
fn a_retried_key_gives_the_first_id_until_the_message_expires() {
    let mut office = Office::new();
    let (sender, reader) = (office.block("/app"), office.block("/app"));
    office.seat(2).name = Some("reader".into());
    let id = office.try_send(&sender, keyed("b2", "once")).unwrap();
    assert_eq!(office.read(&reader), ["once"]);
    assert_eq!(office.try_send(&sender, keyed("reader", "once")), Ok(id));
    refusal(office.try_send(&sender, keyed("b2", "other")), ErrorKind::Conflict);
    refusal(office.try_send(&sender, keyed("user", "once")), ErrorKind::Conflict);
    office.pass(60);
    assert_ne!(office.try_send(&sender, keyed("b2", "other")).unwrap(), id);
    assert_eq!(office.read(&reader), ["other"]);
}

#[test]
fn a_key_is_private_to_its_sender_and_project() {
    let mut office = Office::new();
    let elsewhere = Who(Caller { project: "/site".into(), ..user().0 }, None);
    let senders = [office.block("/app"), user(), elsewhere];
    let ids = senders.map(|sender| office.try_send(&sender, keyed("b1", "same")).unwrap().0);
    assert_eq!(ids, [1, 2, 3]);
}

#[test]
fn a_page_marks_only_what_it_returned() {
    let mut office = Office::new();
    let reader = office.block("/app");
    let sizes = [("b1", 3000), ("all", 3000), ("b1", 1), ("all", 9000), ("b1", 2)];
    let ids = sizes.map(|(to, size)| office.send(&user(), to, &"x".repeat(size)));
    let next = || {
        let page = office.page(&reader);
        (page.messages.iter().map(|message| message.text.len()).collect(), page.remaining)
    };
    assert_eq!(next(), (vec![3000, 3000], 3));
    assert_eq!([ids[0], ids[2]].map(|id| office.state(&user(), id).unwrap()), ["read", "queued"]);
    let rest = [(vec![1], 2), (vec![9000], 1), (vec![2], 0), (vec![], 0)];
    assert_eq!([next(), next(), next(), next()], rest);
}

#[test]
fn a_request_that_is_sent_again_stores_nothing_twice_and_gets_the_same_page() {
    let mut office = Office::new();
    let reader = office.block("/app");
    office.request = Some(1);
    assert_eq!(office.send(&user(), "b1", "first"), office.send(&user(), "b1", "first"));
    office.request = Some(2);
    assert_eq!(office.read(&reader), ["first"]);
    office.send(&user(), "all", "second");
    assert_eq!(office.read(&reader), ["first"]);
    office.request = Some(3);
    assert_eq!(office.read(&reader), ["second"]);
}

#[test]
fn a_newcomer_sees_the_broadcasts_of_the_last_ten_minutes_and_never_its_own() {
    let mut office = Office::new();
    let (early, late) = (office.block("/app"), office.block("/app"));
    office.join(&early);
    office.send(&user(), "all", "old");
    office.pass(1);
    office.send(&user(), "all", "recent");
    office.pass(600);
    office.send(&late, "all", "hello");
    office.pass(3600);
    assert_eq!(office.read(&late), ["recent"]);
    assert_eq!(office.read(&early), ["old", "recent", "hello"]);
}

#[test]
fn only_public_mail_crosses_projects_and_private_mail_stays_with_its_parties() {
    let mut office = Office::new();
    let [sender, _, teammate, outsider] =
        ["/app", "/app", "/app", "/site"].map(|it| office.block(it));
    for privacy in [Privacy::Private, Privacy::Team] {
        refusal(office.try_send(&sender, with(privacy, "b4", "no")), ErrorKind::Refused);
    }
    refusal(
        office.try_send(&sender, with(Privacy::Private, "all", "no")),
        ErrorKind::InvalidParams,
    );
    let sent = [
        (Privacy::Private, "b2", "private"),
        (Privacy::Team, "b2", "team"),
        (Privacy::Team, "all", "team broadcast"),
        (Privacy::Public, "all", "public broadcast"),
        (Privacy::Public, "b4", "public"),
    ];
    let ids =
        sent.map(|(privacy, to, text)| office.try_send(&sender, with(privacy, to, text)).unwrap());
    assert_eq!(office.read(&outsider), ["public broadcast", "public"]);
    assert_eq!(office.read(&teammate), ["team broadcast", "public broadcast"]);
    for (who, visible) in [(sender, &ids[..]), (teammate, &ids[1..]), (outsider, &ids[3..])] {
        let listed = office.acting(&who, |books, me| books.list(me, &ListMail::default())).unwrap();
        assert_eq!(listed.body.messages.iter().map(|it| it.id).collect::<Vec<_>>(), visible);
        assert!(ids.iter().all(|id| office.state(&who, *id).is_ok() == visible.contains(id)));
    }
}

#[test]
fn a_refusal_names_the_rule_and_never_the_text() {
    let office = Office::new();
    for text in ["PASSWORD=hunter2", "PASS\u{1}WORD=hunter2"] {
        let message = refusal(office.try_send(&user(), mail("user", text)), ErrorKind::Refused);
        assert!(message.contains("secret-assignment") && !message.contains("hunter2"), "{message}");
    }
    assert_eq!(office.read(&user()), NONE);
}

#[test]
fn mail_that_a_tightened_policy_withholds_arrives_as_a_notice() {
    let mut office = Office::new();
    let reader = office.block("/app");
    office.send(&user(), "b1", "the bluebird launch");
    office.config.secrets.insert("codename".into(), "bluebird".into());
    let told = office.books(|books| books.tell(BlockId(1))).unwrap().unwrap();
    let page = office.page(&reader);
    assert_eq!(page.to_string(), "[mail m1 from user to b1, withheld by the rule \"codename\"]\n");
    assert!(told.contains("codename") && !format!("{told}{page:?}").contains("bluebird"));
}
