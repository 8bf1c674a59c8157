//! The end that ssh starts on the other machine.

use std::fs::File;
use std::os::fd::AsFd;
use std::{io, process, thread};

use clap::Parser;
use rustix::event::{PollFd, PollFlags, poll};
use troupe_proto::client::{IfAbsent, connect};
use troupe_proto::error::Doing;
use troupe_proto::paths::Paths;
use troupe_proto::{PROTOCOL, VERSION};

use super::{GREETING, Order, pump};
use crate::Cli;
use crate::output::{self, Outcome};

pub fn serve() -> Outcome {
    // On a line of its own, whatever the login shell's rc files have printed.
    output::line(format_args!("\n{GREETING}{PROTOCOL} {VERSION}"))?;
    let mut order = String::new();
    io::stdin().read_line(&mut order).doing("read the order")?;
    match serde_json::from_str(&order).doing("read the order")? {
        Order::Run { args, input, terminal } => {
            output::IS_TERMINAL.get_or_init(|| terminal);
            thread::spawn(move || end_with_caller(input));
            crate::run(Cli {
                host: Vec::new(),
                ..Cli::try_parse_from(args).map_err(crate::misuse)?
            })
        }
        Order::Connect { start } => join(if start { IfAbsent::Start } else { IfAbsent::Fail }),
    }
}

/// With no terminal there is no SIGHUP, and a wait or a queued prompt would outlive its caller.
fn end_with_caller(input: bool) {
    let (stdout, stdin) = (io::stdout(), io::stdin());
    let mut fds = [PollFd::new(&stdout, PollFlags::empty()), PollFd::new(&stdin, PollFlags::IN)];
    while poll(&mut fds[..if input { 1 } else { 2 }], None) == Err(rustix::io::Errno::INTR) {}
    process::exit(1);
}

fn join(if_absent: IfAbsent) -> Outcome {
    let server = Paths::from_env().and_then(|paths| connect(&paths, if_absent));
    output::json(&server.as_ref().map(drop))?;
    let server = server?;
    let to_server = server.try_clone().doing("join the server")?;
    thread::spawn(move || {
        if pump(io::stdin(), to_server).is_ok() {
            process::exit(0);
        }
    });
    // Not `Stdout`, which would split a frame at each newline.
    let stdout = File::from(io::stdout().as_fd().try_clone_to_owned().doing("join the server")?);
    Ok(pump(server, stdout).doing("pass on the server's words")?)
}
