//! Completions, the man page, the systemd unit and `troupe doctor`.

use troupe_dev::{Sandbox, Value, troupe_bin};

#[test]
fn the_check_that_installs_are_put_to_passes() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("TROUPE_HOME", "");
    sandbox.set_env("JOB", include_str!("../main-job.bash"));
    sandbox.sh("bash -c \"$JOB\"").ok();
}

#[test]
fn bash_completes_commands_and_block_names_as_text() {
    let sandbox = Sandbox::new();
    sandbox.write(".bashrc", "PS1='$ '; source <(troupe completions bash)\n");
    let shell = sandbox.new_block(&[]);
    sandbox.new_block(&["--name", "web $(touch pwned)", "--", "sh", "-c", "echo served"]);
    sandbox.wait_text(&shell, "$");
    sandbox.ok(&["send", &shell, "troupe sho\tw\t", "--enter"]);
    sandbox.wait_text(&shell, "echo served");
    sandbox.ok(&["run", &shell, "test ! -e pwned"]);
}

#[test]
fn completion_and_doctor_start_no_server() {
    let sandbox = Sandbox::new();
    let words = sandbox.sh("TROUPE_COMPLETE=fish troupe -- troupe read ''").ok();
    assert!(words.contains("--lines"), "{words}");
    sandbox.ok(&["doctor"]);
    sandbox.run(&["server", "status"]).assert_error(1, "no server");
}

#[test]
fn the_man_page_has_nested_commands_with_their_options() {
    let page = Sandbox::new().ok(&["man"]);
    assert!(page.contains(".SS \"troupe worktree rm") && page.contains(r"\-\-force"), "{page}");
}

#[test]
fn the_unit_starts_the_server_of_this_binary_and_home() {
    let sandbox = Sandbox::new();
    let unit = sandbox.ok(&["systemd"]);
    assert!(
        unit.contains(&format!(
            "\nEnvironment=\"TROUPE_HOME={}\"\n",
            sandbox.troupe_home().display()
        ))
    );
    let start = unit.lines().find_map(|line| line.strip_prefix("ExecStart=")).unwrap();
    assert!(start.contains(&troupe_bin()));
    sandbox.sh(start).ok();
    sandbox.ok(&["server", "status"]);
}

#[test]
fn doctor_finds_a_bad_setting_a_broken_cli_and_hooks_that_are_off() {
    let sandbox = Sandbox::new();
    sandbox.config("\nhistroy = 1\n");
    sandbox.script("claude", "#!/bin/sh\necho 2.0.0\n");
    sandbox.script("codex", "#!/bin/sh\nexit 1\n");
    sandbox.write(".claude/settings.json", r#"{"disableAllHooks": true}"#);
    let output = sandbox.run(&["doctor", "--json"]);
    output.assert_error(1, "config.toml:2");
    let checks: Value = output.stdout.parse().unwrap();
    let verdict = |topic| {
        &checks.as_array().unwrap().iter().find(|check| check["topic"] == topic).unwrap()["verdict"]
    };
    assert_eq!(
        ["claude", "claude hooks", "codex", "gemini"].map(verdict),
        ["ok", "note", "problem", "note"]
    );
}

#[test]
fn doctor_asks_the_terminal_and_leaves_it_as_it_was() {
    let sandbox = Sandbox::new();
    let block = sandbox.new_block(&["--", "troupe", "doctor"]);
    sandbox.ok(&["wait", &block, "--exit"]);
    let screen = sandbox.ok(&["read", &block]);
    assert!(
        screen.contains("kitty protocol, so") && !screen.contains("no synchronized"),
        "{screen}"
    );
    let mut host = sandbox.host(&["doctor"]);
    assert_eq!(host.wait_exit(), 0);
    assert!(host.termios_is_as_before());
}
