//! Invalid and adversarial schemas.

use std::time::{Duration, Instant};

use llm_output::{Category, Contract, Dialect, Limits};
use serde_json::{Value, json};

use crate::support::server::MockServer;

fn get_error(schema: impl ToString) -> String {
    Contract::from_schema(schema.to_string()).unwrap_err().to_string()
}

/// Builds a schema whose root is the first of `count` definitions, each made from a reference to the next.
fn make_chain(count: usize, make_link: impl Fn(Value) -> Value) -> Value {
    let make_reference = |index: usize| json!({"$ref": format!("#/$defs/d{index}")});
    let mut definitions: Value =
        (0..count).map(|index| (format!("d{index}"), make_link(make_reference(index + 1)))).collect();
    definitions[format!("d{count}")] = json!({"type": "integer"});
    json!({"$ref": "#/$defs/d0", "$defs": definitions})
}

#[test]
fn errors_have_a_json_pointer() {
    let draft_7 = "http://json-schema.org/draft-07/schema#";
    for (schema, expected) in [
        (json!({"properties": {"a/b": {"type": "text"}}}), "#/properties/a~1b/type: invalid schema for draft 2020-12"),
        (json!({"items": {"$ref": "#/$defs/gone"}}), "#/items/$ref: reference \"#/$defs/gone\" does not resolve"),
        (json!({"not": {"$ref": "other.json"}}), "#/not/$ref: reference \"other.json\" is to a remote document"),
        (json!({"$ref": "#/x", "x": {"minimum": "3"}}), "#/x/minimum: invalid schema"),
        (json!({"pattern": "("}), "#/pattern: invalid schema"),
        (
            json!({"items": {"maxlength": 3}}),
            "#/items/maxlength: unknown keyword `maxlength`; did you mean `maxLength`?",
        ),
        (json!({"$schema": draft_7, "prefixItems": [{}]}), "#/prefixItems: `prefixItems` is not a keyword of draft 7"),
        (json!({"$schema": "https://example.com/meta"}), "#/$schema: unsupported meta-schema"),
        (json!({"x-llm": {"sensitve": true}}), "#/x-llm: unknown rule `sensitve`"),
        (json!({"type": "integer", "x-llm": {"non_blank": true}}), "#/x-llm: `non_blank` applies only to strings"),
        (json!({"not": {"x-llm": {"non_blank": true}}}), "#/not/x-llm: `x-llm` is not supported together with `not`"),
        (json!({"anyOf": [{"$ref": "#"}]}), "#/anyOf/0: `$ref` forms a cycle"),
        (json!({"pattern": "((a{100}){100}){100}"}), "#/pattern: the compiled pattern exceeds the limit"),
        (json!([]), "#: invalid schema"),
    ] {
        let error = get_error(&schema);
        assert!(error.starts_with(expected), "{schema}: {error}");
    }
    assert!(get_error("{\n\"type\": 1,\n\"type\": 2}").contains("line 3: type: give this key once"));
    assert!(get_error("").contains("not valid JSON") && get_error("{} {}").contains("not valid JSON"));
    assert!(Contract::from_schema("\u{feff}{\r\n}\r\n").is_ok());
}

#[test]
fn never_fetches_references() {
    let (server, file) = (MockServer::with_response(200, "", "{}"), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, "{}").unwrap();
    for uri in [server.url.clone(), format!("file://{}", file.path().display())] {
        assert!(get_error(json!({"$ref": uri})).contains("remote document"));
        assert!(get_error(json!({"$schema": uri})).contains("unsupported meta-schema"));
        assert!(get_error(json!({"not": {}, "$defs": {"unused": {"$ref": uri}}})).contains("invalid schema"));
    }
    assert_eq!(server.call_count(), 0);
}

#[test]
fn refuses_schemas_past_a_limit() {
    let patterns: Value = (0..1001).map(|index| (index.to_string(), json!({"pattern": format!("a{index}")}))).collect();
    for (schema, expected) in [
        (json!({"description": "x".repeat(1 << 20)}).to_string(), "the limit of 1048576 bytes"),
        (r#"{"items":"#.repeat(5000), "at most 64 levels"),
        (make_chain(40, |next| next).to_string(), "32 levels"),
        (make_chain(14, |next| json!({"allOf": [next, next]})).to_string(), "10000 subschemas"),
        (json!({"properties": patterns}).to_string(), "1000 patterns"),
    ] {
        let error = get_error(schema);
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn long_and_branching_reference_chains_have_bounded_cost() {
    let links: [fn(Value) -> Value; 4] = [
        |next| json!({"properties": {"a": next}}),
        |next| json!({"properties": {"a": next, "b": next}}),
        |next| json!({"items": {"allOf": [next, next]}, "anyOf": [{"minItems": 1}, {"maxItems": 9}]}),
        |next| json!({"properties": {"a": next}, "oneOf": [{"required": ["a"]}, {"required": ["b"]}]}),
    ];
    for make_link in links {
        let mut schema = make_chain(5000, make_link);
        for has_delegation in [false, true] {
            if has_delegation {
                schema["not"] = json!({"type": "null"});
            }
            let contract = Contract::from_schema(schema.to_string()).unwrap();
            assert!(contract.prompt().len() < 4 << 20);
            assert!(contract.clone().dialect(Dialect::Local).dialect_schema().unwrap().text.len() < 8 << 20);
            assert_eq!(contract.parse("null").is_ok(), !has_delegation && schema["$defs"]["d0"].get("oneOf").is_none());
        }
    }
}

#[test]
fn deep_replies_have_bounded_time_and_stack() {
    let list = json!({"type": "array", "items": {"$ref": "#"}});
    for schema in [
        json!({"allOf": [list, list]}),
        json!({"anyOf": [{"allOf": [list, {"minItems": 2}]}, {"allOf": [list, {"minItems": 3}]}, list]}),
        json!({"oneOf": [{"oneOf": [{"oneOf": [list, {"maxItems": 0}]}, {"minItems": 5}]}, {"minItems": 6}]}),
        json!({"type": "array", "items": {"$ref": "#"}, "not": {"minItems": 2}}),
    ] {
        let contract = Contract::from_schema(schema.to_string()).unwrap().limits(Limits::DEFAULT.max_depth(256));
        for (contract, leaf) in [(contract.clone(), ""), (contract.clone(), "1"), (contract.lenient(), "\"[]\"")] {
            let start = Instant::now();
            let result = contract.parse(&format!("{}{leaf}{}", "[".repeat(255), "]".repeat(255)));
            let category = result.err().map(|rejection| rejection.category());
            assert!(matches!(category, None | Some(Category::TooLarge | Category::SchemaMismatch)), "{schema}");
            // Without a limit, these take 2^255 steps.
            assert!(start.elapsed() < Duration::from_secs(120), "{schema}");
        }
    }
}

#[test]
fn backtracking_pattern_rejects_instead_of_hanging() {
    let contract = Contract::from_schema(r#"{"pattern": "^(?=a)(a+)+\\1$"}"#).unwrap();
    assert!(contract.parse("\"aaaa\"").is_ok());
    assert!(contract.parse(&format!("\"{}b\"", "a".repeat(60))).is_err());
}
