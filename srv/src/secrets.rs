//! Recognises secrets in text: by built-in patterns, and by the user's own in `[secrets]`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use regex::bytes::{Regex, RegexBuilder};
use troupe_proto::config::Config;
use troupe_proto::{ErrorKind, Result};

/// Where a pattern has a group, only the group is the secret. Talk about secrets, such as
/// `password = os.environ["PW"]`, must pass: agents discuss such code all day.
const BUILT_IN: &[(&str, &str)] = &[
    (
        "private-key",
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.*?-----END [A-Z ]*-----|.{40,})",
    ),
    // Its first lines may have been cut off.
    (
        "private-key",
        r"(?:[A-Za-z0-9+/]{60,}\s+)+[A-Za-z0-9+/=]*\s*-----END [A-Z ]*PRIVATE KEY[A-Z ]*-----",
    ),
    ("aws-access-key", r"\b(?:AKIA|ASIA)[0-9A-Z]{16}\b"),
    ("github-token", r"\b(?:gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,})"),
    ("gitlab-token", r"\bglpat-[\w-]{20,}"),
    ("api-key", r"\bsk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{20,}|[A-Za-z0-9]{20,})"),
    ("stripe-key", r"\b[sr]k_(?:live|test)_[A-Za-z0-9]{16,}"),
    ("google-api-key", r"\bAIza[\w-]{35}"),
    ("slack-token", r"\bxox[abeprs]-[A-Za-z0-9-]{10,}|hooks\.slack\.com/services/[\w/]{20,}"),
    ("package-token", r"\b(?:npm_|hf_)[A-Za-z0-9]{30,}|\bpypi-[\w-]{40,}"),
    ("json-web-token", r"\beyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}"),
    ("url-password", r"://[^\s:/@]*:([^\s:/@$<{*][^\s/@]{2,})@"),
    (
        "authorization-header",
        r#"(?i)\bauthorization["']?\s*[:=]\s*["']?(?:bearer|basic|token)\s+([\w.~+/=-]{16,})"#,
    ),
    (
        ASSIGNMENT,
        r#"(?i)(?:password|passwd|passphrase|secret|token|(?:api|access|secret|private)[_-]?key)["']?[ \t]*[:=][ \t]*["']?([^\s"'`,;]{6,})"#,
    ),
];
const ASSIGNMENT: &str = "secret-assignment";

static BUILT_IN_RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let rule = |&(name, pattern): &(&str, &str)| Rule {
        name: name.to_owned(),
        pattern: RegexBuilder::new(pattern).unicode(false).build().expect("a built-in pattern"),
        built_in: true,
    };
    BUILT_IN.iter().map(rule).collect()
});

struct Rule {
    name: String,
    pattern: Regex,
    built_in: bool,
}

impl Rule {
    fn find<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        self.pattern.captures_iter(text.as_bytes()).filter_map(|found| {
            let secret = found.get(1).filter(|_| self.built_in).or(found.get(0))?;
            let is_talk =
                self.built_in && self.name == ASSIGNMENT && !is_literal(secret.as_bytes());
            (!secret.is_empty() && !is_talk).then(|| secret.range())
        })
    }
}

/// Tells `hunter2` from `String`, `$TOKEN`, `read(fd3)`, `u64::MAX` and `100000`.
fn is_literal(value: &[u8]) -> bool {
    let is_code = value.iter().any(|byte| b"()[]{}<>".contains(byte))
        || value.windows(2).any(|pair| pair == b"::")
        || value.first().is_some_and(|byte| b"$&/~.:=".contains(byte));
    let has = |class: fn(&u8) -> bool| value.iter().any(class);
    let is_random = value.len() >= 24
        && has(u8::is_ascii_lowercase)
        && value.iter().filter(|byte| byte.is_ascii_uppercase()).count() * 3 > value.len();
    !is_code && has(u8::is_ascii_alphabetic) && (has(u8::is_ascii_digit) || is_random)
}

pub struct Secrets {
    source: BTreeMap<String, String>,
    own: Vec<Rule>,
}

impl Secrets {
    /// The rules in force. They are compiled again only when the user's have changed.
    pub fn of(config: &Config) -> Result<Arc<Secrets>> {
        static LAST: Mutex<Option<Arc<Secrets>>> = Mutex::new(None);
        let mut last = LAST.lock();
        if let Some(same) = last.as_ref().filter(|last| last.source == config.secrets) {
            return Ok(same.clone());
        }
        let rule = |(name, pattern): (&String, &String)| {
            // The library's message quotes the pattern, which may be the secret itself.
            let pattern = Regex::new(pattern).map_err(|cause| {
                let cause = cause.to_string();
                let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
                ErrorKind::InvalidParams.with(format_args!(
                    "config.toml: secrets.{name} is not a regular expression: {cause}"
                ))
            })?;
            Ok(Rule { name: name.clone(), pattern, built_in: false })
        };
        let own = config.secrets.iter().map(rule).collect::<Result<_>>()?;
        Ok(last.insert(Arc::new(Secrets { source: config.secrets.clone(), own })).clone())
    }

    fn rules(&self) -> impl Iterator<Item = &Rule> {
        BUILT_IN_RULES.iter().chain(&self.own)
    }

    /// The name of the first rule that `text` breaks.
    pub fn broken_by(&self, text: &str) -> Option<&str> {
        let breaks = |rule: &&Rule| {
            rule.pattern.is_match(text.as_bytes()) && rule.find(text).next().is_some()
        };
        self.rules().find(breaks).map(|rule| &*rule.name)
    }

    /// `text` with `[redacted]` in place of each secret.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut secrets: Vec<_> = self.rules().flat_map(|rule| rule.find(text)).collect();
        if secrets.is_empty() {
            return text.into();
        }
        secrets.sort_by_key(|secret| secret.start);
        let (mut clean, mut done) = (String::new(), 0);
        for secret in secrets {
            let start = text.floor_char_boundary(secret.start);
            if start >= done {
                clean.extend([&text[done..start], "[redacted]"]);
            }
            done = done.max(text.ceil_char_boundary(secret.end));
        }
        (clean + &text[done..]).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secrets(own: &[(&str, &str)]) -> Result<Arc<Secrets>> {
        let secrets = own.iter().map(|&(name, rule)| (name.into(), rule.into())).collect();
        Secrets::of(&Config { secrets, ..Config::default() })
    }

    #[test]
    fn each_kind_of_secret_is_named_and_cut_out() {
        let secrets = secrets(&[("ticket", r"(社内)-\d+")]).unwrap();
        let noise = "Ab1".repeat(12);
        for (rule, before, secret, after) in [
            ("aws-access-key", "use ", format!("AKIA{}", "Q7".repeat(8)), "."),
            ("github-token", "é ", format!("ghp_{noise}"), " é"),
            ("api-key", "KEY=", format!("sk-ant-api03-{noise}"), ""),
            ("private-key", "a\n", format!("-----BEGIN PRIVATE KEY-----\n{noise}\n{noise}"), ""),
            ("private-key", "", format!("{noise}{noise}\nAb==\n-----END PRIVATE KEY-----"), "\n$"),
            ("url-password", "postgres://app:", "pässword".into(), "@db/app"),
            ("authorization-header", "Authorization: Bearer ", noise.clone(), "\n"),
            ("secret-assignment", "DB_PASSWORD=", "hunter2".into(), " make"),
            ("secret-assignment", "{\"api_key\": \"", noise.clone(), "\"}"),
            ("ticket", "see ", "社内-12".into(), "!"),
        ] {
            let text = format!("{before}{secret}{after}");
            assert_eq!(secrets.broken_by(&text), Some(rule));
            assert_eq!(secrets.redact(&text), format!("{before}[redacted]{after}"));
        }
    }

    #[test]
    fn talk_about_secrets_passes() {
        let secrets = secrets(&[("empty", "z*")]).unwrap();
        for text in [
            "password: String, token = next_token(), secret=$SECRET_1",
            "max_token = 100000; api_key: Option<Sha256>",
            "the task-runner-needs-a-longer-timeout-here branch",
            "postgres://app:${PASSWORD}@db and http://localhost:8080/a@b",
            "commit 0123456789abcdef0123456789abcdef01234567",
        ] {
            assert_eq!((secrets.broken_by(text), &*secrets.redact(text)), (None, text));
        }
    }

    #[test]
    fn a_bad_pattern_is_named_and_not_quoted() {
        let message = secrets(&[("mine", "hunter2(")]).err().unwrap().message;
        assert!(message.contains("secrets.mine") && !message.contains("hunter2"), "{message}");
    }
}
