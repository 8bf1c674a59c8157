//! Bytes that never change, and that leave memory once their owner has stored them.

use std::{
    fmt,
    sync::{Arc, Mutex},
};

/// Gets the bytes, or `None` if they are lost.
type Fetch = dyn Fn() -> Option<Arc<Vec<u8>>> + Send + Sync;

/// Clones share their bytes, and all of them learn of a move.
#[derive(Clone)]
pub struct Blob(Arc<Mutex<Arc<Fetch>>>);

impl Blob {
    pub fn at(fetch: impl Fn() -> Option<Arc<Vec<u8>>> + Send + Sync + 'static) -> Blob {
        Blob(Arc::new(Mutex::new(Arc::new(fetch))))
    }

    pub fn read(&self) -> Option<Arc<Vec<u8>>> {
        self.fetch()()
    }

    /// Lets go of the bytes, and from now on gets them where `copy` does.
    pub fn move_to(&self, copy: &Blob) {
        let fetch = copy.fetch();
        *self.0.lock().expect("nothing panics under this lock") = fetch;
    }

    fn fetch(&self) -> Arc<Fetch> {
        self.0.lock().expect("nothing panics under this lock").clone()
    }
}

impl From<Arc<Vec<u8>>> for Blob {
    fn from(bytes: Arc<Vec<u8>>) -> Blob {
        Blob::at(move || Some(bytes.clone()))
    }
}

impl From<Vec<u8>> for Blob {
    fn from(bytes: Vec<u8>) -> Blob {
        Arc::new(bytes).into()
    }
}

impl Default for Blob {
    fn default() -> Blob {
        Blob::at(|| None)
    }
}

impl PartialEq for Blob {
    fn eq(&self, other: &Blob) -> bool {
        self.read() == other.read()
    }
}

impl fmt::Debug for Blob {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_tuple("Blob").field(&self.read().map(|bytes| bytes.len())).finish()
    }
}
