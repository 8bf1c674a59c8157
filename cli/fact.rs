//! `troupe fact`.

use std::fs::File;

use troupe_proto::ErrorKind;
use troupe_proto::bounded::{INPUT_MB, read_at_most};
use troupe_proto::error::Doing;
use troupe_proto::fact::{Facts, ListFacts, NewFact, Receive, Share};

use crate::output::{self, Failure, Format, Outcome, text_or_stdin};
use crate::registry::{As, ask};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Share facts: all of them, or if one is refused none
    Share {
        #[arg(value_name = "K=V", required = true)]
        facts: Vec<String>,
        /// One word [default: general]
        #[arg(long)]
        category: Option<String>,
        #[command(flatten)]
        me: As,
        #[command(flatten)]
        format: Format,
    },
    /// Print the facts of others that you have not had
    Receive {
        #[command(flatten)]
        me: As,
        #[command(flatten)]
        format: Format,
    },
    /// Print all of the project's facts, and mark nothing
    #[command(visible_alias = "list")]
    Ls {
        #[command(flatten)]
        me: As,
        #[command(flatten)]
        format: Format,
    },
    /// Share facts under given ids, each id only once; print how many were new
    Import {
        /// JSON lines of {"id", "key", "value", "category"}, or - for standard input
        #[arg(default_value = "-")]
        file: String,
        #[command(flatten)]
        me: As,
        #[command(flatten)]
        format: Format,
    },
}

impl Command {
    pub fn run(self) -> Outcome {
        let print = |format: Format, found: Facts| {
            format.print(&found.facts, |_| output::text(&found.to_string()))
        };
        match self {
            Command::Share { facts, category, me, format } => {
                let parse = |(index, fact): (usize, &String)| {
                    // The text is not repeated: it may be a secret.
                    let mistake =
                        || Failure::usage(format_args!("fact {} is not KEY=VALUE", index + 1));
                    let (key, value) = fact.split_once('=').ok_or_else(mistake)?;
                    Ok(NewFact {
                        key: key.into(),
                        value: value.into(),
                        category: category.clone(),
                        id: None,
                    })
                };
                let facts = facts.iter().enumerate().map(parse).collect::<Outcome<_>>()?;
                format.print(ask(&Share { r#as: me.acting(), facts })?, |_| Ok(()))
            }
            Command::Receive { me, format } => {
                print(format, ask(&Receive { r#as: me.acting(), budget: None })?)
            }
            Command::Ls { me, format } => {
                print(format, ask(&ListFacts { r#as: me.acting(), budget: None })?)
            }
            Command::Import { file, me, format } => {
                let shared = ask(&Share { r#as: me.acting(), facts: imported(file)? })?;
                format.print(shared, |shared| output::line(shared.written))
            }
        }
    }
}

fn imported(file: String) -> Outcome<Vec<NewFact>> {
    let text = match &*file {
        "-" => text_or_stdin(file)?,
        _ => File::open(&file)
            .and_then(|file| read_at_most(file, INPUT_MB))
            .doing(format_args!("read {file}"))?,
    };
    let lines = text.trim_start_matches('\u{feff}').lines().zip(1..);
    let parse = |(line, number): (&str, usize)| {
        let fact = serde_json::from_str::<NewFact>(line).ok().filter(|fact| fact.id.is_some());
        let remedy = r#"write each as {"id": "…", "key": "…", "value": "…"}"#;
        let mistake =
            || ErrorKind::InvalidParams.with(format_args!("line {number} is not a fact; {remedy}"));
        Ok(fact.ok_or_else(mistake)?)
    };
    lines.filter(|(line, _)| !line.trim().is_empty()).map(parse).collect()
}
