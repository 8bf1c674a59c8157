//! A whole project from one `troupe.toml`, with the real Claude Code.

use troupe_dev::agent::{Agents, Cli};
use troupe_dev::{Repo, Signal, is_alive, json, signal, wait_until};

const BRANCHES: [&str; 3] = ["fix/login", "it's-\"quoted\"", "x/-dash"];

#[test]
fn three_agents_in_worktrees_and_a_dev_server_come_up_twice_and_leave_only_their_commits() {
    let agents = Agents::new(Cli::Claude);
    let mut file = r#"
        [worktree]
        copy = [".env"]
        setup = "echo ready > installed"
        [[block]]
        name = "web"
        command = "python3 -c 'import socket, time; s = socket.socket(socket.AF_UNIX); s.bind(\"\\0\" + __import__(\"os\").environ[\"HOME\"]); s.listen(); time.sleep(9999)'"
        probe = "grep -qF \"@$HOME\" /proc/net/unix"
        restart = "always"
    "#
    .to_owned();
    for (nth, branch) in BRANCHES.iter().enumerate() {
        let branch = json!(branch);
        file += &format!(
            "[[block]]\nname = 'agent {nth}'\ncommand = 'claude'\nworktree = {branch}\nafter = ['web']\nprompt = '@@say task {nth}'\n"
        );
    }
    let repo = Repo::new(
        &agents,
        "-my \"app\"",
        &[(".gitignore", ".env\ninstalled\n"), (".env", "KEY=1"), ("troupe.toml", &file)],
    );
    let trees = BRANCHES.map(|branch| repo.worktree(&branch.replace('/', "-")));
    let state = agents.home().join(".claude.json");
    let mut trust: troupe_dev::Value = std::fs::read_to_string(&state).unwrap().parse().unwrap();
    trust["projects"][repo.path.to_str().unwrap()] = json!({"hasTrustDialogAccepted": true});
    agents.write(state, trust.to_string());
    agents.ok(&["ambient", "off"]);
    let idle = agents.processes().len();

    for round in 1..=2 {
        repo.run(&["up"]).ok();
        for (nth, tree) in trees.iter().enumerate() {
            let block = format!("agent {nth}");
            agents.ok(&["wait", &block, "--state", "done"]);
            assert_eq!(agents.ok(&["reply", &block]), format!("task {nth}\n"));
            assert_eq!(agents.json(&["show", &block])["cwd"], json!(tree.path));
            assert_eq!(
                [tree.read(".env").unwrap(), tree.read("installed").unwrap()],
                ["KEY=1", "ready\n"]
            );
            tree.commit(&format!("round {round}"));
        }
        let pids = || {
            agents
                .json(&["ls"])
                .as_array()
                .unwrap()
                .iter()
                .map(|block| block["pid"].as_u64().unwrap() as u32)
                .collect::<Vec<_>>()
        };
        let before = pids();
        assert_eq!(repo.run(&["up"]).ok().matches("unchanged").count(), 4);
        assert_eq!(pids(), before);
        signal(before[0], Signal::KILL);
        agents.wait_block("web", |web| web["restarts"] == 1 && web["health"] == "healthy");

        let running = pids();
        repo.run(&["down"]).ok();
        assert!(!running.into_iter().any(is_alive));
        wait_until("only the keeper and the server are left", || agents.processes().len() == idle);
        assert_eq!(agents.json(&["ls"]), json!([]));
        assert_eq!(repo.git(&["worktree", "list"]).lines().count(), 1);
        assert!(!trees[0].path.parent().unwrap().exists());
    }
    for branch in BRANCHES {
        assert_eq!(repo.git(&["log", "--format=%s", branch, "--"]), "round 2\nround 1\nfirst\n");
    }
}
