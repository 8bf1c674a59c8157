//! Queries, and what programs report about themselves.

use troupe_term::{Event, MarkKind, Progress, StatusKind, StatusState};
use troupe_vt::{HostColors, Rgb};

use crate::{replies, terminal};

#[test]
fn queries_get_these_answers() {
    let version = format!("\x1bP>|troupe {}\x1b\\", env!("CARGO_PKG_VERSION"));
    for (query, answer) in [
        ("\x1b[>q", version.as_str()),
        ("\x1b]7501;?\x07\x1b[c", "\x1b]7501;?\x1b\\\x1b[?62;22;52c"),
        ("\x1b[5n\x1b[2;4r\x1b[?6h\x1b[2;3H\x1b[6n", "\x1b[0n\x1b[2;3R"),
        ("\x1b[?u\x1b[>5u\x1b[=2;2u\x1b[?u\x1b[<u\x1b[?u", "\x1b[?0u\x1b[?7u\x1b[?0u"),
        ("\x1b[>4;2m\x1b[?4m", "\x1b[>4;2m"),
        (
            "\x1b[?7$p\x1b[?2027$p\x1b[?77$p\x1b[4$p",
            "\x1b[?7;1$y\x1b[?2027;3$y\x1b[?77;0$y\x1b[4;2$y",
        ),
        ("\x1b[18t", "\x1b[8;5;10t"),
        ("\x1b[4:3m\x1bP$qm\x1b\\\x1bP$qx\x1b\\", "\x1bP1$r0;4:3m\x1b\\\x1bP0$r\x1b\\"),
        ("\x1bP+q436f;7878\x1b\\", "\x1bP1+r436F=323536\x1b\\\x1bP0+r\x1b\\"),
        ("\x1b]4;196;?\x1b\\", "\x1b]4;196;rgb:ffff/0000/0000\x1b\\"),
        ("\x1b]0;title\x07\x1b[21t\x1b]52;c;?\x07", ""),
    ] {
        assert_eq!(replies(&mut terminal(10, 5, query)), answer);
    }
}

#[test]
fn color_queries_get_the_hosts_colors_in_order() {
    let mut terminal = terminal(10, 5, "\x1b[?996n\x1b[?2031h");
    let light =
        HostColors { fg: Some(Rgb(1, 2, 3)), bg: Some(Rgb(255, 255, 240)), palette: vec![] };
    terminal.set_host_colors(&light);
    terminal.set_host_colors(&light);
    assert_eq!(replies(&mut terminal), "\x1b[?997;1n\x1b[?997;2n");
    terminal.feed(b"\x1b]10;?\x07\x1b]11;?\x07\x1b[6n");
    let expected = "\x1b]10;rgb:0101/0202/0303\x07\x1b]11;rgb:ffff/ffff/f0f0\x07\x1b[1;1R";
    assert_eq!(replies(&mut terminal), expected);
}

#[test]
fn titles_and_folders_are_clean_text_and_their_events_coalesce() {
    let output = "\x1b]0;first\x07\x1b]2;a;b\u{9b}\x01\x7fc\x07\x1b[22t\x1b]0;vim\x07\x1b[23t\
        \x1b]7;file://host/a%20b/%E4%B8%AD\x07\x1b]7;file:///bad%1b\x07\x07\x07";
    let mut terminal = terminal(10, 5, output);
    assert_eq!((terminal.title(), terminal.cwd()), ("a;bc", Some("/a b/中")));
    assert_eq!(terminal.take_events(), [Event::Title, Event::Cwd, Event::Bell]);
}

#[test]
fn notifications_arrive_and_progress_raises_none() {
    let output = "\x1b]9;hi\x07\x1b]777;notify;T;B\x07\x1b]99;;hi\x1b\\\x1b]9;4;1;50\x07\
        \x1b]99;i=1:d=0;two\x1b\\\x1b]99;i=1:p=body:e=1;cGFydHM=\x1b\\\x1b]99;p=?;\x1b\\";
    let mut terminal = terminal(10, 5, output);
    let note =
        |title: &str, body: &str| Event::Notification { title: title.into(), body: body.into() };
    let expected =
        [note("", "hi"), note("T", "B"), note("hi", ""), Event::Progress, note("two", "parts")];
    assert_eq!(terminal.take_events(), expected);
    assert_eq!(terminal.progress(), Some(Progress::Percent(50)));
}

#[test]
fn a_clipboard_write_arrives_whole_or_is_refused() {
    for (len, end) in [(8, "\x07"), (2 << 20, "\x07"), (2 << 20, "\x1b\\"), (9 << 20, "\x07")] {
        let (mut terminal, base64) = (terminal(10, 5, ""), "A".repeat(len));
        let output = format!("\x1b]52;c;{base64}{end}");
        output.as_bytes().chunks(4096).for_each(|read| terminal.feed(read));
        let written = Event::Clipboard { selection: "c".into(), base64 };
        assert!(
            terminal.take_events()
                == [if len < 8 << 20 { written } else { Event::ClipboardRefused }]
        );
    }
}

#[test]
fn a_mark_says_where_it_ended() {
    let mut terminal = terminal(10, 5, "\x1b]133;C;troupe=\x07out\x1b]133;D;7;troupe=k\x1b");
    assert_eq!(terminal.take_events(), [Event::Mark { at: 16, kind: MarkKind::Output, key: None }]);
    terminal.feed(b"\\more");
    let done = Event::Mark { at: 1, kind: MarkKind::Done(Some(7)), key: Some("k".into()) };
    assert_eq!(terminal.take_events(), [done]);
}

#[test]
fn status_records_are_kept_by_id() {
    let mut terminal = terminal(10, 5, "");
    let mut report = |osc: &str| {
        terminal.feed(format!("\x1b]{osc}\x07").as_bytes());
        terminal.status().to_vec()
    };
    let root = report("7501;state=blocked:kind=permission:app=cli:msg=YXBwcm92ZRs=").remove(0);
    assert_eq!((root.state, root.kind), (StatusState::Blocked, Some(StatusKind::Permission)));
    assert_eq!((root.app.as_deref(), root.msg.as_deref()), (Some("cli"), Some("approve")));
    for malformed in ["7501;state=dancing", "7501;app=cli", "7501;state=idle:msg=*"] {
        assert_eq!(report(malformed), std::slice::from_ref(&root));
    }
    assert_eq!(report("7501;state=working:id=a/b").len(), 2);
    assert_eq!(report("7501;state=done:id=ab").len(), 3);
    assert_eq!(report("7501;state=clear:id=a").len(), 2);
    let after_prompt = report("133;A");
    assert_eq!(after_prompt.iter().map(|it| it.state).collect::<Vec<_>>(), [StatusState::Done]);
    assert!(report("7501;state=done:id=ab")[0].seq > after_prompt[0].seq);
    assert_eq!(report("7501;state=clear"), []);
}
