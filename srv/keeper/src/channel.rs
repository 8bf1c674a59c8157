//! Length-prefixed messages with file descriptors, over a Unix socket that may or may not block.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Command;

use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, sendmsg,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::sys;

const MAX_MESSAGE: usize = 16 << 20;
const MAX_FDS: usize = 2;
const PREFIX: usize = size_of::<u32>();

pub struct Channel {
    socket: UnixStream,
    incoming: Message,
    outgoing: VecDeque<Message>,
}

/// A message's bytes, prefix included, and the descriptors that travel with the first of them.
#[derive(Default)]
pub struct Message {
    bytes: Vec<u8>,
    /// How many of the bytes have crossed the socket.
    done: usize,
    fds: VecDeque<OwnedFd>,
}

impl Message {
    pub fn decode<T: DeserializeOwned>(&self) -> io::Result<T> {
        postcard::from_bytes(&self.bytes[PREFIX..]).map_err(|_| {
            io::Error::new(
                ErrorKind::InvalidData,
                "the keeper is of another version; run `troupe server stop`",
            )
        })
    }

    /// The kernel silently leaves out descriptors that the receiver has no room for.
    pub fn take_fd(&mut self) -> io::Result<OwnedFd> {
        self.fds.pop_front().ok_or_else(|| {
            io::Error::other("too many open files; remove blocks or raise `ulimit -Hn`")
        })
    }
}

impl Channel {
    fn new(socket: UnixStream) -> Channel {
        Channel { socket, incoming: Message::default(), outgoing: VecDeque::new() }
    }

    pub fn send(&mut self, message: &impl Serialize, fds: &[BorrowedFd]) -> io::Result<()> {
        let mut bytes = vec![0; PREFIX];
        postcard::to_extend(message, &mut bytes).map_err(io::Error::other)?;
        let len = bytes.len() - PREFIX;
        if len > MAX_MESSAGE {
            return Err(io::Error::new(
                ErrorKind::InvalidInput,
                "the command and environment exceed 16 MB",
            ));
        }
        bytes[..PREFIX].copy_from_slice(&(len as u32).to_le_bytes());
        let fds = fds.iter().map(BorrowedFd::try_clone_to_owned).collect::<io::Result<_>>()?;
        self.outgoing.push_back(Message { bytes, done: 0, fds });
        self.flush()
    }

    pub fn has_unsent(&self) -> bool {
        !self.outgoing.is_empty()
    }

    /// Sends as much as the socket takes.
    pub fn flush(&mut self) -> io::Result<()> {
        while let Some(message) = self.outgoing.front_mut() {
            let fds: Vec<BorrowedFd> = message.fds.iter().map(AsFd::as_fd).collect();
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FDS))];
            let mut control = SendAncillaryBuffer::new(&mut space);
            if !fds.is_empty() {
                control.push(SendAncillaryMessage::ScmRights(&fds));
            }
            let rest = [IoSlice::new(&message.bytes[message.done..])];
            match retry_on_intr(|| sendmsg(&self.socket, &rest, &mut control, SendFlags::empty())) {
                Ok(sent) => message.done += sent,
                Err(rustix::io::Errno::AGAIN) => return Ok(()),
                Err(error) => {
                    self.outgoing.clear();
                    return Err(error.into());
                }
            }
            message.fds.clear();
            if message.done == message.bytes.len() {
                self.outgoing.pop_front();
            }
        }
        Ok(())
    }

    /// The next whole message. After `WouldBlock`, a later call carries on where this one stopped.
    pub fn receive(&mut self) -> io::Result<Message> {
        self.fill(PREFIX)?;
        let len = self
            .incoming
            .bytes
            .first_chunk()
            .map_or(0, |prefix| u32::from_le_bytes(*prefix) as usize);
        if len > MAX_MESSAGE {
            return Err(ErrorKind::InvalidData.into());
        }
        self.fill(PREFIX + len)?;
        Ok(std::mem::take(&mut self.incoming))
    }

    fn fill(&mut self, len: usize) -> io::Result<()> {
        let message = &mut self.incoming;
        message.bytes.resize(len.max(message.bytes.len()), 0);
        while message.done < len {
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FDS))];
            let mut control = RecvAncillaryBuffer::new(&mut space);
            let mut rest = [IoSliceMut::new(&mut message.bytes[message.done..len])];
            let received = retry_on_intr(|| {
                recvmsg(&self.socket, &mut rest, &mut control, sys::RECEIVE_FLAGS)
            })?;
            for item in control.drain() {
                if let RecvAncillaryMessage::ScmRights(fds) = item {
                    message.fds.extend(fds.inspect(sys::received));
                }
            }
            if received.bytes == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            message.done += received.bytes;
        }
        Ok(())
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

/// The two sockets between keeper and server. Whichever starts the other passes them as its
/// standard input and output.
pub struct Link {
    pub calls: Channel,
    pub events: Channel,
}

impl Link {
    pub fn to_child(command: &mut Command) -> io::Result<Link> {
        let (calls, child_calls) = UnixStream::pair()?;
        let (events, child_events) = UnixStream::pair()?;
        command.stdin(OwnedFd::from(child_calls)).stdout(OwnedFd::from(child_events));
        Ok(Link { calls: Channel::new(calls), events: Channel::new(events) })
    }

    /// Moves the sockets out of standard input and output, if that is what those are.
    pub fn to_parent() -> io::Result<Option<Link>> {
        let calls = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        let events = UnixStream::from(io::stdout().as_fd().try_clone_to_owned()?);
        if calls.local_addr().is_err() || events.local_addr().is_err() {
            return Ok(None);
        }
        let null = sys::null()?;
        rustix::stdio::dup2_stdin(&null)?;
        rustix::stdio::dup2_stdout(&null)?;
        Ok(Some(Link { calls: Channel::new(calls), events: Channel::new(events) }))
    }

    /// The keeper's end: it never waits for a server.
    pub fn non_blocking(self) -> io::Result<Link> {
        self.calls.socket.set_nonblocking(true)?;
        self.events.socket.set_nonblocking(true)?;
        Ok(self)
    }
}
