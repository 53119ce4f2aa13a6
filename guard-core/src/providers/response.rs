//! The reply that a response body or its stream events add up to.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::model::{ErrorKind, ModelError, ProviderTurn, Reply, TokenLogprob, ToolCall, Usage};
use crate::parse::Finish;

/// A tool call that a stream may still extend.
#[derive(Default)]
pub(super) struct PendingCall {
    pub id: String,
    pub name: String,
    pub arguments: String,
    /// `arguments` came with the start of the call, and later fragments replace them.
    pub is_placeholder: bool,
    /// The indexes of the choice and of the call, which identify it within a stream.
    pub stream_index: (u64, u64),
}

impl PendingCall {
    pub fn push_arguments(&mut self, fragment: &str) {
        if !fragment.is_empty() && std::mem::take(&mut self.is_placeholder) {
            self.arguments.clear();
        }
        self.arguments.push_str(fragment);
    }
}

#[derive(Default)]
pub(super) struct ResponseState {
    pub text: String,
    pub calls: Vec<PendingCall>,
    /// The provider state to echo with its tool calls: complete JSON texts, and objects that a stream still extends.
    pub raw_parts: Vec<String>,
    pub open_parts: Vec<Map<String, Value>>,
    /// Index of an output item whose text is not part of the answer.
    pub commentary_index: Option<u64>,
    pub finish_reason: Option<String>,
    pub is_refused: bool,
    pub has_reasoning: bool,
    pub usage: Option<Usage>,
    pub logprobs: Vec<TokenLogprob>,
    pub served_model: Option<String>,
    pub response_id: Option<String>,
    /// The server is Ollama, which may truncate an oversized prompt without reporting it.
    pub is_ollama: bool,
    /// Some servers of this API report a normal end at the token limit.
    pub may_hide_truncation: bool,
    /// At least one event matched the provider's response format.
    pub is_recognized: bool,
    /// The stream's end marker was received.
    pub is_ended: bool,
}

impl ResponseState {
    pub fn start_tool_call(&mut self, id: String, name: String, arguments: String) {
        self.calls.push(PendingCall { id, name, is_placeholder: arguments == "{}", arguments, stream_index: (0, 0) });
    }

    /// Extends the arguments of the last call.
    pub fn push_arguments(&mut self, fragment: &str) {
        if self.calls.is_empty() && !fragment.is_empty() {
            self.calls.push(PendingCall::default());
        }
        self.calls.last_mut().into_iter().for_each(|call| call.push_arguments(fragment));
    }

    /// Returns the arguments of the first call, as far as they are final.
    pub fn get_first_arguments(&self) -> &str {
        self.calls.first().filter(|call| !call.is_placeholder).map_or("", |call| &call.arguments)
    }

    /// Returns the field `key` of the last open part.
    pub fn get_open_field(&mut self, key: &str) -> &mut Value {
        if self.open_parts.is_empty() {
            self.open_parts.push(Map::new());
        }
        let last_index = self.open_parts.len() - 1;
        self.open_parts[last_index].entry(key).or_insert(Value::Null)
    }

    /// Appends `fragment`, unless it is empty, to the text in the field `key` of the last open part.
    pub fn extend_open_part(&mut self, key: &str, fragment: &str) {
        if !fragment.is_empty() {
            append_text(self.get_open_field(key), fragment);
        }
    }

    /// Records the finish reason in `reason`, if any. A later event cannot replace an abnormal one.
    pub fn set_finish_reason(&mut self, reason: &Value) {
        let is_replaceable =
            self.finish_reason.as_deref().is_none_or(|previous| Finish::from_provider(previous).is_normal());
        if is_replaceable && !reason.is_null() && reason != "" {
            self.finish_reason = Some(reason.as_str().map_or_else(|| reason.to_string(), str::to_owned));
        }
    }

    /// Records the served model and the response ID, unless they are empty or already known.
    pub fn set_identity(&mut self, model: String, id: String) {
        for (slot, text) in [(&mut self.served_model, model), (&mut self.response_id, id)] {
            *slot = slot.take().or(Some(text).filter(|text| !text.is_empty()));
        }
    }

    /// `max_tokens` is the limit that the request had. With `tool_origin`, the calls are those of a tool loop, and
    /// otherwise their arguments are the text.
    pub fn into_reply(mut self, max_tokens: u32, tool_origin: Option<String>) -> Result<Reply, ModelError> {
        let reason = self.finish_reason.unwrap_or_default();
        let is_at_token_cap = reason == "model_context_window_exceeded";
        let finish = match reason.to_ascii_lowercase().as_str() {
            _ if !self.is_recognized => return Err(make_format_error()),
            _ if self.is_refused => Finish::Refused,
            // An explicit `unknown` is an abnormal finish reason, unlike a missing one.
            "unknown" => Finish::Other(reason),
            _ => Finish::from_provider(&reason),
        };
        let reaches_limit = self.usage.is_some_and(|usage| usage.output_tokens >= max_tokens.into());
        let is_truncated =
            reaches_limit && (finish == Finish::Unknown || finish == Finish::Stop && self.may_hide_truncation);
        // All arguments are joined, so that a second output is detected instead of dropped.
        let output_calls = self.calls.extract_if(.., |_| tool_origin.is_none());
        let arguments: String = output_calls.map(|call| call.arguments).collect();
        // Some local servers respond to a forced tool call in plain text.
        let text = if arguments.is_empty() { self.text } else { arguments };
        let parts =
            self.raw_parts.into_iter().chain(self.open_parts.into_iter().map(|part| Value::Object(part).to_string()));
        Ok(Reply {
            provider_turn: tool_origin
                .filter(|_| !self.calls.is_empty())
                .map(|origin| ProviderTurn::new(origin, parts.collect())),
            tool_calls: self.calls.into_iter().map(|call| ToolCall::new(call.id, call.name, call.arguments)).collect(),
            // Some gateways fill in zeros.
            usage: self.usage.filter(|usage| usage.total() > 0),
            is_at_token_cap,
            logprobs: self.logprobs,
            served_model: self.served_model,
            provider_request_id: self.response_id,
            has_reasoning: self.has_reasoning,
            ..Reply::new(text, if is_truncated { Finish::Length } else { finish })
        })
    }
}

pub(super) fn append_text(field: &mut Value, fragment: &str) {
    match field {
        Value::String(text) => text.push_str(fragment),
        _ => *field = fragment.into(),
    }
}

pub(super) fn make_format_error() -> ModelError {
    ModelError::new(ErrorKind::Unavailable, "the response does not match the provider's format")
}

/// Metadata that has its default value if the server sends null or another type. Never used for the reply's text.
#[derive(Default)]
pub(super) struct OrDefault<T>(pub T);

impl<'de, T: DeserializeOwned + Default> Deserialize<'de> for OrDefault<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(deserializer).map(|json| Self(serde_json::from_str(json.get()).unwrap_or_default()))
    }
}

pub(super) type TokenCount = OrDefault<u64>;

/// The breakdown of input or output tokens, in OpenAI's and Anthropic's APIs.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct TokenDetails {
    pub cached_tokens: TokenCount,
    pub cache_write_tokens: TokenCount,
    #[serde(alias = "thinking_tokens")]
    pub reasoning_tokens: TokenCount,
}

/// Tool arguments as their source text, because a `Value` would round numbers and drop duplicate keys. Servers send
/// an object, or a string that contains one.
#[derive(Default)]
pub(super) struct Arguments(pub String);

impl<'de> Deserialize<'de> for Arguments {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match <&RawValue>::deserialize(deserializer)?.get() {
            "null" => Ok(Self::default()),
            json if json.starts_with('"') => serde_json::from_str(json).map(Self).map_err(serde::de::Error::custom),
            json => Ok(Self(json.to_owned())),
        }
    }
}

/// A tool call in the Chat Completions API and in Ollama's.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ReportedCall {
    pub index: OrDefault<u64>,
    pub id: OrDefault<String>,
    /// Gemini's signature, in its OpenAI-compatible API.
    pub extra_content: OrDefault<Value>,
    pub function: Option<FunctionCall>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct FunctionCall {
    pub id: OrDefault<String>,
    pub name: OrDefault<String>,
    #[serde(alias = "args")]
    pub arguments: Arguments,
}

/// A token and its log probability, in any of the APIs.
#[derive(Deserialize)]
pub(super) struct ReportedToken {
    #[serde(default)]
    token: String,
    bytes: Option<Vec<u8>>,
    /// Gemini and Ollama leave out a zero.
    #[serde(default, alias = "logProbability")]
    logprob: f64,
    pub top_logprobs: Option<Vec<ReportedToken>>,
}

impl From<ReportedToken> for TokenLogprob {
    fn from(ReportedToken { token, bytes, logprob, top_logprobs }: ReportedToken) -> Self {
        let alternatives = top_logprobs.into_iter().flatten().map(Self::from).map(|other| (other.bytes, other.logprob));
        Self {
            bytes: bytes.filter(|bytes| !bytes.is_empty()).unwrap_or(token.into_bytes()),
            logprob,
            alternatives: alternatives.collect(),
        }
    }
}
