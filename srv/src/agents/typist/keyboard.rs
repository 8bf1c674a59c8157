//! Types a prompt: the paste, piece by piece, and then Enter.

use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};
use troupe_proto::Result;
use troupe_proto::agent::Hold;
use troupe_proto::units::Timestamp;
use troupe_proto::vt::{Key, KeyCode, Mods};

use super::{ECHO, READING, Typist};
use crate::agents::adapters::Adapter;
use crate::agents::features;
use crate::agents::queue::{Stage, exited, not_sent};
use crate::agents::recognise::{Identity, family};
use crate::agents::screen::{Input, is_mid_frame};
use crate::agents::track::{Fingerprint, Way};
use crate::console::Reserved;
use crate::procs;

/// For a program with no adapter. See [`Adapter::enter_gap`].
const ENTER_GAP: Duration = Duration::from_millis(200);
/// How much longer Enter waits for a program that is still at work.
const CATCHING_UP: Duration = Duration::from_secs(5);
/// What fits in a terminal's input buffer.
const PIECE: usize = 4000;
/// A piece is usually read within this, which is less than any timer can wait.
const AT_ONCE: Duration = Duration::from_micros(300);
const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";
const ERASE_LINE: &[u8] = b"\x15";

impl Typist<'_> {
    pub(super) async fn by_keyboard(&self) -> Result<()> {
        let Some(text) = self.begin().await? else { return Ok(()) };
        let target = self.afresh(|core| {
            let is_clear = core.hold(self.block).is_none()
                && core.queue.stage(self.prompt.id) == Some(&Stage::Typing);
            core.known.live.as_ref().filter(|_| is_clear)?.process
        });
        let Some(process) = target else {
            features::put_back(self.server, self.block).await;
            return self.advance(Stage::Queued).await;
        };

        let adapter = self.block.info().agent.and_then(|agent| Adapter::of(agent.kind));
        if text.starts_with('!') && adapter.is_some_and(|adapter| !adapter.takes_shell_commands) {
            return Err(not_sent("this CLI takes `!` only as a key; use `troupe keys` and `send`"));
        }
        let keyboard = self.block.console.reserve().map_err(not_sent)?;
        let print = Fingerprint::of(&text);
        self.paste(&keyboard, process, &text).await?;
        self.advance(Stage::Pasted(print.clone())).await?;
        self.press_enter(&keyboard, process, print).await
    }

    /// Takes up a prompt that the last server was typing when it went away.
    pub(super) async fn after_crash(&self) -> Result<()> {
        let console = &self.block.console;
        let process = self.afresh(|core| core.known.live.as_ref()?.process);
        let process = process.filter(|process| process.has_terminal(console));
        let process = process.ok_or_else(exited)?;
        let keyboard = console.reserve().map_err(not_sent)?;
        match &self.prompt.stage {
            Stage::Pasted(print) if console.last_input().is_none() => {
                return self.press_enter(&keyboard, process, print.clone()).await;
            }
            // Or the agent would take the user's next keys for the rest of the paste.
            Stage::Typing if console.with(|term| term.modes().bracketed_paste) => {
                let _ = keyboard.write(PASTE_END).await;
            }
            _ => {}
        }
        Err(not_sent("the server went away while typing it; part of it may be in the input box"))
    }

    /// Each piece goes once the one before it was read, and the agent is seen to be there still.
    async fn paste(&self, keyboard: &Reserved<'_>, process: Identity, text: &str) -> Result<()> {
        let console = &self.block.console;
        let reads_lines = console.is_line_buffered();
        if reads_lines && text.contains('\n') {
            let why = "this program reads a line at a time, and the prompt has several";
            return Err(not_sent(why));
        }
        let mut bytes = Vec::new();
        // Outside a paste, a line feed is the new line that does not submit.
        console.with(|term| match term.modes().bracketed_paste {
            true => term.encode_paste(text.as_bytes(), &mut bytes),
            false => bytes.extend(text.as_bytes()),
        });
        let is_bracketed = bytes.starts_with(PASTE_START);
        // If the agent is the block's own program, the terminal ends with it.
        let is_under_shell = self.block.info().pid != Some(process.pid);

        let is_there = || process.has_terminal(console).ok_or_else(exited);
        let pieces: Vec<_> = match reads_lines && !is_under_shell {
            true => vec![&bytes[..]],
            false => pieces(&bytes, is_under_shell).collect(),
        };
        let mut written = 0;
        let pasting = async {
            for piece in pieces {
                is_there()?;
                keyboard.write(piece).await.map_err(not_sent)?;
                written += 1;
                if reads_lines && is_under_shell {
                    keyboard.hand_over().await.map_err(not_sent)?;
                }
                let is_read = || is_there().map(|()| keyboard.is_all_read());
                wait_until("the agent is not reading its terminal", is_read).await?;
            }
            is_there()
        };
        let Err(error) = pasting.await else { return Ok(()) };

        // Nobody may be left inside the paste, and no shell with a piece of it at its prompt.
        keyboard.discard_unread();
        let is_gone = is_there().is_err();
        if is_bracketed && if is_gone { written == 1 } else { written > 1 } {
            let _ = keyboard.write(PASTE_END).await;
        }
        if is_gone && written > 0 {
            let _ = keyboard.write(ERASE_LINE).await;
        }
        Err(error)
    }

    async fn press_enter(
        &self,
        keyboard: &Reserved<'_>,
        process: Identity,
        print: Fingerprint,
    ) -> Result<()> {
        let console = &self.block.console;
        let adapter = self.afresh(|core| Adapter::of(core.known.live.as_ref()?.tracker.kind));
        let shows_draft = || {
            self.afresh(|core| {
                let live = core.known.live.as_ref().filter(|_| process.has_terminal(console));
                let tracker = &live.ok_or_else(exited)?.tracker;
                if tracker.hold(Timestamp::now()) == Some(Hold::Dialog) {
                    return Err(not_sent("a dialog opened while it was being typed"));
                }
                Ok(adapter.is_none()
                    || (tracker.sight().input == Input::Draft && !is_mid_frame(console)))
            })
        };
        let unseen = "it never showed in the input box";
        wait_until(unseen, shows_draft).await?;
        sleep(adapter.map_or(ENTER_GAP, |adapter| adapter.enter_gap)).await;
        // On a busy machine, a CLI may have had no time yet to see that the gap is over.
        let is_busy = |pid| {
            procs::is_busy(pid) && procs::process(pid).map(|it| it.group) == console.foreground()
        };
        let is_waiting = || Ok(!family(process.pid).into_iter().any(is_busy));
        let _ = timeout(CATCHING_UP, wait_until("", is_waiting)).await;
        self.expect(print, if self.prompt.new.command { Way::Command } else { Way::Typed }).await?;
        // Nothing is awaited between the last check and the key.
        wait_until(unseen, shows_draft).await?;
        let mut enter = Vec::new();
        console.with(|term| term.encode_key(Key::new(KeyCode::Enter, Mods::empty()), &mut enter));
        keyboard.write(&enter).await.map_err(not_sent)
    }
}

/// A shell reads the piece that its agent dies without reading. So under one, a line break only ever
/// begins a piece, and no piece holds a line that would run.
fn pieces(paste: &[u8], is_under_shell: bool) -> impl Iterator<Item = &[u8]> {
    // The first is no text yet, so an agent that hangs gets none.
    let (start, text) =
        paste.split_at(if paste.starts_with(PASTE_START) { PASTE_START.len() } else { 0 });
    // Nor is the last cut in two: after a pause, Gemini CLI would take its first byte for Esc.
    let (text, end) = text.split_at(text.strip_suffix(PASTE_END).unwrap_or(text).len());
    let lines = text.chunk_by(move |_, next| !(is_under_shell && matches!(next, b'\r' | b'\n')));
    [start].into_iter().chain(lines).chain([end]).flat_map(|line| line.chunks(PIECE))
}

/// Polls: nothing tells when a program has read its terminal.
async fn wait_until(otherwise: &str, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    let began = Instant::now();
    while !holds()? {
        match began.elapsed() {
            waited if waited < AT_ONCE => tokio::task::yield_now().await,
            waited if waited < READING => sleep((waited / 4).min(ECHO)).await,
            _ => return Err(not_sent(otherwise)),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn under_a_shell_no_piece_ends_a_line_of_text() {
        let paste = b"\x1b[200~one\rtwo\n\nthree\x1b[201~";
        let cut = |is_under_shell| -> Vec<_> {
            pieces(paste, is_under_shell).map(String::from_utf8_lossy).collect()
        };
        assert_eq!(cut(true), ["\x1b[200~", "one", "\rtwo", "\n", "\nthree", "\x1b[201~"]);
        assert_eq!(cut(false), ["\x1b[200~", "one\rtwo\n\nthree", "\x1b[201~"]);
    }

    #[test]
    fn the_end_of_a_paste_is_never_split() {
        let paste = [PASTE_START, &[b'x'; PIECE - 1], PASTE_END].concat();
        assert_eq!(pieces(&paste, false).last(), Some(PASTE_END));
    }
}
