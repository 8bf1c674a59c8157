//! Scores how well a query picks out a text.

/// Each word of the query must appear with its letters in order. Higher is better.
pub fn score(query: &str, text: &str) -> Option<i32> {
    let text: Vec<char> = text.to_lowercase().chars().collect();
    let best = |word: &str| (0..text.len()).filter_map(|start| from(word, &text, start)).max();
    query.to_lowercase().split_whitespace().map(best).sum()
}

/// Letters count for more at the start of a word, or straight after the one before.
fn from(word: &str, text: &[char], start: usize) -> Option<i32> {
    if !word.starts_with(text[start]) {
        return None;
    }
    let (mut next, mut total) = (start, -(start.min(20) as i32) / 4);
    for letter in word.chars() {
        let gap = text[next..].iter().position(|c| *c == letter)?;
        let at = next + gap;
        let initial = at == 0 || !text[at - 1].is_alphanumeric();
        total += if gap == 0 { 10 } else { -(gap.min(8) as i32) } + if initial { 9 } else { 0 };
        next = at + 1;
    }
    Some(total + if text.get(next).is_none_or(|c| !c.is_alphanumeric()) { 4 } else { 0 })
}

#[cfg(test)]
mod tests {
    use super::score;

    #[test]
    fn whole_words_beat_initials_which_beat_scattered_letters() {
        let scores = ["New tab", "Toggle a bar", "Restart the bench and a bit"]
            .map(|text| score("tab", text));
        assert!(scores.is_sorted_by(|a, b| a > b) && scores[2].is_some(), "{scores:?}");
        assert_eq!(score("tab", "bat"), None);
        assert!(score("RIGHT split", "Split to the right").is_some());
    }
}
