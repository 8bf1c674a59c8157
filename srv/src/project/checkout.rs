//! The project that a folder belongs to, and the git checkout that it is in.
//!
//! This reads a few small files under `.git` and starts no program, so it is cheap, needs no git,
//! and runs nothing that a repository configures.

use std::fs;
use std::path::{Path, PathBuf};

use troupe_proto::paths::MAX_PATH;

/// The main checkout's root, for any worktree or subfolder of a git repository; else the folder itself.
pub fn root(folder: &Path) -> PathBuf {
    Checkout::of(folder).map_or_else(|| resolve(folder), |checkout| checkout.project)
}

/// One working tree of a repository: the main one, or a linked worktree.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Checkout {
    /// The top folder of this working tree.
    pub top: PathBuf,
    /// Where git keeps this working tree's `HEAD` and index.
    pub git_dir: PathBuf,
    /// The top folder of the main checkout, or the repository's own folder if it is bare.
    pub project: PathBuf,
}

impl Checkout {
    pub fn of(folder: &Path) -> Option<Checkout> {
        let folder = resolve(folder);
        folder.ancestors().filter(|top| top.as_os_str().len() <= MAX_PATH).find_map(Checkout::at)
    }

    fn at(top: &Path) -> Option<Checkout> {
        let dot_git = top.join(".git");
        let git_dir = match line(&dot_git) {
            Some(link) => resolve(&top.join(link.strip_prefix("gitdir: ")?)),
            None => dot_git,
        };
        if !git_dir.join("HEAD").is_file() {
            return None;
        }
        // Only a linked worktree has `commondir`. A submodule has none, and is a project of its own.
        let project =
            match line(&git_dir.join("commondir")).map(|common| resolve(&git_dir.join(common))) {
                Some(common) => match common.parent() {
                    Some(main) if common.ends_with(".git") => main.to_owned(),
                    _ => common,
                },
                None => top.to_owned(),
            };
        Some(Checkout { top: top.to_owned(), git_dir, project })
    }

    pub fn is_linked(&self) -> bool {
        self.top != self.project
    }

    /// The branch that is checked out, or the start of the commit's id if none is.
    pub fn branch(&self) -> Option<String> {
        let head = line(&self.git_dir.join("HEAD"))?;
        match head.strip_prefix("ref: refs/heads/") {
            // The reftable format leaves this placeholder, and the real name in a binary table.
            Some(".invalid") => None,
            Some(branch) => Some(branch.to_owned()),
            None => head.get(..7).map(str::to_owned),
        }
    }
}

/// The text of a one-line file. Anything else under that name, such as a FIFO, is not opened.
fn line(file: &Path) -> Option<String> {
    fs::metadata(file).ok().filter(|about| about.is_file() && about.len() <= 8192)?;
    Some(fs::read_to_string(file).ok()?.trim_end_matches(['\r', '\n']).to_owned())
}

/// One spelling for each folder, whatever links lead to it.
fn resolve(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tree(files: &[(&str, &str)]) -> (tempfile::TempDir, PathBuf) {
        let scratch = tempfile::tempdir().unwrap();
        let base = resolve(scratch.path());
        for (name, text) in files {
            fs::create_dir_all(base.join(name).parent().unwrap()).unwrap();
            fs::write(base.join(name), text).unwrap();
        }
        (scratch, base)
    }

    #[test]
    fn subfolders_and_worktrees_belong_to_the_main_checkout() {
        let (_scratch, base) = tree(&[
            ("app/.git/HEAD", "ref: refs/heads/main\n"),
            ("app/src/lib.rs", ""),
            ("app/.git/worktrees/fix/HEAD", "ref: refs/heads/fix/login\n"),
            ("app/.git/worktrees/fix/commondir", "../..\n"),
            ("fix/.git", "gitdir: ../app/.git/worktrees/fix\n"),
            ("fix/src/lib.rs", ""),
        ]);
        assert_eq!(root(&base.join("app/src")), base.join("app"));
        assert_eq!(root(&base.join("fix/src")), base.join("app"));
        let linked = Checkout::of(&base.join("fix/src")).unwrap();
        assert!(linked.is_linked());
        assert_eq!(linked.branch().as_deref(), Some("fix/login"));
    }

    #[test]
    fn a_submodule_and_a_plain_folder_are_their_own_projects() {
        let (_scratch, base) = tree(&[
            ("app/.git/HEAD", "ref: refs/heads/main\n"),
            ("app/.git/modules/lib/HEAD", "0123456789abcdef\n"),
            ("app/lib/.git", "gitdir: ../.git/modules/lib\n"),
            ("notes/todo", ""),
        ]);
        assert_eq!(root(&base.join("app/lib")), base.join("app/lib"));
        assert_eq!(
            Checkout::of(&base.join("app/lib")).unwrap().branch().as_deref(),
            Some("0123456")
        );
        assert_eq!(root(&base.join("notes")), base.join("notes"));
    }
}
