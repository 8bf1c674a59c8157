//! Points an agent CLI at the mock API, inside a sandbox.

use std::ops::{Deref, DerefMut};
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::MockApi;
use crate::{Sandbox, dev_bin, tool};

const KEY: &str = "made-up-key-for-the-mock-api";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cli {
    /// Ours, under the name `claude`: see [`fake`](super::fake).
    Fake,
    Claude,
    Codex,
    Gemini,
}

impl Cli {
    /// The command, with what makes it ask before it runs a tool.
    pub fn argv(self) -> &'static [&'static str] {
        match self {
            Cli::Fake | Cli::Claude => &["claude", "--permission-mode", "manual"],
            Cli::Codex => &["codex"],
            Cli::Gemini => &["gemini"],
        }
    }

    /// Logs the CLI in to `api`, and has it trust the sandbox's home and all below it.
    pub fn install(self, sandbox: &mut Sandbox, api: &MockApi) {
        let (home, url) = (sandbox.home().display().to_string(), api.url());
        if self == Cli::Fake {
            symlink(dev_bin(), sandbox.root().join("bin/claude")).expect("a link on PATH");
        } else {
            // Fails outside `scripts/e2e`, and so wherever there could be a network.
            tool(self.argv()[0]);
        }
        let env: &[(&str, &str)] = match self {
            Cli::Fake | Cli::Claude => {
                let state = json!({"hasCompletedOnboarding": true,
                    "customApiKeyResponses": {"approved": [&KEY[KEY.len() - 20..]], "rejected": []},
                    "projects": {&home: {"hasTrustDialogAccepted": true}}});
                sandbox.write(".claude.json", state.to_string());
                &[
                    ("ANTHROPIC_BASE_URL", &url),
                    ("ANTHROPIC_API_KEY", KEY),
                    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
                    ("DISABLE_AUTOUPDATER", "1"),
                ]
            }
            Cli::Codex => {
                let config = format!(
                    r#"model = "mock-model"
                    model_provider = "mock"
                    check_for_update_on_startup = false
                    analytics.enabled = false
                    feedback.enabled = false
                    [model_providers.mock]
                    name = "mock"
                    base_url = "{url}/v1"
                    env_key = "MOCK_API_KEY"
                    wire_api = "responses"
                    [projects."{home}"]
                    trust_level = "trusted"
                    "#
                );
                sandbox.write(".codex/config.toml", config);
                &[("MOCK_API_KEY", KEY)]
            }
            Cli::Gemini => {
                // With no model named, each prompt first goes to a router that the mock lacks.
                let settings = json!({"security": {"auth": {"selectedType": "gemini-api-key"}},
                    "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
                    "privacy": {"usageStatisticsEnabled": false},
                    "model": {"name": "gemini-2.5-flash"}});
                sandbox.write(".gemini/settings.json", settings.to_string());
                let trusted = json!({&home: "TRUST_FOLDER"});
                sandbox.write(".gemini/trustedFolders.json", trusted.to_string());
                &[("GOOGLE_GEMINI_BASE_URL", &url), ("GEMINI_API_KEY", KEY)]
            }
        };
        env.iter().for_each(|(name, value)| sandbox.set_env(name, value));
    }
}

/// A [`Sandbox`], which it derefs to, in which one CLI is ready to run.
pub struct Agents {
    sandbox: Sandbox,
    pub api: MockApi,
    pub cli: Cli,
    ambient: bool,
}

impl Agents {
    pub fn new(cli: Cli) -> Agents {
        let (mut sandbox, api) = (Sandbox::new(), MockApi::start());
        cli.install(&mut sandbox, &api);
        Agents { sandbox, api, cli, ambient: false }
    }

    /// As [`Agents::new`], but [`Agents::new_block`] leaves ambient calls on.
    pub fn with_ambient(cli: Cli) -> Agents {
        Agents { ambient: true, ..Agents::new(cli) }
    }

    /// Has the fake agent run this shell script in place of its print mode.
    pub fn print_mode_runs(&self, script: &str) {
        let _ = std::fs::remove_file(self.root().join("bin/claude"));
        let fake = dev_bin();
        self.script(
            "claude",
            &format!("#!/bin/bash\n[ \"$1\" = -p ] || exec -a claude '{fake}' \"$@\"\n{script}\n"),
        );
    }

    /// Waits for this count of ambient requests, and returns `ambient status --json`.
    #[track_caller]
    pub fn wait_outcome(&self, purpose: &str, outcome: &str, count: u64) -> Value {
        crate::eventually(|| {
            let status = self.json(&["ambient", "status"]);
            if status["outcomes"][purpose][outcome] == count {
                Ok(status)
            } else {
                Err(status.to_string())
            }
        })
    }

    /// Makes another CLI ready, on the same model. Set `cli` to start it.
    pub fn add(&mut self, cli: Cli) {
        cli.install(&mut self.sandbox, &self.api);
    }

    /// As [`Sandbox::new_block`], with ambient calls off: they reach the model at any moment.
    #[track_caller]
    pub fn new_block(&self, args: &[&str]) -> String {
        if !self.ambient {
            self.ok(&["ambient", "off"]);
        }
        self.sandbox.new_block(args)
    }

    /// Starts the CLI with `troupe new OPTIONS`, and waits until it is idle.
    #[track_caller]
    pub fn start(&self, options: &[&str]) -> String {
        let block = self.new_block(&[options, &["--"], self.cli.argv()].concat());
        if self.cli == Cli::Codex {
            self.trust_hooks(&block);
        }
        self.wait_state(&block, "idle");
        block
    }

    /// Starts the fake agent with these [quirks](super::fake), and waits until it is idle.
    #[track_caller]
    pub fn start_with(&self, quirks: &str) -> String {
        self.start(&["--env", &format!("FAKE_AGENT={quirks}")])
    }

    /// Answers, as a user does, the question that Codex asks the first time that it sees our hooks.
    #[track_caller]
    fn trust_hooks(&self, block: &str) {
        let config = std::fs::read_to_string(self.home().join(".codex/config.toml"));
        if !config.expect("written at install").contains("trusted_hash") {
            self.wait_text(block, "2. Trust all");
            self.wait_state(block, "blocked");
            self.ok(&["keys", block, "Down"]);
            self.wait_text(block, "› 2. Trust all");
            self.ok(&["keys", block, "Enter"]);
        }
    }

    /// Waits until the agent is in exactly this state, and returns the `agent` of `show --json`.
    #[track_caller]
    pub fn wait_state(&self, block: &str, state: &str) -> Value {
        self.wait_block(block, |info| info["agent"]["state"] == state)["agent"].take()
    }

    /// Waits for a state whose reason has `text`. The reason may come after the state.
    #[track_caller]
    pub fn wait_reason(&self, block: &str, state: &str, text: &str) {
        self.wait_block(block, |info| {
            let reason = info["agent"]["reason"].as_str();
            info["agent"]["state"] == state && reason.is_some_and(|reason| reason.contains(text))
        });
    }

    /// What `troupe prompt BLOCK TEXT --wait` prints.
    #[track_caller]
    pub fn ask(&self, block: &str, text: &str) -> String {
        let asked = self.run_with_input(&["prompt", block, "-", "--wait"], text);
        let seen = |command| self.run(&[command, block]).stdout;
        assert!(asked.code == 0, "{text:.200}: {asked:?}\n{}\n{}", seen("explain"), seen("read"));
        asked.ok()
    }
}

impl Deref for Agents {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl DerefMut for Agents {
    fn deref_mut(&mut self) -> &mut Sandbox {
        &mut self.sandbox
    }
}
