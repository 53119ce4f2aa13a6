//! Errors of model calls.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::diagnostics::Category;
use crate::diagnostics::quoting::{escape_controls, truncate_chars};

/// Classification of a failed call, which determines whether it is retried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The rate limit was exceeded. Retried.
    RateLimited,
    /// The response was not complete within the timeout. Retried.
    Timeout,
    /// A server error, a connection failure or an interrupted stream. Retried.
    Unavailable,
    /// The API key is missing, invalid or lacks permission.
    #[serde(rename = "bad_key")]
    Unauthorized,
    /// The quota or the credit balance is exhausted.
    #[serde(rename = "quota_spent")]
    QuotaExceeded,
    /// The model or endpoint does not exist.
    NotFound,
    /// The provider rejected the request, for example because it is too long.
    BadRequest,
    /// A content filter blocked the request.
    Refused,
    /// The response exceeds the size limit.
    TooLarge,
    /// The server dropped part of a prompt that exceeds its context window, so the reply is discarded.
    PromptTruncated,
    /// The recording that is being replayed has no such call.
    NotRecorded,
}

impl ErrorKind {
    /// Whether a retry of the same call may succeed.
    pub fn is_transient(self) -> bool {
        matches!(self, Self::RateLimited | Self::Timeout | Self::Unavailable)
    }

    pub(crate) fn category(self) -> Category {
        match self {
            Self::Refused => Category::Refused,
            Self::TooLarge | Self::PromptTruncated => Category::TooLarge,
            _ => Category::TransportError,
        }
    }
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Error of a failed model call.
#[derive(Clone)]
pub struct ModelError {
    kind: ErrorKind,
    pub(super) message: String,
    retry_after: Option<Duration>,
    provider_message: Option<String>,
    pub(crate) provider_request_id: Option<String>,
}

impl fmt::Display for ModelError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind, self.message)
    }
}

impl std::error::Error for ModelError {}

impl ModelError {
    /// Creates an error. `message` must be safe to log.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self {
            kind,
            message: escape_controls(&truncate_chars(&message.to_string(), 300)).into_owned(),
            retry_after: None,
            provider_message: None,
            provider_request_id: None,
        }
    }

    /// Creates the error for an HTTP `status` code, for use in a custom client.
    pub fn from_status(status: u16) -> Self {
        let kind = match status {
            429 => ErrorKind::RateLimited,
            408 => ErrorKind::Timeout,
            401 | 403 => ErrorKind::Unauthorized,
            402 => ErrorKind::QuotaExceeded,
            300..=399 | 404 | 405 => ErrorKind::NotFound,
            501 => ErrorKind::BadRequest,
            409 | 500.. => ErrorKind::Unavailable,
            _ => ErrorKind::BadRequest,
        };
        Self::new(kind, format!("HTTP {status}"))
    }

    /// Sets the retry delay requested by the provider.
    #[must_use]
    pub fn with_retry_after(mut self, delay: Duration) -> Self {
        self.retry_after = Some(delay);
        self
    }

    #[cfg(feature = "http")]
    pub(crate) fn with_provider_message(mut self, message: &str) -> Self {
        self.provider_message =
            (!message.is_empty()).then(|| escape_controls(&truncate_chars(message, 500)).into_owned());
        self
    }

    /// Returns the error kind.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Returns the retry delay requested by the provider.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }

    /// Returns the provider's error message. It may quote the request or the reply, so `Display` and `Debug` omit it.
    pub fn provider_message(&self) -> Option<&str> {
        self.provider_message.as_deref()
    }
}

impl fmt::Debug for ModelError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ModelError")
            .field("kind", &self.kind)
            .field("message", &self.message)
            .field("retry_after", &self.retry_after)
            .finish_non_exhaustive()
    }
}
