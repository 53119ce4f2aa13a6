//! The labelled replies in `cases/`: recorded from real models, or based on public bug reports.

use llm_output::{Category, Finish, LlmOutput, Rejection, Supplied};
use serde_json::Value;

use crate::support::{for_sample, get_case_path, is_json_equal, read_json_lines, to_json_value};

fn parse_to_json<T: LlmOutput<Context: Supplied>>(
    text: &str,
    finish: &Finish,
    lenient: bool,
) -> Result<Value, Rejection> {
    let contract = if lenient { T::contract().lenient() } else { T::contract() };
    contract.parse_with(text, finish).map(|accepted| to_json_value(&accepted.value))
}

fn parse_row(row: &Value, text: &str, lenient: bool) -> Result<Value, Rejection> {
    let finish = Finish::from_provider(row["finish_reason"].as_str().unwrap_or_default());
    for_sample!(row["contract"].as_str().unwrap(), parse_to_json(text, &finish, lenient))
}

fn load_rows() -> impl Iterator<Item = Value> {
    ["hard-replies.jsonl", "reply-faults.jsonl", "real-replies.jsonl"]
        .into_iter()
        .flat_map(|name| read_json_lines(get_case_path(name)))
}

#[test]
fn verdicts_and_values_match_labels() {
    for row in load_rows() {
        let (text, label) = (row["text"].as_str().unwrap(), row["accept"].as_str().unwrap());
        let (strict, lenient) = (parse_row(&row, text, false), parse_row(&row, text, true));
        assert_eq!(strict.is_ok(), label == "strict", "{}: {strict:?}", row["id"]);
        if label != "not-strict" {
            assert_eq!(lenient.is_ok(), matches!(label, "strict" | "lenient"), "{}: {lenient:?}", row["id"]);
            assert!(
                [&strict, &lenient].into_iter().flatten().all(|value| is_json_equal(value, &row["intended"])),
                "{}: {lenient:?}",
                row["id"]
            );
        }
        if let Err(rejection) = strict {
            assert_eq!(rejection.lenient_would_accept(), lenient.is_ok(), "{}: {rejection}", row["id"]);
            assert!(rejection.issues().iter().all(|issue| text.get(issue.span.clone()).is_some()), "{}", row["id"]);
        }
    }
}

#[test]
fn rejects_truncated_prefixes() {
    for mut row in load_rows().filter(|row| row["accept"] == "strict") {
        row["finish_reason"].take();
        let text = row["text"].as_str().unwrap();
        for (end, _) in text.char_indices().take_while(|(end, _)| *end <= text.rfind('}').unwrap()) {
            let rejection = parse_row(&row, &text[..end], false).unwrap_err();
            assert!(
                !text.starts_with('{') || end == 0 || rejection.category() == Category::TruncatedResponse,
                "{}: {rejection}",
                &text[..end]
            );
            assert!(parse_row(&row, &text[..end], true).is_err(), "{}", &text[..end]);
        }
    }
}

/// Verifies the figures in `docs/reading.md`.
#[test]
fn acceptance_counts_match_docs() {
    let rows = read_json_lines(get_case_path("real-replies.jsonl"));
    let count_accepted =
        |lenient| rows.iter().filter(|row| parse_row(row, row["text"].as_str().unwrap(), lenient).is_ok()).count();
    assert_eq!((rows.len(), count_accepted(false), count_accepted(true)), (864, 209, 325));
}
