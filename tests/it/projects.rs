//! `troupe up` and `troupe down`.

use troupe_dev::agent::{Agents, Cli};
use troupe_dev::{Output, Repo, Sandbox, Value, json, wait_until};

/// `NAME OUTCOME` for each step, whatever the exit code.
fn outcomes(output: Output) -> Vec<String> {
    let steps: Vec<Value> = output.stdout.parse::<Value>().unwrap().as_array().unwrap().clone();
    let words = |step: &Value| ["name", "outcome"].map(|key| step[key].as_str().unwrap()).join(" ");
    steps.iter().map(words).collect()
}

fn up(sandbox: &Sandbox, flags: &[&str]) -> Vec<String> {
    outcomes(sandbox.run(&[&["up", "--json"], flags].concat()))
}

#[test]
fn blocks_start_in_order_behind_jobs_and_probes() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "troupe.toml",
        r#"
        env = { PORT = 3000, WHO = "all" }
        [[block]]
        name = "client"
        command = "cat listening; exec cat"
        after = ["server"]
        [[block]]
        name = "server"
        command = "read _; echo $(cat migrated) $PORT $WHO > listening; exec cat"
        env.WHO = "server"
        probe = "test -s listening"
        after = ["migrate"]
        [[block]]
        name = "migrate"
        command = ["sh", "-c", "echo once >> migrated"]
        job = true
        "#,
    );
    sandbox.ok(&["server", "start"]);
    let first = sandbox.spawn(&["up", "--json"]);
    sandbox.wait_event(|event| event["block"] == "b2" && event["status"] == "starting");
    sandbox.wait_block("server", |info| info["pid"].is_u64());
    assert_eq!(sandbox.json(&["show", "client"])["status"], "provisioned");
    sandbox.ok(&["keys", "server", "Enter"]);
    assert_eq!(outcomes(first.finish()), ["client started", "server started", "migrate finished"]);
    sandbox.wait_text("client", "once 3000 server");
    assert_eq!(up(&sandbox, &[]), ["client unchanged", "server unchanged", "migrate unchanged"]);
    assert_eq!(sandbox.sh("cat migrated").ok(), "once\n");
}

#[test]
fn a_second_up_adds_and_reports_and_restarts_nothing_live_unless_asked() {
    let sandbox = Sandbox::new();
    let block =
        |name: &str, rest: &str| format!("[[block]]\nname = '{name}'\ncommand = 'cat'\n{rest}\n");
    sandbox.write(
        "troupe.toml",
        ["same", "changed", "dropped", "stopped"].map(|name| block(name, "")).concat(),
    );
    sandbox.ok(&["up"]);
    sandbox.ok(&["stop", "stopped"]);
    let pids = || ["same", "changed"].map(|name| sandbox.json(&["show", name])["pid"].clone());
    let before = pids();

    let blocks = [
        block("same", ""),
        block("changed", "env.TOKEN = 'hunter2'"),
        block("stopped", ""),
        block("new", ""),
    ];
    sandbox.write("troupe.toml", blocks.concat());
    assert_eq!(
        up(&sandbox, &[]),
        ["same unchanged", "changed differs", "stopped started", "new started", "dropped unlisted"]
    );
    assert!(sandbox.ok(&["up"]).contains("in env;"));
    assert_eq!(pids(), before);

    assert_eq!(
        up(&sandbox, &["--replace"]),
        [
            "same unchanged",
            "changed replaced",
            "stopped unchanged",
            "new unchanged",
            "dropped removed"
        ]
    );
    assert!(pids()[0] == before[0] && pids()[1] != before[1]);
    assert_eq!(sandbox.sh("grep -rl hunter2 \"$TROUPE_HOME/state\"").stdout, "");
}

#[test]
fn a_failure_holds_back_only_what_comes_after_it_and_a_fixed_file_mends_it() {
    let sandbox = Sandbox::new();
    let file = |command: &str| {
        let blocks = format!(
            "{{name='job', job=true, command='{command}'}}, {{name='next', after=['job']}}, {{name='apart'}}"
        );
        sandbox.write("troupe.toml", format!("block = [{blocks}]"))
    };
    file("exit 3");
    let output = sandbox.run(&["up", "--json"]);
    output.assert_error(1, "exit code 3");
    assert_eq!(outcomes(output), ["job failed", "next failed", "apart started"]);
    file("no-such-program");
    sandbox.run(&["up"]).assert_error(1, "no-such-program");
    file("true");
    assert_eq!(up(&sandbox, &[]), ["job finished", "next started", "apart unchanged"]);
}

#[test]
fn splits_follow_the_file() {
    let sandbox = Sandbox::new();
    sandbox.write("troupe.toml", "block = [{name='a'}, {name='b', split='right'}, {name='c', split='down', target='a'}, {name='d'}]");
    sandbox.ok(&["up"]);
    let tabs = &sandbox.json(&["layout", "show"])["workspaces"][0]["tabs"];
    let root = &tabs[0]["root"];
    assert_eq!(
        [&root["axis"], &root["second"], &root["first"]["axis"], &root["first"]["second"]],
        ["columns", "b2", "rows", "b3"]
    );
    assert_eq!(tabs[1]["root"], "b4");
}

#[test]
fn a_first_prompt_is_sent_once() {
    let agents = Agents::new(Cli::Fake);
    agents.write(
        "troupe.toml",
        "[[block]]\r\nname = 'a'\r\ncommand = 'claude'\r\nprompt = '''\r\nfirst\r\nпривет'''\r\n",
    );
    agents.ok(&["up"]);
    wait_until("the prompt arrives", || !agents.api.prompts().is_empty());
    agents.ok(&["up"]);
    agents.ask("a", "second");
    assert_eq!(agents.api.prompts(), ["first\nпривет", "second"]);
}

#[test]
fn down_takes_only_its_own_and_keeps_uncommitted_work() {
    let sandbox = Sandbox::new();
    let file = "block = [{name='web'}, {name='clean', worktree='clean'}, {name='dirty', worktree='dirty'}, {name='old', worktree='old'}]";
    let repo = Repo::new(&sandbox, "app", &[("troupe.toml", file), ("src/lib.rs", "")]);
    sandbox.new_block(&["--name", "web"]);
    let old = repo.open("old");
    assert_eq!(outcomes(repo.at("src").run(&["up", "--json"]))[0], "app/web started");
    repo.worktree("dirty").write("draft", "");
    repo.write("troupe.toml", "broken [");

    repo.run(&["down"]).assert_error(1, "uncommitted work");
    let left = sandbox.json(&["ls"]);
    assert_eq!(json!([left[0]["name"], left[1]["id"], left[2]]), json!(["web", old, null]));
    assert_eq!(sandbox.sh("ls app.worktrees").ok(), "dirty\nold\n");
    repo.worktree("dirty").commit("draft");
    repo.run(&["down"]).ok();
    assert_eq!(sandbox.sh("ls app.worktrees").ok(), "old\n");
}

#[test]
fn a_mistake_gets_its_file_and_line_and_starts_nothing() {
    let sandbox = Sandbox::new();
    sandbox.run(&["up"]).assert_error(1, "there is no");
    sandbox.run(&["down"]).assert_error(1, "there is no");
    for (text, cause) in [
        ("comand = 'x'", ":5: unknown field `comand`"),
        ("command = 5", ":5: invalid type"),
        ("restart = 'often'", ":5: unknown variant `often`"),
        ("after = ['nope']", ":5: no block is named \"nope\""),
        ("after = ['b']", ":5: `after` leads in a circle"),
        ("target = 'c'", ":5: no block above"),
        ("[[block]]\r\nname = 'a'", ":6: another block has this name"),
        ("[[block]]\r\nname = 'all'", ":6: the name \"all\" is reserved"),
        ("env.'A=B' = 1", ":5: \"A=B\" is not a variable's name"),
        ("env.X = 1.10", ":5: put this variable's value in quotes"),
    ] {
        sandbox.write(
            "troupe.toml",
            format!(
                "\u{feff}[[block]]\r\nname = 'a' # 名前\r\n[[block]]\r\nname = 'b'\r\n{text}\r\n"
            ),
        );
        sandbox.run(&["up"]).assert_error(1, &format!("troupe.toml{cause}"));
    }
    assert_eq!(sandbox.json(&["ls"]), json!([]));
}

#[test]
fn a_service_saved_with_crlf_comes_back_from_a_stopped_server_with_its_variables() {
    let sandbox = Sandbox::new();
    let file = "env.PORT = 8000\n[[block]]\nname = 'web'\nrestart = 'always'\ncommand = '''\necho $PORT >> ports\nexec cat\n'''\n";
    sandbox.write("troupe.toml", file.replace('\n', "\r\n"));
    let ports = || sandbox.sh("cat ports").stdout;
    sandbox.ok(&["up"]);
    wait_until("it has started", || ports() == "8000\n");
    sandbox.ok(&["server", "stop"]);
    sandbox.ok(&["server", "start"]);
    wait_until("it has started again", || ports() == "8000\n8000\n");
}

#[test]
fn a_linked_file_is_the_same_project_whether_it_is_named_or_found() {
    let sandbox = Sandbox::new();
    sandbox.write("dotfiles/app.toml", "block = [{name='a', command='cat'}]");
    sandbox.sh("ln -s dotfiles/app.toml troupe.toml").ok();
    assert_eq!(up(&sandbox, &["troupe.toml"]), ["a started"]);
    assert_eq!(sandbox.json(&["show", "a"])["cwd"], json!(sandbox.home()));
    assert_eq!(outcomes(sandbox.run(&["down", "--json"])), ["a removed"]);
}

#[test]
fn after_a_stopped_server_only_up_gives_a_block_other_variables_and_it_keeps_its_history() {
    let sandbox = Sandbox::new();
    let file = |port| {
        let web = "{name='web', restart='always', command='echo port $PORT.; exec cat'}";
        sandbox.write("troupe.toml", format!("env.PORT = {port}\nblock = [{web}]"))
    };
    file(1);
    sandbox.ok(&["up"]);
    sandbox.wait_text("web", "port 1.");
    sandbox.ok(&["server", "stop"]);
    file(2);
    sandbox.run(&["start", "web"]).assert_error(1, "no longer has its variables");
    assert_eq!(up(&sandbox, &[]), ["web started"]);
    sandbox.wait_text("web", "port 2.");
    assert!(sandbox.ok(&["read", "b1", "--all"]).contains("port 1."));
}

#[test]
fn replacing_spares_the_callers_block_and_one_whose_new_folder_is_missing() {
    let sandbox = Sandbox::new();
    let file = |port, cwd| {
        let blocks = format!("{{name='web', command='cat', cwd='{cwd}'}}, {{name='sh'}}");
        sandbox.write("troupe.toml", format!("env.PORT = {port}\nblock = [{blocks}]"))
    };
    file(1, ".");
    sandbox.ok(&["up"]);
    file(2, ".");
    let inside = sandbox.run(&["run", "sh", "\"$TROUPE_BIN\" up --replace --json"]);
    assert_eq!(outcomes(inside), ["web replaced", "sh differs"]);
    let pid = sandbox.pid_of("web");
    file(2, "nope");
    sandbox.run(&["up", "--replace"]).assert_error(1, "no folder");
    assert_eq!(sandbox.pid_of("web"), pid);
}

#[test]
fn nothing_starts_behind_a_failing_probe_or_a_job_that_was_stopped() {
    let sandbox = Sandbox::new();
    let db = "{name='db', command='cat', probe='test -e ok', probe_interval=0.05}";
    sandbox.write("ok", "");
    sandbox.write("troupe.toml", format!("block = [{db}]"));
    sandbox.ok(&["up"]);
    sandbox.sh("rm ok").ok();
    sandbox.wait_block("db", |info| info["health"] == "unhealthy");

    let job = "{name='job', job=true, command='trap \"exit 0\" TERM HUP; echo set; cat'}";
    let later = "{name='a', after=['db']}, {name='b', after=['job']}";
    sandbox.write("troupe.toml", format!("block = [{db}, {job}, {later}]"));
    let running = sandbox.spawn(&["up", "--json"]);
    sandbox.wait_text("job", "set");
    sandbox.ok(&["stop", "job"]);
    assert_eq!(outcomes(running.finish()), ["db failed", "job failed", "a failed", "b failed"]);
}

#[test]
fn a_block_keeps_its_worktree_when_the_branch_is_renamed() {
    let sandbox = Sandbox::new();
    let repo =
        Repo::new(&sandbox, "app", &[("troupe.toml", "block = [{name='a', worktree='fix'}]")]);
    repo.run(&["up"]).ok();
    repo.worktree("fix").git(&["branch", "-m", "better"]);
    assert_eq!(outcomes(repo.run(&["up", "--json"])), ["a unchanged"]);
    assert_eq!(sandbox.sh("ls app.worktrees").ok(), "fix\n");
}
