//! Finds, reads and checks `troupe.toml`.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use serde::Deserialize;
use serde::de::{self, Deserializer};
use toml::Spanned;
use troupe_proto::block::{Probe, RestartPolicy};
use troupe_proto::config::{mistake, parse_toml, read_toml};
use troupe_proto::error::Doing;
use troupe_proto::layout::Side;
use troupe_proto::units::Seconds;
use troupe_proto::{Result, fail};

use super::Checkout;
use crate::blocks::{check_name, check_variable};

const NAME: &str = "troupe.toml";
const MAX_BYTES: u64 = 1 << 20;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProjectFile {
    #[serde(skip)]
    pub path: PathBuf,
    pub env: Variables,
    pub worktree: Preparation,
    #[serde(rename = "block")]
    pub blocks: Vec<Declared>,
}

/// What a new worktree needs before work can start in it.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Preparation {
    pub copy: Vec<String>,
    pub setup: Option<String>,
}

pub type Variables = BTreeMap<Spanned<String>, Scalar>;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Declared {
    pub name: Spanned<String>,
    #[serde(default)]
    pub command: CommandLine,
    #[serde(default)]
    pub cwd: PathBuf,
    pub worktree: Option<String>,
    pub base: Option<String>,
    #[serde(default)]
    pub env: Variables,
    pub restart: Option<RestartPolicy>,
    probe: Option<String>,
    probe_interval: Option<Seconds>,
    probe_start_timeout: Option<Seconds>,
    #[serde(default)]
    pub job: bool,
    #[serde(default)]
    pub after: Vec<Spanned<String>>,
    pub prompt: Option<String>,
    pub split: Option<Side>,
    pub target: Option<Spanned<String>>,
}

impl ProjectFile {
    /// `start` if that is a file; else the nearest one at or above it, within its checkout.
    pub fn find(start: &Path) -> Option<PathBuf> {
        if !start.metadata().ok()?.is_dir() {
            // A link belongs to the project that it lies in, whether it is named or found.
            return Some(start.parent()?.canonicalize().ok()?.join(start.file_name()?));
        }
        let start = start.canonicalize().ok()?;
        let top = Checkout::of(&start).map_or_else(|| start.clone(), |checkout| checkout.top);
        let folders = start.ancestors().take_while(|folder| folder.starts_with(&top));
        folders.map(|folder| folder.join(NAME)).find(|file| file.exists())
    }

    /// Where the file for `start` is, or would be.
    pub fn place(start: PathBuf) -> PathBuf {
        ProjectFile::find(&start).unwrap_or_else(|| match start.is_dir() {
            true => start.join(NAME),
            false => start,
        })
    }

    pub fn load(path: PathBuf) -> Result<ProjectFile> {
        let shown = path.display();
        match fs::metadata(&path) {
            Err(_) => fail!(NotFound, "there is no {shown}; write one, or name the file"),
            Ok(about) if !about.is_file() || about.len() > MAX_BYTES => {
                fail!(TooLarge, "{shown} is not a plain file of at most {} MB", MAX_BYTES >> 20)
            }
            Ok(_) => {}
        }
        let source = read_toml(&path).doing(format_args!("read {shown}"))?;
        let file: ProjectFile = parse_toml(&path, &source)?;
        file.check().map_err(|(at, why)| mistake(&path, &source, at.span().start, &why))?;
        Ok(ProjectFile { path, ..file })
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn env_of(&self, block: &Declared) -> BTreeMap<String, String> {
        let all = self.env.iter().chain(&block.env);
        all.map(|(name, value)| (name.get_ref().clone(), value.0.clone())).collect()
    }

    fn check(&self) -> Result<(), (&Spanned<String>, String)> {
        for name in self.env.keys().chain(self.blocks.iter().flat_map(|block| block.env.keys())) {
            check_variable(name.get_ref()).map_err(|error| (name, error.message))?;
        }
        let mut index = HashMap::new();
        for (nth, block) in self.blocks.iter().enumerate() {
            check_name(block.name.get_ref()).map_err(|error| (&block.name, error.message))?;
            if let Some(target) =
                block.target.as_ref().filter(|to| !index.contains_key(to.get_ref()))
            {
                return Err((
                    target,
                    format!("no block above this one is named {:?}", target.get_ref()),
                ));
            }
            let fault = if index.insert(block.name.get_ref(), nth).is_some() {
                "another block has this name"
            } else if block.split.is_some() && nth == 0 {
                "the first block has nothing to split; remove its `split`"
            } else if block.base.is_some() && block.worktree.is_none() {
                "`base` needs `worktree`"
            } else if block.probe.is_none()
                && block.probe_interval.or(block.probe_start_timeout).is_some()
            {
                "`probe_interval` and `probe_start_timeout` need `probe`"
            } else if block.job && block.restart == Some(RestartPolicy::Always) {
                "a job that always restarts never finishes; use \"on-failure\""
            } else {
                continue;
            };
            return Err((&block.name, fault.into()));
        }

        // Blocks are struck off as their turn comes. Any that are left wait on a circle.
        let mut followers = vec![Vec::new(); self.blocks.len()];
        for (nth, block) in self.blocks.iter().enumerate() {
            for name in &block.after {
                let unknown = || (name, format!("no block is named {:?}", name.get_ref()));
                followers[*index.get(name.get_ref()).ok_or_else(unknown)?].push(nth);
            }
        }
        let mut waits: Vec<_> = self.blocks.iter().map(|block| block.after.len()).collect();
        let mut free: Vec<_> = (0..waits.len()).filter(|&nth| waits[nth] == 0).collect();
        while let Some(done) = free.pop() {
            for &nth in &followers[done] {
                waits[nth] -= 1;
                free.extend((waits[nth] == 0).then_some(nth));
            }
        }
        match waits.iter().position(|&left| left > 0) {
            Some(nth) => Err((
                &self.blocks[nth].after[0],
                "`after` leads in a circle, so this block could never start".into(),
            )),
            None => Ok(()),
        }
    }
}

impl Declared {
    pub fn probe(&self) -> Option<Probe> {
        let (interval, start_timeout) = (self.probe_interval, self.probe_start_timeout);
        self.probe.clone().map(|command| Probe { command, interval, start_timeout })
    }
}

/// A variable's value. People write `PORT = 3000` without quotes.
#[derive(Debug)]
pub struct Scalar(String);

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Scalar, D::Error> {
        match toml::Value::deserialize(input)? {
            toml::Value::String(text) => Ok(Scalar(text)),
            value @ (toml::Value::Integer(_) | toml::Value::Boolean(_)) => {
                Ok(Scalar(value.to_string()))
            }
            _ => Err(de::Error::custom("put this variable's value in quotes")),
        }
    }
}

/// A program and its arguments, written as a list or as a line of shell.
#[derive(Debug, Default)]
pub struct CommandLine(pub Vec<String>);

impl CommandLine {
    /// A line that needs no shell gets none, so that an agent's CLI is the block's own program.
    fn of_line(line: &str) -> CommandLine {
        let is_program = |word: &String| {
            !word.contains('=') && !["exec", "exit", "cd", ".", "!", ":"].contains(&word.as_str())
        };
        let plain = !line.trim().contains(|c| "|&;<>(){}$`*?[~\n".contains(c));
        let words =
            shlex::split(line).filter(|words| plain && words.first().is_none_or(is_program));
        CommandLine(words.unwrap_or_else(|| ["/bin/sh", "-c", line].map(String::from).into()))
    }
}

impl<'de> Deserialize<'de> for CommandLine {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<CommandLine, D::Error> {
        struct Either;

        impl<'de> de::Visitor<'de> for Either {
            type Value = CommandLine;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a line of shell, or a list of a program and its arguments")
            }

            fn visit_str<E>(self, line: &str) -> Result<CommandLine, E> {
                Ok(CommandLine::of_line(line))
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, words: A) -> Result<CommandLine, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(words)).map(CommandLine)
            }
        }

        input.deserialize_any(Either)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_gets_a_shell_only_if_it_needs_one() {
        assert_eq!(CommandLine::of_line("claude --model 'a b'").0, ["claude", "--model", "a b"]);
        for line in ["make && make test", "PORT=1 serve", "echo $HOME", "exit 3", "echo 'open"] {
            assert_eq!(CommandLine::of_line(line).0, ["/bin/sh", "-c", line]);
        }
    }
}
