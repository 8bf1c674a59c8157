//! Runs the hooks of the fake agent's plugins.

use std::io::Write;
use std::process::{Command, Stdio};
use std::{fs, thread};

use parking_lot::Mutex;
use serde_json::Value;

use super::Options;

/// The most context that one command may add, in UTF-16 units, and what is left of more.
const CAP: usize = 10_000;
const PREVIEW: usize = 2000;

/// Runs every command for the payload's event at once. Returns their contexts as they finish.
pub fn run(options: &Options, payload: &Value) -> Vec<String> {
    let event = payload["hook_event_name"].as_str().unwrap_or_default();
    if options.has("no-hooks") || (event == "SessionStart" && options.has("no-session-start")) {
        return Vec::new();
    }
    let files =
        options.plugins.iter().filter_map(|dir| fs::read(dir.join("hooks/hooks.json")).ok());
    let files: Vec<Value> = files.filter_map(|bytes| serde_json::from_slice(&bytes).ok()).collect();
    let groups = files.iter().filter_map(|file| file["hooks"][event].as_array()).flatten();
    let hooks = groups.filter_map(|group| group["hooks"].as_array()).flatten();
    let contexts = Mutex::new(Vec::new());
    thread::scope(|scope| {
        for command in hooks.filter_map(|hook| hook["command"].as_str()) {
            scope.spawn(|| context(command, payload).map(|text| contexts.lock().push(text)));
        }
    });
    contexts.into_inner()
}

fn context(command: &str, payload: &Value) -> Option<String> {
    let mut sh = Command::new("sh");
    sh.args(["-c", command]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = sh.spawn().ok()?;
    let _ = child.stdin.take()?.write_all(payload.to_string().as_bytes());
    let output: Value = serde_json::from_slice(&child.wait_with_output().ok()?.stdout).ok()?;
    let text = output["hookSpecificOutput"]["additionalContext"].as_str()?;
    Some(match text.encode_utf16().count() {
        0..=CAP => text.to_owned(),
        _ => "<persisted-output>".chars().chain(text.chars().take(PREVIEW)).collect(),
    })
}
