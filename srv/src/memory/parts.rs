//! Cuts a delivery into parts that each pass through one hook command.

/// How many hook commands carry a delivery to a CLI that caps each one.
pub const PARTS: usize = 8;
/// In UTF-16 units, like every size here. Claude Code's own cap is 10,000.
const PART: usize = 9_000;
const BODY: usize = PART - 100;
/// What a part is sure to take, since a cut cannot fall inside a surrogate pair.
const SURE: usize = BODY - 1;
pub const CAPACITY: usize = PARTS * SURE;

pub fn units(text: &str) -> usize {
    // A character starts with any byte but 10xxxxxx, and one of four bytes takes two units.
    text.bytes().map(|byte| usize::from(byte & 0xc0 != 0x80) + usize::from(byte >= 0xf0)).sum()
}

/// The longest start of `text` that has at most `max` units.
pub fn prefix(text: &str, max: usize) -> &str {
    let mut taken = 0;
    let end = text.find(|c: char| {
        taken += c.len_utf16();
        taken > max
    });
    &text[..end.unwrap_or(text.len())]
}

/// A cut falls between notes, or else after a line, as long as the rest still fits the parts that
/// remain. The parts are labelled, as the CLI joins them in the order that their commands finish.
pub fn split(mut text: &str, revision: u64) -> Vec<String> {
    let mut bodies = Vec::new();
    while !text.is_empty() {
        let most = prefix(text, BODY);
        let room_after = PARTS.saturating_sub(bodies.len() + 1) * SURE;
        let tidy = [most.rfind("\n## "), most.rfind('\n')]
            .into_iter()
            .flatten()
            .map(|newline| newline + 1);
        let mut tidy =
            tidy.filter(|&cut| most.len() < text.len() && units(&text[cut..]) <= room_after);
        let body;
        (body, text) = text.split_at(tidy.next().unwrap_or(most.len()));
        bodies.push(body);
    }
    let count = bodies.len();
    let label = |(body, number)| {
        format!("[Troupe memory, revision {revision}, part {number} of {count}]\n{body}")
    };
    bodies.into_iter().zip(1..).map(label).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The parts' bodies, once they are seen to be within the caps and to rejoin exactly.
    fn bodies(text: &str) -> Vec<String> {
        let parts = split(text, u64::MAX);
        assert!(parts.len() <= PARTS);
        let bodies = parts.iter().zip(1..).map(|(part, number)| {
            assert!(part.encode_utf16().count() <= PART);
            let (label, body) = part.split_once('\n').unwrap();
            assert!(label.contains(&format!("part {number} of {}", parts.len())), "{label}");
            body.to_owned()
        });
        let bodies: Vec<_> = bodies.collect();
        assert_eq!(bodies.concat(), text);
        bodies
    }

    #[test]
    fn one_long_line_and_a_run_of_emoji_stay_within_the_cap_and_rejoin_exactly() {
        assert_eq!(bodies(&"x".repeat(20_000)).len(), 3);
        assert_eq!(bodies(&"🎭".repeat(12_000)).len(), 3);
        assert_eq!(bodies(&format!("x{}", "🎭".repeat(CAPACITY / 2 - 1))).len(), PARTS);
        assert_eq!(bodies(&"記".repeat(BODY)).len(), 1);
    }

    #[test]
    fn a_cut_falls_between_notes_or_else_after_a_line() {
        let note = format!("## name\n{}\n", "a line\n".repeat(800));
        assert_eq!(bodies(&note.repeat(3)), [note.as_str(); 3]);
        assert!(bodies(&"a line\n".repeat(4000)).iter().all(|body| body.ends_with('\n')));
    }

    #[test]
    fn tidy_cuts_are_given_up_before_the_text_would_need_a_ninth_part() {
        let text = format!("## name\n{}\n", "x".repeat(4600)).repeat(15);
        assert_eq!(bodies(&text).len(), PARTS);
    }
}
