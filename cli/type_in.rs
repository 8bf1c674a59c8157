//! The commands that type into a block.

use troupe_proto::ErrorKind;
use troupe_proto::block::{Keys, Run, SendText};
use troupe_proto::units::Seconds;

use crate::output::{self, Failure, Format, Outcome, text_or_stdin};
use crate::{call, client};

/// Even if every byte needs escaping, a piece fits a request.
const PIECE: usize = 4 << 20;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Type literal text
    Send {
        #[arg(value_name = "B")]
        block: String,
        /// The text, or - for standard input
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// Press Enter after it
        #[arg(long)]
        enter: bool,
        /// Send it as a terminal sends a paste
        #[arg(long)]
        paste: bool,
    },
    /// Press keys, such as Enter, Esc, Tab, Up, C-c, S-Enter, M-x or F5
    Keys {
        #[arg(value_name = "B")]
        block: String,
        #[arg(value_name = "KEY", required = true)]
        keys: Vec<String>,
    },
    /// Run a command in a shell block; print its output and return its exit code
    Run {
        #[arg(value_name = "B")]
        block: String,
        /// The command, or - for standard input
        command: String,
        /// Stop waiting, with exit code 124; the command goes on
        #[arg(long, value_name = "SECS")]
        timeout: Option<Seconds>,
        #[command(flatten)]
        format: Format,
    },
}

impl Command {
    pub fn run(self) -> Outcome {
        match self {
            Command::Send { block, text, enter, paste } => {
                send(&block, &text_or_stdin(text)?, enter, paste)
            }
            Command::Keys { block, keys } => Ok(call(&Keys { block, keys })?),
            Command::Run { block, command, timeout, format } => {
                let command = text_or_stdin(command).map_err(Failure::ours)?;
                let ran =
                    call(&Run { block: block.clone(), command, timeout }).map_err(Failure::ours)?;
                let printed = format.print(&ran, |ran| output::text(&ran.output));
                printed.or_else(Failure::unless_reader_left).map_err(Failure::ours)?;
                let late = || {
                    ErrorKind::Timeout.with(format_args!(
                        "timed out; `troupe keys {block} C-c` interrupts the command"
                    ))
                };
                Failure::unless_zero(ran.exit_code.ok_or_else(late)?)
            }
        }
    }
}

fn send(block: &str, mut rest: &str, enter: bool, paste: bool) -> Outcome {
    let mut client = client()?;
    loop {
        let text;
        // A paste has one pair of brackets, so it cannot go in pieces.
        (text, rest) =
            rest.split_at(if paste { rest.len() } else { rest.floor_char_boundary(PIECE) });
        client.call(&SendText {
            block: block.into(),
            text: text.into(),
            enter: enter && rest.is_empty(),
            paste,
        })?;
        if rest.is_empty() {
            return Ok(());
        }
    }
}
