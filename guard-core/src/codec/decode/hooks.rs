//! Decodes a value with the hooks of its rules: redaction, custom repairs, facts and warnings.

use super::custom_repair::decode_with_custom_repairs;
use super::decoder::{Decode, DecodeTarget, Decoder};
use super::shared_object::SharedObject;
use crate::rules::Rules;

/// Decodes one value and validates it against all of `rules`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn decode_value<T: Decode>(decoder: &mut Decoder<'_>, rules: &Rules) -> Option<T> {
    if !rules.fast_path().has_hooks {
        return T::decode(decoder, rules);
    }
    let mut value = None;
    if decode_with_hooks(decoder, &mut value, rules) { value } else { None }
}

pub(crate) fn decode_with_hooks(decoder: &mut Decoder<'_>, target: &mut dyn DecodeTarget, rules: &Rules) -> bool {
    decoder.with_redaction(rules.sensitive, |decoder| {
        let (start, checkpoint) = (decoder.seek_value(), decoder.reader.diagnostics.checkpoint());
        let is_decoded = decode_with_custom_repairs(decoder, target, rules);
        decoder.validate_span(decoder.span_from(start), |validator| {
            if !is_decoded && let Some(expected) = validator.describe_fact_values(rules, target.accepts_null()) {
                validator.diagnostics.replace_expected(checkpoint, &expected);
            }
            is_decoded && target.get_value().is_some_and(|value| validator.validate_facts_and_warnings(value, rules))
        })
    })
}

/// Decodes the inner value of a newtype with its `own_rules` and the `outer_rules` of the enclosing field.
#[inline]
pub fn decode_newtype<T: Decode>(decoder: &mut Decoder<'_>, own_rules: &Rules, outer_rules: &Rules) -> Option<T> {
    let start = decoder.seek_value();
    let value: T = decode_value(decoder, own_rules)?;
    decoder.value_start = start;
    decoder.validate(|validator| value.validate_rules(validator, outer_rules)).then_some(value)
}

/// Like [`decode_newtype`], for a newtype with rules on both its field and its type.
pub fn decode_layered_newtype<T: Decode>(
    decoder: &mut Decoder<'_>,
    field_rules: &Rules,
    type_rules: &Rules,
    outer_rules: &Rules,
) -> Option<T> {
    let with_type_repairs = field_rules.with_repairs(type_rules.repairs).with_repair_function(type_rules.repair_with);
    let has_repairs = !field_rules.repairs.is_empty() || field_rules.repair_with.is_some();
    let value = decode_newtype(decoder, &if has_repairs { *field_rules } else { with_type_repairs }, outer_rules)?;
    decoder.validate(|validator| validator.validate_all_rules(&value, type_rules)).then_some(value)
}

/// Decodes the inner value of a newtype from an object that other types may share.
pub fn decode_newtype_members<T: Decode>(
    decoder: &mut Decoder<'_>,
    shared: Option<&mut SharedObject>,
    field_rules: &Rules,
    type_rules: &Rules,
) -> Option<T> {
    let start = decoder.reader.pos;
    let value = decoder.with_redaction(field_rules.sensitive, |decoder| T::decode_members(decoder, shared))?;
    let is_valid = decoder.validate_span(decoder.span_from(start), |validator| {
        validator.validate_all_rules(&value, field_rules) && validator.validate_all_rules(&value, type_rules)
    });
    is_valid.then_some(value)
}
