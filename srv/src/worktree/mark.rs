//! The note that says that we made a worktree, and the ignored files that we copied into it.
//!
//! It lies in git's own folder for the worktree: no clone carries it, and it goes when that does.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use troupe_proto::error::Doing;
use troupe_proto::{BlockId, Result};

use crate::project::Checkout;

const FILE: &str = "troupe-1.json";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Mark {
    pub branch: String,
    /// The `troupe.toml` whose `up` made it.
    pub file: Option<PathBuf>,
    /// Where the patterns start from, below the top folder.
    pub folder: PathBuf,
    pub patterns: Vec<String>,
    pub copies: BTreeMap<String, Print>,
    pub copied: bool,
    pub set_up: bool,
    /// Until set-up has passed: the block of its last run, and the copies that were edited before that.
    pub setup_block: Option<BlockId>,
    pub edited: BTreeSet<String>,
}

/// The length and checksum of a file, or of a link's target.
type Print = (u64, u32);

fn place(worktree: &Path) -> Option<PathBuf> {
    let checkout =
        Checkout::of(worktree).filter(|found| found.top == worktree && found.is_linked())?;
    Some(checkout.git_dir.join(FILE))
}

impl Mark {
    pub fn read(worktree: &Path) -> Option<Mark> {
        serde_json::from_slice(&fs::read(place(worktree)?).ok()?).ok()
    }

    pub fn write(&self, worktree: &Path) -> Result<()> {
        let write = || -> io::Result<()> {
            let file = place(worktree).ok_or(io::ErrorKind::NotFound)?;
            let draft = file.with_extension("new");
            fs::write(&draft, serde_json::to_vec(self)?)?;
            fs::rename(draft, file)
        };
        write().doing(format_args!("mark the worktree {}", worktree.display()))
    }

    /// Copies `names` from one top folder to the other. What the branch itself has there stays,
    /// and other repositories are left out.
    pub fn copy(&mut self, from: &Path, to: &Path, names: Vec<String>) -> Result<()> {
        for name in names.into_iter().filter(|name| !name.ends_with('/')) {
            if copy_one(from, to, Path::new(&name))
                .doing(format_args!("copy {name} to {}", to.display()))?
            {
                self.note(to, name);
            }
        }
        self.copied = true;
        self.write(to)
    }

    /// Takes the file as it is now to be one that can be had again.
    pub fn note(&mut self, worktree: &Path, name: String) {
        self.copies.extend(print(&worktree.join(&name)).ok().map(|print| (name, print)));
    }

    /// Whether the file holds something that neither we put there nor `main` has.
    pub fn is_edited(&self, worktree: &Path, main: &Path, name: &str) -> bool {
        match print(&worktree.join(name)) {
            Ok(now) => {
                self.copies.get(name) != Some(&now) && print(&main.join(name)).ok() != Some(now)
            }
            Err(error) => error.kind() != io::ErrorKind::NotFound,
        }
    }
}

/// False if it was left out.
fn copy_one(from: &Path, to: &Path, name: &Path) -> io::Result<bool> {
    let mut folder = PathBuf::new();
    for part in name.parent().into_iter().flatten() {
        folder.push(part);
        match fs::symlink_metadata(to.join(&folder)) {
            Ok(found) if found.is_dir() => {}
            // The branch has a link here, which could lead a secret anywhere.
            Ok(_) => return Ok(false),
            Err(_) => {
                fs::create_dir(to.join(&folder))?;
                fs::set_permissions(
                    to.join(&folder),
                    fs::metadata(from.join(&folder))?.permissions(),
                )?;
            }
        }
    }
    let (from, to) = (from.join(name), to.join(name));
    if fs::symlink_metadata(&to).is_ok() {
        return Ok(false);
    }
    match fs::read_link(&from) {
        Ok(target) => std::os::unix::fs::symlink(target, to)?,
        Err(_) => drop(fs::copy(from, to)?),
    }
    Ok(true)
}

fn print(file: &Path) -> io::Result<Print> {
    if let Ok(target) = fs::read_link(file) {
        return Ok((0, crc32fast::hash(target.as_os_str().as_bytes())));
    }
    let about = fs::metadata(file)?;
    if !about.is_file() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let (mut reader, mut sum) = (BufReader::new(fs::File::open(file)?), crc32fast::Hasher::new());
    while let bytes @ [_, ..] = reader.fill_buf()? {
        sum.update(bytes);
        let taken = bytes.len();
        reader.consume(taken);
    }
    Ok((about.len(), sum.finalize()))
}
