//! The commands, as lines of a script.

use std::process::Stdio;
use std::time::Instant;

use super::{Scale, Stopwatch, Timing};
use crate::agent::{Agents, Cli};
use crate::bench::content::Content;
use crate::{Repo, json};

/// A title, what is done first, and what is timed. `$N` is 10 at the usual size, `$I` counts the
/// runs, and `text` is a file of 100 lines at the usual size.
const LINES: &[(&str, &str, &str)] = &[
    ("`new`", "", "troupe new --name new$I -- cat"),
    ("`restart`", "", "troupe restart new$I"),
    ("`stop`", "", "troupe stop new$I"),
    ("`rm`", "troupe start new$I", "troupe rm new$I"),
    (
        "`rm` of 10 blocks",
        "for n in $(seq $N); do troupe new -- cat; done > ids",
        "troupe rm $(cat ids)",
    ),
    (
        "`tab close` of 4 blocks",
        "troupe new --name tab -- cat; for n in $(seq 2 $((N * 2 / 5))); do
        troupe new --split right --target tab -- cat; troupe layout arrange tab tiled; done",
        "troupe tab close tab",
    ),
    ("`show`", "", "troupe show long"),
    ("`rename`", "", "troupe rename b2 name$I"),
    ("`layout show`", "", "troupe layout show"),
    ("`layout move`", "troupe layout move b2", "troupe layout move b2 --split right --target b3"),
    ("`server tree`", "", "troupe server tree"),
    ("`send`, 10,000 lines", "", "troupe send sink - < log"),
    ("`keys`, 100", "", "troupe keys sink $(yes Up | head -n ${N}0)"),
    ("`run`, 10 lines of output", "", "troupe run shell \"head -n $N log\""),
    ("`run`, 10,000 lines of output", "", "troupe run shell 'cat log'"),
    ("`read --lines 100`", "", "troupe read long --lines ${N}0"),
    ("`read --all`, 10,000 lines", "", "troupe read long --all"),
    ("`read --all --ansi`", "", "troupe read long --all --ansi"),
    ("`search` that matches every line", "", "troupe search . long"),
    (
        "`wait --text`, after 10,000 lines",
        "",
        "troupe send shell 'cat log; echo done$((1+'$I'))' --enter
        troupe wait shell --text ^done$((1 + I))",
    ),
    ("`wait --state`, 10 blocks", "", "troupe wait --state running $(seq -f b%g $N)"),
    ("`clear`, 10,000 lines", "troupe run shell 'cat log'", "troupe clear shell"),
    ("`prompt --wait`, 100 lines", "", "troupe prompt agent - --wait < text"),
    ("`explain`", "", "troupe explain agent"),
    (
        "`memory add`, among 10 notes",
        "for n in $(seq $N); do echo Rule $n. > \"$TROUPE_HOME/memory/$n.md\"; done",
        "troupe memory add note$I 'Test first.'",
    ),
    ("`memory ls`", "", "troupe memory ls"),
    ("`who`, 10 agents", "", "troupe who"),
    ("`mail send` to all 10", "", "troupe mail send all 'The build is green.'"),
    ("`mail ls`, 50 messages", "", "troupe mail ls --limit $((N * 5))"),
    ("`fact share`, 10 facts", "", "troupe fact share $(seq -f key%g=value$I $N)"),
    ("`fact ls`", "", "troupe fact ls"),
    ("`up`, 10 blocks", "troupe down", "troupe up"),
    ("`down`", "troupe up", "troupe down"),
    ("`new --worktree`, 100 files", "", "cd repo; troupe new --worktree branch$I -- cat"),
    (
        "`worktree diff`, 1,000 lines",
        "head -n ${N}00 log > repo.worktrees/branch$I/log",
        "cd repo; troupe worktree diff branch$I",
    ),
    ("`worktree ls`", "", "cd repo; troupe worktree ls"),
    ("`worktree rm`", "", "cd repo; troupe worktree rm branch$I --force"),
];

pub(super) fn measure(scale: Scale) -> Vec<Timing> {
    let agents = Agents::new(Cli::Fake);
    let mut watch = Stopwatch::set_up(&agents, scale);
    let count = scale.of(10);
    agents.start(&["--name", "agent"]);
    agents.new_block(&["--name", "shell"]);
    agents.new_block(&["--name", "sink", "sh", "-c", "stty raw -echo; echo up; cat >/dev/null"]);
    agents.wait_text("sink", "up");
    agents.ok(&["memory", "add", "first", "Be brief."]);
    agents.write("text", Content::new(1).history(10 * count, false));
    let block = |n| format!("[[block]]\nname = 'listed {n}'\ncommand = 'cat'\n");
    agents.write("troupe.toml", (0..count).map(block).collect::<String>());
    let names: Vec<_> = (0..10 * count).map(|n| n.to_string()).collect();
    let files: Vec<_> = names.iter().map(|name| (name.as_str(), "text\n")).collect();
    Repo::new(&agents, "repo", &files);
    let mut rpc = agents.rpc();
    for n in 0..count {
        let role = json!({"as": {"child": format!("role {n}")}});
        let id = rpc.call("presence.register", role)["id"].take();
        for _ in 0..5 {
            rpc.call("mail.send", json!({"as": id, "to": "user", "text": "A step is done."}));
        }
    }

    let sh = |line: &str, run: usize| {
        let mut sh = agents.command("sh");
        sh.args(["-ec", line]).env("N", count.to_string()).env("I", run.to_string());
        let output = sh.stdout(Stdio::null()).output().expect("a shell");
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        run
    };
    for (title, before, line) in LINES {
        let work = |run| {
            sh(line, run);
            Instant::now()
        };
        watch.time(title, |run| sh(before, run), work);
    }

    // The command would never end, so this is timed on the socket.
    for n in 0..100 * count {
        rpc.call("block.rename", json!({"block": "b2", "name": format!("name {n}")}));
    }
    let replay = |mut rpc: crate::Rpc| {
        rpc.call("events.subscribe", json!({"since": 0}));
        (0..100 * count).for_each(|_| drop(rpc.receive().expect("an event")));
        Instant::now()
    };
    watch.time("Replay of 1,000 events", |_| agents.rpc(), replay);
    watch.timings
}
