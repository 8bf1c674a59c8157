//! The status line: where the user is, and which keys help now.

use ratatui::layout::Rect;
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use troupe_proto::config::Action;
use troupe_proto::text::clip;

use super::{Canvas, Target, block};
use crate::keymap::Keymap;
use crate::server::Server;

const AFTER_PREFIX: &[(Action, &str)] = &[
    (Action::Help, "help"),
    (Action::NewTab, "tab"),
    (Action::SplitRight, "right"),
    (Action::SplitDown, "down"),
    (Action::Zoom, "zoom"),
    (Action::CloseBlock, "close"),
    (Action::Detach, "detach"),
    (Action::Palette, "find"),
    (Action::CopyMode, "scroll"),
    (Action::NextTab, "next"),
    (Action::Sidebar, "sidebar"),
    (Action::RenameTab, "rename"),
];
const AT_REST: &[(Action, &str)] = &[(Action::Palette, "find"), (Action::Help, "help")];

/// Takes the whole line for a mode: its name, then as many of its keys as fit. Returns the rest.
pub fn mode(
    canvas: &mut Canvas,
    area: Rect,
    name: &str,
    color: Color,
    hints: &[(&str, &str)],
) -> Rect {
    let mut rest = canvas.left(area, Span::styled(format!(" {name} "), canvas.theme.pill(color)));
    for (key, what) in hints {
        let hint = Line::from(canvas.hint(key, what).to_vec());
        if hint.width() > rest.width.into() {
            break;
        }
        rest = canvas.left(rest, hint);
    }
    rest
}

pub fn prefix(canvas: &mut Canvas, area: Rect, keymap: &Keymap) {
    let bound =
        |(action, what): &(Action, &'static str)| Some((keymap.key(*action)?.to_string(), *what));
    let hints: Vec<_> = AFTER_PREFIX.iter().filter_map(bound).collect();
    let hints: Vec<_> = hints.iter().map(|(key, what)| (key.as_str(), *what)).collect();
    mode(canvas, area, &keymap.prefix.0.to_string(), canvas.theme.warning, &hints);
}

/// The workspace and its tabs, then `notes` at the right, and key hints if there is room.
pub fn places(
    canvas: &mut Canvas,
    area: Rect,
    server: &Server,
    keymap: &Keymap,
    notes: Vec<Span<'_>>,
) {
    let theme = canvas.theme;
    let mut rest = canvas.right(area, notes);
    let Some((space, here)) = server.here() else { return };
    let name = format!(" {} ", clip(&space.name, usize::from(area.width / 5).max(4)));
    rest = canvas.button(
        rest,
        Span::styled(name, theme.pill(theme.accent)),
        Target::Action(Action::Sidebar),
    );

    let label = |index: usize| {
        let tab = &space.tabs[index];
        let focus = server.nav.in_tab(tab);
        let name = tab.name.clone().or_else(|| server.blocks.get(&focus).map(block::name));
        let current = tab.id == here.id;
        let line = Line::from(vec![
            format!(" {} ", index + 1).fg(if current { theme.accent } else { theme.muted }),
            clip(&name.unwrap_or_default(), 20).fg(if current { theme.text } else { theme.muted }),
            block::unread(&server.layout, &tab.root.blocks(), &theme),
            " ".into(),
        ]);
        (line.style(if current { theme.chosen.bold() } else { Style::new() }), focus)
    };
    let at = space.tabs.iter().position(|tab| tab.id == here.id).unwrap_or(0);
    // Earlier tabs give way until the current one is in sight.
    let mut needed = 2;
    let fits = |index: &usize| {
        needed += label(*index).0.width();
        needed <= rest.width.into()
    };
    let first = (0..=at).rev().take_while(fits).last().unwrap_or(at);
    if first > 0 {
        rest = canvas.left(rest, "‹".fg(theme.muted));
    }
    for (line, focus) in (first..space.tabs.len()).map(label) {
        rest = canvas.button(rest, line, Target::Block(focus));
        if rest.is_empty() {
            break;
        }
    }
    rest = canvas.button(rest, " + ".fg(theme.muted), Target::Action(Action::NewTab));

    let suggestion = server.focused().and_then(|info| info.ready_suggestion());
    if let Some((text, keys)) = suggestion.zip(keymap.hint(Action::TakeSuggestion)) {
        let text = clip(text, usize::from(rest.width).saturating_sub(keys.len() + 4).max(1));
        let hint = Line::from(canvas.hint(&keys, &text).to_vec());
        rest = canvas.button(rest, hint, Target::Action(Action::TakeSuggestion));
    }

    for (action, what) in AT_REST.iter().rev() {
        let Some(keys) = keymap.hint(*action) else { continue };
        let hint = Line::from(canvas.hint(&keys, what).to_vec());
        let Some(spare) = rest.width.checked_sub(hint.width() as u16) else { break };
        canvas.button(
            Rect { x: rest.x + spare, width: rest.width - spare, ..rest },
            hint,
            Target::Action(*action),
        );
        rest.width = spare;
    }
}
