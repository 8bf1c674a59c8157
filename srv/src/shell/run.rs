//! `block.run`: one command in a live shell, with its output alone and its exit code.
//!
//! The command goes in a file, and the shell is only told to read that. So its length, quotes, tabs
//! and line breaks mean nothing to the line editor, and an unclosed quote is an error, not a hang.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use troupe_proto::block::{Ran, Run, Status};
use troupe_proto::client::new_key;
use troupe_proto::error::Doing;
use troupe_proto::rpc::RequestKey;
use troupe_proto::text::{clip, one_line, shell_word};
use troupe_proto::{BlockInfo, ErrorKind, Result, fail};
use troupe_term::plain_text;

use super::{Dialect, has_editor};
use crate::actor::blocking;
use crate::blocks::Block;
use crate::console::{Captured, Phase};
use crate::listener::{Call, Handler};
use crate::procs;

/// How long something else may have the terminal before `run` gives up.
const BUSY_GRACE: Duration = Duration::from_secs(3);
/// The same before the first prompt: some people's rc files are slow.
const START_GRACE: Duration = Duration::from_secs(30);
/// How long a shell that seemed ready has to begin the command. Some prompts are slow to draw.
const BEGIN_GRACE: Duration = Duration::from_secs(10);
/// A program can end, and hand the terminal back, with no output to say so.
const BUSY_RECHECK: Duration = Duration::from_millis(50);
/// After this long with no output, a look is taken at whether the shell has replaced itself.
const EXEC_RECHECK: Duration = Duration::from_millis(100);
/// Holds the command's tag and the shell's pid, and so is true of a process only after an `exec`.
const RUN_VARIABLE: &str = "TROUPE_RUN";
/// Output is kept this long after its answer, in case that is lost with the server.
const KEEP_OUTPUT: Duration = Duration::from_secs(2);

/// Dropping it withdraws a command that the shell has not read yet.
struct Command {
    block: Arc<Block>,
    key: RequestKey,
    tag: String,
    file: PathBuf,
}

impl Handler for Run {
    fn weigh(reply: &Ran) -> usize {
        reply.output.len()
    }

    async fn handle(self, call: &Call) -> Result<Ran> {
        let block = call.server.blocks.find(&self.block)?;
        if self.command.contains('\0') {
            fail!(InvalidParams, "the command holds a NUL byte, which no shell can be given");
        }
        let key = call.key.unwrap_or_else(new_key);
        let tag = format!("{key:x}");
        let command = Command { file: block.run_folder().join(&tag), block, key, tag };
        call.within(self.timeout, command.carry_out(call, &self.command)).await.transpose()?;

        let Some(Captured { raw, exit_code }) = command.block.console.captured(&command.tag) else {
            let id = command.block.id;
            fail!(Timeout, "timed out before {id} began the command; see `troupe read {id}`");
        };
        let Some(raw) = raw else {
            fail!(
                TooLarge,
                "the command printed over {} MB; send its output to a file",
                Captured::LIMIT >> 20
            );
        };
        let output = if raw.len() < 16 << 10 {
            plain_text(&raw)
        } else {
            blocking(move || plain_text(&raw)).await?
        };
        Ok(Ran { output, exit_code })
    }
}

impl Command {
    async fn carry_out(&self, call: &Call, text: &str) -> Result<()> {
        let Block { id, console, .. } = &*self.block;
        let mut changes = console.subscribe();
        let typed_before = console.input_state(Some(self.key)).is_some();
        // One that was typed before a crash is under way already, whoever's turn it now is.
        let _turn = if typed_before {
            self.block.run_turn.try_lock().ok()
        } else {
            Some(self.block.run_turn.lock().await)
        };
        let is_spawned = |info: &BlockInfo| info.status != Status::Starting || info.pid.is_some();
        let pid = self.block.wait_for(|info| is_spawned(info).then_some(info.pid)).await?;
        if console.capture_ended(&self.tag).is_none() {
            let mut line = String::new();
            if !typed_before {
                let dialect = self.shell().await?;
                let script = self.script(
                    dialect,
                    &dialect.source(&dialect.marks(&call.server.paths.state)?),
                    text,
                );
                let written = fs::create_dir_all(self.block.run_folder())
                    .and_then(|()| fs::write(&self.file, script));
                written.doing("write the command for the shell")?;
                line = dialect.keys_to_source(&self.file, console.shell_phase() == Phase::Waiting);
            }
            console.write(Some(self.key), |_, out| out.extend(line.bytes())).await?;
        }
        let grace = if console.shell_phase() == Phase::Waiting { BEGIN_GRACE } else { START_GRACE };
        let begin_by = tokio::time::Instant::now() + grace;
        let mut has_looked = false;
        while let ended @ (None | Some(false)) = console.capture_ended(&self.tag) {
            tokio::select! {
                biased;
                _ = changes.changed() => has_looked = false,
                // The line went into an unfinished command, or to a shell that cannot read the file.
                () = tokio::time::sleep_until(begin_by), if ended.is_none() => {
                    fail!(Refused, "the shell of {id} did not begin the command; see `troupe read {id}`, or interrupt it with `troupe keys {id} C-c`");
                }
                _ = self.block.wait_for(|info| (!info.status.is_live() || info.pid.is_some_and(|now| Some(now) != pid)).then_some(())) => {
                    fail!(NotRunning, "{id} closed before the command finished; `troupe start {id}` opens it again");
                }
                () = tokio::time::sleep(EXEC_RECHECK), if ended.is_some() && !has_looked => {
                    has_looked = true;
                    if self.became_another_shell() {
                        console.end_capture_by_exec(&self.tag);
                    }
                }
            }
        }
        Ok(())
    }

    /// As by `exec bash`, which leaves nobody to mark the command's end.
    fn became_another_shell(&self) -> bool {
        let Some(pid) = self.block.console.foreground() else { return false };
        let ours = (RUN_VARIABLE.to_owned(), format!("{}:{pid}", self.tag));
        procs::argv(pid).is_some_and(|argv| Dialect::of(&argv).is_some())
            && procs::environ(pid).is_some_and(|env| env.contains(&ours))
    }

    /// Waits a little for a shell to be what reads the terminal: typing into anything else could do harm.
    async fn shell(&self) -> Result<Dialect> {
        let Block { id, console, .. } = &*self.block;
        let (began, mut changes) = (std::time::Instant::now(), console.subscribe());
        loop {
            let info = self.block.info();
            if !info.status.is_live() {
                fail!(NotRunning, "{id} is {}; `troupe start {id}` starts it", info.status);
            }
            if info.pid.is_none() {
                fail!(
                    Unsupported,
                    "{id} has no real shell to run commands in, under runtime = \"memory\""
                );
            }
            let leader = console.foreground();
            let argv = leader.and_then(procs::argv).unwrap_or_default();
            let (dialect, phase) = (Dialect::of(&argv), console.shell_phase());
            // A builtin such as `read`, in a command or an rc file, would take our line as its answer.
            // A shell that makes no marks is told to be at its prompt by its line editor, or else by
            // not being the one that was given the command.
            let is_first = leader == info.pid && info.shell && !has_editor(&info.argv);
            let may_be_asking = match phase {
                Phase::Waiting => false,
                Phase::Unmarked => has_editor(&argv),
                Phase::Running => has_editor(&argv) || is_first,
            };
            let in_builtin = dialect.is_some() && may_be_asking && !console.has_line_editor();
            if let Some(dialect) = dialect.filter(|_| !in_builtin) {
                return Ok(dialect);
            }
            let starting =
                phase == Phase::Unmarked && (has_editor(&argv) || has_editor(&info.argv));
            if began.elapsed() > if starting { START_GRACE } else { BUSY_GRACE } {
                let program = argv.first().filter(|_| !in_builtin);
                let program = program.map_or("a command".into(), |name| format!("{name:?}"));
                return Err(ErrorKind::Refused.with(format_args!(
                    "{id} is running {program}, not waiting at a shell prompt; wait for it, or use `troupe send`"
                )));
            }
            let _ = tokio::time::timeout(BUSY_RECHECK, changes.changed()).await;
        }
    }

    /// Marks go to `/dev/tty`, since a command may have sent the shell's output elsewhere for good.
    fn script(&self, dialect: Dialect, marks: &str, text: &str) -> String {
        let (tag, shown) = (&self.tag, shell_word(&one_line(&clip(text, 500))));
        let show = format!("printf '\\033[2m%s\\033[22m\\n' {shown} >/dev/tty");
        let begin = format!("printf '\\033]133;C;troupe={tag}\\007' >/dev/tty");
        let end = |code| format!("printf '\\033]133;D;%s;troupe={tag}\\007' {code} >/dev/tty");
        if dialect == Dialect::Fish {
            let remember =
                format!("set -g __troupe_run {tag}; set -gx {RUN_VARIABLE} {tag}:$fish_pid");
            // The space keeps a command that starts with a dash from being an option of `eval`.
            let (eval, end) = (format!("eval ' '{}", shell_word(text)), end("$status"));
            return format!("{marks}\n{remember}\n{show}\n{begin}\n{eval}\n{end}\n");
        }
        let untraced = |lines: &str| format!("{{ {lines}; }} 2>/dev/null");
        let remember = format!("__troupe_run={tag}; export {RUN_VARIABLE}={tag}:$$");
        let (before, end) =
            (untraced(&format!("{marks}; {remember}; {show}; {begin}")), untraced(&end("$?")));
        // Beginning again leaves out what `set -x` prints of the `eval` itself.
        let eval = format!("eval {}", shell_word(&format!("{}\n{text}", untraced(&begin))));
        match dialect {
            // After an interrupt, zsh pads the line before it runs its prompt hooks.
            Dialect::Zsh => format!("{before}; {{ {eval} }} always {{ {end} }}\n"),
            _ => format!("{before}; {eval}; {end}\n"),
        }
    }
}

impl Drop for Command {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.file);
        let (console, tag) = (self.block.console.clone(), std::mem::take(&mut self.tag));
        tokio::spawn(async move {
            tokio::time::sleep(KEEP_OUTPUT).await;
            console.forget_capture(&tag);
        });
    }
}
