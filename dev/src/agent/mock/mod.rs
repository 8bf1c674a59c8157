//! A model API on loopback that speaks Anthropic's, OpenAI's and Google's dialects.

mod anthropic;
mod gemini;
mod http;
mod openai;
mod script;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use parking_lot::{Condvar, Mutex};
use serde_json::{Value, json};

use self::http::Response;
pub use self::script::{Reply, Tool};
use crate::eventually;

/// One call to the model.
#[derive(Clone, Debug)]
pub struct Request {
    pub path: String,
    /// Names are in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Value,
    /// The user's last text since the model last spoke. Empty if only a tool's result came.
    pub prompt: String,
}

impl Request {
    /// Whether this is part of a conversation. Side calls, such as for a title, offer no tools.
    pub fn is_turn(&self) -> bool {
        self.body["tools"].as_array().is_some_and(|tools| !tools.is_empty())
    }

    /// Every string in the body, a line each: all that reached the model.
    pub fn text(&self) -> String {
        fn strings(value: &Value) -> Vec<&str> {
            match value {
                Value::String(text) => vec![text],
                Value::Array(items) => items.iter().flat_map(strings).collect(),
                Value::Object(members) => members.values().flat_map(strings).collect(),
                _ => Vec::new(),
            }
        }
        strings(&self.body).join("\n")
    }
}

type Answerer = Arc<dyn Fn(&Request) -> Option<Reply> + Send + Sync>;

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    released: Condvar,
}

#[derive(Default)]
struct State {
    requests: Vec<Arc<Request>>,
    released: BTreeSet<String>,
    answerer: Option<Answerer>,
    closed: bool,
}

pub struct MockApi {
    address: SocketAddr,
    shared: Arc<Shared>,
}

impl MockApi {
    pub fn start() -> MockApi {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a port on loopback");
        let api =
            MockApi { address: listener.local_addr().expect("bound"), shared: Arc::default() };
        let shared = api.shared.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !shared.state.lock().closed)
            {
                let shared = shared.clone();
                // An error is a client that hung up, as one does when its user presses Esc.
                thread::spawn(move || shared.serve(stream));
            }
        });
        api
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn requests(&self) -> Vec<Arc<Request>> {
        self.shared.state.lock().requests.clone()
    }

    /// The prompt of each turn so far.
    pub fn prompts(&self) -> Vec<String> {
        let turns = self.requests().into_iter().filter(|request| request.is_turn());
        turns.map(|request| request.prompt.clone()).filter(|prompt| !prompt.is_empty()).collect()
    }

    /// Waits for a request, past or future, that `matches`.
    #[track_caller]
    pub fn wait_request(&self, matches: impl Fn(&Request) -> bool) -> Arc<Request> {
        eventually(|| {
            let found = self.requests().into_iter().find(|request| matches(request));
            found.ok_or_else(|| format!("no such request; prompts: {:.200?}", self.prompts()))
        })
    }

    /// Waits for the turn whose prompt contains `text`.
    #[track_caller]
    pub fn wait_prompt(&self, text: &str) -> Arc<Request> {
        self.wait_request(|request| request.is_turn() && request.prompt.contains(text))
    }

    /// Lets every answer that is held under `name` go, now and from now on.
    pub fn release(&self, name: &str) {
        self.shared.state.lock().released.insert(name.to_owned());
        self.shared.released.notify_all();
    }

    /// Asks `answerer` first. Where it gives nothing, the directives decide.
    pub fn answer(&self, answerer: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static) {
        self.shared.state.lock().answerer = Some(Arc::new(answerer));
    }
}

impl Drop for MockApi {
    fn drop(&mut self) {
        self.shared.state.lock().closed = true;
        self.shared.released.notify_all();
        // Wakes the thread that accepts.
        let _ = TcpStream::connect(self.address);
    }
}

struct Dialect {
    prompt: fn(&Value) -> Option<&str>,
    answer: fn(&Request, &Reply, Response) -> io::Result<()>,
}

impl Shared {
    fn serve(&self, stream: TcpStream) -> io::Result<()> {
        let mut request = http::read_request(&stream)?;
        let response = Response(stream);
        let dialect = match request.path.split('?').next().unwrap_or_default() {
            path if path.ends_with("/v1/messages") => anthropic::DIALECT,
            path if path.ends_with("/responses") => openai::DIALECT,
            path if path.ends_with("enerateContent") => gemini::DIALECT,
            _ => return response.json(404, &json!({})),
        };
        request.prompt = (dialect.prompt)(&request.body).unwrap_or_default().to_owned();
        let request = Arc::new(request);
        let reply = self.plan(&request);
        match reply.error {
            Some(code) => response.json(code, &error_body(code)),
            None => (dialect.answer)(&request, &reply, response),
        }
    }

    fn plan(&self, request: &Arc<Request>) -> Reply {
        let answerer = {
            let mut state = self.state.lock();
            state.requests.push(request.clone());
            state.answerer.clone()
        };
        let reply = answerer.and_then(|answerer| answerer(request));
        let reply = reply.unwrap_or_else(|| Reply::scripted(request));
        if let Some(name) = &reply.hold {
            let held = |state: &mut State| !state.closed && !state.released.contains(name);
            self.released.wait_while(&mut self.state.lock(), held);
        }
        reply
    }
}

fn error_body(code: u16) -> Value {
    let kind = match code {
        400 => "invalid_request_error",
        401 => "authentication_error",
        429 => "rate_limit_error",
        529 => "overloaded_error",
        _ => "api_error",
    };
    json!({"type": "error", "error": {"type": kind, "message": format!("mock error {code}")}})
}

fn items(list: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn new_id(prefix: &str) -> String {
    format!("{prefix}_{:016x}", fastrand::u64(..))
}
