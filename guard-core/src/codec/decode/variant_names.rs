//! Decodes enum variant names.

use smallvec::SmallVec;

use super::decoder::Decoder;
use super::type_repair::report_type_mismatch;
use crate::codec::keys::{find_normalized_match, matches_normalized};
use crate::codec::validate::Validator;
use crate::codec::variants::VariantMetadata;
use crate::diagnostics::{Change, Code, Description, RepairRule, quoting};
use crate::json::Token;

/// Consumes the current value if it is exactly the name of one of `variants`, and returns the variant index.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn consume_exact_variant(decoder: &mut Decoder<'_>, variants: &[VariantMetadata]) -> Option<usize> {
    decoder.seek_value_if(|byte| byte == b'"');
    decoder.reader.eat_any_name(variants, |variant| &variant.encoded_name)
}

/// Consumes the current value, and returns the index of the variant that it names.
#[inline]
pub(crate) fn decode_variant_name(decoder: &mut Decoder<'_>, variants: &[VariantMetadata]) -> Option<usize> {
    consume_exact_variant(decoder, variants).or_else(|| decode_inexact_variant(decoder, variants))
}

#[inline(never)]
pub(crate) fn decode_inexact_variant(decoder: &mut Decoder<'_>, variants: &[VariantMetadata]) -> Option<usize> {
    let (token, start) = (decoder.reader.peek_token(), decoder.reader.pos);
    let text = match token {
        Token::String => decoder.reader.parse_string()?,
        Token::BareWord => {
            let bare_word = decoder.reader.parse_bare_word()?;
            decoder.reader.record_repair(RepairRule::BareWord, start, Change::Quoted);
            bare_word.into()
        }
        _ => {
            report_type_mismatch(decoder, &|| VariantMetadata::describe_expected(variants));
            return None;
        }
    };
    // A near miss is not an unknown name. Lenient mode repairs it, and strict mode must not read it differently.
    let is_known = |variant: &VariantMetadata| {
        variant.repairs.contains(&&*text)
            || std::iter::once(&variant.name).chain(variant.aliases).any(|name| matches_normalized(&text, name))
    };
    if let Some(index) = variants.iter().position(|variant| variant.is_other)
        && token == Token::String
        && decoder.reader.allows(RepairRule::Approved)
        && !variants.iter().any(is_known)
    {
        let change = Change::explicit(quoting::quote(&text), variants[index].encoded_name.text);
        decoder.reader.record_repair(RepairRule::Approved, start, change);
        return Some(index);
    }
    find_variant(decoder, variants, &text, start)
}

/// Returns the index of the variant named `text`, which spans from `start` to the current position.
pub(crate) fn find_variant(
    decoder: &mut Decoder<'_>,
    variants: &[VariantMetadata],
    text: &str,
    start: usize,
) -> Option<usize> {
    if let Some(index) = VariantMetadata::find_index(variants, text) {
        return Some(index);
    }
    let find_listed = |rule, get_names: fn(&VariantMetadata) -> &[&str]| {
        variants
            .iter()
            .position(|variant| get_names(variant).contains(&text))
            .filter(|_| decoder.reader.allows(rule))
            .map(|index| (index, rule))
    };
    let find_normalized = || {
        let names = variants.iter().enumerate().flat_map(|(index, variant)| {
            std::iter::once(&variant.name).chain(variant.aliases).map(move |name| (*name, index))
        });
        decoder
            .reader
            .allows(RepairRule::EnumSpelling)
            .then(|| find_normalized_match(text, names))?
            .map(|index| (index, RepairRule::EnumSpelling))
    };
    let found = find_listed(RepairRule::Alias, |variant| variant.aliases)
        .or_else(|| find_listed(RepairRule::Approved, |variant| variant.repairs))
        .or_else(find_normalized);
    match found {
        Some((index, rule)) => decoder.reader.diagnostics.record_repair(rule, start..decoder.reader.pos, || {
            Change::explicit(quoting::quote(text), variants[index].encoded_name.text)
        }),
        None => decoder.validate_span(decoder.span_from(start), |validator| {
            let names: SmallVec<[_; 8]> = variants.iter().map(|variant| variant.encoded_name.text).collect();
            validator.report_issue(
                Code::Enum,
                validator.describe_nearest(&names, text),
                Description::from_excerpt(text),
            );
        }),
    }
    found.map(|(index, _)| index)
}

/// Reports a program-supplied value whose variant serde skips.
pub fn report_skipped_variant(validator: &mut Validator<'_, '_>, variants: &[VariantMetadata]) -> bool {
    validator.report_issue(Code::Enum, VariantMetadata::describe_expected(variants), Description::default());
    false
}
