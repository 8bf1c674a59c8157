//! Stopping the server, reboots, finding the server, and what blocks inherit.

use std::io::Read;
use std::os::unix::net::{UnixListener, UnixStream};

use troupe_dev::{Running, Sandbox, Signal, json, signal, wait_until};

fn assert_comes_back_after(ending: fn(&Sandbox)) {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("API_KEY", "first-secret");
    sandbox.write("sub/file", "");
    sandbox.new_block(&["--name", "shell"]);
    sandbox.ok(&["run", "shell", r"cd sub; seq 300; printf '\033]2;saved-%d\007' 42"]);
    sandbox.wait_block("shell", |info| info["cwd"] == json!(sandbox.home().join("sub")));
    let job = "echo started >> $0; exec sleep 600";
    sandbox.new_block(&["--name", "job", "--", "sh", "-c", job, "job"]);
    sandbox.new_block(&[
        "--name",
        "service",
        "--restart",
        "always",
        "--",
        "sh",
        "-c",
        job,
        "service",
    ]);
    let checkpoint = sandbox.wait_checkpoint("b1");
    wait_until("the output is saved", || {
        String::from_utf8_lossy(&std::fs::read(&checkpoint).unwrap()).contains("saved-42")
    });
    wait_until("both have started", || sandbox.sh("cat job service").stdout.lines().count() == 2);
    sandbox.wait_stored();
    ending(&sandbox);
    wait_until("nothing is left", || sandbox.processes().is_empty());
    assert_eq!(sandbox.sh("grep -rl first-secret $TROUPE_HOME").stdout, "");

    sandbox.set_env("API_KEY", "second-secret");
    assert!(sandbox.ok(&["read", "shell", "--all"]).contains("\n1\n2\n3\n"));
    assert_eq!(sandbox.json(&["server", "status"])["recovered"], "ephemeral");
    wait_until("the service is back", || sandbox.sh("cat service").ok() == "started\nstarted\n");
    // At a shutdown, the server may see the job die before it gets its own signal.
    let job = sandbox.json(&["show", "job"]);
    let died_first = job["status"] == "exited" && job["signal"] == Signal::TERM.as_raw();
    assert!(job["status"] == "stopped" || died_first, "{job}");
    sandbox.ok(&["start", "shell"]);
    assert_eq!(sandbox.ok(&["run", "shell", "ls; echo $API_KEY"]), "file\nsecond-secret\n");
    assert_eq!(sandbox.sh("cat job").ok(), "started\n");
}

#[test]
fn after_server_stop_services_return_by_themselves_and_shells_reopen_where_they_were() {
    assert_comes_back_after(|sandbox| drop(sandbox.ok(&["server", "stop"])));
}

#[test]
fn a_power_cut_is_like_server_stop() {
    assert_comes_back_after(Sandbox::cut_power);
}

#[test]
fn a_shutdown_that_signals_every_process_is_like_server_stop() {
    assert_comes_back_after(|sandbox| {
        sandbox.processes().into_iter().for_each(|pid| signal(pid, Signal::TERM))
    });
}

#[test]
fn shells_that_a_shutdown_hung_up_on_first_all_return_on_the_next_attach() {
    let endings: [fn(&Sandbox); 2] =
        [|sandbox| signal(sandbox.server_pid(), Signal::TERM), Sandbox::cut_power];
    for ending in endings {
        let sandbox = Sandbox::new();
        let left = sandbox.new_block(&[]);
        sandbox.ok(&["send", &left, "exit", "--enter"]);
        sandbox.ok(&["wait", &left, "--exit"]);
        let shells: Vec<String> = (0..10).map(|_| sandbox.new_block(&[])).collect();
        for (shell, trap) in shells.iter().zip([":", "trap 'exit 1' HUP EXIT"].iter().cycle()) {
            sandbox.ok(&["run", shell, trap]);
        }
        let tabs = sandbox.rpc().call("layout.show", json!({}))["workspaces"].take();
        let pids: Vec<u32> = shells.iter().map(|shell| sandbox.pid_of(shell)).collect();
        pids.into_iter().for_each(|pid| signal(pid, Signal::HUP));
        sandbox.rpc().call("block.wait", json!({"blocks": shells, "until": "exit"}));
        ending(&sandbox);
        wait_until("nothing is left", || sandbox.processes().is_empty());

        let _host = sandbox.host(&[]);
        for shell in &shells {
            sandbox.wait_block(shell, |info| info["status"] == "running");
        }
        assert_eq!(sandbox.json(&["show", &left])["status"], "exited");
        assert!(tabs.is_array());
        assert_eq!(sandbox.rpc().call("layout.show", json!({}))["workspaces"], tabs);
    }
}

#[test]
fn stopping_the_server_from_inside_it_takes_force() {
    let sandbox = Sandbox::new();
    let (shell, _other) = (sandbox.new_block(&[]), sandbox.new_block(&[]));
    let refused = sandbox.run(&["run", &shell, "env -u TROUPE_BLOCK troupe server stop"]);
    assert!(
        refused.code == 1
            && refused.stdout.contains("2 live")
            && refused.stdout.contains("--force"),
        "{refused:?}"
    );
    sandbox.ok(&["send", &shell, "troupe server stop --force", "--enter"]);
    wait_until("nothing is left", || sandbox.processes().is_empty());
}

#[test]
fn a_command_that_reached_a_dying_server_starts_the_next() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["ls"]);
    sandbox.ok(&["server", "stop"]);
    let dying = UnixListener::bind(sandbox.socket()).unwrap();
    let new = sandbox.spawn(&["new", "--no-start"]);
    let (mut connection, _) = dying.accept().unwrap();
    connection.read_exact(&mut [0]).unwrap();
    drop((dying, connection));
    assert_eq!(new.finish().ok(), "b1\n");
}

#[test]
fn clients_that_start_together_share_one_server() {
    let sandbox = Sandbox::new();
    let clients: Vec<Running> = (0..8).map(|_| sandbox.spawn(&["new", "--no-start"])).collect();
    clients.into_iter().for_each(|client| drop(client.finish().ok()));
    assert_eq!(sandbox.pids().len(), 8);
    wait_until("there is one keeper and one server", || sandbox.processes().len() == 2);
}

#[test]
fn a_server_whose_socket_was_cleaned_away_is_found_again() {
    let sandbox = Sandbox::new();
    let shell = sandbox.new_block(&[]);
    let server = sandbox.server_pid();
    std::fs::remove_dir_all(sandbox.socket().parent().unwrap()).unwrap();
    assert_eq!(sandbox.server_pid(), server);
    assert!(sandbox.ok(&["run", &shell, "troupe ls"]).contains(&shell));
}

#[test]
fn the_server_is_found_with_or_without_a_runtime_folder_and_after_that_is_removed() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("TROUPE_HOME", "");
    let shell = sandbox.sh("mkdir rt; XDG_RUNTIME_DIR=$PWD/rt troupe new").ok().trim().to_owned();
    let status = sandbox.json(&["server", "status"]);
    assert!(status["socket"].as_str().unwrap().contains("/rt/"));
    sandbox.sh("rm -r rt").ok();
    assert_eq!(sandbox.server_pid(), status["pid"]);
    assert!(sandbox.ok(&["run", &shell, "troupe ls"]).contains(&shell));
}

#[test]
fn a_block_inherits_the_users_settings_and_not_the_launchers_markers() {
    let mut sandbox = Sandbox::new();
    for marker in [
        "CLAUDECODE",
        "CLAUDE_CODE_CHILD_SESSION",
        "CLAUDE_CODE_SESSION_ID",
        "ITERM_SESSION_ID",
        "TMUX",
    ] {
        sandbox.set_env(marker, "marker");
    }
    sandbox.set_env("CLAUDE_CONFIG_DIR", "/setting");
    let base = sandbox.new_block(&["--", "env"]);
    let params = json!({"argv": ["/usr/bin/env"], "base_env": {"A": "kept", "B": "marker"}, "env": {"B": null}});
    sandbox.rpc().call("block.new", params);
    for (block, kept) in [(&*base, "CLAUDE_CONFIG_DIR=/setting"), ("b2", "A=kept")] {
        sandbox.ok(&["wait", block, "--exit"]);
        let env = sandbox.ok(&["read", block, "--all"]);
        assert!(env.contains(kept) && !env.contains("marker"), "{env}");
    }
}

#[test]
fn a_restarted_block_has_its_whole_environment_even_under_a_later_server() {
    let sandbox = Sandbox::new();
    let block = sandbox.new_block(&[
        "--env",
        "TOKEN=secret",
        "--",
        "sh",
        "-c",
        "echo $TOKEN $$; sleep 600",
    ]);
    sandbox.kill_server();
    sandbox.ok(&["restart", &block]);
    sandbox.wait_text(&block, &format!("secret {}", sandbox.pid_of(&block)));
}

#[test]
fn a_server_started_from_a_block_of_another_outlives_that_block() {
    let (outer, inner) = (Sandbox::new(), Sandbox::new());
    let shell = outer.new_block(&[]);
    let command = format!("TROUPE_HOME={} troupe new -- sleep 600", inner.troupe_home().display());
    outer.ok(&["run", &shell, &command]);
    let before = (inner.server_pid(), inner.pids());
    outer.ok(&["rm", &shell]);
    assert_eq!((inner.server_pid(), inner.pids()), before);
}

#[test]
fn programs_reach_the_newest_ssh_agent_through_an_unchanged_variable() {
    let mut sandbox = Sandbox::new();
    let mut seen = Vec::new();
    for name in ["first", "second"] {
        let path = sandbox.root().join(name);
        let agent = UnixListener::bind(&path).unwrap();
        sandbox.set_env("SSH_AUTH_SOCK", &path);
        let host = sandbox.host(&[]);
        host.wait_text("$");
        let shell = sandbox.new_block(&[]);
        seen.push(sandbox.ok(&["run", &shell, "echo $SSH_AUTH_SOCK"]));
        for variable in &seen {
            UnixStream::connect(variable.trim()).unwrap();
            agent.accept().unwrap();
        }
    }
}
