//! The rows of the decision table in `docs/loop.md`, on a scripted model and a virtual clock.

use std::time::Duration;

use llm_output::{
    Call, Category, ErrorKind, Fault, Finish, Guard, LlmOutput, Maybe, Message, ModelError, Reason, Request, Role,
};
use llm_output_examples::{Digest, Weather};

use crate::support::script::*;

const SECOND: Duration = Duration::from_secs(1);

/// Runs one request, and returns the stop reason and the attempt count.
fn run_request(guard: &Guard, model: &mut llm_output::testing::MockModel) -> (Reason, usize) {
    let initial_call_count = model.calls().len();
    let audit = guard.ask(&Weather::contract(), "Oslo?").run(model).audit;
    assert_eq!(audit.attempts.len(), model.calls().len() - initial_call_count);
    (audit.reason, audit.attempts.len())
}

#[test]
fn accepts_repaired_reply() {
    let outcome =
        Guard::new().ask(&Weather::contract().lenient(), "Oslo?").run(&mut |_: &Call| "{city: 'Oslo', unit: celsius}");
    assert_eq!((outcome.audit.attempts.len(), outcome.audit.attempts[0].repairs.len()), (1, 4));
    assert_eq!(outcome.into_result().unwrap().city, "Oslo");
}

#[test]
fn retry_sends_only_latest_feedback() {
    let mut model =
        make_model([make_reply(INVALID_UNIT_REPLY), make_reply(MISSING_CITY_REPLY), make_reply(VALID_REPLY)]);
    assert_eq!(run_request(&make_guard().0, &mut model), (Reason::Passed, 3));
    let [first, second, third] = [0, 1, 2].map(|index| model.calls()[index].text());
    assert!(first.contains(&*Weather::prompt()) && second.starts_with(&first) && second.contains("kelvin"));
    assert!(third.contains("city: missing") && !third.contains("kelvin") && !third.contains(MISSING_CITY_REPLY));
    assert!(
        model.calls().iter().all(|call| call.temperature.is_none() && call.request_id == model.calls()[0].request_id)
    );
    assert_eq!(
        run_request(
            &make_guard().0,
            &mut make_model([
                make_reply(INVALID_UNIT_REPLY),
                make_reply(MISSING_CITY_REPLY),
                make_reply(INVALID_UNIT_REPLY),
                make_reply(VALID_REPLY)
            ])
        ),
        (Reason::AttemptsExhausted, 3)
    );
}

#[test]
fn resend_reply_preserves_conversation() {
    let mut model = make_model([make_reply(INVALID_UNIT_REPLY), make_reply(VALID_REPLY)]);
    let conversation =
        [Message::system("Be brief."), Message::user("Hi"), Message::assistant("Hello"), Message::user("Oslo?")];
    make_guard().0.resend_reply(true).ask(&Weather::contract(), conversation).run(&mut model).into_result().unwrap();
    let messages = &model.calls()[1].messages;
    assert_eq!(
        messages.iter().map(|message| message.role).collect::<Vec<_>>(),
        [Role::System, Role::User, Role::Assistant, Role::User, Role::Assistant, Role::User]
    );
    assert!(messages[0].content.starts_with("Be brief.") && messages[4].content == INVALID_UNIT_REPLY);
}

#[test]
fn stops_on_repeated_feedback() {
    assert_eq!(
        run_request(&make_guard().0.max_attempts(9), &mut make_model([make_reply(INVALID_UNIT_REPLY)])),
        (Reason::SameFeedback, 2)
    );
    let mut model = make_model([make_reply(INVALID_UNIT_REPLY)]);
    assert_eq!(
        run_request(&make_guard().0.temperature(0.8).retry_temperature(0.0), &mut model),
        (Reason::SameFeedback, 2)
    );
    assert_eq!((model.calls()[0].temperature, model.calls()[1].temperature), (Some(0.8), Some(0.0)));
}

#[test]
fn truncation_raises_max_tokens_up_to_cap() {
    let mut model = make_model([make_reply_with_finish(VALID_REPLY, Finish::Length)]);
    assert_eq!(run_request(&make_guard().0.max_attempts(9), &mut model), (Reason::TokenCap, 3));
    assert_eq!(model.calls().iter().map(|call| call.max_tokens).collect::<Vec<_>>(), [4096, 8192, 16_384]);
    assert_eq!(model.calls()[0].messages, model.calls()[2].messages);
}

#[test]
fn retries_transport_errors_with_backoff() {
    let ((guard, clock), rate_limit_error) = (make_guard(), ModelError::from_status(429).with_retry_after(SECOND * 7));
    let mut model = make_model([
        make_http_error(503),
        Err(ModelError::new(ErrorKind::Timeout, "slow")),
        Err(rate_limit_error),
        make_reply(VALID_REPLY),
    ]);
    assert_eq!(run_request(&guard.max_attempts(4), &mut model), (Reason::Passed, 4));
    assert!(model.calls().iter().all(|call| call.messages == model.calls()[0].messages));
    let sleeps = clock.sleeps();
    assert!(
        (SECOND / 2..=SECOND).contains(&sleeps[0])
            && (SECOND..=SECOND * 2).contains(&sleeps[1])
            && sleeps[2] == SECOND * 7,
        "{sleeps:?}"
    );
}

#[test]
fn stops_on_non_retryable_errors() {
    let long_retry_after = Err(ModelError::from_status(429).with_retry_after(SECOND * 86_400));
    for (result, reason) in [
        (make_reply_with_finish(VALID_REPLY, Finish::Refused), Reason::Refused),
        (make_http_error(401), Reason::ProviderError),
        (make_http_error(402), Reason::ProviderError),
        (make_http_error(400), Reason::ProviderError),
        (long_retry_after, Reason::ProviderError),
    ] {
        assert_eq!(run_request(&make_guard().0, &mut make_model([result, make_reply(VALID_REPLY)])), (reason, 1));
    }
}

#[test]
fn check_fault_selects_stop_or_retry() {
    let run_with_fault = |fault: Fault| {
        let check = move |weather: &Weather| std::future::ready((weather.city == "Oslo").then(|| fault.clone()));
        let mut model = make_model([make_reply(VALID_REPLY), make_reply(&VALID_REPLY.replace("Oslo", "Bergen"))]);
        let audit = make_guard().0.ask(&Weather::contract(), "?").check(check).run(&mut model).audit;
        (
            audit.reason,
            audit.category,
            model.calls().len(),
            model.calls().last().unwrap().text().contains("city: not served"),
        )
    };
    assert_eq!(
        run_with_fault(Fault::stop("no permission")),
        (Reason::CheckStopped, Some(Category::RuleViolation), 1, false)
    );
    assert_eq!(run_with_fault(Fault::retry("not served").at("city")), (Reason::Passed, None, 2, true));
}

#[test]
fn accepts_declined_maybe() {
    let mut model = make_model([make_reply(r#"{"answer": null}"#)]);
    assert_eq!(
        make_guard().0.ask(&Maybe::<Weather>::contract(), "?").run(&mut model).into_result().unwrap(),
        Maybe::Declined
    );
    assert_eq!(model.calls().len(), 1);
}

#[test]
fn version_mismatch_makes_no_call() {
    let mut model = make_model([make_reply(VALID_REPLY)]);
    for request in [Request::new("?").for_version(2), Request::new("?").for_fingerprint(Weather::fingerprint())] {
        assert_eq!(
            make_guard().0.ask(&Digest::contract(), request).run(&mut model).into_result().unwrap_err().category(),
            Category::VersionMismatch
        );
    }
    assert!(model.calls().is_empty());
}

#[test]
fn breaker_counts_only_transport_errors_and_recovers() {
    let (guard, clock) = make_guard();
    for _ in 0..6 {
        assert_eq!(run_request(&guard, &mut make_model([make_reply(INVALID_UNIT_REPLY)])), (Reason::SameFeedback, 2));
    }
    let mut failing_model = make_model([make_http_error(500)]);
    assert_eq!(
        [(); 3].map(|()| run_request(&guard, &mut failing_model)),
        [(Reason::AttemptsExhausted, 3), (Reason::CircuitOpen, 2), (Reason::CircuitOpen, 0)]
    );
    clock.advance(SECOND * 30);
    assert_eq!(
        [(); 2].map(|()| run_request(&guard, &mut failing_model)),
        [(Reason::CircuitOpen, 1), (Reason::CircuitOpen, 0)]
    );
    clock.advance(SECOND * 30);
    assert_eq!(
        [(); 2].map(|()| run_request(&guard.clone(), &mut make_model([make_reply(VALID_REPLY)]))),
        [(Reason::Passed, 1); 2]
    );
}

#[test]
fn stops_at_deadline_or_token_budget() {
    let (guard, clock) = make_guard();
    let mut model = make_model([Err(ModelError::from_status(429).with_retry_after(SECOND * 9))]);
    assert_eq!(run_request(&guard.clone().deadline(SECOND * 10), &mut model), (Reason::Deadline, 2));
    assert_eq!((clock.sleeps().len(), model.calls()[1].timeout), (1, SECOND));
    assert_eq!(run_request(&guard.clone().deadline(Duration::ZERO), &mut model), (Reason::Deadline, 0));
    let mut model =
        make_model([make_reply(INVALID_UNIT_REPLY), make_reply(MISSING_CITY_REPLY), make_reply(VALID_REPLY)]);
    assert_eq!(run_request(&guard.token_budget(70), &mut model), (Reason::TokenBudget, 2));
    assert_eq!(model.calls()[1].max_tokens, 30);
}

#[tokio::test]
async fn run_async_is_send_and_supports_timeout_and_cancellation() {
    let guard = make_guard().0.call_timeout(Duration::from_millis(5));
    let hangs_once =
        |call: Call| async move { if call.attempt == 1 { std::future::pending().await } else { VALID_REPLY } };
    let task_guard = guard.clone();
    let check = |_: &Weather| async { Ok::<(), Fault>(()) };
    let outcome =
        tokio::spawn(
            async move { task_guard.ask(&Weather::contract(), "?").check(check).run_async(&hangs_once).await },
        )
        .await
        .unwrap();
    assert_eq!((outcome.audit.attempts[0].error, outcome.audit.reason), (Some(ErrorKind::Timeout), Reason::Passed));
    let (long_timeout_guard, pending_model) =
        (guard.call_timeout(SECOND * 999), |_: Call| std::future::pending::<String>());
    assert!(
        tokio::time::timeout(
            Duration::from_millis(5),
            long_timeout_guard.ask(&Weather::contract(), "?").run_async(&pending_model)
        )
        .await
        .is_err()
    );
    assert_eq!((long_timeout_guard.stats().after_retry, long_timeout_guard.stats().requests()), (1, 1));
}

#[test]
fn retries_repeated_feedback_at_nonzero_temperature() {
    for guard in [make_guard().0.temperature(0.7), make_guard().0.temperature(0.0).retry_temperature(0.3)] {
        assert_eq!(
            run_request(
                &guard,
                &mut make_model([
                    make_reply(INVALID_UNIT_REPLY),
                    make_reply(INVALID_UNIT_REPLY),
                    make_reply(VALID_REPLY)
                ])
            ),
            (Reason::Passed, 3)
        );
        assert_eq!(
            run_request(&guard, &mut make_model([make_reply(INVALID_UNIT_REPLY)])),
            (Reason::AttemptsExhausted, 3)
        );
    }
}

#[test]
fn session_runs_checks_on_replies_and_fallbacks() {
    use llm_output::{Fallback, ModelInfo, Step, Verdict};
    let (guard, fallback) = (make_guard().0, Weather::parse(VALID_REPLY).unwrap());
    let mut session = guard
        .ask(&Weather::contract(), "Oslo?")
        .check_now(|_: &Weather| None::<Fault>)
        .check(|_: &Weather| async { Some(Fault::stop("no permission")) })
        .fallback(Fallback::default_value(fallback))
        .into_session(ModelInfo::default());
    let outcome = loop {
        match session.step() {
            Step::Call(_) => session.receive(make_reply(VALID_REPLY)),
            Step::Check => session.checked(Vec::new()),
            Step::Done(outcome) => break outcome,
            other => panic!("unexpected step {other:?}"),
        }
    };
    assert!(matches!(outcome.verdict, Verdict::Failed(failure) if failure.reason() == Reason::CheckStopped));
}

#[test]
fn failure_source_is_the_last_error() {
    use std::error::Error;
    let (guard, contract) = (llm_output::Guard::new().max_attempts(1), Weather::contract());
    let rejected = guard.ask(&contract, "Oslo?").run(&mut |_: &llm_output::Call| "{}").into_result().unwrap_err();
    assert!(rejected.source().unwrap().is::<llm_output::Rejection>());
    let mut model = |_: &llm_output::Call| Err::<String, _>(ModelError::new(ErrorKind::NotFound, "no such model"));
    let failed = guard.ask(&contract, "Oslo?").run(&mut model).into_result().unwrap_err();
    assert!(failed.source().unwrap().is::<ModelError>());
}
