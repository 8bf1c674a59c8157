//! What a hook's payload means.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use troupe_proto::agent::{HookPayload, Outcome};
use troupe_proto::rpc::RequestKey;

use super::adapters::unwrap_pastes;

#[derive(Clone, Debug)]
pub struct Hook {
    pub event: HookEvent,
    pub session: Option<String>,
    pub transcript: Option<PathBuf>,
    /// The CLI's own name for the turn.
    pub turn: Option<String>,
    /// Set if a subagent, and not the agent itself, is the subject.
    pub subagent: Option<String>,
    /// The CLI's own name for the tool call.
    pub tool_call: Option<String>,
    /// The same if the hook is sent again, to the next server.
    pub key: Option<RequestKey>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum HookEvent {
    SessionStart(Beginning),
    Prompt(String),
    BeforeTool {
        name: String,
        input: Value,
    },
    AfterTool,
    /// A dialog is about to ask this.
    Asks(String),
    /// `again`: another hook refused an earlier stop of the same turn.
    Stop {
        outcome: Outcome,
        again: bool,
        background: Vec<String>,
    },
    SubagentStart {
        kind: Option<String>,
    },
    SubagentStop,
    BeforeCompaction,
    Other,
}

/// Why a context begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Beginning {
    Startup,
    Clear,
    Compact,
    /// Also a fork: the conversation is intact.
    Resume,
    /// A fresh conversation, in place of one that could not be resumed.
    FailedResume,
}

impl From<HookPayload> for Hook {
    fn from(payload: HookPayload) -> Hook {
        let text = |text: &Option<String>| text.clone().unwrap_or_default();
        let stop = |outcome| HookEvent::Stop {
            outcome,
            again: payload.stop_hook_active,
            background: (payload.background_tasks.iter())
                .map(|task| task["id"].as_str().unwrap_or_default().to_owned())
                .collect(),
        };
        let said = payload.last_assistant_message.clone();
        // The second name of a pair is Gemini CLI's.
        let event = match payload.hook_event_name.as_str() {
            "SessionStart" => HookEvent::SessionStart(match payload.source.as_deref() {
                Some("clear") => Beginning::Clear,
                Some("compact") => Beginning::Compact,
                Some("resume" | "fork") => Beginning::Resume,
                _ => Beginning::Startup,
            }),
            "UserPromptSubmit" | "BeforeAgent" => {
                HookEvent::Prompt(unwrap_pastes(&text(&payload.prompt)))
            }
            "PreToolUse" | "BeforeTool" => {
                HookEvent::BeforeTool { name: text(&payload.tool_name), input: payload.tool_input }
            }
            "PostToolUse" | "PostToolUseFailure" | "AfterTool" => HookEvent::AfterTool,
            "PermissionRequest" => {
                HookEvent::Asks(request(&text(&payload.tool_name), &payload.tool_input))
            }
            "Notification" if payload.notification_type.as_deref() == Some("ToolPermission") => {
                HookEvent::Asks(text(&payload.message))
            }
            "Stop" | "AfterAgent" => stop(said.map_or(Outcome::Ended, Outcome::Replied)),
            "StopFailure" => stop(Outcome::Failed(said.unwrap_or_default())),
            "Interrupt" => stop(Outcome::Interrupted),
            "SubagentStart" => HookEvent::SubagentStart { kind: payload.agent_type },
            "SubagentStop" => HookEvent::SubagentStop,
            "PreCompact" => HookEvent::BeforeCompaction,
            _ => HookEvent::Other,
        };
        Hook {
            event,
            session: payload.session_id,
            transcript: payload.transcript_path.filter(|path| path.is_absolute()),
            turn: payload.turn_id.or(payload.prompt_id),
            subagent: payload.agent_id,
            tool_call: payload.tool_use_id,
            key: None,
        }
    }
}

fn request(tool: &str, input: &Value) -> String {
    if let Some(question) = input["questions"][0]["question"].as_str() {
        return format!("answer: {question}");
    }
    match ["command", "file_path", "url"].iter().find_map(|name| input[name].as_str()) {
        Some(subject) => format!("approve {tool}: {subject}"),
        None => format!("approve {tool}"),
    }
}
