use troupe_proto::fact::{Facts, NewFact};

use super::*;

fn fact(pair: &str) -> NewFact {
    let (key, value) = pair.split_once('=').unwrap();
    NewFact { key: key.into(), value: value.into(), category: None, id: None }
}

impl Office {
    fn share(&self, who: &Who, facts: impl IntoIterator<Item = NewFact>) -> Result<usize> {
        let facts = facts.into_iter().collect();
        self.acting(who, |books, me| books.share(me, facts)).map(|shared| shared.body.written)
    }

    fn facts(&self, who: &Who, budget: Option<usize>) -> Facts {
        self.acting(who, |books, me| books.receive(me, budget)).unwrap().body
    }

    fn receive(&self, who: &Who) -> Vec<String> {
        self.facts(who, None).facts.iter().map(|it| format!("{}={}", it.key, it.value)).collect()
    }
}

#[test]
fn each_reader_of_the_project_receives_each_fact_of_others_once() {
    let mut office = Office::new();
    let [author, one, other, outsider] =
        ["/app", "/app", "/app", "/site"].map(|it| office.block(it));
    office.share(&author, ["a=1", "b=x=y"].map(fact)).unwrap();
    assert_eq!(office.receive(&one), ["a=1", "b=x=y"]);
    let page = office.facts(&other, Some(1));
    assert_eq!((page.facts.len(), page.remaining), (1, 1));
    assert_eq!(office.receive(&other), ["b=x=y"]);
    assert!([author, one, other, outsider].iter().all(|who| office.receive(who).is_empty()));
}

#[test]
fn one_refused_fact_keeps_the_whole_batch_out() {
    let mut office = Office::new();
    let author = office.block("/app");
    let batch = ["a=1", "db.password=hunter2", "c=3"].map(fact);
    let message = refusal(office.share(&author, batch), ErrorKind::Refused);
    assert!(message.starts_with("fact 2 ") && !message.contains("hunter2"), "{message}");
    refusal(office.share(&author, ["a=1", "=2"].map(fact)), ErrorKind::InvalidParams);
    assert_eq!(office.receive(&user()), NONE);
}

#[test]
fn a_project_keeps_its_newest_500_and_an_import_is_written_once_even_so() {
    let mut office = Office::new();
    let (author, outsider) = (office.block("/app"), office.block("/site"));
    let import = || [NewFact { id: Some("x".into()), ..fact("old=0") }];
    let written = [&author, &author, &outsider].map(|who| office.share(who, import()).unwrap());
    assert_eq!(written, [1, 0, 1]);
    let pairs: Vec<_> = (0..500).map(|n| format!("n={n}")).collect();
    office.share(&author, pairs.iter().map(|pair| fact(pair))).unwrap();
    assert_eq!(office.share(&author, import()), Ok(0));
    assert_eq!(office.receive(&user()), pairs);
    assert_eq!(office.receive(&outsider.child("reader")), ["old=0"]);
}

#[test]
fn a_share_or_receive_that_is_sent_again_is_carried_out_once() {
    let mut office = Office::new();
    let author = office.block("/app");
    office.request = Some(1);
    (0..2).for_each(|_| assert_eq!(office.share(&author, [fact("a=1")]), Ok(1)));
    (0..2).for_each(|_| assert_eq!(office.receive(&user()), ["a=1"]));
}

#[test]
fn a_fact_that_a_tightened_policy_withholds_arrives_as_a_notice() {
    let mut office = Office::new();
    let author = office.block("/app");
    office.share(&author, [fact("bluebird=friday")]).unwrap();
    office.config.secrets.insert("codename".into(), "bluebird".into());
    let facts = office.facts(&user(), None);
    assert_eq!(facts.to_string(), "[fact from b1, withheld by the rule \"codename\"]\n");
    assert!(!format!("{facts:?}").contains("bluebird") && facts.facts[0].value.is_empty());
}
