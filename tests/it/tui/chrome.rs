//! The sidebar, the status line, help, the palette and banners.

use super::*;

#[test]
fn the_sidebar_shows_status_title_branch_and_unread_marks() {
    let desk = Desk::on(sized(120, 30));
    desk.sandbox.sh("git init -q -b trunk api").ok();
    let api = desk.sandbox.app(&["--name", "server", "--cwd", "api"]);
    desk.sandbox.new_block(&["--name", "lint", "--cwd", "api", "--", "sh", "-c", "exit 2"]);
    api.write("\x1b]2;listening on 80\x07output");
    let has = |words: &[&str]| {
        let holds = |row: &String| {
            words.iter().all(|word| row.chars().take(28).collect::<String>().contains(word))
        };
        desk.host.wait(|screen| screen.rows().iter().any(holds))
    };
    has(&["▾ api", "trunk"]);
    has(&["● server •"]);
    has(&["listening on 80"]);
    has(&["✗ lint", "exit 2"]);
    desk.sandbox.sh("git -C api checkout -q -b feature").ok();
    api.write("\x1b]133;A\x07");
    let screen = has(&["▾ api", "feature"]);

    desk.host.send(click(screen.find("server").unwrap()) + "x");
    api.expect("x");
    has(&["● server  "]);
    desk.host.send(click(screen.find("▾ api").unwrap()));
    assert!(!has(&["▸ api", "•"]).contains("exit 2"));
    press(&desk.host, "b");
    wait_gone(&desk.host, "▸ api");
    wait_size(&api, (120, 29));
}

#[test]
fn a_repaint_is_not_unread_and_a_bell_outranks_output() {
    let desk = Desk::new();
    let [noisy, ringing] = ["noisy", "ringing"].map(|name| desk.sandbox.app(&["--name", name]));
    desk.show("same");
    press(&desk.host, "c");
    wait_prompt(&desk.host, "4 bash");
    desk.app.show("\rsame");
    noisy.write("news");
    ringing.write("\x07");
    assert!(status(&wait_status(&desk.host, "2 noisy •  3 ringing ◆")).contains("1 app  2"));
    press(&desk.host, "ua");
    ringing.expect("a");
    wait_gone(&desk.host, "◆");
    press(&desk.host, "ub");
    noisy.expect("b");
}

#[test]
fn a_shell_goes_by_the_name_of_what_it_is_running() {
    let sandbox = Sandbox::new();
    let host = attach(&sandbox, &[], sized(80, 24));
    host.send("cat .bashrc -\r");
    wait_status(&host, "1 cat");
    host.send("\x04");
    wait_status(&host, "1 bash");
}

#[test]
fn an_ended_block_shows_its_code_and_how_to_restart_it() {
    let desk = Desk::new();
    desk.sandbox.new_block(&[
        "--name",
        "job",
        "--",
        "sh",
        "-c",
        "seq 40; echo run >> runs; printf 'runs: %s' $(wc -l < runs); exit 7",
    ]);
    wait_status(&desk.host, "job");
    press(&desk.host, "n");
    let banner = "✗ exit 7  C-b R restart  C-b x close";
    desk.host.wait(|screen| screen.contains("runs: 1") && screen.contains(banner));
    press(&desk.host, "R");
    desk.host.wait(|screen| screen.contains("runs: 2") && screen.contains("exit 7"));
    desk.sandbox.wait_block("job", |info| info["status"] == "exited");
    press(&desk.host, "x");
    wait_gone(&desk.host, "job");
}

#[test]
fn the_prefix_shows_hints_and_help_lists_the_keys() {
    let desk = Desk::new();
    let before = desk.show("underneath");
    assert!(status(&before).ends_with("C-b ? help"));
    press(&desk.host, "");
    wait_status(&desk.host, "d detach");
    desk.host.send("?");
    desk.host.wait_text("%  Split to the right");
    desk.host.send("  ");
    desk.host.wait_text("[  Scroll and copy");
    desk.host.send("\x1b");
    desk.host.wait(|screen| *screen == before);
}

#[test]
fn the_palette_finds_blocks_and_commands_from_a_few_letters() {
    let desk = Desk::new();
    let target = desk.sandbox.app(&["--name", "database-migration"]);
    wait_status(&desk.host, "database");
    press(&desk.host, "fzzzz");
    desk.host.wait_text("Nothing matches");
    desk.host.send("\x15dbmig\rx");
    target.expect("x");
    press(&desk.host, "f\ry");
    desk.app.expect("y");
    press(&desk.host, ":split down\r");
    wait_equal(|| tabs(&desk.sandbox), ["b1 / b3", "b2"]);
    press(&desk.host, "fclear-history");
    desk.host.wait_text("Erase");
}

#[test]
fn hostile_titles_names_and_folders_are_shown_as_text() {
    let desk = Desk::on(sized(120, 30));
    let folder = "x\x1b]52;c;ZXZpbA==\x07\u{9b}2J\u{202e}\ny";
    desk.sandbox.write(format!("{folder}/.git/HEAD"), "ref: refs/heads/\x1b[5m\n");
    let hostile = desk.sandbox.app(&["--cwd", folder, "--name", "#{x} $(id) 中👩\u{200d}💻"]);
    desk.sandbox.new_block(&["--", "sh", "-c", "#\x1b[5m\x1b]52;c;ZXZpbA==\x07"]);
    hostile.show(format!(
        "\x1b]2;\u{202e}\u{9b}5m{}\x07\x1b]777;notify;\u{9d}52;c;ZXZpbA==;\u{202e}\x07",
        "中".repeat(500)
    ));
    desk.host.wait_text("#{x} $(id)");
    press(&desk.host, ")\x02f");
    let screen = desk.host.wait_text("Find a block or command");
    assert!(screen.cells[..29].iter().all(|row| row[119].c != '中'));
    desk.host.send("\x03");
    let screen = wait_gone(&desk.host, "Find a block");
    assert!(screen.cells[..29].iter().all(|row| row[27].c == '▏'), "{screen:?}");
    let received = String::from_utf8(desk.host.received()).unwrap();
    for bad in ["\x1b]52", "\x1b[5m", "\u{9b}", "\u{9d}", "\u{202e}", "\n"] {
        assert!(!received.contains(bad), "{bad:?}");
    }
}

#[test]
fn every_part_survives_any_window_size() {
    let desk = Desk::new();
    let _other = desk.split();
    desk.show(&numbered(40));
    for keys in
        ["\x02b", "\x02?", "\x03\x02fa", "\x03\x02,name", "\x03\x02[v?li", "\x03q\x02x", "n\x02~"]
    {
        desk.host.send(keys);
        for (cols, rows) in [(2, 1), (3, 2), (5, 3), (13, 4), (30, 5), (300, 2)] {
            let before = desk.host.received().len();
            desk.host.resize(cols, rows);
            wait_until("it repaints", || desk.host.received().len() > before);
        }
    }
    desk.host.resize(80, 24);
    desk.host.send("\x03alive");
    desk.app.expect("alive");
}

#[test]
fn a_shell_that_only_opens_again_is_not_unread() {
    let sandbox = Sandbox::new();
    for block in [(); 2].map(|()| sandbox.new_block(&[])) {
        sandbox.wait_text(&block, "$");
    }
    let mut host = attach(&sandbox, &["b2"], sized(80, 24));
    wait_status(&host, "2 bash  +");
    sandbox.ok(&["server", "stop"]);
    host.wait_exit();
    sandbox.write(".bashrc", "PS1='again$ '\n");
    let host = attach(&sandbox, &["b1"], sized(80, 24));
    sandbox.wait_text("b2", "again$");
    sandbox.app(&["--name", "app"]).write("news");
    assert!(status(&wait_status(&host, "3 app •")).contains("2 bash  3"));
    sandbox.ok(&["send", "b2", "news"]);
    wait_status(&host, "2 bash •");
}
