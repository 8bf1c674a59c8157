//! `--host`, against a real sshd.

use troupe_dev::sshd::{Line, Machine};
use troupe_dev::{Sandbox, Signal, json, wait_until};

fn pair() -> (Sandbox, Machine) {
    let mut near = Sandbox::new();
    near.set_env("NEAR_SECRET", "hunter2");
    let far = Machine::start(&near, "far");
    far.write(".bashrc", "PS1='far$ '; [[ $- == *i* ]] || printf 'a noisy login'\n");
    (near, far)
}

fn there<'a>(args: &[&'a str]) -> Vec<&'a str> {
    [&["--host", "far"], args].concat()
}

#[test]
fn commands_run_there_with_their_text_input_and_exit_code_and_none_of_our_environment() {
    let (near, far) = pair();
    near.ok(&there(&["new", "--name", "it's $(x) \"y\""]));
    assert_eq!(near.json(&there(&["ls"]))[0]["name"], "it's $(x) \"y\"");
    let ran = near.run(&there(&["run", "b1", "echo \"$PWD ${NEAR_SECRET-unset}\"; (exit 127)"]));
    assert_eq!(
        (ran.code, ran.stdout, ran.stderr),
        (127, format!("{} unset\n", far.home().display()), String::new())
    );
    assert_eq!(near.run_with_input(&there(&["run", "b1", "-"]), "echo piped").ok(), "piped\n");
    assert_eq!(
        near.sh("printf 'a\\nb\\n' | while read x; do troupe --host far run b1 \"echo $x\"; done")
            .ok(),
        "a\nb\n"
    );
    near.run(&there(&["show", "b9"])).assert_error(1, "no block \"b9\"");
    near.run(&["server", "status"]).assert_error(1, "no server");
}

#[test]
fn a_command_there_ends_with_its_caller() {
    let (near, far) = pair();
    far.new_block(&[]);
    let idle = far.processes().len();
    let events = near.spawn(&there(&["events", "--since", "0"]));
    events.wait_json(|event| event["type"] == "block.created");
    assert!(far.processes().len() > idle);
    events.signal(Signal::KILL);
    wait_until("both ends are gone", || {
        far.processes().len() <= idle && near.processes().is_empty()
    });
}

#[test]
fn a_missing_or_mismatched_binary_and_a_dead_host_each_get_their_remedy() {
    let (near, far) = pair();
    let fails_with = |program: &str, cause: &str| {
        near.config(&format!("hosts.far.program = {}", json!(program)));
        near.run(&there(&["ls"])).assert_error(1, cause);
    };
    fails_with("~/no such/troupe", "install troupe");
    fails_with(
        &far.script("newer", "#!/bin/sh\necho; echo troupe-remote 99 9.0.0; cat > ~/order\n"),
        "far has troupe 9.0.0",
    );
    fails_with(
        &far.script("other", "#!/bin/sh\necho unknown command >&2; exit 2\n"),
        "did not answer as troupe does (unknown command)",
    );
    assert_eq!(far.sh("cat order").ok(), "");
    far.set_line(Line::Cut);
    fails_with("troupe", "check that `ssh far` works");
    near.run(&["--host=-oProxyCommand=x", "ls"]).assert_error(1, "not a host");
}

#[test]
fn the_tui_comes_back_after_a_cut_with_nothing_lost() {
    let (near, far) = pair();
    let mut host = near.host(&there(&[]));
    host.wait_text("far$");
    host.send("echo ${NEAR_SECRET-un}set; printf '\\e]52;c;aGk=\\a'\r");
    host.wait_text("unset");
    wait_until("the clipboard is set here", || host.clipboard().as_deref() == Some("hi"));

    far.set_line(Line::Silent);
    let before = far.carried();
    host.send("echo once >> wire\r");
    wait_until("the keys are on the wire", || far.carried() > before);
    far.set_line(Line::Cut);
    host.wait_text("RECONNECTING");
    far.ok(&["run", "b1", "echo while $((6 * 7))"]);
    host.send("echo typed $((1 + 1))\r");
    far.set_line(Line::Up);
    let screen = host.wait_text("typed 2");
    assert!(screen.contains("while 42") && screen.contains("unset"));
    assert_eq!(far.sh("cat wire").ok(), "once\n");

    host.send("\x02d");
    assert_eq!(host.wait_exit(), 0);
    wait_until("ssh has ended", || near.processes().is_empty());
    assert_eq!(far.json(&["show", "b1"])["status"], "running");
}

#[test]
fn a_flood_sends_the_link_only_frames() {
    let (near, far) = pair();
    far.new_block(&["--name", "loud"]);
    let host = near.host(&there(&["attach", "loud"]));
    host.wait_text("far$");
    let (before, began) = (far.carried(), std::time::Instant::now());
    // 39 MB, of lines that all differ.
    host.send("seq 5000000; echo over $((1 + 1))\r");
    host.wait_text("over 2");
    let carried = far.carried() - before;
    // Sixty screens of short lines a second, however long a busy machine takes.
    let allowed = 1e6 + 60.0 * 2000.0 * began.elapsed().as_secs_f64();
    assert!((carried as f64) < allowed, "{carried} bytes crossed");
}

#[test]
fn several_hosts_share_a_sidebar_and_a_dead_one_stalls_no_other() {
    let (near, far) = pair();
    let dead = Machine::start(&near, "dead");
    for (machine, name) in [(&near, "near-job"), (&*far, "far-job"), (&*dead, "dead-job")] {
        machine.new_block(&["--name", name]);
    }
    dead.set_line(Line::Silent);
    near.config("hosts.far.sidebar = true\nhosts.dead.sidebar = true\n");
    let host = near.host(&[]);
    host.wait(|screen| {
        screen.contains("near-job") && screen.contains("far-job") && screen.contains("connecting")
    });
    host.send("\x02ffar-job\r");
    host.wait_text("far$");
    host.send("echo there $((1 + 1))\r");
    far.wait_text("far-job", "there 2");

    near.ok(&["send", "near-job", r"printf '\033]7501;state=blocked\007'; read", "--enter"]);
    host.wait_text("1 needs you");
    host.send("\x02a\r");
    host.wait(|screen| !screen.contains("far$"));
    host.send("\x02h");
    host.wait_text("there 2");

    far.set_line(Line::Silent);
    dead.set_line(Line::Up);
    host.wait_text("dead-job");
    host.send("\x02fnear-job\recho here $((2 + 1))\r");
    host.wait_text("here 3");
    near.wait_text("near-job", "here 3");
}

#[test]
fn of_several_hosts_named_the_first_to_answer_is_shown() {
    let (near, _far) = pair();
    let dead = Machine::start(&near, "dead");
    dead.set_line(Line::Cut);
    let host = near.host(&["--host", "dead", "--host", "far"]);
    host.wait(|screen| ["far$", "@dead", "down"].iter().all(|text| screen.contains(text)));
    near.run(&["--host", "dead", "--host", "far", "ls"]).assert_error(2, "one --host");
}

#[test]
fn facts_are_imported_there_from_standard_input() {
    let (near, _far) = pair();
    let line = r#"{"id": "1", "key": "port", "value": "80"}"#;
    assert_eq!(near.run_with_input(&there(&["fact", "import"]), line).ok(), "1\n");
}

#[test]
fn a_diff_from_there_cannot_drive_the_terminal_here_and_is_exact_in_a_pipe() {
    let (near, far) = pair();
    far.sh("git init -q && echo '/.*' > .git/info/exclude").ok();
    far.write("notes", "\x1b]52;c;aGk=\x07end\n");
    let diff = there(&["worktree", "diff"]);
    assert!(near.ok(&diff).contains("+\x1b]52;c;aGk=\x07end\n"));
    near.host(&diff).wait_text("+]52;c;aGk=end");
}
