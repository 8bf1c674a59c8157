//! Ambient calls, their settings and the `ambient.*` methods.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::{BlockId, params, replies, words};

replies! {
    #[derive(Copy, Eq, Hash, PartialOrd, Ord)]
    pub enum Purpose {
        Title,
        TitleRecovery,
        Suggestion,
        SubagentName,
        RunningSummary,
        CatchUp,
    }

    /// How a request ended. Each has exactly one.
    #[derive(Copy, Eq, Hash, PartialOrd, Ord)]
    #[schemars(rename = "AmbientOutcome")]
    pub enum Outcome {
        Accepted,
        /// The model had nothing to say.
        Skipped,
        /// Switched off, over the cap, paused, or with no safe route.
        Gated,
        #[serde(rename = "rejected:format")]
        RejectedFormat,
        #[serde(rename = "rejected:empty")]
        RejectedEmpty,
        #[serde(rename = "rejected:other")]
        RejectedOther,
        EmptyDigest,
        Superseded,
        CliFailed,
        Timeout,
        /// No worker came free in time.
        NotRun,
    }

    #[derive(Copy, Default)]
    pub struct Usage {
        /// CLIs started.
        pub calls: u64,
        pub input_tokens: u64,
        pub output_tokens: u64,
        /// As the CLI reckons it, at API prices.
        pub cost_usd: f64,
    }

    pub struct Spend {
        #[serde(flatten)]
        pub total: Usage,
        pub today: Usage,
        pub daily_cap: u64,
    }

    /// Means over the requests of one purpose.
    pub struct Times {
        pub queue_ms: u64,
        pub run_ms: u64,
    }

    pub struct AmbientInfo {
        pub enabled: bool,
        pub outcomes: BTreeMap<Purpose, BTreeMap<Outcome, u64>>,
        pub times: BTreeMap<Purpose, Times>,
        pub spend: Spend,
        /// Why the latest request that was gated or failed was so.
        pub last_trouble: Option<String>,
    }

    pub struct CaughtUp {
        pub block: BlockId,
        pub name: Option<String>,
        pub text: String,
        /// False if the text is the agent's own last words, for want of an ambient call.
        pub summarised: bool,
    }
}

words!(Purpose, Outcome);

params! {
    #[schemars(rename = "AmbientStatus")]
    pub struct Status {}

    /// Switches ambient calls for one block, for one purpose, or with neither, wholly.
    pub struct Switch {
        pub on: bool,
        pub block: Option<String>,
        pub purpose: Option<Purpose>,
    }

    /// One line for each agent that has moved since it was last looked at or caught up on.
    pub struct CatchUp {}
}

/// `[ambient]` in `config.toml`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub enabled: bool,
    pub daily_cap: u64,
    /// Purposes that make no calls.
    pub off: Vec<Purpose>,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings { enabled: true, daily_cap: 500, off: Vec::new() }
    }
}
