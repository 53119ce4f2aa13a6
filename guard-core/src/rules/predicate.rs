//! The interface of a rule on one string or number.

use std::fmt::Debug;

use crate::diagnostics::{Code, Description};

/// A rule that tests a string or a number. The decoder, the schema, the prompt and `assert_enforced` all
/// use this trait, so a rule cannot appear in the schema without being enforced.
pub trait Predicate: Debug + Send + Sync {
    fn get_code(&self) -> Code;

    /// Describes the expected value for the prompt and the feedback.
    fn describe(&self) -> Description;

    fn accepts_text(&self, _text: &str) -> bool {
        true
    }

    /// Whether `number`, given as JSON text, satisfies the rule.
    fn accepts_number(&self, _number: &str) -> bool {
        true
    }

    fn to_keyword(&self) -> Keyword;

    /// Returns JSON of the expected type that violates the rule, if any exists.
    fn make_violation(&self, is_integer: bool) -> Option<String>;

    /// Returns an error message for `Contract::validate` if the rule cannot be applied.
    fn find_definition_error(&self) -> Option<&'static str> {
        None
    }
}

/// The JSON Schema keyword and value of a rule.
pub struct Keyword {
    pub(crate) name: &'static str,
    pub(crate) json: String,
    /// Replaces `json` in the fingerprint, which must never change.
    pub(crate) fingerprint_json: Option<String>,
    /// False if only a full JSON Schema validator supports the value.
    pub(crate) is_portable: bool,
}

impl Keyword {
    pub(crate) fn new(name: &'static str, json: String) -> Self {
        Self { name, json, fingerprint_json: None, is_portable: true }
    }
}
