//! Damaged files cost no program: the user is told, and the file is set aside.

use std::fs;
use std::path::{Path, PathBuf};

use troupe_dev::{Sandbox, Signal, signal};

/// Damages `file` between one server and the next. Returns its damaged bytes.
fn damage(sandbox: &Sandbox, file: &Path, spoil: fn(&mut Vec<u8>)) -> Vec<u8> {
    let server = sandbox.server_pid();
    signal(server, Signal::STOP);
    let mut bytes = fs::read(file).unwrap();
    spoil(&mut bytes);
    fs::write(file, &bytes).unwrap();
    signal(server, Signal::KILL);
    bytes
}

fn file_set_aside(sandbox: &Sandbox) -> PathBuf {
    let path = |event: &troupe_dev::Value| {
        Some(event["text"].as_str()?.split_once("set aside as ")?.1.into())
    };
    path(&sandbox.wait_event(|event| path(event).is_some())).unwrap()
}

fn cut_in_half(bytes: &mut Vec<u8>) {
    bytes.truncate(bytes.len() / 2);
}

#[test]
fn a_truncated_checkpoint_costs_only_what_was_in_it() {
    let sandbox = Sandbox::new();
    let (app, other) = (sandbox.app(&[]), sandbox.app(&[]));
    sandbox.ok(&["resize", &app.block, "70x20"]);
    app.show("lost");
    other.show("kept");
    let checkpoint = sandbox.wait_checkpoint(&app.block);
    let pids = sandbox.pids();
    let damaged = damage(&sandbox, &checkpoint, cut_in_half);

    assert_eq!(sandbox.pids(), pids);
    assert_eq!(app.size(), (70, 20));
    app.show("goes on");
    sandbox.wait_checkpoint(&app.block);
    sandbox.kill_server();
    assert!(sandbox.ok(&["read", &app.block]).contains("goes on"));
    assert_eq!(sandbox.ok(&["read", &other.block]).trim_end(), "kept");
    assert_eq!(fs::read(file_set_aside(&sandbox)).unwrap(), damaged);
}

/// A running block, a renamed one, and ones that must never run again by themselves.
fn assert_blocks_outlive(damage: impl Fn(&Sandbox)) {
    let sandbox = Sandbox::new();
    let app = sandbox.app(&["--name", "first"]);
    app.show("on screen");
    let done = sandbox.new_block(&["--", "sh", "-c", "echo once >> ran; exit 3"]);
    assert_eq!(sandbox.run(&["wait", &done, "--exit"]).code, 3);
    let stopped = sandbox.new_block(&["--restart", "always", "--", "sleep", "600"]);
    sandbox.ok(&["stop", &stopped]);
    sandbox.ok(&["rename", "first", "second"]);
    let before = sandbox.json(&["ls"]);

    damage(&sandbox);
    assert_eq!(sandbox.json(&["ls"]), before);
    assert!(sandbox.ok(&["server", "status"]).contains("restored from the keeper"));
    assert_eq!(sandbox.ok(&["read", "second"]).trim_end(), "on screen");
    assert_eq!(sandbox.new_block(&["--name", "first"]), "b4");
    assert_eq!(sandbox.sh("cat ran").ok(), "once\n");
    sandbox.ok(&["server", "stop"]);
    assert_eq!(sandbox.pids().len(), 4);
}

#[test]
fn a_damaged_database_is_set_aside_and_the_blocks_come_back_from_the_keeper() {
    let spoilers: [fn(&mut Vec<u8>); 2] = [Vec::clear, cut_in_half];
    for spoil in spoilers {
        assert_blocks_outlive(|sandbox| {
            let file = sandbox.state().join("troupe.db");
            let damaged = damage(sandbox, &file, spoil);
            assert_eq!(fs::read(file_set_aside(sandbox)).unwrap(), damaged);
        });
    }
}

#[test]
fn a_database_whose_latest_changes_are_cut_off_runs_nothing_again() {
    assert_blocks_outlive(|sandbox| {
        drop(damage(sandbox, &sandbox.state().join("troupe.db-wal"), cut_in_half))
    });
}

#[test]
fn a_database_that_a_newer_binary_migrated_is_left_alone_and_the_programs_are_still_served() {
    let sandbox = Sandbox::new();
    let app = sandbox.app(&[]);
    let (pids, server) = (sandbox.pids(), sandbox.server_pid());
    signal(server, Signal::STOP);
    let migrate = r#"cd $TROUPE_HOME/state; rm troupe.db*
        python3 -c "import sqlite3; sqlite3.connect('troupe.db').execute('PRAGMA user_version = 999')""#;
    sandbox.sh(migrate).ok();
    signal(server, Signal::KILL);

    assert_eq!(sandbox.pids(), pids);
    app.show("served");
    assert!(sandbox.ok(&["server", "status"]).contains("format 999"));
    sandbox.ok(&["server", "stop"]);
    sandbox.run(&["ls"]).assert_error(1, "format 999");
}
