//! One run of ssh: starting it, greeting the far end, and saying why if that fails.

use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use troupe_proto::config::Config;
use troupe_proto::error::Doing;
use troupe_proto::text::{printable, shell_word};
use troupe_proto::{Error, ErrorKind, PROTOCOL, Result, VERSION, fail};

use super::{ARG, GREETING, Order};

/// ssh's exit code for a failure of its own.
pub const FAILED: i32 = 255;
/// The most that a login may print before the greeting.
const MAX_NOISE: usize = 1 << 20;
const MAX_COMPLAINT: usize = 4096;

/// A session with no terminal reads no profile, and so lacks the folders that people install to.
const LAUNCH: &str = r#"PATH=$PATH:$HOME/.local/bin:$HOME/.cargo/bin:/usr/local/bin:/opt/homebrew/bin; exec "$0" "$1""#;

/// As scp does, leave out what a host's settings mean for logins. Then notice a dead link.
const OPTIONS: [&str; 6] = [
    "ClearAllForwardings=yes",
    "RemoteCommand=none",
    "PermitLocalCommand=no",
    "ConnectTimeout=15",
    "ServerAliveInterval=5",
    "ServerAliveCountMax=3",
];

#[derive(Clone)]
pub struct Host {
    /// As ssh knows it.
    pub name: String,
    program: String,
}

/// Whether ssh may ask for a password or a passphrase. It may not while the TUI has the terminal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Prompts {
    Allowed,
    Never,
}

impl Host {
    pub fn new(name: &str, config: &Config) -> Result<Host> {
        if name.is_empty() || name.starts_with('-') || name.contains(char::is_whitespace) {
            fail!(
                InvalidParams,
                "{name:?} is not a host; give what you would give ssh, such as me@build"
            );
        }
        let program =
            config.hosts.get(name).and_then(|host| host.program.as_deref()).unwrap_or("troupe");
        // ssh starts in the home folder.
        let program =
            program.strip_prefix("~/").map_or_else(|| program.into(), |rest| format!("./{rest}"));
        Ok(Host { name: name.into(), program })
    }
}

pub struct Session<'a> {
    host: &'a Host,
    stream: UnixStream,
    ssh: Ssh,
}

/// The ssh process. It ends when its stream is closed, and a thread reaps it.
pub struct Ssh {
    watcher: JoinHandle<(Option<i32>, String)>,
    passing_on: Arc<AtomicBool>,
}

impl Ssh {
    fn start(host: &Host, prompts: Prompts, stream: UnixStream) -> io::Result<Ssh> {
        let mut command = Command::new("ssh");
        command.args(["-T", "-x"]).args(OPTIONS.iter().flat_map(|option| ["-o", option]));
        if prompts == Prompts::Never {
            // The variables reach the ssh of a jump host too, as an option does not.
            command
                .args(["-o", "BatchMode=yes"])
                .envs([("SSH_ASKPASS_REQUIRE", "force"), ("SSH_ASKPASS", "false")]);
        }
        let line = ["sh", "-c", LAUNCH, &host.program, ARG].map(shell_word).join(" ");
        command.args(["--", &host.name, &line]).stderr(Stdio::piped());
        let mut child = command
            .stdin(OwnedFd::from(stream.try_clone()?))
            .stdout(OwnedFd::from(stream))
            .spawn()?;

        let passing_on = Arc::new(AtomicBool::new(false));
        let (mut errors, pass) = (child.stderr.take(), passing_on.clone());
        let watch = move || {
            let (mut kept, mut buffer) = (Vec::new(), [0; 4096]);
            while let Some(Ok(count @ 1..)) = errors.as_mut().map(|errors| errors.read(&mut buffer))
            {
                if pass.load(Ordering::Relaxed) {
                    let _ = io::stderr().write_all(
                        printable(&String::from_utf8_lossy(&buffer[..count])).as_bytes(),
                    );
                }
                kept.drain(..kept.len().saturating_sub(MAX_COMPLAINT));
                kept.extend_from_slice(&buffer[..count]);
            }
            (
                child.wait().ok().and_then(|status| status.code()),
                String::from_utf8_lossy_owned(kept),
            )
        };
        Ok(Ssh { watcher: thread::Builder::new().spawn(watch)?, passing_on })
    }

    /// Its exit code, and the end of what it wrote to stderr.
    pub fn finish(self) -> (Option<i32>, String) {
        self.watcher.join().unwrap_or_default()
    }
}

impl Session<'_> {
    pub fn open(host: &Host, prompts: Prompts) -> Result<Session<'_>> {
        let (stream, theirs) = UnixStream::pair().doing("make a pipe")?;
        let ssh = Ssh::start(host, prompts, theirs).map_err(|cause| {
            ErrorKind::CannotStart
                .with(format_args!("cannot run ssh: {cause}; install OpenSSH's client"))
        })?;
        let mut session = Session { host, stream, ssh };
        let mut room = MAX_NOISE;
        while let Some(line) = session.line(&mut room) {
            let Some((protocol, version)) =
                line.strip_prefix(GREETING).and_then(|rest| rest.split_once(' '))
            else {
                continue;
            };
            if protocol != PROTOCOL.to_string() {
                fail!(
                    Version,
                    "{name} has troupe {version} (protocol {protocol}) and this is {VERSION} (protocol {PROTOCOL}); \
                     install the same version on both, then run `troupe --host {name} server restart`",
                    name = host.name
                );
            }
            return Ok(session);
        }
        Err(session.failure())
    }

    pub fn send(&mut self, order: &Order) -> Result<()> {
        let line = serde_json::to_string(order).doing("encode the order")? + "\n";
        self.stream
            .write_all(line.as_bytes())
            .map_err(|cause| unreachable(self.host, &cause.to_string()))
    }

    /// The stream, once the far end has said that it leads to the server.
    pub fn answer(mut self) -> Result<UnixStream> {
        let mut room = MAX_COMPLAINT;
        let Some(line) = self.line(&mut room) else { return Err(self.failure()) };
        match serde_json::from_str::<Result<()>>(&line).doing("read the far end's answer")? {
            Ok(()) => Ok(self.stream),
            Err(error) => Err(error.kind.with(format_args!("on {}: {error}", self.host.name))),
        }
    }

    /// From here on, what comes on stderr is the command's own.
    pub fn pass_errors_on(&self) {
        self.ssh.passing_on.store(true, Ordering::Relaxed);
    }

    pub fn into_parts(self) -> (UnixStream, Ssh) {
        (self.stream, self.ssh)
    }

    /// Byte by byte, since what follows the line is somebody else's to read.
    fn line(&mut self, room: &mut usize) -> Option<String> {
        let (mut line, mut byte) = (Vec::new(), [0]);
        loop {
            *room = room.checked_sub(1)?;
            self.stream.read_exact(&mut byte).ok()?;
            match byte {
                [b'\n'] => return Some(String::from_utf8_lossy_owned(line)),
                [other] => line.push(other),
            }
        }
    }

    fn failure(self) -> Error {
        let Session { host, stream, ssh } = self;
        drop(stream);
        let (code, said) = ssh.finish();
        let said = said
            .lines()
            .map(str::trim)
            .rfind(|line| !line.is_empty())
            .unwrap_or("the connection closed");
        let Host { name, program } = host;
        let remedy = format!(
            "install troupe {VERSION} there, or give its path as `program` under [hosts.{name:?}] in config.toml"
        );
        match code {
            Some(FAILED) | None => unreachable(host, said),
            Some(127) => ErrorKind::NotFound
                .with(format_args!("{name} has no program {program:?}; {remedy}")),
            Some(_) => ErrorKind::Version.with(format_args!(
                "{program:?} on {name} did not answer as troupe does ({said}); {remedy}"
            )),
        }
    }
}

fn unreachable(Host { name, .. }: &Host, cause: &str) -> Error {
    // Trying again would not help, and can get an address banned.
    let is_refusal = ["Permission denied", "verification failed", "authentication failures"]
        .iter()
        .any(|words| cause.contains(words));
    let kind = if is_refusal { ErrorKind::Refused } else { ErrorKind::Unreachable };
    kind.with(format_args!(
        "cannot reach {name}: {}; check that `ssh {name}` works",
        cause.trim_end_matches('.')
    ))
}
