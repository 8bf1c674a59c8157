//! The log against a plain model and against writers cut short; checkpoints against damage.

use std::fs::{self, File};
use std::io::Write;
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::Path;

use super::shared::{INPUTS, MARKS, RING_BYTES, Shared};
use super::*;

impl Log {
    /// Reads `bytes` in as a program's output, and returns the part that fitted.
    pub fn append<'a>(&mut self, bytes: &'a [u8]) -> &'a [u8] {
        let source = tempfile::tempfile().unwrap();
        source.write_all_at(bytes, 0).unwrap();
        let mut done = 0;
        while done < bytes.len() && !self.is_full() {
            done += self.read_from(source.as_fd()).unwrap().len();
        }
        &bytes[..done]
    }
}

fn reopen(log: &Log) -> Log {
    Log::open(log.fd().try_clone_to_owned().unwrap()).unwrap()
}

/// The log's memory, as a writer that is about to be killed has it.
fn memory(log: &Log) -> Shared {
    Shared::open(log.fd().try_clone_to_owned().unwrap()).unwrap()
}

fn output(log: &Log) -> Vec<u8> {
    let parts = log.replay(Position::default()).filter_map(|entry| match entry {
        Entry::Output { bytes, .. } => Some(bytes),
        Entry::Mark(_) => None,
    });
    parts.collect::<Vec<_>>().concat()
}

#[test]
fn output_and_marks_replay_in_order_across_the_end_of_the_ring() {
    let mut log = Log::create(Position { offset: RING_BYTES as u64 - 6, marks: 7 }).unwrap();
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(b"one").unwrap();
    assert_eq!(log.read_from(reader.as_fd()).unwrap(), b"one");
    log.mark(Mark::Resize { cols: 500, rows: 3 });
    let between_marks = log.head();
    log.mark(Mark::NewProgram);
    log.append(b"t");
    log.set_answered();
    log.append(b"wothree");
    log.mark(Mark::ClearHistory);

    let log = reopen(&log);
    let expected = [
        Entry::Output { bytes: b"one", answered: true },
        Entry::Mark(Mark::Resize { cols: 500, rows: 3 }),
        Entry::Mark(Mark::NewProgram),
        Entry::Output { bytes: b"t", answered: true },
        Entry::Output { bytes: b"wo", answered: false },
        Entry::Output { bytes: b"three", answered: false },
        Entry::Mark(Mark::ClearHistory),
    ];
    assert_eq!(log.replay(Position::default()).collect::<Vec<_>>(), expected);
    assert_eq!(log.replay(between_marks).collect::<Vec<_>>(), expected[2..]);
    assert_eq!(log.replay(log.head()).count(), 0);
}

#[test]
fn a_log_holds_what_was_appended_and_not_trimmed_through_many_laps() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut log = Log::create(Position::default()).unwrap();
    let mut model: Vec<u8> = Vec::new();
    let mut times_full = 0;
    for step in 1..=80 {
        let bytes = vec![step; random.usize(..RING_BYTES / 2)];
        model.extend_from_slice(log.append(&bytes));
        assert_eq!(log.is_full(), model.len() == RING_BYTES);
        assert_eq!(log.wants_checkpoint(), model.len() >= RING_BYTES / 4 * 3);
        times_full += usize::from(log.is_full());
        let covered = random.usize(..=model.len());
        log.trim(Position { offset: log.tail().offset + covered as u64, marks: 0 }, random.bool());
        model.drain(..covered);
        log = reopen(&log);
        assert!(output(&log) == model, "step {step}");
    }
    assert!(times_full > 0);
}

#[test]
fn bytes_that_a_killed_writer_had_read_but_not_recorded_are_found() {
    let mut log = Log::create(Position::default()).unwrap();
    log.append(b"seen ");
    memory(&log).ring_mut()[5..11].copy_from_slice(b"un\0ack");
    assert_eq!(output(&reopen(&log)), b"seen un\0ack");
}

#[test]
fn old_bytes_of_a_trim_cut_short_are_not_taken_for_new_ones() {
    let mut log = Log::create(Position::default()).unwrap();
    log.append(&vec![b'x'; RING_BYTES]);
    memory(&log).header().tail.set(RING_BYTES as u64 - 2);
    let mut log = reopen(&log);
    log.append(b"y");
    assert_eq!(output(&reopen(&log)), b"xxy");
}

#[cfg(target_os = "linux")]
#[test]
fn an_idle_log_costs_one_page() {
    let mut log = Log::create(Position::default()).unwrap();
    log.append(&vec![b'x'; 1_000_001]);
    log.trim(log.head(), true);
    let file = File::from(reopen(&log).fd().try_clone_to_owned().unwrap());
    assert!(file.metadata().unwrap().blocks() * 512 <= 4096);
}

#[test]
fn too_many_marks_ask_for_a_checkpoint_and_then_drop_the_oldest() {
    let mut log = Log::create(Position::default()).unwrap();
    (0..MARKS as u16 + 2).for_each(|cols| log.mark(Mark::Resize { cols, rows: 1 }));
    assert!(log.wants_checkpoint());
    let log = reopen(&log);
    assert_eq!(
        log.replay(Position::default()).next(),
        Some(Entry::Mark(Mark::Resize { cols: 2, rows: 1 }))
    );
    assert_eq!(log.replay(Position::default()).count(), MARKS);
}

#[test]
fn the_fate_of_the_latest_inputs_outlives_the_writer() {
    let mut log = Log::create(Position::default()).unwrap();
    assert_eq!(log.input_state(0), None);
    (0..=INPUTS as u64).for_each(|key| log.set_input_state(key, InputState::Started));
    log.set_input_state(2, InputState::Done);
    let log = reopen(&log);
    assert_eq!(
        [0, 1, 2].map(|key| log.input_state(key)),
        [None, Some(InputState::Started), Some(InputState::Done)]
    );
}

#[test]
fn a_log_of_another_version_is_refused() {
    let log = Log::create(Position::default()).unwrap();
    memory(&log).header().format.set(2);
    assert!(Log::open(log.fd().try_clone_to_owned().unwrap()).is_err());
}

#[test]
fn a_position_that_would_overflow_is_damage() {
    let position = Position { offset: u64::MAX, marks: 0 };
    let log = Log::create(position).unwrap();
    assert!(Log::open(log.fd().try_clone_to_owned().unwrap()).is_err());

    let dir = tempfile::tempdir().unwrap();
    let saved = Checkpoint { position, ..checkpoint(0..1) };
    CheckpointStore::open(dir.path().into()).0.write(&saved, PLAIN).unwrap();
    std::assert_matches!(load(dir.path()), Loaded::Damaged { .. });
}

const BLOB: u64 = 1000;
const PLAIN: WriteOptions = WriteOptions { sync: false, scrub: false };

fn checkpoint(ids: std::ops::Range<u64>) -> Checkpoint {
    Checkpoint {
        position: Position { offset: ids.end, marks: ids.start },
        head: format!("{ids:?}").into_bytes(),
        blobs: ids.map(|id| (id, vec![id as u8; BLOB as usize].into())).collect(),
    }
}

fn load(dir: &Path) -> Loaded {
    CheckpointStore::open(dir.into()).1
}

fn blobs_on_disk(dir: &Path) -> u64 {
    let files = fs::read_dir(dir)
        .unwrap()
        .map(Result::unwrap)
        .filter(|file| file.file_name() != "checkpoint");
    files.map(|file| file.metadata().unwrap().len() / BLOB).sum()
}

#[test]
fn blobs_are_written_once_and_dropped_when_mostly_dead_or_scrubbed() {
    let home = tempfile::tempdir().unwrap();
    let dir = home.path().join("b1");
    assert_eq!(load(&dir), Loaded::None);
    for (ids, scrub, on_disk) in [
        (0..0, false, 0),
        (0..4, false, 4),
        (1..5, false, 5),
        (4..8, false, 8),
        (5..9, false, 4),
        (6..9, true, 3),
        (0..0, true, 0),
    ] {
        CheckpointStore::open(dir.clone())
            .0
            .write(&checkpoint(ids.clone()), WriteOptions { sync: scrub, scrub })
            .unwrap();
        assert_eq!(blobs_on_disk(&dir), on_disk, "{ids:?}");
        assert_eq!(load(&dir), Loaded::Ok(checkpoint(ids)));
    }
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&dir), mode(&dir.join("checkpoint"))), (0o700, 0o600));
}

#[test]
fn a_write_that_fails_after_its_blobs_leaves_the_last_checkpoint_and_can_be_tried_again() {
    let dir = tempfile::tempdir().unwrap();
    for next in [1..5, 20..22] {
        let (mut store, _) = CheckpointStore::open(dir.path().into());
        store.write(&checkpoint(0..4), PLAIN).unwrap();
        fs::create_dir(dir.path().join("checkpoint.new")).unwrap();
        store.write(&checkpoint(next.clone()), PLAIN).unwrap_err();
        fs::remove_dir(dir.path().join("checkpoint.new")).unwrap();

        let (mut store, loaded) = CheckpointStore::open(dir.path().into());
        assert_eq!(loaded, Loaded::Ok(checkpoint(0..4)));
        store.write(&checkpoint(next.clone()), PLAIN).unwrap();
        assert_eq!(load(dir.path()), Loaded::Ok(checkpoint(next)));
    }
}

#[test]
fn damaged_files_are_set_aside_and_never_overwritten() {
    let dir = tempfile::tempdir().unwrap();
    let damages: [fn(&mut Vec<u8>); 4] = [
        Vec::clear,
        |bytes| bytes.truncate(bytes.len() - 1),
        |bytes| bytes[7] ^= 2,
        |bytes| bytes[14] ^= 1,
    ];
    let mut kept = Vec::new();
    for (name, damage) in
        ["checkpoint", "blobs.0"].into_iter().flat_map(|name| damages.map(|damage| (name, damage)))
    {
        CheckpointStore::open(dir.path().into()).0.write(&checkpoint(0..3), PLAIN).unwrap();
        let mut bytes = fs::read(dir.path().join(name)).unwrap();
        damage(&mut bytes);
        fs::write(dir.path().join(name), &bytes).unwrap();
        let Loaded::Damaged { set_aside, .. } = load(dir.path()) else {
            panic!("{name} passed for sound")
        };
        kept.push((set_aside.with_extension(name), bytes));
    }
    for (path, bytes) in kept {
        assert_eq!(fs::read(path).unwrap(), bytes);
    }
}

#[test]
fn a_store_left_behind_by_a_crashed_actor_cannot_write_over_its_successor() {
    let dir = tempfile::tempdir().unwrap();
    let (mut stale, _) = CheckpointStore::open(dir.path().into());
    CheckpointStore::open(dir.path().into()).0.write(&checkpoint(5..6), PLAIN).unwrap();
    stale.write(&checkpoint(0..1), PLAIN).unwrap_err();
    assert_eq!(load(dir.path()), Loaded::Ok(checkpoint(5..6)));
}

const SYNCED: WriteOptions = WriteOptions { sync: true, scrub: false };

#[test]
fn a_blob_leaves_memory_once_it_is_on_disk_and_outlasts_its_file() {
    let dir = tempfile::tempdir().unwrap();
    let (mut store, _) = CheckpointStore::open(dir.path().into());
    let saved = checkpoint(0..3);
    let memory = std::sync::Arc::downgrade(&saved.blobs[0].1.read().unwrap());
    store.write(&saved, PLAIN).unwrap();
    assert!(memory.upgrade().is_some());
    store.write(&saved, SYNCED).unwrap();
    assert!(memory.upgrade().is_none());

    fs::remove_dir_all(dir.path()).unwrap();
    assert_eq!(saved, checkpoint(0..3));
    store.write(&saved, SYNCED).unwrap();
    assert_eq!(load(dir.path()), Loaded::Ok(checkpoint(0..3)));
}

#[test]
fn a_file_cut_short_under_the_server_is_told_of_and_costs_only_what_was_cut() {
    let dir = tempfile::tempdir().unwrap();
    let (mut store, _) = CheckpointStore::open(dir.path().into());
    let mut saved = checkpoint(0..3);
    store.write(&saved, SYNCED).unwrap();
    let file = File::options().write(true).open(dir.path().join("blobs.0")).unwrap();
    file.set_len(2 * BLOB + 1).unwrap();

    let error = store.write(&saved, SYNCED).unwrap_err().to_string();
    assert!(error.contains("cut short") && error.contains("damaged-1"), "{error}");
    assert!(dir.path().join("damaged-1.blobs.0").exists());
    store.write(&saved, SYNCED).unwrap();
    saved = checkpoint(0..3);
    saved.blobs[2].1 = Vec::new().into();
    assert_eq!(load(dir.path()), Loaded::Ok(saved));
}
