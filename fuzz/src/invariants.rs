//! What must hold for every contract and reply.

use llm_output::{Contract, Finish, LlmOutput, Supplied};

/// Parses `reply` in strict and lenient mode, and returns whether strict mode accepts it.
pub fn check_parse<T: LlmOutput, S: Supplied>(contract: &Contract<'_, T, S>, reply: &str) -> bool {
    let results =
        [contract.clone(), contract.clone().lenient()].map(|mode| match mode.parse_with(reply, &Finish::Stop) {
            Ok(accepted) => {
                assert!(accepted.repairs.iter().all(|repair| reply.get(repair.span.clone()).is_some()));
                let json = accepted.value.to_json().expect("an accepted value must serialize");
                let reparsed = contract.parse(&json).expect("the serialized value must parse");
                assert_eq!(reparsed.value.to_json().unwrap(), json);
                Some(json)
            }
            Err(rejection) => {
                assert!(!rejection.issues().is_empty());
                assert!(rejection.issues().iter().all(|issue| reply.get(issue.span.clone()).is_some()));
                assert!(rejection.feedback().to_string().chars().count() < 1000);
                assert!(rejection.repairs().len() <= 4 * reply.len());
                None
            }
        });
    assert!(
        results[0].is_none() || results[0] == results[1],
        "lenient mode must return the value that strict mode accepts"
    );
    results[0].is_some()
}
