//! The strict JSON reader: syntax, numbers, error categories and limits.

use llm_output::{Category, Code, Finish, Issue, Limits, LlmOutput};
use llm_output_examples::{Article, Weather};
use serde_json::Value;

use crate::support::format_issues;
use crate::support::generate::{random_value, serialize_randomly};
use crate::support::property::{check_choices, check_property};

#[test]
fn matches_serde_json_on_generated_and_corrupted_documents() {
    let mut rejected_count = 0;
    check_choices(20_000, |choices| {
        let value = random_value(choices, 3);
        let mut chars: Vec<char> = serialize_randomly(choices, &value).chars().collect();
        if choices.draw_one_in(2) {
            let index = choices.draw(0..chars.len());
            chars.splice(
                index..index + choices.draw(0..2),
                [*choices
                    .choose(&['"', ',', ':', '\\', '0', '-', 'e', '.', '}', ']', '\n', 'u', 'd', '\0', '潮', '_'])],
            );
        }
        let text = String::from_iter(chars);
        match (Value::parse(&text), serde_json::from_str::<Value>(&text)) {
            (Ok(actual), Ok(expected)) => assert_eq!(actual, expected, "{text}"),
            (Err(_), Err(_)) => rejected_count += 1,
            (Err(rejection), Ok(_)) => {
                // serde_json keeps the last duplicate, and rounds a long or tiny number.
                let is_lossy = |issue: &Issue| {
                    let source = &text[issue.span.clone()];
                    issue.code == Code::DuplicateKey
                        || issue.code == Code::Range
                            && (source.len() > 15 || source.parse::<f64>().unwrap().abs() < 1e-307)
                };
                assert!(rejection.issues().iter().all(is_lossy), "{text}: {rejection}")
            }
            (Ok(_), Err(error)) => panic!("{text}: {error}"),
        }
    });
    assert!(rejected_count > 3000);
}

#[test]
fn float_parsing_matches_std() {
    check_property(50_000, r"-?(0|[1-9][0-9]{0,10})\.[0-9]{1,21}(||e5|E-30)", |text| {
        assert_eq!(
            Vec::<f64>::parse(&format!("[{text}, 0, 0, 0]")).unwrap()[0].to_bits(),
            text.parse::<f64>().unwrap().to_bits(),
            "{text}"
        );
    });
}

#[test]
fn parses_integers_exactly() {
    let parse = |text: &str| Vec::<i128>::parse(&format!("[{text}]")).ok().map(|list| list[0]);
    for (text, value) in
        [("34.0", 34), ("3.4e1", 34), ("3400e-2", 34), ("-0", 0), ("0e999999999999", 0), ("1e38", 10i128.pow(38))]
    {
        assert_eq!(parse(text), Some(value), "{text}");
    }
    assert_eq!(parse(&i128::MIN.to_string()), Some(i128::MIN));
    for text in [
        "34.000000000000000000000000000000000000000001",
        "1e-1",
        "1e39",
        "1e999999999999",
        "170141183460469231731687303715884105728",
    ] {
        assert_eq!(parse(text), None, "{text}");
    }
    assert_eq!(Vec::<u128>::parse(&format!("[{}]", u128::MAX)).unwrap(), [u128::MAX]);
    assert!(Vec::<f32>::parse("[1e39]").is_err() && Vec::<f64>::parse("[1e999]").is_err());
}

#[test]
fn categorizes_rejections() {
    use Category::*;
    let valid = r#"{"city": "Oslo", "unit": "celsius"}"#;
    for (reply, category) in [
        (" \n".into(), EmptyResponse),
        ("<think>hm</think>\n".into(), EmptyResponse),
        ("```json\n```".into(), EmptyResponse),
        ("<think>hm".into(), TruncatedResponse),
        (r#"{"city": "Os"#.into(), TruncatedResponse),
        (format!("Sure: {valid}"), InvalidWrapper),
        (format!("It is {valid} I think"), InvalidWrapper),
        (format!("{valid}\nDone."), InvalidWrapper),
        (format!("```json\n{valid}"), InvalidWrapper),
        (format!("{valid}{valid}"), InvalidWrapper),
        ("{city: 1}".into(), InvalidJson),
        ("I cannot say.".into(), InvalidJson),
        ("Sorry".into(), InvalidJson),
        (r#"{"city": 1}"#.into(), SchemaMismatch),
        ("[]".into(), SchemaMismatch),
    ] {
        assert_eq!(Weather::parse(&reply).unwrap_err().category(), category, "{reply}");
    }
    assert_eq!(
        Weather::contract().parse_with(valid, &Finish::Length).unwrap_err().category().to_string(),
        "TRUNCATED_RESPONSE"
    );
    assert!(Weather::contract().parse_with(valid, &Finish::from_provider("aborted")).is_err());
    assert!(Weather::parse(&format!("\u{feff}<think>x</think>\r\n```JSON\r\n{valid}\r\n```\r\n")).is_ok());
}

#[test]
fn reports_wrapper_and_schema_issues_together() {
    let rejection = Weather::parse("Sure:\n{\"city\": \"Oslo\", \"unit\": \"kelvin\"}").unwrap_err();
    assert_eq!(format_issues(&rejection), ["$ wrapper", "unit enum"]);
}

#[test]
fn reports_exceeded_limits() {
    let too_long = Weather::parse(&" ".repeat((8 << 20) + 1)).unwrap_err();
    assert_eq!(too_long.to_string(), "TOO_LARGE: $: expected at most 8388608 bytes");
    let make_nested_arrays = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert!(Value::parse(&make_nested_arrays(128)).is_ok());
    assert!(Value::parse(&make_nested_arrays(129)).unwrap_err().to_string().contains("128 levels"));
    assert!(
        Value::contract()
            .limits(Limits::default().max_depth(usize::MAX))
            .parse(&make_nested_arrays(100_000))
            .unwrap_err()
            .to_string()
            .contains("256 levels")
    );
    let rejection =
        Article::parse(&format!(r#"{{"title": "t", "tags": [{}1], "score": 1}}"#, "1,".repeat(5000))).unwrap_err();
    assert_eq!(
        (rejection.issues().len(), rejection.reached_issue_limit(), rejection.category()),
        (100, true, Category::SchemaMismatch)
    );
}

#[test]
fn unescapes_at_each_offset_as_serde_json_does() {
    let fragments = [
        r"\n",
        r"\\",
        r#"\""#,
        r"\u00e9",
        r"\u4e2d\u6587",
        r"\u0041",
        r"\ud83c\udf0a",
        "潮",
        r"\x",
        r"\u12",
        r"\ud83c",
        "\t",
    ];
    for (first, second) in fragments.iter().flat_map(|first| fragments.map(|second| (first, second))) {
        for (offset, gap) in (0..70).flat_map(|offset| [0, 1, 31, 32].map(|gap| (offset, gap))) {
            let reply = format!(r#"["{}{first}{}{}"]"#, "a".repeat(offset), "z".repeat(gap), second.repeat(7));
            assert_eq!(Vec::<String>::parse(&reply).ok(), serde_json::from_str(&reply).ok(), "{reply}");
        }
    }
}
