//! Decodes enums in serde's three tagged representations: external, internal and adjacent.

use super::decoder::{Decode, Decoder, Payload};
use super::flatten::can_repair_key;
use super::object::{END, Members, Slot};
use super::shared_object::{SharedObject, Tag};
use super::type_repair::{expect_object, recover_expected_object, recover_type_mismatch};
use super::variant_names::{consume_exact_variant, decode_inexact_variant, decode_variant_name, find_variant};
use crate::codec::keys::{Object, matches_normalized};
use crate::codec::variants::{Tagging, VariantMetadata, describe_external_variants};
use crate::diagnostics::{Change, Code, Description, Label, Phrase, RepairRule, quoting};
use crate::json::Token;
use crate::rules::Rules;

static NO_FIELDS: Object = Object::new(&[], false);

/// Decodes an enum that has only unit variants.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn decode_unit_enum<T: Decode>(
    decoder: &mut Decoder<'_>,
    variants: &[VariantMetadata],
    rules: &Rules,
    build: fn(usize) -> Option<T>,
) -> Option<T> {
    match if decoder.tool_name.is_none() { consume_exact_variant(decoder, variants) } else { None } {
        Some(index) => build(index),
        None => decode_unit_enum_slow(decoder, variants, rules, build),
    }
}

#[cold]
#[inline(never)]
fn decode_unit_enum_slow<T: Decode>(
    decoder: &mut Decoder<'_>,
    variants: &[VariantMetadata],
    rules: &Rules,
    build: fn(usize) -> Option<T>,
) -> Option<T> {
    match decoder.reader.peek_token() {
        _ if decoder.tool_name.is_some() => build(decode_tool_name(decoder, variants)?),
        Token::Array => recover_type_mismatch(decoder, rules, Token::String),
        _ => build(decode_inexact_variant(decoder, variants)?),
    }
}

#[inline]
pub fn decode_tagged<T: Decode>(
    decoder: &mut Decoder<'_>,
    tagging: Tagging,
    variants: &'static [VariantMetadata],
    rules: &Rules,
    payload: Payload<T>,
) -> Option<T> {
    if decoder.tool_name.is_some() {
        let index = decode_tool_name(decoder, variants)?;
        return payload(decoder, index, None);
    }
    let is_object = decoder.is_at_object();
    match tagging {
        Tagging::External if is_object => decode_external(decoder, variants, payload),
        Tagging::External if matches!(decoder.reader.peek_token(), Token::String | Token::BareWord) => {
            let (start, index) = (decoder.reader.pos, decode_variant_name(decoder, variants)?);
            if variants[index].is_unit {
                return payload(decoder, index, None);
            }
            decoder.report_issue(
                Code::Type,
                start,
                describe_external_variant(&variants[index]),
                Description::from_excerpt(variants[index].name),
            );
            None
        }
        _ if is_object => decode_tagged_members(decoder, tagging, variants, None, payload),
        _ => recover_expected_object(decoder, rules),
    }
}

/// Decodes an internally or adjacently tagged enum from the object at the current position.
#[inline]
pub fn decode_tagged_members<T: Decode>(
    decoder: &mut Decoder<'_>,
    tagging: Tagging,
    variants: &'static [VariantMetadata],
    shared: Option<&mut SharedObject>,
    payload: Payload<T>,
) -> Option<T> {
    let (Tagging::Internal(tag) | Tagging::Adjacent(tag, _)) = tagging else {
        return decode_tagged(decoder, tagging, variants, &Rules::NONE, payload);
    };
    let mut local_shared = SharedObject::new(const { &T::KEYS });
    let shared = shared.unwrap_or(&mut local_shared);
    let index = find_tag(decoder, tag, variants, shared)?;
    match tagging {
        _ if variants[index].is_unit => {
            decode_empty_object(decoder, Some(shared)).then(|| payload(decoder, index, None))?
        }
        Tagging::Adjacent(_, content) => {
            let (mut members, mut slot) = (Members::open(decoder, content, Some(shared)), Slot::EMPTY);
            while members.seek_next_field(decoder) != END {
                members.read_with(decoder, &mut slot, 0, |decoder| payload(decoder, index, None));
            }
            let value = members.take_required(decoder, slot, 0, |_| Phrase::Json.into());
            value.filter(|_| members.close(decoder))
        }
        _ => payload(decoder, index, Some(shared)),
    }
}

fn decode_empty_object(decoder: &mut Decoder<'_>, shared: Option<&mut SharedObject>) -> bool {
    let mut members = Members::open(decoder, &NO_FIELDS, shared);
    members.seek_next_field(decoder);
    members.close(decoder)
}

/// Finds the tag among the members of the current object, and rewinds to the opening brace. Returns the
/// variant index. If the tag is missing or invalid, consumes the object.
fn find_tag(
    decoder: &mut Decoder<'_>,
    object: &'static Object,
    variants: &'static [VariantMetadata],
    shared: &mut SharedObject,
) -> Option<usize> {
    let (field, start, depth) = (&object.fields[0], decoder.reader.pos, decoder.reader.depth);
    let mut container = decoder.reader.open_container();
    while decoder.reader.suppress_diagnostics(
        #[cfg_attr(not(debug_assertions), inline(always))]
        |reader| reader.next_member(&mut container),
    ) {
        let (member_start, first_entry) = (decoder.reader.pos, decoder.reader.diagnostics.entry_count());
        if !decoder.reader.eat_name(&field.encoded_name) {
            let key = decoder.reader.suppress_diagnostics(|reader| reader.parse_key())?;
            let is_normalized_match = decoder.reader.allows(RepairRule::KeySpelling)
                && key != field.name
                && matches_normalized(&key, field.name)
                && can_repair_key(shared, decoder, &key, field.name);
            if key != field.name && !is_normalized_match {
                decoder.reader.skip_redacted();
                continue;
            }
            decoder.reader.pos = member_start;
            decoder.reader.parse_key();
            if is_normalized_match {
                decoder.reader.record_repair(
                    RepairRule::KeySpelling,
                    member_start,
                    Change::explicit(quoting::quote(&key), quoting::quote(field.name)),
                );
            }
        }
        let index = decode_variant_name(decoder, variants);
        decoder.reader.diagnostics.label_entries_from(first_entry, || Label::Field(field.name));
        let member = member_start..decoder.reader.pos;
        decoder.reader.rewind(start);
        decoder.reader.depth = depth;
        match index {
            Some(index) => shared.tags.push(Tag { key: field.name, member, variant: &variants[index] }),
            None => decoder.reader.skip_redacted(),
        }
        return index;
    }
    decoder.with_field(field.name, |decoder| {
        decoder.report_issue(Code::Missing, start, VariantMetadata::describe_expected(variants), Description::default())
    });
    None
}

/// Decodes `{"Variant": payload}`.
fn decode_external<T>(
    decoder: &mut Decoder<'_>,
    variants: &'static [VariantMetadata],
    payload: Payload<T>,
) -> Option<T> {
    let mut value = None;
    let is_valid =
        decode_external_member(decoder, variants, &mut |decoder, index| value = payload(decoder, index, None));
    value.filter(|_| is_valid)
}

fn decode_external_member(
    decoder: &mut Decoder<'_>,
    variants: &'static [VariantMetadata],
    decode_payload: &mut dyn FnMut(&mut Decoder<'_>, usize),
) -> bool {
    let start = decoder.reader.pos;
    let mut container = decoder.reader.open_container();
    if !decoder.reader.next_member(&mut container) {
        decoder.report_issue(Code::Type, start, describe_external_variants(variants), Phrase::Object.into());
        return false;
    }
    let member_start = decoder.reader.pos;
    let Some(key) = decoder.reader.parse_key() else { return false };
    match find_variant(decoder, variants, &key, member_start) {
        Some(index) if !variants[index].is_unit => {
            decoder.with_field(variants[index].name, |decoder| decode_payload(decoder, index))
        }
        found => {
            decoder.reader.skip_redacted();
            if let Some(index) = found {
                decoder.report_issue(
                    Code::Type,
                    start,
                    describe_external_variant(&variants[index]),
                    Phrase::Object.into(),
                );
            }
        }
    }
    let mut is_valid = true;
    while decoder.reader.next_member(&mut container) {
        let (member_start, first_entry) = (decoder.reader.pos, decoder.reader.diagnostics.entry_count());
        let Some(key) = decoder.reader.parse_key() else { break };
        decoder.reader.skip_redacted();
        decoder.report_issue(Code::UnknownField, member_start, Phrase::UnknownField, Description::default());
        decoder.reader.diagnostics.label_entries_from(first_entry, || Label::unknown_key(&key));
        is_valid = false;
    }
    is_valid && !decoder.reader.is_halted()
}

/// Returns the index of the variant named by the tool call. For a unit variant, consumes the empty arguments.
#[cold]
fn decode_tool_name(decoder: &mut Decoder<'_>, variants: &[VariantMetadata]) -> Option<usize> {
    let (name, start) = (decoder.tool_name.take()?, decoder.reader.pos);
    let Some(index) = find_variant(decoder, variants, name, start) else {
        decoder.reader.skip_redacted();
        return None;
    };
    (!variants[index].is_unit || expect_object(decoder).is_some() && decode_empty_object(decoder, None))
        .then_some(index)
}

fn describe_external_variant(variant: &VariantMetadata) -> Description {
    describe_external_variants(std::slice::from_ref(variant))
}
