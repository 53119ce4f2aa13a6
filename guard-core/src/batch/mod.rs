//! Validates the rows of a JSON Lines, CSV or TSV file against a contract, and writes a resumable output directory.
//!
//! ```no_run
//! use llm_output::LlmOutput;
//! use llm_output::batch::{Batch, Report};
//! use llm_output::providers::HttpModel;
//!
//! #[derive(LlmOutput)]
//! struct Topic {
//!     name: String,
//! }
//!
//! let model = HttpModel::from_env("openai/gpt-5-mini")?;
//! Batch::new(Topic::contract()).model(model).concurrency(16).run("rows.jsonl", "out")?;
//! println!("{}", Report::read("out")?);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod attachments;
mod calibration;
mod config;
mod error;
mod executor;
mod export;
mod files;
mod input;
mod lines;
mod manifest;
mod output_directory;
mod provenance;
mod quotes;
mod rate_limiter;
mod record;
mod report;
mod results;
mod run;
mod score;
mod stored_rows;
mod table;

pub use crate::contract::{AnyContract, ContextFromJson};
pub use calibration::{Calibration, CalibrationError};
pub use error::BatchError;
pub use export::{ExportFormat, export};
pub use output_directory::Summary;
pub use report::{Count, ModelTotals, Report, Targets};
pub use run::Batch;
#[cfg(all(feature = "cli", feature = "amqp"))]
pub(crate) use run::block_on;
pub use score::Accuracy;
#[cfg(feature = "amqp")]
pub(crate) use {
    config::{ExecutorConfig, define_config_setters},
    executor::{AttemptResult, RowExecutor, RowProgress},
    input::Row,
    manifest::{ContractIdentity, Manifest},
    output_directory::OutputDirectory,
    record::{Record, Recorder},
};
