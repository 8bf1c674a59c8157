//! The fake agent's conversation: its messages, its transcript, and the hooks around them.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::{env, process};

use serde_json::{Value, json};

use super::{Options, hooks, model};

pub struct Session<'a> {
    options: &'a Options,
    id: String,
    cwd: String,
    messages: Vec<Value>,
    /// Records held back until the first prompt, before which there is no transcript.
    unwritten: Option<Vec<Value>>,
}

fn config_dir() -> PathBuf {
    let default = || env::home_dir().unwrap_or_default().join(".claude");
    env::var_os("CLAUDE_CONFIG_DIR").map_or_else(default, PathBuf::from)
}

pub fn new_uuid() -> String {
    let hex = format!("{:032x}", fastrand::u128(..) ^ u128::from(process::id()) << 96);
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

fn merged(mut base: Value, more: Value) -> Value {
    if let (Some(base), Value::Object(more)) = (base.as_object_mut(), more) {
        base.extend(more);
    }
    base
}

impl<'a> Session<'a> {
    pub fn open(options: &'a Options) -> anyhow::Result<Self> {
        let id = options.resume.clone().or(options.session_id.clone()).unwrap_or_else(new_uuid);
        let cwd = env::current_dir()?.display().to_string();
        let mut session = Session { options, id, cwd, messages: Vec::new(), unwritten: None };
        if options.resume.is_none() {
            session.begin("startup")?;
            return Ok(session);
        }
        let saved = fs::read_to_string(session.transcript()).unwrap_or_default();
        for record in saved.lines().map_while(|line| serde_json::from_str(line).ok()) {
            session.apply(&record);
        }
        anyhow::ensure!(!session.messages.is_empty(), "No conversation found: {}", session.id);
        session.begin("resume")?;
        Ok(session)
    }

    pub fn clear(&mut self) -> anyhow::Result<()> {
        self.hook("SessionEnd", json!({"reason": "clear"}));
        (self.id, self.messages) = (new_uuid(), Vec::new());
        self.begin("clear")
    }

    fn begin(&mut self, source: &str) -> anyhow::Result<()> {
        let sessions = config_dir().join("sessions");
        fs::create_dir_all(&sessions)?;
        let about = json!({"pid": process::id(), "sessionId": self.id, "cwd": self.cwd});
        fs::write(sessions.join(format!("{}.json", process::id())), about.to_string())?;
        self.unwritten = self.messages.is_empty().then(Vec::new);
        self.hook("SessionStart", json!({"source": source}));
        Ok(())
    }

    /// Runs the hooks, and gives the model what they add.
    pub fn hook(&mut self, event: &str, fields: Value) {
        let contexts = self.run_hooks(event, fields);
        self.add_context(event, contexts);
    }

    fn run_hooks(&self, event: &str, fields: Value) -> Vec<String> {
        let common = json!({"session_id": self.id, "transcript_path": self.transcript(),
            "cwd": self.cwd, "hook_event_name": event});
        hooks::run(self.options, &merged(common, fields))
    }

    fn add_context(&mut self, event: &str, contexts: Vec<String>) {
        if !contexts.is_empty() {
            self.record(json!({"type": "attachment", "attachment":
                {"type": "hook_additional_context", "content": contexts, "hookEvent": event}}));
        }
    }

    pub fn prompt(&mut self, text: &str) {
        let contexts = self.run_hooks("UserPromptSubmit", json!({"prompt": text}));
        self.unwritten.take().into_iter().flatten().for_each(|record| self.write(&record));
        self.user(text.into());
        self.add_context("UserPromptSubmit", contexts);
    }

    pub fn user(&mut self, content: Value) {
        self.record(json!({"type": "user", "message": {"role": "user", "content": content}}));
    }

    pub fn request(&self) -> Value {
        json!({"model": self.options.model, "messages": self.messages, "tools": [{"name": "Bash"}]})
    }

    /// As in the real one, the boundary is written after the hooks, and their context after that.
    pub fn compact(&mut self, trigger: &str) {
        self.hook("PreCompact", json!({"trigger": trigger}));
        let ask = json!({"role": "user", "content": "Write a summary of the conversation."});
        let answer = model::ask(&json!({"messages": [ask]})).unwrap_or_default();
        let summary = &answer["content"][0]["text"];
        self.hook("SubagentStop", json!({"agent_id": new_uuid(), "agent_type": ""}));
        let contexts = self.run_hooks("SessionStart", json!({"source": "compact"}));
        self.hook("PostCompact", json!({"trigger": trigger, "compact_summary": summary}));
        self.record(json!({"type": "system", "subtype": "compact_boundary",
            "compactMetadata": {"trigger": trigger, "postTokens": 300}}));
        self.record(json!({"type": "user", "isCompactSummary": true,
            "message": {"role": "user", "content": format!("<system-reminder>{summary}")}}));
        self.add_context("SessionStart", contexts);
    }

    pub fn record(&mut self, fields: Value) {
        let record = merged(json!({"uuid": new_uuid(), "sessionId": self.id}), fields);
        self.apply(&record);
        match &mut self.unwritten {
            Some(unwritten) => unwritten.push(record),
            None => self.write(&record),
        }
    }

    fn apply(&mut self, record: &Value) {
        let Value::Object(message) = &record["message"] else {
            if record["subtype"] == "compact_boundary" {
                self.messages.clear();
            } else if let Some(contexts) = record["attachment"]["content"].as_array() {
                let contexts: Vec<_> = contexts.iter().filter_map(Value::as_str).collect();
                self.messages.push(json!({"role": "system", "content": contexts.join("\n")}));
            }
            return;
        };
        self.messages.push(json!({"role": message["role"], "content": message["content"]}));
    }

    fn write(&self, record: &Value) {
        if !self.options.has("no-transcript") {
            let path = self.transcript();
            fs::create_dir_all(path.parent().expect("a folder")).expect("a writable home");
            let mut file = File::options().create(true).append(true).open(path).expect("a file");
            file.write_all(format!("{record}\n").as_bytes()).expect("room on the disk");
        }
    }

    fn transcript(&self) -> PathBuf {
        let project = self.cwd.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        config_dir().join("projects").join(project).join(format!("{}.jsonl", self.id))
    }
}
