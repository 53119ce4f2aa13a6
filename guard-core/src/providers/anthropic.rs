//! Anthropic's Messages API, which Ollama and llama.cpp also serve.

use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use serde_with::skip_serializing_none;

use super::adapter::{Adapter, OutputFormat, RequestParams, append_path};
use super::encoding::{Base64, CacheControl, Content, to_parts};
use super::options::ReasoningEffort;
use super::response::{Arguments, OrDefault, ResponseState, TokenCount, TokenDetails};
use super::tool_turns::{get_echoed_arguments, iter_provider_parts};
use crate::model::{Attachment, AttachmentKind, Message, Role, ToolCall};
use crate::schema::Dialect;

pub(super) struct Anthropic;

#[skip_serializing_none]
#[derive(Default, Serialize)]
struct MessagesRequest<'a> {
    model: &'a str,
    max_tokens: u32,
    messages: Vec<Turn<'a>>,
    system: Option<Content<'a, Block<'a>>>,
    temperature: Option<f64>,
    stream: Option<bool>,
    output_config: Option<OutputConfig<'a>>,
    thinking: Option<Value>,
    tools: Option<Vec<Box<RawValue>>>,
    tool_choice: Option<Value>,
}

#[derive(Serialize)]
struct Turn<'a> {
    role: Role,
    content: Content<'a, Block<'a>>,
}

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: &'a str,
        cache_control: Option<CacheControl>,
    },
    Image {
        source: Source<'a>,
    },
    Document {
        source: Source<'a>,
    },
    ToolUse {
        id: &'a str,
        name: &'a str,
        input: &'a RawValue,
    },
    ToolResult {
        tool_use_id: &'a str,
        content: &'a str,
        is_error: bool,
    },
    #[serde(untagged)]
    Echoed(&'a RawValue),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Source<'a> {
    Base64 { media_type: &'a str, data: Base64<'a> },
    Url { url: &'a str },
}

#[skip_serializing_none]
#[derive(Default, Serialize)]
struct OutputConfig<'a> {
    format: Option<SchemaFormat<'a>>,
    effort: Option<ReasoningEffort>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "json_schema")]
struct SchemaFormat<'a> {
    schema: &'a RawValue,
}

/// A complete message, or a stream event.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    r#type: OrDefault<String>,
    id: OrDefault<String>,
    model: OrDefault<String>,
    content: Option<Vec<Box<RawValue>>>,
    stop_reason: Value,
    usage: OrDefault<Option<MessageUsage>>,
    message: Option<Box<Event>>,
    content_block: Option<Box<RawValue>>,
    delta: Option<Delta>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ReplyBlock {
    r#type: String,
    id: OrDefault<String>,
    name: OrDefault<String>,
    text: Option<String>,
    input: Arguments,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Delta {
    text: Option<String>,
    thinking: OrDefault<String>,
    signature: OrDefault<String>,
    partial_json: Option<String>,
    stop_reason: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct MessageUsage {
    input_tokens: TokenCount,
    output_tokens: TokenCount,
    cache_read_input_tokens: TokenCount,
    cache_creation_input_tokens: TokenCount,
    output_tokens_details: OrDefault<TokenDetails>,
}

fn build_block(attachment: &Attachment) -> Block<'_> {
    let source = match attachment.url() {
        Some(url) => Source::Url { url },
        None => Source::Base64 { media_type: attachment.media_type(), data: Base64(attachment) },
    };
    match attachment.get_kind() {
        AttachmentKind::Image | AttachmentKind::ImageUrl => Block::Image { source },
        AttachmentKind::Pdf | AttachmentKind::PdfUrl => Block::Document { source },
    }
}

/// Returns the blocks that the server sent, in order. Each `tool_use` block is rebuilt from `message.tool_calls`.
fn build_call_blocks(message: &Message) -> Vec<Block<'_>> {
    let mut calls = message.tool_calls.iter().map(|call: &ToolCall| Block::ToolUse {
        id: &call.id,
        name: &call.name,
        input: get_echoed_arguments(call),
    });
    // An empty text block is refused.
    let mut blocks: Vec<_> = iter_provider_parts(message)
        .filter_map(|part| match serde_json::from_str::<ReplyBlock>(part.get()).ok()? {
            block if block.r#type == "tool_use" => calls.next(),
            block => block.text.is_none_or(|text| !text.trim().is_empty()).then_some(Block::Echoed(part)),
        })
        .collect();
    if message.provider_turn.is_none() && !message.content.trim().is_empty() {
        blocks.push(Block::Text { text: &message.content, cache_control: None });
    }
    blocks.extend(calls);
    blocks
}

fn build_blocks(message: &Message) -> Vec<Block<'_>> {
    match &message.tool_result {
        Some(result) => {
            vec![Block::ToolResult {
                tool_use_id: &result.call_id,
                content: &message.content,
                is_error: result.is_error,
            }]
        }
        None if !message.tool_calls.is_empty() => build_call_blocks(message),
        None => to_parts(message, build_block, |text| Block::Text { text, cache_control: None }),
    }
}

fn build_turn(group: &[Message]) -> Turn<'_> {
    let content = match group {
        [message] if message.role != Role::Tool && message.tool_calls.is_empty() && message.attachments.is_empty() => {
            Content::Text(&message.content)
        }
        _ => Content::Parts(group.iter().flat_map(build_blocks).collect()),
    };
    Turn { role: if group[0].role == Role::Assistant { Role::Assistant } else { Role::User }, content }
}

fn merge_event(event: Event, state: &mut ResponseState) -> serde_json::Result<()> {
    if let Some(message) = event.message {
        merge_event(*message, state)?;
    }
    state.is_recognized |= event.content.is_some() || event.r#type.0 == "message" || event.delta.is_some();
    state.is_ended |= event.r#type.0 == "message_stop";
    // Ollama's message IDs are hexadecimal, and Anthropic's are not.
    let id = event.id.0.strip_prefix("msg_");
    state.is_ollama |= id.is_some_and(|id| id.len() == 24 && id.bytes().all(|byte| byte.is_ascii_hexdigit()));
    state.set_identity(event.model.0, event.id.0);
    for json in event.content.into_iter().flatten().chain(event.content_block) {
        let block: ReplyBlock = serde_json::from_str(json.get())?;
        state.open_parts.push(match block.r#type == "tool_use" {
            true => Map::from_iter([("type".to_owned(), "tool_use".into())]),
            false => serde_json::from_str(json.get())?,
        });
        match block.r#type.as_str() {
            "text" => state.text.extend(block.text),
            "tool_use" => {
                state.start_tool_call(block.id.0, block.name.0, block.input.0);
                state.calls.last_mut().into_iter().for_each(|call| call.is_placeholder = true);
            }
            kind => state.has_reasoning |= kind.ends_with("thinking"),
        }
    }
    let delta = event.delta.unwrap_or_default();
    let text = delta.text.unwrap_or_default();
    for (key, fragment) in [("text", &text), ("thinking", &delta.thinking.0), ("signature", &delta.signature.0)] {
        state.extend_open_part(key, fragment);
    }
    state.text += &text;
    state.push_arguments(&delta.partial_json.unwrap_or_default());
    state.set_finish_reason(&event.stop_reason);
    state.set_finish_reason(&delta.stop_reason);
    if let Some(usage) = event.usage.0 {
        let total = state.usage.get_or_insert_default();
        total.cached_tokens = total.cached_tokens.max(usage.cache_read_input_tokens.0);
        total.cache_write_tokens = total.cache_write_tokens.max(usage.cache_creation_input_tokens.0);
        // A later count replaces an earlier one, which Ollama only estimates.
        if usage.input_tokens.0 > 0 || total.input_tokens == 0 {
            total.input_tokens = usage.input_tokens.0.saturating_add(total.count_cache_tokens());
        }
        total.output_tokens = total.output_tokens.max(usage.output_tokens.0);
        total.reasoning_tokens = total.reasoning_tokens.max(usage.output_tokens_details.0.reasoning_tokens.0);
    }
    Ok(())
}

impl Adapter for Anthropic {
    fn build_url(&self, params: &RequestParams<'_>) -> Url {
        let has_version = params.base_url.path().trim_end_matches('/').ends_with("/v1");
        append_path(params.base_url, &["v1", "messages"][usize::from(has_version)..])
    }

    /// The newer API version rejects any temperature.
    fn build_headers(&self, params: &RequestParams<'_>) -> &'static [(&'static str, &'static str)] {
        match params.temperature {
            Some(_) => &[("anthropic-version", "2023-06-01")],
            None => &[("anthropic-version", "2026-10-21")],
        }
    }

    fn get_key_header(&self, params: &RequestParams<'_>) -> Option<&'static str> {
        params.temperature.map(|_| "x-api-key")
    }

    fn serialize_request(&self, params: &RequestParams<'_>) -> serde_json::Result<String> {
        let system = params.join_system_messages();
        let mut request = MessagesRequest {
            model: params.model,
            max_tokens: params.max_tokens,
            messages: params.group_turns().map(build_turn).collect(),
            tools: params.declare_tools(Dialect::Anthropic)?,
            system: system.as_deref().map(|text| match params.caches_prompt {
                true => Content::Parts(vec![Block::Text { text, cache_control: Some(CacheControl {}) }]),
                false => Content::Text(text),
            }),
            temperature: params.temperature,
            stream: params.stream.then_some(true),
            ..MessagesRequest::default()
        };
        match params.output {
            OutputFormat::Native(named) => {
                request.output_config.get_or_insert_default().format = Some(SchemaFormat { schema: named.schema })
            }
            OutputFormat::Tool(named) => {
                request.tools = Some(vec![named.to_tool(Dialect::Anthropic, None, Some(true))?]);
                request.tool_choice = Some(json!({"type": "tool", "name": named.name}));
            }
            OutputFormat::Json | OutputFormat::Text => {}
        }
        match params.reasoning_effort {
            Some(ReasoningEffort::None) => request.thinking = Some(json!({"type": "disabled"})),
            Some(effort) => {
                request.output_config.get_or_insert_default().effort = Some(effort.max(ReasoningEffort::Low))
            }
            None => {}
        }
        serde_json::to_string(&request)
    }

    fn read_event(&self, json: &str, state: &mut ResponseState) -> serde_json::Result<()> {
        merge_event(serde_json::from_str(json)?, state)
    }
}
