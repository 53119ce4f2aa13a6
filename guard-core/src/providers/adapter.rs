//! The `Adapter` trait, which each API implements, and the parameters of its requests.

use reqwest::Url;
use serde_json::value::RawValue;

use super::options::{Caching, Capabilities, ReasoningEffort};
use super::response::ResponseState;
use crate::contract::ToolDefinition;
use crate::model::{Message, Role, ToolDeclaration};
use crate::parse::Fingerprint;
use crate::schema::Dialect;

/// Everything that an adapter needs to build one HTTP request.
pub(super) struct RequestParams<'a> {
    pub messages: &'a [Message],
    pub max_tokens: u32,
    pub temperature: Option<f64>,
    pub model: &'a str,
    pub base_url: &'a Url,
    pub capabilities: Capabilities,
    pub output: OutputFormat<'a>,
    /// The tools of a tool loop. If there are any, `output` is `Text`.
    pub tools: &'a [ToolDefinition],
    pub stream: bool,
    pub reasoning_effort: Option<ReasoningEffort>,
    pub is_reasoning: bool,
    pub caches_prompt: bool,
    /// The number of alternatives to request for each token, if log probabilities are needed.
    pub top_logprobs: Option<u32>,
}

impl RequestParams<'_> {
    pub fn join_system_messages(&self) -> Option<String> {
        let system_messages = self.messages.iter().filter(|message| message.role == Role::System);
        let texts: Vec<_> = system_messages.map(|message| message.content.as_str()).collect();
        (!texts.is_empty()).then(|| texts.join("\n\n"))
    }

    /// Returns the messages other than system messages, with consecutive tool results and a user message after them as one group.
    pub fn group_turns(&self) -> impl Iterator<Item = &[Message]> {
        let groups = self
            .messages
            .chunk_by(|first, next| first.role == Role::Tool && matches!(next.role, Role::Tool | Role::User));
        groups.filter(|group| group[0].role != Role::System)
    }

    /// Declares the tools of a tool loop, if any, in the request format of `dialect`.
    pub fn declare_tools(&self, dialect: Dialect) -> serde_json::Result<Option<Vec<Box<RawValue>>>> {
        let declare_tool = |tool: &ToolDefinition| {
            let is_strict = (tool.is_strict && self.capabilities.has_strict_flag).then_some(true);
            RawValue::from_string(ToolDeclaration { is_strict, ..tool.to_declaration() }.to_json(dialect))
        };
        (!self.tools.is_empty()).then(|| self.tools.iter().map(declare_tool).collect()).transpose()
    }

    pub fn compute_cache_key(&self) -> Option<String> {
        let is_requested = self.caches_prompt && self.capabilities.caching == Caching::Key;
        is_requested.then(|| Fingerprint::of(self.join_system_messages().unwrap_or_default()).to_string())
    }

    pub fn is_strict(&self) -> bool {
        self.capabilities.dialect == Dialect::OpenAi && self.capabilities.has_strict_flag
    }
}

/// A schema as raw JSON, which preserves its field order.
#[derive(Clone, Copy)]
pub(super) struct NamedSchema<'a> {
    pub name: &'a str,
    pub schema: &'a RawValue,
}

impl NamedSchema<'_> {
    /// Declares the tool whose arguments are the output, in the request format of `dialect`.
    pub fn to_tool(
        self,
        dialect: Dialect,
        description: Option<&str>,
        is_strict: Option<bool>,
    ) -> serde_json::Result<Box<RawValue>> {
        RawValue::from_string(
            ToolDeclaration { name: self.name, description, schema: self.schema.get(), is_strict }.to_json(dialect),
        )
    }
}

#[derive(Clone, Copy)]
pub(super) enum OutputFormat<'a> {
    Native(NamedSchema<'a>),
    Tool(NamedSchema<'a>),
    Json,
    Text,
}

pub(super) trait Adapter: Sync {
    fn build_url(&self, params: &RequestParams<'_>) -> Url;

    /// Returns the headers other than the credential.
    fn build_headers(&self, _: &RequestParams<'_>) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// Returns the header for an API key, or `None` if it is a bearer token.
    fn get_key_header(&self, params: &RequestParams<'_>) -> Option<&'static str> {
        params.capabilities.key_header
    }

    /// Whether a stream is JSON Lines, not server-sent events.
    fn streams_json_lines(&self) -> bool {
        false
    }

    fn serialize_request(&self, params: &RequestParams<'_>) -> serde_json::Result<String>;

    /// Merges a complete response or one stream event into `state`.
    fn read_event(&self, json: &str, state: &mut ResponseState) -> serde_json::Result<()>;
}

/// Returns `base_url` with `segments` appended to its path.
pub(super) fn append_path(base_url: &Url, segments: &[&str]) -> Url {
    let mut url = base_url.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}
