//! A real editor, in front of an attached user, while the server is killed and its actors panic.

use troupe_dev::{Sandbox, tool};

#[test]
fn vim_keeps_its_unsaved_text_and_its_screen() {
    let sandbox = Sandbox::new();
    let block = sandbox.new_block(&["--", &tool("vim"), "--clean", "-n", "notes"]);
    let host = sandbox.host(&["attach", &block]);
    host.wait_text("0,0-1");
    host.send("iunsaved 語");
    let before = host.wait(|screen| screen.contains("unsaved 語") && screen.contains("1,12-11"));

    for mishap in [Sandbox::kill_server, Sandbox::crash_every_actor] {
        mishap(&sandbox);
        // A key that went there and back shows that the screen is live, and not the old one left over.
        host.send("!");
        host.wait_text("語!");
        host.send("\x7f");
        host.wait(|now| {
            (&now.cells, now.cursor, now.modes) == (&before.cells, before.cursor, before.modes)
        });
    }
    host.send("\x0f:wq\r");
    sandbox.ok(&["wait", &block, "--exit"]);
    assert_eq!(sandbox.sh("cat notes").ok(), "unsaved 語\n");
}
