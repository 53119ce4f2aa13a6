//! Decodes `anyOf` and `oneOf`: by JSON type, by a discriminator, or else by trying each variant.

use std::any::TypeId;

use super::object::report_unknown_key;
use super::pass::{Need, Pass, seek_member};
use super::scalar::decode_child;
use crate::codec::{Decoder, Variants, report_type_mismatch, select_variant};
use crate::diagnostics::{Code, Description, Label, Phrase, RepairSet};
use crate::dynamic::plan::{ANY, Discriminator, NodeId, TypeSet, Union};
use crate::dynamic::tree::JsonTree;
use crate::json::{Reader, Token};

pub(super) fn decode_union<T: JsonTree>(
    pass: &mut Pass<'_, T>,
    decoder: &mut Decoder<'_>,
    id: NodeId,
    union: &Union,
    token: Token,
    need: Need,
) -> Option<T> {
    let allowed = decoder.reader.allowed;
    let may_coerce = allowed.difference(RepairSet::COERCIONS) != allowed || token == Token::BareWord;
    if let (Token::Object, Some(discriminator)) = (token, &union.discriminator) {
        let name = decoder.reader.look_ahead(|reader| match &discriminator.tag {
            Some(tag) => {
                (seek_member(reader, tag) && reader.peek_token() == Token::String).then(|| reader.parse_string())?
            }
            None => read_first_key(reader),
        });
        if let Some(variant) = name.and_then(|name| discriminator.variants.find(&name)) {
            return pass.decode(decoder, variant, need);
        }
        let start = decoder.reader.pos;
        let is_repairable = may_coerce
            && decoder
                .decode_speculatively(|decoder| try_each(pass, decoder, id, union, &union.variants, need))
                .result
                .is_some();
        decoder.reader.rewind(start);
        if !is_repairable {
            report_unknown_variant(decoder, discriminator);
            if union.shared_properties != ANY {
                decoder.reader.rewind(start);
                pass.decode(decoder, union.shared_properties, Need::Never);
            }
            return None;
        }
    }
    let candidates =
        union.candidates.get(TypeSet::from_token(token).0.trailing_zeros() as usize).map_or(&[][..], Vec::as_slice);
    let mut value = T::default();
    match (candidates, union.non_null_variant) {
        (_, Some(variant)) if token != Token::Null => {
            decode_child(pass, decoder, variant, need, &mut value).then_some(value)
        }
        ([variant], _) if !may_coerce => decode_child(pass, decoder, *variant, need, &mut value).then_some(value),
        _ => try_each(pass, decoder, id, union, if may_coerce { &union.variants } else { candidates }, need),
    }
}

fn read_first_key<'a>(reader: &mut Reader<'a>) -> Option<std::borrow::Cow<'a, str>> {
    let mut container = reader.open_container();
    reader.next_member(&mut container).then(|| reader.parse_key())?
}

#[inline(never)]
fn try_each<T: Default>(
    pass: &mut Pass<'_, T>,
    decoder: &mut Decoder<'_>,
    id: NodeId,
    union: &Union,
    variants: &[NodeId],
    need: Need,
) -> Option<T> {
    let (plan, mut value) = (pass.plan, None);
    let mut decode_variant = |decoder: &mut Decoder<'_>, index: usize| {
        pass.decode(decoder, variants[index], need).map(|decoded| value = Some(decoded)).is_some()
    };
    let description = Variants {
        key: (TypeId::of::<Union>(), std::ptr::from_ref(union).addr()),
        count: variants.len(),
        is_exclusive: union.is_exclusive,
        describe_expected: &|| plan.describe_expected(id),
    };
    let is_valid = select_variant(decoder, &description, &mut decode_variant);
    value.filter(|_| is_valid)
}

/// Consumes an object that names no variant, and reports its tag or its keys.
#[cold]
fn report_unknown_variant(decoder: &mut Decoder<'_>, discriminator: &Discriminator) {
    let (start, depth, first_entry) =
        (decoder.reader.pos, decoder.reader.depth, decoder.reader.diagnostics.entry_count());
    let describe_names = || Description::one_of(&discriminator.json);
    let report_name = |decoder: &mut Decoder<'_>, name: &str, start| {
        decoder.validate_span(decoder.span_from(start), |validator| {
            let expected = validator.describe_nearest(&discriminator.json, name);
            validator.report_issue(Code::Enum, expected, Description::from_excerpt(name));
        });
    };
    if let Some(tag) = &discriminator.tag {
        if !decoder.reader.suppress_diagnostics(|reader| seek_member(reader, tag)) {
            decoder.report_issue(Code::Missing, start, describe_names(), Description::default());
        } else if decoder.reader.peek_token() != Token::String {
            report_type_mismatch(decoder, &describe_names);
        } else if let (value_start, Some(name)) = (decoder.reader.pos, decoder.reader.parse_string()) {
            report_name(decoder, &name, value_start);
        }
        decoder.reader.diagnostics.label_entries_from(first_entry, || Label::OwnedField(tag.clone()));
        decoder.reader.rewind(start);
        decoder.reader.depth = depth;
        return decoder.reader.skip_redacted();
    }
    let (mut container, mut is_empty) = (decoder.reader.open_container(), true);
    while decoder.reader.next_member(&mut container) {
        let (member_start, first_entry) = (decoder.reader.pos, decoder.reader.diagnostics.entry_count());
        let Some(key) = decoder.reader.parse_key() else { break };
        if std::mem::take(&mut is_empty) {
            report_name(decoder, &key, member_start);
            decoder.reader.skip_redacted();
        } else {
            report_unknown_key(decoder, member_start);
            decoder.reader.diagnostics.label_entries_from(first_entry, || Label::unknown_key(&key));
        }
    }
    if is_empty {
        decoder.report_issue(
            Code::Type,
            start,
            Description::with_argument(Phrase::Keys, describe_names().to_string()),
            Phrase::Object.into(),
        );
    }
}
