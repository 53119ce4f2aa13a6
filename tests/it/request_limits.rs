//! Bounds from the request, and long lists of allowed values.

use llm_output::{Contract, Dialect, Guard, LlmOutput};
use serde_json::json;

use crate::support::format_issues;
use crate::support::server::{MockServer, make_reply_response};

struct Limits {
    limit: f64,
    floor: Option<u32>,
    names: Vec<String>,
}

#[derive(Debug, LlmOutput)]
#[llm(context = Limits)]
struct Refund {
    #[llm(range(min = 1, max = ctx.limit))]
    cents: u32,
    #[llm(length(max = ctx.names.len()), each(range(exclusive_min = ctx.floor)))]
    shares: Vec<u32>,
}

#[derive(Debug, LlmOutput)]
#[llm(context = Limits)]
struct Bid(#[llm(sensitive, range(max = ctx.limit))] u32);

fn make_limits(limit: f64, floor: Option<u32>) -> Limits {
    Limits { limit, floor, names: vec!["a".into()] }
}

#[test]
fn request_bounds_reach_schema_prompt_and_feedback() {
    let limits = make_limits(5000.0, Some(3));
    let contract = Refund::contract().context(&limits);
    assert!(
        contract
            .prompt()
            .ends_with(r#"{"cents": integer (1 to 5000), "shares": [integer (above 3), ...] (at most 1 items)}"#)
    );
    assert_eq!(contract.output_schema().as_value()["properties"]["cents"]["maximum"], 5000);
    assert!(contract.parse(r#"{"cents": 5000, "shares": [4]}"#).is_ok());
    let feedback = contract.parse(r#"{"cents": 5001, "shares": [3]}"#).unwrap_err().feedback().to_string();
    assert!(
        feedback.ends_with("cents: expected at most 5000, got 5001\nshares[0]: expected above 3, got 3"),
        "{feedback}"
    );
    assert_eq!(
        format_issues(&contract.check_rules(&Refund { cents: 1, shares: vec![4, 5] }).unwrap_err()),
        ["shares length"]
    );
    assert!(
        Refund::contract()
            .context(&make_limits(f64::INFINITY, None))
            .parse(r#"{"cents": 5001, "shares": [0]}"#)
            .is_ok()
    );
    assert_eq!(contract.fingerprint(), Refund::fingerprint());
}

#[test]
fn unsatisfiable_bound_makes_no_call() {
    for limit in [0.5, f64::NAN] {
        let limits = make_limits(limit, None);
        let contract = Refund::contract().context(&limits);
        assert_eq!(contract.validate().unwrap_err().path, "cents");
        assert!(contract.parse(r#"{"cents": 1, "shares": []}"#).is_err());
        assert!(Guard::new().ask(&contract, "?").run(&mut |_: &llm_output::Call| "{}").audit.attempts.is_empty());
    }
}

#[test]
fn bound_of_sensitive_field_is_not_shown() {
    let limits = make_limits(4321.0, None);
    let contract = Bid::contract().context(&limits);
    let rejection = contract.parse("9999").unwrap_err();
    assert!(!format!("{} {} {rejection}", contract.prompt(), contract.schema_text()).contains("4321"));
    assert_eq!(contract.parse("4321").unwrap().value.0, 4321);
}

#[derive(Debug, PartialEq, LlmOutput)]
#[llm(context = Limits)]
struct Exchange {
    #[llm(enum(ctx.names))]
    returned: String,
    #[llm(enum(ctx.names))]
    replacement: Option<String>,
}

fn make_skus() -> Vec<String> {
    (0..5000).map(|index| format!("SKU-{:05}", index * 7)).collect()
}

#[test]
fn feedback_names_the_nearest_values() {
    let limits = Limits { names: make_skus(), ..make_limits(0.0, None) };
    let reply = r#"{"returned": "sku 27993"}"#;
    let runtime =
        Contract::from_schema(json!({"properties": {"returned": {"enum": make_skus()}}}).to_string()).unwrap();
    for rejection in
        [Exchange::contract().context(&limits).parse(reply).unwrap_err(), runtime.parse(reply).unwrap_err()]
    {
        let feedback = rejection.feedback().to_string();
        assert!(feedback.contains(r#"one of the 5000 allowed values; the nearest are "SKU-27993"|"#), "{feedback}");
        assert!(feedback.len() < 250);
    }
}

#[test]
fn long_list_is_sent_once() {
    let limits = Limits { names: make_skus(), ..make_limits(0.0, None) };
    let contract = Exchange::contract().context(&limits);
    for dialect in [Dialect::OpenAi, Dialect::Anthropic, Dialect::Gemini, Dialect::Local] {
        let server = MockServer::start(|_| make_reply_response(r#"{"returned": "SKU-00007"}"#));
        let value =
            Guard::new().ask(&contract, "?").run(&mut server.model("openai").dialect(dialect)).into_result().unwrap();
        assert_eq!(value, Exchange { returned: "SKU-00007".into(), replacement: None });
        assert_eq!(server.requests()[0].text.matches("SKU-27993").count(), 1, "{dialect}");
        assert!(contract.clone().dialect(dialect).dialect_schema().unwrap().text.contains("SKU-27993"));
    }
    assert!(contract.prompt().contains(r#""replacement": one of the values listed for "returned""#));
}
