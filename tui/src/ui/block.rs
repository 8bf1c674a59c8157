//! How a block is described, the same in the sidebar, the tabs, the palette and its title row.

use std::path::Path;

use ratatui::style::{Color, Stylize};
use ratatui::text::Span;
use troupe_proto::BlockInfo;
use troupe_proto::agent::{AgentInfo, AgentKind, AgentState};
use troupe_proto::block::{Health, Status};
use troupe_proto::layout::{Layout, Unread};

use crate::theme::Theme;

pub struct Look {
    pub mark: &'static str,
    pub color: Color,
    /// What is worth saying of its state, if anything is.
    pub state: Option<String>,
}

pub fn look(block: &BlockInfo, theme: &Theme) -> Look {
    let ending = match (block.exit_code, block.signal) {
        (Some(code), _) => Some(format!("exit {code}")),
        (_, Some(signal)) => Some(format!("signal {signal}")),
        _ => None,
    };
    let (mark, color, state) = match block.status {
        Status::Running if block.health == Health::Unhealthy => {
            ("!", theme.warning, Some("unhealthy".into()))
        }
        Status::Running if let Some(agent) = &block.agent => return agent_look(agent, theme),
        Status::Running if block.shell && block.job.is_none() => ("❯", theme.muted, None),
        Status::Running => ("●", theme.good, None),
        Status::Starting => ("○", theme.good, Some("starting".into())),
        Status::Restarting => ("↻", theme.warning, Some("restarting".into())),
        Status::Provisioned => ("○", theme.muted, Some("not started".into())),
        Status::Stopped => ("■", theme.muted, Some("stopped".into())),
        Status::Exited if block.exit_code == Some(0) => ("✓", theme.muted, ending),
        Status::Exited => ("✗", theme.bad, ending.or(Some("exited".into()))),
        Status::Failed => {
            ("✗", theme.bad, Some(ending.map_or("failed".into(), |how| format!("failed, {how}"))))
        }
    };
    Look { mark, color, state }
}

fn agent_look(agent: &AgentInfo, theme: &Theme) -> Look {
    let (mark, color) = match agent.state {
        AgentState::Starting | AgentState::Idle => ("○", theme.muted),
        AgentState::Working => ("◐", theme.accent),
        AgentState::Blocked => ("▲", theme.warning),
        AgentState::Done => ("✓", theme.good),
        AgentState::Error => ("✗", theme.bad),
        AgentState::Unknown => ("?", theme.muted),
    };
    let background = (agent.background > 0).then(|| format!(" +{}", agent.background));
    Look { mark, color, state: Some(format!("{}{}", agent.state, background.unwrap_or_default())) }
}

/// Its name, or else its agent's or its program's.
pub fn name(block: &BlockInfo) -> String {
    let kind =
        block.agent.as_ref().map(|agent| agent.kind).filter(|kind| *kind != AgentKind::Other);
    let program = || Some(block.argv.first()?.rsplit('/').next()?.to_owned());
    block
        .name
        .clone()
        .or(kind.map(|kind| kind.to_string()))
        .or(block.job.clone().filter(|_| block.status.is_live()))
        .or_else(program)
        .unwrap_or_else(|| block.id.to_string())
}

/// Its name with its id, where that is needed to tell it from others.
pub fn full_name(block: &BlockInfo) -> String {
    block.name.clone().unwrap_or_else(|| format!("{} ({})", name(block), block.id))
}

/// What it is doing: its agent's reason or its title, or else its command or folder.
pub fn detail(block: &BlockInfo) -> String {
    match &block.argv[..] {
        _ if let Some(reason) = block.agent.as_ref().and_then(|agent| agent.reason.clone()) => {
            reason
        }
        _ if !block.title.trim().is_empty() => block.title.clone(),
        [_, _, ..] | [_] if !block.shell => troupe_proto::text::clip(&block.argv.join(" "), 200),
        _ => short_path(&block.cwd),
    }
}

pub fn short_path(path: &Path) -> String {
    match std::env::home_dir().and_then(|home| path.strip_prefix(home).ok()) {
        Some(rest) => Path::new("~").join(rest).display().to_string().trim_end_matches('/').into(),
        None => path.display().to_string(),
    }
}

/// The mark for the most pressing of what these blocks did unseen.
pub fn unread(layout: &Layout, blocks: &[troupe_proto::BlockId], theme: &Theme) -> Span<'static> {
    match blocks.iter().filter_map(|block| layout.unread.get(block)).max() {
        Some(Unread::Alert) => " ◆".fg(theme.warning),
        Some(Unread::Output) => " •".fg(theme.accent),
        None => Span::default(),
    }
}
