//! `new --worktree`, `worktree` and `trust`, on real repositories.

use std::os::unix::fs::{MetadataExt, symlink};

use troupe_dev::{Host, HostOptions, Repo, Sandbox, is_alive, json};

const WITH_COPIES: &[(&str, &str)] = &[
    (".gitignore", ".env*\nlocal/\nbuild/\n"),
    ("troupe.toml", "[worktree]\ncopy = ['.env*', 'local']\n"),
    (".env", "KEY=1\n"),
    ("local/deep/db.json", "{}"),
    ("build/big", "not listed"),
];

#[test]
fn a_worktree_is_made_once_with_the_listed_ignored_files() {
    let sandbox = Sandbox::new();
    let repo = Repo::new(&sandbox, "app", WITH_COPIES);
    let block = repo.open("fix/login");
    let tree = repo.worktree("fix-login");
    assert_eq!(sandbox.ok(&["run", &block, "git branch --show-current | cat"]), "fix/login\n");
    assert_eq!(tree.read(".env").unwrap(), "KEY=1\n");
    assert_eq!(tree.read("local/deep/db.json").unwrap(), "{}");
    assert_eq!(tree.read("build/big"), None);
    let mode = |repo: &Repo| repo.path.join("README").metadata().unwrap().mode();
    assert_eq!(mode(&tree), mode(&repo));

    tree.write(".env", "KEY=2\n");
    let again = repo.at("local").open("fix/login");
    assert_eq!(sandbox.json(&["show", &again])["cwd"], json!(tree.path.join("local")));
    assert_eq!(tree.read(".env").unwrap(), "KEY=2\n");
    let listed = repo.run(&["worktree", "ls", "--json"]).json();
    assert_eq!(listed[1]["blocks"], json!([block, again]));
    assert_eq!([&listed[0]["ours"], &listed[1]["ours"]], [false, true]);
}

#[test]
fn an_existing_or_remote_branch_is_checked_out_as_it_is() {
    let sandbox = Sandbox::new();
    let origin = Repo::new(&sandbox, "origin", &[]);
    origin.git(&["switch", "-c", "theirs"]);
    origin.write("theirs", "x");
    origin.commit("theirs");
    origin.git(&["switch", "main"]);
    origin.git(&["clone", ".", "../app"]);
    let repo = origin.at(sandbox.home().join("app"));
    repo.open("theirs");
    assert_eq!(
        repo.worktree("theirs").git(&["rev-parse", "--abbrev-ref", "@{u}"]),
        "origin/theirs\n"
    );
    repo.run(&["new", "--worktree", "mine", "--base", "theirs"]).ok();
    assert!(repo.worktree("mine").read("theirs").is_some());

    std::fs::remove_dir_all(repo.worktree("mine").path).unwrap();
    repo.open("mine");
    assert!(repo.worktree("mine").read("theirs").is_some());
}

#[test]
fn odd_branch_and_folder_names_stay_text() {
    let sandbox = Sandbox::new();
    let repo = Repo::new(&sandbox, "-my \"app\" 'x' $(touch pwned)", WITH_COPIES);
    for branch in ["it's\"$(touch${IFS}pwned)`id`;é", "x/-rf"] {
        let block = repo.open(branch);
        assert_eq!(
            sandbox.ok(&["run", &block, "git branch --show-current | cat; cat .env"]),
            format!("{branch}\nKEY=1\n")
        );
        repo.run(&["worktree", "rm", branch]).ok();
    }
    for branch in ["--detach", "-b", "two words", "../out", "HEAD", ""] {
        repo.run(&["new", "--worktree", branch]).assert_error(1, "no branch named");
    }
    repo.run(&["new", "--worktree", "ok", "--base=--orphan"]).assert_error(1, "names no commit");
    sandbox.run(&["new", "--worktree", "ok"]).assert_error(1, "not in a git repository");
    assert_eq!(sandbox.sh("find . -name pwned -o -name '*.worktrees'").ok(), "");
    assert_eq!(sandbox.json(&["ls"]), json!([]));
}

#[test]
fn a_copy_never_follows_a_link_that_the_branch_has() {
    let sandbox = Sandbox::new();
    let repo = Repo::new(&sandbox, "app", &WITH_COPIES[..2]);
    sandbox.write("elsewhere/keep", "");
    repo.git(&["switch", "-c", "linked"]);
    symlink(sandbox.home().join("elsewhere"), repo.path.join("local")).unwrap();
    repo.commit("link");
    repo.git(&["switch", "main"]);
    repo.write("local/secret", "s");
    repo.open("linked");
    assert_eq!(sandbox.sh("ls elsewhere").ok(), "keep\n");
}

#[test]
fn set_up_runs_once_and_only_while_its_text_is_trusted() {
    let sandbox = Sandbox::new();
    let file = |word: &str| format!("[worktree]\ncopy = ['.env']\nsetup = 'echo {word} >> .env'\n");
    let repo = Repo::new(
        &sandbox,
        "app",
        &[(".gitignore", ".env\n"), (".env", ""), ("troupe.toml", &file("first"))],
    );
    repo.run(&["new", "--worktree", "a"]).assert_error(0, "troupe trust");
    assert_eq!(repo.worktree("a").read(".env").unwrap(), "");

    assert_eq!(repo.run(&["trust"]).ok(), "trusted: echo first >> .env\n");
    repo.open("a");
    repo.open("a");
    assert_eq!(repo.worktree("a").read(".env").unwrap(), "first\n");
    repo.run(&["worktree", "rm", "a"]).ok();

    repo.write("troupe.toml", &file("second"));
    repo.run(&["new", "--worktree", "b"]).assert_error(0, "echo second");
    let mut asking = sandbox.troupe(&["new", "--worktree", "b"]);
    asking.current_dir(&repo.path);
    let mut host = Host::start(asking, HostOptions::default());
    host.wait_text("[y/N]");
    assert_eq!(repo.worktree("b").read(".env").unwrap(), "");
    host.send("y\r");
    assert_eq!(host.wait_exit(), 0);
    assert_eq!(repo.worktree("b").read(".env").unwrap(), "second\n");

    repo.write("troupe.toml", "");
    repo.run(&["trust", "--revoke"]).ok();
    repo.write("troupe.toml", &file("second"));
    repo.run(&["new", "--worktree", "c"]).assert_error(0, "troupe trust");
}

#[test]
fn a_failed_set_up_keeps_its_output_and_is_tried_again() {
    let sandbox = Sandbox::new();
    let repo = Repo::new(
        &sandbox,
        "app",
        &[("troupe.toml", "worktree.setup = 'cat \"$TROUPE_PROJECT/needed\"'")],
    );
    repo.run(&["trust"]).ok();
    repo.run(&["new", "--worktree", "a"]).assert_error(1, "troupe read b1");
    sandbox.wait_text("set-up a", "needed");
    repo.write("needed", "");
    let block = repo.open("a");
    let blocks = sandbox.json(&["ls"]);
    assert_eq!((blocks.as_array().unwrap().len(), &blocks[0]["id"]), (1, &json!(block)));
}

#[test]
fn removal_refuses_to_lose_work_and_then_stops_nothing() {
    let sandbox = Sandbox::new();
    let repo = Repo::new(&sandbox, "app", WITH_COPIES);
    let block = repo.open("a");
    let pid = sandbox.json(&["show", &block])["pid"].as_u64().unwrap() as u32;
    let tree = repo.worktree("a");
    let refused = |cause| {
        repo.run(&["worktree", "rm", "a"]).assert_error(1, cause);
        assert!(is_alive(pid));
    };
    repo.git(&["config", "status.showUntrackedFiles", "no"]);
    tree.write("new.rs", "");
    refused("uncommitted work, such as new.rs");
    tree.commit("work");
    tree.write(".env", "KEY=2\n");
    refused(".env was edited");
    tree.write(".env", "KEY=1\n");
    tree.write("local/notes", "mine");
    refused("local/notes was edited");
    std::fs::remove_file(tree.path.join("local/notes")).unwrap();
    tree.git(&["switch", "--detach"]);
    tree.commit("adrift");
    refused("on no branch");
    tree.git(&["switch", "-C", "a"]);
    let visitor = sandbox.new_block(&[]);
    sandbox.ok(&["run", &visitor, "cd app.worktrees/a"]);
    refused(&format!("{visitor} is working in"));
    sandbox.ok(&["rm", &visitor]);

    tree.write("build/output", "can be made again");
    repo.run(&["worktree", "rm", "a"]).ok();
    assert!(!is_alive(pid) && !sandbox.home().join("app.worktrees").exists());
    assert_eq!(repo.git(&["log", "--format=%s", "a"]), "adrift\nwork\nfirst\n");
    assert_eq!(sandbox.json(&["ls"]), json!([]));
}

#[test]
fn work_that_a_program_saves_as_it_is_stopped_is_kept() {
    let sandbox = Sandbox::new();
    let repo = Repo::new(&sandbox, "app", &[]);
    let script = "trap 'echo x > saved; exit' HUP TERM; echo ready; while :; do read _; done";
    repo.run(&["new", "--name", "saver", "--worktree", "a", "--", "sh", "-c", script]).ok();
    sandbox.wait_text("saver", "ready");
    repo.run(&["worktree", "rm", "a"]).assert_error(1, "saved");
    repo.run(&["worktree", "rm", "a", "--force"]).ok();
}

#[test]
fn a_worktree_that_the_user_made_is_reused_and_never_removed() {
    let sandbox = Sandbox::new();
    let repo = Repo::new(&sandbox, "app", WITH_COPIES);
    repo.git(&["worktree", "add", "../own"]);
    let block = repo.open("own");
    assert_eq!(sandbox.json(&["show", &block])["cwd"], json!(sandbox.home().join("own")));
    for branch in ["own", "main"] {
        repo.run(&["worktree", "rm", "--force", branch]).assert_error(1, "did not make");
    }
    repo.run(&["worktree", "rm", "nope"]).assert_error(1, "no worktree");
}

#[test]
fn a_worktree_can_be_removed_from_a_block_inside_it() {
    let sandbox = Sandbox::new();
    let repo = Repo::new(&sandbox, "app", &[]);
    let block = repo.open("a");
    sandbox.ok(&["send", &block, "troupe worktree rm a", "--enter"]);
    sandbox.wait_event(|event| event["type"] == "block.removed");
    assert!(!repo.worktree("a").path.exists());
}

#[test]
fn the_diff_holds_commits_edits_and_new_files_and_runs_nothing_of_the_repository() {
    let sandbox = Sandbox::new();
    let repo = Repo::new(&sandbox, "app", &[(".gitattributes", "* filter=own diff=own\n")]);
    repo.open("a");
    let tree = repo.worktree("a");
    tree.write("committed", "1\n2\n");
    tree.commit("work");
    tree.write("README", "one\n");
    tree.write("né w", "3\n");
    repo.write("later", "on main\n");
    repo.commit("later");
    let spy = sandbox.script("spy", "#!/bin/sh\ntouch ~/ran; cat\n");
    let keys = ["filter.own.clean", "diff.own.textconv", "diff.external", "core.fsmonitor"];
    keys.iter().for_each(|key| drop(repo.git(&["config", key, &spy])));

    let changes = &repo.run(&["worktree", "ls", "--json"]).json()[1]["changes"];
    assert_eq!(*changes, json!({"files": 3, "added": 3, "removed": 1}));
    let patch = repo.run(&["worktree", "diff", "a"]).ok();
    assert!(
        patch.contains("\n-two\n") && patch.contains("né w") && !patch.contains("later"),
        "{patch}"
    );
    assert!(!sandbox.home().join("ran").exists());

    keys.iter().for_each(|key| drop(repo.git(&["config", "--unset", key])));
    assert_eq!(tree.git(&["status", "--porcelain", "-z"]), " M README\0?? né w\0");
}

#[test]
fn the_diff_of_a_file_that_is_not_utf8_applies_byte_for_byte() {
    let sandbox = Sandbox::new();
    let repo = Repo::new(&sandbox, "app", &[]);
    repo.open("a");
    sandbox.write(repo.worktree("a").path.join("latin1"), b"caf\xe9\n");
    sandbox.sh("cd app && troupe worktree diff a | git apply").ok();
    assert_eq!(std::fs::read(repo.path.join("latin1")).unwrap(), b"caf\xe9\n");
}

#[test]
fn closing_the_main_checkouts_workspace_or_the_client_spares_the_worktrees() {
    let sandbox = Sandbox::new();
    let repo = Repo::new(&sandbox, "app", &[]);
    let main = repo.open("main");
    let others = ["a", "b", "c", "d"].map(|branch| repo.open(branch));
    let pid = |block: &String| sandbox.json(&["show", block])["pid"].as_u64().unwrap() as u32;
    let (main_pid, pids) = (pid(&main), others.each_ref().map(pid));
    let mut host = sandbox.host(&["attach", &main]);
    host.wait_text("$");

    let workspace = &sandbox.json(&["layout", "show"])["workspaces"][0];
    assert_eq!(workspace["folder"], json!(repo.path));
    sandbox.ok(&["workspace", "close", &format!("w{}", workspace["id"])]);
    host.hang_up();
    host.wait_exit();
    assert!(!is_alive(main_pid));
    assert_eq!(others.each_ref().map(pid), pids);
    assert!(pids.into_iter().all(is_alive) && repo.worktree("d").path.exists());
}

#[test]
fn the_sidebar_groups_a_worktree_under_its_repository_and_a_key_shows_its_diff() {
    let sandbox = Sandbox::new();
    let repo = Repo::new(&sandbox, "app", &[]);
    let block = repo.open("fix/login");
    sandbox.new_block(&["--name", "unrelated"]);
    repo.open("main");
    repo.worktree("fix-login").write("README", "one\n\x1b[2Jdeux\ntrois\n");
    let host = sandbox.host(&["attach", &block]);
    let screen = host.wait_text("+2 -1");
    let row = |text| screen.find(text).unwrap().0;
    assert!(row("▾ app") < row("└ fix/login") && row("└ fix/login") < row("unrelated"));
    assert_eq!(row("└ fix/login"), row("+2 -1"));

    host.send("echo quatre > new\r");
    host.wait_text("+3 -1");
    host.send("\x02D");
    host.wait(|screen| ["-two", "+ [2Jdeux", "+quatre"].iter().all(|line| screen.contains(line)));
}

#[test]
fn removal_refuses_to_lose_work_that_git_status_does_not_show() {
    let sandbox = Sandbox::new();
    let repo = Repo::new(&sandbox, "app", WITH_COPIES);
    repo.git(&["init", "local/left out"]);
    repo.commit("second");
    let block = repo.open("a");
    let tree = repo.worktree("a");
    let refused = |cause| {
        repo.run(&["worktree", "rm", "a"]).assert_error(1, cause);
        assert_eq!(sandbox.json(&["show", &block])["status"], "running");
    };
    tree.write("README", "mine\n");
    tree.git(&["-c", "sequence.editor=echo break >", "rebase", "-i", "--autostash", "HEAD~"]);
    refused("an unfinished rebase");
    tree.git(&["rebase", "--abort"]);
    for flag in ["assume-unchanged", "skip-worktree"] {
        tree.git(&["update-index", "--no-assume-unchanged", "README"]);
        tree.git(&["update-index", &format!("--{flag}"), "README"]);
        refused("an edit to README");
    }
    tree.write("README", "one\ntwo\n");

    for (folder, cause) in [("local/clone", "local/clone/ was edited"), ("lib", "has submodules")] {
        tree.git(&["init", folder]);
        tree.at(folder).commit("only here");
        tree.commit("with it");
        refused(cause);
        std::fs::remove_dir_all(tree.path.join(folder)).unwrap();
    }
    tree.commit("without it");
    repo.run(&["worktree", "rm", "a"]).ok();
}

#[test]
fn a_submodules_own_branch_opens_in_its_folder() {
    let sandbox = Sandbox::new();
    Repo::new(&sandbox, "lib", &[("README", "")]);
    let repo = Repo::new(&sandbox, "app", &[("README", "")]);
    repo.git(&["-c", "protocol.file.allow=always", "submodule", "add", "../lib"]);
    let block = repo.at("lib").open("main");
    assert_eq!(sandbox.json(&["show", &block])["cwd"], json!(repo.path.join("lib")));
}
