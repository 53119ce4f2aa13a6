//! The stored format of a recording. A change to a struct in this file changes the format.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::contract::ToolDefinition;
use crate::model::attachment::AttachmentKind;
use crate::model::call::{Call, Reply};
use crate::model::error::{ErrorKind, ModelError};
use crate::model::info::ModelInfo;
use crate::model::logprobs::TokenLogprob;
use crate::model::tool_call::{ProviderTurn, ToolCall};
use crate::model::usage::{Prices, Usage, is_default};
use crate::parse::{Fingerprint, Finish};

pub(super) const FORMAT_VERSION: u32 = 1;

/// One line. It has `models` at the start of each run, and otherwise `call`.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Line {
    pub format: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub models: Vec<StoredModel>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<StoredCall>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredModel {
    provider: String,
    name: String,
    options: String,
    dialect: Option<String>,
    tool_dialect: Option<String>,
    needs_schema: bool,
    is_reasoning: bool,
    #[serde(default)]
    has_logprobs: bool,
    attachment_kinds: Vec<AttachmentKind>,
    prices: Option<Prices>,
}

impl From<ModelInfo> for StoredModel {
    fn from(info: ModelInfo) -> Self {
        Self {
            provider: info.provider,
            name: info.name,
            options: info.options_fingerprint,
            dialect: info.dialect.map(|dialect| dialect.to_string()),
            tool_dialect: Some(info.tool_dialect.to_string()),
            needs_schema: info.needs_schema,
            is_reasoning: info.is_reasoning,
            has_logprobs: info.has_logprobs,
            attachment_kinds: info.attachment_kinds.into(),
            prices: info.prices,
        }
    }
}

impl From<StoredModel> for ModelInfo {
    fn from(model: StoredModel) -> Self {
        Self {
            options_fingerprint: model.options,
            dialect: model.dialect.and_then(|name| name.parse().ok()),
            tool_dialect: model.tool_dialect.and_then(|name| name.parse().ok()).unwrap_or_default(),
            needs_schema: model.needs_schema,
            is_reasoning: model.is_reasoning,
            has_logprobs: model.has_logprobs,
            attachment_kinds: model.attachment_kinds.into(),
            prices: model.prices,
            is_replay: true,
            ..Self::new(model.provider, model.name)
        }
    }
}

/// Returns the fingerprint of everything in `call` that can affect the reply. `info` describes the whole chain.
pub(super) fn compute_key(info: &ModelInfo, call: &Call) -> String {
    let model = call.model_index.checked_sub(1).and_then(|index| info.next_models.get(index)).unwrap_or(info);
    let schema = call.schema.as_ref().map(|schema| &schema.text);
    let identity = (
        model.label(),
        &model.options_fingerprint,
        call.model_index,
        &call.messages,
        schema,
        call.max_tokens,
        call.temperature,
    );
    let tools: String = call.tools.iter().map(ToolDefinition::to_json).collect();
    Fingerprint::of(serde_json::to_string(&identity).unwrap_or_default() + &tools).to_string()
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredCall {
    pub key: String,
    pub request_id: String,
    pub attempt: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub chunks: Vec<String>,
    #[serde(flatten)]
    pub result: StoredResult,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum StoredResult {
    Reply {
        text: String,
        finish: String,
        usage: Option<Usage>,
        served_model: Option<String>,
        provider_request_id: Option<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        is_prompt_truncated: bool,
        #[serde(default, skip_serializing_if = "is_default")]
        has_reasoning: bool,
        #[serde(default, skip_serializing_if = "is_default")]
        is_at_token_cap: bool,
        /// For each token: it, and then its alternatives.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        logprobs: Vec<Vec<(StoredBytes, f64)>>,
        /// For each call: its ID, name and arguments.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<[String; 3]>,
        /// An origin and its parts.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        provider_turn: Option<Box<(String, Vec<String>)>>,
    },
    Error {
        kind: ErrorKind,
        message: String,
        #[serde(default, skip_serializing_if = "is_default")]
        retry_after_ms: Option<u64>,
    },
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum StoredBytes {
    Text(String),
    PartialCharacter(Vec<u8>),
}

fn store_token(token: TokenLogprob) -> Vec<(StoredBytes, f64)> {
    let store_bytes = |bytes| {
        String::from_utf8(bytes)
            .map_or_else(|error| StoredBytes::PartialCharacter(error.into_bytes()), StoredBytes::Text)
    };
    let entries = [(token.bytes, token.logprob)].into_iter().chain(token.alternatives);
    // JSON has no infinity.
    entries.map(|(bytes, logprob)| (store_bytes(bytes), logprob.max(-1e4))).collect()
}

fn load_token(entries: Vec<(StoredBytes, f64)>) -> Option<TokenLogprob> {
    let mut entries = entries.into_iter().map(|(bytes, logprob)| match bytes {
        StoredBytes::Text(text) => (text.into_bytes(), logprob),
        StoredBytes::PartialCharacter(bytes) => (bytes, logprob),
    });
    let (bytes, logprob) = entries.next()?;
    Some(TokenLogprob { bytes, logprob, alternatives: entries.collect() })
}

impl From<&Result<Reply, ModelError>> for StoredResult {
    fn from(result: &Result<Reply, ModelError>) -> Self {
        match result.clone() {
            Ok(reply) => Self::Reply {
                text: reply.text,
                // The prefix keeps a reason such as `aborted` from being read as a known one.
                finish: match reply.finish {
                    Finish::Other(reason) => format!("other:{reason}"),
                    finish => finish.to_string(),
                },
                usage: reply.usage,
                served_model: reply.served_model,
                provider_request_id: reply.provider_request_id,
                is_prompt_truncated: reply.is_prompt_truncated,
                has_reasoning: reply.has_reasoning,
                is_at_token_cap: reply.is_at_token_cap,
                logprobs: reply.logprobs.into_iter().map(store_token).collect(),
                tool_calls: reply.tool_calls.into_iter().map(|call| [call.id, call.name, call.arguments]).collect(),
                provider_turn: reply.provider_turn.map(|turn| Box::new((turn.origin, turn.parts))),
            },
            Err(error) => Self::Error {
                kind: error.kind(),
                retry_after_ms: error.retry_after().map(|delay| delay.as_millis().try_into().unwrap_or(u64::MAX)),
                message: error.message,
            },
        }
    }
}

impl From<StoredResult> for Result<Reply, ModelError> {
    fn from(result: StoredResult) -> Self {
        match result {
            StoredResult::Reply {
                text,
                finish,
                usage,
                served_model,
                provider_request_id,
                is_prompt_truncated,
                has_reasoning,
                is_at_token_cap,
                logprobs,
                tool_calls,
                provider_turn,
            } => {
                let finish = finish
                    .strip_prefix("other:")
                    .map_or_else(|| Finish::from_provider(&finish), |reason| Finish::Other(reason.into()));
                Ok(Reply {
                    usage,
                    served_model,
                    provider_request_id,
                    is_prompt_truncated,
                    has_reasoning,
                    is_at_token_cap,
                    logprobs: logprobs.into_iter().filter_map(load_token).collect(),
                    tool_calls: tool_calls
                        .into_iter()
                        .map(|[id, name, arguments]| ToolCall { id, name, arguments })
                        .collect(),
                    provider_turn: provider_turn.map(|turn| ProviderTurn::new(turn.0, turn.1)),
                    ..Reply::new(text, finish)
                })
            }
            StoredResult::Error { kind, message, retry_after_ms } => Err(retry_after_ms
                .map(Duration::from_millis)
                .into_iter()
                .fold(ModelError::new(kind, message), ModelError::with_retry_after)),
        }
    }
}
