//! The contract that both runtimes keep.

use troupe_dev::{Rpc, Sandbox, Value, json, wait_until};

struct Subject {
    sandbox: Sandbox,
    rpc: Rpc,
    simulated: bool,
}

impl Subject {
    fn new(runtime: &str) -> Subject {
        let sandbox = Sandbox::new();
        sandbox.config(&format!("runtime = {runtime:?}"));
        Subject { rpc: sandbox.rpc(), sandbox, simulated: runtime == "memory" }
    }

    fn provision(&mut self, name: &str) -> Result<Value, Value> {
        let params =
            json!({"name": name, "argv": ["sh", "-c", "cat >/dev/null"], "no_start": true});
        self.rpc.try_call("block.new", params)
    }

    /// The status and health that follow, or the kind of error.
    fn ask(&mut self, verb: &str, block: &str) -> String {
        let word = |value: &Value| value.as_str().unwrap().to_owned();
        match self.rpc.try_call(&format!("block.{verb}"), json!({"block": block})) {
            Ok(info) => format!("{} {}", word(&info["status"]), word(&info["health"])),
            Err(error) => word(&error["data"]["kind"]),
        }
    }

    /// A real terminal echoes what it is sent.
    fn print(&mut self, line: &str) {
        match self.simulated {
            true => self.rpc.call("block.push_log", json!({"block": "b1", "line": line})),
            false => {
                self.rpc.call("block.send", json!({"block": "b1", "text": line, "enter": true}))
            }
        };
    }
}

fn for_each_runtime(check: fn(Subject)) {
    ["pty", "memory"].into_iter().map(Subject::new).for_each(check);
}

#[test]
fn provisioning_starts_nothing_and_never_resets_a_name_in_use() {
    for_each_runtime(|mut subject| {
        assert_eq!(subject.provision("a").unwrap()["id"], "b1");
        assert_eq!(subject.ask("show", "a"), "provisioned provisioned");
        assert_eq!(subject.sandbox.processes().len(), 2);
        subject.ask("start", "a");
        assert_eq!(subject.provision("a").unwrap_err()["data"]["kind"], "conflict");
        assert_eq!(subject.ask("show", "a"), "running healthy");
        assert_eq!(subject.sandbox.pids().len(), 1);
    });
}

#[test]
fn a_block_starts_once_stops_any_number_of_times_and_starts_again() {
    for_each_runtime(|mut subject| {
        subject.provision("a").unwrap();
        for _ in 0..2 {
            assert_eq!(subject.ask("start", "a"), "running healthy");
            assert_eq!(subject.ask("start", "a"), "already_running");
            assert_eq!(subject.ask("stop", "a"), "stopped stopped");
            assert_eq!(subject.ask("stop", "a"), "stopped stopped");
        }
    });
}

#[test]
fn a_block_that_was_never_provisioned_is_not_found() {
    for_each_runtime(|mut subject| {
        for verb in ["start", "stop", "show", "read"] {
            assert_eq!(subject.ask(verb, "b9"), "not_found");
        }
    });
}

#[test]
fn logs_are_empty_at_first_then_oldest_first_and_outlive_a_stop() {
    for_each_runtime(|mut subject| {
        subject.provision("a").unwrap();
        subject.ask("start", "a");
        assert_eq!(subject.sandbox.ok(&["read", "a", "--all"]), "");
        ["one", "two", "three"].into_iter().for_each(|line| subject.print(line));
        subject.sandbox.wait_text("a", "three");
        subject.ask("stop", "a");
        assert_eq!(subject.sandbox.ok(&["read", "a", "--lines", "2"]), "two\nthree\n");
    });
}

#[test]
fn recovering_again_changes_nothing() {
    for_each_runtime(|mut subject| {
        subject.provision("a").unwrap();
        subject.ask("start", "a");
        subject.print("kept");
        subject.sandbox.wait_text("a", "kept");
        let look = |sandbox: &Sandbox| {
            (sandbox.json(&["server", "status"]), sandbox.pids(), sandbox.ok(&["read", "a"]))
        };
        let before = look(&subject.sandbox);
        subject.sandbox.crash_every_actor();
        assert_eq!(look(&subject.sandbox), before);
    });
}

#[test]
fn status_says_whether_the_keeper_outlived_the_last_server() {
    let Subject { sandbox, .. } = Subject::new("pty");
    let recovered = || sandbox.json(&["server", "status"])["recovered"].take();
    assert_eq!(recovered(), "ephemeral");
    sandbox.kill_server();
    assert_eq!(recovered(), json!({"adopted": []}));
}

#[test]
fn a_missing_program_or_folder_is_named() {
    let sandbox = Sandbox::new();
    sandbox.run(&["new", "--", "no-such-program"]).assert_error(1, "no-such-program");
    sandbox.write("fleeting/file", "");
    let block = sandbox.new_block(&["--no-start", "--cwd", "fleeting"]);
    sandbox.sh("rm -r fleeting").ok();
    sandbox.run(&["start", &block]).assert_error(1, "fleeting");
}

#[test]
fn a_dry_run_spawns_nothing_serves_early_lines_and_leaves_no_blocks() {
    let mut subject = Subject::new("memory");
    subject.print("early");
    let Subject { sandbox, .. } = subject;
    let block = sandbox.new_block(&["--", "sh", "-c", ": > ran"]);
    assert_eq!(sandbox.ok(&["read", &block, "--all"]), "early\n");
    sandbox.ok(&["server", "stop"]);
    wait_until("nothing is left", || sandbox.processes().is_empty());
    sandbox.config("");
    assert!(sandbox.pids().is_empty() && !sandbox.home().join("ran").exists());
}
