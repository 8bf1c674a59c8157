//! After any mix of output, resizes and layout changes, the host shows what the blocks hold.

use fastrand::Rng;
use troupe_proto::layout::{Layout, Node, Rect};
use troupe_proto::vt::Size;

use super::*;

fn output(rng: &mut Rng) -> String {
    let piece = |rng: &mut Rng| match rng.u8(..16) {
        0 | 1 => "\r\n".repeat(rng.usize(1..8)),
        2 => format!("\x1b[{};{}H", rng.u8(1..30), rng.u8(1..90)),
        3 => format!(
            "\x1b[{}{}",
            rng.u8(..4),
            rng.choice(['J', 'K', 'L', 'M', 'P', '@', 'X', 'S', 'T']).unwrap()
        ),
        4 => format!("\x1b[{}m", rng.choice([0, 1, 3, 4, 7, 9, 31, 42, 95, 104]).unwrap()),
        5 => format!("\x1b[{};2;{};9;9m", rng.choice([38, 48]).unwrap(), rng.u8(..)),
        6 => "中文字".repeat(rng.usize(1..12)),
        7 => "e\u{301}😀─".repeat(rng.usize(1..5)),
        8 => format!("\x1b[{};{}r", rng.u8(1..5), rng.u8(5..30)),
        9 => format!("\x1b[?1049{}", rng.choice(['h', 'l', 'l']).unwrap()),
        10 => format!("\x1b]8;;{}\x07", rng.choice(["", "", "http://a/", "http://b/"]).unwrap()),
        _ => (0..rng.usize(1..70)).map(|_| rng.choice(['a', 'b', 'X', ' ']).unwrap()).collect(),
    };
    (0..rng.usize(1..40)).map(|_| piece(rng)).collect()
}

/// The first difference between the host's screen and the blocks that it should be showing.
fn compare(rpc: &mut Rpc, screen: &Screen, sidebar: bool) -> Result<(), String> {
    let layout: Layout = serde_json::from_value(rpc.call("layout.show", json!({}))).unwrap();
    let focus = layout.focus.ok_or("no focus")?;
    let tab = layout.find(focus).unwrap().1;
    let x = if sidebar { 28 } else { 0 };
    let area = Rect {
        x,
        y: 0,
        cols: screen.cells[0].len() as u16 - x,
        rows: screen.cells.len() as u16 - 1,
    };
    let root =
        if tab.zoomed || !tab.root.fits(area.size()) { &Node::Block(focus) } else { &tab.root };
    for pane in root.arrange(area).panes {
        let Rect { x, y, cols, rows } = pane.body;
        let info = rpc.call("block.show", json!({ "block": pane.block }));
        if serde_json::from_value::<Size>(info.clone()).unwrap() != pane.body.size() {
            return Err(format!("{info} is not {cols}x{rows}"));
        }
        let read = rpc.call("block.read", json!({ "block": pane.block, "ansi": true }));
        let held = Screen::from_ansi(read["text"].as_str().unwrap(), cols, rows);
        for (row, col) in
            (0..usize::from(rows)).flat_map(|row| (0..usize::from(cols)).map(move |col| (row, col)))
        {
            let look = |screen: &Screen, row: usize, col: usize| {
                let cell = &screen.cells[row][col];
                let marks = cell.zerowidth().unwrap_or_default().to_vec();
                (
                    cell.c,
                    marks,
                    cell.fg,
                    cell.bg,
                    cell.flags - Flags::WRAPLINE,
                    screen.link(row, col),
                )
            };
            let (wanted, got) =
                (look(&held, row, col), look(screen, row + usize::from(y), col + usize::from(x)));
            if wanted != got {
                return Err(format!(
                    "{} has {wanted:?} at {row},{col}, and the host {got:?}, on {screen:?}",
                    pane.block
                ));
            }
        }
    }
    Ok(())
}

fn run(seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let mut sandbox = Sandbox::new();
    sandbox.set_env("COLORTERM", "truecolor");
    sandbox.config("[ui]\nsidebar = false\n");
    let apps =
        [&[][..], &["--split", "right"], &["--split", "down"], &[]].map(|place| sandbox.app(place));
    let (host, mut rpc) = (attach(&sandbox, &[], sized(80, 24)), sandbox.rpc());
    let mut sidebar = false;
    for _ in 0..25 {
        for _ in 0..rng.usize(1..6) {
            let [a, b] = [(); 2].map(|()| &apps[rng.usize(..apps.len())]);
            let side = rng.choice(["left", "right", "up", "down"]).unwrap();
            // A refusal, such as moving a block beside itself, is one more thing that can happen.
            let mut ask = |method, params| drop(rpc.try_call(method, params));
            match rng.u8(..14) {
                0 => host.resize(rng.u16(70..130), rng.u16(8..30)),
                1 => ask(
                    "layout.move",
                    json!({ "block": a.block, "place": { "split": side, "target": b.block } }),
                ),
                2 => ask(
                    "layout.push",
                    json!({ "block": a.block, "side": side, "cells": rng.u8(..20) }),
                ),
                3 => ask("layout.swap", json!({ "block": a.block, "with": b.block })),
                4 => press(&host, rng.choice(["z", "o", "n", "!", " ", "{"]).unwrap()),
                5 => press(&host, rng.choice(["?q", "fab\x03", "[kvkq"]).unwrap()),
                6 => {
                    press(&host, "b");
                    sidebar = !sidebar;
                }
                _ => a.write(output(&mut rng)),
            }
        }
        // Once this key has arrived, the client has acted on all before it and sized what it shows.
        host.send("k");
        wait_until("the key arrives", || apps.iter().any(|app| app.pending().contains(&b'k')));
        for app in &apps {
            app.show("");
            if app.pending().contains(&b'k') {
                app.read_until("k");
            }
        }
        eventually(|| {
            compare(&mut rpc, &host.screen(), sidebar)
                .map_err(|error| format!("seed {seed}: {error}"))
        });
    }
}

#[test]
fn the_hosts_screen_equals_the_blocks_screens() {
    let seeds = std::env::var("TROUPE_SEEDS").map_or(3, |count| count.parse().unwrap());
    (0..seeds).for_each(run);
}
