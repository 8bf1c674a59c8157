//! Reads the file of JSON lines in which a CLI records its conversation.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use serde_json::Value;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;
use troupe_proto::agent::Outcome;
use troupe_proto::units::Timestamp;

use super::adapters::Adapter;

/// A longer line is an image or a tool's output, and is skipped.
const MAX_LINE: u64 = 8 << 20;
/// One read takes about this much, so that memory stays bounded whatever the file's size.
const BATCH: u64 = 4 << 20;

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    User(String),
    /// A prompt that joined the turn under way.
    Aside(String),
    Assistant(String),
    /// A call of the tool with this name.
    Tool(String),
    /// What a tool failed with.
    Error(String),
    Ended(Outcome),
    /// The size of the context.
    Tokens(u64),
    /// A compaction, with a name that is the same for every reader of the file.
    Boundary(String),
}

pub struct Batch {
    pub entries: Vec<Entry>,
    /// Where the next read begins.
    pub offset: u64,
    pub more: bool,
}

/// The entries of the whole lines from `offset` on, but for any that are dated before `since`. It blocks.
pub fn read(
    adapter: &Adapter,
    path: &Path,
    offset: u64,
    since: Option<Timestamp>,
) -> io::Result<Batch> {
    let length = length(path)?;
    // A file that shrank was written anew, and what it now holds is not news.
    let mut batch = Batch { entries: Vec::new(), offset: offset.min(length), more: false };
    let mut file = BufReader::new(File::open(path)?);
    file.seek(SeekFrom::Start(batch.offset))?;
    let mut line = Vec::new();
    while !batch.more {
        line.clear();
        let mut taken = file.by_ref().take(MAX_LINE).read_until(b'\n', &mut line)? as u64;
        if line.ends_with(b"\n") {
            if let Ok(record) = serde_json::from_slice(&line)
                && since.is_none_or(|since| date(&record).is_none_or(|date| date >= since))
            {
                (adapter.entries)(&record, &mut batch.entries);
            }
        } else if taken == MAX_LINE {
            taken += file.skip_until(b'\n')? as u64;
        } else {
            break;
        }
        batch.offset += taken;
        batch.more = batch.offset - offset.min(length) >= BATCH;
    }
    Ok(batch)
}

/// The entries of the last megabyte. It blocks.
pub fn recent(adapter: &Adapter, path: &Path) -> io::Result<Batch> {
    read(adapter, path, length(path)?.saturating_sub(1 << 20), None)
}

fn date(record: &Value) -> Option<Timestamp> {
    let date = OffsetDateTime::parse(record["timestamp"].as_str()?, &Rfc3339).ok()?;
    (date.unix_timestamp_nanos() / 1_000_000).try_into().ok().map(Timestamp)
}

/// The path comes from a program, and opening a FIFO would never return.
fn length(path: &Path) -> io::Result<u64> {
    let found = path.metadata()?;
    found.is_file().then_some(found.len()).ok_or_else(|| io::ErrorKind::InvalidInput.into())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use serde_json::json;
    use troupe_proto::agent::AgentKind;

    use super::*;

    fn user(text: &str) -> String {
        json!({"type": "user", "message": {"content": text}}).to_string()
    }

    #[test]
    fn a_half_written_line_waits_and_a_damaged_or_huge_one_is_skipped() {
        let claude = Adapter::of(AgentKind::Claude).unwrap();
        let mut file = tempfile::NamedTempFile::new().unwrap();
        let (huge, last) = (user(&"x".repeat(MAX_LINE as usize)), user("two"));
        write!(file, "{}\r\n\n{{oops\n{huge}\n{}", user("one"), &last[..9]).unwrap();
        let first = read(claude, file.path(), 0, None).unwrap();
        assert_eq!(first.entries, [Entry::User("one".into())]);
        assert_eq!(read(claude, file.path(), first.offset, None).unwrap().offset, first.offset);

        writeln!(file, "{}", &last[9..]).unwrap();
        let second = read(claude, file.path(), first.offset, None).unwrap();
        assert_eq!(second.entries, [Entry::User("two".into())]);
    }
}
