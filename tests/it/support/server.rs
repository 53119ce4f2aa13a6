//! Mock HTTP servers on loopback, and response bodies in each provider's format.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use llm_output::providers::HttpModel;
use serde_json::{Value, json};
use wiremock::{Mock, ResponseTemplate, matchers};

#[derive(Clone)]
pub struct RecordedRequest {
    /// The request line and headers, in lower case.
    pub head: String,
    pub text: String,
    pub body: Value,
}

impl RecordedRequest {
    fn new(head: &str, body: &[u8]) -> Self {
        let text = String::from_utf8(body.to_owned()).unwrap();
        Self {
            head: head.to_lowercase(),
            body: if text.is_empty() { Value::Null } else { serde_json::from_str(&text).unwrap() },
            text,
        }
    }

    /// The first line of the last message.
    pub fn input(&self) -> &str {
        self.body["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap().lines().next().unwrap()
    }
}

pub struct MockServer {
    pub url: String,
    requests: Arc<Mutex<Vec<RecordedRequest>>>,
}

impl MockServer {
    pub fn start(handler: impl Fn(&RecordedRequest) -> ResponseTemplate + Send + Sync + 'static) -> Self {
        // Leaked, because a model may outlive the `MockServer` that created it.
        let server = Box::leak(Box::new(pollster::block_on(
            wiremock::MockServer::builder().disable_request_recording().start(),
        )));
        let requests = Arc::<Mutex<Vec<_>>>::default();
        let recorded_requests = requests.clone();
        let respond = move |request: &wiremock::Request| {
            let headers =
                request.headers.iter().map(|(name, value)| format!("{name}: {}\r\n", value.to_str().unwrap()));
            let target = &request.url[url::Position::BeforePath..];
            let head = format!("{} {target} HTTP/1.1\r\n{}", request.method, headers.collect::<String>());
            let request = RecordedRequest::new(&head, &request.body);
            recorded_requests.lock().unwrap().push(request.clone());
            handler(&request)
        };
        pollster::block_on(Mock::given(matchers::any()).respond_with(respond).mount(server));
        Self { url: server.uri(), requests }
    }

    /// Starts a server whose handler writes to the socket, for truncated, stalled and endless responses.
    pub fn start_raw(handler: impl Fn(&RecordedRequest, &mut TcpStream) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let (requests, handler) = (server.requests.clone(), Arc::new(handler));
        std::thread::spawn(move || {
            for mut socket in listener.incoming().flatten() {
                let (requests, handler) = (requests.clone(), handler.clone());
                std::thread::spawn(move || {
                    if let Some(request) = read_request(&socket) {
                        requests.lock().unwrap().push(request.clone());
                        handler(&request, &mut socket);
                    }
                });
            }
        });
        server
    }

    pub fn with_response(status: u16, headers: &str, body: impl ToString) -> Self {
        let response = make_response(status, headers, &body.to_string());
        Self::start(move |_| response.clone())
    }

    pub fn model(&self, provider: &str) -> HttpModel {
        HttpModel::new(&format!("{provider}/m")).unwrap().base_url(&self.url).unwrap()
    }

    pub fn requests(&self) -> Vec<RecordedRequest> {
        self.requests.lock().unwrap().clone()
    }

    pub fn call_count(&self) -> usize {
        self.requests.lock().unwrap().len()
    }
}

fn read_request(socket: &TcpStream) -> Option<RecordedRequest> {
    let (mut reader, mut head) = (BufReader::new(socket), String::new());
    while !head.ends_with("\r\n\r\n") {
        reader.read_line(&mut head).ok().filter(|byte_count| *byte_count > 0)?;
    }
    let head = head.to_lowercase();
    let mut body = vec![0; head.split("content-length: ").nth(1)?.lines().next()?.parse().ok()?];
    reader.read_exact(&mut body).ok()?;
    Some(RecordedRequest::new(&head, &body))
}

/// Builds a response. Each line of `headers` must end in CRLF.
pub fn make_response(status: u16, headers: &str, body: &str) -> ResponseTemplate {
    let headers = headers.lines().map(|line| line.split_once(": ").unwrap());
    ResponseTemplate::new(status).set_body_bytes(body).append_headers(headers)
}

/// Writes a response delimited by connection close.
pub fn write_response(socket: &mut TcpStream, status: u16, headers: &str, body: &str) {
    let _ = socket.write_all(format!("HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}\r\n{body}").as_bytes());
}

pub const SSE_HEADER: &str = "content-type: text/event-stream\r\n";

/// Builds a non-streaming response body for `provider`, with a different value in its reasoning.
pub fn make_completion(provider: &str, text: &str, finish_reason: &str) -> Value {
    let draft = r#"{"city": "Draft", "unit": "celsius"}"#;
    match provider {
        "openai" => {
            json!({"choices": [{"message": {"content": text, "reasoning_content": draft}, "finish_reason": finish_reason}], "usage": {"prompt_tokens": 7, "completion_tokens": 5}})
        }
        "anthropic" => json!({
            "content": [{"type": "thinking", "thinking": draft}, {"type": "text", "text": text}], "stop_reason": finish_reason,
            "usage": {"input_tokens": 4, "cache_read_input_tokens": 3, "output_tokens": 5},
        }),
        _ => json!({
            "candidates": [{"content": {"parts": [{"text": draft, "thought": true}, {"text": text}]}, "finishReason": finish_reason}],
            "usageMetadata": {"promptTokenCount": 7, "candidatesTokenCount": 3, "thoughtsTokenCount": 2},
        }),
    }
}

pub fn make_delta_event(provider: &str, text: &str) -> String {
    let event = match provider {
        "openai" => json!({"choices": [{"delta": {"content": text}}]}),
        "anthropic" => json!({"type": "content_block_delta", "delta": {"type": "text_delta", "text": text}}),
        _ => json!({"candidates": [{"content": {"parts": [{"text": text}]}}]}),
    };
    format!(": still there\n\ndata: {event}\r\n\r\n")
}

pub fn get_final_events(provider: &str) -> &'static str {
    match provider {
        "openai" => "data: {\"choices\": [{\"delta\": {}, \"finish_reason\": \"stop\"}]}\n\ndata: [DONE]\n\n",
        "anthropic" => {
            "data: {\"type\": \"message_delta\", \"delta\": {\"stop_reason\": \"end_turn\"}}\n\nevent: message_stop\ndata: {\"type\": \"message_stop\"}\n\n"
        }
        _ => "data: {\"candidates\": [{\"finishReason\": \"STOP\"}]}\n\n",
    }
}

/// Builds an OpenAI response whose reply is `text`.
pub fn make_reply_response(text: &str) -> ResponseTemplate {
    make_response(200, "", &make_completion("openai", text, "stop").to_string())
}

/// Replies with a `Weather` whose `city` is the request's input.
pub fn echo_city(request: &RecordedRequest) -> ResponseTemplate {
    make_reply_response(&json!({"city": request.input(), "unit": "celsius"}).to_string())
}
