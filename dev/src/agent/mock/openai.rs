//! OpenAI's Responses API.

use std::io;

use serde_json::{Value, json};

use super::{Dialect, Reply, Request, Response, Tool, items, new_id};

pub const DIALECT: Dialect = Dialect { prompt, answer };

fn prompt(body: &Value) -> Option<&str> {
    let from_model = |item: &Value| item["role"] == "assistant" || item["type"] == "function_call";
    let mut recent = items(&body["input"]).rev().take_while(|item| !from_model(item));
    items(&recent.find(|item| item["role"] == "user")?["content"]).next_back()?["text"].as_str()
}

fn answer(_: &Request, reply: &Reply, mut response: Response) -> io::Result<()> {
    let id = new_id("resp");
    response.start_events()?;
    response.event(json!({"type": "response.created", "response": {"id": id}}))?;
    let item = match reply.tool.clone() {
        Some(Tool::Named(name, input)) => call(&name, &input),
        // Asking to leave the sandbox is what makes Codex ask its user.
        Some(Tool::Shell(command)) => call(
            "exec_command",
            &json!({"cmd": command, "sandbox_permissions": "require_escalated",
                "justification": "Run it?"}),
        ),
        None => {
            let mut item =
                json!({"type": "message", "id": new_id("msg"), "role": "assistant", "content": []});
            response.event(json!({"type": "response.output_item.added", "item": item}))?;
            for word in reply.words() {
                response.event(json!({"type": "response.output_text.delta",
                    "item_id": item["id"], "delta": word}))?;
            }
            item["content"] = json!([{"type": "output_text", "text": reply.text}]);
            item
        }
    };
    response.event(json!({"type": "response.output_item.done", "item": item}))?;
    let usage = json!({"input_tokens": reply.tokens, "output_tokens": 20,
        "total_tokens": reply.tokens + 20});
    response.event(json!({"type": "response.completed", "response": {"id": id, "usage": usage}}))
}

fn call(name: &str, input: &Value) -> Value {
    // Where Claude Code has `mcp__SERVER__TOOL`, Codex has a namespace and a name.
    let (namespace, name) = name.rsplit_once("__").map_or((None, name), |(of, it)| (Some(of), it));
    json!({"type": "function_call", "call_id": new_id("call"), "namespace": namespace, "name": name,
        "arguments": input.to_string()})
}
