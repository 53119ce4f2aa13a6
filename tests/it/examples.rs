//! Labelled examples: validation, retrieval, and their form in a request.

use llm_output::{Contract, Dialect, Example, Examples, Guard, LlmOutput, Message, ModelInfo};
use serde_json::json;

use crate::support::process::CliFixture;
use crate::support::script::*;
use crate::support::server::*;

#[derive(Debug, LlmOutput)]
#[llm(quoted_from = input)]
struct Song {
    #[llm(length(max = 20))]
    title: Option<String>,
    artist: Option<String>,
}

fn make_examples() -> Vec<Example> {
    vec![
        Example::new("jazz", "Play some jazz by Miles Davis", r#"{"artist": "Miles Davis"}"#),
        Example::new(
            "queen",
            "Put on Bohemian Rhapsody by Queen",
            r#"{"artist": "Queen", "title": "Bohemian Rhapsody"}"#,
        ),
        Example::new("jay", "播放周杰伦的晴天", r#"{"artist": "周杰伦", "title": "晴天"}"#),
        Example::new("faye", "我想听王菲的歌", r#"{"artist": "王菲"}"#),
        Example::new("unquoted", "Something by queen", r#"{"artist": "Queen"}"#),
    ]
}

fn select_ids(pool: Examples, input: &str) -> Vec<String> {
    Guard::new()
        .ask(&Song::contract().examples(pool).unwrap(), input)
        .run(&mut make_model([make_reply("{}")]))
        .audit
        .examples
}

#[test]
fn nearest_examples_are_selected_within_the_budget() {
    assert_eq!(select_ids(Examples::new(make_examples()).count(2), "something by QUEEN"), ["jazz", "queen"]);
    assert_eq!(select_ids(Examples::new(make_examples()).count(1), "来一首周杰伦"), ["jay"]);
    assert_eq!(select_ids(Examples::new(make_examples()).token_budget(23), "Queen"), ["jazz"]);
    assert_eq!(
        select_ids(Examples::with_retriever(make_examples(), |_: &str, _| vec![3, 99, 4, 0]), "?"),
        ["jazz", "faye"]
    );
    assert!(select_ids(Examples::new(Vec::new()), "").is_empty());
}

#[test]
fn examples_are_validated() {
    let contract = Song::contract().examples(Examples::new(make_examples())).unwrap();
    assert_eq!(contract.skipped_examples().map(|example| &*example.id).collect::<Vec<_>>(), ["unquoted"]);
    for (gold, expected) in [(r#"{"album": "x"}"#, "example a: SCHEMA_MISMATCH: album"), ("{} {}", "only the JSON")] {
        let error = Song::contract().examples(Examples::new(vec![Example::new("a", "x", gold)])).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
    assert_eq!(Example::from_json_lines("\n{\"input\": \"x\"}").unwrap_err().id, "#2");
}

#[test]
fn examples_are_turns_in_the_dialect_after_a_stable_system_message() {
    let schema = r#"{"type": "object", "properties": {"title": {"type": "string"}, "artist": {"type": "string"}}}"#;
    let contract =
        Contract::from_schema(schema).unwrap().examples(Examples::new(make_examples()[..2].to_vec())).unwrap();
    for (dialect, has_schema, annotation, first_answer) in [
        (None, false, "(optional)", r#"{"artist":"Miles Davis"}"#),
        (Some(Dialect::Local), false, "(optional)", r#"{"artist":"Miles Davis"}"#),
        (Some(Dialect::OpenAi), true, "(null if absent)", r#"{"title":null,"artist":"Miles Davis"}"#),
    ] {
        let mut model = make_model([make_reply("{}")])
            .with_info(dialect.into_iter().fold(ModelInfo::default(), ModelInfo::with_dialect));
        drop(Guard::new().ask(&contract, [Message::system("Extract."), Message::user("Queen")]).run(&mut model));
        let texts: Vec<_> = model.calls()[0].messages.iter().map(|message| message.content.clone()).collect();
        assert_eq!(texts[0], format!("Extract.\n\n{}", contract.prompt()).replace("(optional)", annotation));
        assert_eq!(model.calls()[0].schema.is_some(), has_schema);
        assert_eq!(
            [&texts[2], &texts[4], &texts[5]],
            [first_answer, r#"{"title":"Bohemian Rhapsody","artist":"Queen"}"#, "Queen"]
        );
    }
}

#[test]
fn example_is_not_part_of_the_quoted_input() {
    let contract = Song::contract().examples(Examples::new(make_examples())).unwrap();
    assert!(
        Guard::new()
            .ask(&contract, "Play jazz")
            .run(&mut make_model([make_reply(r#"{"artist": "Miles Davis"}"#)]))
            .into_result()
            .is_err()
    );
}

#[test]
fn labelled_row_does_not_get_itself_as_an_example() {
    let fixture = CliFixture::with_server(&MockServer::start(echo_city));
    let rows = ["Oslo", "Lima"]
        .map(|city| format!("{}\r\n", json!({"id": city, "input": city, "gold": {"city": city, "unit": "celsius"}})));
    let command = "batch weather rows.jsonl --model openai/m --concurrency 1 --out out --examples rows.jsonl";
    assert_eq!(fixture.write("rows.jsonl", format!("\u{feff}{}", rows.concat())).run(command).status, 0);
    assert_eq!(fixture.read_results("passed")[0]["audit"]["examples"], json!(["Lima"]));
    assert!(fixture.run(&format!("{command} --example-count 1")).stderr.contains("other instructions or examples"));
    assert!(
        fixture
            .run("ask weather Oslo --model openai/m --examples rows.jsonl --audit")
            .stderr
            .contains(r#""examples":["Lima","Oslo"]"#)
    );
}

#[test]
fn empty_text_and_repeated_id_are_errors() {
    assert!(Example::from_json_lines("\u{feff}\r\n").unwrap_err().reason.contains("no examples"));
    let error = Song::contract().examples(Examples::new([make_examples(), make_examples()].concat())).unwrap_err();
    assert_eq!(error.to_string(), "example jazz: an earlier example has the same ID");
}
