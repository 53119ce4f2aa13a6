//! The error for an invalid contract definition.

use std::fmt;

/// An invalid contract configuration: a type that the dialect does not support, an example that violates the rules, or
/// facts that no value satisfies.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ContractError {
    /// JSON path of the field, such as `items[*].labels`.
    pub path: String,
    /// Description of the error.
    pub reason: String,
}

impl fmt::Display for ContractError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path, self.reason)
    }
}

impl std::error::Error for ContractError {}

impl ContractError {
    pub(crate) fn new(path: impl ToString, reason: impl Into<String>) -> Self {
        Self { path: path.to_string(), reason: reason.into() }
    }
}
