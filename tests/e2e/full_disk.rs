//! A full disk, played by a small tmpfs in a mount namespace.

use std::process::Command;

use troupe_dev::{Sandbox, wait_until};

const INSIDE: &str = "TROUPE_TEST_HAS_OWN_MOUNTS";

/// A sandbox whose `TROUPE_HOME` is 4 MB.
struct SmallDisk(Sandbox);

impl SmallDisk {
    /// `None` outside a mount namespace, once the calling test has passed inside one.
    fn new() -> Option<SmallDisk> {
        if std::env::var_os(INSIDE).is_some() {
            let sandbox = Sandbox::new();
            sandbox.sh("mount -t tmpfs -o size=4m,mode=700 small $TROUPE_HOME").ok();
            return Some(SmallDisk(sandbox));
        }
        let mut again = Command::new("unshare");
        again.args(["--map-root-user", "--mount"]).arg(std::env::current_exe().unwrap());
        let output = again
            .args(["--exact", std::thread::current().name().unwrap()])
            .env(INSIDE, "1")
            .output()
            .unwrap();
        let report =
            String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
        assert!(report.contains("ok. 1 passed"), "{report}");
        None
    }

    fn fill(&self) {
        assert!(self.0.sh("cat /dev/zero >> $TROUPE_HOME/filler").stderr.contains("No space"));
    }

    fn make_room(&self) {
        self.0.sh("rm $TROUPE_HOME/filler").ok();
        wait_until("no problem is left", || !self.problems().contains("running"));
    }

    fn problems(&self) -> String {
        self.0.json(&["server", "status"])["problems"].to_string()
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _ = self
            .0
            .command("sh")
            .args(["-c", "troupe server stop; umount -l $TROUPE_HOME"])
            .output();
    }
}

#[test]
fn a_full_disk_stalls_no_program_and_saving_resumes_when_there_is_room() {
    let Some(disk) = SmallDisk::new() else { return };
    let sandbox = &disk.0;
    let app = sandbox.app(&[]);
    let events = sandbox.spawn(&["events", "--since", "0"]);
    events.wait_json(|event| event["status"] == "running");
    disk.fill();
    app.write_repeated("more than the log holds\r\n", 400_000);
    app.show("the end");
    wait_until("the user is told", || disk.problems().contains("No space left"));
    events.wait_json(|event| event["type"] == "notice");

    let later = sandbox.new_block(&["--name", "later", "--", "sh", "-c", "echo fine; exit 4"]);
    assert_eq!(sandbox.run(&["wait", &later, "--exit"]).code, 4);
    disk.make_room();
    sandbox.wait_checkpoint(&later);
    sandbox.cut_power();
    assert!(sandbox.ok(&["read", &app.block]).contains("the end"));
    assert_eq!(sandbox.json(&["show", "later"])["exit_code"], 4);
    assert_eq!(sandbox.ok(&["read", "later"]).trim_end(), "fine");
}

#[test]
fn a_server_killed_on_a_full_disk_comes_back_with_everything() {
    let Some(disk) = SmallDisk::new() else { return };
    let sandbox = &disk.0;
    let shell = sandbox.new_block(&[]);
    let app = sandbox.app(&[]);
    app.show("saved ");
    sandbox.wait_checkpoint(&app.block);
    disk.fill();
    app.show("unsaved");
    let ended = sandbox.new_block(&["--", "sh", "-c", "echo once >> ran; exit 4"]);
    assert_eq!(sandbox.run(&["wait", &ended, "--exit"]).code, 4);
    sandbox.new_block(&["--name", "later"]);
    [&shell, "later"].iter().for_each(|block| drop(sandbox.wait_text(block, "$")));
    let before = sandbox.json(&["ls"]);

    for _ in 0..2 {
        sandbox.kill_server();
        assert_eq!(sandbox.json(&["ls"]), before);
        assert_eq!(sandbox.ok(&["read", &app.block]).trim_end(), "saved unsaved");
    }
    sandbox.ok(&["send", &shell, "echo $((6 * 7))", "--enter"]);
    sandbox.wait_text(&shell, "42");
    assert_eq!(sandbox.sh("cat ran").ok(), "once\n");
    sandbox.ok(&["stop", "later"]);
}
