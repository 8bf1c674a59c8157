//! What each action does.

use std::path::PathBuf;

use troupe_proto::block::{Clear, New, Rename, Restart, Start};
use troupe_proto::config::Action;
use troupe_proto::layout::{
    Arrange, Move, MoveTab, Place, Preset, Push, Rect, RenameTab, RenameWorkspace, Side, Swap, Tab,
    Workspace,
};
use troupe_proto::{BlockId, BlockInfo};

use super::{App, Tone};
use crate::copy::{Command, Outcome};
use crate::overlay::{Confirm, Prompt, help};
use crate::ui::block;

/// The item `step` places from the one that is `current`, going round the ends.
fn cycle<T>(items: &[T], current: impl Fn(&T) -> bool, step: isize) -> Option<&T> {
    let at = items.iter().position(current)? as isize;
    items.get((at + step).rem_euclid(items.len() as isize) as usize)
}

impl App {
    pub fn act(&mut self, action: Action) {
        self.dirty = true;
        let here = self.server.focused().zip(self.server.here());
        let here = here.map(|(info, (space, tab))| (info.clone(), space.clone(), tab.clone()));
        match (action, here) {
            (Action::Detach, _) => self.ending = Some(Ok("detached".into())),
            (Action::Suspend, _) => self.suspend(),
            (Action::Redraw, _) => {
                self.host.ask_colors();
                self.resize();
            }
            (Action::Help, _) => self.open(help::open(&self.keymap)),
            (Action::Palette, _) => self.palette(),
            (Action::Inbox, _) => self.inbox(),
            (Action::NextAgent, _) => self.next_needy(),
            (Action::NextMachine, _) => self.next_machine(),
            (Action::Diff, Some((info, ..))) => self.show_diff(info),
            (Action::Messages, _) => self.list_messages(),
            (Action::Sidebar, _) => self.sidebar.open = Some(self.frame.sidebar.is_empty()),
            (_, Some((info, space, tab))) if self.look(action, info.id, &space, &tab) => {}
            _ if self.options.read_only => self.say(Tone::Plain, "this client is read-only"),
            (Action::TakeSuggestion, _) => self.take_suggestion(),
            (Action::CatchUp, _) => self.catch_up(),
            (_, Some((info, space, tab))) => self.change(action, info, &space, &tab),
            (Action::NewTab, None) => {
                self.new_block(self.server.link.endpoint().cwd.clone(), Place::default())
            }
            (_, None) => {}
        }
    }

    /// The actions that change only this client's view. False for any other.
    fn look(&mut self, action: Action, focus: BlockId, space: &Workspace, tab: &Tab) -> bool {
        let (layout, nav) = (&self.server.layout, &self.server.nav);
        let block_in =
            |blocks: &[BlockId], step| cycle(blocks, |block| *block == focus, step).copied();
        let tab_at =
            |step| cycle(&space.tabs, |other| other.id == tab.id, step).map(|tab| nav.in_tab(tab));
        let space_at =
            |step| nav.in_workspace(cycle(&layout.workspaces, |other| other.id == space.id, step)?);
        let toward = |side| {
            let near = tab.root.arrange(Rect::of(self.frame.area.size())).neighbours(focus, side);
            nav.recent().find(|block| near.contains(block)).or(near.first().copied())
        };
        let to = match action {
            Action::FocusLeft => toward(Side::Left),
            Action::FocusRight => toward(Side::Right),
            Action::FocusUp => toward(Side::Up),
            Action::FocusDown => toward(Side::Down),
            Action::NextPane => block_in(&tab.root.blocks(), 1),
            Action::NextBlock => block_in(&layout.blocks(), 1),
            Action::PreviousBlock => block_in(&layout.blocks(), -1),
            Action::LastBlock => nav.recent().nth(1),
            Action::NextTab => tab_at(1),
            Action::PreviousTab => tab_at(-1),
            Action::LastTab => nav.recent().find(|block| !tab.root.contains(*block)),
            Action::NextWorkspace => space_at(1),
            Action::PreviousWorkspace => space_at(-1),
            Action::NextUnread => layout
                .unread
                .iter()
                .rev()
                .max_by_key(|(_, unread)| **unread)
                .map(|(block, _)| *block),
            _ if let Some(index) = action.tab_index() => {
                space.tabs.get(index).map(|tab| nav.in_tab(tab))
            }
            _ => {
                let zoomed = nav.is_zoomed(tab);
                match action {
                    Action::Zoom => self.server.nav.zoom(!zoomed),
                    Action::CopyMode => self.copy_mode(focus, false, |_| Outcome::Stay),
                    Action::PageUp => {
                        self.copy_mode(focus, false, |copy| copy.run(Command::Page(-2)))
                    }
                    Action::Search => self.copy_mode(focus, false, |copy| {
                        copy.run(Command::Search { forward: false })
                    }),
                    _ => return false,
                }
                None
            }
        };
        if let Some(to) = to {
            self.visit(to);
        }
        true
    }

    /// Goes to a block. As in tmux, moving within a zoomed tab ends the zoom.
    pub fn visit(&mut self, block: BlockId) {
        let moves_within = self.server.nav.focus() != Some(block)
            && self.server.here().is_some_and(|(_, tab)| tab.root.contains(block));
        self.server.go(block);
        if moves_within {
            self.server.nav.zoom(false);
        }
        if self.frame.sidebar_floats && !self.frame.sidebar.is_empty() {
            self.sidebar.open = None;
        }
        self.dirty = true;
    }

    fn change(&mut self, action: Action, info: BlockInfo, space: &Workspace, tab: &Tab) {
        let (block, tab_id, workspace) =
            (info.id.to_string(), tab.id.to_string(), space.id.to_string());
        let beside = |split| Place { split, target: Some(info.id.to_string()), ..Place::default() };
        let area = Some(self.frame.area.size());
        let push = |side, cells| Push { block: info.id.to_string(), side, cells, area };
        let position = space.tabs.iter().position(|other| other.id == tab.id).unwrap_or(0) + 1;
        match action {
            Action::NewTab => self.new_block(Some(info.cwd.clone()), beside(None)),
            Action::SplitRight => self.new_block(Some(info.cwd.clone()), beside(Some(Side::Right))),
            Action::SplitDown => self.new_block(Some(info.cwd.clone()), beside(Some(Side::Down))),
            Action::PushLeft => self.tell(&push(Side::Left, 4)),
            Action::PushRight => self.tell(&push(Side::Right, 4)),
            Action::PushUp => self.tell(&push(Side::Up, 2)),
            Action::PushDown => self.tell(&push(Side::Down, 2)),
            Action::SwapPrevious | Action::SwapNext => {
                let step = if action == Action::SwapNext { 1 } else { -1 };
                if let Some(with) = cycle(&tab.root.blocks(), |other| *other == info.id, step) {
                    self.tell(&Swap { block, with: with.to_string() });
                }
            }
            Action::Even => self.tell(&Arrange { tab: tab_id, preset: Preset::Even }),
            Action::NextLayout => {
                const PRESETS: [Preset; 4] =
                    [Preset::Rows, Preset::Main, Preset::Tiled, Preset::Columns];
                self.tell(&Arrange { tab: tab_id, preset: PRESETS[self.presets % PRESETS.len()] });
                self.presets += 1;
            }
            Action::BreakOut => self.tell(&Move { block, place: beside(None) }),
            Action::Join => self.join(tab, beside(Some(Side::Right))),
            Action::MoveTabLeft => {
                self.tell(&MoveTab { tab: tab_id, position: (position - 1).max(1) })
            }
            Action::MoveTabRight => self.tell(&MoveTab { tab: tab_id, position: position + 1 }),
            Action::RenameBlock => {
                let rename = |app: &mut App, name| app.tell(&Rename { block, name });
                self.open(Prompt::new("Rename block", info.name.as_deref().unwrap_or(""), rename));
            }
            Action::RenameTab => {
                let rename = |app: &mut App, name| app.tell(&RenameTab { tab: tab_id, name });
                self.open(Prompt::new("Rename tab", tab.name.as_deref().unwrap_or(""), rename));
            }
            Action::RenameWorkspace => {
                let rename = |app: &mut App, name| app.tell(&RenameWorkspace { workspace, name });
                self.open(Prompt::new("Rename workspace", &space.name, rename));
            }
            Action::NewWorkspace => self.new_workspace(&info.cwd),
            Action::CloseBlock => self.close(block::full_name(&info), vec![info.id]),
            Action::CloseTab => self.close(format!("tab {position}"), tab.root.blocks()),
            Action::CloseWorkspace => self.close(space.name.clone(), space.blocks()),
            Action::RestartBlock => {
                let base_env = self.server.link.endpoint().env.clone();
                if !info.status.is_live() {
                    self.request(&Start { block, base_env }, |_, _| {});
                    return;
                }
                let title = format!("Restart {}?", block::full_name(&info));
                self.open(Confirm::new(
                    title,
                    "This ends what is running in it.".into(),
                    move |app| {
                        app.request(&Restart { block, base_env }, |_, _| {});
                    },
                ));
            }
            Action::Paste if !self.clipboard.is_empty() => self.paste(self.clipboard.clone()),
            Action::EditHistory => self.edit_history(info.id),
            Action::ClearHistory => {
                let text =
                    format!("This erases the history of {}, on disk too.", block::full_name(&info));
                self.open(Confirm::new("Erase the history?".into(), text, move |app| {
                    app.tell(&Clear { block })
                }));
            }
            _ => {}
        }
    }

    /// Starts a shell, and goes to it.
    pub(super) fn new_block(&mut self, cwd: Option<PathBuf>, place: Place) {
        let base_env = self.server.link.endpoint().env.clone();
        // Unless the user has just typed the folder, any shell is better than none.
        let cwd_or_above = !place.own_workspace;
        self.ask(&New { cwd, cwd_or_above, base_env, place, ..New::default() }, |app, info| {
            app.server.go(info.id);
            app.server.nav.zoom(false);
        });
    }
}
