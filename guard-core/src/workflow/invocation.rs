//! A validated tool call, and the audit record of a call.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::diagnostics::{Code, RepairRule};
use crate::retry::AuditEntry;

/// A tool call whose arguments are valid. `Debug` omits them.
#[derive(Clone)]
#[non_exhaustive]
pub struct ToolInvocation<C> {
    /// The tool's declared name.
    pub name: String,
    /// The variant of the enum, or the arguments of a run-time tool.
    pub value: C,
    /// The same for the same request ID, tool and arguments, in any process. A repeat of a
    /// [`repeatable`](crate::Tools::repeatable) call has its own.
    pub idempotency_key: String,
    /// The time that the tool may take. A blocking tool must enforce it itself.
    pub timeout: Duration,
}

impl<C> fmt::Debug for ToolInvocation<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolInvocation")
            .field("name", &self.name)
            .field("idempotency_key", &self.idempotency_key)
            .finish_non_exhaustive()
    }
}

/// The status of a tool call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ToolStatus {
    /// The tool ran and returned a result.
    Succeeded,
    /// The tool ran and returned a fault.
    Failed,
    /// The tool started and exceeded its timeout, so its effect is unknown.
    TimedOut,
    /// The name or the arguments were invalid.
    Invalid,
    /// A permission check refused the call.
    Denied,
    /// The call needed approval, and was declined.
    Declined,
    /// The same call had already run.
    Duplicate,
    /// The loop stopped before the call, or its turn had too many calls.
    Skipped,
}

impl ToolStatus {
    /// Whether the tool was started.
    pub fn has_run(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::TimedOut)
    }
}

/// The audit record of one tool call. It has neither the arguments nor the result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolRecord {
    /// The number of the model's turn, starting at 1.
    pub turn: usize,
    /// The tool's declared name, or `None` if there is no such tool.
    pub name: Option<String>,
    /// `None` unless the arguments were valid.
    pub idempotency_key: Option<String>,
    /// Whether the call ran, or why not.
    pub status: ToolStatus,
    /// The issues of an invalid or denied call.
    pub faults: Vec<AuditEntry<Code>>,
    /// The first 100 repairs of the arguments.
    pub repairs: Vec<AuditEntry<RepairRule>>,
}
