//! The MCP server's connections to Troupe: one that stays open, to show that the agent is there,
//! and one for each tool call, so that a wait holds up no other call.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};
use std::thread;

use troupe_proto::client::{Client, HangUp, IfAbsent};
use troupe_proto::paths::Paths;
use troupe_proto::presence::{Acting, Answer, Presence, Register, Who};
use troupe_proto::text::{clip, one_line};
use troupe_proto::{Method, Result};

use crate::registry::REVIVED;

pub struct Link {
    paths: Paths,
    register: Register,
    is_held: AtomicBool,
    introduced: Once,
    /// The agent has yet to hear that it was revived.
    revived: AtomicBool,
}

/// One tool call's connection.
pub struct Session {
    link: Arc<Link>,
    pub client: Client,
    tool_call: Option<String>,
}

const OWN: Option<Acting> = Some(Acting::Own { child: None, tool_call: None });

impl Link {
    pub fn open(register: Register) -> Result<(Arc<Link>, Presence)> {
        let (is_held, revived) = Default::default();
        let link =
            Link { paths: Paths::from_env()?, register, is_held, introduced: Once::new(), revived };
        let link = Arc::new(link);
        link.hold(IfAbsent::Start).map(|me| (link, me))
    }

    /// Registers, and stays connected across restarts until the server is stopped.
    fn hold(self: &Arc<Link>, if_absent: IfAbsent) -> Result<Presence> {
        let mut client = Client::connect(&self.paths, if_absent)?;
        let me = self.ask(&mut client, &self.register)?.body;
        if self.is_held.swap(true, Ordering::Relaxed) {
            return Ok(me);
        }
        let link = self.clone();
        thread::spawn(move || {
            let reconnect = || {
                let mut client = Client::connect(&link.paths, IfAbsent::Fail)?;
                link.ask(&mut client, &Who { r#as: OWN, all: false }).map(|_| client)
            };
            client.wait_for_close();
            while reconnect().map(Client::wait_for_close).is_ok() {}
            link.is_held.store(false, Ordering::Relaxed);
        });
        Ok(me)
    }

    /// Passes on what the MCP client calls itself.
    pub fn introduce(&self, name: &str, version: &str) {
        self.introduced.call_once(|| {
            let label = |text: &str| Some(one_line(&clip(text.trim(), 100)));
            let host =
                Register { host: label(&format!("{name} {version}")), ..Register::default() };
            // Tools work as well without it.
            let _ = Client::connect(&self.paths, IfAbsent::Fail).and_then(|mut client| {
                let known = self.ask(&mut client, &host)?.body;
                self.ask(&mut client, &Register { kind: known.kind.or(label(name)), ..host })
            });
        });
    }

    pub fn session(
        self: &Arc<Link>,
        hang_up: HangUp,
        tool_call: Option<String>,
    ) -> Result<Session> {
        if !self.is_held.load(Ordering::Relaxed) {
            self.hold(IfAbsent::Fail)?;
        }
        let client = Client::connect(&self.paths, IfAbsent::Fail)?.until(hang_up)?;
        Ok(Session { link: self.clone(), client, tool_call })
    }

    pub fn with_news(&self, text: String) -> String {
        match self.revived.swap(false, Ordering::Relaxed) {
            true => format!("[{REVIVED}]\n{text}"),
            false => text,
        }
    }

    fn ask<T>(
        &self,
        client: &mut Client,
        params: &impl Method<Reply = Answer<T>>,
    ) -> Result<Answer<T>> {
        let answer = client.call(params)?;
        self.revived.fetch_or(answer.revived, Ordering::Relaxed);
        Ok(answer)
    }
}

impl Session {
    /// `given` is an id, or else the role of a child.
    pub fn acting(&self, given: Option<String>) -> Option<Acting> {
        let given = given.filter(|given| !given.is_empty());
        Some(match given.as_deref().map(str::parse) {
            Some(Ok(id)) => Acting::Id(id),
            _ => Acting::Own { child: given, tool_call: self.tool_call.clone() },
        })
    }

    pub fn ask<T>(&mut self, params: &impl Method<Reply = Answer<T>>) -> Result<Answer<T>> {
        self.link.ask(&mut self.client, params)
    }
}
