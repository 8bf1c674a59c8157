//! The sidebar: every workspace and its blocks.

use std::collections::HashSet;
use std::path::Path;

use ratatui::layout::{Margin, Rect};
use ratatui::style::{Style, Stylize};
use troupe_proto::agent::Subagent;
use troupe_proto::layout::{Workspace, WorkspaceId};
use troupe_proto::text::clip;
use troupe_proto::{BlockId, BlockInfo};

use super::{Canvas, Target, block, row};
use crate::server::Server;

const MAX_SUBAGENTS: usize = 5;

#[derive(Default)]
pub struct Sidebar {
    /// The user's choice, once there is one.
    pub open: Option<bool>,
    pub folded: HashSet<WorkspaceId>,
    pub scroll: usize,
    /// The focus that was last scrolled into sight.
    followed: Option<BlockId>,
}

enum Row<'a> {
    Gap,
    Machine,
    /// Why it cannot be reached.
    Trouble(&'a str),
    /// Stands over worktrees whose main checkout has no workspace.
    Repository(&'a Path),
    Workspace(&'a Workspace),
    /// With its tab's number, if it is the tab's first block.
    Block(&'a BlockInfo, Option<usize>),
    /// With its workspace's branch.
    Detail(&'a BlockInfo, Option<&'a str>),
    Subagent(&'a BlockInfo, &'a Subagent),
}

impl Sidebar {
    /// Another machine is on the screen, whose ids mean other things.
    pub fn turned(&mut self) {
        (self.folded, self.followed) = Default::default();
    }

    fn all_rows<'a>(
        &self,
        shown: &'a Server,
        others: &'a [Server],
        details: bool,
    ) -> Vec<(&'a Server, Row<'a>)> {
        let mut all = Vec::new();
        for server in Server::in_order(shown, others) {
            let mut rows = Vec::new();
            if !others.is_empty() {
                rows.extend((!all.is_empty()).then_some(Row::Gap));
                rows.push(Row::Machine);
                rows.extend(server.link.trouble().map(|error| Row::Trouble(&error.message)));
            }
            rows.extend(self.rows(server, server.order == shown.order, details));
            all.extend(rows.into_iter().map(|row| (server, row)));
        }
        all
    }

    fn rows<'a>(&self, server: &'a Server, shown: bool, details: bool) -> Vec<Row<'a>> {
        let (mut rows, mut project) = (Vec::new(), None);
        for space in &server.layout.workspaces {
            let is_sibling = project.replace(space.project()) == Some(space.project());
            if !is_sibling || space.worktree_of.is_none() {
                rows.extend((!rows.is_empty()).then_some(Row::Gap));
                rows.extend(space.worktree_of.as_deref().map(Row::Repository));
            }
            rows.push(Row::Workspace(space));
            let usual = branch(server, space);
            for (index, tab) in
                space.tabs.iter().enumerate().filter(|_| !shown || !self.folded.contains(&space.id))
            {
                let blocks = tab.root.blocks().into_iter().filter_map(|id| server.blocks.get(&id));
                for (nth, block) in blocks.enumerate() {
                    rows.push(Row::Block(block, (nth == 0).then_some(index + 1)));
                    rows.extend(details.then_some(Row::Detail(block, usual)));
                    let subagents = block.agent.iter().flat_map(|agent| &agent.subagents);
                    let subagents = subagents.take(if details { MAX_SUBAGENTS } else { 0 });
                    rows.extend(subagents.map(|subagent| Row::Subagent(block, subagent)));
                }
            }
        }
        rows
    }

    pub fn draw(&mut self, canvas: &mut Canvas, mut area: Rect, shown: &Server, others: &[Server]) {
        let theme = canvas.theme;
        // Its last column is a hairline and a gutter, so that blocks' text does not touch it.
        area.width = area.width.saturating_sub(1);
        canvas.fill(area, theme.surface);
        for y in area.top()..area.bottom() {
            canvas.left(Rect::new(area.right(), y, 1, 1), "▏".fg(theme.border));
        }
        let height = usize::from(area.height);
        let rows = Some(self.all_rows(shown, others, true)).filter(|rows| rows.len() <= height);
        let rows = rows.unwrap_or_else(|| self.all_rows(shown, others, false));

        let (focus, is_shown) = (shown.nav.focus(), |server: &Server| server.order == shown.order);
        let at = rows.iter().position(|(server, row)| {
            is_shown(server) && matches!(row, Row::Block(b, _) if Some(b.id) == focus)
        });
        if let Some(at) = at.filter(|_| self.followed != focus) {
            self.scroll =
                self.scroll.max((at + 2).saturating_sub(height)).min(at.saturating_sub(1));
            self.followed = focus;
        }
        self.scroll = self.scroll.min(rows.len().saturating_sub(height));
        for (n, (server, item)) in (0..area.height).zip(&rows[self.scroll..]) {
            let (line, focus) = (row(area, n), focus.filter(|_| is_shown(server)));
            match *item {
                Row::Gap => {}
                Row::Machine => machine(canvas, line, server, is_shown(server)),
                Row::Trouble(why) => {
                    let cause = why
                        .strip_prefix(&format!("cannot reach {}: ", server.name()))
                        .unwrap_or(why);
                    canvas.left(
                        line.inner(Margin::new(1, 0)),
                        cause.rsplit(": ").next().unwrap_or(cause).fg(theme.muted),
                    );
                }
                Row::Repository(main) => {
                    let name = main.file_name().unwrap_or_default().to_string_lossy();
                    canvas.left(line, format!("   {name}").fg(theme.text).bold());
                }
                Row::Workspace(space) => {
                    self.workspace(canvas, line, server, is_shown(server), space)
                }
                Row::Block(info, tab) => {
                    let inside = entry(canvas, line, info, focus);
                    headline(canvas, inside, server, info, tab);
                }
                Row::Subagent(info, Subagent { id, kind, description }) => {
                    let inside = entry(canvas, line, info, focus);
                    let name = description.as_ref().or(kind.as_ref()).unwrap_or(id);
                    canvas.left(inside, format!("    └ {name}").fg(theme.muted));
                }
                Row::Detail(info, usual) => {
                    let mut inside = entry(canvas, line, info, focus);
                    if let Some(branch) = info.branch.as_deref().filter(|own| Some(*own) != usual) {
                        inside =
                            canvas.right(inside, format!(" {}", clip(branch, 12)).fg(theme.muted));
                    }
                    canvas.left(inside, format!("    {}", block::detail(info)).fg(theme.muted));
                }
            }
            if !is_shown(server) && !matches!(item, Row::Gap) {
                let block = match item {
                    Row::Block(info, ..) | Row::Detail(info, ..) => Some(info.id),
                    Row::Workspace(space) => server.nav.in_workspace(space),
                    _ => None,
                };
                canvas.targets.push((line, Target::Elsewhere(server.order, block)));
            }
        }
    }

    fn workspace(
        &self,
        canvas: &mut Canvas,
        line: Rect,
        server: &Server,
        shown: bool,
        space: &Workspace,
    ) {
        let (theme, folded) = (canvas.theme, shown && self.folded.contains(&space.id));
        canvas.targets.push((line, Target::Fold(space.id)));
        let mut rest = line.inner(Margin::new(1, 0));
        if folded {
            rest = canvas.right(rest, block::unread(&server.layout, &space.blocks(), &theme));
        }
        let here = shown && server.here().is_some_and(|(here, _)| here.id == space.id);
        let color = if here { theme.accent } else { theme.text };
        if space.worktree_of.is_some() {
            if let Some(size) = server.sizes.of(space.id).filter(|size| size.files > 0) {
                let [added, removed] = [format!(" +{}", size.added), format!(" -{}", size.removed)];
                rest = canvas.right(rest, vec![added.fg(theme.good), removed.fg(theme.bad)]);
            }
            let renamed = space
                .folder
                .file_name()
                .is_none_or(|folder| !space.name.starts_with(&*folder.to_string_lossy()));
            let name = branch(server, space).filter(|_| !renamed).unwrap_or(&space.name);
            canvas.left(
                rest,
                vec![if folded { "└▸ " } else { "└ " }.fg(theme.muted), name.fg(color)],
            );
            return;
        }
        rest = canvas.left(rest, if folded { "▸ " } else { "▾ " }.fg(theme.muted));
        rest = canvas.left(rest, space.name.as_str().fg(color).bold());
        if let Some(branch) = branch(server, space).filter(|_| rest.width > 4) {
            canvas.right(rest, format!(" {branch}").fg(theme.muted));
        }
    }
}

fn machine(canvas: &mut Canvas, line: Rect, server: &Server, shown: bool) {
    let theme = canvas.theme;
    let mut rest = line.inner(Margin::new(1, 0));
    if server.link.stream().is_none() {
        let state = if server.link.trouble().is_some() {
            " down".fg(theme.bad)
        } else {
            " connecting".fg(theme.warning)
        };
        rest = canvas.right(rest, state);
    }
    rest = canvas.left(
        rest,
        format!("@{} ", server.name()).fg(if shown { theme.accent } else { theme.text }).bold(),
    );
    canvas.left(rest, "─".repeat(rest.width.into()).fg(theme.border));
}

/// The branch of the workspace's own folder, as a block that is there sees it.
fn branch<'a>(server: &'a Server, space: &Workspace) -> Option<&'a str> {
    let blocks = space.tabs.iter().flat_map(|tab| tab.root.blocks());
    let blocks = blocks.filter_map(|id| server.blocks.get(&id));
    let mut inside = blocks.filter(|info| info.cwd.starts_with(&space.folder));
    let highest = inside.clone();
    let at_top = inside.find(|info| info.cwd == space.folder);
    at_top.or_else(|| highest.min_by_key(|info| info.cwd.as_os_str().len()))?.branch.as_deref()
}

/// Makes a row stand for a block, and returns its inside.
fn entry(canvas: &mut Canvas, line: Rect, info: &BlockInfo, focus: Option<BlockId>) -> Rect {
    canvas.targets.push((line, Target::Block(info.id)));
    if focus == Some(info.id) {
        canvas.fill(line, canvas.theme.chosen);
        canvas.left(line, "▎".fg(canvas.theme.accent));
    }
    line.inner(Margin::new(1, 0))
}

fn headline(
    canvas: &mut Canvas,
    area: Rect,
    server: &Server,
    info: &BlockInfo,
    tab: Option<usize>,
) {
    let theme = canvas.theme;
    let look = block::look(info, &theme);
    let number = tab.filter(|n| *n < 10).map_or("  ".into(), |n| format!("{n} "));
    let rest =
        canvas.left(area, vec![number.fg(theme.muted), look.mark.fg(look.color), " ".into()]);
    let mut rest = match look.state {
        Some(state) => canvas.right(rest, format!(" {state}").fg(look.color)),
        None => canvas.right(rest, format!(" {}", info.id).fg(theme.muted)),
    };
    if info.mail > 0 {
        rest = canvas.right(rest, format!(" ✉ {}", info.mail).fg(theme.accent));
    }
    let unread = block::unread(&server.layout, &[info.id], &theme);
    let reserved = (unread.width() as u16).min(rest.width);
    let strong = reserved > 0 || server.nav.focus() == Some(info.id);
    rest.width -= reserved;
    let style = if strong { Style::new().bold() } else { Style::new() };
    rest = canvas.left(rest, ratatui::text::Span::styled(block::name(info), style));
    canvas.left(Rect { width: rest.width + reserved, ..rest }, unread);
}
