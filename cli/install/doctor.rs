//! `troupe doctor`. It changes nothing, and starts no server.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use rustix::fs::{Access, access};
use rustix::process::{Resource, getrlimit};
use serde::Serialize;
use serde_json::Value;
use troupe_proto::client::{Client, IfAbsent};
use troupe_proto::config::Config;
use troupe_proto::paths::Paths;
use troupe_proto::server::Status;
use troupe_proto::{ErrorKind, VERSION, fail};

use super::terminal;
use crate::output::{self, Format, Outcome};

/// For all outside programs together to tell their versions.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Ok,
    /// Something is missing that Troupe works without.
    Note,
    Problem,
}

#[derive(Serialize)]
struct Check {
    topic: String,
    verdict: Verdict,
    detail: String,
}

#[derive(Default)]
struct Checks(Vec<Check>);

pub fn run(format: Format) -> Outcome {
    let paths = Paths::from_env()?;
    let mut checks = Checks::default();
    checks.files(&paths);
    checks.server(&paths);
    checks.limits();
    checks.terminal();
    checks.programs();
    let row = |check: &Check| {
        let verdict = ["ok", "note", "PROBLEM"][check.verdict as usize];
        [verdict.into(), check.topic.clone(), check.detail.clone()]
    };
    format.print(&checks.0, |checks| output::table(checks.iter().map(row)))?;
    match checks.0.iter().find(|check| check.verdict == Verdict::Problem) {
        Some(check) => fail!(Failed, "{}: {}", check.topic, check.detail),
        None => Ok(()),
    }
}

impl Checks {
    fn add(&mut self, topic: &str, verdict: Verdict, detail: impl ToString) {
        self.0.push(Check { topic: topic.into(), verdict, detail: detail.to_string() });
    }

    fn either(&mut self, topic: &str, holds: bool, good: impl ToString, note: impl ToString) {
        if holds {
            self.add(topic, Verdict::Ok, good)
        } else {
            self.add(topic, Verdict::Note, note)
        }
    }

    fn files(&mut self, paths: &Paths) {
        let file = paths.config_file();
        match Config::load(&file) {
            Ok(_) if file.exists() => self.add("settings", Verdict::Ok, file.display()),
            Ok(_) => self.add(
                "settings",
                Verdict::Ok,
                format!("defaults; there is no {}", file.display()),
            ),
            Err(error) => self.add("settings", Verdict::Problem, error),
        }
        let state = paths.state.display();
        let nearest =
            paths.state.ancestors().find(|folder| folder.exists()).unwrap_or(&paths.state);
        let free = rustix::fs::statvfs(nearest)
            .map_or(0, |disk| disk.f_bavail.saturating_mul(disk.f_frsize) >> 20);
        if !nearest.is_dir() || access(nearest, Access::WRITE_OK).is_err() {
            self.add(
                "state",
                Verdict::Problem,
                format!("cannot write to {state}; set TROUPE_HOME to a folder of your own"),
            );
        } else if free < 100 {
            self.add(
                "state",
                Verdict::Problem,
                format!("{state} has {free} MB free; make room, or history is not saved"),
            );
        } else {
            self.add("state", Verdict::Ok, format!("{state}, {free} MB free"));
        }
        let exe = env::current_exe().and_then(fs::canonicalize).unwrap_or_default();
        let found = on_path("troupe").and_then(|found| found.canonicalize().ok());
        let note = match &found {
            Some(other) => {
                format!("PATH leads to {}, and this is {}", other.display(), exe.display())
            }
            None => format!("{} is not on PATH; completions need it there", exe.display()),
        };
        self.either(
            "binary",
            found.as_ref() == Some(&exe),
            format!("{}, version {VERSION}", exe.display()),
            note,
        );
    }

    fn server(&mut self, paths: &Paths) {
        match Client::connect(paths, IfAbsent::Fail).and_then(|mut client| client.call(&Status {}))
        {
            Ok(info) => {
                let stale = format!(
                    "it runs version {}; `troupe server restart` upgrades it and keeps every program",
                    info.version
                );
                self.either(
                    "server",
                    info.version == VERSION,
                    format!("pid {}, at {}", info.pid, info.socket.display()),
                    stale,
                );
                info.problems
                    .iter()
                    .for_each(|problem| self.add("server", Verdict::Problem, problem));
            }
            Err(error) if error.kind == ErrorKind::NoServer => {
                self.add("server", Verdict::Ok, "not running; the first command starts it")
            }
            Err(error) => self.add("server", Verdict::Problem, error),
        }
    }

    fn limits(&mut self) {
        let kernel = |name: &str| {
            fs::read_to_string(Path::new("/proc/sys").join(name)).ok()?.trim().parse::<u64>().ok()
        };
        let limits = [
            ("open files", getrlimit(Resource::Nofile).maximum, 4096, "`ulimit -Hn`"),
            ("processes", getrlimit(Resource::Nproc).current, 1024, "`ulimit -u`"),
            ("terminals", kernel("kernel/pty/max"), 1024, "the sysctl kernel.pty.max"),
            (
                "file watches",
                kernel("fs/inotify/max_user_watches"),
                8192,
                "the sysctl fs.inotify.max_user_watches",
            ),
        ];
        for (topic, limit, enough, knob) in limits {
            if let Some(limit) = limit {
                self.either(
                    topic,
                    limit >= enough,
                    format!("up to {limit}"),
                    format!("only {limit}; raise {knob} to run many blocks"),
                );
            }
        }
    }

    fn terminal(&mut self) {
        let var = |name: &str| env::var(name).ok().filter(|value| !value.is_empty());
        let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(var).unwrap_or_default();
        let is_utf8 = locale.to_lowercase().replace('-', "").contains("utf8");
        self.either(
            "locale",
            is_utf8,
            &locale,
            "not UTF-8, so programs may garble text; set LANG=C.UTF-8",
        );
        let Some(features) = terminal::ask() else {
            return self.add(
                "terminal",
                Verdict::Note,
                "none answered; run this in the terminal that you attach from",
            );
        };
        self.add("terminal", Verdict::Ok, var("TERM_PROGRAM").or(var("TERM")).unwrap_or_default());
        self.either(
            "keys",
            features.kitty_keys,
            "kitty protocol, so Shift+Enter is told from Enter",
            "no kitty protocol; Shift+Enter may arrive as Enter",
        );
        self.either(
            "drawing",
            features.synchronized_output,
            "synchronized output",
            "no synchronized output; large redraws may tear",
        );
        let true_color =
            var("COLORTERM").is_some_and(|value| ["truecolor", "24bit"].contains(&&*value));
        self.either(
            "colours",
            true_color,
            "24 bits",
            "COLORTERM does not promise 24 bits; ui.colors in config.toml can",
        );
        self.either(
            "theme",
            features.tells_colors,
            "follows the terminal's background",
            "the terminal does not tell its colours",
        );
    }

    fn programs(&mut self) {
        type Hooks = fn() -> Result<&'static str, String>;
        let programs: [(&str, &str, Option<Hooks>); 5] = [
            ("git", "worktrees need it", None),
            ("ssh", "--host needs it", None),
            ("claude", "ambient calls need it", Some(claude_hooks)),
            ("codex", "Troupe works without it", Some(codex_hooks)),
            (
                "gemini",
                "Troupe works without it",
                Some(|| Ok("it takes none from Troupe, so its state is read from its screen")),
            ),
        ];
        let began = Instant::now();
        let asked = programs.map(|(name, ..)| {
            on_path(name).map(|path| version(path, if name == "ssh" { "-V" } else { "--version" }))
        });
        for ((name, without, hooks), asked) in programs.into_iter().zip(asked) {
            match asked.map(|answer| answer.recv_timeout(PATIENCE.saturating_sub(began.elapsed())))
            {
                None => self.add(name, Verdict::Note, format!("not on PATH; {without}")),
                Some(Ok(Some(version))) => {
                    self.add(name, Verdict::Ok, version);
                    match hooks.map(|check| check()) {
                        Some(Ok(how)) => self.add(&format!("{name} hooks"), Verdict::Ok, how),
                        Some(Err(why)) => self.add(&format!("{name} hooks"), Verdict::Note, why),
                        None => {}
                    }
                }
                Some(_) => self.add(
                    name,
                    Verdict::Problem,
                    "it is on PATH and does not tell its version; install it again",
                ),
            }
        }
    }
}

fn on_path(name: &str) -> Option<PathBuf> {
    let runs = |file: &PathBuf| file.is_file() && access(file, Access::EXEC_OK).is_ok();
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(name)).find(runs)
}

fn version(program: PathBuf, flag: &'static str) -> mpsc::Receiver<Option<String>> {
    let (sender, answer) = mpsc::channel();
    thread::spawn(move || {
        let output = Command::new(program)
            .arg(flag)
            .stdin(Stdio::null())
            .output()
            .ok()
            .filter(|output| output.status.success());
        let said = output.map(|output| [output.stdout, output.stderr].concat());
        sender.send(said.map(|said| {
            String::from_utf8_lossy(&said).lines().next().unwrap_or_default().to_owned()
        }))
    });
    answer
}

fn settings_file(variable: &str, folder: &str, name: &str) -> PathBuf {
    env::var_os(variable)
        .map_or_else(|| env::home_dir().unwrap_or_default().join(folder), PathBuf::from)
        .join(name)
}

fn claude_hooks() -> Result<&'static str, String> {
    let own = settings_file("CLAUDE_CONFIG_DIR", ".claude", "settings.json");
    let disables = |file: &PathBuf| {
        fs::read(file).is_ok_and(|text| {
            serde_json::from_slice::<Value>(&text)
                .is_ok_and(|settings| settings["disableAllHooks"] == true)
        })
    };
    match [own, ".claude/settings.json".into(), ".claude/settings.local.json".into()]
        .into_iter()
        .find(disables)
    {
        Some(file) => {
            Err(format!("{} sets disableAllHooks, so memory has to be typed in", file.display()))
        }
        None => Ok("added at each launch"),
    }
}

fn codex_hooks() -> Result<&'static str, String> {
    let settings = fs::read_to_string(settings_file("CODEX_HOME", ".codex", "config.toml"));
    match settings.is_ok_and(|text| text.contains("<session-flags>")) {
        true => Ok("added at each launch, and trusted"),
        false => Err("not yet trusted; Codex asks when it first starts in a block".into()),
    }
}
