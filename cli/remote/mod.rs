//! `--host`: commands and the TUI on another machine, through the user's own ssh.
//!
//! ssh runs `troupe __remote` there. That greets us, reads one [`Order`], and then either runs a
//! command or joins its standard streams to its server's socket. Arguments travel as JSON, so no
//! shell sees them, and no variable of ours travels at all.

mod attach;
mod far;
mod ssh;

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::thread;

use serde::{Deserialize, Serialize};
use troupe_proto::config::Config;
use troupe_proto::error::Doing;
use troupe_proto::paths::Paths;

pub use self::attach::reach;
pub use self::far::serve;
pub use self::ssh::Host;
use self::ssh::{Prompts, Session};
use crate::output::{self, Failure, Outcome};
use crate::{Command, memory, type_in, wait};

pub const ARG: &str = "__remote";
/// Followed by the protocol's number and the version. Every version must keep this line as it is.
const GREETING: &str = "troupe-remote ";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Order {
    /// Without `input`, the end of standard input means that the caller has gone.
    /// With `terminal`, the output goes on to one.
    Run { args: Vec<String>, input: bool, terminal: bool },
    /// Answered with a `Result<()>`.
    Connect { start: bool },
}

/// Runs this process's own command line on the one host that it names.
pub fn run(hosts: &[String], command: &Command) -> Outcome {
    let [name] = hosts else {
        return Err(Failure::usage("a command takes one --host; only the TUI takes several"));
    };
    if matches!(command, Command::Memory(memory::Command::Edit { .. })) {
        return Err(Failure::usage(format_args!(
            "an editor needs a terminal; run `ssh -t {name} troupe memory edit NAME`"
        )));
    }
    let reads_input = matches!(command, Command::Registry(command) if command.reads_input());
    let has_code = matches!(
        command,
        Command::TypeIn(type_in::Command::Run { .. })
            | Command::Wait(wait::Args { exit: true, .. })
    );
    let run = || {
        let config = Config::load(&Paths::from_env()?.config_file())?;
        Host::new(name, &config)?.run(reads_input, has_code)
    };
    run().map_err(|failure| if has_code { Failure::ours(failure) } else { failure })
}

impl Host {
    /// With `has_code`, the exit code is a program's own, and is awaited whoever reads the output.
    fn run(&self, reads_input: bool, has_code: bool) -> Outcome {
        let args: Vec<_> =
            std::env::args_os().map(|arg| arg.to_string_lossy().into_owned()).collect();
        // Plain ssh would swallow the input of a loop that it is called in.
        let input = reads_input || args.iter().any(|arg| arg == "-");
        let mut session = Session::open(self, Prompts::Allowed)?;
        session.pass_errors_on();
        session.send(&Order::Run { args, input, terminal: output::is_terminal() })?;
        let (mut stream, ssh) = session.into_parts();
        if input {
            let mut there = stream.try_clone().doing("pass the input on")?;
            thread::spawn(move || {
                let _ = pump(io::stdin(), &mut there);
                there.shutdown(Shutdown::Write)
            });
        }
        match pump(&mut stream, io::stdout()) {
            // The reader has all that it wanted, as `head` does.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => match has_code {
                true => _ = io::copy(&mut stream, &mut io::sink()),
                false => return Ok(()),
            },
            Err(error) if error.kind() == io::ErrorKind::ConnectionReset => {}
            copied => copied.doing("write the output")?,
        }
        Failure::unless_zero(ssh.finish().0.unwrap_or(ssh::FAILED))
    }
}

/// Copies without holding anything back.
fn pump(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        match from.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(count) => to.write_all(&buffer[..count]).and_then(|()| to.flush())?,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}
