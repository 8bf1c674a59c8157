//! The harness, tested with no multiplexer in between.
//!
//! Cargo builds a package's binaries only for that package's own tests. This one shares its name
//! with the product's, so that `cargo test --workspace --test it` builds `troupe-dev` too.

use troupe_dev::*;

fn app_in_host(sandbox: &Sandbox, options: HostOptions) -> (App, Host) {
    let mut host = None;
    let app = App::start(sandbox, |argv| {
        let mut command = sandbox.command(argv[0]);
        command.args(&argv[1..]);
        host = Some(Host::start(command, options));
        String::new()
    });
    (app, host.unwrap())
}

#[test]
fn a_host_shows_what_an_app_writes_and_answers_its_queries() {
    let sandbox = Sandbox::new();
    let (app, mut host) = app_in_host(&sandbox, HostOptions { kitty: true, ..Default::default() });
    app.show("中\x1b[1mbold\x1b[>1u\x1b]11;?\x07\x1b[6n\x1b[?u");
    app.expect("\x1b]11;rgb:1111/1111/1111\x07\x1b[1;7R\x1b[?1u");
    assert_eq!(host.screen().find("bold"), Some((0, 2)));
    assert!(host.screen().cell_of("bold").flags.contains(Flags::BOLD));
    assert!(!host.termios_is_as_before());

    host.resize(50, 10);
    wait_until("the app is told", || app.resizes() == 1);
    assert_eq!(app.size(), (50, 10));
    app.exit(7);
    assert_eq!(host.wait_exit(), 7);
}

#[test]
fn input_waits_for_an_app_that_is_not_reading() {
    let sandbox = Sandbox::new();
    let (app, mut host) = app_in_host(&sandbox, HostOptions::default());
    let text = "0123456789".repeat(20_000);
    app.set_reading(false);
    host.send(&text);
    assert_eq!(app.pending(), b"");
    app.set_reading(true);
    app.expect(&text);
    host.hang_up();
    assert_eq!(host.wait_exit(), 128 + Signal::HUP.as_raw());
}

#[test]
#[cfg(target_os = "linux")]
fn a_dropped_sandbox_leaves_no_process_and_no_file() {
    let sandbox = Sandbox::new();
    let pid = sandbox.sh("trap '' HUP TERM; sleep 600 >/dev/null 2>&1 & echo $!").ok();
    let (pid, root) = (pid.trim().parse().unwrap(), sandbox.root().to_owned());
    assert!(is_alive(pid));
    drop(sandbox);
    wait_until("the process is gone", || !is_alive(pid));
    assert!(!root.exists());
}
