//! Batch runs and reports, through the CLI and the library.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use llm_output::batch::Batch;
use llm_output::{Call, LlmOutput};
use llm_output_examples::Weather;
use serde_json::{Value, json};

use crate::support::get_case_path;
use crate::support::process::{CliFixture, wait_until};
use crate::support::script::{INVALID_UNIT_REPLY, VALID_REPLY};
use crate::support::server::{MockServer, echo_city, make_reply_response, make_response};

const CHECK_COMMAND: &str = "batch weather in.jsonl --out out";
const ASK_COMMAND: &str = "batch weather in.jsonl --out out --model openai/m --concurrency 4";

fn to_json_lines(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}

fn join_column(rows: &[Value], key: &str) -> String {
    rows.iter().map(|row| row[key].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn invalid_rows_fail_in_isolation() {
    let fixture = CliFixture::new();
    let rows = [
        json!({"id": "a", "text": VALID_REPLY, "other": [1]}),
        json!({"text": INVALID_UNIT_REPLY}),
        json!({"id": "a", "text": VALID_REPLY}),
        json!({"id": "cut", "text": VALID_REPLY, "finish_reason": "length"}),
    ];
    fixture.write(
        "in.jsonl",
        [b"\n", to_json_lines(&rows).as_bytes(), b"{\"id\": \"torn\", \"te\n\xff\n[1]\n{\"id\": 9}\n{\"text\": 1}\n"]
            .concat(),
    );
    assert_eq!(fixture.run(CHECK_COMMAND).status, 1);
    assert_eq!(fixture.read_results("passed")[0]["value"], json!({"city": "Oslo", "unit": "celsius"}));
    let failed = fixture.read_results("failed");
    assert_eq!(join_column(&failed, "id"), "#2 a cut torn #6 #7 9 #9");
    assert_eq!(join_column(&failed[..4], "category"), "SCHEMA_MISMATCH INVALID_INPUT TRUNCATED_RESPONSE INVALID_INPUT");
    assert_eq!(
        (&failed[0]["raw"], &failed[0]["issues"][0]["path"], &failed[1]["error"]),
        (&json!(INVALID_UNIT_REPLY), &json!("unit"), &json!("line 4: an earlier row has the same id"))
    );
    assert_eq!(
        ["out", "out/failed.jsonl"].map(|name| fixture.path(name).metadata().unwrap().permissions().mode() & 0o777),
        [0o700, 0o600]
    );
}

#[test]
fn handles_input_encodings_and_line_endings() {
    let clean = to_json_lines(&[
        json!({"id": "1", "text": VALID_REPLY.replace("Oslo", "成都")}),
        json!({"id": "2", "text": INVALID_UNIT_REPLY}),
        json!({"text": VALID_REPLY}),
    ]);
    let run_batch = |content: &[u8]| {
        let fixture = CliFixture::new();
        let output = fixture.write("in.jsonl", content).run(CHECK_COMMAND);
        if output.status == 2 {
            Err(output.stderr)
        } else {
            Ok([fixture.read_results("passed"), fixture.read_results("failed")])
        }
    };
    let encode_utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    for variant in [
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\n \n\n"),
        clean.trim_end().into(),
        clean.replace("\"1\"", "1").replace("\"2\"", "2"),
    ] {
        assert_eq!(run_batch(variant.as_bytes()), run_batch(clean.as_bytes()), "{variant}");
    }
    assert_eq!(run_batch(&encode_utf16(&format!("\u{feff}{clean}"))), run_batch(clean.as_bytes()));
    assert!(run_batch(&encode_utf16(&clean)).unwrap_err().contains("UTF-16"));
    assert!(
        run_batch(format!("[\n{}]", clean.replacen('\n', ",\n", 2)).as_bytes()).unwrap_err().contains("JSON array")
    );
    assert!(run_batch(clean.replace('\n', "\r").as_bytes()).unwrap_err().contains("CR alone"));
}

#[test]
fn resume_after_kill_repeats_only_in_flight_rows() {
    let (server, kill_count) = (MockServer::start(echo_city), 8);
    let fixture = CliFixture::with_server(&server);
    fixture.write_cities(400);
    for kill_index in 0..kill_count {
        let (process, kill_threshold) = (fixture.spawn(ASK_COMMAND), server.call_count() + 1 + kill_index * 11 % 29);
        wait_until(|| server.call_count() >= kill_threshold);
        drop(process);
        // A kill rarely interrupts a write, so append a partial record explicitly.
        if kill_index % 2 == 0 {
            std::fs::OpenOptions::new()
                .append(true)
                .open(fixture.path("out/passed.jsonl"))
                .unwrap()
                .write_all(br#"{"id":"c400","value":{"ci"#)
                .unwrap();
        }
    }
    assert_eq!(fixture.run(ASK_COMMAND).status, 0);
    fixture.assert_each_city_once(400);
    let call_count = server.call_count();
    assert!(
        call_count <= 400 + kill_count * 4 && fixture.run(ASK_COMMAND).status == 0 && server.call_count() == call_count,
        "{call_count}"
    );
}

#[test]
fn rejects_locked_or_mismatched_output_directory() {
    let server = MockServer::start(|request| echo_city(request).set_delay(Duration::from_secs(60)));
    let fixture = CliFixture::with_server(&server);
    let process = fixture.write_cities(2).spawn(ASK_COMMAND);
    wait_until(|| server.call_count() > 0);
    let run_expecting_error =
        |command_line: &str| Some(fixture.run(command_line)).filter(|output| output.status == 2).unwrap().stderr;
    assert!(run_expecting_error(ASK_COMMAND).contains("in use"));
    drop(process);
    assert!(run_expecting_error(CHECK_COMMAND).contains("no model was given"));
    assert!(
        run_expecting_error(&CHECK_COMMAND.replace("weather", "digest")).contains("created for the contract Weather")
    );
    fixture.write_cities(1);
    assert!(run_expecting_error(CHECK_COMMAND).contains("input fingerprint differs"));
    fixture.write("out/batch.json", r#"{"format": 3}"#);
    assert!(run_expecting_error(CHECK_COMMAND).contains("format 3"));
}

#[test]
fn fatal_provider_errors_leave_rows_resumable() {
    for error_status in [401, 402, 404, 429, 503] {
        let (status, response_count) = (Arc::new(AtomicU16::new(error_status)), AtomicUsize::new(0));
        let server_status = status.clone();
        let server = MockServer::start(move |request| match server_status.load(Relaxed) {
            status if status != 200 && response_count.fetch_add(1, Relaxed) >= 10 => {
                make_response(status, "retry-after-ms: 1\r\n", "")
            }
            _ => echo_city(request),
        });
        let fixture = CliFixture::with_server(&server);
        assert_eq!(fixture.write_cities(40).run(&format!("{ASK_COMMAND} --max-outage 0.2")).status, 2);
        assert_eq!(
            (fixture.read_results("passed").len(), fixture.read_results("failed").len()),
            (10, 0),
            "{error_status}"
        );
        status.store(200, Relaxed);
        assert_eq!(fixture.run(ASK_COMMAND).status, 0);
        fixture.assert_each_city_once(40);
    }
}

#[test]
fn retries_short_outage_and_isolates_failing_row() {
    let call_count = AtomicUsize::new(0);
    let server = MockServer::start(move |request| match call_count.fetch_add(1, Relaxed) {
        call if (5..14).contains(&call) || request.input() == "c7" => make_response(500, "retry-after-ms: 1\r\n", ""),
        _ => echo_city(request),
    });
    let fixture = CliFixture::with_server(&server);
    assert_eq!(fixture.write_cities(20).run(ASK_COMMAND).status, 1);
    let failed = fixture.read_results("failed");
    assert_eq!(
        (fixture.read_results("passed").len(), join_column(&failed, "input"), join_column(&failed, "category")),
        (19, "c7".into(), "TRANSPORT_ERROR".into())
    );
}

#[test]
fn outage_preserves_earlier_attempts() {
    let call_count = AtomicUsize::new(0);
    let server = MockServer::start(move |request| match call_count.fetch_add(1, Relaxed) {
        0 => make_reply_response(INVALID_UNIT_REPLY),
        1 | 2 => make_response(503, "retry-after-ms: 1\r\n", ""),
        _ => echo_city(request),
    });
    let fixture = CliFixture::with_server(&server);
    fixture.write_cities(1).run(ASK_COMMAND);
    assert_eq!(
        join_column(fixture.read_results("passed")[0]["audit"]["attempts"].as_array().unwrap(), "reason"),
        "feedback passed"
    );
}

#[test]
fn resumes_after_full_disk() {
    let fixture = CliFixture::new();
    fixture.write(
        "in.jsonl",
        to_json_lines(
            &(1..=3000)
                .map(|row| json!({"id": format!("c{row}"), "text": VALID_REPLY.replace("Oslo", &format!("c{row}"))}))
                .collect::<Vec<_>>(),
        ),
    );
    // A file size limit causes a partial write, as a full disk does.
    let script = format!("trap '' XFSZ; ulimit -f 50; exec \"$0\" {CHECK_COMMAND}");
    let output = std::process::Command::new("sh")
        .args(["-c", &script, env!("CARGO_BIN_EXE_guard-under-test")])
        .current_dir(fixture.path(""))
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert_eq!(fixture.run(CHECK_COMMAND).status, 0);
    fixture.assert_each_city_once(3000);
}

#[test]
fn retry_failed_reruns_failed_rows() {
    let fixture = CliFixture::new();
    fixture.write(
        "in.jsonl",
        to_json_lines(&[json!({"text": VALID_REPLY}), json!({"text": format!("Sure:\n{VALID_REPLY}")})]),
    );
    assert_eq!(
        [
            CHECK_COMMAND.into(),
            format!("{CHECK_COMMAND} --lenient"),
            format!("{CHECK_COMMAND} --lenient --retry-failed")
        ]
        .map(|command_line| fixture.run(&command_line).status),
        [1, 1, 0]
    );
    assert_eq!(
        (join_column(&fixture.read_results("passed"), "id"), fixture.read_results("failed").len()),
        ("#1 #2".into(), 0)
    );
}

#[test]
fn uses_row_context_and_redacts_failures() {
    let fixture = CliFixture::new();
    let unit = r#"{"unit": "celsius"}"#;
    fixture.write(
        "in.jsonl",
        to_json_lines(&[
            json!({"text": unit, "context": {"unit": "celsius"}}),
            json!({"text": unit, "context": {"unit": "fahrenheit"}}),
            json!({"text": unit}),
        ]),
    );
    fixture.run("batch lookup in.jsonl --out out");
    assert_eq!(join_column(&fixture.read_results("failed"), "category"), "SCHEMA_MISMATCH INVALID_INPUT");
    fixture.write(
        "in.jsonl",
        to_json_lines(&[json!({"input": "PRIVATE", "text": r#"{"password": "PRIVATE PRIVATE"}"#})])
            + "{\"text\": PRIVATE}",
    );
    for (output_directory, option, is_kept) in [("a", "", false), ("b", " --keep-sensitive", true)] {
        fixture.run(&format!("batch login in.jsonl --out {output_directory}{option}"));
        assert_eq!(
            std::fs::read_to_string(fixture.path(&format!("{output_directory}/failed.jsonl")))
                .unwrap()
                .contains("PRIVATE"),
            is_kept
        );
    }
}

#[test]
fn report_computes_rates_and_enforces_thresholds() {
    let server = MockServer::start(|request| {
        let is_invalid = request.input() == "c1" || request.input() < "c5" && !request.text.contains("kelvin");
        make_reply_response(if is_invalid { INVALID_UNIT_REPLY } else { VALID_REPLY })
    });
    let fixture = CliFixture::with_server(&server);
    fixture.write_cities(8).run(ASK_COMMAND);
    let report: Value = serde_json::from_str(&fixture.run("report out --json").stdout).unwrap();
    assert_eq!(report["rates"], json!({"first_pass": 0.5, "after_retry": 0.875, "fallback": 0.125}));
    assert_eq!(
        (&report["faults"], &report["usage"]["output_tokens"]),
        (&json!([{"name": "unit enum", "count": 5}]), &json!(60))
    );
    assert!(fixture.run("report out").stdout.contains("Fix the prompt"));
    fixture
        .write("in.jsonl", to_json_lines(&[json!({"text": VALID_REPLY})]))
        .run("batch weather in.jsonl --out better");
    let report_arguments = [
        "out",
        "out --min-rate 85%",
        "better --baseline out",
        "out --min-rate 0.9",
        "out --min-first-pass 0.6",
        "out --baseline better",
        "nowhere",
    ];
    assert_eq!(
        report_arguments.map(|arguments| fixture.run(&format!("report {arguments}")).status),
        [0, 0, 0, 1, 1, 1, 2]
    );
}

#[test]
fn enforces_concurrency_and_rate_limits() {
    let (fixture, in_flight, max_in_flight) =
        (CliFixture::new(), Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let shared_max = max_in_flight.clone();
    let model = move |_: Call| {
        shared_max.fetch_max(in_flight.fetch_add(1, Relaxed) + 1, Relaxed);
        let in_flight = in_flight.clone();
        async move {
            tokio::time::sleep(Duration::from_millis(40)).await;
            in_flight.fetch_sub(1, Relaxed);
            VALID_REPLY
        }
    };
    let (batch, input) =
        (Batch::new(Weather::contract()).model(model).concurrency(5), fixture.write_cities(21).path("in.jsonl"));
    assert_eq!((batch.run(&input, fixture.path("a")).unwrap().passed, max_in_flight.load(Relaxed)), (21, 5));
    let start = Instant::now();
    batch.rate_limit(50.0).run(&input, fixture.path("b")).unwrap();
    assert!(start.elapsed() >= Duration::from_millis(400));
}

/// The first release wrote this output directory, and every later release must open it.
#[test]
fn resumes_format_1_directory() {
    let fixture = CliFixture::with_server(&MockServer::start(echo_city));
    std::fs::create_dir(fixture.path("out")).unwrap();
    for name in ["in.jsonl", "out/batch.json", "out/passed.jsonl", "out/failed.jsonl"] {
        fixture.write(name, std::fs::read(get_case_path(&format!("stored/batch-1/{name}"))).unwrap());
    }
    assert!(fixture.run(ASK_COMMAND).stderr.contains("parsed in lenient mode"));
    assert_eq!(
        fixture.run(&format!("{ASK_COMMAND} --lenient")).stdout,
        "4 rows: 3 passed, 1 failed (3 were finished before)\n"
    );
    assert!(fixture.run("report out").stdout.contains("unit enum"));
}

#[derive(LlmOutput)]
#[llm(context = String)]
struct Owner {
    #[llm(equals = *ctx)]
    user: String,
}

#[test]
fn batch_uses_contract_context() {
    let fixture = CliFixture::new();
    let (valid_reply, invalid_reply) = (r#"{"user": "anna"}"#, r#"{"user": "admin"}"#);
    let rows = [
        json!({"text": valid_reply}),
        json!({"input": "?"}),
        json!({"text": invalid_reply}),
        json!({"text": valid_reply, "context": "bo"}),
    ];
    fixture.write("in.jsonl", to_json_lines(&rows));
    let batch = Batch::new(Owner::contract().context(Box::leak(Box::new("anna".to_owned()))));
    let summary =
        batch.model(move |_: Call| async move { valid_reply }).run(fixture.path("in.jsonl"), fixture.path("out"));
    assert_eq!(summary.unwrap().passed, 2);
    assert_eq!(join_column(&fixture.read_results("failed"), "category"), "SCHEMA_MISMATCH INVALID_INPUT");
}

#[test]
fn checks_stored_replies_on_threads_as_it_does_in_order() {
    let fixture = CliFixture::new();
    let make_row = |index: usize| match index % 97 {
        0 => json!({"id": index / 2 + 1, "text": VALID_REPLY}),
        1 => json!({"id": index, "text": INVALID_UNIT_REPLY}),
        2 => json!([index]),
        _ => json!({"id": index, "text": VALID_REPLY}),
    };
    let rows: Vec<_> = (0..20_000).map(make_row).collect();
    // The second run resumes the first, whose IDs it must know.
    for row_count in [9000, rows.len()] {
        fixture.write("in.jsonl", to_json_lines(&rows[..row_count]));
        let [sequential, parallel] = [1, 8].map(|concurrency| {
            let directory = fixture.path(&format!("out{concurrency}"));
            let summary =
                Batch::new(Weather::contract()).concurrency(concurrency).run(fixture.path("in.jsonl"), &directory);
            assert_eq!(summary.unwrap().remaining(), 0);
            ["passed.jsonl", "failed.jsonl"].map(|name| std::fs::read_to_string(directory.join(name)).unwrap())
        });
        assert!(sequential == parallel);
        assert!(parallel[1].matches("an earlier row has the same id").count() > row_count / 100);
    }
}
