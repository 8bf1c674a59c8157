//! A real keeper, with this binary as both keeper and server.
//!
//! Each scenario runs as the server, once per life, and ends a life by returning or being killed.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process};
use troupe_keeper::{Event, Exit, Keeper, Program, Spawn, SpawnError};

const PATIENCE: Duration = Duration::from_secs(60);

macro_rules! scenarios {
    ($($name:ident),* $(,)?) => { const SCENARIOS: &[(&str, fn(&Server))] = &[$((stringify!($name), $name)),*]; };
}

scenarios![
    programs_notes_and_exit_codes_outlive_the_server,
    a_program_starts_clean_whatever_started_the_keeper,
    a_spawn_that_fails_says_why,
    a_stopped_program_is_reported,
    a_binary_that_cannot_start_falls_back_to_one_deleted_from_disk,
    a_replacement_keeper_takes_over_programs_lock_and_server,
    a_server_that_keeps_failing_costs_no_program,
];

fn programs_notes_and_exit_codes_outlive_the_server(server: &Server) {
    let script = sh("echo $$; read line; echo got $line; exit 7");
    if server.life == 0 {
        server.start(1, &script);
        server.keeper.hold(1, &vec![9; 4 << 20], File::open("/dev/null").unwrap().as_fd()).unwrap();
        signal(std::process::id(), Signal::KILL);
    }
    let slot = server.keeper.slots().unwrap().pop().unwrap();
    assert!(slot.note == vec![9; 4 << 20]);
    let program = slot.program.unwrap();
    if server.life == 1 {
        assert_eq!(server.keeper.spawn(1, &script).unwrap().pid, program.pid);
        assert!(server.keeper.spawn(1, &Spawn { run: 2, ..script }).is_err());
        read_until(&program, &program.pid.to_string());
        rustix::io::write(&program.pty, b"this\n").unwrap();
        assert_eq!(server.event(), Event::Exited { slot: 1, run: 1, exit: Exit::Code(7) });
        signal(std::process::id(), Signal::KILL);
    }
    assert_eq!(program.exit, Some(Exit::Code(7)));
    read_until(&program, "got this");
    server.keeper.release(1).unwrap();
    assert!(server.keeper.slot(1).unwrap().unwrap().program.is_none());
    assert!(server.keeper.slot(0).unwrap().is_none());
    server.keeper.remove(1).unwrap();
    assert!(server.keeper.slots().unwrap().is_empty());
}

/// `run_scenario` starts the keeper with descriptor 7 open, SIGUSR1 ignored and a limit of 200 files.
fn a_program_starts_clean_whatever_started_the_keeper(server: &Server) {
    let script = "stty -a; for fd in 3 4 5 6 7 8 9; do (: <&$fd) 2>/dev/null && echo leaked; done
        echo limit $(ulimit -n) home $HOME end >/dev/tty; kill -USR1 $$";
    let text = read_until(&server.start(1, &sh(script)), " end");
    assert!(
        text.contains(" iutf8") && text.contains("77") && text.contains("limit 200 home end"),
        "{text}"
    );
    assert!(!text.contains("leaked"));
    assert_eq!(
        server.event(),
        Event::Exited { slot: 1, run: 1, exit: Exit::Signal(libc::SIGUSR1) }
    );
    (2..250).for_each(|slot| server.hold(slot));
    assert_eq!(server.keeper.slots().unwrap().len(), 249);
}

fn a_spawn_that_fails_says_why(server: &Server) {
    let path = |name: &str| server.dir.join(name).display().to_string();
    script(&server.dir.join("orphan"), "#!/no/such/interpreter\n");
    script(&server.dir.join("fine"), "#!/bin/sh\necho found\n");
    fs::write(path("data"), "").unwrap();
    let env = vec![("PATH".into(), ".".into())];
    let named = |name: &str| Spawn {
        argv: vec![name.into()],
        cwd: server.dir.clone().into(),
        env: env.clone(),
        ..sh("")
    };
    server.hold(1);
    let error = |spawn: Spawn| server.keeper.spawn(1, &spawn).unwrap_err();
    assert_eq!(error(named("sh")), SpawnError::NoProgram("sh".into()));
    assert_eq!(error(named(&path("data"))), SpawnError::NotExecutable(path("data")));
    assert_eq!(error(named(&path("orphan"))), SpawnError::NotExecutable(path("orphan")));
    assert_eq!(
        error(Spawn { cwd: path("gone").into(), ..sh("") }),
        SpawnError::NoCwd(path("gone"))
    );
    std::assert_matches!(error(sh("nul\0")), SpawnError::Other(_));
    std::assert_matches!(error(sh(&"x".repeat(17 << 20))), SpawnError::Other(_));
    read_until(&server.keeper.spawn(1, &named("fine")).unwrap(), "found");
}

fn a_stopped_program_is_reported(server: &Server) {
    let program = server.start(1, &sh("kill -STOP $$; read line"));
    assert_eq!(server.event(), Event::Suspended { slot: 1, run: 1, suspended: true });
    assert!(server.program(1).suspended);
    signal(program.pid, Signal::CONT);
    assert_eq!(server.event(), Event::Suspended { slot: 1, run: 1, suspended: false });
}

fn a_binary_that_cannot_start_falls_back_to_one_deleted_from_disk(server: &Server) {
    let installed = server.dir.join("installed");
    match server.life {
        0 => drop(fs::copy(std::env::current_exe().unwrap(), &installed).unwrap()),
        1 if cfg!(target_os = "linux") => {
            assert_eq!((server.keeper.exe(), server.keeper.fell_back()), (installed.clone(), None));
            fs::remove_file(&installed).unwrap();
            script(&installed, "#!/bin/sh\necho broken build >&2; exit 3\n");
        }
        1 => return,
        _ => {
            let expected = format!("{} exited with code 3: broken build", installed.display());
            assert_eq!(server.keeper.fell_back(), Some(expected));
            return assert_eq!(fs::read_to_string("/proc/self/comm").unwrap(), "troupe\n");
        }
    }
    server.keeper.restart_as(&installed).unwrap();
    std::process::exit(0);
}

fn a_replacement_keeper_takes_over_programs_lock_and_server(server: &Server) {
    if server.life == 0 {
        server.start(1, &sh("read line; echo got $line"));
        for _ in 0..2 {
            let slots = server.keeper.slots().unwrap();
            signal(server.keeper.pid(), Signal::KILL);
            assert_eq!(server.event(), Event::Lost);
            assert!(is_locked(&server.dir));
            let mut args: Vec<OsString> = std::env::args_os().skip(1).collect();
            args[0] = "keeper".into();
            server.keeper.replace(&args, slots).unwrap();
        }
        signal(std::process::id(), Signal::KILL);
    }
    let program = server.program(1);
    rustix::io::write(&program.pty, b"this\n").unwrap();
    assert_eq!(server.event(), Event::Exited { slot: 1, run: 1, exit: Exit::Unknown });
    read_until(&program, "got this");
}

fn a_server_that_keeps_failing_costs_no_program(server: &Server) {
    match server.life {
        0 => drop(server.start(1, &sh("read line"))),
        1..6 => signal(server.keeper.pid(), Signal::HUP),
        _ => return assert_eq!(server.program(1).exit, None),
    }
    std::process::exit(1);
}

struct Server {
    keeper: Keeper,
    events: Receiver<Event>,
    dir: PathBuf,
    /// How many servers came before this one.
    life: usize,
}

impl Server {
    fn hold(&self, slot: u64) {
        self.keeper.hold(slot, b"note", File::open("/dev/null").unwrap().as_fd()).unwrap();
    }

    fn start(&self, slot: u64, spawn: &Spawn) -> Program {
        self.hold(slot);
        self.keeper.spawn(slot, spawn).unwrap()
    }

    fn program(&self, slot: u64) -> Program {
        self.keeper.slot(slot).unwrap().unwrap().program.unwrap()
    }

    fn event(&self) -> Event {
        self.events.recv_timeout(PATIENCE).unwrap()
    }
}

fn sh(script: &str) -> Spawn {
    Spawn {
        run: 1,
        argv: ["sh", "-c", script].map(Into::into).into(),
        cwd: "/".into(),
        env: vec![],
        umask: None,
        cols: 77,
        rows: 9,
    }
}

fn script(path: &Path, text: &str) {
    fs::write(path, text).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o700)).unwrap();
}

fn signal(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}

fn read_until(program: &Program, wanted: &str) -> String {
    let mut text = String::new();
    while !text.contains(wanted) {
        let patience = Timespec::try_from(PATIENCE).unwrap();
        assert_eq!(
            poll(&mut [PollFd::new(&program.pty, PollFlags::IN)], Some(&patience)),
            Ok(1),
            "only {text:?}"
        );
        let mut buffer = [0; 4096];
        let len = rustix::io::read(&program.pty, &mut buffer).unwrap();
        text += &String::from_utf8_lossy(&buffer[..len]);
    }
    text
}

fn is_locked(dir: &Path) -> bool {
    File::open(dir.join("lock")).unwrap().try_lock_shared().is_err()
}

fn serve(name: &str, dir: &Path) {
    let Some((_, scenario)) = SCENARIOS.iter().find(|(known, _)| *known == name) else {
        std::process::exit(5)
    };
    let (sender, events) = channel();
    let keeper = Keeper::inherit(move |event| sender.send(event).unwrap_or(())).unwrap();
    keeper.ready().unwrap();
    let life = fs::read(dir.join("lives")).map_or(0, |lives| lives.len());
    fs::write(dir.join("lives"), vec![0; life + 1]).unwrap();
    let verdict = dir.join("verdict");
    fs::write(&verdict, "").unwrap();
    std::panic::set_hook(Box::new(move |panic| fs::write(&verdict, panic.to_string()).unwrap()));
    let server = Server { keeper, events, dir: dir.into(), life };
    if std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| scenario(&server))).is_ok() {
        fs::write(dir.join("verdict"), "passed").unwrap();
    }
    server.keeper.shutdown().unwrap();
}

/// Returns what the first keeper printed, once every keeper and server has ended.
fn run_scenario(name: &str, dir: &Path) -> String {
    let output = Command::new("sh")
        .args(["-c", r#"trap "" USR1; ulimit -Sn 200; exec "$@" 7</dev/null >/dev/null"#, "sh"])
        .args([
            std::env::current_exe().unwrap().as_os_str(),
            "keeper".as_ref(),
            name.as_ref(),
            dir.as_ref(),
        ])
        .stdin(Stdio::null())
        .output()
        .unwrap();
    File::open(dir.join("lock")).unwrap().lock().unwrap();
    String::from_utf8(output.stderr).unwrap()
}

fn main() {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["keeper", name, dir] if Path::new(dir).is_dir() => {
            if let Err(error) = troupe_keeper::run(
                &Path::new(dir).join("lock"),
                &["server", name, dir].map(Into::into),
            ) {
                eprint!("{error}");
            }
        }
        ["server", name, dir] if Path::new(dir).is_dir() => serve(name, dir.as_ref()),
        _ => {
            let filter = args.iter().find(|arg| !arg.starts_with('-')).map_or("", String::as_str);
            for (name, _) in SCENARIOS.iter().filter(|(name, _)| name.contains(filter)) {
                let dir = tempfile::tempdir().unwrap();
                assert_eq!(run_scenario(name, dir.path()), "", "{name}");
                assert_eq!(
                    fs::read_to_string(dir.path().join("verdict")).unwrap(),
                    "passed",
                    "{name}"
                );
                println!("test {name} ... ok");
            }
            let dir = tempfile::tempdir().unwrap();
            assert_eq!(
                run_scenario("unknown", dir.path()),
                "the server exited with code 5 before it was ready"
            );
        }
    }
}
