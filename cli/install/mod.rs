//! What an installation needs besides the binary: completions, a man page, a unit and a check-up.

mod complete;
mod doctor;
mod manual;
mod terminal;

use troupe_proto::error::Doing;
use troupe_proto::paths::Paths;

pub use self::complete::answer_shell;
use crate::output::{self, Format, Outcome};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Check the terminal, the agent CLIs and their hooks, the paths and the limits
    Doctor(Format),
    /// Print the script that completes commands and block names in a shell
    Completions {
        #[arg(value_parser = ["bash", "zsh", "fish"])]
        shell: String,
    },
    /// Print the man page
    Man,
    /// Print a systemd user unit that starts the server
    Systemd,
}

impl Command {
    pub fn run(self) -> Outcome {
        match self {
            Command::Doctor(format) => doctor::run(format),
            Command::Completions { shell } => output::text(&complete::script(&shell)?),
            Command::Man => output::text(&manual::man_page()),
            Command::Systemd => output::text(&unit()?),
        }
    }
}

fn unit() -> Outcome<String> {
    let quoted = |text: String| {
        format!(
            "\"{}\"",
            text.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%").replace('\n', r"\n")
        )
    };
    let exe =
        quoted(std::env::current_exe().doing("find the troupe binary")?.display().to_string());
    let home = Paths::from_env()?
        .home
        .map(|home| format!("Environment={}\n", quoted(format!("TROUPE_HOME={}", home.display()))));
    Ok(include_str!("troupe.service")
        .replace("@HOME@\n", &home.unwrap_or_default())
        .replace("@EXE@", &exe))
}
