//! A block's terminal and the I/O around it.
//!
//! Output goes from the PTY into the log and then the terminal, in place, and never through a
//! mailbox. Whoever cares is told only that something changed, and pulls what it needs.

mod capture;
mod input;
mod pump;
mod recover;
mod reserve;
mod save;
mod size;

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use rustix::termios::{InputModes, LocalModes, Termios, tcgetattr};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::sync::{Notify, watch};
use troupe_proto::Result;
use troupe_proto::error::Doing;
use troupe_proto::vt::{HostColors, Size};
use troupe_term::{Event, Terminal};

use self::capture::Captures;
pub use self::capture::{Captured, Phase};
use self::input::InputQueue;
pub use self::reserve::Reserved;
pub use self::save::SAVE_RETRY;
use crate::journal::{CheckpointStore, Log, Mark};
use crate::procs;

pub struct Console {
    inner: Mutex<Inner>,
    changed: watch::Sender<()>,
    /// There is news or input, or the PTY or the room in the log changed.
    wake_pump: Notify,
    wake_saver: Notify,
}

/// What a console tells its block.
pub enum News {
    Terminal(Event),
    /// Output has paused, and is saved or not.
    Saved(Result<()>),
}

struct Inner {
    screen: Screen,
    generation: u64,
    history_limit: usize,
    /// Absent under the in-memory runtime.
    journal: Option<Journal>,
    link: Link,
    input: InputQueue,
    news: Vec<News>,
    bytes_read: u64,
    /// What `bytes_read` was when the program started, if that was under this server.
    program_began: Option<u64>,
    last_output: Instant,
    last_typed: Option<Instant>,
    last_input: Option<Instant>,
    /// When to tell the program of a resize that it has not heard of yet.
    tell_size_at: Option<Instant>,
}

/// Everything that is made from a program's output, and so is checkpointed and replayed.
struct Screen {
    term: Terminal,
    captures: Captures,
}

struct Journal {
    log: Log,
    /// Locked from a snapshot until it is written, which keeps checkpoints in order.
    checkpoints: Arc<tokio::sync::Mutex<CheckpointStore>>,
    /// When the first change that no checkpoint has was made.
    unsaved_since: Option<Instant>,
    /// Something was erased, and must leave the disk too.
    scrub: bool,
}

enum Link {
    None,
    Pty(Arc<AsyncFd<OwnedFd>>),
    /// A simulated program, which ignores its input.
    Void,
}

impl Screen {
    fn new(size: Size, history_limit: usize) -> Screen {
        Screen { term: Terminal::new(size, history_limit), captures: Captures::default() }
    }

    fn feed(&mut self, bytes: &[u8]) -> Vec<Event> {
        #[cfg(test)]
        recover::tests::panic_on_poison(bytes);
        self.term.feed(bytes);
        let events = self.term.take_events();
        self.captures.feed(bytes, &events);
        events
    }

    fn apply(&mut self, mark: Mark) {
        match mark {
            Mark::Resize { cols, rows } => self.term.resize(Size { cols, rows }),
            Mark::NewProgram => {
                self.term.reset_for_new_program();
                self.captures.phase = Phase::Unmarked;
            }
            Mark::ClearHistory => {
                self.term.clear_history();
                self.captures.forget_finished();
            }
        }
    }
}

impl Console {
    pub fn new(size: Size, history_limit: usize) -> Console {
        let inner = Inner {
            screen: Screen::new(size, history_limit),
            generation: 0,
            history_limit,
            journal: None,
            link: Link::None,
            input: InputQueue::default(),
            news: Vec::new(),
            bytes_read: 0,
            program_began: None,
            last_output: Instant::now(),
            last_typed: None,
            last_input: None,
            tell_size_at: None,
        };
        let (wake_pump, wake_saver) = (Notify::new(), Notify::new());
        Console { inner: Mutex::new(inner), changed: watch::Sender::new(()), wake_pump, wake_saver }
    }

    /// Looks at the terminal, or changes its settings. What it shows must change through the other
    /// methods, or a crash would lose the change.
    pub fn with<T>(&self, look: impl FnOnce(&mut Terminal) -> T) -> T {
        look(&mut self.inner.lock().screen.term)
    }

    /// Woken when the terminal changes.
    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// Rises when the terminal is rebuilt after a crash of its actor. Row stamps start afresh then.
    pub fn generation(&self) -> u64 {
        self.inner.lock().generation
    }

    pub fn last_output(&self) -> Instant {
        self.inner.lock().last_output
    }

    /// When a user last typed here. Scripts do not count.
    pub fn last_typed(&self) -> Option<Instant> {
        self.inner.lock().last_typed
    }

    /// When a user or a script last typed here.
    pub fn last_input(&self) -> Option<Instant> {
        let inner = self.inner.lock();
        inner.last_input.max(inner.last_typed)
    }

    /// The leader of the process group that would read what is typed now.
    pub fn foreground(&self) -> Option<u32> {
        procs::foreground(self.pty()?.as_fd())
    }

    /// Whether the kernel, and not the program, edits what is typed until a line ends. So too with
    /// no PTY: no program has taken the terminal.
    pub fn is_line_buffered(&self) -> bool {
        self.modes().is_none_or(|modes| modes.local_modes.contains(LocalModes::ICANON))
    }

    /// Whether the terminal is set as a shell's line editor sets it. That tells Enter from Ctrl-J,
    /// which a shell that only asks for a key, as in `read -n1`, does not.
    pub fn has_line_editor(&self) -> bool {
        self.modes().is_some_and(|modes| {
            !modes.local_modes.contains(LocalModes::ICANON)
                && modes.input_modes & (InputModes::ICRNL | InputModes::INLCR) != InputModes::ICRNL
        })
    }

    fn modes(&self) -> Option<Termios> {
        tcgetattr(self.pty()?.as_fd()).ok()
    }

    pub fn set_history_limit(&self, lines: usize) {
        let mut inner = self.inner.lock();
        inner.history_limit = lines;
        inner.screen.term.set_history_limit(lines);
    }

    pub fn set_host_colors(&self, colors: &HostColors) {
        let mut inner = self.inner.lock();
        inner.screen.term.set_host_colors(colors);
        // Some programs ask to be told when the colours change.
        let replies = inner.screen.term.take_replies();
        inner.reply(replies);
        self.wake_pump.notify_one();
    }

    /// Erases history, and returns once it has left the disk too.
    pub async fn clear_history(&self) -> Result<()> {
        self.mark(Mark::ClearHistory);
        self.save(save::Occasion::Quiet).await
    }

    /// Readies the terminal for a program that has not printed anything yet.
    pub fn expect_new_program(&self) {
        self.mark(Mark::NewProgram);
        let mut inner = self.inner.lock();
        inner.program_began = Some(inner.bytes_read);
    }

    /// Whether all that shows is from before the program started.
    pub fn is_untouched(&self) -> bool {
        let inner = self.inner.lock();
        inner.program_began == Some(inner.bytes_read)
    }

    /// Connects a program's PTY, or with `None` a simulated program.
    pub fn connect(&self, pty: Option<OwnedFd>) -> Result<()> {
        let pty = pty.map(|pty| procs::register(pty, Interest::READABLE));
        let mut inner = self.inner.lock();
        inner.link = pty
            .transpose()
            .doing("watch the PTY")?
            .map_or(Link::Void, |pty| Link::Pty(Arc::new(pty)));
        // A resize may have come while there was no PTY, or been cut short by a crash.
        inner.tell_size();
        self.wake_pump.notify_one();
        Ok(())
    }

    /// Takes in what an ended program printed last, and lets go of its PTY.
    pub async fn disconnect(&self) {
        self.drain().await;
        let mut inner = self.inner.lock();
        inner.link = Link::None;
        inner.input.abandon();
        self.wake_pump.notify_one();
    }

    /// Shows a simulated program's output.
    pub fn print(&self, bytes: &[u8]) {
        let mut inner = self.inner.lock();
        let events = inner.screen.feed(bytes);
        inner.react(events);
        inner.last_output = Instant::now();
        self.touch(&mut inner);
        self.wake_pump.notify_one();
    }

    /// Copies of the log's descriptor and the PTY's, for a keeper to hold.
    pub fn descriptors(&self) -> Option<(OwnedFd, Option<OwnedFd>)> {
        let log = self.inner.lock().journal.as_ref()?.log.fd().try_clone_to_owned().ok()?;
        Some((log, self.pty().and_then(|pty| pty.get_ref().try_clone().ok())))
    }

    /// Serves the console for as long as it is polled.
    pub async fn serve(&self, report: impl Fn(News) + Sync) {
        tokio::join!(self.pump(&report), self.keep_saved());
    }

    fn pty(&self) -> Option<Arc<AsyncFd<OwnedFd>>> {
        self.inner.lock().pty()
    }

    fn mark(&self, mark: Mark) {
        let mut inner = self.inner.lock();
        if let Some(journal) = &mut inner.journal {
            journal.log.mark(mark);
            journal.scrub |= mark == Mark::ClearHistory;
        }
        inner.screen.apply(mark);
        // Some programs ask to be told of their size in band.
        inner.react(Vec::new());
        self.touch(&mut inner);
        self.wake_pump.notify_one();
    }

    /// To be called after each change to the screen.
    fn touch(&self, inner: &mut Inner) {
        let _ = self.changed.send(());
        if let Some(journal) = &mut inner.journal
            && (journal.unsaved_since.is_none() || journal.log.wants_checkpoint())
        {
            journal.unsaved_since.get_or_insert_with(Instant::now);
            self.wake_saver.notify_one();
        }
    }
}

impl Inner {
    fn pty(&self) -> Option<Arc<AsyncFd<OwnedFd>>> {
        match &self.link {
            Link::Pty(pty) => Some(pty.clone()),
            Link::None | Link::Void => None,
        }
    }

    /// Answers the queries in output that was just fed, and keeps its events for the block.
    fn react(&mut self, events: Vec<Event>) {
        if let Some(journal) = &mut self.journal {
            // Before the answers go: one that is repeated after a crash would be junk at a prompt.
            journal.log.set_answered();
            journal.scrub |= events.iter().any(|event| matches!(event, Event::HistoryErased));
        }
        let replies = self.screen.term.take_replies();
        self.reply(replies);
        self.news.extend(events.into_iter().map(News::Terminal));
    }
}
