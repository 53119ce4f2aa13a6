//! Accuracy against the `gold` of batch rows.

use serde_json::{Value, json};

use crate::support::process::CliFixture;

fn run_batch(fixture: &CliFixture, directory: &str, replies: [&str; 4]) {
    let gold = json!({"track": "Let It  Be", "year": 1970, "tags": ["a", "b"], "album": null});
    let rows = replies.map(|reply| format!("{}\n", json!({"text": reply, "gold": gold})));
    fixture.write("schema.json", r#"{"type": "object"}"#).write("in.jsonl", rows.concat() + "{\"text\": \"{}\"}\n");
    fixture.run(&format!("batch schema.json in.jsonl --out {directory}"));
}

const RIGHT: &str = r#"{"track": "Let It Be", "year": 1970.0, "tags": ["b", "a"]}"#;
const CONFUSED: &str = r#"{"album": "Let It Be", "year": 1971}"#;

#[test]
fn report_has_accuracy_and_confusions() {
    let fixture = CliFixture::new();
    run_batch(&fixture, "out", [RIGHT, CONFUSED, CONFUSED, "no"]);
    let report: Value = serde_json::from_str(&fixture.run("report out --json").stdout).unwrap();
    let expected = json!({"rows": 4, "right_rows": 1, "wrong_accepted_rows": 2, "fields": 12, "right_fields": 3, "wrong_accepted_fields": 4, "field_f1": 6.0 / 19.0});
    assert_eq!(report["accuracy"], expected);
    let names = ["tags missing", "track read as album", "year wrong"].map(|name| json!({"name": name, "count": 2}));
    assert_eq!(report["confusions"], json!(names));
    assert!(fixture.run("report out").stdout.contains("2 rows, wrong but accepted"));
    assert!(!fixture.read_results("failed")[0].to_string().contains("Let It"));
}

#[test]
fn baseline_gates_on_accuracy() {
    let fixture = CliFixture::new();
    run_batch(&fixture, "accepting", [RIGHT, RIGHT, RIGHT, CONFUSED]);
    run_batch(&fixture, "declining", [RIGHT, RIGHT, RIGHT, "no"]);
    assert_eq!(fixture.run("report declining --baseline accepting").status, 0);
    let output = fixture.run("report accepting --baseline declining");
    assert!(
        output.status == 1 && output.stderr.contains("wrong accepted rows is 25.0%, and was 0.0%"),
        "{}",
        output.stderr
    );
    assert_eq!(fixture.run("report accepting --baseline declining --tolerance 25%").status, 0);

    // The rows without a `gold` still count toward the pass rates.
    for (directory, reply) in [("passing", "{}"), ("failing", "no")] {
        let rows = [json!({"text": "{}", "gold": {}}), json!({"text": reply}), json!({"text": reply})];
        fixture.write("in.jsonl", rows.map(|row| format!("{row}\n")).concat());
        fixture.run(&format!("batch schema.json in.jsonl --out {directory}"));
    }
    assert_eq!(fixture.run("report failing --baseline passing").status, 1);
}

#[test]
fn score_hides_the_keys_of_a_sensitive_map() {
    let fixture = CliFixture::new();
    fixture.write("schema.json", r#"{"properties": {"accounts": {"x-llm": {"sensitive": true}}}}"#);
    let row = json!({"text": r#"{"accounts": {"alice": 1}}"#, "gold": {"accounts": {"bob": 1}}});
    fixture.write("in.jsonl", row.to_string()).run("batch schema.json in.jsonl --out out");
    let report = fixture.run("report out").stdout;
    assert!(report.contains("1 rows, wrong") && !report.contains("alice") && !report.contains("bob"), "{report}");
}
