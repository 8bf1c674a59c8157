//! The server's copy of `config.toml`: reloaded on save, and the last good one kept.

use std::collections::BTreeSet;
use std::fs;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use troupe_proto::Result;
use troupe_proto::config::{Config, parse_toml};
use troupe_proto::paths::Paths;

use crate::actor::Task;
use crate::secrets::Secrets;
use crate::server::Server;

pub const TOPIC: &str = "settings";
/// An editor's save is several changes, and the file may be empty between them.
const SETTLE: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub struct Settings(watch::Sender<Arc<Config>>);

fn read(paths: &Paths) -> Result<Config> {
    let source = Config::read(&paths.config_file())?;
    let config = parse_toml(&paths.config_file(), &source)?;
    Secrets::of(&config)?;
    if Config::read(&paths.last_good_config()).ok().as_ref() != Some(&source) {
        let _ = fs::write(paths.last_good_config(), source);
    }
    Ok(config)
}

impl Settings {
    /// A mistake stops a fresh server from starting, since defaults might do what the user had
    /// switched off. One with programs to serve goes on with the last good file, and returns the mistake.
    pub fn load(paths: &Paths, has_programs: bool) -> Result<(Settings, Option<String>)> {
        let (config, mistake) = match read(paths) {
            Ok(config) => (config, None),
            Err(mistake) if has_programs => {
                (Config::load(&paths.last_good_config()).unwrap_or_default(), Some(mistake))
            }
            Err(mistake) => return Err(mistake),
        };
        Ok((Settings(watch::Sender::new(Arc::new(config))), mistake.map(explain)))
    }

    pub fn get(&self) -> Arc<Config> {
        self.0.borrow().clone()
    }

    pub fn subscribe(&self) -> watch::Receiver<Arc<Config>> {
        self.0.subscribe()
    }
}

fn explain(mistake: troupe_proto::Error) -> String {
    format!("{mistake}; the last good settings stay in force")
}

pub fn watch(server: &Arc<Server>) -> Task {
    let server = server.clone();
    Task::spawn(async move {
        let saved = Arc::new(Notify::new());
        let _ = fs::create_dir_all(&server.paths.config);
        let (mut _watches, mut was_wrong) = (Vec::new(), false);
        loop {
            // The file may be a link into a folder of dotfiles, and the link may change.
            let file = server.paths.config_file();
            let files: BTreeSet<_> = fs::canonicalize(&file).into_iter().chain([file]).collect();
            let watches = files.iter().map(|file| {
                let saved = saved.clone();
                server.watcher.file(file, move || saved.notify_one())
            });
            _watches = watches
                .filter_map(|watch| watch.inspect_err(|error| tracing::warn!(%error)).ok())
                .collect();
            let outcome = read(&server.paths);
            // Clients still show a mistake that was merely undone.
            let mended = std::mem::replace(&mut was_wrong, outcome.is_err());
            match outcome {
                Ok(config) => {
                    server.settings.0.send_if_modified(|old| {
                        *std::mem::replace(old, Arc::new(config)) != **old || mended
                    });
                    server.events.set_problem(TOPIC, None);
                }
                Err(mistake) => server.events.set_problem(TOPIC, Some(explain(mistake))),
            }
            saved.notified().await;
            tokio::time::sleep(SETTLE).await;
        }
    })
}
