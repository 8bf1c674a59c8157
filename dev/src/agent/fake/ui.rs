//! The fake agent's screen and turns.

use std::collections::VecDeque;
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustix::stdio::stdin;
use rustix::termios::{self, OptionalActions, Termios};
use serde_json::{Value, json};

use super::keys::{self, Key};
use super::session::{Session, new_uuid};
use super::{Options, model};

const COMPACTS_AT: u64 = 900_000;

enum Event {
    Key(Key),
    /// The answer to the call with this number.
    Answer(u64, Result<Value, model::Failure>),
    BackgroundEnded,
    HungUp,
}

enum Mode {
    Ready,
    Working,
    Menu(String, Vec<String>),
}

struct Ui<'a> {
    options: &'a Options,
    session: Session<'a>,
    cooked: Termios,
    events: (Sender<Event>, Receiver<Event>),
    mode: Mode,
    said: Vec<String>,
    draft: String,
    submitted: VecDeque<String>,
    background: usize,
    calls: u64,
}

pub fn run(options: Options) -> anyhow::Result<()> {
    // Raw before its first hook says that it is ready, or an Enter typed then would become a line feed.
    let cooked = termios::tcgetattr(stdin())?;
    make_raw(&cooked);
    let session = Session::open(&options)
        .inspect_err(|_| _ = termios::tcsetattr(stdin(), OptionalActions::Now, &cooked))?;
    let mut ui = Ui {
        options: &options,
        session,
        cooked,
        events: mpsc::channel(),
        mode: Mode::Ready,
        said: vec![match options.has("no-tips") {
            true => "A stand-in for Claude Code.\n ".into(),
            false => "A stand-in for Claude Code. Try: @@bash ls, @@slow 5, @@err 400".into(),
        }],
        draft: String::new(),
        submitted: options.prompt.iter().cloned().collect(),
        background: 0,
        calls: 0,
    };
    ui.take_terminal();
    let (sender, slowly, burst) =
        (ui.events.0.clone(), options.has("slow-reader"), options.has("burst"));
    if !options.has("deaf") {
        thread::spawn(move || {
            keys::read(slowly, burst, |key| drop(sender.send(Event::Key(key))));
            sender.send(Event::HungUp)
        });
    }
    ui.show(Mode::Ready, "idle", "");
    loop {
        match ui.submitted.pop_front() {
            Some(text) => ui.submit(&text)?,
            None => drop(ui.next_event()),
        }
    }
}

fn make_raw(cooked: &Termios) {
    let mut raw = cooked.clone();
    raw.make_raw();
    let _ = termios::tcsetattr(stdin(), OptionalActions::Now, &raw);
}

fn write(text: &str) {
    let mut stdout = std::io::stdout();
    let _ = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush());
}

impl Ui<'_> {
    fn take_terminal(&self) {
        make_raw(&self.cooked);
        write(if self.options.has("no-paste-mode") { "" } else { "\x1b[?2004h" });
    }

    fn leave_terminal(&self) {
        write("\x1b[?2004l\x1b[999B\r\n");
        let _ = termios::tcsetattr(stdin(), OptionalActions::Now, &self.cooked);
    }

    fn exit(&mut self) -> ! {
        self.session.hook("SessionEnd", json!({"reason": "prompt_input_exit"}));
        self.show(Mode::Ready, "clear", "");
        self.leave_terminal();
        std::process::exit(0)
    }

    fn show(&mut self, mode: Mode, state: &str, message: &str) {
        if !self.options.has("no-status") {
            let message = BASE64_STANDARD.encode(message);
            write(&format!("\x1b]7501;state={state}:app=claude-code:msg={message}\x07"));
        }
        if !self.options.has("no-title") {
            let sign = if matches!(mode, Mode::Working) { '◐' } else { '✳' };
            write(&format!("\x1b]0;{sign} Claude Code\x07"));
        }
        self.mode = mode;
        self.paint();
    }

    fn paint(&self) {
        let size = termios::tcgetwinsize(stdin()).map(|size| (size.ws_col, size.ws_row));
        let (cols, rows) = size.map_or((80, 24), |(cols, rows)| (cols.into(), rows.into()));
        let rule = "─".repeat(cols);
        let mut lines: Vec<String> =
            self.said.iter().flat_map(|said| said.lines()).map(String::from).collect();
        lines.extend([String::new(), rule.clone()]);
        let mut cursor = String::new();
        if let Mode::Menu(question, choices) = &self.mode {
            lines.push(format!(" {question}"));
            lines.extend(choices.iter().zip(1..).map(|(choice, number)| {
                format!(" {} {number}. {choice}", if number == 1 { '❯' } else { ' ' })
            }));
            lines.extend([String::new(), " esc to cancel".into()]);
        } else {
            let draft = match self.draft.lines().count() {
                _ if self.draft.len() < 30 && !self.draft.contains('\n') => self.draft.clone(),
                lines => format!("[Pasted text +{lines} lines]"),
            };
            let working = matches!(self.mode, Mode::Working);
            let hint = if working { "esc to interrupt" } else { "? for shortcuts" };
            let shells = (self.background > 0).then(|| format!(" · {} shell", self.background));
            cursor = format!("\x1b[2A\x1b[{}G", 3 + draft.chars().count());
            let footer = format!("  {hint}{}", shells.unwrap_or_default());
            lines.extend([format!("❯ {draft}"), rule, footer]);
        }
        let shown = lines[lines.len().saturating_sub(rows)..].iter();
        let shown: Vec<String> = shown.map(|line| line.chars().take(cols).collect()).collect();
        write(&format!("\x1b[?2026h\x1b[H\x1b[J{}{cursor}\x1b[?2026l", shown.join("\r\n")));
    }

    /// Waits for an event, and returns it unless it was for the input box.
    fn next_event(&mut self) -> Option<Event> {
        let in_menu = matches!(self.mode, Mode::Menu(..));
        match self.events.1.recv().unwrap_or(Event::HungUp) {
            Event::HungUp => std::process::exit(129),
            Event::BackgroundEnded => self.background -= 1,
            Event::Key(Key::CtrlC) if self.draft.is_empty() => self.exit(),
            Event::Key(Key::CtrlC) => self.draft.clear(),
            Event::Key(Key::CtrlZ) => {
                self.leave_terminal();
                let _ = rustix::process::kill_current_process_group(crate::Signal::TSTP);
                self.take_terminal();
            }
            event @ (Event::Answer(..) | Event::Key(Key::Esc)) => return Some(event),
            event if in_menu => return Some(event),
            Event::Key(Key::Paste(_)) if self.options.has("die-on-paste") => std::process::exit(1),
            Event::Key(Key::Paste(_)) if self.options.has("dialog-on-paste") => {
                self.submitted.push_back("/model".into());
            }
            Event::Key(Key::Text(text) | Key::Paste(text)) => self.draft += &text,
            Event::Key(Key::Backspace) => drop(self.draft.pop()),
            Event::Key(Key::Enter) if self.draft.is_empty() || self.options.has("ignore-enter") => {
            }
            Event::Key(Key::Enter) if self.draft.ends_with('\\') => self.draft.push('\n'),
            Event::Key(Key::Enter) => self.submitted.push_back(std::mem::take(&mut self.draft)),
        }
        self.paint();
        None
    }

    /// The number of the choice that is made, or `None` on Esc. Any Enter picks the first.
    fn choose(&mut self) -> Option<usize> {
        loop {
            match self.next_event() {
                Some(Event::Key(Key::Esc)) => return None,
                Some(Event::Key(Key::Enter)) => return Some(1),
                Some(Event::Key(Key::Text(text))) if text.parse::<usize>().is_ok() => {
                    return text.parse().ok();
                }
                _ => {}
            }
        }
    }

    fn submit(&mut self, text: &str) -> anyhow::Result<()> {
        self.said.extend([String::new(), format!("❯ {:.200}", text.replace('\n', " "))]);
        match text.trim() {
            "/exit" | "exit" => self.exit(),
            "/clear" => {
                self.said.clear();
                self.session.clear()?;
            }
            "/compact" => {
                self.show(Mode::Working, "working", "");
                self.session.compact("manual");
                self.show(Mode::Ready, "done", "");
            }
            "/model" => {
                self.mode = Mode::Menu("Select model".into(), vec!["Big".into(), "Small".into()]);
                self.paint();
                let choice = self.choose();
                self.said.extend(choice.map(|number| format!("Saved model {number}")));
                self.mode = Mode::Ready;
            }
            command if command.starts_with('/') => self.said.push("Unknown command".into()),
            command if command.starts_with('!') => self.said.push(shell(&command[1..])),
            _ => {
                // Like the real one, it is at work while its hooks run, however long they take.
                self.show(Mode::Working, "working", "");
                self.session.prompt(text);
                if self.turn().is_none() {
                    let note = json!([{"type": "text", "text": "[Request interrupted by user]"}]);
                    self.session.user(note);
                    self.said.push("  ⎿  Interrupted".into());
                    self.show(Mode::Ready, "idle", "");
                }
            }
        }
        self.paint();
        Ok(())
    }

    /// `None` if the user interrupts it.
    fn turn(&mut self) -> Option<()> {
        loop {
            let message = match self.ask()? {
                Ok(message) => message,
                Err(model::Failure { message: text, .. }) => {
                    self.session.record(json!({"type": "assistant", "isApiErrorMessage": true,
                        "message": {"role": "assistant", "content": [{"type": "text", "text": text}]}}));
                    self.session.hook("StopFailure", json!({"last_assistant_message": text}));
                    self.said.push(format!("∷ {text}"));
                    self.show(Mode::Ready, "error", &text);
                    return Some(());
                }
            };
            let (block, record) =
                (&message["content"][0], json!({"type": "assistant", "message": message}));
            if let Some(text) = block["text"].as_str() {
                let tasks = vec![json!({"type": "shell", "status": "running"}); self.background];
                let fields = json!({"last_assistant_message": text, "background_tasks": tasks});
                // The transcript lags behind the hook, as the real one does.
                self.session.hook("Stop", fields);
                self.session.record(record);
                self.said.push(format!("● {text}"));
                self.show(Mode::Ready, "done", "");
                return Some(());
            }
            self.session.record(record);
            self.use_tool(block)?;
            if message["usage"]["input_tokens"].as_u64() > Some(COMPACTS_AT) {
                self.session.compact("auto");
            }
        }
    }

    fn ask(&mut self) -> Option<Result<Value, model::Failure>> {
        self.calls += 1;
        let (sender, call, request) = (self.events.0.clone(), self.calls, self.session.request());
        thread::spawn(move || sender.send(Event::Answer(call, model::ask(&request))).is_ok());
        loop {
            match self.next_event() {
                Some(Event::Answer(number, answer)) if number == call => return Some(answer),
                Some(Event::Key(Key::Esc)) => return None,
                _ => {}
            }
        }
    }

    fn use_tool(&mut self, call: &Value) -> Option<()> {
        let (name, input) = (call["name"].as_str().unwrap_or_default(), &call["input"]);
        let mut fields = json!({"tool_name": name, "tool_input": input});
        self.session.hook("PreToolUse", fields.clone());
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let result = match name {
            "Bash" => {
                let command = text(&input["command"]);
                self.said.push(format!("  $ {command}"));
                if self.options.asks_permission {
                    let menu = Mode::Menu(
                        "Do you want to proceed?".into(),
                        vec!["Yes".into(), "No".into()],
                    );
                    let about = format!("approve Bash: {command}");
                    self.dialog(menu, "permission", &about, &fields)
                        .filter(|&choice| choice == 1)?;
                }
                if input["run_in_background"] == true {
                    self.background(command)
                } else {
                    shell(&command)
                }
            }
            "AskUserQuestion" => {
                let question = &input["questions"][0];
                let choices = question["options"].as_array().into_iter().flatten();
                let choices = choices.map(|choice| text(&choice["label"])).collect();
                let question = text(&question["question"]);
                let about = format!("answer: {question}");
                self.dialog(Mode::Menu(question, choices), "question", &about, &fields)?.to_string()
            }
            "Agent" => self.subagent(&input["prompt"]),
            _ => format!("no tool {name}"),
        };
        self.session
            .user(json!([{"type": "tool_result", "tool_use_id": call["id"], "content": result}]));
        fields["tool_response"] = json!({"stdout": result});
        self.session.hook("PostToolUse", fields);
        Some(())
    }

    fn dialog(&mut self, menu: Mode, kind: &str, about: &str, fields: &Value) -> Option<usize> {
        self.session.hook("PermissionRequest", fields.clone());
        self.show(menu, &format!("blocked:kind={kind}"), about);
        let choice = self.choose()?;
        self.show(Mode::Working, "working", "");
        Some(choice)
    }

    fn background(&mut self, command: String) -> String {
        self.background += 1;
        let sender = self.events.0.clone();
        thread::spawn(move || {
            shell(&command);
            sender.send(Event::BackgroundEnded).is_ok()
        });
        "Running in the background".into()
    }

    fn subagent(&mut self, prompt: &Value) -> String {
        let fields = json!({"agent_id": new_uuid(), "agent_type": "general-purpose"});
        self.session.hook("SubagentStart", fields.clone());
        let request = json!({"messages": [{"role": "user", "content": prompt}], "tools": [{}]});
        let answer = model::ask(&request).unwrap_or_default();
        self.session.hook("SubagentStop", fields);
        answer["content"][0]["text"].to_string()
    }
}

fn shell(command: &str) -> String {
    let output = Command::new("sh").args(["-c", command]).stdin(Stdio::null()).output();
    output.map_or_else(
        |error| error.to_string(),
        |output| String::from_utf8_lossy(&output.stdout).into(),
    )
}
