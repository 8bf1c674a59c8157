//! The commands that talk to agents.

use troupe_proto::ErrorKind;
use troupe_proto::agent::{
    self, Cancel, Explain, Explanation, Follow, LastReply, ListQueue, Progress, Prompt, Prompted,
};
use troupe_proto::text::printable;
use troupe_proto::units::Seconds;

use crate::call;
use crate::output::{self, Failure, Format, Outcome, age, prose};

const STOPPED_AT_DIALOG: i32 = 3;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Submit a prompt to an agent, once, when that is safe
    Prompt {
        #[arg(value_name = "B")]
        block: String,
        /// The text, or - for standard input
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// Print that turn's reply; exit 3 if the turn stops at a dialog
        #[arg(long)]
        wait: bool,
        /// Return at once, and print the prompt's number in the queue
        #[arg(long, conflicts_with_all = ["wait", "timeout"])]
        queue: bool,
        /// Let a leading / or ! be the agent's own command
        #[arg(long)]
        command: bool,
        /// Give up, with exit code 124; a prompt that is not yet sent is withdrawn
        #[arg(long, value_name = "SECS")]
        timeout: Option<Seconds>,
        #[command(flatten)]
        format: Format,
    },
    /// List or cancel the prompts that wait for an agent
    Queue {
        #[arg(value_name = "B")]
        block: String,
        /// Cancel the prompt with this number, or all of them
        #[arg(long, value_name = "N")]
        cancel: Option<Option<u64>>,
        #[command(flatten)]
        format: Format,
    },
    /// Print an agent's last reply
    Reply {
        #[arg(value_name = "B")]
        block: String,
        #[command(flatten)]
        format: Format,
    },
    /// Show the evidence for an agent's state
    Explain {
        #[arg(value_name = "B")]
        block: String,
        #[command(flatten)]
        format: Format,
    },
}

impl Command {
    pub fn run(self) -> Outcome {
        match self {
            Command::Prompt { block, text, wait, queue, command, timeout, format } => {
                let until = match (wait, queue) {
                    (true, _) => Follow::Finished,
                    (_, true) => Follow::Queued,
                    _ => Follow::Submitted,
                };
                let text = prose(text)?;
                let prompted =
                    call(&Prompt { block: block.clone(), text, until, command, timeout })?;
                format.print(&prompted, print_prompted)?;
                verdict(&block, prompted.progress, command)
            }
            Command::Queue { block, cancel: Some(id), .. } => Ok(call(&Cancel { block, id })?),
            Command::Queue { block, cancel: None, format } => {
                format.report(&ListQueue { block }, print_queue)
            }
            Command::Reply { block, format } => {
                format.report(&LastReply { block }, |reply| print_reply(&reply.text))
            }
            Command::Explain { block, format } => {
                format.report(&Explain { block }, print_explanation)
            }
        }
    }
}

fn print_reply(text: &str) -> Outcome {
    output::line(printable(text).trim_end_matches('\n'))
}

fn print_prompted(prompted: &Prompted) -> Outcome {
    match &prompted.progress {
        Progress::Queued => output::line(prompted.id),
        Progress::Finished { outcome: agent::Outcome::Replied(text) } => print_reply(text),
        _ => Ok(()),
    }
}

fn verdict(block: &str, progress: Progress, is_command: bool) -> Outcome {
    let failed = |why: String| Err(ErrorKind::Failed.with(why).into());
    match progress {
        Progress::Blocked { reason } => {
            let reason = reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
            output::warn(format_args!(
                "the turn stopped at a dialog{reason}; answer it in `troupe attach {block}`"
            ));
            Failure::unless_zero(STOPPED_AT_DIALOG)
        }
        Progress::Finished { outcome: agent::Outcome::Failed(why) } => {
            failed(format!("the turn failed: {why}"))
        }
        Progress::Finished { outcome: agent::Outcome::Ended } if !is_command => {
            output::warn(format_args!(
                "the turn left no reply; `troupe read {block}` shows the screen"
            ));
            Ok(())
        }
        Progress::Finished { outcome: agent::Outcome::Interrupted } => {
            failed("the turn was interrupted".into())
        }
        _ => Ok(()),
    }
}

fn print_queue(queue: agent::Queue) -> Outcome {
    let header = ["N", "FROM", "AGE", "BYTES", "PROMPT"].map(String::from);
    let header = (!queue.prompts.is_empty()).then_some(header);
    output::table(header.into_iter().chain(queue.prompts.into_iter().map(|prompt| {
        [
            prompt.id.to_string(),
            prompt.origin.to_string(),
            age(prompt.at),
            prompt.bytes.to_string(),
            prompt.preview,
        ]
    })))?;
    queue.hold.into_iter().for_each(|hold| output::warn(format_args!("waiting: {hold}")));
    Ok(())
}

fn print_explanation(
    Explanation { agent, decided_by, evidence, hooks_heard, pid, transcript, hold }: Explanation,
) -> Outcome {
    let reason = agent.reason.map(|reason| format!(": {reason}")).unwrap_or_default();
    let subagents =
        agent.subagents.into_iter().map(|subagent| subagent.description.unwrap_or(subagent.id));
    let facts = [
        ("agent", Some(agent.kind.to_string())),
        ("state", Some(format!("{}{reason}", agent.state))),
        (
            "prompts",
            Some(hold.map_or("can be sent now".into(), |hold| format!("must wait: {hold}"))),
        ),
        ("hooks", Some(if hooks_heard { "heard" } else { "none heard" }.into())),
        ("background", (agent.background > 0).then(|| agent.background.to_string())),
        ("context", agent.context_tokens.map(|tokens| format!("{tokens} tokens"))),
        ("pid", pid.map(|pid| pid.to_string())),
        ("session", agent.session_id),
        ("transcript", transcript.map(|path| path.display().to_string())),
    ];
    let facts = facts.into_iter().filter_map(|(name, value)| Some([name.into(), value?]));
    output::table(facts.chain(subagents.map(|subagent| ["subagent".into(), subagent])))?;
    if evidence.is_empty() {
        return output::line("\nNo status report, hook or screen rule has said anything.");
    }
    output::line("")?;
    let header = ["EVIDENCE", "FOR", "SAYS"].map(String::from);
    output::table([header].into_iter().chain(evidence.into_iter().map(|item| {
        let mark = if Some(item.source) == decided_by { " (decides)" } else { "" };
        [format!("{}{mark}", item.source), age(item.since), item.says]
    })))
}
