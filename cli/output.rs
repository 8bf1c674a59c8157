//! What commands print and read, and how they fail.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::{OnceLock, mpsc};
use std::time::Duration;

use serde::Serialize;
use troupe_proto::bounded::{INPUT_MB, read_at_most};
use troupe_proto::error::Doing;
use troupe_proto::text::one_line;
use troupe_proto::units::Timestamp;
use troupe_proto::{Error, ErrorKind, Method};
use unicode_width::UnicodeWidthStr;

pub type Outcome<T = ()> = Result<T, Failure>;

pub struct Failure {
    code: u8,
    message: Option<String>,
}

const FAILED: u8 = 1;

impl Failure {
    pub fn usage(message: impl Display) -> Failure {
        Failure { code: 2, message: Some(message.to_string()) }
    }

    /// Passes on a program's exit code.
    pub fn unless_zero(code: i32) -> Outcome {
        if code == 0 { Ok(()) } else { Err(Failure { code: code as u8, message: None }) }
    }

    /// For commands that have an exit code to pass on, whether or not their output was all read.
    pub fn unless_reader_left(self) -> Outcome {
        if self.code == 0 { Ok(()) } else { Err(self) }
    }

    /// For commands whose exit code 1 would be taken for the program's own.
    pub fn ours(error: impl Into<Failure>) -> Failure {
        let failure = error.into();
        let is_ours = failure.code == FAILED && failure.message.is_some();
        Failure { code: if is_ours { 125 } else { failure.code }, ..failure }
    }

    pub fn report(self) -> ExitCode {
        if let Some(message) = self.message {
            warn(message);
        }
        self.code.into()
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure {
            code: if error.kind == ErrorKind::Timeout { 124 } else { FAILED },
            message: Some(error.message),
        }
    }
}

pub fn warn(message: impl Display) {
    let _ =
        io::stderr().write_all(format!("troupe: {}\n", one_line(&message.to_string())).as_bytes());
}

/// Does `work`. If that takes a while and somebody is watching, says why.
pub fn patiently<T>(why: &'static str, work: impl FnOnce() -> T) -> T {
    let (_working, done) = mpsc::channel::<()>();
    if io::stderr().is_terminal() {
        std::thread::spawn(move || {
            if done.recv_timeout(Duration::from_secs(2)) == Err(mpsc::RecvTimeoutError::Timeout) {
                warn(why);
            }
        });
    }
    work()
}

/// Set for a command that is run for another machine, since only that one knows.
pub static IS_TERMINAL: OnceLock<bool> = OnceLock::new();

/// Whether what we print ends up on a terminal.
pub fn is_terminal() -> bool {
    *IS_TERMINAL.get_or_init(|| io::stdout().is_terminal())
}

pub fn text(text: &str) -> Outcome {
    bytes(text.as_bytes())
}

pub fn bytes(bytes: &[u8]) -> Outcome {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        // The reader has all that it wanted, as `head` does.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
            Err(Failure { code: 0, message: None })
        }
        written => Ok(written.doing("write the output")?),
    }
}

pub fn line(line: impl Display) -> Outcome {
    text(&format!("{line}\n"))
}

pub fn json(value: &(impl Serialize + ?Sized)) -> Outcome {
    line(serde_json::to_string(value).doing("encode the output")?)
}

/// Aligns columns. Cells are shown as text, whatever they hold.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> Outcome {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| one_line(&cell))).collect();
    let widths: [usize; N] =
        std::array::from_fn(|i| rows.iter().map(|row| row[i].width()).max().unwrap_or(0));
    let mut out = String::new();
    for row in &rows {
        for (cell, width) in row.iter().zip(widths) {
            out.push_str(cell);
            out.extend(std::iter::repeat_n(' ', width - cell.width() + 2));
        }
        out.truncate(out.trim_end_matches(' ').len());
        out.push('\n');
    }
    text(&out)
}

/// One line for each member of an object that has a value.
pub fn fields(value: &impl Serialize) -> Outcome {
    let value = serde_json::to_value(value).doing("encode the output")?;
    let members = value.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    table(members.map(|(name, value)| {
        [name.clone(), value.as_str().map_or_else(|| value.to_string(), Into::into)]
    }))
}

// The `--json` flag. A doc comment here would replace the description of each command that has it.
#[derive(clap::Args, Clone, Copy)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

impl Format {
    /// Makes a request, and prints its reply as JSON or through `plain`.
    pub fn report<M: Method>(self, params: &M, plain: impl FnOnce(M::Reply) -> Outcome) -> Outcome {
        let mut client = crate::client()?;
        if self.json { line(client.call_raw(params)?) } else { plain(client.call(params)?) }
    }

    pub fn print<T: Serialize>(self, value: T, plain: impl FnOnce(T) -> Outcome) -> Outcome {
        if self.json { json(&value) } else { plain(value) }
    }
}

pub fn age(since: Timestamp) -> String {
    match Timestamp::now().since(since).as_secs() {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds => format!("{} h", seconds / 3600),
    }
}

/// `text`, or standard input if that is `-`.
pub fn text_or_stdin(text: String) -> Outcome<String> {
    Ok(if text == "-" {
        read_at_most(io::stdin(), INPUT_MB).doing("read standard input")?
    } else {
        text
    })
}

/// As [`text_or_stdin`], for words to an agent. They may begin with a dash, as a list does, but a lone
/// `--word` is a mistyped option.
pub fn prose(text: String) -> Outcome<String> {
    let is_word = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic()) && !name.contains(char::is_whitespace)
    };
    if text.strip_prefix("--").is_some_and(is_word) && !std::env::args_os().any(|arg| arg == "--") {
        return Err(Failure::usage(format_args!(
            "no option {text}, and no text; if that is the text, put -- before it"
        )));
    }
    text_or_stdin(text)
}
