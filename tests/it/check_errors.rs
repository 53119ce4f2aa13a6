//! A check that fails for its own reasons.

use std::error::Error;
use std::io;

use llm_output::batch::{Batch, BatchError};
use llm_output::{Category, Fallback, Fault, Guard, LlmOutput, Verdict};
use llm_output_examples::Weather;

use crate::support::process::CliFixture;
use crate::support::script::*;

#[derive(Debug, LlmOutput)]
struct Customer {
    #[llm(check = find_customer)]
    id: u32,
}

fn find_customer(_: &u32) -> Result<(), Fault> {
    Err(Fault::error("database timeout"))
}

#[test]
fn error_goes_to_the_caller() {
    let (guard, mut model) = (Guard::new(), make_model([make_reply(VALID_REPLY)]));
    let outcome = guard
        .ask(&Weather::contract(), "?")
        .check(|_| async { Err::<(), _>(Fault::error(io::Error::from(io::ErrorKind::TimedOut))) })
        .fallback(Fallback::default_value(Weather::parse(VALID_REPLY).unwrap()))
        .run(&mut model);
    let Verdict::Failed(failure) = outcome.verdict else { panic!("expected a failure") };
    assert_eq!((failure.category(), model.calls().len()), (Category::CheckError, 1));
    assert_eq!(failure.source().unwrap().downcast_ref::<io::Error>().unwrap().kind(), io::ErrorKind::TimedOut);
}

#[test]
fn error_is_not_feedback() {
    let rejection = Customer::parse(r#"{"id": 1}"#).unwrap_err();
    assert!(rejection.is_final() && rejection.to_string().contains("CHECK_ERROR: id: database timeout"), "{rejection}");
    assert!(!format!("{} {}", rejection.feedback(), rejection.feedback().to_json()).contains("database"));
}

#[test]
fn repeated_errors_stop_a_batch() {
    let (fixture, model) = (CliFixture::new(), make_model([make_reply(r#"{"id": 1}"#)]));
    fixture.write_cities(100);
    let result = Batch::new(Customer::contract())
        .model(model.clone())
        .concurrency(1)
        .run(fixture.path("in.jsonl"), fixture.path("out"));
    assert!(matches!(result, Err(BatchError::Check(_))));
    assert_eq!((model.calls().len(), &fixture.read_results("failed")[0]["category"]), (11, &"CHECK_ERROR".into()));
}
