//! Changes a request after an error that names its cause, and remembers the change for the endpoint.

use super::adapter::{OutputFormat, RequestParams};
use super::options::{Capabilities, OutputMode};
use super::token_limit::{TokenLimit, parse_token_limit};
use crate::model::{ErrorKind, Message, ModelError};

const REFUSAL_PHRASES: [&str; 16] = [
    "not enabled",
    "not support",
    "n't support",
    "unsupported",
    "unavailable",
    "not available",
    "unknown",
    "unrecognized",
    "not permitted",
    "not allowed",
    "extra_forbidden",
    "not take",
    "instead",
    "must be",
    "should be",
    "不支持",
];
const FORMAT_PARAMETERS: [&str; 10] = [
    "response_format",
    "response format",
    "json_schema",
    "json_object",
    "json mode",
    "structured output",
    "output_config.format",
    "output format",
    "responsejsonschema",
    "text.format",
];
/// These blame one schema or prompt, and not the server's lack of the feature.
const REQUEST_PHRASES: [&str; 6] =
    ["invalid schema", "invalid json schema", "keyword", "propert", "format.schema", "must contain"];

/// What an endpoint's errors and replies have shown.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Adaptations {
    lacks_native_schema: bool,
    lacks_json_mode: bool,
    lacks_stream_options: bool,
    lacks_logprobs: bool,
    pub lacks_reasoning_with_tools: bool,
    swaps_token_parameter: bool,
    max_output_tokens: Option<u32>,
    context_size: Option<u32>,
    pub is_reasoning: bool,
    /// Whether the model reads images, if Ollama has been asked.
    pub has_vision: Option<bool>,
    /// Whether Ollama's own API refuses an oversized prompt, if its version has been asked.
    pub refuses_overflow: Option<bool>,
}

impl Adaptations {
    pub fn apply(self, mut capabilities: Capabilities) -> Capabilities {
        capabilities.has_native_schema &= !self.lacks_native_schema;
        capabilities.has_json_mode &= !self.lacks_json_mode;
        capabilities.has_stream_options &= !self.lacks_stream_options;
        capabilities.has_logprobs &= !self.lacks_logprobs;
        capabilities.uses_completion_tokens ^= self.swaps_token_parameter;
        if self.has_vision == Some(false) {
            capabilities.attachment_kinds = &[];
        }
        capabilities
    }

    /// Adds what another call has found.
    pub fn merge(&mut self, other: Self) {
        self.lacks_native_schema |= other.lacks_native_schema;
        self.lacks_json_mode |= other.lacks_json_mode;
        self.lacks_stream_options |= other.lacks_stream_options;
        self.lacks_logprobs |= other.lacks_logprobs;
        self.lacks_reasoning_with_tools |= other.lacks_reasoning_with_tools;
        self.swaps_token_parameter |= other.swaps_token_parameter;
        self.max_output_tokens = other.max_output_tokens.or(self.max_output_tokens);
        self.context_size = other.context_size.or(self.context_size);
        self.is_reasoning |= other.is_reasoning;
        self.has_vision = other.has_vision.or(self.has_vision);
        self.refuses_overflow = other.refuses_overflow.or(self.refuses_overflow);
    }

    pub fn get_output_cap(self) -> u32 {
        self.max_output_tokens.unwrap_or(u32::MAX)
    }

    /// Estimates how many tokens of the context `messages` leave.
    pub fn estimate_remaining_context(self, messages: &[Message]) -> u32 {
        const TURN_OVERHEAD_TOKENS: usize = 128;
        let Some(size) = self.context_size else { return u32::MAX };
        let prompt_size: usize = messages.iter().map(|message| message.content.len() / 2 + TURN_OVERHEAD_TOKENS).sum();
        size.saturating_sub(prompt_size.try_into().unwrap_or(u32::MAX)).max(size / 8)
    }

    /// Records the change that `error` asks of the request `params`. Returns its name and the next token limit.
    pub fn learn(
        &mut self,
        error: &ModelError,
        params: &RequestParams<'_>,
        mode: OutputMode,
    ) -> Option<(&'static str, u32)> {
        let is_request_error = matches!(error.kind(), ErrorKind::BadRequest | ErrorKind::NotFound);
        let message = error.provider_message().filter(|_| is_request_error)?.to_lowercase();
        let has_any = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
        if let Some(limit) = parse_token_limit(&message, params.max_tokens) {
            let (slot, value, max_tokens) = match limit {
                TokenLimit::Output(max_tokens) => (&mut self.max_output_tokens, max_tokens, max_tokens),
                TokenLimit::Context { size, remaining } => (&mut self.context_size, size, remaining),
            };
            *slot = Some(value);
            return Some(("lower_token_limit", max_tokens));
        }
        let is_refusal = has_any(&REFUSAL_PHRASES);
        // OpenRouter names no parameter when no backend takes the schema.
        let refuses_format = mode == OutputMode::Auto
            && (is_refusal && has_any(&FORMAT_PARAMETERS) && !has_any(&REQUEST_PHRASES)
                || params.capabilities.requires_parameters && message.contains("handle the requested parameters"));
        let (flag, name) = match params.output {
            _ if params.top_logprobs.is_some() && message.contains("logprobs") => {
                (&mut self.lacks_logprobs, "no_logprobs")
            }
            _ if is_refusal
                && params.stream
                && params.capabilities.has_stream_options
                && message.contains("stream_options") =>
            {
                (&mut self.lacks_stream_options, "no_stream_options")
            }
            _ if is_refusal && message.contains("max_completion_tokens") && !message.contains(" must be") => {
                (&mut self.swaps_token_parameter, "other_token_parameter")
            }
            _ if !params.tools.is_empty()
                && params.reasoning_effort.is_none()
                && message.contains("reasoning_effort") =>
            {
                (&mut self.lacks_reasoning_with_tools, "no_reasoning_with_tools")
            }
            OutputFormat::Native(_) if refuses_format => (&mut self.lacks_native_schema, "no_native_schema"),
            OutputFormat::Json if refuses_format => (&mut self.lacks_json_mode, "no_json_mode"),
            _ => return None,
        };
        (!std::mem::replace(flag, true)).then_some((name, params.max_tokens))
    }
}
