//! Parsers of option values.

use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::batch::ExportFormat;
use crate::providers::{OutputMode, ReasoningEffort};

pub(super) fn parse_positive_number(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number| (1e-6..1e9).contains(number)).ok_or("expected a number above zero")
}

pub(super) fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    text.parse()
        .ok()
        .filter(|seconds| (0.0..1e9).contains(seconds))
        .map(Duration::from_secs_f64)
        .ok_or("expected a number of seconds")
}

pub(super) fn parse_rate(text: &str) -> Result<f64, &'static str> {
    let (digits, scale) = text.strip_suffix('%').map_or((text, 1.0), |digits| (digits, 100.0));
    digits
        .parse()
        .ok()
        .map(|number: f64| number / scale)
        .filter(|rate| (0.0..=1.0).contains(rate))
        .ok_or("expected a rate such as 0.95 or 95%")
}

fn make_choice_parser<T: Copy + Send + Sync + 'static>(
    choices: &'static [(&'static str, T)],
) -> impl TypedValueParser<Value = T> {
    let find_choice =
        |name: String| choices.iter().find(|(other, _)| *other == name).map(|(_, value)| *value).ok_or("unknown value");
    PossibleValuesParser::new(choices.iter().map(|(name, _)| *name)).try_map(find_choice)
}

pub(super) fn make_mode_parser() -> impl TypedValueParser<Value = OutputMode> {
    use OutputMode::{Auto, Json, Native, Prompt, Tool};
    make_choice_parser(&[("auto", Auto), ("native", Native), ("json", Json), ("tool", Tool), ("prompt", Prompt)])
}

pub(super) fn make_effort_parser() -> impl TypedValueParser<Value = ReasoningEffort> {
    use ReasoningEffort::{High, Low, Max, Medium, Minimal, XHigh};
    make_choice_parser(&[
        ("none", ReasoningEffort::None),
        ("minimal", Minimal),
        ("low", Low),
        ("medium", Medium),
        ("high", High),
        ("xhigh", XHigh),
        ("max", Max),
    ])
}

pub(super) fn make_format_parser() -> impl TypedValueParser<Value = ExportFormat> {
    make_choice_parser(&[("csv", ExportFormat::Csv), ("jsonl", ExportFormat::JsonLines)])
}
