//! The command line with schema files, CSV input and `export`.

use serde_json::{Value, json};

use crate::support::process::{CliFixture, CommandOutput};
use crate::support::server::{MockServer, make_reply_response};

const SCHEMA: &str =
    r#"{"type": "object", "properties": {"text": {"type": "string", "maxLength": 30}}, "required": ["text"]}"#;
const BATCH_COMMAND: &str = "batch schema.json in.csv --input-column body --model openai/m --out out";

/// Starts a server that replies with the whole input.
fn start_echo_server() -> MockServer {
    MockServer::start(|request| {
        let input = &request.body["messages"].as_array().unwrap().last().unwrap()["content"];
        make_reply_response(&json!({"text": input}).to_string())
    })
}

fn run_batch(server: &MockServer, table: impl AsRef<[u8]>) -> (CliFixture, CommandOutput) {
    let fixture = CliFixture::with_server(server);
    let output = fixture.write("schema.json", SCHEMA).write("in.csv", table).run(BATCH_COMMAND);
    (fixture, output)
}

fn export_json_lines(fixture: &CliFixture) -> Vec<Value> {
    fixture.run("export out --format jsonl").stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn export_csv(fixture: &CliFixture) -> Vec<Vec<String>> {
    let text = fixture.run("export out --format csv").stdout;
    let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes());
    reader.records().map(|record| record.unwrap().iter().map(str::to_owned).collect()).collect()
}

#[test]
fn reads_tables_as_spreadsheets_save_them() {
    let clean = "id,body\na,\"one, two; \"\"three\"\"\nfour\"\nb,成都\n";
    let tabs = "ID\tBody\r\na\t\"one, two; \"\"three\"\"\r\nfour\"\r\nb\t成都\r\n";
    let utf16 =
        |to_bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{tabs}").encode_utf16().flat_map(to_bytes).collect::<Vec<u8>>();
    let server = start_echo_server();
    for table in [
        clean.into(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        "sep=;\nid;body\na;\"one, two; \"\"three\"\"\nfour\"\nb;成都".into(),
        "Mails, March;;\n;;\n\n Id ; BODY ;\n;;\na;\"one, two; \"\"three\"\"\nfour\";\n\n;;\nb;成都;\n;;\n".into(),
        "text,body,id\rx,\"one, two; \"\"three\"\"\nfour\",a\ry,成都,b\r".into(),
        clean.replace("\nb,", "\n\u{feff}id,body\nb,").into_bytes(),
    ] {
        let (fixture, output) = run_batch(&server, &table);
        let expected = [
            json!({"id": "a", "status": "passed", "value": {"text": "one, two; \"three\"\nfour"}}),
            json!({"id": "b", "status": "passed", "value": {"text": "成都"}}),
        ];
        assert_eq!(export_json_lines(&fixture), expected, "{}\n{}", String::from_utf8_lossy(&table), output.stderr);
    }
    let (fixture, _) = run_batch(&server, "body\none, two; three\n");
    assert_eq!(export_json_lines(&fixture)[0]["value"]["text"], "one, two; three");
}

#[test]
fn unreadable_table_names_the_cause_and_makes_no_call() {
    let server = start_echo_server();
    for (table, expected) in [
        (&b""[..], "the file is empty"),
        (b"id,body\n,\n", "the file has no rows"),
        (b"Title\nid;message\n1;x\n", r#"no column is called `body`, and the header appears to be "id", "message""#),
        (b"Body,id,BODY\nx,1,y\n", "columns 1 and 3 are both called `body`"),
        (b"body,a;body\nx,1;y\n", "the separator is ambiguous"),
        (b"Body\nid,body\n1,x\n", "two rows have the column name `body`"),
        (b"id,body\n1,x\n\n2,\"y\n3,z\n", "opens a cell at line 4 is never closed"),
        (b"id,body\n1,\"open\n2,b\n3,\"c\"\n", "opens a cell at line 2 is closed before the cell ends"),
        (b"id,body\r\n1,x\r\n2,caf\xe9\r\n", "line 3 is not UTF-8"),
        (b"{\"body\": \"x\"}\n", "an input column applies only to CSV and TSV"),
    ] {
        let (fixture, output) = run_batch(&server, table);
        assert!(output.status == 2 && output.stderr.contains(expected), "{expected}: {}", output.stderr);
        assert!(!fixture.path("out").exists());
    }
    let fixture = CliFixture::with_server(&server);
    fixture.write("in.csv", "text\nOslo\n").write("in.jsonl", "\n");
    assert!(fixture.run("batch weather in.csv --model openai/m --out out").stderr.contains("--input-column text"));
    assert!(fixture.run("batch weather in.jsonl --out out").stderr.contains("the file has no rows"));
    assert_eq!(server.call_count(), 0);
}

#[test]
fn empty_and_ragged_rows_fail_without_a_call() {
    let server = start_echo_server();
    let (fixture, output) = run_batch(&server, "id,body\n1, \n2,one, two\n3\n4,x\n");
    assert_eq!((output.status, server.call_count()), (1, 1));
    let errors: Vec<_> = export_csv(&fixture).into_iter().map(|row| row[2].clone()).collect();
    assert_eq!(errors[1], "INVALID_INPUT: line 2: the row's input is empty");
    assert!(
        errors[2].contains("line 3: the row has 3 cells and the header has 2")
            && errors[3].contains("empty")
            && errors[4].is_empty()
    );
}

#[test]
fn space_after_separator_does_not_truncate_a_cell() {
    let server = start_echo_server();
    let (fixture, _) = run_batch(&server, "id, body\n1, \"one\ntwo\"\n2, three\n");
    let rows = export_csv(&fixture);
    assert!(rows[1][2].contains("cell 2 has a space before its opening quote"), "{rows:?}");
    assert_eq!((&*rows[3][3], server.call_count()), ("three", 1));
}

#[test]
fn joined_json_lines_files_are_read() {
    let (server, row) = (start_echo_server(), "\u{feff}{\"input\": \"x\"}\r\n");
    let fixture = CliFixture::with_server(&server);
    fixture.write("schema.json", SCHEMA).write("in.jsonl", format!("{row}\u{feff}\n{row}{{\"input\": \"\"}}\n"));
    assert!(
        fixture
            .run("batch schema.json in.jsonl --model openai/m --out out")
            .stdout
            .starts_with("3 rows: 2 passed, 1 failed")
    );
    assert_eq!(server.call_count(), 2);
}

#[test]
fn export_is_in_input_order_and_keeps_formulas_as_text() {
    let fixture = CliFixture::new();
    let replies = [
        ("=id", r#"{"name": 1}"#),
        ("b", r#"{"name": "=1+1", "id": -5, "address": null, "tags": ["x"]}"#),
        ("c", r#"{"name": " @成都", "=key": "-x", "address": {"city": "Oslo", "a.b": 12345678901234567890}}"#),
    ];
    let rows: String = replies.iter().map(|(id, text)| format!("{}\n", json!({"id": id, "text": text}))).collect();
    fixture.write("schema.json", r#"{"properties": {"name": {"type": "string"}}}"#).write("in.jsonl", rows);
    assert_eq!(fixture.run("batch schema.json in.jsonl --out out").status, 1);
    assert!(fixture.run("export out").stdout.starts_with('\u{feff}'));
    assert_eq!(
        export_csv(&fixture),
        [
            ["id", "status", "error", "name", "'=key", "address.city", "address.\"a.b\"", "value.id", "tags"],
            ["'=id", "failed", "SCHEMA_MISMATCH: name: type (string)", "", "", "", "", "", ""],
            ["b", "passed", "", "'=1+1", "", "", "", "-5", "[\"x\"]"],
            ["c", "passed", "", "' @成都", "'-x", "Oslo", "12345678901234567890", "", ""],
        ]
    );
    assert_eq!(export_json_lines(&fixture)[1]["value"]["name"], "=1+1");
    fixture.write("out/failed.jsonl", "");
    let output = fixture.run("export out");
    assert!(output.status == 2 && output.stderr.contains("1 rows have no result yet"));
}

#[test]
fn instructions_are_sent_and_must_match_on_resume() {
    let server = start_echo_server();
    let fixture = CliFixture::with_server(&server);
    fixture.write("schema.json", format!("\u{feff}{SCHEMA}")).write("in.csv", "body\nx\n");
    assert_eq!(fixture.run(&format!("{BATCH_COMMAND} --instructions Copy.")).status, 0);
    assert_eq!(fixture.run("ask schema.json y --instructions Copy. --model openai/m").stdout, "{\"text\":\"y\"}\n");
    for request in server.requests() {
        assert!(request.body["messages"][0]["content"].as_str().unwrap().starts_with("Copy.\n\nReply with JSON"));
    }
    assert_eq!(fixture.run(&format!("{BATCH_COMMAND} --instructions Copy.")).status, 0);
    assert!(fixture.run(&format!("{BATCH_COMMAND} --instructions Other.")).stderr.contains("other instructions"));
}

#[test]
fn every_command_takes_a_schema_file() {
    let fixture = CliFixture::new();
    fixture
        .write("schema.json", SCHEMA)
        .write("reply.txt", "{\"text\": 1}")
        .write("invalid.json", r#"{"type": "text"}"#);
    assert!(fixture.run("prompt schema.json").stdout.contains(r#"{"text": string (at most 30 chars)}"#));
    assert!(fixture.run("schema schema.json --dialect openai").stdout.contains(r#""additionalProperties":false"#));
    assert_eq!(fixture.run("check schema.json reply.txt").status, 1);
    assert_eq!(fixture.run("check schema.json reply.txt --lenient").stdout, "{\"text\":\"1\"}\n");
    assert!(fixture.run("prompt invalid.json").stderr.contains("invalid.json: #/type: invalid schema"));
    for shell in ["bash", "zsh", "fish"] {
        assert!(fixture.run(&format!("completions {shell}")).stdout.contains("input-column"), "{shell}");
    }
}
