//! The stream of frames to and from a server, carried on across the server's death.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use troupe_proto::client::IfAbsent;
use troupe_proto::error::Doing;
use troupe_proto::view::{self, Attach, Input, ToClient, ToServer, Typed, WINDOW};
use troupe_proto::{BlockId, Error, ErrorKind, Result};

use super::rpc::{Connection, QUICK_LOSSES, connect, keeps_closing};
use crate::Endpoint;

/// The client stops reading its keyboard while this much is unsent.
const MAX_UNSENT: usize = 2 * view::MAX_FRAME;
/// More inputs than a socket holds unread.
const RECENT: usize = 512;
/// Between attempts to reach another machine. The pause grows with the outage.
const PAUSES: [Duration; 2] = [Duration::from_millis(300), Duration::from_secs(10)];

pub struct Link {
    endpoint: Endpoint,
    pub attach: Attach,
    /// A byte on this wakes the client's loop.
    waker: UnixStream,
    state: State,
    /// When the state last changed.
    since: Instant,
    quick_losses: u32,
    /// What the attempt in hand does if it finds no server.
    if_absent: IfAbsent,
    /// Why the last attempt failed.
    trouble: Option<Error>,
    /// The state or the trouble has changed, and nobody has taken note.
    news: bool,
    buffer: Box<[u8]>,
    inbox: Vec<u8>,
    unacknowledged: usize,
    typed: Option<Typed>,
    inputs: u64,
    outbox: VecDeque<Frame>,
    /// How much of the first frame is written.
    written: usize,
    /// The latest inputs that were written, which a dying server may not have read.
    recent: VecDeque<Typed>,
}

enum State {
    Up(UnixStream),
    Connecting(mpsc::Receiver<Result<Connection>>),
    /// Until the user asks for another try.
    Down,
}

struct Frame {
    bytes: Vec<u8>,
    message: ToServer,
}

impl Frame {
    fn of(message: ToServer) -> Option<Frame> {
        let mut bytes = Vec::new();
        view::encode(&message, &mut bytes).ok().map(|()| Frame { bytes, message })
    }
}

pub enum Received {
    Message(ToClient),
    /// This is a new server, which knows nothing of us.
    Reconnected,
}

impl Link {
    pub fn open(endpoint: Endpoint, attach: Attach, waker: UnixStream) -> Result<Link> {
        let (stream, inbox) = connect(&endpoint, &attach, IfAbsent::Start)?;
        // Frames may have come with the answer, and no poll would report those.
        (&waker).write_all(&[0]).doing("wake the client")?;
        Ok(Link { state: State::Up(stream), inbox, ..Link::down(endpoint, attach, waker) })
    }

    /// Not yet connected: see [`Link::try_again`].
    pub fn down(endpoint: Endpoint, attach: Attach, waker: UnixStream) -> Link {
        Link {
            endpoint,
            attach,
            waker,
            state: State::Down,
            since: Instant::now(),
            quick_losses: 0,
            if_absent: IfAbsent::Start,
            trouble: None,
            news: false,
            buffer: vec![0; 2 * WINDOW].into(),
            inbox: Vec::new(),
            unacknowledged: 0,
            typed: None,
            outbox: VecDeque::new(),
            written: 0,
            recent: VecDeque::new(),
            inputs: 0,
        }
    }

    pub fn trouble(&self) -> Option<&Error> {
        self.trouble.as_ref()
    }

    pub fn take_news(&mut self) -> bool {
        std::mem::take(&mut self.news)
    }

    /// Keys that were meant for now must not arrive much later.
    pub fn give_up(&mut self, why: Error) {
        (self.state, self.trouble, self.news) = (State::Down, Some(why), true);
        self.outbox.clear();
        self.recent.clear();
        self.inbox.clear();
    }

    /// Does nothing unless the link was given up.
    pub fn try_again(&mut self) {
        if matches!(self.state, State::Down) {
            (self.if_absent, self.since, self.trouble) = (IfAbsent::Start, Instant::now(), None);
            self.trouble = self.dial(Duration::ZERO).err();
        }
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    pub fn stream(&self) -> Option<&UnixStream> {
        match &self.state {
            State::Up(stream) => Some(stream),
            State::Connecting(_) | State::Down => None,
        }
    }

    pub fn down_since(&self) -> Option<Instant> {
        self.stream().is_none().then_some(self.since)
    }

    pub fn is_behind(&self) -> bool {
        !self.outbox.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.outbox.iter().map(|frame| frame.bytes.len()).sum::<usize>() > MAX_UNSENT
    }

    /// Keys that were typed together travel together.
    pub fn input(&mut self, block: BlockId, input: Input) {
        let small = |typed: &Typed| {
            typed.inputs.len() < 256 && !is_paste(&input) && !is_paste(&typed.inputs[0])
        };
        if let Some(typed) =
            self.typed.as_mut().filter(|typed| typed.block == block && small(typed))
        {
            return typed.inputs.push(input);
        }
        self.close_batch();
        self.inputs += 1;
        self.typed = Some(Typed { block, number: self.inputs, inputs: vec![input] });
    }

    pub fn send(&mut self, message: ToServer) {
        self.close_batch();
        self.outbox.extend(Frame::of(message));
    }

    fn close_batch(&mut self) {
        self.outbox.extend(self.typed.take().map(ToServer::Input).and_then(Frame::of));
    }

    /// Lets the server send more. Call it only while the host is keeping up.
    pub fn acknowledge(&mut self) {
        if self.unacknowledged >= WINDOW / 2 {
            let taken = std::mem::take(&mut self.unacknowledged);
            self.send(ToServer::Ack(taken));
        }
    }

    pub fn flush(&mut self) {
        self.close_batch();
        let State::Up(stream) = &mut self.state else { return };
        // A dead server is left for `receive` to find, after its last words.
        while let Some(frame) = self.outbox.front()
            && let Ok(count @ 1..) = stream.write(&frame.bytes[self.written..])
        {
            self.written += count;
            if self.written < frame.bytes.len() {
                continue;
            }
            self.written = 0;
            if let Some(ToServer::Input(typed) | ToServer::Again(typed)) =
                self.outbox.pop_front().map(|frame| frame.message)
            {
                // Whatever came before a long paste has been read, or the paste would not have fitted.
                if matches!(&typed.inputs[..], [Input::Paste(text)] if text.len() > 1 << 20) {
                    self.recent.clear();
                } else if self.recent.len() == RECENT {
                    self.recent.pop_front();
                }
                self.recent.push_back(typed);
            }
        }
    }

    /// An error is the end of the link.
    pub fn receive(&mut self) -> Result<Vec<Received>> {
        let mut received = Vec::new();
        let mut lost = false;
        match &mut self.state {
            State::Down => {}
            State::Connecting(outcome) => {
                let Ok(outcome) = outcome.try_recv() else { return Ok(received) };
                (self.trouble, self.news) = (outcome.as_ref().err().cloned(), true);
                if self.trouble.as_ref().is_some_and(|error| error.kind == ErrorKind::Unreachable) {
                    let pause = (self.since.elapsed() / 4).clamp(PAUSES[0], PAUSES[1]);
                    return self.dial(pause).map(|()| received);
                }
                let (stream, early) = outcome?;
                (self.state, self.inbox, self.since) = (State::Up(stream), early, Instant::now());
                self.outbox.retain(|frame| {
                    matches!(frame.message, ToServer::Input(_) | ToServer::Again(_))
                });
                for frame in self.recent.drain(..).rev().map(ToServer::Again).filter_map(Frame::of)
                {
                    self.outbox.push_front(frame);
                }
                (self.written, self.unacknowledged) = (0, 0);
                received.push(Received::Reconnected);
            }
            State::Up(stream) => {
                match stream.read(&mut self.buffer).map_err(|error| error.kind()) {
                    Ok(count @ 1..) => self.inbox.extend_from_slice(&self.buffer[..count]),
                    Err(io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => {}
                    _ => lost = true,
                }
            }
        }
        let mut rest = &self.inbox[..];
        while let Some(message) = view::decode(&mut rest, usize::MAX)? {
            received.push(Received::Message(message));
        }
        let taken = self.inbox.len() - rest.len();
        self.inbox.drain(..taken);
        self.unacknowledged += taken;
        if lost {
            self.reconnect()?;
        }
        Ok(received)
    }

    fn reconnect(&mut self) -> Result<()> {
        let quick = self.since.elapsed() < Duration::from_millis(20);
        self.quick_losses = if quick { self.quick_losses + 1 } else { 0 };
        if self.quick_losses == QUICK_LOSSES {
            return Err(keeps_closing());
        }
        (self.if_absent, self.since) = (IfAbsent::Fail, Instant::now());
        self.dial(Duration::ZERO)
    }

    /// Connecting can take long, so a thread does it while the user can still detach.
    fn dial(&mut self, pause: Duration) -> Result<()> {
        let (sender, outcome) = mpsc::channel();
        let (endpoint, attach, if_absent) =
            (self.endpoint.clone(), self.attach.clone(), self.if_absent);
        let mut waker = self.waker.try_clone().doing("reconnect")?;
        let work = move || {
            std::thread::sleep(pause);
            let _ = sender.send(connect(&endpoint, &attach, if_absent));
            let _ = waker.write(&[0]);
        };
        std::thread::Builder::new().spawn(work).doing("reconnect")?;
        (self.state, self.news) = (State::Connecting(outcome), true);
        Ok(())
    }
}

fn is_paste(input: &Input) -> bool {
    matches!(input, Input::Paste(_))
}
