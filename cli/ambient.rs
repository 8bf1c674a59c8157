//! `troupe ambient` and `troupe catch-up`.

use troupe_proto::ambient::{AmbientInfo, CatchUp, CaughtUp, Purpose, Status, Switch, Usage};

use crate::call;
use crate::output::{self, Format, Outcome};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Show the outcomes of ambient calls, and what they have spent
    Status(Format),
    /// Allow ambient calls; for a block that is not Claude Code, this sends its text to Anthropic
    On(Scope),
    /// Stop ambient calls
    Off(Scope),
}

#[derive(clap::Args)]
pub struct Scope {
    /// Only for this block
    #[arg(long, value_name = "B", conflicts_with = "purpose")]
    block: Option<String>,
    /// Only for title, title_recovery, suggestion, subagent_name, running_summary or catch_up
    #[arg(long)]
    purpose: Option<Purpose>,
}

impl Command {
    pub fn run(self) -> Outcome {
        let (on, Scope { block, purpose }) = match self {
            Command::Status(format) => return format.report(&Status {}, status),
            Command::On(scope) => (true, scope),
            Command::Off(scope) => (false, scope),
        };
        Ok(call(&Switch { on, block, purpose })?)
    }
}

fn status(AmbientInfo { enabled, outcomes, times, spend, last_trouble }: AmbientInfo) -> Outcome {
    let usage = |Usage { calls, input_tokens, output_tokens, cost_usd }| {
        format!("{calls} calls, {input_tokens} tokens in, {output_tokens} out, ${cost_usd:.4}")
    };
    let switch =
        if enabled { format!("on, at most {} calls a day", spend.daily_cap) } else { "off".into() };
    let head = [("ambient", switch), ("today", usage(spend.today)), ("in all", usage(spend.total))];
    let head = head.into_iter().chain(last_trouble.map(|trouble| ("last trouble", trouble)));
    let purposes = outcomes.iter().zip(times.values()).map(|((purpose, counts), times)| {
        let counts: Vec<_> =
            counts.iter().map(|(outcome, count)| format!("{count} {outcome}")).collect();
        [
            purpose.to_string(),
            format!(
                "{}; mean {} ms queued, {} ms run",
                counts.join(", "),
                times.queue_ms,
                times.run_ms
            ),
        ]
    });
    output::table(head.map(|(name, value)| [name.into(), value]).chain(purposes))
}

pub fn catch_up(format: Format) -> Outcome {
    let row =
        |CaughtUp { block, name, text, .. }| [name.unwrap_or_else(|| block.to_string()), text];
    format.report(&CatchUp {}, |lines| output::table(lines.into_iter().map(row)))
}
