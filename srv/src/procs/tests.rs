//! Looking at and ending real process trees.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use super::*;

const MARKER: &str = "TROUPE_PROCS_TEST";
const PATIENT: Duration = Duration::from_secs(60);
/// Under `nohup`, SIGHUP is inherited as ignored.
const IN_NEW_SESSION: &str = "import os, signal, sys; signal.signal(signal.SIGHUP, signal.SIG_DFL); \
    os.setsid(); os.execv('/bin/sh', ['sh', '-c', sys.argv[1]])";

/// A shell script in a session of its own, with the first `count` pids that it printed.
struct Tree {
    leader: Child,
    marker: String,
    printed: Vec<u32>,
}

impl Tree {
    fn start(script: &str, count: usize) -> Tree {
        let value = fastrand::u64(..).to_string();
        let mut leader = Command::new("python3")
            .args(["-c", IN_NEW_SESSION, script])
            .env(MARKER, &value)
            .env("IN_NEW_SESSION", IN_NEW_SESSION)
            .current_dir("/")
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let lines = BufReader::new(leader.stdout.as_mut().unwrap()).lines();
        let printed = lines.take(count).map(|line| line.unwrap().parse().unwrap()).collect();
        Tree { leader, marker: format!("{MARKER}={value}"), printed }
    }

    async fn stop(&self, grace: Duration) {
        assert_eq!(stop_tree(Some(self.leader.id()), &self.marker, grace).await, [0; 0]);
        assert_eq!(self.alive(), 0);
    }

    fn alive(&self) -> usize {
        self.printed.iter().filter_map(|&pid| process(pid)).count()
    }
}

#[tokio::test]
async fn a_process_is_described_until_it_is_a_zombie() {
    let script = "echo $$; while :; do sleep 600; done";
    let mut tree = Tree::start(script, 1);
    let pid = tree.leader.id();
    let shell = process(pid).unwrap();
    assert_eq!((shell.parent, shell.group, shell.session), (std::process::id(), pid, pid));
    assert_eq!(argv(pid).unwrap(), ["sh", "-c", script]);
    assert_eq!(cwd(pid).unwrap().as_os_str(), "/");
    assert!(
        environ(pid).unwrap().iter().any(|(name, value)| format!("{name}={value}") == tree.marker)
    );
    assert_eq!(
        ancestors(pid).map(|process| process.pid).take(2).collect::<Vec<_>>(),
        [pid, std::process::id()]
    );

    tree.stop(PATIENT).await;
    assert_eq!(process(pid), None);
    assert_eq!(tree.leader.wait().unwrap().signal(), Some(libc::SIGHUP));
}

#[tokio::test]
async fn stubborn_detached_and_unmarked_descendants_are_ended_and_strangers_are_not() {
    let mut stranger = Tree::start("echo $$; exec sleep 600", 1);
    let mut tree = Tree::start(
        r#"sh -c 'trap "" HUP TERM; echo $$; exec sleep 600' &
           (python3 -c "$IN_NEW_SESSION" 'echo $$; sleep 600; :' &)
           (env -i sh -c 'echo $$; exec sleep 600' &)
           env -i PATH="$PATH" python3 -c "$IN_NEW_SESSION" 'trap "" HUP TERM; echo $$; exec sleep 600' &
           wait"#,
        4,
    );
    assert_eq!(tree.alive(), 4);
    tree.stop(Duration::from_millis(100)).await;

    // As when the leader ended long ago and its pid went to another block.
    stop_tree(Some(stranger.leader.id()), &tree.marker, Duration::ZERO).await;
    assert_eq!(stranger.alive(), 1);
    stranger.stop(PATIENT).await;
    assert_eq!(stranger.leader.wait().unwrap().signal(), Some(libc::SIGHUP));
    tree.leader.wait().unwrap();
}

#[tokio::test]
async fn a_suspended_program_gets_to_clean_up() {
    let mut tree =
        Tree::start("trap 'exit 3' HUP TERM; echo $$; kill -STOP $$; while :; do sleep 1; done", 1);
    let pid = rustix::process::Pid::from_child(&tree.leader);
    rustix::process::waitpid(Some(pid), rustix::process::WaitOptions::UNTRACED).unwrap();
    tree.stop(PATIENT).await;
    assert_eq!(tree.leader.wait().unwrap().code(), Some(3));
}
