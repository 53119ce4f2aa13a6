//! The stored state of a tool loop that waits for approval. A change to a struct in this file changes the format.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};

use super::invocation::ToolRecord;
use crate::model::{Message, ProviderTurn, Request, ToolCall, ToolResult};
use crate::parse::Fingerprint;
use crate::retry::{Attempt, RetryState};

const FORMAT_VERSION: u32 = 1;

/// A tool loop that waits for approval, for [`ToolLoop::resume`](crate::ToolLoop::resume). Its serialized form has the
/// model's turns and the tools' results, which `Debug` omits.
#[derive(Clone, Serialize, Deserialize)]
pub struct PausedLoop {
    #[serde(deserialize_with = "deserialize_format")]
    format: u32,
    pub(super) request_id: String,
    pub(super) request_fingerprint: String,
    pub(super) approvals: Vec<ApprovalRequest>,
    pub(super) records: Vec<ToolRecord>,
    turns: Vec<StoredTurn>,
    attempts: Vec<Attempt>,
    elapsed_ms: u64,
    model_index: usize,
}

fn deserialize_format<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    match u32::deserialize(deserializer)? {
        FORMAT_VERSION => Ok(FORMAT_VERSION),
        format => Err(serde::de::Error::custom(format!(
            "the paused loop has format {format}, and this release reads format {FORMAT_VERSION}"
        ))),
    }
}

/// A tool call that needs approval. `Debug` omits its arguments.
#[derive(Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ApprovalRequest {
    /// The tool's declared name.
    pub name: String,
    /// The validated call, as the JSON of the tools' type. For an enum, it includes the tag.
    pub json: String,
    /// The call's idempotency key. The decision applies to no other call.
    pub idempotency_key: String,
    pub(super) decision: Option<Approval>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Approval {
    Approved,
    Declined(String),
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredTurn {
    /// Each call is its ID, name and arguments, and `provider_turn` is an origin and its parts.
    Calls {
        text: String,
        calls: Vec<[String; 3]>,
        provider_turn: Option<(String, Vec<String>)>,
    },
    Result {
        call_id: String,
        name: String,
        is_error: bool,
        content: String,
    },
}

impl From<Message> for StoredTurn {
    fn from(message: Message) -> Self {
        match message.tool_result {
            Some(ToolResult { call_id, name, is_error }) => {
                Self::Result { call_id, name, is_error, content: message.content }
            }
            None => Self::Calls {
                text: message.content,
                calls: message.tool_calls.into_iter().map(|call| [call.id, call.name, call.arguments]).collect(),
                provider_turn: message.provider_turn.map(|turn| (turn.origin, turn.parts)),
            },
        }
    }
}

impl From<StoredTurn> for Message {
    fn from(turn: StoredTurn) -> Self {
        match turn {
            StoredTurn::Result { call_id, name, is_error, content } => {
                Self::from_tool_result(ToolResult { call_id, name, is_error }, content)
            }
            StoredTurn::Calls { text, calls, provider_turn } => Self {
                tool_calls: calls.into_iter().map(|[id, name, arguments]| ToolCall { id, name, arguments }).collect(),
                provider_turn: provider_turn.map(|(origin, parts)| ProviderTurn { origin, parts }),
                ..Self::assistant(text)
            },
        }
    }
}

pub(super) fn compute_request_fingerprint(request: &Request) -> String {
    Fingerprint::of(serde_json::to_vec(&request.messages).unwrap_or_default()).to_string()
}

impl PausedLoop {
    pub(super) fn new(
        request_id: String,
        request: &Request,
        approvals: Vec<ApprovalRequest>,
        records: Vec<ToolRecord>,
        RetryState { tool_turns, attempts, elapsed_ms, model_index, .. }: RetryState,
    ) -> Self {
        Self {
            format: FORMAT_VERSION,
            request_id,
            request_fingerprint: compute_request_fingerprint(request),
            approvals,
            records,
            turns: tool_turns.into_iter().map(Into::into).collect(),
            attempts,
            elapsed_ms,
            model_index,
        }
    }

    pub(super) fn take_retry_state(&mut self) -> RetryState {
        RetryState {
            tool_turns: self.turns.drain(..).map(Into::into).collect(),
            attempts: std::mem::take(&mut self.attempts),
            elapsed_ms: self.elapsed_ms,
            model_index: self.model_index,
            ..RetryState::default()
        }
    }

    /// Returns the ID of the request.
    pub fn request_id(&self) -> &str {
        &self.request_id
    }

    /// Returns the calls that need approval.
    pub fn approvals(&self) -> &[ApprovalRequest] {
        &self.approvals
    }

    /// Returns the calls that need approval, to decide on them. The loop pauses again while any is undecided.
    pub fn approvals_mut(&mut self) -> &mut [ApprovalRequest] {
        &mut self.approvals
    }

    /// Returns the records of the calls of earlier turns.
    pub fn records(&self) -> &[ToolRecord] {
        &self.records
    }
}

impl ApprovalRequest {
    /// Lets the call run, if it is still valid and permitted when the loop resumes.
    pub fn approve(&mut self) {
        self.decision = Some(Approval::Approved);
    }

    /// Refuses the call. The model receives `reason`.
    pub fn decline(&mut self, reason: impl Into<String>) {
        self.decision = Some(Approval::Declined(reason.into()));
    }
}

impl fmt::Debug for PausedLoop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PausedLoop")
            .field("request_id", &self.request_id)
            .field("approvals", &self.approvals)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for ApprovalRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ApprovalRequest")
            .field("name", &self.name)
            .field("idempotency_key", &self.idempotency_key)
            .finish_non_exhaustive()
    }
}
