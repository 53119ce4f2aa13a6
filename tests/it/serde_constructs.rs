//! Existing serde types: `FromSerde`, `foreign`, `with`, `other`, and more standard and third-party types.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use indexmap::{IndexMap, IndexSet};
use llm_output::testing::assert_enforced;
use llm_output::{DecimalString, Dialect, FromSerde, LlmOutput, RepairRule};
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::support::{build_validator, format_issues};

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Category {
    #[schemars(length(min = 1))]
    name: String,
    #[serde(default)]
    children: Vec<Category>,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Payment {
    Cash,
    Card { last_digits: u16 },
}

/// An order.
#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Order {
    count: u32,
    note: Option<String>,
    category: Category,
    #[serde(flatten)]
    payment: Payment,
}

#[test]
fn existing_type_is_a_contract() {
    let contract = FromSerde::<Order>::contract();
    let reply = r#"{"count":2,"category":{"name":"a","children":[{"name":"b"}]},"kind":"card","last_digits":42}"#;
    let order = contract.parse(reply).unwrap().value;
    assert_eq!((&*order, order.to_json().unwrap().as_str()), (&serde_json::from_str(reply).unwrap(), reply));
    assert!(build_validator(contract.output_schema().as_value()).is_valid(&serde_json::from_str(reply).unwrap()));
    assert!(
        contract.prompt().contains(r#""kind": "card""#) && contract.prompt().contains("\nCategory = {"),
        "{}",
        contract.prompt()
    );
    assert_eq!(contract.output_schema().as_value()["title"], "Order");
    let invalid = r#"{"count": 5000000000, "nte": "x", "category": {"name": "a", "children": [{"name": "", "x": 1}]}, "kind": "card"}"#;
    assert_eq!(
        format_issues(&contract.parse(invalid).unwrap_err()),
        [
            "count range",
            "nte unknown_field",
            "category.children[0].name length",
            "category.children[0].x unknown_field",
            "last_digits missing"
        ]
    );
    let repaired =
        contract.lenient().parse(r#"{count: "2", category: {Name: "a"}, kind: "CARD", last_digits: "7"}"#).unwrap();
    assert_eq!(repaired.value.into_inner().payment, Payment::Card { last_digits: 7 });
}

#[derive(Debug, LlmOutput)]
struct Shelf {
    #[llm(foreign)]
    categories: BTreeMap<u8, Category>,
}

#[test]
fn foreign_field_has_exact_paths_and_repairs() {
    let reply = r#"{"categories": {"1": {"name": "a", "children": [{"name": 7}]}}}"#;
    let rejection = Shelf::parse(reply).unwrap_err();
    assert_eq!(format_issues(&rejection), ["categories.1.children[0].name type"]);
    assert_eq!(&reply[rejection.issues()[0].span.clone()], "7");
    assert_eq!(Shelf::contract().lenient().parse(reply).unwrap().value.categories[&1].children[0].name, "7");
}

fn split_tags<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let tags: Vec<String> = <&str>::deserialize(deserializer)?.split(',').map(str::to_owned).collect();
    if tags.iter().any(String::is_empty) { Err(serde::de::Error::custom("no empty tag")) } else { Ok(tags) }
}

fn join_tags<S: serde::Serializer>(tags: &[String], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&tags.join(","))
}

fn round_level<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u8>, D::Error> {
    Ok(Option::<f64>::deserialize(deserializer)?.map(|level| level.round() as u8))
}

#[derive(Debug, PartialEq, Deserialize, LlmOutput)]
struct Event {
    #[serde(with = "chrono::serde::ts_seconds")]
    #[llm(wire = i64, range(min = 0))]
    at: chrono::DateTime<chrono::Utc>,
    #[serde(default, deserialize_with = "split_tags", serialize_with = "join_tags")]
    #[llm(wire = String, length(max = 9))]
    tags: Vec<String>,
    #[serde(default, deserialize_with = "round_level")]
    #[llm(wire = Option<f64>)]
    level: Option<u8>,
}

#[test]
fn serde_functions_convert_the_wire_type() {
    let reply = r#"{"at":1700000000,"tags":"a,b","level":2.6}"#;
    let event = Event::parse(reply).unwrap();
    assert_eq!(event, serde_json::from_str(reply).unwrap());
    assert_eq!(event.to_json().unwrap(), r#"{"at":1700000000,"tags":"a,b","level":3.0}"#);
    assert!(
        Event::prompt().contains(r#""at": integer (at least 0), "tags": string (at most 9 chars"#),
        "{}",
        Event::prompt()
    );
    let rejection = Event::parse(r#"{"at": -1, "tags": "a,,b"}"#).unwrap_err();
    assert_eq!(format_issues(&rejection), ["at range", "tags conversion"]);
    assert!(rejection.feedback().to_string().ends_with("tags: expected no empty tag"));
    assert_eq!(
        format_issues(&Event { tags: vec!["x".repeat(10)], ..event }.check_rules().unwrap_err()),
        ["tags length"]
    );
    assert!(Event::contract().lenient().parse(r#"{"at": "5"}"#).unwrap().value.tags.is_empty());
}

#[derive(Debug, PartialEq, Serialize, Deserialize, LlmOutput)]
struct Prices {
    #[llm(wire = DecimalString, range(min = 0), multiple_of = 0.01)]
    net: Decimal,
    #[serde(with = "rust_decimal::serde::str_option")]
    tax: Option<Decimal>,
}

#[derive(Debug, PartialEq, Deserialize, LlmOutput)]
struct Code(u8);

fn parse_code<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Code, D::Error> {
    u8::from_str_radix(&String::deserialize(deserializer)?, 16).map(Code).map_err(serde::de::Error::custom)
}

#[derive(Debug, PartialEq, LlmOutput)]
pub struct HexCode(
    #[serde(deserialize_with = "parse_code")]
    #[llm(wire = String)]
    Code,
);

#[test]
fn value_without_serialize_function_is_not_written_in_another_form() {
    let code = HexCode::parse("\"ff\"").unwrap();
    assert_eq!(code, HexCode(Code(255)));
    assert!(code.to_json().is_err());
}

#[test]
fn decimal_reads_the_string_that_serde_writes() {
    let prices = Prices { net: Decimal::new(1250, 2), tax: Some(Decimal::new(-1, 28)) };
    let json = serde_json::to_string(&prices).unwrap();
    assert_eq!((&Prices::parse(&json).unwrap(), prices.to_json().unwrap()), (&prices, json));
    for (net, expected) in
        [("\"-1\"", "net range"), ("\"0.001\"", "net multiple_of"), ("\"1,5\"", "net pattern"), ("1.5", "net type")]
    {
        assert_eq!(format_issues(&Prices::parse(&format!(r#"{{"net": {net}}}"#)).unwrap_err()), [expected]);
    }
    assert!(Prices::parse(r#"{"net": "1", "tax": "0.12345678901234567890123456789012"}"#).is_err());
    assert_eq!(Prices::contract().lenient().parse(r#"{"net": 12.50}"#).unwrap().value.net.to_string(), "12.50");
    assert!(!Prices::contract().dialect(Dialect::OpenAi).dialect_schema().unwrap().text.contains("minimum"));
}

#[derive(Debug, PartialEq, LlmOutput)]
#[serde(rename_all = "lowercase")]
enum Topic {
    Billing,
    #[serde(other)]
    Other,
}

#[test]
fn other_variant_receives_unknown_names_as_a_recorded_repair() {
    let accepted = Topic::contract().parse("\"weather\"").unwrap();
    assert_eq!(
        (&accepted.value, accepted.repairs[0].rule, &*accepted.repairs[0].before),
        (&Topic::Other, RepairRule::Approved, "\"weather\"")
    );
    assert!(Topic::parse("\"Billing\"").is_err() && Topic::parse("3").is_err());
    assert_eq!(Topic::contract().lenient().parse("\"Billing\"").unwrap().value, Topic::Billing);
    assert!(Topic::contract().deny(RepairRule::Approved).parse("\"weather\"").is_err());
    assert!(Topic::contract().parse_tool_call("weather", "{}").is_err());
}

#[derive(Debug, PartialEq, LlmOutput)]
struct Job {
    timeout: Duration,
    #[llm(pattern = r"\.log$")]
    path: PathBuf,
    host: Option<IpAddr>,
    day: time::Date,
    at: time::Time,
    local: time::PrimitiveDateTime,
    start: time::OffsetDateTime,
    steps: IndexMap<String, IndexSet<u8>>,
}

#[test]
fn standard_and_third_party_types_round_trip() {
    let reply = r#"{"timeout":{"secs":90,"nanos":5},"path":"a/b.log","host":"::1","day":"2024-02-29","at":"09:05:00.123456789","local":"2024-02-29T10:00:00","start":"2024-02-29T10:00:00+08:00","steps":{"z":[2,1],"a":[]}}"#;
    let job = Job::parse(reply).unwrap();
    assert_eq!((job.timeout, job.to_json().unwrap().as_str()), (Duration::new(90, 5), reply));
    let validator = build_validator(Job::output_schema().as_value());
    assert!(validator.is_valid(&serde_json::from_str(reply).unwrap()));
    for (valid, invalid, expected) in [
        ("\"nanos\":5", "\"nanos\":1000000000", "timeout.nanos range"),
        ("b.log", "b.txt", "path pattern"),
        ("::1", "1.2.3", "host format"),
        ("\"day\":\"2024", "\"day\":\"2023", "day format"),
        ("+08:00", "", "start format"),
        ("[2,1]", "[2,2]", "steps.z[1] unique"),
    ] {
        let reply = reply.replace(valid, invalid);
        assert_eq!(format_issues(&Job::parse(&reply).unwrap_err()), [expected]);
        assert!(!validator.is_valid(&serde_json::from_str(&reply).unwrap()), "{reply}");
    }
    assert!(assert_enforced(&Job::contract()) > 20);
}
