//! Shell completion. The shell's script calls this binary at each Tab, so it knows the live blocks.

use std::ffi::OsStr;
use std::time::Duration;

use clap::{Arg, CommandFactory, ValueHint};
use clap_complete::env::Shells;
use clap_complete::{ArgValueCompleter, CompleteEnv, CompletionCandidate};
use troupe_proto::client::{Client, IfAbsent};
use troupe_proto::config::Config;
use troupe_proto::error::Doing;
use troupe_proto::paths::Paths;
use troupe_proto::text::{clip, one_line, shell_word};
use troupe_proto::{Method, block, worktree};

use crate::Cli;
use crate::output::Outcome;
use crate::patience::patience;

/// Holds the shell's name when its script calls us.
const VARIABLE: &str = "TROUPE_COMPLETE";
/// A stuck server must not take the shell with it.
const PATIENCE: Duration = Duration::from_secs(2);

/// Words, each with what it is.
type Words = Vec<(String, String)>;

pub fn script(shell: &str) -> Outcome<String> {
    let mut script = Vec::new();
    if let Some(shell) = Shells::builtins().completer(shell) {
        shell
            .write_registration(VARIABLE, "troupe", "troupe", "troupe", &mut script)
            .doing("write the script")?;
    }
    Ok(String::from_utf8_lossy_owned(script))
}

/// Prints completions and exits, if that is what this process was started for.
pub fn answer_shell() {
    if std::env::var_os(VARIABLE).is_some() {
        let commands = || {
            // Until it is built, its subcommands have no arguments.
            let mut root = Cli::command();
            root.build();
            teach(root)
        };
        CompleteEnv::with_factory(commands).var(VARIABLE).complete();
    }
}

/// An argument's placeholder says what it takes, so a new command needs nothing here.
fn teach(command: clap::Command) -> clap::Command {
    command.mut_subcommands(teach).mut_args(|arg: Arg| {
        let words: fn() -> Option<Words> =
            match arg.get_value_names().and_then(<[_]>::first).map(|name| name.as_str()) {
                Some("B" | "TO") => blocks,
                Some("BRANCH") => branches,
                Some("HOST") => hosts,
                Some("DIR") => return arg.value_hint(ValueHint::DirPath),
                Some(choices) if choices.contains('|') => {
                    let choices: Words =
                        choices.split('|').map(|word| (word.into(), String::new())).collect();
                    return arg.add(ArgValueCompleter::new(move |typed: &OsStr| {
                        matching(choices.clone(), typed)
                    }));
                }
                _ => return arg,
            };
        arg.add(ArgValueCompleter::new(move |typed: &OsStr| {
            matching(words().unwrap_or_default(), typed)
        }))
    })
}

fn matching(words: Words, typed: &OsStr) -> Vec<CompletionCandidate> {
    // zsh and fish quote what they insert. bash does not.
    let is_bash = std::env::var_os("_CLAP_COMPLETE_COMP_TYPE").is_some();
    let typed = typed.to_string_lossy();
    let typed = typed.trim_start_matches(['\'', '"']);
    let candidate = |(word, help): (String, String)| {
        let help = (!help.is_empty()).then(|| one_line(&clip(&help, 50)).into());
        CompletionCandidate::new(if is_bash { shell_word(&word) } else { word }).help(help)
    };
    words.into_iter().filter(|(word, _)| word.starts_with(typed)).map(candidate).collect()
}

/// Starts no server.
fn ask<M: Method<Reply: 'static>>(params: M) -> Option<M::Reply> {
    // This machine's names would be wrong for another, and ssh is too slow for a Tab.
    if std::env::args_os().any(|word| word.as_encoded_bytes().starts_with(b"--host")) {
        return None;
    }
    let (sender, answer) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        sender.send(
            Paths::from_env()
                .and_then(|paths| Client::connect(&paths, IfAbsent::Fail)?.call(&params)),
        )
    });
    answer.recv_timeout(patience(PATIENCE)).ok()?.ok()
}

fn blocks() -> Option<Words> {
    let blocks = ask(block::List {})?;
    let names = blocks.iter().filter_map(|info| {
        Some((info.name.clone()?, format!("{} {}", info.id, info.argv.join(" "))))
    });
    let ids = blocks.iter().map(|info| {
        (info.id.to_string(), info.name.clone().unwrap_or_else(|| info.argv.join(" ")))
    });
    Some(names.chain(ids).collect())
}

fn branches() -> Option<Words> {
    let worktrees = ask(worktree::List { folder: std::env::current_dir().ok() })?;
    Some(
        worktrees
            .into_iter()
            .filter_map(|info| Some((info.branch?, info.path.display().to_string())))
            .collect(),
    )
}

fn hosts() -> Option<Words> {
    let config = Config::load(&Paths::from_env().ok()?.config_file()).ok()?;
    Some(config.hosts.into_keys().map(|name| (name, String::new())).collect())
}
