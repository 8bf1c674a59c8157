//! `block.show`, over and over on one connection.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use super::prelude::*;

const REQUEST: &str =
    "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"block.show\",\"params\":{\"block\":\"b1\"}}\n";

pub const ROW: Row = Row {
    name: "requests",
    figures: &[
        Figure {
            title: "Requests on one connection, 100 at a time (per s)",
            goal: Goal::AtLeast(50_000.0),
        },
        Figure { title: "Requests on one connection, one at a time (per s)", goal: Goal::None },
    ],
    beside: &[],
    schedule: Interleaved(3),
    measure: |trial| {
        let sandbox = Sandbox::new();
        sandbox.new_block(&["--", "cat"]);
        let socket = UnixStream::connect(sandbox.socket()).expect("a server");
        [100, 1].map(|batch| rate(&socket, trial.size(20_000), batch)).into()
    },
};

fn rate(mut socket: &UnixStream, count: usize, batch: usize) -> f64 {
    let (requests, mut replies, mut reply) =
        (REQUEST.repeat(batch), BufReader::new(socket), String::new());
    let took = time(|| {
        for _ in 0..count / batch {
            socket.write_all(requests.as_bytes()).expect("an open connection");
            for _ in 0..batch {
                reply.clear();
                replies.read_line(&mut reply).expect("a reply");
                assert!(reply.contains("\"result\""), "{reply}");
            }
        }
    });
    count as f64 * 1000.0 / took
}
