//! Workspaces, tabs and splits, by key and by script.

use super::*;

fn sizes(sandbox: &Sandbox) -> Vec<String> {
    let blocks = sandbox.json(&["ls"]);
    blocks
        .as_array()
        .unwrap()
        .iter()
        .map(|info| format!("{}x{}", info["cols"], info["rows"]))
        .collect()
}

fn cat(sandbox: &Sandbox, options: &[&str]) -> String {
    sandbox.new_block(&[options, &["--", "cat"]].concat())
}

#[test]
fn troupe_opens_a_shell_and_leaves_when_the_last_one_ends() {
    let sandbox = Sandbox::new();
    let mut host = Host::start(sandbox.troupe(&[]), sized(80, 24));
    host.send("mkdir sub; cd sub; stty size\r");
    sandbox.wait_text("b1", "23 80\n$");
    host.wait_text("23 80");
    sandbox.wait_block("b1", |info| info["cwd"].as_str().unwrap().ends_with("sub"));
    wait_until("the title names the folder", || host.title().contains("~/sub"));
    press(&host, "%echo $TROUPE_BLOCK in ${PWD##*/}\r");
    host.wait_text("b2 in sub");
    host.send("exit\r");
    wait_gone(&host, "│");
    host.send("\x04");
    assert_eq!(host.wait_exit(), 0);
    assert_eq!(sandbox.json(&["ls"]), json!([]));
}

#[test]
fn a_shell_that_ends_unseen_or_badly_stays() {
    let desk = Desk::new();
    let unseen = desk.sandbox.new_block(&[]);
    desk.sandbox.ok(&["send", &unseen, "exit", "--enter"]);
    desk.sandbox.ok(&["wait", &unseen, "--exit"]);
    press(&desk.host, "cexit 3\r");
    desk.host.wait_text("exit 3  C-b R restart");
    assert_eq!(tabs(&desk.sandbox), ["b1", "b2", "b3"]);
}

#[test]
fn splits_are_focused_resized_zoomed_swapped_and_evened_by_key() {
    let Desk { host, app, sandbox } = Desk::new();
    press(&host, "%\x02\"");
    wait_equal(|| sizes(&sandbox), ["40x22", "39x11", "39x10"]);
    press(&host, "\x1b[Aecho in $TROUPE_BLOCK\r\x02\x1b[Dleft");
    app.expect("left");
    host.wait_text("in b2");
    press(&host, "\x1b[1;5C\x02L");
    wait_equal(|| sizes(&sandbox), ["48x22", "31x11", "31x10"]);
    host.wait(|screen| screen.cells[5][48].c == '│' && screen.cells[12][48].c == '├');
    press(&host, "z");
    wait_size(&app, (80, 23));
    wait_gone(&host, "in b2");
    press(&host, "z\x02E");
    wait_size(&app, (40, 22));
    press(&host, "}");
    wait_equal(|| tabs(&sandbox), ["b2 | (b1 / b3)"]);
    press(&host, " ");
    wait_equal(|| tabs(&sandbox), ["b2 / b1 / b3"]);
    press(&host, "!still here");
    app.expect("still here");
    assert_eq!(tabs(&sandbox), ["b2 / b3", "b1"]);
    press(&host, "@b3\r");
    wait_equal(|| tabs(&sandbox), ["b2", "b1 | b3"]);
}

#[test]
fn tabs_and_workspaces_are_made_named_moved_and_switched_by_key() {
    let Desk { host, app, sandbox } = Desk::new();
    sandbox.write("web/index.html", "");
    press(&host, "c\x02,logs\r\x02<\x02$\x15base\r");
    wait_status(&host, " base  1 logs  2 app ");
    for keys in ["2", "n\x02n", "p\x02l", "1\x02;"] {
        press(&host, &format!("{keys}."));
        app.expect(".");
    }
    press(&host, "C/web\r\x02.server\r");
    wait_status(&host, " web  1 server ");
    assert!(sandbox.json(&["show", "server"])["cwd"].as_str().unwrap().ends_with("/web"));
    press(&host, ")back");
    app.expect("back");
    press(&host, ".\x15server\r");
    host.wait_text("is taken by b3");
}

#[test]
fn closing_asks_first_only_if_something_is_running() {
    let Desk { host, app, sandbox } = Desk::new();
    press(&host, "x");
    host.wait_text("Close app?");
    host.send("n.");
    app.expect(".");
    press(&host, "csleep 99 & echo $((6*7)).\r");
    host.wait_text("42.");
    press(&host, "c");
    wait_prompt(&host, "3 bash");
    press(&host, "x");
    wait_equal(|| tabs(&sandbox), ["b1", "b2"]);
    press(&host, "&");
    host.wait_text("This ends what is running in bash (b2)");
    host.send("y.");
    app.expect(".");
    assert_eq!(tabs(&sandbox), ["b1"]);
}

#[test]
fn scripts_lay_blocks_out_with_no_client() {
    let sandbox = Sandbox::new();
    cat(&sandbox, &[]);
    cat(&sandbox, &["--split", "right"]);
    cat(&sandbox, &["--split", "up", "--target", "b1"]);
    assert_eq!(tabs(&sandbox), ["(b3 / b1) | b2"]);
    assert_eq!(sizes(&sandbox), ["60x19", "59x39", "60x19"]);
    sandbox.ok(&["layout", "push", "b2", "left", "10"]);
    sandbox.ok(&["layout", "swap", "b1", "b2"]);
    assert_eq!(sizes(&sandbox), ["69x39", "50x19", "50x19"]);
    sandbox.ok(&["layout", "arrange", "t1", "columns"]);
    assert_eq!(tabs(&sandbox), ["b3 | b2 | b1"]);
    sandbox.ok(&["layout", "move", "b2", "--workspace", "side"]);
    sandbox.ok(&["rm", "b3"]);
    assert_eq!(tabs(&sandbox), ["b1", "b2"]);
    assert_eq!(sizes(&sandbox), ["120x40", "120x40"]);
    sandbox.ok(&["workspace", "close", "side"]);
    sandbox.ok(&["tab", "close", "b1"]);
    assert_eq!(sandbox.json(&["ls"]), json!([]));
}

#[test]
fn a_bad_layout_request_fails_alone() {
    let sandbox = Sandbox::new();
    sandbox.run(&["new", "--split", "right"]).assert_error(1, "no block to split");
    cat(&sandbox, &[]);
    cat(&sandbox, &["--workspace", "two"]);
    let before = sandbox.json(&["layout", "show"])["workspaces"].clone();
    for (args, cause) in [
        (&["new", "--split", "down", "--target", "b9"][..], "no block \"b9\""),
        (&["new", "--split", "down", "--", "/no/such/program"], "/no/such/program"),
        (&["layout", "move", "b1", "--split", "left", "--target", "b1"], "beside itself"),
        (&["layout", "focus", "t1"], "no block"),
        (&["layout", "arrange", "t9"], "no tab"),
        (&["tab", "rename", "t1", "a\x1b[2J"], "control character"),
        (&["tab", "move", "t1", "0"], "from 1"),
        (&["workspace", "rename", "w1", "two"], "another workspace"),
        (&["workspace", "close", "nowhere"], "no workspace"),
    ] {
        sandbox.run(args).assert_error(1, cause);
    }
    assert_eq!(sandbox.json(&["layout", "show"])["workspaces"], before);

    let mut rpc = sandbox.rpc();
    let split = json!({ "no_start": true, "place": { "split": "down", "target": "b1" } });
    let refusal = std::iter::repeat_with(|| rpc.try_call("block.new", split.clone()))
        .find_map(Result::err)
        .unwrap();
    assert!(refusal["message"].as_str().unwrap().contains("no room"), "{refusal}");
    assert_eq!(sizes(&sandbox).len(), 21);
}

#[test]
fn only_focus_moves_a_users_focus() {
    let desk = Desk::new();
    let other = desk.split();
    let away = desk.sandbox.app(&["--workspace", "away"]);
    desk.sandbox.ok(&["layout", "swap", "app", "other"]);
    desk.host.send("a");
    desk.app.expect("a");
    desk.sandbox.ok(&["layout", "focus", "other", "--zoom"]);
    wait_status(&desk.host, "ZOOM 1/2");
    desk.host.send("b");
    other.expect("b");
    desk.sandbox.ok(&["layout", "focus", &away.block]);
    wait_status(&desk.host, " away ");
}

#[test]
fn the_layout_and_the_focus_survive_a_crash_and_a_stop() {
    let sandbox = Sandbox::new();
    let mut host = attach(&sandbox, &[], sized(80, 24));
    press(&host, "c\x02%\x02H\x02,work\r\x02z");
    wait_status(&host, "ZOOM 2/2");
    press(&host, "d");
    host.wait_exit();
    let shape = || sandbox.json(&["layout", "show"])["workspaces"].clone();
    wait_equal(|| shape()[0]["tabs"][1]["zoomed"].clone(), true);
    sandbox.ok(&["tab", "rename", "b1", "first"]);
    let before = shape();
    sandbox.kill_server();
    assert_eq!(shape(), before);
    sandbox.ok(&["server", "stop"]);
    assert_eq!(shape(), before);
    let host = attach(&sandbox, &[], sized(80, 24));
    wait_status(&host, "ZOOM 2/2");
    sandbox.wait_block("b3", |info| info["status"] == "running");
    host.send("echo back in $TROUPE_BLOCK\r");
    host.wait_text("back in b3");
}

#[test]
fn a_first_shell_that_cannot_start_is_an_error_that_names_it() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("SHELL", "/no/such/shell");
    let mut host = Host::start(sandbox.troupe(&[]), sized(200, 24));
    assert_eq!(host.wait_exit(), 1);
    assert!(host.screen().contains("/no/such/shell"), "{:?}", host.screen());
}

#[test]
fn a_new_shell_opens_further_up_when_the_folder_is_gone() {
    let Desk { host, app: _app, sandbox } = Desk::new();
    sandbox.write("kept/gone/file", "");
    press(&host, "ccd kept/gone\r");
    host.wait(|_| host.title().ends_with("~/kept/gone"));
    host.send("rm -r ../gone; echo $((6*7)).\r");
    host.wait_text("42.");
    press(&host, "%echo $TROUPE_BLOCK in ${PWD##*/}\r");
    host.wait_text("b3 in kept");
    assert!(sandbox.json(&["show", "b2"])["cwd"].as_str().unwrap().ends_with("/kept/gone"));
}

#[test]
fn a_workspace_is_opened_by_its_folder_and_not_by_its_name() {
    let Desk { host, app: _app, sandbox } = Desk::new();
    sandbox.sh("mkdir -p a/api b/api").ok();
    for (folder, shown) in [
        ("~/a/api", " api  1 "),
        ("~/b/api", " api 2  1 "),
        ("..", " b  1 "),
        ("../a/api", " api  1 bash  2 "),
    ] {
        press(&host, &format!("C\x15{folder}\r"));
        wait_prompt(&host, shown);
    }
}

#[test]
fn the_y_that_tmux_would_have_asked_for_reaches_no_program() {
    let Desk { host, app, sandbox } = Desk::new();
    press(&host, "%echo $((6*7))\r");
    sandbox.wait_screen("b2", |screen| screen.trim_end().ends_with("42\n$"));
    press(&host, "xy.y");
    app.expect(".y");
}

#[test]
fn closing_asks_about_a_shell_that_is_busy_with_a_builtin() {
    let Desk { host, app: _app, sandbox: _sandbox } = Desk::new();
    press(&host, "cread -p $((6*7))\r");
    host.wait_text("42");
    press(&host, "x");
    host.wait_text("Close bash (b2)?");
}
