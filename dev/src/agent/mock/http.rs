//! HTTP for the mock: one request a connection, answered with JSON or server-sent events.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use super::Request;

pub fn read_request(stream: &TcpStream) -> io::Result<Request> {
    let mut stream = BufReader::new(stream);
    let mut head = Vec::new();
    while stream.read_until(b'\n', &mut head)? > 2 {}
    let mut slots = [httparse::EMPTY_HEADER; 100];
    let mut parsed = httparse::Request::new(&mut slots);
    parsed.parse(&head).map_err(io::Error::other)?;
    let headers = parsed.headers.iter().map(|header| {
        (header.name.to_lowercase(), String::from_utf8_lossy(header.value).into_owned())
    });
    let mut request = Request {
        path: parsed.path.unwrap_or_default().to_owned(),
        headers: headers.collect(),
        body: Value::Null,
        prompt: String::new(),
    };
    let length = request.headers.get("content-length").and_then(|length| length.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    stream.read_exact(&mut body)?;
    request.body = serde_json::from_slice(&body).unwrap_or_default();
    Ok(request)
}

pub struct Response(pub TcpStream);

impl Response {
    pub fn json(mut self, code: u16, body: &Value) -> io::Result<()> {
        self.head(code, "application/json")?;
        self.0.write_all(body.to_string().as_bytes())
    }

    pub fn start_events(&mut self) -> io::Result<()> {
        self.head(200, "text/event-stream")
    }

    /// An event is named after its `type`, if it has one.
    pub fn event(&mut self, data: Value) -> io::Result<()> {
        let name = data["type"].as_str().map(|name| format!("event: {name}\n"));
        self.0.write_all(format!("{}data: {data}\n\n", name.unwrap_or_default()).as_bytes())
    }

    fn head(&mut self, code: u16, kind: &str) -> io::Result<()> {
        self.0.set_nodelay(true)?;
        let head =
            format!("HTTP/1.1 {code} Mock\r\ncontent-type: {kind}\r\nconnection: close\r\n\r\n");
        self.0.write_all(head.as_bytes())
    }
}
