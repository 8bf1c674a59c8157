//! Saving and loading, and surviving whatever comes in.

use std::{collections::HashMap, sync::Arc};

use fastrand::Rng;
use troupe_term::{Event, SnapshotError, Terminal};
use troupe_vt::{Key, KeyCode, Mods};

use crate::{
    numbered, plain, size,
    streams::{RECORDINGS, noise},
    terminal,
};

/// All that can be seen of a terminal.
fn observe(terminal: &Terminal) -> String {
    let (text, archive, mut keys) = (terminal.text(), terminal.archive(), Vec::new());
    let rows: Vec<_> = (0..terminal.size().rows).map(|row| terminal.row(row)).collect();
    terminal.encode_key(Key::new(KeyCode::Up, Mods::empty()), &mut keys);
    terminal.encode_key(Key::new(KeyCode::Enter, Mods::SHIFT), &mut keys);
    format!(
        "{:?}",
        (
            (rows, text.lines(0..text.len()), text.screen_start(), plain(&archive), keys),
            (terminal.cursor(), terminal.modes(), terminal.title(), terminal.cwd()),
            (terminal.status(), terminal.progress(), terminal.lines_scrolled()),
            (terminal.synchronized(), terminal.frames_completed()),
        )
    )
}

fn reloaded(terminal: &Terminal) -> Terminal {
    Terminal::restore(terminal.snapshot()).unwrap()
}

/// Feeds `stream` whole, and again with a reload after every `stride` bytes.
fn assert_reloads_change_nothing(mut whole: Terminal, stream: &[u8], stride: usize, name: &str) {
    whole.set_archive(true);
    let (mut broken, mut replies, mut marks) = (reloaded(&whole), Vec::new(), Vec::new());
    let mark_ends = |terminal: &mut Terminal, base: usize| {
        terminal.take_events().into_iter().filter_map(move |event| match event {
            Event::Mark { at, .. } => Some(base + at),
            _ => None,
        })
    };
    whole.feed(stream);
    for (index, read) in stream.chunks(stride).enumerate() {
        broken.feed(read);
        replies.extend(broken.take_replies());
        marks.extend(mark_ends(&mut broken, index * stride));
        broken = reloaded(&broken);
    }
    assert_eq!(observe(&broken), observe(&whole), "{name}");
    assert_eq!(replies, whole.take_replies(), "{name}");
    assert_eq!(marks, mark_ends(&mut whole, 0).collect::<Vec<_>>(), "{name}");
}

#[test]
fn a_reload_after_every_byte_equals_an_unbroken_run() {
    for seed in 0..40 {
        let stream = noise(&mut Rng::with_seed(seed), 200);
        assert_reloads_change_nothing(terminal(11, 5, ""), &stream, 1, &format!("seed {seed}"));
    }
}

#[test]
fn reloads_during_real_programs_equal_an_unbroken_run() {
    for (name, recording) in RECORDINGS {
        assert_reloads_change_nothing(terminal(80, 24, ""), recording, 101, name);
    }
}

#[test]
fn snapshots_share_sealed_history_and_no_id_names_two_segments() {
    let mut terminal = terminal(20, 5, &numbered(1..=5000, "\r\n"));
    let (first, second) = (terminal.snapshot(), terminal.snapshot());
    let [first_bytes, second_bytes] = [&first, &second].map(|it| it.segments[0].1.read().unwrap());
    assert!(Arc::ptr_eq(&first_bytes, &second_bytes));
    assert_eq!(observe(&reloaded(&terminal)), observe(&terminal));

    let mut seen = HashMap::new();
    for round in 0..6 {
        terminal.set_archive(true);
        terminal
            .feed(format!("\x1b[3J{}", numbered(1..=3000, &format!(" {round}\r\n"))).as_bytes());
        for (id, blob) in terminal.snapshot().segments {
            assert_eq!(*seen.entry(id).or_insert(blob.clone()), blob);
        }
        terminal.compact();
        if round == 2 {
            terminal = Terminal::restore(first.clone()).unwrap();
        }
    }
}

#[test]
fn another_version_or_a_missing_segment_is_an_error() {
    let snapshot = terminal(20, 5, &numbered(1..=5000, "\r\n")).snapshot();
    let (mut newer, mut short) = (snapshot.clone(), snapshot);
    newer.head[0] = 200;
    short.segments.pop();
    std::assert_matches!(Terminal::restore(newer).err(), Some(SnapshotError::Version(200)));
    std::assert_matches!(Terminal::restore(short).err(), Some(SnapshotError::Damaged));
}

#[test]
fn damaged_history_that_comes_back_to_the_screen_spoils_no_later_snapshot() {
    let mut snapshot = terminal(9, 1, "a#b\x1b]8;;c#d\x07e\x1b]8;;\x07\r\n").snapshot();
    // History comes before the table of links, which has the target too.
    for text in [b"a#b", b"c#d"] {
        let at = snapshot.head.windows(3).position(|bytes| bytes == text).unwrap();
        snapshot.head[at + 1] = 0x1b;
    }
    let mut terminal = Terminal::restore(snapshot).unwrap();
    terminal.resize(size(9, 2));
    let line = reloaded(&terminal).row(0);
    assert_eq!((line.text.as_str(), line.links.len()), ("abe", 0));
}

fn abuse(terminal: &mut Terminal, rng: &mut Rng) {
    terminal.feed(&noise(rng, 60));
    match rng.u8(..12) {
        0 => terminal.reset_for_new_program(),
        2 => terminal.compact(),
        1 => terminal.set_history_limit(rng.usize(..50)),
        _ => terminal.resize(size(rng.u16(..30), rng.u16(..10))),
    }
}

#[test]
fn noise_and_resizes_keep_the_terminal_sound() {
    for seed in 0..100 {
        let (mut rng, mut terminal) = (Rng::with_seed(seed), terminal(11, 5, ""));
        let mut stamped = HashMap::new();
        for _ in 0..40 {
            abuse(&mut terminal, &mut rng);
            // Loading checks every rule of the model's state.
            assert!(Terminal::restore(terminal.snapshot()).is_ok(), "seed {seed}");
            for byte in noise(&mut rng, 5) {
                terminal.feed(&[byte]);
                for row in 0..terminal.size().rows {
                    let line = terminal.row(row);
                    let width: u16 = line.cells().map(|cell| u16::from(cell.width)).sum();
                    assert!(width <= terminal.size().cols && !line.text.contains(char::is_control));
                    let known = stamped.entry(terminal.row_stamp(row)).or_insert(line.clone());
                    assert_eq!(*known, line, "seed {seed}");
                }
            }
        }
    }
}

#[test]
fn a_damaged_snapshot_is_refused_or_works() {
    let (mut rng, mut loaded) = (Rng::with_seed(7), 0);
    let mut original = terminal(11, 5, &numbered(1..=1030, "\r\n"));
    original.feed(&noise(&mut rng, 100));
    for _ in 0..1500 {
        let mut snapshot = original.snapshot();
        let mut segment = snapshot.segments[0].1.read().unwrap().to_vec();
        let bytes = if rng.u8(..8) == 0 { &mut segment } else { &mut snapshot.head };
        let at = rng.usize(..bytes.len());
        match rng.u8(..8) {
            0 => bytes.truncate(at),
            1..4 => bytes[at] = rng.u8(..),
            _ => bytes[at] ^= 1 << rng.u8(..8),
        }
        snapshot.segments[0].1 = segment.into();
        if let Ok(mut terminal) = Terminal::restore(snapshot) {
            loaded += 1;
            terminal.text().lines(1000..usize::MAX);
            terminal.resize(size(9, 40));
            abuse(&mut terminal, &mut rng);
        }
    }
    assert!((1..1500).contains(&loaded));
}
