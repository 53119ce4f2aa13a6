//! Batch runs on an output directory that already has results.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use llm_output::batch::Batch;
use llm_output::{Call, LlmOutput, Wording};
use llm_output_examples::Weather;
use serde_json::{Value, json};

use crate::support::get_case_path;
use crate::support::process::CliFixture;
use crate::support::script::VALID_REPLY;
use crate::support::server::{MockServer, echo_city, make_reply_response, make_response};

const BATCH_COMMAND: &str = "batch weather in.jsonl --out out --model openai/m --concurrency 1";

fn get_ids(fixture: &CliFixture, file_name: &str) -> String {
    fixture.read_results(file_name).iter().map(|row| row["id"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn retried_row_keeps_failure_until_new_result() {
    let phase = Arc::new(AtomicU16::new(0));
    let server_phase = phase.clone();
    let server = MockServer::start(move |request| match (server_phase.load(Relaxed), request.input()) {
        (0, _) | (2, "c2") => make_reply_response("{}"),
        (2, "c1") | (3, _) => echo_city(request),
        _ => make_response(401, "", ""),
    });
    let fixture = CliFixture::with_server(&server);
    fixture.write_cities(4);
    for (status, passed, failed) in
        [(1, "", "c1 c2 c3 c4"), (2, "", "c1 c2 c3 c4"), (2, "c1", "c3 c4 c2"), (0, "c1 c2 c3 c4", "")]
    {
        assert_eq!(fixture.run(&format!("{BATCH_COMMAND} --retry-failed")).status, status);
        assert_eq!([get_ids(&fixture, "passed"), get_ids(&fixture, "failed")], [passed, failed]);
        phase.fetch_add(1, Relaxed);
    }
}

#[test]
fn changed_model_or_prompt_requires_allow_mixed() {
    let server = MockServer::start(echo_city);
    let (fixture, other_model) = (CliFixture::with_server(&server), BATCH_COMMAND.replace("openai/m", "openai/large"));
    fixture.write_cities(2).run(BATCH_COMMAND);
    let output = fixture.write_cities(3).run(&other_model);
    assert!(
        output.status == 2 && output.stderr.contains(r#"model "openai/m", not "openai/large""#),
        "{}",
        output.stderr
    );
    let other_prompt = Batch::new(Weather::contract().wording(Wording::chinese())).model(server.model("openai"));
    let error = other_prompt.run(fixture.path("in.jsonl"), fixture.path("out")).unwrap_err();
    assert!(error.to_string().contains("another prompt") && server.call_count() == 2, "{error}");
    assert_eq!(fixture.run(&format!("{other_model} --allow-mixed")).status, 0);
    assert!(fixture.run("report out").stdout.contains("openai/large (prompt"));
}

#[test]
fn allows_model_change_before_first_reply() {
    let server = MockServer::start(|request| match request.body["model"].as_str() {
        Some("m") => echo_city(request),
        _ => make_response(404, "", ""),
    });
    let fixture = CliFixture::with_server(&server);
    assert_eq!(fixture.write_cities(2).run(&BATCH_COMMAND.replace("openai/m", "openai/typo")).status, 2);
    assert_eq!(fixture.run(BATCH_COMMAND).status, 0);
}

#[test]
fn processes_only_appended_rows() {
    let server = MockServer::start(echo_city);
    let fixture = CliFixture::with_server(&server);
    fixture.write_cities(3).run(BATCH_COMMAND);
    assert_eq!(
        fixture.write_cities(5).run(BATCH_COMMAND).stdout,
        "5 rows: 5 passed, 0 failed (3 were finished before)\n"
    );
    fixture.assert_each_city_once(5);
    let edited = std::fs::read_to_string(fixture.write_cities(6).path("in.jsonl")).unwrap().replace("c2", "c9");
    assert!(fixture.write("in.jsonl", edited).run(BATCH_COMMAND).stderr.contains("input fingerprint differs"));
    assert_eq!(server.call_count(), 5);
}

#[test]
fn stops_when_input_changes_during_run() {
    let make_rows = |id_prefix: &str, row_count: usize| -> String {
        (0..row_count)
            .map(|index| format!("{}\n", json!({"id": format!("{id_prefix}{index}"), "input": "x".repeat(1000)})))
            .collect()
    };
    // The reader buffers the small file whole, and the large one in parts.
    for (row_count, new_rows) in [(300, make_rows("new", 300)), (300, make_rows("old", 100)), (3, make_rows("new", 2))]
    {
        let fixture = CliFixture::new();
        let path = fixture.write("in.jsonl", make_rows("old", row_count)).path("in.jsonl");
        let (rewritten_path, rewrite) = (path.clone(), std::sync::Once::new());
        let model = move |_: Call| {
            rewrite.call_once(|| std::fs::write(&rewritten_path, &new_rows).unwrap());
            async { VALID_REPLY }
        };
        let error = Batch::new(Weather::contract()).model(model).run(&path, fixture.path("out")).unwrap_err();
        assert!(error.to_string().contains("changed during the run"), "{error}");
        assert!(!get_ids(&fixture, "passed").contains("new") && fixture.read_results("failed").is_empty());
    }
}

fn copy_stored_directory(name: &str, fixture: &CliFixture) {
    std::fs::create_dir(fixture.path("out")).unwrap();
    for file_name in ["in.jsonl", "out/batch.json", "out/passed.jsonl", "out/failed.jsonl"] {
        fixture.write(file_name, std::fs::read(get_case_path(&format!("stored/{name}/{file_name}"))).unwrap());
    }
}

#[test]
fn resumes_partial_format_1_directory_with_same_model() {
    let server = MockServer::start(echo_city);
    let fixture = CliFixture::with_server(&server);
    copy_stored_directory("batch-1-half-finished", &fixture);
    assert_eq!(fixture.run(&BATCH_COMMAND.replace("openai/m", "openai/other")).status, 2);
    assert_eq!(fixture.run(BATCH_COMMAND).stdout, "6 rows: 5 passed, 1 failed (3 were finished before)\n");
    assert_eq!(fixture.run(&format!("{BATCH_COMMAND} --retry-failed")).status, 0);
    fixture.assert_each_city_once(6);
    assert_eq!(server.call_count(), 4);
}

/// The stored run was killed during a retry: `c1` has passed since, `c2` has failed again, and `c3` is pending.
#[test]
fn resumes_interrupted_retry_in_format_2_directory() {
    let server = MockServer::start(echo_city);
    let fixture = CliFixture::with_server(&server);
    copy_stored_directory("batch-2", &fixture);
    let report: Value = serde_json::from_str(&fixture.run("report out --json").stdout).unwrap();
    assert_eq!(report["outcomes"], json!({"first_pass": 1, "after_retry": 0, "fallback": 2}));
    assert_eq!(fixture.run(BATCH_COMMAND).stdout, "3 rows: 2 passed, 1 failed (2 were finished before)\n");
    assert_eq!([get_ids(&fixture, "passed"), get_ids(&fixture, "failed")], ["c1 c3", "c2"]);
}
