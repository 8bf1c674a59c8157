//! `troupe wait`.

use std::time::Duration;

use troupe_proto::ErrorKind;
use troupe_proto::block::{Until, Wait, Waited};
use troupe_proto::units::Seconds;

use crate::call;
use crate::output::{self, Failure, Format, Outcome};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("until").required(true))]
pub struct Args {
    #[arg(value_name = "B", required = true)]
    blocks: Vec<String>,
    /// Until the program ends; returns its exit code
    #[arg(long, group = "until")]
    pub exit: bool,
    /// Until a line on the screen now, or printed later, matches
    #[arg(long, group = "until", value_name = "REGEX", allow_hyphen_values = true)]
    text: Option<String>,
    /// Until the block's status, or its agent's state, is one of these
    #[arg(long, group = "until", value_name = "S,…", value_delimiter = ',')]
    state: Vec<String>,
    /// Until nothing has been printed for this long
    #[arg(long, group = "until", value_name = "MS")]
    quiet: Option<u32>,
    /// With --state: also until the agent's background shells and subagents have ended
    #[arg(long, requires = "state")]
    no_background: bool,
    /// One block is enough; prints its id
    #[arg(long)]
    any: bool,
    /// Give up, with exit code 124
    #[arg(long, value_name = "SECS")]
    timeout: Option<Seconds>,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self) -> Outcome {
        let until = match (self.text, self.quiet) {
            (Some(regex), _) => Until::Text(regex),
            (_, Some(ms)) => Until::Quiet(Seconds(Duration::from_millis(ms.into()))),
            _ if self.exit => Until::Exit,
            _ => Until::State(self.state),
        };
        let met = call(&Wait {
            blocks: self.blocks,
            until,
            any: self.any,
            no_background: self.no_background,
            timeout: self.timeout,
        });
        let met = met.map_err(if self.exit { Failure::ours } else { Failure::from })?;
        self.format.print(&met, |met| {
            met.iter().filter(|_| self.any).try_for_each(|met| output::line(met.block))
        })?;
        if self.exit { met.iter().try_for_each(exit_code) } else { Ok(()) }
    }
}

fn exit_code(Waited { block, exit_code, .. }: &Waited) -> Outcome {
    let unknown = || {
        ErrorKind::Failed
            .with(format_args!("{block} has no known exit code; see `troupe show {block}`"))
    };
    Failure::unless_zero(exit_code.ok_or_else(unknown).map_err(Failure::ours)?)
}
