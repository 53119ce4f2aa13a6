//! The confidence of a value and of its fields, from log probabilities or from agreement between replies.

mod agreement;
mod alignment;
mod forced_values;
mod from_logprobs;
mod scores;

pub(super) use agreement::measure_agreement;
pub(super) use from_logprobs::{Measurement, measure_logprobs};
pub use scores::{Confidence, ConfidenceSource, FieldConfidence};
