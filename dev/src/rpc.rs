//! A script's connection to the socket: JSON-RPC, one object a line.

use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;

use serde_json::{Value, json};

use crate::DEADLINE;

pub struct Rpc {
    stream: BufReader<UnixStream>,
    last_id: u64,
}

impl Rpc {
    #[track_caller]
    pub(crate) fn connect(socket: &Path) -> Self {
        Self::over(UnixStream::connect(socket).expect("a server on the sandbox's socket"))
    }

    pub(crate) fn over(stream: UnixStream) -> Self {
        stream.set_read_timeout(Some(DEADLINE)).expect("a read time-out");
        stream.set_write_timeout(Some(DEADLINE)).expect("a write time-out");
        Self { stream: BufReader::new(stream), last_id: 0 }
    }

    /// The result of a call that must succeed. `Value::Null` sends no parameters.
    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        match self.try_call(method, params) {
            Ok(result) => result,
            Err(error) => panic!("{method} failed: {error}"),
        }
    }

    /// The result, or the error object. Notifications that come first are skipped.
    #[track_caller]
    pub fn try_call(&mut self, method: &str, params: Value) -> Result<Value, Value> {
        let id = self.request(method, params);
        loop {
            let mut reply = self.receive().expect("a reply before the connection closed");
            if reply["id"] == id {
                return match reply["error"].take() {
                    Value::Null => Ok(reply["result"].take()),
                    error => Err(error),
                };
            }
        }
    }

    /// Sends a request without waiting for its reply, and returns its id.
    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        let mut request = json!({"jsonrpc": "2.0", "id": self.last_id, "method": method});
        if !params.is_null() {
            request["params"] = params;
        }
        self.send_raw(format!("{request}\n")).expect("an open connection");
        self.last_id
    }

    pub fn send_raw(&mut self, bytes: impl AsRef<[u8]>) -> std::io::Result<()> {
        self.stream.get_mut().write_all(bytes.as_ref())
    }

    /// The next message, or `None` once the server has closed the connection.
    #[track_caller]
    pub fn receive(&mut self) -> Option<Value> {
        let mut line = String::new();
        match self.stream.read_line(&mut line) {
            Ok(0) => None,
            Ok(_) => Some(serde_json::from_str(&line).expect("a line of JSON")),
            Err(error) if error.kind() == ErrorKind::ConnectionReset => None,
            Err(error) => panic!("no message from the server: {error}"),
        }
    }
}
