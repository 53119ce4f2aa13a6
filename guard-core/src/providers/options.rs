//! The user's request options, and the differences between servers that share an API.

use crate::model::AttachmentKind;
use crate::schema::Dialect;

/// Mechanism used to request JSON from the provider. Every mode validates the reply against the full contract.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub enum OutputMode {
    /// `Native` if the provider and its dialect support it, otherwise `Json`.
    #[default]
    Auto,
    /// The provider constrains the reply to the schema.
    Native,
    /// The provider constrains the reply to JSON. Anthropic has no such mode and receives only the prompt.
    Json,
    /// The model must call one tool, whose arguments are the output.
    Tool,
    /// Only the prompt specifies the format.
    Prompt,
}

/// How much a model reasons before it answers. A provider that lacks a level gets its nearest one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ReasoningEffort {
    /// Reasoning is disabled.
    None,
    /// The lowest level with reasoning.
    Minimal,
    /// Below the usual default.
    Low,
    /// The usual default.
    Medium,
    /// The highest level that every provider has.
    High,
    /// Between `High` and `Max`.
    XHigh,
    /// The provider's highest level.
    Max,
}

/// What one server supports.
#[derive(Clone, Copy)]
pub(super) struct Capabilities {
    pub dialect: Dialect,
    pub has_native_schema: bool,
    pub has_json_mode: bool,
    /// Whether a schema or tool is marked `strict` if its dialect is OpenAI's.
    pub has_strict_flag: bool,
    pub has_stream_options: bool,
    pub has_logprobs: bool,
    /// The token limit is `max_completion_tokens`, not `max_tokens`.
    pub uses_completion_tokens: bool,
    /// Requests must be routed to a backend that supports all their parameters.
    pub requires_parameters: bool,
    /// A PDF is a `document_url` part, not a `file` part.
    pub uses_document_url: bool,
    /// A user message must not follow a tool result.
    pub needs_assistant_after_tool: bool,
    /// The API key is sent in this header, and not as a bearer token.
    pub key_header: Option<&'static str>,
    pub attachment_kinds: &'static [AttachmentKind],
    pub tool_choice: ToolChoice,
    pub reasoning: ReasoningSwitch,
    pub caching: Caching,
}

/// The strongest way to request the only tool.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ToolChoice {
    Named,
    /// `Named`, which needs reasoning to be disabled.
    NamedWithoutThinking,
    Required,
    Auto,
}

/// The request field that controls reasoning.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ReasoningSwitch {
    /// `reasoning_effort`, with levels in this range.
    Level(ReasoningEffort, ReasoningEffort),
    /// `thinking.type`.
    ThinkingType,
    /// `enable_thinking`.
    EnableThinking,
}

/// How prompt caching is requested.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Caching {
    Automatic,
    /// `prompt_cache_key` routes requests with one prefix to one cache.
    Key,
    /// `cache_control` marks the end of the prefix.
    Marker,
}
