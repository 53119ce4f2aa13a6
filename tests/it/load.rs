//! Concurrent load and the circuit breaker.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use llm_output::{Breaker, Call, Category, Guard, LlmOutput, Model, Reason};
use llm_output_examples::Weather;
use serde_json::json;

use crate::support::script::{VALID_REPLY, make_guard, make_http_error, make_model, make_reply};
use crate::support::server::{MockServer, echo_city, make_completion, make_response, write_response};

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_requests_to_flaky_server_stay_within_budgets() {
    let call_count = AtomicUsize::new(0);
    let server = MockServer::start_raw(move |request, socket| match call_count.fetch_add(1, Relaxed) % 10 {
        1 => write_response(socket, 500, "", ""),
        4 => write_response(socket, 429, "retry-after-ms: 5\r\n", ""),
        7 => {}
        _ => {
            let reply = json!({"city": request.input(), "unit": "celsius"}).to_string();
            write_response(socket, 200, "", &make_completion("openai", &reply, "stop").to_string())
        }
    });
    let (guard, model) = (
        Guard::new()
            .backoff(Duration::from_millis(2), Duration::from_millis(20))
            .breaker(Breaker::OFF)
            .deadline(Duration::from_secs(60)),
        server.model("openai"),
    );
    let tasks: Vec<_> = (0..1000)
        .map(|city| (guard.clone(), model.clone(), format!("c{city}")))
        .map(|(guard, model, city)| {
            tokio::spawn(async move { (guard.ask(&Weather::contract(), &city).run_async(&model).await, city) })
        })
        .collect();
    for task in tasks {
        let (outcome, city) = task.await.unwrap();
        assert!((1..=3).contains(&outcome.audit.attempts.len()));
        match outcome.into_result() {
            Ok(weather) => assert_eq!(weather.city, city),
            Err(failure) => assert!(matches!(failure.category(), Category::TransportError | Category::BudgetExhausted)),
        }
    }
    assert!(guard.stats().requests() == 1000 && guard.stats().after_retry_rate() > 0.9, "{:?}", guard.stats());
}

#[tokio::test]
async fn breaker_opens_during_outage_and_recovers() {
    let (is_down, (guard, clock)) = (Arc::new(AtomicBool::new(true)), make_guard());
    let server_is_down = is_down.clone();
    let server =
        MockServer::start(
            move |request| {
                if server_is_down.load(Relaxed) { make_response(503, "", "") } else { echo_city(request) }
            },
        );
    let model = server.model("openai");
    let ask = async || guard.ask(&Weather::contract(), "Oslo").run_async(&model).await.audit.reason;
    for _ in 0..20 {
        ask().await;
    }
    is_down.store(false, Relaxed);
    assert_eq!((ask().await, server.call_count()), (Reason::CircuitOpen, 5));
    clock.advance(Duration::from_secs(30));
    assert_eq!([ask().await, ask().await], [Reason::Passed; 2]);
}

#[test]
fn breaker_is_per_endpoint_and_closure() {
    let guard = make_guard().0;
    let ask = |model: &mut dyn Model| {
        let audit = guard.ask(&Weather::contract(), "Oslo").run(model).audit;
        (audit.reason, audit.attempts.len())
    };
    let open_circuit = |model: &mut dyn Model| (0..3).map(|_| ask(model)).last().unwrap();
    assert_eq!(open_circuit(&mut MockServer::with_response(503, "", "").model("openai")), (Reason::CircuitOpen, 0));
    assert_eq!(ask(&mut MockServer::start(echo_city).model("openai")), (Reason::Passed, 1));
    assert_eq!(open_circuit(&mut |_: &Call| make_http_error(503)), (Reason::CircuitOpen, 0));
    assert_eq!(ask(&mut |_: &Call| make_reply(VALID_REPLY)), (Reason::Passed, 1));
    // Both closures have the same type and address.
    let results = [false, true].map(|is_up| {
        open_circuit(&mut move |_: &Call| if is_up { make_reply(VALID_REPLY) } else { make_http_error(503) })
    });
    assert_eq!(results, [(Reason::CircuitOpen, 1), (Reason::Passed, 1)]);
    assert_eq!(open_circuit(&mut make_model([make_http_error(429)])), (Reason::AttemptsExhausted, 3));
}
