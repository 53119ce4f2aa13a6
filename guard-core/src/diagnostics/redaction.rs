//! Redaction settings for diagnostics.

use std::borrow::Cow;
use std::collections::HashSet;

/// Determines which reply text a contract's diagnostics may include.
#[derive(Default)]
pub(crate) struct Redaction {
    /// Whether the contract has a `sensitive` field. A model may put its content in any value or key.
    pub is_sensitive: bool,
    /// The contract's field names and allowed strings, which are never redacted.
    pub declared_names: HashSet<Cow<'static, str>>,
}
