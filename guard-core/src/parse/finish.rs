//! The finish reason of a reply.

use std::fmt;

/// The finish reason that the provider reported for a reply.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Finish {
    /// No reason is known. The reply is parsed, but a missing final brace is never repaired.
    #[default]
    Unknown,
    /// The model ended its reply.
    Stop,
    /// The reply was truncated at the token limit. It is rejected even if it parses.
    Length,
    /// The provider ended the reply early. It is rejected, and the same request is retried.
    Interrupted,
    /// A content filter or a refusal ended the reply. It is rejected, and the retry loop stops.
    Refused,
    /// An unrecognized reason, with the provider's text. Treated like `Interrupted`.
    Other(String),
}

impl Finish {
    /// Whether the reply may be complete, and so is parsed.
    pub(crate) fn is_normal(&self) -> bool {
        matches!(self, Self::Stop | Self::Unknown)
    }
}

impl fmt::Display for Finish {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unknown => "unknown",
            Self::Stop => "stop",
            Self::Length => "length",
            Self::Interrupted => "interrupted",
            Self::Refused => "refused",
            Self::Other(reason) => reason,
        })
    }
}
