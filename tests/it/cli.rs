//! CLI exit codes and output.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::process::CliFixture;
use crate::support::script::{INVALID_UNIT_REPLY, VALID_REPLY};
use crate::support::server::{MockServer, echo_city};

#[test]
fn exit_code_distinguishes_rejection_from_usage_error() {
    let fixture = CliFixture::new();
    fixture
        .write("good", format!("\u{feff}{VALID_REPLY}\r\n"))
        .write("bad", INVALID_UNIT_REPLY)
        .write("malformed", format!("Sure:\n{VALID_REPLY}"))
        .write("binary", [0x80, 0x81]);
    for (command_line, status) in [
        ("check weather good", 0),
        ("check weather malformed --lenient", 0),
        ("schema digest --dialect openai", 0),
        ("prompt digest", 0),
        ("check weather good --dialect openai", 0),
        ("check weather bad", 1),
        ("check weather malformed", 1),
        ("check weather good --finish length", 1),
        ("check weather", 1),
        ("check weather absent", 2),
        ("check weather binary", 2),
        ("check nothing good", 2),
        ("check lookup good", 2),
        ("schema digest --dialect yaml", 2),
        ("ask weather hi --model openai/m", 2),
        ("ask weather hi --model m", 2),
    ] {
        let output = fixture.run(command_line);
        assert_eq!(
            (output.status, output.stdout.is_empty()),
            (status, status != 0),
            "{command_line}: {}",
            output.stderr
        );
    }
}

#[test]
fn check_prints_issues_as_snippets_or_json() {
    let fixture = CliFixture::new();
    let stderr = fixture.write("bad", INVALID_UNIT_REPLY).run("check weather bad").stderr;
    assert!(
        stderr.contains("bad:1:26") && stderr.contains(INVALID_UNIT_REPLY) && stderr.contains("^^^^^^^^"),
        "{stderr}"
    );
    let verdict: Value = serde_json::from_str(&fixture.run("check weather bad --json").stdout).unwrap();
    assert_eq!((&verdict["category"], &verdict["issues"][0]["path"]), (&json!("SCHEMA_MISMATCH"), &json!("unit")));
    assert!(
        fixture
            .write("f", r#"{"unit": "fahrenheit"}"#)
            .run(r#"check lookup f --context {"unit":"celsius"}"#)
            .stderr
            .contains(r#"expected "celsius""#)
    );
}

#[test]
fn output_omits_escape_sequences_and_secrets() {
    let fixture = CliFixture::new();
    for reply in [
        "\u{1b}[2J\u{9b}\u{7} {".into(),
        json!({"city": "\u{1b}[2J\u{9b}\u{202e}", "unit": "celsius"}).to_string(),
        "{'\u{9b}': 1, 'unit': '\u{9b}', 'x': 'PRIVATE'}".into(),
    ] {
        fixture.write("reply", &reply).write("in.jsonl", json!({"text": reply}).to_string());
        let _ = std::fs::remove_dir_all(fixture.path("out"));
        for command_line in [
            "check weather reply",
            "check weather reply --json --lenient",
            "check weather reply --lenient",
            "batch weather in.jsonl --out out --lenient",
            "report out",
        ] {
            let output = fixture.run(command_line);
            assert!(
                !format!("{}{}", output.stdout, output.stderr).contains(['\u{1b}', '\u{9b}', '\u{7}', '\u{202e}']),
                "{command_line}: {reply}"
            );
        }
    }
    assert!(!fixture.run("check weather reply --lenient").stderr.contains("PRIVATE"));
    let output = fixture.write("reply", r#"{"password": "PRIVATE PRIVATE"}"#).run("check login reply");
    assert!(output.stderr.contains("password: expected at most 8 chars") && !output.stderr.contains("PRIVATE"));
}

#[test]
fn broken_pipe_exits_silently() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = CliFixture::new().command("schema digest").stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((output.status.code(), output.stderr.len()), (Some(0), 0));
}

#[test]
fn ask_prints_accepted_value() {
    let output = CliFixture::with_server(&MockServer::start(echo_city)).run("ask weather 成都 --model openai/m");
    assert_eq!((output.status, output.stdout.as_str()), (0, "{\"city\":\"成都\",\"unit\":\"celsius\"}\n"));
    let output =
        CliFixture::with_server(&MockServer::with_response(404, "", json!({"error": {"message": "no such model"}})))
            .run("ask weather x --model openai/m");
    assert!(output.status == 1 && output.stderr.contains("no such model"), "{}", output.stderr);
}
