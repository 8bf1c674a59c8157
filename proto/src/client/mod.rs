//! A blocking client that carries on across server restarts.

mod connect;

use std::io::{self, BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

pub use self::connect::{IfAbsent, connect, is_running, wait_until_gone};
use crate::error::Doing;
use crate::event::{Event, Subscribe};
use crate::method::Manner;
use crate::paths::Paths;
use crate::rpc::{MAX_REQUEST, Request, RequestKey, Response};
use crate::units::Seconds;
use crate::{ErrorKind, Method, PROTOCOL, Result, fail};

/// A request that loses this many servers in a row, each at once, is probably what kills them.
const QUICK_LOSSES: u32 = 20;

pub struct Client {
    paths: Paths,
    stream: BufReader<UnixStream>,
    line: String,
    hang_up: Option<HangUp>,
    /// Holds until a server has taken a request: the one that was reached may have been dying.
    if_absent: IfAbsent,
}

/// Lets another thread end a client's call.
#[derive(Clone, Default)]
pub struct HangUp(Arc<Mutex<(bool, Option<UnixStream>)>>);

impl HangUp {
    pub fn now(&self) {
        let (done, stream) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *done = true;
        stream.take().map(|stream| stream.shutdown(Shutdown::Both));
    }
}

/// A key for a new request. It fits a double, as JSON libraries need.
pub fn new_key() -> RequestKey {
    // The generator's own seed is the time and thread, which processes started together can share.
    fastrand::Rng::with_seed(fastrand::u64(..) ^ u64::from(std::process::id())).u64(1..1 << 53)
}

impl Client {
    pub fn connect(paths: &Paths, if_absent: IfAbsent) -> Result<Client> {
        let stream = BufReader::with_capacity(64 << 10, connect(paths, if_absent)?);
        Ok(Client { paths: paths.clone(), stream, line: String::new(), hang_up: None, if_absent })
    }

    /// This client, for as long as nobody hangs up.
    pub fn until(self, hang_up: HangUp) -> Result<Client> {
        match &mut *hang_up.0.lock().unwrap_or_else(PoisonError::into_inner) {
            (true, _) => fail!(Failed, "the call was cancelled"),
            (_, kept) => *kept = Some(self.stream.get_ref().try_clone().doing("connect")?),
        }
        Ok(Client { hang_up: Some(hang_up), ..self })
    }

    pub fn call<M: Method>(&mut self, params: &M) -> Result<M::Reply> {
        serde_json::from_str(self.call_raw(params)?.get()).doing("read the server's answer")
    }

    /// Like [`Client::call`], with the reply left as JSON.
    pub fn call_raw<M: Method>(&mut self, params: &M) -> Result<&RawValue> {
        let params = to_raw_value(params).doing("encode the request")?;
        self.exchange(M::NAME, M::MANNER, &params)
    }

    fn exchange(&mut self, method: &str, manner: Manner, params: &RawValue) -> Result<&RawValue> {
        if params.get().len() > MAX_REQUEST - 1024 {
            fail!(
                TooLarge,
                "the request is over the limit of {} MB; send it in parts",
                MAX_REQUEST >> 20
            );
        }
        let mut request = Request::notification(method, params);
        (request.id, request.protocol, request.key) =
            (Some(RawValue::NULL), Some(PROTOCOL), Some(new_key()));
        let first_sent = Instant::now();
        let mut quick_losses = 0;
        loop {
            let sent = Instant::now();
            let answered = self.write_line(&request).map(|()| self.try_read_line());
            // A reset says that the server went away with the request unread.
            let delivered = match &answered {
                Ok(Err(error)) => error.kind() != io::ErrorKind::ConnectionReset,
                written => written.is_ok(),
            };
            if delivered {
                self.if_absent = IfAbsent::Fail;
            }
            if let Ok(Ok(true)) = answered {
                break;
            }
            quick_losses = if sent.elapsed().as_millis() < 20 { quick_losses + 1 } else { 0 };
            if (delivered && manner == Manner::Once) || quick_losses == QUICK_LOSSES {
                fail!(
                    OutcomeUnknown,
                    "outcome unknown: the server went away during {method}; check before trying again"
                );
            }
            self.reconnect()?;
            if delivered || request.waited.is_some() {
                request.waited = Some(Seconds(first_sent.elapsed()));
            }
        }
        match serde_json::from_str(&self.line).doing("read the server's answer")? {
            Response { error: Some(error), .. } => Err(error),
            Response { result, .. } => Ok(result.unwrap_or(RawValue::NULL)),
        }
    }

    /// Hands each event after `since` to `each`, with its JSON, until `each` fails or the server stops.
    pub fn follow<E: From<crate::Error>>(
        &mut self,
        mut since: Option<u64>,
        mut each: impl FnMut(&Event, &RawValue) -> Result<(), E>,
    ) -> Result<(), E> {
        since = Some(self.call(&Subscribe { since })?.since);
        loop {
            while self.read_line() {
                let notification: Request =
                    serde_json::from_str(&self.line).doing("read an event")?;
                let json = notification.params.unwrap_or(RawValue::NULL);
                let event: Event = serde_json::from_str(json.get()).doing("read an event")?;
                since = Some(event.seq);
                each(&event, json)?;
            }
            match self.reconnect() {
                Err(error) if error.kind == ErrorKind::NoServer => return Ok(()),
                other => other?,
            }
            let subscribed = match self.call(&Subscribe { since }) {
                // A full disk or a damaged database has cost the new server its latest events.
                Err(error) if error.kind == ErrorKind::InvalidParams => {
                    self.call(&Subscribe { since: None })
                }
                other => other,
            };
            since = Some(subscribed?.since);
        }
    }

    /// Returns when the server closes this connection.
    pub fn wait_for_close(mut self) {
        while self.read_line() {}
    }

    fn reconnect(&mut self) -> Result<()> {
        let client =
            Client::connect(&self.paths, self.if_absent).map_err(|error| match error.kind {
                ErrorKind::NoServer => {
                    ErrorKind::NoServer.with("the server stopped; the next command starts it again")
                }
                _ => error,
            })?;
        *self = self.hang_up.clone().into_iter().try_fold(client, Client::until)?;
        Ok(())
    }

    fn write_line(&mut self, message: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        self.stream.get_mut().write_all(&line)
    }

    /// False if the connection ended before a whole line came.
    fn read_line(&mut self) -> bool {
        self.try_read_line().unwrap_or(false)
    }

    fn try_read_line(&mut self) -> io::Result<bool> {
        self.line.clear();
        self.stream.read_line(&mut self.line).map(|_| self.line.ends_with('\n'))
    }
}
