//! `troupe events`.

use crate::client;
use crate::output::{self, Outcome};

#[derive(clap::Args)]
pub struct Args {
    /// Start after this event; 0 for all that are kept [default: from now]
    #[arg(long, value_name = "SEQ")]
    since: Option<u64>,
    /// Events are always JSON
    #[arg(long, hide = true)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Outcome {
        client()?.follow(self.since, |_, json| output::line(json))
    }
}
