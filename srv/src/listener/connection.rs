//! One connection: lines in, lines out.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::net::UnixStream;
use tokio::sync::mpsc;
use troupe_proto::ErrorKind;
use troupe_proto::rpc::MAX_REQUEST;

use super::{Peer, dispatch};
use crate::server::Server;
use crate::{procs, view};

const CHUNK: usize = 16 << 10;
/// After a request or an answer of this size, freed memory is given back to the system.
const HUGE: usize = 8 << 20;
const STUCK: Duration = Duration::from_secs(1);

struct Connection {
    server: Arc<Server>,
    peer: Arc<Peer>,
    stream: UnixStream,
    outgoing: mpsc::Receiver<Vec<u8>>,
    input: Vec<u8>,
    /// How much of `input` is known to hold no newline.
    searched: usize,
    /// The line being read was refused as too long.
    skipping: bool,
    output: Vec<u8>,
}

pub async fn serve(server: Arc<Server>, stream: UnixStream) {
    let ours = rustix::process::geteuid().as_raw();
    let Some(credentials) = stream.peer_cred().ok().filter(|peer| peer.uid() == ours) else {
        return tracing::warn!("refused a connection from another user");
    };
    let (peer, outgoing) = Peer::new(credentials.pid().and_then(|pid| pid.try_into().ok()));
    let (input, output) = (Vec::new(), Vec::new());
    let connection = Connection {
        server,
        peer: peer.clone(),
        stream,
        outgoing,
        input,
        searched: 0,
        skipping: false,
        output,
    };
    // An error here only means that the peer is gone.
    let _ = connection.run().await;
    peer.hang_up();
}

impl Connection {
    async fn run(mut self) -> io::Result<()> {
        loop {
            self.input.reserve(CHUNK);
            tokio::select! {
                read = self.stream.read_buf(&mut self.input) => {
                    let ended = read? == 0;
                    if ended {
                        self.input.push(b'\n');
                    }
                    self.answer_lines().await?;
                    if ended {
                        return self.finish().await;
                    }
                    let attach = self.peer.attach.lock().take();
                    if let Some(attach) = attach {
                        let Connection { server, peer, stream, outgoing, .. } = self;
                        // Boxed, so that other connections do not carry a view's state.
                        return Box::pin(view::serve(server, peer, attach, stream, outgoing)).await;
                    }
                }
                Some(message) = self.outgoing.recv() => self.send(message).await?,
            }
        }
    }

    async fn answer_lines(&mut self) -> io::Result<()> {
        let server = self.server.clone();
        let _admitted = server.socket.admit().await;
        let mut start = 0;
        while let Some(found) = memchr::memchr(b'\n', &self.input[self.searched..]) {
            let end = self.searched + found;
            let line = self.input[start..end].trim_ascii();
            (start, self.searched) = (end + 1, end + 1);
            let before = self.output.len();
            if !std::mem::take(&mut self.skipping) && !line.is_empty() {
                tokio::select! {
                    biased;
                    () = dispatch::answer(&server, &self.peer, line, &mut self.output) => {}
                    never = watch_for_leaving(&self.stream, &self.peer) => never,
                }
            }
            if self.output.len() > before {
                self.output.push(b'\n');
            }
            if self.output.len() > 4 * CHUNK {
                self.flush().await?;
            }
            // A long pipeline must not keep the terminals waiting.
            tokio::task::coop::consume_budget().await;
        }
        self.input.drain(..start);
        let held = self.input.capacity();
        if self.input.len() > MAX_REQUEST && !self.skipping {
            let limit = MAX_REQUEST >> 20;
            let error = ErrorKind::TooLarge.with(format_args!(
                "the request is over the limit of {limit} MB; send it in parts"
            ));
            dispatch::refuse(error, &mut self.output);
            self.output.push(b'\n');
            self.skipping = true;
        }
        if self.skipping || self.input.is_empty() {
            self.input.clear();
            self.input.shrink_to(2 * CHUNK);
            give_back(held);
        }
        self.searched = self.input.len();
        self.flush().await
    }

    /// The peer has sent all that it will. If it only half closed, as `socat` does, it still gets
    /// the answers that it waits for.
    async fn finish(mut self) -> io::Result<()> {
        if self.peer.is_idle() && self.outgoing.is_empty() {
            return Ok(());
        }
        let mut closed = pin!(closed(self.stream.as_fd().try_clone_to_owned()?));
        loop {
            tokio::select! {
                biased;
                Some(message) = self.outgoing.recv() => self.send(message).await?,
                closed = &mut closed => return closed,
                () = self.peer.idle() => return Ok(()),
            }
        }
    }

    async fn send(&mut self, mut message: Vec<u8>) -> io::Result<()> {
        message.push(b'\n');
        self.stream.write_all(&message).await?;
        let held = message.capacity();
        drop(message);
        give_back(held);
        Ok(())
    }

    async fn flush(&mut self) -> io::Result<()> {
        self.stream.write_all(&self.output).await?;
        let held = self.output.capacity();
        self.output.clear();
        self.output.shrink_to(8 * CHUNK);
        give_back(held);
        Ok(())
    }
}

/// Resolves once the peer can no longer read.
async fn closed(stream: OwnedFd) -> io::Result<()> {
    let watched = procs::register(stream, Interest::WRITABLE)?;
    loop {
        match watched.writable().await? {
            ready if ready.ready().is_write_closed() => return Ok(()),
            mut ready => ready.clear_ready(),
        }
    }
}

/// Nothing is read during a request, so one that is stuck would never learn that its peer has gone.
async fn watch_for_leaving(stream: &UnixStream, peer: &Peer) -> ! {
    tokio::time::sleep(STUCK).await;
    if let Ok(stream) = stream.as_fd().try_clone_to_owned()
        && closed(stream).await.is_ok()
    {
        peer.hang_up();
    }
    std::future::pending().await
}

fn give_back(freed: usize) {
    if freed > HUGE {
        procs::trim_memory();
    }
}
