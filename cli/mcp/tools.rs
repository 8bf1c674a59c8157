//! The tools. The comments on their arguments are what the model reads.

use std::collections::BTreeMap;

use rmcp::model::{JsonObject, ToolAnnotations};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use troupe_proto::fact::{ListFacts, NewFact, Receive, Share};
use troupe_proto::mail::{BUDGET, ListMail, Priority, Privacy, ReadMail, SendMail, WaitMail};
use troupe_proto::memory::KeepOwn;
use troupe_proto::presence::{self, Activity, Register, SetStatus, Who};
use troupe_proto::units::Seconds;
use troupe_proto::{ErrorKind, Result, params};

use super::blocks::Blocks;
use super::link::Session;

/// Each message costs a header too, which the budget does not count.
const PAGE: usize = 50;

pub const ALL: &[Entry] = &[
    Entry::of::<Presence>(),
    Entry::of::<Send>(),
    Entry::of::<Read>(),
    Entry::of::<Wait>(),
    Entry::of::<Facts>(),
    Entry::of::<Memory>(),
    Entry::of::<Blocks>(),
];

/// Implemented by a tool's arguments, whose own comment describes the tool.
pub trait Tool: DeserializeOwned + JsonSchema {
    const NAME: &str;

    fn run(self, session: &mut Session) -> Result<String>;
}

pub struct Entry {
    pub name: &'static str,
    pub describe: fn() -> rmcp::model::Tool,
    pub run: fn(JsonObject, &mut Session) -> Result<String>,
}

impl Entry {
    const fn of<T: Tool>() -> Entry {
        let run = |arguments: JsonObject, session: &mut Session| {
            let bad = |cause| {
                ErrorKind::InvalidParams
                    .with(format_args!("bad arguments for {}: {cause}", T::NAME))
            };
            serde_json::from_value::<T>(arguments.into()).map_err(bad)?.run(session)
        };
        Entry { name: T::NAME, describe: describe::<T>, run }
    }
}

fn describe<T: Tool>() -> rmcp::model::Tool {
    // Some clients follow no `$ref`.
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    let [description, ..] = ["description", "title", "$schema"].map(|name| schema.remove(name));
    let description = description.as_ref().and_then(|text| text.as_str()).unwrap_or_default();
    let runs_things = !presence::HARMLESS_TOOLS.contains(&T::NAME);
    rmcp::model::Tool::new(
        T::NAME,
        description.replace('\n', " "),
        std::mem::take(schema.ensure_object()),
    )
    .annotate(ToolAnnotations::new().destructive(runs_things).open_world(runs_things))
}

params! {
    /// Lists the agents in this project and says who you are. It can also declare your role and
    /// status, which the others see.
    struct Presence {
        /// What you do here, such as "reviewer". Others can send mail to it.
        role: Option<String>,
        status: Option<Activity>,
        /// One line on what you are doing.
        message: Option<String>,
        /// For a subagent: its own role or id. The first use of a role makes a child presence.
        r#as: Option<String>,
    }

    /// Sends mail. A working agent is told at its next step. An idle one is woken if it is your
    /// lead or helper, or takes wake-ups. Answers come to you the same way, or through `read`.
    struct Send {
        /// A block's id or name, an agent's id or role, "user", or "all" for the project.
        to: String,
        /// Up to 64 KB.
        text: String,
        /// One word, such as "question" or "result".
        category: Option<String>,
        /// "normal" by default. "low" wakes nobody.
        priority: Option<Priority>,
        /// "team" by default.
        privacy: Option<Privacy>,
        /// Seconds until it expires. 12 hours by default.
        lifetime: Option<Seconds>,
        /// Makes a retry safe: the same message under the same key is sent once.
        key: Option<String>,
        /// For a subagent: its own role or id.
        r#as: Option<String>,
    }

    /// Gives your oldest unread mail, marks that read, and says how much is left.
    struct Read {
        /// Bytes of text to take. 6000 by default.
        budget: Option<usize>,
        /// Instead, list your recent messages, each as queued, delivered or read.
        #[serde(default)]
        sent: bool,
        /// For a subagent: its own role or id.
        r#as: Option<String>,
    }

    /// Waits until you have unread mail. Use it in place of polling, then call `read`.
    struct Wait {
        /// In seconds. 600 by default.
        timeout: Option<Seconds>,
        /// For a subagent: its own role or id.
        r#as: Option<String>,
    }

    /// Shares short findings with every agent in the project, and gives theirs that are new to you.
    struct Facts {
        /// Keys and values, such as {"test.command": "make check"}. If one is refused, none is shared.
        #[serde(default)]
        share: BTreeMap<String, String>,
        /// One word, for those that you share.
        category: Option<String>,
        /// Give the newest facts, whether or not you have had them.
        #[serde(default)]
        all: bool,
        /// For a subagent: its own role or id.
        r#as: Option<String>,
    }

    /// Keeps a note that is given back to you after your context is compacted or cleared. It is
    /// for your own block alone, and is labelled as yours.
    struct Memory {
        /// A short name. A note of the same name is replaced.
        name: String,
        /// Empty to remove the note.
        text: String,
    }
}

impl Tool for Presence {
    const NAME: &str = "presence";

    fn run(self, session: &mut Session) -> Result<String> {
        let r#as = session.acting(self.r#as);
        if self.role.is_some() {
            session.ask(&Register {
                r#as: r#as.clone(),
                role: self.role,
                ..Register::default()
            })?;
        }
        if self.status.is_some() || self.message.is_some() {
            let status = self.status.unwrap_or(Activity::Active);
            session.ask(&SetStatus { r#as: r#as.clone(), status, message: self.message })?;
        }
        let roster = session.ask(&Who { r#as, all: false })?;
        let mut text =
            format!("You are {}. Roles and messages are each agent's own words.\n", roster.you);
        for agent in roster.body.agents {
            text += &json_line(
                serde_json::json!({"to": agent.party(), "id": agent.id, "name": agent.name,
                "type": agent.kind, "role": agent.role, "status": agent.status,
                "message": agent.message, "parent": agent.parent, "lead": agent.lead}),
            );
        }
        Ok(text)
    }
}

impl Tool for Send {
    const NAME: &str = "send";

    fn run(self, session: &mut Session) -> Result<String> {
        let Send { to, text, category, priority, privacy, lifetime, key, r#as } = self;
        let (priority, privacy) = (priority.unwrap_or_default(), privacy.unwrap_or_default());
        let r#as = session.acting(r#as);
        let sent = session.ask(&SendMail {
            r#as,
            to,
            text,
            category,
            priority,
            privacy,
            lifetime,
            key,
        })?;
        Ok(format!("{} is {}.", sent.body.id, sent.body.state))
    }
}

impl Tool for Read {
    const NAME: &str = "read";

    fn run(self, session: &mut Session) -> Result<String> {
        let r#as = session.acting(self.r#as);
        if self.sent {
            let seen = session.ask(&ListMail { r#as, limit: Some(4 * PAGE), inbox: false })?;
            let own = seen.body.messages.iter().filter(|message| message.from == seen.you);
            let lines =
                own.filter_map(|it| Some(format!("{} to {}: {}\n", it.id, it.to?, it.state)));
            return Ok(or_else(lines.collect(), "You have sent no direct mail lately."));
        }
        let page =
            session.ask(&ReadMail { r#as, budget: self.budget, limit: Some(PAGE), id: None })?;
        Ok(or_else(page.body.to_string(), "No unread mail."))
    }
}

impl Tool for Wait {
    const NAME: &str = "wait";

    fn run(self, session: &mut Session) -> Result<String> {
        let r#as = session.acting(self.r#as);
        Ok(match session.ask(&WaitMail { r#as, timeout: self.timeout })?.body.unread {
            0 => "No mail came in time.".into(),
            unread => format!("{unread} unread; call `read`."),
        })
    }
}

impl Tool for Facts {
    const NAME: &str = "facts";

    fn run(self, session: &mut Session) -> Result<String> {
        let (r#as, budget) = (session.acting(self.r#as), Some(BUDGET));
        let new = |(key, value)| NewFact { key, value, category: self.category.clone(), id: None };
        let facts: Vec<_> = self.share.into_iter().map(new).collect();
        let shared = match facts.is_empty() {
            true => String::new(),
            false => format!(
                "Shared {}.\n",
                session.ask(&Share { r#as: r#as.clone(), facts })?.body.written
            ),
        };
        let facts = match self.all {
            true => session.ask(&ListFacts { r#as, budget })?,
            false => session.ask(&Receive { r#as, budget })?,
        };
        Ok(shared + &or_else(facts.body.to_string(), "No new facts."))
    }
}

impl Tool for Memory {
    const NAME: &str = "memory";

    fn run(self, session: &mut Session) -> Result<String> {
        let done = if self.text.trim().is_empty() { "Removed." } else { "Kept." };
        session.client.call(&KeepOwn { name: self.name, text: self.text })?;
        Ok(done.into())
    }
}

pub fn or_else(text: String, instead: &str) -> String {
    if text.is_empty() { instead.into() } else { text }
}

/// An object on a line of its own, without its empty members.
pub fn json_line(mut object: serde_json::Value) -> String {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, value| !value.is_null());
    }
    format!("{object}\n")
}
