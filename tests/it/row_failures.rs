//! Which errors fail one row, and which stop the run.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use llm_output::batch::Batch;
use llm_output::providers::OutputMode;
use llm_output::{Call, Dialect, Fault, LlmOutput, ModelError};
use llm_output_examples::Weather;
use serde_json::json;

use crate::support::process::CliFixture;
use crate::support::script::VALID_REPLY;
use crate::support::server::{MockServer, echo_city, make_response};

const BATCH_COMMAND: &str = "batch weather in.jsonl --out out --model openai/m";

#[test]
fn isolates_row_rejected_by_provider() {
    for (status, message) in
        [(403, "flagged"), (400, "bad input: my usage limit"), (400, "API key in input"), (404, "")]
    {
        let server = MockServer::start(move |request| match request.input() {
            "c1" | "c2" | "c17" => make_response(status, "", &json!({"error": {"message": message}}).to_string()),
            _ => echo_city(request),
        });
        let fixture = CliFixture::with_server(&server);
        let output = fixture.write_cities(20).run(BATCH_COMMAND);
        assert_eq!(
            output.stdout, "20 rows: 17 passed, 3 failed (0 were finished before)\n",
            "{status}: {}",
            output.stderr
        );
        assert!(server.call_count() <= 23);
    }
}

#[test]
fn bad_request_on_every_row_stops_run() {
    for accepted_count in [0, 30] {
        let call_count = AtomicUsize::new(0);
        let server = MockServer::start(move |request| {
            if request.body["response_format"].is_null() || call_count.fetch_add(1, Relaxed) < accepted_count {
                echo_city(request)
            } else {
                make_response(400, "", r#"{"error": {"message": "no schemas here"}}"#)
            }
        });
        let fixture = CliFixture::with_server(&server);
        let output = fixture.write_cities(500).run(BATCH_COMMAND);
        assert!(output.status == 2 && output.stderr.contains("no schemas here"), "{}", output.stderr);
        assert_eq!((fixture.read_results("passed").len(), fixture.read_results("failed").len()), (accepted_count, 0));
        assert!(server.call_count() <= accepted_count + 9);
    }
}

#[test]
fn isolates_row_with_panicking_check() {
    #[derive(LlmOutput)]
    struct Divisor(#[llm(check = |divisor: &u8| (10 / divisor > 10).then(|| Fault::retry("unreachable")))] u8);

    let fixture = CliFixture::new();
    fixture.write(
        "in.jsonl",
        ["text", "input"].map(|key| format!("{{\"{key}\": \"0\"}}\n{{\"{key}\": \"1\"}}\n")).concat(),
    );
    let echo_input = |call: Call| async move { call.messages[1].content.clone() };
    let summary = Batch::new(Divisor::contract()).model(echo_input).run(fixture.path("in.jsonl"), fixture.path("out"));
    assert_eq!(summary.map(|summary| (summary.passed, summary.failed)).unwrap(), (2, 2));
    assert!(fixture.read_results("failed").iter().all(|row| row["error"].as_str().unwrap().contains("panicked")));
}

#[test]
fn isolates_row_with_unsupported_schema() {
    let (server, fixture) = (MockServer::start(echo_city), CliFixture::new());
    fixture.write("in.jsonl", "{\"input\": \"?\"}\n{\"text\": \"{}\"}\n");
    let model = server.model("openai").dialect(Dialect::OpenAi).mode(OutputMode::Native);
    let batch = Batch::new(BTreeMap::<String, u8>::contract()).model(model);
    assert_eq!((batch.run(fixture.path("in.jsonl"), fixture.path("out")).unwrap().passed, server.call_count()), (1, 0));
    assert!(fixture.read_results("failed")[0]["error"].as_str().unwrap().contains("does not support a map"));
}

#[tokio::test(start_paused = true)]
async fn isolates_many_rows_with_persistent_transient_errors() {
    let make_error = |status, seconds| ModelError::from_status(status).with_retry_after(Duration::from_secs(seconds));
    let errors =
        [ModelError::from_status(500), ModelError::from_status(429), make_error(429, 900), make_error(503, 31)];
    for error in errors {
        let (fixture, name, start) = (CliFixture::new(), format!("{error:?}"), tokio::time::Instant::now());
        let model = move |call: Call| {
            let result = if call.text().ends_with('3') { Err(error.clone()) } else { Ok(VALID_REPLY) };
            async {
                tokio::time::sleep(Duration::from_millis(50)).await;
                result
            }
        };
        let batch = Batch::new(Weather::contract()).model(model);
        let summary = batch.run_async(fixture.write_cities(200).path("in.jsonl"), fixture.path("out")).await;
        assert_eq!(summary.map(|summary| (summary.passed, summary.failed)).unwrap(), (180, 20), "{name}");
        assert!(start.elapsed() < Duration::from_secs(600), "{name}: {:?}", start.elapsed());
    }
}

#[test]
fn content_filter_on_every_row_stops_run() {
    let server = MockServer::with_response(400, "", json!({"error": {"code": "content_filter", "message": "flagged"}}));
    let fixture = CliFixture::with_server(&server);
    assert_eq!((fixture.write_cities(500).run(BATCH_COMMAND).status, fixture.read_results("failed").len()), (2, 0));
}

#[test]
fn refuses_resume_with_context_that_only_a_check_reads() {
    #[derive(LlmOutput)]
    #[llm(context = u32)]
    struct Amount(#[llm(check = check_limit)] u32);
    fn check_limit(amount: &u32, limit: &u32) -> Option<Fault> {
        (amount > limit).then(|| Fault::stop("over the limit"))
    }
    let fixture = CliFixture::new();
    fixture.write("in.jsonl", r#"{"text": "500"}"#);
    let run = |limit| Batch::new(Amount::contract().context(limit)).run(fixture.path("in.jsonl"), fixture.path("out"));
    assert!(run(&1000).is_ok() && run(&1000).is_ok() && run(&10).is_err());
}
