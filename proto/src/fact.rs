//! What a project's agents have found out: the `fact.*` methods.

use std::fmt;

use crate::presence::{Acting, Party};
use crate::text::quoted;
use crate::units::Timestamp;
use crate::{params, replies};

replies! {
    pub struct Fact {
        pub key: String,
        pub value: String,
        pub author: Party,
        pub category: String,
        pub at: Timestamp,
        /// The rule under which the key, value and category were left out.
        pub withheld: Option<String>,
    }

    pub struct Facts {
        pub facts: Vec<Fact>,
        pub remaining: u64,
    }

    pub struct Shared {
        /// Those not imported before.
        pub written: usize,
    }
}

impl fmt::Display for Facts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Fact { key, value, author, category, withheld, .. } in &self.facts {
            match withheld {
                Some(rule) => writeln!(f, "[fact from {author}, withheld by the rule {rule:?}]")?,
                None => {
                    let fact = quoted(&format!("{key}={value}"));
                    write!(f, "[fact from {author}, {category}]\n{fact}")?;
                }
            }
        }
        match self.remaining {
            0 => Ok(()),
            more => writeln!(f, "[{more} more]"),
        }
    }
}

params! {
    pub struct NewFact {
        pub key: String,
        pub value: String,
        /// `general` by default.
        pub category: Option<String>,
        /// A fact is written once under an id, however often it is given.
        pub id: Option<String>,
    }

    /// Writes every fact, or none.
    pub struct Share {
        pub r#as: Option<Acting>,
        pub facts: Vec<NewFact>,
    }

    /// Others' facts that the caller has not had, oldest first.
    pub struct Receive {
        pub r#as: Option<Acting>,
        /// In bytes. No limit by default.
        pub budget: Option<usize>,
    }

    /// The project's facts, oldest first. It marks nothing.
    pub struct ListFacts {
        pub r#as: Option<Acting>,
        /// Only the newest that fit in this many bytes.
        pub budget: Option<usize>,
    }
}
