//! What a program says about its own state: OSC 7501 status records and OSC 9;4 progress.

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use serde::{Deserialize, Serialize};

use crate::unicode::printable;

const MAX_REPORT: usize = 4096;
const MAX_RECORDS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StatusState {
    Idle,
    Working,
    Blocked,
    Done,
    Error,
}

/// What a blocked program waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StatusKind {
    Permission,
    Question,
    Auth,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StatusRecord {
    /// `None` for the program itself; a path such as `startup/trust` for a part of it.
    pub id: Option<String>,
    pub state: StatusState,
    pub kind: Option<StatusKind>,
    pub app: Option<String>,
    pub msg: Option<String>,
    pub title: Option<String>,
    /// Rises with each report that the terminal accepts, so a repeated state is seen as new.
    pub seq: u64,
}

/// Percentages are at most 100.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Progress {
    Percent(u8),
    Error(Option<u8>),
    Busy,
    Paused(Option<u8>),
}

impl Progress {
    /// Reads what follows `9;4;`.
    pub(crate) fn parse(report: &str) -> Option<Progress> {
        let mut fields = report.split(';').map(|field| field.parse::<u32>().ok());
        let state = fields.next().flatten();
        let percent = fields.next().flatten().map(|percent| percent.min(100) as u8);
        match state? {
            1 => Some(Progress::Percent(percent.unwrap_or(0))),
            2 => Some(Progress::Error(percent)),
            3 => Some(Progress::Busy),
            4 => Some(Progress::Paused(percent)),
            _ => None,
        }
    }
}

/// Decodes base64, padded or not, into text without control characters.
pub fn decode_text(base64: &str) -> Option<String> {
    Some(printable(&STANDARD_NO_PAD.decode(base64.trim_end_matches('=')).ok()?, MAX_REPORT))
}

/// Applies a report to `records`, which are in order of their last change, and says whether they
/// changed. `None` if the report is malformed.
pub fn apply_report(records: &mut Vec<StatusRecord>, report: &str, seq: u64) -> Option<bool> {
    if report.len() > MAX_REPORT {
        return None;
    }
    let field = |name: &str| {
        let mut pairs = report.rsplit(':').filter_map(|pair| pair.split_once('='));
        pairs.find(|(key, _)| *key == name).map(|(_, value)| value).filter(|v| !v.is_empty())
    };
    let name = |key| field(key).map(|value| printable(value.as_bytes(), MAX_REPORT));
    let text = |key| field(key).map_or(Some(None), |value| decode_text(value).map(Some));
    let (id, count) = (name("id"), records.len());
    let state = match field("state")? {
        "idle" => StatusState::Idle,
        "working" => StatusState::Working,
        "blocked" => StatusState::Blocked,
        "done" => StatusState::Done,
        "error" => StatusState::Error,
        "clear" => {
            records.retain(|record| !is_within(record.id.as_deref(), id.as_deref()));
            return Some(records.len() != count);
        }
        _ => return None,
    };
    let kind = match field("kind") {
        Some("permission") => Some(StatusKind::Permission),
        Some("question") => Some(StatusKind::Question),
        Some("auth") => Some(StatusKind::Auth),
        _ => None,
    };
    let (msg, title) = (text("msg")?, text("title")?);
    let record = StatusRecord { id, state, kind, app: name("app"), msg, title, seq };
    records.retain(|old| old.id != record.id);
    if records.len() >= MAX_RECORDS {
        records.remove(records.iter().position(|old| old.id.is_some())?);
    }
    records.push(record);
    Some(true)
}

/// Whether `id` is `parent` or lies under it.
fn is_within(id: Option<&str>, parent: Option<&str>) -> bool {
    parent.is_none_or(|parent| {
        let rest = id.and_then(|id| id.strip_prefix(parent));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    })
}
