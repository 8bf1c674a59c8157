//! Hands a prompt to the CLI's own queue. That takes seconds, so it is for when a draft is in the way.

use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::time::timeout;
use troupe_proto::error::Doing;
use troupe_proto::{ErrorKind, Result};

use super::{READING, Typist};
use crate::agents::Details;
use crate::agents::adapters::{Adapter, Inbox};
use crate::agents::queue::not_sent;
use crate::agents::track::{Fingerprint, Way};

/// The inbox of one running conversation.
pub struct Address {
    inbox: &'static Inbox,
    agent: Details,
    session: String,
}

impl Typist<'_> {
    pub(super) fn inbox(&self) -> Option<Address> {
        let info = self.block.info().agent.filter(|_| !self.prompt.new.command)?;
        let inbox = Adapter::of(info.kind)?.inbox.as_ref()?;
        let agent = self.block.agent.details()?;
        let is_local = agent.transcript.is_some() && !agent.args.has(inbox.remote_flags);
        is_local.then_some(Address { inbox, agent, session: info.session_id? })
    }

    pub(super) async fn by_inbox(&self, Address { inbox, agent, session }: Address) -> Result<()> {
        let [program, script @ ..] = &agent.program[..] else { return Ok(()) };
        let Some(text) = self.begin().await? else { return Ok(()) };
        self.expect(Fingerprint::of(&text), Way::Inbox).await?;
        let mut command = Command::new(program);
        command.args(script).arg(inbox.subcommand).env_clear().envs(&agent.env);
        command.current_dir(agent.cwd.unwrap_or("/".into())).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().doing("run the agent's own queue").map_err(not_sent)?;
        let answer =
            timeout(READING, ask(inbox, &mut child, (inbox.request)(&session, &text))).await;
        // Its input is closed by now, at which it ends.
        let _ = timeout(READING, child.wait()).await;
        match answer {
            Ok(Some(true)) => Ok(()),
            Ok(_) => Err(not_sent(
                "the agent's own queue refused it, and a draft is in the way of typing",
            )),
            Err(_) => Err(ErrorKind::OutcomeUnknown
                .with("outcome unknown: the agent's own queue did not answer")),
        }
    }
}

/// Whether the prompt was taken. `None` if the command ends without saying.
async fn ask(inbox: &Inbox, child: &mut Child, request: String) -> Option<bool> {
    let (mut input, output) = (child.stdin.take()?, child.stdout.take()?);
    input.write_all(request.as_bytes()).await.ok()?;
    let mut lines = BufReader::new(output).lines();
    loop {
        let line = lines.next_line().await.ok()??;
        if let Some(taken) = (inbox.verdict)(&serde_json::from_str(&line).unwrap_or_default()) {
            return Some(taken);
        }
    }
}
