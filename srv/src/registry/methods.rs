//! The `presence.*`, `session.*`, `mail.*` and `fact.*` methods.

use std::path::{Path, PathBuf};

use tokio::sync::broadcast::error::RecvError;
use troupe_proto::fact::{Facts, ListFacts, Receive, Share, Shared};
use troupe_proto::mail::{
    ListMail, Message, Page, ReadMail, SendMail, Sent, ShowMail, Unread, WaitMail,
};
use troupe_proto::paths::MAX_PATH;
use troupe_proto::presence::{
    Acting, Answer, ListSessions, Presence, Register, ReportSession, Roster, Sessions, SetStatus,
    Who,
};
use troupe_proto::units::Seconds;
use troupe_proto::{Result, fail};

use super::books::{Books, LEASE, Me, Ruled};
use super::surroundings::caller;
use super::{RegistryMsg, consult};
use crate::listener::{Call, Handler};
use crate::project;

const WAIT: Seconds = Seconds::new(600);

/// Applies `rule` as whoever is calling.
async fn acting<T: Send + 'static>(
    call: &Call,
    acting: Option<Acting>,
    rule: impl FnOnce(&mut Books, &Me) -> Ruled<T> + Send + 'static,
) -> Result<Answer<T>> {
    let caller = caller(call).await;
    consult(&call.server, call.key, move |books| books.acting(&caller, acting.as_ref(), rule)).await
}

impl Handler for Who {
    async fn handle(self, call: &Call) -> Result<Answer<Roster>> {
        acting(call, self.r#as, move |books, me| books.who(me, self.all)).await
    }
}

impl Handler for Register {
    async fn handle(self, call: &Call) -> Result<Answer<Presence>> {
        let caller = caller(call).await;
        consult(&call.server, None, move |books| books.register(&caller, self)).await
    }
}

impl Handler for SetStatus {
    async fn handle(self, call: &Call) -> Result<Answer<Presence>> {
        let (caller, SetStatus { r#as, status, message }) = (caller(call).await, self);
        let rule =
            move |books: &mut Books| books.set_status(&caller, r#as.as_ref(), status, message);
        consult(&call.server, None, rule).await
    }
}

fn project_of(workspace: &Path) -> Result<PathBuf> {
    if !workspace.is_absolute() || workspace.as_os_str().len() > MAX_PATH {
        fail!(InvalidParams, "a workspace is an absolute path of up to {MAX_PATH} bytes");
    }
    Ok(project::root(workspace))
}

impl Handler for ReportSession {
    async fn handle(self, call: &Call) -> Result<Sessions> {
        let project = project_of(&self.workspace)?;
        consult(&call.server, None, move |books| books.report_session(&project, &self)).await
    }
}

impl Handler for ListSessions {
    async fn handle(self, call: &Call) -> Result<Sessions> {
        let project = project_of(&self.workspace)?;
        consult(&call.server, None, move |books| books.sessions(&project)).await
    }
}

impl Handler for SendMail {
    async fn handle(mut self, call: &Call) -> Result<Answer<Sent>> {
        acting(call, self.r#as.take(), |books, me| books.send(me, self)).await
    }
}

impl Handler for ReadMail {
    async fn handle(mut self, call: &Call) -> Result<Answer<Page>> {
        acting(call, self.r#as.take(), move |books, me| books.read(me, &self)).await
    }
}

impl Handler for ShowMail {
    async fn handle(self, call: &Call) -> Result<Answer<Message>> {
        acting(call, self.r#as, move |books, me| books.show(me, self.id)).await
    }
}

impl Handler for ListMail {
    async fn handle(mut self, call: &Call) -> Result<Answer<Page>> {
        acting(call, self.r#as.take(), move |books, me| books.list(me, &self)).await
    }
}

impl Handler for WaitMail {
    async fn handle(self, call: &Call) -> Result<Answer<Unread>> {
        let left = self.timeout.unwrap_or(WAIT).0.saturating_sub(call.waited.unwrap_or_default());
        let (end, mut revived) = (tokio::time::Instant::now() + left, false);
        loop {
            let subscribed = call.server.actors.registry.call(|reply| {
                RegistryMsg::Work(Box::new(|registry| {
                    drop(reply.send(registry.arrivals.subscribe()))
                }))
            });
            let look = |books: &mut Books, me: &Me| Ok((books.unread(me)?, me.audiences()));
            let seen = acting(call, self.r#as.clone(), look).await?;
            let ((unread, audiences), now) = (seen.body, tokio::time::Instant::now());
            revived |= seen.revived;
            if unread > 0 || now >= end {
                return Ok(Answer { you: seen.you, revived, body: Unread { unread } });
            }
            let mut arrivals = subscribed.await?;
            let arrival = async {
                let is_mine =
                    |news: Result<_, RecvError>| news.map_or(true, |to| audiences.contains(&to));
                while !is_mine(arrivals.recv().await) {}
            };
            // Each look renews the lease.
            let _ = tokio::time::timeout_at(end.min(now + LEASE / 2), arrival).await;
        }
    }
}

impl Handler for Share {
    async fn handle(self, call: &Call) -> Result<Answer<Shared>> {
        acting(call, self.r#as, |books, me| books.share(me, self.facts)).await
    }
}

impl Handler for Receive {
    async fn handle(self, call: &Call) -> Result<Answer<Facts>> {
        acting(call, self.r#as, move |books, me| books.receive(me, self.budget)).await
    }
}

impl Handler for ListFacts {
    async fn handle(self, call: &Call) -> Result<Answer<Facts>> {
        acting(call, self.r#as, move |books, me| books.list_facts(me, self.budget)).await
    }
}
