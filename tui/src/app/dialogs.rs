//! The dialogs that actions open: what each lists or asks, and what its answer does.

use std::path::Path;
use std::time::{Duration, Instant};

use ratatui::style::Stylize;
use ratatui::text::Line;
use troupe_proto::block::Remove;
use troupe_proto::config::{ACTIONS, Action};
use troupe_proto::layout::{Busy, Move, Place, Tab, Workspace};
use troupe_proto::worktree::Diff;
use troupe_proto::{BlockId, BlockInfo};

use super::keys::Prefix;
use super::{App, Tone};
use crate::overlay::{Choice, Confirm, DiffView, Pager, Picker, Prompt, Then};
use crate::ui::{age, block, wrap};

/// How long a habit takes to answer a question that was not asked.
const HABIT: Duration = Duration::from_secs(1);

impl App {
    pub(super) fn block_choice(&self, info: &BlockInfo, place: &str, then: Then) -> Choice {
        let look = block::look(info, &self.theme);
        Choice {
            mark: look.mark.fg(look.color),
            name: block::name(info),
            detail: look.state.unwrap_or_else(|| block::detail(info)),
            aside: format!("{place} {}", info.id),
            then,
        }
    }

    /// Every block: the ones last visited first, and the focused one last.
    fn block_choices(
        &self,
        keep: impl Fn(BlockId) -> bool,
        then: impl Fn(&mut App, BlockId) + Clone + 'static,
    ) -> Vec<Choice> {
        let recent: Vec<_> = self.server.nav.recent().collect();
        let spaces = self.server.layout.workspaces.iter();
        let mut all: Vec<_> = spaces
            .flat_map(|space| space.blocks().into_iter().map(move |id| (space, id)))
            .collect();
        all.sort_by_cached_key(|(_, id)| {
            recent.iter().position(|seen| seen == id).unwrap_or(recent.len()).wrapping_sub(1)
        });
        let choice = |(space, id): (&Workspace, BlockId)| {
            let (info, then) = (self.server.blocks.get(&id).filter(|_| keep(id))?, then.clone());
            Some(self.block_choice(info, &space.name, Box::new(move |app| then(app, id))))
        };
        all.into_iter().filter_map(choice).collect()
    }

    pub(super) fn palette(&mut self) {
        let mut choices = self.block_choices(|_| true, App::visit);
        choices.extend(self.blocks_elsewhere());
        let listed = ACTIONS
            .iter()
            .filter(|info| info.action != Action::Palette && info.action.tab_index().is_none());
        choices.extend(listed.map(|info| Choice {
            mark: "›".fg(self.theme.accent),
            name: info.help.into(),
            detail: info.name.into(),
            aside: self.keymap.hint(info.action).unwrap_or_default(),
            then: Box::new(|app| app.act(info.action)),
        }));
        self.open(Picker::new("Find a block or command", choices));
    }

    pub(super) fn join(&mut self, tab: &Tab, place: Place) {
        let bring = move |app: &mut App, id: BlockId| {
            app.ask(&Move { block: id.to_string(), place: place.clone() }, move |app, ()| {
                app.visit(id)
            });
        };
        self.open(Picker::new(
            "Bring into this tab",
            self.block_choices(|id| !tab.root.contains(id), bring),
        ));
    }

    pub(super) fn new_workspace(&mut self, near: &Path) {
        let (start, near) = (block::short_path(near), near.to_owned());
        self.open(Prompt::new("Open a folder as a workspace", &start, move |app, typed| {
            // On another machine, a relative path starts from the home there.
            let home = if app.server.link.endpoint().host.is_some() {
                Some(".".into())
            } else {
                std::env::home_dir()
            };
            let under_home = Path::new(&typed).strip_prefix("~").ok().zip(home);
            let folder =
                under_home.map_or_else(|| near.join(&typed), |(rest, home)| home.join(rest));
            app.new_block(Some(folder), Place { own_workspace: true, ..Place::default() });
        }));
    }

    /// Removes blocks, asking first if anything but a waiting shell would end.
    pub(super) fn close(&mut self, what: String, blocks: Vec<BlockId>) {
        self.ask(&Busy { blocks: blocks.clone() }, move |app, busy| {
            let unasked = busy.is_empty();
            let remove = move |app: &mut App| {
                for block in &blocks {
                    let is_last = blocks.last() == Some(block);
                    app.ask(&Remove { block: block.to_string() }, move |app, _| {
                        if unasked && is_last {
                            app.prefix = Prefix::Closed(Instant::now() + HABIT);
                        }
                    });
                }
            };
            let names: Vec<_> = busy
                .iter()
                .filter_map(|id| app.server.blocks.get(id))
                .map(block::full_name)
                .collect();
            let text = match &names[..] {
                [] => return remove(app),
                few if few.len() <= 4 => {
                    format!("This ends what is running in {}.", few.join(", "))
                }
                many => format!("This ends what is running in {} blocks.", many.len()),
            };
            app.open(Confirm::new(format!("Close {what}?"), text, remove));
        });
    }

    pub(super) fn show_diff(&mut self, info: BlockInfo) {
        let title = info.branch.unwrap_or_else(|| "Diff".into());
        self.ask(&Diff { folder: Some(info.cwd), branch: None }, move |app, patch| {
            match patch.text.is_empty() {
                true => app.say(Tone::Plain, "no changes"),
                false => app.open(DiffView::new(title, &patch)),
            }
        });
    }

    pub(super) fn list_messages(&mut self) {
        let messages = self.messages.clone();
        self.open(Pager::new("Notifications".into(), 76, move |cols, theme| {
            let mut lines = Vec::new();
            for (at, text) in &messages {
                let mut age = age(*at);
                for row in wrap(text, cols.saturating_sub(6)) {
                    let age = format!("{:>4}  ", std::mem::take(&mut age));
                    lines.push(Line::from(vec![age.fg(theme.muted), row.into()]));
                }
            }
            lines.extend(lines.is_empty().then(|| "Nothing yet".fg(theme.muted).into()));
            lines
        }));
    }
}
