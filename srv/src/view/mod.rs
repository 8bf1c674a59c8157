//! The server's side of an attached client: one task that takes its input and sends what it lacks.
//!
//! Screens, blocks and the layout are never queued. When the client has room, it is sent how they
//! differ from what it has, so a slow client skips frames and holds up nobody.

mod clients;
mod listing;
mod news;
mod pages;
mod pane;
mod seat;

use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Instant;

use futures_util::future::{OptionFuture, select_all};
use rustix::buffer::spare_capacity;
use rustix::io::Errno;
use tokio::io::Interest;
use tokio::net::UnixStream;
use tokio::sync::mpsc;
use troupe_proto::rpc::{Request, Response};
use troupe_proto::view::{self, Attach, Attached, MAX_FRAME, Showing, ToClient, ToServer, WINDOW};
use troupe_proto::worktree::{Diff, Measure};
use troupe_proto::{BlockId, ErrorKind, Method, PROTOCOL, Result};

pub use self::clients::Clients;
use self::listing::Listing;
use self::pages::Pages;
use self::pane::Pane;
use self::seat::Seat;
use crate::actor::blocking;
use crate::blocks::{self, Signal};
use crate::layout;
use crate::listener::{self, Call, Handler, Peer};
use crate::procs;
use crate::server::Server;

const CHUNK: usize = 16 << 10;

impl Handler for Attach {
    async fn handle(self, call: &Call) -> Result<Attached> {
        if let Some(block) = call.block() {
            return Err(nested(block.id));
        }
        if !self.read_only {
            let env = call.env_or(None);
            // A client on another machine names none, and its ssh may have forwarded one.
            let agent = self.ssh_auth_sock.clone().or(env.get("SSH_AUTH_SOCK").map(Into::into));
            if let Some(Err(error)) = agent.map(|agent| blocks::use_ssh_agent(&call.server, &agent))
            {
                call.server.events.notice(None, error);
            }
            blocks::bring_back(&call.server, &env).await;
        }
        // A client is the user to the registry, even one that runs inside a block.
        let _ = call.peer.caller.set(Arc::default());
        *call.peer.attach.lock() = Some(self);
        Ok(Attached { protocol: PROTOCOL })
    }
}

fn nested(block: BlockId) -> troupe_proto::Error {
    ErrorKind::Refused.with(format_args!(
        "this is {block} of the same server, which would show itself; `troupe layout focus B` switches blocks"
    ))
}

/// Turns the client that was used last to a block.
pub fn steer(server: &Server, block: BlockId, zoom: bool) {
    if let Ok(block) = server.blocks.get(block) {
        block.signal(Signal::Focus { zoom });
    }
}

struct View {
    server: Arc<Server>,
    peer: Arc<Peer>,
    seat: Option<Seat>,
    mail: mpsc::Sender<ToClient>,
    panes: Vec<Pane>,
    /// To be echoed once its screens are sent.
    showing: Option<Showing>,
    pages: Option<Pages>,
    listing: Listing,
    out: Vec<u8>,
    /// Bytes of frames that the client has not acknowledged, whether written yet or not.
    in_flight: usize,
}

/// Serves a client until it goes. `answers` carries the replies to its requests that wait.
pub async fn serve(
    server: Arc<Server>,
    peer: Arc<Peer>,
    attach: Attach,
    stream: UnixStream,
    mut answers: mpsc::Receiver<Vec<u8>>,
) -> io::Result<()> {
    let (mail, mut mailbox) = mpsc::channel(4);
    let seat = (!attach.read_only).then(|| Seat::take(server.clone(), attach.client));
    let _relays = news::relay(&server, &attach, seat.as_ref().map(|seat| seat.id), &mail);
    let mut view = View {
        listing: Listing::new(server.clone()),
        server,
        peer,
        seat,
        mail,
        panes: Vec::new(),
        showing: None,
        pages: None,
        out: Vec::new(),
        in_flight: 0,
    };
    let stream = procs::register(stream.into_std()?.into(), Interest::READABLE)?;
    let mut input = Vec::new();
    loop {
        if view.in_flight < WINDOW {
            view.catch_up(Instant::now());
        }
        if !view.out.is_empty() {
            match rustix::io::write(&stream, &view.out) {
                Ok(count) => drop(view.out.drain(..count)),
                Err(Errno::AGAIN | Errno::INTR) => {}
                // It has gone, but what it typed last may still be there to read.
                Err(_) => view.out.clear(),
            }
        }
        if view.out.is_empty() {
            view.out.shrink_to(WINDOW);
        }
        input.reserve(CHUNK);
        let open = view.in_flight < WINDOW;
        let due = view.panes.iter().filter_map(Pane::due).chain(view.listing.due()).min();
        let changed = async {
            match &mut view.panes[..] {
                [] => std::future::pending().await,
                [pane] => pane.changed().await,
                panes => {
                    drop(select_all(panes.iter_mut().map(|pane| Box::pin(pane.changed()))).await)
                }
            }
        };
        tokio::select! {
            ready = stream.readable() => {
                let room = input.capacity() - input.len();
                match rustix::io::read(&stream, spare_capacity(&mut input)) {
                    Ok(0) => return Ok(()),
                    Ok(read) if read == room => {}
                    // A short read has taken all that there was.
                    Ok(_) | Err(Errno::AGAIN) => ready?.clear_ready(),
                    Err(error) => return Err(error.into()),
                }
                let mut rest = &input[..];
                while let Some(message) = view::decode(&mut rest, MAX_FRAME).map_err(io::Error::other)? {
                    view.take(message);
                }
                input.drain(..input.len() - rest.len());
                if input.is_empty() {
                    input.shrink_to(2 * CHUNK);
                }
            }
            () = changed, if open => {}
            ready = procs::writable(stream.as_fd()), if !view.out.is_empty() => ready?,
            Some(()) = OptionFuture::from(due.map(|due| tokio::time::sleep_until(due.into()))), if open => {}
            () = view.listing.changed(), if open => {}
            Some(message) = mailbox.recv(), if open => view.tell(&message),
            Some(answer) = answers.recv(), if open => view.tell(&reply(answer)),
        }
    }
}

fn reply(answer: Vec<u8>) -> ToClient {
    ToClient::Reply(String::from_utf8(answer).unwrap_or_default())
}

impl View {
    fn take(&mut self, message: ToServer) {
        match message {
            ToServer::Input(typed) => {
                self.seat.iter_mut().for_each(|seat| seat.input(&typed, false));
                self.panes
                    .iter_mut()
                    .filter(|pane| pane.block.id == typed.block)
                    .for_each(Pane::expect_echo);
            }
            ToServer::Again(typed) => {
                self.seat.iter_mut().for_each(|seat| seat.input(&typed, true))
            }
            ToServer::Show(showing) => self.show(showing),
            ToServer::Colors(colors) => {
                self.seat.iter().for_each(|seat| seat.set_colors(colors.clone()))
            }
            ToServer::Ack(bytes) => self.in_flight = self.in_flight.saturating_sub(bytes),
            ToServer::Request(line) => self.request(line),
            ToServer::Freeze(id) => {
                let (pages, frozen) =
                    self.server.blocks.get(id).ok().map(|block| Pages::freeze(&block)).unzip();
                self.pages = pages;
                self.send(&ToClient::Frozen(frozen));
            }
            ToServer::Older { block, before, far } => {
                // What was frozen for an earlier connection went with it.
                let again = || Some(Pages::freeze(&*self.server.blocks.get(block).ok()?).0);
                self.pages = self.pages.take().or_else(again);
                let (pages, mail) = (self.pages.clone(), self.mail.clone());
                self.peer.spawn(async move {
                    let page = blocking(move || pages.map(|pages| pages.before(before, far))).await;
                    let _ =
                        mail.send(ToClient::Page(page.ok().flatten().unwrap_or_default())).await;
                });
            }
            ToServer::Thaw => self.pages = None,
        }
    }

    fn show(&mut self, showing: Showing) {
        let mut old = std::mem::take(&mut self.panes);
        for (id, _) in showing.panes.iter().take(troupe_proto::layout::MAX_PANES) {
            let kept =
                old.iter().position(|pane| pane.block.id == *id).map(|at| old.swap_remove(at));
            self.panes.extend(kept.or_else(|| self.server.blocks.get(*id).ok().map(Pane::new)));
        }
        self.panes.iter_mut().for_each(Pane::expect_echo);
        if let Some(seat) = &self.seat {
            seat.show(showing.clone());
        }
        self.showing = Some(showing);
    }

    /// Each request is a task of its own, which a detach does not cut short.
    fn request(&mut self, line: String) {
        let request = serde_json::from_str::<Request>(&line).ok();
        // These change nothing, and a client sends the first with no user at its keys.
        let only_looks =
            |request: &Request| [Measure::NAME, Diff::NAME].contains(&&*request.method);
        match &self.seat {
            _ if request.as_ref().is_some_and(only_looks) => {}
            Some(seat) => seat.used(),
            None => {
                let refusal = request.and_then(|request| request.id).map(|id| {
                    Response::new(id, Err(ErrorKind::Refused.with("this client is read-only")))
                });
                return self.send(&reply(serde_json::to_vec(&refusal).unwrap_or_default()));
            }
        }
        let (server, peer, mail) = (self.server.clone(), self.peer.clone(), self.mail.clone());
        tokio::spawn(async move {
            let admitted = server.socket.admit().await;
            let mut answer = Vec::new();
            // The request may depend on what the client said just before, and its reply on the layout.
            let _ = layout::settled(&server).await;
            listener::answer(&server, &peer, line.as_bytes(), &mut answer).await;
            let _ = layout::settled(&server).await;
            drop(admitted);
            if !answer.is_empty() {
                let _ = mail.send(reply(answer)).await;
            }
        });
    }

    fn send(&mut self, message: &ToClient) {
        let before = self.out.len();
        if let Err(error) = view::encode(message, &mut self.out) {
            tracing::warn!(%error);
        }
        self.in_flight += self.out.len() - before;
    }

    /// Sends a message that may speak of blocks which the client has yet to hear of.
    fn tell(&mut self, message: &ToClient) {
        self.send_listing(Instant::now(), true);
        self.send(message);
    }

    fn catch_up(&mut self, now: Instant) {
        self.send_listing(now, self.showing.is_some());
        for index in 0..self.panes.len() {
            if let Some(update) = self.panes[index].update(now) {
                self.send(&ToClient::Screen(update));
            }
        }
        if let Some(showing) = self.showing.take() {
            self.send(&ToClient::Shown(showing));
        }
    }

    fn send_listing(&mut self, now: Instant, waiting: bool) {
        for message in self.listing.update(now, waiting).iter().flatten() {
            self.send(message);
        }
    }
}
