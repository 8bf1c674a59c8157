//! What surrounds blocks: dividers, title rows, and the banner of one that is not running.

use ratatui::layout::{Margin, Rect};
use ratatui::style::Stylize;
use troupe_proto::BlockInfo;
use troupe_proto::block::Status;
use troupe_proto::config::Action;
use troupe_proto::layout::{Arrangement, Axis, Pane};

use super::{Canvas, Target, block, rect, row};
use crate::keymap::Keymap;
use crate::server::Server;

/// Where a block's screen goes: its pane, less the banner if it has one.
pub fn viewport(pane: &Pane, server: &Server) -> Rect {
    let body = rect(pane.body);
    let banner = server.blocks.get(&pane.block).is_some_and(|info| !info.status.is_live());
    Rect { height: body.height - u16::from(banner && body.height > 1), ..body }
}

pub fn draw(canvas: &mut Canvas, arrangement: &Arrangement, server: &Server, keymap: &Keymap) {
    let theme = canvas.theme;
    let title_row =
        |pane: &Pane| Rect { y: pane.body.y.saturating_sub(1), height: 1, ..rect(pane.body) };
    let titled = || arrangement.panes.iter().filter(|pane| pane.titled);
    let columns = || arrangement.dividers.iter().filter(|divider| divider.axis == Axis::Columns);
    let on_column = |x, y| columns().any(|divider| divider.line.contains(x, y));
    let on_title = |x, y| titled().any(|pane| title_row(pane).contains((x, y).into()));
    for cell in columns().flat_map(|divider| rect(divider.line).rows()) {
        let (x, y) = (cell.x, cell.y);
        let glyph = match (
            y > 0 && on_column(x, y - 1),
            on_title(x.saturating_sub(1), y),
            on_title(x + 1, y),
        ) {
            (_, false, false) => "│",
            (false, ..) => "┬",
            (true, true, true) => "┼",
            (true, true, false) => "┤",
            (true, false, true) => "├",
        };
        canvas.left(cell, glyph.fg(theme.border));
    }
    for pane in &arrangement.panes {
        let Some(info) = server.blocks.get(&pane.block) else { continue };
        if pane.titled {
            title(canvas, title_row(pane), info, server.nav.focus() == Some(info.id));
        }
        banner(canvas, row(rect(pane.body), viewport(pane, server).height), info, keymap);
    }
}

fn title(canvas: &mut Canvas, area: Rect, info: &BlockInfo, focused: bool) {
    let theme = canvas.theme;
    let look = block::look(info, &theme);
    let (rule, color) = if focused { ("━", theme.accent) } else { ("─", theme.border) };
    canvas.left(area, rule.repeat(area.width.into()).fg(color));
    canvas.targets.push((area, Target::Block(info.id)));
    let name = format!("{} ", block::name(info));
    let name = if focused { name.fg(theme.accent).bold() } else { name.fg(theme.text) };
    let mut rest = area.inner(Margin::new(1, 0));
    if let Some(state) = look.state.filter(|_| info.status.is_live() && area.width > 30) {
        rest = canvas.right(rest, format!(" {state} ").fg(look.color));
    }
    rest = canvas.left(rest, vec![format!(" {} ", look.mark).fg(look.color), name]);
    if rest.width > 8 {
        let end = canvas
            .left(Rect { width: rest.width - 1, ..rest }, block::detail(info).fg(theme.muted));
        canvas.left(Rect { width: 1, ..end }, " ");
    }
}

fn banner(canvas: &mut Canvas, area: Rect, info: &BlockInfo, keymap: &Keymap) {
    if area.is_empty() {
        return;
    }
    let theme = canvas.theme;
    let look = block::look(info, &theme);
    canvas.fill(area, theme.surface);
    let state = format!(" {} {} ", look.mark, look.state.unwrap_or_default());
    let mut rest = canvas.left(area, ratatui::text::Span::styled(state, theme.pill(look.color)));
    let start = if info.status == Status::Provisioned { "start" } else { "restart" };
    for (action, what) in [(Action::RestartBlock, start), (Action::CloseBlock, "close")] {
        if let Some(keys) = keymap.hint(action) {
            rest = canvas.left(rest, canvas.hint(&keys, what).to_vec());
        }
    }
    if let Some(reason) = &info.reason {
        canvas.left(rest, format!(" {reason}").fg(theme.muted));
    }
}
