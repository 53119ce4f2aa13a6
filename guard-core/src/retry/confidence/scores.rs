//! The result of a confidence measurement.

use serde::Serialize;

use crate::diagnostics::Path;

/// How sure the model was of a value. The scores rank values; use `calibrate` to turn one into an error rate.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Confidence {
    /// The lowest score of any field, from 0 to 1.
    pub value: f64,
    /// What the scores are from.
    pub source: ConfidenceSource,
    /// A score for each scalar, for each optional field that was left out, and for the end of each list.
    pub fields: Vec<FieldConfidence>,
}

/// The evidence behind a [`Confidence`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ConfidenceSource {
    /// The probability of the least likely token of the field.
    Logprobs,
    /// The fraction of the other replies that have the same value for the field.
    Agreement,
}

/// The confidence of one field.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct FieldConfidence {
    /// JSON path of the field. A map key is `[*]`.
    pub path: Path,
    /// The score, from 0 to 1.
    pub value: f64,
}

impl Confidence {
    pub(super) fn new(source: ConfidenceSource, scores: impl IntoIterator<Item = (Path, f64)>) -> Self {
        let to_field = |(path, score): (Path, f64)| FieldConfidence {
            path: path.to_redacted(),
            value: (score * 1e6).floor() / 1e6,
        };
        let fields: Vec<_> = scores.into_iter().map(to_field).collect();
        Self { value: fields.iter().map(|field| field.value).fold(1.0, f64::min), source, fields }
    }
}
