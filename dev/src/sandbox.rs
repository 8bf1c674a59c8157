//! A private account for one test: its own server, home and environment.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use serde_json::Value;
use tempfile::TempDir;

use crate::programs::{build_dir, tool_dirs};
use crate::{
    App, DEADLINE, Host, HostOptions, Output, Rpc, Running, Signal, eventually, procs, troupe_bin,
};

/// One folder, holding `troupe/` (`TROUPE_HOME`), `home/` (`HOME`, and where commands run) and
/// `bin/` (first on `PATH`). No variable is inherited. `SHELL` is bash, with the prompt `$ `.
pub struct Sandbox {
    root: PathBuf,
    env: BTreeMap<OsString, OsString>,
    _folder: TempDir,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self::new()
    }
}

impl Sandbox {
    /// No server runs until a command needs one.
    pub fn new() -> Self {
        // Not `TMPDIR`, which can be too long for a socket's path.
        let folder = tempfile::Builder::new().prefix("troupe-").tempdir_in("/tmp");
        let folder = folder.expect("a folder in /tmp");
        let root = folder.path().canonicalize().expect("the new folder");
        let mut sandbox = Self { root, env: BTreeMap::new(), _folder: folder };
        for name in ["troupe", "home", "bin", "tmp"] {
            rustix::fs::mkdir(sandbox.root.join(name), rustix::fs::Mode::RWXU).expect("a folder");
        }
        // The caller's own `PATH` is left out: it may lead to a real agent CLI.
        let path = [sandbox.root.join("bin"), build_dir()].into_iter().chain(tool_dirs());
        let path = env::join_paths(path.chain(["/usr/bin".into(), "/bin".into()]));
        sandbox.set_env("PATH", path.expect("folders without a colon"));
        sandbox.set_env("TROUPE_HOME", sandbox.troupe_home());
        sandbox.set_env("HOME", sandbox.home());
        sandbox.set_env("TMPDIR", sandbox.root.join("tmp"));
        sandbox.set_env("SHELL", "/bin/bash");
        sandbox.set_env("TERM", "xterm-256color");
        sandbox.set_env("LANG", "C.UTF-8");
        // Or on a busy machine, a hook's giving up would decide a test.
        sandbox.set_env("TROUPE_PATIENCE", DEADLINE.as_secs().to_string());
        sandbox.write(".bashrc", "PS1='$ '\n");
        sandbox
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    pub fn troupe_home(&self) -> PathBuf {
        self.root.join("troupe")
    }

    pub fn socket(&self) -> PathBuf {
        self.troupe_home().join("run/troupe.sock")
    }

    /// Sets a variable for every later command.
    pub fn set_env(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.env.insert(name.into(), value.as_ref().into());
    }

    /// Writes a file, and its folders, at a path relative to the home. Returns its whole path.
    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> String {
        let path = self.home().join(path);
        fs::create_dir_all(path.parent().expect("a parent folder")).expect("the file's folder");
        fs::write(&path, contents).expect("a writable file");
        path.display().to_string()
    }

    /// Replaces `config.toml` in one step, so that the server never finds it empty.
    pub fn config(&self, toml: &str) {
        let new = self.write(self.root.join("config.new"), toml);
        fs::rename(new, self.troupe_home().join("config.toml")).expect("a writable folder");
    }

    /// Puts a script, which starts with its `#!` line, on `PATH`. Returns its whole path.
    pub fn script(&self, name: &str, text: &str) -> String {
        let path = self.root.join("bin").join(name).display().to_string();
        // A child writes it: a file open here could be inherited by another test's fork, and
        // running it would then fail with "text file busy".
        let mut write = self.command("sh");
        write.args(["-c", r#"cat > "$0" && chmod +x "$0""#, &path]);
        Running::start(&mut write, text).finish().ok();
        path
    }

    /// Any program, with the sandbox's environment and folder. Give it to [`Running`] or [`Host`].
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).current_dir(self.home());
        command
    }

    /// `troupe ARGS`, not yet started.
    pub fn troupe(&self, args: &[&str]) -> Command {
        let mut command = self.command(troupe_bin());
        command.args(args);
        command
    }

    /// Starts `troupe ARGS` in the background.
    #[track_caller]
    pub fn spawn(&self, args: &[&str]) -> Running {
        Running::start(&mut self.troupe(args), "")
    }

    /// Runs `troupe ARGS` to its end, whatever that is.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Output {
        self.spawn(args).finish()
    }

    #[track_caller]
    pub fn run_with_input(&self, args: &[&str], input: impl Into<Vec<u8>>) -> Output {
        Running::start(&mut self.troupe(args), input).finish()
    }

    /// What `troupe ARGS` prints. It must succeed.
    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        self.run(args).ok()
    }

    /// What `troupe ARGS --json` prints. It must succeed.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        self.run(&[args, &["--json"]].concat()).json()
    }

    /// Runs a line of `sh`, with `troupe` on its `PATH`.
    #[track_caller]
    pub fn sh(&self, script: &str) -> Output {
        Running::start(self.command("sh").args(["-c", script]), "").finish()
    }

    /// Runs `troupe new ARGS` and returns the block's id.
    #[track_caller]
    pub fn new_block(&self, args: &[&str]) -> String {
        self.ok(&[&["new"], args].concat()).trim().to_owned()
    }

    /// Starts an [`App`] with `troupe new OPTIONS`, and waits until it is in raw mode.
    #[track_caller]
    pub fn app(&self, options: &[&str]) -> App {
        App::start(self, |argv| self.new_block(&[options, &["--"], argv].concat()))
    }

    /// Runs `troupe ARGS` in a default [`Host`].
    #[track_caller]
    pub fn host(&self, args: &[&str]) -> Host {
        Host::start(self.troupe(args), HostOptions::default())
    }

    /// A new connection to the server, which is started if need be.
    #[track_caller]
    pub fn rpc(&self) -> Rpc {
        if UnixStream::connect(self.socket()).is_err() {
            self.ok(&["ls"]);
        }
        Rpc::connect(&self.socket())
    }

    #[track_caller]
    pub fn server_pid(&self) -> u32 {
        self.json(&["server", "status"])["pid"].as_u64().expect("the server's pid") as u32
    }

    /// Waits until the block exists and its screen, as `read` prints it, satisfies `holds`.
    /// Returns the screen.
    #[track_caller]
    pub fn wait_screen(&self, block: &str, holds: impl Fn(&str) -> bool) -> String {
        eventually(|| match self.run(&["read", block]) {
            read if read.code != 0 => Err(read.stderr),
            read if holds(&read.stdout) => Ok(read.stdout),
            read => Err(format!("{block} shows:\n{}", read.stdout.trim_end())),
        })
    }

    /// Waits until `text` is on the block's screen, and returns the screen.
    #[track_caller]
    pub fn wait_text(&self, block: &str, text: &str) -> String {
        self.wait_screen(block, |screen| screen.contains(text))
    }

    /// Waits until what `show --json` says of the block satisfies `holds`, and returns it.
    #[track_caller]
    pub fn wait_block(&self, block: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(|| match self.json(&["show", block]) {
            info if holds(&info) => Ok(info),
            info => {
                Err(format!("{info}, showing:\n{}", self.run(&["read", block]).stdout.trim_end()))
            }
        })
    }

    /// Waits for an event, past or future, that `matches`.
    #[track_caller]
    pub fn wait_event(&self, matches: impl Fn(&Value) -> bool) -> Value {
        self.spawn(&["events", "--since", "0"]).wait_json(matches)
    }

    /// Every live process that was started in this sandbox.
    pub fn processes(&self) -> Vec<u32> {
        procs::belonging_to(&self.root)
    }

    fn stop_server(&self) {
        let mut stop = self.troupe(&["server", "stop", "--force"]);
        stop.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let Ok(mut child) = stop.spawn() else { return };
        repeat_for(DEADLINE / 4, || matches!(child.try_wait(), Ok(None)));
        let _ = child.kill();
        let _ = child.wait();
    }
}

/// Nothing here may panic, since the test may be unwinding already.
impl Drop for Sandbox {
    fn drop(&mut self) {
        self.stop_server();
        // In rounds, because a keeper can start a server between the listing and the kill.
        repeat_for(DEADLINE / 4, || {
            let left = self.processes();
            left.iter().for_each(|&pid| procs::signal(pid, Signal::KILL));
            !left.is_empty()
        });
    }
}

fn repeat_for(limit: Duration, mut again: impl FnMut() -> bool) {
    let start = Instant::now();
    while again() && start.elapsed() < limit {
        thread::sleep(Duration::from_millis(3));
    }
}
