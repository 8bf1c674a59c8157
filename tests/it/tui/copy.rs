//! Copy mode.

use super::*;

#[test]
fn vi_keys_select_and_copy_with_soft_wraps_joined() {
    let desk = Desk::new();
    let long = "word 中文 ".repeat(20) + "end";
    desk.show(&format!("alpha beta.gamma\r\n{long}\r\n12345\r\nabcde\r\n"));
    for (keys, copied) in [
        ("gwvey", "beta"),
        ("3kVy", &long),
        ("gwvEy", "beta.gamma"),
        ("gj0v$y", &long),
        ("g$bvj0\r", "gamma\nw"),
        ("Gl\x16kly", "23\nbc"),
    ] {
        press(&desk.host, &format!("[{keys}"));
        wait_clipboard(&desk.host, copied);
    }
    press(&desk.host, "]");
    desk.app.expect("23\rbc");
}

#[test]
fn emacs_keys_select_up_to_the_cursor() {
    let sandbox = Sandbox::new();
    sandbox.config("[keys]\ncopy = \"emacs\"\n");
    let app = sandbox.app(&[]);
    app.show("one two three\r\n");
    let host = attach(&sandbox, &[], sized(80, 24));
    for (keys, copied) in [("\x10\0\x1bf\x1bf\x1bw", "one two"), ("\x12thr\r\0\x05\x1bw", "three")]
    {
        press(&host, &format!("[{keys}"));
        wait_clipboard(&host, copied);
    }
}

#[test]
fn a_regex_search_reaches_the_oldest_history_and_crosses_wraps() {
    let desk = Desk::new();
    desk.show(&format!(
        "{}Needle-1\r\n{}needle-22\r\n{}",
        "x".repeat(77),
        numbered(3000),
        numbered(3000)
    ));
    press(&desk.host, "/needle-\\d+");
    let screen =
        desk.host.wait(|screen| screen.contains("needle-22") && status(screen).contains("\\d+"));
    assert!(screen.cell_of("needle-22").flags.contains(Flags::INVERSE));
    desk.host.send("\rnvEy");
    wait_clipboard(&desk.host, "Needle-1");
    press(&desk.host, "/NEEDLE(");
    wait_status(&desk.host, "no match");
}

#[test]
fn paging_loads_older_lines_as_it_goes() {
    let desk = Desk::new();
    desk.show(&numbered(3000));
    press(&desk.host, &"\x1b[5~".repeat(140));
    desk.host.wait(|screen| screen.row(0) == "line 1." && status(screen).ends_with("2978 of 2978"));
}

#[test]
fn older_lines_still_load_after_a_crash_and_a_count_repeats_a_search() {
    let desk = Desk::new();
    desk.show(&numbered(3000));
    press(&desk.host, "[kV");
    wait_status(&desk.host, "COPY");
    desk.sandbox.kill_server();
    desk.app.show("\r\nlater\r\nstill later");
    desk.host.send("?line 1.\\.\r7ny");
    let lines: Vec<_> = (12..=3000).map(|n| format!("line {n}.")).collect();
    wait_clipboard(&desk.host, &lines.join("\n"));
}

#[test]
fn a_smaller_window_keeps_the_selection() {
    let desk = Desk::new();
    desk.show(&numbered(100));
    press(&desk.host, "[kVk");
    wait_status(&desk.host, "COPY");
    desk.host.resize(60, 8);
    desk.host.wait(|screen| screen.row(7).contains("COPY"));
    desk.host.send("y");
    wait_clipboard(&desk.host, "line 99.\nline 100.");
}

#[test]
fn brackets_jump_between_prompts() {
    let sandbox = Sandbox::new();
    let host = attach(&sandbox, &[], sized(80, 24));
    host.wait(|screen| screen.row(0) == "$");
    for command in ["seq 100", "seq 200 300"] {
        sandbox.ok(&["send", "b1", command, "--enter"]);
        sandbox.wait_screen("b1", |screen| {
            screen.trim_end().ends_with(&format!("{}\n$", &command[command.len() - 3..]))
        });
    }
    press(&host, "[0[Vy");
    wait_clipboard(&host, "$ seq 200 300");
    press(&host, "[0[[[]kVy");
    wait_clipboard(&host, "100");
}

#[test]
fn a_script_reaches_the_program_and_the_view_stays_put() {
    let desk = Desk::new();
    let other = desk.split();
    desk.show(&numbered(100));
    press(&desk.host, "\x1b[5~");
    let before = desk.host.wait_text("line 60.");
    desk.sandbox.ok(&["send", "app", "scripted"]);
    desk.app.expect("scripted");
    desk.app.show(format!("\x1b[3J\x1b[2J{}newest", "flood\r\n".repeat(200)));
    other.write("meanwhile");
    let after = desk.host.wait_text("meanwhile");
    assert!((1..23).all(|row| after.cells[row][..40] == before.cells[row][..40]), "{after:?}");
    desk.host.send("q");
    desk.host.wait_text("newest");
}

#[test]
fn history_opens_in_the_editor_and_leaves_nothing_behind() {
    let mut sandbox = Sandbox::new();
    sandbox
        .script("editor", "#!/bin/sh\necho \"$1 has $(grep -c line \"$2\") lines\"; read answer\n");
    sandbox.set_env("EDITOR", "editor --flag");
    let app = sandbox.app(&[]);
    app.show(numbered(500));
    let host = attach(&sandbox, &[], sized(80, 24));
    press(&host, "e");
    host.wait_text("--flag has 500 lines");
    host.send("\r");
    host.wait_text("line 500.");
    wait_equal(|| tabs(&sandbox), ["b1"]);
    assert_eq!(std::fs::read_dir(sandbox.root().join("tmp")).unwrap().count(), 0);
}
