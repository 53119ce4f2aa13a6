//! Requests and their messages.

use std::fmt;

use super::attachment::Attachment;
use super::tool_call::{ProviderTurn, ToolCall, ToolResult};
use crate::parse::Fingerprint;

/// Author role of a [`Message`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Role {
    /// System instructions.
    System,
    /// User input.
    User,
    /// Model output.
    Assistant,
    /// The result of a tool call.
    Tool,
}

/// One turn of a conversation. Serializes as `role`, `content` and the fingerprints of any `attachments`; `Debug`
/// omits the content.
#[derive(Clone, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Message {
    /// Role of the author.
    pub role: Role,
    /// Message text.
    pub content: String,
    /// Images and documents, which precede the text.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// The calls of an assistant message in a tool loop.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    /// The provider state to echo with `tool_calls`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider_turn: Option<ProviderTurn>,
    /// Set if the role is `Tool`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_result: Option<ToolResult>,
}

impl Message {
    fn new(role: Role, content: String) -> Self {
        Self { role, content, attachments: Vec::new(), tool_calls: Vec::new(), provider_turn: None, tool_result: None }
    }

    pub(crate) fn from_tool_result(result: ToolResult, content: String) -> Self {
        Self { tool_result: Some(result), ..Self::new(Role::Tool, content) }
    }

    /// Creates a system message.
    pub fn system(content: impl Into<String>) -> Self {
        Self::new(Role::System, content.into())
    }

    /// Creates a user message.
    pub fn user(content: impl Into<String>) -> Self {
        Self::new(Role::User, content.into())
    }

    /// Creates an assistant message.
    pub fn assistant(content: impl Into<String>) -> Self {
        Self::new(Role::Assistant, content.into())
    }

    /// Adds an attachment. Only a user message can have one.
    #[must_use]
    pub fn attach(mut self, attachment: Attachment) -> Self {
        self.attachments.push(attachment);
        self
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}({} bytes)", self.role, self.content.len())?;
        self.attachments.iter().try_for_each(|attachment| write!(f, " + {attachment:?}"))
    }
}

/// Input to the retry loop, converted from a string or a list of messages. The contract's prompt is added
/// automatically.
#[derive(Clone, Debug)]
#[must_use]
pub struct Request {
    pub(crate) messages: Vec<Message>,
    pub(crate) id: Option<String>,
    pub(crate) scope: String,
    pub(crate) version: Option<u64>,
    pub(crate) fingerprint: Option<String>,
    /// The request measures accuracy, so an example with the same input would reveal the answer.
    pub(crate) is_labelled: bool,
}

impl Request {
    /// Creates a request from a string or from messages.
    pub fn new(input: impl Into<Self>) -> Self {
        input.into()
    }

    /// Adds an attachment to the last message, or to a new user message if that has another role.
    pub fn attach(mut self, attachment: Attachment) -> Self {
        match self.messages.last_mut() {
            Some(last) if last.role == Role::User => last.attachments.push(attachment),
            _ => self.messages.push(Message::user("").attach(attachment)),
        }
        self
    }

    /// Sets the ID included in every call, log line and audit record of this request. Defaults to a random ID.
    pub fn id(mut self, id: impl Into<String>) -> Self {
        self.id = Some(id.into());
        self
    }

    /// Sets the cache scope, such as a user ID, that isolates this request's last good value from other scopes.
    pub fn scope(mut self, scope: impl Into<String>) -> Self {
        self.scope = scope.into();
        self
    }

    /// Sets the expected contract version. On a mismatch, the request fails before any call.
    pub fn for_version(mut self, version: u64) -> Self {
        self.version = Some(version);
        self
    }

    /// Sets the expected contract [`Fingerprint`], as text. On a mismatch, the request fails before any call.
    pub fn for_fingerprint(mut self, fingerprint: impl ToString) -> Self {
        self.fingerprint = Some(fingerprint.to_string());
        self
    }

    /// Returns the messages of the conversation.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// Creates a request for `input`, after a system message if there are `instructions`.
    #[cfg(feature = "batch")]
    pub(crate) fn with_instructions(instructions: Option<&str>, input: &str) -> Self {
        instructions.map(Message::system).into_iter().chain([Message::user(input)]).collect::<Vec<_>>().into()
    }

    /// Returns the text of the user messages.
    pub(crate) fn join_input(&self) -> String {
        let inputs = self.messages.iter().filter(|message| message.role == Role::User);
        inputs.map(|message| message.content.as_str()).collect::<Vec<_>>().join("\n\n")
    }

    pub(crate) fn matches_contract(&self, version: Option<u64>, fingerprint: Fingerprint) -> bool {
        self.version.is_none_or(|expected| Some(expected) == version)
            && self.fingerprint.as_ref().is_none_or(|expected| *expected == fingerprint.to_string())
    }
}

impl From<Vec<Message>> for Request {
    fn from(messages: Vec<Message>) -> Self {
        Self { messages, id: None, scope: String::new(), version: None, fingerprint: None, is_labelled: false }
    }
}

impl<const N: usize> From<[Message; N]> for Request {
    fn from(messages: [Message; N]) -> Self {
        Vec::from(messages).into()
    }
}

impl From<String> for Request {
    fn from(text: String) -> Self {
        [Message::user(text)].into()
    }
}

impl From<&str> for Request {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<&String> for Request {
    fn from(text: &String) -> Self {
        text.clone().into()
    }
}
