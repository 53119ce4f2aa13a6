//! The `batch`, `report` and `export` commands.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::time::Duration;

use super::arguments::{self, BatchArgs, ExecutionArgs};
use super::console::{CommandResult, create_progress_bar, print_stderr, print_stdout};
use crate::batch::{AnyContract, Batch, BatchError, ExportFormat, Report, Summary, export};

pub(super) fn build_batch(contract: AnyContract, batch_args: &BatchArgs) -> Batch {
    let batch = batch_args.input_column.iter().fold(Batch::new(contract), Batch::input_column);
    let batch = batch_args.attachment_column.iter().fold(batch, Batch::attachment_column);
    let batch = batch_args.attachment_root.iter().fold(batch, Batch::attachment_root);
    batch_args
        .instructions
        .iter()
        .fold(batch, Batch::instructions)
        .retry_failed(batch_args.retry_failed)
        .allow_mixed(batch_args.allow_mixed)
        .keep_sensitive(batch_args.keep_sensitive)
}

/// Prints `summary`, and fails if any row has no result.
pub(super) fn print_summary(summary: Summary) -> CommandResult {
    print_stdout(format!(
        "{} rows: {} passed, {} failed ({} were finished before)",
        summary.rows, summary.passed, summary.failed, summary.resumed
    ))?;
    match summary.remaining() {
        0 => Ok(summary.failed == 0),
        remaining => Err(format!("{remaining} rows have no result yet").into()),
    }
}

pub(super) fn run_batch(
    contract: AnyContract,
    batch_args: &BatchArgs,
    execution_args: &ExecutionArgs,
    max_outage: Duration,
    max_cost: Option<f64>,
) -> CommandResult {
    let (bar, update) = create_progress_bar();
    let batch = max_cost
        .into_iter()
        .fold(build_batch(contract, batch_args), Batch::cost_budget)
        .guard(execution_args.model_args.build_guard())
        .concurrency(execution_args.concurrency.into())
        .max_outage(max_outage)
        .on_progress(update);
    let batch = execution_args
        .model_args
        .build_model()?
        .into_iter()
        .fold(execution_args.rate.into_iter().fold(batch, Batch::rate_limit), Batch::model);
    let summary = batch.run(&batch_args.input, &batch_args.out);
    bar.finish_and_clear();
    print_summary(summary?)
}

pub(super) fn run_report(options: &arguments::ReportArgs) -> CommandResult {
    let mut report = Report::read(&options.dir)?;
    match options.targets[..] {
        [] => {}
        [first_pass, after_retry, fallback] => {
            report.targets = crate::batch::Targets { first_pass, after_retry, fallback }
        }
        _ => return Err("--targets takes three rates, such as 85%,95%,1%".into()),
    }
    print_stdout(if options.json { report.to_json() } else { report.to_string() })?;
    let baseline_report = options.baseline.as_ref().map(Report::read).transpose()?;
    let baseline = baseline_report.as_ref().map(|baseline| baseline.outcomes);
    // Declining a wrong value is no regression, so the rows that have a `gold` are judged by accuracy alone.
    let labelled_share = baseline_report
        .as_ref()
        .and_then(|baseline| Some(baseline.accuracy?.rows as f64 / baseline.rows.max(1) as f64));
    let tolerance = options.tolerance + labelled_share.unwrap_or(0.0);
    let get_threshold = |minimum: Option<f64>, baseline_rate: Option<f64>| {
        minimum.into_iter().chain(baseline_rate.map(|rate| rate - tolerance)).reduce(f64::max)
    };
    let first_pass = get_threshold(options.min_first_pass, baseline.map(|stats| stats.first_pass_rate()));
    let after_retry = get_threshold(options.min_rate, baseline.map(|stats| stats.after_retry_rate()));
    let mut failures = first_pass
        .or(after_retry)
        .map(|_| report.find_threshold_failures(first_pass.unwrap_or(0.0), after_retry.unwrap_or(0.0)))
        .unwrap_or_default();
    if let Some(expected) = baseline_report.and_then(|baseline| baseline.accuracy) {
        failures.extend(report.accuracy.unwrap_or_default().find_regressions(&expected, options.tolerance));
    }
    failures.iter().for_each(|failure| print_stderr(format!("regression: {failure}")));
    Ok(failures.is_empty())
}

pub(super) fn run_export(output_directory: &Path, format: ExportFormat) -> CommandResult {
    let stdout = io::stdout();
    // Escape sequences in a value must not reach a terminal.
    let result = match stdout.is_terminal() {
        true => export(output_directory, format, anstream::StripStream::new(stdout)),
        false => export(output_directory, format, stdout),
    };
    match result.map(|summary| summary.remaining()) {
        Ok(0) => Ok(true),
        Ok(remaining) => Err(format!("{remaining} rows have no result yet, and were not exported").into()),
        Err(BatchError::Io { source, .. }) if source.kind() == io::ErrorKind::BrokenPipe => Ok(true),
        Err(error) => Err(error.into()),
    }
}
