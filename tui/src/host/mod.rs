//! The user's own terminal: taking it over, mirroring programs' modes on it, and giving it back.

mod decode;
mod framer;

use std::collections::VecDeque;
use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
use rustix::io::Errno;
use rustix::stdio::{stdin, stdout};
use troupe_proto::config::ColorDepth;
use troupe_proto::error::Doing;
use troupe_proto::text::one_line;
use troupe_proto::vt::{HostColors, MouseMode, Size};
use troupe_proto::{Result, fail};

pub use self::decode::{HostEvent, Report, with_alt};
pub use self::framer::Framer;

/// Saves the title, then: the alternate screen, no wrapping, bracketed paste, focus reports, colour
/// scheme reports, and both protocols that tell Shift-Enter from Enter.
const ENTER: &str =
    "\x1b[22;0t\x1b[?1049h\x1b[?7l\x1b[?2004h\x1b[?1004h\x1b[?2031h\x1b[>4;2m\x1b[>5u";
/// Starts by ending any sequence that a stalled host got only part of.
const LEAVE: &str = "\x1b\\\x1b[?2026l\x1b]8;;\x1b\\\x1b[0m\x1b[<u\x1b[>4m\x1b[?2031l\x1b[?1004l\
                     \x1b[?2004l\x1b[?7h\x1b[?1049l\x1b[?25h\x1b[23;0t";
/// Unambiguous keys, with their shifted forms.
const KITTY_BASE: u8 = 0b101;
/// How long leaving waits for a stalled host, or for answers that would land at the shell's prompt.
const PATIENCE: Duration = Duration::from_millis(500);

pub struct Host {
    pub size: Size,
    pub colors: HostColors,
    pub events: VecDeque<HostEvent>,
    /// When its input last came. Events may be acted on much later, if they wait for the server.
    pub heard_at: Instant,
    /// Bytes for it, of which it has taken the first `taken`, but never all.
    pub out: Vec<u8>,
    taken: usize,
    framer: Framer,
    buffer: Box<[u8]>,
    term: String,
    depth: ColorDepth,
    /// The flags of its input and output as found, while it is ours.
    found: Option<[OFlags; 2]>,
    unanswered: u32,
    mouse: MouseMode,
    kitty: u8,
    clusters: bool,
    title: String,
}

impl Host {
    pub fn measure() -> Result<Size> {
        if !std::io::stdin().is_terminal() || !std::io::stdout().is_terminal() {
            fail!(
                Refused,
                "attaching needs a terminal; from a script, use `troupe new` or `troupe read`"
            );
        }
        let size = rustix::termios::tcgetwinsize(stdout()).doing("measure the terminal")?;
        Ok(match (size.ws_col, size.ws_row) {
            (0, _) | (_, 0) => Size { cols: 80, rows: 24 },
            (cols, rows) => Size { cols, rows }.clamped(),
        })
    }

    pub fn take(size: Size) -> Result<Host> {
        let var = |name| std::env::var(name).unwrap_or_default();
        let term = var("TERM");
        let modern = ["direct", "kitty", "ghostty", "alacritty", "wezterm", "foot", "tmux"];
        let depth = match var("COLORTERM").as_str() {
            "truecolor" | "24bit" => ColorDepth::True,
            _ if modern.iter().any(|name| term.contains(name)) => ColorDepth::True,
            _ if term.contains("256") => ColorDepth::Ansi256,
            _ => ColorDepth::Ansi16,
        };
        let mut host = Host {
            size,
            colors: HostColors::default(),
            events: VecDeque::new(),
            heard_at: Instant::now(),
            out: Vec::new(),
            taken: 0,
            framer: Framer::default(),
            buffer: vec![0; 64 << 10].into(),
            term,
            depth,
            found: None,
            unanswered: 0,
            mouse: MouseMode::Off,
            kitty: KITTY_BASE,
            clusters: false,
            title: String::new(),
        };
        host.enter()?;
        Ok(host)
    }

    pub fn enter(&mut self) -> Result<()> {
        let flags = |fd| fcntl_getfl(fd).doing("read the terminal's flags");
        let found = [flags(stdin())?, flags(stdout())?];
        crossterm::terminal::enable_raw_mode().doing("put the terminal in raw mode")?;
        self.found = Some(found);
        // A host that stops reading must not stop its user's Ctrl-C.
        set_flags(found.map(|flags| flags | OFlags::NONBLOCK));
        self.write(format_args!("{ENTER}\x1b[?u\x1b[?2027$p"));
        self.ask_colors();
        self.flush();
        Ok(())
    }

    pub fn leave(&mut self) {
        let Some(found) = self.found.take() else { return };
        self.set_modes(MouseMode::Off, 0);
        if std::mem::take(&mut self.clusters) {
            self.write("\x1b[?2027l");
        }
        self.write(LEAVE);
        self.title.clear();
        let mut due = Instant::now() + PATIENCE;
        while let Some(left) = due.checked_duration_since(Instant::now()) {
            let unsent = self.out.len() - self.taken;
            self.flush();
            if self.out.len() - self.taken < unsent {
                due = Instant::now() + PATIENCE;
            }
            let (fd, wanted) = match (self.is_behind(), self.unanswered) {
                (true, _) => (stdout(), PollFlags::OUT),
                (false, 1..) => (stdin(), PollFlags::IN),
                (false, 0) => break,
            };
            let _ = poll(&mut [PollFd::new(&fd, wanted)], Timespec::try_from(left).ok().as_ref());
            if wanted == PollFlags::IN && !self.read() {
                break;
            }
        }
        set_flags(found);
        let _ = crossterm::terminal::disable_raw_mode();
    }

    pub fn ask_colors(&mut self) {
        self.write("\x1b]10;?\x1b\\\x1b]11;?\x1b\\");
        (0..16).for_each(|n| self.write(format_args!("\x1b]4;{n};?\x1b\\")));
        self.write("\x1b[c");
        self.unanswered += 1;
    }

    pub fn depth(&self) -> ColorDepth {
        self.depth
    }

    /// Reads what is there into `events`. False if the terminal is gone.
    pub fn read(&mut self) -> bool {
        let count = match rustix::io::read(stdin(), &mut self.buffer[..]) {
            Ok(count @ 1..) => count,
            other => return matches!(other, Err(Errno::AGAIN | Errno::INTR)),
        };
        let known = self.events.len();
        self.heard_at = Instant::now();
        self.framer.feed(&self.buffer[..count], self.heard_at, &mut self.events);
        for index in known..self.events.len() {
            if let HostEvent::Report(report) = self.events[index] {
                self.learn(report);
            }
        }
        true
    }

    fn learn(&mut self, report: Report) {
        match report {
            // ssh drops COLORTERM, but every terminal with this protocol has true colour.
            Report::KittyKeys => self.depth = ColorDepth::True,
            Report::ClustersOff if self.found.is_some() => {
                self.clusters = true;
                self.write("\x1b[?2027h");
            }
            Report::Foreground(rgb) => self.colors.fg = Some(rgb),
            Report::Background(rgb) => self.colors.bg = Some(rgb),
            Report::Palette(index, rgb) => {
                self.colors.palette.retain(|(known, _)| *known != index);
                self.colors.palette.push((index, rgb));
            }
            Report::SchemeChanged if self.found.is_some() => self.ask_colors(),
            Report::Attributes => self.unanswered = self.unanswered.saturating_sub(1),
            Report::ClustersOff | Report::SchemeChanged => {}
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.framer.deadline()
    }

    pub fn expire(&mut self, now: Instant) {
        // If this process was held up, the rest of a sequence may be waiting already.
        let due = |host: &Host| host.deadline().is_some_and(|due| due <= now);
        if due(self) && self.read() && due(self) {
            self.framer.expire(now, &mut self.events);
        }
    }

    pub fn flush(&mut self) {
        while self.is_behind() {
            match rustix::io::write(stdout(), &self.out[self.taken..]) {
                Ok(count) => self.taken += count,
                Err(Errno::AGAIN | Errno::INTR) => break,
                Err(_) => self.taken = self.out.len(),
            }
            // Moving the rest down after every write would be quadratic in a large copy.
            if 2 * self.taken >= self.out.len() {
                self.out.drain(..std::mem::take(&mut self.taken));
            }
        }
    }

    pub fn is_behind(&self) -> bool {
        !self.out.is_empty()
    }

    /// `kitty` is the flags that the focused program asked for.
    pub fn set_modes(&mut self, mouse: MouseMode, kitty: u8) {
        if std::mem::replace(&mut self.mouse, mouse) != mouse {
            self.write("\x1b[?1003l\x1b[?1002l\x1b[?1000l");
            self.write(match mouse {
                MouseMode::Off => "\x1b[?1006l",
                MouseMode::Motion => "\x1b[?1000h\x1b[?1003h\x1b[?1006h",
                _ => "\x1b[?1000h\x1b[?1002h\x1b[?1006h",
            });
        }
        // When every key is a sequence, only its text says what was typed.
        let kitty = KITTY_BASE | kitty & 0b1010 | (kitty & 0b1000) << 1;
        if std::mem::replace(&mut self.kitty, kitty) != kitty {
            self.write(format_args!("\x1b[={kitty}u"));
        }
    }

    /// Means nothing to a terminal, unless it is one of the server's own blocks, reached by ssh, say.
    pub fn announce(&mut self, client: u64) {
        self.write(format_args!("\x1b]7690;{client}\x1b\\"));
    }

    pub fn set_title(&mut self, title: String) {
        if self.title != title {
            self.write(format_args!("\x1b]2;{}\x1b\\", one_line(&title)));
            self.title = title;
        }
    }

    pub fn copy(&mut self, text: &[u8]) {
        self.write(format_args!("\x1b]52;c;{}\x07", BASE64_STANDARD.encode(text)));
    }

    pub fn bell(&mut self) {
        if !self.is_behind() {
            self.write('\x07');
        }
    }

    /// Raises a desktop notification, in the one dialect that this host is likeliest to know.
    pub fn notify(&mut self, from: &str, text: &str) {
        let (from, text) = (one_line(from).replace(';', ","), one_line(text));
        let urxvt = ["foot", "rxvt"].iter().any(|name| self.term.contains(name));
        if self.term.contains("kitty") {
            self.write(format_args!("\x1b]99;;{from}: {text}\x1b\\"));
        } else if urxvt || std::env::var_os("VTE_VERSION").is_some() {
            self.write(format_args!("\x1b]777;notify;{from};{text}\x07"));
        } else {
            self.write(format_args!("\x1b]9;{from}: {text}\x07"));
        }
    }

    fn write(&mut self, text: impl std::fmt::Display) {
        let _ = write!(self.out, "{text}");
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.leave();
    }
}

fn set_flags([input, output]: [OFlags; 2]) {
    let _ = fcntl_setfl(stdin(), input);
    let _ = fcntl_setfl(stdout(), output);
}
