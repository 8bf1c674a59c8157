//! Mail in the TUI.

use troupe_dev::*;

#[test]
fn the_user_sees_unread_mail_reads_it_and_answers() {
    let sandbox = Sandbox::new();
    let block = sandbox.new_block(&["--name", "builder"]);
    let send = |text: &str| {
        sandbox.ok(&[
            "run",
            &block,
            &format!("troupe mail send user - < {}", sandbox.write("text", text)),
        ])
    };
    send("while detached");
    let host = sandbox.host(&[]);
    host.wait_text("MAIL 1");
    sandbox.kill_server();
    send("ship it?\x1b]2;forged\x07\nsecond line");
    host.wait_text("MAIL 2");

    host.send("\x02m");
    host.wait(|screen| screen.contains("Inbox") && screen.contains("while detached"));
    host.send("\r");
    host.wait(|screen| screen.contains("From builder (b1)") && screen.contains("MAIL 1"));
    assert_eq!(["m1", "m2"].map(|id| sandbox.ok(&["mail", "status", id])), ["queued\n", "read\n"]);
    assert!(!host.title().contains("forged"));

    host.send("password=hunter2\r");
    host.wait(|screen| {
        screen.contains("secret-assignment") && screen.contains("❯ password=hunter2")
    });
    host.send("\x15yes, ship\r");
    host.wait_text("sent to b1");
    assert_eq!(
        sandbox.ok(&["run", &block, "troupe mail read"]),
        "[mail m3 from user to b1, general]\n> yes, ship\n"
    );
}
