//! A day's work in Troupe, with real tmux as the host terminal.

use troupe_dev::*;

struct Tmux(Sandbox);

impl Tmux {
    #[track_caller]
    fn run(&self, args: &[&str]) -> String {
        let mut command = self.0.command(tool("tmux"));
        command.args(["-f", "/dev/null", "-S"]).arg(self.0.root().join("tmux")).args(args);
        Running::start(&mut command, "").finish().ok()
    }

    /// Each is a key's name, or else text.
    #[track_caller]
    fn keys(&self, keys: &[&str]) {
        self.run(&[&["send-keys"], keys].concat());
    }

    #[track_caller]
    fn wait(&self, holds: impl Fn(&str) -> bool) {
        eventually(|| match self.run(&["capture-pane", "-p"]) {
            screen if holds(&screen) => Ok(()),
            screen => Err(format!("tmux shows:\n{screen}")),
        });
    }

    #[track_caller]
    fn leave_insert_mode(&self, typed: &str) {
        self.wait(|screen| screen.contains(typed) && screen.contains("INSERT"));
        self.keys(&["Escape"]);
        self.wait(|screen| !screen.contains("INSERT"));
    }

    #[track_caller]
    fn see(&self, text: &str) {
        self.wait(|screen| screen.contains(text));
    }
}

#[test]
fn vim_and_a_shell_see_a_day_through_inside_tmux() {
    let tmux = Tmux(Sandbox::new());
    let sandbox = &tmux.0;
    tmux.run(&[
        "new-session",
        "-d",
        "-x",
        "130",
        "-y",
        "30",
        "bash",
        ";",
        "set",
        "-g",
        "set-clipboard",
        "on",
    ]);
    tmux.see("$");
    tmux.keys(&["troupe", "Enter"]);
    tmux.see("C-b ? help");

    tmux.keys(&["vim -N -u NONE notes.txt", "Enter"]);
    tmux.see("[New]");
    tmux.keys(&["ifirst 中文 line", "Enter"]);
    tmux.leave_insert_mode("first 中文 line");
    tmux.see("1 vim");

    tmux.keys(&["C-b", "%", "seq -f 'result %g.' 300", "Enter"]);
    tmux.see("result 300.");
    tmux.keys(&["C-b", "/", r"result 4\d\.", "Enter", "n", "V", "y"]);
    tmux.see("copied");
    assert_eq!(tmux.run(&["show-buffer"]), "result 48.");
    tmux.keys(&["C-b", "Left", "i", "C-b", "]"]);
    tmux.leave_insert_mode("result 48.");

    tmux.keys(&["C-b", "z"]);
    tmux.wait(|screen| screen.contains("ZOOM") && !screen.contains("result 300."));
    tmux.run(&["resize-window", "-x", "90", "-y", "25"]);
    sandbox.wait_block("b1", |info| info["cols"] == 90);
    tmux.keys(&["C-b", "z", "C-b", "c", "C-b", ",", "build", "Enter", "stty size", "Enter"]);
    tmux.wait(|screen| screen.contains("24 90") && screen.contains("2 build"));

    sandbox.kill_server();
    tmux.keys(&["echo alive $((6 * 7))", "Enter"]);
    tmux.see("alive 42");
    tmux.keys(&["C-b", "p", "C-b", "d"]);
    tmux.see("[detached]");
    let modes = "#{alternate_on} #{mouse_any_flag} #{cursor_flag} #{wrap_flag}";
    assert_eq!(tmux.run(&["display", "-p", modes]), "0 0 1 1\n");

    tmux.keys(&["troupe", "Enter"]);
    tmux.wait(|screen| screen.contains("first 中文 line") && screen.contains("result 300."));
    tmux.keys(&[":wq", "Enter"]);
    tmux.see("1 bash");
    let notes = std::fs::read_to_string(sandbox.home().join("notes.txt")).unwrap();
    assert_eq!(notes, "first 中文 line\nresult 48.\n");
    tmux.run(&["kill-server"]);
}
