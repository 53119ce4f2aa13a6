//! The `calibrate` command. The doc comments are the `--help` text.

use std::collections::BTreeSet;
use std::error::Error;
use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};

use super::console::{CommandResult, create_progress_bar, print_stderr, print_stdout};
use super::examples::ExampleArgs;
use super::models::ModelArgs;
use super::values::parse_rate;
use crate::batch::{AnyContract, Batch, Calibration};
use crate::model::AsyncModel;

/// The confidence of a row's value and whether it is right, or `None` if it has no valid value.
type ScoredRow = Option<(f64, bool)>;

#[derive(Args)]
pub(super) struct CalibrateArgs {
    /// Contract name, or the path of a JSON Schema file
    #[arg(value_name = "CONTRACT", value_hint = ValueHint::FilePath, required_unless_present = "results")]
    pub name: Option<String>,
    /// Rows with `input` and `gold`
    #[arg(required_unless_present = "results")]
    labelled: Option<PathBuf>,
    /// Make no call, and use these output directories of `batch --min-confidence 0` together
    #[arg(long, value_name = "DIR", num_args = 1.., conflicts_with_all = ["name", "out", "models", "replay", "examples"])]
    results: Vec<PathBuf>,
    /// Maximum rate of wrong values among the accepted, such as 0.05 or 5%
    #[arg(long, value_parser = parse_rate, value_name = "RATE")]
    max_error_rate: f64,
    /// Keep the results in this directory, so that another run makes no call again
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// System message that precedes the prompt
    #[arg(long, value_name = "TEXT")]
    instructions: Option<String>,
    /// Apply unambiguous repairs
    #[arg(long)]
    pub lenient: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Maximum number of concurrent rows
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(u16).range(1..))]
    concurrency: u16,
    #[command(flatten)]
    example_args: ExampleArgs,
    #[command(flatten)]
    model_args: ModelArgs,
}

/// Runs the labelled rows, and returns the result of each for [`Calibration::compute`].
fn run_labelled_rows(
    contract: AnyContract,
    labelled: &Path,
    options: &CalibrateArgs,
) -> Result<Vec<ScoredRow>, Box<dyn Error>> {
    let model = options.model_args.build_model()?.ok_or("`calibrate` needs --model or --replay")?;
    if model.info().count_models() > 1 || options.model_args.min_confidence.is_some() {
        return Err("`calibrate` takes one model, and no --min-confidence".into());
    }
    let (temporary_directory, (bar, update)) = (tempfile::tempdir()?, create_progress_bar());
    let directory = options.out.as_deref().unwrap_or(temporary_directory.path());
    let batch =
        options.instructions.iter().fold(Batch::new(options.example_args.add_examples(contract)?), Batch::instructions);
    let batch = batch
        .model(model)
        .guard(options.model_args.build_guard().min_confidence(0.0))
        .concurrency(options.concurrency.into());
    // No call is made if the rows could not show the rate even with no error.
    let perfect_rows = vec![Some((1.0, true)); batch.count_labelled_rows(labelled)?];
    if Calibration::compute(&perfect_rows, options.max_error_rate).is_err() {
        return Ok(perfect_rows);
    }
    batch.on_progress(update).run(labelled, directory).inspect(|_| bar.finish_and_clear())?;
    Ok(Calibration::read_rows(directory)?)
}

/// `contract` is `None` with `--results`.
pub(super) fn run_calibrate(contract: Option<AnyContract>, options: &CalibrateArgs) -> CommandResult {
    let rows = match contract.zip(options.labelled.as_deref()) {
        Some((contract, labelled)) => run_labelled_rows(contract, labelled, options)?,
        None => {
            // A directory that is named twice would count as more evidence.
            let directories: BTreeSet<_> =
                options.results.iter().map(|path| path.canonicalize().unwrap_or(path.clone())).collect();
            directories.iter().map(Calibration::read_rows).collect::<Result<Vec<_>, _>>()?.concat()
        }
    };
    let result = Calibration::compute(&rows, options.max_error_rate);
    match &result {
        Ok(calibration) if options.json => print_stdout(serde_json::json!(calibration))?,
        Ok(calibration) => print_stdout(calibration)?,
        Err(error) => print_stderr(error),
    }
    Ok(result.is_ok())
}
