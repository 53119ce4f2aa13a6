//! The result types of a request.

use std::fmt;
use std::sync::Arc;

use super::audit::{Audit, Reason};
use super::confidence::Confidence;
use crate::contract::Accepted;
use crate::diagnostics::{Category, Code, Rejection, implement_error_debug};
use crate::model::ModelError;
use crate::schema::ContractError;

/// Result of a request, with its audit record. `Debug` omits the value.
#[must_use]
#[non_exhaustive]
pub struct Outcome<T> {
    /// The accepted value, fallback value or failure.
    pub verdict: Verdict<T>,
    /// Audit record of all attempts. Safe to store.
    pub audit: Audit,
    /// The confidence of the last model's valid value, if it was measured. That value may have been declined for it.
    pub confidence: Option<Confidence>,
}

/// Final state of a request.
#[non_exhaustive]
pub enum Verdict<T> {
    /// The model's reply passed validation.
    Accepted(Accepted<T>),
    /// No reply was accepted, and a fallback value passed validation.
    Fallback {
        /// The fallback value.
        value: T,
        /// Source of the fallback value.
        source: FallbackSource,
        /// The failure that triggered the fallback.
        failure: Failure,
    },
    /// The request was handed off for manual handling.
    HandedOff(Failure),
    /// The request failed without a fallback value.
    Failed(Failure),
}

/// Source of the value in a [`Verdict::Fallback`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FallbackSource {
    /// [`Fallback::default_value`](crate::Fallback::default_value).
    Default,
    /// [`Fallback::last_good`](crate::Fallback::last_good).
    LastGood,
}

impl<T> Outcome<T> {
    /// Returns the accepted value. To get a fallback value, match on [`verdict`](Self::verdict) instead.
    ///
    /// # Errors
    /// Returns the [`Failure`] if no reply was accepted, even if a fallback value exists.
    pub fn into_result(self) -> Result<T, Failure> {
        match self.verdict {
            Verdict::Accepted(accepted) => Ok(accepted.value),
            Verdict::Fallback { failure, .. } | Verdict::HandedOff(failure) | Verdict::Failed(failure) => Err(failure),
        }
    }
}

impl<T> fmt::Debug for Outcome<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Outcome").field("verdict", &self.verdict).field("audit", &self.audit).finish()
    }
}

impl<T> fmt::Debug for Verdict<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Accepted(accepted) => accepted.fmt(f),
            Self::Fallback { source, failure, .. } => {
                f.debug_struct("Fallback").field("source", source).field("failure", failure).finish_non_exhaustive()
            }
            Self::HandedOff(failure) => f.debug_tuple("HandedOff").field(failure).finish(),
            Self::Failed(failure) => f.debug_tuple("Failed").field(failure).finish(),
        }
    }
}

/// Error of a request for which no reply was accepted. Safe to log.
#[derive(Clone)]
pub struct Failure(pub(super) Box<FailureDetails>);

#[derive(Clone)]
pub(super) struct FailureDetails {
    pub category: Category,
    pub audit: Audit,
    pub last_errors: LastErrors,
    pub has_attachments: bool,
}

/// The most recent error of each kind, and the last rejected reply.
#[derive(Clone, Default)]
pub(super) struct LastErrors {
    pub rejection: Option<Rejection>,
    pub reply: Option<String>,
    pub error: Option<ModelError>,
    pub contract_error: Option<ContractError>,
    pub check_error: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Failure {
    /// Returns the failure category.
    pub fn category(&self) -> Category {
        self.0.category
    }

    /// Returns the reason that the retry loop stopped.
    pub fn reason(&self) -> Reason {
        self.0.audit.reason
    }

    /// Returns the audit record of all attempts.
    pub fn audit(&self) -> &Audit {
        &self.0.audit
    }

    /// Returns the rejection of the last reply.
    pub fn rejection(&self) -> Option<&Rejection> {
        self.0.last_errors.rejection.as_ref()
    }

    /// Returns the error of the last call, if that call failed.
    pub fn model_error(&self) -> Option<&ModelError> {
        self.0.last_errors.error.as_ref()
    }

    #[cfg(feature = "batch")]
    pub(crate) fn get_contract_error(&self) -> Option<&ContractError> {
        self.0.last_errors.contract_error.as_ref()
    }

    /// Returns the text of the last reply. Unlike the other accessors' values, it is not safe to log.
    pub fn last_reply(&self) -> Option<&str> {
        self.0.last_errors.reply.as_deref()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let FailureDetails { category, audit, last_errors, has_attachments } = &*self.0;
        match (&last_errors.contract_error, &last_errors.error, &last_errors.rejection) {
            (Some(contract_error), ..) => write!(f, "{category}: {contract_error}"),
            (_, Some(error), _) => write!(f, "{category}: {error}"),
            (.., Some(rejection)) if rejection.category() == *category => write!(f, "{rejection}"),
            (.., Some(rejection)) => write!(f, "{category}, after {rejection}"),
            _ => write!(f, "{category}"),
        }?;
        let mut issues = last_errors.rejection.iter().flat_map(Rejection::issues);
        if *has_attachments && issues.any(|issue| issue.code == Code::NotQuoted) {
            f.write_str("; `quoted_from` does not read attachments")?;
        }
        write!(f, " (stopped: {}; calls: {})", audit.reason, audit.attempts.len())
    }
}

implement_error_debug!(Failure);

impl std::error::Error for Failure {
    /// The `ContractError`, `ModelError` or `Rejection` that ended the request, or the error of a check that was added to
    /// the request.
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        let errors = &self.0.last_errors;
        if let Some(error) = &errors.check_error {
            return Some(&**error);
        }
        match (&errors.contract_error, &errors.error) {
            (Some(contract_error), _) => Some(contract_error),
            (_, Some(error)) => Some(error),
            _ => errors.rejection.as_ref().map(|rejection| rejection as _),
        }
    }
}
