//! The MCP tools, from a call written to `troupe mcp` to its answer.

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::time::Instant;

use super::{Scale, Stopwatch, Timing};
use crate::{Rpc, Sandbox, Value, json};

pub(super) fn measure(scale: Scale) -> Vec<Timing> {
    let sandbox = Sandbox::new();
    let mut watch = Stopwatch::set_up(&sandbox, scale);
    let (ours, theirs) = UnixStream::pair().expect("a socket pair");
    let pipe = || OwnedFd::from(theirs.try_clone().expect("a descriptor"));
    let mut child = sandbox.troupe(&["mcp"]).stdin(pipe()).stdout(pipe()).spawn().expect("troupe");
    watch.pids.push(child.id());
    let mut mcp = Rpc::over(ours);
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {},
        "clientInfo": {"name": "benchmark", "version": "1"}});
    mcp.call("initialize", hello);
    let ready = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    mcp.send_raw(format!("{ready}\n")).expect("an open connection");
    let mut call = |tool: &str, arguments: &Value| {
        let result = mcp.call("tools/call", json!({"name": tool, "arguments": arguments}));
        assert!(result["isError"] != true, "{tool}: {result}");
        Instant::now()
    };

    let count = scale.of(10);
    (0..count).for_each(|n| _ = call("presence", &json!({"as": format!("role{n}")})));
    let text = "Ten bytes.".repeat(10 * count);
    let facts: Value = (0..count).map(|n| (format!("key{n}"), "A short finding.")).collect();
    let blocks = |action| json!({"action": action, "block": "long", "lines": 10 * count});
    let calls = [
        ("MCP `presence`, 10 agents", "presence", json!({})),
        ("MCP `send`, 1 KB", "send", json!({"to": "role0", "text": text})),
        ("MCP `wait`, with mail there", "wait", json!({"as": "role0"})),
        ("MCP `read`, 1 KB", "read", json!({"as": "role0", "budget": text.len()})),
        ("MCP `facts`, 10 facts", "facts", json!({"share": facts, "all": true})),
        ("MCP `blocks` list", "blocks", blocks("list")),
        ("MCP `blocks` read, 100 lines", "blocks", blocks("read")),
        ("MCP `blocks` start", "blocks", json!({"action": "start", "command": ["cat"]})),
    ];
    for (title, tool, arguments) in calls {
        watch.time(title, drop, |()| call(tool, &arguments));
    }
    let _ = child.kill();
    let _ = child.wait();
    watch.timings
}
