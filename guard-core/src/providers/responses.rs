//! OpenAI's Responses API.

use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use serde_with::skip_serializing_none;

use super::adapter::{Adapter, NamedSchema, OutputFormat, RequestParams, append_path};
use super::encoding::{AttachmentUrl, Content, PDF_FILE_NAME};
use super::options::ReasoningEffort;
use super::response::{Arguments, OrDefault, ReportedToken, ResponseState, TokenCount, TokenDetails};
use super::tool_turns::{get_echoed_arguments, iter_provider_parts};
use crate::contract::ToolDefinition;
use crate::model::{Attachment, AttachmentKind, Message, Role, ToolCall, Usage};

pub(super) struct Responses;

#[skip_serializing_none]
#[derive(Default, Serialize)]
struct ResponsesRequest<'a> {
    model: &'a str,
    input: Vec<InputItem<'a>>,
    max_output_tokens: u32,
    /// The provider keeps the conversation unless this is false.
    store: bool,
    temperature: Option<f64>,
    stream: Option<bool>,
    text: Option<TextConfig<'a>>,
    tools: Option<Vec<Tool<'a>>>,
    tool_choice: Option<ToolChoice<'a>>,
    reasoning: Option<Reasoning>,
    prompt_cache_key: Option<String>,
    include: Option<Vec<&'a str>>,
    top_logprobs: Option<u32>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum InputItem<'a> {
    Message {
        role: Role,
        content: Content<'a, Part<'a>>,
    },
    FunctionCallOutput {
        call_id: &'a str,
        output: &'a str,
    },
    #[serde(untagged)]
    FunctionCall(Value),
    #[serde(untagged)]
    Echoed(&'a RawValue),
}

#[derive(Serialize)]
#[serde(tag = "type")]
enum Part<'a> {
    #[serde(rename = "input_text")]
    Text { text: &'a str },
    #[serde(rename = "input_image")]
    Image { image_url: AttachmentUrl<'a>, detail: &'a str },
    #[serde(rename = "input_file")]
    File { filename: &'a str, file_data: AttachmentUrl<'a> },
    #[serde(rename = "input_file")]
    FileUrl { file_url: AttachmentUrl<'a> },
}

#[derive(Serialize)]
struct TextConfig<'a> {
    format: TextFormat<'a>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum TextFormat<'a> {
    JsonSchema { name: &'a str, schema: &'a RawValue, strict: bool },
    JsonObject,
}

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    name: &'a str,
    description: Option<&'a str>,
    parameters: &'a RawValue,
    strict: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct ToolChoice<'a> {
    name: &'a str,
}

#[derive(Serialize)]
struct Reasoning {
    effort: ReasoningEffort,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StreamEvent {
    r#type: String,
    delta: OrDefault<String>,
    output_index: OrDefault<u64>,
    item: Option<Box<RawValue>>,
    response: Option<Response>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Response {
    id: OrDefault<String>,
    model: OrDefault<String>,
    status: Value,
    incomplete_details: OrDefault<IncompleteDetails>,
    output: Option<Vec<Box<RawValue>>>,
    usage: OrDefault<Option<ResponseUsage>>,
}

#[derive(Default, Deserialize)]
struct IncompleteDetails {
    reason: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OutputItem {
    r#type: String,
    phase: Option<String>,
    content: Option<Vec<OutputPart>>,
    call_id: OrDefault<String>,
    name: OrDefault<String>,
    arguments: Arguments,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OutputPart {
    r#type: String,
    text: String,
    logprobs: OrDefault<Vec<ReportedToken>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResponseUsage {
    input_tokens: TokenCount,
    output_tokens: TokenCount,
    input_tokens_details: OrDefault<TokenDetails>,
    output_tokens_details: OrDefault<TokenDetails>,
}

impl OutputItem {
    fn is_answer(&self) -> bool {
        self.r#type == "message" && self.phase.as_deref().is_none_or(|phase| phase == "final_answer")
    }
}

fn build_part(attachment: &Attachment) -> Part<'_> {
    match (attachment.get_kind(), AttachmentUrl(attachment)) {
        (AttachmentKind::Image | AttachmentKind::ImageUrl, image_url) => Part::Image { image_url, detail: "auto" },
        (AttachmentKind::Pdf, file_data) => Part::File { filename: PDF_FILE_NAME, file_data },
        (AttachmentKind::PdfUrl, file_url) => Part::FileUrl { file_url },
    }
}

/// Writes `call` into `item`, which is the server's own if it sent the call.
fn build_call_item(call: &ToolCall, mut item: Value) -> InputItem<'static> {
    (item["call_id"], item["name"]) = (json!(call.id), json!(call.name));
    item["arguments"] = get_echoed_arguments(call).get().into();
    InputItem::FunctionCall(item)
}

fn build_items(message: &Message) -> Vec<InputItem<'_>> {
    if let Some(result) = &message.tool_result {
        return vec![InputItem::FunctionCallOutput { call_id: &result.call_id, output: &message.content }];
    }
    let mut calls = message.tool_calls.iter();
    let mut items: Vec<_> = iter_provider_parts(message)
        .filter_map(|part| match serde_json::from_str::<Value>(part.get()).ok()? {
            item if item["type"] == "function_call" => Some(build_call_item(calls.next()?, item)),
            _ => Some(InputItem::Echoed(part)),
        })
        .collect();
    if items.is_empty() && (message.tool_calls.is_empty() || !message.content.is_empty()) {
        let content = Content::new(message, build_part, |text| Part::Text { text });
        items.push(InputItem::Message { role: message.role, content });
    }
    items.extend(calls.map(|call| build_call_item(call, json!({"type": "function_call"}))));
    items
}

fn declare_tool<'a>(tool: &'a ToolDefinition, params: &RequestParams<'_>) -> serde_json::Result<Tool<'a>> {
    let (parameters, strict) = (serde_json::from_str(&tool.parameters.text)?, tool.is_strict && params.is_strict());
    Ok(Tool { name: &tool.name, description: Some(&tool.description), parameters, strict })
}

/// Reads a finished response. Its output replaces what a stream has sent.
fn read_response(response: Response, state: &mut ResponseState) -> serde_json::Result<()> {
    state.is_recognized |= response.output.is_some();
    if response.output.as_ref().is_some_and(|items| !items.is_empty()) {
        (state.text, state.calls, state.logprobs, state.raw_parts) = Default::default();
    }
    for json in response.output.into_iter().flatten() {
        let item: OutputItem = serde_json::from_str(json.get())?;
        state.raw_parts.push(json.get().to_owned());
        state.has_reasoning |= item.r#type == "reasoning";
        let is_answer = item.is_answer();
        for part in item.content.into_iter().flatten() {
            state.is_refused |= part.r#type == "refusal";
            if is_answer && part.r#type == "output_text" {
                state.text += &part.text;
                state.logprobs.extend(part.logprobs.0.into_iter().map(Into::into));
            }
        }
        if item.r#type == "function_call" {
            state.start_tool_call(item.call_id.0, item.name.0, item.arguments.0);
        }
    }
    let reason = response.incomplete_details.0.reason;
    state.set_finish_reason(if reason.is_string() { &reason } else { &response.status });
    state.usage = response.usage.0.map(|usage| Usage {
        input_tokens: usage.input_tokens.0,
        output_tokens: usage.output_tokens.0,
        cached_tokens: usage.input_tokens_details.0.cached_tokens.0,
        cache_write_tokens: usage.input_tokens_details.0.cache_write_tokens.0,
        reasoning_tokens: usage.output_tokens_details.0.reasoning_tokens.0,
    });
    // Ollama's response IDs are short decimal numbers.
    state.is_ollama = response.id.0.strip_prefix("resp_").is_some_and(|id| id.len() > 3 && id.parse::<u32>().is_ok());
    state.set_identity(response.model.0, response.id.0);
    (state.is_ended, state.may_hide_truncation) = (true, true);
    Ok(())
}

impl Adapter for Responses {
    fn build_url(&self, params: &RequestParams<'_>) -> Url {
        append_path(params.base_url, &["responses"])
    }

    fn serialize_request(&self, params: &RequestParams<'_>) -> serde_json::Result<String> {
        let tools = params.tools.iter().map(|tool| declare_tool(tool, params)).collect::<Result<Vec<_>, _>>()?;
        // Without `store`, a later turn needs the encrypted reasoning, which some servers send only on request.
        let includes = (params.top_logprobs.map(|_| "message.output_text.logprobs").into_iter())
            .chain((params.is_reasoning && !tools.is_empty()).then_some("reasoning.encrypted_content"));
        let mut request = ResponsesRequest {
            model: params.model,
            input: params.messages.iter().flat_map(build_items).collect(),
            tools: Some(tools).filter(|tools| !tools.is_empty()),
            max_output_tokens: params.max_tokens,
            temperature: params.temperature,
            stream: params.stream.then_some(true),
            reasoning: params.reasoning_effort.map(|effort| Reasoning { effort }),
            prompt_cache_key: params.compute_cache_key(),
            include: Some(includes.collect::<Vec<_>>()).filter(|includes| !includes.is_empty()),
            top_logprobs: params.top_logprobs,
            ..ResponsesRequest::default()
        };
        let strict = params.is_strict();
        match params.output {
            OutputFormat::Native(NamedSchema { name, schema }) => {
                request.text = Some(TextConfig { format: TextFormat::JsonSchema { name, schema, strict } })
            }
            OutputFormat::Json => request.text = Some(TextConfig { format: TextFormat::JsonObject }),
            OutputFormat::Tool(NamedSchema { name, schema }) => {
                (request.tools, request.tool_choice) = (
                    Some(vec![Tool { name, description: None, parameters: schema, strict }]),
                    Some(ToolChoice { name }),
                )
            }
            OutputFormat::Text => {}
        }
        serde_json::to_string(&request)
    }

    fn read_event(&self, json: &str, state: &mut ResponseState) -> serde_json::Result<()> {
        let event: StreamEvent = serde_json::from_str(json)?;
        let (index, delta) = (event.output_index.0, &event.delta.0);
        match event.r#type.strip_prefix("response.") {
            None if event.r#type.is_empty() => read_response(serde_json::from_str(json)?, state)?,
            Some(status @ ("completed" | "incomplete" | "failed")) => {
                state.is_recognized = true;
                let response = event.response.unwrap_or_default();
                let status = if status == "completed" && response.status.is_string() {
                    response.status.clone()
                } else {
                    status.into()
                };
                read_response(Response { status, ..response }, state)?;
            }
            Some(stage @ ("output_item.added" | "output_item.done")) => {
                let Some(json) = event.item else { return Ok(()) };
                let item: OutputItem = serde_json::from_str(json.get())?;
                let is_done = stage == "output_item.done";
                state.raw_parts.extend(is_done.then(|| json.get().to_owned()));
                if !is_done && !item.is_answer() {
                    state.commentary_index = Some(index);
                }
                if item.r#type == "function_call" {
                    state.calls.pop_if(|call| is_done && call.id == item.call_id.0);
                    state.start_tool_call(item.call_id.0, item.name.0, item.arguments.0);
                }
            }
            Some("output_text.delta") if state.commentary_index != Some(index) => state.text += delta,
            Some("function_call_arguments.delta") => state.push_arguments(delta),
            Some("refusal.delta") => state.is_refused = true,
            _ => {}
        }
        Ok(())
    }
}
