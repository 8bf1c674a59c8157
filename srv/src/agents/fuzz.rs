//! What agent CLIs write, for the fuzz targets: hook payloads, screens and transcripts.

use std::io::Write;

use troupe_proto::agent::{AgentKind, HookPayload};
use troupe_proto::units::Timestamp;
use troupe_proto::vt::Size;
use troupe_term::Terminal;

use super::track::{Report, Tracker};
use super::{Adapter, Beginning, screen, transcript};

const KINDS: [AgentKind; 3] = [AgentKind::Claude, AgentKind::Codex, AgentKind::Gemini];

/// Each line is a hook's payload, or else a line of the agent's screen.
pub fn hook(input: &[u8]) {
    let mut terminal = Terminal::new(Size { cols: 40, rows: 12 }, 0);
    let mut trackers = KINDS.map(|kind| Tracker::new(kind, Beginning::Startup, Timestamp(0)));
    let mut now = Timestamp(0);
    for line in input.split(|&byte| byte == b'\n') {
        now.0 += 10 * line.len() as u64;
        if let Ok(payload) = serde_json::from_slice::<HookPayload>(line) {
            let hook = payload.into();
            trackers.iter_mut().for_each(|tracker| tracker.hook(&hook, now));
        } else {
            terminal.feed(&[b"\r\n", line].concat());
            for tracker in &mut trackers {
                let sight = screen::look(&Adapter::of(tracker.kind).unwrap().rules, &terminal);
                tracker.observe(Report::of(terminal.status().iter()), sight, now);
            }
        }
        trackers.iter().for_each(|tracker| assert_shown_safely(tracker, now));
    }
    trackers.into_iter().for_each(assert_survives);
}

/// A transcript gives the same entries whether it is read whole or as it grows, in every CLI's format.
pub fn transcript(input: &[u8]) {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    let mut readers = KINDS.map(|kind| (Adapter::of(kind).unwrap(), 0, Vec::new()));
    for written in input.chunks(input.len() / 3 + 1) {
        file.write_all(written).unwrap();
        for (adapter, offset, entries) in &mut readers {
            let batch = transcript::read(adapter, file.path(), *offset, None).unwrap();
            *offset = batch.offset;
            entries.extend(batch.entries);
        }
    }
    for (adapter, _, entries) in readers {
        assert_eq!(transcript::read(adapter, file.path(), 0, None).unwrap().entries, entries);
        let mut tracker = Tracker::new(adapter.kind, Beginning::Startup, Timestamp(0));
        for (now, entry) in (0..).step_by(400).map(Timestamp).zip(entries) {
            tracker.record(vec![entry], now);
            assert_shown_safely(&tracker, now);
        }
        assert_survives(tracker);
    }
}

/// What lists and the sidebar show is short, and holds nothing that a terminal would act on.
fn assert_shown_safely(tracker: &Tracker, now: Timestamp) {
    let info = tracker.info(now);
    let evidence = tracker.explain(now).1.into_iter().map(|evidence| evidence.says);
    let subagents =
        info.subagents.into_iter().flat_map(|it| [Some(it.id), it.kind, it.description]);
    for text in subagents.chain([info.reason, info.session_id]).flatten().chain(evidence) {
        assert!(text.chars().count() <= 200 && !text.contains(char::is_control), "{text:?}");
    }
}

/// The next server has the same tracker.
fn assert_survives(mut tracker: Tracker) {
    tracker.take_news();
    let saved = serde_json::to_vec(&tracker).unwrap();
    assert_eq!(serde_json::from_slice::<Tracker>(&saved).unwrap(), tracker);
}
