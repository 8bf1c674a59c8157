//! The help screen: the table of actions, with the keys that they have now.

use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use troupe_proto::config::ACTIONS;

use super::Pager;
use crate::keymap::Keymap;
use crate::theme::Theme;

const COLUMN: usize = 38;

/// A heading, and its keys with what they do.
type Group = (&'static str, Vec<(String, &'static str)>);

pub fn open(keymap: &Keymap) -> Pager {
    let groups: Vec<Group> = ACTIONS
        .chunk_by(|a, b| a.group == b.group)
        .map(|group| {
            let rows = group.iter().filter_map(|info| {
                let key = keymap.key(info.action)?;
                match info.action.tab_index() {
                    Some(0) => Some((format!("{key}…9"), "Go to that tab")),
                    Some(_) => None,
                    None => Some((key.to_string(), info.help)),
                }
            });
            (group[0].group, rows.collect())
        })
        .collect();
    let title = format!("Keys: press {}, then", keymap.prefix.0);
    Pager::new(title, 3 * COLUMN as u16, move |cols, theme| columns(&groups, cols, theme))
}

/// Each group goes under whichever column is shortest.
fn columns(groups: &[Group], cols: u16, theme: &Theme) -> Vec<Line<'static>> {
    let mut columns = vec![Vec::<Vec<Span>>::new(); (usize::from(cols) / COLUMN).max(1)];
    for (heading, rows) in groups {
        let Some(column) = columns.iter_mut().min_by_key(|column| column.len()) else { break };
        column.extend((!column.is_empty()).then(Vec::new));
        column.push(vec![heading.fg(theme.accent).bold()]);
        column.extend(
            rows.iter().map(|(key, help)| vec![format!("{key:>7}  ").bold(), (*help).into()]),
        );
    }
    let mut lines = vec![Line::default(); columns.iter().map(Vec::len).max().unwrap_or(0)];
    for (index, column) in columns.into_iter().enumerate() {
        for (line, spans) in lines.iter_mut().zip(column) {
            line.push_span(" ".repeat((index * COLUMN).saturating_sub(line.width())));
            line.extend(spans);
        }
    }
    lines
}
