//! Splits a CLI's arguments into flags, which a resume keeps, and the rest, which it does not.

/// Each list is words with spaces between them.
pub struct Syntax {
    /// Flags with one value.
    pub valued: &'static str,
    /// Flags that take every word up to the next flag.
    pub variadic: &'static str,
    /// Flags whose value may be left out.
    pub optional: &'static str,
    /// Flags that take none. Any flag in no list is taken to have an optional value.
    pub switches: &'static str,
    /// Flags and subcommands with which there is no conversation on the screen.
    pub batch: &'static str,
    /// Flags and subcommands that take up an earlier conversation.
    pub resuming: &'static str,
    /// Other flags that apply to the first launch only.
    pub once: &'static str,
    /// Flags whose value is a first prompt.
    pub prompting: &'static str,
}

#[derive(Clone)]
pub struct Args {
    syntax: &'static Syntax,
    /// Each flag's words, as given.
    flags: Vec<Vec<String>>,
    /// The first word that belongs to no flag. It may be a prompt.
    subcommand: Option<String>,
    has_words_after_dashes: bool,
}

fn lists(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

fn name(flag: &[String]) -> &str {
    flag[0].split('=').next().unwrap_or_default()
}

impl Args {
    pub fn parse(syntax: &'static Syntax, words: &[String]) -> Args {
        let has_words_after_dashes = words.iter().rev().skip(1).any(|word| word == "--");
        let mut args = Args { syntax, flags: Vec::new(), subcommand: None, has_words_after_dashes };
        let is_flag = |word: &String| word.starts_with('-') && word.len() > 1;
        let mut words = words.iter().take_while(|word| *word != "--").peekable();
        while let Some(word) = words.next() {
            if !is_flag(word) {
                args.subcommand.get_or_insert_with(|| word.clone());
                continue;
            }
            let mut flag = vec![word.clone()];
            if lists(syntax.valued, word) {
                flag.extend(words.next().cloned());
            } else if lists(syntax.variadic, word) {
                flag.extend(std::iter::from_fn(|| words.next_if(|next| !is_flag(next)).cloned()));
            } else if lists(syntax.optional, word) {
                flag.extend(words.next_if(|next| !is_flag(next)).cloned());
            } else if !lists(syntax.switches, word) && !word.contains('=') && word.starts_with("--")
            {
                // Newer than this adapter. A phrase after it is a prompt, which must not be replayed.
                flag.extend(
                    words
                        .next_if(|next| !is_flag(next) && !next.contains(char::is_whitespace))
                        .cloned(),
                );
            }
            args.flags.push(flag);
        }
        args
    }

    /// Whether any of these flags or subcommands was given.
    pub fn has(&self, list: &str) -> bool {
        let mut names = self.flags.iter().map(|flag| name(flag)).chain(self.subcommand.as_deref());
        names.any(|name| lists(list, name))
    }

    /// The values given to any of these flags, in order.
    pub fn values<'a>(&'a self, list: &'a str) -> impl Iterator<Item = &'a str> {
        self.flags.iter().filter(|flag| lists(list, name(flag))).flat_map(|flag| {
            let attached = flag[0].split_once('=').map(|(_, value)| value);
            attached.into_iter().chain(flag[1..].iter().map(String::as_str))
        })
    }

    pub fn is_interactive(&self) -> bool {
        !self.has(self.syntax.batch)
    }

    pub fn has_first_prompt(&self) -> bool {
        let is_prompt = |word: &String| !word.is_empty() && !lists(self.syntax.resuming, word);
        self.subcommand.as_ref().is_some_and(is_prompt)
            || self.has_words_after_dashes
            || self.has(self.syntax.prompting)
    }

    pub fn resumes(&self) -> bool {
        self.has(self.syntax.resuming)
    }

    /// The flags that a later launch of the same agent should have.
    pub fn lasting(&self) -> Vec<String> {
        let lasts = |flag: &&Vec<String>| {
            !lists(self.syntax.resuming, name(flag)) && !lists(self.syntax.once, name(flag))
        };
        self.flags.iter().filter(lasts).flatten().cloned().collect()
    }
}
