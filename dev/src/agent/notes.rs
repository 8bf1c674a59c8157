//! Memory for tests of its delivery, and checks on what the model gets of it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Agents, Reply, Request, Tool};
use crate::eventually;

const NOTES: usize = 20;

/// About 2 KB, in three scripts. Its first and last lines occur nowhere else.
fn note(number: usize) -> String {
    let line = "Run the tests before each commit, and say plainly what was not run. テスト 🎭\n";
    format!("NOTE-{number}-BEGINS 記憶\n{}NOTE-{number}-ENDS 🎭", line.repeat(24))
}

impl Request {
    /// Fails unless each note of [`Agents::store_notes`] is there, whole, this many times.
    #[track_caller]
    pub fn assert_notes(&self, times: usize) {
        let text = self.text();
        let count = |part: String| text.matches(&part).count();
        let found: Vec<_> = (0..NOTES)
            .map(|number| [note(number), format!("NOTE-{number}-ENDS")].map(count))
            .collect();
        assert_eq!(
            found, [[times; 2]; NOTES],
            "each note, whole and by its end, in the turn {:.80}",
            self.prompt
        );
    }
}

impl Agents {
    /// Stores 40 KB of global memory.
    pub fn store_notes(&self) {
        for number in 0..NOTES {
            self.write(self.troupe_home().join(format!("memory/note-{number}.md")), note(number));
        }
    }

    /// Has the agent take a turn for `text`, and returns the turn's last request.
    #[track_caller]
    pub fn turn(&self, block: &str, text: &str) -> Arc<Request> {
        self.ask(block, text);
        self.api.requests().into_iter().rfind(|request| request.is_turn()).expect("a turn")
    }

    /// Runs one of the CLI's own commands to its end.
    #[track_caller]
    pub fn slash(&self, block: &str, command: &str) {
        self.ok(&["prompt", block, command, "--command"]);
        self.ok(&["wait", block, "--state", "idle"]);
    }

    /// Has the model go on, after a compaction in mid-turn, with one more call of a tool.
    pub fn call_a_tool_after_the_next_compaction(&self) {
        let is_due = AtomicBool::new(false);
        self.api.answer(move |request| {
            let is_compaction = request.prompt.contains("summary of the conversation");
            let calls = is_due.swap(is_compaction, Ordering::Relaxed) && request.is_turn();
            calls.then(|| Reply { tool: Some(Tool::Shell("echo again".into())), ..Reply::say("") })
        });
    }

    /// Waits until `memory log` is exactly these, each as "reason route".
    #[track_caller]
    pub fn wait_deliveries(&self, block: &str, expected: &[&str]) {
        eventually(|| {
            let log = self.json(&["memory", "log", block]);
            let entries = log.as_array().expect("a list").iter();
            let found: Vec<_> = entries
                .map(|entry| format!("{} {}", entry["reason"], entry["route"]).replace('"', ""))
                .collect();
            let screen = || self.ok(&["read", block]);
            (found == expected)
                .then_some(())
                .ok_or_else(|| format!("{block} got {found:?}, showing:\n{}", screen().trim_end()))
        })
    }

    /// Takes Claude Code, real or fake, through each kind of reset and then a resume.
    #[track_caller]
    pub fn assert_notes_outlast_resets(&self, block: &str, route: &str) {
        self.turn(block, "first").assert_notes(1);
        self.turn(block, "second").assert_notes(1);
        for command in ["/clear", "/compact"] {
            self.slash(block, command);
            self.turn(block, "after a command").assert_notes(1);
        }
        let compacted = self.turn(block, "@@bash echo hi @@tokens 995000");
        assert!(compacted.text().contains("MOCK-SUMMARY"));
        if route == "hook" {
            compacted.assert_notes(1);
        }
        self.turn(block, "after an automatic compaction").assert_notes(1);
        self.ok(&["restart", block]);
        self.turn(block, "after a resume").assert_notes(1);
        let expected =
            ["startup", "clear", "compact", "compact"].map(|reason| format!("{reason} {route}"));
        self.wait_deliveries(block, &expected.each_ref().map(String::as_str));
    }
}
