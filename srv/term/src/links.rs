//! The OSC 8 targets that cells on the screens refer to.

use std::{collections::HashMap, sync::Arc};

use serde::{Deserialize, Serialize};

const MAX_URL: usize = 4096;
const MAX_LINKS: usize = 8192;
const MAX_BYTES: usize = 1 << 20;
/// New links between two sweeps, at least: it spreads the cost of reading the screens.
const SWEEP_GAP: usize = 128;

/// Id 0 means no link.
#[derive(Default, Serialize, Deserialize)]
pub struct Links {
    urls: Vec<Option<Arc<str>>>,
    since_sweep: u32,
    #[serde(skip)]
    free: Vec<u16>,
    #[serde(skip)]
    ids: HashMap<Arc<str>, u16>,
    #[serde(skip)]
    bytes: usize,
}

impl Links {
    pub fn url(&self, id: u16) -> Option<&str> {
        self.urls.get(usize::from(id).checked_sub(1)?)?.as_deref()
    }

    /// The id of `url`, or 0 if it is unfit or the table is full.
    pub fn intern(&mut self, url: &str) -> u16 {
        if let Some(&id) = self.ids.get(url) {
            return id;
        }
        if !is_fit(url) {
            return 0;
        }
        self.since_sweep = self.since_sweep.saturating_add(1);
        if self.ids.len() >= MAX_LINKS || self.bytes + url.len() > MAX_BYTES {
            return 0;
        }
        let id = self.free.pop().unwrap_or_else(|| {
            self.urls.push(None);
            self.urls.len() as u16
        });
        let url = Arc::<str>::from(url);
        self.bytes += url.len();
        self.urls[usize::from(id) - 1] = Some(url.clone());
        self.ids.insert(url, id);
        id
    }

    pub fn wants_sweep(&self) -> bool {
        self.since_sweep as usize >= SWEEP_GAP
    }

    /// Forgets every link that is not in `used`.
    pub fn sweep(&mut self, used: impl Iterator<Item = u16>) {
        let mut keep = vec![false; self.urls.len() + 1];
        for id in used {
            if let Some(keep) = keep.get_mut(usize::from(id)) {
                *keep = true;
            }
        }
        for (id, slot) in (1u16..).zip(&mut self.urls) {
            if let Some(url) = slot.take_if(|_| !keep[usize::from(id)]) {
                self.bytes -= url.len();
                self.ids.remove(&url);
                self.free.push(id);
            }
        }
        self.since_sweep = 0;
    }

    /// Rebuilds what a snapshot leaves out; false if the rest makes no sense.
    pub fn revive(&mut self) -> bool {
        if self.urls.len() > MAX_LINKS {
            return false;
        }
        let known = (1..).zip(&self.urls).filter_map(|(id, url)| Some((url.clone()?, id)));
        self.ids = known.collect();
        self.bytes = self.urls.iter().flatten().map(|url| url.len()).sum();
        self.free = (1..).zip(&self.urls).filter(|(_, url)| url.is_none()).map(|it| it.0).collect();
        self.ids.keys().all(|url| is_fit(url))
            && self.ids.len() + self.free.len() == self.urls.len()
    }
}

fn is_fit(url: &str) -> bool {
    (1..=MAX_URL).contains(&url.len()) && !url.contains(char::is_control)
}
