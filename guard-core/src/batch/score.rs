//! Compares a row's value with its `gold`, and sums the results.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json::parse_exact_decimal;
use crate::model::is_default;

/// The `score` of a result line. A field is a member that is not an object; null and `[]` count as absent.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Score {
    /// Number of fields in `gold`.
    pub fields: u64,
    /// Number of those that the accepted value has right.
    pub right: u64,
    /// Paths of the accepted fields that `gold` lacks, or has another value for.
    #[serde(skip_serializing_if = "is_default")]
    pub wrong: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub missing: Vec<String>,
    /// The path of a value in `gold`, and the other path that it was accepted at.
    #[serde(skip_serializing_if = "is_default")]
    pub confused: Vec<(String, String)>,
}

/// Returns text that is equal for values that differ only in whitespace, the order of items or the form of a number.
fn normalize_value(value: &Value) -> String {
    match value {
        Value::String(text) => Value::from(text.split_whitespace().collect::<Vec<_>>().join(" ")).to_string(),
        Value::Number(number) => format!("{:?}", parse_exact_decimal(&number.to_string())),
        Value::Array(items) => {
            let mut items: Vec<_> = items.iter().map(normalize_value).collect();
            items.sort_unstable();
            items.dedup();
            format!("[{}]", items.join(","))
        }
        Value::Object(_) => format!("{:?}", list_fields(value)),
        _ => value.to_string(),
    }
}

fn list_fields(value: &Value) -> BTreeMap<String, String> {
    match value {
        Value::Object(members) => {
            let join = |key: &str, path: &str| if path == "$" { key.to_owned() } else { format!("{key}.{path}") };
            members
                .iter()
                .flat_map(|(key, member)| {
                    list_fields(member).into_iter().map(move |(path, text)| (join(key, &path), text))
                })
                .collect()
        }
        _ if value.is_null() || value.as_array().is_some_and(Vec::is_empty) => BTreeMap::new(),
        _ => [("$".to_owned(), normalize_value(value))].into(),
    }
}

impl Score {
    /// `accepted` is the JSON of the value, or `None` for a failed row.
    pub fn compute(gold: &str, accepted: Option<&str>) -> Self {
        let parse_fields = |json: &str| list_fields(&serde_json::from_str(json).unwrap_or_default());
        let expected = parse_fields(gold);
        let mut score = Self { fields: expected.len() as u64, ..Self::default() };
        let Some(actual) = accepted.map(parse_fields) else { return score };
        let unmatched: BTreeMap<_, _> = expected
            .iter()
            .filter(|(path, text)| actual.get(*path) != Some(text))
            .map(|(path, text)| (text, path))
            .collect();
        for (path, text) in &actual {
            if expected.get(path) == Some(text) {
                score.right += 1;
            } else {
                score.wrong.push(path.clone());
                score.confused.extend(unmatched.get(text).map(|gold_path| ((*gold_path).clone(), path.clone())));
            }
        }
        score.missing = expected.into_keys().filter(|path| !actual.contains_key(path)).collect();
        score
    }

    /// A path may contain the key of a sensitive map.
    pub fn hide_paths(self) -> Self {
        let hide = |paths: Vec<String>| vec!["[*]".to_owned(); paths.len()];
        Self { wrong: hide(self.wrong), missing: hide(self.missing), confused: Vec::new(), ..self }
    }

    /// Names each difference once.
    pub fn describe_differences(&self) -> impl Iterator<Item = String> {
        let confused_paths: std::collections::HashSet<_> =
            self.confused.iter().flat_map(|(expected, actual)| [expected, actual]).collect();
        let others = [(&self.wrong, "wrong"), (&self.missing, "missing")]
            .into_iter()
            .flat_map(|(paths, word)| paths.iter().map(move |path| (path, word)));
        let others =
            others.filter(move |(path, _)| !confused_paths.contains(path)).map(|(path, word)| format!("{path} {word}"));
        self.confused.iter().map(|(expected, actual)| format!("{expected} read as {actual}")).chain(others)
    }

    /// Whether an accepted value equals `gold`.
    pub fn is_right(&self) -> bool {
        self.wrong.is_empty() && self.missing.is_empty()
    }
}

/// The results of the finished rows that have a `gold`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Accuracy {
    /// Number of such rows.
    pub rows: u64,
    /// Number of rows whose accepted value equals `gold`.
    pub right_rows: u64,
    /// Number of rows whose accepted value differs from `gold`.
    pub wrong_accepted_rows: u64,
    /// Number of fields in `gold`, failed rows included.
    pub fields: u64,
    /// Number of accepted fields that are right.
    pub right_fields: u64,
    /// Number of accepted fields that `gold` lacks, or has another value for.
    pub wrong_accepted_fields: u64,
}

impl Accuracy {
    pub(super) fn add(&mut self, score: &Score, passed: bool) {
        self.rows += 1;
        self.right_rows += u64::from(passed && score.is_right());
        self.wrong_accepted_rows += u64::from(passed && !score.is_right());
        self.fields = self.fields.saturating_add(score.fields);
        self.right_fields = self.right_fields.saturating_add(score.right);
        self.wrong_accepted_fields += score.wrong.len() as u64;
    }

    /// Returns the fraction of rows that are right.
    pub fn right_rate(&self) -> f64 {
        self.right_rows as f64 / self.rows.max(1) as f64
    }

    /// Returns the fraction of rows that are wrong and were accepted.
    pub fn wrong_accepted_rate(&self) -> f64 {
        self.wrong_accepted_rows as f64 / self.rows.max(1) as f64
    }

    /// Returns the harmonic mean of the precision and the recall of fields.
    pub fn field_f1(&self) -> f64 {
        let right_count = self.right_fields as f64;
        2.0 * right_count / (self.fields as f64 + right_count + self.wrong_accepted_fields as f64).max(1.0)
    }

    /// Returns a message for each measure that is worse than that of `baseline` by more than `tolerance`.
    pub fn find_regressions(&self, baseline: &Self, tolerance: f64) -> Vec<String> {
        let measures = [
            ("rate of right rows", self.right_rate(), baseline.right_rate(), -1.0),
            ("field F1", self.field_f1(), baseline.field_f1(), -1.0),
            ("rate of wrong accepted rows", self.wrong_accepted_rate(), baseline.wrong_accepted_rate(), 1.0),
        ];
        let regressions =
            measures.into_iter().filter(|(_, actual, expected, sign)| (actual - expected) * sign > tolerance + 1e-9);
        regressions
            .map(|(name, actual, expected, _)| {
                format!("the {name} is {:.1}%, and was {:.1}%", actual * 100.0, expected * 100.0)
            })
            .collect()
    }
}
