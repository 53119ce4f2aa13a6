//! The error type of batches and queues.

use std::io;
use std::path::{Path, PathBuf};

use crate::diagnostics::implement_error_debug;
use crate::model::{ErrorKind, ModelError};

/// An error that aborts a run. The next run resumes the unfinished rows.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum BatchError {
    /// A file could not be read or written, for example because the disk is full.
    #[error("{}: {source}", path.display())]
    Io {
        /// Path of the file or directory.
        path: PathBuf,
        /// The underlying I/O error.
        source: io::Error,
    },
    /// The input file is empty, is not JSON Lines or a table with the input column, or changed during the run.
    #[error("{}: {reason}", path.display())]
    Input {
        /// Path of the input file.
        path: PathBuf,
        /// Description of the input error.
        reason: String,
    },
    /// The output directory is locked, belongs to a different batch, or is corrupt.
    #[error("{}: {reason}", path.display())]
    Directory {
        /// Path of the directory, or of the affected file in it.
        path: PathBuf,
        /// Description of the directory error.
        reason: String,
    },
    /// The row at this line number requires a model, but none is configured.
    #[error("line {0} has an `input`, but no model was given")]
    NoModel(u64),
    /// The value passed to `rate_limit` is zero, negative or NaN.
    #[error("rate_limit must be above zero (at least 1e-6), got {0}")]
    RateLimit(f64),
    /// No row can succeed: the API key is invalid, the quota is exceeded, the model does not exist, or the provider
    /// rejects the request regardless of its input.
    #[error("{}: {}", if .0.kind() == ErrorKind::NotRecorded { "cannot replay a row" } else { "the provider rejects every call" }, .0)]
    Provider(ModelError),
    /// The provider was unavailable for longer than `max_outage` allows.
    #[error("the provider is unavailable: {0}")]
    Outage(ModelError),
    /// The cost of the output directory's calls has reached `cost_budget`.
    #[error("the cost {cost:.4} has reached the budget of {budget}; raise it to run the remaining rows")]
    CostBudget {
        /// Cost of this run and of earlier runs.
        cost: f64,
        /// The value passed to `cost_budget`.
        budget: f64,
    },
    /// A `cost_budget` is set, but the model with this name has no prices.
    #[error("a cost budget needs the prices of each model, and `{0}` has none")]
    MissingPrices(String),
    /// A minimum confidence is set, and the confidence cannot be measured.
    #[error("{0}")]
    NoConfidence(String),
    /// A check returned `Fault::error` for many consecutive rows, with this message for the last.
    #[error("a check keeps failing: {0}")]
    Check(String),
    /// The broker is unreachable, or rejected an operation.
    #[error("the broker failed: {0}")]
    Broker(String),
    /// The broker did not confirm an operation within this timeout.
    #[error("the broker sent no confirm within {0:?}; check it for a memory or disk alarm")]
    BrokerTimeout(std::time::Duration),
}

implement_error_debug!(BatchError);

impl BatchError {
    pub(super) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { path: path.to_owned(), source }
    }

    pub(super) fn input(path: &Path, reason: impl Into<String>) -> Self {
        Self::Input { path: path.to_owned(), reason: reason.into() }
    }

    pub(super) fn directory(path: &Path, reason: impl Into<String>) -> Self {
        Self::Directory { path: path.to_owned(), reason: reason.into() }
    }
}
