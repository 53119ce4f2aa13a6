//! Decoding and encoding of each supported type shape.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use llm_output::{LlmOutput, Maybe};
use rust_decimal::Decimal;
use serde_json::json;

use crate::support::format_issues;
use crate::support::types::*;

#[test]
fn issue_paths_use_serialized_names() {
    #[derive(Debug, LlmOutput)]
    #[serde(rename_all = "camelCase")]
    struct AllShapes {
        #[serde(flatten)]
        point: Point,
        first_page: Page<Tag>,
        by_name: BTreeMap<String, Percent>,
        event: Internal,
        pair: (u8, Side),
        tree: Tree,
    }
    let reply = r#"{"x": 10, "firstPage": {"rows": [{"label": "ok"}, {"label": ""}], "next": -1}, "byName": {"a.b": 101},
        "event": {"new-name": "", "type": "rename"}, "pair": [1, "LEFT"], "stray": 1,
        "tree": {"name": "a", "children": [{"name": "b", "children": [{"name": "too long"}, {}]}]}}"#;
    let mut actual = format_issues(&AllShapes::parse(reply).unwrap_err());
    actual.sort();
    let expected = [
        r#"byName["a.b"] range"#,
        "event.new-name length",
        "firstPage.next range",
        "firstPage.rows[1].label length",
        "pair[1] enum",
        "stray unknown_field",
        "tree.children[0].children[0].name length",
        "tree.children[0].children[1].name missing",
        "x range",
    ];
    assert_eq!(actual, expected);
}

#[test]
fn rejects_duplicate_keys_in_all_object_kinds() {
    assert_eq!(
        format_issues(&Internal::parse(r#"{"type": "ping", "type": "rename"}"#).unwrap_err()),
        ["type duplicate_key"]
    );
    assert_eq!(format_issues(&Adjacent::parse(r#"{"t": "One", "c": 1, "c": 2}"#).unwrap_err()), ["c duplicate_key"]);
    assert_eq!(
        format_issues(&Open::parse(r#"{"id": 1, "x": 1, "x": 1, "a": true, "a": true}"#).unwrap_err()),
        ["x duplicate_key", "a duplicate_key"]
    );
    assert!(External::parse(r#"{"Say": "a", "Say": "b"}"#).is_err());
    assert!(Internal::contract().lenient().parse(r#"{"type": "ping", "type": "ping"}"#).is_ok());
}

#[test]
fn untagged_enum_requires_one_match_and_reports_closest() {
    assert_eq!(format_issues(&Untagged::parse("4").unwrap_err()), ["$ ambiguous"]);
    assert_eq!(
        format_issues(&Untagged::parse(r#"{"left": {"left": 3, "right": 0}}"#).unwrap_err()),
        ["left.right type"]
    );
    assert!(Untagged::parse("true").unwrap_err().to_string().contains("string|object"));
    assert_eq!(Untagged::contract().lenient().parse(r#""3""#).unwrap().value, Untagged::Text("3".into()));
}

#[test]
fn nested_untagged_enums_avoid_exponential_work() {
    static DECODE_COUNT: AtomicUsize = AtomicUsize::new(0);

    #[derive(Debug, LlmOutput)]
    #[serde(from = "bool")]
    struct Counted(bool);

    impl From<bool> for Counted {
        fn from(value: bool) -> Self {
            DECODE_COUNT.fetch_add(1, Ordering::Relaxed);
            Self(value)
        }
    }

    #[derive(Debug, LlmOutput)]
    #[serde(untagged)]
    enum Chain {
        Left { next: Box<Chain>, left: u8 },
        Right { next: Box<Chain>, right: u8 },
        End { end: Counted },
    }
    for (innermost, is_valid) in [(r#"{"end": true}"#, true), (r#"{"end": true, "x": 1}"#, false)] {
        let reply = format!("{}{innermost}{}", r#"{"next": "#.repeat(60), r#", "right": 1}"#.repeat(60));
        assert_eq!(Chain::contract().lenient().parse(&reply).is_ok(), is_valid);
        assert!(DECODE_COUNT.swap(0, Ordering::Relaxed) < 1000);
    }
}

#[test]
fn decimal_round_trips_exactly() {
    let round_trip = |text: &str| Vec::<Decimal>::parse(&format!("[{text}]")).map(|list| list.to_json().unwrap());
    assert_eq!(round_trip("0.1000000000000000000000000001").unwrap(), "[0.1000000000000000000000000001]");
    assert_eq!(round_trip("19.90, 1.5e2").unwrap(), "[19.90,150]");
    assert!(round_trip("0.10000000000000000000000000001").is_err() && round_trip("1e40").is_err());
}

#[test]
fn try_from_runs_in_parse_and_check_rules() {
    #[derive(Debug, LlmOutput)]
    struct Bounds {
        low: u8,
        high: u8,
    }

    #[derive(Debug, PartialEq, LlmOutput)]
    #[serde(try_from = "Bounds")]
    struct Interval {
        low: u8,
        high: u8,
    }

    impl TryFrom<Bounds> for Interval {
        type Error = &'static str;

        fn try_from(Bounds { low, high }: Bounds) -> Result<Self, Self::Error> {
            if low <= high { Ok(Self { low, high }) } else { Err("low at most high") }
        }
    }
    assert_eq!(Interval::parse(r#"{"low": 1, "high": 2}"#).unwrap().to_json().unwrap(), r#"{"low":1,"high":2}"#);
    assert_eq!(
        Vec::<Interval>::parse(r#"[{"low": 3, "high": 2}]"#).unwrap_err().to_string(),
        "RULE_VIOLATION: [0]: expected low at most high"
    );
    assert!(Interval { low: 3, high: 2 }.check_rules().is_err());
}

#[test]
fn invalid_default_makes_field_required() {
    #[derive(Debug, LlmOutput)]
    #[serde(default)]
    struct Search {
        #[llm(non_blank)]
        query: String,
        limit: u8,
    }

    impl Default for Search {
        fn default() -> Self {
            Self { query: String::new(), limit: 10 }
        }
    }
    assert_eq!(Search::output_schema().to_value()["required"], json!(["query"]));
    assert_eq!(format_issues(&Search::parse("{}").unwrap_err()), ["query missing"]);
    assert_eq!(Search::parse(r#"{"query": "q"}"#).unwrap().limit, 10);
}

#[test]
fn warnings_do_not_reject() {
    #[derive(Debug, LlmOutput)]
    #[llm(warn(unknown_fields))]
    struct WithWarnings {
        #[llm(length(max = 9), warn(length(max = 3)))]
        name: String,
        #[llm(each(warn(range(max = 5))))]
        scores: Vec<u8>,
    }
    let accepted = WithWarnings::contract().parse(r#"{"name": "long", "scores": [1, 6], "more": {"a": 1}}"#).unwrap();
    let warnings: Vec<_> =
        accepted.warnings.iter().map(|warning| format!("{} {}", warning.path, warning.code)).collect();
    assert_eq!(warnings, ["name length", "scores[1] range", "more unknown_field"]);
    assert!(WithWarnings::parse(r#"{"name": "far too long", "scores": []}"#).is_err());
}

#[test]
fn maybe_declines_only_on_explicit_null() {
    assert_eq!(Maybe::<Tag>::parse(r#"{"answer": null}"#).unwrap(), Maybe::Declined);
    assert_eq!(format_issues(&Maybe::<Tag>::parse("{}").unwrap_err()), ["answer missing"]);
    assert_eq!(
        format_issues(&Maybe::<Tag>::parse(r#"{"answer": {"label": ""}}"#).unwrap_err()),
        ["answer.label length"]
    );
}

#[test]
fn to_json_rejects_values_that_do_not_round_trip() {
    let open = Open { id: 1, point: Box::default(), rest: [("id".to_owned(), true)].into() };
    assert!(open.to_json().is_err() && Untagged::Small(4).to_json().is_err());
}
