//! Turns what the fake agent reads from its terminal into keys.

use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::stdio::stdin;

const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";

pub enum Key {
    Text(String),
    Paste(String),
    Enter,
    Esc,
    Backspace,
    CtrlC,
    CtrlZ,
}

/// Reads standard input to its end.
pub fn read(slowly: bool, burst: bool, mut each: impl FnMut(Key)) {
    let mut pending = Vec::new();
    let mut buffer = vec![0; if slowly { 1024 } else { 65536 }];
    let mut last_text: Option<Instant> = None;
    loop {
        // Text is dated before it is taken. Held up after that, we would find a late Enter early.
        let _ = poll(&mut [PollFd::new(&stdin(), PollFlags::IN)], None);
        let arrived = Instant::now();
        let Ok(count @ 1..) = rustix::io::read(stdin(), &mut buffer[..]) else { return };
        pending.extend_from_slice(&buffer[..count]);
        while let Some((key, length)) = next(&pending) {
            pending.drain(..length);
            let in_burst = last_text.is_some_and(|at| at.elapsed() < Duration::from_millis(120));
            match key {
                Some(Key::Enter) if burst && in_burst => each(Key::Text("\n".into())),
                Some(key @ (Key::Text(_) | Key::Paste(_))) => {
                    last_text = Some(arrived);
                    each(key);
                }
                Some(key) => each(key),
                None => {}
            }
        }
        if slowly {
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

/// The first key, if it means anything here, and its length. `None` until it is whole.
fn next(bytes: &[u8]) -> Option<(Option<Key>, usize)> {
    if let Some(rest) = bytes.strip_prefix(PASTE_START) {
        let end = memchr::memmem::find(rest, PASTE_END)?;
        let text = String::from_utf8_lossy(&rest[..end]).replace('\r', "\n");
        return Some((Some(Key::Paste(text)), PASTE_START.len() + end + PASTE_END.len()));
    }
    let is_control = |byte: &u8| byte.is_ascii_control() && !b"\n\t".contains(byte);
    Some(match bytes {
        [0x1b, b'[', rest @ ..] => (None, 3 + rest.iter().position(|byte| *byte >= b'@')?),
        [0x1b, ..] => (Some(Key::Esc), 1),
        [b'\r', ..] => (Some(Key::Enter), 1),
        [0x7f, ..] => (Some(Key::Backspace), 1),
        [0x03, ..] => (Some(Key::CtrlC), 1),
        [0x1a, ..] => (Some(Key::CtrlZ), 1),
        [byte, ..] if is_control(byte) => (None, 1),
        _ => {
            let end = bytes.iter().position(is_control).unwrap_or(bytes.len());
            let text = bytes[..end].utf8_chunks().next()?.valid();
            (!text.is_empty()).then(|| (Some(Key::Text(text.to_owned())), text.len()))?
        }
    })
}
