//! Cuts the host's bytes into whole sequences, however the reads split them.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use troupe_proto::view::MAX_PASTE;

use super::decode::{self, HostEvent, Report};

const ESC: u8 = 0x1b;
const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";
/// How long bytes that are a key by themselves wait to become the start of a sequence.
const KEY_WAIT: Duration = Duration::from_millis(20);
/// The same, for bytes that are seldom a key.
const SEQUENCE_WAIT: Duration = Duration::from_millis(1000);
/// A paste whose end marker never comes must not take the keyboard for good.
const PASTE_WAIT: Duration = Duration::from_secs(10);
const MAX_SEQUENCE: usize = 4096;
const MAX_MOUSE_NUMBERS: usize = 20;

#[derive(Default)]
pub struct Framer {
    pending: Vec<u8>,
    deadline: Option<Instant>,
    paste: Option<Paste>,
    /// The host spells the Esc key as a sequence, so a bare ESC is nearly always the start of one.
    kitty: bool,
    /// The last thing seen was an ESC that we gave out as the key, and its tail may yet come.
    orphaned: bool,
}

#[derive(Default)]
struct Paste {
    bytes: Vec<u8>,
    too_large: bool,
}

enum Step {
    Took(usize),
    Wait(Duration),
}

impl Framer {
    /// When [`Framer::expire`] is due.
    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    pub fn feed(&mut self, bytes: &[u8], now: Instant, out: &mut VecDeque<HostEvent>) {
        self.pending.extend_from_slice(bytes);
        self.drain(now, false, out);
    }

    /// Stops waiting for the rest of a sequence.
    pub fn expire(&mut self, now: Instant, out: &mut VecDeque<HostEvent>) {
        self.drain(now, true, out);
    }

    fn drain(&mut self, now: Instant, expired: bool, out: &mut VecDeque<HostEvent>) {
        let mut pending = std::mem::take(&mut self.pending);
        self.deadline = None;
        if self.orphaned && !pending.is_empty() {
            match tail(&pending) {
                Step::Wait(wait) if !expired => {
                    (self.pending, self.deadline) = (pending, Some(now + wait));
                    return;
                }
                Step::Took(1..) => pending.insert(0, ESC),
                _ => {}
            }
            self.orphaned = false;
        }
        let mut at = 0;
        while at < pending.len() || self.paste.is_some() {
            if self.paste.is_some() {
                at += self.pasted(&pending[at..], expired, out);
                if self.paste.is_some() {
                    self.deadline = Some(now + PASTE_WAIT);
                    break;
                }
                continue;
            }
            match self.step(&pending[at..], out) {
                Step::Took(n) => at += n,
                Step::Wait(_) if expired => {
                    self.give_up(&pending[at..], out);
                    at = pending.len();
                }
                Step::Wait(wait) => {
                    self.deadline = Some(now + wait);
                    break;
                }
            }
        }
        pending.drain(..at);
        self.pending = pending;
    }

    fn give_up(&mut self, bytes: &[u8], out: &mut VecDeque<HostEvent>) {
        self.orphaned = bytes == [ESC];
        match *bytes {
            [ESC] => out.push_back(HostEvent::Key(decode::plain('\x1b'))),
            [ESC, c @ ..0x80] => out.push_back(HostEvent::Escaped(c.into())),
            _ => {}
        }
    }

    /// Takes what belongs to the open paste, short of what may be the start of its end marker.
    fn pasted(&mut self, bytes: &[u8], expired: bool, out: &mut VecDeque<HostEvent>) -> usize {
        let mut paste = self.paste.take().unwrap_or_default();
        let end = memchr::memmem::find(bytes, PASTE_END);
        let held = if expired { 0 } else { PASTE_END.len() - 1 };
        let text = &bytes[..end.unwrap_or(bytes.len().saturating_sub(held))];
        paste.too_large |= paste.bytes.len() + text.len() > MAX_PASTE;
        if !paste.too_large {
            paste.bytes.extend_from_slice(text);
        }
        match (end.is_some() || expired, paste.too_large) {
            (true, true) => out.push_back(HostEvent::PasteTooLarge),
            (true, false) => out.push_back(HostEvent::Paste(paste.bytes)),
            (false, _) => self.paste = Some(paste),
        }
        end.map_or(text.len(), |end| end + PASTE_END.len())
    }

    fn step(&mut self, bytes: &[u8], out: &mut VecDeque<HostEvent>) -> Step {
        let key_wait = if self.kitty { SEQUENCE_WAIT } else { KEY_WAIT };
        match *bytes {
            [ESC] | [ESC, b'O' | b']' | b'P'] => Step::Wait(key_wait),
            [ESC, ESC, ..] => {
                out.push_back(HostEvent::Key(decode::plain('\x1b')));
                Step::Took(1)
            }
            [ESC, b'[', b'M', bits, col, row, ..] => {
                let [bits, col, row] = [bits, col, row].map(|n| u32::from(n.saturating_sub(32)));
                out.extend(decode::mouse(bits, col, row, b'M'));
                Step::Took(6)
            }
            [ESC, b'[', b'M', ..] | [ESC, b'[', b'['] => Step::Wait(SEQUENCE_WAIT),
            // The Linux console's F1 to F5.
            [ESC, b'[', b'[', last @ b'A'..=b'E', ..] => {
                decode::csi(&[b'1', last - b'A' + b'1'], b'~', out);
                Step::Took(4)
            }
            // rxvt's editing keys with Shift, whose last byte would not end a sequence.
            [ESC, b'[', key @ b'2'..=b'8', b'$', ..] => {
                decode::csi(&[key, b';', b'2'], b'~', out);
                Step::Took(4)
            }
            [ESC, b'[', ..] => self.csi(bytes, out),
            [ESC, b'O', last, ..] if let Some(key) = decode::ss3(last) => {
                out.push_back(HostEvent::Key(key));
                Step::Took(3)
            }
            [ESC, b']', b'0'..=b'9', ..] | [ESC, b'P', b'0' | b'1' | b'>' | b'!', ..] => {
                string(bytes, out)
            }
            _ => character(bytes, out),
        }
    }

    fn csi(&mut self, bytes: &[u8], out: &mut VecDeque<HostEvent>) -> Step {
        let Some(end) = (2..bytes.len()).find(|&i| !(0x20..0x40).contains(&bytes[i])) else {
            return unfinished(bytes);
        };
        match bytes[end] {
            _ if bytes.starts_with(PASTE_START) => self.paste = Some(Paste::default()),
            last @ 0x40..0x7f => {
                decode::csi(&bytes[2..end], last, out);
                self.kitty |= out.back() == Some(&HostEvent::Report(Report::KittyKeys));
            }
            _ if end == 2 => return character(bytes, out),
            _ => return Step::Took(end),
        }
        Step::Took(end + 1)
    }
}

fn unfinished(bytes: &[u8]) -> Step {
    if bytes.len() > MAX_SEQUENCE { Step::Took(bytes.len()) } else { Step::Wait(SEQUENCE_WAIT) }
}

/// One character, with Alt if an ESC comes first.
fn character(bytes: &[u8], out: &mut VecDeque<HostEvent>) -> Step {
    let alt = usize::from(bytes[0] == ESC);
    let head = &bytes[alt..bytes.len().min(alt + 4)];
    match head.utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next()) {
        Some(c) => {
            out.push_back(if alt == 1 {
                HostEvent::Escaped(c)
            } else {
                HostEvent::Key(decode::plain(c))
            });
            Step::Took(alt + c.len_utf8())
        }
        None => match str::from_utf8(head).err().and_then(|error| error.error_len()) {
            Some(invalid) => Step::Took(alt + invalid),
            None => Step::Wait(SEQUENCE_WAIT),
        },
    }
}

/// An OSC or DCS reply, up to its terminator.
fn string(bytes: &[u8], out: &mut VecDeque<HostEvent>) -> Step {
    let Some(end) = (2..bytes.len()).find(|&i| bytes[i] < 0x20) else { return unfinished(bytes) };
    let terminator = match bytes[end..] {
        [ESC] => return unfinished(bytes),
        [ESC, b'\\', ..] => 2,
        [7, ..] => 1,
        _ => return Step::Took(end),
    };
    out.extend(decode::osc(&bytes[2..end]).map(HostEvent::Report));
    Step::Took(end + terminator)
}

/// How much of `bytes` is a mouse report or paste marker that has lost its ESC.
fn tail(bytes: &[u8]) -> Step {
    let marker = &PASTE_START[1..];
    if bytes.starts_with(marker) {
        return Step::Took(marker.len());
    }
    let Some(numbers) = bytes.strip_prefix(b"[<") else {
        return if marker.starts_with(bytes) { Step::Wait(KEY_WAIT) } else { Step::Took(0) };
    };
    match numbers.iter().position(|b| !matches!(b, b'0'..=b'9' | b';')) {
        None if numbers.len() < MAX_MOUSE_NUMBERS => Step::Wait(SEQUENCE_WAIT),
        Some(end @ 5..MAX_MOUSE_NUMBERS) if matches!(numbers[end], b'M' | b'm') => {
            Step::Took(end + 3)
        }
        _ => Step::Took(0),
    }
}

#[cfg(test)]
mod tests {
    use troupe_proto::vt::{KeyAction, Rgb};

    use super::*;

    /// Feeds each chunk after its gap in milliseconds, then lets every wait run out.
    fn events(chunks: &[(u64, &[u8])]) -> Vec<HostEvent> {
        let (mut framer, mut out, mut now) = (Framer::default(), VecDeque::new(), Instant::now());
        for (gap, bytes) in chunks.iter().chain(&[(60_000, &b""[..])]) {
            now += Duration::from_millis(*gap);
            if framer.deadline().is_some_and(|due| due <= now) {
                framer.expire(now, &mut out);
            }
            framer.feed(bytes, now, &mut out);
        }
        out.into()
    }

    fn names(chunks: &[(u64, &[u8])]) -> String {
        let name = |event: &HostEvent| match event {
            HostEvent::Key(key) if key.action == KeyAction::Release => format!("{key}-up"),
            HostEvent::Key(key) => key.to_string(),
            HostEvent::Escaped(c) => decode::with_alt(*c).to_string(),
            HostEvent::Mouse(mouse) => format!("{:?}@{},{}", mouse.action, mouse.col, mouse.row),
            HostEvent::Paste(bytes) => format!("paste:{}", bytes.escape_ascii()),
            other => format!("{other:?}"),
        };
        events(chunks).iter().map(name).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn every_protocol_names_the_same_keys_however_the_reads_split() {
        for (bytes, expected) in [
            ("\x1b[13;2u\x1b[27;2;13~\r", "S-Enter S-Enter Enter"),
            ("\x02\x1b[98;5u\x1b[27;5;98~\x1b[1080::98;5u", "C-b C-b C-b C-b"),
            ("%\x1b[53:37;2u\x1b[27;2;37~\x1b[53;2;37u", "% % % %"),
            ("\x1bA\x1b[97:65;4u\x1b[27;4;65~", "M-S-a M-S-a M-S-a"),
            ("\x1b[A\x1bOA\x1b[1;5D\x1b[Z\x1b[3;3~", "Up Up C-Left S-Tab M-Delete"),
            ("\x1bOP\x1b[[E\x1b[24~\x1b[57414u\x1b[57400u", "F1 F5 F12 Enter 1"),
            ("\x1b[3$a", "S-Delete a"),
            ("\0\x08\n\x1f\x7f\x1b\x7f", "C-Space C-h C-j C-_ Backspace M-Backspace"),
            ("é中\x1bé\x1b[97;1:3u\x1b[0;;20320:22909u", "é 中 M-é a-up 你 好"),
            ("\x1b[<64;71;42M\x1b[<0;1;2m", "Press(WheelUp)@70,41 Release(Left)@0,1"),
            ("\x1b[M !\"\x1b[I", "Press(Left)@0,1 Focus(true)"),
            ("\x1b[200~a\x02\x1b[201\x1b[201~b", "paste:a\\x02\\x1b[201 b"),
            ("\x1b[?1;2$ya\x1bP>|term 1\x1b\\b\x1b[12;40Rc", "a b c"),
            ("\x1b\x1b\x1b[B\x1bOz\x1b]", "Esc Esc Down M-S-o z M-]"),
        ] {
            for at in 0..bytes.len() {
                let (head, rest) = bytes.as_bytes().split_at(at);
                assert_eq!(names(&[(0, head), (5, rest)]), expected, "{bytes:?} split at {at}");
            }
        }
    }

    #[test]
    fn esc_survives_a_mouse_report_after_it() {
        for gap in [0, 30] {
            assert_eq!(names(&[(0, b"\x1b"), (gap, b"\x1b[<35;10;20M")]), "Esc Move@9,19");
        }
    }

    #[test]
    fn a_stalled_mouse_report_is_never_typed() {
        let (report, wheel) = (b"\x1b[<64;71;42M", "Press(WheelUp)@70,41");
        for at in 1..report.len() {
            let (head, rest) = report.split_at(at);
            let legacy = if at == 1 { format!("Esc {wheel}") } else { wheel.to_owned() };
            assert_eq!(names(&[(0, head), (300, rest)]), legacy);
            let kitty = names(&[(0, b"\x1b[?5u"), (0, head), (300, rest)]);
            assert_eq!(kitty, format!("Report(KittyKeys) {wheel}"));
        }
    }

    #[test]
    fn brackets_typed_after_esc_are_still_keys() {
        assert_eq!(names(&[(0, b"\x1b"), (100, b"["), (100, b"[")]), "Esc [ [");
        assert_eq!(names(&[(0, b"\x1b"), (100, b"[<x")]), "Esc [ < x");
        let too_long = names(&[(0, b"\x1b"), (100, b"[<0;1;11111111111111111111M")]);
        assert!(too_long.starts_with("Esc [ < 0"), "{too_long}");
    }

    #[test]
    fn a_paste_with_no_end_gives_the_keyboard_back() {
        assert_eq!(names(&[(0, b"\x1b[200~some text"), (11_000, b"x")]), "paste:some text x");
    }

    #[test]
    fn colour_replies_are_read_with_either_terminator() {
        assert_eq!(
            events(&[(0, b"\x1b]11;rgb:ffff/8080/0000\x07\x1b]4;3;rgb:1/22/333\x1b\\")]),
            [Report::Background(Rgb(255, 128, 0)), Report::Palette(3, Rgb(17, 34, 51))]
                .map(HostEvent::Report)
        );
    }
}
