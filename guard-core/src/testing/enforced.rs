//! Asserts that a contract enforces each of its rules.

use super::violations::generate_violations;
use crate::codec::kind::Supplied;
use crate::contract::{Contract, LlmOutput};
use crate::diagnostics::Path;
use crate::json::Limits;

/// Generates a violating reply for each rule of `contract`, and asserts that the rule rejects it (or, under
/// `warn`, reports a warning). Also validates the examples, repairs and defaults. Returns the number of
/// replies reported with the code of the targeted rule. A reply that an earlier stage rejects first, such
/// as the rule of an inner newtype, is not counted.
///
/// Does not cover business checks, or the rules inside an untagged enum, where a reply that violates one
/// variant may match another.
///
/// # Panics
/// Panics if a rule is not enforced, or if an example, a repair or a default violates the rules.
#[track_caller]
pub fn assert_enforced<T: LlmOutput, S: Supplied>(contract: &Contract<'_, T, S>) -> usize {
    if let Err(error) = contract.validate() {
        panic!("{}: {error}", contract.get_name());
    }
    let document = &contract.get_schema_cache().document;
    if let Some(path) = contract.to_ready().with_any_context(None).get_schema_cache().document.invalid_defaults.first()
    {
        panic!(
            "{}: {path}: the default value violates the field's rules, so the field is required",
            contract.get_name()
        );
    }
    let strict_contract =
        contract.to_ready().with_default_dialect().strict().limits(Limits::DEFAULT.max_issues(usize::MAX));
    let mut confirmed_count = 0;
    for violation in generate_violations(document) {
        let mut issues = match strict_contract.parse(&violation.json) {
            Ok(accepted) => accepted.warnings,
            Err(rejection) => [rejection.issues(), rejection.warnings()].concat(),
        };
        let is_masked =
            violation.may_be_masked && issues.iter().any(|issue| is_related_path(&issue.path, &violation.path));
        issues.retain(|issue| issue.path == violation.path || issue.path == violation.path.to_redacted());
        let is_confirmed = issues.iter().any(|issue| violation.codes.contains(&issue.code));
        assert!(
            is_confirmed || is_masked,
            "{}: {}: undetected violation ({}): expected a `{}` issue for reply {}",
            contract.get_name(),
            violation.path,
            violation.description,
            violation.codes[0],
            violation.json
        );
        confirmed_count += usize::from(is_confirmed);
    }
    confirmed_count
}

/// Whether `issue_path` equals `rule_path` or is a descendant of it.
fn is_related_path(issue_path: &Path, rule_path: &Path) -> bool {
    issue_path.to_redacted().segments().starts_with(&rule_path.to_redacted().segments())
}
