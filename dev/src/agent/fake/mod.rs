//! A stand-in for Claude Code: `troupe-dev` under the name `claude`.
//!
//! It asks the mock API as the real one does, and has its flags (`--plugin-dir`, `--resume`,
//! `--session-id`, `--permission-mode manual`, `--bare`, `--safe-mode`, `-p`), hooks, transcript,
//! status reports, titles and screen. It knows `/compact`, `/clear`, `/model`, `/exit`, `!command`
//! and the tools `Bash` (also with `run_in_background`), `Agent` and `AskUserQuestion`.
//!
//! `FAKE_AGENT` is a list of quirks, with commas between them:
//!
//! | Quirk | The agent |
//! |---|---|
//! | `no-status`, `no-title`, `no-hooks`, `no-transcript` | withholds that evidence |
//! | `no-tips` | leaves the directives out of its greeting |
//! | `no-session-start` | runs every hook but SessionStart |
//! | `no-paste-mode` | does not ask for bracketed paste |
//! | `burst` | takes an Enter within 120 ms of text for a new line |
//! | `slow-reader` | reads 1 KB every 5 ms |
//! | `deaf` | never reads |
//! | `ignore-enter` | never submits |
//! | `dialog-on-paste` | opens a dialog when text is pasted |
//! | `die-on-paste` | exits 1 when text is pasted |

mod hooks;
mod keys;
mod model;
mod session;
mod ui;

use std::io::Read;
use std::path::PathBuf;

use serde_json::json;

/// The command line and the quirks.
#[derive(Default)]
struct Options {
    plugins: Vec<PathBuf>,
    resume: Option<String>,
    session_id: Option<String>,
    model: String,
    system_prompt: String,
    asks_permission: bool,
    print: bool,
    prompt: Option<String>,
    quirks: Vec<String>,
}

impl Options {
    fn parse() -> Options {
        const WITH_VALUE: &str = "--plugin-dir --resume --session-id --model --system-prompt \
            --permission-mode --settings --mcp-config --allowedTools --output-format --tools \
            --effort --setting-sources --append-system-prompt --add-dir";
        let quirks = std::env::var("FAKE_AGENT").unwrap_or_default();
        let quirks = quirks.split(',').map(String::from).collect();
        let mut options = Options { quirks, model: "fake".into(), ..Options::default() };
        let mut args = std::env::args().skip(1);
        while let Some(arg) = args.next() {
            let (flag, value) = match arg.split_once('=') {
                Some((flag, value)) if flag.starts_with("--") => (flag, value.to_owned()),
                _ if WITH_VALUE.split(' ').any(|flag| flag == arg) => {
                    (&*arg, args.next().unwrap_or_default())
                }
                _ => (&*arg, String::new()),
            };
            match flag {
                "--plugin-dir" => options.plugins.push(value.into()),
                "--resume" => options.resume = Some(value),
                "--session-id" => options.session_id = Some(value),
                "--model" => options.model = value,
                "--system-prompt" => options.system_prompt = value,
                "--permission-mode" => options.asks_permission = value == "manual",
                "--bare" | "--safe-mode" => options.quirks.push("no-hooks".into()),
                "-p" | "--print" => options.print = true,
                _ if flag.starts_with('-') => {}
                _ => options.prompt = Some(arg.clone()),
            }
        }
        options
    }

    fn has(&self, quirk: &str) -> bool {
        self.quirks.iter().any(|known| known == quirk)
    }
}

pub fn run() -> anyhow::Result<()> {
    if std::env::args().any(|arg| arg == "--version") {
        println!("a stand-in for Claude Code");
        return Ok(());
    }
    let options = Options::parse();
    if options.print { print(options) } else { ui::run(options) }
}

/// Print mode, as with `--output-format json --tools ""`.
fn print(options: Options) -> anyhow::Result<()> {
    let mut prompt = options.prompt.unwrap_or_default();
    std::io::stdin().read_to_string(&mut prompt)?;
    let body = json!({"model": options.model, "system": options.system_prompt,
        "messages": [{"role": "user", "content": prompt}]});
    let answer = model::ask(&body);
    let mut result = json!({"type": "result", "subtype": "success", "is_error": answer.is_err(),
        "total_cost_usd": 0, "usage": {"input_tokens": 0, "output_tokens": 0}});
    match &answer {
        Ok(message) => {
            result["result"] = message["content"][0]["text"].clone();
            result["usage"] = message["usage"].clone();
            result["total_cost_usd"] = json!(0.00013);
        }
        Err(failure) => {
            result["result"] = failure.message.clone().into();
            result["api_error_status"] = failure.status.into();
            result["api_error_type"] = failure.kind.clone();
        }
    }
    println!("{result}");
    std::process::exit(answer.is_err().into())
}
