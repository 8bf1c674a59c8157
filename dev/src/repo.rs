//! A git repository in a sandbox.

use std::path::{Path, PathBuf};

use crate::{Output, Running, Sandbox};

pub struct Repo<'a> {
    sandbox: &'a Sandbox,
    pub path: PathBuf,
}

impl<'a> Repo<'a> {
    /// Makes `~/NAME`, with `files` in one commit on `main`.
    #[track_caller]
    pub fn new(sandbox: &'a Sandbox, name: &str, files: &[(&str, &str)]) -> Repo<'a> {
        sandbox.write(".gitconfig", "[user]\nname = Test\nemail = test@example.com\n");
        let repo = Repo { sandbox, path: sandbox.home().join(name) };
        repo.write("README", "one\ntwo\n");
        files.iter().for_each(|(name, text)| repo.write(name, text));
        repo.git(&["init", "-b", "main"]);
        repo.commit("first");
        repo
    }

    /// Another folder or checkout of it.
    pub fn at(&self, path: impl AsRef<Path>) -> Repo<'a> {
        Repo { sandbox: self.sandbox, path: self.path.join(path) }
    }

    /// Where Troupe puts a worktree by default.
    pub fn worktree(&self, folder: &str) -> Repo<'a> {
        self.at(Path::new(&format!("{}.worktrees", self.path.display())).join(folder))
    }

    pub fn write(&self, name: &str, text: &str) {
        self.sandbox.write(self.path.join(name), text);
    }

    pub fn read(&self, name: &str) -> Option<String> {
        std::fs::read_to_string(self.path.join(name)).ok()
    }

    /// What `git ARGS` prints here. It must succeed.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        Running::start(self.sandbox.command("git").args(args).current_dir(&self.path), "")
            .finish()
            .ok()
    }

    #[track_caller]
    pub fn commit(&self, message: &str) {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--allow-empty", "-m", message]);
    }

    /// Runs `troupe ARGS` here.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Output {
        Running::start(self.sandbox.troupe(args).current_dir(&self.path), "").finish()
    }

    /// Starts a shell in the worktree of `branch`, and returns its block.
    #[track_caller]
    pub fn open(&self, branch: &str) -> String {
        self.run(&["new", "--worktree", branch]).ok().trim().to_owned()
    }
}
