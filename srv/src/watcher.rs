//! The one file watcher. It watches folders, since editors replace files, and its news is only a
//! hint: read the file again to learn what changed.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};
use parking_lot::Mutex;
use troupe_proto::Result;
use troupe_proto::error::Doing;

#[derive(Clone, Default)]
pub struct Watcher {
    /// Apart from `folders`, which notify's thread takes while a call on this may be waiting for it.
    notify: Arc<Mutex<Option<RecommendedWatcher>>>,
    folders: Arc<Mutex<HashMap<PathBuf, Vec<Arc<Interest>>>>>,
}

struct Interest {
    name: OsString,
    on_change: Box<dyn Fn() + Send + Sync>,
}

/// Watches until it is dropped.
#[must_use]
pub struct Watch {
    watcher: Watcher,
    folder: PathBuf,
    interest: Arc<Interest>,
}

impl Watcher {
    /// Calls `on_change`, on another thread, when `file` may have changed. Its folder must exist.
    pub fn file(&self, file: &Path, on_change: impl Fn() + Send + Sync + 'static) -> Result<Watch> {
        let (folder, name) = (file.parent().unwrap_or(file), file.file_name().unwrap_or_default());
        let what = format!("watch {}", folder.display());
        let folder = folder.canonicalize().doing(&what)?;
        let mut notify = self.notify.lock();
        let notify = match &mut *notify {
            Some(notify) => notify,
            none => none.insert(self.start().doing(&what)?),
        };
        notify.watch(&folder, RecursiveMode::NonRecursive).doing(&what)?;
        let interest = Arc::new(Interest { name: name.into(), on_change: Box::new(on_change) });
        self.folders.lock().entry(folder.clone()).or_default().push(interest.clone());
        Ok(Watch { watcher: self.clone(), folder, interest })
    }

    fn start(&self) -> notify::Result<RecommendedWatcher> {
        let folders = self.folders.clone();
        let on_event = move |event: notify::Result<notify::Event>| {
            // When events were lost, anything may have changed.
            let paths = event.ok().filter(|event| !event.need_rescan()).map(|event| event.paths);
            for (folder, interests) in folders.lock().iter() {
                for interest in interests {
                    let concerns = |path: &PathBuf| {
                        let named = path.file_name() == Some(&interest.name);
                        path == folder || (named && path.parent() == Some(folder))
                    };
                    if paths.as_ref().is_none_or(|paths| paths.iter().any(concerns)) {
                        (interest.on_change)();
                    }
                }
            }
        };
        RecommendedWatcher::new(
            on_event,
            notify::Config::default().with_event_kinds(EventKindMask::CORE),
        )
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut notify = self.watcher.notify.lock();
        let mut folders = self.watcher.folders.lock();
        let interests = folders.entry(self.folder.clone()).or_default();
        interests.retain(|interest| !Arc::ptr_eq(interest, &self.interest));
        if interests.is_empty() {
            folders.remove(&self.folder);
            drop(folders);
            let _ = notify.as_mut().map(|notify| notify.unwatch(&self.folder));
        }
    }
}
