//! Applies the fallback value of a missing field, or reports the field as missing.

use super::decoder::{Decode, Decoder};
use crate::codec::encode::Encoder;
use crate::codec::keys::Field;
use crate::codec::validate::Validate;
use crate::diagnostics::{Change, Code, Description, RepairRule};
use crate::rules::Rules;

/// The approximate size of the repair record for one default value, including its path.
const REPAIR_RECORD_BYTES: usize = 256;

/// A field that is absent from the reply.
pub(crate) struct MissingField {
    pub field: &'static Field,
    pub start: usize,
    pub is_unterminated: bool,
}

impl MissingField {
    /// Returns `default` if it satisfies the rules of the field.
    #[inline(never)]
    pub fn apply_default<T: Decode>(self, decoder: &mut Decoder<'_>, default: T) -> Option<T> {
        self.validate_fallback(decoder, Some(&default), true, T::NULLABLE, T::describe_expected).then_some(default)
    }

    /// Returns whether [`Decode::from_missing_field`] provides a valid value for the field.
    #[cold]
    #[inline(never)]
    pub fn validate_implicit_fallback<T: Decode>(self, decoder: &mut Decoder<'_>) -> bool {
        self.validate_fallback(
            decoder,
            T::from_missing_field().as_ref().map(|value| value as _),
            false,
            T::NULLABLE,
            T::describe_expected,
        )
    }

    /// Returns whether the fallback `value` exists and satisfies the rules of the field. Otherwise reports the
    /// field as missing.
    pub fn validate_fallback(
        self,
        decoder: &mut Decoder<'_>,
        value: Option<&dyn Validate>,
        is_default: bool,
        is_nullable: bool,
        describe_expected: fn(&Rules) -> Description,
    ) -> bool {
        let (rules, end) = (self.field.rules, decoder.reader.pos);
        if self.is_unterminated {
            decoder.reader.fail_truncated();
        }
        if is_default {
            decoder.count_allocation(REPAIR_RECORD_BYTES);
        }
        if decoder.reader.is_halted() {
            return false;
        }
        let value = value.filter(|value| decoder.validate(|validator| validator.accepts(*value, rules)));
        decoder.with_field(self.field.name, |decoder| match value {
            Some(value) if is_default => decoder.with_redaction(rules.sensitive, |decoder| {
                decoder
                    .reader
                    .diagnostics
                    .record_repair(RepairRule::Default, end..end, || Change::explicit("", Encoder::encode_json(value)));
            }),
            Some(_) => {}
            None => {
                let expected = decoder
                    .validate(|validator| validator.describe_fact_values(rules, is_nullable))
                    .unwrap_or_else(|| describe_expected(rules));
                decoder.report_issue(Code::Missing, self.start, expected, Description::default());
            }
        });
        value.is_some()
    }
}
