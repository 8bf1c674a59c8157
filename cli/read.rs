//! The commands that read, search and erase what blocks have printed.

use troupe_proto::block::{Clear, Found, Match, Read, Search};

use crate::call;
use crate::output::{self, Format, Outcome};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Print a block's screen, or its history too
    Read {
        #[arg(value_name = "B")]
        block: String,
        /// The last N lines of history and screen, with soft wraps joined
        #[arg(long, value_name = "N", conflicts_with = "all")]
        lines: Option<usize>,
        /// All of history and the screen
        #[arg(long)]
        all: bool,
        /// The history that an agent erased when it redrew
        #[arg(long)]
        archive: bool,
        /// Keep colours and styles
        #[arg(long)]
        ansi: bool,
        #[command(flatten)]
        format: Format,
    },
    /// Search history and screens; prints BLOCK:LINE:TEXT
    Search {
        regex: String,
        /// [default: every block]
        #[arg(value_name = "B")]
        blocks: Vec<String>,
        /// Stop after N matches [default: 1000000]
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
        #[command(flatten)]
        format: Format,
    },
    /// Erase a block's history, on disk too
    Clear {
        #[arg(value_name = "B")]
        block: String,
    },
}

impl Command {
    pub fn run(self) -> Outcome {
        match self {
            Command::Read { block, lines, all, archive, ansi, format } => format
                .report(&Read { block, lines, all, archive, ansi }, |read| {
                    output::text(&read.text)
                }),
            Command::Search { regex, blocks, limit, format } => {
                let Found { matches, truncated } = call(&Search { regex, blocks, limit })?;
                if truncated && limit.is_none() {
                    output::warn("there are more matches; raise --limit to see them");
                }
                let line = |Match { block, line, text }| format!("{block}:{line}:{text}\n");
                format.print(matches, |matches| {
                    output::text(&matches.into_iter().map(line).collect::<String>())
                })
            }
            Command::Clear { block } => Ok(call(&Clear { block })?),
        }
    }
}
