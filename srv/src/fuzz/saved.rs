//! Damage to what a block is recovered from. It is refused, or gives a terminal that works.

use std::fs::{self, File};
use std::io::Write;
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::LazyLock;

use troupe_proto::vt::Size;
use troupe_term::{Blob, Snapshot, Terminal};

use super::byte;
use super::output::{HISTORY, SIZE, apply, observe, reloaded, sound_rows, steps};
use crate::console::Console;
use crate::journal::{Checkpoint, CheckpointStore, InputState, Loaded, Log, Mark, Position};

const STYLED: &str = "\x1b]133;C;troupe=k\x07\x1b[1;31ma中e\u{301}\x1b]8;;http://a\x07👩\u{200d}💻 and \
    more\x1b]8;;\x07\x1b[m\r\n\x1b]133;A\x07";
const MODES: &str =
    "\x1b]7501;state=idle\x07\x1b[>1u\x1b7\t\x1b[2@\x1b[P\x1bM\x1b[?1049hx\x1b[6n\x1b[3";

/// Enough to seal a segment of history.
fn many_lines() -> String {
    STYLED.repeat(2) + &"\r\n".repeat(1024) + &STYLED.repeat(4)
}

/// The terminal's snapshot, with a segment in each of two codecs.
pub fn snapshot(mut input: &[u8]) {
    static SOUND: LazyLock<Snapshot> = LazyLock::new(|| {
        let mut terminal = Terminal::new(SIZE, 5000);
        terminal.feed(many_lines().as_bytes());
        terminal.compact();
        terminal.feed((many_lines() + MODES).as_bytes());
        terminal.snapshot()
    });
    let mut snapshot = SOUND.clone();
    damage(&mut snapshot.head, &mut input);
    damage_blobs(&mut snapshot.segments, &mut input);
    if let Ok(mut terminal) = Terminal::restore(snapshot) {
        exercise(&mut terminal, input);
    }
}

/// The checkpoint's files, under checksums that fit the damage.
pub fn checkpoint(mut input: &[u8]) {
    /// Where the index has its checksum, of all that follows.
    const CHECKSUM: std::ops::Range<usize> = 8..12;
    static SOUND: LazyLock<Checkpoint> = LazyLock::new(|| {
        let folder = tempfile::tempdir().unwrap();
        let console = recover(folder.path(), None).0;
        console.set_history_limit(5000);
        console.print((many_lines() + MODES).as_bytes());
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        runtime.block_on(console.save_now()).unwrap();
        match CheckpointStore::open(folder.path().into()).1 {
            Loaded::Ok(checkpoint) => checkpoint,
            other => panic!("{other:?}"),
        }
    });
    let (folder, mut checkpoint) = (tempfile::tempdir().unwrap(), SOUND.clone());
    let open = || CheckpointStore::open(folder.path().into());
    damage_blobs(&mut checkpoint.blobs, &mut input);
    open().0.write(&checkpoint, Default::default()).unwrap();
    let index = folder.path().join("checkpoint");
    let mut bytes = fs::read(&index).unwrap();
    damage(&mut bytes, &mut input);
    let checksum = crc32fast::hash(&bytes[CHECKSUM.end..]);
    bytes[CHECKSUM].copy_from_slice(&checksum.to_le_bytes());
    fs::write(&index, bytes).unwrap();

    let (console, notices) = recover(folder.path(), None);
    assert_eq!(notices.is_empty(), index.exists(), "damage is announced, and set aside");
    console.print(input);
    console.with(|terminal| exercise(terminal, input));

    // Whatever was there, the next checkpoint can be written over it.
    let next = Checkpoint { blobs: vec![(1 << 50, vec![1].into())], ..checkpoint };
    open().0.write(&next, Default::default()).unwrap();
    assert_eq!(open().1, Loaded::Ok(next));
}

/// A log replays to what an unbroken run shows, and a damaged header leaves one that can be used.
pub fn log(mut input: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    let edits: Vec<_> = (0..byte(&mut input) % 4)
        .map(|_| (byte(&mut input), [(); 8].map(|()| byte(&mut input))))
        .collect();
    // Just short of the end of the ring.
    let mut log = Log::create(Position { offset: (4 << 20) - 20, marks: 120 }).unwrap();
    let mut unbroken = Terminal::new(SIZE, HISTORY);
    for (mark, output) in steps(input).take(100) {
        log.mark(mark);
        apply(mark, &mut unbroken);
        log.set_answered();
        write(&mut log, output);
        unbroken.feed(output);
    }
    recover(folder.path(), Some(&log)).0.with(|terminal| {
        assert_eq!(observe(terminal), observe(&unbroken));
    });

    let memory = File::from(log.fd().try_clone_to_owned().unwrap());
    for (word, value) in edits {
        memory.write_all_at(&value, 8 * u64::from(word)).unwrap();
    }
    recover(folder.path(), Some(&log)).0.with(|terminal| reloaded(terminal));
    if let Ok(mut log) = Log::open(memory.into()) {
        log.trim(log.head(), true);
        let from = log.head();
        write(&mut log, b"next");
        log.mark(Mark::NewProgram);
        log.set_input_state(7, InputState::Done);
        assert_eq!(log.head(), Position { offset: from.offset + 4, marks: from.marks + 1 });
        assert_eq!(log.input_state(7), Some(InputState::Done));
    }
}

fn write(log: &mut Log, output: &[u8]) {
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(output).unwrap();
    drop(writer);
    while !log.read_from(reader.as_fd()).unwrap().is_empty() {}
}

fn recover(folder: &Path, log: Option<&Log>) -> (Console, Vec<String>) {
    let console = Console::new(SIZE, HISTORY);
    let log = log.map(|log| log.fd().try_clone_to_owned().unwrap());
    let notices = console.recover(folder.into(), log, None).unwrap();
    (console, notices)
}

/// Changes, adds or removes a few bytes, as the front of `input` says.
fn damage(bytes: &mut Vec<u8>, input: &mut &[u8]) {
    for _ in 0..byte(input) % 8 {
        let [high, low, value] = [(); 3].map(|()| byte(input));
        let at = usize::from(u16::from_be_bytes([high & 15, low])) % bytes.len();
        match high >> 6 {
            0 | 1 => bytes[at] = value,
            // Enough to make the largest of variable-length numbers.
            2 => drop(bytes.splice(at..at, vec![value; usize::from(high >> 4 & 3) * 4 + 1])),
            _ => drop(bytes.remove(at)),
        }
    }
}

fn damage_blobs(blobs: &mut [(u64, Blob)], input: &mut &[u8]) {
    for (_, blob) in blobs {
        let mut bytes = blob.read().unwrap().to_vec();
        damage(&mut bytes, input);
        *blob = bytes.into();
    }
}

fn exercise(terminal: &mut Terminal, output: &[u8]) {
    sound_rows(terminal);
    terminal.feed(output);
    terminal.feed(STYLED.as_bytes());
    terminal.text().write_ansi(0..usize::MAX, &mut String::new());
    terminal.reset_for_new_program();
    // A full screen that grows takes lines back from history.
    terminal.feed(b"\x1b[999B");
    terminal.resize(Size { cols: 5, rows: 60 });
    sound_rows(&reloaded(terminal));
}
