//! Anthropic's Messages API.

use std::io;

use serde_json::{Value, json};

use super::{Dialect, Reply, Request, Response, Tool, items, new_id};

pub const DIALECT: Dialect = Dialect { prompt, answer };

fn prompt(body: &Value) -> Option<&str> {
    let recent =
        items(&body["messages"]).rev().take_while(|message| message["role"] != "assistant");
    let contents = recent.filter(|message| message["role"] == "user").map(|user| &user["content"]);
    let mut texts = contents.flat_map(|content| {
        let blocks = items(content).rev().filter_map(|block| block["text"].as_str());
        blocks.chain(content.as_str())
    });
    texts.find(|text| !text.starts_with("<system-reminder>"))
}

fn answer(request: &Request, reply: &Reply, mut response: Response) -> io::Result<()> {
    let call = reply.tool.clone().map(|tool| {
        let (name, input) = match tool {
            Tool::Shell(command) => ("Bash".to_owned(), json!({"command": command})),
            Tool::Named(name, input) => (name, input),
        };
        json!({"type": "tool_use", "id": new_id("toolu"), "name": name, "input": input})
    });
    let stop_reason = if call.is_some() { "tool_use" } else { "end_turn" };
    let usage = json!({"input_tokens": reply.tokens, "output_tokens": 20,
        "cache_creation_input_tokens": 0, "cache_read_input_tokens": 0});
    let mut message = json!({"id": new_id("msg"), "type": "message", "role": "assistant",
        "model": request.body["model"], "content": [], "stop_reason": null, "usage": usage});
    if request.body["stream"] != true {
        let text: String = reply.words().collect();
        message["content"] = json!([call.unwrap_or(json!({"type": "text", "text": text}))]);
        message["stop_reason"] = stop_reason.into();
        return response.json(200, &message);
    }

    let start = |block| json!({"type": "content_block_start", "index": 0, "content_block": block});
    let delta = |delta| json!({"type": "content_block_delta", "index": 0, "delta": delta});
    response.start_events()?;
    response.event(json!({"type": "message_start", "message": message}))?;
    if let Some(mut call) = call {
        let input = std::mem::replace(&mut call["input"], json!({})).to_string();
        response.event(start(call))?;
        response.event(delta(json!({"type": "input_json_delta", "partial_json": input})))?;
    } else {
        response.event(start(json!({"type": "text", "text": ""})))?;
        for word in reply.words() {
            response.event(delta(json!({"type": "text_delta", "text": word})))?;
        }
    }
    response.event(json!({"type": "content_block_stop", "index": 0}))?;
    let end = json!({"stop_reason": stop_reason, "stop_sequence": null});
    response.event(json!({"type": "message_delta", "delta": end, "usage": usage}))?;
    response.event(json!({"type": "message_stop"}))
}
