//! `run` in each shell that people use, set up as they set it up.

use troupe_dev::*;

struct Shell {
    sandbox: Sandbox,
    is_fish: bool,
}

impl Shell {
    fn start(argv: &[&str], files: &[(&str, &str)]) -> Self {
        let sandbox = Sandbox::new();
        files.iter().for_each(|(path, text)| drop(sandbox.write(path, text)));
        sandbox.new_block(&[&["--size", "60x15", "--"], argv].concat());
        Self { sandbox, is_fish: argv[0] == "fish" }
    }

    #[track_caller]
    fn check(&self, command: &str, stdout: &str, code: i32) {
        let output = self.sandbox.run_with_input(&["run", "b1", "-", "--timeout", "100"], command);
        assert!(
            output.stdout == stdout && output.code == code,
            "{command:.300} gave {:?} and {} {}on:\n{}",
            output.stdout.chars().take(500).collect::<String>(),
            output.code,
            output.stderr,
            self.sandbox.run(&["read", "b1"]).stdout,
        );
    }

    fn pick<'a>(&self, posix: &'a str, fish: &'a str) -> &'a str {
        if self.is_fish { fish } else { posix }
    }

    fn check_everything(&self) {
        self.check("echo hi; sh -c 'exit 7'", "hi\n", 7);
        self.check("true", "", 0);
        self.check("printf 'no newline'", "no newline", 0);
        self.check("echo out; echo err >&2 # a comment", "out\nerr\n", 0);
        self.check(
            r#"printf '%s\n' "it's" 'a "b"  $c !! `d`' 中文é"#,
            "it's\na \"b\"  $c !! `d`\n中文é\n",
            0,
        );
        self.check("printf '%s\\n' 'a\ttab'", "a\ttab\n", 0);
        self.check(r"printf '\033[31mred\033[m\n\n'", "red\n\n", 0);
        self.check("echo one\necho two\nfalse\n", "one\ntwo\n", 1);
        self.check(
            self.pick("for n in 1 2\ndo\n\techo $n\ndone", "for n in 1 2\n\techo $n\nend"),
            "1\n2\n",
            0,
        );
        if !self.is_fish {
            self.check("cat <<EOF\nhere\nEOF", "here\n", 0);
        }

        self.check(self.pick("cd /usr; KEPT=yes", "cd /usr; set KEPT yes"), "", 0);
        self.check("echo $KEPT $PWD", "yes /usr\n", 0);

        let word = "x".repeat(10_000);
        self.check(&format!("echo {word}"), &format!("{word}\n"), 0);
        self.check("seq 50000", &(1..=50_000).map(|n| format!("{n}\n")).collect::<String>(), 0);

        for broken in ["echo 'unclosed", "echo )", "no-such-command"] {
            let output = self.sandbox.run(&["run", "b1", broken, "--timeout", "100"]);
            assert!(![0, 124].contains(&output.code), "{output:?}");
        }
        self.check("echo recovered", "recovered\n", 0);

        let running = self.sandbox.spawn(&["run", "b1", "sh -c 'echo st''arted; exec sleep 600'"]);
        self.sandbox.wait_screen("b1", |screen| screen.lines().any(|line| line == "started"));
        self.sandbox.ok(&["keys", "b1", "C-c"]);
        assert_eq!(running.finish().code, 130);
        self.check("echo after", "after\n", 0);

        if !self.is_fish {
            self.check("exec 3>&1 >/dev/null", "", 0);
            self.check("echo lost; exec >&3; echo back", "back\n", 0);
            self.check("set -x", "", 0);
            let traced = self.sandbox.ok(&["run", "b1", "set +x"]);
            assert!(traced.ends_with(" set +x\n") && traced.lines().count() == 1, "{traced}");
        }
        self.sandbox.ok(&["run", "b1", "exec sh"]);
        self.check("echo \"[$KEPT]\"", "[]\n", 0);
    }
}

#[test]
fn bash_with_a_users_rc_file() {
    let rc = "echo welcome; alias greet='echo hello'; PS1='\\w\\n> '; PROMPT_COMMAND='true'; set -u -o vi";
    let shell = Shell::start(&["bash"], &[(".bashrc", rc)]);
    shell.check("greet", "hello\n", 0);
    shell.check_everything();
}

#[test]
fn bash_as_a_login_shell() {
    let shell = Shell::start(&["bash", "-l"], &[(".bash_profile", "FROM=profile")]);
    shell.check("echo $FROM", "profile\n", 0);
}

#[test]
fn bash_told_to_read_no_rc_file() {
    let shell = Shell::start(&["bash", "--norc"], &[(".bashrc", "FROM=rc")]);
    shell.check("echo \"[$FROM]\"", "[]\n", 0);
    shell.check_everything();
}

#[test]
fn zsh_with_a_users_rc_files() {
    let rc =
        "echo welcome; alias greet='echo hello'; PROMPT=$'%~\\n> '; RPROMPT=%T; precmd() { true }";
    let files = [(".zshenv", "ZDOTDIR=$HOME/.config/zsh"), (".config/zsh/.zshrc", rc)];
    let shell = Shell::start(&["zsh"], &files);
    shell.check("greet; echo ${ZDOTDIR#$HOME}", "hello\n/.config/zsh\n", 0);
    shell.check_everything();
}

#[test]
fn zsh_told_to_read_no_rc_file() {
    Shell::start(&["zsh", "-f"], &[]).check_everything();
}

#[test]
fn zsh_with_a_slow_rc_file() {
    Shell::start(&["zsh"], &[(".zshrc", "sleep 4; FROM=rc")]).check("echo $FROM", "rc\n", 0);
}

#[test]
fn fish_with_a_users_config() {
    let config = "function greet; echo hello; end; function fish_prompt; echo $PWD; echo '> '; end";
    let shell = Shell::start(&["fish"], &[(".config/fish/config.fish", config)]);
    shell.check("greet", "hello\n", 0);
    shell.check_everything();
}

#[test]
fn run_leaves_nothing_in_a_shells_history() {
    for name in ["bash", "zsh"] {
        let shell = Shell::start(&[name], &[(".zshrc", "")]);
        shell.check("true", "", 0);
        shell.sandbox.ok(&["send", "b1", "echo $((6 * 7))!", "--enter"]);
        shell.sandbox.wait_text("b1", "42!");
        shell.check("true", "", 0);
        let history = shell.sandbox.ok(&["run", "b1", "history"]);
        assert!(history.contains("6 * 7") && !history.contains("/run/"), "{history}");
    }
}

#[test]
fn plain_sh() {
    Shell::start(&["sh"], &[]).check_everything();
}

#[test]
fn resizing_leaves_one_copy_of_a_full_width_prompt() {
    let prompts = [
        ("bash", ".bashrc", r"PS1='TOP$(printf %$((COLUMNS - 3))s | tr \  -)\nready> '"),
        ("zsh", ".zshrc", r"setopt prompt_subst; PROMPT=$'TOP${(l:COLUMNS-3::-:)}\nready> '"),
        (
            "fish",
            ".config/fish/config.fish",
            "function fish_prompt; echo TOP(string repeat -n (math $COLUMNS - 3) -- -); echo 'ready> '; end",
        ),
    ];
    for (name, file, text) in prompts {
        let shell = Shell::start(&[name], &[(file, text)]);
        let sandbox = &shell.sandbox;
        sandbox.wait_text("b1", "ready>");
        sandbox.ok(&["send", "b1", "echo earlier output", "--enter"]);
        sandbox.wait_screen("b1", |screen| screen.matches("ready>").count() == 2);
        // As one batch, so that they are quick however busy the machine is.
        let resize = |cols| {
            let params = json!({"block": "b1", "size": {"cols": cols, "rows": 15}});
            json!({"jsonrpc": "2.0", "id": cols, "method": "block.resize", "params": params})
        };
        let batch: Value = [55, 70, 45, 90, 50].repeat(4).into_iter().map(resize).collect();
        let mut rpc = sandbox.rpc();
        rpc.send_raw(format!("{batch}\n")).unwrap();
        rpc.receive().unwrap();
        sandbox.wait_screen("b1", |screen| {
            name == "bash" || screen.contains(&format!("TOP{}\n", "-".repeat(47)))
        });
        sandbox.ok(&["send", "b1", "stty size", "--enter"]);
        sandbox.wait_screen("b1", |screen| {
            screen.contains("15 50") && screen.trim_end().ends_with("ready>")
        });
        let all = sandbox.ok(&["read", "b1", "--all"]);
        let counts = ["TOP", "ready>", "\nearlier output\n"].map(|text| all.matches(text).count());
        assert_eq!(counts, [3, 3, 1], "{name} shows:\n{all}");
    }
}

#[test]
fn run_gives_up_on_a_shell_that_is_inside_an_unfinished_command() {
    let shells = ["touch 'open", "touch word \\"].map(|unfinished| {
        let shell = Shell::start(&["bash"], &[(".bashrc", "PS2=more:")]);
        shell.check("mkdir empty; cd empty", "", 0);
        shell.sandbox.ok(&["send", "b1", unfinished, "--enter"]);
        shell.sandbox.wait_text("b1", "more:");
        (shell.sandbox.spawn(&["run", "b1", "echo hi"]), shell)
    });
    for (running, shell) in shells {
        running.finish().assert_error(125, "did not begin");
        assert_eq!(shell.sandbox.sh("ls empty").ok(), "");
    }
}

#[test]
fn run_drops_whatever_was_left_at_the_prompt() {
    let vi_modes = [("bash", "set -o vi"), ("zsh", "bindkey -v"), ("fish", "fish_vi_key_bindings")];
    for (name, vi_mode) in vi_modes {
        let shell = Shell::start(&[name], &[(".zshrc", "")]);
        let sandbox = &shell.sandbox;
        let leave = |draft: &str, keys: &[&str]| {
            sandbox.ok(&["send", "b1", "--paste", draft]);
            sandbox.ok(&[&["keys", "b1"], keys].concat());
            shell.check("ls", "", 0);
        };
        shell.check("mkdir empty; cd empty", "", 0);
        leave("touch one\ntouch two\ntouch three", &["Left"]);
        if name != "bash" {
            leave("touch one \\", &["Enter"]);
            leave("touch one &&", &["Enter"]);
        }
        shell.check(vi_mode, "", 0);
        leave("touch one\ntouch two", &["Esc", "0"]);
        leave("touch one", &["Esc", "0", "i"]);
        if name != "bash" {
            for pending in ["d", "v", "R"] {
                leave("touch one", &["Esc", pending]);
            }
        }
    }
}

#[test]
fn run_works_in_a_shell_that_ends_at_the_first_error() {
    for name in ["bash", "zsh"] {
        let shell = Shell::start(&[name], &[(".zshrc", "")]);
        shell.check("set -euo pipefail", "", 0);
        shell.check("echo alive", "alive\n", 0);
    }
}
