//! OpenAI's Chat Completions API, which most providers and local servers also serve.

use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use serde_with::skip_serializing_none;

use super::adapter::{Adapter, NamedSchema, OutputFormat, RequestParams, append_path};
use super::encoding::{AttachmentUrl, CacheControl, Content, PDF_FILE_NAME};
use super::options::{Caching, ReasoningEffort, ReasoningSwitch, ToolChoice};
use super::response::{
    FunctionCall, OrDefault, ReportedCall, ReportedToken, ResponseState, TokenCount, TokenDetails, append_text,
};
use super::tool_turns::{get_echoed_arguments, iter_provider_parts};
use crate::model::{Attachment, AttachmentKind, Message, Role, Usage};
use crate::schema::Dialect;

pub(super) struct Chat;

/// The field of a stored turn that has the `extra_content` of its calls, by their index.
const EXTRA_CONTENTS_KEY: &str = "extra_contents";

#[skip_serializing_none]
#[derive(Default, Serialize)]
struct ChatRequest<'a> {
    model: &'a str,
    messages: Vec<ChatMessage<'a>>,
    max_tokens: Option<u32>,
    max_completion_tokens: Option<u32>,
    temperature: Option<f64>,
    stream: Option<bool>,
    stream_options: Option<Value>,
    response_format: Option<ResponseFormat<'a>>,
    tools: Option<Vec<Box<RawValue>>>,
    tool_choice: Option<Value>,
    reasoning_effort: Option<ReasoningEffort>,
    thinking: Option<Thinking>,
    enable_thinking: Option<bool>,
    prompt_cache_key: Option<String>,
    provider: Option<Value>,
    logprobs: Option<bool>,
    top_logprobs: Option<u32>,
}

#[skip_serializing_none]
#[derive(Serialize)]
struct ChatMessage<'a> {
    role: Role,
    content: Option<Content<'a, Part<'a>>>,
    tool_calls: Option<Vec<Value>>,
    tool_call_id: Option<&'a str>,
    /// The reasoning fields that the server sent.
    #[serde(flatten)]
    reasoning: Map<String, Value>,
}

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    Text { text: &'a str, cache_control: Option<CacheControl> },
    ImageUrl { image_url: Image<'a> },
    File { file: File<'a> },
    DocumentUrl { document_url: AttachmentUrl<'a> },
}

#[derive(Serialize)]
struct Image<'a> {
    url: AttachmentUrl<'a>,
}

#[derive(Serialize)]
struct File<'a> {
    filename: &'a str,
    file_data: AttachmentUrl<'a>,
}

#[derive(Serialize)]
#[serde(tag = "type", content = "json_schema", rename_all = "snake_case")]
enum ResponseFormat<'a> {
    JsonSchema { name: &'a str, schema: &'a RawValue, strict: bool },
    JsonObject,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Thinking {
    Enabled,
    Disabled,
}

/// A complete response, or one chunk of a stream.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ChatResponse {
    id: OrDefault<String>,
    model: OrDefault<String>,
    system_fingerprint: OrDefault<String>,
    choices: Option<Vec<Choice>>,
    usage: OrDefault<Option<ChatUsage>>,
    x_groq: OrDefault<GroqExtension>,
    timings: OrDefault<LlamaTimings>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Choice {
    index: OrDefault<u64>,
    message: Option<ReplyMessage>,
    delta: Option<ReplyMessage>,
    finish_reason: Value,
    logprobs: OrDefault<ChoiceLogprobs>,
}

#[derive(Default, Deserialize)]
struct ChoiceLogprobs {
    content: Vec<ReportedToken>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ReplyMessage {
    content: Option<ReplyContent>,
    refusal: OrDefault<String>,
    reasoning: OrDefault<String>,
    reasoning_content: OrDefault<String>,
    reasoning_details: OrDefault<Vec<Map<String, Value>>>,
    tool_calls: Option<Vec<ReportedCall>>,
    function_call: Option<FunctionCall>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum ReplyContent {
    Text(String),
    Parts(Vec<ReplyPart>),
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ReplyPart {
    Text {
        text: String,
    },
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ChatUsage {
    prompt_tokens: TokenCount,
    completion_tokens: TokenCount,
    total_tokens: TokenCount,
    prompt_tokens_details: OrDefault<TokenDetails>,
    completion_tokens_details: OrDefault<TokenDetails>,
    // The names that Moonshot, DeepSeek and gateways to Anthropic use.
    cached_tokens: TokenCount,
    prompt_cache_hit_tokens: TokenCount,
    cache_read_input_tokens: TokenCount,
    cache_creation_input_tokens: TokenCount,
}

#[derive(Default, Deserialize)]
struct GroqExtension {
    usage: Option<ChatUsage>,
}

#[derive(Default, Deserialize)]
struct LlamaTimings {
    cache_n: u64,
}

impl ChatUsage {
    fn to_usage(&self, timings: &LlamaTimings) -> Usage {
        let (details, reasoning_tokens) =
            (&self.prompt_tokens_details.0, self.completion_tokens_details.0.reasoning_tokens.0);
        let cached_counts =
            [&details.cached_tokens, &self.cached_tokens, &self.prompt_cache_hit_tokens, &self.cache_read_input_tokens];
        // xAI counts reasoning tokens only in the total.
        let unlisted_tokens =
            self.total_tokens.0.saturating_sub(self.prompt_tokens.0).saturating_sub(self.completion_tokens.0);
        Usage {
            input_tokens: self.prompt_tokens.0,
            output_tokens: self.completion_tokens.0 + unlisted_tokens.min(reasoning_tokens),
            cached_tokens: cached_counts.iter().map(|count| count.0).fold(timings.cache_n, u64::max),
            cache_write_tokens: details.cache_write_tokens.0.max(self.cache_creation_input_tokens.0),
            reasoning_tokens,
        }
    }
}

fn build_message<'a>(message: &'a Message, params: &RequestParams<'_>) -> ChatMessage<'a> {
    let from_attachment = |attachment: &'a Attachment| match (attachment.get_kind(), AttachmentUrl(attachment)) {
        (AttachmentKind::Image | AttachmentKind::ImageUrl, url) => Part::ImageUrl { image_url: Image { url } },
        (_, document_url) if params.capabilities.uses_document_url => Part::DocumentUrl { document_url },
        (_, file_data) => Part::File { file: File { filename: PDF_FILE_NAME, file_data } },
    };
    let is_cached =
        params.caches_prompt && params.capabilities.caching == Caching::Marker && message.role == Role::System;
    let content = match is_cached {
        true => Content::Parts(vec![Part::Text { text: &message.content, cache_control: Some(CacheControl {}) }]),
        false => Content::new(message, from_attachment, |text| Part::Text { text, cache_control: None }),
    };
    let parse_fields = |part: &RawValue| serde_json::from_str(part.get()).ok();
    let mut reasoning: Map<String, Value> = iter_provider_parts(message).find_map(parse_fields).unwrap_or_default();
    let mut extra_contents = reasoning.remove(EXTRA_CONTENTS_KEY).unwrap_or_default();
    let tool_calls = message.tool_calls.iter().enumerate().map(|(index, call)| {
        let function = json!({"name": call.name, "arguments": get_echoed_arguments(call).get()});
        let mut entry = json!({"id": call.id, "type": "function", "function": function});
        if let Some(extra_content) = extra_contents.get_mut(index.to_string()) {
            entry["extra_content"] = extra_content.take();
        }
        entry
    });
    let tool_calls = Some(tool_calls.collect::<Vec<_>>()).filter(|calls| !calls.is_empty());
    ChatMessage {
        role: message.role,
        content: Some(content).filter(|_| tool_calls.is_none() || !message.content.is_empty()),
        tool_calls,
        tool_call_id: message.tool_result.as_ref().map(|result| &*result.call_id),
        reasoning,
    }
}

/// Merges a call, or a fragment of one if `is_chunk`, into `state`.
fn read_call(call: ReportedCall, choice_index: u64, is_chunk: bool, state: &mut ResponseState) {
    let (FunctionCall { name, arguments, .. }, id) = (call.function.unwrap_or_default(), call.id.0);
    let stream_index = (choice_index, call.index.0);
    // Some servers give every call of a stream the index 0.
    let continued_index =
        state.calls.iter().rposition(|earlier| earlier.stream_index == stream_index).filter(|index| {
            let earlier = &state.calls[*index];
            let has_complete_arguments = !earlier.is_placeholder && earlier.arguments.ends_with('}');
            let is_other_call = match id.is_empty() || earlier.id.is_empty() {
                true => {
                    !earlier.name.is_empty() && earlier.name != name.0
                        || has_complete_arguments && arguments.0.starts_with('{')
                }
                false => id != earlier.id || !earlier.name.is_empty() && earlier.name != name.0,
            };
            is_chunk && (name.0.is_empty() || !is_other_call)
        });
    let index = continued_index.unwrap_or(state.calls.len());
    match state.calls.get_mut(index) {
        Some(earlier) => {
            earlier.push_arguments(&arguments.0);
            for (field, text) in [(&mut earlier.id, id), (&mut earlier.name, name.0)] {
                field.extend(field.is_empty().then_some(text));
            }
        }
        None => state.start_tool_call(id, name.0, arguments.0),
    }
    state.calls[index].stream_index = stream_index;
    if !call.extra_content.0.is_null() {
        state.get_open_field(EXTRA_CONTENTS_KEY)[index.to_string()] = call.extra_content.0;
    }
}

/// Appends OpenRouter's reasoning blocks. A stream sends the text of one block in fragments.
fn merge_reasoning_details(details: Vec<Map<String, Value>>, is_chunk: bool, state: &mut ResponseState) {
    for detail in details {
        let field = state.get_open_field("reasoning_details");
        let mut blocks = if let Value::Array(blocks) = field.take() { blocks } else { Vec::new() };
        let is_same_block = |last: &&mut Value| {
            is_chunk
                && !detail.contains_key("data")
                && ["type", "index"].iter().all(|key| last.get(key) == detail.get(*key))
        };
        match blocks.last_mut().filter(is_same_block) {
            Some(last) => detail.into_iter().for_each(|(key, value)| match (&*key, value) {
                ("text" | "summary" | "signature", Value::String(text)) => append_text(&mut last[&key], &text),
                (_, value) if last[&key].is_null() => last[&key] = value,
                _ => {}
            }),
            None => blocks.push(detail.into()),
        }
        *field = blocks.into();
    }
}

fn read_choice(choice: Choice, state: &mut ResponseState) {
    // A chunk's `message` repeats the text so far.
    let (is_chunk, index) = (choice.delta.is_some(), choice.index.0);
    let is_filled = |message: &ReplyMessage| message.content.is_some() || message.tool_calls.is_some();
    let message = match (choice.delta, choice.message) {
        (Some(delta), Some(message)) if !is_filled(&delta) && state.text.is_empty() && state.calls.is_empty() => {
            message
        }
        (delta, message) => delta.or(message).unwrap_or_default(),
    };
    let function_call =
        message.function_call.map(|function| ReportedCall { function: Some(function), ..ReportedCall::default() });
    // A gateway may put the tool call in a later choice than the text.
    let get_call_choice_index = |state: &ResponseState| state.calls.first().map(|call| call.stream_index.0);
    for call in message.tool_calls.into_iter().flatten().chain(function_call) {
        if get_call_choice_index(state).is_some_and(|choice_index| choice_index != index) {
            return;
        }
        read_call(call, index, is_chunk, state);
    }
    if index != 0 && get_call_choice_index(state) != Some(index) {
        return;
    }
    state.extend_open_part("reasoning", &message.reasoning.0);
    state.extend_open_part("reasoning_content", &message.reasoning_content.0);
    merge_reasoning_details(message.reasoning_details.0, is_chunk, state);
    match message.content {
        Some(ReplyContent::Text(text)) => state.text += &text,
        Some(ReplyContent::Parts(parts)) => state.text.extend(parts.into_iter().filter_map(|part| match part {
            ReplyPart::Text { text } => Some(text),
            ReplyPart::Other => None,
        })),
        None => {}
    }
    state.is_refused |= !message.refusal.0.is_empty();
    state.has_reasoning |= !message.reasoning.0.is_empty() || !message.reasoning_content.0.is_empty();
    state.logprobs.extend(choice.logprobs.0.content.into_iter().map(Into::into));
    state.set_finish_reason(&choice.finish_reason);
}

impl Adapter for Chat {
    fn build_url(&self, params: &RequestParams<'_>) -> Url {
        append_path(params.base_url, &["chat", "completions"])
    }

    fn serialize_request(&self, params: &RequestParams<'_>) -> serde_json::Result<String> {
        let (capabilities, strict) = (params.capabilities, params.is_strict());
        let mut request = ChatRequest {
            model: params.model,
            messages: params.messages.iter().map(|message| build_message(message, params)).collect(),
            max_tokens: (!capabilities.uses_completion_tokens).then_some(params.max_tokens),
            max_completion_tokens: capabilities.uses_completion_tokens.then_some(params.max_tokens),
            temperature: params.temperature,
            stream: params.stream.then_some(true),
            stream_options: (params.stream && capabilities.has_stream_options).then(|| json!({"include_usage": true})),
            tools: params.declare_tools(Dialect::OpenAi)?,
            prompt_cache_key: params.compute_cache_key(),
            logprobs: params.top_logprobs.map(|_| true),
            top_logprobs: params.top_logprobs,
            ..ChatRequest::default()
        };
        match params.output {
            OutputFormat::Native(NamedSchema { name, schema }) => {
                request.response_format = Some(ResponseFormat::JsonSchema { name, schema, strict })
            }
            OutputFormat::Json => request.response_format = Some(ResponseFormat::JsonObject),
            OutputFormat::Tool(named) => {
                request.tools = Some(vec![named.to_tool(Dialect::OpenAi, None, Some(strict))?]);
                request.tool_choice = Some(match capabilities.tool_choice {
                    ToolChoice::Auto => "auto".into(),
                    ToolChoice::Required => "required".into(),
                    _ => json!({"type": "function", "function": {"name": named.name}}),
                });
                request.thinking =
                    (capabilities.tool_choice == ToolChoice::NamedWithoutThinking).then_some(Thinking::Disabled);
            }
            OutputFormat::Text => {}
        }
        let has_constraint = matches!(params.output, OutputFormat::Native(_)) || request.tools.is_some();
        request.provider =
            (capabilities.requires_parameters && has_constraint).then(|| json!({"require_parameters": true}));
        match (params.reasoning_effort, capabilities.reasoning) {
            (None, _) => {}
            (Some(ReasoningEffort::None), ReasoningSwitch::Level(..)) => {
                request.reasoning_effort = params.reasoning_effort
            }
            (Some(effort), ReasoningSwitch::Level(min, max)) => request.reasoning_effort = Some(effort.clamp(min, max)),
            (Some(ReasoningEffort::None), ReasoningSwitch::ThinkingType) => request.thinking = Some(Thinking::Disabled),
            (Some(_), ReasoningSwitch::ThinkingType) => request.thinking = Some(Thinking::Enabled),
            (Some(effort), ReasoningSwitch::EnableThinking) => {
                request.enable_thinking = Some(effort != ReasoningEffort::None)
            }
        }
        serde_json::to_string(&request)
    }

    fn read_event(&self, json: &str, state: &mut ResponseState) -> serde_json::Result<()> {
        let response: ChatResponse = serde_json::from_str(json)?;
        for (position, mut choice) in (0..).zip(response.choices.unwrap_or_default()) {
            state.is_recognized = true;
            choice.index.0 = if choice.delta.is_some() { choice.index.0.max(position) } else { position };
            read_choice(choice, state);
        }
        let usage = response.usage.0.or(response.x_groq.0.usage);
        state.usage = usage.map(|usage| usage.to_usage(&response.timings.0)).or(state.usage);
        state.is_ollama |= response.system_fingerprint.0 == "fp_ollama";
        state.set_identity(response.model.0, response.id.0);
        Ok(())
    }
}
