//! Interactive shells: prompt marks with no edit to the user's files, and `block.run`.

mod run;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use troupe_proto::Result;
use troupe_proto::error::Doing;
use troupe_proto::text::shell_word;

use crate::agents::Adapter;
use crate::console::Console;
use crate::procs;
use crate::runtime::Launch;

/// How long a paste waits for a shell's prompt. A shell may have been told never to bracket one.
const PASTE_GRACE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Bash,
    Zsh,
    Fish,
    Posix,
}

impl Dialect {
    /// `None` unless `argv` starts a shell that reads commands from its terminal.
    pub fn of(argv: &[String]) -> Option<Dialect> {
        let (program, args) = argv.split_first()?;
        let dialect = match program.rsplit('/').next()?.trim_start_matches('-') {
            "bash" => Dialect::Bash,
            "zsh" => Dialect::Zsh,
            "fish" => Dialect::Fish,
            "sh" | "dash" | "ash" | "ksh" | "mksh" | "oksh" | "yash" => Dialect::Posix,
            _ => return None,
        };
        let mut args = args.iter().map(String::as_str);
        while let Some(arg) = args.next() {
            match arg {
                "--rcfile" | "--init-file" | "--init-command" | "-o" | "+o" | "-O" | "+O" => {
                    args.next();
                }
                "-C" if dialect == Dialect::Fish => _ = args.next(),
                _ if arg.starts_with("--command") => return None,
                _ if arg.starts_with("--") => {}
                _ if arg.starts_with(['-', '+']) && !arg.contains('c') => {}
                _ => return None,
            }
        }
        Some(dialect)
    }

    /// The file that makes this shell mark its prompts. Reading it twice does no harm.
    fn marks(self, state: &Path) -> Result<PathBuf> {
        let (name, marks) = match self {
            Dialect::Bash => ("marks.bash", include_str!("marks.bash")),
            Dialect::Zsh => ("marks.zsh", include_str!("marks.zsh")),
            Dialect::Fish => ("marks.fish", include_str!("marks.fish")),
            Dialect::Posix => ("marks.sh", include_str!("marks.sh")),
        };
        let wrappers: String = Adapter::commands().map(|command| self.wrapper(command)).collect();
        install(state, name, &format!("{marks}{wrappers}"))
    }

    /// Gives an agent that is typed here our hooks, unless the user has a function of that name.
    fn wrapper(self, name: &str) -> String {
        let launch = format!("\"$TROUPE_BIN\" launch -- {name}");
        match self {
            Dialect::Bash => format!(
                "if ! declare -F {name} >/dev/null && type -P {name} >/dev/null; then function {name} {{ {launch} \"$@\"; }}; fi\n"
            ),
            // At the first prompt, since this is read before .zshrc.
            Dialect::Zsh => format!(
                "__troupe_{name}() {{ precmd_functions=(${{precmd_functions:#__troupe_{name}}}); (( $+functions[{name}] )) || ! whence -p {name} >/dev/null || function {name} {{ {launch} \"$@\"; }} }}; precmd_functions+=(__troupe_{name})\n"
            ),
            Dialect::Fish => format!(
                "if not functions -q {name}; and command -q {name}; function {name}; {launch} $argv; end; end\n"
            ),
            Dialect::Posix => format!(
                "case $(command -v {name}) in /*) eval '{name}() {{ {launch} \"$@\"; }}' ;; esac\n"
            ),
        }
    }

    fn source(self, file: &Path) -> String {
        let command = if self == Dialect::Fish { "source" } else { "." };
        format!("{command} {}", shell_word(&file.to_string_lossy()))
    }

    /// What to type at a prompt so that the shell reads `file`, and runs nothing that was left there.
    fn keys_to_source(self, file: &Path, has_marks: bool) -> String {
        // `S` leaves vi's command mode, and the next key goes to the end of the line. In zsh and fish
        // a draft can have several lines, so a key that their marks bind drops it first.
        let to_end = match self {
            Dialect::Bash => "S\x1b[F",
            Dialect::Zsh if has_marks => "\x18\x1e\x18\x1eS\x05",
            Dialect::Fish => "\x1b[24;8~S\x05",
            Dialect::Zsh | Dialect::Posix => "S\x05",
        };
        // Behind the words of an unfinished command, a group is a syntax error and not more arguments.
        let (open, close) = match self {
            Dialect::Fish => ("begin;", "end"),
            // A plugin may close each brace as it is typed.
            Dialect::Zsh => ("if :; then", "fi"),
            Dialect::Bash | Dialect::Posix => ("{", "}"),
        };
        // The first space is for Ctrl-U, which rings the bell in an empty line, and the second keeps
        // ours out of fish's history.
        format!("{to_end} \x15 {open} {}; {close}\r", self.source(file))
    }
}

fn install(state: &Path, name: &str, text: &str) -> Result<PathBuf> {
    let file = state.join("shell").join(name);
    if !fs::read_to_string(&file).is_ok_and(|present| present == text) {
        // A shell may be reading the old one.
        let fresh = file.with_file_name("new");
        let written =
            fs::create_dir_all(state.join("shell")).and_then(|()| fs::write(&fresh, text));
        written
            .and_then(|()| fs::rename(fresh, &file))
            .doing(format_args!("write {}", file.display()))?;
    }
    Ok(file)
}

/// A shell turns bracketed paste off between prompts, and would run each line of a paste that came then.
pub async fn await_paste_mode(console: &Console) {
    let mut changes = console.subscribe();
    let is_due = || {
        !console.with(|term| term.modes().bracketed_paste)
            && console.foreground().and_then(procs::argv).is_some_and(|argv| has_editor(&argv))
    };
    let waiting = async { while is_due() && changes.changed().await.is_ok() {} };
    let _ = tokio::time::timeout(PASTE_GRACE, waiting).await;
}

fn has_editor(argv: &[String]) -> bool {
    Dialect::of(argv).is_some_and(|dialect| dialect != Dialect::Posix)
        && !argv.iter().any(|arg| arg == "--noediting")
}

/// Has an interactive shell read our marks after the user's own files. One that cannot be told to,
/// such as a login bash, gets them with its first `run`; so does any when the disk is full.
pub fn integrate(state: &Path, launch: &mut Launch) {
    let _ = try_integrate(state, launch);
}

fn try_integrate(state: &Path, Launch { argv, env, .. }: &mut Launch) -> Result<()> {
    let Some(dialect) = Dialect::of(argv) else { return Ok(()) };
    let only = |allowed: &[&str]| argv[1..].iter().all(|arg| allowed.contains(&arg.as_str()));
    let marks = dialect.source(&dialect.marks(state)?);
    match dialect {
        Dialect::Bash if only(&["-i", "--noprofile"]) => {
            let rc =
                install(state, "bashrc", &format!("[ ! -e ~/.bashrc ] || . ~/.bashrc\n{marks}\n"))?;
            argv.splice(1..1, ["--rcfile".into(), rc.display().to_string()]);
        }
        Dialect::Zsh if only(&["-i", "-l", "--login"]) => {
            let zshenv =
                install(state, ".zshenv", &format!("{}{marks}\n", include_str!("zshenv.zsh")))?;
            let ours = zshenv.parent().unwrap_or(state).display().to_string();
            if let Some(theirs) = env.insert("ZDOTDIR".into(), ours) {
                env.insert("TROUPE_ZDOTDIR".into(), theirs);
            }
        }
        Dialect::Fish => drop(argv.splice(1..1, ["--init-command".into(), marks])),
        _ => {}
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_shell_that_reads_its_terminal_has_a_dialect() {
        let of = |line: &str| Dialect::of(&line.split(' ').map(String::from).collect::<Vec<_>>());
        assert_eq!(of("/bin/bash --norc --rcfile x -il"), Some(Dialect::Bash));
        assert_eq!(of("-zsh"), Some(Dialect::Zsh));
        assert_eq!(of("fish -C x"), Some(Dialect::Fish));
        for line in ["sh -c x", "bash -lc x", "bash script.sh", "fish --command=x", "python3"] {
            assert_eq!(of(line), None, "{line}");
        }
    }
}
