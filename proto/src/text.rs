//! Makes untrusted text safe to show or to hand to a shell.

/// `text` on one line, with no character that a terminal would act on.
pub fn one_line(text: &str) -> String {
    text.chars().map(|c| if is_inert(c) { c } else { ' ' }).collect()
}

/// `text` with its line breaks and tabs, and no other character that a terminal would act on.
pub fn printable(text: &str) -> String {
    text.chars().filter(|&c| is_inert(c) || matches!(c, '\n' | '\t')).collect()
}

/// Each line of `text` behind `> `, so that none can pass for the words around it.
pub fn quoted(text: &str) -> String {
    let text = text.trim_end().replace("\r\n", "\n");
    let lines = text.split(['\n', '\r', '\u{b}', '\u{c}', '\u{85}', '\u{2028}', '\u{2029}']);
    lines.flat_map(|line| ["> ".into(), printable(line), "\n".into()]).collect()
}

/// In a prompt, a bare `@path` has the CLI attach that file unasked: Gemini CLI even from within a word.
pub fn unmention(text: &str) -> String {
    text.replace('@', "\\@")
}

/// Direction overrides count as controls: they can reorder the text around them.
fn is_inert(c: char) -> bool {
    !c.is_control() && !matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The first `max` characters of `text`, ending in an ellipsis if any were left out.
pub fn clip(text: &str, max: usize) -> String {
    match text.chars().nth(max) {
        None => text.to_owned(),
        Some(_) => text.chars().take(max.saturating_sub(1)).chain(['…']).collect(),
    }
}

/// `text` as one word for sh, bash, zsh or fish. Backslashes stand outside the quotes, since fish
/// reads them inside too.
pub fn shell_word(text: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "_-./:,+@".contains(c);
    if !text.is_empty() && text.chars().all(plain) {
        return text.to_owned();
    }
    format!(
        "'{}'",
        text.split('\'').map(|part| part.replace('\\', r"'\\'")).collect::<Vec<_>>().join(r"'\''")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_word_reaches_the_program_unchanged() {
        for text in ["", "plain", "it's", r"a\b\\'c", "$(id) `id` ~ * !x", "two\nlines", "-n"] {
            let script = format!("printf %s {}", shell_word(text));
            let output = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
            assert_eq!(String::from_utf8(output.stdout).unwrap(), text);
        }
    }

    #[test]
    fn escape_sequences_lose_their_power() {
        assert_eq!(one_line("a\x1b[2J\u{9b}\n\u{202e}b"), "a [2J   b");
        assert_eq!(printable("a\x1b[2J\r\n\tb"), "a[2J\n\tb");
    }
}
