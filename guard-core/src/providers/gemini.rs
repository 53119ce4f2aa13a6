//! Gemini's `generateContent`.

use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use serde_with::skip_serializing_none;

use super::adapter::{Adapter, OutputFormat, RequestParams, append_path};
use super::encoding::{Base64, to_parts};
use super::options::ReasoningEffort;
use super::response::{FunctionCall, OrDefault, ReportedToken, ResponseState, TokenCount};
use super::tool_turns::{get_echoed_arguments, iter_provider_parts};
use crate::diagnostics::quoting::quote;
use crate::model::{Attachment, Message, Role, Usage};
use crate::schema::Dialect;

pub(super) struct Gemini;

#[skip_serializing_none]
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct GenerateRequest<'a> {
    contents: Vec<Turn<'a>>,
    system_instruction: Option<Turn<'a>>,
    generation_config: GenerationConfig<'a>,
    tools: Option<[Tool; 1]>,
    tool_config: Option<Value>,
}

#[skip_serializing_none]
#[derive(Serialize)]
struct Turn<'a> {
    role: Option<&'a str>,
    parts: Vec<Part<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Part<'a> {
    Text(&'a str),
    InlineData {
        mime_type: &'a str,
        data: Base64<'a>,
    },
    FileData {
        mime_type: &'a str,
        file_uri: &'a str,
    },
    FunctionResponse {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        name: &'a str,
        response: &'a RawValue,
    },
    #[serde(untagged)]
    ForeignCall {
        function_call: ForeignCall<'a>,
        thought_signature: &'a str,
    },
    #[serde(untagged)]
    Echoed(&'a RawValue),
}

/// A call that another model made.
#[derive(Serialize)]
struct ForeignCall<'a> {
    name: &'a str,
    args: &'a RawValue,
}

#[skip_serializing_none]
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct GenerationConfig<'a> {
    max_output_tokens: u32,
    temperature: Option<f64>,
    response_mime_type: Option<&'a str>,
    response_json_schema: Option<&'a RawValue>,
    thinking_config: Option<ThinkingConfig>,
    response_logprobs: Option<bool>,
    logprobs: Option<u32>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum ThinkingConfig {
    ThinkingBudget(u32),
    ThinkingLevel(&'static str),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Tool {
    function_declarations: Vec<Box<RawValue>>,
}

/// A complete response, or one chunk of a stream.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct GenerateResponse {
    candidates: Option<Vec<Candidate>>,
    prompt_feedback: Option<PromptFeedback>,
    usage_metadata: OrDefault<Option<UsageMetadata>>,
    model_version: OrDefault<String>,
    response_id: OrDefault<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Candidate {
    index: OrDefault<u64>,
    content: Option<ReplyContent>,
    finish_reason: Value,
    logprobs_result: OrDefault<LogprobsResult>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LogprobsResult {
    chosen_candidates: Vec<ReportedToken>,
    top_candidates: Vec<TopCandidates>,
}

#[derive(Deserialize)]
struct TopCandidates {
    candidates: Option<Vec<ReportedToken>>,
}

#[derive(Deserialize)]
struct ReplyContent {
    parts: Option<Vec<Box<RawValue>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReplyPart {
    text: Option<String>,
    thought: Option<bool>,
    function_call: Option<FunctionCall>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PromptFeedback {
    block_reason: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct UsageMetadata {
    prompt_token_count: TokenCount,
    candidates_token_count: TokenCount,
    thoughts_token_count: TokenCount,
    cached_content_token_count: TokenCount,
}

fn build_part(attachment: &Attachment) -> Part<'_> {
    match (attachment.url(), attachment.media_type()) {
        (Some(file_uri), mime_type) => Part::FileData { mime_type, file_uri },
        (None, mime_type) => Part::InlineData { mime_type, data: Base64(attachment) },
    }
}

/// `assistant_message` has the calls, whose IDs the results repeat only if the server gave them.
fn build_parts<'a>(message: &'a Message, assistant_message: Option<&'a Message>) -> Vec<Part<'a>> {
    /// Gemini 3 refuses a call that has neither its own signature nor this one.
    const PLACEHOLDER_SIGNATURE: &str = "skip_thought_signature_validator";
    if let Some(result) = &message.tool_result {
        let has_id = assistant_message
            .into_iter()
            .flat_map(iter_provider_parts)
            .any(|part| part.get().contains(&quote(&result.call_id)));
        let response = serde_json::from_str(&message.content).unwrap_or(RawValue::NULL);
        return vec![Part::FunctionResponse { id: has_id.then_some(&result.call_id), name: &result.name, response }];
    }
    if message.provider_turn.is_some() {
        return iter_provider_parts(message).map(Part::Echoed).collect();
    }
    let has_text = message.tool_calls.is_empty() || !message.content.is_empty();
    let calls = message.tool_calls.iter().map(|call| Part::ForeignCall {
        function_call: ForeignCall { name: &call.name, args: get_echoed_arguments(call) },
        thought_signature: PLACEHOLDER_SIGNATURE,
    });
    to_parts(message, build_part, Part::Text).into_iter().filter(|_| has_text).chain(calls).collect()
}

/// Gemini 2.5 takes only a budget, and later models take a level.
fn build_thinking_config(effort: ReasoningEffort, model: &str) -> ThinkingConfig {
    let (budget, level) = match effort {
        ReasoningEffort::None => return ThinkingConfig::ThinkingBudget(0),
        ReasoningEffort::Minimal => (512, "MINIMAL"),
        ReasoningEffort::Low => (1024, "LOW"),
        ReasoningEffort::Medium => (8192, "MEDIUM"),
        ReasoningEffort::High => (24_576, "HIGH"),
        ReasoningEffort::XHigh | ReasoningEffort::Max => (24_576, "XHIGH"),
    };
    if model.contains("gemini-2.5") {
        ThinkingConfig::ThinkingBudget(budget)
    } else {
        ThinkingConfig::ThinkingLevel(level)
    }
}

impl Adapter for Gemini {
    fn build_url(&self, params: &RequestParams<'_>) -> Url {
        let is_collection = |(name, _): &(&str, &str)| ["models", "tunedModels"].contains(name);
        let (collection, model) =
            params.model.split_once('/').filter(is_collection).unwrap_or(("models", params.model));
        let method = format!("{model}:{}", if params.stream { "streamGenerateContent" } else { "generateContent" });
        let has_version =
            ["/v1beta", "/v1"].iter().any(|version| params.base_url.path().trim_end_matches('/').ends_with(version));
        let mut url = append_path(params.base_url, &["v1beta", collection, &method][usize::from(has_version)..]);
        if params.stream {
            url.query_pairs_mut().append_pair("alt", "sse");
        }
        url
    }

    fn serialize_request(&self, params: &RequestParams<'_>) -> serde_json::Result<String> {
        let system = params.join_system_messages();
        let mut previous = None;
        let turns = params.group_turns().map(|group| {
            let assistant_message = previous.replace(&group[0]);
            Turn {
                role: Some(if group[0].role == Role::Assistant { "model" } else { "user" }),
                parts: group.iter().flat_map(|message| build_parts(message, assistant_message)).collect(),
            }
        });
        let mut request = GenerateRequest {
            contents: turns.collect(),
            tools: params.declare_tools(Dialect::Gemini)?.map(|function_declarations| [Tool { function_declarations }]),
            system_instruction: system.as_deref().map(|text| Turn { role: None, parts: vec![Part::Text(text)] }),
            ..GenerateRequest::default()
        };
        let config = &mut request.generation_config;
        (config.max_output_tokens, config.temperature) = (params.max_tokens, params.temperature);
        (config.response_logprobs, config.logprobs) = (params.top_logprobs.map(|_| true), params.top_logprobs);
        config.thinking_config = params.reasoning_effort.map(|effort| build_thinking_config(effort, params.model));
        match params.output {
            OutputFormat::Native(named) => {
                (config.response_mime_type, config.response_json_schema) =
                    (Some("application/json"), Some(named.schema))
            }
            OutputFormat::Json => config.response_mime_type = Some("application/json"),
            OutputFormat::Tool(named) => {
                let declaration = named.to_tool(Dialect::Gemini, Some("Gives the answer."), None)?;
                request.tools = Some([Tool { function_declarations: vec![declaration] }]);
                request.tool_config =
                    Some(json!({"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": [named.name]}}));
            }
            OutputFormat::Text => {}
        }
        serde_json::to_string(&request)
    }

    /// A stream has no end marker, and text may follow a chunk with a finish reason.
    fn read_event(&self, json: &str, state: &mut ResponseState) -> serde_json::Result<()> {
        let response: GenerateResponse = serde_json::from_str(json)?;
        let is_blocked = response.prompt_feedback.is_some_and(|feedback| feedback.block_reason.is_some());
        let candidate = response.candidates.into_iter().flatten().find(|candidate| candidate.index.0 == 0);
        state.is_recognized |= candidate.is_some() || is_blocked;
        state.is_refused |= is_blocked;
        let candidate = candidate.unwrap_or_default();
        for json in candidate.content.and_then(|content| content.parts).unwrap_or_default() {
            let part: ReplyPart = serde_json::from_str(json.get())?;
            // A stream may end with an empty part, which is refused in a request.
            if part.text.as_deref() != Some("") || json.get().contains("\"thoughtSignature\"") {
                state.raw_parts.push(json.get().to_owned());
            }
            if part.thought == Some(true) {
                state.has_reasoning = true;
                continue;
            }
            state.text.extend(part.text);
            if let Some(FunctionCall { id, name, arguments }) = part.function_call {
                state.start_tool_call(id.0, name.0, if arguments.0.is_empty() { "{}".into() } else { arguments.0 });
            }
        }
        let mut alternatives = candidate.logprobs_result.0.top_candidates.into_iter();
        for mut token in candidate.logprobs_result.0.chosen_candidates {
            token.top_logprobs = alternatives.next().and_then(|top| top.candidates);
            state.logprobs.push(token.into());
        }
        state.set_finish_reason(&candidate.finish_reason);
        state.set_identity(response.model_version.0, response.response_id.0);
        if let Some(usage) = response.usage_metadata.0 {
            let reasoning_tokens = usage.thoughts_token_count.0;
            state.usage = Some(Usage {
                cached_tokens: usage.cached_content_token_count.0,
                reasoning_tokens,
                ..Usage::new(
                    usage.prompt_token_count.0,
                    usage.candidates_token_count.0.saturating_add(reasoning_tokens),
                )
            });
        }
        Ok(())
    }
}
