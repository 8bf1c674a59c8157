//! The socket file, and the links by which clients find it.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::net::UnixListener;
use tokio::sync::{RwLock, RwLockReadGuard};
use troupe_proto::error::Doing;
use troupe_proto::paths::{Paths, private_folder};
use troupe_proto::{ErrorKind, Result};

pub struct Socket {
    bound: Mutex<Bound>,
    /// Read-locked for each request in hand.
    requests: RwLock<()>,
}

struct Bound {
    path: PathBuf,
    listener: Option<Arc<UnixListener>>,
}

impl Socket {
    pub fn bind(paths: &Paths) -> Result<Socket> {
        Ok(Socket { bound: Mutex::new(bind_anywhere(paths)?), requests: RwLock::new(()) })
    }

    pub fn path(&self) -> PathBuf {
        self.bound.lock().path.clone()
    }

    pub(super) fn listener(&self) -> Option<Arc<UnixListener>> {
        self.bound.lock().listener.clone()
    }

    pub(super) fn bind_again_if_missing(&self, paths: &Paths) -> Result<()> {
        let mut bound = self.bound.lock();
        if bound.listener.is_some() && !paths.socket_link().exists() {
            *bound = bind_anywhere(paths)?;
        }
        Ok(())
    }

    /// Held while a request is carried out and answered.
    pub async fn admit(&self) -> RwLockReadGuard<'_, ()> {
        self.requests.read().await
    }

    /// Admits no more requests, and waits for those in hand.
    pub async fn drain(&self) {
        std::mem::forget(self.requests.write().await);
    }

    /// Takes no new connections.
    pub fn close(&self) {
        let mut bound = self.bound.lock();
        bound.listener = None;
        let _ = fs::remove_file(&bound.path);
    }
}

fn bind_anywhere(paths: &Paths) -> Result<Bound> {
    let mut outcome =
        Err(ErrorKind::Failed.with("there is no place for the socket; set TROUPE_HOME"));
    for path in paths.socket_places() {
        outcome = bind_at(paths, path);
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}

fn bind_at(paths: &Paths, path: PathBuf) -> Result<Bound> {
    private_folder(path.parent().unwrap_or(&path))?;
    // The keeper's lock says that no other server owns it.
    let _ = fs::remove_file(&path);
    let listener = UnixListener::bind(&path).map_err(|cause| {
        ErrorKind::Failed.with(format_args!(
            "cannot listen at {}: {cause}; try another TROUPE_HOME",
            path.display()
        ))
    })?;
    fs::set_permissions(&path, PermissionsExt::from_mode(0o600)).doing("protect the socket")?;
    link(&path.with_file_name("state"), &paths.state)?;
    link(&paths.socket_link(), &path)?;
    let _ = fs::write(paths.pid_file(), std::process::id().to_string());
    Ok(Bound { path, listener: Some(Arc::new(listener)) })
}

/// Points the link `at` to `target` in one step. One that is right already needs no disk space.
pub fn link(at: &Path, target: &Path) -> Result<()> {
    if fs::read_link(at).is_ok_and(|present| present == target) {
        return Ok(());
    }
    let fresh = at.with_extension("new");
    let _ = fs::remove_file(&fresh);
    symlink(target, &fresh)
        .and_then(|()| fs::rename(&fresh, at))
        .doing(format_args!("make {}", at.display()))
}
