//! Rules that depend on runtime context.

use llm_output::{Dialect, Fault, LlmOutput};
use llm_output_examples::Unit;
use serde_json::json;

use crate::support::script::{make_guard, make_model, make_reply};
use crate::support::types::Page;
use crate::support::{build_validator, format_issues};

struct Facts {
    unit: Option<Unit>,
    cities: Vec<&'static str>,
    text: String,
}

fn make_facts() -> Facts {
    Facts {
        unit: Some(Unit::Celsius),
        cities: vec!["Oslo", "成都"],
        text: "Order K-204 of 1,300 pins，收件人王芳".into(),
    }
}

#[derive(Debug, LlmOutput)]
#[llm(context = Facts)]
struct Lookup {
    #[llm(enum(ctx.cities))]
    city: Option<String>,
    #[llm(equals_if_some = ctx.unit)]
    unit: Unit,
}

#[derive(Debug, LlmOutput)]
#[llm(context = Facts, check = check_word_count)]
struct Quotes {
    #[llm(each(quoted_from = ctx.text))]
    words: Vec<String>,
    lookups: Option<Page<Lookup>>,
}

fn check_word_count(quotes: &Quotes, facts: &Facts) -> Result<(), Fault> {
    if quotes.words.len() <= facts.cities.len() { Ok(()) } else { Err(Fault::retry("too many")) }
}

#[test]
fn feedback_expects_only_context_value() {
    let facts = make_facts();
    for reply in [json!({"unit": "kelvin"}), json!({"unit": "fahrenheit"}), json!({"unit": 3}), json!({})] {
        let feedback = Lookup::contract().context(&facts).parse(&reply.to_string()).unwrap_err().feedback().to_string();
        assert!(
            feedback.ends_with(r#"expected "celsius""#) || feedback.contains(r#"expected "celsius", got"#),
            "{feedback}"
        );
    }
}

#[test]
fn context_narrows_schema_and_prompt_but_not_fingerprint() {
    let facts = make_facts();
    let contract = Lookup::contract().context(&facts);
    let schema = contract.output_schema().to_value();
    assert_eq!(schema["properties"]["unit"]["const"], "celsius");
    assert_eq!(schema["properties"]["city"]["enum"], json!(["Oslo", "成都", null]));
    assert!(!contract.prompt().contains("fahrenheit") && Lookup::prompt().contains("fahrenheit"));
    assert_eq!(contract.fingerprint(), Lookup::fingerprint());
    let without_unit = Facts { unit: None, ..facts };
    assert!(Lookup::contract().context(&without_unit).parse(r#"{"unit": "fahrenheit"}"#).is_ok());
}

#[test]
fn context_propagates_to_nested_and_generic_types() {
    let reply = r#"{"words": [], "lookups": {"rows": [{"city": "Bergen", "unit": "celsius"}]}}"#;
    assert_eq!(
        format_issues(&Quotes::contract().context(&make_facts()).parse(reply).unwrap_err()),
        ["lookups.rows[0].city fact"]
    );
    let lookups = vec![Lookup { city: None, unit: Unit::Fahrenheit }];
    assert_eq!(
        format_issues(&Vec::<Lookup>::contract().context(&make_facts()).check_rules(&lookups).unwrap_err()),
        ["[0].unit fact"]
    );
}

#[test]
fn quoted_from_matches_whole_words() {
    let facts = make_facts();
    let is_accepted =
        |words: &[&str]| Quotes::contract().context(&facts).parse(&json!({"words": words}).to_string()).is_ok();
    assert!(is_accepted(&["K-204", "王芳"]) && is_accepted(&["1,300 pins"]));
    for word in ["K-2", "K", "300", "1", "", "pin", "1234567890"] {
        assert!(!is_accepted(&[word]), "{word}");
    }
    assert!(!is_accepted(&["Order", "of", "pins"]), "`check_word_count` must receive the context");
}

#[test]
fn validate_rejects_unsatisfiable_context() {
    #[derive(LlmOutput)]
    #[llm(context = String)]
    struct Reading {
        #[llm(equals = *ctx)]
        unit: Unit,
    }
    assert_eq!(Reading::contract().context(&"kelvin".to_owned()).validate().unwrap_err().path, "unit");
}

#[test]
fn none_in_context_requires_null() {
    #[derive(LlmOutput)]
    #[llm(context = Option<String>)]
    struct Owner {
        #[llm(equals = *ctx)]
        user: Option<String>,
        #[llm(equals = ctx.as_deref().unwrap_or("guest"))]
        name: String,
    }
    let parse = |reply| Owner::contract().context(&None).parse(reply).is_ok();
    assert!(parse(r#"{"name": "guest"}"#) && !parse(r#"{"user": "admin", "name": "guest"}"#));
}

#[derive(Debug, LlmOutput)]
#[llm(context = Vec<String>)]
struct Order {
    #[llm(enum(ctx))]
    id: String,
}

#[test]
fn empty_enum_allows_only_empty_collections_and_null() {
    #[derive(Debug, LlmOutput)]
    #[llm(context = Vec<String>)]
    struct Selection {
        #[llm(each(enum(ctx)))]
        ids: Vec<String>,
        orders: Vec<Order>,
        best: Option<Order>,
        #[llm(warn(enum(ctx)))]
        note: String,
    }

    #[derive(Debug, LlmOutput)]
    #[llm(context = Vec<String>)]
    struct NonEmpty {
        #[llm(length(min = 1))]
        orders: Vec<Order>,
    }

    let (no_ids, reply) = (Vec::new(), r#"{"ids": [], "orders": [], "best": null, "note": "n"}"#);
    let contract = Selection::contract().context(&no_ids);
    assert!(make_guard().0.ask(&contract, "?").run(&mut make_model([make_reply(reply)])).into_result().is_ok());
    assert_eq!(format_issues(&contract.parse(&reply.replacen("[]", r#"["a"]"#, 1)).unwrap_err()), ["ids[0] fact"]);
    for &dialect in Dialect::ALL {
        let schema = contract.clone().dialect(dialect).dialect_schema().unwrap().text;
        assert!(!schema.contains(r#""enum":[]"#), "{schema}");
        assert!(
            build_validator(&serde_json::from_str(&schema).unwrap()).is_valid(&serde_json::from_str(reply).unwrap())
        );
    }
    assert_eq!(NonEmpty::contract().context(&no_ids).validate().unwrap_err().path, "orders[*].id");
}

#[test]
fn omits_unsatisfiable_tool() {
    #[derive(Debug, LlmOutput)]
    #[llm(context = Vec<String>)]
    enum Tool {
        Cancel(Order),
        Reply { text: String },
    }
    let no_ids = Vec::new();
    let contract = Tool::contract().context(&no_ids).dialect(Dialect::OpenAi);
    assert_eq!(contract.tools().unwrap().iter().map(|tool| &*tool.name).collect::<Vec<_>>(), ["Reply"]);
    assert!(contract.validate().is_ok() && !contract.prompt().contains("Cancel"));
    assert!(contract.parse_tool_call("Cancel", r#"{"id": "a"}"#).is_err());
    assert!(contract.parse(r#"{"result": {"Reply": {"text": "t"}}}"#).is_ok());
}
