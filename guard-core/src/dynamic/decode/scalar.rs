//! Decodes strings and numbers, and validates `enum` and `const`.

use std::borrow::Cow;

use serde_json::{Number, Value};

use super::pass::{Need, Pass, fill_slot};
use crate::codec::{Decoder, Encode, Encoder, Validator, describe_json, describe_number, find_normalized_match};
use crate::diagnostics::{Change, Code, Description, Phrase, RepairRule, quoting};
use crate::dynamic::plan::{Keywords, Node, NodeId, Rounding, TypeSet};
use crate::dynamic::tree::JsonTree;
use crate::impls::{is_underflow, may_be_rounded_integer, parse_exact_number, read_string_slow};
use crate::json::{parse_exact_decimal, parse_exact_integer};
use crate::rules::{Num, Predicate};

/// Decodes a value by the node `id` into `slot`, with an inline fast path for a valid string, integer or boolean.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn decode_child<T: JsonTree>(
    pass: &mut Pass<'_, T>,
    decoder: &mut Decoder<'_>,
    id: NodeId,
    need: Need,
    slot: &mut T,
) -> bool {
    let (byte, start) = (decoder.reader.peek(), decoder.reader.pos);
    if let Node::Keywords(keywords) = &pass.plan.nodes[id] {
        match byte {
            b'"' if keywords.types.contains(TypeSet::STRING) => {
                if let Some(text) = decoder.reader.parse_plain_string()
                    && !text.is_empty()
                    && accepts_text(keywords, text)
                {
                    return !need.should_build(decoder)
                        || fill_slot(slot, T::from_scalar(Value::String(Box::<str>::from(text).into())));
                }
            }
            b'0'..=b'9' if keywords.types.contains(TypeSet::INTEGER) => {
                if let Some(number) = read_plain_integer(decoder, keywords) {
                    return fill_slot(slot, T::from_scalar(Value::Number(number)));
                }
            }
            b't' | b'f'
                if keywords.types.contains(TypeSet::BOOLEAN)
                    && keywords.values.is_none()
                    && (decoder.reader.eat_literal(b"true") || decoder.reader.eat_literal(b"false")) =>
            {
                return fill_slot(slot, T::from_scalar(Value::Bool(byte == b't')));
            }
            _ => {}
        }
        decoder.reader.pos = start;
    }
    (pass.decode_node)(pass, decoder, id, need, slot)
}

/// Returns true only if `text` is valid. It may return false for a valid one whose length is near a limit.
#[cfg_attr(not(debug_assertions), inline(always))]
fn accepts_text(keywords: &Keywords, text: &str) -> bool {
    let (min, max) = keywords.scalar_rules.fast_path().bytes;
    min <= text.len()
        && text.len() <= max
        && keywords.values.as_ref().is_none_or(|values| values.strings.find(text).is_some())
        && keywords.predicates.iter().all(|predicate| predicate.accepts_text(text))
        && keywords.advisory_format.is_none_or(|format| format.accepts_text(text))
}

/// Reads a short integer that is in range, if no other rule applies. The caller restores the position on `None`.
#[cfg_attr(not(debug_assertions), inline(always))]
fn read_plain_integer(decoder: &mut Decoder<'_>, keywords: &Keywords) -> Option<Number> {
    let (value, (min, max)) = (decoder.reader.parse_plain_integer()?, keywords.scalar_rules.fast_path().integers);
    Number::from_i128(value)
        .filter(|_| min <= value && value <= max && keywords.values.is_none() && keywords.predicates.is_empty())
}

#[inline]
pub(super) fn decode_string<T: JsonTree>(
    pass: &mut Pass<'_, T>,
    decoder: &mut Decoder<'_>,
    keywords: &Keywords,
) -> Option<T> {
    let start = decoder.reader.pos;
    let text = match decoder.reader.parse_plain_string() {
        Some(text) => Cow::Borrowed(text),
        None => read_string_slow(decoder, &keywords.scalar_rules).ok()??,
    };
    build_string(pass, decoder, keywords, text, start)
}

/// Repairs the spelling of `text`, which was read from `start`, and validates it.
#[inline(never)]
pub(super) fn build_string<'t, T: JsonTree>(
    pass: &mut Pass<'_, T>,
    decoder: &mut Decoder<'_>,
    keywords: &'t Keywords,
    mut text: Cow<'t, str>,
    start: usize,
) -> Option<T> {
    let mut violated_values = keywords.values.as_ref().filter(|values| values.strings.find(&text).is_none());
    if let Some(values) = violated_values.filter(|_| decoder.reader.allows(RepairRule::EnumSpelling))
        && let Some(name) = find_normalized_match(&text, values.strings.iter().map(|(name, _)| (name, name)))
    {
        let change = Change::explicit(quoting::quote(&text), quoting::quote(name));
        decoder.reader.record_repair(RepairRule::EnumSpelling, start, change);
        (text, violated_values, pass.coercion_count) = (name.into(), None, pass.coercion_count + 1);
    }
    let is_valid = decoder.validate_span(decoder.span_from(start), |validator| {
        let describe_actual = || Description::from_excerpt(&text);
        let is_valid = validator.validate_text(&text, &keywords.scalar_rules)
            & validate_predicates(validator, keywords, describe_actual, |predicate| predicate.accepts_text(&text));
        if let Some(format) = keywords.advisory_format.filter(|format| !format.accepts_text(&text)) {
            let was_warning = std::mem::replace(&mut validator.diagnostics.is_warning_mode, true);
            validator.report_issue(Code::Format, format.describe(), describe_actual());
            validator.diagnostics.is_warning_mode = was_warning;
        }
        if let Some(values) = violated_values {
            let expected = validator.describe_nearest(&values.json, &text);
            validator.report_issue(Code::Enum, expected, describe_actual());
        }
        is_valid && violated_values.is_none()
    });
    is_valid.then(|| T::from_scalar(Value::String(text.into_owned())))
}

fn validate_predicates(
    validator: &mut Validator<'_, '_>,
    keywords: &Keywords,
    describe_actual: impl Fn() -> Description,
    accepts: impl Fn(&dyn Predicate) -> bool,
) -> bool {
    validator.report_violations(describe_actual, |report| {
        for predicate in keywords.predicates.iter().filter(|predicate| !accepts(&***predicate)) {
            report(predicate.get_code(), predicate.describe(), None);
        }
    })
}

#[inline]
pub(super) fn decode_number<T: JsonTree>(decoder: &mut Decoder<'_>, keywords: &Keywords) -> Option<T> {
    let (start, bounds) = (decoder.reader.pos, keywords.scalar_rules.fast_path());
    let is_plain_fraction = keywords.values.is_none()
        && keywords.predicates.is_empty()
        && keywords.types.contains(TypeSet::FRACTION)
        && matches!(keywords.rounding, Rounding::Fractions | Rounding::Always);
    let number = read_plain_integer(decoder, keywords).or_else(|| {
        let value =
            (is_plain_fraction && decoder.reader.pos == start).then(|| decoder.reader.parse_plain_float())??;
        Number::from_f64(value).filter(|_| bounds.floats.0 <= value && value <= bounds.floats.1 && value.abs() < 1e15)
    });
    if let Some(number) = number {
        return Some(T::from_scalar(Value::Number(number)));
    }
    decoder.reader.pos = start;
    let text = decoder.reader.parse_number()?;
    build_number(decoder, keywords, &text, start)
}

/// Converts the JSON number `text`, or returns the code and the expected value of an issue.
fn convert_number(decoder: &Decoder<'_>, keywords: &Keywords, text: &str) -> Result<Number, (Code, Description)> {
    let is_integer_literal = !text.contains(['.', 'e', 'E']);
    let is_integer = is_integer_literal
        || parse_exact_decimal(text).is_some_and(|(_, digits, exponent)| exponent >= 0 || digits == 0);
    let mut exact = parse_exact_number(text).filter(|_| !may_be_rounded_integer(decoder, text));
    if !keywords.types.contains(TypeSet::FRACTION) {
        if !is_integer || !is_integer_literal && !keywords.accepts_zero_fraction {
            return Err((Code::Type, keywords.describe_expected()));
        }
        // `34.0` becomes the integer 34.
        let integer = parse_exact_integer(text).and_then(|(is_negative, magnitude)| {
            Number::from_i128(i128::try_from(magnitude).ok()? * if is_negative { -1 } else { 1 })
        });
        exact = exact.map(|number| integer.unwrap_or(number));
    }
    let float: f64 = text.parse().unwrap_or(f64::NAN);
    if keywords.rounding == Rounding::ToSingle
        && ((float as f32).is_infinite() || is_underflow(text, (float as f32).into()))
    {
        return Err((Code::Range, Phrase::SinglePrecision.into()));
    }
    let nearest = || {
        let is_lossless =
            is_integer_literal && parse_exact_decimal(&Num::Float(float).to_string()) == parse_exact_decimal(text);
        let may_round =
            keywords.rounding >= if is_integer && !is_lossless { Rounding::Always } else { Rounding::Fractions };
        Number::from_f64(float).filter(|_| may_round && !is_underflow(text, float))
    };
    exact.or_else(nearest).ok_or((Code::Range, Phrase::ExactNumber.into()))
}

/// Converts and validates the JSON number `text`, which was read from `start`.
#[inline(never)]
pub(super) fn build_number<T: JsonTree>(
    decoder: &mut Decoder<'_>,
    keywords: &Keywords,
    text: &str,
    start: usize,
) -> Option<T> {
    let report = |decoder: &mut Decoder<'_>, (code, expected)| {
        decoder.report_issue(code, start, expected, describe_number(text))
    };
    let number = convert_number(decoder, keywords, text).map_err(|issue| report(decoder, issue)).ok()?;
    let is_valid = decoder.validate_span(decoder.span_from(start), |validator| {
        let accepts = |predicate: &dyn Predicate| predicate.accepts_number(&number.to_string());
        validator.validate_number(Num::from_json(&number), &keywords.scalar_rules)
            & validate_predicates(validator, keywords, || describe_number(text), accepts)
    });
    let value = T::from_scalar(Value::Number(number));
    (is_valid & validate_other_value(decoder, keywords, &value, start)).then_some(value)
}

/// Validates a `value` that is not a string against `enum` and `const`.
#[inline(never)]
pub(super) fn validate_other_value(
    decoder: &mut Decoder<'_>,
    keywords: &Keywords,
    value: &dyn Encode,
    start: usize,
) -> bool {
    let Some(values) = &keywords.values else { return true };
    let json = Encoder::encode_canonical(value);
    let is_allowed = values.others.contains(&json);
    if !is_allowed {
        decoder.report_issue(Code::Enum, start, keywords.describe_expected(), describe_json(&json));
    }
    is_allowed
}
