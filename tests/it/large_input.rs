//! Long arguments and long input arrive whole, and text is never taken for anything else.

use troupe_dev::*;

/// Numbered, so that a piece lost, doubled or out of order shows.
fn text_of(bytes: usize) -> String {
    (0..bytes / 16).map(|number| format!("{number:07} é中\x02; ")).collect()
}

#[test]
fn a_100_kb_argument_reaches_the_program() {
    let sandbox = Sandbox::new();
    let text = text_of(100_000);
    let block = sandbox.new_block(&["--", "sh", "-c", r#"printf %s "$0" > got"#, &text]);
    sandbox.ok(&["wait", &block, "--exit"]);
    assert!(std::fs::read_to_string(sandbox.home().join("got")).unwrap() == text);
}

#[test]
fn text_that_looks_like_a_command_an_option_or_a_key_is_sent_as_it_is() {
    let sandbox = Sandbox::new();
    let app = sandbox.app(&[]);
    for text in ["a;", "-n hi", "Enter", r"\n $HOME"] {
        sandbox.ok(&["send", "b1", text]);
        app.expect(text);
    }
}

#[test]
fn a_megabyte_waits_for_a_slow_reader_while_other_blocks_go_on() {
    let sandbox = Sandbox::new();
    let (slow, other) = (sandbox.app(&[]), sandbox.app(&[]));
    let text = text_of(1 << 20);
    slow.set_echo(true);
    slow.set_reading(false);
    let mut sending =
        Running::start(&mut sandbox.troupe(&["send", &slow.block, "-"]), text.clone());
    sandbox.ok(&["send", &other.block, "hello"]);
    other.expect("hello");
    slow.write("output still flows");
    sandbox.wait_text(&slow.block, "output still flows");
    assert!(sending.is_running());

    slow.set_reading(true);
    sending.finish().ok();
    slow.expect(&text);
}

#[test]
fn a_large_paste_has_one_pair_of_markers() {
    let sandbox = Sandbox::new();
    let app = sandbox.app(&[]);
    app.show("\x1b[?2004h");
    let text = text_of(1 << 20);
    sandbox.run_with_input(&["send", "b1", "-", "--paste"], text.clone()).ok();
    app.expect(format!("\x1b[200~{text}\x1b[201~"));
}

#[test]
fn sending_to_a_program_that_dies_without_reading_fails() {
    let sandbox = Sandbox::new();
    let app = sandbox.app(&[]);
    app.set_reading(false);
    let sending = Running::start(&mut sandbox.troupe(&["send", "b1", "-"]), text_of(1 << 20));
    app.exit(0);
    sending.finish().assert_error(1, "b1");
}
