//! Google's Gemini API.

use std::io;

use serde_json::{Value, json};

use super::{Dialect, Reply, Request, Response, Tool, items};

pub const DIALECT: Dialect = Dialect { prompt, answer };

fn prompt(body: &Value) -> Option<&str> {
    items(&items(&body["contents"]).next_back()?["parts"]).next_back()?["text"].as_str()
}

fn answer(request: &Request, reply: &Reply, mut response: Response) -> io::Result<()> {
    let chunk = |part: Value, finish: Option<&str>| {
        json!({"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": finish}],
            "usageMetadata": {"promptTokenCount": reply.tokens, "candidatesTokenCount": 20,
                "totalTokenCount": reply.tokens + 20}})
    };
    if !request.path.contains(":stream") {
        return response.json(200, &chunk(json!({"text": reply.text}), Some("STOP")));
    }
    response.start_events()?;
    let call = |name: &str, input: &Value| json!({"functionCall": {"name": name, "args": input}});
    let last = match &reply.tool {
        Some(Tool::Shell(command)) => call("run_shell_command", &json!({"command": command})),
        Some(Tool::Named(name, input)) => call(name, input),
        None => {
            for word in reply.words() {
                response.event(chunk(json!({"text": word}), None))?;
            }
            json!({"text": ""})
        }
    };
    response.event(chunk(last, Some("STOP")))
}
