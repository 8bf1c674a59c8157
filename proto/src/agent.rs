//! Agents, and the `agent.*` methods.

use std::path::PathBuf;

use serde_json::Value;

use crate::block::Env;
use crate::units::{Seconds, Timestamp};
use crate::{BlockId, params, replies, words};

/// Set for each agent that we launch, and so for the jobs that it leaves behind.
pub const AGENT_VARIABLE: &str = "TROUPE_AGENT";

replies! {
    #[derive(Copy, Eq, Hash)]
    pub enum AgentKind {
        Claude,
        Codex,
        Gemini,
        /// Any program that reports its state by OSC 7501.
        #[serde(other)]
        Other,
    }

    #[derive(Copy, Eq, Hash)]
    pub enum AgentState {
        Starting,
        Idle,
        Working,
        /// At a dialog, waiting for its user.
        Blocked,
        /// Finished, and not yet looked at.
        Done,
        Error,
        #[serde(other)]
        Unknown,
    }

    pub struct AgentInfo {
        pub kind: AgentKind,
        pub state: AgentState,
        /// What it asks, does or failed at, on one line.
        pub reason: Option<String>,
        pub session_id: Option<String>,
        pub context_tokens: Option<u64>,
        /// Shells and subagents that go on whether or not a turn does.
        pub background: u32,
        pub subagents: Vec<Subagent>,
        /// Prompts that wait to be sent.
        pub queued: u32,
    }

    pub struct Subagent {
        pub id: String,
        pub kind: Option<String>,
        pub description: Option<String>,
    }

    /// Where evidence comes from, strongest first.
    #[derive(Copy, Eq)]
    pub enum Source {
        /// OSC 7501.
        Status,
        Hook,
        Transcript,
        Screen,
    }

    pub struct Explanation {
        pub agent: AgentInfo,
        pub decided_by: Option<Source>,
        pub evidence: Vec<Evidence>,
        /// Whether any hook of this run has reached the server.
        pub hooks_heard: bool,
        pub pid: Option<u32>,
        pub transcript: Option<PathBuf>,
        /// Why a prompt would have to wait.
        pub hold: Option<Hold>,
    }

    pub struct Evidence {
        pub source: Source,
        pub says: String,
        pub since: Timestamp,
    }

    /// Why it is not safe to type a prompt.
    #[derive(Copy, Eq)]
    pub enum Hold {
        NotInForeground,
        Dialog,
        Busy,
        NoInputBox,
        Draft,
        UserIsTyping,
    }

    /// On whose behalf a prompt is sent.
    #[derive(Copy, Eq)]
    pub enum Origin {
        User,
        Memory,
        Mail,
    }

    /// How a turn ended.
    #[serde(tag = "outcome", content = "text")]
    pub enum Outcome {
        Replied(String),
        Failed(String),
        Interrupted,
        /// It is over, and the program left no record of how.
        Ended,
    }

    pub struct Prompted {
        pub id: u64,
        #[serde(flatten)]
        pub progress: Progress,
    }

    #[serde(tag = "progress")]
    pub enum Progress {
        Queued,
        Submitted,
        /// The turn has stopped at a dialog.
        Blocked { reason: Option<String> },
        Finished { #[serde(flatten)] outcome: Outcome },
    }

    pub struct QueuedPrompt {
        pub id: u64,
        pub origin: Origin,
        pub at: Timestamp,
        pub bytes: usize,
        /// Its first words.
        pub preview: String,
    }

    pub struct Queue {
        pub prompts: Vec<QueuedPrompt>,
        pub hold: Option<Hold>,
    }

    pub struct HookAnswer {
        /// Text for the model.
        pub context: Option<String>,
    }

    /// What to run in place of an agent's own command line.
    pub struct Launch {
        pub argv: Vec<String>,
        /// Set on top of the caller's environment.
        pub env: Env,
        pub cwd: Option<PathBuf>,
    }

    /// What a CLI hands to a hook. Claude Code, Codex and Gemini CLI agree on most of it.
    #[derive(Default)]
    #[serde(default)]
    pub struct HookPayload {
        pub hook_event_name: String,
        pub session_id: Option<String>,
        pub transcript_path: Option<PathBuf>,
        pub prompt_id: Option<String>,
        pub turn_id: Option<String>,
        pub source: Option<String>,
        pub prompt: Option<String>,
        pub tool_name: Option<String>,
        pub tool_input: Value,
        pub tool_use_id: Option<String>,
        pub notification_type: Option<String>,
        pub message: Option<String>,
        #[serde(alias = "prompt_response")]
        pub last_assistant_message: Option<String>,
        pub stop_hook_active: bool,
        pub background_tasks: Vec<Value>,
        pub agent_id: Option<String>,
        pub agent_type: Option<String>,
    }
}

words!(AgentKind, AgentState, Source, Origin);

impl AgentState {
    /// Whether a wait for `wanted` is over.
    pub fn satisfies(self, wanted: AgentState) -> bool {
        self == wanted || (self, wanted) == (AgentState::Done, AgentState::Idle)
    }

    /// Whether it is between turns.
    pub fn is_resting(self) -> bool {
        matches!(self, AgentState::Idle | AgentState::Done | AgentState::Error)
    }

    pub fn needs_user(self) -> bool {
        matches!(self, AgentState::Blocked | AgentState::Done | AgentState::Error)
    }
}

impl std::fmt::Display for Hold {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Hold::NotInForeground => "the agent is not in the foreground",
            Hold::Dialog => "a dialog is open",
            Hold::Busy => "the agent is busy",
            Hold::NoInputBox => "the agent shows no input box",
            Hold::Draft => "there is a draft in the input box",
            Hold::UserIsTyping => "somebody is typing",
        })
    }
}

params! {
    /// How far to follow a prompt.
    #[derive(Copy, Default, PartialEq, Eq)]
    pub enum Follow {
        Queued,
        #[default]
        Submitted,
        /// To the end of its turn, or to a dialog.
        Finished,
    }

    /// Submits `text` once, when that is safe. Unless it is only to be queued, a time-out or a
    /// hang-up withdraws it if it is not yet sent.
    pub struct Prompt {
        pub block: String,
        pub text: String,
        #[serde(default)]
        pub until: Follow,
        /// Lets a leading `/` or `!` be the CLI's own command.
        #[serde(default)]
        pub command: bool,
        pub timeout: Option<Seconds>,
    }

    /// The prompts that wait, in the order that they will be sent.
    pub struct ListQueue {
        pub block: String,
    }

    /// Withdraws a waiting prompt, or all of them.
    pub struct Cancel {
        pub block: String,
        pub id: Option<u64>,
    }

    pub struct LastReply {
        pub block: String,
    }

    pub struct Explain {
        pub block: String,
    }

    /// Passes on what an agent's CLI told a hook.
    pub struct Hook {
        pub block: BlockId,
        pub payload: HookPayload,
    }

    /// How to run an agent in the caller's shell block, with our hooks. `null` if there is nothing
    /// to add, or to resume.
    pub struct PrepareLaunch {
        pub what: Wanted,
    }

    pub enum Wanted {
        /// This command line.
        Typed(Vec<String>),
        /// The agent that the shell was running when it was interrupted.
        Resume,
        /// The same agent afresh, if its resume has just failed.
        Fresh,
    }
}
