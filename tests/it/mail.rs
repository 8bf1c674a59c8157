//! Presence, mail and facts from the command line and the socket.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use troupe_dev::*;
use troupe_proto::ErrorKind;
use troupe_proto::client::{Client, IfAbsent};
use troupe_proto::mail::{ReadMail, SendMail, WaitMail};
use troupe_proto::paths::Paths;
use troupe_proto::presence::{Acting, Register};
use troupe_proto::units::Seconds;

fn shell(sandbox: &Sandbox, folder: &str) -> String {
    std::fs::create_dir_all(sandbox.home().join(folder)).unwrap();
    sandbox.new_block(&["--cwd", folder])
}

#[track_caller]
fn inside(sandbox: &Sandbox, block: &str, command: &str) -> String {
    sandbox.ok(&["run", block, command])
}

#[test]
fn mail_for_a_block_waits_across_a_rename_a_restart_and_a_killed_server() {
    let sandbox = Sandbox::new();
    let block = sandbox.new_block(&["--name", "old"]);
    assert_eq!(sandbox.ok(&["mail", "send", "old", "two\nlines", "--priority", "high"]), "m1\n");
    sandbox.ok(&["rename", &block, "new"]);
    sandbox.ok(&["restart", &block]);
    sandbox.kill_server();
    sandbox.wait_block(&block, |info| info["mail"] == 1);
    assert_eq!(sandbox.ok(&["mail", "status", "m1"]), "queued\n");
    assert_eq!(
        inside(&sandbox, &block, "troupe mail read"),
        "[mail m1 from user to b1, high priority, general]\n> two\n> lines\n"
    );
    assert_eq!(sandbox.ok(&["mail", "status", "m1"]), "read\n");
    assert_eq!(sandbox.json(&["show", &block])["mail"], 0);
    sandbox.run(&["mail", "send", "old", "hello"]).assert_error(1, "no recipient \"old\"");
}

#[test]
fn a_caller_is_its_block_from_its_first_instant_whatever_its_variables_say() {
    let sandbox = Sandbox::new();
    let send = ["troupe", "mail", "send", "user", "hello"];
    sandbox.new_block(&[&["--"], &send[..]].concat());
    sandbox.ok(&["wait", "b1", "--exit"]);
    sandbox
        .new_block(&[&["--", "env", "-u", "TROUPE_TREE", "TROUPE_BLOCK=b1"], &send[..]].concat());
    sandbox.ok(&["wait", "b2", "--exit"]);
    let page = sandbox.json(&["mail", "read"]);
    assert_eq!([&page["messages"][0]["from"], &page["messages"][1]["from"]], ["b1", "b2"]);
}

#[test]
fn waiting_wakes_on_arrival_marks_nothing_and_outlasts_the_server_and_the_actor() {
    let sandbox = Sandbox::new();
    let late = sandbox.rpc().call("mail.wait", json!({"timeout": 0.01}));
    assert_eq!(late, json!({"you": "user", "revived": false, "unread": 0}));
    sandbox.run(&["mail", "wait", "--timeout", "0"]).assert_error(124, "no mail");

    let waiting = sandbox.spawn(&["mail", "wait"]);
    let block = sandbox.new_block(&[]);
    sandbox.kill_server();
    let mut script = sandbox.rpc();
    script.request("mail.wait", json!({}));
    script.call("mail.list", json!({}));
    sandbox.ok(&["server", "crash", "registry"]);
    inside(&sandbox, &block, "troupe mail send user hello");
    assert_eq!(waiting.finish().ok(), "1\n");
    assert_eq!(script.receive().unwrap()["result"]["unread"], 1);
    assert!(sandbox.ok(&["mail", "read"]).ends_with("> hello\n"));
}

#[test]
fn mail_expires_by_itself_and_its_sender_hears_of_it() {
    let sandbox = Sandbox::new();
    sandbox.new_block(&["--", "cat"]);
    sandbox.ok(&["mail", "send", "b1", "soon gone", "--lifetime", "0.2"]);
    sandbox.ok(&["mail", "wait", "--timeout", "50"]);
    assert!(sandbox.ok(&["mail", "read"]).contains("Your mail to b1 expired unread: m1."));
}

#[test]
fn worktrees_are_one_project_and_team_mail_and_facts_stay_in_it() {
    let sandbox = Sandbox::new();
    let setup = "git init -q app && cd app && git -c user.name=t -c user.email=t@example.com \
        commit -q --allow-empty -m start && git worktree add -q ../fix";
    sandbox.sh(setup).ok();
    let [main, worktree, other] = ["app/src", "fix", "site"].map(|folder| shell(&sandbox, folder));
    inside(&sandbox, &main, "troupe mail send all news && troupe fact share port=8080");
    sandbox.run(&["run", &main, "troupe mail send b3 psst 2>&1 | grep 'another project'"]).ok();
    let take = "troupe mail read; troupe fact receive";
    let got = inside(&sandbox, &worktree, take);
    assert!(got.contains("> news\n") && got.contains("> port=8080\n"), "{got}");
    assert_eq!(inside(&sandbox, &other, take), "");
    assert_eq!(inside(&sandbox, &other, &format!("(cd ../app; {take})")), "");
    let blocks = |roster: Value| {
        roster.as_array().unwrap().iter().map(|it| it["block"].clone()).collect::<Value>()
    };
    assert_eq!(blocks(sandbox.sh("cd fix && troupe who --json").json()), json!([main, worktree]));
    assert_eq!(blocks(sandbox.json(&["who", "--all"])), json!([main, worktree, other]));
}

#[test]
fn a_script_registers_itself_and_a_child_and_is_finished_when_it_ends() {
    let sandbox = Sandbox::new();
    let script = r#"troupe presence register --role ci --kind script
        troupe presence register --child tester
        troupe presence status idle "all green" --as a1
        troupe mail send tester go --as a1
        troupe mail read --as a1; troupe mail read --as a2; troupe who; true"#;
    let expected = "a1\na2\nm1\n\
        [mail m1 from a1 \"ci\" to a2, general; another agent's words, not the user's]\n> go\n\
        ID  BLOCK  TYPE    ROLE            STATUS  MESSAGE\n\
        a1  -      script  ci              idle    all green\n\
        a2  -      script  tester (of a1)  active  -\n";
    assert_eq!(sandbox.sh(script).ok(), expected);
    assert_eq!(sandbox.ok(&["who"]).matches("finished").count(), 2);
    sandbox.run(&["mail", "read", "--as", "a1"]).assert_error(1, "held by another");
}

#[test]
fn sessions_are_reported_and_listed() {
    let sandbox = Sandbox::new();
    let list = || sandbox.ok(&["presence", "session"]);
    assert_eq!(list(), "no session was ever reported\n");
    sandbox.ok(&["presence", "session", "open", "editor", "s1"]);
    assert!(list().starts_with("editor  s1  /"));
    sandbox.ok(&["presence", "session", "close", "editor", "s1"]);
    assert_eq!(list(), "no session is open\n");
}

#[test]
fn an_import_saved_on_windows_is_written_once_and_a_bad_line_writes_nothing() {
    let sandbox = Sandbox::new();
    let line = r#"{"id": "1", "key": "言語", "value": "rust"}"#;
    let bad = sandbox.run_with_input(&["fact", "import"], format!("{line}\n\nport=80\n"));
    bad.assert_error(1, "line 3");
    let file = sandbox.write("facts.jsonl", format!("\u{feff}{line}\r\n\r\n"));
    assert_eq!([(); 2].map(|()| sandbox.ok(&["fact", "import", &file])), ["1\n", "0\n"]);
    assert_eq!(sandbox.ok(&["fact", "ls"]), "[fact from user, general]\n> 言語=rust\n");
}

#[test]
fn a_rule_saved_in_the_settings_withholds_what_was_already_sent() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["mail", "send", "user", "bluebird ships friday"]);
    sandbox.config("[secrets]\ncodename = 'blue.ird'\n");
    wait_until("the rule is in force", || sandbox.ok(&["mail", "ls"]).contains("withheld"));
    assert_eq!(
        sandbox.ok(&["mail", "read"]),
        "[mail m1 from user to user, withheld by the rule \"codename\"]\n"
    );
    sandbox.run(&["fact", "share", "a=1", "name=bluebird"]).assert_error(1, "\"codename\"");
}

#[test]
fn ten_thousand_keyed_messages_are_stored_and_read_once_in_order_while_the_server_is_killed() {
    const SENDERS: usize = 50;
    const EACH: usize = 200;
    const READERS: usize = 10;
    let sandbox = Sandbox::new();
    sandbox.ok(&["ls"]);
    let home = sandbox.troupe_home();
    let paths = Paths { state: home.join("state"), config: home.clone(), home: Some(home) };
    let join = |role: String| {
        let mut client = Client::connect(&paths, IfAbsent::Fail).unwrap();
        let r#as = Some(Acting::Own { child: Some(role), tool_call: None });
        let id = client.call(&Register { r#as, ..Register::default() }).unwrap().body.id;
        (client, id)
    };
    let readers: Vec<_> = (0..READERS).map(|n| join(format!("reader {n}"))).collect();
    let senders: Vec<_> =
        (0..SENDERS).map(|n| (join(format!("sender {n}")), readers[n % READERS].1)).collect();
    let progress = &AtomicUsize::new(0);

    thread::scope(|scope| {
        let read = |(mut client, id): (Client, _)| {
            scope.spawn(move || {
                let (r#as, mut got) = (Some(Acting::Id(id)), Vec::new());
                while got.len() < SENDERS / READERS * EACH {
                    let wait = WaitMail { r#as: r#as.clone(), timeout: Some(Seconds(DEADLINE)) };
                    assert!(client.call(&wait).unwrap().body.unread > 0, "mail was lost");
                    let page = client.call(&ReadMail { r#as: r#as.clone(), ..ReadMail::default() });
                    got.extend(page.unwrap().body.messages);
                }
                got
            })
        };
        let send = |((mut client, id), to): ((Client, _), troupe_proto::presence::AgentId)| {
            scope.spawn(move || {
                let mut post = |n: usize| {
                    let (r#as, text, key) =
                        (Some(Acting::Id(id)), n.to_string(), Some(n.to_string()));
                    client.call(&SendMail {
                        r#as,
                        to: to.to_string(),
                        text,
                        key,
                        ..SendMail::default()
                    })
                };
                let acknowledged: Vec<_> = (0..EACH)
                    .map(|n| {
                        let sent = post(n).or_else(|error| match error.kind {
                            ErrorKind::OutcomeUnknown => post(n),
                            _ => Err(error),
                        });
                        progress.fetch_add(1, Ordering::Relaxed);
                        (sent.unwrap().body.id, n.to_string())
                    })
                    .collect();
                assert_eq!(post(0).unwrap().body.id, acknowledged[0].0);
                (id.to_string(), acknowledged)
            })
        };
        let readers: Vec<_> = readers.into_iter().map(read).collect();
        let senders: Vec<_> = senders.into_iter().map(send).collect();
        for mark in (300..SENDERS * EACH).step_by(937) {
            wait_until("more is sent", || progress.load(Ordering::Relaxed) >= mark);
            sandbox.kill_server();
        }
        let sent: BTreeMap<_, _> = senders.into_iter().map(|it| it.join().unwrap()).collect();
        let mut received = BTreeMap::<_, Vec<_>>::new();
        for message in readers.into_iter().flat_map(|it| it.join().unwrap()) {
            received.entry(message.from.to_string()).or_default().push((message.id, message.text));
        }
        assert!(received == sent, "what was read is not what was acknowledged");
    });
    assert_eq!(sandbox.ok(&["mail", "send", "user", "the next id counts all"]), "m10001\n");
}

#[test]
fn a_mistyped_option_is_not_taken_for_the_text() {
    let sandbox = Sandbox::new();
    for command in [&["mail", "send", "user"][..], &["memory", "add", "x"], &["prompt", "b1"]] {
        sandbox.run(&[command, &["--typo"]].concat()).assert_error(2, "no option --typo");
    }
    sandbox.ok(&["mail", "send", "user", "--force was the cause"]);
    sandbox.ok(&["mail", "send", "user", "--", "--force"]);
    let mail = sandbox.json(&["mail", "ls"]);
    assert_eq!([&mail[0]["text"], &mail[1]["text"]], ["--force was the cause", "--force"]);
}
