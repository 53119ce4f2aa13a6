//! The tool calls of a reply, and their results in a conversation.

use std::fmt;

use serde::Serialize;

/// A call of a tool, as the model wrote it. `Debug` omits its text.
#[derive(Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// The provider's ID of the call. The loop replaces an empty one.
    pub id: String,
    /// The tool's name in the request.
    pub name: String,
    /// The arguments, as text that is not yet validated.
    pub arguments: String,
}

impl ToolCall {
    /// Creates a call.
    pub fn new(id: impl Into<String>, name: impl Into<String>, arguments: impl Into<String>) -> Self {
        Self { id: id.into(), name: name.into(), arguments: arguments.into() }
    }

    /// Returns an ID that is unique in a conversation. Mistral takes only nine letters or digits.
    pub(crate) fn make_id(message_index: usize, call_index: usize) -> String {
        format!("c{message_index:04x}{call_index:04x}")
    }
}

impl fmt::Debug for ToolCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ToolCall({} bytes)", self.arguments.len())
    }
}

/// Identifies the call that a message answers. The message's content is a JSON object.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ToolResult {
    /// The call's [`id`](ToolCall::id).
    pub call_id: String,
    /// The call's [`name`](ToolCall::name).
    pub name: String,
    /// Whether the call was refused or failed.
    pub is_error: bool,
}

/// Provider state to echo with its tool calls: reasoning and its signatures. `Debug` omits the parts.
#[derive(Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ProviderTurn {
    /// Identifies the server and the model. A client must ignore the parts of another origin.
    pub origin: String,
    /// JSON texts, in a form that only the client that wrote them knows.
    pub parts: Vec<String>,
}

impl ProviderTurn {
    /// Creates a turn.
    pub fn new(origin: impl Into<String>, parts: Vec<String>) -> Self {
        Self { origin: origin.into(), parts }
    }
}

impl fmt::Debug for ProviderTurn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProviderTurn").field("origin", &self.origin).finish_non_exhaustive()
    }
}
