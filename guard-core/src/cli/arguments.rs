//! Command-line argument definitions. The doc comments are the `--help` text.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueHint};

use super::calibrate::CalibrateArgs;
use super::examples::ExampleArgs;
use super::models::ModelArgs;
use super::values::{make_format_parser, parse_positive_number, parse_rate, parse_seconds};
use crate::batch::ExportFormat;
use crate::schema::Dialect;

/// Validates a language model's replies against a contract.
#[derive(Parser)]
pub(super) struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Print the JSON Schema
    Schema {
        #[command(flatten)]
        contract_args: ContractArgs,
        /// draft-2020-12, draft-07, openai, anthropic, gemini or local
        #[arg(long, default_value_t)]
        dialect: Dialect,
    },
    /// Print the prompt
    Prompt(ContractArgs),
    /// Check one reply, and print its value as JSON
    Check(CheckArgs),
    /// Call a model, and print the accepted value as JSON
    Ask(AskArgs),
    /// Process a CSV, TSV or JSON Lines file into an output directory; rerun to resume
    Batch {
        #[command(flatten)]
        batch_args: BatchArgs,
        #[command(flatten)]
        execution_args: ExecutionArgs,
        #[command(flatten)]
        example_args: ExampleArgs,
        /// Maximum outage duration before the run aborts
        #[arg(long, default_value = "30", value_parser = parse_seconds, value_name = "SECONDS")]
        max_outage: Duration,
        /// Start no more rows once the directory's cost has reached this; needs --price
        #[arg(long, value_parser = parse_positive_number, value_name = "COST")]
        max_cost: Option<f64>,
    },
    /// Find the --min-confidence that bounds the rate of wrong values, from labelled rows
    Calibrate(CalibrateArgs),
    /// Show the rates, issues and token usage of an output directory
    Report(ReportArgs),
    /// Print the results of an output directory in input order
    Export {
        /// Output directory of the batch
        dir: PathBuf,
        /// Output format
        #[arg(long, default_value = "csv", value_parser = make_format_parser())]
        format: ExportFormat,
    },
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Create an output directory, and enqueue a job for each row
    #[cfg(feature = "amqp")]
    Submit {
        #[command(flatten)]
        batch_args: BatchArgs,
        #[command(flatten)]
        broker: BrokerArgs,
    },
    /// Run queued jobs until stopped
    #[cfg(feature = "amqp")]
    Worker {
        #[command(flatten)]
        execution_args: ExecutionArgs,
        #[command(flatten)]
        broker: BrokerArgs,
    },
    /// Write the results of queued jobs to their output directory
    #[cfg(feature = "amqp")]
    Collect {
        /// Output directory created by `submit`
        dir: PathBuf,
        /// Stop if no result arrives within this timeout
        #[arg(long, value_parser = parse_seconds, value_name = "SECONDS")]
        idle: Option<Duration>,
        #[command(flatten)]
        broker: BrokerArgs,
    },
}

#[derive(Args)]
pub(super) struct ContractArgs {
    /// Contract name, or the path of a JSON Schema file
    #[arg(value_name = "CONTRACT", value_hint = ValueHint::FilePath)]
    pub name: String,
    /// Request context: inline JSON, or the path of a JSON file
    #[arg(long)]
    pub context: Option<String>,
}

#[derive(Args)]
pub(super) struct CheckArgs {
    #[command(flatten)]
    pub contract_args: ContractArgs,
    /// Path of the reply; standard input if absent or `-`
    pub file: Option<PathBuf>,
    /// Apply unambiguous repairs
    #[arg(long)]
    pub lenient: bool,
    /// The dialect that stored replies were generated for, such as openai
    #[arg(long)]
    pub dialect: Option<Dialect>,
    /// Print the verdict, issues and repairs as JSON
    #[arg(long)]
    pub json: bool,
    /// Finish reason reported by the provider
    #[arg(long, value_parser = ["stop", "length"])]
    pub finish: Option<String>,
    /// The text that the reply answers, for a schema with `quoted_from`
    #[arg(long, value_name = "TEXT")]
    pub input: Option<String>,
}

#[derive(Args)]
pub(super) struct AskArgs {
    #[command(flatten)]
    pub contract_args: ContractArgs,
    /// Input text of the request
    #[arg(required_unless_present = "attach")]
    pub text: Option<String>,
    /// Path or URL of an image or a PDF to send; may be repeated
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub attach: Vec<String>,
    /// System message that precedes the prompt
    #[arg(long, value_name = "TEXT")]
    pub instructions: Option<String>,
    /// Apply unambiguous repairs
    #[arg(long)]
    pub lenient: bool,
    /// Print the audit record to standard error
    #[arg(long)]
    pub audit: bool,
    /// Print one JSON line for each event: partial, item, retry and done
    #[arg(long, requires = "stream")]
    pub events: bool,
    #[command(flatten)]
    pub example_args: ExampleArgs,
    #[command(flatten)]
    pub model_args: ModelArgs,
}

#[derive(Args)]
pub(super) struct BatchArgs {
    /// Contract name, or the path of a JSON Schema file
    #[arg(value_name = "CONTRACT", value_hint = ValueHint::FilePath)]
    pub name: String,
    /// CSV, TSV or JSON Lines: a row with `input` calls the model, and one with `text` checks a stored reply
    pub input: PathBuf,
    /// The column of a CSV or TSV file to send to the model [default: input]
    #[arg(long, value_name = "NAME")]
    pub input_column: Option<String>,
    /// The column with the paths or URLs of images and PDFs, separated by | [default: attachments, without --input-column]
    #[arg(long, value_name = "NAME")]
    pub attachment_column: Option<String>,
    /// The directory that attachment paths are relative to, and cannot leave [default: that of the input]
    #[arg(long, value_name = "DIR")]
    pub attachment_root: Option<PathBuf>,
    /// System message that precedes the prompt
    #[arg(long, value_name = "TEXT")]
    pub instructions: Option<String>,
    /// Output directory of the batch
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
    /// Apply unambiguous repairs
    #[arg(long)]
    pub lenient: bool,
    /// The dialect that stored replies were generated for, such as openai
    #[arg(long)]
    pub dialect: Option<Dialect>,
    /// Run the rows of failed.jsonl again
    #[arg(long)]
    pub retry_failed: bool,
    /// Append to results that are from another model or prompt
    #[arg(long)]
    pub allow_mixed: bool,
    /// Keep replies and inputs in failed.jsonl even if the contract has sensitive fields
    #[arg(long)]
    pub keep_sensitive: bool,
}

#[derive(Args)]
pub(super) struct ExecutionArgs {
    #[command(flatten)]
    pub model_args: ModelArgs,
    /// Maximum number of concurrent rows
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(u16).range(1..))]
    pub concurrency: u16,
    /// Maximum number of calls per second
    #[arg(long, value_parser = parse_positive_number)]
    pub rate: Option<f64>,
}

#[derive(Args)]
pub(super) struct ReportArgs {
    /// Output directory of the batch
    pub dir: PathBuf,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// Exit with 1 if the after-retry rate is below RATE, such as 0.95 or 95%
    #[arg(long, value_parser = parse_rate, value_name = "RATE")]
    pub min_rate: Option<f64>,
    /// Exit with 1 if the first-pass rate is below RATE
    #[arg(long, value_parser = parse_rate, value_name = "RATE")]
    pub min_first_pass: Option<f64>,
    /// Exit with 1 if either rate, or the accuracy if it has `gold` rows, is worse than in this output directory
    #[arg(long, value_name = "DIR")]
    pub baseline: Option<PathBuf>,
    /// Maximum allowed decrease of a rate from the baseline
    #[arg(long, default_value = "0", value_parser = parse_rate, value_name = "RATE")]
    pub tolerance: f64,
    /// The first-pass, after-retry and fallback targets, such as 85%,95%,1%
    #[arg(long, value_parser = parse_rate, value_delimiter = ',', value_name = "RATES")]
    pub targets: Vec<f64>,
}

#[cfg(feature = "amqp")]
#[derive(Args)]
pub(super) struct BrokerArgs {
    /// amqp://user:password@host:port/vhost
    #[arg(long = "broker", env = "AMQP_URL", hide_env_values = true)]
    pub url: String,
    /// Prefix of the queue names
    #[arg(long, default_value = "llm-output")]
    pub queue: String,
}
