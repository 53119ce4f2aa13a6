//! Converts a stored reply of an older contract version.

use std::fmt;

use super::typed::{Accepted, Contract, LlmOutput};
use crate::diagnostics::{Code, Description, Issue, Phrase, Rejection};

#[doc(hidden)]
pub fn upgrade<Old: LlmOutput, New: LlmOutput + TryFrom<Old, Error: fmt::Display>, S>(
    contract: &Contract<'_, New, S>,
    reply: &str,
) -> Option<Result<Accepted<New>, Rejection>> {
    let Accepted { value, repairs, warnings, .. } = match contract.for_type::<Old>().parse_stored(reply) {
        Err(rejection) if rejection.issues().iter().any(|issue| issue.path == "version") => return None,
        Err(rejection) => return Some(Err(rejection)),
        Ok(accepted) => accepted,
    };
    let converted = New::try_from(value).map_err(|error| {
        let is_sensitive = contract.is_sensitive() || Old::contract().is_sensitive();
        let expected =
            if is_sensitive { Phrase::Acceptable.into() } else { Description::from_message(&error.to_string()) };
        Rejection::from_issues(
            vec![Issue::new(Code::Conversion, 0..reply.len(), expected)],
            contract.settings.wording.clone(),
        )
    });
    Some(converted.and_then(|value| {
        contract.for_type::<New>().check_rules(&value).map(|()| Accepted {
            value,
            repairs,
            warnings,
            quotes: Vec::new(),
        })
    }))
}
