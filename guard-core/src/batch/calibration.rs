//! Chooses the confidence threshold that bounds the rate of wrong values among the accepted.
//!
//! Thresholds are tested from high to low with an exact binomial test, until one fails. That needs no correction for the
//! number of tests. One early error would end the sequence, so it starts at several points, which share the error
//! probability.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::error::BatchError;
use super::results::{StoredRecord, read_records};
use super::score::Score;
use crate::retry::Audit;

const CONFIDENCE_LEVEL: f64 = 0.95;
/// The fractions of the valid rows at which a sequence starts.
const START_FRACTIONS: [f64; 3] = [0.0, 0.25, 0.5];
const ERROR_PROBABILITY: f64 = (1.0 - CONFIDENCE_LEVEL) / START_FRACTIONS.len() as f64;
const MAX_THRESHOLD_COUNT: usize = 1000;

/// A threshold for [`Guard::min_confidence`](crate::Guard::min_confidence), and what it did to the labelled rows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Calibration {
    /// The threshold.
    pub min_confidence: f64,
    /// Number of labelled rows.
    pub rows: usize,
    /// Number of rows that the threshold accepts.
    pub accepted: usize,
    /// Number of those that are wrong.
    pub wrong_accepted: usize,
    /// Fraction of rows that are invalid or below the threshold.
    pub declined_rate: f64,
    /// Upper bound on the rate of wrong values among the accepted. It is at most the requested rate.
    pub error_rate_bound: f64,
    /// Probability that the requested rate holds for new rows from the same source: 0.95.
    pub confidence_level: f64,
}

/// The labelled rows support no threshold.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum CalibrationError {
    /// Even with no error, there are too few rows to show the rate.
    #[error(
        "too few rows: {valid_count} have a valid `gold` and may be accepted, and this error rate needs at least {required_count} that are all right"
    )]
    TooFewRows {
        /// Number of rows that have a confidence.
        valid_count: usize,
        /// The smallest number that could show the rate.
        required_count: usize,
    },
    /// The most confident rows have too many errors.
    #[error("no threshold shows this error rate; the lowest bound is {:.1}%, so label more rows or allow a higher rate", .best_bound * 100.0)]
    TooManyErrors {
        /// The lowest upper bound of the thresholds that a sequence starts at.
        best_bound: f64,
    },
}

/// Returns the Clopper-Pearson upper bound on a rate, after `error_count` errors in `count` trials.
fn compute_upper_bound(error_count: usize, count: usize) -> f64 {
    if error_count >= count {
        return 1.0;
    }
    let distribution = statrs::distribution::Beta::new(error_count as f64 + 1.0, (count - error_count) as f64);
    distribution.map_or(1.0, |beta| statrs::distribution::ContinuousCDF::inverse_cdf(&beta, 1.0 - ERROR_PROBABILITY))
}

impl Calibration {
    /// Returns the lowest threshold for which at most `max_error_rate` of the accepted values are wrong, with 95%
    /// confidence. Each row is its confidence and whether its value is right, or `None` if it has no valid value.
    ///
    /// # Errors
    /// The rows are too few, or the most confident of them have too many errors.
    pub fn compute(rows: &[Option<(f64, bool)>], max_error_rate: f64) -> Result<Self, CalibrationError> {
        let mut valid: Vec<_> = rows.iter().flatten().filter(|(confidence, _)| !confidence.is_nan()).collect();
        valid.sort_by(|a, b| b.0.total_cmp(&a.0));
        let required_count =
            (ERROR_PROBABILITY.ln() / (-max_error_rate.clamp(1e-12, 1.0)).ln_1p()).ceil().max(1.0) as usize;
        if valid.len() < required_count {
            return Err(CalibrationError::TooFewRows { valid_count: valid.len(), required_count });
        }
        let (mut candidates, mut wrong_accepted, step) =
            (Vec::<Self>::new(), 0, valid.len().div_ceil(MAX_THRESHOLD_COUNT));
        for (accepted, &&(min_confidence, is_right)) in (1..).zip(&valid) {
            wrong_accepted += usize::from(!is_right);
            let is_boundary = valid.get(accepted).is_none_or(|next| next.0 < min_confidence);
            let is_spaced =
                accepted == valid.len() || candidates.last().is_none_or(|last| accepted >= last.accepted + step);
            if is_boundary && is_spaced && accepted >= required_count {
                candidates.push(Self {
                    min_confidence,
                    rows: rows.len(),
                    accepted,
                    wrong_accepted,
                    declined_rate: 1.0 - accepted as f64 / rows.len() as f64,
                    error_rate_bound: compute_upper_bound(wrong_accepted, accepted),
                    confidence_level: CONFIDENCE_LEVEL,
                });
            }
        }
        let run_sequence = |fraction: &f64| {
            let sequence =
                candidates.iter().skip_while(|candidate| (candidate.accepted as f64) < fraction * valid.len() as f64);
            sequence.take_while(|candidate| candidate.error_rate_bound <= max_error_rate).last()
        };
        let best = START_FRACTIONS.iter().filter_map(run_sequence).max_by_key(|candidate| candidate.accepted);
        let start_bounds = START_FRACTIONS.iter().filter_map(|fraction| {
            candidates.iter().find(|candidate| candidate.accepted as f64 >= fraction * valid.len() as f64)
        });
        best.copied().ok_or_else(|| CalibrationError::TooManyErrors {
            best_bound: start_bounds.map(|candidate| candidate.error_rate_bound).fold(1.0, f64::min),
        })
    }

    /// Reads the rows for [`compute`](Self::compute): those of an output directory that have a `gold`. The batch must
    /// have run with a minimum confidence of 0.
    ///
    /// # Errors
    /// The directory cannot be read.
    pub fn read_rows(output_directory: impl AsRef<Path>) -> Result<Vec<Option<(f64, bool)>>, BatchError> {
        #[derive(Deserialize)]
        struct ScoredRecord {
            row: u64,
            score: Option<Score>,
            audit: Option<Audit>,
        }
        impl StoredRecord for ScoredRecord {
            fn get_row_number(&self) -> u64 {
                self.row
            }
        }
        let mut rows = Vec::new();
        read_records(output_directory.as_ref(), |record: ScoredRecord, passed| {
            let confidence = record.audit.and_then(|audit| audit.attempts.last()?.confidence).filter(|_| passed);
            rows.extend(record.score.map(|score| confidence.map(|confidence| (confidence, score.is_right()))));
        })?;
        Ok(rows)
    }
}

impl fmt::Display for Calibration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "--min-confidence {}", self.min_confidence)?;
        writeln!(
            f,
            "It accepts {} of {} rows, {} of them wrong, and declines {:.1}%.",
            self.accepted,
            self.rows,
            self.wrong_accepted,
            self.declined_rate * 100.0
        )?;
        write!(
            f,
            "Upper bound on wrong values among the accepted: {:.1}%, at {:.0}% confidence.",
            self.error_rate_bound * 100.0,
            self.confidence_level * 100.0
        )
    }
}
