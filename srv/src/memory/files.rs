//! Memory on disk: a Markdown file for each note, and a folder for each scope and author.

use std::cmp::Reverse;
use std::fs::{self, File, Metadata};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use troupe_proto::error::Doing;
use troupe_proto::memory::{Added, Author, Scope};
use troupe_proto::paths::Paths;
use troupe_proto::text::{one_line, printable};
use troupe_proto::{Result, fail};

use troupe_term::plain_text;

use crate::project;

const MAX_NAME_BYTES: usize = 200;
/// No delivery could hold a larger file, so it is not read.
const MAX_FILE_BYTES: u64 = 256 << 10;

/// The folders that apply in one place. Everything here blocks.
#[derive(Clone)]
pub struct Shelves {
    global: PathBuf,
    cwd: PathBuf,
    /// The block's own folder, so that its notes go when it does.
    block: Option<PathBuf>,
}

pub struct NoteFile {
    pub name: String,
    pub scope: Scope,
    pub author: Author,
    pub path: PathBuf,
    about: io::Result<Metadata>,
}

impl Shelves {
    pub fn new(paths: &Paths, cwd: PathBuf, block: Option<&Path>) -> Shelves {
        Shelves {
            global: paths.config.join("memory"),
            cwd,
            block: block.map(|block| block.join("memory")),
        }
    }

    fn folder(&self, scope: Scope, author: Author) -> Option<PathBuf> {
        match (scope, author) {
            (Scope::Global, Author::User) => Some(self.global.clone()),
            (Scope::Project, Author::User) => {
                let root = project::root(&self.cwd);
                let name = root.file_name().unwrap_or("root".as_ref()).to_string_lossy();
                let name = &name[..name.floor_char_boundary(MAX_NAME_BYTES)];
                let sum = crc32fast::hash(root.as_os_str().as_encoded_bytes());
                Some(self.global.join(format!("projects/{name}-{sum:08x}")))
            }
            (Scope::Block, Author::User) => self.block.clone(),
            (Scope::Block, Author::Agent) => Some(self.block.as_ref()?.join("agent")),
            (_, Author::Agent) => None,
        }
    }

    /// Every note: the narrowest scope first, and within it the user's, and then the newest.
    pub fn list(&self) -> Vec<NoteFile> {
        let scopes = [Scope::Block, Scope::Project, Scope::Global].into_iter();
        let shelves = scopes.flat_map(|scope| [(scope, Author::User), (scope, Author::Agent)]);
        shelves.flat_map(|(scope, author)| self.shelf(scope, author)).collect()
    }

    pub fn shelf(&self, scope: Scope, author: Author) -> Vec<NoteFile> {
        let Some(folder) = self.folder(scope, author) else { return Vec::new() };
        let note =
            |name: &str, path, about| NoteFile { name: one_line(name), scope, author, path, about };
        let entries = match fs::read_dir(&folder) {
            Ok(entries) => entries.flatten(),
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Vec::new(),
            Err(error) => return vec![note("*", folder, Err(error))],
        };
        let notes = entries.filter_map(|entry| {
            let (file, path) = (entry.file_name(), entry.path());
            let file = file.to_string_lossy();
            // Editors keep their lock and swap files under hidden names.
            let (name, extension) = file.rsplit_once('.').filter(|_| !file.starts_with('.'))?;
            let is = |known: &str| extension.eq_ignore_ascii_case(known);
            let about = if is("md") {
                let about = entry.metadata();
                if about.as_ref().is_ok_and(Metadata::is_symlink) { path.metadata() } else { about }
            } else if is("txt") || is("markdown") {
                Err(io::Error::other("its name does not end in .md"))
            } else {
                return None;
            };
            Some(note(name, path, about))
        });
        let mut notes: Vec<_> = notes.collect();
        notes.sort_unstable_by(|a, b| {
            (Reverse(a.modified()), &a.name).cmp(&(Reverse(b.modified()), &b.name))
        });
        notes
    }

    /// The widest note of this name, in `scope` if there is one.
    pub fn find(&self, name: &str, scope: Option<Scope>) -> Result<NoteFile> {
        let name = bare(name);
        let named = self
            .list()
            .into_iter()
            .filter(|note| note.name == name && scope.is_none_or(|scope| scope == note.scope));
        match named.min_by_key(|note| (Reverse(note.scope), note.author)) {
            Some(note) => Ok(note),
            None => fail!(NotFound, "no note {name:?}; `troupe memory ls` lists them"),
        }
    }

    /// Where a note of this name belongs. Its folder is made.
    pub fn prepare(&self, name: &str, scope: Scope, author: Author) -> Result<PathBuf> {
        let name = bare(name);
        if name.trim().is_empty()
            || name.len() > MAX_NAME_BYTES
            || name.starts_with('.')
            || name.contains('/')
            || one_line(name) != name
        {
            fail!(
                InvalidParams,
                "a note's name is 1 to {MAX_NAME_BYTES} bytes, with no slash, control character or leading dot"
            );
        }
        let Some(folder) = self.folder(scope, author) else {
            fail!(InvalidParams, "a block's note needs a block; name one with --block");
        };
        fs::create_dir_all(&folder).doing(format_args!("make {}", folder.display()))?;
        Ok(folder.join(format!("{name}.md")))
    }

    /// A delivery never sees half of the text, and what it replaces is kept beside it.
    pub fn write(&self, name: &str, scope: Scope, author: Author, text: &str) -> Result<Added> {
        let path = self.prepare(name, scope, author)?;
        let text = format!("{}\n", text.trim_end());
        let what = format!("write {}", path.display());
        // The note may be a link into a folder of dotfiles.
        let target = path.canonicalize().unwrap_or_else(|_| path.clone());
        let is_same = |old: &Metadata| {
            old.len() == text.len() as u64
                && fs::read(&target).is_ok_and(|old| old == text.as_bytes())
        };
        let previous = match target.metadata().ok().filter(Metadata::is_file) {
            Some(old) if !is_same(&old) => {
                Some(fs::copy(&target, backup(&path)).map(|_| backup(&path)).doing(&what)?)
            }
            _ => None,
        };
        let draft = target.with_file_name(format!(".{:x}.new", fastrand::u64(..)));
        let written = File::create(&draft).and_then(|mut file| {
            // A note that its user has made private stays so.
            if let Ok(old) = target.metadata() {
                file.set_permissions(old.permissions())?;
            }
            file.write_all(text.as_bytes())?;
            fs::rename(&draft, &target)
        });
        written.inspect_err(|_| drop(fs::remove_file(&draft))).doing(&what)?;
        Ok(Added { path, previous })
    }
}

/// People name a note by its file as well.
pub fn bare(name: &str) -> &str {
    name.trim_suffix(".md")
}

fn backup(path: &Path) -> PathBuf {
    path.with_extension("md~")
}

impl NoteFile {
    pub fn bytes(&self) -> u64 {
        self.about.as_ref().map_or(0, Metadata::len)
    }

    fn modified(&self) -> Option<SystemTime> {
        self.about.as_ref().ok()?.modified().ok()
    }

    /// The text, cleaned, or why there is none, in a few words.
    pub fn read(&self) -> Result<String, String> {
        let unreadable = |cause: &io::Error| format!("unreadable: {cause}");
        let about = self.about.as_ref().map_err(unreadable)?;
        // Opening a FIFO would never return.
        if !about.is_file() {
            return Err("unreadable: not a plain file".into());
        } else if about.len() > MAX_FILE_BYTES {
            return Err(super::compose::TOO_LARGE.into());
        }
        let mut bytes = Vec::with_capacity(about.len() as usize + 1);
        let read = File::open(&self.path)
            .and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes));
        read.map_err(|cause| unreadable(&cause))?;
        match encoding_rs::UTF_8.decode(&bytes) {
            (text, _, false) if !text.contains('\0') => Ok(clean(&text)),
            _ => Err("unreadable: not UTF-8 text".into()),
        }
    }

    pub fn remove(&self) -> Result<()> {
        fs::remove_file(&self.path).doing(format_args!("remove {}", self.path.display()))?;
        let _ = fs::remove_file(backup(&self.path));
        Ok(())
    }
}

/// Plain lines, with nothing that a terminal would act on, since the text may be typed into one.
pub fn clean(text: &str) -> String {
    let lines = text.replace("\r\n", "\n").replace('\r', "\n");
    // Output that was pasted in loses its colours whole.
    let text =
        printable(&if lines.contains('\x1b') { plain_text(lines.as_bytes()) } else { lines });
    text.trim_end().trim_start_matches('\n').to_owned()
}
