//! What a client can send: JSON-RPC lines, and the attach protocol's frames. No request is carried
//! out, since that would run programs and write files.

use std::sync::LazyLock;

use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use troupe_proto::Method;
use troupe_proto::rpc::{Request, Response};
use troupe_proto::view::{self, Input, MAX_FRAME, ToServer};
use troupe_proto::vt::{Key, Size};
use troupe_term::Terminal;

use super::{byte, piece};
use crate::view::Clients;

/// The input is read as a line, and as choices that make params in the shape of a method's schema.
/// Params that are accepted mean the same once they are written out again.
pub fn request(mut input: &[u8]) {
    static SCHEMA: LazyLock<Value> = LazyLock::new(troupe_proto::method::schema);
    if let Ok(request) = serde_json::from_slice::<Request>(input) {
        rewritten(&request.method, request.params.map_or("{}", RawValue::get));
        if let Some(id) = request.id {
            let answer = serde_json::to_string(&Response::new(id, Ok(RawValue::NULL))).unwrap();
            assert_eq!(serde_json::from_str::<Response>(&answer).unwrap().id.get(), id.get());
        }
    }
    let text = String::from_utf8_lossy(input);
    if let Ok(key) = text.parse::<Key>() {
        assert_eq!(key.to_string().parse::<Key>().unwrap(), key);
    }

    let methods = SCHEMA["methods"].as_object().unwrap();
    let (name, method) = methods.iter().nth(usize::from(byte(&mut input)) % methods.len()).unwrap();
    let params = invent(&method["params"], &SCHEMA, &mut input);
    if let Some(once) = rewritten(name, &params.to_string()) {
        assert_eq!(rewritten(name, &once.to_string()), Some(once), "{name}");
    }
}

fn rewritten(method: &str, params: &str) -> Option<Value> {
    fn rewrite<M: Method>(params: &str) -> Option<Value> {
        Some(serde_json::to_value(serde_json::from_str::<M>(params).ok()?).unwrap())
    }
    macro_rules! route {
        ($($name:literal $manner:ident $params:ty => $reply:ty;)*) => {
            match method {
                $($name => rewrite::<$params>(params),)*
                _ => None,
            }
        };
    }
    troupe_proto::method_table!(route)
}

/// A value that mostly fits `schema`, which is a part of `root`.
fn invent(schema: &Value, root: &Value, input: &mut &[u8]) -> Value {
    if let Some(name) = schema["$ref"].as_str() {
        return invent(root.pointer(&name[1..]).unwrap(), root, input);
    }
    let choice = usize::from(byte(input));
    let pick = |list: &Value| list.as_array().map(|list| list[choice % list.len()].clone());
    if let Some(word) = schema.get("const").cloned().or_else(|| pick(&schema["enum"])) {
        return word;
    }
    let branch = pick(&schema["anyOf"]).or_else(|| pick(&schema["oneOf"]));
    let branch = branch.filter(|_| !input.is_empty()).map(|branch| invent(&branch, root, input));
    let kind = pick(&schema["type"]).unwrap_or_else(|| schema["type"].clone());
    let text = |input: &mut &[u8]| String::from_utf8_lossy(piece(input)).into_owned();
    match (kind.as_str(), branch) {
        _ if choice == 255 => serde_json::from_slice(piece(input)).unwrap_or_default(),
        (Some("object"), branch) => {
            let mut members = Map::new();
            members.extend(branch.iter().filter_map(Value::as_object).flat_map(Map::clone));
            for (name, member) in schema["properties"].as_object().into_iter().flatten() {
                let required =
                    schema["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
                if required || byte(input) % 2 == 1 {
                    members.insert(name.clone(), invent(member, root, input));
                }
            }
            if let other @ Value::Object(_) = &schema["additionalProperties"] {
                members.insert(text(input), invent(other, root, input));
            }
            members.into()
        }
        (_, Some(branch)) => branch,
        (Some("array"), _) => {
            (0..choice % 4).map(|_| invent(&schema["items"], root, input)).collect()
        }
        (Some("string"), _) => text(input).into(),
        (Some("boolean"), _) => (choice % 2 == 1).into(),
        (Some("integer" | "number"), _) => json!(i64::from(byte(input) as i8) << (choice % 64)),
        _ => Value::Null,
    }
}

/// Frames to the server, after output that sets a program's input modes. A message is the same
/// once it is sent again, part of a frame is never taken for one, and no paste ends early.
pub fn frames(mut input: &[u8]) {
    let _ = view::decode::<ToServer>(&mut &*input, MAX_FRAME);
    let (mut terminal, mut clients) = (Terminal::new(Size::DEFAULT, 0), Clients::default());
    terminal.feed(piece(&mut input));
    clients.join(1);
    while !input.is_empty() {
        let body = piece(&mut input);
        let frame = [&(body.len() as u32).to_le_bytes(), body].concat();
        let short = view::decode::<ToServer>(&mut &frame[..frame.len() - 1], MAX_FRAME);
        assert_eq!(short, Ok(None));
        let Ok(Some(message)) = view::decode::<ToServer>(&mut &frame[..], MAX_FRAME) else {
            continue;
        };
        let mut again = Vec::new();
        view::encode(&message, &mut again).unwrap();
        assert_eq!(view::decode(&mut &again[..], MAX_FRAME), Ok(Some(message.clone())));
        match message {
            ToServer::Input(typed) | ToServer::Again(typed) => {
                clients.typed(1, typed.block, terminal.size());
                typed.inputs.iter().for_each(|input| encode(&terminal, input));
            }
            ToServer::Show(showing) => {
                for (_, size) in clients.show(1, showing, |_| Some((Size::MIN, true))) {
                    terminal.resize(size);
                }
            }
            ToServer::Colors(colors) => {
                terminal.set_host_colors(&colors);
                terminal.feed(b"\x1b]4;1;?\x07\x1b[?996n");
            }
            _ => {}
        }
    }
}

fn encode(terminal: &Terminal, input: &Input) {
    let mut out = Vec::new();
    match input {
        Input::Key(key) | Input::Escaped(key, _) => terminal.encode_key(*key, &mut out),
        Input::Mouse(mouse) => terminal.encode_mouse(*mouse, &mut out),
        Input::Paste(text) => {
            terminal.encode_paste(text, &mut out);
            if terminal.modes().bracketed_paste {
                assert_eq!(memchr::memmem::find(&out, b"\x1b[201~"), Some(out.len() - 6));
            }
        }
    }
}
