//! A block's checkpoint on disk.
//!
//! The file `checkpoint` is replaced by renaming, and lists where each blob lies in `blobs.N`. That
//! file only grows, until a new one takes its place; so whatever `checkpoint` names is always there.
//! A blob that has reached the disk leaves memory, and is read from that file when it is wanted.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use troupe_term::Blob;

use super::Position;

const MAGIC: &[u8; 7] = b"trp-ckp";
const VERSION: u8 = 1;
const INDEX: &str = "checkpoint";
const NEW_INDEX: &str = "checkpoint.new";
const BLOBS: &str = "blobs.";
const LOST_HISTORY: &str = "its history is cut short or altered";

/// A terminal's state at a position in its log.
#[derive(Clone, Debug, PartialEq)]
pub struct Checkpoint {
    pub position: Position,
    /// The part that changes.
    pub head: Vec<u8>,
    /// The parts that never change under one id, and so are written once.
    pub blobs: Vec<(u64, Blob)>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct WriteOptions {
    /// Make it survive a power cut too.
    pub sync: bool,
    /// Leave no blob on disk that this checkpoint does not hold.
    pub scrub: bool,
}

#[derive(Debug, PartialEq)]
pub enum Loaded {
    None,
    Ok(Checkpoint),
    Damaged { set_aside: PathBuf, cause: String },
}

/// What follows the magic, the version and a checksum in the index file. The head comes after it.
#[derive(Serialize, Deserialize)]
struct Index {
    position: Position,
    blob_file: u64,
    blobs: Vec<(u64, Extent)>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Extent {
    offset: u64,
    len: u64,
    crc: u32,
}

impl Extent {
    /// The open file keeps it readable after a newer file has taken its place.
    fn in_file(self, file: &Arc<File>) -> Blob {
        let file = Arc::clone(file);
        Blob::at(move || {
            let mut bytes = vec![0; self.len as usize];
            file.read_exact_at(&mut bytes, self.offset).ok()?;
            (crc32fast::hash(&bytes) == self.crc).then(|| bytes.into())
        })
    }
}

/// The blob file that the index on disk refers to.
#[derive(Default)]
struct BlobFile {
    number: u64,
    len: u64,
    extents: HashMap<u64, Extent>,
    synced: bool,
}

/// How many stores have been opened on each folder in use. A write can outlive the actor that began
/// it, so only the newest store may write, and opening one waits for a write under way.
static OPENED: Mutex<BTreeMap<PathBuf, Weak<Mutex<u64>>>> = Mutex::new(BTreeMap::new());

pub struct CheckpointStore {
    dir: PathBuf,
    blobs: BlobFile,
    /// Damaged files are still in the way, because they could not be renamed.
    obstructed: bool,
    opened: Arc<Mutex<u64>>,
    serial: u64,
}

impl CheckpointStore {
    pub fn open(dir: PathBuf) -> (CheckpointStore, Loaded) {
        let opened = {
            let mut all = OPENED.lock();
            let opened = all.get(&dir).and_then(Weak::upgrade).unwrap_or_default();
            all.insert(dir.clone(), Arc::downgrade(&opened));
            opened
        };
        let mut newest = opened.lock();
        *newest += 1;
        let (blobs, opened) = (BlobFile::default(), Arc::clone(&opened));
        let mut store = CheckpointStore { dir, blobs, obstructed: false, opened, serial: *newest };
        let loaded = match store.load() {
            Ok(checkpoint) => {
                store.remove_leftovers();
                checkpoint.map_or(Loaded::None, Loaded::Ok)
            }
            Err(error) => {
                Loaded::Damaged { set_aside: store.set_aside(), cause: error.to_string() }
            }
        };
        (store, loaded)
    }

    /// Replaces the stored checkpoint. If that fails or is cut short, the last one stands.
    pub fn write(&mut self, checkpoint: &Checkpoint, options: WriteOptions) -> io::Result<()> {
        let opened = Arc::clone(&self.opened);
        let newest = opened.lock();
        if *newest != self.serial {
            return Err(io::Error::other(
                "the block has been recovered since this checkpoint was taken",
            ));
        }
        if self.obstructed {
            self.rename_damaged()?;
        }
        DirBuilder::new().recursive(true).mode(0o700).create(&self.dir)?;
        let written = self.write_blobs(checkpoint, options).and_then(|blobs| {
            self.write_index(checkpoint, &blobs, options.sync)?;
            Ok(blobs)
        });
        let blobs = match written.inspect_err(|_| self.remove_leftovers()) {
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                let aside = self.rename_damaged()?;
                return Err(damaged(&format!("{error}, and is set aside as {}", aside.display())));
            }
            blobs => blobs?,
        };
        let replaced = std::mem::replace(&mut self.blobs, blobs).number != self.blobs.number;
        let synced = if options.sync { self.settle(checkpoint) } else { Ok(()) };
        if replaced {
            self.remove_leftovers();
        }
        synced
    }

    /// Makes a checkpoint that was just written last, and then frees the memory of its blobs.
    fn settle(&self, checkpoint: &Checkpoint) -> io::Result<()> {
        File::open(&self.dir)?.sync_all()?;
        if !checkpoint.blobs.is_empty() {
            let file = Arc::new(File::open(self.blob_path(self.blobs.number))?);
            for (id, blob) in &checkpoint.blobs {
                blob.move_to(&self.blobs.extents[id].in_file(&file));
            }
        }
        Ok(())
    }

    /// Renames the stored checkpoint to a name that is never written, and returns where it is.
    /// If it cannot be renamed, every write fails until it can.
    pub fn set_aside(&mut self) -> PathBuf {
        self.rename_damaged().unwrap_or_else(|_| self.dir.join(INDEX))
    }

    fn rename_damaged(&mut self) -> io::Result<PathBuf> {
        self.obstructed = true;
        let names = self.names()?;
        let prefixes = (1..).map(|number| format!("damaged-{number}."));
        let prefix =
            prefixes.into_iter().find(|prefix| !names.iter().any(|name| name.starts_with(prefix)));
        let aside =
            |name: &str| self.dir.join(format!("{}{name}", prefix.as_deref().unwrap_or_default()));
        // The index goes last: blobs without one would be taken for leftovers.
        let blobs = names.iter().filter(|name| name.starts_with(BLOBS));
        for name in blobs.chain(names.iter().filter(|name| *name == INDEX)) {
            fs::rename(self.dir.join(name), aside(name))?;
        }
        (self.blobs, self.obstructed) = (BlobFile::default(), false);
        Ok(aside(INDEX))
    }

    fn load(&mut self) -> io::Result<Option<Checkpoint>> {
        let bytes = match fs::read(self.dir.join(INDEX)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => bytes?,
        };
        let (index, head) = decode(&bytes)?;
        let (mut blobs, mut len) = (Vec::new(), 0);
        if !index.blobs.is_empty() {
            let file = Arc::new(File::open(self.blob_path(index.blob_file))?);
            len = file.metadata()?.len();
            for &(id, extent) in &index.blobs {
                let blob = extent.in_file(&file);
                if extent.len > len || blob.read().is_none() {
                    return Err(damaged(LOST_HISTORY));
                }
                blobs.push((id, blob));
            }
        }
        let extents = index.blobs.into_iter().collect();
        self.blobs = BlobFile { number: index.blob_file, len, extents, synced: false };
        Ok(Some(Checkpoint { position: index.position, head: head.to_vec(), blobs }))
    }

    /// Appends the blobs that are new, or starts the next file if this one is mostly dead.
    fn write_blobs(&self, checkpoint: &Checkpoint, options: WriteOptions) -> io::Result<BlobFile> {
        let old = &self.blobs;
        let (mut kept, mut new) = (0, 0);
        for (id, blob) in &checkpoint.blobs {
            match old.extents.get(id) {
                Some(extent) => kept += extent.len,
                None => new += blob.read().map_or(0, |bytes| bytes.len() as u64),
            }
        }
        let (live, dead) = (kept + new, old.len.saturating_sub(kept));
        let on_disk = self.blob_path(old.number).metadata().map_or(0, |file| file.len());
        // Another length means a write that failed, or somebody else's hand.
        let afresh = dead > if options.scrub { 0 } else { live } || on_disk != old.len;

        let (number, start) =
            if afresh { (old.number.wrapping_add(1), 0) } else { (old.number, old.len) };
        let mut extents = HashMap::with_capacity(checkpoint.blobs.len());
        let mut added = Vec::with_capacity(if afresh { live } else { new } as usize);
        for (id, blob) in &checkpoint.blobs {
            let extent = match old.extents.get(id) {
                Some(extent) if !afresh => *extent,
                stored => {
                    // Once the loss has been told, its lines are blank and the rest is saved.
                    let bytes = blob.read().or_else(|| stored.is_none().then(Arc::default));
                    let bytes = bytes.ok_or_else(|| damaged(LOST_HISTORY))?;
                    let offset = start + added.len() as u64;
                    added.extend_from_slice(&bytes);
                    Extent { offset, len: bytes.len() as u64, crc: crc32fast::hash(&bytes) }
                }
            };
            extents.insert(*id, extent);
        }
        let changed = afresh || !added.is_empty();
        if !extents.is_empty() && (changed || start == 0 || options.sync && !old.synced) {
            let file = create(&self.blob_path(number), afresh)?;
            file.write_all_at(&added, start).inspect_err(|_| drop(file.set_len(start)))?;
            if options.sync {
                file.sync_data()?;
            }
        }
        Ok(BlobFile {
            number,
            len: start + added.len() as u64,
            extents,
            synced: options.sync || old.synced && !changed,
        })
    }

    fn write_index(&self, checkpoint: &Checkpoint, blobs: &BlobFile, sync: bool) -> io::Result<()> {
        let index = Index {
            position: checkpoint.position,
            blob_file: blobs.number,
            blobs: checkpoint.blobs.iter().map(|(id, _)| (*id, blobs.extents[id])).collect(),
        };
        let mut body = postcard::to_vec(&index).map_err(io::Error::other)?;
        body.extend_from_slice(&checkpoint.head);
        let path = self.dir.join(NEW_INDEX);
        let mut file = create(&path, true)?;
        file.write_all(
            &[MAGIC, &[VERSION][..], &crc32fast::hash(&body).to_le_bytes(), &body].concat(),
        )?;
        if sync {
            file.sync_data()?;
        }
        fs::rename(path, self.dir.join(INDEX))
    }

    /// Removes the files that the index does not refer to. Any that stay are removed the next time.
    fn remove_leftovers(&self) {
        let in_use = (!self.blobs.extents.is_empty()).then(|| self.blob_path(self.blobs.number));
        for name in self.names().unwrap_or_default() {
            let path = self.dir.join(&name);
            if name == NEW_INDEX || name.starts_with(BLOBS) && Some(&path) != in_use.as_ref() {
                let _ = fs::remove_file(path);
            }
        }
    }

    fn names(&self) -> io::Result<Vec<String>> {
        fs::read_dir(&self.dir)?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect()
    }

    fn blob_path(&self, number: u64) -> PathBuf {
        self.dir.join(format!("{BLOBS}{number}"))
    }
}

impl Drop for CheckpointStore {
    fn drop(&mut self) {
        let mut all = OPENED.lock();
        if Arc::strong_count(&self.opened) == 1 {
            all.remove(&self.dir);
        }
    }
}

fn decode(bytes: &[u8]) -> io::Result<(Index, &[u8])> {
    let cut_short = || damaged("it is cut short or altered");
    let (&version, rest) =
        bytes.strip_prefix(MAGIC).and_then(<[u8]>::split_first).ok_or_else(cut_short)?;
    if version != VERSION {
        return Err(damaged(&format!(
            "it has format {version}, and this server reads format {VERSION}"
        )));
    }
    let checked = rest
        .split_first_chunk()
        .filter(|(crc, body)| u32::from_le_bytes(**crc) == crc32fast::hash(body));
    let decoded = checked.and_then(|(_, body)| postcard::take_from_bytes::<Index>(body).ok());
    decoded.filter(|(index, _)| index.position.is_plausible()).ok_or_else(cut_short)
}

fn damaged(cause: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, cause)
}

fn create(path: &Path, truncate: bool) -> io::Result<File> {
    File::options().write(true).create(true).truncate(truncate).mode(0o600).open(path)
}
