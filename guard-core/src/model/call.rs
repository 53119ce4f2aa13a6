//! The parameters and the result of one model call.

use std::fmt;
use std::time::Duration;

use super::error::ModelError;
use super::logprobs::TokenLogprob;
use super::request::Message;
use super::tool_call::{ProviderTurn, ToolCall};
use super::usage::Usage;
use crate::contract::ToolDefinition;
use crate::parse::Finish;

/// Parameters of one model call.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Call {
    /// The conversation, including the contract's prompt and any feedback.
    pub messages: Vec<Message>,
    /// Maximum number of output tokens.
    pub max_tokens: u32,
    /// Sampling temperature. `None` unless configured, since some models reject any value.
    pub temperature: Option<f64>,
    /// Timeout of the call. A blocking model must enforce it itself.
    pub timeout: Duration,
    /// The schema, if the model's [`ModelInfo`](crate::ModelInfo) specifies a dialect that can represent it.
    pub schema: Option<CallSchema>,
    /// Whether the expected output is a JSON object, which a provider's JSON mode requires.
    pub expects_object: bool,
    /// Request ID. It is constant across attempts, so it can serve as an idempotency key.
    pub request_id: String,
    /// Attempt number, starting at 1.
    pub attempt: u32,
    /// Whether the contract has a `sensitive` field.
    pub is_sensitive: bool,
    /// Whether the reply should have [`logprobs`](Reply::logprobs). Set only if the model's info has `has_logprobs`.
    pub needs_logprobs: bool,
    /// Whether the caller reads events, so that the reply should be streamed.
    pub needs_stream: bool,
    /// The tools that the model may call, in the model's [`tool_dialect`](crate::ModelInfo::tool_dialect).
    pub tools: Vec<ToolDefinition>,
    /// The model of a chain that the call is for.
    pub(crate) model_index: usize,
    /// Whether `schema` is the only description of the output, because the prompt is not among the messages.
    #[cfg_attr(not(feature = "http"), expect(dead_code, reason = "read by the HTTP client"))]
    pub(crate) omits_prompt: bool,
}

impl Call {
    /// Joins all messages into one string, for a client that takes a single prompt.
    pub fn text(&self) -> String {
        self.messages.iter().map(|message| message.content.as_str()).collect::<Vec<_>>().join("\n\n")
    }
}

/// The schema to send with a [`Call`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CallSchema {
    /// Schema name, sanitized so that every provider accepts it.
    pub name: String,
    /// The schema as JSON text, with fields in declaration order.
    pub text: String,
}

/// A model's reply to one [`Call`]. `Debug` omits the text.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Reply {
    /// Reply text, excluding any reasoning that the provider sent separately.
    pub text: String,
    /// Finish reason reported by the provider.
    pub finish: Finish,
    /// Token usage, if the provider reported it.
    pub usage: Option<Usage>,
    /// The model that the provider says it used.
    pub served_model: Option<String>,
    /// The provider's ID of the request.
    pub provider_request_id: Option<String>,
    /// The tokens of the reply, if they were requested.
    pub logprobs: Vec<TokenLogprob>,
    /// The calls of the [`tools`](Call::tools) that were offered.
    pub tool_calls: Vec<ToolCall>,
    /// The provider state to echo with `tool_calls`.
    pub provider_turn: Option<ProviderTurn>,
    /// Set by a client that detected prompt truncation other than through `usage`.
    pub(crate) is_prompt_truncated: bool,
    /// The provider sent reasoning apart from the text.
    pub(crate) has_reasoning: bool,
    /// The server allows no higher token limit than this call had.
    pub(crate) is_at_token_cap: bool,
    /// Names of the changes that the server's errors required of the request.
    pub(crate) adaptations: Vec<String>,
}

impl Reply {
    /// Creates a reply from its text and finish reason.
    pub fn new(text: impl Into<String>, finish: Finish) -> Self {
        Self { text: text.into(), finish, ..Self::default() }
    }

    /// Sets the token usage.
    #[must_use]
    pub fn with_usage(mut self, usage: Usage) -> Self {
        self.usage = Some(usage);
        self
    }

    /// Sets the tokens and their log probabilities.
    #[must_use]
    pub fn with_logprobs(mut self, logprobs: Vec<TokenLogprob>) -> Self {
        self.logprobs = logprobs;
        self
    }

    /// Sets the tool calls.
    #[must_use]
    pub fn with_tool_calls(mut self, tool_calls: impl IntoIterator<Item = ToolCall>) -> Self {
        self.tool_calls = tool_calls.into_iter().collect();
        self
    }

    /// Sets the provider state to echo with the tool calls.
    #[must_use]
    pub fn with_provider_turn(mut self, provider_turn: ProviderTurn) -> Self {
        self.provider_turn = Some(provider_turn);
        self
    }

    pub(crate) fn shows_reasoning(&self) -> bool {
        self.has_reasoning || self.usage.is_some_and(|usage| usage.reasoning_tokens > 0)
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply")
            .field("bytes", &self.text.len())
            .field("finish", &self.finish)
            .field("usage", &self.usage)
            .finish()
    }
}

/// Return type of a closure used as a model: text, a [`Reply`], or a `Result` of either with a [`ModelError`].
pub trait IntoReply {
    /// Converts `self` into the result of a call.
    ///
    /// # Errors
    /// Returns the [`ModelError`] of a failed call.
    fn into_reply(self) -> Result<Reply, ModelError>;
}

impl IntoReply for Reply {
    fn into_reply(self) -> Result<Reply, ModelError> {
        Ok(self)
    }
}

impl IntoReply for String {
    fn into_reply(self) -> Result<Reply, ModelError> {
        Ok(Reply::new(self, Finish::Unknown))
    }
}

impl IntoReply for &str {
    fn into_reply(self) -> Result<Reply, ModelError> {
        self.to_owned().into_reply()
    }
}

impl<R: IntoReply> IntoReply for Result<R, ModelError> {
    fn into_reply(self) -> Result<Reply, ModelError> {
        self?.into_reply()
    }
}
