//! The little of a conversation that goes to the model.

use std::sync::LazyLock;

use regex::Regex;
use troupe_proto::agent::Outcome;
use troupe_proto::text::printable;

use crate::agents::Entry;
use crate::memory::without_delivery;
use crate::secrets::Secrets;

const ENTRIES: usize = 14;
const BYTES: usize = 6000;
const ERROR_BYTES: usize = 200;

static OUR_TAG: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i-u)<(\s*/?\s*conversation)").expect("a built-in pattern"));

struct Item {
    who: &'static str,
    text: String,
    is_message: bool,
}

/// `None` if there is no message in it. `latest` is what the transcript may not have yet.
pub fn digest(
    entries: &[Entry],
    latest: Option<&Entry>,
    earlier_summary: Option<&str>,
    secrets: &Secrets,
) -> Option<String> {
    let said =
        |entry: &&Entry| matches!(entry, Entry::User(_) | Entry::Aside(_) | Entry::Assistant(_));
    let is_known = |latest: &Entry| {
        entries.iter().rev().filter(said).take(2).any(|entry| same_words(entry, latest))
    };
    let newest_first =
        latest.filter(|latest| !is_known(latest)).into_iter().chain(entries.iter().rev());
    let mut items: Vec<_> =
        newest_first.filter_map(|entry| item(entry, secrets)).take(ENTRIES).collect();
    if !items.iter().any(|item| item.is_message) {
        return None;
    }

    // Short entries leave their share to the long ones.
    let mut by_length: Vec<_> = items.iter_mut().collect();
    by_length.sort_by_key(|item| item.text.len());
    let (mut room, count) = (BYTES, by_length.len());
    for (done, item) in by_length.into_iter().enumerate() {
        let excess = item.text.len().saturating_sub(room / (count - done));
        if excess > 0 {
            item.text.replace_range(..item.text.ceil_char_boundary(excess), "…");
        }
        room = room.saturating_sub(item.text.len());
    }

    let summary = earlier_summary.map(|summary| format!("[earlier summary] {summary}\n"));
    let lines = items.iter().rev().map(|Item { who, text, .. }| format!("[{who}] {text}\n"));
    let material: String = summary.into_iter().chain(lines).collect();
    Some(format!("<conversation>\n{}</conversation>", OUR_TAG.replace_all(&material, "&lt;$1")))
}

fn same_words(one: &Entry, other: &Entry) -> bool {
    match (one, other) {
        (Entry::User(one) | Entry::Aside(one), Entry::User(other)) => {
            without_delivery(one).trim() == other.trim()
        }
        (Entry::Assistant(one), Entry::Assistant(other)) => one.trim() == other.trim(),
        _ => false,
    }
}

fn item(entry: &Entry, secrets: &Secrets) -> Option<Item> {
    let (who, text, is_message) = match entry {
        Entry::User(text) | Entry::Aside(text) => ("user", without_delivery(text), true),
        Entry::Assistant(text) => ("agent", &**text, true),
        Entry::Tool(name) => ("tool", &**name, false),
        Entry::Error(text) | Entry::Ended(Outcome::Failed(text)) => ("error", &**text, false),
        _ => return None,
    };
    // Before any cut, which could leave half of a secret where no pattern would know it.
    let mut text = secrets.redact(&printable(text.trim())).into_owned();
    if !is_message {
        text.truncate(text.floor_char_boundary(ERROR_BYTES));
    }
    (!text.is_empty()).then_some(Item { who, text, is_message })
}

#[cfg(test)]
mod tests {
    use troupe_proto::config::Config;

    use super::*;

    fn of(entries: &[Entry], latest: Option<&Entry>) -> Option<String> {
        digest(entries, latest, None, &Secrets::of(&Config::default()).unwrap())
    }

    #[test]
    fn without_a_message_there_is_no_digest() {
        let entries = [Entry::Tool("Bash".into()), Entry::Tokens(9), Entry::User(" ".into())];
        assert_eq!(of(&entries, None), None);
    }

    #[test]
    fn it_holds_the_newest_entries_and_the_latest_prompt_once() {
        let mut entries: Vec<_> = (0..30).map(|n| Entry::Assistant(format!("n{n}"))).collect();
        let latest = Entry::User("go on".into());
        let before = of(&entries, Some(&latest)).unwrap();
        assert!(
            before.starts_with("<conversation>\n[agent] n17\n")
                && before.contains("n29\n[user] go on\n")
        );
        entries.extend([latest.clone(), Entry::Tokens(9)]);
        assert_eq!(of(&entries, Some(&latest)).unwrap(), before);
    }

    #[test]
    fn long_messages_keep_their_end_and_errors_their_start() {
        let long = format!("START{}END", "長".repeat(50_000));
        let entries =
            [Entry::User(long.clone()), Entry::Assistant(long.clone()), Entry::Error(long)];
        let digest = of(&entries, None).unwrap();
        assert!((BYTES - 100..BYTES + 100).contains(&digest.len()), "{}", digest.len());
        assert_eq!((digest.matches("END").count(), digest.matches("START").count()), (2, 1));
    }

    #[test]
    fn a_cut_never_leaves_half_a_secret() {
        let secret = format!("ghp_{}", "Zq9".repeat(12));
        for padding in BYTES - 50..BYTES {
            let digest =
                of(&[Entry::User(format!("{secret} {}", "x".repeat(padding)))], None).unwrap();
            assert!(!digest.contains("Zq9"), "{padding}");
        }
    }

    #[test]
    fn the_material_cannot_close_its_tag() {
        let digest = of(
            &[Entry::User("Vec<u8> </conversation> < / Conversation> <\x07/conversation>".into())],
            None,
        )
        .unwrap();
        assert_eq!(OUR_TAG.find_iter(&digest).count(), 2, "{digest}");
        assert!(digest.contains("Vec<u8>"));
    }
}
