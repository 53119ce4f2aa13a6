//! Recording and replaying calls.

use llm_output::testing::MockModel;
use llm_output::{
    Attachment, Audit, Chain, ErrorKind, Guard, LlmOutput, Model, ModelInfo, Prices, Reason, RecordingModel,
    ReplayModel, Request,
};
use llm_output_examples::Weather;

use crate::attachments::{PDF, PNG};
use crate::support::get_case_path;
use crate::support::process::CliFixture;
use crate::support::script::*;
use crate::support::server::*;

/// Returns the audit record, and the byte count after each stream chunk.
fn ask(model: &mut impl Model, attachment: &[u8]) -> (Audit, Vec<usize>) {
    let (request, mut byte_counts) =
        (Request::new("Oslo?").id("r1").attach(Attachment::from_bytes(attachment).unwrap()), Vec::new());
    let mut audit = make_guard()
        .0
        .ask(&Weather::contract(), request)
        .on_progress(|progress| byte_counts.push(progress.bytes))
        .run(model)
        .audit;
    audit.elapsed_ms = 0;
    (audit, byte_counts)
}

#[test]
fn replay_repeats_errors_chunks_and_cost() {
    let first = make_model([make_http_error(503), make_reply(INVALID_UNIT_REPLY)]);
    let info = ModelInfo::new("mock", "backup").with_attachments().with_prices(Prices::per_million_tokens(1.0, 2.0));
    let second = MockModel::new().stream([&VALID_REPLY[..9], &VALID_REPLY[9..]]).with_info(info);
    let file = tempfile::NamedTempFile::new().unwrap();
    let recorded = ask(&mut RecordingModel::new(Chain::new(first, second), file.path()).unwrap(), PNG);
    assert_eq!(
        (recorded.0.reason, recorded.0.attempts.len(), &recorded.1[..]),
        (Reason::Passed, 4, &[9, VALID_REPLY.len()][..])
    );
    for path in [file.path(), &get_case_path("stored/recording-1.jsonl")] {
        let mut replay = ReplayModel::open(path).unwrap();
        assert_eq!([ask(&mut replay, PNG), ask(&mut replay, PNG)], [recorded.clone(), recorded.clone()]);
        assert_eq!(ask(&mut replay, PDF).0.attempts[0].error, Some(ErrorKind::NotRecorded));
    }
}

#[test]
fn unreadable_recording_names_the_cause() {
    let stored = std::fs::read_to_string(get_case_path("stored/recording-1.jsonl")).unwrap();
    let resaved = format!("\u{feff}{}\r\n{}", stored.replace('\n', "\r\n"), &stored[..40]);
    assert_eq!(ask(&mut ReplayModel::from_json_lines(resaved).unwrap(), PNG).0.reason, Reason::Passed);
    for (content, expected) in
        [("", "has no calls"), ("{\"format\": 2}", "line 1 has format 2"), ("\n{\"input\": 1}", "line 2 is not part")]
    {
        assert!(ReplayModel::from_json_lines(content).unwrap_err().to_string().contains(expected));
    }
}

#[derive(LlmOutput)]
struct Login {
    #[llm(sensitive)]
    pin: u32,
}

#[test]
fn sensitive_contract_needs_an_opt_in() {
    let (file, model) = (tempfile::NamedTempFile::new().unwrap(), make_model([make_reply(r#"{"pin": 86753}"#)]));
    for keep in [false, true] {
        let mut recording = RecordingModel::new(model.clone(), file.path()).unwrap().keep_sensitive(keep);
        assert_eq!(Guard::new().ask(&Login::contract(), "?").run(&mut recording).into_result().is_ok(), keep);
        assert_eq!(
            (std::fs::read_to_string(file.path()).unwrap().contains("86753"), model.calls().len()),
            (keep, keep.into())
        );
    }
}

#[test]
fn command_line_records_and_replays() {
    let server = MockServer::start(|request| match request.input() {
        "c3" => make_response(400, "", r#"{"error": {"message": "sk-KEY"}}"#),
        _ => echo_city(request),
    });
    let fixture = CliFixture::with_server(&server).with_env("OPENAI_API_KEY", "sk-KEY");
    let recorded = fixture.run("ask weather Oslo --model openai/m --header X-Key:HEADER-KEY --record calls.jsonl");
    assert_eq!(
        fixture
            .write_cities(20)
            .run("batch weather in.jsonl --model openai/m --record calls.jsonl --out recorded")
            .status,
        1
    );
    let (call_count, content) = (server.call_count(), std::fs::read_to_string(fixture.path("calls.jsonl")).unwrap());
    assert!(!content.contains("KEY") && !content.contains(&server.url));

    let offline = CliFixture::new();
    offline.write("calls.jsonl", content).write_cities(20);
    for options in ["", " --model openai/m"] {
        assert_eq!(offline.run(&format!("ask weather Oslo --replay calls.jsonl{options}")).stdout, recorded.stdout);
    }
    for arguments in
        ["Bergen", "Oslo --temperature 0", "Oslo --model openai/m --mode tool", "Oslo --model openai/other"]
    {
        let output = offline.run(&format!("ask weather {arguments} --replay calls.jsonl"));
        assert!(output.status == 2 && output.stderr.contains("the recording"), "{}", output.stderr);
    }
    assert_eq!(offline.run("batch weather in.jsonl --replay calls.jsonl --out out").status, 1);
    // The provider's message is not recorded.
    assert_eq!(offline.run("export out").stdout, fixture.run("export recorded").stdout.replace(": ***", ""));
    assert!(
        offline
            .write_cities(21)
            .run("batch weather in.jsonl --replay calls.jsonl --out out")
            .stderr
            .contains("cannot replay a row")
    );
    assert_eq!(server.call_count(), call_count);
}

#[tokio::test]
async fn timeout_is_recorded() {
    let (file, guard) = (
        tempfile::NamedTempFile::new().unwrap(),
        Guard::new().max_attempts(1).call_timeout(std::time::Duration::from_millis(20)),
    );
    let recording = RecordingModel::new(|_: llm_output::Call| std::future::pending::<String>(), file.path()).unwrap();
    drop(guard.ask(&Weather::contract(), "?").run_async(&recording).await);
    let audit = guard.ask(&Weather::contract(), "?").run(&mut ReplayModel::open(file.path()).unwrap()).audit;
    assert_eq!(audit.attempts[0].error, Some(ErrorKind::Timeout));
}
