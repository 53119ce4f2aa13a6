//! Provider schema dialects.

use llm_output::{Code, Dialect, LlmOutput, Supplied};
use llm_output_examples::Digest;
use serde_json::{Value, json};

use crate::support::generate::Generator;
use crate::support::property::check_choices;
use crate::support::types::*;
use crate::support::{build_validator, for_every_shape};

/// The keywords that each provider documents, beyond `type`, `description`, `enum`, `properties`,
/// `required`, `additionalProperties`, `items` and `anyOf`.
fn get_extra_keywords(dialect: Dialect) -> &'static [&'static str] {
    match dialect {
        Dialect::OpenAi => &[
            "$ref",
            "$defs",
            "minimum",
            "maximum",
            "exclusiveMinimum",
            "exclusiveMaximum",
            "multipleOf",
            "pattern",
            "format",
            "minItems",
            "maxItems",
        ],
        Dialect::Anthropic => &["pattern", "format", "minItems"],
        Dialect::Gemini => &["$ref", "$defs", "minimum", "maximum", "format", "minItems", "maxItems", "prefixItems"],
        _ => &["$ref", "$defs", "minLength", "minItems", "maxItems", "format"],
    }
}

fn assert_within_limits(dialect: Dialect, node: &Value) {
    const COMMON_KEYWORDS: [&str; 8] =
        ["type", "description", "enum", "properties", "required", "additionalProperties", "items", "anyOf"];
    for keyword in node.as_object().unwrap().keys() {
        assert!(
            COMMON_KEYWORDS.contains(&keyword.as_str()) || get_extra_keywords(dialect).contains(&keyword.as_str()),
            "{dialect}: {keyword} in {node}"
        );
    }
    assert!(node.get("$ref").is_none() || node.as_object().unwrap().len() == 1, "{dialect}: {node}");
    assert!(node.get("anyOf").is_none() || node.get("type").is_none(), "{dialect}: {node}");
    if node.to_string().contains("\"object\"")
        && node.get("additionalProperties").is_some()
        && matches!(dialect, Dialect::OpenAi | Dialect::Anthropic)
    {
        assert_eq!(node["additionalProperties"], false);
    }
    match dialect {
        Dialect::OpenAi => {
            assert_eq!(
                node["properties"].as_object().map(|members| members.len()),
                node["required"].as_array().map(Vec::len),
                "{node}"
            );
            assert_ne!(node["format"], "uri");
        }
        Dialect::Anthropic => assert!(node["minItems"].as_u64().unwrap_or(0) <= 1),
        _ => {}
    }
    let map_children = ["properties", "$defs"]
        .into_iter()
        .filter_map(|key| node[key].as_object())
        .flat_map(|members| members.values());
    let array_children = ["anyOf", "prefixItems", "items"].into_iter().filter_map(|key| node[key].as_array()).flatten();
    let direct_children =
        ["items", "additionalProperties"].map(|key| &node[key]).into_iter().filter(|child| child.is_object());
    map_children.chain(array_children).chain(direct_children).for_each(|child| assert_within_limits(dialect, child));
}

fn assert_dialect_schema<T: LlmOutput<Context: Supplied>>(dialect: Dialect, unsupported: &mut Vec<String>) {
    let contract = T::contract().dialect(dialect);
    let rendered = match contract.dialect_schema() {
        Ok(rendered) => rendered,
        Err(error) => return unsupported.push(format!("{} {}", T::NAME, error.path)),
    };
    let mut schema: Value = serde_json::from_str(&rendered.text).unwrap();
    match dialect {
        Dialect::Draft2020_12 | Dialect::Draft07 => {
            assert!(jsonschema::meta::is_valid(&schema) && rendered.moved.is_empty())
        }
        _ => assert_within_limits(dialect, &schema),
    }
    if matches!(dialect, Dialect::OpenAi | Dialect::Anthropic) {
        assert_eq!(schema["type"], "object");
    } else if dialect == Dialect::Local {
        schema["$schema"] = json!("https://json-schema.org/draft/2019-09/schema");
    }
    let (schema_validator, mut generator, mut valid_count) = (build_validator(&schema), Generator::new(&schema), 0);
    check_choices(150, |choices| {
        let reply = generator.generate(choices);
        if !schema_validator.is_valid(&reply) {
            return;
        }
        valid_count += 1;
        // Only a rule listed in `rendered.moved`, or the range of a numeric type, may reject the reply.
        for issue in contract.parse(&reply.to_string()).err().iter().flat_map(|rejection| rejection.issues()) {
            let is_rule_violation = !matches!(issue.code, Code::Type | Code::Missing | Code::UnknownField)
                || issue.path.pattern().starts_with("by_number");
            assert!(
                is_rule_violation && (!rendered.moved.is_empty() || issue.code == Code::Range),
                "{dialect} {}: {reply}: {issue}",
                T::NAME
            );
        }
    });
    assert!(valid_count > 10, "{dialect} {}", T::NAME);
}

#[test]
fn schemas_meet_provider_limits_or_report_unsupported_field() {
    for &dialect in Dialect::ALL {
        let mut unsupported = Vec::new();
        for_every_shape!(assert_dialect_schema(dialect, &mut unsupported));
        let expected = match dialect {
            Dialect::OpenAi => {
                ["Collections pair", "Open $", "External result.Move", "Adjacent result.c", "Newtypes span"].to_vec()
            }
            Dialect::Anthropic => [
                "Collections pair",
                "Open $",
                "External result.Move",
                "Adjacent result.c",
                "List result[*]",
                "Tree children[*]",
                "Newtypes span",
            ]
            .to_vec(),
            Dialect::Gemini => vec!["List Untagged.left"],
            _ => Vec::new(),
        };
        assert_eq!(unsupported, expected, "{dialect}");
    }
}

#[test]
fn moved_rule_is_described_and_enforced() {
    let contract = Digest::contract().dialect(Dialect::Anthropic);
    let schema = contract.dialect_schema().unwrap();
    assert!(schema.text.contains(r#""confidence":{"type":"number","description":"0 to 1"}"#));
    assert_eq!(
        schema.moved.iter().map(|moved| moved.path.as_str()).collect::<Vec<_>>(),
        ["summary", "items[*].title", "items", "confidence"]
    );
    assert!(contract.parse(r#"{"version": 1, "summary": "s", "items": [], "confidence": 2}"#).is_err());
    let offsets =
        ["version", "summary", "items", "confidence"].map(|name| schema.text.find(&format!("\"{name}\":")).unwrap());
    assert!(offsets.is_sorted());
}

#[test]
fn dialect_encodings_require_dialect_contract() {
    let nulls = r#"{"tags": null, "retries": null, "side": null, "point": null, "note": null}"#;
    assert_eq!(Defaults::contract().dialect(Dialect::OpenAi).parse(nulls).unwrap().value.retries, 7);
    assert!(Defaults::parse(nulls).is_err());
    let list = Vec::<Tag>::contract().dialect(Dialect::OpenAi);
    assert_eq!(list.parse(r#"{"result": [{"label": "a"}]}"#).unwrap().value.len(), 1);
    assert!(list.prompt().contains(r#"{"result": ["#) && Vec::<Tag>::parse(r#"{"result": []}"#).is_err());
}

#[test]
fn anthropic_schema_orders_required_properties_first() {
    #[derive(LlmOutput)]
    struct Ticket {
        unit: Option<llm_output_examples::Unit>,
        #[serde(default)]
        count: u8,
        title: String,
        note: Option<String>,
    }

    #[derive(LlmOutput)]
    struct Nine<T> {
        a: T,
        b: T,
        c: T,
        d: T,
        e: T,
        f: T,
        g: T,
        h: T,
        i: T,
    }

    let contract = Ticket::contract().dialect(Dialect::Anthropic);
    let schema: Value = serde_json::from_str(&contract.dialect_schema().unwrap().text).unwrap();
    assert_eq!(schema["required"], json!(["unit", "count", "title"]));
    assert_eq!(schema["properties"]["unit"], json!({"enum": ["celsius", "fahrenheit", null]}));
    assert_eq!(contract.parse(r#"{"unit": null, "count": null, "title": "t"}"#).unwrap().value.count, 0);

    // 18 nullable fields would exceed Anthropic's 16 unions, so the optional ones move last.
    let text = Nine::<Ticket>::contract().dialect(Dialect::Anthropic).dialect_schema().unwrap().text;
    assert_eq!(text.matches(r#""properties":{"title":"#).count(), 9, "{text}");
}

#[test]
fn deny_overrides_dialect_and_lenient_mode() {
    use llm_output::RepairRule::EnumSpelling;
    let (contract, reply) = (llm_output_examples::Weather::contract(), r#"{"city": "Oslo", "unit": "Celsius"}"#);
    assert!(contract.clone().dialect(Dialect::Anthropic).parse(reply).is_ok());
    let denied = contract.deny(EnumSpelling);
    assert!(!denied.clone().dialect(Dialect::Anthropic).parse(reply).unwrap_err().lenient_would_accept());
    assert!(denied.clone().lenient().parse(reply).is_err() && denied.allow(EnumSpelling).parse(reply).is_ok());
}
