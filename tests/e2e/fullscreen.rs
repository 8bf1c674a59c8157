//! Full-screen programs look in the TUI as they do with no multiplexer, and after a reattach.

use troupe_dev::agent::{Agents, Cli};
use troupe_dev::*;

const DETACH: &str = "\x02d";

/// What a person can see of a cell.
#[derive(Debug, PartialEq)]
struct Look(char, Option<Color>, Color, Flags);

fn look(cell: &Cell) -> Look {
    let by_number = |color| match color {
        Color::Named(name) if (name as usize) < 16 => Color::Indexed(name as u8),
        other => other,
    };
    let flags = cell.flags - Flags::WRAPLINE - Flags::LEADING_WIDE_CHAR_SPACER;
    let c = if cell.c == '\t' { ' ' } else { cell.c };
    match c != ' ' || flags.intersects(Flags::INVERSE | Flags::ALL_UNDERLINES) {
        true => Look(c, Some(by_number(cell.fg)), by_number(cell.bg), flags),
        false => Look(c, None, by_number(cell.bg), Flags::empty()),
    }
}

fn attach(sandbox: &Sandbox) -> Host {
    let mut command = sandbox.troupe(&["attach", "b1"]);
    command.env("COLORTERM", "truecolor");
    Host::start(command, HostOptions { rows: 30, ..Default::default() })
}

/// A client, and where on its screen the block `b1` is.
struct Client {
    host: Host,
    top: usize,
    left: usize,
    cols: usize,
    rows: usize,
}

impl Client {
    /// Attaches to a shell, which marks its corner and then becomes `command`.
    fn start(sandbox: &Sandbox, command: &str) -> Self {
        let script = format!("printf CORNER; read -r go; printf '\\033[H\\033[2J'; exec {command}");
        sandbox.new_block(&["--", "sh", "-c", &script]);
        let host = attach(sandbox);
        let info = sandbox.wait_block("b1", |info| info["rows"].as_u64() <= Some(30));
        let (top, left) = host.wait_text("CORNER").find("CORNER").unwrap();
        let [cols, rows] = ["cols", "rows"].map(|side| info[side].as_u64().unwrap() as usize);
        host.send("\r");
        Self { host, top, left, cols, rows }
    }

    fn pane(&self) -> Screen {
        let mut screen = self.host.screen();
        let rows = screen.cells[self.top..][..self.rows].iter();
        screen.cells = rows.map(|row| row[self.left..][..self.cols].to_vec()).collect();
        screen.cursor =
            (screen.cursor.0.wrapping_sub(self.top), screen.cursor.1.wrapping_sub(self.left));
        screen
    }

    fn reattach(&mut self, sandbox: &Sandbox) {
        self.host.send(DETACH);
        assert_eq!(self.host.wait_exit(), 0);
        self.host = attach(sandbox);
    }

    /// Waits until the pane looks, cell for cell, like `expected`.
    #[track_caller]
    fn wait_for_likeness(&self, expected: impl Fn() -> Screen) {
        let cursor =
            |screen: &Screen| screen.modes.contains(TermMode::SHOW_CURSOR).then_some(screen.cursor);
        eventually(|| {
            let (ours, theirs) = (self.pane(), expected());
            let [a, b] = [&ours, &theirs].map(|screen| screen.cells.iter().flatten().map(look));
            match a.zip(b).enumerate().find(|(_, (a, b))| a != b) {
                None if cursor(&ours) == cursor(&theirs) => Ok(()),
                cell => Err(format!("{cell:?} differs between {ours:?}and {theirs:?}")),
            }
        });
    }

    /// Waits until the pane has the text that `read` gives.
    #[track_caller]
    fn wait_for_the_blocks_text(&self, sandbox: &Sandbox) -> Screen {
        eventually(|| match (self.pane(), sandbox.ok(&["read", "b1"])) {
            (pane, read) if pane.text() + "\n" == read => Ok(pane),
            (pane, read) => Err(format!("the block has\n{read}\nbut the client shows {pane:?}")),
        })
    }
}

/// Types each step's keys at the program, both in Troupe and in a terminal of its own. Once the
/// step's text appears the two must look alike, and again after a reattach.
fn compare_with_a_plain_terminal(command: &str, steps: &[(&str, &str)]) {
    let sandbox = Sandbox::new();
    let line = |n: usize| {
        format!(
            "int f{n}(void) {{ return {n}; }}\t/* 中文 e\u{301} {} */\n",
            "long ".repeat(n % 30)
        )
    };
    sandbox.write("code.c", (1..=300).map(line).collect::<String>());
    let mut client = Client::start(&sandbox, command);
    let mut direct = sandbox.command("sh");
    direct.args(["-c", &format!("exec {command}")]).env("COLORTERM", "truecolor");
    let size =
        HostOptions { cols: client.cols as u16, rows: client.rows as u16, ..Default::default() };
    let direct = Host::start(direct, size);
    for (keys, text) in steps {
        for host in [&client.host, &direct] {
            host.send(keys);
            host.wait_text(text);
        }
        client.wait_for_likeness(|| direct.screen());
        client.reattach(&sandbox);
        client.wait_for_likeness(|| direct.screen());
    }
}

#[test]
fn vim_edits_scrolls_and_splits() {
    compare_with_a_plain_terminal(
        "vim -N -n -i NONE -u NONE -c 'syntax on' -c 'set number background=dark' code.c",
        &[
            ("", "f1(void)"),
            ("150Gzz", "f150(void)"),
            ("\x05\x05\x05\x19ddOtyped 字\x1c\x0e:echo 6 * 7 . '!'\r", "42!"),
            (":set termguicolors cursorline | vsplit | $\r", "f300(void)"),
        ],
    );
}

#[test]
fn less_pages_searches_and_scrolls_back() {
    compare_with_a_plain_terminal(
        "less code.c",
        &[("", "f1(void)"), ("/f200\r", "f200(void)"), ("kkkk", "f199(void)"), ("G", "(END)")],
    );
}

#[test]
fn htop_shows_its_meters_and_takes_function_keys() {
    let sandbox = Sandbox::new();
    let mut client = Client::start(&sandbox, "htop --readonly --delay 100 --pid $$");
    let screen = client.host.wait(|screen| screen.contains("F10Quit") && screen.contains("Mem["));
    assert_ne!(screen.cell_of("Quit").bg, screen.cell_of("F10").bg);
    client.host.send("\x1bOP");
    client.host.wait_text("F10 q: quit");
    let help = client.wait_for_the_blocks_text(&sandbox);
    client.reattach(&sandbox);
    client.wait_for_likeness(|| help.clone());
    client.host.send(" ");
    client.host.wait_text("F10Quit");
    client.host.send("\x1b[21~");
    sandbox.ok(&["wait", "b1", "--exit", "--timeout", "60"]);
}

#[test]
fn claude_code_takes_a_two_line_prompt_and_looks_the_same_after_a_reattach() {
    let agents = Agents::new(Cli::Claude);
    // Or the notice about ambient calls would cover part of the pane.
    agents.ok(&["ambient", "off"]);
    let client = Client::start(&agents, "claude");
    client.host.wait(|screen| screen.contains("Claude Code") && screen.contains("❯"));
    client.host.send("first line");
    client.host.wait_text("first line");
    client.host.send("\x1b[13;2u");
    client.host.send("@@say **bold**er 中文");
    client.host.wait_text("@@say");
    client.host.send("\r");
    client.host.wait_text("bolder 中文");
    assert_eq!(agents.api.prompts(), ["first line\n@@say **bold**er 中文"]);
    assert!(client.host.screen().cell_of("bolder").flags.contains(Flags::BOLD));

    // Its hints come and go by themselves, so the likeness is to a client that stayed.
    let stayed = client;
    let mut client = Client { host: attach(&agents), ..stayed };
    client.wait_for_the_blocks_text(&agents);
    client.reattach(&agents);
    client.wait_for_the_blocks_text(&agents);
    client.wait_for_likeness(|| stayed.pane());
    client.host.send("@@say **sec**ond");
    client.host.wait_text("@@say **sec**ond");
    client.host.send("\r");
    client.host.wait_text("second");
}
