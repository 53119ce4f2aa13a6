//! Audit records. They contain no input or reply text, so they are safe to store.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::diagnostics::{Category, Code, Issue, RepairRule, Repairs};
use crate::model::{Call, ErrorKind, Usage, is_default};

/// Maximum number of repairs recorded per reply.
const MAX_REPAIRS: usize = 100;

/// Audit record of one request: its contract, model, attempts and decisions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Audit {
    /// The caller's request ID, or a generated one.
    pub request_id: String,
    /// Name of the contract.
    pub contract: String,
    /// The contract's `version` attribute.
    pub contract_version: Option<u64>,
    /// The contract's [`Fingerprint`](crate::Fingerprint).
    pub contract_fingerprint: String,
    /// Fingerprint of the contract's prompt, excluding request facts.
    pub prompt_fingerprint: String,
    /// [`RepairRule::VERSION`] and the set of enabled repair rules, in hexadecimal.
    pub repair_rules: String,
    /// The provider and name of the model; of a chain, the last that was selected.
    pub model: String,
    /// IDs of the labelled examples that were sent, nearest last.
    #[serde(default, skip_serializing_if = "is_default")]
    pub examples: Vec<String>,
    /// The minimum confidence that applied, if any.
    #[serde(default, skip_serializing_if = "is_default")]
    pub min_confidence: Option<f64>,
    /// One record per model call.
    pub attempts: Vec<Attempt>,
    /// Reason that the retry loop ended.
    pub reason: Reason,
    /// Failure category, or `None` if a reply was accepted.
    pub category: Option<Category>,
    /// The fallback used: `default`, `last_good` or `hand_off`; or `refused` if the fallback value failed this
    /// request's rules or checks.
    pub fallback: Option<String>,
    /// Total duration in milliseconds, including retry delays.
    pub elapsed_ms: u64,
}

impl Audit {
    /// Returns the total token usage of all attempts.
    pub fn usage(&self) -> Usage {
        self.attempts.iter().fold(Usage::default(), |sum, attempt| sum + attempt.usage)
    }

    /// Returns the total cost of the attempts whose model has [`Prices`](crate::Prices), or `None` if there is none.
    pub fn cost(&self) -> Option<f64> {
        self.attempts.iter().filter_map(|attempt| attempt.cost).reduce(|sum, cost| sum + cost)
    }

    /// Whether more than one call was needed. 429 responses are unrelated to the prompt and are not counted.
    pub(crate) fn has_retries(&self) -> bool {
        let is_counted = |attempt: &&Attempt| {
            !attempt.is_rate_limited() && !matches!(attempt.reason, Reason::Agreement | Reason::ToolCalls)
        };
        self.attempts.iter().filter(is_counted).count() > 1
    }
}

/// Record of one model call and the resulting decision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Attempt {
    /// Attempt number, starting at 1.
    pub number: u32,
    /// Failure category, or `None` if the attempt succeeded.
    pub category: Option<Category>,
    /// Issues that caused the reply to be rejected.
    pub faults: Vec<AuditEntry<Code>>,
    /// Violations of `warn` rules.
    pub warnings: Vec<AuditEntry<Code>>,
    /// The first 100 repairs applied to the reply.
    pub repairs: Vec<AuditEntry<RepairRule>>,
    /// JSON paths requested, if this was a patch retry.
    pub patched: Vec<String>,
    /// The provider's finish reason, or `aborted` for a cancelled stream.
    pub finish: Option<String>,
    /// Error kind, if the call failed.
    pub error: Option<ErrorKind>,
    /// Action taken after this attempt.
    pub decision: Decision,
    /// Reason for `decision`.
    pub reason: Reason,
    /// Output token limit sent with the call.
    pub max_tokens: u32,
    /// Token usage of the call.
    pub usage: Usage,
    /// Whether `usage` was estimated from text lengths because the provider reported none.
    pub usage_estimated: bool,
    /// Duration of the call in milliseconds.
    pub elapsed_ms: u64,
    /// The provider and name of the model that was called. Empty in a record of release 0.1.0.
    #[serde(default, skip_serializing_if = "is_default")]
    pub model: String,
    /// Index of that model in its [`Chain`](crate::Chain).
    #[serde(default, skip_serializing_if = "is_default")]
    pub model_index: usize,
    /// The model that the provider says it used.
    #[serde(default, skip_serializing_if = "is_default")]
    pub served_model: Option<String>,
    /// The provider's ID of the request.
    #[serde(default, skip_serializing_if = "is_default")]
    pub provider_request_id: Option<String>,
    /// Cost of `usage`, if the model has [`Prices`](crate::Prices).
    #[serde(default, skip_serializing_if = "is_default")]
    pub cost: Option<f64>,
    /// The [`Confidence`](crate::Confidence) of the value, if this call completed its measurement.
    #[serde(default, skip_serializing_if = "is_default")]
    pub confidence: Option<f64>,
    /// The changes that the server's errors required, such as `no_native_schema`. Each took one more HTTP request.
    #[serde(default, skip_serializing_if = "is_default")]
    pub adaptations: Vec<String>,
}

impl Attempt {
    pub(crate) fn is_rate_limited(&self) -> bool {
        self.error == Some(ErrorKind::RateLimited)
    }

    /// Creates the initial record for `call`, before it is sent.
    pub(super) fn from_call(call: &Call, model: String, patched: Vec<String>) -> Self {
        Self {
            number: call.attempt,
            category: None,
            faults: Vec::new(),
            warnings: Vec::new(),
            repairs: Vec::new(),
            patched,
            finish: None,
            error: None,
            decision: Decision::Accept,
            reason: Reason::Passed,
            max_tokens: call.max_tokens,
            usage: Usage::default(),
            usage_estimated: false,
            elapsed_ms: 0,
            model,
            model_index: call.model_index,
            served_model: None,
            provider_request_id: None,
            cost: None,
            confidence: None,
            adaptations: Vec::new(),
        }
    }
}

/// An issue or a repair, without any reply text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AuditEntry<K> {
    /// JSON path, such as `items[0].title`. A map key or an unknown key is `[*]`.
    pub path: String,
    /// The issue's [`Code`] or the repair's [`RepairRule`].
    pub kind: K,
}

impl AuditEntry<Code> {
    pub(crate) fn from_issues(issues: &[Issue]) -> Vec<Self> {
        issues.iter().map(|issue| Self { path: issue.path.to_redacted().to_string(), kind: issue.code }).collect()
    }
}

impl AuditEntry<RepairRule> {
    pub(crate) fn from_repairs(repairs: &Repairs) -> Vec<Self> {
        repairs
            .iter()
            .take(MAX_REPAIRS)
            .map(|repair| Self { path: repair.path.to_redacted().to_string(), kind: repair.rule })
            .collect()
    }
}

/// Action that the retry loop took after an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decision {
    /// The value was accepted.
    Accept,
    /// The request was retried.
    Retry,
    /// The tool calls of the reply were processed.
    RunTools,
    /// The next model of the chain took over.
    Escalate,
    /// The loop stopped and applied the fallback.
    Stop,
}

/// The reason for a [`Decision`]. Displays as its stable name, such as `same_feedback`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// The reply passed validation.
    Passed,
    /// Retry: the next call includes feedback.
    Feedback,
    /// Retry: only the invalid values are requested.
    Patch,
    /// Retry: the reply was truncated, and the token limit is raised.
    HigherLimit,
    /// Retry: the error is transient, so the call is repeated after a delay.
    Backoff,
    /// Retry: the value is valid, and another call measures its confidence. It does not count toward `max_attempts`.
    Agreement,
    /// Retry: a batch attributed the failed call to an outage, so it does not count toward `max_attempts`.
    Outage,
    /// The reply has tool calls. `max_attempts` counts anew after it.
    ToolCalls,
    /// Stop: `max_attempts` is reached.
    #[serde(rename = "attempts_spent")]
    AttemptsExhausted,
    /// Stop: the next call would be identical to the last, and has no temperature above zero.
    SameFeedback,
    /// Stop: the reply was truncated at the maximum token limit.
    TokenCap,
    /// Stop: a content filter or a refusal.
    Refused,
    /// Stop: an invalid API key, an exhausted quota, a bad request, or a `Retry-After` above `max_retry_after`.
    ProviderError,
    /// Stop: a check returned [`Fault::stop`](crate::Fault::stop).
    CheckStopped,
    /// Stop: a check returned [`Fault::error`](crate::Fault::error).
    CheckError,
    /// Stop: the confidence is below the minimum, or a grammar forced the value.
    LowConfidence,
    /// Stop: the request expects a different contract version.
    #[serde(rename = "other_version")]
    VersionMismatch,
    /// Stop: the contract is misconfigured or incompatible with this model.
    #[serde(rename = "bad_contract")]
    InvalidContract,
    /// Stop: the circuit breaker is open.
    CircuitOpen,
    /// Stop: the deadline has passed, or would pass during the retry delay.
    Deadline,
    /// Stop: the token budget is exhausted.
    TokenBudget,
    /// Stop: the model called tools in more turns than allowed.
    TurnLimit,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
