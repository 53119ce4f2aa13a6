//! Custom repairs, repair records, and enabling or disabling single repair rules.

use llm_output::{LlmOutput, RepairRule};
use llm_output_examples::{Digest, Intent};

use crate::support::format_issues;

#[derive(Debug, PartialEq, LlmOutput)]
#[serde(rename_all = "lowercase")]
enum Unit {
    #[llm(repair("C" => "celsius"))]
    Celsius,
    #[serde(alias = "imperial")]
    Fahrenheit,
}

#[derive(Debug, LlmOutput)]
struct Visit {
    #[llm(range(max = 150), repair_with = parse_age)]
    age: u8,
    #[llm(format = "date", repair_with = |text: &str| Some(text.replace(['年', '月'], "-").replace('日', "")))]
    day: String,
    #[llm(repair("N/A" => null))]
    #[serde(alias = "remark")]
    note: Option<String>,
    #[llm(repair("F" => "fahrenheit"))]
    unit: Unit,
    #[serde(default)]
    guests: u8,
}

fn parse_age(text: &str) -> Option<u32> {
    text.strip_suffix('岁')?.parse().ok()
}

fn format_repairs(repairs: &[llm_output::Repair]) -> Vec<String> {
    repairs.iter().map(ToString::to_string).collect()
}

#[test]
fn custom_repairs_apply_in_strict_mode_and_stay_out_of_prompt() {
    let accepted =
        Visit::contract().parse(r#"{"age": "28岁", "day": "2024年05月01日", "remark": "N/A", "unit": "C"}"#).unwrap();
    let Visit { age, day, note, unit, guests } = accepted.value;
    assert_eq!((age, day.as_str(), note, unit, guests), (28, "2024-05-01", None, Unit::Celsius, 0));
    let expected = [
        r#"age: approved: `"28岁"` to `28`"#,
        r#"day: approved: `"2024年05月01日"` to `"2024-05-01"`"#,
        r#"note: alias: `"remark"` to `"note"`"#,
        r#"note: approved: `"N/A"` to `null`"#,
        r#"unit: approved: `"C"` to `"celsius"`"#,
        "guests: missing, used default `0`",
    ];
    assert_eq!(format_repairs(&accepted.repairs), expected);
    let prompt_and_schema = format!("{}{}", Visit::prompt(), Visit::schema_text());
    assert!(
        ["\"C\"", "\"F\"", "N/A", "imperial", "remark"]
            .iter()
            .all(|repair_input| !prompt_and_schema.contains(repair_input))
    );
}

#[test]
fn revalidates_repaired_values() {
    let rejection =
        Visit::contract().parse(r#"{"age": "200岁", "day": "2024年13月01日", "unit": "F", "guests": 1}"#).unwrap_err();
    assert_eq!(format_issues(&rejection), ["age range", "day format"]);
    assert_eq!(rejection.repairs().iter().map(|repair| repair.passed).collect::<Vec<_>>(), [false, false, true]);
}

#[test]
fn records_each_combined_repair() {
    let reply = "Sure:\n```json\n{version: 1, 'summary': \"s\", // why\n\"items\": [{\"Title\": \"t\", \"priority\": HIGH},], \"confidence\": \".5\"}\n```";
    let accepted = Digest::contract().lenient().parse(reply).unwrap();
    let rules: Vec<_> = accepted.repairs.iter().map(|repair| format!("{} {}", repair.path, repair.rule)).collect();
    let expected = [
        "$ prose",
        "version bare_key",
        "summary quotes",
        "$ comment",
        "items[0].title key_spelling",
        "items[0].priority bare_word",
        "items[0].priority enum_spelling",
        "items trailing_comma",
        "confidence quoted_number",
        "$ prose",
    ];
    assert_eq!(rules, expected);
    assert_eq!((accepted.repairs[1].before.as_str(), accepted.repairs[1].after.as_str()), ("version", "\"version\""));
}

#[test]
fn allows_and_denies_individual_repairs() {
    let make_reply = |count: &str, order: &str| {
        format!("Here:\n{{\"intent\": \"other\", \"order_id\": {order}, \"count\": {count}, \"confidence\": 1}}")
    };
    for contract in
        [Intent::contract().allow(RepairRule::Prose), Intent::contract().lenient().deny(RepairRule::QuotedNumber)]
    {
        assert_eq!(contract.parse(&make_reply("3", "\"\"")).unwrap().value.order_id.as_deref(), Some(""));
        assert_eq!(format_issues(&contract.parse(&make_reply("\"3\"", "null")).unwrap_err()), ["count type"]);
        assert_eq!(
            contract.allow(RepairRule::EmptyAsNone).parse(&make_reply("3", "\"\"")).unwrap().value.order_id,
            None
        );
    }
    assert!(Intent::contract().lenient().deny(RepairRule::Prose).parse(&make_reply("3", "null")).is_err());
}

/// Regression test for a fuzzer finding.
#[test]
fn custom_repair_applies_inside_single_element_array() {
    #[derive(LlmOutput)]
    struct Answer(#[llm(repair("n" => "no"))] String);

    assert_eq!(Answer::contract().lenient().parse(r#"["n"]"#).unwrap().value.0, "no");
}
