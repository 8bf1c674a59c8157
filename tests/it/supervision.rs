//! Restart policies, probes and whole-tree stop.

use troupe_dev::{Sandbox, Signal, Value, is_alive, signal, wait_until};

fn impatient() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.config("[restart]\nbackoff = 0.01\nstop_grace = 0.2");
    sandbox
}

fn script(sandbox: &Sandbox, options: &[&str], script: &str) -> String {
    sandbox.new_block(&[options, &["--", "sh", "-c", script]].concat())
}

fn wait_status(sandbox: &Sandbox, block: &str, status: &str) -> Value {
    sandbox.wait_block(block, |info| info["status"] == status)
}

#[test]
fn three_crashes_are_a_loop_that_ends_with_its_reason_and_last_output() {
    let sandbox = impatient();
    let block = script(&sandbox, &["--restart", "on-failure"], "echo boom; exit 3");
    let info = wait_status(&sandbox, &block, "failed");
    assert!(info["restarts"] == 2 && info["exit_code"] == 3, "{info}");
    assert!(info["reason"].as_str().unwrap().contains("crash loop"));
    assert_eq!(sandbox.ok(&["read", &block, "--all"]).matches("boom").count(), 3);
    sandbox.run(&["wait", &block, "--state", "running"]).assert_error(1, "crash loop");
}

#[test]
fn only_always_restarts_a_program_that_ended_on_purpose() {
    let sandbox = impatient();
    for ending in ["exit 0", "kill -TERM $$", "kill -INT $$"] {
        let block = script(&sandbox, &["--restart", "on-failure"], ending);
        assert_eq!(wait_status(&sandbox, &block, "exited")["restarts"], 0);
    }
    let block = script(&sandbox, &["--restart", "always"], "exit 0");
    sandbox.wait_block(&block, |info| info["restarts"].as_u64() > Some(3));
}

#[test]
fn a_program_that_has_gone_missing_is_not_retried() {
    let sandbox = impatient();
    let path = sandbox.script("fleeting", "#!/bin/sh\nrm \"$0\"; exit 1\n");
    let block = sandbox.new_block(&["--restart", "always", "--", &path]);
    let info = wait_status(&sandbox, &block, "failed");
    assert!(info["restarts"] == 1 && info["reason"].as_str().unwrap().contains(&path), "{info}");
}

#[test]
fn a_backoff_outlives_the_server_and_stop_interrupts_it() {
    let sandbox = Sandbox::new();
    sandbox.config("[restart]\nbackoff = 600");
    let block = script(&sandbox, &["--restart", "always"], "exit 1");
    wait_status(&sandbox, &block, "restarting");
    sandbox.kill_server();
    assert_eq!(sandbox.json(&["show", &block])["status"], "restarting");
    sandbox.ok(&["stop", &block]);
    let info = sandbox.json(&["show", &block]);
    assert!(info["status"] == "stopped" && info["restarts"] == 0, "{info}");
}

#[test]
fn a_probe_decides_when_a_block_is_up_and_whether_it_is_healthy() {
    let sandbox = Sandbox::new();
    let options = ["--no-start", "--probe", "test -e up", "--probe-interval", "0.02"];
    let block = script(&sandbox, &options, "sleep 600");
    let abandoned = sandbox.spawn(&["start", &block]);
    let pid = sandbox.wait_block(&block, |info| info["pid"].is_u64())["pid"].take();
    drop(abandoned);
    sandbox.kill_server();
    assert_eq!(sandbox.json(&["show", &block])["status"], "starting");

    sandbox.write("up", "");
    let info = wait_status(&sandbox, &block, "running");
    assert!(info["health"] == "healthy" && info["pid"] == pid, "{info}");
    sandbox.sh("rm up").ok();
    assert_eq!(sandbox.wait_block(&block, |info| info["health"] == "unhealthy")["pid"], pid);
}

#[test]
fn an_outage_gets_five_attempts_and_a_block_that_never_got_up_gets_none() {
    let sandbox = impatient();
    let options = ["--restart", "always", "--probe", "test -e up"];
    let never = script(&sandbox, &options, "exit 1");
    assert_eq!(wait_status(&sandbox, &never, "failed")["restarts"], 0);

    sandbox.write("up", "");
    let block = script(&sandbox, &options, "test -e up && exec sleep 600");
    wait_status(&sandbox, &block, "running");
    sandbox.sh("rm up").ok();
    signal(sandbox.pid_of(&block), Signal::KILL);
    let info = wait_status(&sandbox, &block, "failed");
    assert!(info["reason"].as_str().unwrap().contains("5 attempts"), "{info}");
}

#[test]
fn a_start_that_does_not_pass_its_probe_in_time_fails_and_leaves_nothing_running() {
    let sandbox = Sandbox::new();
    let options = ["--no-start", "--probe", "sleep 600", "--probe-start-timeout", "0.1"];
    let block = script(&sandbox, &options, "sleep 600");
    sandbox.run(&["start", &block]).assert_error(1, "probe");
    wait_until("only the keeper and the server are left", || sandbox.processes().len() == 2);
}

#[test]
fn a_program_stopped_by_a_signal_is_unhealthy() {
    let sandbox = Sandbox::new();
    let block = sandbox.new_block(&["--", "sleep", "600"]);
    for (sent, health) in [(Signal::STOP, "unhealthy"), (Signal::CONT, "healthy")] {
        signal(sandbox.pid_of(&block), sent);
        sandbox.wait_block(&block, |info| info["health"] == health);
        sandbox.kill_server();
        assert_eq!(sandbox.json(&["show", &block])["health"], health);
    }
}

/// A plain child, one that ignores HUP and TERM, and an orphan in a session of its own.
const FAMILY: &str = r#"sleep 600 & echo $!
    sh -c 'trap "" HUP TERM; echo $$; exec sleep 600' &
    (python3 -uc 'import os, time; os.setsid(); print(os.getpid()); time.sleep(600)' &)
    wait"#;

fn family(sandbox: &Sandbox, options: &[&str]) -> (String, Vec<u32>) {
    let block = script(sandbox, options, FAMILY);
    let screen = sandbox.wait_screen(&block, |screen| screen.split_whitespace().count() == 3);
    let pids = screen.split_whitespace().map(|pid| pid.parse().unwrap());
    (block.clone(), pids.chain([sandbox.pid_of(&block)]).collect())
}

#[test]
fn stop_restart_and_rm_end_every_descendant_and_nobody_else() {
    let sandbox = impatient();
    let (_, bystanders) = family(&sandbox, &[]);
    for command in ["stop", "restart", "rm"] {
        let (block, pids) = family(&sandbox, &[]);
        sandbox.ok(&[command, &block]);
        assert!(!pids.into_iter().any(is_alive), "after {command}");
    }
    assert!(bystanders.into_iter().all(is_alive));
}

#[test]
fn what_a_crashed_run_left_behind_is_gone_before_the_next_begins() {
    let sandbox = impatient();
    let (block, pids) = family(&sandbox, &["--restart", "on-failure"]);
    signal(pids[3], Signal::KILL);
    sandbox.wait_block(&block, |info| info["restarts"] == 1);
    assert!(!pids.into_iter().any(is_alive));
}

#[test]
fn a_block_can_restart_and_remove_itself() {
    let sandbox = Sandbox::new();
    let text = r#"if [ -e again ]; then troupe rm $TROUPE_BLOCK; else : > again; troupe restart $TROUPE_BLOCK; fi; sleep 600"#;
    script(&sandbox, &[], text);
    sandbox.wait_event(|event| event["type"] == "block.removed");
    assert!(sandbox.home().join("again").exists());
}

#[test]
fn a_probe_knows_its_block() {
    let sandbox = Sandbox::new();
    let probe = r#""$TROUPE_BIN" read "$TROUPE_BLOCK" | grep -q ready"#;
    let options = ["--probe", probe, "--probe-interval", "600", "--probe-start-timeout", "600"];
    wait_status(&sandbox, &script(&sandbox, &options, "echo ready; exec cat"), "running");
}
