//! The mouse.

use super::*;

#[test]
fn clicks_focus_splits_and_tabs() {
    let desk = Desk::new();
    let other = desk.split();
    let far = desk.sandbox.app(&["--name", "far"]);
    let tab = wait_status(&desk.host, "2 far").find("2 far").unwrap();
    for (at, app) in [((5, 60), &other), ((0, 5), &desk.app), (tab, &far)] {
        desk.host.send(click(at) + "x");
        app.expect("x");
    }
}

#[test]
fn dragging_a_border_or_a_title_row_resizes() {
    let desk = Desk::new();
    let other = desk.split();
    desk.host.send(drag((5, 40), (7, 25)));
    wait_size(&desk.app, (25, 22));
    wait_size(&other, (54, 22));
    desk.sandbox.new_block(&["--name", "below", "--split", "down", "--target", "other"]);
    let (row, _) = desk.host.wait_text("below").find("below").unwrap();
    desk.host.send(drag((row, 70), (6, 70)));
    wait_size(&other, (54, 5));
}

#[test]
fn dragging_and_multiple_clicks_copy_from_one_pane_only() {
    let desk = Desk::new();
    let other = desk.split();
    other.write("neighbour\r\nneighbour\r\nneighbour");
    let long = format!("see (src/main.rs:12) {}", "-".repeat(30));
    desk.show(&format!("{long}\r\nsecond line"));
    desk.host.send(drag((1, 5), (3, 5)));
    wait_clipboard(&desk.host, &format!("{}\nsecond", &long[5..]));
    desk.host.send(click((1, 9)).repeat(2));
    wait_clipboard(&desk.host, "src/main.rs:12");
    desk.host.send(click((2, 3)).repeat(3));
    wait_clipboard(&desk.host, &long);
    desk.host.send(mouse(1, (9, 60), 'M'));
    other.expect(&long);
}

#[test]
fn the_wheel_goes_through_history_and_back_to_the_live_screen() {
    let desk = Desk::new();
    desk.host.send(mouse(64, (3, 3), 'M') + "a");
    desk.app.expect("a");
    assert_eq!(desk.show(&numbered(100)).row(0), "line 79.");
    desk.host.send(mouse(64, (3, 3), 'M').repeat(2));
    desk.host.wait(|screen| screen.row(0) == "line 73.");
    desk.host.send(mouse(65, (3, 3), 'M').repeat(2) + "b");
    desk.app.expect("b");
    desk.show("\x1b[?1049hpager");
    desk.host.send(mouse(65, (3, 3), 'M'));
    desk.app.expect("\x1b[B");
}

#[test]
fn a_program_that_asks_gets_the_mouse_in_its_own_coordinates() {
    let desk = Desk::new();
    let other = desk.split();
    other.write("\x1b[?1003h\x1b[?1006hready");
    desk.host.wait(|screen| screen.contains("ready") && screen.contains("● other"));
    desk.host.send(drag((3, 45), (4, 2)) + &mouse(35, (1, 41), 'M'));
    other.expect(
        mouse(0, (2, 4), 'M')
            + &mouse(32, (3, 0), 'M')
            + &mouse(0, (3, 0), 'm')
            + &mouse(35, (0, 0), 'M'),
    );
    desk.host.send(mouse(4, (1, 41), 'M') + &mouse(36, (1, 45), 'M') + &mouse(4, (1, 45), 'm'));
    wait_clipboard(&desk.host, "ready");
}

#[test]
fn what_is_typed_after_the_wheel_reaches_the_program_whole() {
    let desk = Desk::new();
    desk.show(&numbered(100));
    let wheel = mouse(64, (3, 3), 'M');
    desk.host.send(&wheel);
    wait_status(&desk.host, "SCROLL  q leave  C-b [ select");
    desk.host.send("echo this\r");
    desk.app.expect("echo this\r");
    desk.host.send(format!("{wheel}\x7f{wheel}\t"));
    desk.app.expect("\x7f\t");
    desk.host.send(format!("{wheel}q{wheel}\x02[HVy."));
    wait_clipboard(&desk.host, "line 76.");
    desk.app.expect(".");
}

#[test]
fn a_triple_click_counts_as_one_however_slow_the_server_is() {
    let desk = Desk::new();
    desk.show("the whole line");
    let server = desk.sandbox.server_pid();
    signal(server, Signal::STOP);
    desk.host.send(click((0, 5)).repeat(3));
    // Longer than there may be between two clicks.
    std::thread::sleep(std::time::Duration::from_millis(600));
    signal(server, Signal::CONT);
    wait_clipboard(&desk.host, "the whole line");
}
