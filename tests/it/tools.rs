//! Tool definitions, tool calls and `ViaSerde`.

use llm_output::{Dialect, LlmOutput, ViaSerde};
use llm_output_examples::Weather;
use serde_json::{Value, json};

use crate::support::types::{Adjacent, External, Internal, Point, Tag, Tree};
use crate::support::{build_validator, format_issues};

#[derive(Debug, PartialEq, LlmOutput)]
#[serde(rename_all = "snake_case")]
enum Tool {
    /// Looks up the weather.
    GetWeather(Weather),
    Refund {
        #[llm(range(max = 50))]
        amount: u32,
    },
    HangUp,
}

#[test]
fn renders_variants_as_provider_tools() {
    let get_tools = |dialect| {
        Tool::contract()
            .dialect(dialect)
            .tools()
            .unwrap()
            .iter()
            .map(|tool| serde_json::from_str(&tool.to_json()).unwrap())
            .collect::<Vec<Value>>()
    };
    let openai = get_tools(Dialect::OpenAi);
    assert_eq!(
        (&openai[0]["function"]["name"], &openai[0]["function"]["description"]),
        (&json!("get_weather"), &json!("Looks up the weather."))
    );
    assert_eq!(
        openai[2]["function"]["parameters"],
        json!({"type": "object", "properties": {}, "required": [], "additionalProperties": false})
    );
    assert_eq!(get_tools(Dialect::Anthropic)[1]["input_schema"]["required"], json!(["amount"]));
    assert_eq!(get_tools(Dialect::Gemini)[1]["parametersJsonSchema"]["properties"]["amount"]["maximum"], 50);
    assert_eq!(External::contract().tools().unwrap_err().path, "Say");
    assert!(Weather::contract().tools().is_err());
}

#[test]
fn parses_tool_call() {
    let parse_call = |name, arguments| {
        Tool::contract().dialect(Dialect::OpenAi).parse_tool_call(name, arguments).map(|accepted| accepted.value)
    };
    assert_eq!(parse_call("refund", r#"{"amount": 5}"#).unwrap(), Tool::Refund { amount: 5 });
    assert_eq!(parse_call("hang_up", "").unwrap(), Tool::HangUp);
    assert_eq!(format_issues(&parse_call("refund", r#"{"amount": 51}"#).unwrap_err()), ["amount range"]);
    assert_eq!(format_issues(&parse_call("hang_up", r#"{"now": true}"#).unwrap_err()), ["now unknown_field"]);
    assert!(
        parse_call("wipe", "{}").unwrap_err().to_string().contains(r#""get_weather"|"refund"|"hang_up", got "wipe""#)
    );
    assert_eq!(
        Internal::contract().parse_tool_call("label", r#"{"label": "a"}"#).unwrap().value,
        Internal::Label(Tag { label: "a".into() })
    );
    assert_eq!(
        Adjacent::contract().lenient().parse_tool_call("Named", "Args:\n{at: {x: 0}}").unwrap().value,
        Adjacent::Named { at: Point::default() }
    );
}

#[test]
fn via_serde_enforces_nested_contract() {
    #[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
    struct Arguments {
        tree: ViaSerde<Tree>,
    }
    let schema = build_validator(schemars::schema_for!(Arguments).as_value());
    let (valid, invalid) = (
        json!({"tree": {"name": "a", "children": [{"name": "b"}]}}),
        json!({"tree": {"name": "a", "children": [{"name": "too long"}]}}),
    );
    assert!(schema.is_valid(&valid) && !schema.is_valid(&invalid));
    assert_eq!(serde_json::from_value::<Arguments>(valid).unwrap().tree.children[0].name, "b");
    assert!(
        serde_json::from_value::<Arguments>(invalid)
            .unwrap_err()
            .to_string()
            .contains("children[0].name: expected at most 5 chars")
    );
    assert!(serde_json::from_str::<ViaSerde<Weather>>(r#"{"city": "a", "city": "b", "unit": "celsius"}"#).is_err());
}

#[test]
fn tool_name_alone_selects_variant() {
    #[derive(Debug, PartialEq, LlmOutput)]
    enum Action {
        List,
        Wipe,
    }

    #[derive(Debug, LlmOutput)]
    struct Wrapped(#[llm(repair("all" => "Wipe"))] Action);

    for contract in [Action::contract(), Action::contract().lenient()] {
        assert_eq!(contract.parse_tool_call("List", "{}").unwrap().value, Action::List);
        for arguments in [r#""Wipe""#, r#"["Wipe"]"#, "Wipe", r#"{"result": "Wipe"}"#] {
            assert!(contract.parse_tool_call("List", arguments).is_err(), "{arguments}");
        }
        for arguments in [r#""Wipe""#, "{}", "", "not json", "{"] {
            assert_eq!(
                format_issues(&contract.parse_tool_call("Drop", arguments).unwrap_err()),
                ["$ enum"],
                "{arguments}"
            );
        }
    }
    assert!(Option::<Action>::contract().parse_tool_call("Drop", "null").is_err());
    assert!(Wrapped::contract().parse_tool_call("List", r#""all""#).is_err());
}
