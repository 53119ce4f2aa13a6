//! Decodes and validates types with `#[serde(from)]` or `#[serde(try_from)]`.

use std::fmt::Display;

use super::decoder::{Decode, Decoder, pad_text};
use crate::codec::encode::{Encode, Encoder};
use crate::codec::validate::Validator;
use crate::diagnostics::{Code, Description, RepairSet};
use crate::rules::Rules;

/// Converts `source`, which was decoded from `start`, to the user's type.
pub fn convert_value<S, T: TryFrom<S, Error: Display>>(
    decoder: &mut Decoder<'_>,
    start: usize,
    source: S,
) -> Option<T> {
    let report = |error: T::Error| {
        decoder.report_issue(
            Code::Conversion,
            start,
            Description::from_message(&error.to_string()),
            Description::default(),
        );
    };
    T::try_from(source).map_err(report).ok()
}

/// Validates a converted value by encoding and decoding it.
pub fn validate_converted<T: Decode>(validator: &mut Validator<'_, '_>, value: &T) -> bool {
    let json = pad_text(&Encoder::encode_all_fields(value));
    let mut decoder = Decoder::new_nested(validator, &json, RepairSet::STRICT);
    let is_valid = T::decode(&mut decoder, &Rules::NONE).is_some();
    decoder.merge_into(validator) && is_valid
}

/// Validates a converted value against `rules`, which apply to its source type `S`.
pub fn validate_source_rules<S: Decode>(validator: &mut Validator<'_, '_>, value: &dyn Encode, rules: &Rules) -> bool {
    let json = Encoder::encode_all_fields(value);
    let mut decoder = Decoder::strict(&json, None);
    decoder.validation.skips_checks = true;
    S::decode(&mut decoder, &Rules::NONE).is_none_or(|source| source.validate_rules(validator, rules))
}
