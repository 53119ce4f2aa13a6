//! Model chains, boxed models, and cost.

use std::sync::Arc;
use std::time::Duration;

use llm_output::testing::MockModel;
use llm_output::{
    BoxedModel, Call, Chain, Decision, Dialect, ErrorKind, Fault, Finish, Guard, LlmOutput, Model, ModelError,
    ModelInfo, Reason,
};
use llm_output_examples::Weather;
use serde_json::{Value, json};

use crate::support::process::CliFixture;
use crate::support::script::*;
use crate::support::server::*;

fn make_backup() -> MockModel {
    make_model([make_reply(VALID_REPLY)]).with_info(ModelInfo::new("mock", "backup"))
}

#[test]
fn next_model_takes_over_when_it_may_help() {
    let slow_retry = ModelError::from_status(429).with_retry_after(Duration::from_secs(60));
    for (result, first_call_count) in [
        (make_http_error(503), 3),
        (make_http_error(401), 1),
        (make_http_error(400), 1),
        (make_http_error(408), 1),
        (Err(slow_retry), 1),
        (make_reply(INVALID_UNIT_REPLY), 2),
        (make_reply_with_finish("{", Finish::Length), 3),
    ] {
        let backup = make_backup();
        let audit = make_guard()
            .0
            .ask(&Weather::contract(), "Oslo?")
            .run(&mut Chain::new(make_model([result]), backup.clone()))
            .audit;
        let models: Vec<_> = audit.attempts.iter().map(|attempt| attempt.model.as_str()).collect();
        assert_eq!(models, [vec!["mock/model"; first_call_count], vec!["mock/backup"]].concat());
        assert_eq!(
            (audit.reason, &*audit.model, audit.attempts[first_call_count - 1].decision),
            (Reason::Passed, "mock/backup", Decision::Escalate)
        );
        assert_eq!((&*backup.calls()[0].messages[1].content, backup.calls()[0].max_tokens), ("Oslo?", 4096));
    }
}

#[test]
fn stop_refusal_and_budget_end_the_chain() {
    let refusal = Err(ModelError::new(ErrorKind::Refused, "filter"));
    for (result, fault, budget, reason) in [
        (make_reply(VALID_REPLY), Some(Fault::stop("no")), u64::MAX, Reason::CheckStopped),
        (make_reply(VALID_REPLY), Some(Fault::error("timeout")), u64::MAX, Reason::CheckError),
        (refusal, None, u64::MAX, Reason::Refused),
        (make_reply(INVALID_UNIT_REPLY), None, 80, Reason::TokenBudget),
    ] {
        let (guard, backup) = (Guard::new().token_budget(budget), make_backup());
        let outcome = guard
            .ask(&Weather::contract(), "?")
            .check_now(|_| fault.clone())
            .run(&mut Chain::new(make_model([result]), backup.clone()));
        assert_eq!((outcome.audit.reason, backup.calls().len()), (reason, 0));
    }
}

#[test]
fn each_model_gets_its_own_dialect() {
    let first = make_model([make_http_error(400)]).with_info(ModelInfo::new("a", "a").with_dialect(Dialect::OpenAi));
    let last = make_model([make_reply("[1]")]).with_info(ModelInfo::new("c", "c").with_dialect(Dialect::Gemini));
    let mut chain =
        Chain::new(first.clone(), Chain::new(make_model([make_http_error(400)]), make_model([make_http_error(400)])))
            .then(last.clone());
    let outcome = Guard::new().ask(&Vec::<u8>::contract(), "?").run(&mut chain);
    assert_eq!((outcome.audit.attempts[3].model_index, outcome.into_result().unwrap()), (3, vec![1]));
    assert_eq!(
        [first, last].map(|model| model.calls()[0].schema.as_ref().unwrap().text.contains("result")),
        [true, false]
    );
}

#[test]
fn open_circuit_skips_the_first_model() {
    let (guard, first) = (Guard::new().max_attempts(1), make_model([make_http_error(503)]));
    let mut chain = Chain::new(first.clone(), make_backup());
    assert!((0..20).all(|_| guard.ask(&Weather::contract(), "?").run(&mut chain).into_result().is_ok()));
    assert_eq!(first.calls().len(), 5);
}

#[tokio::test]
async fn pointers_are_models() {
    let (guard, contract) = (Guard::new(), Weather::contract());
    let mut shared =
        Arc::new(Chain::new(make_model([make_http_error(400)]), BoxedModel::new(|_: Call| async { VALID_REPLY })));
    assert!(guard.ask(&contract, "?").run_async(&shared).await.into_result().is_ok());
    assert!(guard.ask(&contract, "?").run(&mut shared).into_result().is_ok());
    let mut boxed: Box<dyn Model> = Box::new(|_: &Call| VALID_REPLY);
    assert!(guard.ask(&contract, "?").run(&mut boxed).into_result().is_ok());
}

#[test]
fn batch_finishes_on_the_second_model() {
    for status in [503, 429, 401] {
        let (first, second) = (MockServer::with_response(status, "", ""), MockServer::start(echo_city));
        let fixture = CliFixture::with_server(&first).with_env("GROQ_BASE_URL", &second.url);
        let command = "batch weather in.jsonl --out out --model openai/small --model groq/large --price openai/small=1,2 --price groq/large=100,200";
        assert_eq!(fixture.write_cities(999).run(command).status, 0);
        assert_eq!(fixture.write_cities(1000).run(command).status, 0);
        fixture.assert_each_city_once(1000);
        assert!(first.call_count() < 50 && second.call_count() == 1000, "{}", first.call_count());
        let report: Value = serde_json::from_str(&fixture.run("report out --json").stdout).unwrap();
        assert_eq!(
            (&report["models"][0]["calls"], &report["models"][0]["passed"]),
            (&json!(first.call_count()), &json!(0))
        );
        let table = fixture.run("report out").stdout;
        assert!(
            table.contains(
                "groq/large: 1000 rows passed, 0 failed; 1000 calls, 7000 input tokens, 5000 output tokens, cost 1.7000"
            ),
            "{table}"
        );
        assert!(table.contains("openai/small: 0 rows passed"), "{table}");
    }
}

#[test]
fn batch_stops_when_every_model_is_down() {
    let fixture = CliFixture::with_server(&MockServer::with_response(503, "", ""));
    let output = fixture
        .write_cities(20)
        .run("batch weather in.jsonl --out out --model openai/a --model openai/b --attempts 1 --max-outage 0");
    assert!(
        output.status == 2 && output.stderr.contains("unavailable") && fixture.read_results("failed").is_empty(),
        "{}",
        output.stderr
    );
}

#[test]
fn cost_budget_spans_runs() {
    let server = MockServer::start(echo_city);
    let fixture = CliFixture::with_server(&server);
    let run = |options: &str| {
        fixture.run(&format!("batch weather in.jsonl --out out --model openai/m --concurrency 1 {options}"))
    };
    fixture.write_cities(10);
    assert!(run("--max-cost 1").stderr.contains("`openai/m` has none"));
    // Each row costs 0.5.
    for (budget, status, call_count) in [(2, 2, 4), (2, 2, 4), (5, 0, 10)] {
        let output = run(&format!("--price 0,100000 --max-cost {budget}"));
        assert_eq!(
            (output.status, server.call_count(), fixture.read_results("passed").len()),
            (status, call_count, call_count),
            "{}",
            output.stderr
        );
    }
}

#[test]
fn outage_stops_a_batch_whose_rows_the_next_model_cannot_take() {
    for status in [503, 401] {
        let server = MockServer::with_response(status, "", "");
        let fixture = CliFixture::with_server(&server).with_env("DEEPSEEK_BASE_URL", &server.url);
        fixture.write("a.pdf", crate::attachments::PDF).write("in.jsonl", "{\"attachments\": \"a.pdf\"}\n".repeat(30));
        let output = fixture
            .run("batch weather in.jsonl --out out --model openai/a --model deepseek/b --attempts 1 --max-outage 0");
        assert!(output.status == 2 && fixture.read_results("failed").is_empty(), "{}", output.stderr);
    }
}

#[test]
fn billed_calls_of_an_outage_stay_in_the_report() {
    let interrupted = make_reply_with_finish("{", Finish::Interrupted);
    let info = ModelInfo::new("mock", "m").with_prices(llm_output::Prices::per_million_tokens(0.0, 1e5));
    let (fixture, model) = (CliFixture::new(), make_model([interrupted, make_reply(VALID_REPLY)]).with_info(info));
    let batch = llm_output::batch::Batch::new(Weather::contract()).guard(Guard::new().max_attempts(1)).model(model);
    batch.run(fixture.write_cities(1).path("in.jsonl"), fixture.path("out")).unwrap();
    assert_eq!(llm_output::batch::Report::read(fixture.path("out")).unwrap().cost, Some(2.0));
}
