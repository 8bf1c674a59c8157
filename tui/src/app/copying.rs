//! Copy mode's dealings with the server, the clipboard and the editor.

use troupe_proto::BlockId;
use troupe_proto::block::New;
use troupe_proto::config::{Action, CopyKeys};
use troupe_proto::layout::{Place, RenameTab};
use troupe_proto::view::{Frozen, Page, ToServer};

use super::requests::Hold;
use super::{App, Tone};
use crate::copy::{CopyMode, Outcome};

/// What copy mode does once the text that it is waiting for has come.
pub type Step = Box<dyn FnOnce(&mut CopyMode) -> Outcome>;

/// Runs on the server's machine, with the block to read as `$1`. Its own block goes when it is done.
const EDIT: &str = r#"file=$(mktemp) || exit
trap 'rm -f "$file"' EXIT; trap exit HUP TERM
editor=${VISUAL:-${EDITOR:-vi}}
case ${editor##*/} in vi | vim | nvim) editor="$editor +" ;; esac
printf '\033]2;history of %s\007' "$1"
"$TROUPE_BIN" read "$1" --all > "$file" && eval "$editor \"\$file\"" || exit
rm -f "$file"; exec "$TROUPE_BIN" rm "$TROUPE_BLOCK""#;

impl App {
    pub(super) fn is_frozen(&self, block: BlockId) -> bool {
        self.copy.as_ref().is_some_and(|copy| copy.block == block)
    }

    /// Whether keys go to copy mode.
    pub(super) fn is_copying(&self) -> bool {
        self.server.nav.focus().is_some_and(|block| self.is_frozen(block))
    }

    /// Does `step` in a block's copy mode, entering it first if need be.
    pub(super) fn copy_mode(
        &mut self,
        block: BlockId,
        passing: bool,
        step: impl FnOnce(&mut CopyMode) -> Outcome + 'static,
    ) {
        if self.is_frozen(block) {
            return self.in_copy_mode(|copy| {
                copy.passing &= passing;
                step(copy)
            });
        }
        self.copy = None;
        self.fetch(ToServer::Freeze(block), move |copy| {
            copy.passing = passing;
            step(copy)
        });
    }

    fn fetch(&mut self, message: ToServer, step: impl FnOnce(&mut CopyMode) -> Outcome + 'static) {
        self.server.link.send(message);
        self.requests.hold(Hold::Text);
        self.step = Some(Box::new(step));
    }

    pub(super) fn frozen(&mut self, frozen: Option<Frozen>) {
        let named = |name| std::env::var(name).ok().filter(|editor| !editor.is_empty());
        let editor = named("VISUAL").or_else(|| named("EDITOR"));
        let emacs = editor.is_some_and(|editor| editor.contains("emacs"));
        let keys =
            self.config.keys.copy.unwrap_or(if emacs { CopyKeys::Emacs } else { CopyKeys::Vi });
        self.copy = frozen.map(|frozen| {
            let (area, corner) = self.viewport(frozen.block);
            CopyMode::new(frozen, keys, corner, area.height)
        });
        self.resume();
    }

    pub(super) fn older(&mut self, page: Page) {
        if let Some(copy) = &mut self.copy {
            copy.add(page);
        }
        self.resume();
    }

    pub(super) fn resume(&mut self) {
        self.requests.release(Hold::Text);
        if let Some(step) = self.step.take() {
            self.in_copy_mode(step);
        }
    }

    pub(super) fn in_copy_mode(&mut self, step: impl FnOnce(&mut CopyMode) -> Outcome) {
        let Some(copy) = &mut self.copy else { return };
        self.dirty = true;
        match step(copy) {
            Outcome::Stay if copy.runs_low() => {
                let older = copy.ask_for_older(false);
                self.fetch(older, |_| Outcome::Stay)
            }
            Outcome::Stay => {}
            Outcome::NeedsMore(command) => {
                let older = copy.ask_for_older(true);
                self.fetch(older, move |copy| copy.run(command))
            }
            Outcome::Leave => self.leave_copy_mode(),
            Outcome::Copy(text) => {
                self.leave_copy_mode();
                self.copied(text);
            }
            Outcome::Edit => {
                self.leave_copy_mode();
                self.act(Action::EditHistory);
            }
        }
    }

    pub(super) fn leave_copy_mode(&mut self) {
        (self.copy, self.dirty) = (None, true);
        self.server.link.send(ToServer::Thaw);
    }

    /// The user copied this.
    pub(super) fn copied(&mut self, text: String) {
        self.dirty = true;
        match text.lines().count() {
            0 => return,
            1 => self.say(Tone::Plain, "copied"),
            lines => self.say(Tone::Plain, format!("copied {lines} lines")),
        }
        self.copy_out(text.into_bytes());
    }

    pub(super) fn copy_out(&mut self, text: Vec<u8>) {
        self.host.copy(&text);
        self.clipboard = text;
    }

    pub(super) fn edit_history(&mut self, block: BlockId) {
        let argv = ["sh", "-c", EDIT, "history", &block.to_string()].map(String::from).into();
        let place = Place { target: Some(block.to_string()), ..Place::default() };
        let cwd = self.server.blocks.get(&block).map(|info| info.cwd.clone());
        let base_env = self.server.link.endpoint().env.clone();
        let new = New { argv, place, cwd, cwd_or_above: true, base_env, ..New::default() };
        self.ask(&new, move |app, info| {
            app.server.go(info.id);
            app.tell(&RenameTab { tab: info.id.to_string(), name: "history".into() });
        });
    }
}
