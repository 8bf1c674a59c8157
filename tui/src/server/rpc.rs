//! The JSON-RPC that a client speaks: the text of requests and answers, and the call that attaches it.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use serde_json::value::{RawValue, to_raw_value};
use troupe_proto::client::{IfAbsent, new_key};
use troupe_proto::error::Doing;
use troupe_proto::rpc::{Request, RequestKey, Response};
use troupe_proto::view::{Attach, Attached};
use troupe_proto::{Error, ErrorKind, Method, PROTOCOL, Result, fail};

use crate::Endpoint;

/// A client that loses this many servers in a row, each at once, is probably what kills them.
pub const QUICK_LOSSES: u32 = 50;

/// A stream, and what was read past the answer to `client.attach`.
pub type Connection = (UnixStream, Vec<u8>);

/// The text of a request whose id is its key.
pub fn request<M: Method>(params: &M, key: RequestKey) -> Result<String> {
    let encode = || {
        let (params, id) = (to_raw_value(params)?, to_raw_value(&key)?);
        let mut request = Request::notification(M::NAME, &params);
        (request.id, request.protocol, request.key) = (Some(&*id), Some(PROTOCOL), Some(key));
        serde_json::to_string(&request)
    };
    encode().doing("encode the request")
}

/// The key and the outcome in the text of a response.
pub fn response(text: &str) -> Result<(Option<RequestKey>, Result<&RawValue>)> {
    let response: Response = serde_json::from_str(text).doing("read the server's answer")?;
    let outcome = response.error.map_or(Ok(response.result.unwrap_or(RawValue::NULL)), Err);
    Ok((response.id.get().parse().ok(), outcome))
}

pub fn connect(endpoint: &Endpoint, attach: &Attach, if_absent: IfAbsent) -> Result<Connection> {
    let line = request(attach, new_key())? + "\n";
    for _ in 0..QUICK_LOSSES {
        let mut stream = BufReader::new((endpoint.connect)(if_absent)?);
        let mut answer = String::new();
        let sent = stream.get_mut().write_all(line.as_bytes());
        if sent.and_then(|()| stream.read_line(&mut answer)).is_err() || !answer.ends_with('\n') {
            std::thread::sleep(Duration::from_millis(10));
            continue;
        }
        let Attached { protocol } =
            serde_json::from_str(response(&answer)?.1?.get()).doing("read the server's answer")?;
        if protocol != PROTOCOL {
            fail!(
                Version,
                "the server speaks protocol {protocol} and this client {PROTOCOL}; \
                 run `troupe server restart` and attach again"
            );
        }
        let early = stream.buffer().to_vec();
        stream.get_ref().set_nonblocking(true).doing("set up the connection")?;
        return Ok((stream.into_inner(), early));
    }
    Err(keeps_closing())
}

pub fn keeps_closing() -> Error {
    ErrorKind::Failed.with("the server keeps closing the connection; see its log")
}
