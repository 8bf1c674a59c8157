//! Several clients at once, and whose size, focus and environment count.

use std::os::unix::net::{UnixListener, UnixStream};

use super::*;

#[test]
fn a_phone_that_only_looks_changes_nothing() {
    let desk = Desk::on(sized(160, 40));
    let second = desk.sandbox.app(&["--name", "second"]);
    second.show("second's text");
    wait_status(&desk.host, "2 second •");
    wait_size(&desk.app, (132, 39));
    let (before, resizes) = (desk.show("first's text"), desk.app.resizes());

    let mut phone = attach(&desk.sandbox, &[], sized(65, 35));
    phone.wait_text("first's text");
    press(&phone, "n");
    phone.wait_text("second's text");
    wait_status(&phone, "132x39, type to fit");
    press(&phone, "d");
    phone.wait_exit();

    assert_eq!((desk.app.resizes(), second.resizes()), (resizes, 0));
    let pane = |screen: &Screen| {
        screen.cells[..39].iter().map(|row| row[28..].to_vec()).collect::<Vec<_>>()
    };
    assert_eq!(pane(&desk.host.screen()), pane(&before));
    assert_eq!(desk.sandbox.app(&[]).size(), (132, 39));
    desk.host.send("x");
    desk.app.expect("x");
}

#[test]
fn a_block_takes_the_size_of_the_client_that_last_typed_in_it() {
    let Desk { mut host, app, sandbox } = Desk::new();
    let phone = attach(&sandbox, &[], sized(50, 20));
    for (client, size) in [(&phone, (50, 19)), (&host, (80, 23))] {
        client.send("x");
        app.expect("x");
        assert_eq!(app.size(), size);
    }
    host.resize(90, 30);
    wait_size(&app, (90, 29));

    drop(phone);
    press(&host, "d");
    host.wait_exit();
    let later = attach(&sandbox, &[], sized(60, 20));
    wait_status(&later, "90x29, type to fit");
    assert_eq!(app.size(), (90, 29));
}

#[test]
fn a_size_that_a_script_chose_stands_until_somebody_types() {
    let sandbox = Sandbox::new();
    let app = sandbox.app(&["--size", "100x50"]);
    app.show(numbered(60) + "bottom");
    let host = attach(&sandbox, &[], sized(80, 24));
    assert_eq!(host.wait_text("bottom").cursor, (22, 6));
    assert_eq!(app.resizes(), 0);
    host.send("x");
    wait_size(&app, (80, 23));
}

#[test]
fn each_client_has_its_own_focus_and_zoom() {
    let desk = Desk::new();
    let other = desk.split();
    let second = attach(&desk.sandbox, &[], sized(80, 24));
    press(&second, "o\x02zright");
    other.expect("right");
    wait_status(&second, "ZOOM 2/2");
    desk.host.send("left");
    desk.app.expect("left");
    assert!(desk.host.screen().contains("│"));
}

#[test]
fn a_read_only_client_sees_everything_and_changes_nothing() {
    let desk = Desk::new();
    let mut watcher = attach(&desk.sandbox, &["--read-only"], sized(100, 30));
    desk.app.write("\x1b[?1000hvisible");
    watcher.wait_text("visible");
    watcher.send(format!("no\x1b[200~no\x1b[201~{}\x02c", click((2, 50))));
    wait_status(&watcher, "this client is read-only");
    press(&watcher, "[Vy\x02d");
    watcher.wait_exit();
    assert_eq!(watcher.clipboard().as_deref(), Some("visible"));
    desk.host.send("yes");
    desk.app.expect("yes");
    assert_eq!((desk.app.size(), tabs(&desk.sandbox)), ((80, 23), vec!["b1".to_owned()]));
}

#[test]
fn a_phone_shows_narrow_splits_one_at_a_time_and_the_sidebar_over_them() {
    let desk = Desk::new();
    let other = desk.split();
    desk.app.write("left side");
    other.write("right side");
    let phone = attach(&desk.sandbox, &[], sized(40, 20));
    wait_status(&phone, "1/2");
    assert!(!phone.wait_text("left side").contains("right side"));
    press(&phone, "b");
    phone.send(click(phone.wait_text("● other").find("other").unwrap()));
    assert!(!phone.wait_text("right side").contains("● other"));
    assert_eq!(other.size(), (39, 22));
}

#[test]
fn attaching_from_inside_switches_blocks_instead_of_nesting() {
    let desk = Desk::new();
    desk.show("the app");
    press(&desk.host, "ctroupe; env -u TROUPE_BLOCK troupe; echo code=$?\r");
    let screen = desk.host.wait_text("code=1");
    assert!(
        screen.contains("already Troupe") && screen.contains("would show itself"),
        "{screen:?}"
    );
    desk.host.send("troupe attach app\r");
    desk.host.wait_text("the app");
}

#[test]
fn a_client_whose_screen_is_relayed_into_a_block_is_refused() {
    let desk = Desk::new();
    let mut inner = attach(&desk.sandbox, &[], sized(80, 24));
    // As ssh would.
    desk.app.write(inner.received());
    assert_eq!(inner.wait_exit(), 1);
    assert!(inner.screen().contains("would show itself"));
}

#[test]
fn programs_reach_the_ssh_agent_of_the_latest_client() {
    let mut sandbox = Sandbox::new();
    let mut seen = Vec::new();
    for name in ["a", "b"] {
        let path = sandbox.root().join(name);
        let agent = UnixListener::bind(&path).unwrap();
        agent.set_nonblocking(true).unwrap();
        sandbox.set_env("SSH_AUTH_SOCK", &path);
        let mut host = attach(&sandbox, &[], sized(80, 24));
        press(&host, "c\x02d");
        host.wait_exit();
        for block in sandbox.json(&["ls"]).as_array().unwrap() {
            let variable =
                sandbox.ok(&["run", block["id"].as_str().unwrap(), "echo $SSH_AUTH_SOCK"]);
            let _connection = UnixStream::connect(variable.trim()).unwrap();
            agent.accept().unwrap();
            seen.push(variable);
        }
        std::fs::remove_file(path).unwrap();
    }
    seen.dedup();
    assert_eq!(seen.len(), 1, "{seen:?}");
}

#[test]
fn a_hang_up_ends_the_client_and_no_program() {
    let Desk { mut host, app, sandbox } = Desk::new();
    host.hang_up();
    assert_eq!(host.wait_exit(), 0);
    sandbox.ok(&["send", "app", "alive"]);
    app.expect("alive");
}
