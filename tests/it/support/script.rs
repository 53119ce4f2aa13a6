//! Scripts for `MockModel`.

use llm_output::testing::{MockModel, VirtualClock};
use llm_output::{Finish, Guard, ModelError, Reply, Usage};

pub const VALID_REPLY: &str = r#"{"city": "Oslo", "unit": "celsius"}"#;
pub const INVALID_UNIT_REPLY: &str = r#"{"city": "Oslo", "unit": "kelvin"}"#;
pub const MISSING_CITY_REPLY: &str = r#"{"unit": "celsius"}"#;

pub fn make_reply(text: &str) -> Result<Reply, ModelError> {
    make_reply_with_finish(text, Finish::Stop)
}

pub fn make_reply_with_finish(text: &str, finish: Finish) -> Result<Reply, ModelError> {
    Ok(Reply::new(text, finish).with_usage(Usage::new(30, 10)))
}

pub fn make_http_error(status: u16) -> Result<Reply, ModelError> {
    Err(ModelError::from_status(status))
}

/// Creates a model that returns `results` in order, and repeats the last.
pub fn make_model<const N: usize>(results: [Result<Reply, ModelError>; N]) -> MockModel {
    results.into_iter().fold(MockModel::new().repeat_last(), MockModel::reply)
}

/// Creates a `Guard` that sleeps on a virtual clock.
pub fn make_guard() -> (Guard, VirtualClock) {
    let clock = VirtualClock::new();
    (Guard::new().clock(clock.clone()), clock)
}
