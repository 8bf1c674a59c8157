//! The tool with which a lead agent runs a team.

use std::path::PathBuf;

use serde_json::json;
use troupe_proto::agent::{Follow, Outcome, Progress, Prompt};
use troupe_proto::block::{List, New, Read, Remove, Show, Start, Stop, Until, Wait};
use troupe_proto::text::quoted;
use troupe_proto::units::Seconds;
use troupe_proto::{BlockInfo, ErrorKind, Result, params};

use super::link::Session;
use super::tools::{Tool, json_line, or_else};

const PATIENCE: Seconds = Seconds::new(600);
const LINES: usize = 100;
/// Of a reply or of output, the end of which is kept.
const MAX_TEXT: usize = 30_000;

params! {
    /// Runs helpers and commands in terminals of their own, called blocks, which the user can watch.
    /// `start` one, `prompt` an agent, `wait` until it has finished, `read` its output, then `stop`
    /// or `remove` it. You may end only blocks that you started. A helper can send you mail.
    pub struct Blocks {
        action: Action,
        /// The block's id or name. For `start`, a name to give it.
        block: Option<String>,
        /// For `start`: the program and its arguments, such as ["claude"], ["codex"] or ["sh", "-c", "make test"].
        /// Without it, a block that has ended starts again.
        #[serde(default)]
        command: Vec<String>,
        /// For `start`: the folder. Yours by default.
        cwd: Option<PathBuf>,
        /// For `prompt`: what to submit. For `wait`: a regular expression to wait for in the output.
        text: Option<String>,
        /// For `prompt`: wait for the agent's reply. Without it several helpers can work at once.
        #[serde(default)]
        wait: bool,
        /// For `read`: how many of the last lines. 100 by default.
        lines: Option<usize>,
        /// For `prompt` and `wait`, in seconds. 600 by default.
        timeout: Option<Seconds>,
    }

    enum Action {
        List,
        Start,
        Prompt,
        Wait,
        Read,
        Stop,
        Remove,
    }
}

impl Tool for Blocks {
    const NAME: &str = "blocks";

    fn run(self, session: &mut Session) -> Result<String> {
        let (client, timeout) = (&mut session.client, self.timeout.or(Some(PATIENCE)));
        let needs =
            |name| ErrorKind::InvalidParams.with(format_args!("this action needs `{name}`"));
        let block = self.block.clone().ok_or_else(|| needs("block"));
        Ok(match self.action {
            Action::List => {
                or_else(client.call(&List {})?.iter().map(describe).collect(), "No blocks.")
            }
            Action::Start if self.command.is_empty() => {
                let block = block.map_err(|_| needs("command"))?;
                describe(&client.call(&Start { block, base_env: None })?)
            }
            Action::Start => {
                let new =
                    New { name: self.block, argv: self.command, cwd: self.cwd, ..New::default() };
                describe(&client.call(&new)?)
            }
            Action::Prompt => {
                let until = if self.wait { Follow::Finished } else { Follow::Submitted };
                let text = self.text.ok_or_else(|| needs("text"))?;
                progress(
                    client
                        .call(&Prompt { block: block?, text, until, command: false, timeout })?
                        .progress,
                )
            }
            Action::Wait => {
                let block = block?;
                let is_agent = client.call(&Show { block: block.clone() })?.agent.is_some();
                let rests = ["idle", "blocked", "error", "exited", "stopped", "failed"];
                let until = match self.text {
                    Some(regex) => Until::Text(regex),
                    None if is_agent => Until::State(rests.map(String::from).into()),
                    None => Until::Exit,
                };
                client.call(&Wait {
                    blocks: vec![block.clone()],
                    until,
                    any: false,
                    no_background: false,
                    timeout,
                })?;
                let info = client.call(&Show { block: block.clone() })?;
                let reply = client.call(&troupe_proto::agent::LastReply { block }).ok();
                describe(&info)
                    + &reply.map(|reply| theirs("its last reply", &reply.text)).unwrap_or_default()
            }
            Action::Read => {
                let read =
                    Read { block: block?, lines: self.lines.or(Some(LINES)), ..Read::default() };
                theirs("its output", &client.call(&read)?.text)
            }
            Action::Stop => describe(&client.call(&Stop { block: block? })?),
            Action::Remove => {
                client.call(&Remove { block: block? }).map(|()| "Removed.".to_owned())?
            }
        })
    }
}

fn describe(info: &BlockInfo) -> String {
    json_line(json!({"block": info.id, "name": info.name, "program": info.argv.first(),
        "status": info.status, "exit_code": info.shell_code(), "lead": info.lead,
        "agent": info.agent.as_ref().map(|agent| agent.state),
        "reason": info.agent.as_ref().and_then(|agent| agent.reason.as_ref())}))
}

fn progress(progress: Progress) -> String {
    match progress {
        Progress::Queued | Progress::Submitted => "Submitted.".into(),
        Progress::Blocked { reason } => theirs(
            "it has stopped at a dialog, which is for the user to answer",
            &reason.unwrap_or_default(),
        ),
        Progress::Finished { outcome: Outcome::Replied(reply) } => theirs("its reply", &reply),
        Progress::Finished { outcome: Outcome::Failed(why) } => theirs("its turn failed", &why),
        Progress::Finished { outcome: Outcome::Interrupted } => "Its turn was interrupted.".into(),
        Progress::Finished { outcome: Outcome::Ended } => {
            "Its turn has ended; `read` its output.".into()
        }
    }
}

fn theirs(what: &str, text: &str) -> String {
    let (cut, kept) = text.split_at(text.ceil_char_boundary(text.len().saturating_sub(MAX_TEXT)));
    let note = if cut.is_empty() { "" } else { ", less its start" };
    format!("[{what}{note}]\n{}", quoted(kept))
}
