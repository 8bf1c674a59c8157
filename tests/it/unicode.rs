//! Wide text, clusters and synchronized output, as a program and a script see them.

use troupe_dev::*;

#[test]
fn emoji_and_wide_characters_take_two_columns() {
    let sandbox = Sandbox::new();
    let app = sandbox.app(&[]);
    for text in ["\u{26a0}\u{fe0f}", "\u{1f469}\u{200d}\u{1f4bb}", "\u{4e2d}"] {
        app.write(format!("\r\x1b[K{text}\x1b[6n"));
        assert_eq!(app.read_until("R"), "\x1b[1;3R", "{text}");
    }
}

#[test]
fn combining_marks_survive_being_written_a_byte_at_a_time() {
    let sandbox = Sandbox::new();
    let app = sandbox.app(&[]);
    let text = "e\u{301} \u{1112}\u{1161}\u{11ab} \u{c26}\u{c4d}\u{c2f}";
    let mut rpc = sandbox.rpc();
    for byte in text.bytes() {
        app.write([byte]);
        // A round trip gives the server its turn, so that it reads the bytes apart.
        rpc.call("block.read", json!({"block": "b1"}));
    }
    app.show("\r\n".repeat(100));
    assert_eq!(sandbox.ok(&["read", "b1", "--all"]).trim_end(), text);
}

#[test]
fn synchronized_output_is_offered_and_an_open_frame_holds_up_no_script() {
    let sandbox = Sandbox::new();
    let app = sandbox.app(&[]);
    app.write("\x1b[?2026$p");
    app.expect("\x1b[?2026;2$y");
    app.write("\x1b[?2026hnever closed");
    sandbox.wait_text("b1", "never closed");
}
