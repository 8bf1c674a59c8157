//! What reaches history, what leaves it, and how it takes a resize.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use troupe_dev::*;

fn numbered(range: std::ops::Range<usize>, line: impl Fn(usize) -> String) -> Vec<String> {
    range.map(line).collect()
}

fn read_all(sandbox: &Sandbox, block: &str) -> Vec<String> {
    let text = sandbox.ok(&["read", block, "--all"]);
    text.lines().filter(|line| !line.is_empty()).map(String::from).collect()
}

#[test]
fn lines_scrolled_off_a_region_at_the_top_reach_history() {
    let sandbox = Sandbox::new();
    for (scroll, padding) in [("\r\n", 0), ("\x1b[S\r", 0), ("\r\n", 60)] {
        let app = sandbox.app(&["--size", "40x14"]);
        let mut lines = numbered(0..100, |n| format!("L{n}{}", "-".repeat(padding)));
        app.write("\x1b[12;1Hfooter\x1b[1;10r\x1b[10;1H");
        app.show(lines.iter().map(|line| format!("{scroll}{line}")).collect::<String>());
        lines.push("footer".into());
        assert_eq!(read_all(&sandbox, &app.block), lines, "{scroll:?}");
        assert_eq!(sandbox.ok(&["read", &app.block]).lines().nth(11), Some("footer"));
    }
}

#[test]
fn a_region_below_the_top_adds_no_history() {
    let sandbox = Sandbox::new();
    let app = sandbox.app(&["--size", "40x14"]);
    app.write("header\x1b[2;10r\x1b[10;1H");
    app.show(numbered(0..100, |n| format!("\r\nL{n}")).concat());
    let expected = [vec!["header".to_owned()], numbered(91..100, |n| format!("L{n}"))].concat();
    assert_eq!(read_all(&sandbox, "b1"), expected);
}

#[test]
fn redraws_that_erase_history_leave_one_copy_and_no_archive() {
    let sandbox = Sandbox::new();
    let app = sandbox.app(&[]);
    let lines = numbered(0..300, |n| format!("line {n}"));
    app.write(lines.join("\r\n"));
    app.write_repeated(format!("\x1b[r\x1b[H\x1b[2J\x1b[3J{}", lines[200..].join("\r\n")), 40);
    app.show("");
    assert_eq!(read_all(&sandbox, "b1"), lines[200..]);
    assert_eq!(sandbox.ok(&["read", "b1", "--archive"]).trim(), "");
}

#[test]
fn erased_history_is_gone_from_the_disk_too() {
    let sandbox = Sandbox::new();
    // What is stored is compressed, so it is known by its bulk: 80 kB of noise.
    let noise = |n: usize| BuildHasherDefault::<DefaultHasher>::new().hash_one(n);
    let lines = numbered(0..5000, |n| format!("secret {:016x}{:016x}\r\n", noise(n), noise(!n)));
    let stored = || {
        let count =
            sandbox.sh(r#"find "$TROUPE_HOME/state/blocks" -type f -exec cat {} + | wc -c"#);
        count.ok().trim().parse::<usize>().unwrap()
    };
    let app = sandbox.app(&[]);
    for eraser in ["the program", "clear", "rm"] {
        app.show(lines.concat() + &"\r\n".repeat(40));
        wait_until("the history is saved", || stored() > 80_000);
        match eraser {
            "the program" => app.show("\x1b[3J"),
            command => drop(sandbox.ok(&[command, "b1"])),
        }
        assert_eq!(sandbox.run(&["search", "secret"]).stdout, "");
        wait_until(&format!("{eraser} has erased it"), || stored() < 4000);
    }
}

#[test]
fn resizing_keeps_every_line_and_the_cursor_on_its_character() {
    let sandbox = Sandbox::new();
    let app = sandbox.app(&["--size", "120x24"]);
    let filling = |n| if n % 3 == 0 { "中文x".repeat(29) } else { "abcde".repeat(29) };
    let mut lines = numbered(0..500, |n| format!("{n:04} {}", filling(n)));
    app.show(format!("{}\x1b[3D", lines.join("\r\n")));
    for size in ["80x24", "200x24", "41x24", "80x24"] {
        sandbox.ok(&["resize", "b1", size]);
        assert_eq!(read_all(&sandbox, "b1"), lines, "at {size}");
    }
    app.show("#");
    lines[499].replace_range(147..148, "#");
    assert_eq!(read_all(&sandbox, "b1"), lines);
}

#[test]
fn history_keeps_the_newest_lines_up_to_its_limit() {
    let sandbox = Sandbox::new();
    sandbox.config("history = 1000");
    let app = sandbox.app(&[]);
    let lines = numbered(0..20_000, |n| format!("line {n}"));
    app.show(lines.join("\r\n"));
    let kept = read_all(&sandbox, "b1");
    assert!((1040..5000).contains(&kept.len()), "{} lines", kept.len());
    assert!(lines.ends_with(&kept));
}

fn is_on_disk(sandbox: &Sandbox, text: &str) -> bool {
    sandbox.sh(&format!(r#"grep -rqa {text} "$TROUPE_HOME/state""#)).code == 0
}

#[test]
fn a_removed_blocks_command_line_names_and_notifications_leave_the_disk() {
    let sandbox = Sandbox::new();
    let script = r"printf '\033]9;%s\007' said-$((6 * 7)); exec sleep 600 # argument";
    let block = sandbox.new_block(&["--", "sh", "-c", script]);
    sandbox.wait_event(|event| event["body"] == "said-42");
    assert!(is_on_disk(&sandbox, "said-42") && is_on_disk(&sandbox, "argument"));
    sandbox.ok(&["clear", &block]);
    wait_until("the notification is erased", || !is_on_disk(&sandbox, "said-42"));

    sandbox.ok(&["restart", &block]);
    sandbox.wait_event(|event| event["body"] == "said-42");
    sandbox.ok(&["rename", &block, "secret-plan"]);
    sandbox.ok(&["rm", &block]);
    sandbox.ok(&["server", "stop"]);
    for text in ["said-42", "argument", "secret-plan"] {
        assert!(!is_on_disk(&sandbox, text), "{text}");
    }
}

#[test]
fn the_output_of_a_run_leaves_the_disk_with_the_history_that_held_it() {
    let sandbox = Sandbox::new();
    let block = sandbox.new_block(&[]);
    let command = r"echo said-$((6 * 7)); printf '\033[H\033[2J\033[3J'; read go";
    let running = sandbox.spawn(&["run", &block, command]);
    wait_until("the output is saved", || is_on_disk(&sandbox, "said-42"));
    sandbox.ok(&["keys", &block, "Enter"]);
    running.finish().ok();
    wait_until("the output is erased", || !is_on_disk(&sandbox, "said-42"));
}

#[test]
fn search_finds_no_line_that_read_does_not_print() {
    let sandbox = Sandbox::new();
    let block = sandbox.new_block(&["--", "printf", r"a\n\nb\n"]);
    sandbox.ok(&["wait", &block, "--exit"]);
    assert_eq!(sandbox.ok(&["search", "^$"]), "b1:2:\n");
}

#[test]
fn what_the_alternate_screen_hides_is_read_searched_and_waited_for() {
    let sandbox = Sandbox::new();
    let app = sandbox.app(&["--size", "40x14"]);
    let mut lines = numbered(0..30, |n| format!("L{n}"));
    let mut rpc = sandbox.rpc();
    let params = json!({"blocks": [app.block], "until": {"text": "^L29$"}});
    let wait = json!({"jsonrpc": "2.0", "id": "wait", "method": "block.wait", "params": params});
    let show = json!({"jsonrpc": "2.0", "id": "after", "method": "block.list"});
    rpc.send_raw(format!("{wait}\n{show}\n")).unwrap();
    assert_eq!(rpc.receive().unwrap()["id"], "after");

    app.show(format!("{}\r\n\x1b[?1049h\x1b[Heditor", lines.join("\r\n")));
    assert_eq!(rpc.receive().unwrap()["result"][0]["line"], "L29");
    lines.push("editor".into());
    assert_eq!(read_all(&sandbox, &app.block), lines);
    assert_eq!(sandbox.ok(&["search", "L29"]), "b1:30:L29\n");
}
