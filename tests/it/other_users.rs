//! Another user can neither use the socket nor read the state, whatever the umask.
//!
//! The modes that keep them out are checked for whoever runs this. Only root can become another
//! user or give a file away, so under root the same things are also tried as uid 65534.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;

use troupe_dev::*;

const OTHER: u32 = 65534;
const SECRET: &str = "words-for-nobody-else";
/// Prints what the server says to a request.
const ASK: &str = r#"python3 -c 'import socket, sys
server = socket.socket(socket.AF_UNIX); server.connect(sys.argv[1])
server.sendall(b"{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"block.list\"}\n")
print(server.recv(100))'"#;

/// A sandbox whose folders anybody may enter, as most homes are.
fn open_sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.sh("mkdir run; chmod 755 . .. run $TROUPE_HOME").ok();
    sandbox
}

/// Not so for the root of a namespace that has no other user.
fn can_be_other(sandbox: &Sandbox) -> bool {
    sandbox.root().metadata().unwrap().uid() == 0
        && sandbox.command("true").uid(OTHER).gid(OTHER).status().is_ok()
        && sandbox.sh("touch gift && chown 65534 gift").code == 0
}

fn as_other(sandbox: &Sandbox, script: &str) -> Output {
    let mut command = sandbox.command("sh");
    Running::start(command.args(["-c", script]).uid(OTHER).gid(OTHER), "").finish()
}

/// Stores a secret in each way there is, under umask 000, and sees that nobody else gets at it.
fn assert_private(sandbox: &Sandbox) {
    let work = format!(
        "umask 000; set -e; troupe new; troupe run b1 'echo {SECRET}'
        troupe mail send user {SECRET}; troupe memory add note {SECRET}"
    );
    sandbox.sh(&work).ok();
    let socket = sandbox.json(&["server", "status"])["socket"].as_str().unwrap().to_owned();
    let state = fs::read_link(Path::new(&socket).with_file_name("state")).unwrap();
    wait_until("the screen is saved", || state.join("blocks/b1/screen/checkpoint").exists());

    let mode = |path: &Path| path.metadata().unwrap().mode() & 0o777;
    let socket_folder = Path::new(&socket).parent().unwrap();
    assert_eq!([&state, socket_folder, Path::new(&socket)].map(mode), [0o700, 0o700, 0o600]);
    let (search, ask) = (format!("grep -rlsa {SECRET} .."), format!("{ASK} {socket}"));
    let holders = sandbox.sh(&search).stdout;
    assert!(holders.contains("troupe.db") && holders.contains("note.md"), "{holders}");
    for file in holders.lines() {
        // A checkpoint that was being written is gone by now.
        let is_open = sandbox.home().join(file).metadata().is_ok_and(|it| it.mode() & 0o077 != 0);
        assert!(!is_open, "{file}");
    }
    assert!(sandbox.sh(&ask).ok().contains("result"));

    if can_be_other(sandbox) {
        assert_eq!(as_other(sandbox, &search).stdout, "");
        assert!(as_other(sandbox, &ask).stderr.contains("PermissionError"));
        // The shared logs and the environment are within reach only by way of `/proc`.
        for pid in [sandbox.keeper_pid(), sandbox.server_pid()] {
            let pry = format!("ls /proc/{pid}/fd || cat /proc/{pid}/environ");
            assert_eq!(as_other(sandbox, &pry).stdout, "");
        }
        // With the modes out of the way, the server still looks at who is calling.
        let folders = format!(".local .local/state {state:?} {socket_folder:?}");
        sandbox.sh(&format!("chmod -f 755 {folders}; chmod 777 {socket}")).ok();
        let refused = as_other(sandbox, &ask);
        assert!(!refused.stdout.contains("result"), "{refused:?}");
        wait_until("the refusal is logged", || {
            let log = sandbox.sh(&format!("cat {state:?}/server.*.log")).stdout;
            log.contains("refused a connection from another user")
        });
    }
}

#[test]
fn all_under_troupe_home_is_private() {
    assert_private(&open_sandbox());
}

#[test]
fn all_in_the_default_folders_is_private_and_another_users_runtime_folder_is_not_used() {
    for (runtime, gift) in [("missing", false), ("run", false), ("run", true)] {
        let mut sandbox = open_sandbox();
        sandbox.set_env("TROUPE_HOME", "");
        sandbox.set_env("XDG_RUNTIME_DIR", sandbox.home().join(runtime));
        let is_theirs = gift && can_be_other(&sandbox) && sandbox.sh("chown 65534 run").code == 0;
        assert_private(&sandbox);
        let is_used = !sandbox.sh("ls run").ok().is_empty();
        assert_eq!(is_used, runtime == "run" && !is_theirs);
    }
}

#[test]
fn a_folder_that_another_user_could_have_prepared_is_refused() {
    let mut plots = vec!["chmod 1777 $TROUPE_HOME", "mkdir -m 777 $TROUPE_HOME/state"];
    if can_be_other(&open_sandbox()) {
        plots.extend([
            "chown 65534 $TROUPE_HOME",
            "mkdir $TROUPE_HOME/state; chown 65534 $TROUPE_HOME/state",
            "ln -s $PWD/run $TROUPE_HOME/state; chown -h 65534 $TROUPE_HOME/state",
            "ln -s $PWD/run $TROUPE_HOME/state; chown 65534 run",
        ]);
    }
    for plot in plots {
        let sandbox = open_sandbox();
        sandbox.sh(plot).ok();
        sandbox.run(&["new"]).assert_error(1, "another user's, or open to all");
        assert_eq!(sandbox.sh("find run $TROUPE_HOME -type f").ok(), "", "{plot}");
    }
}
