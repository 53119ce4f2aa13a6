//! Aggregate statistics of an output directory, as a table or JSON.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::error::BatchError;
use super::manifest::Manifest;
use super::results::{StoredRecord, read_records};
use super::score::{Accuracy, Score};
use crate::diagnostics::quoting::{escape_controls, truncate_chars};
use crate::diagnostics::{Category, Code, RepairRule};
use crate::model::Usage;
use crate::retry::{Audit, AuditEntry, Stats};

const TOP_ENTRY_COUNT: usize = 10;
/// Limit on distinct names per counter, since a model can generate arbitrarily many keys.
const MAX_DISTINCT_NAMES: usize = 10_000;
const BAR_WIDTH: usize = 20;

/// Target rates of a batch, as fractions from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Targets {
    /// Minimum fraction of rows that pass on the first attempt. Default: 0.85.
    pub first_pass: f64,
    /// Minimum fraction of rows that pass on any attempt. Default: 0.95.
    pub after_retry: f64,
    /// Maximum fraction of rows that fail. Default: 0.01.
    pub fallback: f64,
}

impl Default for Targets {
    fn default() -> Self {
        Self { first_pass: 0.85, after_retry: 0.95, fallback: 0.01 }
    }
}

/// A name and its occurrence count.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Count {
    /// A category, a repair rule, or a path with its code.
    pub name: String,
    /// Number of attempts in which it occurred.
    pub count: u64,
}

/// Statistics of an output directory. `Display` renders a table with bar charts.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The contract's name, version and fingerprint.
    pub contract: String,
    /// Number of input rows, including unfinished ones.
    pub rows: u64,
    /// Outcome counts of the finished rows. A failed row counts as a fallback.
    pub outcomes: Stats,
    /// Number of failed rows that were malformed, and therefore not validated.
    pub malformed: u64,
    /// Target rates for comparison. Set them before formatting the report.
    pub targets: Targets,
    /// Failed attempts by category, including those followed by a successful retry.
    pub categories: Vec<Count>,
    /// The ten most frequent issues.
    pub faults: Vec<Count>,
    /// The ten most frequent repairs.
    pub repairs: Vec<Count>,
    /// The ten most frequent warnings.
    pub warnings: Vec<Count>,
    /// Row counts by model and prompt fingerprint. The table shows them if there are several.
    pub sources: Vec<Count>,
    /// Number of model calls for the finished rows.
    pub calls: u64,
    /// Total token usage of those calls.
    pub usage: Usage,
    /// Total cost of the calls to models that had prices.
    pub cost: Option<f64>,
    /// The same totals for each model, in the order of their chain.
    pub models: Vec<ModelTotals>,
    /// `None` if no finished row has a `gold`.
    pub accuracy: Option<Accuracy>,
    /// The ten most frequent differences from `gold` in accepted values.
    pub confusions: Vec<Count>,
}

/// The share of one model in a batch.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ModelTotals {
    /// The provider and name of the model.
    pub model: String,
    /// Number of rows whose accepted value is from this model.
    pub passed: u64,
    /// Number of failed rows whose last call went to this model.
    pub failed: u64,
    /// Number of calls, failed ones included.
    pub calls: u64,
    /// Token usage of those calls.
    pub usage: Usage,
    /// Cost of those calls, if the model had prices.
    pub cost: Option<f64>,
}

fn add_costs(sum: Option<f64>, cost: Option<f64>) -> Option<f64> {
    sum.into_iter().chain(cost).reduce(|sum, cost| sum + cost)
}

/// By index in the chain, and name.
type ModelTable = BTreeMap<(usize, String), ModelTotals>;

fn add_model_totals(table: &mut ModelTable, audit: &Audit, passed: bool) {
    for (index, attempt) in audit.attempts.iter().enumerate() {
        let model = if attempt.model.is_empty() { &audit.model } else { &attempt.model };
        let totals = table.entry((attempt.model_index, model.clone())).or_default();
        (totals.calls, totals.usage) = (totals.calls + 1, totals.usage + attempt.usage);
        totals.cost = add_costs(totals.cost, attempt.cost);
        *(if passed { &mut totals.passed } else { &mut totals.failed }) += u64::from(index + 1 == audit.attempts.len());
    }
}

fn format_totals(calls: u64, usage: Usage, cost: Option<f64>) -> String {
    let format_part =
        |token_count: u64, name: &str| if token_count > 0 { format!(" ({token_count} {name})") } else { String::new() };
    format!(
        "{calls} calls, {} input tokens{}, {} output tokens{}{}",
        usage.input_tokens,
        format_part(usage.cached_tokens, "cached"),
        usage.output_tokens,
        format_part(usage.reasoning_tokens, "reasoning"),
        cost.map(|cost| format!(", cost {cost:.4}")).unwrap_or_default()
    )
}

#[derive(Deserialize)]
struct ReportRecord {
    row: u64,
    category: Option<Category>,
    audit: Option<Audit>,
    score: Option<Score>,
    #[serde(default)]
    issues: Vec<StoredIssue>,
    #[serde(default)]
    repairs: Vec<AuditEntry<RepairRule>>,
    #[serde(default)]
    warnings: Vec<AuditEntry<Code>>,
}

impl StoredRecord for ReportRecord {
    fn get_row_number(&self) -> u64 {
        self.row
    }
}

#[derive(Deserialize)]
struct StoredIssue {
    path: String,
    code: Code,
}

#[derive(Default)]
struct NameCounter(HashMap<String, u64>);

impl NameCounter {
    /// Counts each name once, even if it applies to several items of one reply.
    fn add(&mut self, names: impl IntoIterator<Item = String>) {
        for name in names.into_iter().collect::<std::collections::BTreeSet<_>>() {
            let name = if self.0.len() < MAX_DISTINCT_NAMES || self.0.contains_key(&name) {
                name
            } else {
                "(others)".to_owned()
            };
            *self.0.entry(name).or_default() += 1;
        }
    }

    fn into_most_frequent(self, limit: usize) -> Vec<Count> {
        let mut counts: Vec<_> = self.0.into_iter().map(|(name, count)| Count { name, count }).collect();
        counts.sort_by(|a, b| b.count.cmp(&a.count).then_with(|| a.name.cmp(&b.name)));
        counts.truncate(limit);
        counts
    }
}

/// Formats `path` and `code` with wildcard indexes: `items[3].title` becomes `items[*].title length`.
fn format_issue_key(path: &str, code: Code) -> String {
    let parts =
        path.split('[').enumerate().map(|(index, part)| match part.trim_start_matches(|c: char| c.is_ascii_digit()) {
            rest if index > 0 && rest.starts_with(']') => format!("*{rest}"),
            _ => part.to_owned(),
        });
    format!("{} {code}", escape_controls(&truncate_chars(&parts.collect::<Vec<_>>().join("["), 80)))
}

impl Report {
    /// Reads an output directory. A run may write to it concurrently.
    ///
    /// # Errors
    /// `output_directory` has no readable manifest, or is corrupt.
    pub fn read(output_directory: impl AsRef<Path>) -> Result<Self, BatchError> {
        let manifest = Manifest::read(output_directory.as_ref())?;
        let mut report = Self { contract: manifest.contract.to_string(), rows: manifest.rows, ..Self::default() };
        let [mut categories, mut faults, mut repairs, mut warnings, mut sources, mut confusions]: [NameCounter; 6] =
            Default::default();
        let mut models = ModelTable::new();
        let format_entry_key = |entry: &AuditEntry<Code>| format_issue_key(&entry.path, entry.kind);
        read_records(output_directory.as_ref(), |record: ReportRecord, passed| {
            match (passed, record.audit.as_ref().is_some_and(Audit::has_retries)) {
                (false, _) => report.outcomes.fallback += 1,
                (true, false) => report.outcomes.first_pass += 1,
                (true, true) => report.outcomes.after_retry += 1,
            }
            if let Some(score) = &record.score {
                report.accuracy.get_or_insert_default().add(score, passed);
                confusions.add(
                    score.describe_differences().map(|name| escape_controls(&truncate_chars(&name, 80)).into_owned()),
                );
            }
            let describe_source = |audit: &Audit| {
                escape_controls(&format!("{} (prompt {:.8})", audit.model, audit.prompt_fingerprint)).into_owned()
            };
            sources.add(record.audit.as_ref().map(describe_source));
            record.audit.iter().for_each(|audit| add_model_totals(&mut models, audit, passed));
            let attempts = record.audit.map(|audit| audit.attempts).unwrap_or_default();
            if record.category == Some(Category::InvalidInput) {
                report.malformed += 1;
            } else if attempts.is_empty() {
                categories.add(record.category.map(|category| category.to_string()));
                faults.add(record.issues.iter().map(|issue| format_issue_key(&issue.path, issue.code)));
                repairs.add(record.repairs.iter().map(|repair| repair.kind.to_string()));
                warnings.add(record.warnings.iter().map(format_entry_key));
            }
            for attempt in attempts {
                (report.calls, report.usage) = (report.calls + 1, report.usage + attempt.usage);
                categories.add(attempt.category.map(|category| category.to_string()));
                faults.add(attempt.faults.iter().map(format_entry_key));
                repairs.add(attempt.repairs.iter().map(|repair| repair.kind.to_string()));
                warnings.add(attempt.warnings.iter().map(format_entry_key));
            }
        })?;
        Ok(Self {
            categories: categories.into_most_frequent(usize::MAX),
            faults: faults.into_most_frequent(TOP_ENTRY_COUNT),
            repairs: repairs.into_most_frequent(TOP_ENTRY_COUNT),
            warnings: warnings.into_most_frequent(TOP_ENTRY_COUNT),
            confusions: confusions.into_most_frequent(TOP_ENTRY_COUNT),
            sources: sources.into_most_frequent(TOP_ENTRY_COUNT),
            cost: models.values().map(|totals| totals.cost).fold(None, add_costs),
            models: models.into_iter().map(|((_, model), totals)| ModelTotals { model, ..totals }).collect(),
            ..report
        })
    }

    /// Whether to fix the prompt rather than retry more: the first-pass rate is below 70%, or the after-retry
    /// rate is below 90%.
    pub fn needs_better_prompt(&self) -> bool {
        let validated = Stats { fallback: self.outcomes.fallback - self.malformed, ..self.outcomes };
        validated.requests() > 0 && (validated.first_pass_rate() < 0.7 || validated.after_retry_rate() < 0.9)
    }

    /// Returns a message for each rate below its given minimum, and one if the batch is unfinished.
    pub fn find_threshold_failures(&self, first_pass: f64, after_retry: f64) -> Vec<String> {
        let rates = [
            ("first-pass", self.outcomes.first_pass_rate(), first_pass),
            ("after-retry", self.outcomes.after_retry_rate(), after_retry),
        ];
        let below_minimum = rates.into_iter().filter(|(_, rate, minimum)| *rate < minimum - 1e-9);
        let unfinished = self.rows.saturating_sub(self.outcomes.requests());
        let messages = below_minimum.map(|(name, rate, minimum)| {
            format!("the {name} rate is {:.1}%, below {:.1}%", rate * 100.0, minimum * 100.0)
        });
        messages.chain((unfinished > 0).then(|| format!("{unfinished} rows are not finished"))).collect()
    }

    /// Serializes the report as JSON, including the computed rates.
    pub fn to_json(&self) -> String {
        let (mut json, stats) = (serde_json::json!(self), self.outcomes);
        json["rates"] = serde_json::json!({"first_pass": stats.first_pass_rate(), "after_retry": stats.after_retry_rate(), "fallback": stats.fallback_rate()});
        if let Some(accuracy) = self.accuracy {
            json["accuracy"]["field_f1"] = accuracy.field_f1().into();
        }
        json["needs_better_prompt"] = self.needs_better_prompt().into();
        json.to_string()
    }
}

fn render_bar(fraction: f64) -> String {
    let filled = ((fraction * BAR_WIDTH as f64).round() as usize).min(BAR_WIDTH);
    "█".repeat(filled) + &"░".repeat(BAR_WIDTH - filled)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { outcomes: stats, targets, .. } = self;
        writeln!(
            f,
            "{}: {} of {} rows finished, {} failed\n",
            self.contract,
            stats.requests(),
            self.rows,
            stats.fallback
        )?;
        for (name, rate, sign, target) in [
            ("first pass", stats.first_pass_rate(), '≥', targets.first_pass),
            ("after retry", stats.after_retry_rate(), '≥', targets.after_retry),
            ("fallback", stats.fallback_rate(), '≤', targets.fallback),
        ] {
            let is_met = if sign == '≥' { rate >= target } else { rate <= target };
            writeln!(
                f,
                "{name:<12} {} {:>5.1}%  target {sign} {:.1}%  {}",
                render_bar(rate),
                rate * 100.0,
                target * 100.0,
                if is_met { "met" } else { "MISSED" }
            )?;
        }
        if let Some(accuracy) = self.accuracy {
            writeln!(f, "\nAgainst gold, in {} rows", accuracy.rows)?;
            for (name, rate, detail) in [
                ("right", accuracy.right_rate(), format!("{} rows", accuracy.right_rows)),
                (
                    "wrong",
                    accuracy.wrong_accepted_rate(),
                    format!("{} rows, wrong but accepted", accuracy.wrong_accepted_rows),
                ),
                (
                    "field F1",
                    accuracy.field_f1(),
                    format!(
                        "{} of {} right, {} wrong accepted",
                        accuracy.right_fields, accuracy.fields, accuracy.wrong_accepted_fields
                    ),
                ),
            ] {
                writeln!(f, "{name:<12} {} {:>5.1}%  {detail}", render_bar(rate), rate * 100.0)?;
            }
        }
        for (title, counts) in [
            ("Most confused fields", &self.confusions[..]),
            ("Rows by model", if self.sources.len() > 1 { &self.sources[..] } else { &[] }),
            ("Failed attempts", &self.categories),
            ("Top faults", &self.faults),
            ("Repairs", &self.repairs),
            ("Warnings", &self.warnings),
        ] {
            let Some(most_frequent) = counts.first() else { continue };
            writeln!(f, "\n{title}")?;
            for Count { name, count } in counts {
                writeln!(f, "{count:>12} {} {name}", render_bar(*count as f64 / most_frequent.count as f64))?;
            }
        }
        if self.models.len() > 1 {
            writeln!(f, "\nModels")?;
            for ModelTotals { model, passed, failed, calls, usage, cost } in &self.models {
                writeln!(
                    f,
                    "  {}: {passed} rows passed, {failed} failed; {}",
                    escape_controls(model),
                    format_totals(*calls, *usage, *cost)
                )?;
            }
        }
        write!(f, "\n{}", format_totals(self.calls, self.usage, self.cost))?;
        if self.cost.is_some() && self.models.iter().any(|totals| totals.cost.is_none()) {
            f.write_str("\nThe cost leaves out the models that had no prices.")?;
        }
        if self.malformed > 0 {
            write!(f, "\n{} rows are malformed (INVALID_INPUT): see their `error` in failed.jsonl.", self.malformed)?;
        }
        if self.needs_better_prompt() {
            f.write_str("\nFix the prompt, or change the model, rather than retry more: start with the top faults.")?;
        }
        Ok(())
    }
}
