//! Blocks, and the `block.*` methods. A `block` param is an id or a name, matched exactly.

use std::collections::BTreeMap;
use std::path::PathBuf;

use troupe_vt::Size;

use crate::agent::AgentInfo;
use crate::presence::Party;
use crate::units::Seconds;
use crate::{ids, params, replies, words};

ids! {
    /// `b1`, `b2`, … Never reused.
    BlockId 'b' "a block"
}

replies! {
    #[derive(Copy, Eq)]
    pub enum Status {
        Provisioned,
        /// Spawned, and not yet past its probe.
        Starting,
        Running,
        /// Waiting for its next attempt.
        Restarting,
        /// Ended by itself.
        Exited,
        /// Ended on request.
        Stopped,
        /// Given up on.
        Failed,
    }

    #[derive(Copy, Eq)]
    pub enum Health {
        Provisioned,
        Healthy,
        /// Alive but not serving: stopped by a signal, or failing its probe.
        Unhealthy,
        Stopped,
    }

    #[derive(Copy, Eq)]
    pub enum RestartPolicy {
        Never,
        #[serde(rename = "on-failure")]
        OnFailure,
        Always,
    }

    pub struct BlockInfo {
        pub id: BlockId,
        pub name: Option<String>,
        pub argv: Vec<String>,
        /// Where the program is now, or last was.
        pub cwd: PathBuf,
        pub pid: Option<u32>,
        pub status: Status,
        pub health: Health,
        /// Why it failed, stopped or is restarting, where the exit code does not say.
        pub reason: Option<String>,
        pub exit_code: Option<i32>,
        pub signal: Option<i32>,
        pub restart: RestartPolicy,
        pub restarts: u32,
        /// The program is an interactive shell.
        pub shell: bool,
        pub cols: u16,
        pub rows: u16,
        pub title: String,
        /// A likely next prompt for its agent.
        pub suggestion: Option<String>,
        pub agent: Option<AgentInfo>,
        /// The git branch that is checked out in `cwd`.
        pub branch: Option<String>,
        /// The program that a shell was running when its output last paused.
        pub job: Option<String>,
        /// The agent that started it.
        pub lead: Option<Party>,
        /// Mail from any agent of its project wakes it.
        pub wake: bool,
        /// Direct mail that it has not seen.
        pub mail: u64,
    }

    pub struct Output {
        /// Each line ends in a newline.
        pub text: String,
    }

    pub struct Found {
        pub matches: Vec<Match>,
        /// There were more matches than the limit.
        pub truncated: bool,
    }

    pub struct Match {
        pub block: BlockId,
        /// From 1, as in the output of `read --all`.
        pub line: usize,
        pub text: String,
    }

    pub struct Ran {
        pub output: String,
        /// Absent if the time ran out. The command then goes on, and `output` is what it has printed.
        pub exit_code: Option<i32>,
    }

    pub struct Waited {
        pub block: BlockId,
        /// After `exit`: the program's code, or 128 plus its signal. Absent if that is unknown.
        pub exit_code: Option<i32>,
        /// After `text`: the line that matched.
        pub line: Option<String>,
    }
}

words!(Status, Health, RestartPolicy);

impl Status {
    /// Whether a program exists.
    pub fn is_live(self) -> bool {
        matches!(self, Status::Starting | Status::Running)
    }

    /// Whether the program is gone, and will not come back unasked.
    pub fn has_ended(self) -> bool {
        matches!(self, Status::Exited | Status::Stopped | Status::Failed)
    }
}

impl BlockInfo {
    /// The name if there is one, else the id.
    pub fn label(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.id.to_string())
    }

    /// The suggestion, while its agent waits for a prompt. At a dialog it would be an answer.
    pub fn ready_suggestion(&self) -> Option<&str> {
        let waits = self.agent.as_ref()?.state.satisfies(crate::agent::AgentState::Idle);
        self.suggestion.as_deref().filter(|_| waits)
    }

    /// How the last run ended, as a shell would report it.
    pub fn shell_code(&self) -> Option<i32> {
        self.exit_code.or(self.signal.map(|signal| 128 + signal))
    }
}

/// Marks a block's descendants, so that a stop finds those that have left its session.
pub const TREE_VARIABLE: &str = "TROUPE_TREE";

/// A program's whole environment.
pub type Env = BTreeMap<String, String>;

/// This process's environment, less any variable that JSON cannot carry.
pub fn own_env() -> Env {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
}

params! {
    /// A shell command that exits 0 while the program is serving.
    #[derive(PartialEq)]
    pub struct Probe {
        pub command: String,
        /// Between probes, and the time that each may take. 5 s by default.
        pub interval: Option<Seconds>,
        /// How long a new run has to pass. 30 s by default.
        pub start_timeout: Option<Seconds>,
    }

    /// Makes a block, and starts it unless `no_start` is set.
    #[derive(Default)]
    #[serde(default)]
    pub struct New {
        pub name: Option<String>,
        /// The user's shell if empty.
        pub argv: Vec<String>,
        /// Absolute. The caller's by default.
        pub cwd: Option<PathBuf>,
        /// If `cwd` is gone, the nearest folder above it will do.
        pub cwd_or_above: bool,
        /// The environment to inherit. The caller's by default.
        pub base_env: Option<Env>,
        /// Set on top of what is inherited. `null` unsets a variable.
        pub env: BTreeMap<String, Option<String>>,
        pub size: Option<Size>,
        pub restart: Option<RestartPolicy>,
        pub probe: Option<Probe>,
        pub no_start: bool,
        pub place: crate::layout::Place,
        /// Lets mail from any agent of its project wake it.
        pub wake: bool,
    }

    pub struct List {}

    pub struct Show {
        pub block: String,
    }

    /// Starts a block that is not running, and answers once it is up.
    pub struct Start {
        pub block: String,
        /// Used if the block's own environment went with a reboot. The caller's by default.
        pub base_env: Option<Env>,
    }

    /// Ends the program and its descendants. The block stays.
    pub struct Stop {
        pub block: String,
    }

    #[schemars(rename = "RestartBlock")]
    pub struct Restart {
        pub block: String,
        pub base_env: Option<Env>,
    }

    /// Stops a block and erases all that is stored of it.
    pub struct Remove {
        pub block: String,
    }

    pub struct Rename {
        pub block: String,
        /// Empty to remove the name.
        pub name: String,
    }

    pub struct Resize {
        pub block: String,
        pub size: Size,
    }

    /// Erases history, on disk too.
    pub struct Clear {
        pub block: String,
    }

    /// Types literal text, and answers once the PTY has taken all of it.
    pub struct SendText {
        pub block: String,
        pub text: String,
        #[serde(default)]
        pub enter: bool,
        #[serde(default)]
        pub paste: bool,
    }

    /// Presses keys, such as `Enter`, `C-c` or `S-Up`.
    pub struct Keys {
        pub block: String,
        pub keys: Vec<String>,
    }

    /// The screen's rows, unless `lines`, `all` or `archive` asks for history.
    #[derive(Default)]
    pub struct Read {
        pub block: String,
        pub lines: Option<usize>,
        #[serde(default)]
        pub all: bool,
        /// The history that an agent erased when it redrew.
        #[serde(default)]
        pub archive: bool,
        #[serde(default)]
        pub ansi: bool,
    }

    pub struct Search {
        pub regex: String,
        /// Every block if empty.
        #[serde(default)]
        pub blocks: Vec<String>,
        /// 1,000,000 by default.
        pub limit: Option<usize>,
    }

    /// Runs a command in a live shell block.
    pub struct Run {
        pub block: String,
        pub command: String,
        pub timeout: Option<Seconds>,
    }

    pub enum Until {
        /// The program has ended and will not be restarted.
        Exit,
        /// A line that is on the screen now, or is printed later, matches this regex.
        Text(String),
        /// Nothing was printed for this long.
        Quiet(Seconds),
        /// The block's status, or its agent's state, is one of these.
        State(Vec<String>),
    }

    /// Answers with the blocks that met the condition.
    pub struct Wait {
        pub blocks: Vec<String>,
        pub until: Until,
        /// One block is enough.
        #[serde(default)]
        pub any: bool,
        /// With `state`: an agent's background work must be over too.
        #[serde(default)]
        pub no_background: bool,
        pub timeout: Option<Seconds>,
    }

    /// Under `runtime = "memory"`: gives a block a line of output, even before it exists.
    pub struct PushLog {
        pub block: BlockId,
        pub line: String,
    }
}
