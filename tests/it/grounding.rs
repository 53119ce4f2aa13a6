//! `quoted_from = input`, and the spans of quoted values.

use llm_output::{Accepted, Contract, Dialect, Guard, LlmOutput};
use serde_json::json;

use crate::support::format_issues;
use crate::support::script::*;

#[derive(Debug, LlmOutput)]
#[llm(quoted_from = input)]
struct Trip {
    city: String,
    #[expect(clippy::box_collection, reason = "the rule must reach through a pointer")]
    hotel: Option<Box<String>>,
    sights: Option<Vec<String>>,
    #[llm(enum("rail", "air"))]
    mode: String,
    #[llm(quoted_from = input)]
    price: u32,
    night_count: u8,
    #[llm(each(length(min = 1)))]
    guests: Vec<String>,
}

const INPUT: &str = "Anna  flies to New\n York,  sees 自由\n女神像 and pays 1,500.";
const REPLY: &str = r#"{"city": "New York", "sights": ["自由女神像"], "mode": "air", "price": 1500, "night_count": 3, "guests": ["Anna"]}"#;

fn list_quotes<T>(accepted: Accepted<T>) -> Vec<String> {
    let mut quotes: Vec<_> =
        accepted.quotes.iter().map(|quote| format!("{}={}", quote.path, &INPUT[quote.span.clone()])).collect();
    quotes.sort();
    quotes
}

fn make_runtime_contract() -> Contract<'static, serde_json::Value> {
    let (text, list) = (json!({"type": "string"}), json!({"type": "array", "items": {"$ref": "#/definitions/Name"}}));
    let schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#", "x-llm": {"quoted_from": "input"}, "definitions": {"Name": text}, "type": "object",
        "properties": {
            "city": text, "hotel": text, "sights": {"anyOf": [list, {"type": "null"}]}, "guests": list, "mode": {"type": "string", "enum": ["air"]},
            "price": {"type": "integer", "x-llm": {"quoted_from": "input"}}, "night_count": {"type": "integer"},
        },
        "required": ["city", "price"],
    });
    Contract::from_schema(schema.to_string()).unwrap()
}

#[test]
fn accepted_value_has_spans_in_the_input() {
    let expected = ["city=New\n York", "guests[0]=Anna", "price=1,500", "sights[0]=自由\n女神像"];
    assert_eq!(list_quotes(Trip::contract().input(INPUT).parse(REPLY).unwrap()), expected);
    assert_eq!(list_quotes(make_runtime_contract().input(INPUT).parse(REPLY).unwrap()), expected);
    assert_eq!(Trip::prompt().matches("copied exactly").count(), 5);
}

#[test]
fn type_level_rule_covers_free_text_only() {
    let reply = r#"{"city": "Oslo", "hotel": "Grand", "sights": ["x"], "mode": "air", "price": 2, "night_count": 3, "guests": ["Bo"]}"#;
    let expected = ["city", "hotel", "sights[0]", "price", "guests[0]"].map(|path| format!("{path} not_quoted"));
    let runtime = make_runtime_contract().input(INPUT);
    for (rejection, advice) in [
        (Trip::contract().input(INPUT).parse(reply).unwrap_err(), "or null if the input lacks it"),
        (runtime.parse(reply).unwrap_err(), "or no such key if the input lacks it"),
        (runtime.dialect(Dialect::Local).parse(reply).unwrap_err(), "or null if the input lacks it"),
    ] {
        let feedback = rejection.feedback().to_string();
        assert_eq!(format_issues(&rejection), expected);
        assert_eq!(
            feedback.lines().filter(|line| line.contains(advice)).map(|line| &line[..6]).collect::<Vec<_>>(),
            ["hotel:"],
            "{feedback}"
        );
    }
}

struct Limits {
    max_length: usize,
}

#[derive(Debug, LlmOutput)]
#[llm(context = Limits, quoted_from = input)]
struct Guest {
    #[llm(length(max = ctx.max_length), example = "Bo")]
    name: String,
}

#[test]
fn loop_supplies_the_input_beside_a_context() {
    let (contract, mut model) = (
        Guest::contract().context(&Limits { max_length: 4 }),
        make_model([make_reply(r#"{"name": "Bo"}"#), make_reply(r#"{"name": "Anna"}"#)]),
    );
    assert!(contract.parse(r#"{"name": "Anna"}"#).is_err_and(|rejection| rejection.is_final()));
    assert!(contract.prompt().contains("e.g.") && contract.clone().input(INPUT).parse(r#"{"name": "flies"}"#).is_err());
    assert_eq!(Guard::new().ask(&contract, INPUT).run(&mut model).into_result().unwrap().name, "Anna");
}
