//! Gives the TUI its links to other machines.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use serde_json::value::{RawValue, to_raw_value};
use troupe_proto::block::Show;
use troupe_proto::client::IfAbsent;
use troupe_proto::config::Config;
use troupe_proto::error::Doing;
use troupe_proto::rpc::{Request, Response};
use troupe_proto::{BlockId, BlockInfo, ErrorKind, Method, Result};
use troupe_tui::Endpoint;

use super::{Host, Order, Prompts, Session};

/// The machine to show first, the rest, and `block` on the first.
///
/// Of several, that is whichever answers first, so that a dead one holds up nothing.
pub fn reach(
    names: &[String],
    config: &Config,
    block: Option<String>,
) -> Result<(Endpoint, Vec<Endpoint>, Option<BlockId>)> {
    let mut hosts = names.iter().map(|name| Host::new(name, config)).collect::<Result<Vec<_>>>()?;
    let racing = if block.is_some() { 1 } else { hosts.len() };
    let prompts = if racing == 1 { Prompts::Allowed } else { Prompts::Never };
    let (sender, answers) = mpsc::channel();
    for (nth, host) in hosts.iter().take(racing).cloned().enumerate() {
        let sender = sender.clone();
        thread::spawn(move || {
            drop(sender.send(host.connect(IfAbsent::Start, prompts).map(|stream| (nth, stream))))
        });
    }
    drop(sender);
    let mut outcome = Err(ErrorKind::Failed.with("no host answered"));
    while outcome.is_err()
        && let Ok(next) = answers.recv()
    {
        outcome = next;
    }
    let (nth, stream) = outcome?;
    let block = block.map(|block| look_up(&stream, block)).transpose()?;
    let first = hosts.remove(nth).endpoint(Some(stream));
    Ok((first, hosts.into_iter().map(|host| host.endpoint(None)).collect(), block))
}

fn look_up(mut stream: &UnixStream, block: String) -> Result<BlockId> {
    let mut answer = String::new();
    let mut ask = || -> std::io::Result<usize> {
        let params = to_raw_value(&Show { block: block.clone() })?;
        let request =
            Request { id: Some(RawValue::NULL), ..Request::notification(Show::NAME, &params) };
        stream.write_all((serde_json::to_string(&request)? + "\n").as_bytes())?;
        BufReader::new(stream).read_line(&mut answer)
    };
    ask().doing("ask the server")?;
    let Response { result, error, .. } =
        serde_json::from_str(&answer).doing("read the server's answer")?;
    let json = error.map_or(Ok(result.unwrap_or(RawValue::NULL)), Err)?;
    Ok(serde_json::from_str::<BlockInfo>(json.get()).doing("read the server's answer")?.id)
}

impl Host {
    /// `first` is used before any new link is made, since only it could ask for a password.
    pub fn endpoint(self, first: Option<UnixStream>) -> Endpoint {
        let (host, first) = (Some(self.name.clone()), Mutex::new(first));
        let connect = move |if_absent| match first.lock().ok().and_then(|mut first| first.take()) {
            Some(stream) => Ok(stream),
            None => self.connect(if_absent, Prompts::Never),
        };
        Endpoint { host, connect: Arc::new(connect), env: None, cwd: None }
    }

    fn connect(&self, if_absent: IfAbsent, prompts: Prompts) -> Result<UnixStream> {
        let mut session = Session::open(self, prompts)?;
        session.send(&Order::Connect { start: if_absent == IfAbsent::Start })?;
        session.answer()
    }
}
