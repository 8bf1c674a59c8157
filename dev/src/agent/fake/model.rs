//! The fake agent's call to the mock API.

use std::env;
use std::io::{self, Write};
use std::net::{SocketAddr, TcpStream};

use serde_json::Value;

pub struct Failure {
    pub status: Option<u16>,
    pub kind: Value,
    pub message: String,
}

/// The model's message.
pub fn ask(body: &Value) -> Result<Value, Failure> {
    let (status, mut answer) = post(&body.to_string()).map_err(|error| Failure {
        status: None,
        kind: Value::Null,
        message: format!("API Error: {error}"),
    })?;
    if status == 200 {
        return Ok(answer);
    }
    let message = format!("API Error: {status} {}", answer["error"]["message"]);
    Err(Failure { status: Some(status), kind: answer["error"]["type"].take(), message })
}

fn post(body: &str) -> anyhow::Result<(u16, Value)> {
    let url = env::var("ANTHROPIC_BASE_URL").unwrap_or_default();
    let address = url.strip_prefix("http://").and_then(|rest| rest.parse::<SocketAddr>().ok());
    let Some(address) = address.filter(|address| address.ip().is_loopback()) else {
        anyhow::bail!("ANTHROPIC_BASE_URL does not name a mock API on loopback");
    };
    let (key, length) = (env::var("ANTHROPIC_API_KEY").unwrap_or_default(), body.len());
    let mut stream = TcpStream::connect(address)?;
    let head =
        format!("POST /v1/messages HTTP/1.1\r\nx-api-key: {key}\r\ncontent-length: {length}");
    stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
    let response = io::read_to_string(stream)?;
    let (head, body) = response.split_once("\r\n\r\n").unwrap_or_default();
    Ok((head.split(' ').nth(1).unwrap_or_default().parse()?, serde_json::from_str(body)?))
}
