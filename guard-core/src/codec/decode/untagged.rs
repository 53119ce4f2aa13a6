//! Decodes untagged enums: every variant is tried, and exactly one must match.

use std::any::TypeId;

use super::decoder::{Decode, Decoder, Payload};
use super::type_repair::report_type_mismatch;
use super::variant_cache::VariantSelection;
use crate::diagnostics::{Code, Description, Issue, Phrase, RepairRule, RepairSet};
use crate::json::{Halt, Limits, Token};
use crate::rules::Rules;

pub fn decode_untagged<T: Decode>(decoder: &mut Decoder<'_>, variant_count: usize, payload: Payload<T>) -> Option<T> {
    let mut value = None;
    let mut decode_variant =
        |decoder: &mut Decoder<'_>, index| payload(decoder, index, None).map(|decoded| value = Some(decoded)).is_some();
    let variants = Variants {
        key: (TypeId::of::<T>(), 0),
        count: variant_count,
        is_exclusive: true,
        describe_expected: &|| T::describe_expected(&Rules::NONE),
    };
    let is_valid = select_variant(decoder, &variants, &mut decode_variant);
    value.filter(|_| is_valid)
}

/// The variants of an untagged enum or of a union.
pub(crate) struct Variants<'a> {
    /// Identifies the set in the variant cache.
    pub key: (TypeId, usize),
    pub count: usize,
    /// Whether a value must match exactly one variant. A repaired value always must.
    pub is_exclusive: bool,
    pub describe_expected: &'a dyn Fn() -> Description,
}

pub(crate) fn select_variant(
    decoder: &mut Decoder<'_>,
    variants: &Variants<'_>,
    decode_variant: &mut dyn FnMut(&mut Decoder<'_>, usize) -> bool,
) -> bool {
    let (token, start, allowed) = (decoder.reader.peek_token(), decoder.reader.pos, decoder.reader.allowed);
    let key = (start, variants.key, allowed);
    let cached = decoder.variant_cache.as_ref().and_then(|cache| cache.selections.get(&key)).copied();
    let selection = match cached {
        Some(selection) => selection,
        None => {
            // A variant that matches without coercion takes precedence over one that requires it.
            let without_coercions = allowed.difference(RepairSet::COERCIONS);
            let (mut selection, mut decoded) =
                try_variants(decoder, variants.count, variants.is_exclusive, without_coercions, decode_variant);
            if decoded.is_none() && without_coercions != allowed && !matches!(selection, VariantSelection::Ambiguous) {
                decoder.reader.rewind(start);
                // A number that violates the rules of one variant must not pass as the string of another.
                let has_matching_type = matches!(selection, VariantSelection::Closest { .. });
                let repairs = if has_matching_type { allowed.without(RepairRule::IntegerAsString) } else { allowed };
                let repaired = try_variants(decoder, variants.count, true, repairs, decode_variant);
                if repaired.1.is_some() || matches!(selection, VariantSelection::TypeMismatch) {
                    (selection, decoded) = repaired;
                }
            }
            if decoder.reader.diagnostics.is_suppressed && matches!(token, Token::Object | Token::Array) {
                decoder.variant_cache.get_or_insert_default().selections.insert(key, selection);
            }
            match decoded {
                Some(DecodedVariant { end, has_suppressed_diagnostics })
                    if !has_suppressed_diagnostics || decoder.reader.diagnostics.is_suppressed =>
                {
                    decoder.reader.diagnostics.has_suppressed_diagnostics |= has_suppressed_diagnostics;
                    decoder.reader.rewind(end);
                    return !decoder.reader.is_halted();
                }
                _ => selection,
            }
        }
    };
    decoder.reader.rewind(start);
    match selection {
        _ if decoder.reader.is_halted() => {}
        // An enclosing speculative pass needs only the issue count.
        VariantSelection::Closest { issue_count, end, .. } if decoder.reader.diagnostics.is_suppressed => {
            decoder.reader.diagnostics.issue_count += issue_count;
            decoder.reader.rewind(end);
        }
        VariantSelection::Match(index, repairs) if decoder.reader.diagnostics.is_suppressed => {
            return decode_again(decoder, |decoder| {
                with_repairs(decoder, repairs, |decoder| decode_variant(decoder, index))
            });
        }
        VariantSelection::Match(index, repairs) | VariantSelection::Closest { index, repairs, .. } => {
            return with_repairs(decoder, repairs, |decoder| decode_variant(decoder, index));
        }
        VariantSelection::TypeMismatch => report_type_mismatch(decoder, variants.describe_expected),
        VariantSelection::Ambiguous => {
            let actual = decoder.reader.skip_and_describe();
            decoder.report_issue(Code::Ambiguous, start, Phrase::OneVariant, actual);
        }
    }
    false
}

/// Decodes each variant speculatively, with `repairs` allowed.
fn try_variants(
    decoder: &mut Decoder<'_>,
    variant_count: usize,
    is_exclusive: bool,
    repairs: RepairSet,
    decode_variant: &mut dyn FnMut(&mut Decoder<'_>, usize) -> bool,
) -> (VariantSelection, Option<DecodedVariant>) {
    let start = decoder.reader.pos;
    let (mut selection, mut decoded, mut min_issue_count) = (VariantSelection::TypeMismatch, None, usize::MAX);
    for index in 0..variant_count {
        decoder.reader.rewind(start);
        decoder.type_mismatch_offset = usize::MAX;
        let allocated_bytes = decoder.validation.allocated_bytes;
        let attempt = decoder
            .decode_speculatively(|decoder| with_repairs(decoder, repairs, |decoder| decode_variant(decoder, index)));
        if !attempt.result || attempt.has_suppressed_diagnostics && !decoder.reader.diagnostics.is_suppressed {
            decoder.validation.allocated_bytes = allocated_bytes;
        }
        if attempt.result && decoded.is_some() {
            return (VariantSelection::Ambiguous, None);
        } else if attempt.result {
            (selection, decoded) = (
                VariantSelection::Match(index, repairs),
                Some(DecodedVariant {
                    end: decoder.reader.pos,
                    has_suppressed_diagnostics: attempt.has_suppressed_diagnostics,
                }),
            );
            if !is_exclusive {
                break;
            }
        } else if decoded.is_none() && decoder.type_mismatch_offset != start && attempt.issue_count < min_issue_count {
            selection =
                VariantSelection::Closest { index, repairs, issue_count: attempt.issue_count, end: decoder.reader.pos };
            min_issue_count = attempt.issue_count;
        }
    }
    (selection, decoded)
}

/// Decodes a value that an earlier variant of an enclosing enum already decoded. In a recursive type this
/// costs O(depth × size), so the total number of repeated bytes is limited.
fn decode_again(decoder: &mut Decoder<'_>, decode: impl FnOnce(&mut Decoder<'_>) -> bool) -> bool {
    let (start, repeated_bytes) = (decoder.reader.pos, decoder.variant_cache.get_or_insert_default().repeated_bytes);
    let is_valid = decode(decoder);
    // This span includes those of the nested calls.
    let repeated_bytes = repeated_bytes + (decoder.reader.pos - start);
    decoder.variant_cache.get_or_insert_default().repeated_bytes = repeated_bytes;
    if repeated_bytes > Limits::get_max_repeated_bytes(decoder.reader.text.len()) {
        decoder.reader.fail(Halt::Limit, Issue::new(Code::TooLarge, start..start, Phrase::LessNesting));
    }
    is_valid && !decoder.reader.is_halted()
}

fn with_repairs<R>(
    decoder: &mut Decoder<'_>,
    repairs: RepairSet,
    decode_variant: impl FnOnce(&mut Decoder<'_>) -> R,
) -> R {
    let allowed = std::mem::replace(&mut decoder.reader.allowed, repairs);
    let result = decode_variant(decoder);
    decoder.reader.allowed = allowed;
    result
}

/// Describes the expected value when no variant has the JSON type of the input.
pub fn describe_any_of(variants: &[Description]) -> Description {
    Description::any_of(variants)
}

/// The result of decoding the one matching variant.
struct DecodedVariant {
    end: usize,
    has_suppressed_diagnostics: bool,
}
