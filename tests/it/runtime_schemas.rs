//! A contract from a schema has every feature of a derived one.

use llm_output::{Call, Code, Contract, Dialect, Fallback, Finish, Guard, RepairRule, Wording};
use serde_json::{Value, json};

use crate::support::format_issues;
use crate::support::server::{MockServer, make_reply_response};

const ORDER_SCHEMA: &str = r##"{
    "title": "Order", "type": "object", "additionalProperties": false, "required": ["sku", "lines"],
    "properties": {
        "sku": {"type": "string", "pattern": "^K-\\d+$", "description": "The product."},
        "lines": {"type": "array", "maxItems": 2, "items": {"$ref": "#/$defs/Line"}},
        "gift": {"type": "boolean"}
    },
    "$defs": {"Line": {"type": "object", "required": ["count"], "properties": {
        "count": {"type": "integer", "minimum": 1}, "size": {"enum": ["small", "extra_large"]}
    }}}
}"##;

fn make_contract(schema: impl ToString) -> Contract<'static, Value> {
    Contract::from_schema(schema.to_string()).unwrap()
}

#[test]
fn reports_every_issue_with_path_and_span() {
    let reply = r#"{"sku": "X", "lines": [{"count": 0}, {"size": "big"}], "note": 1}"#;
    let rejection = make_contract(ORDER_SCHEMA).parse(reply).unwrap_err();
    assert_eq!(
        format_issues(&rejection),
        ["sku pattern", "lines[0].count range", "lines[1].size enum", "lines[1].count missing", "note unknown_field"]
    );
    let sources: Vec<_> = rejection.issues().iter().map(|issue| &reply[issue.span.clone()]).collect();
    assert_eq!(sources, ["\"X\"", "0", "\"big\"", r#"{"size": "big"}"#, r#""note": 1"#]);
    let feedback =
        make_contract(ORDER_SCHEMA).wording(Wording::chinese()).parse(reply).unwrap_err().feedback().to_string();
    assert!(feedback.contains("lines[0].count: 应为 至少 1，实为 0"), "{feedback}");
}

#[test]
fn delegated_keywords_have_paths_and_spans() {
    let contract = make_contract(json!({"items": {
        "properties": {"kind": {"type": "string"}, "tags": {"contains": {"const": "x"}}},
        "if": {"properties": {"kind": {"const": "card"}}},
        "then": {"required": ["last4"], "properties": {"fee": {"maximum": 2}}},
    }}));
    let reply = r#"[{"kind": 1}, {"kind": "card", "fee": 3, "tags": ["y"]}]"#;
    let rejection = contract.parse(reply).unwrap_err();
    let mut issues = format_issues(&rejection);
    issues.sort();
    assert_eq!(issues, ["[0].kind type", "[1].fee range", "[1].last4 missing", "[1].tags keyword"]);
    assert!(rejection.issues().iter().any(|issue| issue.code == Code::Range && &reply[issue.span.clone()] == "3"));
    assert!(
        rejection.feedback().to_string().contains(r#"[1].fee: expected a value that satisfies {"maximum":2}, got 3"#)
    );
    assert!(contract.prompt().contains(r#"{"if":{"properties":{"kind":{"const":"card"}}}}"#));
    assert_eq!(contract.dialect(Dialect::Local).dialect_schema().unwrap().moved.len(), 3);
}

#[test]
fn prompt_and_dialects_keep_field_order() {
    let contract = make_contract(ORDER_SCHEMA);
    assert_eq!(
        contract.prompt().lines().nth(1).unwrap(),
        r#"{"sku": string (The product; matching ^K-\d+$), "lines": [{"count": integer (at least 1), "size": "small"|"extra_large" (optional)}, ...] (at most 2 items), "gift": boolean (optional)}"#
    );
    assert!(
        contract
            .schema_text()
            .starts_with(r#"{"$schema":"https://json-schema.org/draft/2020-12/schema","title":"Order""#)
    );
    let strict = contract.dialect(Dialect::OpenAi);
    assert!(strict.dialect_schema().unwrap().text.contains(r#""required":["sku","lines","gift"]"#));
    let value = strict.parse(r#"{"sku": "K-1", "lines": [{"count": 1.0, "size": null}], "gift": null}"#).unwrap().value;
    assert_eq!(value, json!({"sku": "K-1", "lines": [{"count": 1}]}));
}

#[test]
fn lenient_mode_repairs_by_the_schema() {
    let reply = "Here it is:\n{SKU: 'K-1', lines: '[{\"Count\": \"2\", \"size\": \"Extra Large\"}]', gift: \"true\",}";
    assert!(make_contract(ORDER_SCHEMA).parse(reply).unwrap_err().lenient_would_accept());
    let accepted = make_contract(ORDER_SCHEMA).lenient().parse(reply).unwrap();
    assert_eq!(accepted.value, json!({"sku": "K-1", "lines": [{"count": 2, "size": "extra_large"}], "gift": true}));
    assert!(
        accepted
            .repairs
            .iter()
            .any(|repair| repair.rule == RepairRule::QuotedNumber && repair.path == "lines[0].count")
    );
    for (schema, reply, expected) in [
        (
            json!({"allOf": [{"required": ["a"]}, {"properties": {"a": {"type": "integer"}}}]}),
            r#"{"a": "3"}"#,
            Some(json!({"a": 3})),
        ),
        // The repair that one part needs would violate the other.
        (json!({"allOf": [{"items": {"type": "string"}}, {"items": {"type": "integer"}}]}), r#"["3"]"#, None),
        (json!({"items": {"type": "integer"}, "not": {"const": [3]}}), r#"["3"]"#, None),
        (
            json!({"required": ["id"], "properties": {"id": {}}}),
            r#"{"ID": 1, "id": 2}"#,
            Some(json!({"ID": 1, "id": 2})),
        ),
        (json!({"items": {"anyOf": [{"type": "integer"}, {"type": "string"}]}}), r#"["3"]"#, Some(json!(["3"]))),
        (json!({"items": {"enum": ["none", null]}}), "[None]", None),
    ] {
        assert_eq!(
            make_contract(&schema).lenient().parse(reply).ok().map(|accepted| accepted.value),
            expected,
            "{schema}"
        );
    }
}

#[test]
fn numbers_are_not_rounded_silently() {
    let parse = |schema: &str, reply| make_contract(schema).parse(reply).ok().map(|accepted| accepted.value);
    assert_eq!(parse(r#"{"type": "integer"}"#, "18446744073709551615"), Some(json!(u64::MAX)));
    assert_eq!(parse(r#"{"type": "integer"}"#, "18446744073709551617"), None);
    assert_eq!(parse("{}", "18446744073709551617"), None);
    assert_eq!(parse(r#"{"type": "number"}"#, "0.10000000000000001"), Some(json!(0.1)));
    assert_eq!(parse(r#"{"type": "number"}"#, "1e-400"), None);
    assert_eq!(parse(r#"{"maximum": 9007199254740992}"#, "9007199254740993"), None);
}

#[test]
fn format_of_a_later_draft_is_a_warning() {
    assert!(make_contract(r#"{"format": "uuid"}"#).parse("\"x\"").is_err());
    let contract = make_contract(r#"{"$schema": "http://json-schema.org/draft-07/schema#", "format": "uuid"}"#);
    assert_eq!(contract.parse("\"x\"").unwrap().warnings[0].code, Code::Format);
}

#[test]
fn extension_rules_are_enforced() {
    let contract = make_contract(json!({"properties": {
        "name": {"type": "string", "x-llm": {"non_blank": true, "quoted_from": "input"}},
        "pin": {"enum": ["1234"], "x-llm": {"sensitive": true}},
    }}));
    assert_eq!(format_issues(&contract.parse(r#"{"name": "Ada"}"#).unwrap_err()), ["name missing_context"]);
    let with_input = contract.clone().input("I am Ada.");
    assert!(with_input.parse(r#"{"name": "Ada"}"#).is_ok());
    assert_eq!(format_issues(&with_input.parse(r#"{"name": "\u3000"}"#).unwrap_err()), ["name non_blank"]);
    let rejection = with_input.parse(r#"{"name": "Eve", "pin": "hunter2"}"#).unwrap_err();
    assert_eq!(format_issues(&rejection), ["name not_quoted", "pin enum"]);
    assert!(
        contract.is_sensitive() && !format!("{rejection} {rejection:?} {}", rejection.feedback()).contains("hunter2")
    );
    let mut model = |call: &Call| if call.attempt == 1 { r#"{"name": "Eve"}"# } else { r#"{"name": "Ada"}"# };
    assert_eq!(Guard::new().ask(&contract, "I am Ada.").run(&mut model).into_result().unwrap()["name"], "Ada");
}

#[test]
fn object_is_one_tool_and_tagged_union_is_several() {
    let order = make_contract(ORDER_SCHEMA).dialect(Dialect::Anthropic);
    assert!(order.tools().unwrap()[0].to_json().starts_with(r#"{"name":"Order","#));
    assert_eq!(order.parse_tool_call("Order", r#"{"sku": "K-1", "lines": []}"#).unwrap().value["sku"], "K-1");
    assert_eq!(format_issues(&order.parse_tool_call("Other", "{").unwrap_err()), ["$ enum"]);
    let union = make_contract(json!({"oneOf": [
        {"properties": {"op": {"const": "refund"}, "cents": {"minimum": 1}}, "required": ["op", "cents"]},
        {"properties": {"op": {"const": "close"}}, "required": ["op"]},
    ]}));
    assert_eq!(union.tools().unwrap().iter().map(|tool| &*tool.name).collect::<Vec<_>>(), ["refund", "close"]);
    assert_eq!(union.parse_tool_call("refund", r#"{"cents": 2}"#).unwrap().value, json!({"op": "refund", "cents": 2}));
    assert_eq!(format_issues(&union.parse_tool_call("refund", r#"{"cents": 0}"#).unwrap_err()), ["cents range"]);
    assert!(union.parse_tool_call("refund", r#"{"op": "close", "cents": 2}"#).is_err());
}

#[test]
fn stream_aborts_early() {
    let contract = make_contract(ORDER_SCHEMA);
    let mut stream = contract.stream();
    stream.push(r#"{"sku": "K-1", "lines": ["#).unwrap();
    assert!((0..20).any(|_| stream.push(r#"{"count": 1}, "#).is_err()));
    let mut stream = contract.stream();
    r#"{"sku": "K-1", "lines": [{"count": 1}]}"#.bytes().for_each(|byte| _ = stream.push([byte]).unwrap());
    assert_eq!(stream.finish(&Finish::Stop).unwrap().value["lines"][0]["count"], 1);
}

#[test]
fn retry_loop_sends_schema_and_validates_fallback() {
    let (contract, server) =
        (make_contract(ORDER_SCHEMA), MockServer::start(|_| make_reply_response(r#"{"sku": "K-1"}"#)));
    let ask = |fallback| {
        Guard::new()
            .ask(&contract, "?")
            .fallback(Fallback::default_value(fallback))
            .run(&mut server.model("openai"))
            .audit
    };
    let audit = ask(json!({"sku": "K-0", "lines": []}));
    assert_eq!((audit.contract.as_str(), audit.fallback.as_deref()), ("Order", Some("default")));
    assert_eq!(ask(json!({"sku": "none"})).fallback.as_deref(), Some("refused"));
    assert_eq!(server.requests()[0].body["response_format"]["json_schema"]["name"], "Order");
    assert!(server.requests()[1].text.contains("lines: missing, expected array"));
}

#[test]
fn fingerprint_ignores_annotations_and_layout() {
    let get_fingerprint = |schema: &str| make_contract(schema).fingerprint().to_string();
    let expected = get_fingerprint(r#"{"type": "object", "properties": {"title": {"maxLength": 3}}}"#);
    assert_eq!(
        get_fingerprint(r#"{"properties":{"title":{"description":"x","maxLength":3.0}},"type":"object"}"#),
        expected
    );
    assert_ne!(get_fingerprint(r#"{"type": "object", "properties": {"title": {"maxLength": 4}}}"#), expected);
    // Batch directories store it.
    assert_eq!(expected, "f3235bc323f0026bbcd4158f7bfa76df");
}

#[test]
fn lenient_mode_does_not_escape_a_bound_through_another_variant() {
    let price = json!({"anyOf": [{"type": "number", "minimum": 0}, {"type": "string"}]});
    let contract = make_contract(json!({"properties": {"price": price}})).lenient();
    assert_eq!(format_issues(&contract.parse(r#"{"price": -5}"#).unwrap_err()), ["price range"]);
    assert!(make_contract(json!({"oneOf": [{"type": "string"}, {"multipleOf": 2}]})).lenient().parse("3").is_err());
}

#[test]
fn wrapped_schema_is_an_error() {
    for (wrapper, path) in [
        (json!({"name": "f", "inputSchema": {"type": "object"}}), "#/inputSchema"),
        (json!({"type": "function", "function": {}}), "#/function"),
    ] {
        assert_eq!(Contract::from_schema(wrapper.to_string()).unwrap_err().path, path);
    }
}

#[test]
fn prompt_shows_code_titles_and_defaulted_tags() {
    let codes = json!({"oneOf": [{"const": "01", "title": "专票"}, {"const": "04", "title": "普票"}]});
    let contract = make_contract(json!({"properties": {"code": codes, "kind": {"const": "cat", "default": "cat"}}}));
    assert!(contract.prompt().contains("专票"), "{}", contract.prompt());
    assert!(contract.dialect(Dialect::OpenAi).dialect_schema().unwrap().text.contains(r#""enum":["cat"]"#));
}

#[test]
fn schema_is_not_converted_between_drafts() {
    assert!(make_contract(json!({"not": {"type": "null"}})).dialect(Dialect::Draft07).dialect_schema().is_err());
}

#[test]
fn reference_to_a_repeated_identifier_is_an_error() {
    for (keyword, identifier, reference) in [("$anchor", "a", "#a"), ("$id", "a", "a"), ("$id", "a", "a#/items")] {
        let [first, second] = ["number", "string"].map(|name| json!({keyword: identifier, "items": {"type": name}}));
        let compile = |schema: Value| Contract::from_schema(schema.to_string());
        let error = compile(json!({"$defs": {"x": first, "y": second}, "$ref": reference})).unwrap_err();
        assert!(error.path == "#/$ref" && error.reason.contains("ambiguous"), "{error}");
        assert!(compile(json!({"$defs": {"x": first, "y": first}, "$ref": reference})).is_ok());
        assert!(compile(json!({"$defs": {"x": first, "y": second}, "$ref": "#/$defs/y"})).is_ok());
    }
}
