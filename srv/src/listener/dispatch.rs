//! Turns one line of JSON-RPC into a call of its handler, and the outcome into an answer.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::value::{RawValue, to_raw_value};
use troupe_proto::error::Doing;
use troupe_proto::method::Manner;
use troupe_proto::rpc::{Request, Response};
use troupe_proto::text::clip;
use troupe_proto::{Error, ErrorKind, PROTOCOL, Result, VERSION, fail};

use super::{Call, Handler, Peer};
use crate::server::Server;

const MAX_WAITING: usize = 4096;
const MAX_BATCH: usize = 10_000;

type Work = BoxFuture<'static, Result<Box<RawValue>>>;

/// Carries out the request or batch in `line`, and appends the answer, if it has one yet, to `out`.
/// A request that waits is answered later, through the peer.
pub async fn answer(server: &Arc<Server>, peer: &Arc<Peer>, line: &[u8], out: &mut Vec<u8>) {
    if !line.trim_ascii_start().starts_with(b"[") {
        return answer_one(server, peer, line, out, false).await;
    }
    let batch = match serde_json::from_slice::<Vec<&RawValue>>(line) {
        Ok(batch) if (1..=MAX_BATCH).contains(&batch.len()) => batch,
        Ok(_) => {
            return refuse(
                ErrorKind::InvalidRequest
                    .with(format_args!("a batch holds 1 to {MAX_BATCH} requests")),
                out,
            );
        }
        Err(cause) => return refuse(unreadable(&cause), out),
    };
    let mut answers = Vec::new();
    for request in batch {
        let mut answer = Vec::new();
        answer_one(server, peer, request.get().as_bytes(), &mut answer, true).await;
        answers.extend((!answer.is_empty()).then_some(answer));
    }
    if !answers.is_empty() {
        out.extend([&b"["[..], &answers.join(&b','), b"]"].concat());
    }
}

async fn answer_one(
    server: &Arc<Server>,
    peer: &Arc<Peer>,
    line: &[u8],
    out: &mut Vec<u8>,
    in_batch: bool,
) {
    let request: Request = match serde_json::from_slice(line) {
        Ok(request) => request,
        Err(cause) => return refuse(unreadable(&cause), out),
    };
    let call = Call {
        server: server.clone(),
        peer: peer.clone(),
        key: request.key,
        waited: request.waited.map(|w| w.0),
    };
    let outcome = match prepare(&request, call) {
        Ok((Manner::Waits, _)) if peer.task_count() >= MAX_WAITING => Err(ErrorKind::TooLarge
            .with(format_args!("{MAX_WAITING} requests are already waiting on this connection"))),
        Ok((Manner::Waits, work)) if !in_batch => {
            let (id, sender) = (request.id.map(ToOwned::to_owned), peer.out.clone());
            return peer.spawn(async move {
                let mut answer = Vec::new();
                write(id.as_deref(), work.await, &mut answer);
                if !answer.is_empty() {
                    let _ = sender.send(answer).await;
                }
            });
        }
        Ok((_, work)) => work.await,
        Err(error) => Err(error),
    };
    write(request.id, outcome, out);
}

/// Answers a line that is not a request.
pub fn refuse(error: Error, out: &mut Vec<u8>) {
    write(Some(RawValue::NULL), Err(error), out);
}

fn write(id: Option<&RawValue>, outcome: Result<Box<RawValue>>, out: &mut Vec<u8>) {
    if let Some(id) = id {
        // A message may quote its request, which may be huge.
        let outcome =
            outcome.as_deref().map_err(|error| error.kind.with(clip(&error.message, 2000)));
        let _ = serde_json::to_writer(out, &Response::new(id, outcome));
    }
}

fn unreadable(cause: &serde_json::Error) -> Error {
    let kind = if cause.is_data() { ErrorKind::InvalidRequest } else { ErrorKind::Parse };
    kind.with(format_args!("not a JSON-RPC 2.0 request: {cause}; send one JSON object per line"))
}

fn prepare(request: &Request, call: Call) -> Result<(Manner, Work)> {
    if request.jsonrpc != "2.0" {
        fail!(InvalidRequest, "\"jsonrpc\" must be \"2.0\"");
    }
    if let Some(theirs) = request
        .protocol
        .filter(|&theirs| theirs != PROTOCOL && !request.method.starts_with("server."))
    {
        fail!(
            Version,
            "this client speaks protocol {theirs} and the server (troupe {VERSION}) protocol {PROTOCOL}; run `troupe server restart` with the newer binary, which keeps every program running"
        );
    }
    let params = request.params.map(RawValue::get).filter(|params| *params != "[]").unwrap_or("{}");
    macro_rules! route {
        ($($name:literal $manner:ident $params:ty => $reply:ty;)*) => {
            match &*request.method {
                $($name => work::<$params>(params, call),)*
                other => fail!(UnknownMethod, "no method {other:?}; `troupe api schema` lists them"),
            }
        };
    }
    troupe_proto::method_table!(route)
}

fn work<M: Handler>(params: &str, call: Call) -> Result<(Manner, Work)> {
    let params: M = serde_json::from_str(params).map_err(|cause| {
        ErrorKind::InvalidParams.with(format_args!("bad params for {}: {cause}", M::NAME))
    })?;
    let work = async move { to_raw_value(&params.handle(&call).await?).doing("encode the answer") };
    let guarded = AssertUnwindSafe(work).catch_unwind().map(|outcome| {
        outcome.unwrap_or_else(|_| fail!(Failed, "{} panicked; see the server's log", M::NAME))
    });
    Ok((M::MANNER, guarded.boxed()))
}
