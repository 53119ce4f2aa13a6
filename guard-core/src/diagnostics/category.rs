//! Failure categories and issue codes.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The category of a failed reply or request. Displays as its stable name, such as `SCHEMA_MISMATCH`.
// Declared in descending priority: a rejection takes the first that applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[non_exhaustive]
pub enum Category {
    /// The request is invalid, so no reply can pass validation.
    InvalidInput,
    /// A business check could not run to completion.
    CheckError,
    /// The provider or the model declined to answer.
    Refused,
    /// The reply exceeds the size or depth limit.
    TooLarge,
    /// The reply is truncated.
    TruncatedResponse,
    /// The reply contains no answer.
    EmptyResponse,
    /// The reply contains text other than a single JSON value.
    InvalidWrapper,
    /// The reply is not valid JSON.
    InvalidJson,
    /// The reply is for another version of the contract.
    VersionMismatch,
    /// The reply is valid JSON, but violates the schema.
    SchemaMismatch,
    /// The reply matches the schema, but fails a business check.
    RuleViolation,
    /// The value is valid, but the model was not sure enough of it.
    LowConfidence,
    /// The model call failed without a reply.
    TransportError,
    /// The circuit breaker is open, so no call was made.
    CircuitOpen,
    /// The deadline expired, or the token budget is exhausted.
    BudgetExhausted,
}

impl fmt::Display for Category {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The kind of one [`Issue`](crate::Issue). Displays as its stable name, such as `unknown_field`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Code {
    /// The reply contains no answer.
    Empty,
    /// The text ends inside a JSON value.
    Truncated,
    /// The reply exceeds the size or depth limit.
    TooLarge,
    /// Other text surrounds the value.
    Wrapper,
    /// The text is not valid JSON.
    Syntax,
    /// The provider blocked the reply.
    Refused,
    /// The `version` field differs from the contract's version.
    Version,
    /// The value has the wrong JSON type.
    Type,
    /// A required field is absent.
    Missing,
    /// The contract has no such field.
    UnknownField,
    /// A key occurs twice.
    DuplicateKey,
    /// A number is out of bounds.
    Range,
    /// A number violates `multiple_of`.
    MultipleOf,
    /// A string or collection is too short or too long.
    Length,
    /// A string has no visible character.
    NonBlank,
    /// The value is not one of those allowed.
    Enum,
    /// A string does not match its pattern.
    Pattern,
    /// A string does not match its `format`.
    Format,
    /// An item duplicates an earlier one.
    Unique,
    /// The value matches several variants of an untagged enum.
    Ambiguous,
    /// The value violates a JSON Schema keyword that has no code of its own, such as `not` or `contains`.
    Keyword,
    /// The value contradicts a fact of the request.
    Fact,
    /// The value does not occur in its `quoted_from` text.
    NotQuoted,
    /// `TryFrom`, or a foreign type's `Deserialize`, rejected the value.
    Conversion,
    /// A business check returned `Fault::retry`.
    Check,
    /// A business check returned `Fault::stop`.
    Stop,
    /// A business check returned `Fault::error`.
    CheckError,
    /// The confidence of the value is below the minimum, or a grammar forced it.
    LowConfidence,
    /// A nested type requires a context that was not supplied to the contract.
    MissingContext,
}

impl Code {
    pub(crate) fn category(self) -> Category {
        match self {
            Self::Empty => Category::EmptyResponse,
            Self::Truncated => Category::TruncatedResponse,
            Self::TooLarge => Category::TooLarge,
            Self::Wrapper => Category::InvalidWrapper,
            Self::Syntax => Category::InvalidJson,
            Self::Refused => Category::Refused,
            Self::CheckError => Category::CheckError,
            Self::LowConfidence => Category::LowConfidence,
            Self::Version => Category::VersionMismatch,
            Self::MissingContext => Category::InvalidInput,
            Self::NotQuoted | Self::Conversion | Self::Check | Self::Stop => Category::RuleViolation,
            _ => Category::SchemaMismatch,
        }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
