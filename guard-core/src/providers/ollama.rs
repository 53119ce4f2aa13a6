//! Ollama's own `/api/chat`, which can refuse a prompt that exceeds the context instead of truncating it.

use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use serde_with::skip_serializing_none;

use super::adapter::{Adapter, OutputFormat, RequestParams, append_path};
use super::encoding::Base64;
use super::options::ReasoningEffort;
use super::response::{OrDefault, ReportedCall, ReportedToken, ResponseState, TokenCount};
use super::tool_turns::{get_echoed_arguments, iter_provider_parts};
use crate::model::{Message, Role, Usage};
use crate::schema::Dialect;

pub(super) struct Ollama;

#[skip_serializing_none]
#[derive(Default, Serialize)]
struct ChatRequest<'a> {
    model: &'a str,
    messages: Vec<ChatMessage<'a>>,
    stream: bool,
    /// The server drops the oldest input unless both are false.
    truncate: bool,
    shift: bool,
    options: Options,
    format: Option<Format<'a>>,
    tools: Option<Vec<Box<RawValue>>>,
    think: Option<Think>,
    logprobs: Option<bool>,
    top_logprobs: Option<u32>,
}

#[skip_serializing_none]
#[derive(Serialize)]
struct ChatMessage<'a> {
    role: Role,
    content: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    images: Vec<Base64<'a>>,
    thinking: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<EchoedCall<'a>>,
    tool_name: Option<&'a str>,
    tool_call_id: Option<&'a str>,
}

#[derive(Serialize)]
struct EchoedCall<'a> {
    id: &'a str,
    function: EchoedFunction<'a>,
}

#[derive(Serialize)]
struct EchoedFunction<'a> {
    name: &'a str,
    arguments: &'a RawValue,
}

#[skip_serializing_none]
#[derive(Default, Serialize)]
struct Options {
    num_predict: u32,
    temperature: Option<f64>,
    repeat_penalty: f64,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Format<'a> {
    Schema(&'a RawValue),
    Name(&'a str),
}

#[derive(Serialize)]
#[serde(untagged)]
enum Think {
    IsEnabled(bool),
    Level(ReasoningEffort),
}

/// A complete response, or one line of a stream.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ChatResponse {
    model: OrDefault<String>,
    message: Option<ReplyMessage>,
    done: bool,
    done_reason: Value,
    prompt_eval_count: TokenCount,
    eval_count: TokenCount,
    logprobs: OrDefault<Vec<ReportedToken>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ReplyMessage {
    content: Option<String>,
    thinking: OrDefault<String>,
    tool_calls: Option<Vec<ReportedCall>>,
}

/// The response of `/api/show`.
#[derive(Deserialize)]
pub(super) struct ModelDetails {
    pub capabilities: Vec<String>,
}

/// The response of `/api/version`.
#[derive(Deserialize)]
pub(super) struct ServerVersion {
    version: String,
}

impl ServerVersion {
    /// Whether the server reads `truncate` and `shift`, which an older one ignores.
    pub fn can_refuse_overflow(&self) -> bool {
        self.version.split('.').map(|number| number.parse().unwrap_or(0u32)).take(2).ge([0, 13])
    }
}

fn build_message(message: &Message) -> ChatMessage<'_> {
    let parse_thinking = |part: &RawValue| Some(serde_json::from_str::<ReplyMessage>(part.get()).ok()?.thinking.0);
    let tool_calls = message.tool_calls.iter().map(|call| EchoedCall {
        id: &call.id,
        function: EchoedFunction { name: &call.name, arguments: get_echoed_arguments(call) },
    });
    ChatMessage {
        role: message.role,
        content: &message.content,
        images: message.attachments.iter().map(Base64).collect(),
        thinking: iter_provider_parts(message).find_map(parse_thinking),
        tool_calls: tool_calls.collect(),
        tool_name: message.tool_result.as_ref().map(|result| &*result.name),
        tool_call_id: message.tool_result.as_ref().map(|result| &*result.call_id),
    }
}

/// `base_url` may end in the prefix of any of Ollama's APIs.
pub(super) fn build_api_url(base_url: &Url, endpoint: &str) -> Url {
    let mut url = base_url.clone();
    url.set_path(base_url.path().trim_end_matches('/').trim_end_matches("/v1").trim_end_matches("/api"));
    append_path(&url, &["api", endpoint])
}

impl Adapter for Ollama {
    fn build_url(&self, params: &RequestParams<'_>) -> Url {
        build_api_url(params.base_url, "chat")
    }

    fn streams_json_lines(&self) -> bool {
        true
    }

    fn serialize_request(&self, params: &RequestParams<'_>) -> serde_json::Result<String> {
        let mut request = ChatRequest {
            model: params.model,
            messages: params.messages.iter().map(build_message).collect(),
            tools: params.declare_tools(Dialect::OpenAi)?,
            stream: params.stream,
            // The default penalty of 1.1 steers the model away from the keys and the input text that it must copy.
            options: Options { num_predict: params.max_tokens, temperature: params.temperature, repeat_penalty: 1.0 },
            think: params.reasoning_effort.map(|effort| match effort {
                ReasoningEffort::None => Think::IsEnabled(false),
                _ => Think::Level(effort.clamp(ReasoningEffort::Low, ReasoningEffort::High)),
            }),
            logprobs: params.top_logprobs.map(|_| true),
            top_logprobs: params.top_logprobs,
            ..ChatRequest::default()
        };
        match params.output {
            OutputFormat::Native(named) => request.format = Some(Format::Schema(named.schema)),
            OutputFormat::Json => request.format = Some(Format::Name("json")),
            OutputFormat::Tool(named) => request.tools = Some(vec![named.to_tool(Dialect::OpenAi, None, None)?]),
            OutputFormat::Text => {}
        }
        serde_json::to_string(&request)
    }

    fn read_event(&self, json: &str, state: &mut ResponseState) -> serde_json::Result<()> {
        let response: ChatResponse = serde_json::from_str(json)?;
        // A response that the server cut off for repeating itself has no `done`.
        (state.is_recognized, state.is_ended, state.is_ollama) = (response.done, response.done, true);
        let message = response.message.unwrap_or_default();
        state.text.extend(message.content);
        state.has_reasoning |= !message.thinking.0.is_empty();
        state.extend_open_part("thinking", &message.thinking.0);
        for call in message.tool_calls.into_iter().flatten() {
            let function = call.function.unwrap_or_default();
            state.start_tool_call(call.id.0, function.name.0, function.arguments.0);
        }
        state.logprobs.extend(response.logprobs.0.into_iter().map(Into::into));
        state.set_finish_reason(&response.done_reason);
        state.set_identity(response.model.0, String::new());
        let usage = Usage::new(response.prompt_eval_count.0, response.eval_count.0);
        state.usage = (usage.total() > 0).then_some(usage);
        Ok(())
    }
}
