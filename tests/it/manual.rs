//! The manual's examples run, and its tables of keys agree with the code.

use std::collections::BTreeSet;
use std::path::Path;

use troupe_dev::agent::{Agents, Cli};
use troupe_dev::{Repo, Running, Sandbox};
use troupe_proto::config::{Config, parse_toml};

fn page(name: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(name)).unwrap()
}

/// Each fenced example, with its language.
fn examples(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).filter_map(|example| example.split_once('\n'))
}

fn config(text: &str) -> troupe_proto::Result<Config> {
    parse_toml(Path::new("config.toml"), text)
}

/// Follows a page from top to bottom, in a repository, with a stand-in for Claude Code. `given` is
/// what the page takes for granted.
fn follow(name: &str, given: &str) {
    let agents = Agents::new(Cli::Fake);
    agents.script("make", "#!/bin/sh\n[ \"$1\" != serve ] || exec cat\n");
    let repo = Repo::new(&agents, "app", &[]);
    let run = |script: &str| {
        Running::start(agents.command("bash").args(["-ec", script]).current_dir(&repo.path), "")
            .finish()
            .ok()
    };
    run(given);
    let mut ran = 0;
    for (language, text) in examples(&page(name)) {
        let builds = text.contains("cargo ");
        if text.starts_with("# troupe.toml") {
            repo.write("troupe.toml", text);
        } else if language == "sh" && !builds {
            run(text);
            ran += 1;
        }
    }
    assert!(ran > 0, "{name} has no example to run");
}

#[test]
fn the_examples_of_commands_and_scripts_run() {
    ["commands.md", "scripting.md", "from-tmux.md", "install.md"]
        .iter()
        .for_each(|name| follow(name, ""));
}

#[test]
fn the_examples_of_worktrees_and_projects_run() {
    ["worktrees.md", "projects.md"].iter().for_each(|name| follow(name, ""));
}

#[test]
fn the_examples_about_agents_run() {
    follow("agents.md", "troupe new --name docs -- claude");
    follow("memory.md", "echo plan > plan.md; troupe new; troupe new; troupe new");
    follow("ambient.md", "");
}

#[test]
fn every_example_of_settings_is_valid() {
    for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").read_dir().unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let text = if name.ends_with(".md") { page(&name) } else { continue };
        for (_, text) in examples(&text)
            .filter(|(language, text)| *language == "toml" && !text.starts_with("# troupe.toml"))
        {
            config(text).unwrap_or_else(|error| panic!("{name}: {error}"));
        }
    }
}

/// The keys that a file takes, found from what `complaint` says of one that it does not.
fn keys(table: &str, complaint: &impl Fn(&str) -> String) -> BTreeSet<String> {
    let said = complaint(&format!("{table}NAME.NAME = 1"));
    let within = |table: &str, key: &str| keys(&format!("{table}{key}."), complaint);
    let own = || BTreeSet::from([table.trim_end_matches('.').to_owned()]);
    match said.split_once("unknown field `NAME`, expected") {
        // A table of tables, under names of the user's choice.
        Some(_) if complaint(&format!("{table}NAME = {{}}")).is_empty() => within(table, "NAME"),
        Some((_, known)) => {
            known.split('`').skip(1).step_by(2).flat_map(|key| within(table, key)).collect()
        }
        None => own(),
    }
}

/// The keys in the first column of a page's tables, each with the second column.
fn rows(page: &str) -> Vec<(String, &str)> {
    let cells = page.lines().filter_map(|line| line.strip_prefix("| `")?.split_once("` |"));
    let rows = cells.flat_map(|(keys, rest)| {
        keys.split("`, `").map(|key| (key.to_owned(), rest.split('|').next().unwrap().trim()))
    });
    rows.collect()
}

#[test]
fn the_reference_of_settings_has_every_key_with_its_default() {
    let page = page("configuration.md");
    let listed = rows(&page).into_iter().map(|(key, _)| key.trim_end_matches(".NAME").to_owned());
    let complaint = |text: &str| config(text).err().map(|error| error.message).unwrap_or_default();
    assert_eq!(listed.collect::<BTreeSet<_>>(), keys("", &complaint));
    for (key, default) in rows(&page).into_iter().filter(|(_, default)| !default.is_empty()) {
        let unset = key
            .rsplit_once("NAME.")
            .map(|(table, _)| format!("{table}NAME = {{}}"))
            .unwrap_or_default();
        assert_eq!(
            config(&format!("{key} = {}", default.trim_matches('`'))),
            config(&unset),
            "{key}"
        );
    }
}

#[test]
fn the_reference_of_project_files_has_every_key() {
    let sandbox = Sandbox::new();
    let complaint = |text: &str| {
        sandbox.write(
            "troupe.toml",
            text.strip_prefix("block.").map_or(text.into(), |key| format!("[[block]]\n{key}")),
        );
        sandbox.run(&["up"]).stderr
    };
    let page = page("projects.md");
    let table = page.split("## ").find(|section| section.starts_with("Keys")).unwrap();
    assert_eq!(
        rows(table).into_iter().map(|(key, _)| key).collect::<BTreeSet<_>>(),
        keys("", &complaint)
    );
}

#[test]
fn the_example_in_the_readme_runs() {
    follow("../README.md", "");
}
