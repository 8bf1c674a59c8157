//! Turns one line of JSON-RPC into a call of its handler, and the outcome into an answer.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use serde_json::value::{RawValue, to_raw_value};
use troupe_proto::error::Doing;
use troupe_proto::method::Manner;
use troupe_proto::rpc::{Request, Response};
use troupe_proto::text::clip;
use troupe_proto::{Error, ErrorKind, PROTOCOL, Result, VERSION, fail};

use super::{Call, Handler, Peer};
use crate::actor::blocking;
use crate::server::Server;

const MAX_BATCH: usize = 10_000;
/// A batch's answers go out together, so all of them are held at once.
const MAX_BATCH_ANSWERS: usize = 64 << 20;
/// Parsed, a value of two bytes takes dozens.
const MAX_VALUES: usize = 250_000;
/// A reply of more bytes is encoded on another thread, so that no echo waits for it.
const HEAVY: usize = 128 << 10;

type Work = BoxFuture<'static, Result<Box<RawValue>>>;
/// The rest of a request that waits. It gives the answer, which for a notification is empty.
type Later = BoxFuture<'static, Vec<u8>>;

/// Carries out the request or batch in `line`, and appends the answer, if it has one yet, to `out`.
/// One that waits is answered later, through the peer.
pub async fn answer(server: &Arc<Server>, peer: &Arc<Peer>, line: &[u8], out: &mut Vec<u8>) {
    let later = match line.trim_ascii_start().starts_with(b"[") {
        true => answer_batch(server, peer, line, out).await,
        false => answer_one(server, peer, line, out, check_values(line)).await,
    };
    if let Some(later) = later {
        let sender = peer.out.clone();
        peer.spawn(async move {
            let answer = later.await;
            if !answer.is_empty() {
                let _ = sender.send(answer).await;
            }
        });
    }
}

fn check_values(line: &[u8]) -> Result<()> {
    if line.len() > MAX_VALUES && count_values(line) > MAX_VALUES {
        fail!(TooLarge, "a request holds at most {MAX_VALUES} values; send it in parts");
    }
    Ok(())
}

/// Counts the commas outside strings, which takes no memory.
fn count_values(json: &[u8]) -> usize {
    let (mut count, mut rest, mut quoted) = (1, json, false);
    while let Some(at) = memchr::memchr3(b',', b'"', b'\\', rest) {
        count += usize::from(rest[at] == b',' && !quoted);
        quoted ^= rest[at] == b'"';
        rest = rest.get(at + 1 + usize::from(rest[at] == b'\\')..).unwrap_or_default();
    }
    count
}

async fn answer_batch(
    server: &Arc<Server>,
    peer: &Arc<Peer>,
    line: &[u8],
    out: &mut Vec<u8>,
) -> Option<Later> {
    let batch = read_batch(line).map_err(|error| refuse(error, out)).ok()?;
    let (mut answers, mut waiting, mut held) = (Vec::new(), Vec::new(), 0);
    for request in batch {
        let allowed = check_answers(held);
        let mut answer = Vec::new();
        waiting
            .extend(answer_one(server, peer, request.get().as_bytes(), &mut answer, allowed).await);
        held += answer.len();
        answers.push(answer);
        tokio::task::coop::consume_budget().await;
    }
    if waiting.is_empty() {
        write_list(answers, out);
        return None;
    }
    Some(Box::pin(async move {
        answers.extend(join_all(waiting).await);
        let mut list = Vec::new();
        write_list(answers, &mut list);
        list
    }))
}

fn check_answers(held: usize) -> Result<()> {
    if held > MAX_BATCH_ANSWERS {
        let limit = MAX_BATCH_ANSWERS >> 20;
        fail!(TooLarge, "not carried out: the batch's answers are over {limit} MB; send it again");
    }
    Ok(())
}

fn read_batch(line: &[u8]) -> Result<Vec<&RawValue>> {
    check_values(line)?;
    let batch: Vec<_> = serde_json::from_slice(line).map_err(|cause| unreadable(&cause))?;
    if !(1..=MAX_BATCH).contains(&batch.len()) {
        fail!(InvalidRequest, "a batch holds 1 to {MAX_BATCH} requests");
    }
    Ok(batch)
}

/// Notifications have no answer, and a batch of them has no list.
fn write_list(answers: Vec<Vec<u8>>, out: &mut Vec<u8>) {
    let start = out.len();
    for answer in answers.into_iter().filter(|answer| !answer.is_empty()) {
        out.push(if out.len() == start { b'[' } else { b',' });
        out.extend(answer);
    }
    out.extend((out.len() > start).then_some(b']'));
}

async fn answer_one(
    server: &Arc<Server>,
    peer: &Arc<Peer>,
    line: &[u8],
    out: &mut Vec<u8>,
    allowed: Result<()>,
) -> Option<Later> {
    let request: Request =
        serde_json::from_slice(line).map_err(|cause| refuse(unreadable(&cause), out)).ok()?;
    let call = Call {
        server: server.clone(),
        peer: peer.clone(),
        key: request.key,
        waited: request.waited.map(|w| w.0),
    };
    let outcome = match allowed.and_then(|()| prepare(&request, call)) {
        Ok((Manner::Waits, work)) => match peer.place_to_wait() {
            Ok(place) => {
                let id = request.id.map(ToOwned::to_owned);
                return Some(Box::pin(async move {
                    let (_place, mut answer) = (place, Vec::new());
                    write(id.as_deref(), work.await, &mut answer);
                    answer
                }));
            }
            Err(error) => Err(error),
        },
        Ok((_, work)) => work.await,
        Err(error) => Err(error),
    };
    write(request.id, outcome, out);
    None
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
    let work = async move {
        let reply = params.handle(&call).await?;
        let heavy = M::weigh(&reply) > HEAVY;
        let encode = move || to_raw_value(&reply).doing("encode the answer");
        if heavy { blocking(encode).await? } else { encode() }
    };
    let guarded = AssertUnwindSafe(work).catch_unwind().map(|outcome| {
        outcome.unwrap_or_else(|_| fail!(Failed, "{} panicked; see the server's log", M::NAME))
    });
    Ok((M::MANNER, guarded.boxed()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_in_strings_are_not_values() {
        assert_eq!(count_values(br#"["a,b", "\",", "\\", {"c": 1, "d": 2}]"#), 5);
        assert_eq!(count_values(br#""cut short \"#), 1);
    }
}
