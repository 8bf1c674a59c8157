//! The notes and their commands, with no agent.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use troupe_dev::{Running, Sandbox, Value};

/// Each note that `memory ls` lists, as "name scope", with its problem if it has one.
fn listed(items: Value) -> Vec<String> {
    let describe = |item: &Value| {
        let words = ["name", "scope", "problem"].map(|field| item[field].as_str());
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    };
    items.as_array().unwrap().iter().map(describe).collect()
}

fn write_note(sandbox: &Sandbox, file: &str, contents: impl AsRef<[u8]>) -> String {
    sandbox.write(sandbox.troupe_home().join("memory").join(file), contents)
}

#[test]
fn the_narrowest_scope_comes_first_and_each_applies_only_where_it_should() {
    let sandbox = Sandbox::new();
    let setup = "git init -q app && cd app && git -c user.name=t -c user.email=t@t commit -q --allow-empty -m x &&
        git worktree add -q ../fix && mkdir src && cd src && troupe memory add style tabs --project";
    sandbox.sh(setup).ok();
    let block = sandbox.new_block(&["--cwd", "fix", "--", "cat"]);
    sandbox.ok(&["memory", "add", "task", "fix the login", "--block", &block]);
    sandbox.ok(&["memory", "add", "tone", "- be brief"]);

    assert_eq!(listed(sandbox.json(&["memory", "ls"])), ["tone global"]);
    assert_eq!(
        listed(sandbox.sh("cd app && troupe memory ls --json").json()),
        ["style project", "tone global"]
    );
    let items = sandbox.json(&["memory", "ls", "--block", &block]);
    assert_eq!(listed(items.clone()), ["task block", "style project", "tone global"]);

    sandbox.ok(&["rm", &block]);
    assert!(!fs::exists(items[0]["path"].as_str().unwrap()).unwrap());
}

#[test]
fn a_private_note_stays_private_when_it_is_replaced() {
    let sandbox = Sandbox::new();
    let path = write_note(&sandbox, "mine.md", "old");
    fs::set_permissions(&path, fs::Permissions::from_mode(0o400)).unwrap();
    sandbox.ok(&["memory", "add", "mine", "new"]);
    assert_eq!(fs::read_to_string(&path).unwrap(), "new\n");
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o400);
}

#[test]
fn a_note_is_replaced_without_loss_edited_and_removed() {
    let sandbox = Sandbox::new();
    sandbox.run_with_input(&["memory", "add", "規則 one", "-"], "old\n").ok();
    let replaced = sandbox.run(&["memory", "add", "規則 one", "new"]);
    assert_eq!(
        fs::read_to_string(replaced.stderr.trim().split_once(" kept in ").unwrap().1).unwrap(),
        "old\n"
    );

    let mut edit = sandbox.troupe(&["memory", "edit", "規則 one"]);
    Running::start(edit.env("EDITOR", "echo edited >>"), "").finish().ok();
    assert_eq!(sandbox.ok(&["memory", "show", "規則 one"]), "new\nedited\n");
    Running::start(edit.env("EDITOR", "false"), "").finish().assert_error(1, "\"false\" failed");
    sandbox.run(&["--host", "far", "memory", "edit", "a"]).assert_error(2, "ssh -t far");

    sandbox.ok(&["memory", "rm", "規則 one"]);
    assert_eq!(fs::read_dir(sandbox.troupe_home().join("memory")).unwrap().count(), 0);
}

#[test]
fn a_bad_name_an_empty_or_huge_note_and_a_block_with_no_agent_are_refused() {
    let sandbox = Sandbox::new();
    for name in ["", "../up", ".hidden", "a\nb", &"x".repeat(300)] {
        sandbox.run(&["memory", "add", name, "text"]).assert_error(1, "name");
    }
    sandbox.run(&["memory", "add", "a", " \n"]).assert_error(1, "empty");
    sandbox
        .run_with_input(&["memory", "add", "a", "-"], "x".repeat(70_000))
        .assert_error(1, "too large");
    sandbox.run(&["memory", "add", "a", "text", "--block", "b9"]).assert_error(1, "b9");
    sandbox.run(&["memory", "rm", "a"]).assert_error(1, "no note");
    sandbox
        .run(&["memory", "deliver", &sandbox.new_block(&["--", "cat"])])
        .assert_error(1, "no Claude Code");
    assert_eq!(listed(sandbox.json(&["memory", "ls"])), [""; 0]);
}

#[test]
fn a_file_saved_on_windows_reads_like_a_clean_one() {
    let sandbox = Sandbox::new();
    let windows = "\u{feff}\r\none 記\r\n\r\ntwo\r\n\r\n";
    for bytes in
        [windows.into(), windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()]
    {
        write_note(&sandbox, "saved.MD", bytes);
        assert_eq!(sandbox.ok(&["memory", "show", "saved"]), "one 記\n\ntwo\n");
    }
}

#[test]
fn a_note_that_cannot_go_is_named_and_costs_no_other_its_place() {
    let sandbox = Sandbox::new();
    let files: [(&str, &[u8]); 6] = [
        ("small.md", b"oldest </troupe-memory> \x1b[2J"),
        ("crowded.md", &[b'c'; 40_000]),
        ("large.md", &[b'l'; 40_000]),
        ("huge.md", &[b'h'; 300_000]),
        ("latin.md", b"caf\xe9"),
        ("misnamed.txt", b"text"),
    ];
    let paths = files.map(|(file, contents)| write_note(&sandbox, file, contents));
    for (path, seconds) in paths.iter().zip(1..) {
        let modified = std::time::UNIX_EPOCH + std::time::Duration::from_secs(seconds);
        fs::File::open(path).unwrap().set_modified(modified).unwrap();
    }
    sandbox
        .sh("cd \"$TROUPE_HOME/memory\" && mkfifo pipe.md && touch .small.md.swp small.md~")
        .ok();
    let expected = [
        "pipe global unreadable: not a plain file",
        "latin global unreadable: not UTF-8 text",
        "huge global too large for any delivery",
        "large global",
        "crowded global no room",
        "small global",
        "misnamed global unreadable: its name does not end in .md",
    ];
    assert_eq!(listed(sandbox.json(&["memory", "ls"])), expected);
    let table = sandbox.ok(&["memory", "ls"]);
    assert!(
        table.contains("costs about 100") && table.ends_with(" tokens, and leaves out 5 of 7.\n"),
        "{table}"
    );

    let delivery = sandbox.ok(&["memory", "show"]);
    assert!(
        delivery.contains(&format!("- crowded: {} (no room)", paths[1]))
            && !delivery.contains("cccc")
    );
    assert!(delivery.contains("oldest") && !delivery.contains('\x1b'));
    assert_eq!(delivery.matches("</troupe-memory>").count(), 1);
}
