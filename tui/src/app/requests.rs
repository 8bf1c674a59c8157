//! JSON-RPC requests through the link, and the input that must wait for their answers.

use std::time::{Duration, Instant};

use serde_json::value::RawValue;
use troupe_proto::client::new_key;
use troupe_proto::error::Doing;
use troupe_proto::layout::Place;
use troupe_proto::method::Manner;
use troupe_proto::rpc::RequestKey;
use troupe_proto::view::ToServer;
use troupe_proto::{ErrorKind, Method, Result};

use super::{App, Tone};
use crate::host::HostEvent;
use crate::server::rpc;

/// The longest that typing waits for the server.
const PATIENCE: Duration = Duration::from_secs(10);
const CURTAIN: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Requests {
    waiting: Vec<Waiting>,
    /// What input is waiting for, and until when. Keys typed straight after "new tab" belong in that tab.
    hold: Option<(Hold, Instant)>,
    /// Painting waits too, for a moment, so that the steps of a change are not seen one by one.
    pub curtain: Option<Instant>,
    /// The request for the first shell, whose block comes and goes again if it cannot start.
    pub first: Option<RequestKey>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Hold {
    Reply(RequestKey),
    Text,
}

type Answered = Box<dyn FnOnce(&mut App, Result<&RawValue>)>;

struct Waiting {
    key: RequestKey,
    /// The request, if it is safe to send to the next server.
    again: Option<String>,
    then: Answered,
}

impl Requests {
    pub fn hold(&mut self, hold: Hold) {
        self.hold = Some((hold, Instant::now() + PATIENCE));
        self.curtain.get_or_insert(Instant::now() + CURTAIN);
    }

    pub fn release(&mut self, done: Hold) {
        if self.hold.take_if(|(hold, _)| *hold == done).is_some() {
            self.curtain = None;
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.curtain.or(self.hold.map(|(_, due)| due))
    }

    pub fn expire(&mut self, now: Instant) {
        self.hold.take_if(|(_, due)| *due <= now);
        self.curtain.take_if(|due| *due <= now);
    }
}

impl App {
    /// Sends a request, and runs `then` with its reply. An error is shown to the user.
    pub fn request<M: Method>(
        &mut self,
        params: &M,
        then: impl FnOnce(&mut App, M::Reply) + 'static,
    ) -> Option<RequestKey> {
        let key = new_key();
        let text = rpc::request(params, key).map_err(|error| self.say(Tone::Error, error)).ok()?;
        let then = move |app: &mut App, reply: Result<&RawValue>| match reply
            .and_then(|json| serde_json::from_str(json.get()).doing("read the server's answer"))
        {
            Ok(reply) => then(app, reply),
            Err(error) => app.say(Tone::Error, error),
        };
        let again = (M::MANNER != Manner::Once).then(|| text.clone());
        self.requests.waiting.push(Waiting { key, again, then: Box::new(then) });
        self.server.link.send(ToServer::Request(text));
        Some(key)
    }

    /// Like [`App::request`], for a quick one that changes what later keys mean: they wait for it.
    pub fn ask<M: Method>(&mut self, params: &M, then: impl FnOnce(&mut App, M::Reply) + 'static) {
        // With the link down, waiting would keep the user from detaching or turning elsewhere.
        if let Some(key) = self.request(params, then).filter(|_| !self.outage_noted) {
            self.requests.hold(Hold::Reply(key));
        }
    }

    /// [`App::ask`], when only an error is of interest.
    pub fn tell<M: Method>(&mut self, params: &M) {
        self.ask(params, |_, _| {});
    }

    /// Starts a shell on a machine that has no block.
    pub(super) fn first_block(&mut self) {
        // The server must know our size first, to start the shell at it.
        self.show(Instant::now());
        self.new_block(self.server.link.endpoint().cwd.clone(), Place::default());
        self.requests.first = self.requests.waiting.last().map(|waiting| waiting.key);
    }

    pub(super) fn answered(&mut self, key: RequestKey, reply: Result<&RawValue>) {
        self.requests.release(Hold::Reply(key));
        if self.requests.first.take_if(|first| *first == key).is_some() {
            match reply {
                Err(error) => return self.leave_machine(Err(error)),
                Ok(_) => self.leave_if_empty(),
            }
        }
        if let Some(at) = self.requests.waiting.iter().position(|waiting| waiting.key == key) {
            (self.requests.waiting.remove(at).then)(self, reply);
        }
    }

    pub(super) fn ask_again(&mut self) {
        let waiting =
            self.requests.waiting.iter().map(|waiting| (waiting.key, waiting.again.clone()));
        for (key, again) in waiting.collect::<Vec<_>>() {
            let lost = "the server restarted, so that may not have been done";
            match again {
                Some(text) => self.server.link.send(ToServer::Request(text)),
                None => self.answered(key, Err(ErrorKind::OutcomeUnknown.with(lost))),
            }
        }
    }

    /// The next input that can be acted on. The host's reports never wait.
    pub(super) fn next_event(&mut self) -> Option<HostEvent> {
        let events = &mut self.host.events;
        if self.server.ready && self.requests.hold.is_none() {
            return events.pop_front();
        }
        let report =
            events.iter().take(256).position(|event| matches!(event, HostEvent::Report(_)));
        events.remove(report?)
    }
}
