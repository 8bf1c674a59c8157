//! Where a block's text goes already, and so the only place where a call about it may go.
//!
//! A call gets the agent's environment and the user's own settings by running the same CLI. What it
//! cannot get in its empty folder is the project's settings, and it does not guess which of those the
//! CLI would honour: if they touch the route, there is no call.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::{Map, Value, json};
use troupe_proto::block::Env;
use troupe_proto::error::Doing;
use troupe_proto::{Result, fail};

use crate::agents::Args;
use crate::project;

/// A variable whose name holds one of these can change where requests go, or under whose login.
const ROUTING_VARIABLES: &[&str] = &[
    "ANTHROPIC_",
    "AWS_",
    "AZURE_",
    "CLAUDE_CODE_CLIENT_",
    "CLAUDE_CODE_OAUTH",
    "CLAUDE_CODE_SKIP_",
    "CLAUDE_CODE_USE_",
    "CLAUDE_CONFIG_DIR",
    "CLOUD_ML",
    "GOOGLE_",
    "HOME",
    "PROXY",
    "VERTEX",
];
/// Settings that do so, by how their names begin.
const ROUTING_SETTINGS: &[&str] = &["apiKeyHelper", "aws", "gcp", "forceLogin", "modelOverrides"];

pub struct Route {
    pub program: Vec<String>,
    pub flags: Vec<String>,
    /// For `--settings`.
    pub settings: Option<String>,
    pub env: Env,
}

fn is_routing(variable: &str) -> bool {
    ROUTING_VARIABLES.iter().any(|part| variable.to_uppercase().contains(part))
}

impl Route {
    /// `args` are those of the block's own Claude Code, if it runs one. It blocks.
    pub fn find(
        mut program: Vec<String>,
        args: Option<&Args>,
        mut env: Env,
        cwd: &Path,
    ) -> Result<Route> {
        env.retain(|name, _| !name.starts_with("TROUPE_") && name != "PWD");
        for word in program.iter_mut().filter(|word| word.contains('/') && !word.starts_with('-')) {
            *word = cwd.join(&word).display().to_string();
        }
        let users_own = env
            .get("HOME")
            .and_then(|home| Path::new(home).join(".claude/settings.json").canonicalize().ok());
        for file in project_settings(cwd)
            .filter(|file| users_own.is_none() || file.canonicalize().ok() != users_own)
        {
            if !routing_env(&read(&file)?, &file.display())?.is_empty() {
                fail!(
                    Refused,
                    "{} sets a route or login that a call outside the project cannot follow",
                    file.display()
                );
            }
        }

        let mut route = Route { program, flags: Vec::new(), settings: None, env };
        let Some(args) = args else { return Ok(route) };
        // The CLI takes the last of each.
        route.flags.extend(
            args.values("--setting-sources")
                .last()
                .map(|sources| format!("--setting-sources={sources}")),
        );
        route.flags.extend(args.has("--bare").then(|| "--bare".into()));
        if let Some(given) = args.values("--settings").last() {
            let text = if given.trim_start().starts_with('{') {
                given.into()
            } else {
                read_needed(&cwd.join(given))?
            };
            let env = routing_env(&text, &"--settings")?;
            route.settings = (!env.is_empty()).then(|| json!({"env": env}).to_string());
        }
        Ok(route)
    }

    /// The same for routes that share a login, and so its rate limit.
    pub fn login(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.env
            .iter()
            .filter(|(name, _)| is_routing(name))
            .for_each(|variable| variable.hash(&mut hasher));
        self.settings.hash(&mut hasher);
        hasher.finish()
    }
}

/// Every file that the CLI might take for the project's.
fn project_settings(cwd: &Path) -> impl Iterator<Item = PathBuf> {
    let folders = cwd.ancestors().map(Path::to_owned).chain([project::root(cwd)]);
    folders.flat_map(|folder| {
        ["settings.json", "settings.local.json"].map(|name| folder.join(".claude").join(name))
    })
}

/// A file that is not there sets nothing.
fn read(file: &Path) -> Result<String> {
    match fs::metadata(file) {
        Err(error)
            if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) =>
        {
            Ok(String::new())
        }
        _ => read_needed(file),
    }
}

fn read_needed(file: &Path) -> Result<String> {
    // A pipe, as from `--settings <(…)`, can be read only once and might never end.
    if !file.is_file() {
        fail!(Refused, "the settings in {} cannot be read again", file.display());
    }
    fs::read_to_string(file).doing(format_args!("read {}", file.display()))
}

/// The routing variables that these settings set. Fails if they set a route in any other way.
fn routing_env(text: &str, source: &impl std::fmt::Display) -> Result<Map<String, Value>> {
    let text = text.trim_start_matches('\u{feff}').trim();
    let Ok(mut settings) =
        serde_json::from_str::<Map<String, Value>>(if text.is_empty() { "{}" } else { text })
    else {
        fail!(Refused, "{source} is not a JSON object, so its route is unknown");
    };
    if let Some(name) =
        settings.keys().find(|name| ROUTING_SETTINGS.iter().any(|start| name.starts_with(start)))
    {
        fail!(Refused, "{source} sets {name}, which a call outside the project cannot follow");
    }
    let Some(Value::Object(mut env)) = settings.remove("env") else { return Ok(Map::new()) };
    env.retain(|name, _| is_routing(name));
    Ok(env)
}
