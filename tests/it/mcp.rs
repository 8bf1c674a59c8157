//! `troupe mcp`, spoken to as an agent CLI does.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Stdio};
use std::sync::mpsc::{Receiver, channel};

use troupe_dev::*;

struct Mcp {
    child: Child,
    input: Option<ChildStdin>,
    output: Receiver<String>,
    last_id: u64,
}

impl Mcp {
    fn start(sandbox: &Sandbox, options: &[&str]) -> Mcp {
        let mut command = sandbox.troupe(&[&["mcp"], options].concat());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (lines, (sender, output)) =
            (BufReader::new(child.stdout.take().unwrap()).lines(), channel());
        std::thread::spawn(move || {
            lines.map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        let mut mcp = Mcp { input: child.stdin.take(), child, output, last_id: 0 };
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {},
            "clientInfo": {"name": "editor", "version": "1.2"}});
        mcp.request("initialize", hello);
        assert_eq!(mcp.answer()["result"]["serverInfo"]["name"], "troupe");
        mcp.write(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        mcp
    }

    fn write(&mut self, message: Value) {
        writeln!(self.input.as_mut().unwrap(), "{message}").unwrap();
    }

    fn request(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.write(
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}),
        );
        self.last_id
    }

    fn begin(&mut self, tool: &str, arguments: Value) -> u64 {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    fn answer(&mut self) -> Value {
        serde_json::from_str(&self.output.recv_timeout(DEADLINE).unwrap()).unwrap()
    }

    fn text(&mut self) -> Result<String, String> {
        let result = self.answer()["result"].take();
        let text = result["content"][0]["text"].as_str().unwrap().to_owned();
        if result["isError"] == true { Err(text) } else { Ok(text) }
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Result<String, String> {
        self.begin(tool, arguments);
        self.text()
    }

    fn blocks(&mut self, action: &str, block: &str) -> Result<String, String> {
        self.call("blocks", json!({"action": action, "block": block}))
    }
}

impl Drop for Mcp {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn a_connection_is_a_presence_that_outlasts_the_server_and_ends_with_its_input() {
    let sandbox = Sandbox::new();
    let mut mcp = Mcp::start(&sandbox, &["--role", "reviewer"]);
    assert!(
        mcp.call("presence", json!({"message": "reading"})).unwrap().starts_with("You are a1.")
    );
    let me = &sandbox.json(&["who"])[0];
    assert_eq!(
        [&me["host"], &me["kind"], &me["role"], &me["message"]],
        ["editor 1.2", "editor", "reviewer", "reading"]
    );

    mcp.begin("wait", json!({}));
    assert_eq!(mcp.call("read", json!({})).unwrap(), "No unread mail.");
    sandbox.kill_server();
    sandbox.ok(&["mail", "send", "reviewer", "hello"]);
    assert_eq!(mcp.text().unwrap(), "1 unread; call `read`.");
    assert_eq!(mcp.call("read", json!({"as": "scout"})).unwrap(), "No unread mail.");

    sandbox.ok(&["server", "stop"]);
    assert!(mcp.call("read", json!({})).unwrap_err().contains("no server is running"));
    sandbox.ok(&["ls"]);
    assert_eq!(
        mcp.call("read", json!({})).unwrap(),
        "[mail m1 from user to a1, general]\n> hello\n"
    );

    mcp.begin("wait", json!({}));
    mcp.input = None;
    wait_until("it ends", || mcp.child.try_wait().unwrap().is_some());
    assert_eq!(sandbox.json(&["who"])[0]["status"], "finished");
}

#[test]
fn a_bad_call_fails_alone() {
    let sandbox = Sandbox::new();
    let (mut mcp, mut other) = (Mcp::start(&sandbox, &[]), Mcp::start(&sandbox, &[]));
    assert!(mcp.call("send", json!({"to": "user"})).unwrap_err().contains("missing field `text`"));
    assert!(mcp.call("read", json!({"as": "a2"})).unwrap_err().contains("held by another"));
    assert!(
        mcp.call("memory", json!({"name": "n", "text": "t"})).unwrap_err().contains("in a block")
    );
    mcp.begin("dance", json!({}));
    assert_eq!(mcp.answer()["error"]["code"], -32602);
    let too_long = mcp.begin("send", json!({"to": "user", "text": "x".repeat(16 << 20)}));
    let refusal = mcp.answer();
    assert_eq!(json!([refusal["id"], refusal["error"]["code"]]), json!([too_long, -32600]));
    assert_eq!(
        mcp.call("facts", json!({"share": {"port": "80"}})).unwrap(),
        "Shared 1.\nNo new facts."
    );
    assert_eq!(other.call("facts", json!({})).unwrap(), "[fact from a1, general]\n> port=80\n");
}

#[test]
fn an_agent_starts_only_so_many_blocks_and_ends_only_its_own() {
    let sandbox = Sandbox::new();
    sandbox.config("[limits]\nhelpers = 2\n");
    let users = sandbox.new_block(&["--", "cat"]);
    let mut mcp = Mcp::start(&sandbox, &[]);
    let start = |name: &str| json!({"action": "start", "block": name, "command": ["sh", "-c", "echo out; exit 3"]});
    mcp.call("blocks", start("one")).unwrap();
    mcp.call("blocks", start("two")).unwrap();
    sandbox.kill_server();
    assert!(mcp.call("blocks", start("three")).unwrap_err().contains("limits.helpers"));
    assert!(mcp.blocks("wait", "one").unwrap().contains(r#""exit_code":3"#));
    assert_eq!(mcp.blocks("read", "one").unwrap(), "[its output]\n> out\n");
    mcp.blocks("start", "one").unwrap();
    sandbox.wait_screen("one", |screen| screen.matches("out").count() == 2);
    for action in ["stop", "remove"] {
        assert!(mcp.blocks(action, &users).unwrap_err().contains("did not start"));
        assert!(
            Mcp::start(&sandbox, &[]).blocks(action, "one").unwrap_err().contains("did not start")
        );
        mcp.blocks(action, "one").unwrap();
    }
    mcp.call("blocks", start("three")).unwrap();
    assert_eq!(sandbox.json(&["show", &users])["status"], "running");
}
