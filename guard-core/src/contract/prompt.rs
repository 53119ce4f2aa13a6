//! The prompt text of a contract.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

/// The prompt text of a contract. Implements `Display`, and dereferences to `str`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Prompt(pub(super) Arc<str>);

impl Deref for Prompt {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Prompt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
