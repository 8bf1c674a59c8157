//! The table of methods. The server's dispatch and the JSON Schema are both made from it.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

/// Implemented by the type of each method's params.
pub trait Method: Serialize + DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &'static str;
    const MANNER: Manner;
    type Reply: Serialize + DeserializeOwned + JsonSchema + Send;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manner {
    /// Answered before the connection's next request is read. Safe to send again after a lost
    /// connection, by its nature or by the request's key.
    Plain,
    /// As `Plain`, but it may take long: later requests go on meanwhile, and a hang-up cancels it.
    Waits,
    /// As `Plain`, but never sent again.
    Once,
}

/// Calls `$with!` on the rows of the table: name, manner, params and reply.
#[macro_export]
macro_rules! method_table {
    ($with:ident) => {
        $with! {
            "block.new" Plain $crate::block::New => $crate::BlockInfo;
            "block.list" Plain $crate::block::List => Vec<$crate::BlockInfo>;
            "block.show" Plain $crate::block::Show => $crate::BlockInfo;
            "block.start" Plain $crate::block::Start => $crate::BlockInfo;
            "block.stop" Plain $crate::block::Stop => $crate::BlockInfo;
            "block.restart" Plain $crate::block::Restart => $crate::BlockInfo;
            "block.remove" Plain $crate::block::Remove => ();
            "block.rename" Plain $crate::block::Rename => $crate::BlockInfo;
            "block.resize" Plain $crate::block::Resize => $crate::BlockInfo;
            "block.clear" Plain $crate::block::Clear => ();
            "block.send" Plain $crate::block::SendText => ();
            "block.keys" Plain $crate::block::Keys => ();
            "block.read" Plain $crate::block::Read => $crate::block::Output;
            "block.search" Plain $crate::block::Search => $crate::block::Found;
            "block.run" Waits $crate::block::Run => $crate::block::Ran;
            "block.wait" Waits $crate::block::Wait => Vec<$crate::block::Waited>;
            "block.push_log" Once $crate::block::PushLog => ();

            "agent.prompt" Waits $crate::agent::Prompt => $crate::agent::Prompted;
            "agent.queue" Plain $crate::agent::ListQueue => $crate::agent::Queue;
            "agent.cancel" Plain $crate::agent::Cancel => ();
            "agent.reply" Plain $crate::agent::LastReply => $crate::block::Output;
            "agent.explain" Plain $crate::agent::Explain => $crate::agent::Explanation;
            "agent.hook" Plain $crate::agent::Hook => $crate::agent::HookAnswer;
            "agent.launch" Plain $crate::agent::PrepareLaunch => Option<$crate::agent::Launch>;

            "layout.show" Plain $crate::layout::Show => $crate::layout::Layout;
            "layout.focus" Plain $crate::layout::Focus => ();
            "layout.move" Plain $crate::layout::Move => ();
            "layout.swap" Once $crate::layout::Swap => ();
            "layout.push" Once $crate::layout::Push => ();
            "layout.divide" Plain $crate::layout::Divide => ();
            "layout.arrange" Plain $crate::layout::Arrange => ();
            "layout.busy" Plain $crate::layout::Busy => Vec<$crate::BlockId>;
            "tab.rename" Plain $crate::layout::RenameTab => ();
            "tab.move" Plain $crate::layout::MoveTab => ();
            "tab.close" Once $crate::layout::CloseTab => ();
            "workspace.rename" Once $crate::layout::RenameWorkspace => ();
            "workspace.close" Once $crate::layout::CloseWorkspace => ();
            "client.attach" Once $crate::view::Attach => $crate::view::Attached;

            "ambient.status" Plain $crate::ambient::Status => $crate::ambient::AmbientInfo;
            "ambient.switch" Plain $crate::ambient::Switch => ();
            "ambient.catch_up" Waits $crate::ambient::CatchUp => Vec<$crate::ambient::CaughtUp>;

            "worktree.open" Waits $crate::worktree::Open => $crate::worktree::Opened;
            "worktree.list" Waits $crate::worktree::List => Vec<$crate::worktree::WorktreeInfo>;
            "worktree.measure" Waits $crate::worktree::Measure => $crate::worktree::Changes;
            "worktree.diff" Waits $crate::worktree::Diff => $crate::worktree::Patch;
            "worktree.remove" Waits $crate::worktree::Remove => ();
            "worktree.trust" Plain $crate::worktree::Trust => $crate::worktree::Trusted;

            "project.up" Waits $crate::project::Up => Vec<$crate::project::Step>;
            "project.down" Waits $crate::project::Down => Vec<$crate::project::Step>;

            "events.subscribe" Plain $crate::event::Subscribe => $crate::event::Subscribed;

            "memory.add" Plain $crate::memory::Add => $crate::memory::Added;
            "memory.keep_own" Plain $crate::memory::KeepOwn => ();
            "memory.list" Plain $crate::memory::List => Vec<$crate::memory::Item>;
            "memory.show" Plain $crate::memory::Show => $crate::memory::Note;
            "memory.preview" Plain $crate::memory::Preview => String;
            "memory.locate" Plain $crate::memory::Locate => std::path::PathBuf;
            "memory.remove" Once $crate::memory::Remove => ();
            "memory.log" Plain $crate::memory::Log => Vec<$crate::memory::Logged>;
            "memory.deliver" Waits $crate::memory::Deliver => Option<$crate::memory::Notice>;
            "memory.fetch_part" Plain $crate::memory::FetchPart => Option<$crate::memory::Part>;
            "memory.acknowledge" Plain $crate::memory::Acknowledge => ();

            "presence.list" Plain $crate::presence::Who => $crate::presence::Answer<$crate::presence::Roster>;
            "presence.register" Plain $crate::presence::Register => $crate::presence::Answer<$crate::presence::Presence>;
            "presence.status" Plain $crate::presence::SetStatus => $crate::presence::Answer<$crate::presence::Presence>;
            "session.report" Plain $crate::presence::ReportSession => $crate::presence::Sessions;
            "session.list" Plain $crate::presence::ListSessions => $crate::presence::Sessions;
            "mail.send" Plain $crate::mail::SendMail => $crate::presence::Answer<$crate::mail::Sent>;
            "mail.read" Plain $crate::mail::ReadMail => $crate::presence::Answer<$crate::mail::Page>;
            "mail.wait" Waits $crate::mail::WaitMail => $crate::presence::Answer<$crate::mail::Unread>;
            "mail.show" Plain $crate::mail::ShowMail => $crate::presence::Answer<$crate::mail::Message>;
            "mail.list" Plain $crate::mail::ListMail => $crate::presence::Answer<$crate::mail::Page>;
            "fact.share" Plain $crate::fact::Share => $crate::presence::Answer<$crate::fact::Shared>;
            "fact.receive" Plain $crate::fact::Receive => $crate::presence::Answer<$crate::fact::Facts>;
            "fact.list" Plain $crate::fact::ListFacts => $crate::presence::Answer<$crate::fact::Facts>;

            "server.status" Plain $crate::server::Status => $crate::server::ServerInfo;
            "server.tree" Plain $crate::server::Tree => $crate::server::ActorNode;
            "server.crash" Once $crate::server::Crash => ();
            "server.restart" Once $crate::server::Restart => ();
            "server.stop" Once $crate::server::Stop => ();
        }
    };
}

macro_rules! declare {
    ($($name:literal $manner:ident $params:ty => $reply:ty;)*) => {
        $(impl Method for $params {
            const NAME: &'static str = $name;
            const MANNER: Manner = Manner::$manner;
            type Reply = $reply;
        })*

        /// A JSON Schema of every method's params and result, of events and of errors.
        pub fn schema() -> Value {
            let mut types = SchemaSettings::draft2020_12().into_generator();
            let mut methods = Map::new();
            $(methods.insert($name.into(), json!({
                "params": types.subschema_for::<$params>(),
                "result": types.subschema_for::<$reply>(),
            }));)*
            json!({
                "$schema": types.settings().meta_schema,
                "title": "Troupe socket API",
                "protocol": crate::PROTOCOL,
                "methods": methods,
                "event": types.subschema_for::<crate::event::Event>(),
                "error": types.subschema_for::<crate::error::Wire>(),
                "$defs": types.take_definitions(true),
            })
        }
    };
}

method_table!(declare);

/// Declares the params of methods. A misspelt member is an error, not a default.
#[macro_export]
macro_rules! params {
    ($($item:item)*) => {
        $(#[derive(Clone, Debug, ::serde::Serialize, ::serde::Deserialize, ::schemars::JsonSchema)]
        #[serde(deny_unknown_fields, rename_all = "snake_case")]
        $item)*
    };
}

/// Declares what methods answer with. Unknown members are ignored, so that servers can add some.
#[macro_export]
macro_rules! replies {
    ($($item:item)*) => {
        $(#[derive(Clone, Debug, PartialEq, ::serde::Serialize, ::serde::Deserialize, ::schemars::JsonSchema)]
        #[serde(rename_all = "snake_case")]
        $item)*
    };
}

/// Gives enums of plain words the same spelling in text as they have in JSON.
#[macro_export]
macro_rules! words {
    ($($name:ty),*) => {$(
        impl ::std::fmt::Display for $name {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                ::serde::Serialize::serialize(self, f)
            }
        }

        impl ::std::str::FromStr for $name {
            type Err = ::serde::de::value::Error;

            fn from_str(word: &str) -> ::std::result::Result<Self, Self::Err> {
                ::serde::Deserialize::deserialize(::serde::de::value::StrDeserializer::new(word))
            }
        }
    )*};
}

/// Declares an id that is a letter and a number, such as `b1`.
#[macro_export]
macro_rules! ids {
    ($(#[$doc:meta])* $name:ident $letter:literal $what:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(::serde::Serialize, ::serde::Deserialize, ::schemars::JsonSchema)]
        #[serde(try_from = "String", into = "String")]
        pub struct $name(pub u64);

        impl ::std::fmt::Display for $name {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                write!(f, "{}{}", $letter, self.0)
            }
        }

        impl ::std::str::FromStr for $name {
            type Err = $crate::Error;

            fn from_str(text: &str) -> $crate::Result<$name> {
                let digits = text.strip_prefix($letter).filter(|it| !it.starts_with(['0', '+']));
                digits.and_then(|digits| digits.parse().ok()).map($name).ok_or_else(|| {
                    $crate::ErrorKind::InvalidParams.with(format_args!("{text:?} is not {} id", $what))
                })
            }
        }

        impl TryFrom<String> for $name {
            type Error = $crate::Error;

            fn try_from(text: String) -> $crate::Result<$name> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(id: $name) -> String {
                id.to_string()
            }
        }
    };
}
