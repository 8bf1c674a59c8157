//! `run`, and the documented Python client that does the same. Other shells are in `tests/e2e`.

use troupe_dev::*;

#[test]
fn run_prints_the_output_alone_and_returns_the_code() {
    let output = Sandbox::new().sh("B=$(troupe new); troupe run $B 'echo hi; (exit 7)'");
    assert_eq!((output.stdout.as_str(), output.stderr.as_str(), output.code), ("hi\n", "", 7));
}

#[test]
fn the_python_example_does_the_same_over_the_socket() {
    let sandbox = Sandbox::new();
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/examples/run.py");
    let output =
        Running::start(sandbox.command("python3").args([example, "echo hi; (exit 7)"]), "")
            .finish();
    assert_eq!((output.stdout.as_str(), output.stderr.as_str(), output.code), ("hi\n", "", 7));
    assert_eq!(sandbox.json(&["ls"]), json!([]));
}

#[test]
fn an_interrupted_run_returns_130() {
    let sandbox = Sandbox::new();
    let block = sandbox.new_block(&[]);
    let running = sandbox.spawn(&["run", &block, "sh -c 'echo st''arted; exec sleep 600'"]);
    sandbox.wait_screen(&block, |screen| screen.lines().any(|line| line == "started"));
    sandbox.ok(&["keys", &block, "C-c"]);
    assert_eq!(running.finish().code, 130);
}

#[test]
fn a_run_fails_if_its_block_closes() {
    let sandbox = Sandbox::new();
    for close in ["stop", "rm"] {
        let block = sandbox.new_block(&[]);
        let running = sandbox.spawn(&["run", &block, "echo $((6 * 7))!; sleep 600"]);
        sandbox.wait_text(&block, "42!");
        sandbox.ok(&[close, &block]);
        running.finish().assert_error(125, &block);
    }
}

#[test]
fn a_run_that_times_out_goes_on_and_does_not_spill_into_the_next() {
    let sandbox = Sandbox::new();
    sandbox.sh("mkfifo gate").ok();
    // The time can also run out before the command begins, which is another case.
    let block = eventually(|| {
        let block = sandbox.new_block(&[]);
        sandbox.ok(&["run", &block, "true"]);
        let output = sandbox.run(&["run", &block, "cat gate", "--timeout", "0.5"]);
        assert_eq!(output.code, 124);
        if output.stderr.contains("began the command") {
            sandbox.ok(&["rm", &block]);
            return Err(output.stderr);
        }
        Ok(block)
    });
    sandbox.sh("echo late > gate").ok();
    sandbox.wait_text(&block, "late\n$");
    assert_eq!(sandbox.ok(&["run", &block, "echo next"]), "next\n");
}

#[test]
fn runs_at_the_same_time_each_get_their_own_output() {
    let sandbox = Sandbox::new();
    let block = sandbox.new_block(&[]);
    let start = |n| sandbox.spawn(&["run", &block, &format!("echo {n}; (exit {n})")]);
    let runs: Vec<_> = (0..5).map(start).collect();
    for (n, run) in (0..).zip(runs) {
        let output = run.finish();
        assert_eq!((output.stdout, output.code), (format!("{n}\n"), n), "{}", output.stderr);
    }
}

#[test]
fn run_types_nothing_into_a_program_that_is_not_a_shell() {
    let sandbox = Sandbox::new();
    let app = sandbox.app(&[]);
    sandbox.run(&["run", "b1", "echo hi"]).assert_error(125, "shell");
    sandbox.ok(&["send", "b1", "first"]);
    app.expect("first");
}

#[test]
fn run_does_not_answer_a_question_that_the_shell_itself_is_asking() {
    let sandbox = Sandbox::new();
    let block = sandbox.new_block(&[]);
    sandbox.ok(&["send", &block, "read -p $((6 * 7))? answer", "--enter"]);
    sandbox.wait_text(&block, "42?");
    sandbox.run(&["run", &block, "echo hi"]).assert_error(125, "not waiting at a shell prompt");
    sandbox.ok(&["send", &block, "mine", "--enter"]);
    assert_eq!(sandbox.ok(&["run", &block, "echo $answer"]), "mine\n");
}

#[test]
fn run_reaches_a_shell_that_was_started_from_the_first() {
    let sandbox = Sandbox::new();
    let block = sandbox.new_block(&[]);
    sandbox.ok(&["send", &block, "PS1=$((6 * 7))? bash --norc", "--enter"]);
    sandbox.wait_text(&block, "42?");
    assert_eq!(sandbox.ok(&["run", &block, "echo $SHLVL"]), "2\n");
}

#[test]
fn run_does_not_answer_a_question_that_an_earlier_run_is_asking_in_plain_sh() {
    let sandbox = Sandbox::new();
    let block = sandbox.new_block(&["--", "sh"]);
    let asking = sandbox.spawn(&["run", &block, "echo $((6 * 7))?; read answer"]);
    sandbox.wait_text(&block, "42?");
    asking.signal(Signal::KILL);
    sandbox.run(&["run", &block, "echo hi"]).assert_error(125, "not waiting at a shell prompt");
    sandbox.ok(&["send", &block, "mine", "--enter"]);
    assert_eq!(sandbox.ok(&["run", &block, "echo $answer"]), "mine\n");
}

#[test]
fn a_run_that_times_out_waiting_for_its_turn_says_that_it_never_began() {
    let sandbox = Sandbox::new();
    let block = sandbox.new_block(&[]);
    let first = sandbox.spawn(&["run", &block, "echo $((6 * 7))?; read answer"]);
    sandbox.wait_text(&block, "42?");
    let second = sandbox.run(&["run", &block, "ran=yes", "--timeout", "0.1"]);
    second.assert_error(124, "before b1 began");
    sandbox.ok(&["keys", &block, "Enter"]);
    first.finish().ok();
    assert_eq!(sandbox.ok(&["run", &block, "echo [$ran]"]), "[]\n");
}

#[test]
fn run_returns_the_code_though_its_reader_leaves_early() {
    let sandbox = Sandbox::new();
    sandbox.script("ssh", "#!/bin/sh\nfor line; do :; done; exec sh -c \"$line\"");
    for troupe in ["troupe", "troupe --host far"] {
        let run = format!("{troupe} run $(troupe new) 'seq 50000; return 7'");
        let output = sandbox.sh(&format!("{{ {run}; echo $? >&2; }} | head -1"));
        assert_eq!((output.stdout.as_str(), output.stderr.as_str()), ("1\n", "7\n"));
    }
}

#[test]
fn a_shell_whose_folder_is_deleted_is_still_shown_in_it() {
    let sandbox = Sandbox::new();
    let block = sandbox.new_block(&[]);
    sandbox.ok(&["run", &block, "mkdir gone; cd gone"]);
    let gone = json!(sandbox.home().join("gone"));
    sandbox.wait_block(&block, |info| info["cwd"] == gone);
    sandbox.ok(&["run", &block, "rmdir ../gone"]);
    sandbox.ok(&["run", &block, ": the prompt before this one is where the folder is looked up"]);
    assert_eq!(sandbox.json(&["show", &block])["cwd"], gone);
}

#[test]
fn run_goes_on_working_after_the_shell_has_sent_its_output_elsewhere() {
    for shell in ["bash", "sh"] {
        let sandbox = Sandbox::new();
        let block = sandbox.new_block(&["--", shell]);
        assert_eq!(sandbox.ok(&["run", &block, "echo before; exec >log"]), "before\n");
        let output = sandbox.run(&["run", &block, "echo out; echo err >&2; (exit 3)"]);
        assert_eq!((output.stdout.as_str(), output.code), ("err\n", 3));
        assert_eq!(sandbox.sh("cat log").stdout, "out\n");
    }
}

#[test]
fn a_run_that_replaces_the_shell_ends_and_the_next_reaches_the_new_one() {
    let sandbox = Sandbox::new();
    let block = sandbox.new_block(&["--", "sh"]);
    for (n, shell) in ["sh", "bash", "bash"].into_iter().enumerate() {
        sandbox.ok(&["run", &block, &format!("old=yes; export NTH={n}; exec {shell}")]);
        assert_eq!(sandbox.ok(&["run", &block, "echo $NTH$old"]), format!("{n}\n"));
    }
}

#[test]
fn set_x_traces_the_command_and_nothing_of_ours() {
    for shell in ["bash", "sh"] {
        let sandbox = Sandbox::new();
        let block = sandbox.new_block(&["--", shell]);
        assert_eq!(sandbox.ok(&["run", &block, "set -x"]), "");
        assert_eq!(
            sandbox.ok(&["run", &block, "echo hi"]).trim_start_matches('+'),
            " echo hi\nhi\n"
        );
    }
}

#[test]
fn run_does_not_answer_a_question_that_takes_one_key() {
    let sandbox = Sandbox::new();
    let block = sandbox.new_block(&[]);
    sandbox.ok(&["send", &block, "read -sn1 -p $((6 * 7))? key", "--enter"]);
    sandbox.wait_text(&block, "42?");
    sandbox.run(&["run", &block, "echo hi"]).assert_error(125, "not waiting at a shell prompt");
    sandbox.ok(&["send", &block, "y"]);
    sandbox.wait_text(&block, "42?$");
    assert_eq!(sandbox.ok(&["run", &block, "echo $key"]), "y\n");
}

#[test]
fn run_does_not_answer_a_question_that_an_rc_file_is_asking() {
    let sandbox = Sandbox::new();
    sandbox.write(".bashrc", "read -p 'Update?' answer");
    let block = sandbox.new_block(&[]);
    sandbox.wait_text(&block, "Update?");
    sandbox.run(&["run", &block, "true", "--timeout", "0.3"]).assert_error(124, "before b1 began");
    sandbox.ok(&["send", &block, "no", "--enter"]);
    assert_eq!(sandbox.ok(&["run", &block, "echo $answer"]), "no\n");
}

#[test]
fn a_host_that_cannot_be_reached_is_not_taken_for_the_commands_failure() {
    let sandbox = Sandbox::new();
    sandbox.script("ssh", "#!/bin/sh\necho 'No route to host' >&2; exit 255");
    sandbox.run(&["--host", "far", "run", "b1", "true"]).assert_error(125, "cannot reach far");
    sandbox.run(&["--host", "far", "wait", "b1", "--exit"]).assert_error(125, "cannot reach far");
    sandbox.run(&["--host", "far", "ls"]).assert_error(1, "cannot reach far");
}

#[test]
fn run_rings_no_bell() {
    let sandbox = Sandbox::new();
    let block = sandbox.new_block(&[]);
    (0..3).for_each(|_| drop(sandbox.ok(&["run", &block, "true"])));
    assert_ne!(sandbox.json(&["layout", "show"])["unread"][&block], "alert");
}

#[test]
fn a_paste_straight_after_a_command_waits_for_the_prompt_and_runs_nothing() {
    let sandbox = Sandbox::new();
    let block = sandbox.new_block(&["--", "bash"]);
    sandbox.ok(&["run", &block, "mkdir empty; cd empty; PS1='$(sleep 0.2)> '"]);
    sandbox.ok(&["send", &block, "--paste", "touch one\ntouch two"]);
    assert_eq!(sandbox.ok(&["run", &block, "ls"]), "");
}
