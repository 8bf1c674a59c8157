//! The man page, made from the commands' own declarations. `docs/commands.md` is made likewise.

use clap::{Arg, CommandFactory};
use roff::{Roff, bold, roman};
use troupe_proto::VERSION;
use troupe_proto::config::ACTIONS;

use crate::Cli;

const ENVIRONMENT: [(&str, &str); 5] = [
    (
        "TROUPE_HOME",
        "Puts the socket, the state, config.toml and memory/ under this folder, apart from any other server.",
    ),
    (
        "TROUPE_PATIENCE",
        "For a very slow machine: how many seconds a hook or a completion waits for the server, and doctor for the terminal, in place of 2 or 3.",
    ),
    ("TROUPE_BLOCK", "Set in a block: its id."),
    ("TROUPE_SOCKET", "Set in a block: the socket of its server."),
    ("TROUPE_BIN", "Set in a block: the troupe binary."),
];

const FILES: [(&str, &str); 4] = [
    ("~/.config/troupe/config.toml", "Settings. Follows XDG_CONFIG_HOME."),
    ("~/.config/troupe/memory/", "Standing notes for agents."),
    (
        "~/.local/state/troupe/",
        "Blocks, their history, and the server's log. Follows XDG_STATE_HOME.",
    ),
    ("troupe.toml", "A project's blocks and worktree set-up."),
];

const EXIT_CODES: [(&str, &str); 6] = [
    ("0", "Done."),
    ("1", "Failed. One line on standard error gives the cause and the remedy."),
    ("2", "The command line is wrong."),
    ("3", "The turn of prompt --wait stopped at a dialog."),
    ("124", "Timed out."),
    (
        "125",
        "Troupe itself failed in run or wait --exit, which otherwise return the program's own code.",
    ),
];

/// A command that can be run, as against a group of them.
struct Entry {
    usage: String,
    about: String,
    /// The arguments that have more to say than their names, each with that.
    arguments: Vec<(String, String)>,
}

fn entries() -> Vec<Entry> {
    let (mut root, mut entries) = (Cli::command().disable_help_subcommand(true), Vec::new());
    root.build();
    collect(&mut root, &mut entries);
    entries
}

fn collect(command: &mut clap::Command, entries: &mut Vec<Entry>) {
    if !command.is_subcommand_required_set() {
        let usage = command.render_usage().to_string();
        let usage =
            usage.trim_start_matches("Usage: ").lines().next().unwrap_or_default().to_owned();
        let about = command
            .get_long_about()
            .or(command.get_about())
            .map(ToString::to_string)
            .unwrap_or_default();
        let shown = |arg: &&Arg| !arg.is_hide_set() && arg.get_id() != "help";
        let described = |arg: &Arg| {
            Some((arg.to_string(), arg.get_long_help().or(arg.get_help())?.to_string()))
        };
        entries.push(Entry {
            usage,
            about,
            arguments: command.get_arguments().filter(shown).filter_map(described).collect(),
        });
    }
    command
        .get_subcommands_mut()
        .filter(|command| !command.is_hide_set())
        .for_each(|command| collect(command, entries));
}

pub fn man_page() -> String {
    fn list<'a>(page: &mut Roff, items: impl IntoIterator<Item = (&'a str, &'a str)>) {
        for (term, text) in items {
            page.control("TP", []).text([bold(term)]).text([roman(text)]);
        }
    }
    let mut page = Roff::new();
    page.control("TH", ["TROUPE", "1", "\"\"", &format!("troupe {VERSION}")]);
    page.control("SH", ["NAME"])
        .text([roman("troupe - a terminal multiplexer for coding agents and shells")]);
    for (nth, entry) in entries().iter().enumerate() {
        match nth {
            0 => page
                .control("SH", ["SYNOPSIS"])
                .text([bold(&entry.usage)])
                .control("SH", ["DESCRIPTION"]),
            1 => page.control("SH", ["COMMANDS"]).control("SS", [&*entry.usage]),
            _ => page.control("SS", [&*entry.usage]),
        };
        page.text([roman(&entry.about)]);
        list(&mut page, entry.arguments.iter().map(|(name, help)| (&**name, &**help)));
    }
    page.control("SH", ["KEYS"])
        .text([roman("In the TUI, each of these follows the prefix, which is Ctrl-B.")]);
    let keys: Vec<_> = ACTIONS
        .iter()
        .filter(|action| !action.keys.is_empty())
        .map(|action| (action.keys.join("  "), action.help))
        .collect();
    list(&mut page, keys.iter().map(|(keys, help)| (&**keys, *help)));
    for (title, items) in
        [("ENVIRONMENT", &ENVIRONMENT[..]), ("FILES", &FILES), ("EXIT STATUS", &EXIT_CODES)]
    {
        list(page.control("SH", [title]), items.iter().copied());
    }
    page.render()
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    use super::*;

    const GENERATED: &str =
        "<!-- The rest is made from the code: UPDATE_DOCS=1 cargo test --bin troupe -->\n";

    fn table<'a>(
        page: &mut String,
        head: [&str; 2],
        rows: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) {
        write!(page, "\n| {} |\n|---|---|\n", head.join(" | ")).unwrap();
        for (term, text) in rows {
            let cell = |text: &str| text.replace('|', r"\|").replace('\n', " ");
            writeln!(page, "| `{}` | {} |", cell(term), cell(text)).unwrap();
        }
    }

    #[test]
    fn every_command_line_in_the_manual_is_one_that_the_binary_takes() {
        let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
        let pages = root.join("docs").read_dir().unwrap().map(|page| page.unwrap().path());
        let mut checked = 0;
        for page in pages.chain([root.join("README.md")]).filter(|page| page.is_file()) {
            let text = std::fs::read_to_string(&page).unwrap();
            for line in text
                .split("```")
                .skip(1)
                .step_by(2)
                .filter(|example| example.starts_with("sh") || example.starts_with("console"))
                .flat_map(str::lines)
            {
                let line = line.trim_start_matches("$ ");
                let Some(words) = shlex::split(line)
                    .filter(|words| words.first().is_some_and(|word| word == "troupe"))
                else {
                    continue;
                };
                let own = words.iter().take_while(|word| !word.starts_with(['<', '>', '|', '&']));
                let taken = <Cli as clap::Parser>::try_parse_from(own)
                    .map(drop)
                    .or_else(|error| if error.use_stderr() { Err(error) } else { Ok(()) });
                assert!(taken.is_ok(), "{}: {line}\n{}", page.display(), taken.unwrap_err());
                checked += 1;
            }
        }
        assert!(checked > 30);
    }

    #[test]
    fn the_reference_of_commands_is_as_the_code_declares_them() {
        let file = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");
        let saved = std::fs::read_to_string(file).unwrap();
        let mut page = format!("{}{GENERATED}", saved.split_once(GENERATED).unwrap().0);
        page.push_str("\n## Exit codes\n");
        table(&mut page, ["Code", "Meaning"], EXIT_CODES);
        page.push_str("\n## Environment\n");
        table(&mut page, ["Variable", "Meaning"], ENVIRONMENT);
        page.push_str("\n## Every command\n");
        for Entry { usage, about, arguments } in entries() {
            write!(page, "\n### `{usage}`\n\n{}.\n", about.trim_end_matches('.')).unwrap();
            if arguments.iter().any(|(name, _)| name != "--json") {
                table(
                    &mut page,
                    ["Argument", "Meaning"],
                    arguments.iter().map(|(name, help)| (&**name, &**help)),
                );
            } else if !arguments.is_empty() {
                page.insert_str(page.len() - 1, " Takes `--json`.");
            }
        }
        if std::env::var_os("UPDATE_DOCS").is_some() {
            return std::fs::write(file, page).unwrap();
        }
        assert!(
            page == saved,
            "docs/commands.md is out of date; run UPDATE_DOCS=1 cargo test --workspace --bin troupe"
        );
    }
}
