//! The real client in a fake host terminal.

mod chrome;
mod clients;
mod config;
mod copy;
mod equality;
mod input;
mod layout;
mod mouse;
mod output;
mod stalls;

use troupe_dev::*;

const PREFIX: &str = "\x02";

/// One app, and one 80x24 client that shows it in rows 0 to 22.
struct Desk {
    host: Host,
    app: App,
    sandbox: Sandbox,
}

impl Desk {
    fn new() -> Desk {
        Desk::on(sized(80, 24))
    }

    fn on(options: HostOptions) -> Desk {
        let sandbox = Sandbox::new();
        let app = sandbox.app(&["--name", "app"]);
        let host = attach(&sandbox, &["app"], options);
        Desk { host, app, sandbox }
    }

    /// Adds an app on the right, in columns 41 to 79. Both then start at row 1.
    fn split(&self) -> App {
        let app = self.sandbox.app(&["--name", "other", "--split", "right", "--target", "app"]);
        self.host.wait(|screen| screen.row(0).contains("other"));
        wait_size(&self.app, (40, 22));
        app
    }

    /// Has the app write, and waits until the client has painted all of it.
    fn show(&self, bytes: &str) -> Screen {
        static COUNT: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);
        let title = format!("t{}.", COUNT.fetch_add(1, std::sync::atomic::Ordering::Relaxed));
        self.app.show(format!("{bytes}\x1b]2;{title}\x07"));
        wait_until("the title has come", || self.host.title().ends_with(&title));
        let cells = |text: &str| text.split_whitespace().map(String::from).collect::<Vec<_>>();
        let rows = cells(&self.sandbox.ok(&["read", "app"]));
        self.host.wait(|screen| rows.iter().all(|word| screen.contains(word)))
    }
}

fn sized(cols: u16, rows: u16) -> HostOptions {
    HostOptions { cols, rows, ..HostOptions::default() }
}

/// Returns once the first frame is up.
fn attach(sandbox: &Sandbox, args: &[&str], options: HostOptions) -> Host {
    let host = Host::start(sandbox.troupe(&[&["attach"], args].concat()), options);
    host.wait(|screen| status(screen).contains(" 1 ") || status(screen).contains('‹'));
    host
}

/// Presses the prefix, then `keys`.
fn press(host: &Host, keys: &str) {
    host.send(format!("{PREFIX}{keys}"));
}

fn status(screen: &Screen) -> String {
    screen.row(screen.cells.len() - 1)
}

#[track_caller]
fn wait_status(host: &Host, text: &str) -> Screen {
    host.wait(|screen| status(screen).contains(text))
}

/// Waits for a new shell, whose prompt would be unread if it came once the user had moved on.
#[track_caller]
fn wait_prompt(host: &Host, in_status: &str) {
    host.wait(|screen| status(screen).contains(in_status) && screen.row(0) == "$");
}

#[track_caller]
fn wait_gone(host: &Host, text: &str) -> Screen {
    host.wait(|screen| !screen.contains(text))
}

#[track_caller]
fn wait_equal<T: PartialEq<U> + std::fmt::Debug, U: std::fmt::Debug>(
    get: impl Fn() -> T,
    wanted: U,
) {
    eventually(|| match get() {
        got if got == wanted => Ok(()),
        got => Err(format!("{got:?} is not {wanted:?}")),
    });
}

#[track_caller]
fn wait_size(app: &App, size: (u16, u16)) {
    wait_equal(|| app.size(), size);
}

#[track_caller]
fn wait_clipboard(host: &Host, text: &str) {
    wait_equal(|| host.clipboard().unwrap_or_default(), text);
}

/// Each tab's splits, as `layout show` writes them.
fn tabs(sandbox: &Sandbox) -> Vec<String> {
    let table = sandbox.ok(&["layout", "show"]);
    let column = table.find("BLOCKS").unwrap();
    table.lines().skip(1).map(|row| row.chars().skip(column).collect()).collect()
}

/// An SGR mouse report at `(row, column)`. `end` is `M` for a press and `m` for a release.
fn mouse(button: u8, (row, col): (usize, usize), end: char) -> String {
    format!("\x1b[<{button};{};{}{end}", col + 1, row + 1)
}

fn click(at: (usize, usize)) -> String {
    mouse(0, at, 'M') + &mouse(0, at, 'm')
}

fn drag(from: (usize, usize), to: (usize, usize)) -> String {
    mouse(0, from, 'M') + &mouse(32, to, 'M') + &mouse(0, to, 'm')
}

fn numbered(count: usize) -> String {
    (1..=count).map(|n| format!("line {n}.\r\n")).collect()
}
