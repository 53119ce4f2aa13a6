//! Traces, metrics and audit records.

use std::sync::{Arc, Mutex};

use llm_output::{Audit, LlmOutput, Request};
use llm_output_examples::Weather;
use metrics_util::debugging::{DebugValue, DebuggingRecorder};
use serde_json::json;
use tracing_subscriber::fmt::format::FmtSpan;

use crate::support::script::*;
use crate::support::server::{MockServer, make_completion};

#[derive(LlmOutput)]
struct Login {
    #[llm(sensitive)]
    pin: u32,
}

#[test]
fn telemetry_omits_keys_secrets_and_replies() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(tracing::Level::TRACE)
        .with_span_events(FmtSpan::FULL)
        .with_writer(Mutex::new(log.reopen().unwrap()));
    // Global, so that the HTTP client's own threads log to it too.
    tracing::subscriber::set_global_default(subscriber.finish()).unwrap();
    let error_body = json!({"error": {"message": "bad sk-KEY in PRIVATE", "code": "sk-KEY"}});
    let mut output = String::new();
    for (status, body) in [
        (200, make_completion("openai", r#"{"pin": "PRIVATE", "x": "PRIVATE"} PRIVATE"#, "stop")),
        (400, error_body.clone()),
        (401, error_body.clone()),
        (500, error_body),
    ] {
        let server = MockServer::with_response(status, "", body);
        let mut model =
            server.model("openai").api_key("sk-KEY").base_url(&server.url.replace("://", "://user:PRIVATE@")).unwrap();
        let outcome = make_guard().0.resend_reply(true).ask(&Login::contract(), "Hello").run(&mut model);
        output += &format!("{model:?} {outcome:?} {}", json!(outcome.audit));
        let failure = outcome.into_result().err().unwrap();
        output += &format!("{failure} {:?}", failure.model_error());
        assert!(
            failure
                .model_error()
                .and_then(|error| error.provider_message())
                .is_none_or(|message| !message.contains("sk-KEY"))
        );
        assert!(server.requests().iter().all(|request| !request.text.contains("PRIVATE")));
    }
    output += &std::fs::read_to_string(log.path()).unwrap();
    assert!(output.contains("gen_ai.usage.input_tokens=7") && output.contains("gen_ai.provider.name=\"openai\""));
    assert!(!output.contains("PRIVATE") && !output.contains("sk-KEY"));
}

#[test]
fn audit_hook_metrics_and_stats_agree() {
    let (recorder, failed_attempts) = (DebuggingRecorder::new(), Arc::new(Mutex::new(Vec::new())));
    let hook_attempts = failed_attempts.clone();
    let guard = make_guard()
        .0
        .on_failed_attempt(move |id, attempt| hook_attempts.lock().unwrap().push(format!("{id} {}", attempt.number)));
    let audits = metrics::with_local_recorder(&recorder, || {
        [
            make_model([make_reply(VALID_REPLY), make_reply(VALID_REPLY)]),
            make_model([make_reply(INVALID_UNIT_REPLY), make_reply(VALID_REPLY)]),
            make_model([make_http_error(401), make_reply(VALID_REPLY)]),
        ]
        .map(|mut model| guard.ask(&Weather::contract(), Request::new("?").id("r1")).run(&mut model).audit)
    });
    let record = json!(audits[1]);
    assert_eq!(
        (&record["request_id"], &record["contract_fingerprint"]),
        (&json!("r1"), &json!(Weather::fingerprint().to_string()))
    );
    let first_attempt = &record["attempts"][0];
    assert_eq!(
        json!([first_attempt["category"], first_attempt["faults"], first_attempt["decision"], first_attempt["reason"]]),
        json!(["SCHEMA_MISMATCH", [{"path": "unit", "kind": "enum"}], "retry", "feedback"])
    );
    assert_eq!(serde_json::from_value::<Audit>(record).unwrap(), audits[1]);
    assert_eq!(*failed_attempts.lock().unwrap(), ["r1 1", "r1 1"]);
    assert_eq!(json!(guard.stats()), json!({"first_pass": 1, "after_retry": 1, "fallback": 1}));
    let counters = recorder.snapshotter().snapshot().into_vec();
    let sum_counter = |name| {
        counters
            .iter()
            .filter(|(key, ..)| key.key().name() == name)
            .map(|(.., value)| if let DebugValue::Counter(count) = value { *count } else { 0 })
            .sum::<u64>()
    };
    assert_eq!(
        ["llm_output_requests_total", "llm_output_attempts_total", "llm_output_tokens_total"].map(sum_counter),
        [3, 4, 120]
    );
}
